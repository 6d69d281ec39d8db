"""aitools tools in an openai-agents `Agent`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Unpack

from .._core.calls import ToolCall
from .._core.content import DataContent, UriContent
from .._core.declaration import AIFunctionDeclaration
from .._results import media as _media
from .._tools.function import AIFunction
from .._tools.hosting import Bridge, BridgeOptions, approved, requires
from ..providers import openai_responses

with requires("openai-agents"):
    import agents

__all__ = ["tools"]


def tools(
    registry: Iterable[AIFunctionDeclaration], **options: Unpack[BridgeOptions]
) -> list[agents.Tool]:
    """The value for `Agent(tools=...)`.

    `services` and `context` may be functions of the `RunContextWrapper`. Without `approve`, a call
    that needs approval pauses the run as one of its `interruptions`.
    """
    bridge = Bridge(registry, options)
    return [_bridged(tool, bridge) for tool in bridge.registry]


def _bridged(tool: AIFunctionDeclaration, bridge: Bridge) -> agents.FunctionTool:
    pauses = bool(tool.options.requires_approval) and bridge.approve is None

    async def needs_approval(ctx: Any, arguments: dict[str, Any], call_id: str) -> bool:
        return isinstance(tool, AIFunction) and await tool.needs_approval(
            arguments, **await bridge.call_options(ctx)
        )

    async def run(ctx: Any, arguments: str) -> Any:
        is_approved = pauses and ctx.is_tool_approved(tool.name, ctx.tool_call_id) is True
        call = ToolCall(ctx.tool_call_id, tool.name, arguments)
        result = await bridge.acall(call, ctx, approve=approved if is_approved else None)
        return _media.blocks(result, _text, _data, _link) or _media.visible(result.text)

    [definition] = openai_responses.tools([tool])
    return agents.FunctionTool(
        tool.name,
        tool.description,
        definition["parameters"],
        run,
        strict_json_schema=False,
        needs_approval=pauses and needs_approval,
    )


def _text(text: str) -> Any:
    return agents.ToolOutputText(text=text)


def _data(item: DataContent, media_type: str) -> Any:
    return _output(openai_responses._data(item, media_type))


def _link(item: UriContent, media_type: str) -> Any:
    return _output(openai_responses._link(item, media_type))


def _output(part: dict[str, Any] | None) -> Any:
    kinds = {"input_image": agents.ToolOutputImage, "input_file": agents.ToolOutputFileContent}
    kind = part and kinds.get(part.pop("type"))
    return kind(**part) if kind and part else None
