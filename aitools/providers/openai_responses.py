"""OpenAI's Responses API."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from .._core.calls import ToolCall
from .._core.content import DataContent, UriContent
from .._core.declaration import AIFunctionDeclaration
from .._core.results import ToolResult
from .._results import media as _media
from ._dialects import OPENAI
from ._listing import Lister
from ._reading import Draft, cut_off, expect, fields, new_id

__all__ = ["Stream", "calls", "messages", "tools"]

_UNFINISHED = ("incomplete", "in_progress", "failed", "cancelled")
_LISTER = Lister(
    "OpenAI",
    # `strict` is always sent: without it this API tries strict mode.
    lambda head, schema, strict: {
        "type": "function",
        **head,
        "parameters": schema,
        "strict": strict,
    },
    OPENAI,
    max_tools=128,
)


def tools(registry: Iterable[AIFunctionDeclaration], strict: bool = False) -> list[Any]:
    """The value for `tools=`. With `strict`, each tool that can be strict is."""
    return _LISTER.definitions(registry, strict)


def calls(response: object) -> list[ToolCall]:
    """The function calls in a response. One in a namespace is named `namespace.name`."""
    whole = expect(response, "output", "response")
    output, was_cut = whole["output"] or [], _was_cut(whole)
    found = []
    for entry in output:
        item = fields(entry)
        if item.get("type") == "function_call":
            call = _call(item)
            is_cut = item.get("status") in _UNFINISHED or (was_cut and entry is output[-1])
            found.append(cut_off(call) if is_cut else call)
    return found


def _was_cut(response: Mapping[str, Any]) -> bool:
    # A steered response stops between items.
    return response.get("status") in _UNFINISHED and (
        fields(response.get("incomplete_details")).get("reason") != "steered"
    )


def _call(item: Mapping[str, Any]) -> ToolCall:
    name, namespace, caller = item.get("name") or "", item.get("namespace"), item.get("caller")
    return ToolCall(
        item.get("call_id") or new_id(),
        f"{namespace}.{name}" if namespace else name,
        item.get("arguments") or {},
        {"caller": dict(fields(caller))} if caller else None,
    )


def messages(results: Iterable[ToolResult]) -> list[Any]:
    """An output item for each result."""
    items = []
    for result in results:
        parts = result.content and _media.blocks(result, _text, _data, _link)
        output = parts or _media.visible(result.text)
        item = {"type": "function_call_output", "call_id": result.call_id, "output": output}
        if result.provider_data and "caller" in result.provider_data:
            item["caller"] = result.provider_data["caller"]
        items.append(item)
    return items


def _text(text: str) -> Any:
    return {"type": "input_text", "text": text}


def _data(item: DataContent, media_type: str) -> Any:
    if media_type in _media.IMAGES:
        return {"type": "input_image", "image_url": _media.data_url(item, media_type)}
    if media_type in ("audio/wav", "audio/mpeg"):
        return {"type": "input_audio", "audio_url": _media.data_url(item, media_type)}
    if media_type == _media.PDF:
        url = _media.data_url(item, media_type)
        return {"type": "input_file", "filename": "document.pdf", "file_data": url}
    return None


def _link(item: UriContent, media_type: str) -> Any:
    if _media.is_web(item) and media_type in _media.IMAGES:
        return {"type": "input_image", "image_url": item.uri}
    if _media.is_web(item) and media_type == _media.PDF:
        return {"type": "input_file", "file_url": item.uri}
    return None


class Stream:
    """Collects the calls of one streamed response."""

    def __init__(self) -> None:
        self._drafts: dict[int, Draft] = {}
        self._statuses: dict[int, str | None] = {}
        self._last = -1
        self._was_cut: bool | None = None

    def feed(self, event: object) -> None:
        """Take an event."""
        data = fields(event)
        kind, index = data.get("type"), data.get("output_index", 0)
        if kind == "response.function_call_arguments.delta" and index in self._drafts:
            self._drafts[index].fragments.append(data["delta"])
        elif kind == "response.function_call_arguments.done" and index in self._drafts:
            self._drafts[index].fragments = [data["arguments"]]
        elif kind in ("response.output_item.added", "response.output_item.done"):
            self._add(index, fields(data["item"]), kind.endswith("done"))
        elif kind in ("response.completed", "response.incomplete", "response.failed"):
            self._was_cut = _was_cut({**fields(data.get("response")), "status": kind[9:]})

    def _add(self, index: int, item: Mapping[str, Any], is_done: bool) -> None:
        self._last = max(self._last, index)
        if item.get("type") != "function_call":
            return
        if call := (item.get("arguments") or index not in self._drafts) and _call(item):
            self._drafts[index] = Draft(call.id, call.name, [], call.arguments, call.provider_data)
        if is_done:
            self._statuses[index] = item.get("status")

    def calls(self) -> list[ToolCall]:
        """The calls, once the stream has ended."""
        return [
            draft.finish(
                self._statuses.get(index) in _UNFINISHED
                or (bool(self._was_cut) and index == self._last),
                self._was_cut is not False and index not in self._statuses,
            )
            for index, draft in sorted(self._drafts.items())
        ]
