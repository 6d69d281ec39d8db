"""MCP's content blocks, and the helpers that the SDK and FastMCP have for making them."""

from __future__ import annotations

import base64
import json
import re
from operator import methodcaller
from typing import Any

from ..._core.content import AIContent, DataContent, TextContent, UriContent
from ..converters import register


def content_of(block: Any) -> AIContent:
    """One of the SDK's `ContentBlock`s as content."""
    item = block.resource if block.type == "resource" else block
    if block.type == "text" or (block.type == "resource" and not hasattr(item, "blob")):
        return TextContent(item.text)
    media_type = item.mime_type or ""
    if "/" not in media_type:
        media_type = "application/octet-stream"
    if block.type == "resource_link":
        return UriContent(str(item.uri), media_type)
    try:
        return DataContent(_decoded(base64_in(block)), media_type)
    except ValueError:
        return TextContent(f"[{media_type} that the server did not send as valid base64]")


def base64_in(block: Any) -> str:
    """The data of a block, or an empty string if it has none."""
    if block.type in ("image", "audio"):
        return without_prefix(block.data)
    if block.type == "resource":
        return without_prefix(getattr(block.resource, "blob", ""))
    return ""


def without_prefix(text: str) -> str:
    """The base64 of a data URI; any other text as it is."""
    prefix = re.match(r"data:[^,]{0,200};base64,", text)
    return text[prefix.end() :] if prefix else text


def _decoded(text: str) -> bytes:
    """Base64 in either alphabet, with or without padding and line breaks. Nothing is skipped."""
    data = text.encode("ascii").translate(bytes.maketrans(b"-_", b"+/"), b" \t\r\n").rstrip(b"=")
    return base64.b64decode(data + b"=" * (-len(data) % 4), validate=True)


def _unpacked(result: Any) -> Any:
    """What a FastMCP `ToolResult` holds for the model, without its `meta`."""
    if hasattr(result, "input_required"):
        raise TypeError("it asks the client for input, which only FastMCP's own tools can do")
    texts = [block.text for block in result.content if block.type == "text"]
    data = result.structured_content
    if result.is_error:  # as content, it would read as a success
        return {"is_error": True, "content": texts, "structured_content": data}
    if data is None:
        return result.content or ""
    others = [block for block in result.content if not _repeats(block, data)]
    return [*others, data] if others else data


def _repeats(block: Any, data: Any) -> bool:
    try:
        return bool(block.type == "text" and json.loads(block.text) == data)
    except (ValueError, RecursionError):
        return False


_BLOCKS = ("TextContent", "ImageContent", "AudioContent", "EmbeddedResource", "ResourceLink")

_as_json = methodcaller("model_dump", mode="json", by_alias=True)
register("mcp_types", *_BLOCKS, convert=content_of, gives_media=True, as_json=_as_json)
register("fastmcp.tools.base", "ToolResult", convert=_unpacked, gives_media=True, as_json=_as_json)
for _module in ("mcp.server.mcpserver.utilities.types", "fastmcp.utilities.types"):
    register(_module, "Image", convert=methodcaller("to_image_content"), gives_media=True)
    register(_module, "Audio", convert=methodcaller("to_audio_content"), gives_media=True)
    register(_module, "File", convert=methodcaller("to_resource_content"), gives_media=True)
