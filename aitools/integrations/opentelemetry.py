"""A span for each call, by OpenTelemetry's GenAI semantic conventions."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any

import msgspec

from .._core.calls import ToolCall
from .._core.content import well_formed
from .._core.results import ToolResult
from .._core.tool_options import Middleware
from .._tools.hosting import requires

with requires("opentelemetry-api"):
    from opentelemetry import trace

__all__ = ["middleware"]


def middleware(
    tracer_provider: trace.TracerProvider | None = None,
    *,
    record_arguments: bool = False,
    record_results: bool = False,
) -> Middleware:
    """Middleware that traces each call.

    Arguments and results may hold personal data, so they are recorded only on request. Error
    messages quote them, and are recorded only with `record_results`.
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
                is_crash = result.status == "failed" and result.exception is not None
                kind = type(result.exception).__qualname__ if is_crash else result.status
                span.set_attribute("error.type", kind)
                span.set_status(trace.StatusCode.ERROR, result.text if record_results else None)
            elif record_results:
                span.set_attribute("gen_ai.tool.call.result", result.text)

    return traced


def _arguments_of(call: ToolCall) -> str:
    try:
        arguments: Any = ToolCall.from_json(call.to_json()).arguments
    except (TypeError, ValueError, RecursionError):
        return "[not JSON]"
    text = (
        arguments if isinstance(arguments, str) else msgspec.json.encode(arguments or {}).decode()
    )
    return well_formed(text)
