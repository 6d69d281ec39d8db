"""A span for each call, by OpenTelemetry's GenAI semantic conventions."""

from __future__ import annotations

import json
from collections.abc import Generator
from typing import Any

from aitools import Middleware, ToolCall, ToolResult
from aitools._tools.hosting import requires

with requires("opentelemetry-api"):
    from opentelemetry import trace

__all__ = ["middleware"]


def middleware(
    tracer_provider: trace.TracerProvider | None = None,
    *,
    record_arguments: bool = False,
    record_results: bool = False,
) -> Middleware:
    """Middleware that makes a span `execute_tool {name}` for each call.

    Use it as `ToolRegistry(tools, middleware=[middleware()])`. Arguments and results may hold
    personal data, so they are recorded only on request.

    Args:
        tracer_provider: In place of OpenTelemetry's global one.
        record_arguments: Put the arguments, as the model sent them, on the span.
        record_results: Put the result's text on the span, and an error's, which may quote them.
    """
    tracer = trace.get_tracer("aitools", tracer_provider=tracer_provider)

    def traced(call: ToolCall) -> Generator[None, ToolResult, None]:
        attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": call.name,
            "gen_ai.tool.type": "function",
        }
        if call.id:
            attributes["gen_ai.tool.call.id"] = call.id
        if record_arguments:
            attributes["gen_ai.tool.call.arguments"] = _arguments_of(call)
        with tracer.start_as_current_span(
            f"execute_tool {call.name}", attributes=attributes, record_exception=False
        ) as span:
            result = yield
            if result.is_error:
                span.set_attribute("error.type", _error_type(result))
                span.set_status(trace.StatusCode.ERROR, result.text if record_results else None)
            elif record_results:
                span.set_attribute("gen_ai.tool.call.result", result.text)

    return traced


def _error_type(result: ToolResult) -> str:
    if result.status == "failed" and result.exception is not None:
        return type(result.exception).__qualname__
    return result.status


def _arguments_of(call: ToolCall) -> str:
    """The arguments as JSON text, whichever form they came in."""
    try:
        arguments: Any = ToolCall.from_json(call.to_json()).arguments
    except (TypeError, ValueError, RecursionError):
        return "[not JSON]"
    if isinstance(arguments, str):
        return arguments
    return json.dumps(arguments or {}, ensure_ascii=False, separators=(",", ":"))
