"""A registry as an MCP server, and an MCP server's tools as a registry."""

from .._tools.hosting import requires

with requires("mcp>=2.4"):
    from ._client import remote_tools
    from ._server import create_server
    from ._transports import http_app, serve_stdio

__all__ = ["create_server", "http_app", "remote_tools", "serve_stdio"]
