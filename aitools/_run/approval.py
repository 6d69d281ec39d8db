"""Holding a call until a person has seen the values that the tool will get."""

from __future__ import annotations

import inspect
from typing import Any

from .._core.arguments import AIFunctionArguments, with_call_options
from .._core.call_options import CallOptions
from .._core.calls import ApprovalDenied, ApprovalRequired, ToolCall, with_arguments
from .._core.results import ToolResult
from .._core.tool_options import ToolOptions
from .._plan.held_calls import HeldCalls
from .._plan.plan import Plan
from .._plan.reader import Values
from .._types.fields import OMITTED
from .steps import Step, check_not_cancelled
from .waiting import Wait


class ReadArguments(AIFunctionArguments):
    """Arguments together with the values that they were read as, which are then not read again."""

    __slots__ = ("values_read",)
    values_read: Values


def values_read(arguments: ReadArguments) -> Values:
    return arguments.values_read


def with_approval(inner: Step, plan: Plan, tool_options: ToolOptions, wait: Wait) -> Step:
    """Read the arguments, or resume a held call, and go on only if the tool may run.

    `inner` gets `ReadArguments`, so it runs with the very values that were shown.
    """
    held_calls = HeldCalls(plan, has_middleware=bool(tool_options.middleware))

    async def step(arguments: Any, call: ToolCall, options: CallOptions) -> ToolResult:
        call = with_arguments(call, arguments)
        given = with_call_options(arguments, options)
        if call.original is None:
            sent, values = given.source, plan.read(arguments)
        else:
            sent, values = call.original, held_calls.resume(call)
        if await is_approval_needed(plan, tool_options, values, given, wait):
            await _ask(held_calls.hold(call, values), options, wait)
            check_not_cancelled(options)
        read = ReadArguments(sent, services=given.services, context=given.context)
        read.values_read = values
        result = inner(read, call, options)
        return result if type(result) is ToolResult else await result

    return step


async def is_approval_needed(
    plan: Plan, tool_options: ToolOptions, values: Values, given: AIFunctionArguments, wait: Wait
) -> bool:
    """What `requires_approval` says of these values."""
    rule = tool_options.requires_approval
    if not callable(rule):
        return bool(rule)
    by_name = {
        field.name: value
        for field, value in zip(plan.parameters.record.fields, values, strict=False)
        if value is not OMITTED
    }
    converted = by_name | values[-1]
    answer: Any = rule(
        AIFunctionArguments(converted, services=given.services, context=given.context)
    )
    if inspect.isawaitable(answer):
        answer = await wait(answer)
    return answer is None or bool(answer)  # None is most likely a forgotten `return`


async def _ask(shown: ToolCall, options: CallOptions, wait: Wait) -> None:
    """Return only if `approve` says yes."""
    approve = options.get("approve")
    if approve is None:
        raise ApprovalRequired("This call needs a person's approval. It has not run.", shown)
    answer = approve(shown)
    if inspect.isawaitable(answer):
        from .stopping import unless_cancelled  # which imports asyncio

        asking = answer
        try:
            answer = await wait(unless_cancelled(asking, options))
        finally:
            if inspect.iscoroutine(asking):  # in case there was no loop to await it on
                asking.close()
    if answer is not True:
        reason = f" The reason: {answer}" if isinstance(answer, str) and answer.strip() else ""
        raise ApprovalDenied(f"This call was denied, and did not run.{reason}", shown)
