"""Middleware: generators round a call, which serve sync and async callers alike."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable, Generator, Mapping, Sequence
from typing import Any, TypeAlias

from msgspec.structs import replace

from .._core.arguments import with_host
from .._core.calls import ToolCall, ToolResult
from .driving import Wait
from .outcomes import failure

Layer: TypeAlias = Callable[[ToolCall, Mapping[str, Any]], Any]


def as_layer(middleware: Callable[..., Any]) -> Layer:
    """Middleware that needs a second argument gets the call's `AIFunctionArguments`."""
    try:
        inspect.signature(middleware).bind(None)
    except TypeError:
        return lambda call, host: middleware(call, with_host(call.arguments, host))
    return lambda call, host: middleware(call)


async def through(
    layers: Sequence[Layer],
    call: ToolCall,
    host: Mapping[str, Any],
    attempt: Callable[[ToolCall], Awaitable[ToolResult]],
    wait: Wait,
) -> ToolResult:
    """Run a call inside the layers, the first outermost."""
    if not layers:
        return await attempt(call)
    result: ToolResult | None = None
    try:
        layer = layers[0](call, host)
        if not isinstance(layer, Generator):
            raise TypeError("Middleware must be a generator function: `result = yield`.")
        resume: Callable[[Any], Any] = layer.send
        reply: Any = None
        while True:
            try:
                asked = resume(reply)
            except StopIteration as done:
                result = result if done.value is None else done.value
                break
            try:
                if inspect.isawaitable(asked):
                    reply = await wait(asked)
                else:
                    reply = result = await through(layers[1:], asked or call, host, attempt, wait)
                resume = layer.send
            except BaseException as error:
                resume, reply = layer.throw, error
        if not isinstance(result, ToolResult):
            raise TypeError("Middleware must return a ToolResult, or yield and return None.")
    except BaseException as error:
        return failure(error, call, call.name)
    # A cache may hand back the result of another call.
    return replace(result, call_id=call.id, name=call.name, provider_data=call.provider_data)
