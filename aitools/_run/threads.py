"""Handing the sync part of a call to a worker thread.

The guarantees, for both classes below:

1. The work runs on one thread from start to end. So a sync factory opens and closes on the thread
   that runs the tool, as a SQLite connection demands.
2. It runs with a copy of the caller's context variables.
3. It starts at most once. If the caller stops waiting first, it never starts.
4. Once started, it runs to its end, since a thread cannot be stopped. Its resources are released
   then, and a failure that nobody waits for any more is logged.
5. The caller never waits for work that it has given up on.

And for an async caller:

6. What the work has to await, such as an async factory or an inner call's approver, is awaited on
   the caller's event loop, all in one task. The worker blocks meanwhile; the loop never does.
7. Once the caller has given up, each such wait is cancelled, except a release: see `shielding`.
8. If the caller's loop closes first, what is left is awaited on a loop of the worker's own.
"""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import Context, copy_context
from queue import Empty, SimpleQueue
from typing import Any, TypeAlias

from .._core.errors import ToolCancelled, ToolError
from .._core.logs import log_error
from .._core.results import ToolResult
from .driving import drive, this_thread
from .pool import ThreadJob
from .request_server import RequestServer
from .steps import NOT_RUN, Pending, cancelled_before_start
from .waiting import Outcome, Request

Submit: TypeAlias = Callable[[ThreadJob], Future[Any] | None]

_MAY_BE_RUNNING = "It may still be running, so its outcome is unknown."
_LOOP_CHECK_SECONDS = 0.2


class _ThreadWork:
    """The worker's side, which is the same for sync and async callers."""

    _is_abandoned = False
    _never_started = False

    def __init__(self, work: Callable[[], ToolResult | Pending]) -> None:
        self._work = work
        self._context = copy_context()
        # Taken by the worker to start, or by the caller to keep it from starting.
        self._start = threading.Lock()

    def what_happened(self) -> str:
        """What to tell the model about work that the caller has given up on."""
        return NOT_RUN if self._never_started else _MAY_BE_RUNNING

    def _submit(self, submit: Submit) -> None:
        try:
            queued = submit(self._run)
        except (RuntimeError, MemoryError) as error:
            self._abandon()
            log_error("A tool could not get a thread", error)
            raise ToolError(
                f"There was no thread free for the tool. {self.what_happened()}"
            ) from error
        if queued is not None:
            queued.add_done_callback(self._notice_if_dropped)

    def _notice_if_dropped(self, queued: Future[Any]) -> None:
        if queued.cancelled():  # by the shutdown of the user's executor
            self._deliver(Outcome(error=cancelled_before_start()))

    def _abandon(self) -> None:
        self._is_abandoned = True
        if self._start.acquire(blocking=False):
            self._never_started = True

    def _run(self) -> None:
        if not self._start.acquire(blocking=False):
            return
        this_thread.ask_caller = self._ask_caller
        try:
            result = self._context.run(self._work)
            if type(result) is not ToolResult:
                result = drive(result, self._context)
            outcome = Outcome(result)
        except BaseException as error:
            outcome = Outcome(error=error)
        this_thread.ask_caller = None
        self._deliver(outcome)
        failure = outcome.error if self._is_abandoned else None
        if isinstance(failure, Exception) and not isinstance(failure, ToolCancelled):
            log_error("A tool failed after its call had timed out or been cancelled", failure)

    def _ask_caller(self, request: Request, context: Context) -> Outcome | None:
        return None

    def _deliver(self, outcome: Outcome) -> None:
        raise NotImplementedError


class WorkForSyncCaller(_ThreadWork):
    """Work that a sync caller blocks on."""

    def __init__(self, work: Callable[[], ToolResult | Pending]) -> None:
        super().__init__(work)
        self._outcomes: SimpleQueue[Outcome | None] = SimpleQueue()

    def wait(self, submit: Submit, timeout: float | None) -> Outcome | None:
        """Start the work and wait for it. Gives None after `timeout` or `stop_waiting`."""
        outcome = None
        try:
            self._submit(submit)
            outcome = self._outcomes.get(timeout=timeout)
        except Empty:
            pass
        finally:
            if outcome is None:
                self._abandon()
        return outcome

    def stop_waiting(self) -> None:
        self._outcomes.put(None)

    def _deliver(self, outcome: Outcome) -> None:
        self._outcomes.put(outcome)


class WorkForAsyncCaller(_ThreadWork):
    """Work that a task awaits."""

    def __init__(self, work: Callable[[], ToolResult | Pending]) -> None:
        super().__init__(work)
        self._loop = asyncio.get_running_loop()
        self._outcome: asyncio.Future[Outcome] = self._loop.create_future()
        self._server: RequestServer | None = None
        self._is_loop_gone = False

    async def result(self, submit: Submit) -> ToolResult:
        """Start the work and wait for it. If cancelled, leave it to finish by itself."""
        try:
            self._submit(submit)
            outcome = await self._outcome
        except BaseException:
            self._abandon()
            if self._server is not None:
                self._server.stop()
            raise
        result: ToolResult = outcome.unwrap()
        return result

    # On the worker:

    def _ask_caller(self, request: Request, context: Context) -> Outcome | None:
        replies: SimpleQueue[Outcome] = SimpleQueue()
        self._post(self._serve, request, context, replies)
        while not self._is_loop_gone:
            try:
                return replies.get(timeout=_LOOP_CHECK_SECONDS)
            except Empty:
                # A stopped loop will never answer, and waiting would keep the process from exiting.
                is_exiting = not (self._loop.is_running() or threading.main_thread().is_alive())
                self._is_loop_gone = is_exiting or self._loop.is_closed()
        return None if replies.empty() else replies.get()

    def _deliver(self, outcome: Outcome) -> None:
        self._post(self._finish, outcome)

    def _post(self, callback: Callable[..., None], *arguments: Any) -> None:
        try:
            self._loop.call_soon_threadsafe(callback, *arguments)
        except RuntimeError:  # the loop has closed
            self._is_loop_gone = True

    # On the loop:

    def _serve(self, request: Request, context: Context, replies: SimpleQueue[Outcome]) -> None:
        if self._is_loop_gone:
            return
        if self._server is None:
            self._server = RequestServer(self._loop)
            if self._is_abandoned:
                self._server.stop()
        self._server.submit(request, context, replies.put)

    def _finish(self, outcome: Outcome) -> None:
        if self._server is not None:
            self._server.close()
        if not self._outcome.done():
            self._outcome.set_result(outcome)
