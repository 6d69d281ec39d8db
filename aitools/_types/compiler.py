"""From an annotation to its node."""

from __future__ import annotations

import collections
import collections.abc as abc
import enum
import typing
from functools import partial
from typing import Annotated, Any, get_args, get_origin

import msgspec
import typing_extensions as te

from .._core.arguments import AIFunctionArguments, ServiceProvider
from .._core.call_options import CallOptions
from .._core.calls import ToolCall
from .._core.cancellation import CancellationToken
from .._core.conversion_options import Schema, SerializerOptions
from .._core.errors import DefinitionError
from .._core.progress import Progress
from .._schema.transforms import has_optional_keys
from .._signature.annotations import (
    UNIONS,
    CannotSend,
    NoneType,
    Unresolved,
    is_alias,
    not_defined,
    substitute,
)
from .._signature.foreign import may_be_foreign
from .._signature.scope import Scope
from .choices import Choice
from .classes import ClassReader, has_fields
from .constraints import constrain
from .containers import Array, Map, Tuple
from .formatted import SCALAR_NODES
from .metadata import Metadata
from .node import Node, Renderer
from .pydantic.markers import has_own_validation, is_pydantic_class, is_root_model
from .raw import RAW
from .records import Record
from .scalars import NULL, STRING
from .unions import Union, check_distinct, with_deciding_tags
from .wrappers import ANYTHING, Anything, Converted, Described, Noted, Nullable, Reference, shape_of

_ARRAYS: dict[Any, Any] = {
    **dict.fromkeys([list, abc.Sequence, abc.MutableSequence, abc.Collection], list),
    **dict.fromkeys([abc.Iterable, abc.Reversible], list),
    **dict.fromkeys([set, abc.Set, abc.MutableSet], set),
    frozenset: frozenset,
    collections.deque: collections.deque,
}
_STREAMS = (abc.Iterator, abc.Generator, abc.AsyncIterable, abc.AsyncIterator, abc.AsyncGenerator)
_VIEWS = (abc.KeysView, abc.ValuesView)
_MAPS: dict[Any, Any] = {
    **dict.fromkeys([dict, abc.Mapping, abc.MutableMapping], dict),
    collections.OrderedDict: collections.OrderedDict,
    collections.Counter: collections.Counter,
    collections.defaultdict: partial(collections.defaultdict, None),
}
_QUALIFIERS = (te.Required, te.NotRequired, te.ReadOnly, typing.Final)
_INJECTED = (
    AIFunctionArguments,
    ServiceProvider,
    CancellationToken,
    Progress,
    ToolCall,
    CallOptions,
)
_MAX_TYPE_DEPTH = 40


class Hooked(Anything):
    """The JSON that `dec_hook` gets, described by `schema_hook`."""

    nullable = False

    def __init__(self, schema: Schema) -> None:
        self._schema = schema

    @property
    def null_means_default(self) -> bool:
        return not has_optional_keys(self._schema)

    def schema(self, render: Renderer) -> Schema:
        return render.adopt(self._schema)


class Compiler:
    """Compiles the annotations of one function, for its arguments or for its result.

    Attributes:
        left_out: The names of the union members and fields that a model cannot send.
    """

    def __init__(
        self, scope: Scope, owner: object, options: SerializerOptions, for_result: bool = False
    ) -> None:
        self.for_result = for_result
        self.resolve = scope.resolve
        self._owner = owner
        self.options = options
        self.left_out: list[str] = []
        self._named: dict[abc.Hashable, Node] = {}
        self._unsendable: dict[abc.Hashable, str] = {}
        # The classes and aliases being compiled, outermost first, and the references to them.
        self._under_way: dict[abc.Hashable, Any] = {}
        self._references: dict[abc.Hashable, Reference] = {}

    @property
    def may_leave_out(self) -> bool:
        """False inside a pydantic class, since pydantic may know the type that we do not."""
        return not any(
            is_pydantic_class(get_origin(item) or item) for item in self._under_way.values()
        )

    def compile(self, annotation: Any, in_model: bool = False) -> Node:
        """The node of an annotation. `in_model` says that a pydantic model will validate it."""
        if type(annotation) is type and annotation in SCALAR_NODES:
            return SCALAR_NODES[annotation]
        try:
            return self._compile(self.resolve(annotation, self._owner), in_model)
        except DefinitionError:
            if not self.for_result:
                raise
            return ANYTHING  # a result is sent whatever its annotation says

    def _compile(self, annotation: Any, in_model: bool) -> Node:
        origin, arguments = get_origin(annotation), get_args(annotation)
        cls = origin or annotation
        if annotation in (Any, object, abc.Hashable, typing.Final):
            return ANYTHING
        if annotation is te.Self and self._under_way:
            return self._named_type(next(reversed(self._under_way.values())), in_model)
        if origin is Annotated:
            return self._annotated(annotation, in_model)
        if origin in UNIONS:
            return self._union(arguments, in_model)
        if origin in (typing.Literal, te.Literal):
            return Choice(arguments)
        if origin in _QUALIFIERS:
            return self.compile(arguments[0], in_model)
        if isinstance(annotation, typing.TypeVar):
            if annotation.__constraints__:
                return self._union(annotation.__constraints__, in_model)
            return self.compile(annotation.__bound__ or Any, in_model)
        if hasattr(annotation, "__supertype__"):
            return self.compile(annotation.__supertype__, in_model)
        if annotation is te.LiteralString:
            return STRING
        if isinstance(cls, Unresolved):
            is_mistake = cls._source is None or may_be_foreign(cls)
            raise not_defined(cls.__name__, DefinitionError if is_mistake else CannotSend)
        if cls in _INJECTED and not self.for_result:
            raise DefinitionError(f"{cls.__name__} is injected only as a whole parameter")
        if is_alias(cls) or (isinstance(cls, type) and (has_fields(cls) or is_pydantic_class(cls))):
            return self._named_type(annotation, in_model)
        if not isinstance(cls, type):
            raise _unsupported(annotation)
        return self._container(annotation, in_model) or self._other_class(annotation, in_model)

    def _annotated(self, annotation: Any, in_model: bool) -> Node:
        base, *items = get_args(annotation)
        metadata = Metadata(items)
        if metadata.is_delegated:
            node = self._left_to_pydantic(annotation, in_model)
            if metadata.notes:
                node = Noted(node, ", ".join(metadata.notes))
        else:
            is_checked_again = in_model and not metadata.has_meta_rules
            node = constrain(self.compile(base, in_model), metadata.rules, is_checked_again)
            if metadata.validators and not in_model:
                from .pydantic.delegated import after_validator

                node = Converted(node, after_validator(metadata.validators))
        return Described(node, metadata.keywords) if metadata.keywords else node

    def _left_to_pydantic(self, annotation: Any, in_model: bool) -> Node:
        from .pydantic.delegated import Delegated

        return Delegated(annotation, self, in_model)

    def _union(self, arguments: tuple[Any, ...], in_model: bool) -> Node:
        wanted = [item for item in arguments if item not in (NoneType, None, msgspec.UnsetType)]
        members = self._sendable_members(wanted, in_model)
        if not members:
            return NULL
        if ANYTHING in members:
            return ANYTHING
        if len(members) > 1 and not self.for_result:
            check_distinct(members)
        node = members[0] if len(members) == 1 else Union(with_deciding_tags(members))
        # `Raw` takes null too, but gives it as text.
        gives_none = node.nullable and RAW not in map(shape_of, members)
        return Nullable(node) if NoneType in arguments and not gives_none else node

    def _sendable_members(self, annotations: list[Any], in_model: bool) -> list[Node]:
        """The nodes of the members that a model can send. Raises if there is none."""
        members, errors = [], []
        for annotation in annotations:
            try:
                members.append(self.compile(annotation, in_model))
            except CannotSend as error:
                if not self.may_leave_out:
                    raise
                errors.append(error)
                self.left_out.append(_name_of(annotation))
        if errors and not members:
            raise errors[0]
        return members

    def _named_type(self, annotation: Any, in_model: bool) -> Node:
        """A class or an alias: compiled once, and the only way that a type can hold itself."""
        cls = get_origin(annotation) or annotation
        key = (_identity(annotation), in_model)
        if key in self._named:
            return self._named[key]
        if self._unsendable and (reason := self._unsendable.get((key, self.may_leave_out))):
            raise CannotSend(reason)
        if key in self._under_way:
            is_record = not (self.for_result or is_alias(cls) or is_root_model(cls))
            return self._references.setdefault(key, Reference(is_record))
        if len(self._under_way) > _MAX_TYPE_DEPTH:
            raise DefinitionError(f"its type nests more than {_MAX_TYPE_DEPTH} classes deep")
        self._under_way[key] = annotation
        node: Node = Anything()  # for the references to it, if compiling fails
        finished = len(self._named)
        try:
            if is_alias(cls):
                variables = dict(zip(cls.__type_params__, get_args(annotation), strict=False))
                value = self.resolve(_value_of(cls, self), cls)
                node = self.compile(substitute(value, variables), in_model)
            elif is_pydantic_class(cls):
                from .pydantic.models import ModelReader

                node = ModelReader(annotation, self, in_model).node()
            else:
                node = ClassReader(annotation, self, in_model).node()
        except CannotSend as error:
            self._unsendable[key, self.may_leave_out] = str(error)
            # A class that refers back to this one would take any value in its place.
            while key in self._references and len(self._named) > finished:
                self._named.popitem()
            raise
        finally:
            del self._under_way[key]
            if key in self._references:
                self._references.pop(key).resolve(node, cls.__name__)
        self._named[key] = node
        return node

    def _container(self, annotation: Any, in_model: bool) -> Node | None:
        cls, arguments = get_origin(annotation) or annotation, get_args(annotation)
        is_stream = self.for_result and cls in (*_STREAMS, *_VIEWS)
        if any(getattr(item, "__unpacked__", False) for item in arguments):
            raise _unsupported(annotation)
        if cls is tuple and annotation not in (tuple, typing.Tuple) and ... not in arguments:  # noqa: UP006
            return Tuple([self.compile(item, in_model) for item in arguments])
        if cls is tuple or cls in _ARRAYS or is_stream:
            item = self.compile(arguments[0], in_model) if arguments else ANYTHING
            make = tuple if cls is tuple else _ARRAYS.get(cls, list)
            if make in (set, frozenset) and not self.for_result and not _is_hashable(item):
                raise DefinitionError(
                    "a set cannot hold such items; make them frozen, or use a list"
                )
            return Array(item, make)
        if cls in _MAPS:
            key, value = _key_and_value(arguments)
            return Map(self.compile(key, in_model), self.compile(value, in_model), _MAPS[cls])
        return SCALAR_NODES.get(cls)

    def _other_class(self, annotation: Any, in_model: bool) -> Node:
        cls, options = get_origin(annotation) or annotation, self.options
        schema = _hooked_schema(cls, options)
        can_build = options.dec_hook is not None and not in_model
        # Hooks that describe a class come before what is built in.
        if schema is None or not (can_build or self.for_result):
            if has_own_validation(cls):
                return self._left_to_pydantic(annotation, in_model)
            from .library import library_node

            if node := library_node(annotation):
                return node
        if self.for_result:
            return Hooked(schema or {})
        if options.dec_hook is None or not can_build:
            raise _unsupported(annotation)
        return Converted(Hooked(schema or {}), partial(options.dec_hook, annotation), cls)


def _hooked_schema(cls: type, options: SerializerOptions) -> Schema | None:
    if options.schema_hook is None or issubclass(cls, enum.Enum):
        return None
    try:
        return msgspec.json.schema(cls, schema_hook=options.schema_hook)
    except TypeError:
        return None


def _key_and_value(arguments: tuple[Any, ...]) -> tuple[Any, Any]:
    if not arguments:
        return str, Any
    key = str if arguments[0] in (Any, object, abc.Hashable) else arguments[0]
    if len(arguments) == 1:  # a Counter
        return key, int
    return key, arguments[1]


class _ByIdentity:
    """An unhashable part of an annotation, as a key."""

    def __init__(self, part: object) -> None:
        self._part = part

    def __hash__(self) -> int:
        return id(self._part)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _ByIdentity) and other._part is self._part


def _identity(part: Any) -> abc.Hashable:
    """A key for an annotation. It may be unhashable itself, and its `==` takes 1 for True."""
    if get_origin(part) is not None:
        return get_origin(part), tuple(map(_identity, get_args(part)))
    try:
        hash(part)
    except TypeError:
        return _ByIdentity(part)
    return id(type(part)), part


def _value_of(alias: Any, compiler: Compiler) -> Any:
    try:
        return alias.__value__
    except NameError as error:
        compiler.resolve(error.name, alias)  # which raises if the name may still come
        raise not_defined(str(error.name)) from None


def _is_hashable(node: Node) -> bool:
    shape = shape_of(node)
    if isinstance(shape, Record):
        return shape.cls is not None and shape.cls.__hash__ is not None
    return not isinstance(shape, Array | Map) or shape.make in (tuple, frozenset)


def _name_of(annotation: Any) -> str:
    return annotation.__name__ if isinstance(annotation, type) else repr(annotation)


def _unsupported(annotation: Any) -> DefinitionError:
    # What is no type at all, such as the module `datetime` or the function `any`, is a mistake.
    is_type = isinstance(get_origin(annotation) or annotation, type) or annotation is te.Self
    is_sentinel = type(annotation).__name__.lower() == "sentinel"
    kind = CannotSend if is_type or is_sentinel else DefinitionError
    return kind(
        f"a model cannot send a {_name_of(annotation)}; supply it yourself with "
        "Annotated[..., FromServices()] or another ParameterBinding, or give SerializerOptions a "
        "dec_hook and a schema_hook"
    )
