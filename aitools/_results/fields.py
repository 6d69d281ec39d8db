"""The shape of a class with fields, and how to find those fields in an object of another class."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from msgspec import UNSET

from .._core.content import AIContent
from .._core.conversion_options import SerializerOptions
from .._core.lazy import cached_property
from .._core.results import WithArtifact
from .converters import converter_for
from .records import Field, Record
from .shapes import ANYTHING, Declared, Fit, Leaf, Match, Shape, declared, fit_by_fields


class Fields(Shape):
    """A class with fields. Only its fields are written, whatever the class of the value.

    The value may be an instance, a mapping that has the keys, or another object that has the
    attributes, such as an ORM row.

    Args:
        read_shapes: Gives the shape of each field. It is called on first use.
        own_shape: Gives the shape of a value's own class, or None if that has no fields.
        is_declared: False if this is only a value's own class, which no annotation names.
    """

    is_class = True

    def __init__(
        self,
        record: Record,
        read_shapes: Callable[[], dict[str, Shape]],
        own_shape: Callable[[type], Fields | None],
        *,
        is_declared: bool,
    ) -> None:
        self.record = record
        self.is_declared = is_declared
        self._read_shapes = read_shapes
        self._own_shape = own_shape

    @cached_property
    def shapes(self) -> dict[str, Shape]:
        return self._read_shapes()

    def children(self) -> Iterable[Shape]:
        return self.shapes.values()

    def fit(self, value: Any) -> Fit | None:
        bases = type(value).__mro__
        if self.record.cls in bases:
            return Fit(Match.INSTANCE, (-bases.index(self.record.cls),))
        if self.record.is_root:
            return self.shapes["root"].fit(value)
        if self._is_positional(value):
            return Fit(Match.ALL_FIELDS)
        if not (isinstance(value, Mapping) or self.has_attributes(type(value))):
            return None
        stored = [field for field in self.record.fields if not field.is_computed]
        found = {field.name: _find(value, field) for field in stored}
        present = sum(item is not UNSET for item in found.values())
        if present and any(_contradicts(self.shapes.get(name), found[name]) for name in found):
            return Fit(Match.SOME_FIELDS)  # the weakest fit, so any other member of a union wins
        is_partial = any(field.is_required and found[field.name] is UNSET for field in stored)
        may_be_other_dict = isinstance(value, Mapping) and 0 < present < min(
            len(stored), len(value)
        )
        if may_be_other_dict and not is_partial:
            has_required = any(field.is_required for field in stored)
            match = Match.REQUIRED_FIELDS if has_required else Match.SOME_FIELDS
            return Fit(match, (present, -len(stored)))
        return fit_by_fields(present, len(stored), is_partial)

    def _is_positional(self, value: Any) -> bool:
        """Whether a plain tuple or list stands for a named tuple."""
        if not self.record.is_array or type(value) not in (tuple, list):
            return False
        return len(value) == len(self.record.all_fields)

    def has_attributes(self, cls: type) -> bool:
        """Whether a class's attributes may be read as fields. `str.title`, for one, may not."""
        if issubclass(cls, AIContent | Iterator | WithArtifact | type):
            return False
        return self._own_shape(cls) is not None or converter_for(cls) is None

    def stricter_own_shape(self, cls: type) -> Fields | None:
        """The shape of a value's own class, if that class hides or rewrites a declared field."""
        own = self._own_shape(cls)
        if cls is self.record.cls or own is None or not own.record.declares_its_fields:
            return None
        for name in (field.name for field in self.record.fields):
            narrows_more = (
                own.shapes.get(name, ANYTHING).narrows
                and not self.shapes.get(name, ANYTHING).narrows
            )
            if narrows_more or name in own.record.excluded or name in own.record.serialized:
                return own
        return None

    def narrow(self, value: Any, options: SerializerOptions) -> Any:
        if self.record.cls in type(value).__mro__:
            values = self.record.read(value)
        elif self.record.is_root:
            return Declared(value, self.shapes["root"])
        elif self._is_positional(value):
            names = [field.name for field in self.record.all_fields]
            values = dict(zip(names, value, strict=True))
        else:
            values = {
                field.name: _find_or_default(value, field) for field in self.record.all_fields
            }
        own = self.stricter_own_shape(type(value))
        if own is None:
            return self.record.arrange(value, values, self.shapes, options)
        values |= dict.fromkeys(own.record.excluded - self.record.excluded, UNSET)
        shapes = own.shapes | {name: each for name, each in self.shapes.items() if each.narrows}
        entries = self.record.arrange(value, values, shapes, options)
        if type(entries) is dict and own.record.serialized:
            self._use_own_serializers(entries, value, own, options)
        return entries

    def _use_own_serializers(
        self, entries: dict[str, Any], value: Any, own: Fields, options: SerializerOptions
    ) -> None:
        """A field that the value's own class masks stays masked, whichever class is declared."""
        written = own.narrow(value, options)
        if type(written) is not dict:
            written = {}
        own_keys = {field.name: field.key for field in own.record.fields}
        is_subclass = self.record.cls in type(value).__mro__
        for field in self.record.fields:
            if field.name not in own.record.serialized or field.key not in entries:
                continue
            if field.name in self.record.serialized and not is_subclass:
                continue  # the declared class may mask it too
            if own_keys[field.name] in written:
                shape = self.shapes.get(field.name, ANYTHING)
                entries[field.key] = declared(written[own_keys[field.name]], shape)
            else:
                del entries[field.key]


def _contradicts(shape: Shape | None, value: Any) -> bool:
    """Whether a `Literal` field has some other value, as the tag of another class would."""
    allowed = shape.allowed if isinstance(shape, Leaf) else ()
    return bool(allowed) and isinstance(value, str | int) and value not in allowed


def _find(source: Any, field: Field) -> Any:
    """A field's value in a mapping or an object of another class, else `UNSET`."""
    if isinstance(source, Mapping):
        for key in (*field.read_from, field.name, field.key):
            if key in source:  # this also keeps a `defaultdict` from inventing a value
                return source[key]
        return UNSET
    for name in (*field.read_from, field.name):
        value = getattr(source, name, UNSET)
        if value is not UNSET and not inspect.isroutine(value):
            return value
    return UNSET


def _find_or_default(source: Any, field: Field) -> Any:
    value = _find(source, field)
    if value is UNSET and field.default is not None:
        return field.default()
    return value
