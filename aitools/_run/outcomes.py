"""From an exception to a result, telling the model only what was meant for it."""

from __future__ import annotations

import sys
from typing import Any

from .._core.calls import Status, ToolCall, ToolResult
from .._core.errors import (
    AIToolsError,
    ApprovalDenied,
    ApprovalRequired,
    ArgumentError,
    ResultError,
    ToolCancelled,
    ToolError,
    ToolTimeout,
)
from .._results.encode import well_formed
from .._signature.callables import layers

PARTLY_RUN = "The call was cancelled; it may have partly run."
_STATUSES: dict[type, Status] = {
    ArgumentError: "invalid_arguments",
    ApprovalDenied: "denied",
    ApprovalRequired: "needs_approval",
    ToolTimeout: "timed_out",
    ToolCancelled: "cancelled",
    ResultError: "failed",
    ToolError: "failed",
}


def failure(error: BaseException, call: ToolCall, name: str) -> ToolResult:
    """The result of a call that raised. Re-raises what is meant for the caller."""
    status: Status = "failed"
    text = "The tool failed with an internal error."
    if (cancellation := _cancellation_behind(error)) is not None:
        if running_loop() and sys.modules["asyncio"].current_task().cancelling():
            if error is not cancellation:
                log(f"The tool {name!r} failed while it was being cancelled", error)
            raise cancellation
        if error is cancellation:  # the tool awaited a cancelled future of its own
            status, text = "cancelled", PARTLY_RUN
    if error is not cancellation and not (
        isinstance(error, Exception) or _is_tools_own_exit(error)
    ):
        raise error
    if isinstance(error, AIToolsError):
        # One that has ended a call before came from a tool that this one invoked, so this one ran.
        is_own = error.tool is None or isinstance(error, ToolError | ToolCancelled)
        error.tool = error.tool or name
        for cls in type(error).__mro__ if is_own else ():
            if cls in _STATUSES:
                status, text = _STATUSES[cls], well_formed(str(error)) or "The tool failed."
                break
    return ToolResult(call.id, name, status, text, error, call.provider_data)


def _cancellation_behind(error: BaseException | None) -> BaseException | None:
    """The `CancelledError` that this is, or that a tool's failed clean-up has replaced."""
    cancelled: type[BaseException] | tuple[()] = getattr(
        sys.modules.get("asyncio"), "CancelledError", ()
    )
    # These three mean that whoever cancelled has dealt with it.
    while error is not None and not isinstance(
        error, TimeoutError | ToolCancelled | BaseExceptionGroup
    ):
        if isinstance(error, cancelled):
            return error
        error = error.__context__
    return None


def _is_tools_own_exit(error: BaseException) -> bool:
    """Whether the tool called `sys.exit`, as argparse does, and not a signal handler."""
    import signal
    import traceback

    handlers = (layers(signal.getsignal(number)) for number in signal.valid_signals())
    codes = {getattr(layer, "__code__", None) for handler in handlers for layer in handler}
    frames = traceback.walk_tb(error.__traceback__)
    return isinstance(error, SystemExit) and not any(frame.f_code in codes for frame, _ in frames)


def running_loop() -> Any:
    """This thread's running event loop, or None. Never imports asyncio."""
    find = getattr(sys.modules.get("asyncio.events"), "_get_running_loop", None)
    return find and find()


def reported(result: ToolResult) -> ToolResult:
    """Log a failure that is the host's to fix, since the model is told nothing of it."""
    if result.status == "failed" and not isinstance(result.exception, ToolError | None):
        log(f"The tool {result.name!r} failed", result.exception)
    return result


def unwrapped(result: ToolResult) -> Any:
    """What `invoke` makes of a result."""
    if result.status == "ok":
        return result.value
    raise ToolError(result.text) if result.exception is None else result.exception


def log(message: str, error: BaseException | None) -> None:
    import logging

    logging.getLogger("aitools").error("%s", message, exc_info=error)
