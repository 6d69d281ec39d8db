"""aitools tools in LangChain and LangGraph."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Unpack

from .._core.calls import ToolCall
from .._core.content import DataContent, UriContent
from .._core.declaration import AIFunctionDeclaration
from .._core.results import ToolResult
from .._results import media as _media
from .._tools.hosting import Bridge, BridgeOptions, requires

with requires("langchain-core"):
    from langchain_core.runnables import RunnableConfig
    from langchain_core.tools import BaseTool, ToolException

__all__ = ["tools"]


def tools(
    registry: Iterable[AIFunctionDeclaration],
    **options: Unpack[BridgeOptions],
) -> list[BaseTool]:
    """The value for `bind_tools(...)` or `create_agent(tools=...)`.

    `services` and `context` may be functions of the `RunnableConfig`. Without `approve`, a call
    that needs approval does not run.
    """
    bridge = Bridge(registry, options)
    return [
        _BridgedTool(
            name=tool.name,
            description=tool.description,
            args_schema=tool.json_schema,
            handle_tool_error=True,
            bridge=bridge,
        )
        for tool in bridge.registry
    ]


class _BridgedTool(BaseTool):
    bridge: Any

    def _to_args_and_kwargs(self, tool_input: Any, tool_call_id: str | None) -> Any:
        # Whole, so that a parameter called `config` or `self` cannot meet the framework's own.
        return (ToolCall(tool_call_id or "", self.name, tool_input),), {}

    def _run(self, call: ToolCall, config: RunnableConfig) -> Any:
        return _content(self.bridge.call(call, config))

    async def _arun(self, call: ToolCall, config: RunnableConfig) -> Any:
        return _content(await self.bridge.acall(call, config))


def _content(result: ToolResult) -> Any:
    if result.is_error:
        raise ToolException(result.text)
    return _media.blocks(result, _text, _data, _link) or _media.visible(result.text)


def _text(text: str) -> Any:
    return {"type": "text", "text": text}


def _block(media_type: str, **source: str) -> Any:
    kind = media_type.partition("/")[0]
    return {
        "type": kind if kind in ("image", "audio", "video") else "file",
        "mime_type": media_type,
        **source,
    }


def _data(item: DataContent, media_type: str) -> Any:
    return None if _media.is_text(media_type) else _block(media_type, base64=_media.base64_of(item))


def _link(item: UriContent, media_type: str) -> Any:
    return _block(media_type, url=item.uri) if _media.is_web(item) else None
