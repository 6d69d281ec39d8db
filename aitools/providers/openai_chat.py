"""OpenAI's Chat Completions API, and the servers that imitate it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from .._core.calls import ToolCall
from .._core.content import DataContent, UriContent
from .._core.conversion_options import Schema
from .._core.declaration import AIFunctionDeclaration
from .._core.results import ToolResult
from .._results import media as _media
from ._assembly import Ending
from ._joining import as_text
from ._listing import Definition, Lister, drop_repeated_cache_marks
from ._partial_call import PartialCall
from ._reading import KEEP_ALIVE, are_ordinary, fields, not_a_response, provider_id, unknown_event
from ._stream import BaseStream
from ._strict import OPENAI

__all__ = ["Stream", "calls", "messages", "tools"]

# Any other reason is a failure. Compatible servers use their own names, in upper or lower case.
_ENDINGS: dict[str, Ending] = {
    **dict.fromkeys(["stop", "tool_calls", "tool_call", "function_call", "tool_use"], "success"),
    **dict.fromkeys(["eos", "eos_token", "end_turn", "stop_sequence", "complete"], "success"),
    **dict.fromkeys(["length", "model_length", "max_tokens"], "limit"),
    "malformed_function_call": "malformed",
}
# Gateways report these as "stop", and give the model's own reason beside it.
_HIDDEN_FAILURES = ("malformed_function_call", "error", "network_error", "abort")
# The SDK's `stream()` helper gives each chunk, and then says the same again in these events.
_HELPER_EVENTS = ("content.", "refusal.", "tool_calls.function.", "logprobs.")
_AUDIO_FORMATS = {"audio/wav": "wav", "audio/mpeg": "mp3"}


def _definition(heading: Definition, schema: Schema, is_strict: bool) -> Definition:
    heading["parameters"] = schema
    if is_strict:
        heading["strict"] = True
    return {"type": "function", "function": heading}


_LISTER = Lister("openai_chat", "OpenAI", _definition, OPENAI, max_tools=128)


def tools(registry: Iterable[AIFunctionDeclaration], strict: bool = False) -> list[Any]:
    """Describe tools for a request to OpenAI.

    Args:
        registry: A `ToolRegistry`, or any iterable of tools.
        strict: Write the schemas in the subset that strict mode accepts. A tool that cannot be
            written in it is sent non-strict.

    Returns:
        The value for `tools=` in `chat.completions.create`. It is a fresh copy, which you may
        change.

    Raises:
        DefinitionError: If OpenAI would reject a name, two tools have the same name, or there are
            more than 128 tools.
    """
    definitions = _LISTER.definitions(registry, strict)
    drop_repeated_cache_marks(definitions, "cache_control")  # gateways pass it on to Anthropic
    return definitions


def calls(response: object) -> list[ToolCall]:
    """Read the function calls in a completion's first choice.

    Args:
        response: The SDK's `ChatCompletion`, or its JSON as a dict.

    Returns:
        The calls in order, to pass to `ToolRegistry.dispatch`. A call that is unfinished, or that
        is part of a failed response, has `is_cut_off` set and will not run.

    Raises:
        MalformedCall: If a gateway reports a malformed call, and the response holds no call.
        TypeError: If `response` is anything else, such as a streamed event.
    """
    completion = fields(response)
    choices = completion.get("choices")
    has_failed = bool(completion.get("error"))
    if choices == [] and not has_failed:
        return []
    choice = fields(choices[0]) if choices else {}
    if "message" not in choice:
        raise not_a_response("chat completion", completion)
    message = fields(choice["message"])
    found = []
    for item in message.get("tool_calls") or ():
        entry = fields(item)
        function = fields(entry.get("function"))
        arguments = function.get("arguments") or {}
        found.append(ToolCall(entry.get("id", ""), function.get("name", ""), arguments))
    has_failed = has_failed or bool(choice.get("error") or message.get("refusal"))
    if not has_failed and _finish_reason(choice) in ("tool_calls", "stop") and are_ordinary(found):
        return found
    stream = Stream()
    stream.feed({"choices": [{"finish_reason": "stop", **choice, "index": 0, "delta": None}]})
    stream._assembly.end("failure" if has_failed else "unstated")
    return stream.calls()


def _finish_reason(choice: Mapping[str, Any]) -> str | None:
    native = choice.get("native_finish_reason")  # OpenRouter's
    if details := choice.get("provider_specific_fields"):  # LiteLLM's
        native = native or details.get("native_finish_reason")
    if native and str(native).lower() in _HIDDEN_FAILURES:
        return str(native)
    return choice.get("finish_reason")


def messages(results: Iterable[ToolResult]) -> list[Any]:
    """Convert a turn's results to the messages that answer its calls.

    Args:
        results: All the results of the turn, as `ToolRegistry.dispatch` returns them.

    Returns:
        The messages to append after the assistant's message: one tool message for each result. A
        tool message holds only text, so any media follows in one user message.
    """
    history: list[Any] = []
    attachments: list[Any] = []
    for result in results:
        text = result.text
        if result.content:
            text, media = _text_and_media(result)
            attachments += media
        history.append(
            {
                "role": "tool",
                "tool_call_id": provider_id(result.call_id),
                "content": _media.visible(text),
            }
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


class Stream(BaseStream):
    """Collects the tool calls of one streamed completion.

    Pass every event to `feed`, and call `calls()` when the stream has ended. Use a new `Stream` for
    each response.
    """

    # Whether two chunks have had the same id. Some servers give every chunk a new id.
    _has_steady_id = False

    def feed(self, event: object) -> list[PartialCall]:
        """Read the next event of the stream.

        Args:
            event: A chunk, as a dict or an SDK object, or an event of the SDK's `stream()` helper.

        Returns:
            A `PartialCall` for each call that the event changed. These are for display only.

        Raises:
            TypeError: If the event is not from Chat Completions, or answers the old `functions=`
                parameter.
            ValueError: If the event starts a second response after the first has ended.
        """
        chunk = fields(event)
        choices = chunk.get("choices")
        if not choices:
            return self._read_other(chunk)
        changed = []
        for entry in choices:
            choice = fields(entry)
            if choice.get("index"):
                continue
            has_failed = chunk.get("error") or choice.get("error")
            if choice.get("delta") is not None:
                delta = fields(choice["delta"])
                if delta.get("role") or not self._has_steady_id:
                    self._follow_id(chunk, is_start=bool(delta.get("role")))
                for item in delta.get("tool_calls") or ():
                    piece = fields(item)
                    changed += self._add(piece.get("index"), piece)
                if "message" in choice and choice.get("finish_reason"):
                    changed += self._read_summary(fields(choice["message"]))
                has_failed = has_failed or delta.get("refusal")
            elif "message" in choice:
                for index, item in enumerate(fields(choice["message"]).get("tool_calls") or ()):
                    changed += self._add(index, fields(item))
            elif "text" in choice:  # the older Completions API
                raise unknown_event("Chat Completions", choice)
            if has_failed:
                self._assembly.end("failure")
            if choice.get("finish_reason"):
                reason = str(_finish_reason(choice))
                if reason == "function_call" and not self._assembly.drafts:
                    raise TypeError("This answers the old functions= parameter. Send tools=.")
                changed += self._assembly.end(_ENDINGS.get(reason.lower(), "failure"), reason)
        return changed

    def _follow_id(self, chunk: Mapping[str, Any], is_start: bool) -> None:
        """Notice a second response by its new id, if this server keeps one id for a response.

        Args:
            is_start: Whether the chunk has a role, as the first of a response does. Some servers
                repeat the role.
        """
        if not self._has_steady_id:
            self._has_steady_id = not is_start and chunk.get("id") == self._response_id
            self._response_id = chunk.get("id")
        elif not chunk.get("usage"):  # a gateway may send the usage under an id of its own
            self._begin(chunk)

    def _read_summary(self, message: Mapping[str, Any]) -> list[PartialCall]:
        """Some servers give the whole message beside the last delta."""
        changed = []
        for index, item in enumerate(message.get("tool_calls") or ()):
            entry = fields(item)
            function = fields(entry.get("function"))
            if name := function.get("name"):
                draft = self._assembly.locate(entry.get("index") or index, entry.get("id"), name)
                changed += self._assembly.finish(draft, name, function.get("arguments"))
        return changed

    def _add(self, index: int | None, piece: Mapping[str, Any]) -> list[PartialCall]:
        function = fields(piece.get("function"))
        call_id, name, text = piece.get("id"), function.get("name"), function.get("arguments")
        if not function and (piece.get("type") == "custom" or piece.get("custom")):
            if index is not None:
                self._assembly.skip(index)
            return []
        if call_id or name:
            return self._assembly.add(index, call_id, name, as_text(text) if function else None)
        return self._assembly.add_text(index, as_text(text))

    def _read_other(self, event: Mapping[str, Any]) -> list[PartialCall]:
        """An event that has no choice."""
        kind = str(event.get("type") or "")
        if kind == "chunk":
            return self.feed(event["chunk"])
        if event.get("error"):
            return self._assembly.end("failure")
        if event.get("usage") is not None and not kind:  # the usage follows the last choice
            return self._assembly.end("unstated")
        is_chunk = "choices" in event or event.get("object") == "chat.completion.chunk"
        is_chunk = is_chunk or ("usage" in event and not kind)
        if is_chunk or kind.startswith(_HELPER_EVENTS) or kind in KEEP_ALIVE:
            return []
        raise unknown_event("Chat Completions", event)
