"""`@ai_function`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ParamSpec, Protocol, TypeVar, Unpack, overload

from .._core.options import ToolOptions
from .function import AIFunction
from .registry import ToolRegistry, default_registry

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
    **options: Unpack[ToolOptions],
) -> AIFunction[P, R]: ...
@overload
def ai_function(
    *, registry: ToolRegistry | None = ..., **options: Unpack[ToolOptions]
) -> _Decorator: ...
def ai_function(
    function: Any = None,
    /,
    *,
    registry: ToolRegistry | None = default_registry,
    **options: Unpack[ToolOptions],
) -> Any:
    """Make a function a tool, and register it. It stays callable as before.

    `registry=None` registers it nowhere, as does decorating a method: see
    `ToolRegistry.add_object`. The options are those of `AIFunction`.
    """
    if function is None:
        return lambda function: ai_function(function, registry=registry, **options)
    if isinstance(function, classmethod):
        return classmethod(ai_function(function.__func__, registry=registry, **options))
    tool = (
        AIFunction(function, **options) if registry is None else registry._wrap(function, options)
    )
    if registry is None or tool._shared.plan.is_in_class_body:
        return tool
    return registry.add(tool)
