"""Google's Gemini API: `generateContent`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from .._core.calls import ToolCall
from .._core.content import DataContent
from .._core.declaration import AIFunctionDeclaration
from .._core.results import ToolResult
from .._results import media as _media
from ._dialects import GEMINI
from ._listing import Lister
from ._reading import MADE_UP, cut_off, expect, fields, new_id

__all__ = ["Stream", "calls", "messages", "tools"]

_FINISHED = (None, "STOP", "FINISH_REASON_UNSPECIFIED")
_INLINE = ("image/png", "image/jpeg", "image/webp", _media.PDF, "text/plain")
# Gemini reads a "$ref" key as a media reference, and holds every number as a double.
_LONG_NUMBER = re.compile(r"[0-9]{16}")
_LISTER = Lister(
    "Gemini",
    lambda head, schema, strict: {**head, "parameters_json_schema": schema},
    GEMINI,
    names="[A-Za-z_][A-Za-z0-9_.:-]{0,127}",
    max_tools=512,
)


def tools(registry: Iterable[AIFunctionDeclaration], strict: bool = False) -> list[Any]:
    """The value for the config's `tools`.

    Gemini has no strict flag on a tool. `strict` writes the schemas in its subset, for use with
    the function-calling mode `VALIDATED`.
    """
    declarations = _LISTER.definitions(registry, strict)
    return [{"function_declarations": declarations}] if declarations else []


def calls(response: object) -> list[ToolCall]:
    """The function calls in the first candidate, from an SDK object or REST JSON."""
    if not fields(response).keys() & {"promptFeedback", "prompt_feedback"}:
        expect(response, "candidates", "GenerateContentResponse")
    stream = Stream()
    stream.feed(response)
    return stream.calls()


def messages(results: Iterable[ToolResult]) -> list[Any]:
    """One user content that holds every result."""
    parts = []
    for result in results:
        answer: dict[str, Any] = {"name": result.name}
        if result.call_id and not result.call_id.startswith(MADE_UP):
            answer["id"] = result.call_id
        if result.status != "ok":
            answer["response"] = {"error": result.text}
        elif result.content and (blocks := _media.blocks(result, str, _data)):
            lines = [block if type(block) is str else "[attached]" for block in blocks]
            answer["response"] = {"output": "\n".join(lines)}
            if media := [block for block in blocks if type(block) is not str]:
                answer["parts"] = media
        else:
            text = result.text
            is_json = result.is_json and '"$ref"' not in text
            is_safe = is_json and not _LONG_NUMBER.search(text)
            answer["response"] = {"output": msgspec.json.decode(text) if is_safe else text}
        parts.append({"function_response": answer})
    return [{"role": "user", "parts": parts}] if parts else []


def _data(item: DataContent, media_type: str) -> Any:
    if media_type in _INLINE:
        return {"inline_data": {"mime_type": media_type, "data": item.data}}
    return None


class Stream:
    """Collects the calls of one streamed response. Each arrives whole."""

    def __init__(self) -> None:
        self._calls: list[ToolCall] = []
        self._ends_with_call = False

    def feed(self, event: object) -> None:
        """Take a chunk."""
        for entry in fields(event).get("candidates") or ():
            candidate = fields(entry)
            if candidate.get("index"):
                continue
            for part in fields(candidate.get("content")).get("parts") or ():
                self._add(fields(part))
            reason = candidate.get("finish_reason") or candidate.get("finishReason")
            if self._ends_with_call and reason not in _FINISHED:
                self._calls[-1] = cut_off(self._calls[-1])
            return

    def _add(self, part: Mapping[str, Any]) -> None:
        if item := fields(part.get("function_call") or part.get("functionCall")):
            call = ToolCall(
                item.get("id") or new_id(), item.get("name") or "", item.get("args") or {}
            )
            is_partial = item.get("will_continue") or item.get("willContinue")
            self._calls.append(cut_off(call) if is_partial else call)
            self._ends_with_call = True
        elif part.get("text"):
            self._ends_with_call = False

    def calls(self) -> list[ToolCall]:
        """The calls, once the stream has ended."""
        return list(self._calls)
