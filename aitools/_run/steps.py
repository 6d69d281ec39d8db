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


class HadFinished(Exception):
    """The cause of a cancellation that came only while a finished call's resources were released.

    If that call's own timeout or token made the cancellation, the call keeps its result.
    """

    def __init__(self, result: ToolResult, options: CallOptions) -> None:
        self.result = result
        self.options = options  # one object for each call, so it tells a call from a nested one


def cut_off_error() -> ArgumentError:
    return refusal("a whole call", "but it was cut off; send the whole call again")


def check_not_cancelled(options: CallOptions) -> None:
    """Do not start what nobody waits for."""
    token = options.get("cancellation")
    if token is not None and token.cancelled:
        raise ToolCancelled(f"The call was cancelled. {NOT_RUN}")
