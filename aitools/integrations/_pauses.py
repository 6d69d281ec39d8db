"""Turning a framework's pause into a held call, and finding the pause again in the result.

Raise `holding(call)` from the framework's exception. The call then ends as any held call does, and
`pause_behind` gives that exception back to the bridge.
"""

from __future__ import annotations

from aitools import ApprovalRequired, ToolCall, ToolResult


def holding(call: ToolCall) -> ApprovalRequired:
    """The exception that holds this call for a person's approval."""
    return ApprovalRequired("This call needs a person's approval.", call)


def pause_behind(result: ToolResult) -> BaseException | None:
    """The exception that made this a held result, if there was one."""
    return None if result.exception is None else result.exception.__cause__
