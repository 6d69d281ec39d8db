"""Running a call on the loop or on a thread, under its timeout and its token.

The result tells the truth about what was stopped: a task can be, and a thread cannot.
"""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, NamedTuple, TypeVar

from .._core.call_options import CallOptions
from .._core.calls import ToolCall
from .._core.cancellation import CancellationToken
from .._core.errors import AIToolsError, ToolCancelled, ToolTimeout
from .._core.results import ToolResult
from .shielding import STOP
from .steps import Pending, Step
from .threads import Submit, WorkForAsyncCaller, WorkForSyncCaller

T = TypeVar("T")

_WAS_STOPPED = "It was stopped, and may have partly run."


class Limits(NamedTuple):
    """What can stop a tool, besides the caller's token.

    Attributes:
        timeout: In seconds.
        needs_token: Whether the inner steps must have a token that fires when the call stops.
    """

    timeout: float | None
    needs_token: bool

    def own_token(self, options: CallOptions) -> CancellationToken | None:
        """A token that aitools may fire. The caller's is never fired: other calls may share it."""
        if self.needs_token and (self.timeout is not None or options.get("cancellation") is None):
            return CancellationToken()
        return None


def on_loop(inner: Step, limits: Limits) -> Step:
    """Run `inner` in the caller's task."""
    has_limits = limits.timeout is not None or limits.needs_token

    def step(arguments: Any, call: ToolCall, options: CallOptions) -> ToolResult | Pending:
        given = options.get("cancellation")
        if given is None and not has_limits:
            return inner(arguments, call, options)
        own = limits.own_token(options)
        work = partial(inner, arguments, call, _with_token(options, own))
        return interruptibly(work, lambda: _WAS_STOPPED, given, own, limits.timeout)

    return step


def on_thread_for_async_caller(inner: Step, limits: Limits, submit: Submit) -> Step:
    """Run `inner` on a worker thread, while the caller's task waits."""

    def step(arguments: Any, call: ToolCall, options: CallOptions) -> Pending:
        given, own = options.get("cancellation"), limits.own_token(options)
        work = WorkForAsyncCaller(partial(inner, arguments, call, _with_token(options, own)))
        if given is None and own is None and limits.timeout is None:
            return work.result(submit)
        return interruptibly(partial(work.result, submit), work.fate, given, own, limits.timeout)

    return step


def on_thread_for_sync_caller(inner: Step, limits: Limits, submit: Submit) -> Step:
    """Run `inner` on a worker thread, while the caller's thread blocks."""

    def step(arguments: Any, call: ToolCall, options: CallOptions) -> ToolResult:
        given, own = options.get("cancellation"), limits.own_token(options)
        work = WorkForSyncCaller(partial(inner, arguments, call, _with_token(options, own)))
        stop_watching = None if given is None else given.on_cancel(work.stop_waiting)
        outcome = None
        try:
            outcome = work.wait(submit, limits.timeout)
        finally:
            if stop_watching is not None:
                stop_watching()
            if outcome is None and own is not None:
                own.cancel()
        if outcome is None:
            was_cancelled = given is not None and given.cancelled
            raise _stopped(None if was_cancelled else limits.timeout, work.fate())
        result: ToolResult = outcome.unwrap()
        return result

    return step


async def interruptibly(
    work: Callable[[], Awaitable[T] | ToolResult],
    fate: Callable[[], str],
    given: CancellationToken | None,
    own: CancellationToken | None = None,
    timeout: float | None = None,
) -> Any:
    """Await work in the current task, which the timeout or the `given` token interrupts.

    Args:
        fate: Says what became of work that was interrupted.
        own: Fired when the work is interrupted, or when the task is cancelled from outside.
    """
    loop = asyncio.get_running_loop()
    task = asyncio.current_task(loop)
    assert task is not None
    cancellations_before = task.cancelling()
    is_watching, is_interrupted, has_timed_out = True, False, False

    def interrupt(is_timeout: bool) -> None:
        nonlocal is_interrupted, has_timed_out
        if is_watching and not is_interrupted:
            is_interrupted, has_timed_out = True, is_timeout
            if own is not None:
                own.cancel()
            task.cancel(STOP)

    timer = None if timeout is None else loop.call_later(timeout, interrupt, True)
    stop_watching = None
    if given is not None:
        stop_watching = given.on_cancel(lambda: loop.call_soon_threadsafe(interrupt, False))
    try:
        result = work()
        return result if isinstance(result, ToolResult) else await result
    except (Exception, asyncio.CancelledError) as error:
        is_from_outside = task.cancelling() > cancellations_before + is_interrupted
        if is_from_outside and own is not None:
            own.cancel()
        if is_from_outside or not is_interrupted:
            raise
        raise _stopped(timeout if has_timed_out else None, fate()) from error
    finally:
        is_watching = False
        if stop_watching is not None:
            stop_watching()
        if timer is not None:
            timer.cancel()
        if is_interrupted:
            task.uncancel()


def _with_token(options: CallOptions, token: CancellationToken | None) -> CallOptions:
    return options if token is None else {**options, "cancellation": token}


def _stopped(timeout: float | None, fate: str) -> AIToolsError:
    if timeout is None:
        return ToolCancelled(f"The call was cancelled. {fate}")
    return ToolTimeout(f"The tool timed out after {timeout:g} seconds. {fate}")
