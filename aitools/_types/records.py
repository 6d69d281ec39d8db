"""Objects with named fields: a function's parameters, and every class made of fields."""

from __future__ import annotations

import copy
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import repeat, starmap
from typing import Any, Self

import msgspec
from msgspec import UNSET
from msgspec.structs import replace

from .._core.conversion_options import Schema
from .._core.errors import DefinitionError
from .._core.faults import MAX_FAULTS, Fault, clip, listing
from .._core.json import SCALARS
from .._core.lazy import cached_property
from .._core.source import Source
from .._schema.transforms import add_note
from .._signature.docstrings import Docstring
from .containers import Array, Map, with_positions
from .mirror import Mirror
from .node import MISFIT, Invalid, Node, Renderer, Tier, Walk, construct
from .wrappers import Described, Nullable, describe, means_null, widen

REQUIRED: Any = object()
OMITTED: Any = object()
"""The default of a field that may be absent, and then is not passed at all."""

_MAX_UNKNOWN_KEYS = 10


class Field(msgspec.Struct):
    """One field: `name` to the constructor, `key` to the model."""

    name: str
    key: str
    node: Node
    default: Any = REQUIRED
    factory: Callable[[], Any] | None = None
    shown: Any = MISFIT
    """The default to show, where that is not `default`."""
    about: str = ""
    """The name that a docstring uses, where that is not `name`."""
    positional: bool = False
    hooked: bool = False
    """Whether a bind hook reads this key for itself, unconverted and unrepaired."""

    @property
    def required(self) -> bool:
        return self.default is REQUIRED and self.factory is None


class Record(Node):
    """An object that msgspec decodes to a mirror Struct, which refuses unknown keys.

    Args:
        cls: The class whose live instances pass as they are.
        make: Builds the value from a dict of the fields; None to call `cls` with them.
        extra: The type of any other key, if other keys are allowed.
        hidden: Keys that are refused even then.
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
        self.fields = fields
        self.docs = docs
        self.cls = cls
        self.runs_user_code = cls is not None
        self.make = make
        self.extra = extra
        self.hidden = hidden
        self.array_like = self.is_drafted = array_like
        self.by_key = {field.key: field for field in fields}
        if len(self.by_key) < len(fields):
            raise DefinitionError("two fields have the same name for the model; rename one")
        self.accepts = (Array if array_like else Map).accepts
        self.children = [field.node for field in fields] + ([extra] if extra else [])
        # The mirror refuses the other keys, so in a union a later member could take them.
        self.needs_text = extra is not None
        self._null_is_default = null_is_default
        if re.search(r'["\\\x00-\x1f]', "".join(self.by_key)):
            raise DefinitionError("a key may hold no quote, backslash or control character")

    @cached_property
    def mirror(self) -> Mirror:
        # For a function's parameters, not until it is called: most listed tools never are.
        slots = {field.key: _slot(field, self._null_is_default) for field in self.fields}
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
    def rank(self) -> tuple[Any, ...]:
        return *super().rank, getattr(self.cls, "__qualname__", "")

    def requiring(self, keys: set[str]) -> Self:
        """This record, with no default for these keys."""
        bare: dict[str, Any] = {"default": REQUIRED, "factory": None, "shown": MISFIT}
        record = copy.copy(self)
        record.fields = [replace(f, **bare) if f.key in keys else f for f in self.fields]
        record.by_key = {field.key: field for field in record.fields}
        record.recursive_name = None
        vars(record).pop("mirror", None)
        return record

    def reading(self, mirror: Mirror) -> Self:
        """This record, built from another mirror that has its keys."""
        record = copy.copy(self)
        record.mirror = mirror
        return record

    def build_field(self, field: Field, value: str, source: Source) -> str:
        """An expression for one field of a decoded mirror, or for its default."""
        absent, value = self.mirror.absent(field.key), self.mirror.access(value, field.key)
        built = field.node.build(value, source)
        if (field.required and not field.hooked) or (absent is field.default and built == value):
            return built
        default = source.constant(OMITTED if field.hooked else field.default)
        if field.factory is not None:
            default = f"{source.constant(field.factory)}()"
        return f"({default} if {value} is {source.constant(absent)} else {built})"

    def _has_json_fields(self) -> bool:
        return all(
            field.name == field.key
            and (field.required or field.default is OMITTED)
            and field.node.is_json()
            for field in self.fields
        )

    def is_json(self) -> bool:
        return self.make is dict and self._has_json_fields()

    def _arguments(self, value: str, source: Source) -> list[tuple[str | None, str]]:
        return [
            (None if field.positional else field.name, self.build_field(field, value, source))
            for field in self.fields
            if field.name
        ]

    def build(self, value: str, source: Source) -> str:
        if self.make is None:
            return source.call(source.constant(self.cls), self._arguments(value, source))
        if self.is_json():
            return f"{source.constant(msgspec.to_builtins)}({value})"
        entries = []
        for field in self.fields:
            name, item = source.constant(field.name), self.mirror.access(value, field.key)
            if field.default is OMITTED:
                present = f"{{{name}: {field.node.build(item, source)}}}"
                absent = f"{item} is {source.constant(UNSET)}"
                entries.append(f"**({source.constant({})} if {absent} else {present})")
            else:
                entries.append(f"{name}: {self.build_field(field, value, source)}")
        built = f"{{{', '.join(entries)}}}"
        return built if self.make is dict else f"{source.constant(self.make)}({built})"

    def build_each(self, values: str, source: Source) -> str:
        if self.is_json():
            return self.build(values, source)
        cls, is_ordinary = self.cls, type(self.cls) is type
        if self.make is not None or not is_ordinary or cls.__new__ is not object.__new__:
            return super().build_each(values, source)
        # What calling the class would do, without leaving the interpreter's loop for each item.
        blanks = source.constant(starmap(object.__new__, repeat((cls,))))
        item, new = source.variable(), source.variable()
        arguments = [(None, new), *self._arguments(item, source)]
        init = source.call(source.constant(cls.__init__), arguments)
        return f"[{new} for {item}, {new} in zip({values}, {blanks}) if {init} is None]"

    def take(self, value: Any, walk: Walk) -> Any:
        if type(value) is not dict:
            if self.cls is not None and isinstance(value, self.cls):
                return value
            if (
                self.array_like
                and isinstance(value, list | tuple)
                and len(value) <= len(self.fields)
            ):
                return self._construct(dict(zip(self.by_key, value, strict=False)), walk)
            if not isinstance(value, Mapping):
                return MISFIT
        return self._construct(value, walk) if walk.repair or not self.array_like else MISFIT

    def _construct(self, given: Mapping[Any, Any], walk: Walk) -> Any:
        values = self.read_fields(given, walk)
        return construct(self.make or self._call, values)

    def _call(self, values: dict[str, Any]) -> Any:
        values.pop("", None)  # a Struct's tag
        return self.cls(*[values.pop(f.name) for f in self.fields if f.positional], **values)

    def read_fields(self, given: Mapping[Any, Any], walk: Walk) -> dict[str, Any]:
        """The value of each field by name, then of any extra key. Raises with every fault."""
        faults: list[Fault] = []
        extras: dict[str, Any] = {}
        if not given.keys() <= self.by_key.keys():
            given = self._sort_out_strangers(given, extras, faults, walk)
        values: dict[str, Any] = {}
        for field in self.fields:
            value = given.get(field.key, MISFIT)
            if value is not MISFIT:
                try:
                    values[field.name] = field.node.read(value, walk)
                    continue
                except Invalid as invalid:
                    if field.required or not (walk.repair and means_null(value, walk)):
                        faults += [fault.under(field.key) for fault in invalid.faults]
                        continue
            if field.factory is not None:
                values[field.name] = field.factory()
            elif field.default is REQUIRED and not field.hooked:
                faults.append(Fault("missing", (field.key,), field.node.expected))
            elif field.default is not OMITTED and not field.hooked:
                values[field.name] = field.default
        if faults:
            raise Invalid(faults[:MAX_FAULTS])
        return values | extras if extras else values

    @cached_property
    def _reserved(self) -> set[str]:
        return {*self.hidden, *(field.name for field in self.fields)}

    @cached_property
    def _by_spelling(self) -> dict[str, Field | None]:
        fields: dict[str, Field | None] = {}
        for field in self.fields:
            spelt = spelling(field.key)
            fields[spelt] = None if spelt in fields or field.hooked else field
        return fields

    def _sort_out_strangers(
        self, given: Mapping[Any, Any], extras: dict[str, Any], faults: list[Fault], walk: Walk
    ) -> dict[str, Any]:
        """Rename, keep, drop or refuse each key that is not a field's. Returns the fields' keys."""
        known = {key: given[key] for key in given if key in self.by_key}
        renamed: set[str] = set()
        for key in given:
            if key in self.by_key:
                continue
            if len(faults) >= _MAX_UNKNOWN_KEYS:
                faults.append(Fault("invalid", detail="there may be more wrong keys"))
                break
            is_text = isinstance(key, str)
            twin = self._by_spelling.get(spelling(key)) if is_text else None
            # Where other keys are welcome, one is renamed only if the call fails without that.
            if twin and (
                key in self.hidden or twin.key in given or (self.extra and not twin.required)
            ):
                twin = None
            if twin and walk.repair and twin.key not in renamed:
                renamed.add(twin.key)
                known[twin.key] = given[key]
            elif self.extra and is_text and key not in self._reserved and not twin:
                try:
                    extras[key] = self.extra.read(given[key], walk)
                except Invalid as invalid:
                    faults += [fault.under(key) for fault in invalid.faults]
            elif not walk.drop or (twin and twin.key in renamed):
                word = key if is_text else clip(str(key))
                faults.append(Fault("unknown", (word,), allowed=tuple(self.by_key), sent=word))
        return known

    def overlap(self, given: Mapping[Any, Any]) -> int:
        """How many of the given keys are this record's, however they are spelt."""
        return sum(isinstance(key, str) and spelling(key) in self._by_spelling for key in given)

    def refine(self, schema: Schema, render: Renderer) -> Schema:
        docs = self.docs()
        properties = {field.key: _describe(field, docs, render) for field in self.fields}
        if self.array_like:
            # The names are all that tells the model what each position means.
            named = [add_note(dict(item), key) for key, item in properties.items()]
            schema = with_positions(schema, named)
        else:
            schema = {
                "type": "object",
                "properties": properties,
                "required": [field.key for field in self.fields if field.required],
                "additionalProperties": self.extra is not None and (render(self.extra) or True),
            }
        return schema | {"description": docs.description} if docs.description else schema


def _slot(field: Field, null_is_default: bool) -> tuple[Any, ...]:
    """A mirror field's type and, unless the key must be there, what stands for its absence."""
    wire = field.node.wire
    if field.hooked:
        return wire, UNSET
    if field.required:
        return (wire,)
    if null_is_default and not field.node.nullable and field.default is not OMITTED:
        return widen(wire), None
    if field.node.is_plain and type(field.default) in SCALARS:
        return wire, field.default
    return wire, UNSET


def spelling(key: str) -> str:
    return key.replace("_", "").replace("-", "").replace(" ", "").casefold()


def _describe(field: Field, docs: Docstring, render: Renderer) -> Schema:
    schema = dict(render(field.node))
    text = docs.parameters.get(field.about or field.name) or docs.parameters.get(field.key)
    node = field.node.inner if isinstance(field.node, Nullable) else field.node
    if text and not any(
        isinstance(layer, Described) and "description" in layer.keywords
        for layer in (node, field.node)
    ):
        schema["description"] = describe(field.node, text)
    default = field.default if field.shown is MISFIT else field.shown
    if field.factory in (list, dict, set, tuple):
        default = field.factory()
    if (shown := render.default(field.node, default)) is not MISFIT:
        schema["default"] = shown
    return schema
