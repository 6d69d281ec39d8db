"""A registry behind the official SDK's low-level server."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import AbstractAsyncContextManager
from typing import Any, Unpack

from mcp import UrlElicitationRequiredError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.request_state import RequestStateBoundary, RequestStateSecurity

from aitools import AIFunctionDeclaration, BridgeOptions
from aitools._tools.hosting import Bridge, Signals, well_formed

from ._handlers import Handlers

_SIGNALS = Signals(pauses=(UrlElicitationRequiredError,))


def create_server(
    registry: Iterable[AIFunctionDeclaration],
    name: str = "aitools",
    *,
    version: str = "",
    instructions: str | None = None,
    lifespan: Callable[[Server[Any]], AbstractAsyncContextManager[Any]] | None = None,
    request_state_security: RequestStateSecurity | None = None,
    **options: Unpack[BridgeOptions],
) -> Server[Any]:
    """The SDK's low-level `Server` for a registry. Give it to `serve_stdio` or `http_app`.

    A tool that needs approval asks `approve`, else the client's user, else does not run. One
    client's calls overlap only if their tools have `read_only=True` or `sequential=False`.

    Args:
        registry: A `ToolRegistry`, whose later changes show, or any iterable of tools.
        name: The server's name, for clients.
        version: The server's version, for clients.
        instructions: What clients may tell their model about the server.
        lifespan: Gets the server, and returns an async context manager that stays open while the
            server runs. Its value is each request's `lifespan_context`.
        request_state_security: How a call that waits for its user's answer is sealed while the
            client holds it. The default is a key that only this process has. Several workers
            need the same `RequestStateSecurity(keys=[secret])`.
        **options: See `BridgeOptions`. A function gets the SDK's `ServerRequestContext`.
    """
    handlers = Handlers(Bridge(registry, options, _SIGNALS))

    async def list_tools(request: ServerRequestContext[Any], params: Any) -> types.ListToolsResult:
        return types.ListToolsResult(
            tools=[tool.definition for tool in await handlers.listed(request)]
        )

    async def call_tool(
        request: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        return await handlers.call_tool(params, request, host_context=request)

    server: Server[Any] = Server(
        well_formed(name),
        version=version,
        instructions=instructions and well_formed(instructions),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        get_tool_input_schema=handlers.input_schema,
    )
    if lifespan is not None:
        server.lifespan = lifespan
    security = request_state_security or RequestStateSecurity.ephemeral()
    server.middleware.append(RequestStateBoundary(security, default_audience=server.name))
    return server
