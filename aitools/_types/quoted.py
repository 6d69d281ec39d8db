"""The commonest repair, done on the fast path: a number or a boolean sent inside a string.

The copies of nodes made here only decode and build. The schema and the careful path use the
original nodes.
"""

from __future__ import annotations

import sys
import typing
from collections.abc import Callable
from decimal import Decimal
from functools import lru_cache
from typing import Any

import msgspec
from msgspec.structs import replace

from .._core.source import Source
from .constraints import Constrained
from .containers import Array, Map, Tuple
from .node import Node
from .reading import NeedsCare
from .records import Record
from .scalars import BOOLEAN, DECIMAL, FLOAT, INTEGER, ExactNumber
from .wrappers import Converted, Described, Nullable, Wrapper, unwrapped

_QUOTABLE: dict[Node, type] = {INTEGER: int, FLOAT: float, BOOLEAN: bool}


class Quoted(Wrapper):
    """A scalar that may come inside a string, which is then decoded by the same rules."""

    is_plain = False

    def __init__(self, inner: Node) -> None:
        super().__init__(inner)
        self._cls = _QUOTABLE[unwrapped(inner)]
        self.wire, self._unquote = _wire_and_unquote(inner.wire)

    def build(self, value: str, source: Source) -> str:
        unquote = f"{source.constant(self._unquote)}({value})"
        # The usual class is tried first, since `isinstance` is slow to say no.
        is_bare = f"type({value}) is {source.constant(self._cls)} or not isinstance({value}, str)"
        return self.inner.build(f"({value} if {is_bare} else {unquote})", source)


@lru_cache(maxsize=256)
def _wire_and_unquote(wire: Any) -> tuple[Any, Callable[[str], object]]:
    decode = msgspec.json.Decoder(wire).decode
    if wire is bool:
        return bool | str, lambda text: decode(text.lower())
    return typing.Union[wire, str], decode  # noqa: UP007


class DecimalFromText(ExactNumber):
    """A `Decimal` that may be a number in JSON text, where msgspec keeps every digit."""

    def __init__(self) -> None:
        super().__init__()
        self.wire = Decimal


class DecimalFromFloat(ExactNumber):
    """A `Decimal` that may be a parsed float, if that is too short to have been rounded."""

    def __init__(self) -> None:
        super().__init__()
        self.wire = Decimal  # not `float`, to which msgspec would round a Decimal in a dict

    def build(self, value: str, source: Source) -> str:
        return f"{source.constant(_short_decimal)}({value})"

    def build_each(self, values: str, source: Source) -> str:
        return Node.build_each(self, values, source)


def _short_decimal(value: Decimal) -> Decimal:
    """Leave the fast path for a long number: only the careful path knows if it was rounded."""
    digits = sys.float_info.dig
    if value.is_finite() and value.adjusted() < digits and len(str(value)) <= digits:
        return value
    raise NeedsCare


class Quoter:
    """Makes copies of nodes whose numbers and booleans may be quoted.

    Args:
        at_any_depth: Whether to go into containers and records. That slows every item down a
            little, so it is left for a second pass.
        decimal: The node to use for a `Decimal`.
    """

    def __init__(self, *, at_any_depth: bool, decimal: Node = DECIMAL) -> None:
        self._at_any_depth = at_any_depth
        self._copies: dict[Node, Node] = {DECIMAL: decimal}

    def fields_of(self, record: Record) -> Record:
        """A copy of a record; the record itself if none of its fields changes."""
        nodes = [self._copy(field.node) for field in record.fields]
        if nodes == record.children[: len(nodes)]:
            return record
        fields = [replace(f, node=node) for f, node in zip(record.fields, nodes, strict=True)]
        return record.with_fields(fields)

    def _copy(self, node: Node) -> Node:
        if node not in self._copies:
            self._copies[node] = self._make_copy(node)
        return self._copies[node]

    def _make_copy(self, node: Node) -> Node:
        if isinstance(node, Constrained) and node.is_strict:
            return node
        if node in _QUOTABLE or (isinstance(node, Constrained) and node.inner in _QUOTABLE):
            return Quoted(node)
        if isinstance(node, Wrapper):
            inner = self._copy(node.inner)
            return node if inner is node.inner else _rewrap(node, inner)
        if not self._at_any_depth:
            return node
        if isinstance(node, Record):
            return self.fields_of(node)
        if isinstance(node, Array) and self._copy(node.item) is not node.item:
            return Array(self._copy(node.item), node.make)
        if isinstance(node, Map) and self._copy(node.item) is not node.item:
            return Map(node.key, self._copy(node.item), node.make)
        if isinstance(node, Tuple):
            items = [self._copy(item) for item in node.children]
            return node if items == node.children else Tuple(items)
        # In a union a string may be meant for another member, so the careful reader decides.
        return node


def _rewrap(wrapper: Wrapper, inner: Node) -> Node:
    if isinstance(wrapper, Nullable):
        return Nullable(inner)
    if isinstance(wrapper, Constrained):
        return Constrained(inner, wrapper.rules, wrapper.pydantic_checks_too)
    if isinstance(wrapper, Converted):
        return Converted(inner, wrapper.make, wrapper.cls)
    return inner if isinstance(wrapper, Described) else wrapper
