"""Running the calls of one turn concurrently."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from contextvars import copy_context
from itertools import groupby
from typing import Any, TypeAlias

from .._core.calls import ToolCall, ToolResult
from .driving import within
from .entries import Entry
from .outcomes import PARTLY_RUN

Job: TypeAlias = tuple[Entry, ToolCall]


async def run_batch(
    jobs: list[Job], sequential: set[str], host: Mapping[str, Any], max_concurrency: int
) -> list[ToolResult]:
    """One result for each call, in order. A sequential tool runs alone."""
    if not sequential:
        return await _run_together(jobs, host, max_concurrency)
    results: list[ToolResult] = []
    for is_alone, group in groupby(jobs, lambda job: job[1].name in sequential):
        results += await _run_together(list(group), host, 1 if is_alone else max_concurrency)
    return results


async def _run_together(jobs: list[Job], host: Mapping[str, Any], width: int) -> list[ToolResult]:
    # A task costs more than most tools. So one task works through the calls, each in a context of
    # its own, and more start only if a call really waits. None runs in the caller's task, where a
    # tool could swallow the caller's cancellation or be mistaken for it.
    loop = asyncio.get_running_loop()
    results: list[Any] = [None] * len(jobs)
    waiting = list(enumerate(jobs))[::-1]
    context = copy_context()

    async def work() -> None:
        while waiting:
            at, (entry, call) = waiting.pop()
            try:
                results[at] = await within(context.copy(), entry(call.arguments, call, host))
            except asyncio.CancelledError as error:
                results[at] = ToolResult(
                    call.id, call.name, "cancelled", PARTLY_RUN, error, call.provider_data
                )
            except (KeyboardInterrupt, SystemExit):
                raise
            except BaseException as error:  # the caller's, such as a misspelt keyword
                if not finished.done():
                    finished.set_exception(error)
                return
        if not finished.done() and all(results):
            finished.set_result(None)

    def recruit() -> None:
        workers.extend(loop.create_task(work()) for _ in range(min(len(waiting), width - 1)))

    finished = loop.create_future()
    workers = [loop.create_task(work())]
    loop.call_soon(recruit)
    try:
        await finished
    except BaseException:
        waiting.clear()
        for worker in workers:
            worker.cancel()
        await asyncio.wait(workers)
        raise
    return results
