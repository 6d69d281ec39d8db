"""From a return annotation to its shape."""

from __future__ import annotations

import collections
import collections.abc as abc
import threading
import typing
from collections.abc import Callable
from functools import partial
from typing import Any, get_args, get_origin

import typing_extensions as te

from .._core.errors import DefinitionError
from .._core.json import SCALARS
from .._signature.annotations import (
    UNIONS,
    NoneType,
    is_alias,
    own_annotations,
    substitute,
    type_variables,
)
from .._signature.scope import Scope
from .class_cache import ClassCache
from .converters import is_sent_as_content
from .fields import Fields
from .records import Record, Resolve, record_of
from .shapes import ANYTHING, Entries, Items, Leaf, OneOf, Positions, Shape

_QUALIFIERS = (typing.Annotated, typing.Final, te.Required, te.NotRequired, te.ReadOnly)
_ITERABLES = (abc.Iterable, abc.AsyncIterable)


def resolve_in_module(annotation: Any, owner: object) -> Any:
    """A `Resolve` for use without a tool. It knows only the names of the owner's module."""
    scope = Scope(None, None, {})
    scope.final = True
    return scope.resolve(annotation, owner)


class ShapeReader:
    """Reads the shapes of one tool's results. Its caches are freed with the tool."""

    def __init__(self, resolve: Resolve = resolve_in_module) -> None:
        self._resolve = resolve
        self._undeclared: ClassCache[Fields | None] = ClassCache()
        # For each class or alias, the shape for each list of type arguments that has been read.
        self._named: dict[Any, list[tuple[Any, Shape]]] = {}
        self._alias_lock = threading.RLock()  # no other thread may see a half-read alias

    def undeclared(self, cls: type) -> Fields | None:
        """The shape of a value's own class, where no annotation names it; None without fields."""
        try:
            return self._undeclared[cls]
        except KeyError:
            pass
        shape = None
        record = record_of(cls, self._evaluate)
        if record is not None and not is_sent_as_content(cls):
            read_shapes: Callable[[], dict[str, Shape]] = dict
            if record.declares_its_fields:
                # A separate reader, so that the classes of these fields are freed with `cls`.
                read_shapes = partial(ShapeReader(self._resolve)._field_shapes, record, cls)
            shape = Fields(record, read_shapes, self.undeclared, is_declared=False)
        self._undeclared.put(cls, shape, cls)
        return shape

    def read(self, annotation: Any, owner: object = None) -> Shape:
        """The shape of an annotation. `owner` is the class or the alias in which it is written."""
        if annotation is None:
            annotation = NoneType
        if annotation is Any or annotation is object:
            return ANYTHING
        if annotation is te.Self and isinstance(owner, type):
            annotation = owner
        if type(annotation) is type and annotation in SCALARS:
            return Leaf(annotation)
        origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
        if origin in _QUALIFIERS and arguments:
            return self.read(arguments[0], owner)
        if origin in UNIONS:
            return _union([self.read(member, owner) for member in arguments])
        if origin in (typing.Literal, te.Literal):
            return Leaf(type(arguments[0]), allowed=arguments)
        if isinstance(annotation, typing.TypeVar):
            return self.read(annotation.__bound__ or Any, owner)
        if isinstance(annotation, typing.NewType):
            return self.read(annotation.__supertype__, owner)
        if is_alias(origin) or isinstance(annotation, str | typing.ForwardRef):
            with self._alias_lock:
                return self._known(origin, arguments) or self._alias(origin, arguments, owner)
        if not isinstance(origin, type):
            return ANYTHING
        shape = self._known(origin, arguments)
        if shape is None:
            shape = self._class(origin, annotation, owner)
            self._named.setdefault(origin, []).append((arguments, shape))
        return shape

    def _known(self, origin: Any, arguments: tuple[Any, ...]) -> Shape | None:
        # Not a dict, since `Annotated` can make the arguments unhashable.
        for known_arguments, shape in self._named.get(origin, ()):
            if known_arguments == arguments:
                return shape
        return None

    def _record(self, cls: type) -> Record | None:
        shape = self.undeclared(cls)
        return None if shape is None else shape.record

    def _evaluate(self, annotation: Any, owner: object) -> Any:
        try:
            return self._resolve(annotation, owner)
        except DefinitionError:
            return Any

    def _alias(self, alias: Any, arguments: tuple[Any, ...], owner: object) -> Shape:
        # Remembered before it is read, since it may contain itself.
        shape = OneOf([])
        self._named.setdefault(alias, []).append((arguments, shape))
        if is_alias(alias):
            variables = dict(zip(alias.__type_params__, arguments, strict=False))
            try:
                meaning = substitute(self._evaluate(alias.__value__, alias), variables)
            except NameError:
                meaning = Any
            owner = alias
        else:
            meaning = getattr(alias, "__forward_value__", None) or self._evaluate(alias, owner)
        member = self.read(meaning, owner)
        if member is not shape:
            shape.members.append(member)
        return member

    def _class(self, cls: Any, annotation: Any, owner: object) -> Shape:
        if te.is_typeddict(cls):
            read_named = partial(self._typed_dict_shapes, cls, annotation)
            return Entries(ANYTHING, read_named, cls.__required_keys__)
        if (record := self._record(cls)) is not None:
            if not record.all_fields:  # a base such as `Struct` says nothing about its subclasses
                return ANYTHING
            read_shapes = partial(self._field_shapes, record, annotation)
            return Fields(record, read_shapes, self.undeclared, is_declared=True)
        if not issubclass(cls, _ITERABLES) or issubclass(cls, str | bytes):
            return Leaf(cls)
        arguments = get_args(annotation)
        # A class such as `class Users(list[User])` has its item type in its base.
        for base in vars(cls).get("__orig_bases__", ()):
            if issubclass(get_origin(base) or object, _ITERABLES):
                return self.read(substitute(base, type_variables(annotation)[cls]), cls)
        if issubclass(cls, abc.Mapping):
            has_values = len(arguments) == 2 and cls is not collections.Counter
            return Entries(self.read(arguments[1], owner) if has_values else ANYTHING)
        if not arguments:
            return Leaf(cls)
        if cls is abc.ItemsView:
            return Items(Positions([self.read(item, owner) for item in arguments]))
        if cls is tuple and arguments[-1] is not ...:
            return Positions([self.read(item, owner) for item in arguments])
        return Items(self.read(arguments[0], owner))

    def _field_shapes(self, record: Record, annotation: Any) -> dict[str, Shape]:
        annotations = record.annotations(annotation, self._evaluate)
        return {name: self.read(each, record.cls) for name, each in annotations.items()}

    def _typed_dict_shapes(self, cls: Any, annotation: Any) -> dict[str, Shape]:
        # A TypedDict copies its bases' annotations, whose type variables are still the bases'.
        shapes = {}
        for owner, variables in type_variables(annotation).items():
            for key, written in own_annotations(owner).items():
                if key not in shapes and own_annotations(cls).get(key) == written:
                    meaning = substitute(self._evaluate(written, owner), variables)
                    shapes[key] = self.read(meaning, owner)
        return shapes


def _union(members: list[Shape]) -> Shape:
    """The shape of a union.

    `list[A] | list[B]` becomes `list[A | B]`, since a list's type is unknown until its items are
    read. The same goes for mappings.
    """
    members = [each for each in members if not (type(each) is Leaf and each.cls is NoneType)]
    lists = [each for each in members if type(each) is Items]
    if len(lists) > 1:
        members = [each for each in members if each not in lists]
        members.append(Items(_union([each.item for each in lists])))
    mappings = [each for each in members if type(each) is Entries and each.others is not ANYTHING]
    if len(mappings) > 1:
        members = [each for each in members if each not in mappings]
        members.append(Entries(_union([each.others for each in mappings])))
    # Of two members that fit equally the first wins, so a mapping that shows everything goes last.
    members.sort(key=lambda each: type(each) is Entries and each.others is ANYTHING)
    return members[0] if len(members) == 1 else OneOf(members)
