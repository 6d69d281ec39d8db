"""OpenAI's Chat Completions API, and the servers that imitate it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from .._core.calls import ToolCall
from .._core.content import DataContent, UriContent
from .._core.conversion_options import Schema
from .._core.declaration import AIFunctionDeclaration
from .._core.results import ToolResult
from .._results import media as _media
from ._dialects import OPENAI
from ._listing import Definition, Lister, drop_repeated_cache_marks
from ._reading import Draft, cut_off, expect, fields, new_id

__all__ = ["Stream", "calls", "messages", "tools"]

_CUT_OFF_REASONS = ("length", "content_filter")
_AUDIO_FORMATS = {"audio/wav": "wav", "audio/mpeg": "mp3"}


def _definition(heading: Definition, schema: Schema, is_strict: bool) -> Definition:
    heading["parameters"] = schema
    if is_strict:
        heading["strict"] = True
    return {"type": "function", "function": heading}


_LISTER = Lister("openai_chat", "OpenAI", _definition, OPENAI, max_tools=128)


def tools(registry: Iterable[AIFunctionDeclaration], strict: bool = False) -> list[Any]:
    """The value for `tools=` in `chat.completions.create`: a fresh copy, yours to change.

    Args:
        registry: A `ToolRegistry`, or any iterable of tools.
        strict: Write the schemas in the strict subset. A tool that the subset cannot express is
            sent non-strict.

    Raises:
        DefinitionError: For a name that OpenAI rejects, two tools of one name, or too many.
    """
    definitions = _LISTER.definitions(registry, strict)
    drop_repeated_cache_marks(definitions, "cache_control")  # which gateways pass on to Anthropic
    return definitions


def calls(response: object) -> list[ToolCall]:
    """The function calls in the first choice, to give to `ToolRegistry.dispatch`.

    A call that the response stopped in has `is_cut_off`, and will not run.

    Args:
        response: The SDK's `ChatCompletion`, or its JSON as a dict.

    Raises:
        TypeError: For anything else, such as a streamed event.
    """
    choices = expect(response, "choices", "chat completion")["choices"]
    if not choices:
        return []
    choice = expect(choices[0], "message", "chat completion")
    items = fields(choice["message"]).get("tool_calls") or []
    was_cut_off = choice.get("finish_reason") in _CUT_OFF_REASONS
    found = []
    for item in items:
        entry = fields(item)
        function = fields(entry.get("function"))
        if not function:  # a call to a custom tool
            continue
        arguments = function.get("arguments")
        call = ToolCall(entry.get("id") or new_id(), function.get("name") or "", arguments or {})
        if was_cut_off and (item is items[-1] or not arguments):
            call = cut_off(call)
        found.append(call)
    return found


def messages(results: Iterable[ToolResult]) -> list[Any]:
    """What to append to the history after the assistant's turn: a tool message for each result.

    A tool message holds only text, so any media follows in one user message. Give it all the
    results of the turn at once.
    """
    history: list[Any] = []
    attachments: list[Any] = []
    for result in results:
        text = result.text
        if result.content:
            text, media = _text_and_media(result)
            attachments += media
        history.append(
            {"role": "tool", "tool_call_id": result.call_id, "content": _media.visible(text)}
        )
    if attachments:
        history.append({"role": "user", "content": attachments})
    return history


def _text_and_media(result: ToolResult) -> tuple[str, list[Any]]:
    """The text for a result's tool message, and its parts of the user message."""
    lines, media = [], []
    for block in _media.blocks(result, str, _data_block, _link_block):
        if isinstance(block, str):
            lines.append(block)
        else:
            lines.append("[attached in the next user message]")
            media.append(block)
    if media:
        label = f"The tool call {result.call_id} ({result.name}) returned this data:"
        media.insert(0, {"type": "text", "text": label})
    return "\n".join(lines), media


def _data_block(item: DataContent, media_type: str) -> Any:
    if media_type in _media.IMAGES:
        return {"type": "image_url", "image_url": {"url": _media.data_url(item, media_type)}}
    if media_type in _AUDIO_FORMATS:
        audio = {"data": _media.base64_of(item), "format": _AUDIO_FORMATS[media_type]}
        return {"type": "input_audio", "input_audio": audio}
    if media_type == _media.PDF:
        file = {"filename": "document.pdf", "file_data": _media.data_url(item, media_type)}
        return {"type": "file", "file": file}
    return None


def _link_block(item: UriContent, media_type: str) -> Any:
    if media_type in _media.IMAGES and _media.is_web(item):
        return {"type": "image_url", "image_url": {"url": item.uri}}
    return None


class Stream:
    """Collects the calls of one streamed completion.

    Give every event to `feed`, and then take `calls()`. Use a new one for each response.
    """

    def __init__(self) -> None:
        self._drafts: list[tuple[int, Draft]] = []
        # Both are by index. Under None is what a piece without an index belongs to.
        self._latest: dict[int | None, Draft] = {}
        self._by_id: dict[tuple[int | None, str | None], Draft] = {}
        self._finish_reason: str | None = None

    def feed(self, event: object) -> None:
        """Take the next chunk, as a dict or an SDK object, or an event of the `stream()` helper."""
        chunk = fields(event)
        if chunk.get("type") == "chunk":
            chunk = fields(chunk["chunk"])
        for choice in chunk.get("choices") or ():
            choice = fields(choice)
            if not choice.get("index"):
                self._finish_reason = choice.get("finish_reason") or self._finish_reason
                for item in fields(choice.get("delta")).get("tool_calls") or ():
                    self._add(fields(item))

    def _add(self, item: Mapping[str, Any]) -> None:
        function = fields(item.get("function"))
        if not function and item.get("type") != "function":
            return
        index, call_id, name = item.get("index"), item.get("id"), function.get("name")
        arguments = function.get("arguments")
        # Compatible servers leave out or reuse the index, and leave out or repeat the id and name.
        draft = self._by_id.get((index, call_id)) or self._latest.get(index)
        if draft is None or _starts_another_call(draft, call_id, function):
            draft = Draft("", "")
            self._drafts.append((index or 0, draft))
        if call_id and not draft.id:
            draft.id = call_id
            self._by_id[index, call_id] = self._by_id[None, call_id] = draft
        self._latest[index] = self._latest[None] = draft
        draft.name = draft.name or name or ""
        if isinstance(arguments, str):
            draft.fragments.append(arguments)
        elif arguments:
            draft.whole_arguments = arguments

    def calls(self) -> list[ToolCall]:
        """The calls, once the stream has ended. One that it broke off in will not run."""
        drafts = [draft for _, draft in sorted(self._drafts, key=lambda pair: pair[0])]
        was_cut_off = self._finish_reason in _CUT_OFF_REASONS
        ended_early = was_cut_off or self._finish_reason is None
        return [
            draft.finish(is_cut_off=was_cut_off and draft is drafts[-1], may_be_cut_off=ended_early)
            for draft in drafts
        ]


def _starts_another_call(draft: Draft, call_id: str | None, function: Mapping[str, Any]) -> bool:
    """Whether a piece begins a new call, where its index alone would add it to `draft`."""
    name = function.get("name")
    has_only_arguments = bool(function) and not name
    if has_only_arguments or not draft.name:
        return False
    if not name or (call_id and draft.id):
        return bool(call_id) and call_id != draft.id
    if name != draft.name or draft.whole_arguments:
        return True
    # The same name again is a second call only if the first one has all its arguments.
    return _is_complete_object(draft.fragments)


def _is_complete_object(fragments: list[str]) -> bool:
    if not fragments or not fragments[-1].rstrip().endswith("}"):
        return False
    try:
        msgspec.json.format("".join(fragments))  # the quickest test of the syntax
    except ValueError:
        return False
    return True
