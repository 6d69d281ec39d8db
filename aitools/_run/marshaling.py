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
from .._core.results import ToolResult, WithArtifact, as_answer_to, with_attachments
from .._core.tool_options import ToolOptions
from .._plan.plan import Plan
from .._results.writer import Finish, ResultWriter
from .steps import Pending
from .waiting import Wait, directly


def marshaling(plan: Plan, tool_options: ToolOptions, wait: Wait, needs_text: bool) -> Finish:
    """The `finish(value, call, options)` of one tool.

    Args:
        needs_text: False for `invoke`, which gives what `marshal_result` returns, JSON or not.
    """
    # `finish`, made at the end, writes the usual results itself and leaves the rest to these.
    # They come back to it with the value that they have unwrapped.

    def finish_carefully(value: Any, call: ToolCall, options: CallOptions) -> ToolResult | Pending:
        if inspect.isawaitable(value):
            return finish_awaited(value, call, options)
        if isinstance(value, ToolResult):  # from a call that the tool made itself
            return _passed_on(value, call)
        if isinstance(value, WithArtifact):
            return finish_with_artifact(value, call, options)
        if tool_options.marshal_result is not None:
            return _by_hook(value, call, options, plan, tool_options, wait, needs_text)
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
    if tool_options.marshal_result is None:
        finish = plan.writer.quickly(otherwise=finish_carefully)
    return finish_on_loop if plan.target.is_async and wait is directly else finish


def _passed_on(inner: ToolResult, call: ToolCall) -> ToolResult:
    """An inner call's result as the outer call's. One that is held will answer to the outer id."""
    result = as_answer_to(call, inner)
    if inner.held_call is None:
        return result
    held = msgspec.structs.replace(inner.held_call, id=call.id, provider_data=call.provider_data)
    return with_attachments(result, held_call=held)


async def _by_hook(
    value: Any,
    call: ToolCall,
    options: CallOptions,
    plan: Plan,
    tool_options: ToolOptions,
    wait: Wait,
    needs_text: bool,
) -> ToolResult:
    assert tool_options.marshal_result is not None
    token = options.get("cancellation") or CancellationToken()
    value = tool_options.marshal_result(value, plan.return_type, token)
    if inspect.isawaitable(value):
        value = await wait(value)
    result = ToolResult(call.id, call.name, "ok", "", provider_data=call.provider_data)
    # Middleware reads the text, even under `invoke`.
    if needs_text or tool_options.middleware:
        try:
            written = _write(plan.writer_without_type, value, call, wait)
            result = written if type(written) is ToolResult else await written
        except ResultError:
            if needs_text:
                raise
    if result.content:
        return result
    return with_attachments(msgspec.structs.replace(result, is_json=False), value=value)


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
    """A generator that was not read to its end did not finish its work."""
    if isinstance(value, GeneratorType | AsyncGeneratorType) and error.tool is None:
        error.stopped_tool = True
        error.args = (
            f"{error.args[0]} It was stopped there, so its work may be partial or undone.",
        )
