"""Anthropic's Messages API."""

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
from ._listing import Definition, Lister, drop_repeated_cache_marks
from ._partial_call import PartialCall
from ._reading import KEEP_ALIVE, are_ordinary, fields, not_a_response, provider_id, unknown_event
from ._stream import BaseStream
from ._strict import ANTHROPIC

__all__ = ["Stream", "calls", "messages", "tools"]

# Any other reason, such as "refusal" or "server_timeout", is a failure.
_ENDINGS: dict[object, Ending] = {
    **dict.fromkeys(
        ["tool_use", "end_turn", "stop_sequence", "pause_turn", "compaction"], "success"
    ),
    **dict.fromkeys(["max_tokens", "model_context_window_exceeded"], "limit"),
}
# Events that add nothing to a call. Most come from the SDK's `stream()`, and repeat a raw event.
_OTHER_EVENTS = (
    *("message_stop", "text", "input_json", "thinking", "signature", "citation", "compaction"),
    *KEEP_ALIVE,
)


def _definition(heading: Definition, schema: Schema, is_strict: bool) -> Definition:
    heading["input_schema"] = schema
    if is_strict:
        heading["strict"] = True
    return heading


_LISTER = Lister(
    "anthropic_messages",
    "Anthropic",
    _definition,
    ANTHROPIC,
    tool_names="[A-Za-z0-9_-]{1,128}",
    parameter_names="[A-Za-z0-9_.-]{1,64}",
    examples_key="input_examples",
    search_tool={"type": "tool_search_tool_bm25_20251119", "name": "tool_search_tool_bm25"},
)


def tools(
    registry: Iterable[AIFunctionDeclaration], strict: bool = False, *, hosted_search: bool = True
) -> list[Any]:
    """Describe tools for a request to Anthropic.

    Args:
        registry: A `ToolRegistry`, or any iterable of tools.
        strict: Write the schemas in the subset that strict mode accepts. A tool that cannot be
            written in it is sent non-strict, and so is any tool that would exceed Anthropic's
            limits on the strict tools of one request.
        hosted_search: If a tool has `defer_loading=True`, put Anthropic's search tool first in the
            list. Pass False if you add a search tool yourself.

    Returns:
        The value for `tools=` in `messages.create`. It is a fresh copy, which you may change.

    Raises:
        DefinitionError: If Anthropic would reject a tool's or a parameter's name, or two tools have
            the same name.
    """
    definitions = _LISTER.definitions(registry, strict, hosted_search)
    drop_repeated_cache_marks(definitions, "cache_control")
    return definitions


def calls(response: object) -> list[ToolCall]:
    """Read the calls to your tools in a message.

    Calls to server tools and to Anthropic's own toolsets are left out.

    Args:
        response: The SDK's `Message`, or its JSON as a dict.

    Returns:
        The calls in order, to pass to `ToolRegistry.dispatch`. A call that is unfinished, or that
        is part of a failed response, has `is_cut_off` set and will not run.

    Raises:
        TypeError: If `response` is anything else, such as a streamed event.
    """
    message = fields(response)
    content = message.get("content")
    if not isinstance(content, list) and not message.get("stop_reason"):
        raise not_a_response("message", message)
    found = []
    has_fallback = False
    for entry in content or ():
        block = fields(entry)
        kind = block.get("type")
        if kind == "tool_use" and not block.get("toolset_name"):  # `_is_our_call`, inlined
            found.append(
                ToolCall(block.get("id", ""), block.get("name", ""), block.get("input") or {})
            )
        elif kind == "fallback":
            has_fallback = True
    reason = message.get("stop_reason", "end_turn")
    if _ENDINGS.get(reason) == "success" and not has_fallback and are_ordinary(found):
        return found
    # A null reason means that a stream broke off, and the SDK has parsed half of the last input.
    stream = Stream()
    stream.feed(
        {"type": "message_start", "message": {**message, "stop_reason": reason or "max_tokens"}}
    )
    return stream.calls()


def _is_our_call(block: Mapping[str, Any]) -> bool:
    return block.get("type") == "tool_use" and not block.get("toolset_name")


def messages(results: Iterable[ToolResult]) -> list[Any]:
    """Convert a turn's results to the message that answers its calls.

    Args:
        results: All the results of the turn, as `ToolRegistry.dispatch` returns them.

    Returns:
        The messages to append after the assistant's message: one user message with a `tool_result`
        block for each result, or none if there are no results.
    """
    blocks = []
    for result in results:
        block: dict[str, Any] = {"type": "tool_result", "tool_use_id": provider_id(result.call_id)}
        if result.content:
            block["content"] = _media.blocks(result, _text_block, _data_block, _link_block)
        else:
            block["content"] = _media.visible(result.text)
        if result.status != "ok":
            block["is_error"] = True
        blocks.append(block)
    if not blocks:
        return []
    return [{"role": "user", "content": blocks}]


def _text_block(text: str) -> Any:
    return {"type": "text", "text": text}


def _media_block(media_type: str, source: dict[str, str]) -> Any:
    if media_type in _media.IMAGES:
        return {"type": "image", "source": source}
    if media_type == _media.PDF:
        return {"type": "document", "source": source}
    return None


def _data_block(item: DataContent, media_type: str) -> Any:
    if media_type == "text/plain":
        text = item.data.decode(errors="replace")
        return {
            "type": "document",
            "source": {"type": "text", "media_type": media_type, "data": text},
        }
    return _media_block(
        media_type, {"type": "base64", "media_type": media_type, "data": _media.base64_of(item)}
    )


def _link_block(item: UriContent, media_type: str) -> Any:
    if not _media.is_web(item):
        return None
    return _media_block(media_type, {"type": "url", "url": item.uri})


class Stream(BaseStream):
    """Collects the tool calls of one streamed message.

    Pass every event to `feed`, and call `calls()` when the stream has ended. Use a new `Stream` for
    each response.
    """

    # Under the beta for resuming messages, unfinished blocks are left out of the history.
    _is_resumable = False

    def feed(self, event: object) -> list[PartialCall]:
        """Read the next event of the stream.

        Args:
            event: A dict, a raw SDK event, or an event of the SDK's `stream()` helper.

        Returns:
            A `PartialCall` for each call that the event changed. These are for display only.

        Raises:
            TypeError: If the event is not from the Messages API.
            ValueError: If the event starts a second response after the first has ended.
        """
        data = fields(event)
        kind = data.get("type")
        if kind == "content_block_delta":
            text = fields(data["delta"]).get("partial_json")
            return self._assembly.add_text(data.get("index"), text) if text else []
        if kind == "content_block_start":
            return self._start_block(data.get("index") or 0, fields(data["content_block"]))
        if kind == "content_block_stop":
            return self._stop_block(data.get("index") or 0, bool(data.get("incomplete")))
        if kind == "message_delta":
            return self._stop(fields(data["delta"]).get("stop_reason"))
        if kind == "message_start":
            return self._start(fields(data.get("message")))
        if kind == "error":
            return self._assembly.end("failure")
        if kind in _OTHER_EVENTS:
            return []
        raise unknown_event("Anthropic's Messages API", data)

    def _start(self, message: Mapping[str, Any]) -> list[PartialCall]:
        """Read the first event. It holds the whole message if code execution made the call."""
        self._begin(message)
        self._is_resumable = message.get("incomplete_content") is not None
        reason, content = message.get("stop_reason"), message.get("content") or ()
        changed = []
        for index, entry in enumerate(content):
            block = fields(entry)
            if _is_our_call(block) and (reason or block.get("input")):
                draft = self._assembly.locate(index, block.get("id"), block.get("name"))
                changed += self._assembly.finish(draft, block.get("name"), block.get("input"))
            else:
                changed += self._start_block(index, block)
        if message.get("incomplete_content"):
            self._assembly.skip(len(content))
        return changed + self._stop(reason)

    def _start_block(self, index: int, block: Mapping[str, Any]) -> list[PartialCall]:
        if _is_our_call(block):
            return self._assembly.add(
                index, block.get("id"), block.get("name"), block.get("input") or ""
            )
        if block.get("type") in ("text", "thinking", "redacted_thinking"):
            self._assembly.skip_text(index)
            return []
        self._assembly.skip(index)
        if block.get("type") == "fallback":  # the model that made the calls so far has declined
            self._assembly.refuse_up_to(index, withdraw=self._is_resumable)
        return []

    def _stop_block(self, index: int, is_incomplete: bool) -> list[PartialCall]:
        draft = self._assembly.draft_at(index)
        if draft is None or not is_incomplete:
            return self._assembly.close(draft)
        self._assembly.withdraw(draft)
        self._assembly.skip(index)
        return []

    def _stop(self, reason: object) -> list[PartialCall]:
        return self._assembly.end(_ENDINGS.get(reason, "failure")) if reason else []
