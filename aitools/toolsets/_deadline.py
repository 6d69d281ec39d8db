"""A script's time limit."""

from __future__ import annotations

import asyncio
import inspect
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any, Self

from aitools import Approve, CancellationToken, ToolCall

_SECONDS_TO_STOP = 5.0


class Deadline:
    """Calls `on_expiry` once a `with` block has lasted `seconds`, apart from waits for approval."""

    def __init__(self, seconds: float, on_expiry: Callable[[], object]) -> None:
        self.has_expired = False
        self._left = seconds
        self._on_expiry = on_expiry
        self._lock = threading.Lock()
        self._pauses = 1  # the clock is paused until the block starts

    def __enter__(self) -> Self:
        self._resume()
        return self

    def __exit__(self, *exception: object) -> None:
        self._pause()

    def paused_during(self, approve: Approve) -> Approve:
        """`approve`, with the clock stopped while it waits for an answer."""

        def ask(call: ToolCall) -> Any:
            with self._paused():
                answer = approve(call)
            return wait_for(answer) if inspect.isawaitable(answer) else answer

        async def wait_for(answer: Awaitable[bool | str]) -> bool | str:
            with self._paused():
                return await answer

        return ask

    @contextmanager
    def _paused(self) -> Iterator[None]:
        self._pause()
        try:
            yield
        finally:
            self._resume()

    def _pause(self) -> None:
        with self._lock:
            self._pauses += 1
            if self._pauses == 1:
                self._timer.cancel()
                self._left -= time.monotonic() - self._started

    def _resume(self) -> None:
        with self._lock:
            self._pauses -= 1
            if self._pauses == 0:
                self._started: float = time.monotonic()
                self._timer: threading.Timer = threading.Timer(self._left, self._expire)
                self._timer.daemon = True
                self._timer.start()

    def _expire(self) -> None:
        self.has_expired = True
        self._on_expiry()


class StillWaiting(Exception):
    """A script's calls did not end when they were cancelled."""


@asynccontextmanager
async def ending_soon_after(token: CancellationToken) -> AsyncIterator[None]:
    """Interrupt the block with `StillWaiting` if it is still running long after the token fired.

    A token stops tools, but not middleware that is waiting, for example for a semaphore.
    """
    loop, timeout = asyncio.get_running_loop(), asyncio.timeout(None)

    def start_countdown() -> None:
        with suppress(RuntimeError):  # the block has ended in the meantime
            timeout.reschedule(loop.time() + _SECONDS_TO_STOP)

    withdraw = token.on_cancel(lambda: loop.call_soon_threadsafe(start_countdown))
    try:
        async with timeout:
            yield
    except TimeoutError:
        if timeout.expired():
            raise StillWaiting from None
        raise
    finally:
        withdraw()
