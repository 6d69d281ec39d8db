"""Unions: the member that fits, and never one that is made to fit by guessing."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import msgspec

from .._core.conversion_options import Schema
from .._core.faults import Fault, clip, found
from .._core.lazy import cached_property
from .._core.source import Source
from .._schema.transforms import any_of
from .choices import Choice
from .node import MISFIT, Invalid, Misfit, Node, Renderer, Walk, decline
from .one_pass import one_pass
from .records import Record
from .wrappers import core


class Union(Node):
    """Two or more members, none of them null."""

    def __init__(self, members: Sequence[Node]) -> None:
        self.children = members
        self.tier = min(member.tier for member in members)
        self.nullable = any(member.nullable for member in members)
        self.expected = clip(" or ".join(dict.fromkeys(m.expected for m in members)), 900)
        kinds = [member.accepts for member in members]
        if all(kinds):
            self.accepts = frozenset().union(*kinds)
        self._one_pass = one_pass(sorted(members, key=_preference)) if all(kinds) else None
        if self._one_pass is not None:
            self.wire = self._one_pass.wire

    @cached_property
    def _ranked(self) -> list[Node]:
        return sorted(self.children, key=_preference)

    @property
    def wire_is_exact(self) -> bool:
        return self.is_plain

    def build(self, value: str, source: Source) -> str:
        if self._one_pass is not None:
            return self._one_pass.build(value, source)
        return f"{source.constant(self._pick)}({value})"

    @cached_property
    def _candidates(self) -> dict[type, list[tuple[Callable[[Any], bool] | None, Any]]]:
        return {
            cls: [
                (_shortlist(core(member)) if cls is dict else None, member.load)
                for member in self._ranked
                if cls in (member.accepts or [cls])
            ]
            for cls in (dict, list, str, int, float, bool, type(None))
        }

    def _pick(self, value: Any) -> Any:
        for may_fit, load in self._candidates[type(value)]:
            if may_fit is None or may_fit(value):
                try:
                    return load(value)
                except Misfit as misfit:
                    # No backtracking from further in, which could take exponential time.
                    if misfit.value is not value:
                        raise
        return decline(value)

    def read(self, value: Any, walk: Walk) -> Any:
        if type(value) is msgspec.Raw and (value := walk.decoded(value)) is MISFIT:
            raise Invalid([Fault("invalid", (), "one JSON value")])
        key = (self, id(value))
        if key not in walk.memo:
            try:
                outcome = self._choose(value, walk)
            except Invalid as invalid:
                outcome = Invalid(invalid.faults)
            if not isinstance(value, dict | list):
                return _unwrap(outcome)
            walk.memo[key] = value, outcome
        return _unwrap(walk.memo[key][1])

    def _choose(self, value: Any, walk: Walk) -> Any:
        is_exact = walk.exact is walk
        given = walk.decoded(value) if walk.repair and type(value) is str else value
        given = value if given is MISFIT or type(given) is str else given
        members = self._ranked
        if not is_exact:
            # A member that fits without repair wins over any that needs it.
            for candidate in [value] if given is value else [value, given]:
                try:
                    return self.read(candidate, walk.exact)
                except Invalid:
                    pass
            if isinstance(given, Mapping):
                members = sorted(members, key=lambda member: _affinity(member, given), reverse=True)
        fits: list[tuple[Node, Any]] = []
        misses: list[tuple[Node, list[Fault]]] = []
        for member in members:
            if fits and (is_exact or not _are_rivals(fits[0][0], member, given)):
                break
            try:
                result = member.read(value, walk)
            except Invalid as invalid:
                misses.append((member, invalid.faults))
                continue
            if _affinity(member, given) == (0, 0) and given:
                continue  # every key was dropped
            fits.append((member, result))
        if not fits:
            raise Invalid(self._best_faults(value, given, misses))
        if any(result != fits[0][1] for _, result in fits[1:]):
            raise Invalid(
                [Fault("invalid", (), self.expected, "but this mixes the forms of two of them")]
            )
        return fits[0][1]

    def _best_faults(
        self, value: Any, given: Any, misses: list[tuple[Node, list[Fault]]]
    ) -> list[Fault]:
        """The faults against the member that was plainly meant, else against the union."""
        near = [
            (_affinity(member, given), faults)
            for member, faults in misses
            if faults[0].path or not faults[0].expected
        ]
        best = max((score for score, _ in near), default=None)
        tied = [faults for score, faults in near if score == best]
        if tied and all(faults == tied[0] for faults in tied):
            return tied[0]
        return self._wrong_tag(given) or [Fault("invalid", (), self.expected, found(value))]

    def _wrong_tag(self, given: Any) -> list[Fault]:
        tags = [_tags(core(member)) for member in self.children if isinstance(core(member), Record)]
        shared = [key for key in (tags[0] if tags else ()) if all(key in other for other in tags)]
        if not (shared and isinstance(given, Mapping)):
            return []
        key = shared[0]
        choice = Choice(list(dict.fromkeys(value for other in tags for value in other[key])))
        if key not in given:
            return [Fault("missing", (key,), choice.expected, allowed=choice.values)]
        return [] if given[key] in choice.values else [choice.misfit(given[key]).under(key)]

    def refine(self, schema: Schema, render: Renderer) -> Schema:
        return any_of(render(member) for member in self.children)


def with_deciding_tags(members: list[Node]) -> list[Node]:
    """Make a tag that has a default required, where without it an object could be either record."""

    def needs(record: Record) -> set[str]:
        return {field.key for field in record.fields if field.required}

    def decide(member: Node) -> Node:
        if not isinstance(member, Record):
            return member
        own = _tags(member)
        deciding = {
            key
            for other in members
            if isinstance(other, Record)
            and needs(member) | needs(other) <= member.by_key.keys() & other.by_key.keys()
            for key, tag in _tags(other).items()
            if own.get(key, tag) != tag
        }
        return member.requiring(deciding) if deciding - needs(member) else member

    return [decide(member) for member in members]


def _preference(member: Node) -> tuple[Any, ...]:
    return member.tier, *core(member).rank[1:]


def _unwrap(outcome: Any) -> Any:
    if type(outcome) is Invalid:
        raise Invalid(outcome.faults)
    return outcome


def _tags(node: Node) -> dict[str, tuple[Any, ...]]:
    """The fields of a record that have one allowed value."""
    fields = node.fields if isinstance(node, Record) else ()
    return {
        field.key: choice.values
        for field in fields
        if isinstance(choice := core(field.node), Choice) and len(choice.values) == 1
        if isinstance(choice.values[0], str | int) and not field.node.nullable
    }


def _shortlist(node: Node) -> Callable[[Any], bool] | None:
    """A cheap test that spares most members of a union a failed conversion."""
    if not isinstance(node, Record) or node.extra is not None:
        return None
    has_every = frozenset(node.by_key).issuperset
    for key, (tag,) in _tags(node).items():
        return lambda value: bool(value.get(key, tag) == tag) and has_every(value)
    return has_every


def _affinity(member: Node, given: Any) -> tuple[int, int]:
    """How surely an object was meant as this member: by its tags, then by its keys."""
    record = core(member)
    if not (isinstance(record, Record) and isinstance(given, Mapping)) or record.extra:
        return 0, -1
    tags = [given[key] in values for key, values in _tags(record).items() if key in given]
    return sum(tags), record.overlap(given)


def _are_rivals(first: Node, second: Node, given: Any) -> bool:
    """Whether, after repair, nothing says that the first member was meant and not the second."""
    one, other = core(first).rank, core(second).rank
    # Twins could not be told apart without repair either, and the first would get the value.
    are_twins = one[:4] == other[:4] and isinstance(core(first), Record)
    return (
        not are_twins
        and (first.tier, one[1]) == (second.tier, other[1])
        and _affinity(first, given) == _affinity(second, given)
    )
