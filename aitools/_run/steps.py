"""What every step of a call looks like."""

from __future__ import annotations

from collections.abc import Callable, Coroutine
from typing import Any, TypeAlias

from .._core.call_options import CallOptions
from .._core.calls import ToolCall
from .._core.errors import ArgumentError, ToolCancelled
from .._core.json import refusal
from .._core.results import ToolResult

Pending: TypeAlias = Coroutine[Any, Any, ToolResult]

Step: TypeAlias = Callable[[Any, ToolCall, CallOptions], ToolResult | Pending]
"""`step(arguments, call, options)` runs the rest of a call, and raises if it fails.

It gives the result, or a coroutine for it if there is something to wait for. So a call that waits
for nothing never pays for a coroutine. `call` has the id and the name. The arguments come
separately, because `registry.call` and `invoke` have no `ToolCall`, and making one takes time.
"""

NOT_RUN = "It did not run."


class FinishedBeforeCancel(Exception):
    """The `__cause__` of a cancellation that came after the tool finished, during the release.

    If the call's own timeout or token caused the cancellation, the call keeps its result.
    """

    def __init__(self, result: ToolResult, options: CallOptions) -> None:
        self.result = result
        self.options = options  # each call has its own, so this identifies the call


def cut_off_error() -> ArgumentError:
    return refusal("a whole call", "but it was cut off; send the whole call again")


def cancelled_before_start() -> ToolCancelled:
    return ToolCancelled(f"The call was cancelled. {NOT_RUN}")


def check_not_cancelled(options: CallOptions) -> None:
    """Raise `ToolCancelled` if the call's token has fired."""
    token = options.get("cancellation")
    if token is not None and token.cancelled:
        raise cancelled_before_start()
