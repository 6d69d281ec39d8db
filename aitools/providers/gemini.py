"""Google's Gemini API: `generateContent`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from .._core.call_ids import new_id
from .._core.calls import ToolCall
from .._core.content import DataContent
from .._core.conversion_options import Schema
from .._core.declaration import AIFunctionDeclaration
from .._core.results import ToolResult
from .._results import media as _media
from ._assembly import Ending
from ._draft import Draft
from ._joining import as_text
from ._listing import Definition, Lister
from ._partial_call import PartialCall
from ._reading import are_ordinary, fields, not_a_response, provider_id, unknown_event
from ._stream import BaseStream
from ._strict import GEMINI
from ._vertex_arguments import ArgumentWriter

__all__ = ["Stream", "calls", "messages", "tools"]

# Any other reason, such as "SAFETY", is a failure.
_ENDINGS: dict[object, Ending] = {
    "STOP": "success",
    **dict.fromkeys(["MAX_TOKENS", "CONTINUATION"], "limit"),
    **dict.fromkeys(["MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL"], "malformed"),
}
# Every response has one of these keys. A blocked prompt or a stream's last chunk has no candidates.
_RESPONSE_KEYS = frozenset(
    ["candidates", "promptFeedback", "prompt_feedback", "usageMetadata", "usage_metadata"]
)
_CHUNK_KEYS = _RESPONSE_KEYS | {"modelVersion", "responseId"}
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
    """Describe tools for a request to Gemini.

    Args:
        registry: A `ToolRegistry`, or any iterable of tools.
        strict: Write the schemas in the subset that Gemini can enforce. Gemini has no strict flag
            on a tool, so also set the function-calling mode `VALIDATED` in the request.

    Returns:
        The value for `tools` in a request's config. It is a fresh copy, which you may change.

    Raises:
        DefinitionError: If Gemini would reject a name, two tools have the same name, or there are
            more than 512 tools.
    """
    declarations = _LISTER.definitions(registry, strict)
    if not declarations:
        return []
    return [{"function_declarations": declarations}]


def calls(response: object) -> list[ToolCall]:
    """Read the function calls in a response's first candidate.

    Args:
        response: The SDK's `GenerateContentResponse`, or the REST API's JSON as a dict.

    Returns:
        The calls in order, to pass to `ToolRegistry.dispatch`. A call that is unfinished, or that
        is part of a failed response, has `is_cut_off` set and will not run.

    Raises:
        MalformedCall: If the response reports a malformed call, and holds no call.
        TypeError: If `response` is anything else.
    """
    reply = fields(response)
    if _RESPONSE_KEYS.isdisjoint(reply):
        raise not_a_response("GenerateContentResponse", reply)
    if (found := _ordinary_calls(reply)) is not None:
        return found
    stream = Stream()
    stream.feed(reply)
    stream._assembly.end("unstated")
    return stream.calls()


def _ordinary_calls(reply: Mapping[str, Any]) -> list[ToolCall] | None:
    """The calls of the usual response, which succeeded and has only complete calls; else None."""
    candidates = reply.get("candidates") or []
    candidate = fields(candidates[0]) if len(candidates) == 1 else {}
    if _finish_reason(candidate) != "STOP" or candidate.get("index"):
        return None
    found: list[ToolCall] = []
    for entry in fields(candidate.get("content")).get("parts") or ():
        if call := _function_call(fields(entry)):
            if _pieces(call) or _will_continue(call):
                return None
            arguments = call.get("args") or {}
            call_id = call.get("id") or new_id(len(found))
            found.append(ToolCall(call_id, call.get("name", ""), arguments))
    return found if are_ordinary(found) else None


# The SDK and the REST API spell these differently.


def _finish_reason(candidate: Mapping[str, Any]) -> Any:
    return candidate.get("finish_reason") or candidate.get("finishReason")


def _function_call(part: Mapping[str, Any]) -> Mapping[str, Any] | None:
    call = part.get("function_call", part.get("functionCall"))
    return None if call is None else fields(call)


def _pieces(call: Mapping[str, Any]) -> Any:
    return call.get("partial_args") or call.get("partialArgs")


def _will_continue(call: Mapping[str, Any]) -> Any:
    return call.get("will_continue") or call.get("willContinue")


def messages(results: Iterable[ToolResult]) -> list[Any]:
    """Convert a turn's results to the content that answers its calls.

    Args:
        results: All the results of the turn, as `ToolRegistry.dispatch` returns them.

    Returns:
        The contents to append after the model's turn: one user content with a `function_response`
        part for each result, or none if there are no results.
    """
    parts = [{"function_response": _function_response(result)} for result in results]
    if not parts:
        return []
    return [{"role": "user", "parts": parts}]


def _function_response(result: ToolResult) -> dict[str, Any]:
    answer: dict[str, Any] = {"name": result.name}
    if call_id := provider_id(result.call_id):
        answer["id"] = call_id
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


class Stream(BaseStream):
    """Collects the tool calls of one streamed response.

    Pass every event to `feed`, and call `calls()` when the stream has ended. Use a new `Stream` for
    each response.
    """

    def _reset(self) -> None:
        super()._reset()
        self._position = 0  # parts have no index, so they are counted
        # The call whose last part had `willContinue`, and the writer of its arguments. The writer
        # is None if the arguments can no longer be trusted.
        self._continuing: Draft | None = None
        self._writer: ArgumentWriter | None = None

    def feed(self, event: object) -> list[PartialCall]:
        """Read the next event of the stream.

        Args:
            event: The SDK's `GenerateContentResponse`, or its JSON as a dict.

        Returns:
            A `PartialCall` for each call that the event changed. These are for display only.

        Raises:
            TypeError: If the event is not from `generateContent`.
            ValueError: If the event starts a second response after the first has ended.
        """
        chunk = fields(event)
        for entry in chunk.get("candidates") or ():
            candidate = fields(entry)
            if not candidate.get("index"):
                response_id = chunk.get("response_id") or chunk.get("responseId")
                # Compare ids only after an ending: a gateway may give every chunk a new id.
                if self._assembly.ending and fields(candidate.get("content")).get("parts"):
                    self._begin({"id": response_id})
                self._response_id = response_id
                return self._read_candidate(candidate)
        if chunk.get("error"):
            return self._assembly.end("failure")
        if _CHUNK_KEYS.isdisjoint(chunk):
            raise unknown_event("Gemini's generateContent", chunk)
        return []

    def _read_candidate(self, candidate: Mapping[str, Any]) -> list[PartialCall]:
        changed = []
        for entry in fields(candidate.get("content")).get("parts") or ():
            part = fields(entry)
            self._position += 1
            if (call := _function_call(part)) is not None:
                changed += self._read_call(call)
            elif part.get("text"):
                self._assembly.skip(self._position)
        reason = _finish_reason(candidate)
        if reason and reason != "FINISH_REASON_UNSPECIFIED":
            reason = str(getattr(reason, "value", reason))  # the SDK's is an enum
            message = candidate.get("finish_message") or candidate.get("finishMessage")
            explanation = f"{reason}: {message}" if message else reason
            changed += self._assembly.end(_ENDINGS.get(reason, "failure"), explanation)
        return changed

    def _read_call(self, call: Mapping[str, Any]) -> list[PartialCall]:
        assembly = self._assembly
        call_id, name, arguments = call.get("id"), call.get("name"), call.get("args")
        pieces = _pieces(call)
        draft = self._continuing
        if draft is not None and _continues(draft, call_id, name, bool(pieces)):
            return self._continue(draft, call)
        if not (name or pieces or arguments):
            return []
        is_whole = not (pieces or _will_continue(call))
        if not name and (previous := assembly.draft_at(None)):
            if is_whole and previous.final == {} and call_id in (None, "", previous.id):
                return assembly.finish(previous, None, arguments)
            previous.is_refused = True  # these may be the rest of its arguments
        new = assembly.locate(self._position, call_id, name)
        # A call that starts inside another may be a repeated start, and get half the arguments.
        starts_inside_another = draft is not None
        if is_whole:
            self._writer = None
            new.may_get_arguments = arguments is None
            return assembly.finish(new, name, arguments)
        new.is_refused = True  # until it has ended properly
        self._continuing = new
        self._writer = None if starts_inside_another else ArgumentWriter()
        return self._continue(new, call)

    def _continue(self, draft: Draft, call: Mapping[str, Any]) -> list[PartialCall]:
        """Read one part of a call that comes in several parts."""
        will_continue = _will_continue(call)
        texts = [as_text(call.get("args") or "")]
        if self._writer is not None:
            try:
                texts += [self._writer.write(fields(piece)) for piece in _pieces(call) or ()]
                if not will_continue:
                    texts.append(self._writer.close())
            except ValueError:
                self._writer = None
        name = None if draft.name else call.get("name")
        if not will_continue:
            self._continuing = None
        if will_continue or self._writer is None:
            return self._assembly.extend(draft, "".join(texts), name)
        draft.is_refused = False
        return self._assembly.finish(draft, name, "".join([*draft.pieces, *texts]))


def _continues(draft: Draft, call_id: object, name: object, has_pieces: bool) -> bool:
    """Whether a part belongs to the call that said it would continue."""
    if call_id and draft.has_own_id:
        return call_id == draft.id
    return not name or (name == draft.name and (has_pieces or not draft.pieces))
