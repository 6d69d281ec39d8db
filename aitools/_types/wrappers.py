"""Nodes that add something to another node: null, a description, a conversion or recursion."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NewType, Optional

import msgspec

from .._core.conversion_options import Schema
from .._core.lazy import cached_property
from .._core.source import Source
from .._schema.transforms import add_note, or_null
from .node import Node, Rank, Renderer, Tier, compile_expression
from .reading import Invalid, Reading, construct


class Wrapper(Node):
    """Behaves as its inner node, except where a subclass overrides that."""

    note = ""
    """In words, the rules that JSON Schema has no keyword for. It may be set only by `schema`."""

    def __init__(self, inner: Node) -> None:
        self.inner = inner
        self.children = [inner]
        self.wire = inner.wire
        self.accepts = inner.accepts
        self.nullable = inner.nullable
        self.tier = inner.tier
        self.expected = inner.expected

    def build(self, value: str, source: Source) -> str:
        return self.inner.build(value, source)

    def read(self, value: Any, reading: Reading) -> Any:
        return self.inner.read(value, reading)

    def schema(self, render: Renderer) -> Schema:
        return render(self.inner)

    @property
    def rank(self) -> Rank:
        return self.inner.rank._replace(tier=self.tier)


class Nullable(Wrapper):
    """A type, or null."""

    def __init__(self, inner: Node) -> None:
        super().__init__(inner)
        self.wire = wire_or_null(inner.wire)
        if inner.accepts:
            self.accepts = inner.accepts | {type(None)}
        self.nullable = True
        self.expected = f"{inner.expected} or null"

    def builds_as_builtins(self) -> bool:
        return self.inner.builds_as_builtins()

    def build(self, value: str, source: Source) -> str:
        if self.inner.is_plain:
            return value
        return f"(None if {value} is None else {self.inner.build(value, source)})"

    def read(self, value: Any, reading: Reading) -> Any:
        if value is None:
            return None
        try:
            return self.inner.read(value, reading)
        except Invalid:
            if means_null(value, self.inner, reading):
                return None
            raise

    def schema(self, render: Renderer) -> Schema:
        return or_null(render(self.inner))


def wire_or_null(wire: Any) -> Any:
    """A wire type that also takes null."""
    if wire is Any:
        return wire
    return Optional[wire]  # noqa: UP045 (`|` fails on some aliases)


def means_null(value: object, node: Node, reading: Reading) -> bool:
    """Whether a value that `node` has refused stands for null."""
    if type(value) is msgspec.Raw:
        value = reading.decoded(value)
    if type(value) is not str or not reading.repair:
        return value is None
    word = value.strip()
    # Where free text is wanted, an empty string that breaks a rule may still have been meant.
    return word == "null" or (word in ("", "None") and not takes_free_text(node))


def takes_free_text(node: Node) -> bool:
    """Whether a node, or a member of its union, is a string of no particular format."""
    if node.tier is Tier.STRING:
        return True
    if isinstance(node, Converted) or str not in node.accepts:
        return False
    return any(map(takes_free_text, node.children))


class Described(Wrapper):
    """Adds keywords, such as a description, to the schema."""

    def __init__(self, inner: Node, keywords: Schema) -> None:
        super().__init__(inner)
        self.keywords = keywords

    def build_each(self, values: str, source: Source) -> str:
        return self.inner.build_each(values, source)

    def builds_as_builtins(self) -> bool:
        return self.inner.builds_as_builtins()

    @property
    def wire_is_exact(self) -> bool:
        return self.keywords.keys() <= {"description", "title", "examples", "format"}

    def schema(self, render: Renderer) -> Schema:
        schema = render(self.inner) | self.keywords
        if "description" in self.keywords:
            schema["description"] = describe(self, self.keywords["description"])
        return schema


class Noted(Wrapper):
    """Adds a note to the description, for a rule that pydantic enforces."""

    def __init__(self, inner: Node, note: str) -> None:
        super().__init__(inner)
        self.note = note

    def schema(self, render: Renderer) -> Schema:
        return add_note(render(self.inner), self.note)


def describe(node: Node, text: str) -> str:
    """The description of one use of a type: `text`, followed by the notes on the type's rules."""
    notes = []
    while isinstance(node, Wrapper):
        if node.note:
            notes.append(node.note)
        node = node.inner
    return f"{text} ({', '.join(notes)})" if notes else text


class Converted(Wrapper):
    """Passes the inner node's value through a function, `make`.

    Args:
        cls: The class whose live instances skip the function.
        expected: The format in words. If given, faults show it in place of the function's error.
    """

    runs_user_code = True

    def __init__(
        self,
        inner: Node,
        make: Callable[[Any], Any],
        cls: type | None = None,
        expected: str = "",
    ) -> None:
        super().__init__(inner)
        self.make = make
        self.cls = cls
        self._is_format = bool(expected)
        self.expected = expected or inner.expected
        if inner.tier is Tier.STRING and cls is not None:
            self.tier = Tier.FORMATTED if expected else Tier.FROM_STRING

    def build(self, value: str, source: Source) -> str:
        return f"{source.constant(self.make)}({self.inner.build(value, source)})"

    def read(self, value: Any, reading: Reading) -> Any:
        if self.cls is not None and isinstance(value, self.cls):
            return value
        try:
            return construct(self.make, self.inner.read(value, reading))
        except Invalid:
            if self._is_format:
                raise Invalid([self.mismatch(value)]) from None
            raise


class Reference(Node):
    """The place where a recursive type refers back to itself.

    msgspec can decode a recursive Struct, so a reference `to_record` has a wire type: a placeholder
    that `resolve` points at the target's mirror. Any other reference is parsed without a type.
    """

    tier = Tier.RECORD
    expected = "a nested value of the same kind"
    is_plain = False
    target: Node

    def __init__(self, to_record: bool = False) -> None:
        if to_record:
            self.wire = NewType("Placeholder", object)

    def resolve(self, target: Node, name: str) -> None:
        """Set the target, once it has been compiled."""
        self.target = target
        self.children = [target]
        target.recursive_name = name
        if self.wire is not Any:
            self.wire.__supertype__ = target.wire

    @cached_property
    def follow(self) -> Callable[[Any], Any]:
        return self.target.load if self.wire is Any else self.target.builder

    @cached_property
    def follow_each(self) -> Callable[[Any], Any]:
        if self.wire is Any:
            return compile_expression(super().build_each)
        return compile_expression(self.target.build_each)

    def build(self, value: str, source: Source) -> str:
        # Looked up at run time, since the target's own code may not exist yet.
        return f"{source.constant(self)}.follow({value})"

    def build_each(self, values: str, source: Source) -> str:
        return f"({values} and {source.constant(self)}.follow_each({values}))"

    def read(self, value: Any, reading: Reading) -> Any:
        return self.target.read(value, reading)

    def schema(self, render: Renderer) -> Schema:
        return render(self.target)

    @property
    def rank(self) -> Rank:
        return Rank(self.tier)


def unwrapped(node: Node) -> Node:
    """The node inside any wrappers and references, such as descriptions and constraints."""
    while isinstance(node, Wrapper | Reference) and node.children:
        node = node.children[0]
    return node
