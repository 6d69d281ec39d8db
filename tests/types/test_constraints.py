from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Annotated

import annotated_types as at
import pytest
from msgspec import Meta
from pydantic import Field, StrictInt

from aitools import DefinitionError
from tests.support import received, refused, schema_of, tool_of


@pytest.mark.parametrize(
    ("annotation", "good", "bad", "shown"),
    [
        (Annotated[int, Meta(ge=1)], 1, 0, "'minimum': 1"),
        (Annotated[int | None, Meta(lt=5)], None, 5, "'exclusiveMaximum': 5"),
        (Annotated[int, at.Interval(gt=0, le=2)] | None, 2, 3, "'maximum': 2"),
        (Annotated[int, at.Ge(0.5)], 1, 0, "'minimum': 0.5"),
        (Annotated[int, at.Le(10**30)], 10**30, 10**31, "'maximum'"),
        (Annotated[Annotated[int, at.Ge(5)], at.Ge(1)], 5, 2, "'minimum': 5"),
        (Annotated[int | float, at.Gt(0)], 0.5, 0, "'exclusiveMinimum': 0"),
        (Annotated[float, Field(gt=0)], 0.5, float("inf"), "'exclusiveMinimum': 0"),
        (Annotated[float, Meta(multiple_of=0.01)], 19.99, 19.995, "'multipleOf': 0.01"),
        (Annotated[str, Field(pattern="^a", max_length=2)], "ab", "ba", "'pattern': '^a'"),
        (Annotated[str, at.Predicate(str.islower)], "a", "A", "islower"),
        (Annotated[list[Path], at.Len(1, 2)], ["a"], [], "'minItems': 1"),
        (Annotated[set[int], at.MinLen(2)], [1, 2], [1, 1], "'minItems': 2"),
        (Annotated[dict[str, int], Meta(max_length=1)], {}, {"a": 1, "b": 1}, "'maxProperties': 1"),
        (dict[Annotated[str, Meta(max_length=1)], int], {"a": 1}, {"ab": 1}, "'maxLength': 1"),
        (Annotated[Decimal, Meta(ge=0.1), "Price."], "0.1", "0.09", "Price. (at least 0.1)"),
        (Annotated[Decimal, at.MultipleOf(Decimal("0.05"))], "1.10", "1e999999999", "of 0.05"),
        (Annotated[Decimal, Field(decimal_places=2)], "1.10", "1.105", "decimal_places: 2"),
        (Annotated[date, at.Ge(date(2025, 1, 1))], "2025-01-01", "2024-12-31", "2025-01-01"),
        (Annotated[datetime, Meta(tz=True)], "2025-01-01T00:00:00Z", "2025-01-01", "offset"),
        (StrictInt, 1, "1", "integer"),
    ],
)
def test_a_constraint_is_shown_and_enforced(annotation, good, bad, shown):
    received(annotation, good)
    assert refused(annotation, bad).faults[0].path[0] == "x"
    assert shown in str(schema_of(annotation))


def test_the_message_has_the_type_and_the_rule():
    assert "an integer (at least 1)" in str(refused(Annotated[int, Meta(ge=1)], "x"))
    assert received(Annotated[int, Meta(ge=1)], "1") == 1


def test_a_pydantic_field_can_be_the_default():
    tool, runs = tool_of(
        {
            "a": (int, Field(3, ge=1, description="How many.")),
            "b": (list[int], Field(default_factory=list)),
            "c": (str, Field(alias="from")),
        }
    )
    schema = tool.json_schema
    assert schema["required"] == ["from"]
    assert schema["properties"]["a"] == {
        "type": "integer",
        "minimum": 1,
        "description": "How many.",
        "default": 3,
    }
    tool.invoke({"from": "x"})
    assert runs == [{"a": 3, "b": [], "c": "x"}]


@pytest.mark.parametrize(
    "annotation",
    [
        Annotated[str, at.Gt(1)],
        Annotated[int, Meta(pattern="a")],
        Annotated[Path, at.MinLen(1)],
        Annotated[date, at.Ge(5)],
        Annotated[datetime, at.Timezone(UTC)],
        Annotated[str, Field(pattern="(")],
    ],
)
def test_a_constraint_that_cannot_be_enforced_is_refused_at_definition(annotation):
    with pytest.raises(DefinitionError, match="'x'"):
        tool_of({"x": (annotation, None)})
