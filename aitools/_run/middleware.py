"""Middleware: generators round a call, which serve sync and async callers alike."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable, Generator, Sequence
from typing import Any

from msgspec.structs import replace

from .._calls import ToolCall, ToolResult
from .._options import Middleware
from .driving import Wait
from .outcomes import failure


async def through(
    layers: Sequence[Middleware],
    call: ToolCall,
    attempt: Callable[[ToolCall], Awaitable[ToolResult]],
    wait: Wait,
) -> ToolResult:
    """Run a call inside the layers, the first outermost."""
    if not layers:
        return await attempt(call)
    result: ToolResult | None = None
    try:
        layer = layers[0](call)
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
                    reply = result = await through(layers[1:], asked or call, attempt, wait)
                resume = layer.send
            except BaseException as error:
                resume, reply = layer.throw, error
        if not isinstance(result, ToolResult):
            raise TypeError("Middleware must yield, or return a ToolResult.")
    except BaseException as error:
        return failure(error, call, call.name)
    # A cache may hand back the result of another call.
    return replace(result, call_id=call.id, name=call.name, provider_data=call.provider_data)
