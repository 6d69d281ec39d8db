"""The servers of a configuration, kept connected by an event loop on a thread of its own.

That loop serves sync and async callers alike. A caller's cancellation or Ctrl-C never reaches it,
so it always finishes stopping the servers.

A tool's call goes to its server's `Caller`, which moves it to that loop. There `_Server` picks the
current `Connection`, or makes a new one if the last has ended.
"""

from __future__ import annotations

import asyncio
import atexit
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, Unpack

import anyio
from mcp import types

from aitools import CancellationToken, DefinitionError, RegistryKeywords, ToolError, ToolRegistry

from ._caller import Caller
from ._config import Config, Settings, read_config
from ._connection import Connection, NotDelivered
from ._following import FollowingRegistry
from ._remote_results import NOT_RUN
from ._requests import Report


class connect:
    """The tools of MCP servers as one registry, for the length of a `with` or `async with` block.

    Each tool is named `server_tool`, and can be called from sync and async code on any thread. The
    registry follows changes to the servers' lists, and leaves alone the tools that you add, replace
    or remove. A server that was lost is connected again by the next call. A call that it may have
    run is never repeated.

    - The file may have comments and trailing commas. Unknown keys are ignored.
    - Values may hold `${NAME}`, `${env:NAME}`, `${NAME:-default}`, `${workspaceFolder}` and
      `${userHome}`. An unset variable, an editor's `${input:...}` and `sandboxEnabled` are each a
      `DefinitionError`.
    - A process runs in the file's folder, or in the folder above `.vscode` or `.cursor`.
    - A tool or parameter name that some provider would reject is changed to a name that all accept.
      `additional_properties` has the original names of the tool and its server, as `"mcp_name"` and
      `"mcp_server"`.

    Args:
        config: `{"mcpServers": {"name": {"command": ...}}}`, or the path of such a file, as Claude
            Desktop, Claude Code, Cursor or VS Code has it. Its commands are run, so trust it.
        start_timeout: The seconds that a server has to start and to list its tools.
        **options: As for `ToolRegistry`, such as `timeout` or `requires_approval`. They win
            over the servers' hints.

    Raises:
        DefinitionError: If the configuration is written wrongly.
        ConnectionError: On entering, if a server cannot be started. The others are stopped.
    """

    def __init__(
        self, config: Config, *, start_timeout: float = 60, **options: Unpack[RegistryKeywords]
    ) -> None:
        self._settings = read_config(config)
        self._start_timeout = start_timeout
        self._registry = FollowingRegistry(**options)
        self._thread = threading.Thread(target=self._run, name="aitools-mcp", daemon=True)
        self._stop = CancellationToken()
        self._started = _uncancellable_future()
        self._stopped = _uncancellable_future()

    def __enter__(self) -> ToolRegistry:
        self._start()
        try:
            self._started.result()
        except BaseException:
            self.__exit__()
            raise
        return self._registry

    def __exit__(self, *exception: object) -> None:
        self._stop.cancel()
        self._stopped.result()
        self._thread.join()
        atexit.unregister(self.__exit__)

    async def __aenter__(self) -> ToolRegistry:
        self._start()
        try:
            await asyncio.wrap_future(self._started)
        except BaseException:
            await self.__aexit__()
            raise
        return self._registry

    async def __aexit__(self, *exception: object) -> None:
        self._stop.cancel()
        try:
            with anyio.CancelScope(shield=True):
                await asyncio.wrap_future(self._stopped)
        finally:
            self.__exit__()

    def _start(self) -> None:
        if self._thread.ident is not None:
            raise DefinitionError("This has been entered before; call connect() for each block.")
        self._thread.start()
        atexit.register(self.__exit__)  # for a block that is never left, or a second Ctrl-C

    def _run(self) -> None:
        try:
            asyncio.run(self._serve())
        except BaseException as error:
            if self._started.done():
                raise
            self._started.set_exception(error)
        finally:
            self._stopped.set_result(None)

    async def _serve(self) -> None:
        servers = [_Server(settings, self._start_timeout) for settings in self._settings]
        async with anyio.create_task_group() as tasks:
            for server in servers:
                tasks.start_soon(server.run)
            tasks.start_soon(self._finish_starting, servers)
            await self._stop.wait_async()
            await asyncio.gather(*[server.caller.close() for server in servers])
            tasks.cancel_scope.cancel()

    async def _finish_starting(self, servers: list[_Server]) -> None:
        failures = [await server.failure_to_start() for server in servers]
        if any(failures):
            self._started.set_exception(ConnectionError(" ".join(filter(None, failures))))
            return
        # Tools are added only now, so that their order and names do not depend on which server
        # started first.
        try:
            for server in servers:
                server.give_tools_to(self._registry.follow)
        except Exception as error:  # if raised, the task group would wrap it in a group
            self._started.set_exception(error)
        else:
            self._started.set_result(None)


def _uncancellable_future() -> Future[None]:
    future: Future[None] = Future()
    future.set_running_or_notify_cancel()
    return future


class _Server:
    """One server and its current connection. After a loss, the next call connects again."""

    def __init__(self, settings: Settings, timeout: float) -> None:
        self.caller = Caller(self._call)
        self._settings = settings
        self._timeout = timeout
        self._tools: list[types.Tool] = []
        self._follow: Callable[[str, list[types.Tool], Caller], None] | None = None
        self._to_run: asyncio.Queue[Connection] = asyncio.Queue()
        self._connect()

    async def run(self) -> None:
        while True:
            connection = await self._to_run.get()
            await connection.run()

    async def failure_to_start(self) -> str | None:
        # Shielded, since other calls wait for the same future.
        reason = await asyncio.shield(self._connection.started)
        return reason and f"Cannot connect to the MCP server {self._settings.name!r}: {reason}."

    def give_tools_to(self, follow: Callable[[str, list[types.Tool], Caller], None]) -> None:
        """Call `follow` with the server's tools now, and after each change."""
        self._follow = follow
        self._on_list(self._tools)

    def _on_list(self, tools: list[types.Tool]) -> None:
        self._tools = [tool for tool in tools if self._settings.allows(tool.name)]
        if self._follow is not None:
            self._follow(self._settings.name, self._tools, self.caller)

    def _connect(self) -> None:
        self._connection = Connection(self._settings, self._timeout, self._on_list)
        self._to_run.put_nowait(self._connection)

    async def _connected(self) -> Connection:
        if self._connection.has_ended:
            self._connect()
        connection = self._connection
        if not connection.started.done() and (failure := await self.failure_to_start()):
            raise ToolError(f"{failure} {NOT_RUN}")
        return connection

    async def _call(
        self, name: str, arguments: dict[str, Any], report: Report
    ) -> types.CallToolResult:
        # Over HTTP, a restart of the server shows only when a call fails. So a call that was
        # certainly not delivered gets one more try, on a new connection.
        with suppress(NotDelivered):
            return await (await self._connected()).call(name, arguments, report)
        return await (await self._connected()).call(name, arguments, report)
