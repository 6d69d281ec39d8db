"""Unions: choosing the member that was meant, and refusing where that would be a guess.

Members are tried in the order of their `Rank`, so the declared order does not matter. A *tag* is
a field that allows only one value, such as `kind: Literal["cat"]`.

The fast path decodes the union in one msgspec pass if `one_pass.py` finds a wire type for it.
Otherwise the value is parsed without a type, and each member is tried on it.

The careful path takes a member that fits without repair, if there is one. Otherwise it repairs,
starting with the members whose tags and keys match best. If two equally good members give
different values, it refuses. Outcomes are cached, so nested unions do not take exponential time.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec

from .._core.conversion_options import Schema
from .._core.errors import DefinitionError
from .._core.faults import Fault, clip
from .._core.json import SCALARS
from .._core.lazy import cached_property
from .._core.source import Source
from .._schema.transforms import any_of
from .anything import ANYTHING, decode_raw
from .choices import Choice
from .node import Node, Rank, Renderer, WrongShape
from .one_pass import one_pass
from .reading import REJECTIONS, Invalid, NeedsCare, Reading, require_no_floats
from .records import Record
from .scalars import STRING
from .wrappers import unwrapped


class Affinity(NamedTuple):
    """How well an object matches a member: how many tags agree, and then how many keys."""

    tags: int
    keys: int


_NOT_A_RECORD = Affinity(tags=0, keys=-1)
_NOTHING_IN_COMMON = Affinity(tags=0, keys=0)


class _Candidate(NamedTuple):
    """A member to try on the fast path, with a cheap test that spares most failed attempts."""

    member: Node
    may_fit: Callable[[Any], bool] | None


class Union(Node):
    """Two or more members, none of them null."""

    has_fast_view = True

    def __init__(self, members: Sequence[Node]) -> None:
        self.children = members
        self.tier = min(member.tier for member in members)
        self.nullable = any(member.nullable for member in members)
        self.expected = clip(" or ".join(dict.fromkeys(m.expected for m in members)), 900)
        self._one_pass: Node | None = None
        if all(member.accepts for member in members):
            self.accepts = frozenset().union(*(member.accepts for member in members))
            if self.has_fast_view:
                self._one_pass = one_pass(sorted(members, key=_preference))
        if self._one_pass is not None:
            self.wire = self._one_pass.wire

    @cached_property
    def _ranked(self) -> list[Node]:
        # Sorted late, since a member that refers back to this union has no rank until then.
        return sorted(self.children, key=_preference)

    @property
    def wire_is_exact(self) -> bool:
        return self.is_plain

    @property
    def may_choose_by_keys(self) -> bool:
        """Whether some members can be told apart only by which keys an object has, not by a tag."""
        members = [
            unwrapped(member)
            for member in self.children
            if not member.accepts or not member.accepts.isdisjoint((dict, list))
        ]
        if len(members) < 2:
            return False
        tags = [_tags(inner) if isinstance(inner, Record) else {} for inner in members]
        has_deciding_tag = any(
            len({each[key] for each in tags}) == len(tags) for key in _shared_keys(tags)
        )
        return not has_deciding_tag

    def build(self, value: str, source: Source) -> str:
        if self._one_pass is not None:
            return self._one_pass.build(value, source)
        return f"{source.constant(self._pick)}({value})"

    @cached_property
    def _candidates(self) -> dict[type, list[_Candidate]]:
        """For each class of parsed JSON, the members to try in turn."""
        candidates: dict[type, list[_Candidate]] = {cls: [] for cls in (dict, list, *SCALARS)}
        # A mirror refuses extra keys even if its record allows them, so the wrong member might
        # be chosen. With no candidates, `_pick` reads the value carefully.
        if any(isinstance(node, Record) and node.extra for node in self.descendants()):
            return candidates
        for member in self._ranked:
            for cls in member.accepts or candidates:
                may_fit = _key_test(unwrapped(member)) if cls is dict else None
                candidates[cls].append(_Candidate(member, may_fit))
        return candidates

    @cached_property
    def _needs_digits(self) -> bool:
        return any(node.needs_digits for node in self.descendants())

    def _pick(self, value: object) -> Any:
        """The fast path for a union that msgspec has parsed without a type."""
        if self._needs_digits:
            require_no_floats(value)
        for member, may_fit in self._candidates[type(value)]:
            if may_fit is not None and not may_fit(value):
                continue
            try:
                return member.load(value)
            except WrongShape as wrong:
                if wrong.value is not value:  # from a nested node, after building had begun
                    raise NeedsCare from None
            except REJECTIONS:
                break  # a rule or a constructor refused it, so a later member may be meant
        # Reading just this value spares the other arguments from being built twice.
        try:
            return self.read(value, Reading())
        except Invalid:
            raise NeedsCare from None

    def read(self, value: Any, reading: Reading) -> Any:
        if type(value) is msgspec.Raw:
            value = decode_raw(value, reading)
        may_nest = isinstance(value, dict | list) or (
            type(value) is str and ("{" in value or "[" in value)
        )
        if not may_nest:
            return self._choose(value, reading)
        key = (self, id(value))
        if key not in reading.union_outcomes:
            try:
                reading.union_outcomes[key] = value, self._choose(value, reading)
            except Invalid as invalid:
                reading.union_outcomes[key] = value, Invalid(invalid.faults)
        outcome = reading.union_outcomes[key][1]
        if type(outcome) is Invalid:
            raise Invalid(outcome.faults)
        return outcome

    def _choose(self, value: object, reading: Reading) -> Any:
        if reading.exact is reading:
            return self._choose_among(self._ranked, value, value, reading)
        # A member that fits without repair wins over any that needs it.
        try:
            return self.read(value, reading.exact)
        except Invalid:
            pass
        decoded = value
        if reading.repair and type(value) is str and reading.holds_json(value):
            decoded = reading.decoded(value)
            try:
                return self.read(decoded, reading.exact)
            except Invalid:
                pass
        members = sorted(self._ranked, key=lambda member: _affinity(member, decoded), reverse=True)
        return self._choose_among(members, value, decoded, reading)

    def _choose_among(
        self, members: list[Node], value: object, decoded: object, reading: Reading
    ) -> Any:
        """Read `value` as the first member that fits.

        `decoded` is the JSON inside `value` if that is a string which holds some, else `value`.
        """
        chosen: tuple[Node, Any] | None = None
        misses: list[tuple[Node, list[Fault]]] = []
        for member in members:
            if chosen and (reading.exact is reading or not _are_tied(chosen[0], member, decoded)):
                break
            try:
                result = member.read(value, reading)
            except Invalid as invalid:
                misses.append((member, invalid.faults))
                continue
            if (
                reading.drop_unknown
                and decoded
                and _affinity(member, decoded) == _NOTHING_IN_COMMON
            ):
                continue  # it fits only because every key was dropped
            if chosen is None:
                chosen = member, result
            elif result != chosen[1]:
                detail = "but this mixes the forms of two of them"
                raise Invalid([Fault("invalid", (), self.expected, detail)])
        if chosen is None:
            faults = _faults_of_meant_member(misses, decoded) or self._wrong_tag(decoded)
            raise Invalid(faults or self.no_member_fits(value, [miss for _, miss in misses]))
        return chosen[1]

    def no_member_fits(self, value: object, misses: list[list[Fault]]) -> list[Fault]:
        """The faults to report if no member was clearly meant. `misses` has each member's."""
        return [self.mismatch(value)]

    def _wrong_tag(self, decoded: object) -> list[Fault]:
        """If all the records share a tag and it is missing or wrong, the fault for that tag."""
        members = map(unwrapped, self.children)
        tags = [_tags(inner) for inner in members if isinstance(inner, Record)]
        if not tags or not isinstance(decoded, Mapping):
            return []
        shared = _shared_keys(tags)
        if not shared:
            return []
        key = shared[0]
        choice = Choice(list(dict.fromkeys(other[key] for other in tags)))
        if key not in decoded:
            return [Fault("missing", (key,), choice.expected, allowed=choice.values)]
        if decoded[key] in choice.values:
            return []
        return [choice.mismatch(decoded[key]).under(key)]

    def schema(self, render: Renderer) -> Schema:
        members = self.children
        # The `str` member takes every string, so do not offer base64 that would stay undecoded.
        if STRING in members:
            members = [m for m in members if getattr(m, "cls", None) not in (bytes, bytearray)]
        return any_of(render(member) for member in members)


def check_distinct(members: list[Node]) -> None:
    """Raise if two classes have the same fields, since choosing between them would be a guess."""
    classes: dict[Rank, type] = {}
    for record in map(unwrapped, members):
        if not isinstance(record, Record) or record.cls is None:
            continue
        # Two fields without a wire type may differ, though their ranks are equal.
        if any(node.wire is Any and node is not ANYTHING for node in record.descendants()):
            continue
        other = classes.setdefault(record.rank._replace(class_name=""), record.cls)
        if other is not record.cls:
            raise DefinitionError(
                f"{other.__name__} and {record.cls.__name__} have the same fields, so a model "
                "cannot say which it means; give each a Literal field"
            )


def with_deciding_tags(members: list[Node]) -> list[Node]:
    """Make a tag required despite its default, if two records cannot be told apart without it."""
    records = [member for member in members if isinstance(member, Record)]
    return [_with_tags_required(m, records) if isinstance(m, Record) else m for m in members]


def _with_tags_required(record: Record, others: list[Record]) -> Record:
    own_tags = _tags(record)
    deciding: set[str] = set()
    for other in others:
        shared_keys = record.by_key.keys() & other.by_key.keys()
        if _required_keys(record) | _required_keys(other) <= shared_keys:
            deciding |= {key for key, tag in _tags(other).items() if own_tags.get(key, tag) != tag}
    return record.requiring(deciding) if deciding - _required_keys(record) else record


def _required_keys(record: Record) -> set[str]:
    return {field.key for field in record.fields if field.required}


def _preference(member: Node) -> Rank:
    return unwrapped(member).rank._replace(tier=member.tier)


def _tags(record: Record) -> dict[str, str | int]:
    """The fields that have one allowed value, with that value."""
    tags = {}
    for field in record.fields:
        choice = unwrapped(field.node)
        if isinstance(choice, Choice) and len(choice.values) == 1 and not field.node.nullable:
            (value,) = choice.values
            if isinstance(value, str | int):
                tags[field.key] = value
    return tags


def _shared_keys(tags: list[dict[str, str | int]]) -> list[str]:
    """The keys that are tags in every record, given the tags of each."""
    return [key for key in tags[0] if all(key in other for other in tags)]


def _key_test(node: Node) -> Callable[[dict[str, Any]], bool] | None:
    """A test that an object has only a record's keys, and the right value for its first tag."""
    if not isinstance(node, Record):
        return None
    has_only_its_keys = frozenset(node.by_key).issuperset
    tags = _tags(node)
    if not tags:
        return has_only_its_keys
    key, tag = next(iter(tags.items()))
    return lambda value: value.get(key, tag) == tag and has_only_its_keys(value)


def _affinity(member: Node, decoded: object) -> Affinity:
    record = unwrapped(member)
    if (
        not isinstance(record, Record)
        or not isinstance(decoded, Mapping)
        or record.expects_other_keys
    ):
        return _NOT_A_RECORD
    tags = [decoded[key] in (tag,) for key, tag in _tags(record).items() if key in decoded]
    return Affinity(sum(tags), record.overlap(decoded))


def _are_tied(first: Node, second: Node, decoded: object) -> bool:
    """Whether, after repair, nothing says that the first member was meant and not the second."""
    one, other = _preference(first), _preference(second)
    # Records with the same fields, such as two TypedDicts that give the same value, are no tie.
    if isinstance(unwrapped(first), Record) and one._replace(class_name=other.class_name) == other:
        return False
    is_same_kind = one.tier == other.tier and one.size == other.size
    return is_same_kind and _affinity(first, decoded) == _affinity(second, decoded)


def _faults_of_meant_member(misses: list[tuple[Node, list[Fault]]], decoded: object) -> list[Fault]:
    """The faults of the member that was clearly meant; an empty list if none was."""
    # A fault further in, or from a validator, shows that the value had the member's shape.
    near_misses = [
        (_affinity(member, decoded), faults)
        for member, faults in misses
        if faults[0].path or not faults[0].expected
    ]
    best = max((affinity for affinity, _ in near_misses), default=None)
    tied = [faults for affinity, faults in near_misses if affinity == best]
    if tied and all(faults == tied[0] for faults in tied):
        return tied[0]
    return []
