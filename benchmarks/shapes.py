"""Types drawn at random, with values that fit them."""

import random
from collections.abc import Callable
from typing import Any, NamedTuple

_WORDS = ["order", "north", "kettle", "ferry", "invoice", "blue", "ticket", "winter", "quay", "ann"]
_FOREIGN_WORDS = ["Tromsø", "größe", "港", "🎉"]
_SCALAR_WEIGHTS = {
    "str": 10,
    "int": 6,
    "float": 2,
    "bool": 3,
    "Literal": 2,
    "Enum": 1,
    "date": 1,
    "datetime": 1,
    "Decimal": 1,
    "UUID": 0.5,
    "bounded int": 1,
}
_CLASS_HEADS = {
    "dataclass": "@dataclass\nclass {}:",
    "TypedDict": "class {}(TypedDict):",
    "model": "class {}(BaseModel):",
}
RECORD_KINDS = ["dict", *_CLASS_HEADS]
IMPORTS = """\
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from enum import Enum
from typing import Annotated, Any, Literal
from uuid import UUID

from pydantic import BaseModel, Field
from typing_extensions import TypedDict
"""


class Value(NamedTuple):
    sent: Any
    """As a model would send it."""
    source: str
    """As a tool would build it."""


class Shape(NamedTuple):
    annotation: str
    about: str
    draw_value: Callable[[], Value]


def _plain(value: Any) -> Value:
    return Value(value, repr(value))


def _parsed(constructor: str, text: str) -> Value:
    return Value(text, f"{constructor}({text!r})")


class Shapes:
    """Draws shapes, and keeps the source of the classes that they need."""

    def __init__(self, chance: random.Random) -> None:
        self.chance = chance
        self.classes: list[str] = []

    def size(self, largest: int) -> int:
        """From 1 to `largest`, as often under 10 as from 10 to 100."""
        return round(largest ** self.chance.random())

    def words(self, most: int) -> str:
        words = self.chance.choices(_WORDS, k=self.size(most))
        if self.chance.random() < 0.1:
            words.append(self.chance.choice(_FOREIGN_WORDS))
        return " ".join(words)

    def text(self, most_words: int) -> Shape:
        return Shape("str", "str", lambda: _plain(self.words(most_words)))

    def scalar(self) -> Shape:
        chance = self.chance
        [kind] = chance.choices(list(_SCALAR_WEIGHTS), list(_SCALAR_WEIGHTS.values()))
        if kind == "str":
            return self.text(12)
        if kind in ("Literal", "Enum"):
            return self._choice(kind)

        def day() -> str:
            return f"2025-{chance.randint(1, 12):02}-{chance.randint(1, 28):02}"

        values = {
            "int": lambda: _plain(self.size(1_000_000)),
            "bounded int": lambda: _plain(self.size(100)),
            "float": lambda: _plain(round(chance.uniform(-500, 500), 3)),
            "bool": lambda: _plain(chance.random() < 0.5),
            "date": lambda: _parsed("date.fromisoformat", day()),
            "datetime": lambda: _parsed("datetime.fromisoformat", f"{day()}T09:30:00Z"),
            "Decimal": lambda: _parsed("Decimal", f"{chance.uniform(0, 900):.2f}"),
            "UUID": lambda: _parsed("UUID", f"{chance.getrandbits(32):08x}{'-4a4a' * 4}00000000"),
        }
        annotation = "Annotated[int, Field(ge=1, le=100)]" if kind == "bounded int" else kind
        return Shape(annotation, kind, values[kind])

    def _choice(self, kind: str) -> Shape:
        choices = self.chance.sample(_WORDS, self.chance.randint(2, 5))
        if kind == "Literal":
            return Shape(f"Literal{choices}", kind, lambda: _plain(self.chance.choice(choices)))
        members = [f"{choice.upper()} = {choice!r}" for choice in choices]
        name = self._add_class("class {}(Enum):", members)
        return Shape(name, kind, lambda: _parsed(name, self.chance.choice(choices)))

    def _add_class(self, head: str, lines: list[str]) -> str:
        name = f"Class{len(self.classes)}"
        self.classes.append("\n    ".join([head.format(name), *lines]))
        return name

    def optional(self, shape: Shape) -> Shape:
        def draw_value() -> Value:
            return _plain(None) if self.chance.random() < 0.3 else shape.draw_value()

        return Shape(f"{shape.annotation} | None", shape.about, draw_value)

    def list_of(self, item: Shape, length: int) -> Shape:
        def draw_value() -> Value:
            items = [item.draw_value() for _ in range(length)]
            sources = ", ".join(value.source for value in items)
            return Value([value.sent for value in items], f"[{sources}]")

        return Shape(f"list[{item.annotation}]", f"{length} x {item.about}", draw_value)

    def record(self, kind: str, depth: int, items: Shape | None = None) -> Shape:
        """A class or a dict, with records up to `depth` levels below it, and perhaps `items`."""
        names = self.chance.sample(_WORDS, self.chance.randint(2, 7))
        fields = {name: self.member(kind, depth) for name in names}
        if items:
            fields["entries"] = items
        if kind == "dict":
            annotation, constructor = self.chance.choice(["dict", "dict[str, Any]"]), "dict"
        else:
            lines = [f"{name}: {shape.annotation}" for name, shape in fields.items()]
            annotation = constructor = self._add_class(_CLASS_HEADS[kind], lines)

        def draw_value() -> Value:
            values = {name: shape.draw_value() for name, shape in fields.items()}
            sent = {name: value.sent for name, value in values.items()}
            keywords = ", ".join(f"{name}={value.source}" for name, value in values.items())
            return Value(sent, f"{constructor}({keywords})")

        return Shape(annotation, f"{kind} of {items.about}" if items else kind, draw_value)

    def member(self, kind: str, depth: int, longest: int = 4) -> Shape:
        """A field or a parameter. Most are scalars, and most records are of the given kind."""
        roll = self.chance.random()
        if roll < 0.12:
            shape = self.list_of(self.scalar(), self.size(longest))
        elif roll < 0.3 and depth > 0:
            if self.chance.random() < 0.25:
                kind = self.chance.choice(RECORD_KINDS)
            shape = self.record(kind, depth - 1)
            if self.chance.random() < 0.4:
                shape = self.list_of(shape, self.size(longest))
        else:
            shape = self.scalar()
        return self.optional(shape) if self.chance.random() < 0.15 else shape
