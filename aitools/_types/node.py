"""`Node`: what every type of the arguments can do.

`compiler.py` turns an annotation into a tree of nodes when a tool is defined. To support a new
type, write one subclass.
"""

from __future__ import annotations

import enum
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import msgspec

from .._core.conversion_options import Schema
from .._core.faults import Fault, found
from .._core.json import SCALARS, Number
from .._core.lazy import cached_property
from .._core.source import Source
from .reading import NO_MATCH, Invalid, Reading

PARSED_CLASSES = SCALARS | {dict, list, Number}
"""The classes that parsed JSON is made of. A value of any other is a live object."""


class Tier(enum.IntEnum):
    """When several members of a union fit a value, the lowest tier gets it."""

    CHOICE = enum.auto()
    INTEGER = enum.auto()
    NUMBER = enum.auto()
    DATE = enum.auto()
    FORMATTED = enum.auto()
    STRING = enum.auto()
    FROM_STRING = enum.auto()
    RECORD = enum.auto()
    TUPLE = enum.auto()
    COLLECTION = enum.auto()
    ANYTHING = enum.auto()


class Rank(NamedTuple):
    """The order of preference in a union. It must not depend on the declared order."""

    tier: Tier
    size: int = 0
    children: tuple[Rank, ...] = ()
    expected: str = ""
    class_name: str = ""


class Renderer(Protocol):
    """What a node needs to write its part of a schema."""

    def __call__(self, node: Node) -> Schema:
        """The schema of a child."""

    def adopt(self, schema: Schema) -> Schema:
        """A schema that a library or a hook wrote, with its `$defs` moved to the root."""

    def default(self, node: Node, value: object) -> object:
        """A default as JSON, or `NO_MATCH` if the model could not send it."""


class WrongShape(ValueError):
    """Raised by `Node.load` if a value is not of the node's wire type. Nothing has been built."""

    def __init__(self, value: object) -> None:
        self.value = value


class Node:
    """One type, in three views that must agree.

    The fast path: msgspec decodes strictly to the type `wire`, and the expression from `build`
    turns the result into the user's value. It may decline any input, by raising one of
    `FAST_PATH_EXITS`, but must never give a value that the careful path would not.

    The careful path: `read` takes parsed JSON or live Python objects, repairs them, and finds every
    fault. A subclass usually implements `accept`, and perhaps `repair`.

    The schema: `schema` writes the node's part of the JSON Schema.
    """

    wire: Any = Any
    """The type that msgspec decodes to. `Any` means that it parses without a type."""
    accepts: frozenset[type] = frozenset()
    """The classes of parsed JSON that can fit; empty if any can."""
    children: Sequence[Node] = ()
    tier = Tier.ANYTHING
    expected = "any JSON value"
    """What fits, in words for the model."""
    nullable = False
    is_key = False
    """Whether this is the key of a map, and so is spelt as a string whatever its type."""
    needs_digits = False
    """Whether this needs a number's digits as they were written, which a parsed float has lost."""
    holds_time = False
    """Whether this has a time of day. msgspec rounds its fraction, where we cut it off."""
    is_checked_by_parent = False
    """Whether any value passes here, even null, for the enclosing pydantic model to check."""
    runs_user_code = False
    """Whether a constructor, a validator or a hook takes part in making the value."""
    recursive_name: str | None = None
    """For a type that holds itself, its name in the schema's `$defs`."""

    @property
    def wire_is_exact(self) -> bool:
        """Whether msgspec, given `wire`, enforces all that this node adds to the schema."""
        return self.wire is not Any

    @property
    def null_means_default(self) -> bool:
        """Whether, with repair on, null for any optional key has the effect of leaving it out."""
        return True

    def build(self, value: str, source: Source) -> str:
        """An expression for the user's value, given the name of the decoded wire value."""
        return value

    def build_each(self, values: str, source: Source) -> str:
        """An expression for a list of the user's values, given the name of a list of wire ones."""
        item = source.variable()
        return f"[{self.build(item, source)} for {item} in {values}]"

    def builds_as_builtins(self) -> bool:
        """Whether `msgspec.to_builtins`, which runs in C, turns the wire value into the user's."""
        return False

    @cached_property
    def is_plain(self) -> bool:
        """Whether the wire value is already the user's value."""
        return self.build("value", Source()) == "value"

    @cached_property
    def builder(self) -> Callable[[Any], Any]:
        """`build`, as a function."""
        return compile_expression(self.build)

    def load(self, parsed: object) -> Any:
        """The fast path for a value that has been parsed without a type."""
        try:
            value = msgspec.convert(parsed, self.wire, str_keys=True)
        except msgspec.ValidationError:
            raise WrongShape(parsed) from None
        return value if self.is_plain else self.builder(value)

    def read(self, value: Any, reading: Reading) -> Any:
        """The user's value, by the careful path. Raises `Invalid`."""
        result = self.accept(value, reading)
        if result is not NO_MATCH:
            return result
        if type(value) not in PARSED_CLASSES:
            simple = reading.as_json(value)
            if simple is not NO_MATCH:
                return self.read(simple, reading)
        elif reading.repair:
            result = self.repair(value, reading)
        if result is NO_MATCH:
            raise Invalid([self.mismatch(value)])
        return result

    def accept(self, value: Any, reading: Reading) -> Any:
        """The user's value if `value` fits as it is. Raises `Invalid` for faults inside it."""
        raise NotImplementedError

    def repair(self, value: Any, reading: Reading) -> Any:
        """Repair a value that does not fit, or give `NO_MATCH`. This parses JSON in a string."""
        if type(value) is not str or not reading.holds_json(value):
            return NO_MATCH
        decoded = reading.decoded(value)
        result = self.accept(decoded, reading)
        return self.repair(decoded, reading) if result is NO_MATCH else result

    def mismatch(self, value: object) -> Fault:
        """The fault for a value of the wrong kind."""
        return Fault("invalid", (), self.expected, found(value))

    def schema(self, render: Renderer) -> Schema:
        """This node's JSON Schema, as a dict that the caller may change."""
        return {}

    @property
    def rank(self) -> Rank:
        children = tuple(child.rank for child in self.children)
        return Rank(self.tier, len(children), children, self.expected)

    def descendants(self) -> list[Node]:
        """This node and every node under it, once each."""
        nodes: list[Node] = [self]
        seen = {self}
        for node in nodes:
            for child in node.children:
                if child not in seen:
                    seen.add(child)
                    nodes.append(child)
        return nodes


def compile_expression(write: Callable[[str, Source], str]) -> Callable[[Any], Any]:
    """Compile a method such as `Node.build` into a function of the wire value."""
    source = Source()
    return source.define(f"def build(value):\n    return {write('value', source)}\n", "build")
