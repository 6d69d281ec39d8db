"""Middleware: generators round a call, which serve sync and async callers alike."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable
from types import GeneratorType
from typing import Any

from msgspec.structs import replace

from .._core.arguments import AIFunctionArguments, with_call_options
from .._core.call_options import CallOptions
from .._core.calls import ToolCall, with_arguments
from .._core.results import ToolResult, as_answer_to
from .._core.tool_options import Middleware
from .blocking import StoreCall, perform
from .failures import Failures
from .steps import Step
from .waiting import Wait


def with_middleware(inner: Step, middleware: Middleware, failures: Failures, wait: Wait) -> Step:
    """Put one middleware round a step. It sees a failure of that step as a result."""
    start: Callable[..., Any] = middleware
    takes_arguments = _needs_two_arguments(middleware)

    async def step(arguments: Any, call: ToolCall, options: CallOptions) -> ToolResult:
        call = with_arguments(call, arguments)
        if takes_arguments:
            layer = start(call, with_call_options(arguments, options))
        else:
            layer = start(call)
        if type(layer) is not GeneratorType:
            raise TypeError("Middleware must be a generator function: `result = yield`.")
        # Each `yield` asks either for the inner step to run, or for other work to be done. The
        # generator gets the outcome back, and may yield again, as a retry does.
        result: Any = None
        resume: Callable[[Any], Any] = layer.send
        reply: Any = None
        while True:
            try:
                yielded = resume(reply)
            except StopIteration as done:
                if done.value is not None and done.value is not result:
                    return _as_result(done.value, call, replaces=result)
                break
            try:
                if yielded is not None and not isinstance(yielded, ToolCall):
                    reply = await _perform(yielded, wait)
                else:
                    attempt = call if yielded is None else _changed_call(call, yielded, options)
                    try:
                        outcome = inner(attempt.arguments, attempt, options)
                        result = outcome if type(outcome) is ToolResult else await outcome
                    except BaseException as error:
                        result = failures.as_result(error, call)
                    reply = result
                resume = layer.send
            except BaseException as error:
                resume, reply = layer.throw, error
        if result is None:
            raise TypeError("Middleware must return a ToolResult, or yield and return None.")
        return result  # type: ignore[no-any-return]

    return step


def _needs_two_arguments(middleware: Middleware) -> bool:
    try:
        inspect.signature(middleware).bind(None)
    except TypeError:
        return True
    return False


def _perform(yielded: object, wait: Wait) -> Awaitable[Any]:
    """Do the work that middleware has yielded."""
    if inspect.isawaitable(yielded) and not isinstance(yielded, StoreCall):
        return wait(yielded)
    if isinstance(yielded, StoreCall) or callable(yielded):
        return perform(yielded, wait)
    raise TypeError("Middleware must yield nothing, a ToolCall, an awaitable or a function.")


def _changed_call(call: ToolCall, yielded: ToolCall, options: CallOptions) -> ToolCall:
    """The call to run when middleware yields one of its own."""
    if call.original is not None or call.resumes is not None:
        return call  # middleware changed it before it was held; it must run as it was approved
    arguments = yielded.arguments
    if isinstance(call.arguments, AIFunctionArguments) and yielded.arguments is not call.arguments:
        given = with_call_options(call.arguments, options)
        arguments = AIFunctionArguments(arguments, services=given.services, context=given.context)
    return replace(call, arguments=arguments, original=yielded.original)


def _as_result(returned: object, call: ToolCall, replaces: ToolResult | None) -> ToolResult:
    """What middleware returned, which may be a cached result of another call."""
    if not isinstance(returned, ToolResult):
        raise TypeError("Middleware must return a ToolResult, or yield and return None.")
    result = as_answer_to(call, returned)
    if replaces is not None and _is_copy_with_other_text(result, replaces):
        # Assigning the text drops the old value and content, which the copy still holds.
        result = replace(result, text=replaces.text)
        result.text = returned.text
    return result


def _is_copy_with_other_text(result: ToolResult, original: ToolResult) -> bool:
    if result.text == original.text:
        return False
    return result._attachments is original._attachments and result.is_json == original.is_json
