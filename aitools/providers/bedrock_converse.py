"""Amazon Bedrock's Converse API."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any

from .._core.calls import ToolCall
from .._core.content import DataContent, UriContent
from .._core.conversion_options import Schema
from .._core.declaration import AIFunctionDeclaration
from .._core.errors import DefinitionError
from .._core.results import ToolResult
from .._results import media as _media
from ._assembly import Assembly, Ending
from ._joining import as_text
from ._listing import Definition, Lister, drop_repeated_cache_marks
from ._partial_call import PartialCall
from ._reading import are_ordinary, fields, not_a_response, provider_id, unknown_event
from ._stream import BaseStream
from ._strict import ANTHROPIC

__all__ = ["Stream", "calls", "messages", "tools"]

# Any other reason, such as "guardrail_intervened", is a failure.
_ENDINGS: dict[object, Ending] = {
    **dict.fromkeys(["tool_use", "end_turn", "stop_sequence"], "success"),
    **dict.fromkeys(["max_tokens", "model_context_window_exceeded"], "limit"),
    "malformed_tool_use": "malformed",
}
_OTHER_EVENTS = frozenset(["messageStart", "contentBlockStop", "messageStop", "metadata"])
_OFFICE = "application/vnd.openxmlformats-officedocument."
# For each media type, the kind of block that carries it, and Bedrock's name for the format.
_FORMATS = {
    "image/png": ("image", "png"),
    "image/jpeg": ("image", "jpeg"),
    "image/gif": ("image", "gif"),
    "image/webp": ("image", "webp"),
    "video/mp4": ("video", "mp4"),
    "video/webm": ("video", "webm"),
    "video/mpeg": ("video", "mpeg"),
    "video/quicktime": ("video", "mov"),
    _media.PDF: ("document", "pdf"),
    "text/plain": ("document", "txt"),
    "text/csv": ("document", "csv"),
    "text/html": ("document", "html"),
    "text/markdown": ("document", "md"),
    "application/msword": ("document", "doc"),
    "application/vnd.ms-excel": ("document", "xls"),
    _OFFICE + "wordprocessingml.document": ("document", "docx"),
    _OFFICE + "spreadsheetml.sheet": ("document", "xlsx"),
}


def _definition(heading: Definition, schema: Schema, is_strict: bool) -> Definition:
    heading["inputSchema"] = {"json": schema}
    if is_strict:
        heading["strict"] = True
    return {"toolSpec": heading}


_LISTER = Lister("bedrock_converse", "Bedrock", _definition, ANTHROPIC)


def tools(registry: Iterable[AIFunctionDeclaration], strict: bool = False) -> Any:
    """Describe tools for a request to Bedrock.

    Args:
        registry: A `ToolRegistry`, or any iterable of tools.
        strict: Write the schemas in the subset that strict mode accepts. A tool that cannot be
            written in it is sent non-strict, and so is any tool that would exceed the limits on the
            strict tools of one request.

    Returns:
        The value for `toolConfig=` in `converse`. It is a fresh copy, which you may change.

    Raises:
        DefinitionError: If Bedrock would reject a name, two tools have the same name, or there are
            no tools.
    """
    definitions = _LISTER.definitions(registry, strict)
    if not definitions:
        raise DefinitionError("Bedrock rejects an empty list of tools. Leave toolConfig out.")
    drop_repeated_cache_marks(definitions, "cachePoint")
    entries = []
    for definition in definitions:
        entries.append(definition)
        if "cachePoint" in definition:  # Bedrock takes it as an entry of its own
            entries.append({"cachePoint": definition.pop("cachePoint")})
    return {"tools": entries}


def calls(response: object) -> list[ToolCall]:
    """Read the calls to your tools in a response.

    Calls to server tools are left out.

    Args:
        response: The dict that `converse` returned.

    Returns:
        The calls in order, to pass to `ToolRegistry.dispatch`. A call that is unfinished, or that
        is part of a failed response, has `is_cut_off` set and will not run.

    Raises:
        MalformedCall: If the response reports a malformed call, and holds no call.
        TypeError: If `response` is anything else, such as a streamed event.
    """
    reply = fields(response)
    output = reply.get("output")
    if type(output) is not dict or not ("message" in output or "stopReason" in reply):
        raise not_a_response("Converse response", reply)
    content = fields(output.get("message")).get("content") or ()
    found = []
    for block in content:
        if use := _our_tool_use(block):
            found.append(
                ToolCall(use.get("toolUseId", ""), use.get("name", ""), use.get("input") or {})
            )
    reason = reply.get("stopReason") or "end_turn"
    if _ENDINGS.get(reason) == "success" and are_ordinary(found):
        return found
    assembly = Assembly()
    for index, block in enumerate(content):
        if use := _our_tool_use(block):
            draft = assembly.locate(index, use.get("toolUseId"), use.get("name"))
            assembly.finish(draft, use.get("name"), use.get("input"))
        else:
            assembly.skip(index)
    assembly.end(_ENDINGS.get(reason, "failure"), reason)
    return assembly.calls()


def _our_tool_use(block: Mapping[str, Any]) -> Any:
    use = block.get("toolUse")
    if use and use.get("type") != "server_tool_use":
        return use
    return None


def messages(results: Iterable[ToolResult]) -> list[Any]:
    """Convert a turn's results to the message that answers its calls.

    Args:
        results: All the results of the turn, as `ToolRegistry.dispatch` returns them.

    Returns:
        The messages to append after the assistant's message: one user message with a `toolResult`
        block for each result, or none if there are no results.
    """
    blocks = []
    for result in results:
        if result.content:
            content = _media.blocks(result, _text_block, _data_block, _link_block)
        else:
            content = [{"text": _media.visible(result.text)}]
        answer = {"toolUseId": provider_id(result.call_id), "content": content}
        # Only when needed, since some models reject the key.
        if result.status != "ok":
            answer["status"] = "error"
        blocks.append({"toolResult": answer})
    if not blocks:
        return []
    return [{"role": "user", "content": blocks}]


def _text_block(text: str) -> Any:
    return {"text": text}


def _media_block(media_type: str, source: dict[str, Any]) -> Any:
    if media_type not in _FORMATS:
        return None
    kind, format_name = _FORMATS[media_type]
    block = {"format": format_name, "source": source}
    if kind == "document":
        # A document's name must be unique in the conversation, and the model reads it.
        block["name"] = f"document-{os.urandom(6).hex()}"
    return {kind: block}


def _data_block(item: DataContent, media_type: str) -> Any:
    return _media_block(media_type, {"bytes": item.data})


def _link_block(item: UriContent, media_type: str) -> Any:
    if not item.uri.startswith("s3://"):
        return None
    return _media_block(media_type, {"s3Location": {"uri": item.uri}})


class Stream(BaseStream):
    """Collects the tool calls of one streamed response.

    Pass every event to `feed`, and call `calls()` when the stream has ended. Use a new `Stream` for
    each response.
    """

    def feed(self, event: Mapping[str, Any]) -> list[PartialCall]:
        """Read the next event of the stream.

        Args:
            event: An item of `converse_stream(...)["stream"]`.

        Returns:
            A `PartialCall` for each call that the event changed. These are for display only.

        Raises:
            TypeError: If the event is not from the Converse API.
        """
        data, assembly = fields(event), self._assembly
        if delta := data.get("contentBlockDelta"):
            index = delta.get("contentBlockIndex", 0)
            if use := delta["delta"].get("toolUse"):
                return assembly.add_text(index, as_text(use.get("input")))
            assembly.skip_text(index)  # a block of text has no event for its start
        elif start := data.get("contentBlockStart"):
            index = start.get("contentBlockIndex", 0)
            if use := _our_tool_use(start["start"]):
                return assembly.add(
                    index, use.get("toolUseId"), use.get("name"), use.get("input") or ""
                )
            assembly.skip(index)
        elif stop := data.get("contentBlockStop"):
            return assembly.close(assembly.draft_at(stop.get("contentBlockIndex", 0)))
        elif end := data.get("messageStop"):
            if reason := end.get("stopReason"):
                return assembly.end(_ENDINGS.get(reason, "failure"), reason)
        elif _OTHER_EVENTS.isdisjoint(data):
            if not any(str(key).endswith("Exception") for key in data):
                raise unknown_event("Bedrock's Converse API", data)
            assembly.end("failure")
        return []
