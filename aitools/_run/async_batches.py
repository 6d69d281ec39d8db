"""Running the calls of one turn for an async caller, overlapping those that may."""

from __future__ import annotations

import asyncio
from contextlib import nullcontext
from typing import Any

from .._core.call_options import CallOptions
from .._core.results import ToolResult
from .batches import Job, waiting_for
from .failures import PARTLY_RUN, log_result
from .shielding import Shield


async def run_batch(jobs: list[Job], options: CallOptions, width: int) -> list[ToolResult]:
    """One result for each call, in order. At most `width` run at once."""
    return await _Batch(jobs, options, width).run() if jobs else []


class _Batch:
    """Each call has a task of its own, so that none can cancel another, or the caller.

    All the tasks are made at the start, and each waits for the group of calls before its own. The
    loop starts tasks in order, so calls that never wait all finish within one turn of it.
    """

    def __init__(self, jobs: list[Job], options: CallOptions, width: int) -> None:
        self._jobs = jobs
        self._options = options
        self._places = asyncio.Semaphore(width) if len(jobs) > width else nullcontext()
        self._results: list[ToolResult | None] = [None] * len(jobs)
        self._held: ToolResult | None = None

    async def run(self) -> list[ToolResult]:
        loop = asyncio.get_running_loop()
        tasks: list[asyncio.Task[None]] = []
        group: list[asyncio.Task[None]] = []
        before: list[asyncio.Task[None]] = []
        may_join_group = False
        for at, job in enumerate(self._jobs):
            may_overlap = job.tool_options.may_overlap
            if not (may_overlap and may_join_group):
                before, group = group, []
            may_join_group = may_overlap
            group.append(loop.create_task(self._run_one(at, before)))
            tasks.append(group[-1])
        try:
            await asyncio.sleep(0)
            await _all_done(tasks)
        except asyncio.CancelledError:
            for task in tasks:
                task.cancel()
            await Shield().finish(_all_done(tasks))  # so that their resources are released
            raise
        return [self._result(at, task) for at, task in enumerate(tasks)]

    async def _run_one(self, at: int, before: list[asyncio.Task[None]]) -> None:
        job = self._jobs[at]
        result: Any
        await _all_done(before)
        if self._held is not None and job.tool_options.sequential:
            result = waiting_for(self._held, job.call)
        else:
            async with self._places:
                result = job.entry(job.call.arguments, self._options, job.call)
                if type(result) is not ToolResult:
                    result = await result
        # Not returned: a task that has cancelled itself would lose its value.
        self._results[at] = result
        if self._held is None and result.status == "needs_approval":
            self._held = result

    def _result(self, at: int, task: asyncio.Task[None]) -> ToolResult:
        result, call = self._results[at], self._jobs[at].call
        if result is None:
            try:
                task.result()
            except asyncio.CancelledError as error:  # by the tool itself
                result = ToolResult(
                    call.id, call.name, "cancelled", PARTLY_RUN, error, call.provider_data
                )
                log_result(result)
        assert result is not None
        return result


async def _all_done(tasks: list[asyncio.Task[Any]]) -> None:
    for task in tasks:
        if not task.done():
            await asyncio.wait(tasks)
            return
