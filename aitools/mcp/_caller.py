"""Reaching a session on its event loop, from any thread or loop."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, TypeAlias

from mcp import types

from aitools import CancellationToken, EventLoopError, ToolCancelled, ToolError

from ._remote_results import MAY_HAVE_RUN, NOT_RUN
from ._requests import Report

Send: TypeAlias = Callable[[str, dict[str, Any], Report], Coroutine[Any, Any, types.CallToolResult]]

IS_CLOSED = f"The connection to the server is closed. {NOT_RUN}"


class Caller:
    """Sends calls to one server. Make it on the loop where `send` must run."""

    def __init__(self, send: Send) -> None:
        self._send = send
        self._loop = asyncio.get_running_loop()
        self._loop_thread = threading.get_ident()
        self._lock = threading.Lock()
        self._is_closed = False
        self._tasks: set[asyncio.Task[Any]] = set()

    async def close(self) -> None:
        """Refuse new calls, and cancel the pending calls while the server can still be told."""
        with self._lock:
            self._is_closed = True
        # A call that was just submitted needs one pass of the loop to become a task, and a second
        # pass to add itself to `_tasks`.
        for _ in range(2):
            await asyncio.sleep(0)
        for task in self._tasks:
            if not task.cancelling():  # cancelling twice would interrupt its notice to the server
                task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def call(
        self, name: str, arguments: dict[str, Any], report: Report, token: CancellationToken
    ) -> types.CallToolResult:
        """Block until the result comes. Progress is reported on this thread."""
        if threading.get_ident() == self._loop_thread and self._loop.is_running():
            raise EventLoopError(
                "A sync call would block the event loop that this tool's client runs on. "
                "Await the async form instead: ainvoke, acall or adispatch."
            )
        reports: SimpleQueue[Any] = SimpleQueue()
        future = self._start(name, arguments, lambda *values: reports.put(values))
        future.add_done_callback(lambda _: reports.put(None))  # None ends the loop below
        stop_listening = token.on_cancel(future.cancel)
        try:
            while (values := reports.get()) is not None:
                report(*values)
        finally:
            stop_listening()
            future.cancel()  # after Ctrl-C, this tells the server to stop
        if future.cancelled():
            raise ToolCancelled(f"The call was cancelled. {MAY_HAVE_RUN}")
        return future.result()

    async def acall(
        self, name: str, arguments: dict[str, Any], report: Report
    ) -> types.CallToolResult:
        if asyncio.get_running_loop() is self._loop:
            return await self._send(name, arguments, report)
        return await asyncio.wrap_future(self._start(name, arguments, report))

    def _start(
        self, name: str, arguments: dict[str, Any], report: Report
    ) -> Future[types.CallToolResult]:
        async def sending() -> types.CallToolResult:
            task = asyncio.current_task()
            assert task is not None
            self._tasks.add(task)
            try:
                return await self._send(name, arguments, report)
            finally:
                self._tasks.remove(task)

        with self._lock:
            if self._is_closed or not self._loop.is_running():
                raise ToolError(IS_CLOSED)
            return asyncio.run_coroutine_threadsafe(sending(), self._loop)
