"""Running the calls of one turn, so that each gets exactly one result."""

from __future__ import annotations

import msgspec

from .._core.call_options import CallOptions
from .._core.calls import ToolCall
from .._core.errors import ToolCancelled
from .._core.results import ToolResult
from .._core.tool_options import ToolOptions
from .entries import Entry
from .failures import log_result
from .waiting import running_loop, running_loop_error


class Job(msgspec.Struct):
    """One call of a batch, with the entry and the options of its tool."""

    call: ToolCall
    entry: Entry
    tool_options: ToolOptions
    needs_loop: bool


def run_in_order(jobs: list[Job], options: CallOptions) -> list[ToolResult]:
    """Run the calls one after another."""
    # Whatever can raise does so before anything runs, or the results so far would be lost.
    for job in jobs:
        if job.needs_loop and running_loop() is not None:
            raise running_loop_error()
    results = []
    held: ToolResult | None = None
    for job in jobs:
        if held is not None and job.tool_options.sequential:
            result = waiting_for(held, job.call)
        else:
            result = job.entry(job.call.arguments, options, job.call)
        if held is None and result.status == "needs_approval":
            held = result
        results.append(result)
    return results


def waiting_for(held: ToolResult, call: ToolCall) -> ToolResult:
    """The result of a sequential call, when an earlier one is held for approval."""
    text = (
        f"This call did not run, because the earlier call to {held.name} is waiting for a "
        "person's approval. Send it again once that call has run."
    )
    error = ToolCancelled(text)
    result = ToolResult(call.id, call.name, "cancelled", text, error, call.provider_data)
    log_result(result)
    return result
