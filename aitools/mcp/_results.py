"""Tools and results in MCP's shapes."""

from __future__ import annotations

from typing import Any

from mcp import types

from .._core.content import DataContent, UriContent
from .._core.conversion_options import Schema
from .._core.lazy import cached_property
from .._core.logs import log_error
from .._core.results import ToolResult
from .._results import media as _media
from .._tools.function import AIFunction


class Published:
    """One tool as clients see it.

    Older clients take only objects as structured content, so anything else goes under `result`.
    A client also refuses a result that does not fit the output schema. So that schema allows an
    empty object too, which is what a result gets that fits only as text.
    """

    def __init__(self, tool: AIFunction[..., Any]) -> None:
        self.tool = tool
        self._schema = None if tool.options.marshal_result else tool.return_json_schema
        self._is_wrapped = self._schema is not None and (
            self._schema.get("type") != "object" or not self._schema.keys() <= _PLAIN_OBJECT
        )

    @cached_property
    def definition(self) -> types.Tool:
        tool = self.tool
        hints: dict[str, Any] = {
            f"{name}_hint": value
            for name in ("read_only", "destructive", "idempotent")
            if (value := getattr(tool, name)) is not None
        }
        return types.Tool(
            name=tool.name,
            description=tool.description or None,
            input_schema={"type": "object", **tool.json_schema},
            output_schema=self._output_schema(),
            annotations=types.ToolAnnotations(**hints) if hints else None,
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
        content = _media.blocks(result, _text, _data, _link) or [_text(result.text)]
        if result.is_error or self._schema is None:
            return types.CallToolResult(content=content, is_error=result.is_error)
        if result.content:
            return types.CallToolResult(content=content, structured_content={})
        value = result.value if result.is_json else result.text
        if self.tool.surely_fits_return_schema(value) or self._validator.is_valid(value):
            structured = {"result": value} if self._is_wrapped else value
        else:
            structured = {}
            log_error(f"The result of {result.name!r} does not fit its annotation; sent as text")
        return types.CallToolResult(content=content, structured_content=structured)


_PLAIN_OBJECT = {
    *("type", "properties", "required", "additionalProperties", "propertyNames"),
    *("description", "title", "$defs", "$schema"),
}


def _text(text: str) -> Any:
    return types.TextContent(text=text)


def _data(item: DataContent, media_type: str) -> Any:
    data = _media.base64_of(item)
    if media_type.startswith("image/"):
        return types.ImageContent(data=data, mime_type=media_type)
    if media_type.startswith("audio/"):
        return types.AudioContent(data=data, mime_type=media_type)
    blob = types.BlobResourceContents(uri="urn:aitools:result", blob=data, mime_type=media_type)
    return types.EmbeddedResource(resource=blob)


def _link(item: UriContent, media_type: str) -> Any:
    name = item.uri.rstrip("/").rpartition("/")[2]
    return types.ResourceLink(name=name, uri=item.uri, mime_type=media_type)
