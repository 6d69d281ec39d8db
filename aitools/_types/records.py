"""Objects with named fields: a function's parameters, and every class made of fields.

On the fast path, msgspec decodes the object to a mirror, and `build` writes the call of the
constructor. On the careful path, `read_fields` matches misspelt keys to fields and gathers the
faults, and the constructor runs only if there are none.
"""

from __future__ import annotations

import copy
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import repeat, starmap
from typing import Any, Self, TypeAlias

import msgspec
from msgspec.structs import replace

from .._core.conversion_options import Schema
from .._core.errors import DefinitionError
from .._core.faults import MAX_FAULTS, Fault, clip, listing, spelling
from .._core.lazy import cached_property
from .._core.source import Source
from .._schema.transforms import add_note
from .._signature.docstrings import Docstring
from .containers import Array, Map, positional_schema
from .fields import OMITTED, REQUIRED, Field
from .mirror import Mirror
from .node import Node, Rank, Renderer, Tier
from .reading import NO_MATCH, Invalid, Reading, check_text, construct
from .wrappers import means_null, takes_free_text, unwrapped

_MAX_UNKNOWN_KEYS = 10
_DERIVED_FROM_FIELDS = ("mirror", "builder", "expected", "reserved", "_by_spelling")
_find_forbidden_character = re.compile(r'["\\\x00-\x1f]').search

BuildPart: TypeAlias = Callable[[Node, str, Source], str]
"""Writes the expression for one field's value, as `Node.build` does."""


class Record(Node):
    """An object that msgspec decodes to a mirror Struct, which refuses unknown keys.

    Args:
        docs: Gives the docstring. It is parsed only when a schema is wanted.
        cls: The class whose live instances pass as they are.
        make: Builds the value from a dict of the fields; None to call `cls` with them.
        extra: The type of any other key, if other keys are allowed.
        hidden: Keys that are refused even if other keys are allowed.
        array_like: Whether the JSON form is an array of the fields in order.
        null_is_default: Whether the fast path reads null as a field's default.
    """

    tier = Tier.RECORD
    is_plain = False

    def __init__(
        self,
        fields: Sequence[Field],
        docs: Callable[[], Docstring],
        *,
        cls: Any = None,
        make: Callable[[dict[str, Any]], Any] | None = None,
        extra: Node | None = None,
        hidden: Collection[str] = (),
        array_like: bool = False,
        null_is_default: bool = False,
    ) -> None:
        self.docs = docs
        self.cls = cls
        self.runs_user_code = cls is not None
        self.make = make
        self.extra = extra
        self.hidden = hidden
        self.array_like = array_like
        self.accepts = Array.accepts if array_like else Map.accepts
        self._null_is_default = null_is_default
        self._set_fields(fields)
        if len(self.by_key) < len(fields):
            first = next(field for field in fields if self.by_key[field.key] is not field)
            raise DefinitionError(
                f"{first.name or 'the tag'} and {self.by_key[first.key].name} both have the name "
                f"{first.key!r} for the model; rename one"
            )
        if _find_forbidden_character("".join(self.by_key)):
            raise DefinitionError("a key may hold no quote, backslash or control character")

    def _set_fields(self, fields: Sequence[Field]) -> None:
        self.fields = fields
        self.by_key = {field.key: field for field in fields}
        self.children = [field.node for field in fields]
        if self.extra is not None:
            self.children.append(self.extra)

    def with_fields(self, fields: Sequence[Field]) -> Self:
        """A copy of this record with other fields."""
        record = object.__new__(type(self))
        vars(record).update(vars(self))
        for name in _DERIVED_FROM_FIELDS:
            vars(record).pop(name, None)
        record.recursive_name = None
        record._set_fields(fields)
        return record

    def requiring(self, keys: set[str]) -> Self:
        """A copy of this record in which these keys are required."""
        fields = list(self.fields)
        for at, field in enumerate(fields):
            if field.key in keys:
                fields[at] = replace(field, default=REQUIRED, factory=None, shown_default=NO_MATCH)
        return self.with_fields(fields)

    def with_mirror(self, mirror: Mirror) -> Self:
        """A copy of this record that is built from another mirror, which must have all its keys."""
        record = copy.copy(self)
        record.mirror = mirror
        return record

    @cached_property
    def mirror(self) -> Mirror:
        # Made on first use, since most tools that are listed are never called.
        slots = {field.key: field.slot(self._null_is_default) for field in self.fields}
        return Mirror(slots, self.array_like)

    @property
    def wire(self) -> Any:
        return self.mirror.cls

    @cached_property
    def expected(self) -> str:  # type: ignore[override]
        if self.array_like:
            return f"an array of [{', '.join(self.by_key)}]"
        return f"an object with the keys {listing(self.by_key)}" if self.fields else "an object"

    @property
    def rank(self) -> Rank:
        return super().rank._replace(class_name=getattr(self.cls, "__qualname__", ""))

    @property
    def optional_keys(self) -> list[Field]:
        """The fields whose keys may be left out of the object."""
        return [field for field in self.fields if not (field.required or self.array_like)]

    @property
    def null_means_default(self) -> bool:
        for field in self.optional_keys:
            keeps_null = field.node.nullable or unwrapped(field.node).is_checked_by_parent
            if field.has_bind_hook or (keeps_null and not field.defaults_to_null):
                return False
        return True

    def builds_as_builtins(self) -> bool:
        # A mirror that is shared with other records would give the keys in another order.
        if self.make is not dict or list(self.mirror.slots) != list(self.by_key):
            return False
        return all(
            field.name == field.key
            and (field.required or field.default is OMITTED)
            and field.node.builds_as_builtins()
            for field in self.fields
        )

    def build(self, value: str, source: Source) -> str:
        if self.make is None:
            return source.call(source.constant(self.cls), self._arguments(value, source))
        may_omit_keys = any(field.default is OMITTED for field in self.fields)
        if may_omit_keys and self.builds_as_builtins():
            return f"{source.constant(msgspec.to_builtins)}({value})"
        built = self.build_dict(value, source)
        return built if self.make is dict else f"{source.constant(self.make)}({built})"

    def build_each(self, values: str, source: Source) -> str:
        if self.builds_as_builtins():
            return f"{source.constant(msgspec.to_builtins)}({values})"
        cls = self.cls
        if self.make is not None or not _is_made_the_usual_way(cls):
            return super().build_each(values, source)
        # Calling a class re-enters the interpreter for `__init__`, which adds up over many items.
        # So make blank instances in C, and call `__init__` directly. It returns None, so
        # `init(...) or instance` gives the instance.
        blanks = source.constant(starmap(object.__new__, repeat((cls,))))
        item, instance = source.variable(), source.variable()
        arguments = [(None, instance), *self._arguments(item, source)]
        init = source.call(source.constant(cls.__init__), arguments)
        return f"[{init} or {instance} for {item}, {instance} in zip({values}, {blanks})]"

    def build_field(
        self, field: Field, mirror: str, source: Source, build: BuildPart | None = None
    ) -> str:
        """An expression for one field of a decoded mirror, or for its default."""
        value = self.mirror.access(mirror, field.key)
        absent = self.mirror.slots[field.key].absent
        built = (build or _default_build)(field.node, value, source)
        if absent is msgspec.NODEFAULT or (absent is field.default and built == value):
            return built
        if field.has_bind_hook:
            default = source.constant(OMITTED)
        elif field.factory is not None:
            default = f"{source.constant(field.factory)}()"
        else:
            default = source.constant(field.default)
        return f"({default} if {value} is {source.constant(absent)} else {built})"

    def build_dict(self, mirror: str, source: Source, build: BuildPart | None = None) -> str:
        """An expression for a dict of the fields by name, without those that were omitted."""
        entries = []
        for field in self.fields:
            name = source.constant(field.name)
            if field.default is not OMITTED:
                entries.append(f"{name}: {self.build_field(field, mirror, source, build)}")
                continue
            value = self.mirror.access(mirror, field.key)
            entry = f"{{{name}: {(build or _default_build)(field.node, value, source)}}}"
            is_absent = f"{value} is {source.constant(msgspec.UNSET)}"
            entries.append(f"**({source.constant({})} if {is_absent} else {entry})")
        return f"{{{', '.join(entries)}}}"

    def _arguments(self, mirror: str, source: Source) -> list[tuple[str | None, str]]:
        return [
            (None if field.positional else field.name, self.build_field(field, mirror, source))
            for field in self.fields
            if field.name
        ]

    def accept(self, value: object, reading: Reading) -> Any:
        given: Mapping[Any, Any]
        if type(value) is not dict and self.cls is not None and isinstance(value, self.cls):
            return value
        if isinstance(value, Mapping) and (reading.repair or not self.array_like):
            given = value
        elif self.array_like and isinstance(value, list | tuple) and len(value) <= len(self.fields):
            given = dict(zip(self.by_key, value, strict=False))
        else:
            return NO_MATCH
        return construct(self.make or self._call_class, self.read_fields(given, reading))

    def _call_class(self, values: dict[str, Any]) -> Any:
        values.pop("", None)  # a Struct's tag
        positional = [values.pop(field.name) for field in self.fields if field.positional]
        return self.cls(*positional, **values)

    def read_fields(self, given: Mapping[Any, Any], reading: Reading) -> dict[str, Any]:
        """The value of each field by name, then of any extra key. Raises with every fault."""
        faults: list[Fault] = []
        extras: dict[str, Any] = {}
        if not given.keys() <= self.by_key.keys():
            given, extras, faults = self._sort_out_unknown_keys(given, reading)
        values: dict[str, Any] = {}
        for field in self.fields:
            if field.key in given:
                value = given[field.key]
                try:
                    values[field.name] = field.node.read(value, reading)
                    continue
                except Invalid as invalid:
                    can_be_null = reading.repair and not field.required
                    if not (can_be_null and means_null(value, field.node, reading)):
                        faults += _faults_of_field(field, value, invalid)
                        continue
            if field.has_bind_hook or field.default is OMITTED:
                continue
            if field.required:
                faults.append(Fault("missing", (field.key,), field.node.expected))
            elif field.factory is not None:
                values[field.name] = field.factory()
            else:
                values[field.name] = field.default
        if faults:
            raise Invalid(faults[:MAX_FAULTS])
        return values | extras

    @cached_property
    def reserved(self) -> frozenset[str]:
        """The names that cannot be extra keys, since they would reach a parameter or a field."""
        return frozenset([*self.hidden, *(field.name for field in self.fields)])

    @cached_property
    def _by_spelling(self) -> dict[str, Field | None]:
        """The field that each spelling may be repaired to; None where that would be a guess."""
        fields: dict[str, Field | None] = {}
        for field in self.fields:
            spelt = spelling(field.key)
            fields[spelt] = None if spelt in fields or field.has_bind_hook else field
        return fields

    @property
    def expects_other_keys(self) -> bool:
        """Whether an unknown key is more likely meant as an extra key than as a misspelt field."""
        return self.extra is not None

    def node_for_other_key(self, key: str) -> Node | None:
        """The type of a key that is not a field's; None if it is unknown."""
        return self.extra

    def _field_meant_by(self, key: object, given: Mapping[Any, Any]) -> Field | None:
        """The field that an unknown key is another spelling of."""
        if not isinstance(key, str) or key in self.hidden:
            return None
        field = self._by_spelling.get(spelling(key))
        if field is None or field.key in given:
            return None
        # Where extra keys are expected, rename a key only to fill a required field.
        return field if field.required or not self.expects_other_keys else None

    def _sort_out_unknown_keys(
        self, given: Mapping[Any, Any], reading: Reading
    ) -> tuple[dict[str, Any], dict[str, Any], list[Fault]]:
        """Rename, keep, drop or refuse each key that is not a field's.

        Returns what was sent for the fields, the values of the extra keys, and the faults.
        """
        known = {key: given[key] for key in given if key in self.by_key}
        extras: dict[str, Any] = {}
        faults: list[Fault] = []
        for key in given:
            if key in self.by_key:
                continue
            if len(faults) >= _MAX_UNKNOWN_KEYS:
                faults.append(Fault("invalid", detail="there may be more wrong keys"))
                break
            field = self._field_meant_by(key, given)
            is_second_spelling = field is not None and field.key in known
            can_be_extra = field is None and isinstance(key, str) and key not in self.reserved
            if field is not None and reading.repair and not is_second_spelling:
                known[field.key] = given[key]
            elif can_be_extra and (extra := self.node_for_other_key(key)) is not None:
                try:
                    extras[check_text(key)] = extra.read(given[key], reading)
                except Invalid as invalid:
                    faults += invalid.under(key)
            elif is_second_spelling or not reading.drop_unknown:
                word = key if isinstance(key, str) else clip(str(key))
                faults.append(Fault("unknown", (word,), allowed=tuple(self.by_key), sent=word))
        return known, extras, faults

    def overlap(self, given: Collection[object]) -> int:
        """How many of the given keys are this record's, however they are spelt."""
        return sum(isinstance(key, str) and spelling(key) in self._by_spelling for key in given)

    def schema(self, render: Renderer) -> Schema:
        docs = self.docs()
        properties = {field.key: field.schema(docs, render) for field in self.fields}
        required = [field.key for field in self.fields if field.required]
        if self.array_like:
            # The names are all that tells the model what each position means.
            named = [add_note(item, key) for key, item in properties.items()]
            schema = positional_schema(named, len(required))
        else:
            schema = {"type": "object", "properties": properties, "required": required}
            schema["additionalProperties"] = False
            if self.extra is not None:
                schema["additionalProperties"] = render(self.extra) or True
        if docs.description:
            schema["description"] = docs.description
        return schema


def _is_made_the_usual_way(cls: Any) -> bool:
    """Whether calling a class does no more than `object.__new__` and then `__init__`."""
    return bool(cls.__new__ is object.__new__) and type(cls) is type


def _default_build(node: Node, value: str, source: Source) -> str:
    return node.build(value, source)


def _faults_of_field(field: Field, value: object, invalid: Invalid) -> list[Fault]:
    """The faults in a field's value, seen from the record."""
    first = invalid.faults[0]
    # A word such as "N/A" is often a model's way of giving no value.
    is_placeholder = type(value) is str and not first.path and not takes_free_text(field.node)
    if is_placeholder and not field.required and first.expected:
        return [replace(first, detail=f"{first.detail} (it can be left out)").under(field.key)]
    return invalid.under(field.key)
