"""Anthropic's Messages API."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from .._core.calls import ToolCall
from .._core.content import DataContent, UriContent
from .._core.declaration import AIFunctionDeclaration
from .._core.results import ToolResult
from .._results import media as _media
from ._dialects import ANTHROPIC
from ._listing import Lister
from ._reading import BlockStream, Draft, cut_off, expect, fields, new_id

__all__ = ["Stream", "calls", "messages", "tools"]

_CUT = frozenset(
    ["max_tokens", "model_context_window_exceeded", "refusal", "schema_enforcement_failed"]
)
_LISTER = Lister(
    "Anthropic",
    lambda head, schema, strict: {
        **head,
        "input_schema": schema,
        **({"strict": True} if strict else {}),
    },
    ANTHROPIC,
    names="[A-Za-z0-9_-]{1,128}",
    keys="[A-Za-z0-9_.-]{1,64}",
)


def tools(registry: Iterable[AIFunctionDeclaration], strict: bool = False) -> list[Any]:
    """The value for `tools=`. With `strict`, tools are strict, in order, while the budget lasts."""
    return _LISTER.definitions(registry, strict)


def calls(response: object) -> list[ToolCall]:
    """The calls to your tools in a message; not those to server tools or provider toolsets."""
    message = expect(response, "content", "message")
    content = message["content"] if type(message["content"]) is list else []
    was_cut = message.get("stop_reason") in _CUT
    found = []
    for entry in content:
        block = fields(entry)
        if block.get("type") == "tool_use" and not block.get("toolset_name"):
            call = ToolCall(block.get("id") or new_id(), block["name"], block.get("input") or {})
            found.append(cut_off(call) if was_cut and entry is content[-1] else call)
    return found


def messages(results: Iterable[ToolResult]) -> list[Any]:
    """One user message that holds every result."""
    blocks = []
    for result in results:
        parts = result.content and _media.blocks(result, _text, _data, _link)
        content = parts or _media.visible(result.text)
        block: Any = {"type": "tool_result", "tool_use_id": result.call_id, "content": content}
        if result.status != "ok":
            block["is_error"] = True
        blocks.append(block)
    return [{"role": "user", "content": blocks}] if blocks else []


def _text(text: str) -> Any:
    return {"type": "text", "text": text}


def _block(media_type: str, source: dict[str, str]) -> Any:
    if media_type in _media.IMAGES or media_type == _media.PDF:
        return {"type": "document" if media_type == _media.PDF else "image", "source": source}
    return None


def _data(item: DataContent, media_type: str) -> Any:
    if media_type == "text/plain":
        text = item.data.decode(errors="replace")
        return {
            "type": "document",
            "source": {"type": "text", "media_type": media_type, "data": text},
        }
    return _block(
        media_type, {"type": "base64", "media_type": media_type, "data": _media.base64_of(item)}
    )


def _link(item: UriContent, media_type: str) -> Any:
    return _block(media_type, {"type": "url", "url": item.uri}) if _media.is_web(item) else None


class Stream(BlockStream):
    """Collects the calls of one streamed message."""

    def __init__(self) -> None:
        super().__init__(_CUT)

    def feed(self, event: object) -> None:
        """Take an event, raw or from the SDK's `stream()` helper."""
        data = fields(event)
        kind = data.get("type")
        if kind == "content_block_delta":
            self._saw(data["index"], fields(data["delta"]).get("partial_json"))
        elif kind == "content_block_start":
            self._saw(data["index"])
            block = fields(data["content_block"])
            if block.get("type") == "tool_use" and not block.get("toolset_name"):
                self._drafts[data["index"]] = Draft(
                    block.get("id") or "", block["name"], [], block.get("input")
                )
        elif kind == "content_block_stop":
            self._closed.add(data["index"])
        elif kind == "message_delta":
            self._stop_reason = fields(data["delta"]).get("stop_reason") or self._stop_reason
