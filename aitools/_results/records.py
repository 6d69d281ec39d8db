"""Records: which fields a class has, and how its objects are laid out as JSON.

This file reads dataclasses, attrs classes, Structs, named tuples and protocols. A library with
classes of its own registers a reader.
"""

from __future__ import annotations

import dataclasses
import enum
import inspect
import sys
from collections.abc import AsyncIterable, Callable, Iterable, Mapping
from typing import Any, TypeAlias

import msgspec
from msgspec import UNSET
from typing_extensions import get_protocol_members, is_protocol

from .._core.content import AIContent
from .._core.conversion_options import SerializerOptions
from .._core.results import WithArtifact
from .._signature.annotations import own_annotations, substitute, type_variables
from .converters import Convert
from .shapes import ANYTHING, Shape, declared

Resolve: TypeAlias = Callable[[Any, object], Any]
"""`resolve(annotation, owner)` evaluates an annotation that a class has, postponed or not."""


class Field(msgspec.Struct, frozen=True):
    """One field of a class.

    Attributes:
        name: Its name in Python.
        key: Its name in JSON.
        is_required: False if it has a default.
        default: Gives the value to write for a mapping or another class that lacks the field.
        is_computed: Whether it is a property.
        read_from: Other names to look for first, in a mapping or another class.
    """

    name: str
    key: str
    is_required: bool = True
    default: Callable[[], Any] | None = None
    is_computed: bool = False
    read_from: tuple[str, ...] = ()


class Record:
    """The fields of one class.

    Attributes:
        all_fields: Every field, including those whose names start with `_`.
        fields: The fields that a result shows.
        excluded: The names of the fields that the class says must never be shown.
        tag: Constant entries that come before the fields.
        is_array: Whether the values are written as an array, without their keys.
        is_root: Whether it is written as its one field, `root`.
        serialized: The names of the fields that the class's own library has to write.
        is_plain: Whether it is always written as just its fields, so that generated code can do
            the work of `read` and `arrange`.
        holds_fields_in_dict: Whether `vars` is the quickest way to an object's fields.
        declares_its_fields: Whether the fields' annotations apply even to an object that no
            annotation has declared.
    """

    excluded: frozenset[str] = frozenset()
    serialized: frozenset[str] = frozenset()
    tag: Mapping[str, Any] = {}
    is_array = False
    is_root = False
    is_plain = True
    holds_fields_in_dict = False
    declares_its_fields = False

    def __init__(self, cls: Any, fields: Iterable[Field]) -> None:
        self.cls = cls
        self.all_fields = list(fields)
        self.fields = [field for field in self.all_fields if not field.name.startswith("_")]

    def annotations(self, annotation: Any, resolve: Resolve) -> dict[str, Any]:
        """The type of each field, for `annotation`: the class, perhaps with type arguments."""
        variables = type_variables(annotation)
        names = {field.name for field in self.fields}
        found = {}
        for owner in reversed(self.cls.__mro__):
            for name, written in own_annotations(owner).items():
                if name in names:
                    found[name] = substitute(resolve(written, owner), variables.get(owner, {}))
        return found

    def serialize(
        self, instance: Any, shapes: Mapping[str, Shape], options: SerializerOptions
    ) -> dict[str, Any]:
        """What the class's library writes for the `serialized` fields, by key.

        This is for the quick encoder, so it raises where it would have to read an iterator.
        """
        return {}

    def read(self, instance: Any) -> dict[str, Any]:
        """The values of an instance's fields, by name. One that is not set is `UNSET`."""
        return {field.name: getattr(instance, field.name, UNSET) for field in self.fields}

    def arrange(
        self,
        source: Any,
        values: dict[str, Any],
        shapes: Mapping[str, Shape],
        options: SerializerOptions,
    ) -> Any:
        """The dict or list to write for these values, which were read from `source`."""
        entries = dict(self.tag)
        for field in self.fields:
            value = values.get(field.name, UNSET)
            if value is not UNSET:
                entries[field.key] = declared(value, shapes.get(field.name, ANYTHING))
            elif self.is_array:
                entries[field.key] = None  # so that the others keep their positions
        return list(entries.values()) if self.is_array else entries

    def as_argument(self, instance: Any, enc_hook: Convert | None) -> Any:
        """An instance as a model would send it: with the fields that a result leaves out, too."""
        entries = dict(self.tag)
        for field in self.all_fields:
            value = getattr(instance, field.name, UNSET)
            if value is not UNSET or self.is_array:
                entries[field.key] = value
        return list(entries.values()) if self.is_array else entries


RecordReader: TypeAlias = Callable[[Any, Resolve], Record | None]
_readers: list[RecordReader] = []


def register_reader(reader: RecordReader) -> None:
    """Add `reader(cls, resolve)`, which gives a class's record or None. A later one wins."""
    _readers.insert(0, reader)


def record_of(cls: type, resolve: Resolve) -> Record | None:
    """The record of a class with fields; None for any other class."""
    if cls.__module__ == "builtins" or issubclass(cls, AIContent | enum.Enum | WithArtifact):
        return None
    for reader in _readers:
        if (record := reader(cls, resolve)) is not None:
            return record
    return None


def _field(name: str, key: str, default: Any, factory: Any, absent: object) -> Field:
    """A field from its default and its factory. `absent` is the library's marker for neither."""
    if factory is not absent:
        return Field(name, key, is_required=False, default=factory)
    if default is not absent:
        return Field(name, key, is_required=False, default=lambda: default)
    return Field(name, key)


def _read_dataclass(cls: Any, resolve: Resolve) -> Record | None:
    if not dataclasses.is_dataclass(cls):
        return None
    fields = [
        _field(each.name, each.name, each.default, each.default_factory, dataclasses.MISSING)
        for each in dataclasses.fields(cls)
    ]
    return Record(cls, fields)


def _read_attrs_class(cls: Any, resolve: Resolve) -> Record | None:
    attr = sys.modules.get("attr")
    if attr is None or not attr.has(cls):
        return None
    fields = []
    for each in attr.fields(cls):
        key = each.alias if each.name.startswith("_") else each.name  # what `__init__` takes
        if not isinstance(each.default, attr.Factory):
            fields.append(_field(each.name, key, each.default, attr.NOTHING, attr.NOTHING))
        else:
            factory = None if each.default.takes_self else each.default.factory
            fields.append(Field(each.name, key, is_required=False, default=factory))
    return Record(cls, fields)


def _read_named_tuple(cls: Any, resolve: Resolve) -> Record | None:
    if not (issubclass(cls, tuple) and hasattr(cls, "_field_defaults")):
        return None
    named: Any = cls
    defaults = named._field_defaults
    fields = [_field(name, name, defaults.get(name, UNSET), UNSET, UNSET) for name in named._fields]
    record = Record(cls, fields)
    record.fields = fields  # a name such as `_1` stands for a column that had no valid name
    record.is_array = True
    return record


class _ProtocolRecord(Record):
    """A protocol. Its fields are its attributes and its properties."""

    def annotations(self, annotation: Any, resolve: Resolve) -> dict[str, Any]:
        found = super().annotations(annotation, resolve)
        variables = type_variables(annotation)
        for owner in reversed(self.cls.__mro__):
            for name, member in vars(owner).items():
                if isinstance(member, property) and inspect.isfunction(member.fget):
                    written = own_annotations(member.fget).get("return", Any)
                    found[name] = substitute(resolve(written, owner), variables.get(owner, {}))
        return found


def _read_protocol(cls: Any, resolve: Resolve) -> Record | None:
    if not is_protocol(cls) or issubclass(cls, Iterable | AsyncIterable):
        return None
    members = get_protocol_members(cls)  # a set, so the order comes from the classes
    written = [name for owner in cls.__mro__[::-1] for name in own_annotations(owner) | vars(owner)]
    fields = [
        Field(name, name)
        for name in dict.fromkeys(written)
        if name in members and not callable(getattr(cls, name, None))
    ]
    return _ProtocolRecord(cls, fields) if fields else None


class _StructRecord(Record):
    def __init__(self, cls: Any) -> None:
        # `msgspec.structs.fields` fails on an annotation that names a local class.
        parameters = cls.__struct_fields__
        defaults = dict(zip(reversed(parameters), reversed(cls.__struct_defaults__), strict=False))
        fields = []
        for name, key in zip(parameters, cls.__struct_encode_fields__, strict=True):
            default = defaults.get(name, msgspec.NODEFAULT)
            factory = default.factory if type(default) is _StructFactory else msgspec.NODEFAULT
            fields.append(_field(name, key, default, factory, msgspec.NODEFAULT))
        super().__init__(cls, fields)
        config = cls.__struct_config__
        if config.tag_field is not None:
            self.tag = {config.tag_field: config.tag}
        self.is_array = config.array_like
        self._omitted = defaults if config.omit_defaults and not self.is_array else {}
        self.is_plain = not self._omitted

    def arrange(
        self,
        source: Any,
        values: dict[str, Any],
        shapes: Mapping[str, Shape],
        options: SerializerOptions,
    ) -> Any:
        kept = {name: value for name, value in values.items() if not self._omits(name, value)}
        return super().arrange(source, kept, shapes, options)

    def _omits(self, name: str, value: Any) -> bool:
        """msgspec's rule for `omit_defaults`: the default itself, or an empty collection."""
        default = self._omitted.get(name, msgspec.NODEFAULT)
        if type(default) is _StructFactory and type(value) in (list, set, dict):
            return default.factory is type(value) and not value
        return value is default


class _WithFactory(msgspec.Struct):
    items: list[Any] = msgspec.field(default_factory=list)


_StructFactory: Any = type(_WithFactory.__struct_defaults__[0])


def _read_struct(cls: Any, resolve: Resolve) -> Record | None:
    return _StructRecord(cls) if issubclass(cls, msgspec.Struct) else None


register_reader(_read_protocol)
register_reader(_read_named_tuple)
register_reader(_read_attrs_class)
register_reader(_read_dataclass)
register_reader(_read_struct)
