"""A span for each call, by OpenTelemetry's GenAI semantic conventions."""

from __future__ import annotations

import json
from collections.abc import Generator
from typing import Any

from aitools import Middleware, ToolCall, ToolResult
from aitools._tools.hosting import is_pause, requires, well_formed

with requires("opentelemetry-api"):
    from opentelemetry import trace

__all__ = ["middleware"]

_IS_HELD = "aitools.call.held"
_MAX_NAME_CHARS = 200


def middleware(
    tracer_provider: trace.TracerProvider | None = None,
    *,
    record_arguments: bool = False,
    record_results: bool = False,
) -> Middleware:
    """Middleware that makes a span `execute_tool {name}` for each call.

    Use it as `ToolRegistry(tools, middleware=[middleware()])`. Arguments and results may hold
    personal data, so they are recorded only on request. A call that is held for approval is not
    an error. A call to an unknown tool is an error, and has a span only if the middleware is the
    registry's.

    Spans follow the GenAI semantic conventions. A failure sets `error.type` to the exception's
    class, or to the result's status. A held or paused call has `aitools.call.held`.

    Args:
        tracer_provider: In place of OpenTelemetry's global one.
        record_arguments: Put the arguments, as the model sent them, on the span.
        record_results: Put the text of a result or an error on the span. An error may quote the
            arguments.
    """
    tracer = trace.get_tracer("aitools", tracer_provider=tracer_provider)

    def traced(call: ToolCall) -> Generator[None, ToolResult, None]:
        name = well_formed(call.name[:_MAX_NAME_CHARS])  # an unknown tool's name can be anything
        attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": name,
            "gen_ai.tool.type": "function",
        }
        if call.id:
            attributes["gen_ai.tool.call.id"] = call.id
        if record_arguments:
            attributes["gen_ai.tool.call.arguments"] = _arguments_of(call)
        with tracer.start_as_current_span(
            f"execute_tool {name}",
            attributes=attributes,
            record_exception=False,
            set_status_on_exception=False,
        ) as span:
            try:
                result = yield
            except Exception as error:  # a framework's signal
                if is_pause(error):
                    span.set_attribute(_IS_HELD, True)
                else:
                    set_error(span, type(error).__qualname__, str(error))
                raise
            if result.status == "needs_approval":
                span.set_attribute(_IS_HELD, True)
            elif result.is_error:
                set_error(span, _error_type(result), result.text)
            elif record_results:
                span.set_attribute("gen_ai.tool.call.result", result.text)

    def set_error(span: trace.Span, error_type: str, message: str) -> None:
        span.set_attribute("error.type", error_type)
        span.set_status(trace.StatusCode.ERROR, message if record_results else None)

    traced.sees_unknown_tools = True  # type: ignore[attr-defined]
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
