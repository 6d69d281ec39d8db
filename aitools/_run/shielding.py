"""Letting the release of a resource finish even though its task is cancelled.

`asyncio.shield` would move the release to another task, but a context manager that holds a cancel
scope or a task group must exit in the task that entered it. So the release is stepped by hand, and
whenever it waits for a future, the task waits for a `_Wakeup` instead. Cancelling the task then
cancels only the `_Wakeup`. The guarantees:

1. A cancellation from outside is postponed until the release has ended.
2. A timeout that the resource set itself still interrupts the release.
3. A release that goes on for `GRACE_SECONDS` after a cancellation is cancelled after all.
"""

from __future__ import annotations

import asyncio
import types
from collections.abc import Awaitable, Generator
from contextvars import ContextVar
from typing import Any

GRACE_SECONDS = 10.0
"""How long a call's releases may go on after the first attempt to cancel them."""

# Timers and callbacks inherit this, so it tells a resource's own timeout from a cancellation.
_current_shield: ContextVar[Shield | None] = ContextVar("aitools_shield", default=None)


class Shield:
    """Puts off the cancellations that arrive while one call's resources are released.

    Attributes:
        postponed: The cancellation to raise afterwards.
    """

    postponed: asyncio.CancelledError | None = None
    _deadline: float | None = None

    async def enter(self, manager: Any, entered: list[Any]) -> Any:
        """Enter an async context manager. A timeout that it sets will still limit its release."""
        reset = _current_shield.set(self)
        try:
            value = await manager.__aenter__()
        finally:
            _current_shield.reset(reset)
        entered.append(manager)  # within the same wait, so that no interruption comes between
        return value

    @types.coroutine
    def finish(self, release: Awaitable[Any]) -> Generator[Any, Any, None]:
        """Await a release: to its end, or until the grace period is over."""
        reset = _current_shield.set(self)
        try:
            # A coroutine that is built on a generator has no `__await__`.
            steps: Any = release.__await__() if hasattr(release, "__await__") else release
            for awaited in steps:
                while (error := (yield from self._wait_for(awaited))) is not None:
                    awaited = steps.throw(error)
        except StopIteration:  # the release ended during `throw`
            pass
        finally:
            _current_shield.reset(reset)
        if self.postponed is not None:
            task = asyncio.current_task()
            if task is not None and not task.cancelling():
                self.postponed = None  # the cancellation was withdrawn with `uncancel`

    def _wait_for(self, future: Any) -> Generator[Any, Any, BaseException | None]:
        """Wait as a task would. Gives the exception to throw into the release, if any."""
        if future is None:  # as from sleep(0)
            try:
                yield
            except asyncio.CancelledError as error:
                self._postpone(error)
            return asyncio.CancelledError() if self._is_overdue() else None
        future._asyncio_future_blocking = False  # as asyncio requires of whoever waits on it
        while not future.done():
            wakeup = _Wakeup()
            future.add_done_callback(wakeup.wake)
            timer = None
            if self._deadline is not None:
                timer = wakeup.get_loop().call_at(self._deadline, future.cancel)
            try:
                yield from wakeup
            except asyncio.CancelledError as error:
                if wakeup.cancelled_by is not self:
                    self._postpone(error)
                elif not future.cancel(*error.args):
                    return error
            finally:
                future.remove_done_callback(wakeup.wake)
                if timer is not None:
                    timer.cancel()
        return None

    def _postpone(self, error: asyncio.CancelledError) -> None:
        self.postponed = error
        if self._deadline is None:
            self._deadline = asyncio.get_running_loop().time() + GRACE_SECONDS

    def _is_overdue(self) -> bool:
        return self._deadline is not None and asyncio.get_running_loop().time() > self._deadline


class _Wakeup(asyncio.Future[None]):
    """What the task really waits on, so that cancelling the task leaves the release alone."""

    cancelled_by: Shield | None = None

    def cancel(self, msg: Any = None) -> bool:
        if not self.done():
            self.cancelled_by = _current_shield.get()
        return super().cancel(msg)

    def wake(self, _: object) -> None:
        if not self.done():
            self.set_result(None)
