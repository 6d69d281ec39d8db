"""Running a script's steps, which are one generator for both sync and async callers.

The generator blocks while the sandbox runs. It yields requests, which are tool calls or store calls
that must run on the caller's thread or event loop.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any, Generic, TypeAlias, TypeVar

from aitools import CallOptions, ToolCall, ToolRegistry, ToolResult
from aitools.stores import StoreCall

T = TypeVar("T")

# Most steps end within this many seconds, and blocking that long is cheaper than waking the loop.
_BRIEF_WAIT = 0.0003
_STOP = object()


@dataclass
class Batch:
    """Calls to dispatch together. Like a `StoreCall`, it is awaited or asked for its `result`."""

    tools: ToolRegistry
    calls: list[ToolCall]
    options: CallOptions

    def result(self) -> list[ToolResult]:
        return self.tools.dispatch(self.calls, **self.options)

    def __await__(self) -> Generator[Any, None, list[ToolResult]]:
        return self.tools.adispatch(self.calls, **self.options).__await__()


_Request: TypeAlias = Batch | StoreCall[Any]
Steps: TypeAlias = Generator[_Request, Any, T]


def run_steps(steps: Steps[T]) -> T:
    """Run the steps on this thread. A request's exception is raised at its `yield`."""
    with closing(steps):
        step = _advance(steps, None)
        while isinstance(step, Batch | StoreCall):
            try:
                reply = step.result()
            except Exception as error:
                reply = error
            step = _advance(steps, reply)
        return step


async def arun_steps(steps: Steps[T], interrupt: Callable[[], object]) -> T:
    """Run the steps on a thread of their own, and their requests on this loop.

    Args:
        interrupt: Makes a step that is running end soon.
    """
    with closing(_StepThread(steps)) as thread:
        try:
            step = await thread.advance(None)
            while isinstance(step, Batch | StoreCall):
                try:
                    reply = await step
                except Exception as error:
                    reply = error
                step = await thread.advance(reply)
            return step
        except BaseException:
            interrupt()
            raise


class _StepThread(Generic[T]):
    """Takes one step at a time. Plain queues hand over much faster than futures."""

    def __init__(self, steps: Steps[T]) -> None:
        self._replies: SimpleQueue[Any] = SimpleQueue()
        self._outcomes: SimpleQueue[_Request | T | BaseException] = SimpleQueue()
        self._waiter = ThreadPoolExecutor(1, "aitools-script-waiter")
        # The thread is a daemon, or a task left pending would keep the process from exiting.
        work = partial(copy_context().run, self._work, steps)
        Thread(target=work, name="aitools-script", daemon=True).start()

    def _work(self, steps: Steps[T]) -> None:
        with closing(steps):
            while (reply := self._replies.get()) is not _STOP:
                try:
                    self._outcomes.put(_advance(steps, reply))
                except BaseException as error:
                    self._outcomes.put(error)

    async def advance(self, reply: Any) -> _Request | T:
        self._replies.put(reply)
        try:
            outcome = self._outcomes.get(timeout=_BRIEF_WAIT)
        except Empty:
            outcome = await asyncio.wrap_future(self._waiter.submit(self._outcomes.get))
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome

    def close(self) -> None:
        self._replies.put(_STOP)
        self._waiter.shutdown(wait=False)


def _advance(steps: Steps[T], reply: Any) -> _Request | T:
    try:
        return steps.throw(reply) if isinstance(reply, Exception) else steps.send(reply)
    except StopIteration as end:
        value: T = end.value
        return value
