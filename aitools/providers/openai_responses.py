"""OpenAI's Responses API."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from .._core.calls import ToolCall
from .._core.content import DataContent, UriContent
from .._core.conversion_options import Schema
from .._core.declaration import AIFunctionDeclaration
from .._core.results import ToolResult
from .._results import media as _media
from ._dialects import OPENAI
from ._listing import Definition, Lister
from ._reading import Draft, cut_off, expect, fields, new_id

__all__ = ["Stream", "calls", "messages", "tools"]

_UNFINISHED = ("incomplete", "in_progress", "failed", "cancelled")


def _definition(heading: Definition, schema: Schema, is_strict: bool) -> Definition:
    # `strict` is always sent: without it this API tries strict mode.
    return {"type": "function", **heading, "parameters": schema, "strict": is_strict}


_LISTER = Lister("openai_responses", "OpenAI", _definition, OPENAI)


def tools(registry: Iterable[AIFunctionDeclaration], strict: bool = False) -> list[Any]:
    """The value for `tools=` in `responses.create`: a fresh copy, yours to change.

    Args:
        registry: A `ToolRegistry`, or any iterable of tools.
        strict: Write the schemas in the strict subset. A tool that the subset cannot express is
            sent non-strict.

    Raises:
        DefinitionError: For a name that OpenAI rejects, or two tools of one name.
    """
    return _LISTER.definitions(registry, strict)


def calls(response: object) -> list[ToolCall]:
    """The function calls in a response, to give to `ToolRegistry.dispatch`.

    A call that the response stopped in has `is_cut_off`, and will not run. A call to a tool in a
    namespace is named `namespace.name`.

    Args:
        response: The SDK's `Response`, or its JSON as a dict.

    Raises:
        TypeError: For anything else, such as a streamed event.
    """
    reply = expect(response, "output", "response")
    output = reply["output"] or []
    was_cut_off = _was_cut_off(reply.get("status"), reply)
    found = []
    for entry in output:
        item = fields(entry)
        if item.get("type") == "function_call":
            call = _call(item)
            if item.get("status") in _UNFINISHED or (was_cut_off and entry is output[-1]):
                call = cut_off(call)
            found.append(call)
    return found


def _was_cut_off(status: str | None, response: Mapping[str, Any]) -> bool:
    if status not in _UNFINISHED:
        return False
    # A steered response stops between items.
    return fields(response.get("incomplete_details")).get("reason") != "steered"


def _call(item: Mapping[str, Any]) -> ToolCall:
    name = item.get("name") or ""
    if namespace := item.get("namespace"):
        name = f"{namespace}.{name}"
    to_echo = None
    if caller := item.get("caller"):
        to_echo = {"caller": dict(fields(caller))}
    return ToolCall(item.get("call_id") or new_id(), name, item.get("arguments") or {}, to_echo)


def messages(results: Iterable[ToolResult]) -> list[Any]:
    """What to append to `input` after the response's output: an item for each result."""
    items = []
    for result in results:
        item: dict[str, Any] = {"type": "function_call_output", "call_id": result.call_id}
        if result.content:
            item["output"] = _media.blocks(result, _text_block, _data_block, _link_block)
        else:
            item["output"] = _media.visible(result.text)
        if result.provider_data and "caller" in result.provider_data:
            item["caller"] = result.provider_data["caller"]
        items.append(item)
    return items


def _text_block(text: str) -> Any:
    return {"type": "input_text", "text": text}


def _data_block(item: DataContent, media_type: str) -> Any:
    if media_type in _media.IMAGES:
        return {"type": "input_image", "image_url": _media.data_url(item, media_type)}
    if media_type in ("audio/wav", "audio/mpeg"):
        return {"type": "input_audio", "audio_url": _media.data_url(item, media_type)}
    if media_type == _media.PDF:
        url = _media.data_url(item, media_type)
        return {"type": "input_file", "filename": "document.pdf", "file_data": url}
    return None


def _link_block(item: UriContent, media_type: str) -> Any:
    if _media.is_web(item) and media_type in _media.IMAGES:
        return {"type": "input_image", "image_url": item.uri}
    if _media.is_web(item) and media_type == _media.PDF:
        return {"type": "input_file", "file_url": item.uri}
    return None


class Stream:
    """Collects the calls of one streamed response.

    Give every event to `feed`, and then take `calls()`. Use a new one for each response.
    """

    def __init__(self) -> None:
        self._drafts: dict[int, Draft] = {}
        self._final_statuses: dict[int, str | None] = {}
        self._last_index = -1
        self._has_ended = False
        self._was_cut_off = False

    def feed(self, event: object) -> None:
        """Take the next event: the SDK's object, or its JSON as a dict."""
        data = fields(event)
        kind, index = data.get("type"), data.get("output_index", 0)
        if kind == "response.function_call_arguments.delta" and index in self._drafts:
            self._drafts[index].fragments.append(data["delta"])
        elif kind == "response.function_call_arguments.done" and index in self._drafts:
            self._drafts[index].fragments = [data["arguments"]]
        elif kind == "response.output_item.added":
            self._add(index, fields(data["item"]))
        elif kind == "response.output_item.done":
            item = fields(data["item"])
            self._add(index, item)
            self._final_statuses[index] = item.get("status")
        elif kind in ("response.completed", "response.incomplete", "response.failed"):
            self._has_ended = True
            status = kind.removeprefix("response.")
            self._was_cut_off = _was_cut_off(status, fields(data.get("response")))

    def _add(self, index: int, item: Mapping[str, Any]) -> None:
        self._last_index = max(self._last_index, index)
        if item.get("type") != "function_call":
            return
        # An item without arguments must not replace the fragments that came before it.
        if item.get("arguments") or index not in self._drafts:
            call = _call(item)
            self._drafts[index] = Draft(call.id, call.name, [], call.arguments, call.provider_data)

    def calls(self) -> list[ToolCall]:
        """The calls, once the stream has ended. One that it broke off in will not run."""
        ended_early = self._was_cut_off or not self._has_ended
        found = []
        for index, draft in sorted(self._drafts.items()):
            is_unfinished = self._final_statuses.get(index) in _UNFINISHED
            call = draft.finish(
                is_cut_off=is_unfinished or (self._was_cut_off and index == self._last_index),
                may_be_cut_off=ended_early and index not in self._final_statuses,
            )
            found.append(call)
        return found
