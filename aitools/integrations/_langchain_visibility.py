"""The `visible` option in `create_agent`, which filters its tools for a run through middleware."""

from __future__ import annotations

from typing import Any

from langchain.agents.middleware import AgentMiddleware
from langchain_core.messages import ToolMessage
from langgraph.config import get_config

from ._langchain_tool import BridgedTool


class VisibilityMiddleware(AgentMiddleware[Any, Any]):
    """Keeps hidden tools out of the model's list, and out of the answers to its calls."""

    def wrap_model_call(self, request: Any, handler: Any) -> Any:
        visible = [tool for tool in request.tools if _is_visible(tool)]
        return handler(request.override(tools=visible))

    async def awrap_model_call(self, request: Any, handler: Any) -> Any:
        visible = [tool for tool in request.tools if await _ais_visible(tool)]
        return await handler(request.override(tools=visible))

    def wrap_tool_call(self, request: Any, handler: Any) -> Any:
        if not _is_visible(request.tool):
            return _unknown(request)
        return _without_tool_names(request, handler(request))

    async def awrap_tool_call(self, request: Any, handler: Any) -> Any:
        if not await _ais_visible(request.tool):
            return _unknown(request)
        return _without_tool_names(request, await handler(request))


def _may_be_hidden(tool: Any) -> bool:
    return isinstance(tool, BridgedTool) and tool.tool.options.visible is not None


def _is_visible(tool: Any) -> bool:
    if not _may_be_hidden(tool):
        return True
    return bool(tool.bridge.is_visible(tool.tool, tool.bridge.context(get_config())))


async def _ais_visible(tool: Any) -> bool:
    if not _may_be_hidden(tool):
        return True
    return bool(tool.bridge.is_visible(tool.tool, await tool.bridge.acontext(get_config())))


def _without_tool_names(request: Any, answer: Any) -> Any:
    """LangGraph's own answer for an unknown tool names every tool, the hidden ones too."""
    if request.tool is None and isinstance(answer, ToolMessage) and answer.status == "error":
        return _unknown(request)
    return answer


def _unknown(request: Any) -> ToolMessage:
    call = request.tool_call
    text = f'There is no tool named "{call["name"]}".'
    return ToolMessage(text, name=call["name"], tool_call_id=call["id"], status="error")
