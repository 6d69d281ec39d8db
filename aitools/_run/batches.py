"""Running the calls of one turn concurrently."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from contextvars import copy_context
from itertools import groupby
from typing import Any, TypeAlias

from .._calls import ToolCall, ToolResult
from .driving import within
from .entries import Entry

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
    # A task costs more than most tools. So the caller's task works through the calls by itself,
    # each in a context of its own, and helpers start only if one of them really waits.
    results: list[Any] = [None] * len(jobs)
    waiting = list(enumerate(jobs))[::-1]
    helpers: list[asyncio.Task[None]] = []
    context = copy_context()
    caller: Any = asyncio.current_task()
    cancels_before = caller.cancelling()

    async def work(is_caller: bool) -> None:
        while waiting:
            at, (entry, call) = waiting.pop()
            results[at] = await within(context.copy(), entry(call.arguments, call, host))
            if is_caller and caller.cancelling() > cancels_before:
                raise asyncio.CancelledError  # which the tool swallowed

    def recruit() -> None:
        count = min(len(waiting), width - 1)
        helpers.extend(asyncio.create_task(work(False)) for _ in range(count))

    recruiting = caller.get_loop().call_soon(recruit)
    try:
        await work(True)
        for helper in helpers:
            if not helper.done():
                await asyncio.shield(helper)
            helper.result()
    except BaseException:
        waiting.clear()
        for helper in helpers:
            helper.cancel()
        await asyncio.gather(*helpers, return_exceptions=True)
        raise
    finally:
        recruiting.cancel()
    return results
