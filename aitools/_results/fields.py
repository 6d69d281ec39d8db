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
from .shapes import Fit, Match, Shape, fit_by_fields


class Fields(Shape):
    """A class with fields. Only those are written, whatever object they come from.

    Args:
        read_shapes: Gives the shape of each field. It is called when they are needed.
        record_of: Gives the record of another class, or None.
        is_declared: False if no annotation names the class, which is then just a value's own.
    """

    is_class = True

    def __init__(
        self,
        record: Record,
        read_shapes: Callable[[], dict[str, Shape]],
        record_of: Callable[[type], Record | None],
        *,
        is_declared: bool,
    ) -> None:
        self.record = record
        self.is_declared = is_declared
        self._read_shapes = read_shapes
        self._record_of = record_of

    @cached_property
    def shapes(self) -> dict[str, Shape]:
        return self._read_shapes()

    def children(self) -> Iterable[Shape]:
        return self.shapes.values()

    def fit(self, value: Any) -> Fit | None:
        bases = type(value).__mro__
        if self.record.cls in bases:
            return Fit(Match.INSTANCE, (-bases.index(self.record.cls),))
        if self._is_positional(value):
            return Fit(Match.ALL_FIELDS)
        if not (isinstance(value, Mapping) or self.has_attributes(type(value))):
            return None
        stored = [field for field in self.record.fields if not field.is_computed]
        missing = [field for field in stored if _find(value, field) is UNSET]
        lacks_required = any(field.is_required for field in missing)
        return fit_by_fields(len(stored) - len(missing), len(stored), lacks_required)

    def _is_positional(self, value: Any) -> bool:
        """Whether a plain tuple or list stands for a named tuple."""
        if not self.record.is_array or type(value) not in (tuple, list):
            return False
        return len(value) == len(self.record.all_fields)

    def has_attributes(self, cls: type) -> bool:
        """Whether a class's attributes may stand for fields, which `str.title` must not."""
        if issubclass(cls, AIContent | Iterator | WithArtifact | type):
            return False
        return self._record_of(cls) is not None or converter_for(cls) is None

    def excluded_by(self, cls: type) -> frozenset[str]:
        """The fields that the value's own class forbids, whichever class is declared."""
        own = self._record_of(cls)
        return frozenset() if own is None else own.excluded

    def narrow(self, value: Any, options: SerializerOptions) -> Any:
        if self.record.cls in type(value).__mro__:
            values = self.record.read(value)
        elif self._is_positional(value):
            names = [field.name for field in self.record.all_fields]
            values = dict(zip(names, value, strict=True))
        else:
            values = {
                field.name: _find_or_default(value, field) for field in self.record.all_fields
            }
        if type(value) is not self.record.cls:
            values |= dict.fromkeys(self.excluded_by(type(value)) - self.record.excluded, UNSET)
        return self.record.arrange(value, values, self.shapes, options)


def _find(source: Any, field: Field) -> Any:
    """A field's value in a mapping or an object of another class, else `UNSET`."""
    if isinstance(source, Mapping):
        # Not by indexing, which would make a `defaultdict` invent the value.
        return source.get(field.name, source.get(field.key, UNSET))
    value = getattr(source, field.name, UNSET)
    return UNSET if inspect.isroutine(value) else value


def _find_or_default(source: Any, field: Field) -> Any:
    value = _find(source, field)
    if value is UNSET and field.default is not None:
        return field.default()
    return value
