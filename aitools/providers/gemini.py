"""Google's Gemini API: `generateContent`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from .._core.calls import ToolCall
from .._core.content import DataContent
from .._core.conversion_options import Schema
from .._core.declaration import AIFunctionDeclaration
from .._core.results import ToolResult
from .._results import media as _media
from ._dialects import GEMINI
from ._listing import Definition, Lister
from ._reading import MADE_UP_ID_PREFIX, cut_off, expect, fields, new_id

__all__ = ["Stream", "calls", "messages", "tools"]

_NORMAL_ENDS = (None, "STOP", "FINISH_REASON_UNSPECIFIED")
_INLINE_MEDIA = ("image/png", "image/jpeg", "image/webp", _media.PDF, "text/plain")
_LONG_NUMBER = re.compile(r"[0-9]{16}")


def _definition(heading: Definition, schema: Schema, is_strict: bool) -> Definition:
    heading["parameters_json_schema"] = schema
    return heading


_LISTER = Lister(
    "gemini",
    "Gemini",
    _definition,
    GEMINI,
    tool_names="[A-Za-z_][A-Za-z0-9_.:-]{0,127}",
    max_tools=512,
)


def tools(registry: Iterable[AIFunctionDeclaration], strict: bool = False) -> list[Any]:
    """The value for `tools` in a request's config: a fresh copy, yours to change.

    Args:
        registry: A `ToolRegistry`, or any iterable of tools.
        strict: Write the schemas in Gemini's subset. It has no strict flag on a tool: set the
            function-calling mode `VALIDATED` in the request.

    Raises:
        DefinitionError: For a name that Gemini rejects, two tools of one name, or too many.
    """
    declarations = _LISTER.definitions(registry, strict)
    if not declarations:
        return []
    return [{"function_declarations": declarations}]


def calls(response: object) -> list[ToolCall]:
    """The function calls in the first candidate, to give to `ToolRegistry.dispatch`.

    A call that the response stopped in has `is_cut_off`, and will not run.

    Args:
        response: The SDK's `GenerateContentResponse`, or the REST API's JSON as a dict.

    Raises:
        TypeError: For anything else, such as a streamed event.
    """
    # A blocked prompt has feedback in place of candidates.
    if not fields(response).keys() & {"promptFeedback", "prompt_feedback"}:
        expect(response, "candidates", "GenerateContentResponse")
    stream = Stream()
    stream.feed(response)
    return stream.calls()


def messages(results: Iterable[ToolResult]) -> list[Any]:
    """What to append to the history after the model's turn: one user content of the results.

    Give it all the results of the turn at once. No results give an empty list.
    """
    parts = [{"function_response": _function_response(result)} for result in results]
    if not parts:
        return []
    return [{"role": "user", "parts": parts}]


def _function_response(result: ToolResult) -> dict[str, Any]:
    answer: dict[str, Any] = {"name": result.name}
    if result.call_id and not result.call_id.startswith(MADE_UP_ID_PREFIX):
        answer["id"] = result.call_id
    if result.status != "ok":
        answer["response"] = {"error": result.text}
    elif result.content:
        blocks = _media.blocks(result, str, _data_block)
        lines = [block if isinstance(block, str) else "[attached]" for block in blocks]
        answer["response"] = {"output": "\n".join(lines)}
        if attached := [block for block in blocks if not isinstance(block, str)]:
            answer["parts"] = attached
    elif result.is_json and not _would_be_misread(result.text):
        answer["response"] = {"output": msgspec.json.decode(result.text)}
    else:
        answer["response"] = {"output": result.text}
    return answer


def _would_be_misread(json_text: str) -> bool:
    """Gemini reads a "$ref" key as a media reference, and holds every number as a double."""
    return '"$ref"' in json_text or _LONG_NUMBER.search(json_text) is not None


def _data_block(item: DataContent, media_type: str) -> Any:
    if media_type in _INLINE_MEDIA:
        return {"inline_data": {"mime_type": media_type, "data": item.data}}
    return None


class Stream:
    """Collects the calls of one streamed response.

    Give every event to `feed`, and then take `calls()`. Use a new one for each response.
    """

    def __init__(self) -> None:
        self._calls: list[ToolCall] = []
        self._ends_with_call = False

    def feed(self, event: object) -> None:
        """Take the next chunk: the SDK's object, or its JSON as a dict."""
        for entry in fields(event).get("candidates") or ():
            candidate = fields(entry)
            if candidate.get("index"):
                continue
            for part in fields(candidate.get("content")).get("parts") or ():
                self._add(fields(part))
            reason = candidate.get("finish_reason") or candidate.get("finishReason")
            if self._ends_with_call and reason not in _NORMAL_ENDS:
                self._calls[-1] = cut_off(self._calls[-1])
            return

    def _add(self, part: Mapping[str, Any]) -> None:
        if item := fields(part.get("function_call") or part.get("functionCall")):
            call = ToolCall(
                item.get("id") or new_id(), item.get("name") or "", item.get("args") or {}
            )
            if item.get("will_continue") or item.get("willContinue"):
                call = cut_off(call)
            self._calls.append(call)
            self._ends_with_call = True
        elif part.get("text"):
            self._ends_with_call = False

    def calls(self) -> list[ToolCall]:
        """The calls, once the stream has ended. One that it broke off in will not run."""
        return list(self._calls)
