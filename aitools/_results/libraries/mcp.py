"""MCP's content blocks, and the helpers that the SDK and FastMCP have for making them."""

from __future__ import annotations

import base64
import json
import re
import sys
from operator import methodcaller
from typing import Any

from ..._core.content import AIContent, DataContent, TextContent, UriContent
from ..._core.errors import ToolError
from ..._core.results import WithArtifact
from ..converters import register

ONLY_FOR_THE_USER = "The tool ran. What it returned is for the user, and is not shown to you."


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


def is_for_model(block: Any) -> bool:
    """Whether a block's `audience` lets the model read it."""
    audience = block.annotations and block.annotations.audience
    return not audience or "assistant" in audience


def in_own_terms(value: Any) -> Any:
    """What a tool that was written for an MCP server returned, as an aitools tool would say it.

    As for a remote tool, an error result raises `ToolError`, and blocks that are only for the user
    become the artifact. Any other value is returned as it is.
    """
    mcp_types, fastmcp = sys.modules.get("mcp_types"), sys.modules.get("fastmcp.tools.base")
    if mcp_types is None:
        return value
    # A request for input is left to the converter, which refuses it.
    is_result = fastmcp is not None and isinstance(value, fastmcp.ToolResult)
    if is_result and not hasattr(value, "input_required"):
        if value.is_error:
            raise ToolError(_error_text(value))
        value = _unpacked(value)
    blocks = tuple(getattr(mcp_types, name) for name in _BLOCKS)
    for_model, for_user = [], []
    for item in value if type(value) in (list, tuple) else [value]:
        if isinstance(item, blocks) and not is_for_model(item):
            for_user.append(content_of(item))
        else:
            for_model.append(item)
    return WithArtifact(for_model or ONLY_FOR_THE_USER, for_user) if for_user else value


def _content_for_model(block: Any) -> AIContent:
    """Withhold a block for the user in a generator, where `in_own_terms` cannot look."""
    return content_of(block) if is_for_model(block) else TextContent(ONLY_FOR_THE_USER)


def _error_text(result: Any) -> str:
    lines = []
    for part in _parts(result):
        if part is result.structured_content:
            lines.append(json.dumps(part, ensure_ascii=False))
        elif is_for_model(part):
            lines.append(content_of(part).describe())
    return "\n".join(lines) or "The tool reported an error."


def _unpacked(result: Any) -> Any:
    """What a FastMCP `ToolResult` holds, without its `meta`."""
    if hasattr(result, "input_required"):
        raise TypeError("it asks the client for input, which only FastMCP's own tools can do")
    if result.is_error:  # from a generator. As content, it would read as a success
        return {"is_error": True, "content": _error_text(result)}
    parts = _parts(result)
    is_only_data = len(parts) == 1 and parts[0] is result.structured_content
    return parts[0] if is_only_data else parts or ""


def _parts(result: Any) -> list[Any]:
    """A FastMCP result's blocks, then its structured data in place of any that repeat it."""
    data = result.structured_content
    if data is None:
        return list(result.content)
    repeating = [block for block in result.content if _repeats(block, data)]
    if not all(map(is_for_model, repeating)):  # so the data is for the user too
        return list(result.content)
    return [*(block for block in result.content if block not in repeating), data]


def _repeats(block: Any, data: Any) -> bool:
    try:
        return bool(block.type == "text" and json.loads(block.text) == data)
    except (ValueError, RecursionError):
        return False


_BLOCKS = ("TextContent", "ImageContent", "AudioContent", "EmbeddedResource", "ResourceLink")

_as_json = methodcaller("model_dump", mode="json", by_alias=True)
register("mcp_types", *_BLOCKS, convert=_content_for_model, gives_media=True, as_json=_as_json)
register("fastmcp.tools.base", "ToolResult", convert=_unpacked, gives_media=True, as_json=_as_json)
for _module in ("mcp.server.mcpserver.utilities.types", "fastmcp.utilities.types"):
    register(_module, "Image", convert=methodcaller("to_image_content"), gives_media=True)
    register(_module, "Audio", convert=methodcaller("to_audio_content"), gives_media=True)
    register(_module, "File", convert=methodcaller("to_resource_content"), gives_media=True)
