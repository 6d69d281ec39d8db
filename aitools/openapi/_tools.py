"""A registry of a document's operations."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from functools import partial
from typing import Any, Unpack

from aitools import AIFunction, DefinitionError, RegistryKeywords, Schema, ToolRegistry

from ._client import HTTPClient, Sender
from ._document import UNREADABLE, Document, Endpoint, log_skipped
from ._names import tool_names
from ._operation import Operation
from ._requests import RequestWriter
from ._responses import with_headers
from ._schemas import Schemas
from ._screening import Screen

_READS: RegistryKeywords = {"read_only": True, "destructive": False, "idempotent": True}
_HINTS: dict[str, RegistryKeywords] = {
    "GET": _READS,
    "HEAD": _READS,
    "OPTIONS": _READS,
    "POST": {"read_only": False, "idempotent": False},  # it may add, change or delete
    "PUT": {"read_only": False, "destructive": True, "idempotent": True},
    "PATCH": {"read_only": False, "destructive": True, "idempotent": False},
    "DELETE": {"read_only": False, "destructive": True, "idempotent": True},
}


def tools(
    document: Mapping[str, Any],
    client: HTTPClient,
    *,
    max_response_bytes: int = 16 * 2**20,
    slashes_in: Collection[str] = (),
    response_headers: Collection[str] = (),
    **options: Unpack[RegistryKeywords],
) -> ToolRegistry:
    """Make a tool of each operation in an OpenAPI 3.0 or 3.1 document.

    A tool is named by its `operationId`, and takes the operation's parameters and its `body`. Its
    hints, such as `read_only`, follow the HTTP method. Its `additional_properties` hold `method`,
    `path`, `operation_id`, `tags` and `deprecated`, for use with `ToolRegistry.filter`.

    Args:
        document: The parsed JSON or YAML. Parts of it are read when a tool is first used, so do not
            change it afterwards.
        client: An httpx client, sync or async, with a `base_url` and any credentials. The model can
            set neither, and no request goes to another address.
        max_response_bytes: The size of the largest response to accept, after decompression.
        slashes_in: The path parameters whose values may hold slashes, which are sent as `%2F`. Many
            servers decode `%2F` before routing, so by default a slash is refused.
        response_headers: The response headers to show to the model, such as `Link` for the next
            page. A result is then `{"headers": ..., "body": ...}`, unless it is media.
        **options: The options of a `ToolRegistry`, such as `timeout` or `requires_approval`.

    Returns:
        A new registry of the tools. An operation that cannot be a tool is left out, with a warning
        on the `aitools` logger.

    Raises:
        DefinitionError: If the document is not OpenAPI 3.0 or 3.1, or has a security scheme that
            cannot be read; or if the client is not an httpx client with a `base_url`.
    """
    if max_response_bytes < 1:
        raise DefinitionError("max_response_bytes must be positive.")
    if isinstance(slashes_in, str):
        slashes_in = [slashes_in]
    if isinstance(response_headers, str):
        response_headers = [response_headers]
    source = Document(document)
    schemas = Schemas(source)
    screen = Screen(schemas)
    sender = Sender(client, source.api_keys(), max_response_bytes, response_headers)
    reserved = {
        place: sender.credentials.reserved(place) for place in ("query", "header", "cookie")
    }
    registry = ToolRegistry(**options)
    own_properties = options.get("additional_properties") or {}
    endpoints = list(source.endpoints())
    for name, endpoint in zip(tool_names(endpoints), endpoints, strict=True):
        try:
            operation = Operation(endpoint, schemas, sender.credentials, reserved, slashes_in)
            properties = {**own_properties, **_properties(endpoint)}
            keywords = _HINTS[endpoint.method] | {"additional_properties": properties}
            # A lazy schema that failed later would break the listing of every tool.
            can_build_lazily = screen.passes(operation.declared_schemas())
            writer = RequestWriter(operation, schemas, sender.credentials)
            handler, async_variant = sender.handlers(operation, writer)
            if async_variant is not None:
                keywords["async_variant"] = async_variant
            tool = AIFunction.from_schema(
                name,
                _description(endpoint),
                operation.json_schema if can_build_lazily else operation.json_schema(),
                handler,
                return_json_schema=partial(_result_schema, operation, bool(response_headers)),
                **keywords,
            )
        except (*UNREADABLE, DefinitionError) as error:
            log_skipped(f"{endpoint.method} {endpoint.path}", error)
        else:
            registry.add(tool)
    return registry


def _result_schema(operation: Operation, shows_headers: bool) -> Schema | None:
    body = operation.return_json_schema()
    return with_headers(body) if shows_headers else body


def _properties(endpoint: Endpoint) -> dict[str, Any]:
    return {
        "method": endpoint.method,
        "path": endpoint.path,
        "operation_id": endpoint.operation.get("operationId"),
        "tags": tuple(endpoint.operation.get("tags") or ()),
        "deprecated": bool(endpoint.operation.get("deprecated")),
    }


def _description(endpoint: Endpoint) -> str:
    text = f"{endpoint.method} {endpoint.path}"
    for holder in (endpoint.operation, endpoint.path_item):
        summary = str(holder.get("summary") or "").strip()
        details = str(holder.get("description") or "").strip()
        if summary or details:
            is_repeated = details.startswith(summary.rstrip("."))
            text = details if details and is_repeated else f"{summary}\n\n{details}".strip()
            break
    return f"Deprecated. {text}" if endpoint.operation.get("deprecated") else text
