"""Running a call's coroutine on a thread that has no event loop.

`drive` steps the coroutine with `send`. The coroutine yields a `Request` for each thing that needs
an event loop, and `drive` has that awaited on a loop and sends the outcome back. A call that makes
no request never starts a loop.
"""

from __future__ import annotations

import threading
from collections.abc import Awaitable, Callable, Coroutine
from contextvars import Context, copy_context
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from .waiting import Outcome, Request, running_loop, running_loop_error

if TYPE_CHECKING:
    from .request_server import PrivateLoop

T = TypeVar("T")
AskCaller: TypeAlias = Callable[[Request, Context], Outcome | None]
"""Gets a request awaited on an async caller's loop. Gives None once that loop is gone."""


class _ThisThread(threading.local):
    ask_caller: AskCaller | None = None


this_thread = _ThisThread()
"""A worker sets `ask_caller` while it works for an async caller. Inner calls then use it too."""


def drive(coroutine: Coroutine[Any, Any, T], context: Context) -> T:
    """Run a coroutine to its end on this thread, with these context variables.

    Its requests go to the async caller that this thread works for, or else to a loop of its own.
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
                if running_loop() is not None:
                    raise running_loop_error()
                ask_caller = this_thread.ask_caller
                outcome = None if ask_caller is None else ask_caller(request, context)
                if outcome is None:
                    own_loop = own_loop or _start_loop()
                    outcome = own_loop.answer(request, context)
            except BaseException as error:  # such as Ctrl-C; the coroutine must still clean up
                outcome = request.refuse(error)
            if outcome.error is None:
                resume, reply = coroutine.send, outcome.value
            else:
                resume, reply = coroutine.throw, outcome.error
    finally:
        if own_loop is not None:
            own_loop.close()


def _start_loop() -> PrivateLoop:
    from .request_server import PrivateLoop  # late, since it imports asyncio

    return PrivateLoop()


def block_on(awaitable: Awaitable[T]) -> T:
    """Await anything from sync code."""

    async def ask() -> T:
        value: T = await Request(awaitable)
        return value

    return drive(ask(), copy_context())
