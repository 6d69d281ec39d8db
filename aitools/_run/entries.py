"""The way into a tool's steps, for a sync and for an async caller.

An entry gives the call its own copy of the context variables, runs it to its end, turns a failure
into a result, and shortens a result that is too long.

Both entries begin with the same choice of steps. It is written out twice because every call passes
through here, and a shared function would add a frame to each.
"""

from __future__ import annotations

import types
from collections.abc import Callable, Generator
from contextvars import Context, copy_context
from typing import Any, Protocol

from .._core.call_options import CallOptions, check_call_options
from .._core.calls import ToolCall
from .._core.errors import EventLoopError
from .._core.results import ToolResult
from .driving import drive
from .failures import Failures
from .steps import Step
from .text_limit import TextLimit
from .waiting import continue_within, running_loop, running_loop_error

_ENDED = object()

# These options are used only to supply parameters, so a call with no others can skip the checks.
_are_only_data = frozenset({"context", "services"}).issuperset


class Entry(Protocol):
    def __call__(self, arguments: Any, options: CallOptions, call: ToolCall = ..., /) -> Any:
        """Run a call, and give its `ToolResult`.

        An async caller gets a coroutine instead if the call has to wait, and must await it at once.
        """


class Steps(Protocol):
    """What an entry needs of a `Chain`."""

    @property
    def needed_steps(self) -> Step: ...
    @property
    def all_steps(self) -> Step: ...
    @property
    def steps_with_ledger(self) -> Step: ...
    @property
    def failures(self) -> Failures: ...
    @property
    def text_limit(self) -> TextLimit: ...


def sync_entry(chain: Steps, name: str, on_error: Callable[[ToolResult], None]) -> Entry:
    """The entry for a sync caller. `on_error` is shown each result that is not `"ok"`."""
    needed_steps, without_id = chain.needed_steps, ToolCall("", name, None)
    surely_fits, within_limit = chain.text_limit.surely_fits, chain.text_limit.apply

    def entry(arguments: Any, options: CallOptions, call: ToolCall = without_id, /) -> Any:
        step = needed_steps
        if (options and not _are_only_data(options)) or (
            call is not without_id and (call.original is not None or call.is_cut_off)
        ):
            check_call_options(options)
            step = chain.all_steps
            if "ledger" in options and options["ledger"] is not None and call.id:
                step = chain.steps_with_ledger
        context = copy_context()
        try:
            result: Any = context.run(step, arguments, call, options)
            if type(result) is not ToolResult:
                result = drive(result, context)
            if len(result.text) > surely_fits:
                result = within_limit(result)
        except BaseException as error:
            result = within_limit(chain.failures.as_result(error, call))
        return result if result.status == "ok" else report(result, call)

    def report(result: ToolResult, call: ToolCall) -> ToolResult:
        # A sync call inside a running loop is the caller's mistake, so it is raised. In a batch it
        # stays a result, or the other calls' results would be lost.
        is_in_batch = call is not without_id
        if type(result.exception) is EventLoopError and not is_in_batch:
            raise result.exception
        on_error(result)
        return result

    return entry


def async_entry(chain: Steps, name: str, on_error: Callable[[ToolResult], None]) -> Entry:
    """The entry for an async caller. `on_error` is shown each result that is not `"ok"`."""
    needed_steps, without_id = chain.needed_steps, ToolCall("", name, None)
    surely_fits, within_limit = chain.text_limit.surely_fits, chain.text_limit.apply

    def entry(arguments: Any, options: CallOptions, call: ToolCall = without_id, /) -> Any:
        step = needed_steps
        if (options and not _are_only_data(options)) or (
            call is not without_id and (call.original is not None or call.is_cut_off)
        ):
            check_call_options(options)
            step = chain.all_steps
            if "ledger" in options and options["ledger"] is not None and call.id:
                step = chain.steps_with_ledger
        context = copy_context()
        results: list[ToolResult] = []
        running = run(step, arguments, call, options, results)
        # Run up to the first wait now, so that a call which never waits needs no coroutine.
        awaited = context.run(next, running, _ENDED)
        if awaited is not _ENDED:
            return wait_for_end(context, running, awaited, results)
        return results[0]

    @types.coroutine
    def run(
        step: Step, arguments: Any, call: ToolCall, options: CallOptions, results: list[ToolResult]
    ) -> Generator[Any, Any, None]:
        try:
            result: Any = step(arguments, call, options)
            if type(result) is not ToolResult:
                result = yield from result
            if len(result.text) > surely_fits:
                result = within_limit(result)
        except BaseException as error:
            result = within_limit(chain.failures.as_result(error, call))
        if result.status != "ok":
            on_error(result)
        # Not returned, since catching the `StopIteration` would take a fifth of a small call.
        results.append(result)

    async def wait_for_end(
        context: Context, running: Any, awaited: Any, results: list[ToolResult]
    ) -> ToolResult:
        await continue_within(context, running, awaited)
        return results[0]

    return entry


def outside_event_loops(inner: Entry) -> Entry:
    """For a sync call of an async tool: refuse a running loop before any middleware has run."""

    def entry(*given: Any) -> Any:
        if running_loop() is not None:
            raise running_loop_error()
        return inner(*given)

    return entry
