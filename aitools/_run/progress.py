"""Delivering a tool's progress reports: in order, and before its result."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable
from typing import TYPE_CHECKING, Any

from .._core.call_options import CallOptions
from .._core.calls import ToolCall
from .._core.errors import ToolCancelled, ToolTimeout
from .._core.logs import log_error
from .._core.progress import OnProgress
from .._core.results import ToolResult
from .driving import block_on
from .steps import Pending, Step
from .waiting import Wait, directly, running_loop

if TYPE_CHECKING:
    import asyncio


def with_progress(inner: Step, timeout: float | None, wait: Wait) -> Step:
    """Give the inner steps an `on_progress` that any thread can call, and that never raises."""

    def step(arguments: Any, call: ToolCall, options: CallOptions) -> ToolResult | Pending:
        on_progress = options.get("on_progress")
        if on_progress is None:
            return inner(arguments, call, options)
        reporter = _Reporter(on_progress, running_loop() if wait is directly else None)
        return reporting(reporter, arguments, call, options)

    async def reporting(
        reporter: _Reporter, arguments: Any, call: ToolCall, options: CallOptions
    ) -> ToolResult:
        try:
            try:
                result = inner(arguments, call, {**options, "on_progress": reporter})
                if type(result) is not ToolResult:
                    result = await result
            except Exception as error:
                if not isinstance(error, ToolTimeout | ToolCancelled):
                    await reporter.flush(options, timeout, wait)
                raise
            await reporter.flush(options, timeout, wait)
            return result
        finally:
            reporter.close()

    return step


class _Reporter:
    """Calls `on_progress`, on the caller's event loop if it has one."""

    def __init__(self, on_progress: OnProgress, loop: asyncio.AbstractEventLoop | None) -> None:
        self._on_progress = on_progress
        self._loop = loop
        self._is_closed = False
        # The task of the latest async report. Each first waits for the one before it.
        self._sending: asyncio.Task[None] | None = None

    def __call__(self, done: float, total: float | None, message: str | None) -> None:
        if self._loop is None or running_loop() is self._loop:
            self._deliver(done, total, message)
        elif not self._is_closed:
            _call_on(self._loop, self._deliver, done, total, message)

    async def flush(self, options: CallOptions, timeout: float | None, wait: Wait) -> None:
        """Let the reports arrive, unless the caller stops waiting."""
        if self._sending is None or self._sending.done():
            return
        import asyncio

        token = options.get("cancellation")
        stop_watching = None if token is None else token.on_cancel(self.close)
        try:
            await wait(asyncio.wait([self._sending], timeout=timeout))
        except Exception as error:  # the tool has run, so its result must not be lost
            log_error("on_progress failed", error)
        finally:
            if stop_watching is not None:
                stop_watching()

    def close(self) -> None:
        """Drop what is not yet delivered, and the reports of a tool that outlives its call."""
        self._is_closed = True
        if self._sending is not None and not self._sending.done():
            _call_on(self._sending.get_loop(), self._sending.cancel)

    def _deliver(self, done: float, total: float | None, message: str | None) -> None:
        if self._is_closed:
            return
        try:
            report = self._on_progress(done, total, message)
        except Exception as error:
            log_error("on_progress failed", error)
            return
        if not inspect.isawaitable(report):
            return
        loop = running_loop()
        if loop is None:
            block_on(_send(None, report))
            return
        earlier = None if self._sending is None or self._sending.done() else self._sending
        self._sending = loop.create_task(_send(earlier, report))
        if inspect.iscoroutine(report):  # in case it is dropped before its turn
            self._sending.add_done_callback(lambda _: report.close())


async def _send(earlier: Awaitable[None] | None, report: Awaitable[Any]) -> None:
    try:
        if earlier is not None:
            await earlier
        await report
    except Exception as error:
        log_error("on_progress failed", error)


def _call_on(loop: asyncio.AbstractEventLoop, callback: Any, *arguments: Any) -> None:
    try:
        loop.call_soon_threadsafe(callback, *arguments)
    except RuntimeError:  # the loop has closed, so nobody is listening
        pass
