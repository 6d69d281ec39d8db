"""The tools of a client that the caller has connected."""

from __future__ import annotations

from typing import Any, Protocol, Unpack

from mcp import ClientSession, MCPError, types
from pydantic import ValidationError

from aitools import DefinitionError, RegistryKeywords, ToolError, ToolRegistry
from aitools._tools.names import TOOL_NAME, portable_names

from ._caller import IS_CLOSED, Caller
from ._remote_tool import local_tool
from ._requests import Report, call_tool, list_tools


class HasSession(Protocol):
    """The SDK's `Client`, or FastMCP's."""

    @property
    def session(self) -> ClientSession: ...


async def remote_tools(
    client: HasSession | ClientSession, **options: Unpack[RegistryKeywords]
) -> ToolRegistry:
    """The tools of a connected server, as a registry. They work while the client stays open.

    Use this if you set up the client yourself, as for OAuth or elicitation. Otherwise use
    `connect`.

    Tool and parameter names that some provider would reject are changed to names that all accept.
    `additional_properties["mcp_name"]` is the tool's original name. A tool whose schema cannot be
    used is skipped and logged.

    Args:
        client: The official SDK's `Client` or `ClientSession`, or FastMCP's `Client`, already
            connected.
        **options: As for `ToolRegistry`, such as `timeout` or `requires_approval`. They win
            over the server's hints.

    Raises:
        DefinitionError: If the client refuses the server's list as not valid MCP.
    """

    def session() -> ClientSession:
        return client if isinstance(client, ClientSession) else client.session

    async def send(name: str, arguments: dict[str, Any], report: Report) -> types.CallToolResult:
        try:
            connected = session()
        except (RuntimeError, MCPError) as error:
            raise ToolError(IS_CLOSED) from error
        return await call_tool(connected, name, arguments, report)

    registry = ToolRegistry(**options)
    properties = dict(options.get("additional_properties") or {})
    caller = Caller(send)
    try:
        listed = await list_tools(session())
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"]))
        raise DefinitionError(
            f"The server's list of tools is not valid MCP at {place}: {fault['msg']}. The client "
            "refuses the whole list for that; aitools.mcp.connect skips only an invalid tool."
        ) from error
    names = portable_names([remote.name for remote in listed], TOOL_NAME)
    for remote in listed:
        if tool := local_tool(remote, names[remote.name], caller, properties):
            registry.add(tool)
    return registry
