"""Seeing through partials, methods, wrappers and callable objects to the function inside."""

from __future__ import annotations

import inspect
import re
import sys
from collections.abc import Callable, Iterator
from functools import partial
from types import CodeType, FunctionType, MethodType
from typing import Any

from .._core.declaration import AIFunctionDeclaration
from .._core.errors import DefinitionError
from .._core.lazy import cached_property
from .annotations import is_unpack, signature_of

_ASYNC_FLAGS = inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_MAX_LAYERS = 100
# As in asyncio.run, run_until_complete, run_coroutine_threadsafe, run_sync and async_to_sync.
_RUNS_A_COROUTINE = re.compile(r"(^|_)(run|sync)(_|$)")


def layers(function: Any) -> Iterator[Any]:
    """A callable, then what it calls, and so on inwards."""
    for _ in range(_MAX_LAYERS):
        yield function
        function = _next_layer(function)
        if function is None:
            return


def _next_layer(layer: Any) -> Any:
    if isinstance(layer, partial):
        return layer.func
    if isinstance(layer, MethodType):
        return layer.__func__
    if hasattr(layer, "__wrapped__"):
        return layer.__wrapped__
    if isinstance(layer, type) and isinstance(getattr(layer, "__init__", None), FunctionType):
        return layer.__init__  # type: ignore[misc]
    if callable(layer) and isinstance(type(layer).__call__, FunctionType):
        return type(layer).__call__
    return None


class Target:
    """The callable that a tool runs: what can be known of it without reading its annotations.

    Attributes:
        layers: The callable and everything that it wraps, outermost first.
        inner: The innermost layer, where the annotations were written.
        owner_name: For a method, the qualified name of its class; else empty.
        owner: The method's class, once it is known.
        takes_self: Whether this is a method that is not bound to an instance yet.
        preset: The names that a `partial` has given a value.
        parameters: The parameters that still need a value, without `self`.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        if not callable(function):
            raise DefinitionError(
                f"{function!r} is not callable. Options are keywords: @ai_function(name=...)."
            )
        self.layers = list(layers(function))
        self.inner = self.layers[-1]
        try:
            signature = signature_of(function)
        except (TypeError, ValueError) as error:
            raise DefinitionError(
                f"{function!r} has no signature to read; wrap it in a function that has one."
            ) from error
        self.return_annotation = signature.return_annotation

        enclosing = getattr(self.inner, "__qualname__", "").rpartition(".")[0]
        self.owner_name = "" if enclosing.endswith("<locals>") else enclosing
        self.owner: type | None = None

        parameters = list(signature.parameters.values())
        is_bound = any(isinstance(layer, MethodType) for layer in self.layers)
        starts_with_self = bool(parameters) and parameters[0].name in ("self", "cls")
        self.takes_self = bool(self.owner_name) and starts_with_self and not is_bound
        if self.takes_self:
            del parameters[0]
        partials = [layer for layer in self.layers if isinstance(layer, partial)]
        self.preset = tuple(name for layer in partials for name in _preset_names(layer))
        self.parameters = [item for item in parameters if item.name not in self.preset]

    @property
    def name(self) -> str:
        """The tool's name, unless an option gives another."""
        for layer in self.layers:
            if isinstance(layer, AIFunctionDeclaration):
                return layer.name
            if _wraps_a_partial(layer):
                continue
            name = getattr(layer, "__name__", None)
            if isinstance(name, str):
                return name.strip("<>")
            if not isinstance(layer, partial):
                return type(layer).__name__
        return ""

    @cached_property
    def is_async(self) -> bool:
        """Whether the callable should run on an event loop, and not on a thread.

        A sync wrapper round an async function usually returns the coroutine, and so counts as
        async. But a wrapper that runs the coroutine itself would block the loop, and the only sign
        of that is a name such as `run` in its code. A false alarm merely costs a thread, since a
        coroutine that a sync tool returns is still awaited.
        """
        for layer in self.layers:
            code = _own_code(layer)
            if code is None:
                continue
            if code.co_flags & _ASYNC_FLAGS:
                return True
            if any(map(_RUNS_A_COROUTINE.search, code.co_names + code.co_freevars)):
                break
        return inspect.iscoroutinefunction(self.layers[0])

    @property
    def takes_positions(self) -> bool:
        """Whether arguments may be passed by position. A wrapper might accept only keywords."""
        return not any(
            hasattr(layer, "__wrapped__") or hasattr(layer, "__signature__")
            for layer in self.layers
        )

    @property
    def takes_other_keys(self) -> bool:
        """Whether there is a `**kwargs` whose keys no TypedDict lists."""
        if not self.parameters or self.parameters[-1].kind is not inspect.Parameter.VAR_KEYWORD:
            return False
        return not is_unpack(self.parameters[-1].annotation)

    @cached_property
    def hidden_names(self) -> set[str]:
        """Names already given a value, which `**kwargs` must not let the model give again."""
        names = set(self.preset)
        if code := getattr(self.inner, "__code__", None):
            names.update(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])
        return names - {parameter.name for parameter in self.parameters}

    def docstrings(self) -> list[str]:
        """The docstrings that may describe the callable, best first."""
        found = [layer.__doc__ for layer in self.layers if _has_own_doc(layer)]
        # For an object, what its `__call__` says comes before what its class says.
        objects = [layer for layer in self.layers[:-1] if not hasattr(layer, "__name__")]
        found += [type(item).__doc__ for item in objects if not isinstance(item, partial)]
        if not any(found):  # a method inherits the docstring of the one that it overrides
            found = [method.__doc__ for method in self.overridden()]
        return [text for text in found if isinstance(text, str) and text.strip()]

    def overridden(self) -> list[Any]:
        """For a method, the methods that it overrides, nearest first and without decorators."""
        if not self.owner_name:
            return []
        classes = self._owner_and_bases()
        names = [cls.__qualname__ for cls in classes]
        if self.owner_name in names:
            classes = classes[names.index(self.owner_name) + 1 :]
        methods = [vars(base).get(self.inner.__name__) for base in classes]
        return [list(layers(method))[-1] for method in methods if method is not None]

    def defining_class(self) -> type | None:
        """For a method, the class in whose body it was written, if that can be found."""
        for cls in self._owner_and_bases():
            if cls.__qualname__ == self.owner_name:
                return cls
        return None

    def _owner_and_bases(self) -> tuple[type, ...]:
        if not self.owner_name:
            return ()
        for layer in self.layers:
            if isinstance(layer, MethodType):
                bound_to = layer.__self__
                return (bound_to if isinstance(bound_to, type) else type(bound_to)).__mro__[:-1]
        owner = self.owner or _look_up(getattr(self.inner, "__globals__", {}), self.owner_name)
        return owner.__mro__[:-1] if isinstance(owner, type) else ()

    def can_be_self(self, instance: object) -> bool:
        """Whether an object is an instance of this method's class."""
        if self.owner is not None and isinstance(instance, self.owner):
            return True
        # A method does not know its class, only the module and the name that the class has.
        for cls in type(instance).__mro__:
            if (cls.__module__, cls.__qualname__) == (self.inner.__module__, self.owner_name):
                self.owner = cls
                return True
        return False


def picklable(function: Callable[..., Any]) -> Any:
    """The object to pickle in a function's place: its tool, if its name now refers to that."""
    module = sys.modules.get(getattr(function, "__module__", ""))
    named = _look_up(getattr(module, "__dict__", {}), getattr(function, "__qualname__", ""))
    is_its_tool = (
        isinstance(named, AIFunctionDeclaration) and getattr(named, "__wrapped__", None) is function
    )
    return named if is_its_tool else function


def _look_up(names: dict[str, Any], qualified_name: str) -> Any:
    first, *rest = qualified_name.split(".")
    found = names.get(first)
    for name in rest:
        found = getattr(found, name, None)
    return found


def _own_code(layer: Any) -> CodeType | None:
    """The code that runs when this layer is called, before that of the layers inside it."""
    if isinstance(layer, AIFunctionDeclaration | MethodType):
        return None  # its `__code__` is the next layer's
    code = getattr(layer, "__code__", None) or getattr(type(layer).__call__, "__code__", None)
    return code if isinstance(code, CodeType) else None


def _has_own_doc(layer: object) -> bool:
    has_doc = hasattr(layer, "__name__") or "__doc__" in getattr(layer, "__dict__", ())
    return has_doc and not _wraps_a_partial(layer)


def _wraps_a_partial(layer: object) -> bool:
    """Whether `wraps` found no name to copy, and copied the docstring of `partial` itself."""
    return hasattr(layer, "__wrapped__") and layer.__doc__ == partial.__doc__


def _preset_names(layer: partial[Any]) -> list[str]:
    names = list(layer.keywords)
    # Given a `__wrapped__`, inspect overlooks what a partial has bound by position.
    if layer.args and hasattr(layer, "__wrapped__"):
        names += list(signature_of(layer.func).parameters)[: len(layer.args)]
    return names
