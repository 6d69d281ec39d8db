"""The quick encoder: it prepares the usual results so that msgspec writes them in one pass.

Plain data is only checked, and an object with fields is copied by generated code. For anything else
this raises, and the careful encoder starts again from the same value. So nothing here may consume
an iterator or change a value.
"""

from __future__ import annotations

import datetime
import enum
import uuid
from collections.abc import AsyncIterable, Awaitable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import msgspec

from .._core.content import AIContent
from .._core.conversion_options import SerializerOptions
from .._core.json import SCALARS
from .._core.results import ToolResult, WithArtifact
from .annotations import ShapeReader
from .class_cache import ClassCache, lives_in_its_module
from .converters import Convert, convert, converter_for
from .copying import Budget, CopyWriter, Prepare
from .fields import Fields
from .plain_data import CONTAINERS, MAX_LEVELS, PlainDataCheck
from .shapes import Entries, Items, Leaf, OneOf, Positions, Shape

# If all of a dict's keys have the same one of these classes, no two are written as the same text.
_KEY_CLASSES = frozenset({str, int, datetime.date, uuid.UUID})
_NEVER_QUICK = (
    AIContent,
    Iterator,
    AsyncIterable,
    Awaitable,
    ToolResult,
    WithArtifact,
    msgspec.Raw,
)
_MAX_NESTED_SHAPES = 12


class _NeedsCarefulEncoder(Exception):
    """The quick encoder gives up on this value."""


class QuickEncoder:
    """Makes the `Prepare` functions of one tool.

    Attributes:
        leaves: The classes that need no preparing. The tool's enums are added as they turn up.
    """

    def __init__(self, options: SerializerOptions, shapes: ShapeReader) -> None:
        self._limit = options.max_result_chars
        check = PlainDataCheck(self._limit)
        self.is_plain, self.leaves = check.is_plain, check.leaves
        self._options = options
        self._shapes = shapes
        self._to_leaf: dict[type, Convert] = {}  # a short cut for paths, URLs and the like
        self._unfinished: list[Shape] = []
        self._copiers: ClassCache[Prepare] = ClassCache()
        self._own_copiers: ClassCache[Prepare | None] = ClassCache()

    def for_shape(self, shape: Shape) -> Prepare:
        if not shape.narrows:
            return self.anything
        if shape.prepare is None:
            if shape in self._unfinished or len(self._unfinished) > _MAX_NESTED_SHAPES:
                return self._on_first_use(shape)
            with self._making(shape):
                shape.prepare = self._make(shape)
        return shape.prepare

    @contextmanager
    def _making(self, shape: Shape) -> Iterator[None]:
        self._unfinished.append(shape)
        try:
            yield
        finally:
            self._unfinished.remove(shape)

    def anything(self, value: Any, depth: int, budget: Budget) -> Any:
        """Prepare a value that has no declared shape."""
        cls = type(value)
        if cls in CONTAINERS:
            if depth < MAX_LEVELS and self.is_plain(value):
                return value
        elif cls in self.leaves:
            return value
        elif cls in self._to_leaf and type(leaf := self._to_leaf[cls](value)) in self.leaves:
            return leaf
        return self._rebuilt(value, depth, budget)

    def _rebuilt(self, value: Any, depth: int, budget: Budget) -> Any:
        """Prepare a value that is not a leaf, without `is_plain`, which would often fail again."""
        budget = self._step(depth, budget)
        cls, leaves = type(value), self.leaves
        if cls is dict:
            copy = value.copy()
            has_other_keys = False
            for key, item in value.items():
                if type(key) is not str:
                    has_other_keys = True
                if type(item) not in leaves:
                    copy[key] = self._rebuilt(item, depth + 1, budget)
            if has_other_keys:
                _check_keys(value)
            return copy
        if cls in CONTAINERS:
            first = type(value[0]) if cls is list and value else list
            is_object = first not in leaves and first not in CONTAINERS
            if is_object and (copier := self._own_copier(first, for_list=True)):
                return copier(value, depth, budget)
            items = []
            for item in value:
                is_leaf = type(item) in leaves
                items.append(item if is_leaf else self._rebuilt(item, depth + 1, budget))
            return items
        if cls in self._to_leaf:
            return self.anything(self._to_leaf[cls](value), depth + 1, budget)
        if copier := self._own_copier(cls, for_list=False):
            return copier(value, depth, budget)
        return self.anything(self._converted(value), depth + 1, budget)

    def _own_copier(self, cls: type, *, for_list: bool) -> Prepare | None:
        """The copier for a class that no annotation names; None if it has no fields."""
        try:
            return self._own_copiers[cls, for_list]
        except KeyError:
            shape = self._shapes.undeclared(cls)
        copier = None if shape is None else self._copier(shape, cls, for_list=for_list)
        self._own_copiers.put((cls, for_list), copier, cls)
        return copier

    def _step(self, depth: int, budget: Budget) -> Budget:
        """Count a step that could repeat without end, as in a value that contains itself."""
        if budget is None:
            budget = iter(range(self._limit // 2))
        if depth >= MAX_LEVELS or next(budget, None) is None:
            raise _NeedsCarefulEncoder
        return budget

    def _converted(self, value: Any) -> Any:
        cls = type(value)
        converter = converter_for(cls)
        if isinstance(value, _NEVER_QUICK) or (converter is not None and converter.gives_media):
            raise _NeedsCarefulEncoder
        self._learn_enum(cls)
        simpler = convert(value, self._options.enc_hook)
        if converter is not None and type(simpler) in self.leaves and lives_in_its_module(cls):
            self._to_leaf[cls] = converter.convert
        return simpler

    def _learn_enum(self, cls: type) -> None:
        """Count an enum as a leaf if its values are all scalars. msgspec would not check them."""
        if not (issubclass(cls, enum.Enum) and lives_in_its_module(cls)):
            return
        if all(type(member.value) in SCALARS for member in cls.__members__.values()):
            self.leaves.add(cls)

    def _on_first_use(self, shape: Shape) -> Prepare:
        """Put off making the function of a shape that contains itself, or is deeply nested."""

        def prepare(value: Any, depth: int, budget: Budget) -> Any:
            budget = self._step(depth, budget)
            return self.for_shape(shape)(value, depth, budget)

        return prepare

    def _make(self, shape: Shape) -> Prepare:
        if isinstance(shape, Fields):
            return self._for_fields(shape)
        if isinstance(shape, Items):
            return self._for_items(shape)
        if isinstance(shape, Positions):
            return self._for_positions(shape)
        if isinstance(shape, Entries):
            return self._for_entries(shape)
        assert isinstance(shape, OneOf)
        return self._for_union(shape)

    def _for_fields(self, shape: Fields) -> Prepare:
        if not shape.record.is_plain:
            return self._only_a_leaf
        return self._copier(shape, shape.record.cls)

    def _for_items(self, shape: Items) -> Prepare:
        item = shape.item
        if isinstance(item, Fields) and item.record.is_plain and item not in self._unfinished:
            return self._copier(item, item.record.cls, for_list=True)
        prepare_item = self.for_shape(item)

        def prepare(value: Any, depth: int, budget: Budget) -> Any:
            if type(value) is not list and type(value) is not tuple:
                return self._only_a_leaf(value, depth, budget)
            return [prepare_item(each, depth + 1, budget) for each in value]

        return prepare

    def _for_positions(self, shape: Positions) -> Prepare:
        positions = [self.for_shape(position) for position in shape.positions]

        def prepare(value: Any, depth: int, budget: Budget) -> Any:
            if type(value) is not tuple:
                return self._only_a_leaf(value, depth, budget)
            pairs = zip(positions, value, strict=True)
            return [prepare_item(item, depth + 1, budget) for prepare_item, item in pairs]

        return prepare

    def _for_entries(self, shape: Entries) -> Prepare:
        named = {key: self.for_shape(each) for key, each in shape.named.items()}
        others = self.for_shape(shape.others)
        leaves = self.leaves

        def prepare(value: Any, depth: int, budget: Budget) -> Any:
            if type(value) is not dict:
                return self._only_a_leaf(value, depth, budget)
            _check_keys(value)
            copy = value.copy()
            for key, item in value.items():
                if type(item) not in leaves:
                    copy[key] = named.get(key, others)(item, depth + 1, budget)
            return copy

        return prepare

    def _for_union(self, shape: OneOf) -> Prepare:
        members = {member: self.for_shape(member) for member in shape.members}
        by_class: dict[type, Prepare] = {}
        for member in reversed(shape.members):
            if isinstance(member, Fields):
                by_class[member.record.cls] = members[member]

        def prepare(value: Any, depth: int, budget: Budget) -> Any:
            if type(value) in by_class:
                return by_class[type(value)](value, depth, budget)
            if type(value) is not list and type(value) is not dict:
                return self._only_a_leaf(value, depth, budget)
            member = shape.best_for(value)
            if member is None:
                raise _NeedsCarefulEncoder
            return members[member](value, depth, budget)

        return prepare

    def _only_a_leaf(self, value: Any, depth: int, budget: Budget) -> Any:
        """Prepare a value that its shape does not expect, such as None. Only a leaf is safe."""
        if type(value) not in self.leaves:
            raise _NeedsCarefulEncoder
        return value

    def _copier(self, shape: Fields, cls: type, *, for_list: bool = False) -> Prepare:
        """Generated code that copies a shape's fields from a `cls`, or from each in a list."""
        key = (shape, cls, for_list)
        try:
            return self._copiers[key]
        except KeyError:
            pass
        if not _can_copy(shape, cls):
            raise _NeedsCarefulEncoder
        with self._making(shape):
            copier = self._write_copier(shape, cls, for_list)
        self._copiers.put(key, copier, cls, shape.record.cls)
        return copier

    def _write_copier(self, shape: Fields, cls: type, for_list: bool) -> Prepare:
        def from_other_class(value: Any, depth: int, budget: Budget) -> Any:
            if type(value) in self.leaves:
                return value
            return self._copier(shape, type(value))(value, depth, self._step(depth, budget))

        for field_shape in shape.shapes.values():
            if isinstance(field_shape, Leaf):
                self._learn_enum(field_shape.cls)
        for_others: Prepare = from_other_class if shape.is_declared else self.anything
        writer = CopyWriter(shape, cls, self.leaves, self._options, self.for_shape, for_others)
        return writer.for_list(otherwise=self._only_a_leaf) if for_list else writer.for_one()


def _can_copy(shape: Fields, cls: type) -> bool:
    """Whether copying the fields of a `cls` gives what `shape.narrow` would."""
    record = shape.record
    if not record.is_plain or issubclass(cls, _NEVER_QUICK):
        return False
    if cls is record.cls:
        return True
    if shape.stricter_own_shape(cls) is not None:
        return False
    if record.cls in cls.__mro__:
        return True
    if not record.fields or record.serialized:
        return False
    if any(field.is_computed or field.read_from for field in record.fields):
        return False
    return cls is dict or (shape.has_attributes(cls) and not issubclass(cls, Mapping))


def _check_keys(entries: dict[Any, Any]) -> None:
    classes = set(map(type, entries))
    if len(classes) > 1 or not classes <= _KEY_CLASSES:
        raise _NeedsCarefulEncoder
