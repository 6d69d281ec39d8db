"""The state of one call on its way through the pipeline."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from .._core.cancellation import CancellationToken
from .._core.errors import ToolCancelled
from .._core.progress import OnProgress
from .driving import Wait, block_on
from .outcomes import log, running_loop


class Invocation:
    """One attempt at a call.

    The tool gets the caller's own token, unless a timeout needs one that aitools may fire: the
    caller's may be shared with other calls.
    """

    __slots__ = ("_given", "_own", "host", "is_releasing", "is_stopped", "reporter", "wait")

    def __init__(
        self, host: Mapping[str, Any], wait: Wait, has_timeout: bool, needs_token: bool
    ) -> None:
        self.host = host
        self.wait = wait
        self.is_stopped = self.is_releasing = False
        self.reporter: Reporter | None = None
        self._given: CancellationToken | None = host.get("cancellation")
        self._own = (
            CancellationToken() if needs_token and (has_timeout or self._given is None) else None
        )

    @property
    def token(self) -> CancellationToken:
        return self._own or self._given  # type: ignore[return-value]

    def stop(self) -> None:
        self.is_stopped = True
        if self._own is not None:
            self._own.cancel()

    def on_cancel(self, callback: Callable[[], object]) -> Callable[[], object]:
        """Watch the caller's token, if there is one. Returns a function that stops watching."""
        return _nothing if self._given is None else self._given.on_cancel(callback)

    def check(self) -> None:
        """Do not start what nobody waits for."""
        if self.is_stopped or (self._given is not None and self._given.cancelled):
            raise ToolCancelled("The call was cancelled. It did not run.")


def _nothing() -> None:
    pass


class Reporter:
    """Delivers a tool's progress in order, on the caller's loop if it has one."""

    def __init__(self, callback: OnProgress, loop: Any) -> None:
        self._callback: OnProgress | None = callback
        self._loop = loop
        self._pending: Any = None

    def __call__(self, *report: Any) -> None:
        if self._callback is None:
            return
        if self._loop is None or running_loop() is self._loop:
            self._deliver(report)
        else:
            self._loop.call_soon_threadsafe(self._deliver, report)

    def abandon(self) -> None:
        """Drop what is not yet delivered, and the reports of a tool that outlives its call."""
        self._callback = None
        if self._pending is not None:
            self._pending.cancel()

    async def finish(self, call: Invocation, timeout: float | None) -> None:
        """Let the reports arrive before the result does, unless the caller stops waiting."""
        pending = self._pending
        withdraw = call.on_cancel(
            lambda: pending and pending.get_loop().call_soon_threadsafe(pending.cancel)
        )
        try:
            if pending is not None:
                await call.wait(sys.modules["asyncio"].wait([pending], timeout=timeout))
        finally:
            withdraw()
            self.abandon()

    def _deliver(self, report: tuple[Any, ...]) -> None:
        try:
            sending = self._callback and self._callback(*report)
        except Exception as error:
            log("on_progress failed", error)
            return
        if not inspect.isawaitable(sending):
            return
        if loop := running_loop():
            self._pending = loop.create_task(self._send(self._pending, sending))
            if inspect.iscoroutine(sending):  # in case it is abandoned before its turn
                self._pending.add_done_callback(lambda _: sending.close())
        else:
            block_on(self._send(None, sending))

    async def _send(self, earlier: Awaitable[None] | None, sending: Awaitable[Any]) -> None:
        try:
            if earlier is not None:
                await earlier
            await sending
        except Exception as error:
            log("on_progress failed", error)
