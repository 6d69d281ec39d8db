"""Artifacts, and the stored form of a result."""

from dataclasses import dataclass

import pytest

from aitools import (
    AIFunction,
    DataContent,
    ToolCall,
    ToolError,
    ToolRegistry,
    ToolResult,
    UriContent,
    WithArtifact,
)
from aitools._cli.check import provider
from aitools._core.listing_options import PROVIDERS
from tests.results.helpers import result_of, tool_returning
from tests.support import ROOT

PNG = b"\x89PNG\r\n\x1a\n"


def greet() -> str:
    return "Hei, 港"


def total() -> dict:
    return WithArtifact({"total": 2.5, "rows": [1]}, artifact=object())


def chart():
    link = UriContent("https://example.com/a.pdf", "application/pdf")
    return ["Sales.", DataContent(PNG, "image/png"), link]


def fail() -> None:
    raise ToolError("No such order.")


def refund(cents: int) -> int:
    return cents


TOOLS = ToolRegistry([greet, total, chart, fail, AIFunction(refund, requires_approval=True)])


def fresh_results():
    calls = [ToolCall(f"call_{name}", name, "{}") for name in ("greet", "total", "chart", "fail")]
    return TOOLS.dispatch([*calls, ToolCall("call_refund", "refund", '{"cents": 500}')])


def test_results_that_an_earlier_release_stored_still_open():
    lines = (ROOT / "tests/fixtures/tool_results.jsonl").read_text("utf-8").splitlines()
    text, data, media, error, held = map(ToolResult.from_json, lines)
    assert (text.call_id, text.name, text.value) == ("call_greet", "greet", "Hei, 港")
    assert data.value == {"total": 2.5, "rows": [1]}
    assert media.content == fresh_results()[2].content
    assert (error.status, error.text, error.value) == ("failed", "No such order.", None)
    assert held.status == "needs_approval"
    assert TOOLS.dispatch([held.held_call], approve=lambda call: True)[0].value == 500


@pytest.mark.parametrize("name", PROVIDERS)
def test_a_provider_gets_the_same_messages_from_restored_results(name):
    results = fresh_results()
    restored = [ToolResult.from_json(result.to_json()) for result in results]
    assert restored == results
    assert provider(name).messages(restored) == provider(name).messages(results)
    assert all(each.exception is None and each.artifact is None for each in restored)


@pytest.mark.parametrize("text", ["", "[]", '{"name": "f"}'])
def test_other_text_is_not_a_stored_result(text):
    with pytest.raises(ValueError):
        ToolResult.from_json(text)


@dataclass
class Summary:
    rows: int


@pytest.mark.parametrize("declared", [Summary, WithArtifact[Summary]])
def test_an_artifact_is_for_the_application_alone(declared):
    table = ["private"]
    pair = WithArtifact({"rows": 1, "more": 2}, table)
    result = result_of(pair, declared)
    assert result.artifact is table and result.text == '{"rows":1}'
    assert "private" not in result.to_json()
    assert tool_returning(pair, declared).invoke() == {"rows": 1}


def test_an_artifact_inside_a_result_is_not_sent():
    assert result_of([WithArtifact(1, "private")]).text == "[1]"
