"""Delivering a tool's progress reports: in order, and before its result."""

from __future__ import annotations

import inspect
import threading
from collections import deque
from collections.abc import Awaitable
from typing import TYPE_CHECKING, Any, Generic, TypeAlias, TypeVar

from .._core.call_options import CallOptions
from .._core.calls import ToolCall
from .._core.errors import ToolCancelled, ToolTimeout
from .._core.logs import log_error
from .._core.progress import OnProgress
from .._core.results import ToolResult
from .driving import block_on
from .steps import Pending, Step
from .waiting import Wait, call_on, directly, running_loop

if TYPE_CHECKING:
    import asyncio

T = TypeVar("T")
_Report: TypeAlias = tuple[float, float | None, str | None]

MAX_WAITING_REPORTS = 10_000


class Listeners:
    """Several `on_progress` functions as one. A slow one does not hold up the others."""

    def __init__(self, *each: OnProgress) -> None:
        self.each = each

    def __call__(self, done: float, total: float | None, message: str | None) -> None:
        for listener in self.each:
            listener(done, total, message)


def with_progress(inner: Step, timeout: float | None, wait: Wait) -> Step:
    """Give the inner steps an `on_progress` that any thread can call, and that never raises."""

    def step(arguments: Any, call: ToolCall, options: CallOptions) -> ToolResult | Pending:
        on_progress = options.get("on_progress")
        if on_progress is None:
            return inner(arguments, call, options)
        loop = running_loop() if wait is directly else None
        listeners = on_progress.each if isinstance(on_progress, Listeners) else [on_progress]
        reporters = [_Reporter(listener, loop) for listener in listeners]
        return reporting(reporters, arguments, call, options)

    async def reporting(
        reporters: list[_Reporter], arguments: Any, call: ToolCall, options: CallOptions
    ) -> ToolResult:
        report = reporters[0] if len(reporters) == 1 else Listeners(*reporters)
        try:
            try:
                result = inner(arguments, call, {**options, "on_progress": report})
                if type(result) is not ToolResult:
                    result = await result
            except Exception as error:
                if not isinstance(error, ToolTimeout | ToolCancelled):
                    await flush(reporters, options)
                raise
            await flush(reporters, options)
            return result
        finally:
            for reporter in reporters:
                reporter.close()

    async def flush(reporters: list[_Reporter], options: CallOptions) -> None:
        for reporter in reporters:
            await reporter.flush(options, timeout, wait)

    return step


class Backlog(Generic[T]):
    """The reports of one call that wait for their consumer. Any thread may use it.

    A tool never waits for the consumer. A consumer that falls `MAX_WAITING_REPORTS` behind will not
    catch up, so from then on only the latest report is kept.
    """

    def __init__(self) -> None:
        self._reports: deque[T] = deque()
        self._limit = MAX_WAITING_REPORTS
        self._lock = threading.RLock()  # re-entrant, since a signal handler may report

    def __len__(self) -> int:
        return len(self._reports)

    def add(self, report: T) -> bool:
        """Add a report. Gives False if it took the place of earlier ones."""
        with self._lock:
            has_room = len(self._reports) < self._limit
            if not has_room:
                self._reports.clear()
                self._limit = 1
            self._reports.append(report)
            return has_room

    def take(self) -> T | None:
        """Remove the oldest report and give it; None if there is none."""
        with self._lock:
            return self._reports.popleft() if self._reports else None


class _Reporter:
    """Calls `on_progress`, on the caller's event loop if it has one."""

    def __init__(self, on_progress: OnProgress, loop: asyncio.AbstractEventLoop | None) -> None:
        self._on_progress = on_progress
        self._loop = loop
        self._backlog: Backlog[_Report] = Backlog()
        self._is_closed = False
        self._is_delivery_due = False
        # For an async `on_progress`: the task that works through the backlog.
        self._sending: asyncio.Task[None] | None = None

    def __call__(self, done: float, total: float | None, message: str | None) -> None:
        if self._is_closed:
            return
        loop_here = running_loop()
        if self._loop is None and loop_here is None:
            if (pending := self._call_listener((done, total, message))) is not None:
                block_on(_await_listener(pending))
            return
        self._backlog.add((done, total, message))
        if self._loop is None or loop_here is self._loop:
            self._deliver()
        elif not self._is_delivery_due:
            self._is_delivery_due = True
            call_on(self._loop, self._deliver)

    async def flush(self, options: CallOptions, timeout: float | None, wait: Wait) -> None:
        """Wait until the reports are delivered, the timeout passes or the token fires."""
        if self._loop is not None:
            self._deliver()  # what the tool's threads have reported since the loop last looked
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
            call_on(self._sending.get_loop(), self._sending.cancel)

    def _deliver(self) -> None:
        """On an event loop: pass on the reports that are waiting."""
        self._is_delivery_due = False
        if self._sending is not None and not self._sending.done():
            return
        # Deliver only the reports that are here now, or a busy thread would hold up the loop.
        for _ in range(len(self._backlog)):
            if (pending := self._call_listener(self._backlog.take())) is not None:
                self._start_sending(pending)
                return

    def _start_sending(self, first: Awaitable[Any]) -> None:
        import asyncio

        async def send() -> None:
            await _await_listener(first)
            while self._backlog and not self._is_closed:
                await asyncio.sleep(0)  # let the loop run between reports
                if (pending := self._call_listener(self._backlog.take())) is not None:
                    await _await_listener(pending)

        self._sending = asyncio.create_task(send())
        if inspect.iscoroutine(first):  # in case the task is cancelled before it starts
            self._sending.add_done_callback(lambda _: first.close())

    def _call_listener(self, report: _Report | None) -> Awaitable[Any] | None:
        """Call `on_progress`. Gives what is left to await, if it is async."""
        if report is None or self._is_closed:
            return None
        try:
            answer = self._on_progress(*report)
        except Exception as error:
            log_error("on_progress failed", error)
            return None
        return answer if inspect.isawaitable(answer) else None


async def _await_listener(pending: Awaitable[Any]) -> None:
    try:
        await pending
    except Exception as error:
        log_error("on_progress failed", error)
