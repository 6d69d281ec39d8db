"""Shapes: what an annotation says about which parts of a result may be written.

A shape never refuses a value. If the value fits, the shape narrows it by one level, and marks each
part with the shape that applies there. A value that does not fit is written as it is, except for
any objects inside it that have all the fields of a declared class.
"""

from __future__ import annotations

import enum
import io
from collections import UserString
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec

from .._core.conversion_options import SerializerOptions
from .._core.lazy import cached_property


class Match(enum.IntEnum):
    """The ways in which a value can fit a shape, from the weakest."""

    SOME_FIELDS = enum.auto()
    # A mapping that lacks an optional field and has other keys. It may be a dict that reports an
    # error, so a union's `dict` takes it first.
    REQUIRED_FIELDS = enum.auto()
    CONTAINER = enum.auto()
    ALL_FIELDS = enum.auto()
    INSTANCE = enum.auto()


class Fit(NamedTuple):
    """How well a value fits a shape. In a union, the greatest fit wins.

    Attributes:
        closeness: Breaks a tie between equal matches. For a fit by fields, it starts with the
            number of them that the value has.
    """

    match: Match
    closeness: tuple[int, ...] = ()


def fit_by_fields(present: int, declared: int, is_partial: bool) -> Fit | None:
    """The fit of a value that has `present` of a shape's `declared` fields."""
    if present == 0:
        return None
    return Fit(Match.SOME_FIELDS if is_partial else Match.ALL_FIELDS, (present, -declared))


class Shape:
    """The base of all shapes, and itself the shape that leaves a value as it is."""

    is_class = False
    """Whether this is the shape of a class with fields."""
    prepare: Callable[..., Any] | None = None
    """The quick encoder's function for this shape, once it has been made."""

    def fit(self, value: Any) -> Fit | None:
        """How well the value fits this shape; None if it does not fit at all."""
        return None

    def narrow(self, value: Any, options: SerializerOptions) -> Any:
        """What to write for a value that fits. Its parts may be wrapped in `Declared`."""
        return value

    def children(self) -> Iterable[Shape]:
        return ()

    @cached_property
    def narrows(self) -> bool:
        """Whether there is a class with fields in this shape, at any depth."""
        seen: set[Shape] = set()
        waiting: list[Shape] = [self]
        while waiting:
            shape = waiting.pop()
            if shape.is_class:
                return True
            if shape not in seen:
                seen.add(shape)
                waiting += shape.children()
        return False

    @cached_property
    def anywhere_inside(self) -> Shape:
        """The shape for the parts of a value that does not fit this shape."""
        classes: list[Shape] = []
        shapes: list[Shape] = [self]
        for shape in shapes:
            if shape.is_class:
                classes.append(shape)
            else:
                shapes += [child for child in shape.children() if child not in shapes]
        return _Anywhere(OneOf(classes))


ANYTHING = Shape()


class Declared(msgspec.Struct):
    """A part of a result, with the shape that applies to it."""

    value: Any
    shape: Shape


def declared(value: Any, shape: Shape) -> Any:
    """The value, marked with its shape if that can make a difference."""
    return Declared(value, shape) if shape.narrows else value


class Leaf(Shape):
    """A class that has no fields and no items, such as `str` or `date`.

    Args:
        allowed: For a `Literal`, its values.
    """

    def __init__(self, cls: type, allowed: tuple[Any, ...] = ()) -> None:
        self.cls = cls
        self.allowed = allowed


_NOT_ARRAYS = (str, bytes, bytearray, memoryview, UserString, Mapping, io.IOBase)


class Items(Shape):
    """A list, a set or any other iterable whose items have one shape."""

    def __init__(self, item: Shape) -> None:
        self.item = item

    def children(self) -> Iterable[Shape]:
        return [self.item]

    def fit(self, value: Any) -> Fit | None:
        # Any other collection, such as a data frame, fits once it has been converted.
        if isinstance(value, list | tuple | Iterator) and not isinstance(value, _NOT_ARRAYS):
            return Fit(Match.CONTAINER)
        # A tool may return one object where it declares a list. It must still be narrowed.
        is_one_item = not isinstance(value, Mapping) and self.item.is_class and self.item.fit(value)
        return Fit(Match.SOME_FIELDS) if is_one_item else None

    def narrow(self, value: Any, options: SerializerOptions) -> Any:
        if isinstance(value, list | tuple | Iterator):
            return EachDeclared(value, self.item)
        return Declared(value, self.item)


class EachDeclared(msgspec.Struct):
    """An iterable, still unread, with the shape that applies to each of its items."""

    items: Iterable[Any]
    shape: Shape


class Positions(Shape):
    """A tuple with a shape for each position."""

    def __init__(self, positions: list[Shape]) -> None:
        self.positions = positions

    def children(self) -> Iterable[Shape]:
        return self.positions

    def fit(self, value: Any) -> Fit | None:
        if not isinstance(value, Sequence) or isinstance(value, _NOT_ARRAYS):
            return None
        is_as_long = len(value) == len(self.positions)
        return Fit(Match.ALL_FIELDS if is_as_long else Match.SOME_FIELDS)

    def narrow(self, value: Any, options: SerializerOptions) -> Any:
        shapes = dict(enumerate(self.positions))
        return (declared(item, shapes.get(at, ANYTHING)) for at, item in enumerate(value))


class Entries(Shape):
    """A mapping or a TypedDict. Every key is written, and its value has a shape.

    Args:
        others: The shape under any key that is not named.
        read_named: Gives the shapes under a TypedDict's keys. It is called when they are needed.
    """

    def __init__(
        self,
        others: Shape,
        read_named: Callable[[], dict[str, Shape]] = dict,
        required: Collection[str] = (),
    ) -> None:
        self.others = others
        self._read_named = read_named
        self._required = required

    @cached_property
    def named(self) -> dict[str, Shape]:
        return self._read_named()

    def children(self) -> Iterable[Shape]:
        return [self.others, *self.named.values()]

    def fit(self, value: Any) -> Fit | None:
        if not isinstance(value, Mapping):
            return None
        if not self.named:
            return Fit(Match.CONTAINER)
        present = sum(key in value for key in self.named)
        lacks_required = any(key not in value for key in self._required)
        return fit_by_fields(present, len(self.named), lacks_required) or Fit(Match.SOME_FIELDS)

    def narrow(self, value: Any, options: SerializerOptions) -> Any:
        return {
            key: declared(item, self.named.get(key, self.others)) for key, item in value.items()
        }


class OneOf(Shape):
    """A union. A value takes the shape of the member that it fits best."""

    def __init__(self, members: list[Shape]) -> None:
        self.members = members

    def children(self) -> Iterable[Shape]:
        return self.members

    def fit(self, value: Any) -> Fit | None:
        return max(filter(None, (member.fit(value) for member in self.members)), default=None)

    def narrow(self, value: Any, options: SerializerOptions) -> Any:
        return (self.best_for(value) or ANYTHING).narrow(value, options)

    def best_for(self, value: Any) -> Shape | None:
        fits = {member: fit for member in self.members if (fit := member.fit(value))}
        return max(fits, key=fits.__getitem__, default=None)


class _Anywhere(Shape):
    """Narrows each object or mapping that has all the fields of one of these classes, at any depth.

    A tool that declares `list[User]` may return `{"items": rows}`, or rows from a join. The columns
    that `User` leaves out must stay hidden there too.
    """

    def __init__(self, classes: OneOf) -> None:
        self._classes = classes

    def children(self) -> Iterable[Shape]:
        return [self._classes]

    def fit(self, value: Any) -> Fit | None:
        if type(value) in (list, tuple):  # which could pass for a named tuple
            return None
        fit = self._classes.fit(value)
        if fit is None or fit.match < Match.ALL_FIELDS:
            return None
        # Such a mapping has no key to hide, and must not gain the class's defaults.
        has_only_fields = isinstance(value, Mapping) and fit.closeness[:1] == (len(value),)
        return None if has_only_fields else fit

    def narrow(self, value: Any, options: SerializerOptions) -> Any:
        return self._classes.narrow(value, options)

    @cached_property
    def anywhere_inside(self) -> Shape:
        return self
