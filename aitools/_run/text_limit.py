"""Applying `max_result_chars`. This is done last, so that middleware sees the whole result."""

from __future__ import annotations

import sys
from typing import Any

from .._core.call_options import CallOptions
from .._core.calls import ToolCall
from .._core.lazy import lazy_import
from .._core.results import ToolResult, with_attachments
from .._core.tool_options import Middleware, stays_outermost
from .steps import Pending, Step

_shortening = lazy_import("aitools._results.shortening")


class TextLimit:
    """One tool's limit.

    Args:
        has_inner_calls: Whether the tool may pass on another tool's result, with a lower limit.

    Attributes:
        surely_fits: A result whose text is no longer than this need not be given to `apply`.
    """

    def __init__(self, limit: int, *, has_inner_calls: bool = False) -> None:
        self._limit = limit
        self.surely_fits = -1 if has_inner_calls else limit

    def apply(self, result: ToolResult) -> ToolResult:
        """The result, shortened if it is too long. It never raises for an error result."""
        if len(result.text) <= self.surely_fits:
            return result
        limit = _lowest_limit(result, self._limit)
        if len(result.text) <= limit:
            return result
        return _shortening().shortened(result, limit)  # type: ignore[no-any-return]


NO_LIMIT = TextLimit(sys.maxsize)


def noting_limit(inner: Step, limit: int) -> Step:
    """Mark a long result with the limit that will be applied, so that a pager can keep to it."""

    def step(arguments: Any, call: ToolCall, options: CallOptions) -> ToolResult | Pending:
        outcome = inner(arguments, call, options)
        return noted(outcome) if type(outcome) is ToolResult else noted_later(outcome)

    async def noted_later(pending: Pending) -> ToolResult:
        return noted(await pending)

    def noted(result: ToolResult) -> ToolResult:
        if len(result.text) <= limit:
            return result
        return with_attachments(result, limit=_lowest_limit(result, limit))

    return step


def before_its_limit(result: ToolResult, middleware: tuple[Middleware, ...]) -> ToolResult:
    """Undo the shortening of an inner call's result, so the outer tool's middleware sees it all.

    The result keeps its limit, and is shortened again on its way out.
    """
    whole, limit = result._attachments.whole, result._attachments.limit
    if whole is None:
        return result
    if limit is None:  # a page with a handle
        # Undo the paging only if the outer tool has middleware and its own pager around that.
        is_paged_again = len(middleware) > 1 and stays_outermost(middleware[0])
        return whole if is_paged_again else result
    return with_attachments(whole, limit=limit)


def _lowest_limit(result: ToolResult, limit: int) -> int:
    return min(limit, result._attachments.limit or limit)
