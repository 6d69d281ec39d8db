"""`@ai_function`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ParamSpec, Protocol, TypeVar, Unpack, overload

from .._core.tool_options import ToolKeywords, checked_keywords
from .default_registry import default_registry
from .function import AIFunction
from .registry import ToolRegistry

P = ParamSpec("P")
R = TypeVar("R")


class _Decorator(Protocol):
    def __call__(self, function: Callable[P, R], /) -> AIFunction[P, R]: ...


@overload
def ai_function(
    function: Callable[P, R],
    /,
    *,
    registry: ToolRegistry | None = ...,
    **options: Unpack[ToolKeywords],
) -> AIFunction[P, R]: ...
@overload
def ai_function(
    *, registry: ToolRegistry | None = ..., **options: Unpack[ToolKeywords]
) -> _Decorator: ...
def ai_function(
    function: Any = None,
    /,
    *,
    registry: ToolRegistry | None = default_registry,
    **options: Unpack[ToolKeywords],
) -> Any:
    """Make a function a tool, and register it. Returns an `AIFunction`.

    Write `@ai_function`, or `@ai_function(timeout=5)` with options. The model is told the
    function's name, its docstring and the schema of its parameters. The tool can still be called
    as before, keeps its signature for `inspect` and type checkers, and pickles by name.

    Args:
        function: Any callable, sync or async. A method is not registered, since it has no
            instance yet: see `ToolRegistry.add_object`.
        registry: Where to register the tool. Pass None to register it nowhere.
        **options: See `ToolOptions`.

    Raises:
        DefinitionError: If the signature or an option cannot work, or if the name is taken.
    """
    if function is None:
        return lambda function: ai_function(function, registry=registry, **options)
    if isinstance(function, classmethod):
        return classmethod(ai_function(function.__func__, registry=registry, **options))
    if registry is None:
        return AIFunction(function, **options)
    tool = registry._make_tool(function, checked_keywords(options, ToolKeywords))
    return tool if tool._plan.is_in_class_body else registry.add(tool)
