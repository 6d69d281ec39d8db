"""The functions that are timed, and what is sent to them."""

import json
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from functools import cache
from typing import Any, Literal

import msgspec
from typing_extensions import TypedDict

try:
    from pydantic import BaseModel
except ImportError:
    BaseModel = None


@dataclass
class Item:
    sku: str
    count: int
    price: float
    gift: bool = False


@dataclass
class Place:
    city: str
    postcode: str


@dataclass
class Customer:
    name: str
    home: Place


@dataclass
class Order:
    customer: Customer
    items: list[Item]


class ItemDict(TypedDict):
    sku: str
    count: int
    price: float
    gift: bool


class ItemStruct(msgspec.Struct):
    sku: str
    count: int
    price: float
    gift: bool = False


class ItemModel(BaseModel or object):
    sku: str
    count: int
    price: float
    gift: bool = False


@dataclass
class Crate:
    width: int
    height: int


@dataclass
class Barrel:
    litres: float
    oak: bool = False


@dataclass
class Tree:
    label: str
    children: "list[Tree]" = field(default_factory=list)


def forecast(city: str, days: int = 1, metric: bool = True) -> dict:
    """Get the weather forecast.

    Args:
        city: Name of the city.
        days: How many days ahead.
        metric: Whether to use degrees Celsius.
    """
    return {"city": city, "days": days, "metric": metric}


def place_order(order: Order) -> int:
    """Place an order."""
    return len(order.items)


def dataclasses_in(items: list[Item]) -> int:
    """Count."""
    return len(items)


def dataclasses_out(count: int) -> list[Item]:
    """List."""
    return stock(Item, count)


def rows_out(count: int) -> list[dict]:
    """List."""
    return stock(dict, count)


def models_out(count: int) -> list[ItemModel]:
    """List."""
    return stock(ItemModel, count)


def typed_dicts(items: list[ItemDict]) -> int:
    """Count."""
    return len(items)


def structs(items: list[ItemStruct]) -> int:
    """Count."""
    return len(items)


def one_model(item: ItemModel, note: str = "") -> int:
    """Count."""
    return item.count


def models(items: list[ItemModel]) -> int:
    """Count."""
    return len(items)


def unions(cargo: list[Crate | Barrel]) -> int:
    """Count."""
    return len(cargo)


def floats(values: list[float]) -> float:
    """Pick."""
    return values[-1]


def decimals(values: list[Decimal]) -> Decimal:
    """Pick."""
    return values[-1]


def booking(day: date, cabin: Literal["inside", "sea view"], guests: int | None = None) -> int:
    """Book."""
    return day.day


def long_string(text: str) -> int:
    """Count."""
    return len(text)


def free_form(data: dict[str, Any]) -> int:
    """Count."""
    return len(data)


def recursive(tree: Tree) -> int:
    """Count."""
    return len(tree.children)


def wide(
    p0: int,
    p1: str,
    p2: float,
    p3: bool,
    p4: int,
    p5: str,
    p6: float,
    p7: bool,
    p8: int,
    p9: str,
    p10: float,
    p11: bool,
    p12: int,
    p13: str,
    p14: float,
    p15: bool,
    p16: int,
    p17: str,
    p18: float,
    p19: bool,
    p20: int,
    p21: str,
    p22: float,
    p23: bool,
    p24: int,
    p25: str,
    p26: float,
    p27: bool,
    p28: int,
    p29: str,
) -> int:
    """Pick."""
    return p28


def items(count: int) -> list[dict[str, Any]]:
    return [
        {"sku": f"SKU-{n}", "count": n, "price": n * 1.25, "gift": n % 2 == 0} for n in range(count)
    ]


@cache
def stock(cls: type, count: int) -> list[Any]:
    return [cls(**item) for item in items(count)]


def _cargo(count: int) -> list[dict[str, Any]]:
    return [{"width": n, "height": 2} if n % 2 else {"litres": 1.5} for n in range(count)]


def _tree(depth: int) -> dict[str, Any]:
    return {"label": "node", "children": [_tree(depth - 1)] * 3 if depth else []}


SMALL = json.dumps({"city": "Oslo", "days": 3, "metric": False})
_CUSTOMER = {"name": "Ann", "home": {"city": "Oslo", "postcode": "0150"}}

CORE = {
    "three scalar arguments": (forecast, json.loads(SMALL)),
    "five nested dataclasses": (place_order, {"order": {"customer": _CUSTOMER, "items": items(2)}}),
    "1,000 dataclasses in": (dataclasses_in, {"items": items(1000)}),
    "1,000 dataclasses out": (dataclasses_out, {"count": 1000}),
}
SHAPES = {
    "a date, a Literal, an optional": (
        booking,
        {"day": "2025-01-31", "cabin": "inside", "guests": 2},
    ),
    "30 parameters": (wide, {f"p{n}": [n, "text", n / 4, True][n % 4] for n in range(30)}),
    "3 TypedDicts": (typed_dicts, {"items": items(3)}),
    "1,000 TypedDicts": (typed_dicts, {"items": items(1000)}),
    "1,000 Structs": (structs, {"items": items(1000)}),
    "2 of an untagged union": (unions, {"cargo": _cargo(2)}),
    "1,000 of an untagged union": (unions, {"cargo": _cargo(1000)}),
    "1,000 floats": (floats, {"values": [n / 7 for n in range(1000)]}),
    "1,000 Decimals": (decimals, {"values": [f"{n}.10" for n in range(1000)]}),
    "a string of 100 kB": (long_string, {"text": "A line of text.\n" * 6250}),
    "a small free-form dict": (free_form, {"data": {"a": 1, "b": ["x", "y"], "c": {"d": None}}}),
    "a recursive tree of 121": (recursive, {"tree": _tree(4)}),
    "1,000 dicts out": (rows_out, {"count": 1000}),
    "a repaired call": (forecast, {"city": "Oslo", "days": "3", "metric": "false"}),
}
if BaseModel is not None:
    SHAPES |= {
        "a pydantic model": (one_model, {"item": items(1)[0]}),
        "1,000 pydantic models in": (models, {"items": items(1000)}),
        "1,000 pydantic models out": (models_out, {"count": 1000}),
    }
