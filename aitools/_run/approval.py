"""Holding a call until a person has seen the values that the tool will get."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from .._core.arguments import AIFunctionArguments, with_call_options
from .._core.call_options import CallOptions
from .._core.calls import ApprovalDenied, ApprovalRequired, ToolCall, with_arguments
from .._core.declaration import copy_json
from .._core.guards import says_approval_is_needed
from .._core.results import ToolResult
from .._core.tool_options import ToolOptions
from .._plan.held_calls import HeldCalls
from .._plan.plan import Plan
from .._plan.reader import Values
from .._types.fields import OMITTED
from .calling import ReadArguments
from .steps import Step, check_not_cancelled
from .waiting import Wait, directly


def with_approval(
    inner: Step, function: Callable[..., Any], plan: Plan, tool_options: ToolOptions, wait: Wait
) -> Step:
    """Read the arguments, or resume a held call, and go on only if the tool may run.

    `inner` gets `ReadArguments`, so the tool runs with exactly the values that the person saw.
    """
    # A resumed call is recognised by its `original`. Three kinds of tool need that mark: a
    # predicate may give another answer by then, middleware must not rewrite the call again, and the
    # approval of an outer call must not count for its inner calls.
    marks_resumed_calls = (
        callable(tool_options.requires_approval)
        or bool(tool_options.middleware)
        or makes_inner_calls(plan)
    )
    held_calls = HeldCalls(plan, marks_resumed_calls)
    may_be_parent = makes_inner_calls(plan) and plan.takes(ToolCall)

    async def step(arguments: Any, call: ToolCall, options: CallOptions) -> ToolResult:
        call = with_arguments(call, arguments)
        given = with_call_options(arguments, options)
        sent = given.source if call.original is None else call.original
        read = ReadArguments(sent, services=given.services, context=given.context)
        read.is_approved = False
        values = held_calls.read(sent)
        await _run_bind_hooks(plan, values, read, call, wait)
        was_held = call.original is not None
        if was_held:
            values = held_calls.resume(call, values)
        # This tool was approved before it made the inner call that is now being resumed, so
        # `approve` answers only for the inner call.
        was_approved = may_be_parent and call.resumes is not None
        if not was_approved and (
            was_held or await _is_approval_needed(plan, tool_options, values, given, options, wait)
        ):
            try:
                await _ask(held_calls.hold(call, values), options, wait)
            except ApprovalRequired as error:
                error._function_id = id(function)
                raise
            read.is_approved = True
        check_not_cancelled(options)
        read.values_read = values
        result = inner(read, call, options)
        return result if type(result) is ToolResult else await result

    return step


async def would_be_held(
    call: ToolCall, plan: Plan, tool_options: ToolOptions, options: CallOptions
) -> bool:
    """Whether a call needs approval. False for a call that would fail before that is asked."""
    given = with_call_options(call.arguments, options)
    try:
        values = plan.read(call.arguments)
        await _run_bind_hooks(plan, values, given, call, directly)
        return await _is_approval_needed(plan, tool_options, values, given, options, directly)
    except Exception:
        return False


def makes_inner_calls(plan: Plan) -> bool:
    """Whether the tool takes its call's options, to pass them on to another call."""
    return plan.takes(CallOptions)


async def _run_bind_hooks(
    plan: Plan, values: Values, given: AIFunctionArguments, call: ToolCall, wait: Wait
) -> None:
    """Run the bind hooks into `values` now, so that the person approves their output."""
    for item in plan.parameters.supplied:
        if item.field_index is not None:
            value = item.supplier(given, call, {})
            values[item.field_index] = await wait(value) if inspect.iscoroutine(value) else value


async def _is_approval_needed(
    plan: Plan,
    tool_options: ToolOptions,
    values: Values,
    given: AIFunctionArguments,
    options: CallOptions,
    wait: Wait,
) -> bool:
    """What `requires_approval` says of these values."""
    rule = tool_options.requires_approval
    if not callable(rule):
        return bool(rule)
    *field_values, other_keys = values
    converted = {
        field.name: value
        for field, value in zip(plan.parameters.record.fields, field_values, strict=True)
        if value is not OMITTED
    }
    if plan.enforced is not None:  # the rule was written for all of the schema's arguments
        converted = copy_json(plan.enforced.fixed)
    answer = rule(
        AIFunctionArguments(converted | other_keys, services=given.services, context=given.context)
    )
    return says_approval_is_needed(await _awaited(answer, options, wait))


async def _awaited(answer: Any, options: CallOptions, wait: Wait) -> Any:
    """The answer of a sync or an async callback. The call's token interrupts the wait."""
    if not inspect.isawaitable(answer):
        return answer
    from .stopping import unless_cancelled  # late, since it imports asyncio

    try:
        return await wait(unless_cancelled(answer, options))
    finally:
        if inspect.iscoroutine(answer):  # in case there was no loop to await it on
            answer.close()


async def _ask(shown: ToolCall, options: CallOptions, wait: Wait) -> None:
    """Ask `approve`, and raise unless it says yes."""
    approve = options.get("approve")
    if approve is None:
        raise ApprovalRequired("This call needs a person's approval. It has not run.", shown)
    answer = await _awaited(approve(shown), options, wait)
    if answer is not True:
        reason = f" The reason: {answer}" if isinstance(answer, str) and answer.strip() else ""
        raise ApprovalDenied(f"This call was denied, and did not run.{reason}", shown)
