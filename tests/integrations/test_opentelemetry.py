import asyncio

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import SpanKind, StatusCode

from aitools import ToolCall, ToolRegistry
from aitools.integrations.opentelemetry import middleware


@pytest.fixture(params=["sync", "async"])
def spans_of(request):
    def run(arguments, **options):
        exporter, provider = InMemorySpanExporter(), TracerProvider()
        provider.add_span_processor(SimpleSpanProcessor(exporter))
        tracer = provider.get_tracer("test")

        def divide(n: int) -> float:
            with tracer.start_as_current_span("inside"):
                pass
            return 1 / n

        registry = ToolRegistry([divide], middleware=[middleware(provider, **options)])
        calls = [ToolCall("c1", "divide", arguments)]
        with tracer.start_as_current_span("outside"):
            registry.dispatch(calls) if request.param == "sync" else asyncio.run(
                registry.adispatch(calls)
            )
        return exporter.get_finished_spans()

    return run


def test_a_span_follows_the_conventions_and_nests(spans_of):
    inside, span, outside = spans_of({"n": 2})
    assert (span.name, span.kind) == ("execute_tool divide", SpanKind.INTERNAL)
    assert dict(span.attributes) == {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "divide",
        "gen_ai.tool.type": "function",
        "gen_ai.tool.call.id": "c1",
    }
    assert (inside.parent.span_id, span.parent.span_id) == (
        span.context.span_id,
        outside.context.span_id,
    )


@pytest.mark.parametrize(("n", "kind"), [(0, "ZeroDivisionError"), ("s3cret", "invalid_arguments")])
def test_a_failure_is_typed_and_quotes_nothing(spans_of, n, kind):
    span = spans_of({"n": n})[-2]
    assert (span.status.status_code, span.attributes["error.type"]) == (StatusCode.ERROR, kind)
    assert "s3cret" not in span.to_json()


def test_arguments_and_results_on_request(spans_of):
    attributes = spans_of({"n": 2}, record_arguments=True, record_results=True)[1].attributes
    assert (attributes["gen_ai.tool.call.arguments"], attributes["gen_ai.tool.call.result"]) == (
        '{"n":2}',
        "0.5",
    )
