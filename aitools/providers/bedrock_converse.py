"""Amazon Bedrock's Converse API."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from .._core.calls import ToolCall
from .._core.content import DataContent, UriContent
from .._core.declaration import AIFunctionDeclaration
from .._core.errors import DefinitionError
from .._core.results import ToolResult
from .._results import media as _media
from ._dialects import ANTHROPIC
from ._listing import Lister
from ._reading import BlockStream, Draft, cut_off, expect, new_id

__all__ = ["Stream", "calls", "messages", "tools"]

_CUT = frozenset(
    [
        *("max_tokens", "model_context_window_exceeded", "malformed_tool_use"),
        *("malformed_model_output", "content_filtered", "guardrail_intervened"),
    ]
)
_OFFICE = "application/vnd.openxmlformats-officedocument."
_FORMATS = {
    **{media_type: ("image", media_type[6:]) for media_type in _media.IMAGES},
    **{f"video/{name}": ("video", name) for name in ("mp4", "webm", "mpeg")},
    "video/quicktime": ("video", "mov"),
    _media.PDF: ("document", "pdf"),
    "text/plain": ("document", "txt"),
    "text/csv": ("document", "csv"),
    "text/html": ("document", "html"),
    "text/markdown": ("document", "md"),
    "application/msword": ("document", "doc"),
    "application/vnd.ms-excel": ("document", "xls"),
    _OFFICE + "wordprocessingml.document": ("document", "docx"),
    _OFFICE + "spreadsheetml.sheet": ("document", "xlsx"),
}
_LISTER = Lister(
    "Bedrock",
    lambda head, schema, strict: {
        "toolSpec": {
            **head,
            "inputSchema": {"json": schema},
            **({"strict": True} if strict else {}),
        }
    },
    ANTHROPIC,
)


def tools(registry: Iterable[AIFunctionDeclaration], strict: bool = False) -> Any:
    """The value for `toolConfig=`. With `strict`, tools are strict while the budget lasts."""
    if definitions := _LISTER.definitions(registry, strict):
        return {"tools": definitions}
    raise DefinitionError("Bedrock rejects an empty list of tools. Leave toolConfig out.")


def calls(response: object) -> list[ToolCall]:
    """The calls to your tools in a Converse response."""
    whole = expect(response, "output", "Converse response")
    content = whole["output"].get("message", {}).get("content") or []
    was_cut = whole.get("stopReason") in _CUT
    found = []
    for block in content:
        if (use := block.get("toolUse")) and use.get("type") != "server_tool_use":
            call = ToolCall(use.get("toolUseId") or new_id(), use["name"], use.get("input") or {})
            found.append(cut_off(call) if was_cut and block is content[-1] else call)
    return found


def messages(results: Iterable[ToolResult]) -> list[Any]:
    """One user message that holds every result."""
    blocks = []
    for result in results:
        parts = result.content and _media.blocks(result, _text, _data, _link)
        answer = {
            "toolUseId": result.call_id,
            "content": parts or [{"text": _media.visible(result.text)}],
        }
        # Only when needed, since some models reject the key.
        if result.status != "ok":
            answer["status"] = "error"
        blocks.append({"toolResult": answer})
    return [{"role": "user", "content": blocks}] if blocks else []


def _text(text: str) -> Any:
    return {"text": text}


def _block(media_type: str, source: dict[str, Any]) -> Any:
    if media_type not in _FORMATS:
        return None
    kind, format = _FORMATS[media_type]
    # A document's name must be unique in the conversation, and the model reads it.
    name = {"name": f"document-{new_id()[-12:]}"} if kind == "document" else {}
    return {kind: {"format": format, **name, "source": source}}


def _data(item: DataContent, media_type: str) -> Any:
    return _block(media_type, {"bytes": item.data})


def _link(item: UriContent, media_type: str) -> Any:
    return (
        _block(media_type, {"s3Location": {"uri": item.uri}}) if item.uri[:5] == "s3://" else None
    )


class Stream(BlockStream):
    """Collects the calls of one `converse_stream` response."""

    def __init__(self) -> None:
        super().__init__(_CUT)

    def feed(self, event: Mapping[str, Any]) -> None:
        """Take an event."""
        if delta := event.get("contentBlockDelta"):
            self._saw(delta["contentBlockIndex"], delta["delta"].get("toolUse", {}).get("input"))
        elif start := event.get("contentBlockStart"):
            self._saw(index := start["contentBlockIndex"])
            if (use := start["start"].get("toolUse")) and use.get("type") != "server_tool_use":
                self._drafts[index] = Draft(use.get("toolUseId") or "", use["name"])
        elif stop := event.get("contentBlockStop"):
            self._closed.add(stop["contentBlockIndex"])
        elif end := event.get("messageStop"):
            self._stop_reason = end.get("stopReason")
