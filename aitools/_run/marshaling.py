"""From what a function returned to a result: await it, let the hook have it, and write it."""

from __future__ import annotations

import inspect
from collections.abc import AsyncIterable, Awaitable
from types import AsyncGeneratorType, CoroutineType, GeneratorType
from typing import Any

import msgspec

from .._core.call_options import CallOptions
from .._core.calls import ToolCall
from .._core.cancellation import CancellationToken
from .._core.errors import ResultError
from .._core.json import SCALARS
from .._core.results import Attachments, ToolResult, WithArtifact, as_answer_to, with_attachments
from .._core.tool_options import ToolOptions
from .._plan.plan import Plan
from .._results.libraries.mcp import in_own_terms
from .._results.writer import Finish, ResultWriter
from .steps import Pending
from .text_limit import before_its_limit
from .waiting import Wait, directly

_NEVER_AWAITABLE = SCALARS | {dict, list}  # `isawaitable` is slow to say no


def marshaling(plan: Plan, tool_options: ToolOptions, wait: Wait, needs_text: bool) -> Finish:
    """The `finish(value, call, options)` of one tool.

    Args:
        needs_text: False for `invoke`, which gives what `marshal_result` returns, JSON or not.
    """
    # `finish`, which is made at the end, writes the usual results itself and passes any other to
    # `finish_carefully`. A function that unwraps a value passes it back to `finish`.

    def finish_carefully(value: Any, call: ToolCall, options: CallOptions) -> ToolResult | Pending:
        if _is_awaitable(value):
            return finish_awaited(value, call, options)
        if isinstance(value, ToolResult):  # from a call that the tool made itself
            return _passed_on(before_its_limit(value, tool_options.middleware), call)
        if isinstance(value, WithArtifact):
            return finish_with_artifact(value, call, options)
        if by_hook is not None:
            result: Pending = by_hook(value, call, options)
            return result
        if (own := in_own_terms(value)) is not value:
            unwrapped: ToolResult | Pending = finish(own, call, options)
            return unwrapped
        return _write(plan.writer, value, call, wait)

    async def finish_awaited(value: Awaitable[Any], call: ToolCall, options: CallOptions) -> Any:
        result = finish(await wait(value), call, options)
        return result if type(result) is ToolResult else await result

    async def finish_with_artifact(
        pair: WithArtifact[Any], call: ToolCall, options: CallOptions
    ) -> ToolResult:
        result = finish(pair.value, call, options)
        if type(result) is not ToolResult:
            result = await result
        return with_attachments(result, artifact=pair.artifact)

    async def finish_on_loop(value: Any, call: ToolCall, options: CallOptions) -> Any:
        result = finish(await value if type(value) is CoroutineType else value, call, options)
        return result if type(result) is ToolResult else await result

    finish: Finish = finish_carefully
    by_hook: Finish | None = None
    if tool_options.marshal_result is None:
        finish = plan.writer.quick_finish(otherwise=finish_carefully)
    else:
        by_hook = _finish_by_hook(plan, tool_options, wait, needs_text)
    return finish_on_loop if plan.target.is_async and wait is directly else finish


def _passed_on(inner: ToolResult, call: ToolCall) -> ToolResult:
    """Make an inner call's result the outer call's. A held call takes the outer call's id."""
    result = as_answer_to(call, inner)
    if inner.held_call is None:
        return result
    return with_attachments(result, held_call=_with_id_of(inner.held_call, call))


def _with_id_of(held: ToolCall, call: ToolCall) -> ToolCall:
    """A held call whose outermost parent has the id of `call`."""
    if held.parent is not None:
        return msgspec.structs.replace(held, parent=_with_id_of(held.parent, call))
    return msgspec.structs.replace(held, id=call.id, provider_data=call.provider_data)


def _finish_by_hook(plan: Plan, tool_options: ToolOptions, wait: Wait, needs_text: bool) -> Finish:
    """Pass a value to `marshal_result`, whose return value becomes the result's value."""
    hook, writer = tool_options.marshal_result, plan.writer_without_type
    assert hook is not None
    write = writer.quick_finish(
        otherwise=lambda value, call, options: _write(writer, value, call, wait)
    )

    async def finish(value: Any, call: ToolCall, options: CallOptions) -> ToolResult:
        value = hook(value, plan.return_type, options.get("cancellation") or CancellationToken())
        if _is_awaitable(value):
            value = await wait(value)
        text = ""
        if needs_text or tool_options.middleware:  # middleware reads the text even under `invoke`
            try:
                written = write(value, call, options)
                result: ToolResult = written if type(written) is ToolResult else await written
            except ResultError:
                if needs_text:
                    raise
            else:
                if result.content:
                    return result
                text = result.text
        attachments = Attachments(value)
        return ToolResult(
            call.id, call.name, "ok", text, None, call.provider_data, False, attachments
        )

    return finish


def _is_awaitable(value: object) -> bool:
    return type(value) not in _NEVER_AWAITABLE and inspect.isawaitable(value)


def _write(writer: ResultWriter, value: Any, call: ToolCall, wait: Wait) -> ToolResult | Pending:
    if isinstance(value, AsyncIterable):
        return _write_async_items(writer, value, call, wait)
    try:
        return writer.write(value, call)
    except ResultError as error:
        _note_if_stopped(error, value)
        raise


async def _write_async_items(
    writer: ResultWriter, items: AsyncIterable[Any], call: ToolCall, wait: Wait
) -> ToolResult:
    try:
        return writer.write(await wait(writer.collect(items)), call)
    except ResultError as error:
        _note_if_stopped(error, items)
        raise


def _note_if_stopped(error: ResultError, value: object) -> None:
    """Tell the model if the tool is a generator that was stopped, and so did not finish."""
    if isinstance(value, GeneratorType | AsyncGeneratorType) and error.tool is None:
        error.stopped_tool = True
        error.args = (
            f"{error.args[0]} It was stopped there, so its work may be partial or undone.",
        )
