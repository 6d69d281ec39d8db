"""The `visible` option: which tools a call's context may see and reach."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

from .._core.arguments import with_call_options
from .._core.call_options import CallOptions
from .._core.calls import ToolCall
from .._core.declaration import AIFunctionDeclaration
from .._core.logs import log_error

if TYPE_CHECKING:
    from .._run.entries import Entry

Context: TypeAlias = Mapping[Any, Any]


def is_visible(tool: AIFunctionDeclaration, context: Context) -> bool:
    """The answer of the tool's `visible` function. If the function raises, the tool is hidden."""
    rule = tool.options.visible
    if rule is None:
        return True
    try:
        answer = rule(context)
        if inspect.iscoroutine(answer):
            answer.close()
            raise TypeError("visible must be a sync function.")
        return bool(answer)
    except KeyError:  # a context without the key is an ordinary "no", so it is not logged
        return False
    except Exception as error:
        log_error(f"The visible option of the tool {tool.name!r} failed", error)
        return False


def only_where_visible(
    inner: Entry, tool: AIFunctionDeclaration, unknown: Entry, default: Context | None = None
) -> Entry:
    """Use `inner` if the tool is visible, else `unknown`. `default` replaces a missing context."""

    def entry(arguments: Any, options: CallOptions, *call: ToolCall) -> Any:
        context = with_call_options(arguments, options).context or default or {}
        return (inner if is_visible(tool, context) else unknown)(arguments, options, *call)

    return entry


def with_default_context(inner: Entry, default: Context) -> Entry:
    """Use `default` as the context of a call that has none."""

    def entry(arguments: Any, options: CallOptions, *call: ToolCall) -> Any:
        if not with_call_options(arguments, options).context:
            options = {**options, "context": default}
        return inner(arguments, options, *call)

    return entry
