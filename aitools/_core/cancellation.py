"""Asking a call to stop."""

from __future__ import annotations

import threading
from collections.abc import Callable

from .errors import ToolCancelled
from .logs import log_error


class CancellationToken:
    """A signal to stop, safe to use from any thread or task.

    Pass a token as `cancellation=`, and call `cancel()` to stop the calls that have it. A tool's
    parameter of this type receives the call's token. A long sync tool should check the token now
    and then, since a thread cannot be interrupted.

    aitools never fires a token that you passed, because other calls may share it. A tool with a
    timeout gets a separate token, which fires on the timeout or when yours does. A tool without a
    timeout gets your token, so if you cancel your task, cancel your token too.
    """

    __slots__ = ("_callbacks", "_cancelled")

    def __init__(self) -> None:
        self._cancelled = False
        self._callbacks: dict[object, Callable[[], object]] = {}

    @property
    def cancelled(self) -> bool:
        """Whether the token has fired."""
        return self._cancelled

    def cancel(self) -> None:
        """Fire the token. Doing so again has no effect."""
        self._cancelled = True
        for key in list(self._callbacks):
            self._fire(key)

    def raise_if_cancelled(self) -> None:
        """Raise `ToolCancelled` if the token has fired."""
        if self._cancelled:
            raise ToolCancelled("The call was cancelled.")

    def on_cancel(self, callback: Callable[[], object]) -> Callable[[], object]:
        """Run `callback` once, on the thread that fires the token, or now if it has fired.

        Returns a function that withdraws the callback.
        """
        key = object()
        self._callbacks[key] = callback
        if self._cancelled:
            self._fire(key)
        return lambda: self._callbacks.pop(key, None)

    def _fire(self, key: object) -> None:
        # Whoever pops a callback runs it, so no lock is needed and a signal handler may cancel.
        callback = self._callbacks.pop(key, None)
        try:
            if callback is not None:
                callback()
        except Exception as error:
            log_error("A cancellation callback failed", error)

    def wait(self, timeout: float | None = None) -> bool:
        """Block until the token fires or `timeout` seconds pass. Returns `cancelled`."""
        fired = threading.Event()
        withdraw = self.on_cancel(fired.set)
        try:
            return fired.wait(timeout)
        finally:
            withdraw()

    async def wait_async(self) -> None:
        """Wait, in a task, until the token fires."""
        import asyncio

        loop, fired = asyncio.get_running_loop(), asyncio.Event()
        withdraw = self.on_cancel(lambda: loop.call_soon_threadsafe(fired.set))
        try:
            await fired.wait()
        finally:
            withdraw()
