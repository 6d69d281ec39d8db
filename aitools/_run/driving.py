"""Running a call's coroutine by hand, on a thread that has no event loop.

The steps of a call are written once, for sync and async callers. Wherever one has to await
something of the user's, it writes `await wait(awaitable)`. On an event loop, `wait` is `directly`.
Anywhere else it is `Request`, which suspends the coroutine and leaves the awaiting to its driver.
"""

from __future__ import annotations

import sys
import types
from collections.abc import Awaitable, Callable, Coroutine, Generator
from contextvars import Context, copy_context
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, TypeVar

from .._core.errors import EventLoopError

if TYPE_CHECKING:
    import asyncio

T = TypeVar("T")
Wait: TypeAlias = Callable[[Awaitable[Any]], Awaitable[Any]]


def directly(awaitable: Awaitable[T]) -> Awaitable[T]:
    return awaitable


class Outcome(NamedTuple):
    """A value, or the exception that came in its place."""

    value: Any = None
    error: BaseException | None = None

    def unwrap(self) -> Any:
        if self.error is not None:
            raise self.error
        return self.value


class Request:
    """Asks the driver to await something on an event loop."""

    __slots__ = ("awaitable",)

    def __init__(self, awaitable: Awaitable[Any]) -> None:
        self.awaitable = awaitable

    def __await__(self) -> Generator[Request, Any, Any]:
        return (yield self)

    async def outcome(self) -> Outcome:
        try:
            return Outcome(await self.awaitable)
        except BaseException as error:
            return Outcome(error=error)

    def refuse(self, error: BaseException) -> Outcome:
        if isinstance(self.awaitable, Coroutine):
            self.awaitable.close()
        return Outcome(error=error)


def drive(
    coroutine: Coroutine[Any, Any, T], context: Context, answer: Callable[[Request], Outcome]
) -> T:
    """Run a coroutine to its end on this thread. `answer` gets each request awaited somewhere."""
    outcome = Outcome()
    while True:
        try:
            if outcome.error is None:
                request = context.run(coroutine.send, outcome.value)
            else:
                request = context.run(coroutine.throw, outcome.error)
        except StopIteration as done:
            value: T = done.value
            return value
        try:
            outcome = answer(request)
        except BaseException as error:  # such as Ctrl-C; the coroutine must still clean up
            outcome = request.refuse(error)


class OwnLoop:
    """Answers requests on an event loop of this thread's own, which is started at the first."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._loop: Any = None

    def answer(self, request: Request) -> Outcome:
        if running_loop() is not None:
            return request.refuse(loop_is_running())
        if self._loop is None:
            from .request_server import PrivateLoop  # which imports asyncio

            self._loop = PrivateLoop(self._context)
        outcome: Outcome = self._loop.answer(request)
        return outcome

    def close(self) -> None:
        if self._loop is not None:
            self._loop.close()


def drive_here(coroutine: Coroutine[Any, Any, T], context: Context) -> T:
    """Run a call's coroutine for a sync caller."""
    loop = OwnLoop(context)
    try:
        return drive(coroutine, context, loop.answer)
    finally:
        loop.close()


def block_on(awaitable: Awaitable[T]) -> T:
    """Await anything from sync code."""

    async def ask() -> T:
        value: T = await Request(awaitable)
        return value

    return drive_here(ask(), copy_context())


@types.coroutine
def within(context: Context, coroutine: Coroutine[Any, Any, T]) -> Generator[Any, Any, T]:
    """Await a coroutine with these context variables, without the cost of a task."""
    resume: Callable[[Any], Any] = coroutine.send
    value: Any = None
    while True:
        try:
            awaited = context.run(resume, value)
        except StopIteration as done:
            result: T = done.value
            return result
        try:
            value = yield awaited
            resume = coroutine.send
        except BaseException as error:
            resume, value = coroutine.throw, error


def running_loop() -> asyncio.AbstractEventLoop | None:
    """This thread's running event loop, if it has one."""
    # asyncio is slow to import, and no loop runs until it has been.
    get_running_loop = getattr(sys.modules.get("asyncio"), "get_running_loop", None)
    try:
        return None if get_running_loop is None else get_running_loop()
    except RuntimeError:
        return None


def loop_is_running() -> EventLoopError:
    return EventLoopError(
        "This call has async work, and an event loop is already running in this thread. "
        "Await the async form instead: ainvoke, acall or adispatch."
    )
