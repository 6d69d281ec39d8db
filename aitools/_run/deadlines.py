"""The timeouts of one tool's calls, with one timer for all of them.

Setting and cancelling a timer takes longer than the rest of a small call. A tool's calls all have
the same timeout, so they expire in the order in which they began, and only the oldest needs a
timer.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextvars import Context, copy_context


class Deadlines:
    """Calls functions back after a fixed time on one event loop. Use it only on that loop."""

    def __init__(self, loop: asyncio.AbstractEventLoop, seconds: float) -> None:
        self.loop = loop
        self._seconds = seconds
        self._waiting: dict[Callable[[], object], tuple[float, Context]] = {}
        self._has_timer = False

    def add(self, callback: Callable[[], object]) -> None:
        due = self.loop.time() + self._seconds
        self._waiting[callback] = due, copy_context()
        if not self._has_timer:
            self._set_timer(due)

    def remove(self, callback: Callable[[], object]) -> None:
        self._waiting.pop(callback, None)

    def _set_timer(self, due: float) -> None:
        self._has_timer = True
        self.loop.call_at(due, self._expire, due, context=Context())

    def _expire(self, timer_was_due: float) -> None:
        self._has_timer = False
        now = max(self.loop.time(), timer_was_due)  # a timer may fire a clock tick early
        expired = []
        for callback, (due, _) in self._waiting.items():
            if due > now:
                self._set_timer(due)
                break
            expired.append(callback)
        for callback in expired:
            _, context = self._waiting.pop(callback)
            self.loop.call_soon(callback, context=context)
