"""Reading annotations, and taking them apart. `scope.py` evaluates the ones that are text."""

from __future__ import annotations

import collections.abc
import inspect
import sys
import types
import typing
from collections.abc import Callable, Mapping
from typing import Annotated, Any, get_args, get_origin

import typing_extensions

from .._core.errors import DefinitionError

NoneType = type(None)
UNIONS = (typing.Union, types.UnionType)
_ALIAS_CLASSES = (
    typing_extensions.TypeAliasType,
    getattr(typing, "TypeAliasType", typing_extensions.TypeAliasType),
)


class Unresolved(type):
    """A stand-in for a name that an annotation uses and that does not exist at run time."""

    _source: str | None = None
    """The module that type checkers import the name from, or "" if that is unknown.

    None if they would not find the name either, as when it is misspelt.
    """

    def __getattr__(cls, name: str) -> Unresolved:
        if name.startswith("_"):
            raise AttributeError(name)
        return Unresolved(f"{cls.__name__}.{name}", (), {"_source": cls._source})

    def __getitem__(cls, item: object) -> Unresolved:
        return cls


class NotYetDefined(DefinitionError):
    """An annotation names something that may still be defined further down."""


class CannotSend(DefinitionError):
    """A valid type that a model cannot send.

    The nearest union, optional field or optional parameter catches this and leaves the type out.
    """


def not_defined(name: str, kind: type[DefinitionError] = DefinitionError) -> DefinitionError:
    return kind(f"the name {name!r} is not defined; import it outside TYPE_CHECKING")


def signature_of(function: Callable[..., Any]) -> inspect.Signature:
    """`inspect.signature`, without failing on a name that is not defined yet."""
    if sys.version_info >= (3, 14):
        return inspect.signature(function, annotation_format=typing_extensions.Format.FORWARDREF)
    return inspect.signature(function)


def own_annotations(owner: type | types.FunctionType) -> dict[str, Any]:
    """The annotations of a function, or in one class's body, unevaluated."""
    return typing_extensions.get_annotations(owner, format=typing_extensions.Format.FORWARDREF)


def is_alias(annotation: object) -> bool:
    """Whether this was made by a `type` statement or `TypeAliasType`."""
    return isinstance(annotation, _ALIAS_CLASSES)


def is_unpack(annotation: object) -> bool:
    """Whether an annotation, evaluated or still text, is `Unpack[...]`."""
    text = getattr(annotation, "__forward_arg__", annotation)
    if isinstance(text, str):
        return text.partition("[")[0].endswith("Unpack")
    return get_origin(annotation) in (typing.Unpack, typing_extensions.Unpack)


def peel(annotation: Any) -> tuple[Any, list[Any], bool]:
    """Strip `Annotated`, `| None` and aliases from an annotation.

    Returns the type inside, the metadata that was found, and whether None was allowed.
    """
    metadata: list[Any] = []
    optional = False
    while type(annotation) is not type:
        origin, arguments = get_origin(annotation), get_args(annotation)
        if origin is Annotated:
            annotation, metadata = arguments[0], [*arguments[1:], *metadata]
        elif origin in UNIONS and len(arguments) == 2 and NoneType in arguments:
            annotation = next(item for item in arguments if item is not NoneType)
            optional = True
        elif is_alias(alias := origin or annotation):
            try:
                variables = dict(zip(alias.__type_params__, arguments, strict=False))
                annotation = substitute(alias.__value__, variables)
            except NameError:  # the compiler reports this when it reaches the alias
                break
        else:
            break
    return annotation, metadata, optional


def substitute(annotation: Any, variables: Mapping[Any, Any]) -> Any:
    """Replace type variables."""
    if isinstance(annotation, typing.TypeVar):
        return variables.get(annotation, annotation)
    free = getattr(annotation, "__parameters__", ()) if get_origin(annotation) else ()
    if not (free and variables):
        return annotation
    return annotation[tuple(variables.get(variable, variable) for variable in free)]


def type_variables(annotation: Any) -> dict[Any, dict[Any, Any]]:
    """For a class and each of its generic bases, what their type variables stand for."""
    cls = get_origin(annotation) or annotation
    own = dict(zip(getattr(cls, "__parameters__", ()), get_args(annotation), strict=False))
    variables = {cls: own}
    for base in vars(cls).get("__orig_bases__", cls.__bases__):
        if isinstance(origin := get_origin(base) or base, type) and origin is not typing.Generic:
            variables = type_variables(substitute(base, own)) | variables
    return variables


def last_type_argument(annotation: Any) -> Any:
    """The `T` of an annotation such as `Coroutine[Any, Any, T]`; `Any` if it has no arguments."""
    arguments = get_args(annotation)
    return arguments[-1] if arguments else Any


def awaited_type(annotation: Any) -> Any:
    """The type after any `await`. A sync and an async client may share `T | Awaitable[T]`."""
    origin = None if type(annotation) is type else get_origin(annotation)
    if origin in UNIONS:
        members = tuple(map(awaited_type, get_args(annotation)))
        return annotation if members == get_args(annotation) else typing.Union[members]  # noqa: UP007
    if _is_awaitable(origin or annotation):
        return awaited_type(last_type_argument(annotation))
    return annotation


def _is_awaitable(cls: object) -> bool:
    if cls in (collections.abc.Awaitable, collections.abc.Coroutine):
        return True
    asyncio = sys.modules.get("asyncio")
    return asyncio is not None and cls in (asyncio.Future, asyncio.Task)
