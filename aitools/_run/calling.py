"""The innermost step: read the arguments, supply the other parameters, and call the function."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from types import CoroutineType, MethodType
from typing import Any, TypeAlias

from .._core.arguments import with_call_options
from .._core.call_options import CallOptions
from .._core.calls import ToolCall
from .._core.errors import BindingError, ResultError
from .._core.results import ToolResult
from .._core.tool_options import ToolOptions
from .._plan.codegen import Read
from .._plan.plan import Plan
from .._plan.reader import Values
from .._results.writer import Finish
from .driving import Wait
from .resources import Resources
from .steps import Pending, Step, check_not_cancelled

_Execute: TypeAlias = Callable[
    [Callable[..., Any], Values, list[Any], Any, ToolCall, CallOptions], ToolResult | Pending
]
"""`execute(function, values, supplied, arguments, call, options)`, once every value is there."""


def calling(
    function: Callable[..., Any],
    plan: Plan,
    tool_options: ToolOptions,
    finish: Finish,
    wait: Wait,
    read: Read | None = None,
) -> Step:
    """The step that runs a function.

    Args:
        finish: Turns what the function returns into a result.
        read: Gives the values for the arguments, if they have been read already.
    """
    supplied = plan.parameters.supplied
    is_plain = not (supplied or tool_options.create_instance or tool_options.executor)
    if is_plain and read is None and plan.declared is None:
        step: Step = plan.code.read_and_apply(function, finish)
        return step

    execute = _applying(plan, finish)
    if tool_options.executor is not None:
        from .executors import on_executor, sends_only_the_function  # which are slow to import

        if sends_only_the_function(tool_options.executor, plan.target.is_async):
            execute = on_executor(execute, tool_options.executor, plan.encoder.limit)
    if tool_options.create_instance or any(item.is_resource for item in supplied):
        execute = _with_resources(execute, plan, tool_options, wait)
    return _with_injection(execute, function, plan, read or plan.read, wait)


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
        check_not_cancelled(options)  # supplying the values may have taken long
        result: ToolResult | Pending = finish(apply(function, values, supplied), call, options)
        return result

    return execute


def _with_injection(
    execute: _Execute, function: Callable[..., Any], plan: Plan, read: Read, wait: Wait
) -> Step:
    suppliers = [item.supplier for item in plan.parameters.supplied]
    shares_mapping = plan.parameters.sees_raw_arguments

    def step(arguments: Any, call: ToolCall, options: CallOptions) -> ToolResult | Pending:
        values = read(arguments)
        if shares_mapping:  # so that the text is parsed once for all the hooks
            arguments = with_call_options(arguments, options)
        return supply_from(0, values, [], arguments, call, options)

    def supply_from(
        start: int,
        values: Values,
        supplied: list[Any],
        arguments: Any,
        call: ToolCall,
        options: CallOptions,
    ) -> ToolResult | Pending:
        for supplier in suppliers[start:]:
            value = supplier(arguments, call, options)
            if type(value) is CoroutineType:
                return supply_after(value, values, supplied, arguments, call, options)
            supplied.append(value)
        return execute(function, values, supplied, arguments, call, options)

    async def supply_after(pending: Any, values: Values, supplied: list[Any], *rest: Any) -> Any:
        supplied.append(await wait(pending))
        result = supply_from(len(supplied), values, supplied, *rest)
        return result if isinstance(result, ToolResult) else await result

    return step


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
                check_not_cancelled(options)
                supplied[at] = await resources.enter(supplied[at](), name)
            # This includes writing the result, since a generator may still be reading from one.
            result = inner(function, values, supplied, arguments, call, options)
            if not isinstance(result, ToolResult):
                result = await result
        except BaseException as error:
            await resources.release(None if _tool_did_finish(error) else error)
            raise
        await resources.release(None)
        return result

    return execute


def _tool_did_finish(error: BaseException) -> bool:
    """Whether only the sending of the result failed. The model is told so, and the work is kept."""
    return isinstance(error, ResultError) and error.tool is None and not error.stopped_tool
