"""Timeouts and cancellation, and the truth about what they stopped."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Executor
from contextvars import copy_context
from typing import Any, TypeVar

from .._core.errors import AIToolsError, ToolCancelled, ToolTimeout
from .driving import Outcome, Request, Wait, directly, drive
from .invocation import Invocation
from .pool import POOL
from .threads import Submit, in_thread, report_late

T = TypeVar("T")

STOPPED = "It was stopped, and may have partly run."
UNKNOWN = "It may still be running, so its outcome is unknown."
NOT_RUN = "It did not run."


def _stopped(timeout: float | None, fate: str) -> AIToolsError:
    if timeout is None:
        return ToolCancelled(f"The call was cancelled. {fate}")
    return ToolTimeout(f"The tool timed out after {timeout:g} seconds. {fate}")


class Watcher:
    """Runs a tool on the loop or on a thread, and watches its timeout and its token."""

    def __init__(self, timeout: float | None, pool: Executor | None, stays_on_loop: bool) -> None:
        self._timeout = timeout
        self._submit: Submit = POOL.submit if pool is None else pool.submit
        self._stays_on_loop = stays_on_loop

    def watch(self, execute: Callable[[Wait], Any], call: Invocation, has_loop: bool) -> Any:
        """An awaitable for what `execute` gives."""
        if not has_loop:
            return watch_thread(lambda: execute(Request), call, self._timeout, self._submit)
        if self._stays_on_loop:
            return call.wait(watch_task(lambda: execute(directly), call, self._timeout, STOPPED))
        return watch_task(
            lambda: in_thread(execute(Request), self._submit), call, self._timeout, UNKNOWN
        )


async def watch_task(
    work: Callable[[], Awaitable[T]], call: Invocation, timeout: float | None, fate: str
) -> T:
    """Await work in the current task, which the timeout or the caller's token interrupts."""
    loop = asyncio.get_running_loop()
    task: Any = asyncio.current_task(loop)
    cancels_before = task.cancelling()
    reasons: list[AIToolsError] = []
    is_over = False

    def interrupt(timeout: float | None) -> None:
        # A tool on the loop that is releasing its resources has finished; a commit is not cut.
        if not (reasons or is_over or (call.is_releasing and fate is STOPPED)):
            reasons.append(_stopped(timeout, fate))
            call.stop()
            task.cancel()

    timer = None if timeout is None else loop.call_later(timeout, interrupt, timeout)
    withdraw = call.on_cancel(lambda: loop.call_soon_threadsafe(interrupt, None))
    try:
        return await work()
    except (Exception, asyncio.CancelledError) as error:
        is_from_outside = task.cancelling() > cancels_before + len(reasons)
        if is_from_outside:
            call.stop()
        if is_from_outside or not reasons:
            raise
        raise reasons[0] from error
    finally:
        is_over = True
        withdraw()
        if timer is not None:
            timer.cancel()
        if reasons:
            task.uncancel()


async def watch_thread(
    work: Callable[[], Coroutine[Any, Any, T]],
    call: Invocation,
    timeout: float | None,
    submit: Submit,
) -> T:
    """Run work on another thread, and block until it ends, times out or is cancelled."""
    outcomes: list[Outcome] = []
    woken = threading.Event()

    def job() -> None:
        try:
            outcomes.append(Outcome(drive(work())))
        except BaseException as error:
            outcomes.append(Outcome(None, error))
        woken.set()
        if call.is_stopped:
            report_late(outcomes[0])

    context = copy_context()
    if (future := submit(lambda: context.run(job))) is not None:
        future.add_done_callback(lambda _: woken.set())
    withdraw = call.on_cancel(woken.set)
    try:
        timed_out = not woken.wait(timeout)
        if not outcomes:
            raise _stopped(timeout if timed_out else None, UNKNOWN)
    except BaseException:
        call.stop()
        raise
    finally:
        withdraw()
    return outcomes[0].unwrap()  # type: ignore[no-any-return]
