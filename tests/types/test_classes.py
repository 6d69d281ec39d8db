import collections
import dataclasses
import enum
import ipaddress
import re
import uuid
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import InitVar, dataclass, field
from datetime import date, timedelta
from pathlib import Path
from types import MappingProxyType
from typing import (
    Any,
    Final,
    Generic,
    Literal,
    NamedTuple,
    NewType,
    NotRequired,
    Optional,
    Self,
    TypeVar,
)

import attrs
import msgspec
import numpy as np
import numpy.typing as npt
import pytest
from typing_extensions import ReadOnly, TypeAliasType, TypedDict

from aitools import (
    ArgumentError,
    CallOptions,
    CancellationToken,
    DefinitionError,
    SerializerOptions,
    ToolCall,
    ToolRegistry,
)
from tests.support import NO_DEFAULT, received, received_from, refused, schema_of, tool_of

T = TypeVar("T")
Tree = TypeAliasType("Tree", "int | list[Tree]")
Pair = TypeAliasType("Pair", tuple[T, T], type_params=(T,))


@dataclass
class Box(Generic[T]):
    item: T


@dataclass
class DateBox(Box[date]):
    pass


class Point(NamedTuple):
    x: int
    on: date | None = None


class Crew(TypedDict):
    names: ReadOnly[list[str]]
    home: NotRequired[Point]


class Ship(msgspec.Struct, rename="camel", kw_only=True):
    top_speed: int = 1
    crew: list[Crew] = []
    sister: "Ship | None" = None


class Row(msgspec.Struct, array_like=True, tag="row"):
    a: int
    b: int = 2


@attrs.define
class Sail:
    _area: int = attrs.field(converter=abs, validator=attrs.validators.lt(100))
    tags: list[str] = attrs.Factory(list)
    double: int = attrs.Factory(lambda self: self._area * 2, takes_self=True)


class Mixed(enum.Enum):
    A = 1
    B = "b"
    C = (1, 2)
    D = None


class Access(enum.Flag):
    READ = 1
    WRITE = 2


class Slug(str):
    pass


@pytest.mark.parametrize(
    ("annotation", "sent", "expected"),
    [
        (Box[Path], {"item": "a/b"}, Box(Path("a/b"))),
        (Box[Box[int]], {"item": {"item": 1}}, Box(Box(1))),
        (DateBox, {"item": "2025-01-02"}, DateBox(date(2025, 1, 2))),
        (Point, [1, "2025-01-02"], Point(1, date(2025, 1, 2))),
        (Point, {"x": 1}, Point(1)),
        (Row, ["row", 1], Row(1)),
        (
            Ship,
            {"topSpeed": 2, "sister": {"crew": [{"names": [], "home": [1]}]}},
            Ship(top_speed=2, sister=Ship(crew=[{"names": [], "home": Point(1)}])),
        ),
        (Sail, {"area": -3}, Sail(3, [], 6)),
        (Tree, [1, [2, []]], [1, [2, []]]),
        (Pair[Path], ["a", "b"], (Path("a"), Path("b"))),
        (NewType("Id", int), 3, 3),
        (Mixed, [1, 2], Mixed.C),
        (Mixed, None, Mixed.D),
        (Literal[0.5, True, 1, None], True, True),
        (Literal[0.5, True, 1, None], 1, 1),
        (Access, 3, Access.READ | Access.WRITE),
        (uuid.UUID, str(uuid.UUID(int=1)), uuid.UUID(int=1)),
        (timedelta, "PT90S", timedelta(seconds=90)),
        (timedelta, "P2W", timedelta(14)),
        (ipaddress.IPv4Address, "192.0.2.1", ipaddress.IPv4Address("192.0.2.1")),
        (re.Pattern[str], "a+", re.compile("a+")),
        (bytes, "aGk=", b"hi"),
        (set[int], [1, 1], {1}),
        (frozenset[Point], [[1]], frozenset([Point(1)])),
        (tuple[int, Path], [1, "a"], (1, Path("a"))),
        (tuple[()], [], ()),
        (tuple, [1], (1,)),
        (Sequence[int], [1], [1]),
        (Iterable[int], ["1"], [1]),
        (collections.deque[int], [1], collections.deque([1])),
        (Mapping[int, str], {"1": "a"}, {1: "a"}),
        (dict[bool, Box[int]], {"true": {"item": 1}}, {True: Box(1)}),
        (dict[date, int], {"2025-01-02": 1}, {date(2025, 1, 2): 1}),
        (Slug, "a", Slug("a")),
        (np.uint8, 3, np.uint8(3)),
        (npt.NDArray[np.float32], [[1, 2]], np.array([[1, 2]], np.float32)),
        (NO_DEFAULT, {"a": [1.5]}, {"a": [1.5]}),
    ],
)
def test_signatures_that_work(annotation, sent, expected):
    value = received(annotation, sent)
    assert (type(value), repr(value)) == (type(expected), repr(expected))


@pytest.mark.parametrize(
    ("annotation", "sent", "says"),
    [
        (Sail, {"area": 100}, "must be < 100"),
        (Iterable[int], ["a"], "an integer"),
        (dict[int, str], {"a": "a"}, "a key that is an integer"),
        (dict[Path, int], {"a": 1, "./a": 2}, "distinct keys"),
        (ipaddress.IPv4Address, 5, "192.0.2.1"),
        (re.Pattern, "(", "a regular expression"),
        (np.uint8, 256, "at most 255"),
        (Point, [1, None, 3], "an array of [x, on]"),
    ],
)
def test_values_that_do_not_fit(annotation, sent, says):
    assert says in str(refused(annotation, sent))


def test_real_constructors_run_and_init_false_is_not_settable():
    @dataclass
    class Order:
        count: int
        price: InitVar[int]
        total: int = field(init=False)

        def __post_init__(self, price):
            if self.count < 1:
                raise ValueError("order at least one")
            self.total = self.count * price

    @dataclass(init=False)
    class Custom:
        cents: int

        def __init__(self, dollars: int):
            self.cents = dollars * 100

    assert received(Order, {"count": 2, "price": 3}).total == 6
    assert "x: order at least one" in str(refused(Order, {"count": 0, "price": 3}))
    assert "total: unknown key" in str(refused(Order, {"count": 1, "price": 1, "total": 0}))
    assert received(Custom, {"dollars": 2}).cents == 200


def test_a_bug_in_a_constructor_is_not_the_models_fault():
    @dataclass
    class Buggy:
        def __post_init__(self):
            raise KeyError("password")

    result = ToolRegistry([tool_of({"x": (Buggy, NO_DEFAULT)})[0]]).call("function", {"x": {}})
    assert result.status == "failed" and "password" not in result.text


def test_a_set_of_unhashable_things_is_refused_at_definition():
    with pytest.raises(DefinitionError, match="frozen"):
        schema_of(set[DateBox])


def test_live_objects_pass_as_they_are():
    box, child, thing = Box(1), DateBox(date.min), object()
    assert received_from(Box[int], {"x": box}) is box
    assert received_from(Any, {"x": thing}) is thing
    assert received_from(Path | str, {"x": (path := Path("a"))}) is path
    mixed = received_from(dict[str, list[Box]], {"x": {"k": (child, {"item": 2})}})["k"]
    assert mixed[0] is child and mixed[1] == Box(2)
    with pytest.raises(ArgumentError, match=r"x\[1\]"):
        received_from(list[Box], {"x": [box, 3]})


def test_raw_json_is_decoded_fragment_by_fragment():
    raw = msgspec.Raw
    assert received_from(Box[int], raw(b'{"x": {"item": 1}}')) == Box(1)
    assert received_from(list[Box[int]], {"x": [raw(b'{"item": 1}')]}) == [Box(1)]
    assert received_from(Any, {"x": {"a": [raw(b"1.5")]}}) == {"a": [1.5]}
    assert received_from(int | None, {"x": raw(b"null")}) is None
    for annotation in (int, Any, int | Box):
        with pytest.raises(ArgumentError):
            received_from(annotation, {"x": raw(b'1,"limit":99')})


def test_anything_else_makes_a_round_trip():
    other = dataclasses.make_dataclass("Other", ["item"])
    assert received_from(Box[str], {"x": other(date(2025, 1, 2))}) == Box("2025-01-02")
    assert received_from(list[int], {"x": range(2)}) == [0, 1]
    assert received_from(int, {"x": np.int64(3)}) == 3
    for annotation, value in [
        (Box[float | None], other(float("nan"))),
        (str, b"hi"),
        (str, object()),
    ]:
        with pytest.raises(ArgumentError):
            received_from(annotation, {"x": value})


@pytest.mark.parametrize("kind", [MappingProxyType, collections.UserDict, collections.OrderedDict])
def test_any_mapping_serves_and_its_unknown_keys_are_refused(kind):
    assert received_from(Box[int], kind({"x": kind({"item": 1})})) == Box(1)
    for arguments in (kind({"x": {"item": 1}, "y": 1}), {"x": kind({"item": 1, "y": 1})}):
        with pytest.raises(ArgumentError, match="unknown key"):
            received_from(Box[int], arguments)


def test_hooks_teach_it_a_class():
    options = SerializerOptions(
        dec_hook=lambda cls, value: cls(*value), schema_hook=lambda cls: {"type": "array"}
    )
    assert received(list[complex], [[1, 2]], serializer_options=options) == [1 + 2j]
    assert schema_of(complex, serializer_options=options) == {"type": "array"}
    assert refused(complex, ["a", "b"], serializer_options=options).faults[0].path == ("x",)


def test_a_generic_typed_dict_keeps_its_bases_variables():
    class Base(TypedDict, Generic[T]):
        v: T

    class Child(Base[str], Generic[T]):
        w: T

    assert received(Child[int], {"v": "1", "w": "1"}) == {"v": "1", "w": 1}


def test_self_final_and_names_in_a_class_body():
    @dataclass
    class Link:
        Mode = Literal["a"]
        mode: "Mode"
        n: "Final[int]"
        next: Optional[Self] = None

    assert received(Link, {"mode": "a", "n": 1, "next": {"mode": "A", "n": 2}}) == Link(
        "a", 1, Link("a", 2)
    )


def test_keys_that_mean_the_same_and_nan_in_any_are_refused_on_either_path():
    key = "abcdefab-0000-0000-0000-000000000000"
    assert "distinct" in str(refused(dict[uuid.UUID, int], {key: 1, key.upper(): 2}))
    assert "finite" in str(refused(dict, {"a": [float("nan")]}))


def test_generic_classes_are_told_apart_by_their_arguments_and_not_by_how_those_print():
    one, other = (dataclasses.make_dataclass("Item", [("n", kind)]) for kind in (int, str))

    @dataclasses.dataclass
    class Holder(Generic[T]):
        held: T

    sent = [{"held": [{"n": 1}]}, {"held": [{"n": "a"}]}]
    made = received(tuple[Holder[list[one]], Holder[list[other]]], sent)
    assert made == (Holder([one(1)]), Holder([other("a")]))


def test_an_array_has_the_declared_kind_of_element():
    assert received(npt.NDArray[np.integer], [1]).dtype == np.int64
    assert received(npt.NDArray[np.floating], [1]).dtype == np.float64
    assert refused(npt.NDArray[np.integer], [1.5]).faults[0].path == ("x", 0)
    assert refused(npt.NDArray[np.unsignedinteger], [-1]).faults[0].path == ("x", 0)
    for element in (np.datetime64, np.complex128):
        with pytest.raises(DefinitionError, match="cannot send"):
            schema_of(npt.NDArray[element])


@pytest.mark.parametrize("injected", [ToolCall, CallOptions, CancellationToken])
def test_an_injected_type_cannot_be_part_of_an_argument(injected):
    with pytest.raises(DefinitionError, match="whole parameter"):
        schema_of(list[injected])


@pytest.mark.parametrize("boundary", list(enum.FlagBoundary))
@pytest.mark.parametrize("base", [enum.Flag, enum.IntFlag])
def test_a_flag_takes_just_the_sums_of_its_members(base, boundary):
    class Style(base, boundary=boundary):
        BOLD = 1
        WIDE = 4
        BOTH = 5
        FRAMED = 24

    sums = {0, 1, 4, 5, 24, 25, 28, 29}
    for number in range(32):
        if number in sums:
            assert received(Style, number) is Style(number)
        else:
            assert "a sum of 1 (BOLD), 4 (WIDE), 24 (FRAMED)" in str(refused(Style, number))
