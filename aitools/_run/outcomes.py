"""From an exception to a result, telling the model only what was meant for it."""

from __future__ import annotations

import sys
from typing import Any

from .._calls import Status, ToolCall, ToolResult
from .._errors import (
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
    """The result of a call that raised. Re-raises what is meant for the caller's own task."""
    status: Status = "failed"
    text = "The tool failed with an internal error."
    if not isinstance(error, Exception):
        if not _is_stray_cancellation(error):
            raise error
        status, text = "cancelled", "The call was cancelled; it may have partly run."
    elif isinstance(error, AIToolsError):
        error.tool = error.tool or name
        # An error from a tool that this one invoked is not about this call, which did run.
        is_own = error.tool == name or isinstance(error, ToolError | ToolCancelled)
        for cls in type(error).__mro__ if is_own else ():
            if cls in _STATUSES:
                status, text = _STATUSES[cls], well_formed(str(error)) or "The tool failed."
                break
    return ToolResult(call.id, name, status, text, None, error, call.provider_data)


def _is_stray_cancellation(error: BaseException) -> bool:
    """Whether a tool met a cancelled future of its own, while nobody cancelled the caller."""
    asyncio = sys.modules.get("asyncio")
    if asyncio is None or not isinstance(error, asyncio.CancelledError):
        return False
    return not (running_loop() and asyncio.current_task().cancelling())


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
    raise result.exception or ToolError(result.text)


def log(message: str, error: BaseException | None) -> None:
    import logging

    logging.getLogger("aitools").error("%s", message, exc_info=error)
