"""The events of a batch as they happen, for `ToolRegistry.astream`."""

from __future__ import annotations

import asyncio
from collections import defaultdict, deque
from collections.abc import AsyncGenerator
from functools import partial
from typing import Any, TypeAlias

from .._core.call_options import CallOptions
from .._core.progress import OnProgress, ToolProgress
from .._core.results import ToolResult, with_attachments
from .async_batches import Batch
from .batches import Job
from .progress import Backlog, Listeners
from .waiting import call_on, running_loop

Event: TypeAlias = ToolProgress | ToolResult


def stream_batch(jobs: list[Job], options: CallOptions, width: int) -> AsyncGenerator[Event, None]:
    """The events of these calls. The calls start when the first event is asked for."""
    return _Stream(_Events(jobs, options, width))


class _Stream(AsyncGenerator[Event, None]):
    """An async generator that cancels the calls as soon as the consumer's loop is left.

    A real async generator learns of a `break` only some passes of the event loop later, and not at
    all while a variable refers to it. The calls would go on meanwhile. So each `async for` gets its
    own `_Stream`, which Python deletes at the moment when that loop is left.
    """

    def __init__(self, events: _Events, parent: _Stream | None = None) -> None:
        self._events = events
        self._parent = parent  # kept alive, since deleting it would cancel the calls
        self._was_used = False

    def __aiter__(self) -> _Stream:
        return _Stream(self._events, self)

    async def __anext__(self) -> Event:
        self._was_used = True
        try:
            while (event := self._events.take()) is None:
                await self._events.wait()
        except GeneratorExit:  # the waiting task is being destroyed, and can await nothing
            raise
        except BaseException:  # the end, or a cancellation
            await self._events.close()
            raise
        return event

    async def asend(self, value: None, /) -> Event:
        return await anext(self)

    async def athrow(self, error: Any, value: Any = None, traceback: Any = None, /) -> Event:
        await self._events.close()
        raise error if value is None else value

    def __del__(self) -> None:
        if self._was_used:
            self._events.cancel()


class _Events:
    """Runs a batch, and queues its events until they are asked for.

    A call keeps its place in the batch until the consumer has had its result and asks for the next
    event. So if the consumer leaves on seeing a result, no call that was waiting for that call
    starts.
    """

    def __init__(self, jobs: list[Job], options: CallOptions, width: int) -> None:
        self._jobs = jobs
        self._options = options
        self._width = width
        self._batch: Batch | None = None
        # The events in order. A report is queued as its backlog, and a call's end as its position.
        self._queue: deque[Backlog[ToolProgress] | int] = deque()
        self._backlogs: dict[int, Backlog[ToolProgress]] = defaultdict(Backlog)
        self._has_news = asyncio.Event()
        self._results_left = len(jobs)
        self._last_ended: int | None = None

    def take(self) -> Event | None:
        """The next event, or None if there is none yet. Raises `StopAsyncIteration` at the end."""
        if not self._results_left:
            raise StopAsyncIteration
        if self._batch is None:
            return None
        if self._last_ended is not None:
            self._batch.make_room(self._last_ended)
            self._last_ended = None
        while self._queue:
            item = self._queue.popleft()
            if isinstance(item, int):
                self._results_left -= 1
                self._last_ended = item
                return with_attachments(self._batch.result(item), call_index=item)
            if (report := item.take()) is not None:
                return report
        return None

    async def wait(self) -> None:
        """Wait until something has happened. The first wait starts the calls."""
        if self._batch is not None:
            self._has_news.clear()
            await self._has_news.wait()
            return
        options: list[CallOptions] = [
            {**self._options, "on_progress": self._on_progress_for(at)}
            for at in range(len(self._jobs))
        ]
        self._batch = Batch(self._jobs, options, self._width)
        await self._batch.start(on_end=self._put)

    def _on_progress_for(self, at: int) -> OnProgress:
        report = partial(self._report, at)
        callers_own = self._options.get("on_progress")
        return report if callers_own is None else Listeners(report, callers_own)

    def _report(self, at: int, done: float, total: float | None, message: str | None) -> None:
        backlog = self._backlogs[at]
        if backlog.add(ToolProgress(self._jobs[at].call.id, done, total, message)):
            self._put(backlog)

    def _put(self, item: Backlog[ToolProgress] | int) -> None:
        self._queue.append(item)
        self._has_news.set()

    def cancel(self) -> None:
        """Give no more events, and cancel the calls. Any thread may do this."""
        self._results_left = 0
        if self._batch is None:
            return
        if running_loop() is self._batch.loop:
            self._batch.cancel()
            self._has_news.set()
        else:
            call_on(self._batch.loop, self.cancel)

    async def close(self) -> None:
        """Cancel, and wait until the async tools have released their resources."""
        self.cancel()
        if self._batch is not None:
            await self._batch.stop()
