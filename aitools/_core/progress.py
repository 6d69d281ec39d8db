"""Telling the caller how far a tool has got."""

from collections.abc import Callable
from typing import TypeAlias

import msgspec

from .content import well_formed

OnProgress: TypeAlias = Callable[[float, float | None, str | None], object]
"""A sync or async function of `(done, total, message)`, passed as `on_progress=`.

A call's reports arrive in order, before its result. For an async caller, the function runs on the
caller's event loop. A tool never waits for it: once it is 10,000 reports behind, it receives only
the latest report for the rest of that call.
"""


class Progress:
    """Lets a tool say how far it has got: `progress(3, 10, "indexing")`.

    A tool's parameter of this type reports to the caller's `on_progress`, or to the MCP client.
    `Progress()` reports to nobody, which suits calling the function directly.
    """

    __slots__ = ("_report",)

    def __init__(self, report: OnProgress | None = None) -> None:
        self._report = report

    def __call__(self, done: float, total: float | None = None, message: str | None = None) -> None:
        """Report progress, from a sync or an async tool. Never awaited."""
        if self._report is not None:
            if message is not None:
                # A file's name may not be valid Unicode, which no transport could send.
                message = well_formed(str(message))
            self._report(done, total, message)


class ToolProgress(msgspec.Struct, frozen=True):
    """One report that a tool made through its `Progress`, as `ToolRegistry.astream` gives it.

    Attributes:
        call_id: The id of the `ToolCall` that is running.
        done: How much of the work is done, in units of the tool's choosing.
        total: How much there is in all, if the tool knows.
        message: What the tool is doing, for a person to read.
    """

    call_id: str
    done: float
    total: float | None = None
    message: str | None = None
