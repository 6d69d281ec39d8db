"""OpenAI's Chat Completions API, and the servers that imitate it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import msgspec

from .._core.calls import ToolCall
from .._core.content import DataContent, UriContent
from .._core.declaration import AIFunctionDeclaration
from .._core.results import ToolResult
from .._results import media as _media
from ._dialects import OPENAI
from ._listing import Lister
from ._reading import Draft, cut_off, expect, fields, new_id

__all__ = ["Stream", "calls", "messages", "tools"]

_CUT = ("length", "content_filter")
_AUDIO = {"audio/wav": "wav", "audio/mpeg": "mp3"}
_LISTER = Lister(
    "OpenAI",
    lambda head, schema, strict: {
        "type": "function",
        "function": {**head, "parameters": schema, **({"strict": True} if strict else {})},
    },
    OPENAI,
    max_tools=128,
)


def tools(registry: Iterable[AIFunctionDeclaration], strict: bool = False) -> list[Any]:
    """The value for `tools=`. With `strict`, each tool that can be strict is."""
    return _LISTER.definitions(registry, strict)


def calls(response: object) -> list[ToolCall]:
    """The function calls in the first choice of a chat completion."""
    choices = expect(response, "choices", "chat completion")["choices"]
    if not choices:
        return []
    choice = fields(choices[0])
    items = expect(choice, "message", "chat completion")["message"]
    items = fields(items).get("tool_calls") or []
    was_cut = choice.get("finish_reason") in _CUT
    found = []
    for item in items:
        entry = fields(item)
        if function := fields(entry.get("function")):
            arguments = function.get("arguments")
            call = ToolCall(
                entry.get("id") or new_id(), function.get("name") or "", arguments or {}
            )
            found.append(
                cut_off(call) if was_cut and (item is items[-1] or not arguments) else call
            )
    return found


def messages(results: Iterable[ToolResult]) -> list[Any]:
    """A tool message for each result, then one user message with any media."""
    answers: list[Any] = []
    attachments: list[Any] = []
    for result in results:
        text = result.text
        if result.content and (parts := _media.blocks(result, str, _data, _link)):
            # A tool message holds only text.
            text = "\n".join(
                p if type(p) is str else "[attached in the next user message]" for p in parts
            )
            if media := [part for part in parts if type(part) is not str]:
                label = f"The tool call {result.call_id} ({result.name}) returned this data:"
                attachments += [{"type": "text", "text": label}, *media]
        answers.append(
            {"role": "tool", "tool_call_id": result.call_id, "content": _media.visible(text)}
        )
    return [*answers, {"role": "user", "content": attachments}] if attachments else answers


def _data(item: DataContent, media_type: str) -> Any:
    if media_type in _media.IMAGES:
        return {"type": "image_url", "image_url": {"url": _media.data_url(item, media_type)}}
    if media_type in _AUDIO:
        audio = {"data": _media.base64_of(item), "format": _AUDIO[media_type]}
        return {"type": "input_audio", "input_audio": audio}
    if media_type == _media.PDF:
        file = {"filename": "document.pdf", "file_data": _media.data_url(item, media_type)}
        return {"type": "file", "file": file}
    return None


def _link(item: UriContent, media_type: str) -> Any:
    if media_type in _media.IMAGES and _media.is_web(item):
        return {"type": "image_url", "image_url": {"url": item.uri}}
    return None


class Stream:
    """Collects the calls of one streamed completion."""

    def __init__(self) -> None:
        self._drafts: list[tuple[int, Draft]] = []
        self._open: dict[int | None, Draft] = {}
        self._by_id: dict[tuple[int | None, str], Draft] = {}
        self._finish_reason: str | None = None

    def feed(self, event: object) -> None:
        """Take a chunk, or an event of the SDK's `stream()` helper."""
        chunk = fields(event)
        if chunk.get("type") == "chunk":
            chunk = fields(chunk["chunk"])
        for choice in chunk.get("choices") or ():
            choice = fields(choice)
            if not choice.get("index"):
                self._finish_reason = choice.get("finish_reason") or self._finish_reason
                for item in fields(choice.get("delta")).get("tool_calls") or ():
                    self._add(fields(item))

    def _add(self, item: Any) -> None:
        function = fields(item.get("function"))
        if not function and item.get("type") != "function":
            return
        index, call_id, name = item.get("index"), item.get("id"), function.get("name")
        arguments = function.get("arguments")
        # Compatible servers leave out or reuse the index, and leave out or repeat the id and name.
        draft = self._by_id.get((index, call_id)) or self._open.get(index)
        if draft is None or (
            draft.name and (name or not function) and _starts_another(draft, call_id, name)
        ):
            draft = Draft("", "")
            self._drafts.append((index or 0, draft))
        if call_id and not draft.id:
            draft.id = call_id
            self._by_id[index, call_id] = self._by_id[None, call_id] = draft
        self._open[index] = self._open[None] = draft
        draft.name = draft.name or name or ""
        if isinstance(arguments, str):
            draft.fragments.append(arguments)
        elif arguments:
            draft.whole = arguments

    def calls(self) -> list[ToolCall]:
        """The calls, once the stream has ended."""
        drafts = [draft for _, draft in sorted(self._drafts, key=lambda pair: pair[0])]
        was_cut = self._finish_reason in _CUT
        may_be_cut = was_cut or self._finish_reason is None
        return [draft.finish(was_cut and draft is drafts[-1], may_be_cut) for draft in drafts]


def _starts_another(draft: Draft, call_id: str | None, name: str | None) -> bool:
    if not name or (call_id and draft.id):
        return bool(call_id) and call_id != draft.id
    if name != draft.name or draft.whole:
        return True
    try:
        # The same name again: a second call only if the first one's JSON is complete.
        return draft.fragments[-1].rstrip().endswith("}") and bool(
            msgspec.json.format("".join(draft.fragments))
        )
    except (IndexError, ValueError):
        return False
