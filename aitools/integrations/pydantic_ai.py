"""aitools tools in a pydantic-ai `Agent`."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any, Unpack

from .._core.calls import ToolCall
from .._core.content import DataContent, UriContent
from .._core.declaration import AIFunctionDeclaration
from .._results import media as _media
from .._tools.hosting import Bridge, BridgeOptions, approved, requires

with requires("pydantic-ai-slim"):
    import pydantic_ai
    from pydantic_core import SchemaValidator, core_schema

__all__ = ["tools"]

_NOT_AN_OBJECT = "\0arguments"
# The framework spreads the arguments as keywords, which would end the run for anything else.
_AS_KEYWORDS = SchemaValidator(
    core_schema.no_info_plain_validator_function(
        lambda value: value if isinstance(value, dict) else {_NOT_AN_OBJECT: json.dumps(value)}
    )
)


def tools(
    registry: Iterable[AIFunctionDeclaration], **options: Unpack[BridgeOptions]
) -> list[pydantic_ai.Tool[Any]]:
    """The value for `Agent(tools=...)`.

    `services` and `context` may be functions of the `RunContext`. Without `approve`, a call that
    needs approval pauses the run as one of its `DeferredToolRequests`.
    """
    bridge = Bridge(registry, options)
    return [_bridged(tool, bridge) for tool in bridge.registry]


def _bridged(tool: AIFunctionDeclaration, bridge: Bridge) -> pydantic_ai.Tool[Any]:
    async def run(ctx: pydantic_ai.RunContext[Any], /, **arguments: Any) -> Any:
        call = ToolCall(ctx.tool_call_id or "", tool.name, _as_sent(ctx, arguments))
        more: dict[str, Any] = {"approve": approved} if ctx.tool_call_approved else {}
        held = ctx.tool_call_metadata
        if more and isinstance(held, dict) and held.get("sent") == arguments:
            call = ToolCall.from_json(held["call"])
        result = await bridge.acall(call, ctx, **more)
        if shown := result.held_call:
            metadata = {"arguments": shown.arguments, "call": shown.to_json(), "sent": arguments}
            raise pydantic_ai.ApprovalRequired(metadata)
        if result.status == "deferred":
            raise pydantic_ai.CallDeferred
        if result.status == "invalid_arguments":
            raise pydantic_ai.ModelRetry(result.text)
        if result.is_error:
            raise pydantic_ai.ToolFailed(result.text)
        return _media.blocks(result, str, _data, _link) or _media.visible(result.text)

    bridged = pydantic_ai.Tool.from_schema(
        run,
        tool.name,
        tool.description or None,
        tool.json_schema,
        takes_ctx=True,
        sequential=bool(tool.options.sequential),
    )
    bridged.function_schema.validator = _AS_KEYWORDS
    return bridged


def _as_sent(ctx: pydantic_ai.RunContext[Any], arguments: dict[str, Any]) -> Any:
    """The model's own text, which has every digit, unless a hook or a person has changed it."""
    if _NOT_AN_OBJECT in arguments:
        return arguments[_NOT_AN_OBJECT]
    parts = (part for message in ctx.messages[:-3:-1] for part in message.parts)
    for part in parts:
        if part.part_kind == "tool-call" and part.tool_call_id == ctx.tool_call_id:
            if isinstance(part.args, str) and "." in part.args and part.args_as_dict() == arguments:
                return part.args
            break
    return arguments


def _data(item: DataContent, media_type: str) -> Any:
    return pydantic_ai.BinaryContent(item.data, media_type=media_type)


def _link(item: UriContent, media_type: str) -> Any:
    kinds: dict[str, Any] = {
        "image": pydantic_ai.ImageUrl,
        "audio": pydantic_ai.AudioUrl,
        "video": pydantic_ai.VideoUrl,
    }
    kind = kinds.get(media_type.partition("/")[0], pydantic_ai.DocumentUrl)
    return kind(item.uri, media_type=media_type) if _media.is_web(item) else None
