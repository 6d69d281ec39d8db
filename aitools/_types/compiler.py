"""From an annotation to its node.

Each class and alias is compiled once. One that contains itself gets a `Reference` at that place.

An annotation that is a mistake raises `DefinitionError`. A valid type that a model cannot send
raises `CannotSend`, and the nearest union, optional field or optional parameter leaves it out.
Neither is raised for a result, whose nodes are used only for its schema.
"""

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
from .anything import ANYTHING, RAW, Anything, ForDecHook
from .choices import Choice
from .classes import ClassReader, has_fields
from .constraints import constrain
from .containers import Array, Map, Tuple
from .formatted import SCALAR_NODES
from .metadata import Metadata
from .node import Node
from .pydantic.markers import has_own_validation, is_pydantic_class, is_root_model
from .records import Record
from .scalars import NULL, STRING
from .unions import Union, check_distinct, with_deciding_tags
from .wrappers import Converted, Described, Noted, Nullable, Reference, unwrapped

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
INJECTED_TYPES = (
    AIFunctionArguments,
    ServiceProvider,
    CancellationToken,
    Progress,
    ToolCall,
    CallOptions,
)
"""A parameter of one of these types is supplied by aitools, and hidden from the model."""
_MAX_TYPE_DEPTH = 40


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
        self._in_progress: dict[abc.Hashable, Any] = {}
        self._references: dict[abc.Hashable, Reference] = {}

    @property
    def may_leave_out(self) -> bool:
        """False inside a pydantic class, since pydantic may know the type that we do not."""
        return not any(
            is_pydantic_class(get_origin(item) or item) for item in self._in_progress.values()
        )

    def compile(self, annotation: Any, in_pydantic: bool = False) -> Node:
        """The node of an annotation.

        `in_pydantic` says that it is a field of a pydantic class, which will validate it too.
        """
        if type(annotation) is type and annotation in SCALAR_NODES:
            return SCALAR_NODES[annotation]
        try:
            return self._compile(self.resolve(annotation, self._owner), in_pydantic)
        except DefinitionError:
            if not self.for_result:
                raise
            return ANYTHING  # a result is sent whatever its annotation says

    def _compile(self, annotation: Any, in_pydantic: bool) -> Node:
        origin, arguments = get_origin(annotation), get_args(annotation)
        cls = origin or annotation
        if annotation in (Any, object, abc.Hashable, typing.Final):
            return ANYTHING
        if annotation is te.Self and self._in_progress:
            return self._named_type(next(reversed(self._in_progress.values())), in_pydantic)
        if origin is Annotated:
            return self._annotated(annotation, in_pydantic)
        if origin in UNIONS:
            return self._union(arguments, in_pydantic)
        if origin in (typing.Literal, te.Literal):
            return Choice(arguments)
        if origin in _QUALIFIERS:
            return self.compile(arguments[0], in_pydantic)
        if isinstance(annotation, typing.TypeVar):
            if annotation.__constraints__:
                return self._union(annotation.__constraints__, in_pydantic)
            return self.compile(annotation.__bound__ or Any, in_pydantic)
        if hasattr(annotation, "__supertype__"):
            return self.compile(annotation.__supertype__, in_pydantic)
        if annotation is te.LiteralString:
            return STRING
        if isinstance(cls, Unresolved):
            is_mistake = cls._source is None or may_be_foreign(cls)
            raise not_defined(cls.__name__, DefinitionError if is_mistake else CannotSend)
        if cls in INJECTED_TYPES and not self.for_result:
            raise DefinitionError(f"{cls.__name__} is injected only as a whole parameter")
        if is_alias(cls) or (isinstance(cls, type) and (has_fields(cls) or is_pydantic_class(cls))):
            return self._named_type(annotation, in_pydantic)
        if not isinstance(cls, type):
            raise _unsupported(annotation)
        return self._container(annotation, in_pydantic) or self._other_class(
            annotation, in_pydantic
        )

    def _annotated(self, annotation: Any, in_pydantic: bool) -> Node:
        base, *items = get_args(annotation)
        metadata = Metadata(items)
        if metadata.is_delegated:
            node = self._left_to_pydantic(annotation, in_pydantic)
            if metadata.notes:
                node = Noted(node, ", ".join(metadata.notes))
        else:
            pydantic_checks_too = in_pydantic and not metadata.has_meta_rules
            node = constrain(self.compile(base, in_pydantic), metadata.rules, pydantic_checks_too)
            if metadata.validators and not in_pydantic:
                from .pydantic.delegated import after_validator

                node = Converted(node, after_validator(metadata.validators))
        return Described(node, metadata.keywords) if metadata.keywords else node

    def _left_to_pydantic(self, annotation: Any, in_pydantic: bool) -> Node:
        from .pydantic.delegated import Delegated

        return Delegated(annotation, self, in_pydantic)

    def _union(self, arguments: tuple[Any, ...], in_pydantic: bool) -> Node:
        wanted = [item for item in arguments if item not in (NoneType, None, msgspec.UnsetType)]
        members = self._sendable_members(wanted, in_pydantic)
        if not members:
            return NULL
        if ANYTHING in members:
            return ANYTHING
        if len(members) > 1 and not self.for_result:
            check_distinct(members)
        node = members[0] if len(members) == 1 else Union(with_deciding_tags(members))
        # `Raw` takes null too, but gives it as text.
        gives_none = node.nullable and RAW not in map(unwrapped, members)
        return Nullable(node) if NoneType in arguments and not gives_none else node

    def _sendable_members(self, annotations: list[Any], in_pydantic: bool) -> list[Node]:
        """The nodes of the members that a model can send. Raises if there is none."""
        members, errors = [], []
        for annotation in annotations:
            try:
                members.append(self.compile(annotation, in_pydantic))
            except CannotSend as error:
                if not self.may_leave_out:
                    raise
                errors.append(error)
                self.left_out.append(_name_of(annotation))
        if errors and not members:
            raise errors[0]
        return members

    def _named_type(self, annotation: Any, in_pydantic: bool) -> Node:
        """A class or an alias: compiled once, and the only way that a type can hold itself."""
        cls = get_origin(annotation) or annotation
        key = (_identity(annotation), in_pydantic)
        if key in self._named:
            return self._named[key]
        if self._unsendable and (reason := self._unsendable.get((key, self.may_leave_out))):
            raise CannotSend(reason)
        if key in self._in_progress:
            is_record = not (self.for_result or is_alias(cls) or is_root_model(cls))
            return self._references.setdefault(key, Reference(is_record))
        if len(self._in_progress) > _MAX_TYPE_DEPTH:
            raise DefinitionError(f"its type nests more than {_MAX_TYPE_DEPTH} classes deep")
        self._in_progress[key] = annotation
        node: Node = Anything()  # what references to this type get, if compiling it fails
        count_before = len(self._named)
        try:
            if is_alias(cls):
                variables = dict(zip(cls.__type_params__, get_args(annotation), strict=False))
                value = self.resolve(_value_of(cls, self), cls)
                node = self.compile(substitute(value, variables), in_pydantic)
            elif is_pydantic_class(cls):
                from .pydantic.models import ModelReader

                node = ModelReader(annotation, self, in_pydantic).node()
            else:
                node = ClassReader(annotation, self, in_pydantic).node()
        except CannotSend as error:
            self._unsendable[key, self.may_leave_out] = str(error)
            # Forget the classes compiled meanwhile. Any that refers back to this type would take
            # any value in its place.
            while key in self._references and len(self._named) > count_before:
                self._named.popitem()
            raise
        finally:
            del self._in_progress[key]
            if key in self._references:
                self._references.pop(key).resolve(node, cls.__name__)
        self._named[key] = node
        return node

    def _container(self, annotation: Any, in_pydantic: bool) -> Node | None:
        cls, arguments = get_origin(annotation) or annotation, get_args(annotation)
        is_stream = self.for_result and cls in (*_STREAMS, *_VIEWS)
        if any(getattr(item, "__unpacked__", False) for item in arguments):
            raise _unsupported(annotation)
        if cls is tuple and annotation not in (tuple, typing.Tuple) and ... not in arguments:  # noqa: UP006
            return Tuple([self.compile(item, in_pydantic) for item in arguments])
        if cls is tuple or cls in _ARRAYS or is_stream:
            item = self.compile(arguments[0], in_pydantic) if arguments else ANYTHING
            make = tuple if cls is tuple else _ARRAYS.get(cls, list)
            if make in (set, frozenset) and not self.for_result and not _is_hashable(item):
                raise DefinitionError(
                    "a set cannot hold such items; make them frozen, or use a list"
                )
            return Array(item, make)
        if cls in _MAPS:
            key, value = _key_and_value(arguments)
            return Map(self.compile(key, in_pydantic), self.compile(value, in_pydantic), _MAPS[cls])
        return SCALAR_NODES.get(cls)

    def _other_class(self, annotation: Any, in_pydantic: bool) -> Node:
        cls, options = get_origin(annotation) or annotation, self.options
        schema = _hooked_schema(cls, options)
        can_build = options.dec_hook is not None and not in_pydantic
        # The user's hooks win over built-in support, but only if they also give a schema.
        if schema is None or not (can_build or self.for_result):
            if has_own_validation(cls):
                return self._left_to_pydantic(annotation, in_pydantic)
            from .library import library_node

            if node := library_node(annotation):
                return node
        if self.for_result:
            return ForDecHook(schema or {})
        if options.dec_hook is None or not can_build:
            raise _unsupported(annotation)
        return Converted(ForDecHook(schema or {}), partial(options.dec_hook, annotation), cls)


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
    """A dict key for an annotation, which may be unhashable, and whose `==` confuses 1 and True."""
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
        compiler.resolve(error.name, alias)  # raises `NotYetDefined` if it is too early
        raise not_defined(str(error.name)) from None


def _is_hashable(node: Node) -> bool:
    inner = unwrapped(node)
    if isinstance(inner, Record):
        return inner.cls is not None and inner.cls.__hash__ is not None
    return not isinstance(inner, Array | Map) or inner.make in (tuple, frozenset)


def _name_of(annotation: Any) -> str:
    return annotation.__name__ if isinstance(annotation, type) else repr(annotation)


def _unsupported(annotation: Any) -> DefinitionError:
    # Something that is not a type, such as the module `datetime` or `any`, is the author's mistake.
    is_type = isinstance(get_origin(annotation) or annotation, type) or annotation is te.Self
    is_sentinel = type(annotation).__name__.lower() == "sentinel"
    kind = CannotSend if is_type or is_sentinel else DefinitionError
    return kind(
        f"a model cannot send a {_name_of(annotation)}; supply it yourself with "
        "Annotated[..., FromServices()] or another ParameterBinding, or give SerializerOptions a "
        "dec_hook and a schema_hook"
    )
