import asyncio

import pytest
from langchain_core.tools import ToolException
from langgraph.errors import GraphInterrupt
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import SpanKind, StatusCode

from aitools import AIFunction, ToolCall, ToolRegistry
from aitools.integrations import langchain
from aitools.integrations.opentelemetry import middleware


def recording():
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    return exporter, provider


@pytest.fixture(params=["sync", "async"])
def spans_of(request):
    def run(arguments, name="divide", **options):
        exporter, provider = recording()
        tracer = provider.get_tracer("test")

        def divide(n: int) -> float:
            with tracer.start_as_current_span("inside"):
                pass
            return 1 / n

        def only_for_known_tools(call):
            assert call.name in ("divide", "guarded")
            yield

        guarded = AIFunction(divide, name="guarded", requires_approval=True)
        hidden = AIFunction(divide, name="hidden", visible=lambda context: False)
        layers = [only_for_known_tools, middleware(provider, **options)]
        registry = ToolRegistry([divide, guarded, hidden], middleware=layers)
        calls = [ToolCall("c1", name, arguments)]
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


def test_a_held_call_is_not_an_error(spans_of):
    span, _ = spans_of({"n": 2}, "guarded")
    assert span.status.status_code == StatusCode.UNSET and "error.type" not in span.attributes
    assert span.attributes["aitools.call.held"]


@pytest.mark.parametrize("name", ["nope", "hidden", "x" * 1000])
def test_an_unknown_tool_has_a_span(spans_of, name, caplog):
    caplog.set_level("INFO", "aitools")
    span, _ = spans_of({"n": 2}, name)
    assert span.name == f"execute_tool {name[:200]}" and len(caplog.records) == 1
    assert span.attributes["error.type"] == "unknown_tool"


def test_a_frameworks_pause_is_not_an_error_and_its_other_signals_quote_nothing():
    exporter, provider = recording()

    def stop(pause: bool):
        raise GraphInterrupt if pause else ToolException("s3cret")

    [tool] = langchain.tools(ToolRegistry([stop], middleware=[middleware(provider)]))
    with pytest.raises(GraphInterrupt):
        tool.invoke({"pause": True})
    tool.invoke({"pause": False})
    paused, failed = exporter.get_finished_spans()
    assert (paused.status.status_code, paused.attributes["aitools.call.held"]) == (
        StatusCode.UNSET,
        True,
    )
    assert failed.attributes["error.type"] == "ToolException" and "s3cret" not in failed.to_json()
