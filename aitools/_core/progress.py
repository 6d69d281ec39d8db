"""Telling the caller how far a tool has got."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

OnProgress: TypeAlias = Callable[[float, float | None, str | None], object]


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
            self._report(done, total, message)
