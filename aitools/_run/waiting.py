"""How a call's coroutine waits, whether or not its thread has an event loop.

The steps of a call are written once, for sync and async callers. Wherever a step has to await
something of the user's, it writes `await wait(awaitable)`. On an event loop, `wait` is `directly`,
and this is a plain `await`. Anywhere else `wait` is `Request`, which suspends the coroutine and
leaves the awaiting to `driving.drive`.
"""

from __future__ import annotations

import sys
import types
from collections.abc import Awaitable, Callable, Coroutine, Generator
from contextvars import Context
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import msgspec

from .._core.errors import EventLoopError

if TYPE_CHECKING:
    import asyncio

T = TypeVar("T")
Wait: TypeAlias = Callable[[Awaitable[Any]], Awaitable[Any]]


def directly(awaitable: Awaitable[T]) -> Awaitable[T]:
    return awaitable


class Outcome(msgspec.Struct):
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
        """Answer with an error, without awaiting."""
        if isinstance(self.awaitable, Coroutine):
            self.awaitable.close()
        return Outcome(error=error)


async def within(context: Context, coroutine: Coroutine[Any, Any, T]) -> T:
    """Await a coroutine with these context variables, without the cost of a task."""
    try:
        awaited = context.run(coroutine.send, None)
    except StopIteration as done:
        result: T = done.value
        return result
    return await continue_within(context, coroutine, awaited)


@types.coroutine
def continue_within(
    context: Context, coroutine: Coroutine[Any, Any, T], awaited: Any
) -> Generator[Any, Any, T]:
    """`within` for a coroutine that has been started, and has yielded `awaited`."""
    resume: Callable[[Any], Any]
    while True:
        try:
            resume, value = coroutine.send, (yield awaited)
        except BaseException as error:
            resume, value = coroutine.throw, error
        try:
            awaited = context.run(resume, value)
        except StopIteration as done:
            result: T = done.value
            return result


def running_loop() -> asyncio.AbstractEventLoop | None:
    """This thread's running event loop, if it has one."""
    # asyncio is slow to import, and no loop can be running unless it has been imported.
    get_running_loop = getattr(sys.modules.get("asyncio"), "get_running_loop", None)
    try:
        return None if get_running_loop is None else get_running_loop()
    except RuntimeError:
        return None


def call_on(loop: asyncio.AbstractEventLoop, callback: Callable[..., object], *args: Any) -> None:
    """From any thread, have the loop call this soon. Does nothing if the loop has closed."""
    try:
        loop.call_soon_threadsafe(callback, *args)
    except RuntimeError:
        pass


def running_loop_error() -> EventLoopError:
    return EventLoopError(
        "This call has async work, and an event loop is already running in this thread. "
        "Await the async form instead: ainvoke, acall or adispatch."
    )
