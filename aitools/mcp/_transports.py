"""The SDK's server transports, with safe settings."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import Any

import anyio
from mcp.server import Server
from mcp.server.stdio import stdio_server
from mcp.server.transport_security import TransportSecuritySettings
from starlette.applications import Starlette

_LOOPBACK = ("127.0.0.1", "localhost", "[::1]")


class _LineWriter(anyio.AsyncFile[str]):
    """For a line-buffered file. Skipping `flush` saves each message a second trip to a thread."""

    async def flush(self) -> None:
        pass


async def serve_stdio(server: Server[Any]) -> None:
    """Serve on standard input and output, until the client closes the connection.

    From here on, whatever else the process or its children print goes to standard error, so a
    tool's `print` cannot break the protocol.

    Args:
        server: From `create_server`.
    """
    with open(os.dup(1), "w", buffering=1, encoding="utf-8", newline="\n") as wire:
        os.dup2(2, 1)
        async with stdio_server(stdout=_LineWriter(wire)) as (reading, writing):
            with redirect_stdout(sys.stderr):
                await server.run(reading, writing, server.create_initialization_options())


def http_app(
    server: Server[Any], *, stateless: bool = False, allowed_hosts: Sequence[str] = ()
) -> Starlette:
    """An ASGI application that serves Streamable HTTP at `/mcp`. It has no authentication.

    Args:
        server: From `create_server`.
        stateless: Keep no sessions, so that several workers can share the clients. Give their
            servers one `request_state_security` too.
        allowed_hosts: Host names to answer to, beside the loopback ones. A request for any other
            is refused, against DNS rebinding.
    """
    hosts = []
    for host in (*_LOOPBACK, *allowed_hosts):
        hosts += [host, f"{host}:*"]  # without a port, and with any
    origins = [f"{scheme}://{host}" for host in hosts for scheme in ("http", "https")]
    security = TransportSecuritySettings(
        enable_dns_rebinding_protection=True, allowed_hosts=hosts, allowed_origins=origins
    )
    return server.streamable_http_app(stateless_http=stateless, transport_security=security)
