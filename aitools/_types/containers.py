"""Arrays, tuples and maps."""

from __future__ import annotations

import types
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import repeat
from operator import is_
from typing import Any

from .._core.conversion_options import Schema
from .._core.faults import Fault, clip
from .._core.lazy import cached_property
from .._core.source import Source
from .node import MISFIT, Invalid, Node, Renderer, Tier, Walk, construct
from .scalars import INTEGER, STRING, Formatted
from .wrappers import core

# Enough to show the pattern; the model need not be told a thousand times.
_MAX_FAULTS_IN_A_CONTAINER = 10


def read_all(steps: Iterable[tuple[Any, Node, Any]], walk: Walk) -> list[Any]:
    """Read each value with its node, gathering the faults under each one's step."""
    values: list[Any] = []
    faults: list[Fault] = []
    for step, node, value in steps:
        try:
            values.append(node.read(value, walk))
        except Invalid as invalid:
            if len(faults) >= _MAX_FAULTS_IN_A_CONTAINER:
                faults.append(Fault("invalid", detail="later items are wrong too"))
                break
            faults += [fault.under(step) for fault in invalid.faults]
    if faults:
        raise Invalid(faults)
    return values


class Array(Node):
    """Any number of items of one type, gathered by `make`."""

    tier = Tier.COLLECTION
    is_drafted = True
    accepts = frozenset([list])
    expected = "an array"

    def __init__(self, item: Node, make: Callable[[list[Any]], Any] = list) -> None:
        self.item = item
        self.make = make
        self.children = [item]
        self.wire = types.GenericAlias(list, item.wire)

    @cached_property
    def is_plain(self) -> bool:
        return self.make is list and self.item.is_plain

    @property
    def wire_is_exact(self) -> bool:
        return self.make not in (set, frozenset)

    def build(self, value: str, source: Source) -> str:
        if not self.item.is_plain:
            value = self.item.build_each(value, source)
        return value if self.make is list else f"{source.constant(self.make)}({value})"

    def is_json(self) -> bool:
        return self.make is list and self.item.is_json()

    def take(self, value: Any, walk: Walk) -> Any:
        if not isinstance(value, list | tuple | set | frozenset | deque):
            return MISFIT
        items = read_all(zip(range(len(value)), repeat(self.item), value), walk)
        if type(value) is deque is self.make and all(map(is_, items, value)):
            return value  # with its maxlen
        return items if self.make is list else construct(self.make, items)

    def refine(self, schema: Schema, render: Renderer) -> Schema:
        # `items` even when it is empty: some providers refuse an array without it.
        schema = schema | {"items": render(self.item)}
        return schema | {"uniqueItems": True} if self.make in (set, frozenset) else schema


class Tuple(Node):
    """A fixed number of items, each of its own type."""

    tier = Tier.TUPLE
    is_drafted = True
    accepts = frozenset([list])

    def __init__(self, items: Sequence[Node]) -> None:
        self.children = items
        self.wire = types.GenericAlias(tuple, tuple(item.wire for item in items))
        self.expected = f"an array of exactly {len(items)}"

    def build(self, value: str, source: Source) -> str:
        if all(item.is_plain for item in self.children):
            return value
        items = [item.build(f"{value}[{at}]", source) for at, item in enumerate(self.children)]
        return f"({', '.join(items)},)"

    def take(self, value: Any, walk: Walk) -> Any:
        if not isinstance(value, list | tuple) or len(value) != len(self.children):
            return MISFIT
        return tuple(read_all(zip(range(len(value)), self.children, value, strict=True), walk))

    def refine(self, schema: Schema, render: Renderer) -> Schema:
        return with_positions(schema, [render(item) for item in self.children])


def with_positions(schema: Schema, positions: list[Schema]) -> Schema:
    """An array's schema, given that of each position. `maxItems` closes it."""
    schema = {key: item for key, item in schema.items() if key in ("type", "minItems")}
    schema |= {"maxItems": len(positions), "items": {}}
    if positions and all(position == positions[0] for position in positions):
        return schema | {"items": positions[0]}
    return schema | {"prefixItems": positions} if positions else schema


class Key(Node):
    """The key of a map. JSON spells every key as a string, so reading one is not a repair."""

    is_key = True

    def __init__(self, inner: Node) -> None:
        self.inner = inner
        self.children = [inner]
        # Two spellings of one date or UUID would collapse into one key unnoticed.
        is_distinct = inner.wire is not Any and not isinstance(core(inner), Formatted)
        self._is_native = inner is INTEGER or (inner.accepts == {str} and is_distinct)
        self.wire = inner.wire if self._is_native else str

    @property
    def wire_is_exact(self) -> bool:
        return self._is_native

    def build(self, value: str, source: Source) -> str:
        if self._is_native:
            return self.inner.build(value, source)
        return f"{source.constant(self.read)}({value}, {source.constant(Walk)}())"

    def read(self, value: Any, walk: Walk) -> Any:
        is_spelt = bool(self.inner.accepts) and str not in self.inner.accepts
        try:
            return self.inner.read(value, Walk(repair=True) if is_spelt else walk)
        except Invalid as invalid:
            expected = invalid.faults[0].expected or self.inner.expected
            raise Invalid([Fault("invalid", (), f"a key that is {expected}")]) from None

    def refine(self, schema: Schema, render: Renderer) -> Schema:
        inner = render(self.inner)
        if inner.get("type") == "string" or not inner:
            return {key: item for key, item in inner.items() if key != "type"}
        if "enum" in inner:
            return {"enum": [str(item).lower() for item in inner["enum"]]}
        pattern = _KEY_PATTERNS.get(inner.get("type", ""))
        return {"pattern": pattern} if pattern else {}


_KEY_PATTERNS = {
    "integer": "^(0|-?[1-9][0-9]*)$",
    "number": r"^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?$",
    "boolean": "^(true|false)$",
}


class Map(Node):
    """Any number of keys of one type, with values of one type."""

    tier = Tier.COLLECTION
    is_drafted = True
    accepts = frozenset([dict])
    expected = "an object"

    def __init__(self, key: Node, item: Node, make: Callable[[Any], Any] = dict) -> None:
        self.key = key if key is STRING else Key(key)
        self.item = item
        self.make = make
        self.children = [self.key, item]
        self.wire = types.GenericAlias(dict, (self.key.wire, item.wire))

    def build(self, value: str, source: Source) -> str:
        built = value
        if not (self.key.is_plain and self.item.is_plain):
            key, item = source.variable(), source.variable()
            pair = f"{self.key.build(key, source)}: {self.item.build(item, source)}"
            built = f"{{{pair} for {key}, {item} in {value}.items()}}"
        if not self.key.is_plain:
            built = f"{source.constant(_whole)}({built}, {value})"
        return built if self.make is dict else f"{source.constant(self.make)}({built})"

    def take(self, value: Any, walk: Walk) -> Any:
        if not isinstance(value, Mapping):
            return MISFIT
        steps = (
            (key if type(key) is str else clip(str(key)), node, part)
            for key, item in value.items()
            for node, part in ((self.key, key), (self.item, item))
        )
        parts = read_all(steps, walk)
        built = _whole(construct(dict, zip(parts[::2], parts[1::2], strict=True)), value)
        return built if self.make is dict else self.make(built)

    def refine(self, schema: Schema, render: Renderer) -> Schema:
        schema = {key: item for key, item in schema.items() if key != "propertyNames"}
        if self.key is not STRING and (names := render(self.key)):
            schema["propertyNames"] = names
        return schema | {"additionalProperties": render(self.item) or True}


def _whole(built: dict[Any, Any], given: Mapping[Any, Any]) -> dict[Any, Any]:
    if len(built) < len(given):
        raise Invalid([Fault("invalid", (), "distinct keys", "but two of them mean the same")])
    return built
