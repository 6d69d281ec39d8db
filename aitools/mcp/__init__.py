"""A registry as an MCP server, and an MCP server's tools as a registry.

`create_server` makes the server, and `serve_stdio` or `http_app` puts it on a transport.
`connect` and `remote_tools` go the other way. All need the package `mcp`. To add tools to a
FastMCP server, see `aitools.mcp.fastmcp`.
"""

from aitools._tools.hosting import requires

with requires("mcp>=2.3"):
    from ._client import remote_tools
    from ._connect import connect
    from ._server import create_server
    from ._transports import http_app, serve_stdio

__all__ = ["connect", "create_server", "http_app", "remote_tools", "serve_stdio"]

# Tracebacks and help() then name the place to import from.
for _name in __all__:
    globals()[_name].__module__ = __name__
