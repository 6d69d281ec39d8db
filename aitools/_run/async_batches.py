"""Running the calls of one turn for an async caller, concurrently where their tools allow it."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from typing import Any

from .._core.call_options import CallOptions
from .._core.results import ToolResult
from .batches import Job, waiting_for
from .failures import PARTLY_RUN, log_result
from .shielding import Shield

# The loop holds its tasks only weakly, and nobody need be waiting for a cancelled one.
_cancelled_tasks: set[asyncio.Task[None]] = set()


async def run_batch(jobs: list[Job], options: CallOptions, width: int) -> list[ToolResult]:
    """One result for each call, in order. At most `width` run at once."""
    batch = Batch(jobs, [options] * len(jobs), width)
    try:
        await batch.start(on_end=batch.make_room)
        if batch.running:
            batch.emptied = batch.loop.create_future()
            await batch.emptied
        return [batch.result(at) for at in range(len(jobs))]
    except GeneratorExit:  # the caller's task is being destroyed, and can await nothing
        raise
    except BaseException:
        await batch.stop()
        raise


class Batch:
    """The calls of one turn, each identified by its position.

    Each call has its own task, so that no call can cancel another call or the caller. All the tasks
    are created at the start, and each waits until it is admitted. The loop starts tasks in order,
    so calls that never wait all finish within one pass of the loop.

    Args:
        options: The options of each call.
        width: The most calls that run at once.

    Attributes:
        running: The calls that were admitted, until `make_room` is called for each.
        emptied: If the caller sets this future, it is resolved when `running` becomes empty.
    """

    def __init__(self, jobs: list[Job], options: list[CallOptions], width: int) -> None:
        self.loop = asyncio.get_running_loop()
        self.running: set[int] = set()
        self.emptied: asyncio.Future[None] | None = None
        self._jobs = jobs
        self._options = options
        self._width = width
        self._tasks: list[asyncio.Task[None]] = []
        self._results: list[ToolResult | None] = [None] * len(jobs)
        self._next = 0  # the first call that has not been admitted
        self._waiting: dict[int, asyncio.Future[None]] = {}
        self._running_may_overlap = False
        self._held: ToolResult | None = None
        self._raised: dict[int, BaseException] = {}
        self._is_cancelled = False

    async def start(self, on_end: Callable[[int], None]) -> None:
        """Start the calls. `on_end(position)` must call `make_room`, at once or later."""
        self._admit()
        create_task = self.loop.create_task
        for at in range(len(self._jobs)):
            self._tasks.append(create_task(self._run(at, on_end)))
        await asyncio.sleep(0)
        for at, task in enumerate(self._tasks):
            if self._results[at] is None and task.cancelled():  # before its first step
                self._results[at] = self._cancelled_result(at, None)
                on_end(at)

    def make_room(self, at: int) -> None:
        """Admit the calls that were waiting for the call at this position, which has ended."""
        self.running.discard(at)
        if self._next < len(self._jobs):
            self._admit()
        if not self.running and self.emptied is not None and not self.emptied.done():
            self.emptied.set_result(None)

    def _admit(self) -> None:
        running = self.running
        while self._next < len(self._jobs) and len(running) < self._width and not self._raised:
            at = self._next
            may_overlap = self._jobs[at].tool_options.may_overlap
            if running and not (may_overlap and self._running_may_overlap):
                return
            self._next += 1
            if self._results[at] is None:  # otherwise its task was cancelled while it waited
                running.add(at)
                self._running_may_overlap = may_overlap
            if at in self._waiting and not self._waiting[at].done():
                self._waiting[at].set_result(None)

    async def _run(self, at: int, on_end: Callable[[int], None]) -> None:
        job = self._jobs[at]
        result: Any
        try:
            if at >= self._next:
                self._waiting[at] = self.loop.create_future()
                await self._waiting[at]
            if self._held is not None and job.tool_options.sequential:
                result = waiting_for(self._held, job.call)
            else:
                result = job.entry(job.call.arguments, self._options[at], job.call)
                if type(result) is not ToolResult:
                    result = await result
            # Stored and not returned, since a task that cancels itself loses its return value.
            self._results[at] = result
            if result.status == "needs_approval" and self._held is None:
                self._held = result
        except asyncio.CancelledError as error:
            if self._is_cancelled:
                raise
            # The batch was not cancelled, so the tool cancelled its own task.
            self._results[at] = self._cancelled_result(at, error)
        except BaseException as error:  # such as a framework's signal; no further call starts
            self._raised[at] = error
            if isinstance(error, KeyboardInterrupt | SystemExit):  # these must stop the loop
                raise
        finally:
            if not self._is_cancelled:
                on_end(at)

    def _cancelled_result(self, at: int, error: BaseException | None) -> ToolResult:
        call = self._jobs[at].call
        result = ToolResult(call.id, call.name, "cancelled", PARTLY_RUN, error, call.provider_data)
        log_result(result)
        return result

    def result(self, at: int) -> ToolResult:
        """The result of a call that has ended. Raises any exception that is for the caller."""
        result = self._results[at]
        if result is None:
            raise self._raised[at]
        return result

    def cancel(self) -> None:
        """Cancel the calls that have not ended. Doing so again has no effect."""
        if self._is_cancelled:
            return
        self._is_cancelled = True
        for task in self._tasks:
            if task.cancel():
                _cancelled_tasks.add(task)
                task.add_done_callback(_cancelled_tasks.discard)

    async def stop(self) -> None:
        """Cancel the calls, and wait until they have released their resources."""
        self.cancel()
        if unfinished := [task for task in self._tasks if not task.done()]:
            shield = Shield()
            await shield.finish(asyncio.wait(unfinished))
            if shield.postponed is not None:
                raise shield.postponed
