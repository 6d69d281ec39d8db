"""Seeing through partials, methods, wrappers and callable objects to the function inside."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from functools import partial, reduce
from types import FunctionType, MethodType
from typing import Any

from .._core.declaration import AIFunctionDeclaration
from .._core.errors import DefinitionError
from .._core.lazy import cached_property
from .annotations import signature_of

_ASYNC_FLAGS = inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_MAX_LAYERS = 100


def layers(function: Any) -> Iterator[Any]:
    """A callable, then what it calls, and so on inwards."""
    for _ in range(_MAX_LAYERS):
        yield function
        if isinstance(function, partial):
            function = function.func
        elif isinstance(function, MethodType):
            function = function.__func__
        elif hasattr(function, "__wrapped__"):
            function = function.__wrapped__
        elif isinstance(function, type) and isinstance(function.__init__, FunctionType):  # type: ignore[misc]
            function = function.__init__  # type: ignore[misc]
        elif callable(function) and isinstance(type(function).__call__, FunctionType):
            function = type(function).__call__
        else:
            return


def inherited_options(function: object) -> dict[str, Any]:
    """The options of a tool inside a callable, so that wrapping one does not shed its approval."""
    tools = (layer for layer in layers(function) if isinstance(layer, AIFunctionDeclaration))
    return next((dict(tool._options) for tool in tools), {})


class Target:
    """What there is to know of a callable before its annotations are read."""

    def __init__(self, function: Callable[..., Any]) -> None:
        if not callable(function):
            raise DefinitionError(
                f"{function!r} is not callable. Options are keywords: @ai_function(name=...)."
            )
        self.layers = list(layers(function))
        self.inner = self.layers[-1]
        self.owner: type | None = None
        try:
            signature = signature_of(function)
        except (TypeError, ValueError) as error:
            raise DefinitionError(
                f"{function!r} has no signature to read; wrap it in a function that has one."
            ) from error
        parameters = list(signature.parameters.values())
        self.return_annotation = signature.return_annotation
        *outer, _ = getattr(self.inner, "__qualname__", "").split(".")
        self.owner_name = ".".join(outer) if outer and outer[-1] != "<locals>" else ""
        is_bound = any(isinstance(layer, MethodType) for layer in self.layers)
        first = parameters[0].name if parameters else ""
        self.takes_self = bool(self.owner_name) and first in ("self", "cls") and not is_bound
        preset = {key for item in self.layers if isinstance(item, partial) for key in _preset(item)}
        self.parameters = [
            item for item in parameters[self.takes_self :] if item.name not in preset
        ]
        self.preset = tuple(preset)

    @property
    def name(self) -> str:
        for layer in self.layers:
            if isinstance(layer, AIFunctionDeclaration):
                return layer.name
            if _is_mere_wrapper(layer):
                continue
            if isinstance(name := getattr(layer, "__name__", None), str):
                return name.strip("<>")
            if not isinstance(layer, partial):
                return type(layer).__name__
        return ""

    @cached_property
    def is_async(self) -> bool:
        codes = (getattr(layer, "__code__", None) for layer in self.layers)
        return any(getattr(code, "co_flags", 0) & _ASYNC_FLAGS for code in codes) or (
            inspect.iscoroutinefunction(self.layers[0])
        )

    @property
    def takes_positions(self) -> bool:
        """Whether the signature is the real one. A wrapper may take only keywords."""
        return not any(
            hasattr(layer, "__wrapped__") or hasattr(layer, "__signature__")
            for layer in self.layers
        )

    @property
    def hidden_names(self) -> set[str]:
        """Names already given a value, which `**kwargs` must not let the model give again."""
        code = getattr(self.inner, "__code__", None)
        own = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount] if code else ()
        return {*self.preset, *own} - {parameter.name for parameter in self.parameters}

    def docstrings(self) -> list[str]:
        """The docstrings that may describe the callable, best first."""
        found = [layer.__doc__ for layer in self.layers if _has_own_doc(layer)]
        # For an object, what its `__call__` says comes before what its class says.
        objects = [layer for layer in self.layers[:-1] if not hasattr(layer, "__name__")]
        found += [type(item).__doc__ for item in objects if not isinstance(item, partial)]
        if not any(found) and self.owner_name:
            found = [
                getattr(vars(base).get(self.inner.__name__), "__doc__", None)
                for base in self.owners()
            ]
        return [text for text in found if isinstance(text, str) and text.strip()]

    def owners(self) -> list[type]:
        """For a method, its class and that class's bases, if they can be found."""
        if not self.owner_name:
            return []
        bound = [layer.__self__ for layer in self.layers if isinstance(layer, MethodType)]
        outermost, *inside = self.owner_name.split(".")
        owner = getattr(self.inner, "__globals__", {}).get(outermost)
        owner = self.owner or reduce(lambda cls, name: getattr(cls, name, None), inside, owner)
        owner = next((item if isinstance(item, type) else type(item) for item in bound), owner)
        return list(owner.__mro__[:-1]) if isinstance(owner, type) else []

    def defining_class(self) -> type | None:
        return next((cls for cls in self.owners() if cls.__qualname__ == self.owner_name), None)

    def is_receiver(self, instance: object) -> bool:
        """Whether an object can be `self` for this method."""
        if self.owner is not None and isinstance(instance, self.owner):
            return True
        # By name, since a method does not know its class.
        home = (self.inner.__module__, self.owner_name)
        owners = [
            cls for cls in type(instance).__mro__ if (cls.__module__, cls.__qualname__) == home
        ]
        self.owner = next(iter(owners), self.owner)
        return bool(owners)


def _has_own_doc(layer: object) -> bool:
    has_doc = hasattr(layer, "__name__") or "__doc__" in getattr(layer, "__dict__", ())
    return has_doc and not _is_mere_wrapper(layer)


def _is_mere_wrapper(layer: object) -> bool:
    """Whether `wraps` found no name to copy, and copied the docstring of `partial` itself."""
    return hasattr(layer, "__wrapped__") and layer.__doc__ == partial.__doc__


def _preset(layer: partial[Any]) -> list[str]:
    # Given a `__wrapped__`, inspect overlooks what a partial has bound by position.
    is_overlooked = layer.args and hasattr(layer, "__wrapped__")
    names = list(signature_of(layer.func).parameters) if is_overlooked else []
    return [*names[: len(layer.args)], *layer.keywords]
