import enum
import json
from dataclasses import dataclass, make_dataclass
from datetime import date, datetime
from decimal import Decimal
from ipaddress import IPv4Address
from typing import Literal, Union
from uuid import UUID

import msgspec
import pytest

from aitools import DefinitionError, SerializerOptions
from tests.support import output_of, received, refused


@dataclass
class Crate:
    width: int = 1


@dataclass
class Barrel:
    litres: int = 2
    oak: bool = False


@dataclass
class Cat:
    kind: Literal["cat"]
    age: int


@dataclass
class Dog:
    kind: Literal["dog"]
    age: int


class Get(msgspec.Struct, tag=True):
    key: str


class Put(msgspec.Struct, tag=True):
    key: str


@dataclass
class Add:
    inner: "Add | Mul | int"
    op: Literal["add"]


@dataclass
class Mul:
    inner: "Add | Mul | int"
    op: Literal["mul"]


class Mode(enum.Flag):
    READ = 1
    WRITE = 2


@pytest.mark.parametrize(
    ("members", "sent", "expected"),
    [
        ((Crate, Barrel), {"litres": 5}, Barrel(5)),
        ((Crate, Barrel), {"Litres": "5"}, Barrel(5)),
        ((Crate, Barrel), '{"width": 5}', Crate(5)),
        ((Crate, dict[str, int]), {"width": 5}, Crate(5)),
        ((Crate, dict[str, int]), {"Width": 5}, {"Width": 5}),
        ((Cat, Dog), {"kind": "dog", "age": 1}, Dog("dog", 1)),
        ((Cat, Dog), {"kind": "DOG", "age": "1"}, Dog("dog", 1)),
        ((Get, Put), {"type": "Put", "key": "k"}, Put("k")),
        ((date, datetime), "2025-01-02", date(2025, 1, 2)),
        ((date, datetime), "2025-01-02 10:00", datetime(2025, 1, 2, 10)),
        ((UUID, str), str(UUID(int=1)), UUID(int=1)),
        ((UUID, str), "abc", "abc"),
        ((str, list[str]), ["a"], ["a"]),
        ((str, int), "7", "7"),
        ((str, bytes), "abcd", "abcd"),
        ((float, Mode), 1, Mode.READ),
        ((float, Mode), 9, 9.0),
        ((IPv4Address, str), "localhost", "localhost"),
        ((int, float), 7, 7),
        ((int, float), 7.0, 7.0),
        ((int, float), "7.0", 7.0),
        ((int, Decimal), "1.10", Decimal("1.10")),
        ((int, Literal["all"]), "ALL", "all"),
        ((list[int], list[float]), [1], [1]),
        ((list[Crate], list[Barrel]), [{"oak": True}], [Barrel(oak=True)]),
    ],
)
def test_the_member_that_fits_whatever_the_order(members, sent, expected):
    for order in (members, members[::-1]):
        assert repr(received(order[0] | order[1], sent)) == repr(expected)


def test_never_an_all_default_object_made_by_dropping_keys():
    ignore = SerializerOptions(unknown_keys="ignore")
    assert received(Crate | Barrel, {"oak": True, "z": 1}, serializer_options=ignore) == Barrel(
        oak=True
    )
    for options in (None, ignore):
        assert "litres" in str(refused(Crate | Barrel, {"height": 5}, serializer_options=options))


def test_the_faults_are_those_of_the_member_that_was_meant():
    assert refused(Crate | Barrel, {"litres": "x"}).faults[0].path == ("x", "litres")
    assert refused(Cat | Dog, {"kind": "dog", "age": "x"}).faults[0].path == ("x", "age")
    assert refused(Cat | Dog, {"kind": "eel", "age": 1}).faults[0].allowed == ("cat", "dog")
    assert refused(Get | Put, {"key": "k"}).faults[0].path == ("x", "type")


def test_a_repair_that_could_go_two_ways_is_refused():
    assert "two of them" in str(refused(Union[list[int], list[str]], [1, "2"]))


def test_nested_unions_do_not_take_exponential_time():
    def nest(leaf):
        for _ in range(90):
            leaf = {"inner": leaf, "op": "mul"}
        return leaf

    assert isinstance(received(Add | Mul, nest("1")), Mul)
    assert refused(Add | Mul, nest("x")).faults[0].path == ("x", *["inner"] * 90)


def test_nor_do_they_when_each_level_is_inside_a_string():
    sent = {"inner": "x", "op": "mul"}
    for _ in range(40):
        # Escapes that do not double with each level.
        text = json.dumps(sent) if isinstance(sent, dict) else sent
        escaped = text.replace("\\", "\\u005c").replace('"', "\\u0022")
        sent = f'{{"inner": "{escaped}", "op": "mul"}}'
    assert refused(Add | Mul, sent).faults[0].path == ("x", *["inner"] * 41)


def test_classes_that_no_value_could_tell_apart_are_refused():
    deposit, withdrawal = (make_dataclass(name, [("cents", int)]) for name in ("In", "Out"))
    with pytest.raises(DefinitionError, match="In and Out have the same fields"):
        received(deposit | withdrawal, {"cents": 1})


def test_a_tag_with_a_default_is_required_where_it_decides():
    cat, dog = (
        make_dataclass(kind, [("age", int), ("kind", Literal[kind], kind)])
        for kind in ("cat", "dog")
    )
    assert received(cat | dog, {"age": 1, "kind": "dog"}) == dog(1)
    assert refused(cat | dog, {"age": 1}).faults[0].path == ("x", "kind")
    assert received(cat | Barrel, {"age": 1}) == cat(1)


def test_a_constrained_member_beside_a_fixed_tuple_survives_garbage_collection():
    printed = output_of("""
        import gc
        from typing import Annotated
        from msgspec import Meta
        from tests.support import received

        short = Meta(max_length=3)
        for member, value in [
            (float, 1.5),
            (Annotated[int, Meta(ge=0)], 1),
            (Annotated[str, short], "a"),
            (Annotated[dict[str, int], short], {}),
            (Annotated[float, "Seconds."] | None, None),
        ]:
            union = member | tuple[float, float]
            # The quoted number takes the second pass, which has wire types of its own.
            print(received(union, value), received(tuple[list[union], int], [[[1, 2]], "1"])[0])
            gc.collect()
    """)
    assert printed.splitlines() == [f"{v} [(1.0, 2.0)]" for v in (1.5, 1, "a", {}, None)]
