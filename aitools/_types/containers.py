"""Arrays, tuples and maps."""

from __future__ import annotations

import operator
import types
from collections import deque
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from itertools import count, repeat
from typing import Annotated, Any, TypeAlias

import msgspec

from .._core.conversion_options import Schema
from .._core.faults import Fault, clip
from .._core.lazy import cached_property
from .._core.source import Source
from .formatted import Formatted
from .node import Node, Renderer, Tier
from .reading import FAST_PATH_EXITS, NO_MATCH, Invalid, Reading, construct
from .scalars import INTEGER, STRING, Scalar
from .wrappers import unwrapped

# Enough to show the pattern; the model need not be told a thousand times.
_MAX_FAULTS_IN_A_CONTAINER = 10
# From this length on, the careful path tries the fast path on each item first.
_LONG_ARRAY = 32
_MAX_ITEMS_WITH_ONE_HASH = 64
# msgspec fills a dict before `_check_hashes` can see its keys. Few 64-bit integers share a hash.
_SMALL_INTEGER = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]

_encode = msgspec.msgpack.Encoder(enc_hook=float).encode
_decode = msgspec.msgpack.Decoder().decode

_Read: TypeAlias = Callable[[Any, Reading], Any]


def read_all(parts: Iterable[tuple[str | int, _Read, object]], reading: Reading) -> list[Any]:
    """Read each value, gathering the faults under each one's key or index."""
    values = []
    faults: list[Fault] = []
    for step, read, value in parts:
        try:
            values.append(read(value, reading))
        except Invalid as invalid:
            if len(faults) >= _MAX_FAULTS_IN_A_CONTAINER:
                faults.append(Fault("invalid", detail="later items are wrong too"))
                break
            faults += invalid.under(step)
    if faults:
        raise Invalid(faults)
    return values


def _check_hashes(items: Collection[Hashable]) -> Collection[Hashable]:
    """Refuse many different items with one hash: a set or dict of them takes quadratic time."""
    limit = _MAX_ITEMS_WITH_ONE_HASH
    if len(items) <= limit or len(items) - len(set(map(hash, items))) < limit:
        return items
    by_hash: dict[int, set[Hashable]] = {}
    for item in items:
        alike = by_hash.setdefault(hash(item), set())
        alike.add(item)
        if len(alike) > limit:
            expected = f"at most {limit} items with the same hash"
            raise Invalid([Fault("invalid", (), expected, "that is the limit")])
    return items


class Array(Node):
    """Any number of items of one type, gathered by `make`."""

    tier = Tier.COLLECTION
    accepts = frozenset([list])
    expected = "an array"

    def __init__(self, item: Node, make: Callable[[Any], Any] = list) -> None:
        self.item = item
        self.make = make
        self.children = [item]
        self.wire = types.GenericAlias(list, item.wire)
        self._is_set = make in (set, frozenset)

    @cached_property
    def is_plain(self) -> bool:
        return self.make is list and self.item.is_plain

    @property
    def wire_is_exact(self) -> bool:
        return not self._is_set

    def build(self, value: str, source: Source) -> str:
        if not self.item.is_plain:
            value = self.item.build_each(value, source)
        if self.make is list:
            return value
        return f"{source.constant(self._gather)}({value})"

    def _gather(self, items: list[Any]) -> Any:
        # A string's hash is randomised, so no input can be chosen to collide.
        if self._is_set and self.item is not STRING:
            _check_hashes(items)
        return self.make(items)

    def builds_as_builtins(self) -> bool:
        return self.make is list and self.item.builds_as_builtins()

    def accept(self, value: object, reading: Reading) -> Any:
        if not isinstance(value, list | tuple | set | frozenset | deque):
            return NO_MATCH
        read: _Read = self.item.read
        if len(value) >= _LONG_ARRAY and reading.is_json and self._has_loadable_items:
            read = self._load_or_read
        items = read_all(zip(count(), repeat(read), value), reading)
        if self.make is list:
            return items
        if self.make is deque and type(value) is deque and all(map(operator.is_, items, value)):
            return value  # the caller's own deque keeps its maxlen
        return construct(self._gather, items)

    @cached_property
    def _has_loadable_items(self) -> bool:
        """Whether one item can take the fast path, without the checks made on a whole call."""
        if isinstance(unwrapped(self.item), Scalar):  # a scalar is as quick to read carefully
            return False
        return not any(
            node.wire is Any or node.holds_time or node.recursive_name
            for node in self.item.descendants()
        )

    def _load_or_read(self, item: object, reading: Reading) -> Any:
        try:
            # The round trip makes each `Number` a float, and fails on half a surrogate pair.
            return self.item.load(_decode(_encode(item)))
        except FAST_PATH_EXITS:
            return self.item.read(item, reading)

    def schema(self, render: Renderer) -> Schema:
        # `items` even when it is empty: some providers refuse an array without it.
        schema: Schema = {"type": "array", "items": render(self.item)}
        if self._is_set:
            schema["uniqueItems"] = True
        return schema


class Tuple(Node):
    """A fixed number of items, each of its own type."""

    tier = Tier.TUPLE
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

    def accept(self, value: object, reading: Reading) -> Any:
        if not isinstance(value, list | tuple) or len(value) != len(self.children):
            return NO_MATCH
        reads = [item.read for item in self.children]
        return tuple(read_all(zip(count(), reads, value), reading))

    def schema(self, render: Renderer) -> Schema:
        return positional_schema([render(item) for item in self.children], len(self.children))


def positional_schema(positions: list[Schema], required: int) -> Schema:
    """An array's schema, given that of each position and how many of them must be there."""
    schema = {"type": "array", "minItems": required, "maxItems": len(positions), "items": {}}
    if not positions:
        return schema
    if all(position == positions[0] for position in positions):
        return schema | {"items": positions[0]}
    return schema | {"prefixItems": positions}


_KEY_PATTERNS = {
    "integer": "^(0|-?[1-9][0-9]*)$",
    "number": r"^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?$",
    "boolean": "^(true|false)$",
}


class Key(Node):
    """The key of a map. JSON spells every key as a string, so reading one is not a repair."""

    is_key = True

    def __init__(self, inner: Node) -> None:
        self.inner = inner
        self.children = [inner]
        # Two spellings of one date or UUID would collapse into one key unnoticed.
        has_one_spelling = inner.wire is not Any and not isinstance(unwrapped(inner), Formatted)
        self._msgspec_reads_it = True
        if inner is INTEGER:
            self.wire = _SMALL_INTEGER
        elif inner.accepts == {str} and has_one_spelling:
            self.wire = inner.wire
        else:
            self.wire = str
            self._msgspec_reads_it = False

    @property
    def wire_is_exact(self) -> bool:
        return self._msgspec_reads_it

    def build(self, value: str, source: Source) -> str:
        if self._msgspec_reads_it:
            return self.inner.build(value, source)
        return f"{source.constant(self.read)}({value}, {source.constant(Reading)}())"

    def read(self, value: object, reading: Reading) -> Any:
        """Read a key. One that is not a string, such as an `int`, is parsed even in strict mode."""
        if self.inner.accepts and str not in self.inner.accepts:
            reading = Reading(repair=True)
        try:
            return self.inner.read(value, reading)
        except Invalid as invalid:
            expected = invalid.faults[0].expected or self.inner.expected
            raise Invalid([Fault("invalid", (), f"a key that is {expected}")]) from None

    def schema(self, render: Renderer) -> Schema:
        inner = render(self.inner)
        if inner.get("type") == "string" or not inner:
            return {keyword: item for keyword, item in inner.items() if keyword != "type"}
        if "enum" in inner:
            return {"enum": [str(item).lower() for item in inner["enum"]]}
        pattern = _KEY_PATTERNS.get(inner.get("type", ""))
        return {"pattern": pattern} if pattern else {}


class Map(Node):
    """Any number of keys of one type, with values of one type."""

    tier = Tier.COLLECTION
    accepts = frozenset([dict])
    expected = "an object"

    def __init__(self, key: Node, item: Node, make: Callable[[Any], Any] = dict) -> None:
        self.key = key if key is STRING or key.is_key else Key(key)
        self.item = item
        self.make = make
        self.children = [self.key, item]
        self.wire = types.GenericAlias(dict, (self.key.wire, item.wire))

    def build(self, value: str, source: Source) -> str:
        built = value
        key, item = source.variable(), source.variable()
        if not self.key.is_plain:
            keys = f"[{self.key.build(key, source)} for {key} in {value}]"
            items = f"[{self.item.build(item, source)} for {item} in {value}.values()]"
            built = f"{source.constant(_dict_of_distinct)}({keys}, {items})"
        elif not self.item.is_plain:
            pair = f"{key}: {self.item.build(item, source)}"
            built = f"{{{pair} for {key}, {item} in {value}.items()}}"
        if self.make is dict:
            return built
        return f"{source.constant(self.make)}({built})"

    def accept(self, value: object, reading: Reading) -> Any:
        if not isinstance(value, Mapping):
            return NO_MATCH
        parts: list[tuple[str | int, _Read, object]] = []
        for key, item in value.items():
            step = key if type(key) is str else clip(str(key))
            parts += [(step, self.key.read, key), (step, self.item.read, item)]
        keys_and_items = read_all(parts, reading)
        items = keys_and_items[1::2]
        # `construct`, since a key may turn out not to be hashable.
        built = construct(lambda keys: _dict_of_distinct(keys, items), keys_and_items[::2])
        return built if self.make is dict else self.make(built)

    def schema(self, render: Renderer) -> Schema:
        schema = {"type": "object", "additionalProperties": render(self.item) or True}
        if self.key is not STRING and (names := render(self.key)):
            schema["propertyNames"] = names
        return schema


def _dict_of_distinct(keys: list[Hashable], items: list[Any]) -> dict[Hashable, Any]:
    built = dict(zip(_check_hashes(keys), items, strict=True))
    if len(built) < len(keys):
        raise Invalid([Fault("invalid", (), "distinct keys", "but two of them mean the same")])
    return built
