"""Answering for a tool that cannot run here: one that is unknown, invisible or only declared."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from .._core.arguments import with_call_options
from .._core.call_options import CallOptions, check_call_options
from .._core.calls import ToolCall
from .._core.errors import ArgumentError
from .._core.faults import listing, nearest, quote
from .._core.results import ToolResult
from .._core.tool_options import Middleware, in_running_order
from .._run.entries import Entry, async_entry, sync_entry
from .._run.failures import Failures, log_result
from .._run.steps import Step, cut_off_error
from .._run.text_limit import NO_LIMIT, TextLimit
from .._run.waiting import Request, directly
from .visibility import Context

_NO_CALL = ToolCall("", "", None)


def unknown_tool(
    name: object,
    visible_names: Callable[[Context], list[str]],
    on_error: Callable[[ToolResult], None] = log_result,
) -> Entry:
    """The entry for a name that no tool has. It suggests names that the caller may see."""
    if isinstance(name, ToolCall):
        raise TypeError("call() takes a name and arguments; give a ToolCall to dispatch().")

    def entry(arguments: Any, options: CallOptions, call: ToolCall = _NO_CALL, /) -> ToolResult:
        check_call_options(options)
        names = visible_names(with_call_options(arguments, options).context)
        text = f"There is no tool named {quote(str(name))}. {_suggestion(str(name), names)}"
        error = ArgumentError(text)
        error.tool = str(name)
        result = ToolResult(call.id, str(name), "unknown_tool", text, error, call.provider_data)
        on_error(result)
        return result

    return entry


def through_middleware(
    unknown: Entry, name: str, middleware: Iterable[Middleware], *, is_async: bool
) -> Entry:
    """The entry for an unknown tool, inside the middleware that has `sees_unknown_tools` set."""
    layers = [layer for layer in middleware if getattr(layer, "sees_unknown_tools", False)]
    if not layers:
        return unknown
    from .._run.middleware import with_middleware

    def answer(arguments: Any, call: ToolCall, options: CallOptions) -> Any:
        return unknown(arguments, options, call)

    step: Step = answer
    failures = Failures((), in_task=is_async)
    for layer in reversed(in_running_order(layers)):
        step = with_middleware(step, layer, failures, directly if is_async else Request)
    make_entry = async_entry if is_async else sync_entry
    return make_entry(_Steps(step, step, step, failures), name, _log_unless_unknown)


class _Steps(NamedTuple):
    """The parts of a `Chain` that an entry reads."""

    needed_steps: Step
    all_steps: Step
    steps_with_ledger: Step
    failures: Failures
    text_limit: TextLimit = NO_LIMIT


def _log_unless_unknown(result: ToolResult) -> None:
    if result.status != "unknown_tool":  # `unknown_tool` has logged that status
        log_result(result)


def _suggestion(name: str, names: list[str]) -> str:
    # Some models put a namespace before the name, or a token of their chat template after it.
    bare = name[:1000].partition("<|")[0].strip()
    for separator in (".", ":", "/"):
        if bare not in names:
            bare = bare.rpartition(separator)[2]
    close = [bare] if bare in names else nearest(name, names, 3)
    if close:
        return f"Did you mean {listing(close)}?"
    return f"The tools are: {listing(names) or 'none'}."


def deferred(name: str) -> Entry:
    """The entry for a tool that is only declared."""

    def entry(arguments: Any, options: CallOptions, call: ToolCall = _NO_CALL, /) -> ToolResult:
        check_call_options(options)
        if call.is_cut_off:
            error = cut_off_error()
            result = ToolResult(
                call.id, name, "invalid_arguments", str(error), error, call.provider_data
            )
            log_result(result)
            return result
        text = "This tool runs elsewhere, and has not run yet."
        return ToolResult(call.id, name, "deferred", text, None, call.provider_data)

    return entry
