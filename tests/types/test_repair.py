import enum
import json
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Annotated, Any, Literal, TypedDict

import msgspec
import pydantic
import pytest

from aitools import AIFunction, ArgumentError, FromContext, SerializerOptions, ToolRegistry
from tests.support import NO_DEFAULT, received, received_from, refused, tool_of


@dataclass
class Boat:
    length: int
    home_port: str = "Oslo"


class Side(enum.Enum):
    PORT = "port"
    AFT = "aft"


class Level(enum.IntEnum):
    LOW = 1


ACCEPTED = [
    (Boat, '{"length": 9}', Boat(9)),
    (Boat, {"Length": "9", "homePort": None}, Boat(9)),
    (list[int], "[1, 2]", [1, 2]),
    (dict[str, list[bool]], '{"a": "[\\"True\\"]"}', {"a": [True]}),
    (str | None, "[1, 2]", "[1, 2]"),
    (str | None, "null", "null"),
    (str | list[str], '["a"]', '["a"]'),
    (Any, "0451", "0451"),
    (int, "7", 7),
    (int, 7.0, 7),
    (int, "7.0", 7),
    (int, "9007199254740993", 9007199254740993),
    (int | None, "null", None),
    (float, "1.5", 1.5),
    (bool, "true", True),
    (bool, "False", False),
    (str, 94103, "94103"),
    (Literal["port", "aft"], "AFT", "aft"),
    (Side, "Aft", Side.AFT),
    (Level, "1", Level.LOW),
    (Level, "low", Level.LOW),
    (Literal["1", "2"], 2, "2"),
    (datetime, "2027-01-02", datetime(2027, 1, 2)),
    (datetime, "2027-01-02 10:00", datetime(2027, 1, 2, 10)),
    (time, "10:00", time(10)),
    (Decimal, "1.10", Decimal("1.10")),
]

REFUSED = [
    (int, 4.5, "an integer"),
    (int, True, "an integer"),
    (int, 9007199254740993.0, "an integer"),
    (int, "1,000", "an integer"),
    (int, "", "an integer"),
    (int, None, "an integer"),
    (bool, 1, "a boolean"),
    (bool, "yes", "a boolean"),
    (str, 1.1, "a string"),
    (str, True, "a string"),
    (float, "nan", "a finite number"),
    (float, "Infinity", "a finite number"),
    (float, float("nan"), "a finite number"),
    (float, 10**400, "a finite number"),
    (Decimal, "NaN", "a finite number"),
    (Decimal, float("inf"), "a finite number"),
    (date, "01/02/2027", "YYYY-MM-DD"),
    (date, 1700000000, "2025-01-31"),
    (datetime, 1700000000, "2025-01-31T14:30:00"),
    (datetime, "1701011200012", "ISO 8601"),
    (datetime, "2027-01-02+05:00", "ISO 8601"),
    (timedelta, 90, "P1DT2H"),
    (Side, "urgent", '"port", "aft"'),
    (Literal["ab", "AB"], "Ab", '"ab", "AB"'),
    (Level, True, "expected 1"),
    (list[str], "a, b", "an array"),
    (list[int], "[1, 2", "an array"),
    (tuple[int, int], [1], "exactly 2"),
    (Boat, {"length": 1, "homePort": "a", "HomePort": "b"}, "unknown key"),
    (Boat, {"length": 1, "Length": 2}, "unknown key"),
]


@pytest.mark.parametrize(("annotation", "sent", "expected"), ACCEPTED)
def test_what_has_one_meaning_is_accepted_at_any_depth(annotation, sent, expected):
    assert repr(received(annotation, sent)) == repr(expected)
    assert repr(received(dict[str, list[annotation]], {"k": [sent]})) == repr({"k": [expected]})


@pytest.mark.parametrize(("annotation", "sent", "says"), REFUSED)
def test_the_rest_is_refused_with_its_path(annotation, sent, says):
    assert says in str(refused(annotation, sent))
    error = refused(dict[str, list[annotation]], {"k": [sent]})
    assert error.faults[0].path[:3] == ("x", "k", 0)
    assert "x.k[0]" in str(error) and says in str(error)


def test_null_is_the_default_unless_none_fits():
    assert received(int, None, 3) == 3
    assert received(int, None, None) is None
    assert received(str | None, None, "loud") is None
    assert received(str | None, None) is None


@pytest.mark.parametrize("arguments", ["", " \n", "null", None, b"", {}, '"{}"'])
def test_nothing_means_no_arguments(arguments):
    assert AIFunction(lambda n=1: n).invoke(arguments) == 1


@pytest.mark.parametrize(
    "arguments",
    [
        json.dumps('{"x": "a\\nb"}'),
        '```json\n{"x": "a\\nb"}\n```',
        '{"x": "a\nb"}',
        '{"X": "a\\nb"}',
    ],
)
def test_the_whole_text_is_repaired(arguments):
    assert received_from(str, arguments) == received_from(str, arguments.encode()) == "a\nb"


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ('{"x": "Tern", "keep_da', "cut off"),
        ('{"x": 1', "cut off"),
        ('{"x": tru', "cut off"),
        ('{"x": {"a": 1}', "cut off"),
        ('{"x": 1}{"x": 2}', "one JSON object"),
        ("{'x': os.name}", "one JSON object"),
        ("[1]", "one JSON object"),
        ([1], "one JSON object"),
        (b'{"x": "\xff"}', "UTF-8"),
        ('{"x": [NaN]}', "finite"),
        ('{"x": 1e999}', "finite"),
        ('{"x": ' + "9" * 5000 + "}", "digits"),
    ],
    ids=range(12),
)
def test_broken_text_is_never_completed(arguments, says):
    with pytest.raises(ArgumentError, match=says):
        received_from(Any, arguments)


class Money(pydantic.BaseModel):
    amount: Decimal


class Checked(pydantic.BaseModel):
    amount: Annotated[Decimal, pydantic.BeforeValidator(lambda value: value)]


@pytest.mark.parametrize("digits", ["12345678901234567.89", "1.10"])
@pytest.mark.parametrize("count", ["1", '"1"'])
@pytest.mark.parametrize("annotation", [Money, Money | Boat, Checked, dict[str, Decimal]])
def test_a_decimal_keeps_every_digit(annotation, digits, count):
    tool, runs = tool_of({"x": (annotation, NO_DEFAULT), "n": (int, 0)})
    tool.invoke(f'{{"x": {{"amount": {digits}}}, "n": {count}}}')
    assert str(dict(runs[0]["x"])["amount"]) == digits


class BoatDict(TypedDict):
    port: str


class BoatStruct(msgspec.Struct):
    port: str = ""


class BoatModel(pydantic.BaseModel):
    port: str = ""


@pytest.mark.parametrize("annotation", [BoatDict, BoatStruct, BoatModel])
def test_a_nested_unknown_key_names_the_valid_and_the_nearest(annotation):
    error = refused(list[annotation], [{"prot": "Oslo"}])
    fault = error.faults[0]
    assert (fault.kind, fault.path, fault.allowed, fault.nearest) == (
        "unknown",
        ("x", 0, "prot"),
        ("port",),
        "port",
    )
    assert annotation.__name__ not in str(error)


def test_a_synonym_gets_the_missing_key_as_its_nearest():
    assert refused(BoatDict, {"harbour": "Oslo"}).faults[0].nearest == "port"


def test_every_fault_is_told_at_once():
    tool, _ = tool_of({"a": (int, NO_DEFAULT), "b": (Side, NO_DEFAULT), "c": (Boat, NO_DEFAULT)})
    with pytest.raises(ArgumentError) as caught:
        tool.invoke({"a": "x", "b": "up", "c": {}})
    assert [fault.path for fault in caught.value.faults] == [("a",), ("b",), ("c", "length")]
    assert caught.value.faults[1].allowed == ("port", "aft")


def test_an_injected_name_is_as_unknown_as_any_other():
    def function(n: int, user: Annotated[str, FromContext()]): ...

    registry = ToolRegistry([function])
    hidden, other = (registry.call("function", {"n": 1, key: 1}).text for key in ("user", "uxer"))
    assert hidden.replace("user", "uxer") == other


@pytest.mark.parametrize(
    ("annotation", "sent"),
    [
        (int, "x" * 10**6),
        (list[int], ["x"] * 10**5),
        (Boat, {f"{'k' * 999}{n}": 1 for n in range(2000)}),
        (dict[str, list[Boat]], {f"k{n}": [{"a": 1}] * 50 for n in range(50)}),
        (Literal[tuple(f"value{n}" for n in range(2000))], "\ud800"),
    ],
    ids=range(5),
)
def test_messages_are_bounded(annotation, sent):
    assert len(str(refused(annotation, sent)).encode()) < 4000


def test_strict_turns_repair_off():
    strict = SerializerOptions(strict=True)
    for annotation, sent in [
        (int, "7"),
        (Side, "AFT"),
        (Boat, {"Length": 1}),
        (Boat, {"length": 1, "home_port": None}),
    ]:
        assert refused(annotation, sent, serializer_options=strict).faults


def test_ignore_drops_unknown_keys_but_still_repairs_their_spelling():
    ignore = SerializerOptions(unknown_keys="ignore")
    sent = {"length": 1, "homePort": "Bergen", "colour": "red"}
    assert received(Boat, sent, serializer_options=ignore) == Boat(1, "Bergen")
