"""The same tools as local functions, on an MCP server, and as an OpenAPI document.

Each notes what it does in a file, so that a test sees what ran in any process.
"""

import sys
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import httpx

from aitools import AIFunction, FromContext, ToolRegistry, openapi
from aitools.mcp import connect

ROWS = [f"row {n}" for n in range(2000)]
USER = "ann"


def functions(log):
    def note(event):
        with log.open("a") as file:
            file.write(f"{event}\n")

    def track(order: int, user: str) -> str:
        """Say where a parcel is."""
        note(f"track {order} for {user}")
        return f"tracked for {user}"

    def refund(cents: int, user: str) -> str:
        """Pay money back."""
        note(f"refund {cents} for {user}")
        return f"refunded {cents}"

    def wipe() -> str:
        """Erase the records."""
        note("wipe")
        return "wiped"

    def drop() -> str:
        """Erase the tables."""
        note("drop")
        return "dropped"

    def export() -> list[str]:
        """Give all rows."""
        return ROWS

    def stall() -> str:
        """Take a while."""
        time.sleep(0.5)
        return "finished"

    return {tool.__name__: tool for tool in (track, refund, wipe, drop, export, stall)}


@contextmanager
def local(log):
    """`user` comes from the call's context."""

    def bind(parameter):
        return FromContext() if parameter.name == "user" else None

    yield ToolRegistry(
        AIFunction(function, configure_parameter_binding=bind)
        for function in functions(log).values()
    )


@contextmanager
def remote(log):
    """On the official SDK's server, over stdio."""
    command = {"command": sys.executable, "args": ["-m", "tests.together.shop", str(log)]}
    with connect({"mcpServers": {"s": command | {"cwd": str(Path(__file__).parents[2])}}}) as tools:
        yield _with_fixed_user(AIFunction(tool, name=tool.name[2:]) for tool in tools)


@contextmanager
def rest(log):
    local_tools = ToolRegistry(functions(log).values())

    def handle(request):
        value = local_tools[request.url.path[1:]].invoke(dict(request.url.params))
        return httpx.Response(200, json=value)

    def operation(tool):
        parameters = [
            {"name": name, "in": "query", "schema": schema, "required": True}
            for name, schema in tool.json_schema["properties"].items()
        ]
        return {"operationId": tool.name, "summary": tool.description, "parameters": parameters}

    paths = {f"/{tool.name}": {"post": operation(tool)} for tool in local_tools}
    with httpx.Client(transport=httpx.MockTransport(handle), base_url="http://api.test") as client:
        yield _with_fixed_user(openapi.tools({"openapi": "3.1.0", "paths": paths}, client))


def _with_fixed_user(tools):
    """A tool that has only a schema gets `user` as a fixed argument."""
    return ToolRegistry(
        partial(tool, user=USER) if "user" in tool.json_schema.get("properties", ()) else tool
        for tool in tools
    )


SOURCES = [local, remote, rest]

if __name__ == "__main__":
    from mcp.server import MCPServer

    server = MCPServer("shop")
    for function in functions(Path(sys.argv[1])).values():
        server.add_tool(function)
    server.run()
