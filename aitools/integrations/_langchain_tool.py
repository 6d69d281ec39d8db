"""One aitools tool as a LangChain tool."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, Self

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, ToolException

from aitools import AIFunctionDeclaration, Approve, DataContent, ToolCall, ToolResult, UriContent
from aitools._results import media
from aitools._tools.hosting import Bridge

from ._langgraph import checked_on_resume


class BridgedTool(BaseTool):
    """Hands each call to its bridge, with the arguments as the model sent them."""

    tool: Any
    bridge: Any
    approve: Any

    @classmethod
    def of(cls, tool: AIFunctionDeclaration, bridge: Bridge, approve: Approve | None) -> Self:
        return cls(
            name=tool.name,
            description=tool.description_with_examples,
            args_schema=tool.json_schema,
            handle_tool_error=True,
            response_format="content_and_artifact",
            tool=tool,
            bridge=bridge,
            approve=approve,
        )

    def _to_args_and_kwargs(self, tool_input: Any, tool_call_id: str | None) -> Any:
        # In one piece, so that a parameter called `config` or `self` cannot meet the framework's.
        return (ToolCall(tool_call_id or "", self.name, tool_input),), {}

    def _run(self, call: ToolCall, config: RunnableConfig) -> Any:
        approve = self._approve_for(call, config)
        result = self.bridge.call(call, config, _turn_of(config), approve=approve)
        return _content_and_artifact(result)

    async def _arun(self, call: ToolCall, config: RunnableConfig) -> Any:
        approve = self._approve_for(call, config)
        result = await self.bridge.acall(call, config, _turn_of(config), approve=approve)
        return _content_and_artifact(result)

    def _approve_for(self, call: ToolCall, config: RunnableConfig) -> Approve | None:
        if self.approve is None:
            return None
        return checked_on_resume(self.approve, self.tool, call, config)


def _turn_of(config: RunnableConfig) -> Hashable | None:
    """The calls of one step of a graph share its checkpoint. Other calls share a parent run."""
    config = config or {}
    if checkpoints := config.get("configurable", {}).get("checkpoint_map"):
        return tuple(checkpoints.values())
    return getattr(config.get("callbacks"), "parent_run_id", None)


def _content_and_artifact(result: ToolResult) -> tuple[Any, Any]:
    if result.is_error:
        raise ToolException(result.text)
    blocks = media.blocks(result, _text_block, _data_block, _link_block)
    return blocks or media.visible(result.text), result.artifact


def _text_block(text: str) -> Any:
    return {"type": "text", "text": text}


def _data_block(item: DataContent, media_type: str) -> Any:
    if media.is_text(media_type):
        return None
    return _media_block(media_type, base64=media.base64_of(item))


def _link_block(item: UriContent, media_type: str) -> Any:
    if not media.is_web(item):
        return None
    return _media_block(media_type, url=item.uri)


def _media_block(media_type: str, **source: str) -> Any:
    # LangChain has audio and video blocks, but turns a tool's message with one into JSON text.
    kind = "image" if media_type.startswith("image/") else "file"
    return {"type": kind, "mime_type": media_type, **source}
