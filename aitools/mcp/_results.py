"""Tools and results in MCP's shapes."""

from __future__ import annotations

import logging
from functools import cached_property
from typing import Any

from mcp import types

from aitools import AIFunction, DataContent, Schema, ToolResult, UriContent
from aitools._results import media

# With any other keyword, an object's schema might not allow the empty object.
_PLAIN_OBJECT_KEYWORDS = {
    "type",
    "properties",
    "required",
    "additionalProperties",
    "propertyNames",
    "description",
    "title",
    "$defs",
    "$schema",
}


class ServedTool:
    """One tool as clients see it.

    Older clients take only objects as structured content, so anything else goes under `result`.
    A client also refuses a result that does not fit the output schema. So that schema allows an
    empty object too, which is what a result gets that fits only as text.
    """

    def __init__(self, tool: AIFunction[..., Any]) -> None:
        self.tool = tool
        self._schema: Schema | None = None
        if not tool.options.marshal_result:
            self._schema = tool.return_json_schema
        self._is_wrapped = self._schema is not None and not _is_plain_object(self._schema)

    @cached_property
    def definition(self) -> types.Tool:
        """The tool's entry in the server's list."""
        tool = self.tool
        hints = None
        if (tool.read_only, tool.destructive, tool.idempotent) != (None, None, None):
            hints = types.ToolAnnotations(
                read_only_hint=tool.read_only,
                destructive_hint=tool.destructive,
                idempotent_hint=tool.idempotent,
            )
        return types.Tool(
            name=tool.name,
            description=tool.description or None,
            input_schema={"type": "object", **tool.json_schema},
            output_schema=self._output_schema(),
            annotations=hints,
        )

    def _output_schema(self) -> Schema | None:
        if self._schema is None:
            return None
        schema = dict(self._schema)
        if self._is_wrapped:
            root: Schema = {key: schema.pop(key) for key in ("$schema", "$defs") if key in schema}
            return {"type": "object", "properties": {"result": schema}, **root}
        if required := schema.pop("required", None):
            schema["anyOf"] = [{"required": required}, {"maxProperties": 0}]
        return schema

    @cached_property
    def _validator(self) -> Any:
        from jsonschema import Draft202012Validator
        from referencing import Registry

        # The empty registry keeps it from fetching a remote reference.
        return Draft202012Validator(self._schema or {}, registry=Registry())

    def answer(self, result: ToolResult) -> types.CallToolResult:
        """A result in MCP's form. An artifact is left out, since it is for this process alone."""
        content = media.blocks(result, _text, _data, _link) or [_text(result.text)]
        if result.is_error or self._schema is None:
            return types.CallToolResult(content=content, is_error=result.is_error)
        return types.CallToolResult(content=content, structured_content=self._structured(result))

    def _structured(self, result: ToolResult) -> Any:
        if result.content:
            return {}
        value = result.value if result.is_json else result.text
        if not (self.tool.surely_fits_return_schema(value) or self._validator.is_valid(value)):
            logging.getLogger("aitools").error(
                "The result of %r does not fit its annotation; sent as text", result.name
            )
            return {}
        if self._is_wrapped:
            return {"result": value}
        return value


def _is_plain_object(schema: Schema) -> bool:
    return schema.get("type") == "object" and schema.keys() <= _PLAIN_OBJECT_KEYWORDS


def _text(text: str) -> Any:
    return types.TextContent(text=text)


def _data(item: DataContent, media_type: str) -> Any:
    data = media.base64_of(item)
    if media_type.startswith("image/"):
        return types.ImageContent(data=data, mime_type=media_type)
    if media_type.startswith("audio/"):
        return types.AudioContent(data=data, mime_type=media_type)
    blob = types.BlobResourceContents(uri="urn:aitools:result", blob=data, mime_type=media_type)
    return types.EmbeddedResource(resource=blob)


def _link(item: UriContent, media_type: str) -> Any:
    name = item.uri.rstrip("/").rpartition("/")[2]
    return types.ResourceLink(name=name, uri=item.uri, mime_type=media_type)
