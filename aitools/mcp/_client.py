"""A connected server's tools, as local ones."""

from __future__ import annotations

import asyncio
import base64
import hashlib
import re
from collections.abc import Iterable
from typing import Any, Unpack

import msgspec
from mcp import Client, MCPError, types

from .._core.content import AIContent, DataContent, TextContent, UriContent
from .._core.conversion_options import Schema
from .._core.declaration import AIFunctionDeclaration
from .._core.errors import DefinitionError, ToolError
from .._core.progress import Progress
from .._core.tool_options import RegistryKeywords
from .._tools.function import AIFunction
from .._tools.registry import ToolRegistry

_MAX_PAGES = 1000
_PORTABLE_NAME = "[A-Za-z_][A-Za-z0-9_-]{0,63}"
_PORTABLE_KEY = "[A-Za-z0-9_.-]{1,64}"


async def remote_tools(client: Client, **options: Unpack[RegistryKeywords]) -> ToolRegistry:
    """The tools of a connected server, usable while the client stays open.

    Tool and parameter names that some provider would reject are mapped to ones that all accept;
    `additional_properties["mcp_name"]` is the server's. The server validates the arguments.
    """
    listed: dict[str, types.Tool] = {}
    cursor = None
    for _ in range(_MAX_PAGES):
        page = await client.list_tools(cursor=cursor)
        listed |= {tool.name: tool for tool in page.tools}
        if not (cursor := page.next_cursor):
            break
    else:
        raise DefinitionError(f"The server lists more than {_MAX_PAGES} pages of tools.")
    registry = ToolRegistry(**options)
    for remote_name, name in _portable(listed, _PORTABLE_NAME).items():
        registry.add(_local_tool(client, listed[remote_name], name, options))
    return registry


def _portable(names: Iterable[str], pattern: str) -> dict[str, str]:
    """A distinct name that fits the pattern for each name. One that fits already is kept."""
    mapped = {name: name if re.fullmatch(pattern, name) else "" for name in names}
    taken = set(mapped.values())
    for name in sorted(name for name in mapped if not mapped[name]):
        stem = re.sub(r"[^A-Za-z0-9_-]|^(?=[0-9-])", "_", name)
        candidate, digest = stem, name
        while candidate in taken or len(candidate) > 64:
            digest = hashlib.sha256(digest.encode(errors="replace")).hexdigest()
            candidate = f"{stem[:55]}_{digest[:8]}"
        taken.add(candidate)
        mapped[name] = candidate
    return mapped


def _local_tool(client: Client, remote: types.Tool, name: str, options: RegistryKeywords) -> Any:
    schema = dict(remote.input_schema)
    keys = _portable(schema.get("properties", ()), _PORTABLE_KEY)
    remote_keys = {local: key for key, local in keys.items()}
    if keys:
        schema["properties"] = {keys[key]: item for key, item in schema["properties"].items()}
    if "required" in schema:
        schema["required"] = [keys.get(key, key) for key in schema["required"]]
    output = remote.output_schema
    is_wrapped = output is not None and list(output.get("properties", ())) == ["result"]
    home = asyncio.get_running_loop()

    async def call(arguments: dict[str, Any], on_progress: Progress) -> Any:
        async def report(progress: float, total: float | None, message: str | None) -> None:
            on_progress(progress, total, message)

        sent = {remote_keys.get(key, key): value for key, value in arguments.items()}
        pending: Any = client.call_tool(remote.name, sent, progress_callback=report)
        if asyncio.get_running_loop() is not home:  # a sync entry point, on another thread
            pending = asyncio.wrap_future(asyncio.run_coroutine_threadsafe(pending, home))
        try:
            return _value_of(await pending, is_wrapped)
        except MCPError as error:
            if error.code == types.INVALID_PARAMS:
                raise ToolError(error.message) from error
            raise

    hints = remote.annotations or types.ToolAnnotations()
    given_hints: dict[str, Any] = {
        "read_only": hints.read_only_hint,
        "destructive": hints.destructive_hint,
        "idempotent": hints.idempotent_hint,
    }
    result_schema = _unwrapped(output) if output and is_wrapped else output
    properties = {**(options.get("additional_properties") or {}), "mcp_name": remote.name}
    return AIFunction.from_declaration(
        AIFunctionDeclaration(name, remote.description, schema, result_schema),
        call,
        additional_properties=properties,
        **{hint: value for hint, value in given_hints.items() if value is not None},
    )


def _unwrapped(schema: Schema) -> Schema:
    inner = schema["properties"]["result"]
    definitions = {"$defs": schema["$defs"]} if "$defs" in schema else {}
    return inner | definitions if isinstance(inner, dict) else {}


def _value_of(result: types.CallToolResult, is_wrapped: bool) -> Any:
    content = [_content(block) for block in result.content]
    if result.is_error:
        raise ToolError("\n".join(item.describe() for item in content))
    texts = [item.text for item in content if isinstance(item, TextContent)]
    is_all_text = len(texts) == len(content)
    whole = result.structured_content
    if whole is None or (whole == {} and content and texts != ["{}"]):
        return "\n".join(texts) if is_all_text else content
    # If the text has the `result` key too, that key is the tool's own.
    is_wrapped = is_wrapped and list(map(_parsed, texts)) != [whole]
    value = whole.get("result", whole) if is_wrapped else whole
    # Servers repeat structured content as text: whole, or a block for each item.
    if is_all_text and any(
        repeated in ([], [value], value) for repeated in (texts, list(map(_parsed, texts)))
    ):
        return value
    return [*content, value]


def _parsed(text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except (ValueError, RecursionError):
        return text


def _content(block: Any) -> AIContent:
    block = getattr(block, "resource", block)
    if hasattr(block, "text"):
        return TextContent(block.text)
    media_type = block.mime_type if "/" in (block.mime_type or "") else "application/octet-stream"
    if isinstance(block, types.ResourceLink):
        return UriContent(str(block.uri), media_type)
    return DataContent(
        base64.b64decode(block.blob if hasattr(block, "blob") else block.data), media_type
    )
