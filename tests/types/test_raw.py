from dataclasses import dataclass
from datetime import date
from typing import Annotated

import pytest
from msgspec import Raw

from aitools import AIFunction, ArgumentError, ToolCall, ToolRegistry
from tests.support import received, received_from, schema_of, tool_of


@pytest.mark.parametrize(
    "text",
    ['{"b":[1,null],"a":"é"}', '"7"', "null", "0.10000000000000000001", "[1.50,1e3]", "9" * 30],
)
def test_it_gets_any_json_with_every_digit(text):
    assert schema_of(Raw) == {}
    assert received_from(Raw, f'{{"x": {text}}}') == Raw(text)
    assert received_from(Raw, {"x": Raw(text)}) == Raw(text)


def test_inside_other_types():
    @dataclass
    class Event:
        payload: Raw

    assert bytes(received_from(list[Event], '{"x": [{"payload": [1, 2]}]}')[0].payload) == b"[1,2]"


@pytest.mark.parametrize("annotation", [Raw, Annotated[Raw, "Any JSON."]])
def test_null_is_none_where_none_is_allowed(annotation):
    assert received(annotation | None, None) is None


def test_a_live_value_is_written_as_json():
    assert received_from(Raw, {"x": [date(2025, 1, 31)]}) == Raw('["2025-01-31"]')


@pytest.mark.parametrize("value", [Raw("{oops"), float("nan"), object(), "\ud800"], ids=type)
def test_what_is_not_json_is_refused(value):
    with pytest.raises(ArgumentError, match="x"):
        received_from(Raw, {"x": value})


@pytest.mark.parametrize("text", ["1e999", "NaN", r'"\ud800"', r'{"\ud800": 1}'])
def test_a_fault_inside_text_is_refused_with_its_path(text):
    with pytest.raises(ArgumentError) as raised:
        received_from(Raw, f'{{"x": [0.5, {text}]}}')
    assert raised.value.faults[0].path[:2] == ("x", 1)


def test_it_is_shown_for_approval_and_resumed():
    tool, runs = tool_of({"x": (Raw, None)}, requires_approval=True)
    registry = ToolRegistry([tool])
    held = registry.call(tool.name, '{"x": {"price": 1.50}}').held_call
    assert held.arguments == {"x": {"price": 1.5}}
    registry.dispatch([ToolCall.from_json(held.to_json())], approve=lambda call: True)
    assert runs == [{"x": Raw('{"price":1.50}')}]


def test_it_can_be_returned():
    def echo(value: Raw) -> Raw:
        return value

    assert AIFunction(echo).invoke({"value": {"a": [1]}}) == {"a": [1]}
