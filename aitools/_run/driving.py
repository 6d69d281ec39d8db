"""Running the pipeline, which is a coroutine, on a thread that has no event loop.

The pipeline awaits foreign awaitables only through a `wait` function. On a loop that is
`directly`. Elsewhere it is `Request`, which hands the awaitable to whoever drives the coroutine.
"""

from __future__ import annotations

import types
from collections.abc import Awaitable, Callable, Coroutine, Generator
from contextvars import Context, copy_context
from typing import Any, NamedTuple, TypeAlias, TypeVar

from .._core.errors import EventLoopError
from .outcomes import running_loop

T = TypeVar("T")
Wait: TypeAlias = Callable[[Awaitable[Any]], Awaitable[Any]]


def directly(awaitable: Awaitable[T]) -> Awaitable[T]:
    return awaitable


class Leaving:
    """Marks the release of a resource, which the cancellation of a thread's call does not cut."""

    def __init__(self, awaitable: Awaitable[Any]) -> None:
        self.awaitable = awaitable

    def __await__(self) -> Generator[Any, Any, Any]:
        return self.awaitable.__await__()


class Request:
    """Asks the driver to await something on an event loop."""

    __slots__ = ("awaitable",)

    def __init__(self, awaitable: Awaitable[Any]) -> None:
        self.awaitable = awaitable

    def __await__(self) -> Generator[Request, Any, Any]:
        return (yield self)

    async def serve(self) -> Outcome:
        try:
            return Outcome(await self.awaitable)
        except BaseException as error:
            return Outcome(None, error)

    def refuse(self, error: BaseException) -> Outcome:
        inner = self.awaitable.awaitable if type(self.awaitable) is Leaving else self.awaitable
        if isinstance(inner, Coroutine):
            inner.close()
        return Outcome(None, error)


class Outcome(NamedTuple):
    value: Any = None
    error: BaseException | None = None

    def unwrap(self) -> Any:
        if self.error is not None:
            raise self.error
        return self.value


START = Outcome()


def step(coroutine: Coroutine[Any, Any, Any], outcome: Outcome) -> Request | Outcome:
    """Run a coroutine to its next request or to its end."""
    try:
        if outcome.error is None:
            return coroutine.send(outcome.value)  # type: ignore[no-any-return]
        return coroutine.throw(outcome.error)  # type: ignore[no-any-return]
    except StopIteration as done:
        return Outcome(done.value)
    except BaseException as error:
        return Outcome(None, error)


def loop_is_running() -> EventLoopError:
    return EventLoopError(
        "This call has async work, and an event loop is already running in this thread. "
        "Await the async form instead: ainvoke, acall or adispatch."
    )


def drive(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine here. A loop is started only if it asks for one, and serves the rest."""
    context = copy_context()
    try:
        state: Request | Outcome = context.run(coroutine.send, None)
    except StopIteration as done:
        return done.value  # type: ignore[no-any-return]

    async def serve(state: Request | Outcome) -> Any:
        while isinstance(state, Request):
            state = step(coroutine, await state.serve())
        return state.unwrap()

    if running_loop() is None:
        import asyncio

        # With a factory, the runner leaves the thread's current loop as it is.
        with asyncio.Runner(loop_factory=_new_loop) as runner:
            return runner.run(serve(state), context=context)  # type: ignore[no-any-return]
    while isinstance(state, Request):
        state = context.run(step, coroutine, state.refuse(loop_is_running()))
    return state.unwrap()  # type: ignore[no-any-return]


def _new_loop() -> Any:
    import asyncio

    loop: Any = asyncio.new_event_loop()
    # Or a tool that timed out in `to_thread` would still hold up its caller.
    loop.shutdown_default_executor = lambda *timeout: asyncio.sleep(0)
    return loop


def block_on(awaitable: Awaitable[T]) -> T:
    """Await from sync code."""

    async def ask() -> Any:
        return await Request(awaitable)

    return drive(ask())  # type: ignore[no-any-return]


@types.coroutine
def within(context: Context, coroutine: Coroutine[Any, Any, Any]) -> Generator[Any, Any, Any]:
    """Await a coroutine with its own context variables, without the cost of a task."""
    resume: Any = coroutine.send
    value: Any = None
    while True:
        try:
            signal = context.run(resume, value)
        except StopIteration as done:
            return done.value
        try:
            resume, value = coroutine.send, (yield signal)
        except BaseException as error:
            resume, value = coroutine.throw, error
