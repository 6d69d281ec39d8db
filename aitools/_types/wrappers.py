"""Nodes that add something to another node, and the node that takes anything."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NewType, Optional

import msgspec

from .._core.conversion_options import Schema
from .._core.faults import Fault, found
from .._core.json import SCALARS, Number
from .._core.lazy import cached_property
from .._core.source import Source
from .._schema.transforms import add_note, or_null
from .node import MISFIT, Invalid, Node, Renderer, Tier, Walk, construct


class Anything(Node):
    """Any JSON value or live object, as it is."""

    nullable = True

    @property
    def wire_is_exact(self) -> bool:
        return self is ANYTHING

    def take(self, value: Any, walk: Walk) -> Any:
        return self.settle(value, walk)

    def number(self, value: Number) -> Any:
        return float(value)

    def settle(self, value: Any, walk: Walk) -> Any:
        """Replace the `Raw` and `Number` inside a value. One that has none is kept, not copied."""
        cls = type(value)
        if (cls is float or cls is Number) and not math.isfinite(value):
            raise Invalid([Fault("invalid", (), "a finite number", found(value))])
        if cls in SCALARS:
            return value
        if cls is Number:
            return self.number(value)
        if cls is msgspec.Raw:
            if (decoded := walk.decoded(value)) is MISFIT:
                raise Invalid([Fault("invalid", (), "one JSON value")])
            return self.settle(decoded, walk)
        settled = value
        for step, item in value.items() if cls is dict else enumerate(value if cls is list else ()):
            try:
                new = self.settle(item, walk)
            except Invalid as invalid:
                raise Invalid([fault.under(step) for fault in invalid.faults]) from None
            if new is not item:
                settled = value.copy() if settled is value else settled
                settled[step] = new
        return settled


ANYTHING = Anything()


class Unconverted(Anything):
    """Shown to the model as a type, but left as JSON for a bind hook."""

    def __init__(self, shown: Node) -> None:
        self.children = [shown]

    def refine(self, schema: Schema, render: Renderer) -> Schema:
        return render(self.children[0])


class Wrapper(Node):
    """Behaves as its inner node, until a subclass says otherwise."""

    note = ""
    """The rules that the schema has no keyword for. Known once the node is rendered."""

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

    def read(self, value: Any, walk: Walk) -> Any:
        return self.inner.read(value, walk)

    def refine(self, schema: Schema, render: Renderer) -> Schema:
        return render(self.inner)

    @property
    def rank(self) -> tuple[Any, ...]:
        return self.tier, *self.inner.rank[1:]


class Nullable(Wrapper):
    def is_json(self) -> bool:
        return self.inner.is_json()

    def __init__(self, inner: Node) -> None:
        super().__init__(inner)
        self.wire = widen(inner.wire)
        self.accepts = inner.accepts and inner.accepts | {type(None)}
        self.nullable = True
        self.expected = f"{inner.expected} or null"

    def build(self, value: str, source: Source) -> str:
        if self.inner.is_plain:
            return value
        return f"(None if {value} is None else {self.inner.build(value, source)})"

    def read(self, value: Any, walk: Walk) -> Any:
        try:
            return None if value is None else self.inner.read(value, walk)
        except Invalid:
            if means_null(value, walk):
                return None
            raise

    def refine(self, schema: Schema, render: Renderer) -> Schema:
        return or_null(render(self.inner))


def widen(wire: Any) -> Any:
    """A wire type that also takes null."""
    return wire if wire is Any else Optional[wire]  # noqa: UP045 (`|` fails on some aliases)


def means_null(value: Any, walk: Walk) -> bool:
    """Whether a value that fitted nothing else stands for null."""
    if type(value) is msgspec.Raw:
        value = walk.decoded(value)
    return value is None or (walk.repair and type(value) is str and walk.decoded(value) is None)


class Described(Wrapper):
    """Adds keywords, such as a description, to the schema."""

    def __init__(self, inner: Node, keywords: Schema) -> None:
        super().__init__(inner)
        self.keywords = keywords

    def build_each(self, values: str, source: Source) -> str:
        return self.inner.build_each(values, source)

    def is_json(self) -> bool:
        return self.inner.is_json()

    @property
    def wire_is_exact(self) -> bool:
        return self.keywords.keys() <= {"description", "title", "examples", "format"}

    def refine(self, schema: Schema, render: Renderer) -> Schema:
        schema = render(self.inner) | self.keywords
        if "description" in self.keywords:
            schema["description"] = describe(self, self.keywords["description"])
        return schema


class Noted(Wrapper):
    """Says in words what something else enforces."""

    def __init__(self, inner: Node, note: str) -> None:
        super().__init__(inner)
        self.note = note

    def refine(self, schema: Schema, render: Renderer) -> Schema:
        return add_note(dict(render(self.inner)), self.note)


def describe(node: Node, text: str) -> str:
    """A description for a use of a type. It replaces the type's own, but not its rules in words."""
    notes = []
    while isinstance(node, Wrapper):
        notes += [node.note] if node.note else []
        node = node.inner
    return f"{text} ({', '.join(notes)})" if notes else text


class Converted(Wrapper):
    """What a function makes of the inner value. A live instance of `cls` skips the function."""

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
        if expected:
            self.expected, self.tier = expected, Tier.FORMATTED
        elif cls is not None and inner.tier is Tier.STRING:
            self.tier = Tier.FROM_STRING

    def build(self, value: str, source: Source) -> str:
        return f"{source.constant(self.make)}({self.inner.build(value, source)})"

    def read(self, value: Any, walk: Walk) -> Any:
        if self.cls is not None and isinstance(value, self.cls):
            return value
        try:
            return construct(self.make, self.inner.read(value, walk))
        except Invalid:
            if self._is_format:
                raise Invalid([self.misfit(value)]) from None
            raise


class Reference(Node):
    """The place where a type meets itself.

    msgspec can follow a Struct into itself, so a reference `to_record` has a wire type, which is
    filled in later. Below any other reference it parses without a type.
    """

    tier = Tier.RECORD
    expected = "a nested value of the same kind"
    is_plain = False
    target: Node

    def __init__(self, to_record: bool = False) -> None:
        if to_record:
            self.wire = NewType("Later", object)

    def resolve(self, target: Node, name: str) -> None:
        self.target = target
        self.children = [target]
        target.recursive_name = name
        if self.wire is not Any:
            self.wire.__supertype__ = target.wire

    def _compile(self, build: Callable[[str, Source], str]) -> Callable[[Any], Any]:
        source = Source()
        return source.define(f"def build(value):\n    return {build('value', source)}\n", "build")  # type: ignore[no-any-return]

    @cached_property
    def follow(self) -> Callable[[Any], Any]:
        return self.target.load if self.wire is Any else self._compile(self.target.build)

    @cached_property
    def follow_each(self) -> Callable[[Any], Any]:
        return self._compile(super().build_each if self.wire is Any else self.target.build_each)

    def build(self, value: str, source: Source) -> str:
        # Looked up at run time, since the target's own code may not exist yet.
        return f"{source.constant(self)}.follow({value})"

    def build_each(self, values: str, source: Source) -> str:
        return f"({values} and {source.constant(self)}.follow_each({values}))"

    def read(self, value: Any, walk: Walk) -> Any:
        return self.target.read(value, walk)

    def refine(self, schema: Schema, render: Renderer) -> Schema:
        return render(self.target)

    @property
    def rank(self) -> tuple[Any, ...]:
        return self.tier, 0, [], ""


def core(node: Node) -> Node:
    """The node that decides a value's shape, under descriptions, constraints and references."""
    while isinstance(node, Wrapper) or (isinstance(node, Reference) and node.children):
        node = node.children[0]
    return node
