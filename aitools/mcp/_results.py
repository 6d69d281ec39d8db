"""Tools and results in MCP's shapes."""

from __future__ import annotations

import json
import logging
from contextlib import suppress
from functools import cached_property
from typing import Any

import msgspec
from mcp import types

from aitools import AIFunction, DataContent, ToolResult, UriContent
from aitools._results import media
from aitools._tools.hosting import well_formed

from ._output_schema import UNVALIDATED_KEY, OutputSchema

_FILE_URI = "urn:aitools:result"


class ServedTool:
    """One tool as clients see it.

    All text that leaves here is made valid Unicode. The SDK cannot write half a surrogate pair, as
    in a file name that is not UTF-8, and its connection would end.
    """

    def __init__(self, tool: AIFunction[..., Any]) -> None:
        self.tool = tool
        schema = None if tool.options.marshal_result else tool.return_json_schema
        self._output = None if schema is None else OutputSchema(schema)
        self._is_remote = "mcp_name" in tool.additional_properties

    @cached_property
    def definition(self) -> types.Tool:
        """The tool's entry in the server's list."""
        tool = self.tool
        options = tool.options_for("mcp")
        definition = {
            "name": tool.name,
            "description": tool.description_with_examples or None,
            "inputSchema": {"type": "object", **tool.lean_json_schema},
            "outputSchema": None if self._output is None else self._output.as_listed(),
            **options,
        }
        definition["annotations"] = {**_hints(tool), **options.get("annotations", {})} or None
        text = well_formed(json.dumps(definition, ensure_ascii=False))
        return types.Tool.model_validate(json.loads(text))

    def answer(self, result: ToolResult) -> types.CallToolResult:
        """A result in MCP's form. An artifact is left out, since it is for this process alone."""
        blocks = media.blocks(result, _text, _data, _link)
        text = well_formed(result.text)
        content = blocks or [_text(text)]
        if result.is_error:
            return types.CallToolResult(content=content, is_error=True)
        if self._output is not None:
            structured = self._structured(self._output, result, text, blocks)
            return types.CallToolResult(content=content, structured_content=structured)
        # A remote tool's value is an object only if its server sent it as structured content.
        is_structured = self._is_remote and result.is_json and not result.is_shortened
        if is_structured and isinstance(result.value, dict):
            return types.CallToolResult(content=content, structured_content=result.value)
        return types.CallToolResult(content=content)

    def _structured(
        self, output: OutputSchema, result: ToolResult, text: str, blocks: list[Any]
    ) -> Any:
        """The structured content of a tool that has an output schema."""
        if result.is_shortened:  # a page does not fit the schema, and `value` is the whole result
            return {UNVALIDATED_KEY: _page_of(text)}
        value = result.value if result.is_json and not blocks else text
        if self.tool.surely_fits_return_schema(value) or output.allows(value):
            return output.structured(value)
        if not result.is_json and not blocks:
            with suppress(ValueError, RecursionError):  # middleware may have edited JSON as text
                value = msgspec.json.decode(text)
                if output.allows(value):
                    return output.structured(value)
        if self._is_remote and blocks and blocks[-1].type == "text":
            # Beside other content, a remote tool's structured content is the last block.
            with suppress(ValueError, RecursionError):
                last = msgspec.json.decode(blocks[-1].text)
                if output.allows(last):
                    return output.structured(last)
        logging.getLogger("aitools").error(
            "The result of %r, as the tool or its middleware left it, does not fit its "
            "annotation; it is sent under %r",
            result.name,
            UNVALIDATED_KEY,
        )
        return {UNVALIDATED_KEY: value}


def _page_of(text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except ValueError:  # it has a number that Python cannot hold
        return text


def _hints(tool: AIFunction[..., Any]) -> dict[str, bool]:
    hints = {
        "readOnlyHint": tool.read_only,
        "destructiveHint": tool.destructive,
        "idempotentHint": tool.idempotent,
    }
    return {name: value for name, value in hints.items() if value is not None}


def _text(text: str) -> Any:
    return types.TextContent(text=text)


def _data(item: DataContent, media_type: str) -> Any:
    media_type = well_formed(media_type)
    if media.is_text(media_type) and not media_type.startswith("image/"):
        with suppress(UnicodeDecodeError):  # as a blob, a model would get base64 or nothing
            text = item.data.decode()
            file = types.TextResourceContents(uri=_FILE_URI, text=text, mime_type=media_type)
            return types.EmbeddedResource(resource=file)
    data = media.base64_of(item)
    if media_type.startswith("image/"):
        return types.ImageContent(data=data, mime_type=media_type)
    if media_type.startswith("audio/"):
        return types.AudioContent(data=data, mime_type=media_type)
    blob = types.BlobResourceContents(uri=_FILE_URI, blob=data, mime_type=media_type)
    return types.EmbeddedResource(resource=blob)


def _link(item: UriContent, media_type: str) -> Any:
    uri = well_formed(item.uri)
    name = uri.rstrip("/").rpartition("/")[2]
    return types.ResourceLink(name=name, uri=uri, mime_type=well_formed(media_type))
