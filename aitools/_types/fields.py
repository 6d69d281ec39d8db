"""One field of a record: how its absence is decoded, and how the schema shows it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import msgspec

from .._core.conversion_options import Schema
from .._core.json import SCALARS
from .._signature.credentials import is_secret_default
from .._signature.docstrings import Docstring, says_more_than_a_type
from .anything import ANYTHING
from .mirror import Slot
from .node import Node, Renderer
from .reading import NO_MATCH
from .wrappers import Described, Nullable, describe, wire_or_null

REQUIRED: Any = object()
"""The default of a field that has none."""

OMITTED: Any = object()
"""The default of a field that may be absent, and then is not passed at all."""


class Field(msgspec.Struct):
    """One field of a record.

    Attributes:
        name: What the constructor calls it. Empty for a Struct's tag, which is not passed.
        key: What the model calls it.
        shown_default: The default to show in the schema, if that differs from `default`.
        attribute: The name that the class and its docstring use, if that differs from `name`.
        positional: Whether the constructor gets it by position.
        has_bind_hook: Whether a bind hook reads this key itself, unconverted and unrepaired.
    """

    name: str
    key: str
    node: Node
    default: Any = REQUIRED
    factory: Callable[[], Any] | None = None
    shown_default: Any = NO_MATCH
    attribute: str = ""
    positional: bool = False
    has_bind_hook: bool = False

    @property
    def required(self) -> bool:
        return self.default is REQUIRED and self.factory is None

    @property
    def defaults_to_null(self) -> bool:
        """Whether leaving the field out has just the effect of sending null."""
        if self.factory is not None:
            return self.shown_default is None
        return self.default is None

    def slot(self, null_is_default: bool) -> Slot:
        """This field's wire type in a mirror, and what the mirror holds if the key is absent."""
        wire = self.node.wire
        if self.has_bind_hook:
            return Slot(wire, msgspec.UNSET)
        if self.required:
            return Slot(wire)
        if null_is_default and not self.node.nullable and self.default is not OMITTED:
            return Slot(wire_or_null(wire), None)
        if type(self.default) in SCALARS and self.node.is_plain:
            return Slot(wire, self.default)
        return Slot(wire, msgspec.UNSET)

    def schema(self, docs: Docstring, render: Renderer) -> Schema:
        """The schema of the field's type, with its description and its default."""
        schema = render(self.node)
        name = self.attribute or self.name
        text = docs.parameters.get(name) or docs.parameters.get(self.key, "")
        in_words = docs.types.get(name) or docs.types.get(self.key)
        if in_words and (self.node is ANYTHING or says_more_than_a_type(in_words)):
            text = f"({in_words}) {text}".strip()
        if text and not _describes_itself(self.node):
            schema["description"] = describe(self.node, text)
        default = render.default(self.node, self._default_to_show())
        if default is not NO_MATCH:
            schema["default"] = default
        if "default" in schema and any(is_secret_default(n, schema) for n in {name, self.key}):
            del schema["default"]
        return schema

    def _default_to_show(self) -> object:
        if self.factory in (list, dict, set, tuple):
            return self.factory()
        return self.default if self.shown_default is NO_MATCH else self.shown_default


def _describes_itself(node: Node) -> bool:
    """Whether the annotation has its own description, which wins over a docstring's."""
    if isinstance(node, Nullable):
        node = node.inner
    return isinstance(node, Described) and "description" in node.keywords
