"""The innermost step: read the arguments, supply the other parameters, and call the function."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from operator import attrgetter
from types import CoroutineType, MethodType
from typing import Any, TypeAlias

from .._core.arguments import AIFunctionArguments, with_call_options
from .._core.call_options import CallOptions
from .._core.calls import ToolCall
from .._core.errors import BindingError, ResultError
from .._core.lazy import lazy_import
from .._core.results import ToolResult
from .._core.tool_options import ToolOptions
from .._plan.plan import Plan
from .._plan.reader import Values
from .._results.writer import Finish
from .resources import Resources
from .steps import FinishedBeforeCancel, Pending, Step, check_not_cancelled
from .waiting import Wait

_at_most_once = lazy_import("aitools._run.at_most_once")

_Execute: TypeAlias = Callable[
    [Callable[..., Any], Values, list[Any], Any, ToolCall, CallOptions], ToolResult | Pending
]
"""`execute(function, values, supplied, arguments, call, options)`, once every value is there."""


class ReadArguments(AIFunctionArguments):
    """Arguments that approval has already read, with the values, so they are not read twice."""

    __slots__ = ("is_approved", "values_read")
    values_read: Values
    is_approved: bool  # whether `approve` was asked about this call, and said yes


def calling(
    function: Callable[..., Any],
    plan: Plan,
    tool_options: ToolOptions,
    finish: Finish,
    wait: Wait,
    *,
    is_read: bool,
    has_ledger: bool,
) -> Step:
    """The step that runs a function.

    Args:
        finish: Turns what the function returns into a result.
        is_read: Whether the step gets `ReadArguments`, as it does after approval.
        has_ledger: Whether it must claim the call first.
    """
    supplied = plan.parameters.supplied
    is_plain = not (supplied or tool_options.create_instance or tool_options.executor)
    if is_plain and not (is_read or has_ledger):
        if plan.declared is not None:
            return _reading_and_applying(function, plan, finish)
        step: Step = plan.code.read_and_apply(function, finish)
        return step

    execute = _applying(plan, finish)
    if has_ledger:
        execute = _at_most_once().starting(execute)
    if tool_options.executor is not None:
        from .executors import on_executor, sends_only_the_function  # which are slow to import

        if sends_only_the_function(tool_options.executor, plan.target.is_async):
            execute = on_executor(execute, tool_options.executor, plan.encoder.limit)
    if tool_options.create_instance or any(item.is_resource for item in supplied):
        execute = _with_resources(execute, plan, tool_options, wait)
    if has_ledger:
        execute = _at_most_once().claiming(execute, wait)
    return _with_injection(execute, function, plan, wait, is_read)


def _reading_and_applying(function: Callable[..., Any], plan: Plan, finish: Finish) -> Step:
    """The step for a tool from a declaration, whose runner takes only the arguments."""
    read, apply = plan.read, plan.code.apply

    def step(arguments: Any, call: ToolCall, options: CallOptions) -> ToolResult | Pending:
        result: ToolResult | Pending = finish(apply(function, read(arguments), []), call, options)
        return result

    return step


def _applying(plan: Plan, finish: Finish) -> _Execute:
    apply = plan.code.apply

    def execute(
        function: Callable[..., Any],
        values: Values,
        supplied: list[Any],
        arguments: Any,
        call: ToolCall,
        options: CallOptions,
    ) -> ToolResult | Pending:
        if "cancellation" in options:  # supplying the values may have taken long
            check_not_cancelled(options)
        result: ToolResult | Pending = finish(apply(function, values, supplied), call, options)
        return result

    return execute


def _with_injection(
    execute: _Execute, function: Callable[..., Any], plan: Plan, wait: Wait, is_read: bool
) -> Step:
    read = attrgetter("values_read") if is_read else plan.read
    suppliers = [
        partial(_value_read, item.field_index)
        if is_read and item.field_index is not None
        else item.supplier
        for item in plan.parameters.supplied
    ]
    shares_mapping = plan.parameters.sees_raw_arguments

    def step(arguments: Any, call: ToolCall, options: CallOptions) -> ToolResult | Pending:
        values = read(arguments)
        if shares_mapping:  # so that the text is parsed once for all the hooks
            arguments = with_call_options(arguments, options)
        supplied: list[Any] = []
        for supplier in suppliers:
            value = supplier(arguments, call, options)
            if type(value) is CoroutineType:
                return supply_the_rest(value, values, supplied, arguments, call, options)
            supplied.append(value)
        return execute(function, values, supplied, arguments, call, options)

    async def supply_the_rest(
        pending: Any, values: Values, supplied: list[Any], *given: Any
    ) -> ToolResult:
        """Continue `step` from the first supplier that was async."""
        supplied.append(await wait(pending))
        for supplier in suppliers[len(supplied) :]:
            value = supplier(*given)
            supplied.append(await wait(value) if type(value) is CoroutineType else value)
        result = execute(function, values, supplied, *given)
        return result if type(result) is ToolResult else await result

    return step


def _value_read(index: int, arguments: ReadArguments, call: ToolCall, options: CallOptions) -> Any:
    """The supplier that stands in for a bind hook which approval has already run."""
    return arguments.values_read[index]


def _with_resources(inner: _Execute, plan: Plan, tool_options: ToolOptions, wait: Wait) -> _Execute:
    create_instance, target = tool_options.create_instance, plan.target
    factories = [
        (at, item.parameter.name)
        for at, item in enumerate(plan.parameters.supplied)
        if item.is_resource
    ]

    async def execute(
        function: Callable[..., Any],
        values: Values,
        supplied: list[Any],
        arguments: Any,
        call: ToolCall,
        options: CallOptions,
    ) -> ToolResult:
        resources = Resources(wait)
        try:
            if create_instance is not None:
                check_not_cancelled(options)
                given = with_call_options(arguments, options)
                instance = await resources.create_instance(partial(create_instance, given))
                if not target.can_be_self(instance):
                    raise BindingError(
                        f"create_instance gave {type(instance).__name__}, "
                        f"not an instance of {target.owner_name}."
                    )
                function = MethodType(function, instance)
            for at, name in factories:
                if "cancellation" in options:
                    check_not_cancelled(options)
                manager = supplied[at]()
                if hasattr(manager, "__aenter__"):
                    supplied[at] = await wait(resources.enter_async(manager))
                else:
                    supplied[at] = resources.enter(manager, name)
            # `inner` also writes the result, since a generator may still need the resources.
            result = inner(function, values, supplied, arguments, call, options)
            if type(result) is not ToolResult:
                result = await result
        except BaseException as error:
            failure = await resources.release(None if _tool_did_finish(error) else error)
            if failure is None or failure is error:
                raise
            raise failure  # noqa: B904 (it has its own cause)
        failure = await resources.release(None)
        if failure is None:
            return result
        if resources.was_only_cancelled:
            failure.__cause__ = FinishedBeforeCancel(result, options)
        raise failure

    return execute


def _tool_did_finish(error: BaseException) -> bool:
    """Whether only writing the result failed, so that resources should commit, not roll back."""
    return isinstance(error, ResultError) and error.tool is None and not error.stopped_tool
