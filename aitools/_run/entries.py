"""The way into a tool's steps, for a sync and for an async caller.

An entry gives the call its own copy of the context variables, runs it to its end, and turns a
failure into a result.
"""

from __future__ import annotations

from collections.abc import Callable
from contextvars import copy_context
from typing import Any, Protocol

from .._core.call_options import CallOptions, check_call_options
from .._core.calls import ToolCall
from .._core.errors import EventLoopError
from .._core.results import ToolResult
from .chain import Chain
from .driving import drive
from .waiting import loop_is_running, running_loop, within


class Entry(Protocol):
    def __call__(self, arguments: Any, options: CallOptions, call: ToolCall = ..., /) -> Any:
        """Run a call. Gives a `ToolResult`, or for an async caller a coroutine for one."""


def sync_entry(chain: Chain, name: str, on_error: Callable[[ToolResult], None]) -> Entry:
    """The entry for a sync caller. `on_error` is shown each result that is not `"ok"`."""
    all_steps, needed_steps = chain.all_steps, chain.needed_steps
    without_id = ToolCall("", name, None)

    def entry(arguments: Any, options: CallOptions, call: ToolCall = without_id, /) -> ToolResult:
        step = needed_steps
        if options or call.original is not None or call.is_cut_off:
            check_call_options(options)
            step = all_steps
        context = copy_context()
        try:
            result: Any = context.run(step, arguments, call, options)
            if type(result) is not ToolResult:
                result = drive(result, context)
        except BaseException as error:
            result = chain.failures.as_result(error, call)
        if result.status != "ok":
            # The caller's mistake, found too late to raise beforehand. But a batch must go on.
            is_in_batch = call is not without_id
            if type(result.exception) is EventLoopError and not is_in_batch:
                raise result.exception
            on_error(result)
        return result  # type: ignore[no-any-return]

    return entry


def async_entry(chain: Chain, name: str, on_error: Callable[[ToolResult], None]) -> Entry:
    """The entry for an async caller. `on_error` is shown each result that is not `"ok"`."""
    all_steps, needed_steps = chain.all_steps, chain.needed_steps
    without_id = ToolCall("", name, None)

    async def entry(
        arguments: Any, options: CallOptions, call: ToolCall = without_id, /
    ) -> ToolResult:
        step = needed_steps
        if options or call.original is not None or call.is_cut_off:
            check_call_options(options)
            step = all_steps
        context = copy_context()
        try:
            result: Any = context.run(step, arguments, call, options)
            if type(result) is not ToolResult:
                result = await within(context, result)
        except BaseException as error:
            result = chain.failures.as_result(error, call)
        if result.status != "ok":
            on_error(result)
        return result  # type: ignore[no-any-return]

    return entry


def outside_event_loops(inner: Entry) -> Entry:
    """For a sync call of an async tool: refuse a running loop before any middleware has run."""

    def entry(*given: Any) -> Any:
        if running_loop() is not None:
            raise loop_is_running()
        return inner(*given)

    return entry
