"""aitools tools in LangChain and LangGraph."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Unpack

from aitools import AIFunctionDeclaration, BridgeOptions
from aitools._tools.hosting import Bridge, requires

with requires("langchain-core"):
    from langchain_core.tools import BaseTool

    from ._langchain_tool import BridgedTool
    from ._langgraph import signals

__all__ = ["tools", "visibility_middleware"]


def tools(
    registry: Iterable[AIFunctionDeclaration], **options: Unpack[BridgeOptions]
) -> list[BaseTool]:
    """The value for `bind_tools(...)` or `create_agent(tools=...)`: the tools listed now.

    Without `approve`, a call that needs approval does not run. `approve` or a tool may pause the
    graph with LangGraph's `interrupt()`; `approve` only where the call has a task to itself, as in
    `create_agent`. A tool's artifact becomes the `artifact` of its `ToolMessage`. If `context` is
    a function, tools that have `visible` need `visibility_middleware` to stay out of the model's
    list.

    Args:
        registry: A `ToolRegistry`, or any iterable of tools.
        **options: See `BridgeOptions`. A function gets the `RunnableConfig`.
    """
    bridge = Bridge(registry, options, signals())
    listed = list(bridge.registry)
    if not bridge.has_context_per_request:
        listed = [tool for tool in listed if bridge.is_visible(tool, bridge.context(None))]
    return [BridgedTool.of(tool, bridge) for tool in listed]


def visibility_middleware() -> Any:
    """An item for `create_agent(middleware=[...])` that hides the tools a run may not see.

    A tool whose `visible` does not allow the run's context is then left out of the model's list,
    and a call to it is answered like one to an unknown tool. It needs the package `langchain`.
    """
    with requires("langchain"):
        from ._langchain_visibility import VisibilityMiddleware

    return VisibilityMiddleware()
