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
from ._dialects import ANTHROPIC
from ._listing import Definition, Lister, drop_repeated_cache_marks
from ._reading import Blocks, Draft, cut_off, expect, fields, new_id

__all__ = ["Stream", "calls", "messages", "tools"]

_CUT_OFF_REASONS = frozenset(
    ["max_tokens", "model_context_window_exceeded", "refusal", "schema_enforcement_failed"]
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
)


def tools(registry: Iterable[AIFunctionDeclaration], strict: bool = False) -> list[Any]:
    """The value for `tools=` in `messages.create`: a fresh copy, yours to change.

    Args:
        registry: A `ToolRegistry`, or any iterable of tools.
        strict: Write the schemas in the strict subset, in order, while the request's budget
            lasts. A tool that the subset cannot express is sent non-strict.

    Raises:
        DefinitionError: For a name that Anthropic rejects, or two tools of one name.
    """
    definitions = _LISTER.definitions(registry, strict)
    drop_repeated_cache_marks(definitions, "cache_control")
    return definitions


def calls(response: object) -> list[ToolCall]:
    """The calls to your tools in a message, to give to `ToolRegistry.dispatch`.

    A call that the response stopped in has `is_cut_off`, and will not run. Calls to server tools
    and to the provider's toolsets are left out.

    Args:
        response: The SDK's `Message`, or its JSON as a dict.

    Raises:
        TypeError: For anything else, such as a streamed event.
    """
    message = expect(response, "content", "message")
    content = message["content"]
    if type(content) is not list:
        return []
    was_cut_off = message.get("stop_reason") in _CUT_OFF_REASONS
    found = []
    for entry in content:
        block = fields(entry)
        if _is_our_call(block):
            call = ToolCall(block.get("id") or new_id(), block["name"], block.get("input") or {})
            if was_cut_off and entry is content[-1]:
                call = cut_off(call)
            found.append(call)
    return found


def _is_our_call(block: Mapping[str, Any]) -> bool:
    return block.get("type") == "tool_use" and not block.get("toolset_name")


def messages(results: Iterable[ToolResult]) -> list[Any]:
    """What to append to the history after the assistant's turn: one user message of the results.

    Give it all the results of the turn at once. No results give an empty list.
    """
    blocks = []
    for result in results:
        block: dict[str, Any] = {"type": "tool_result", "tool_use_id": result.call_id}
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


class Stream:
    """Collects the calls of one streamed message.

    Give every event to `feed`, and then take `calls()`. Use a new one for each response.
    """

    def __init__(self) -> None:
        self._blocks = Blocks(_CUT_OFF_REASONS)

    def feed(self, event: object) -> None:
        """Take the next event: a dict, a raw SDK event, or one of the SDK's `stream()` helper."""
        data = fields(event)
        kind = data.get("type")
        if kind == "content_block_delta":
            self._blocks.extend(data["index"], fields(data["delta"]).get("partial_json"))
        elif kind == "content_block_start":
            self._blocks.open(data["index"], _draft(fields(data["content_block"])))
        elif kind == "content_block_stop":
            self._blocks.close(data["index"])
        elif kind == "message_delta" and (reason := fields(data["delta"]).get("stop_reason")):
            self._blocks.stop_reason = reason

    def calls(self) -> list[ToolCall]:
        """The calls, once the stream has ended. One that it broke off in will not run."""
        return self._blocks.calls()


def _draft(block: Mapping[str, Any]) -> Draft | None:
    if not _is_our_call(block):
        return None
    return Draft(block.get("id") or "", block["name"], whole_arguments=block.get("input"))
