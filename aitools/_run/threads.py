"""Running a coroutine on one worker thread, while the caller's loop serves its requests."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextvars import copy_context
from queue import Empty, SimpleQueue
from typing import Any, TypeAlias, TypeVar

from .._core.errors import ToolCancelled
from .driving import START, Leaving, Outcome, Request, step, within
from .outcomes import log
from .pool import POOL

T = TypeVar("T")
Submit: TypeAlias = Callable[[Callable[[], object]], Future[Any] | None]

# The loop holds its tasks only weakly.
_serving: set[asyncio.Task[Any]] = set()


def report_late(outcome: Outcome) -> None:
    """Log the failure of a thread that nobody waits for any more."""
    if isinstance(outcome.error, Exception) and not isinstance(outcome.error, ToolCancelled):
        log("A tool failed after its call had timed out or been cancelled", outcome.error)


async def in_thread(coroutine: Coroutine[Any, Any, T], submit: Submit = POOL.submit) -> T:
    """Await a coroutine that runs on a worker. If cancelled, leave it to finish by itself."""
    worker = _Worker(coroutine)
    try:
        if (job := submit(worker.run)) is not None:
            job.add_done_callback(worker.notice_if_dropped)
    except BaseException:
        coroutine.close()
        raise
    try:
        state = await worker.next_state
    except asyncio.CancelledError:
        worker.abandon()
        raise
    if isinstance(state, Request):
        # One task serves them all, since a context manager may have to exit in the task that
        # entered it, and this one may be gone by then.
        task = asyncio.create_task(worker.serve(state))
        _serving.add(task)
        task.add_done_callback(_serving.discard)
        task.add_done_callback(worker.abandon)
        try:
            state = await asyncio.shield(task)
        except asyncio.CancelledError:
            worker.is_unwatched = True
            if worker.may_interrupt:
                task.cancel()
            raise
    return state.unwrap()  # type: ignore[no-any-return]


class _Worker:
    __slots__ = (
        "_context",
        "_coroutine",
        "_inbox",
        "_loop",
        "is_unwatched",
        "may_interrupt",
        "next_state",
    )

    def __init__(self, coroutine: Coroutine[Any, Any, Any]) -> None:
        self._coroutine = coroutine
        self._context = copy_context()
        self._inbox: SimpleQueue[Outcome | None] = SimpleQueue()
        self._loop = asyncio.get_running_loop()
        self.next_state: asyncio.Future[Request | Outcome] = self._loop.create_future()
        self.is_unwatched = False
        self.may_interrupt = True

    def run(self) -> None:
        """On the worker thread."""
        if self.is_unwatched:
            self._coroutine.close()
            return
        state = self._context.run(step, self._coroutine, START)
        while isinstance(state, Request):
            self._post(state)
            if (outcome := self._answer()) is None:
                self._inbox.put(None)
                outcome = state.refuse(asyncio.CancelledError())
            state = self._context.run(step, self._coroutine, outcome)
        self._post(state)
        if self.is_unwatched:
            report_late(state)

    def _answer(self) -> Outcome | None:
        while True:
            try:
                return self._inbox.get(timeout=0.2)
            except Empty:
                # A loop that is left as it stands will never answer, nor let the process exit.
                is_exiting = not (self._loop.is_running() or threading.main_thread().is_alive())
                if is_exiting or self._loop.is_closed():
                    return None

    def notice_if_dropped(self, job: Future[Any]) -> None:
        if job.cancelled():
            self._coroutine.close()
            self._post(Outcome(None, ToolCancelled("The call was cancelled before it ran.")))

    def _post(self, state: Request | Outcome) -> None:
        try:
            self._loop.call_soon_threadsafe(self._arrive, state)
        except RuntimeError:  # the loop has closed
            self.abandon()

    def _arrive(self, state: Request | Outcome) -> None:
        if not self.next_state.done():
            self.next_state.set_result(state)

    def abandon(self, _: object = None) -> None:
        """From now on, no request is served."""
        self.is_unwatched = True
        self._inbox.put(None)

    async def serve(self, state: Request | Outcome) -> Outcome:
        while isinstance(state, Request):
            self.may_interrupt = type(state.awaitable) is not Leaving
            outcome = await within(self._context, state.serve())
            self.next_state = self._loop.create_future()
            self._inbox.put(outcome)
            while not self.next_state.done():
                try:
                    await asyncio.shield(self.next_state)
                except asyncio.CancelledError:
                    pass  # the thread goes on, and will need this task to release what it holds
            state = self.next_state.result()
        return state
