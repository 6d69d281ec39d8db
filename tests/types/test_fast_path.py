"""What should be fast is, its bugs show, and it runs the user's code once."""

import enum
import json
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from ipaddress import IPv4Address
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, NotRequired
from uuid import UUID

import attrs
import msgspec
import pydantic
import pytest
from typing_extensions import TypedDict

from aitools import ArgumentError
from aitools._plan.reader import ArgumentReader
from aitools._types.records import Record
from aitools._types.scalars import String
from tests.support import NO_DEFAULT, received, received_from, tool_of


class Side(enum.Enum):
    PORT = "port"


class Digit(enum.StrEnum):
    ONE = "1"


@dataclass
class Boat:
    length: int
    tender: "Boat | None" = None


@dataclass
class Buoy:
    depth: float
    lit: bool = False


@attrs.define
class Rope:
    metres: int


class Flag(msgspec.Struct, tag=True):
    colour: str


class Point(NamedTuple):
    x: int
    y: int = 0


class Note(TypedDict):
    text: str
    page: NotRequired[int]


class Title(TypedDict):
    size: int
    page: NotRequired[int]
    text: str


class Line(pydantic.BaseModel):
    sku: str = pydantic.Field(pattern="^[A-Z]")
    price: Decimal = pydantic.Field(gt=0)
    count: int = 1


class Order(pydantic.BaseModel):
    lines: list[Line]
    at: datetime | None = None
    note: Note | None = None


FAST = [
    (str, "å"),
    (int | None, None),
    (float, 1),
    (Annotated[int, msgspec.Meta(ge=0)], 1),
    (Literal["a", "b"], "a"),
    (Side, "port"),
    (date, "2027-01-02"),
    (datetime, "2027-01-02T10:00:00.123456Z"),
    (UUID, str(UUID(int=1))),
    (Decimal, "1.10"),
    (Decimal, 1.5),
    (Path, "a"),
    (bytes, "YQ=="),
    (Any, {"a": [1, 2.5, None]}),
    (set[int], [1]),
    (tuple[int, str], [1, "a"]),
    (dict[int, list[float]], {"1": [1.5]}),
    (int | str | list[str], ["a"]),
    (float | tuple[float, float], [1, 2]),
    (Boat, {"length": 1, "tender": {"length": 2}}),
    (list[Buoy | Rope], [{"depth": 1}, {"metres": 2}]),
    (Flag, {"type": "Flag", "colour": "red"}),
    (Point, [1]),
    (Note | Title, {"size": 1, "page": 2, "text": "a"}),
    (list[Note], [{"text": "a"}]),
    (Order, {"lines": [{"sku": "A", "price": "1.10"}], "note": {"text": "a"}}),
    (list[Line], [{"sku": "A", "price": 2.5, "count": "2"}]),
    (int, "7"),
    (bool | None, "True"),
    (Annotated[float, msgspec.Meta(gt=0)], "0.5"),
    (list[Buoy], [{"depth": 1}, {"depth": "2.5", "lit": "true"}]),
    (dict[str, tuple[int, bool]], {"a": ["1", "false"]}),
]


@pytest.mark.parametrize(("annotation", "sent"), FAST)
def test_these_never_need_the_careful_reader(annotation, sent, monkeypatch):
    expected = tool_of({"x": (annotation, NO_DEFAULT)})[0]._plan.reader.carefully({"x": sent})[0]
    monkeypatch.setattr(ArgumentReader, "carefully", lambda *_: pytest.fail("read carefully"))
    assert repr(received(annotation, sent)) == repr(expected)
    assert received_from(annotation, json.dumps({"x": sent}).encode()) == expected


@pytest.mark.parametrize(
    ("others", "sent"), [(str, "a"), (Any, [1]), (int, "1"), (Note, {"text": ""})]
)
def test_nor_do_extra_keys(others, sent, monkeypatch):
    monkeypatch.setattr(ArgumentReader, "carefully", lambda *_: pytest.fail("read carefully"))
    tool, runs = tool_of({"n": (int, 3)}, others=others)
    arguments = {"*": sent, "n": None, "more": sent}
    tool.invoke(arguments)
    tool.invoke(json.dumps(arguments))
    expected = 1 if others is int else sent
    assert runs == [{"n": 3, "*": expected, "more": expected}] * 2
    assert arguments == {"*": sent, "n": None, "more": sent}


def test_a_bug_in_generated_code_is_not_hidden(monkeypatch):
    monkeypatch.setattr(String, "build", lambda self, value, source: "no_such_name")
    with pytest.raises(NameError):
        received(str, "a")


def test_a_subclass_of_str_does_not_slip_through_as_a_number():
    assert repr(received_from(int, {"x": Digit.ONE})) == "1"
    assert repr(received_from(list[int], {"x": [Digit.ONE]})) == "[1]"


def test_one_bad_item_leaves_the_others_on_the_fast_path(monkeypatch):
    read_carefully = []
    accept = Record.accept

    def watched(self, value, reading):
        read_carefully.append(value)
        return accept(self, value, reading)

    monkeypatch.setattr(Record, "accept", watched)
    sent = [{"depth": 1.5}] * 500 + [{"Depth": 2}] + [{"depth": 1.5}] * 499
    assert received(list[Buoy], sent) == [Buoy(1.5)] * 500 + [Buoy(2)] + [Buoy(1.5)] * 499
    assert read_carefully == [{"Depth": 2}] * 2  # from text and from a dict


class Open(pydantic.BaseModel, extra="allow"):
    n: int


@pytest.mark.parametrize(
    ("annotation", "sent"),
    [
        (list[int], ["1"]),
        (Decimal, 1.5),
        (Decimal | list[int], "1.10"),
        (IPv4Address | str, "localhost"),
        (Open | Buoy, {"n": 1, "other": 2}),
        (Annotated[Decimal, pydantic.BeforeValidator(str)], "1.10"),
        (datetime, "2027-01-02T10:00:00.1234567"),
        (Buoy, {"Depth": 1}),
    ],
)
def test_a_constructor_runs_once_whatever_the_other_argument_needs(annotation, sent):
    built = []

    @dataclass
    class Counted:
        n: int

        def __post_init__(self):
            built.append(self.n)

    tool, _ = tool_of({"first": (Counted, NO_DEFAULT), "second": (annotation, NO_DEFAULT)})
    tool.invoke({"first": {"n": 1}, "second": sent})
    tool.invoke(json.dumps({"first": {"n": 2}, "second": sent}))
    assert built == [1, 2]


@pytest.mark.parametrize("sent", [{"sku": "a", "price": "1"}, {"sku": "A", "price": "0"}])
def test_constraints_left_to_pydantic_still_hold(sent):
    for annotation, value in [(Line, sent), (list[Line], [sent]), (Order, {"lines": [sent]})]:
        with pytest.raises(ArgumentError, match="expected"):
            received(annotation, value)
