"""Running a call on the loop or on a thread, under its timeout and its token.

A task can be stopped and a thread cannot, so the error tells the model which happened: the tool did
not run, was stopped part way, or may still be running.
"""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, Literal, TypeVar

from .._core.call_options import CallOptions
from .._core.calls import ToolCall
from .._core.cancellation import CancellationToken
from .._core.errors import AIToolsError, OutcomeUnknown, ToolCancelled, ToolTimeout
from .._core.results import ToolResult
from .deadlines import Deadlines
from .steps import NOT_RUN, FinishedBeforeCancel, Pending, Step
from .threads import Submit, WorkForAsyncCaller, WorkForSyncCaller

T = TypeVar("T")

_WAS_STOPPED = "It was stopped, and may have partly run."


class Limits:
    """What can stop one tool, besides the caller's token.

    Args:
        timeout: In seconds.
        needs_token: Whether the inner steps must have a token that fires when the call stops.
    """

    def __init__(self, timeout: float | None = None, *, needs_token: bool = False) -> None:
        self.timeout = timeout
        self.needs_token = needs_token
        self._per_thread = threading.local()

    def deadlines(self, loop: asyncio.AbstractEventLoop, timeout: float) -> Deadlines:
        """The `Deadlines` for this loop. Each thread keeps only those of its latest loop."""
        deadlines: Deadlines | None = getattr(self._per_thread, "deadlines", None)
        if deadlines is None or deadlines.loop is not loop:
            deadlines = self._per_thread.deadlines = Deadlines(loop, timeout)
        return deadlines

    def own_token(self, options: CallOptions) -> CancellationToken | None:
        """A token that aitools may fire. The caller's is never fired: other calls may share it."""
        if self.needs_token and (self.timeout is not None or options.get("cancellation") is None):
            return CancellationToken()
        return None


def on_loop(inner: Step, limits: Limits) -> Step:
    """Run `inner` in the caller's task."""
    has_limits = limits.timeout is not None or limits.needs_token

    def step(arguments: Any, call: ToolCall, options: CallOptions) -> ToolResult | Pending:
        if has_limits or options.get("cancellation") is not None:
            return watched(arguments, call, options)
        return inner(arguments, call, options)

    async def watched(arguments: Any, call: ToolCall, options: CallOptions) -> ToolResult:
        watch = Watch(limits, options)
        try:
            result = inner(arguments, call, watch.options)
            return result if type(result) is ToolResult else await result
        except BaseException as error:
            cause = error.__cause__
            if isinstance(cause, FinishedBeforeCancel) and watch.is_too_late_for(cause):
                return cause.result
            # The tool may know that its work goes on elsewhere, as on a server.
            what_happened = str(cause) if isinstance(cause, OutcomeUnknown) else _WAS_STOPPED
            watch.raise_if_interrupted(error, what_happened)
            raise
        finally:
            watch.end()

    return step


def on_thread_for_async_caller(inner: Step, limits: Limits, submit: Submit) -> Step:
    """Run `inner` on a worker thread, while the caller's task waits."""

    async def step(arguments: Any, call: ToolCall, options: CallOptions) -> ToolResult:
        watch = Watch(limits, options)
        work = WorkForAsyncCaller(partial(inner, arguments, call, watch.options))
        try:
            return await work.result(submit)
        except BaseException as error:
            watch.raise_if_interrupted(error, work.what_happened())
            raise
        finally:
            watch.end()

    return step


def on_thread_for_sync_caller(inner: Step, limits: Limits, submit: Submit) -> Step:
    """Run `inner` on a worker thread, while the caller's thread blocks."""

    def step(arguments: Any, call: ToolCall, options: CallOptions) -> ToolResult:
        callers_token, own_token = options.get("cancellation"), limits.own_token(options)
        work = WorkForSyncCaller(partial(inner, arguments, call, _with_token(options, own_token)))
        stop_watching = (
            None if callers_token is None else callers_token.on_cancel(work.stop_waiting)
        )
        outcome = None
        try:
            outcome = work.wait(submit, limits.timeout)
        finally:
            if stop_watching is not None:
                stop_watching()
            if outcome is None and own_token is not None:
                own_token.cancel()
        if outcome is None:
            was_cancelled = callers_token is not None and callers_token.cancelled
            raise _stopped(None if was_cancelled else limits.timeout, work.what_happened())
        result: ToolResult = outcome.unwrap()
        return result

    return step


async def unless_cancelled(waiting: Awaitable[T], options: CallOptions) -> T:
    """Await something before the tool runs, such as approval. The token interrupts the wait."""
    watch = Watch(Limits(), options)
    try:
        return await waiting
    except BaseException as error:
        watch.raise_if_interrupted(error, NOT_RUN)
        raise
    finally:
        watch.end()


class Watch:
    """Cancels the current task when the timeout passes or the caller's token fires, until `end`.

    Attributes:
        options: The call's options for the inner steps, with the token that they are to have.
    """

    _reason: Literal["timeout", "token"] | None = None
    _has_ended = False
    _own_token: CancellationToken | None = None
    _deadlines: Deadlines | None = None
    _stop_watching_token: Callable[[], object] | None = None

    def __init__(self, limits: Limits, options: CallOptions) -> None:
        loop = asyncio.get_running_loop()
        task = asyncio.current_task(loop)
        assert task is not None
        self._task = task
        self._cancellations_before = task.cancelling()
        self._timeout = limits.timeout
        self.options = options
        if limits.needs_token:
            self._own_token = limits.own_token(options)
            self.options = _with_token(options, self._own_token)
        if limits.timeout is not None:
            self._deadlines = limits.deadlines(loop, limits.timeout)
            self._deadlines.add(self._interrupt)
        token = options.get("cancellation")
        if token is not None:
            on_cancel = partial(loop.call_soon_threadsafe, self._interrupt, "token")
            self._stop_watching_token = token.on_cancel(on_cancel)

    def _interrupt(self, reason: Literal["timeout", "token"] = "timeout") -> None:
        if self._reason is None and not self._has_ended:
            self._reason = reason
            if self._own_token is not None:
                self._own_token.cancel()
            self._task.cancel()

    def _has_interrupted(self) -> bool:
        """Whether this watch has cancelled the task, and nobody else has."""
        cancellations = self._task.cancelling() - self._cancellations_before
        return self._reason is not None and cancellations <= 1

    def is_too_late_for(self, finished: FinishedBeforeCancel) -> bool:
        """Whether this watch interrupted its own call only after the tool had finished."""
        return finished.options is self.options and self._has_interrupted()

    def raise_if_interrupted(self, error: BaseException, what_happened: str) -> None:
        """Raise the timeout or the cancellation, if this watch's interruption caused `error`."""
        if self._has_interrupted() and isinstance(error, Exception | asyncio.CancelledError):
            raise _stopped(
                self._timeout if self._reason == "timeout" else None, what_happened
            ) from error
        if self._own_token is not None and self._task.cancelling() > self._cancellations_before:
            self._own_token.cancel()  # the caller's task is cancelled

    def end(self) -> None:
        self._has_ended = True
        if self._deadlines is not None:
            self._deadlines.remove(self._interrupt)
        if self._stop_watching_token is not None:
            self._stop_watching_token()
        if self._reason is not None:
            self._task.uncancel()


def _with_token(options: CallOptions, token: CancellationToken | None) -> CallOptions:
    return options if token is None else {**options, "cancellation": token}


def _stopped(timeout: float | None, what_happened: str) -> AIToolsError:
    if timeout is None:
        return ToolCancelled(f"The call was cancelled. {what_happened}")
    return ToolTimeout(f"The tool timed out after {timeout:g} seconds. {what_happened}")
