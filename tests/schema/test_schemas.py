import enum
from collections.abc import Awaitable, Iterator
from dataclasses import dataclass, field, make_dataclass
from datetime import date, datetime, time
from typing import Any

import pydantic
import pytest
from jsonschema import validate

from aitools import AIFunction, DataContent, SchemaOptions
from tests.support import NO_DEFAULT, received, schema_of, tool_of


class Side(enum.Enum):
    PORT = "port"
    AFT = "aft"


@dataclass
class Boat:
    side: Side = Side.AFT
    built: date | None = None


@dataclass
class Tree:
    children: list["Tree"] = field(default_factory=list)


def returning(annotation, **options):
    def function(): ...

    if annotation is not NO_DEFAULT:
        function.__annotations__ = {"return": annotation}
    return AIFunction(function, **options).return_json_schema


def test_a_schema_is_inline_closed_and_untitled():
    assert schema_of(Boat) == {
        "type": "object",
        "properties": {
            "side": {"type": "string", "enum": ["port", "aft"], "default": "aft"},
            "built": {
                "anyOf": [{"type": "string", "format": "date"}, {"type": "null"}],
                "default": None,
            },
        },
        "required": [],
        "additionalProperties": False,
    }
    assert [schema_of(cls)["format"] for cls in (datetime, time)] == ["date-time", "time"]
    assert schema_of(list) == {"type": "array", "items": {}}


def test_only_recursion_makes_references():
    schema = tool_of({"a": (Tree, NO_DEFAULT), "b": (Boat, NO_DEFAULT)})[0].json_schema
    assert list(schema["$defs"]) == ["Tree"]
    validate({"a": {"children": [{}]}, "b": {}}, schema)
    assert returning(Tree)["type"] == "object"


def test_classes_of_one_name_stay_apart():
    one, other = make_dataclass("Same", [("a", int)]), make_dataclass("Same", [("b", int)])
    assert received(tuple[list[one], list[other]], [[{"a": 1}], [{"b": 2}]]) == (
        [one(1)],
        [other(2)],
    )


def test_the_return_schema_comes_from_the_declared_type():
    assert returning(None) is returning(NO_DEFAULT) is returning(list[DataContent]) is None
    assert returning(int, exclude_result_schema=True) is None
    assert returning(Awaitable[int]) == {"type": "integer"}
    assert returning(Iterator[int]) == {"type": "array", "items": {"type": "integer"}}
    assert returning(Any) == returning(type(print)) == {}


def test_a_pydantic_return_schema_is_what_pydantic_writes():
    class Inner(pydantic.BaseModel):
        title: str = pydantic.Field(serialization_alias="heading")

    class Outer(pydantic.BaseModel):
        inner: Inner
        secret: str = pydantic.Field(exclude=True)

    def function() -> list[Outer]:
        return [Outer(inner=Inner(title="t"), secret="s")]

    tool = AIFunction(function)
    assert "$" not in str(tool.return_json_schema)
    assert tool.invoke() == [{"inner": {"heading": "t"}}]
    validate(tool.invoke(), tool.return_json_schema)


def test_options_govern_both_schemas():
    options = SchemaOptions(
        include_schema_keyword=True,
        closed_objects=False,
        require_all_properties=True,
        use_nullable_keyword=True,
        move_defaults_to_description=True,
        transform=lambda node: node | {"x-seen": True},
    )
    for schema in (
        schema_of(Boat, schema_options=options),
        returning(Boat, schema_options=options),
    ):
        assert schema["required"] == ["side", "built"]
        assert "additionalProperties" not in schema
        assert (
            schema["properties"]["built"].items()
            >= {"type": "string", "nullable": True, "x-seen": True}.items()
        )
    assert schema_of(int, 3, schema_options=options)["description"] == "default: 3"
    assert "2020-12" in returning(int, schema_options=options)["$schema"]


def test_an_open_schema_accepts_what_it_allows():
    assert (
        received(Boat, {"other": 1}, schema_options=SchemaOptions(closed_objects=False)) == Boat()
    )


@pytest.mark.parametrize(
    ("annotation", "default", "shown"),
    [
        (Boat, Boat(), {"side": "aft", "built": None}),
        (date, date(2025, 1, 2), "2025-01-02"),
        (tuple[int, ...], (1,), [1]),
    ],
)
def test_defaults_are_real_json(annotation, default, shown):
    assert schema_of(annotation, default)["default"] == shown
