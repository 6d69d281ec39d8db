"""aitools tools in a FastMCP server, which keeps its resources, prompts and authentication.

`_list_tools` and `_get_tool` are not private: they are the hooks that FastMCP's providers override.
"""

from __future__ import annotations

import hashlib
import json
import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Unpack
from weakref import WeakKeyDictionary

from mcp import MCPError, types

from aitools import AIFunctionDeclaration, BridgeOptions
from aitools._tools.hosting import Bridge, Signals, requires

from ._handlers import Handlers
from ._results import ServedTool

with requires("fastmcp>=4.2"):
    from fastmcp import Context
    from fastmcp.exceptions import FastMCPError, ToolError
    from fastmcp.server.dependencies import get_context
    from fastmcp.server.providers import Provider
    from fastmcp.tools.base import InputRequiredToolResult, Tool, ToolResult
    from fastmcp.utilities.versions import VersionSpec
    from pydantic import PrivateAttr

__all__ = ["provider"]

_SIGNALS = Signals(others=(ToolError,))


def provider(
    registry: Iterable[AIFunctionDeclaration], **options: Unpack[BridgeOptions]
) -> Provider:
    """A registry's tools, for a FastMCP server's `add_provider`.

    They are listed and run as under `create_server`, inside the FastMCP server's authentication,
    middleware and lifespan. FastMCP's `ToolError` passes through to FastMCP. If the server
    has a tool of its own with the same name, that tool wins.

    Set a tool's `title`, `icons` and `_meta` in `provider_options={"mcp": {...}}`. FastMCP's tags
    go in `_meta`, as `{"fastmcp": {"tags": ["admin"]}}`, and the server's rules for tags apply.

    Args:
        registry: A `ToolRegistry`, whose later changes show, or any iterable of tools.
        **options: See `BridgeOptions`. A function gets FastMCP's `Context`.
    """
    return _Provider(Handlers(Bridge(registry, options, _SIGNALS)))


class _Provider(Provider):
    def __init__(self, handlers: Handlers) -> None:
        super().__init__()
        self._handlers = handlers
        self._tools: WeakKeyDictionary[ServedTool, _Tool] = WeakKeyDictionary()

    def _as_tool(self, served: ServedTool) -> _Tool:
        if served not in self._tools:
            self._tools[served] = _Tool(served, self._handlers)
        return self._tools[served]

    async def _list_tools(self) -> Sequence[Tool]:
        with _hiding_errors():
            listed = await self._handlers.listed(_current_context())
        return [self._as_tool(served) for served in listed]

    async def _get_tool(self, name: str, version: VersionSpec | None = None) -> Tool | None:
        if version is not None and not version.matches(None):
            return None
        with _hiding_errors():
            served = await self._handlers.visible_tool(name, _current_context())
        return None if served is None else self._as_tool(served)

    async def get_tasks(self) -> Sequence[Any]:
        """No tool is a background task. The inherited method would list them outside a request."""
        return []


class _Tool(Tool):
    _handlers: Handlers = PrivateAttr()
    _registered_name: str = PrivateAttr()  # FastMCP changes `name` under a namespace

    def __init__(self, served: ServedTool, handlers: Handlers) -> None:
        definition = served.definition
        meta = definition.meta or {}
        super().__init__(
            name=definition.name,
            title=definition.title,
            description=definition.description,
            parameters=definition.input_schema,
            output_schema=definition.output_schema,
            annotations=definition.annotations,
            icons=definition.icons,
            meta=definition.meta,
            tags=meta.get("fastmcp", {}).get("tags", ()),
        )
        self._handlers = handlers
        self._registered_name = definition.name

    async def run(self, arguments: dict[str, Any]) -> ToolResult:
        context = get_context()
        params = types.CallToolRequestParams(name=self._registered_name, arguments=arguments)
        request: Any = context.request_context  # it has the attributes of the SDK's request
        label = _label_for_call(request, self.name, arguments)
        asked_about, _, state = (context.request_state or "").partition(":")
        if asked_about == label:
            params.request_state = state
            params.input_responses = context.input_responses
        with _hiding_errors():
            answer = await self._handlers.call_tool(params, request, context)
        if isinstance(answer, types.InputRequiredResult):
            answer.request_state = f"{label}:{answer.request_state}"
            return InputRequiredToolResult(answer)
        return ToolResult.from_mcp_result(answer)


def _current_context() -> Context | None:
    """None outside a request, as when the server's own code calls `get_tool`."""
    try:
        return get_context()
    except RuntimeError:
        return None


def _label_for_call(request: Any, name: str, arguments: dict[str, Any]) -> str:
    """A label that tells this call from the request's other calls, and is the same in each round.

    One request can make several calls, as when a FastMCP tool calls other tools. The request state
    starts with the label of the call that the user was asked about, and the answer counts only for
    that call. Equal calls are numbered across all providers, so one answer never runs two.
    """
    text = json.dumps([name, arguments], sort_keys=True, default=repr)
    digest = hashlib.sha256(text.encode()).hexdigest()
    if request is None:
        return digest
    counts = vars(request).setdefault("_aitools_call_counts", Counter())
    counts[digest] += 1
    return f"{digest}-{counts[digest]}"


@contextmanager
def _hiding_errors() -> Iterator[None]:
    """Keep an error in the user's `context`, `services` or `ledger` function from the client.

    By default FastMCP sends the message of any exception.
    """
    try:
        yield
    except (FastMCPError, MCPError):  # these are written for the client
        raise
    except Exception as error:
        logging.getLogger("aitools").exception("A request to the FastMCP provider failed")
        raise ToolError("The tool failed with an internal error.") from error
