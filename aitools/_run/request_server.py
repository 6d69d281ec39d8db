"""The event loop's side of `driving.py`: awaiting the requests of a coroutine that is driven."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextvars import Context
from typing import Any, TypeAlias

from .waiting import Outcome, Request, within

Reply: TypeAlias = Callable[[Outcome], object]

# The loop holds its tasks only weakly.
_tasks: set[asyncio.Task[None]] = set()


class RequestServer:
    """Awaits the requests of one call, all in one task. Use it only on the loop's thread.

    A context manager may have to exit in the task that entered it, hence the single task. The task
    lives until `close`, even if it is cancelled, since the call may still have resources to
    release.
    """

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._queue: asyncio.Queue[tuple[Request, Context, Reply] | None] = asyncio.Queue()
        self._current: Request | None = None
        self._is_stopped = False
        self._start_task()

    def _start_task(self) -> None:
        self._task = self._loop.create_task(self._serve())
        _tasks.add(self._task)
        self._task.add_done_callback(self._on_task_done)

    def _on_task_done(self, task: asyncio.Task[None]) -> None:
        _tasks.discard(task)
        # `_serve` ignores a cancellation, but not one that comes before its first step.
        if task.cancelled():
            self._start_task()

    def submit(self, request: Request, context: Context, reply: Reply) -> None:
        self._queue.put_nowait((request, context, reply))

    def stop(self) -> None:
        """Cancel the current request, and each later one as soon as it has to wait."""
        self._is_stopped = True
        self._interrupt(self._current)

    def close(self) -> None:
        self._queue.put_nowait(None)

    def _interrupt(self, request: Request | None) -> None:
        if request is not None and request is self._current:
            self._task.cancel()

    async def _serve(self) -> None:
        while True:
            try:
                job = await self._queue.get()
            except asyncio.CancelledError:
                continue
            if job is None:
                return
            request, context, reply = job
            self._current = request
            if self._is_stopped:
                self._loop.call_soon(self._interrupt, request)
            outcome = await within(context, request.outcome())
            self._current = None
            while self._task.uncancel():  # the next request starts afresh
                pass
            reply(outcome)


class PrivateLoop:
    """An event loop for one sync call. It runs only while a request is being answered.

    Sync code therefore never runs inside the loop: a tool may start a loop of its own, and Ctrl-C
    reaches the tool.
    """

    def __init__(self) -> None:
        # With a factory, the runner leaves the thread's current loop as it is.
        self._runner = asyncio.Runner(loop_factory=_new_loop)
        self._server = RequestServer(self._runner.get_loop())

    def answer(self, request: Request, context: Context) -> Outcome:
        answered: asyncio.Future[Outcome] = self._runner.get_loop().create_future()
        self._server.submit(request, context, answered.set_result)
        try:
            self._runner.run(asyncio.wait([answered]))
        except BaseException as interruption:  # Ctrl-C, or an exit from a signal handler
            self._server.stop()
            self._runner.run(asyncio.wait([answered]))
            return Outcome(error=interruption)
        return answered.result()

    def close(self) -> None:
        self._server.close()
        self._runner.close()


def _new_loop() -> asyncio.AbstractEventLoop:
    loop: Any = asyncio.new_event_loop()
    # Otherwise closing the loop would wait for a tool that timed out inside `to_thread`.
    loop.shutdown_default_executor = lambda *timeout: asyncio.sleep(0)
    return loop  # type: ignore[no-any-return]
