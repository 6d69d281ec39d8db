"""Running a call's coroutine by hand, on a thread that has no event loop."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Coroutine
from contextvars import Context, copy_context
from typing import TYPE_CHECKING, Any, TypeVar

from .waiting import Outcome, Request, loop_is_running, running_loop

if TYPE_CHECKING:
    from .request_server import PrivateLoop

T = TypeVar("T")


def drive(
    coroutine: Coroutine[Any, Any, T],
    context: Context,
    ask_caller: Callable[[Request], Outcome | None] | None = None,
) -> T:
    """Run a coroutine to its end on this thread, with these context variables.

    Args:
        ask_caller: Gets a request awaited on the caller's event loop. Without it, or once it gives
            None, this thread starts a loop of its own.
    """
    own_loop: PrivateLoop | None = None
    resume: Callable[[Any], Request] = coroutine.send
    reply: Any = None
    try:
        while True:
            try:
                request = context.run(resume, reply)
            except StopIteration as done:
                value: T = done.value
                return value
            try:
                outcome = None if ask_caller is None else ask_caller(request)
                if outcome is None:
                    own_loop = own_loop or _start_loop(context)
                    outcome = own_loop.answer(request)
            except BaseException as error:  # such as Ctrl-C; the coroutine must still clean up
                outcome = request.refuse(error)
            if outcome.error is None:
                resume, reply = coroutine.send, outcome.value
            else:
                resume, reply = coroutine.throw, outcome.error
    finally:
        if own_loop is not None:
            own_loop.close()


def _start_loop(context: Context) -> PrivateLoop:
    if running_loop() is not None:
        raise loop_is_running()
    from .request_server import PrivateLoop  # which imports asyncio

    return PrivateLoop(context)


def block_on(awaitable: Awaitable[T]) -> T:
    """Await anything from sync code."""

    async def ask() -> T:
        value: T = await Request(awaitable)
        return value

    return drive(ask(), copy_context())
