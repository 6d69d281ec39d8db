"""One connection to one server, from its start to its end.

`run` connects, lists the tools and then lists them again after each change, until the connection
ends. A connection is never reopened: `_connect.py` makes a new one.

The SDK's session hides HTTP statuses and the end of its stream, so `Connection` watches the
transport too. The SDK sends each HTTP request with the context variables of the call that made it,
which is how a status is matched to its call.

Guarantees:

- `NotDelivered` means that the server did not take the call, so it is safe to send again. If the
  tool may have run, the error is `OutcomeUnknown`.
- `started` gets its result however `run` ends.
- A call that changes the list of tools returns after the new list has come, or after 2 seconds.
- An invalid tool is skipped alone, and a failed listing keeps the earlier tools.
- A library's error message is reported only with the values from the settings masked.
"""

from __future__ import annotations

import asyncio
import logging
import math
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

import anyio
import httpx2
from mcp import Client, MCPError, types
from mcp.client.subscriptions import SubscriptionLost
from mcp.types.methods import validate_server_result
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from aitools import DefinitionError, OutcomeUnknown, ToolError

from ._config import Settings
from ._remote_results import NOT_RUN
from ._remote_tool import log_skipped
from ._requests import Report, call_tool, list_tools
from ._watched_transport import UNREACHABLE, transport

# What servers answer to a session that they no longer have.
_SESSION_IS_GONE = (400, 404)
# Statuses that a server or a proxy gives before any tool runs.
_REFUSED = (401, 403, 404, 405, 413, 429)
_SECONDS_FOR_A_NEW_LIST = 2

_statuses: ContextVar[list[int]] = ContextVar("statuses")
"""The statuses of the HTTP requests that the current call has made."""


class NotDelivered(ToolError):
    """The connection ended, and the server certainly did not take the call."""


class Connection:
    """Connects when `run` is awaited. Call every method on the loop that runs `run`.

    Args:
        timeout: The seconds that starting may take, and each later listing.
        on_list: Gets the server's tools, first and after each change.

    Attributes:
        started: Gives None once calls can be sent, or else the reason why they cannot.
        has_ended: Whether a call needs another connection.
    """

    def __init__(
        self, settings: Settings, timeout: float, on_list: Callable[[list[types.Tool]], None]
    ) -> None:
        self.started: asyncio.Future[str | None] = asyncio.get_running_loop().create_future()
        self.has_ended = False
        self._settings = settings
        self._timeout = timeout
        self._on_list = on_list
        self._client = Client(transport(settings, self), cache=None)
        self._version: str | None = None
        self._last_status: int | None = None
        self._following = anyio.CancelScope()
        # One event for each listing that is still to be made. It is set when that listing ends.
        self._pending_listings: asyncio.Queue[asyncio.Event] = asyncio.Queue()
        self._latest_listing: asyncio.Event | None = None

    async def run(self) -> None:
        """Connect, and follow the list until the connection ends or this is cancelled."""
        reason = "the connection was closed"
        try:
            with anyio.fail_after(self._timeout) as starting:
                async with self._client:
                    self._version = self._client.protocol_version
                    self._on_list(await list_tools(self._client.session))
                    starting.deadline = math.inf
                    self.started.set_result(None)
                    with self._following:
                        await self._follow_list()
        except Exception as error:
            reason = self._describe(error)
        finally:
            self.has_ended = True
            if not self.started.done():
                self.started.set_result(reason)
        if self.started.result() is None:
            self._warn("was lost, and the next call connects again", reason)

    async def call(
        self, name: str, arguments: dict[str, Any], report: Report
    ) -> types.CallToolResult:
        """Raises `ToolError` or `OutcomeUnknown` if there is no result."""
        if self.has_ended:
            raise NotDelivered(f"The connection to the server was lost. {NOT_RUN}")
        statuses: list[int] = []
        _statuses.set(statuses)
        try:
            result = await call_tool(self._client.session, name, arguments, report)
        except (ToolError, OutcomeUnknown) as error:
            status = statuses[0] if statuses else None
            if self.has_ended and status in (UNREACHABLE, *_SESSION_IS_GONE):
                raise NotDelivered(f"The server could not take the call. {NOT_RUN}") from error
            if status in _REFUSED:
                raise ToolError(f"The server refused the call: HTTP {status}\n{NOT_RUN}") from error
            raise
        # If this call has changed the list, the model's next turn should see the new list.
        if self._latest_listing is not None and not self._latest_listing.is_set():
            with anyio.move_on_after(_SECONDS_FOR_A_NEW_LIST):
                await self._latest_listing.wait()
        return result

    # Watching the transport

    def on_message(self, message: types.JSONRPCMessage) -> None:
        if isinstance(message, types.JSONRPCNotification):
            if message.method == "notifications/tools/list_changed":
                self._list_again()
        elif isinstance(message, types.JSONRPCResponse) and self._version is not None:
            _drop_invalid_tools(message.result, self._settings.name, self._version)

    def on_post(self, status: int) -> None:
        self._last_status = status
        _statuses.get([]).append(status)
        if self._version is None:  # still connecting, when a server may refuse the newest protocol
            return
        has_session = self._version not in MODERN_PROTOCOL_VERSIONS
        # After one failure, the SDK's SSE transport sends nothing more.
        is_stuck = self._settings.transport == "sse" and status >= 400
        if status == UNREACHABLE or is_stuck or (has_session and status in _SESSION_IS_GONE):
            self.on_end()

    def on_end(self) -> None:
        # While connecting, calls keep waiting for this connection, and `run` gives them the reason.
        self.has_ended = self.started.done()
        self._following.cancel()

    # Following the list

    def _list_again(self) -> None:
        if self._pending_listings.empty():
            self._latest_listing = asyncio.Event()
            self._pending_listings.put_nowait(self._latest_listing)

    async def _follow_list(self) -> None:
        tools = self._client.server_capabilities.tools
        async with anyio.create_task_group() as tasks:
            if self._version in MODERN_PROTOCOL_VERSIONS and tools and tools.list_changed:
                tasks.start_soon(self._subscribe)
            while True:
                listed = await self._pending_listings.get()
                try:
                    with anyio.fail_after(self._timeout):
                        self._on_list(await list_tools(self._client.session))
                except (MCPError, ValidationError, DefinitionError, TimeoutError) as error:
                    self._warn("keeps its earlier tools", self._describe(error))
                finally:
                    listed.set()
                await anyio.sleep(0.05)  # a server may announce a change at every listing

    async def _subscribe(self) -> None:
        """A server of protocol 2026-07-28 reports changes only to a client that subscribes."""
        pause = 0.5
        while True:
            with suppress(MCPError, SubscriptionLost):
                async with self._client.listen(tools_list_changed=True) as changes:
                    self._list_again()  # for what changed while nobody listened
                    async for _ in changes:  # `on_message` has already asked for a new listing
                        pause = 0.5
            await anyio.sleep(pause)
            pause = min(2 * pause, 60)

    # Messages

    def _warn(self, what: str, reason: str) -> None:
        logging.getLogger("aitools").warning(
            "The MCP server %r %s: %s.", self._settings.name, what, reason
        )

    def _describe(self, error: BaseException) -> str:
        """Why the connection failed. A library's own message could quote a secret in the URL."""
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        is_stdio = self._settings.transport == "stdio"
        if isinstance(error, TimeoutError | httpx2.TimeoutException):
            return f"it did not answer within {self._timeout:g} seconds"
        if isinstance(error, OSError) and is_stdio:
            # Only the first word, in case a whole command line was written as the command.
            return f"{error.strerror}: {str(error.filename).partition(' ')[0]}"
        if isinstance(error, httpx2.HTTPStatusError):
            return f"it answered HTTP {error.response.status_code}"
        if self._last_status is not None and self._last_status >= 400:
            return f"it answered HTTP {self._last_status}"
        if isinstance(error, MCPError) and error.code == types.CONNECTION_CLOSED and is_stdio:
            return "its process ended; see its standard error"
        if isinstance(error, ValidationError):
            return "its answer is not valid MCP"
        message = self._settings.without_secrets(str(error))[:300].rstrip(".")
        return f"{type(error).__name__}: {message}".removesuffix(": ")


def _drop_invalid_tools(result: dict[str, Any], server: str, version: str) -> None:
    """If the result is a page of tools, remove the invalid tools from it.

    The SDK would refuse the whole page for one of them.
    """
    if not isinstance(result.get("tools"), list) or "content" in result:
        return
    page, result["tools"] = result["tools"], []
    for tool in page:
        if not isinstance(tool, dict):
            continue
        # Servers write a tool that has no parameters with an empty schema, or none.
        if isinstance(schema := tool.get("inputSchema") or {}, dict):
            tool["inputSchema"] = {"type": "object", **schema}
        try:
            validate_server_result("tools/list", version, {**result, "tools": [tool]})
        except ValidationError as error:
            place = error.errors()[0]["loc"]
            if place[:1] == ("tools",):
                field = ".".join(map(str, place[2:]))
                log_skipped(f"{server}_{tool.get('name')}", f"Its {field} is not valid.")
                continue
        result["tools"].append(tool)
