"""The quick encoder takes the usual results, and writes what the careful one does."""

import collections
import enum
import random
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple, get_args, get_origin, get_type_hints
from uuid import UUID

import attrs
import msgspec
import pydantic
import pytest
from typing_extensions import TypedDict

from aitools import DataContent, ResultError, ToolResult, WithArtifact
from tests.results.helpers import CALL, quickly, writer_for


class Colour(enum.Enum):
    RED = "red"


@dataclass
class Item:
    name: str
    tags: list[str]
    details: dict[str, Any]
    colour: Colour | None = None
    _token: str = "secret"


@dataclass
class StoredItem(Item):
    cost: int = 0


class Wrapped(enum.Enum):
    ITEM = Item("a", [], {})


@attrs.define
class Order:
    items: list[Item]
    on: date


class Event(msgspec.Struct, tag=True, rename="camel", gc=False):
    the_order: Order | None
    data: Any


class Sparse(msgspec.Struct, omit_defaults=True):
    name: str = ""
    items: list[Item] = []


class Point(NamedTuple):
    x: float
    item: Item


class Contact(pydantic.BaseModel):
    name: str = pydantic.Field(serialization_alias="Name")
    password: str = pydantic.Field(exclude=True)
    item: Item | None

    @pydantic.computed_field
    def initial(self) -> str:
        return "A"


class Link(pydantic.BaseModel):
    name: str
    url: pydantic.HttpUrl
    item: Item | None

    @pydantic.field_serializer("name")
    def shout(self, name):
        return name.upper() if isinstance(name, str) else None


class Reply(TypedDict):
    contact: Contact
    count: int


@dataclass
class Tree:
    label: str
    children: list["Tree"] = field(default_factory=list)


ITEM = Item("kettle", ["a"], {"n": [1]}, Colour.RED)
CONTACT = Contact(name="ann", password="hunter2", item=ITEM)
LINK = Link(name="home", url="https://example.com", item=ITEM)
ROW = {"id": UUID(int=1), "on": date(2025, 1, 2), "total": Decimal("1.10"), "colour": Colour.RED}


@pytest.mark.parametrize(
    ("declared", "value"),
    [
        (str, "港" * 1000),
        (None, None),
        (int, 1),
        (date, date(2025, 1, 2)),
        (dict, {"a": 1, "b": "c"}),
        (dict, {"a": [1.5], "b": {"c": [{"d": None}] * 40}, "rows": [(1, "a")] * 40}),
        (dict, {str(n): [n] for n in range(40)}),
        (dict[int, str], {1: "a"}),
        (list[dict], [ROW] * 40),
        (list[Path], [Path("a")]),
        (Item, ITEM),
        (Item, StoredItem("a", [], {})),
        (Item | None, None),
        (list[Item], [ITEM, {"name": "a", "tags": [], "details": {}, "colour": None}]),
        (list[Item | Contact], [ITEM, CONTACT]),
        (dict[str, Item], {"a": ITEM}),
        (tuple[int, Item], (1, ITEM)),
        (Event, Event(Order([ITEM], date(2025, 1, 2)), ROW)),
        (Point, Point(1.0, ITEM)),
        (list[Contact], [CONTACT]),
        (list[Link], [LINK]),
        (Reply, {"contact": CONTACT, "count": 1}),
        (Tree, Tree("a", [Tree("b", [Tree("c")])])),
    ],
)
def test_the_usual_results_are_quick(declared, value):
    for writer in (writer_for(declared), writer_for(Any)):
        assert quickly(writer, value) == writer.write(value, CALL)


@dataclass
class Pending:
    name: str = "a"

    def __await__(self):
        yield


@dataclass
class Stream:
    name: str = "a"

    def __aiter__(self):
        return self


@dataclass
class Named:
    name: str


@pytest.mark.parametrize("declared", [Any, str, dict, Named, Pending, Stream, list[Named]])
def test_what_the_caller_must_deal_with_is_handed_on_unread(declared):
    items = iter([1])
    values = [Pending(), Stream(), WithArtifact(1, 2), ToolResult("1", "f", "ok", ""), items]
    assert [quickly(writer_for(declared), value) for value in values] == [None] * 5
    assert quickly(writer_for(declared), {"name": items}) is None
    assert list(items) == [1]


class Word(str):
    pass


LEAVES = [
    *("a", 'say "港"\n', "", 0, -7, 2**70, 1.5, 1e22, float("nan"), True, None, b"\xff"),
    *(date(2025, 1, 2), datetime(2025, 1, 2, 3, tzinfo=UTC), time(1, 2, 3, 4), timedelta(1, 2)),
    *(Decimal("1.10"), Decimal("NaN"), UUID(int=5), Colour.RED, Path("a"), Word("w")),
]
ODDITIES = [
    *("\ud800", object(), Wrapped.ITEM, msgspec.Raw(b"[1]"), msgspec.Raw(b"{"), msgspec.UNSET),
    *({2: 1, "2": 1}, {True: 1}, {1: 1, 2: 2}, {None: 1}, DataContent(b"a", "image/png")),
    *(range(2), {"a"}, collections.deque([ITEM]), collections.OrderedDict(a=ITEM)),
]
CLASSES = [Item, Order, Event, Sparse, Point, Contact, Link, Reply, Tree]


class Draw:
    """Annotations, and values that mostly fit them."""

    def __init__(self, seed):
        self.chance = random.Random(seed)

    def annotation(self, depth=2):
        inner = self.annotation(depth - 1) if depth else str
        cls = self.chance.choice(CLASSES)
        choices = [Any, dict, cls, cls, list[inner], dict[str, inner], tuple[int, inner]]
        return self.chance.choice([*choices, cls | inner, cls | None])

    def value(self, annotation, depth=4):
        chance, roll = self.chance, self.chance.random()
        if roll < 0.01:
            return chance.choice(ODDITIES)
        if roll < 0.04 or annotation is Any:
            annotation = chance.choice([str, str, self.annotation(1)])
        origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
        if depth == 0:
            return chance.choice(LEAVES)
        if origin is list:
            return [self.value(arguments[0], depth - 1) for _ in range(self.size(depth))]
        if origin is dict:
            member = arguments[1] if arguments else Any
            return {f"k{n}": self.value(member, depth - 1) for n in range(self.size(depth))}
        if origin is tuple:
            return tuple(self.value(each, depth - 1) for each in arguments)
        if origin in CLASSES:
            return self.instance(origin, depth)
        return self.value(chance.choice(arguments), depth) if arguments else chance.choice(LEAVES)

    def size(self, depth):
        return self.chance.choice([0, 1, 2, 3, 30 if depth < 3 else 1])

    def instance(self, cls, depth):
        is_model = issubclass(cls, pydantic.BaseModel)
        hints = get_type_hints(cls)
        names = cls.model_fields if is_model else hints
        fields = {name: self.value(hints[name], depth - 1) for name in names}
        if cls is Link:
            fields["url"] = LINK.url
        roll = self.chance.random()
        if roll < 0.15:
            return self.chance.choice([dict, SimpleNamespace])(**fields, more=1)
        if cls is Item and roll < 0.3:
            return StoredItem(**fields)
        return cls.model_construct(**fields) if is_model else cls(**fields)


@pytest.mark.parametrize("seed", range(4))
def test_the_two_encoders_agree(seed):
    draw, compared = Draw(seed), 0
    for _ in range(150):
        declared = draw.annotation()
        writer = writer_for(declared)
        for _ in range(5):
            value = draw.value(declared)
            quick = quickly(writer, value)
            if quick is None:
                continue
            compared += 1
            try:
                careful = writer.write(value, CALL)
            except ResultError as error:
                pytest.fail(f"only the quick encoder wrote {value!r}: {error}")
            assert (quick.text, quick.is_json) == (careful.text, careful.is_json), declared
    assert compared > 350, "too few values were quick for the comparison to mean much"


@dataclass
class Token(str):
    _raw: str = "secret"


class Hiding(msgspec.Struct, gc=False):
    _token: str = "secret"


def table(rows):
    return [
        {
            "id": n,
            "user": {"id": n, "name": "a"},
            "tags": [{"t": "x"}],
            "a": 1.5,
            "b": None,
            "c": "",
        }
        for n in range(rows)
    ]


@pytest.mark.parametrize(
    "odd", [*ODDITIES, *LEAVES, Token(), Hiding(), ITEM, [[ITEM]], Decimal("sNaN")]
)
def test_no_cell_of_a_large_table_escapes_the_look(odd):
    places = [
        lambda row: row.update(id=odd),
        lambda row: row.update(user=odd),
        lambda row: row["user"].update(name=odd),
        lambda row: row["tags"].append(odd),
        lambda row: row["tags"][0].update(t=odd),
    ]
    for place in places:
        for at in (0, 17, 59):
            writer, rows = writer_for(Any), table(60)
            assert quickly(writer, rows) == writer.write(rows, CALL)
            place(rows[at])
            quick = quickly(writer, rows)
            assert quick is None or quick == writer.write(rows, CALL)
