"""aitools tools in LangChain and LangGraph."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, Unpack

from aitools import AIFunctionDeclaration, BridgeOptions, RegistryKeywords, ToolRegistry
from aitools._tools.hosting import Bridge, requires

with requires("langchain-core"):
    from langchain_core.tools import BaseTool, BaseToolkit

    from ._langchain_tool import BridgedTool
    from ._langgraph import signals

__all__ = ["from_tools", "tools", "visibility_middleware"]


def tools(
    registry: Iterable[AIFunctionDeclaration], **options: Unpack[BridgeOptions]
) -> list[BaseTool]:
    """The value for `bind_tools(...)` or `create_agent(tools=...)`: the tools listed now.

    Without `approve`, a call that needs approval does not run. A tool may pause the graph with
    LangGraph's `interrupt()`. So may `approve`, if the call has a task to itself, as it does in
    `create_agent`.

    A tool's artifact becomes the `artifact` of its `ToolMessage`. If `context` is a function, add
    `visibility_middleware` to keep hidden tools out of the model's list.

    Args:
        registry: A `ToolRegistry`, or any iterable of tools.
        **options: See `BridgeOptions`. A function gets the `RunnableConfig`.
    """
    bridge = Bridge(registry, options, signals())
    listed = list(bridge.registry)
    if not bridge.has_context_per_request:
        listed = [tool for tool in listed if bridge.is_visible(tool, bridge.context(None))]
    return [BridgedTool.of(tool, bridge) for tool in listed]


def from_tools(
    tools: BaseToolkit | Iterable[BaseTool | BaseToolkit | Callable[..., Any]],
    **options: Unpack[RegistryKeywords],
) -> ToolRegistry:
    """A registry of LangChain's own tools. It needs jsonschema-rs.

    The model can set no injected parameter. Under this module's `tools`, LangGraph supplies the
    state, the store and the `ToolRuntime`. Elsewhere they come from the call's `context`, under
    the keys `"state"`, `"store"`, `"context"` and `"config"`. An `InjectedToolArg` always comes
    from there, under its parameter's name.

    Callbacks, artifacts, `return_direct` and a returned `Command` are kept. The artifact of a
    `ToolMessage` that is an error is lost.

    Args:
        tools: Tools, toolkits or plain functions.
        **options: As for `ToolRegistry`.

    Raises:
        DefinitionError: For anything else, such as a provider's own tool, and for an argument
            that only an `AliasPath` fills.
    """
    from ._from_langchain import converted

    return converted(tools, options)


def visibility_middleware() -> Any:
    """An item for `create_agent(middleware=[...])` that hides the tools a run may not see.

    A tool whose `visible` does not allow the run's context is then left out of the model's list,
    and a call to it is answered as if the tool were unknown. This needs the package `langchain`.

    You need this only if the bridge's `context` is a function. Without it, a hidden tool is listed
    but never runs. With a fixed `context`, `tools` leaves hidden tools out. For `bind_tools`, give
    the bridge `registry.visible_to(context)`.
    """
    with requires("langchain"):
        from ._langchain_visibility import VisibilityMiddleware

    return VisibilityMiddleware()
