"""Building a tool's entries. This file and the code that runs calls load at the first call."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from .._core.errors import ToolError
from .._core.results import ToolResult
from .._core.tool_options import ToolOptions
from .._plan.plan import Plan
from .._run.chain import Chain
from .._run.entries import Entry, async_entry, outside_event_loops, sync_entry
from .._run.failures import log_result
from .unknown import unknown_tool


def tool_entry(
    name: str,
    function: Callable[..., Any],
    plan: Plan,
    options: ToolOptions,
    *,
    is_async: bool,
    raises: bool,
) -> Entry:
    """Build the function that runs a call. A failure is raised if `raises`, else logged."""
    chain = Chain(function, plan, options, is_async=is_async, needs_text=not raises)
    on_error = _raise if raises else partial(log_result, exposed=options.expose_errors)
    if is_async:
        return async_entry(chain, name, on_error)
    entry = sync_entry(chain, name, on_error)
    return outside_event_loops(entry) if plan.runs_on_loop(options) else entry


def raising_as_unknown(name: str) -> Entry:
    """The entry that `invoke` uses when the tool is not visible to the caller."""
    return unknown_tool(name, lambda context: [], _raise)


def _raise(result: ToolResult) -> None:
    raise ToolError(result.text) if result.exception is None else result.exception
