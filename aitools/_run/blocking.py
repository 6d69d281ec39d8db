"""Calling a function that may block or be async, without ever blocking an event loop."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable, Generator
from contextvars import copy_context
from functools import partial
from typing import Any, Generic, TypeVar

from .driving import block_on
from .waiting import Outcome, Wait, call_on, directly

T = TypeVar("T")


class StoreCall(Generic[T]):
    """A call to a method of any `Store`, sync or async, that has not been made yet.

        data = yield StoreCall(store.get, key)      # in middleware
        data = await StoreCall(store.get, key)      # in async code
        data = StoreCall(store.get, key).result()   # in sync code

    It never blocks an event loop, and uses a thread or starts a loop only if the store needs one.
    """

    def __init__(self, method: Callable[..., Awaitable[T] | T], /, *arguments: object) -> None:
        self._method = method
        self._arguments = arguments

    def result(self) -> T:
        """Make the call, and wait for its value."""
        value: Any = self._start()
        return block_on(value) if inspect.isawaitable(value) else value  # type: ignore[no-any-return]

    def __await__(self) -> Generator[Any, None, T]:
        return perform(self, directly).__await__()

    def _start(self) -> Awaitable[T] | T:
        return self._method(*self._arguments)

    def _blocks(self) -> bool:
        store = getattr(self._method, "__self__", None)
        return getattr(store, "blocks", True) and not inspect.iscoroutinefunction(self._method)


async def perform(work: StoreCall[Any] | Callable[[], Any], wait: Wait) -> Any:
    """Call a function, on a worker thread if the caller is async, and await it if it is async."""
    if isinstance(work, StoreCall):
        function, needs_thread = work._start, wait is directly and work._blocks()
    else:
        function, needs_thread = work, wait is directly and not inspect.iscoroutinefunction(work)
    value = await _on_thread(function) if needs_thread else function()
    return await wait(value) if inspect.isawaitable(value) else value


async def _on_thread(function: Callable[[], Any]) -> Any:
    import asyncio

    from . import pool

    loop = asyncio.get_running_loop()
    future: asyncio.Future[Outcome] = loop.create_future()

    def deliver(outcome: Outcome) -> None:
        if not future.done():
            future.set_result(outcome)

    def job() -> None:
        try:
            outcome = Outcome(function())
        except BaseException as error:
            outcome = Outcome(error=error)
        call_on(loop, deliver, outcome)

    pool.submit(partial(copy_context().run, job))
    return (await future).unwrap()
