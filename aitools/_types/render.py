"""From nodes to JSON Schema."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import msgspec

from .._core.conversion_options import Schema
from .._schema.definitions import DEFS, inline_references
from .._schema.lean import without_null
from .._schema.walk import transform
from .._signature.credentials import without_secret_defaults
from .node import Node
from .reading import NO_MATCH, Reading

if TYPE_CHECKING:
    from .objects import ResultEncoder


def render_schema(
    root: Node,
    encoder: ResultEncoder,
    keys_without_null: Mapping[Node, Sequence[str]] | None = None,
) -> Schema:
    """The schema of a node, inline at the root, with `$defs` only for what is recursive.

    `keys_without_null` names, for each record, the optional keys that need not offer null.
    """
    renderer = _Renderer(encoder, keys_without_null or {})
    schema = renderer(root)
    if renderer.definitions:
        schema = inline_references(schema | {"$defs": renderer.definitions})
    return schema


def conformance_test(root: Node) -> Callable[[object], bool]:
    """A quick test of JSON against the node's schema. It may fail a value that does fit."""
    if not all(node.wire_is_exact for node in root.descendants()):
        return lambda value: False

    def fits(value: object) -> bool:
        try:
            msgspec.convert(value, root.wire, str_keys=True)
        except ValueError:
            return False
        return True

    return fits


class _Renderer:
    """Writes one schema, and gathers its `$defs`."""

    def __init__(
        self, encoder: ResultEncoder, keys_without_null: Mapping[Node, Sequence[str]]
    ) -> None:
        self._encoder = encoder
        self._keys_without_null = keys_without_null
        self._names: dict[Node, str] = {}
        self.definitions: dict[str, Schema] = {}

    def __call__(self, node: Node) -> Schema:
        if node.recursive_name is None:
            return self._schema(node)
        if node not in self._names:
            self._names[node] = name = self._reserve(node.recursive_name)
            self.definitions[name] = self._schema(node)
        return {"$ref": DEFS + self._names[node]}

    def _schema(self, node: Node) -> Schema:
        schema = node.schema(self)
        for key in self._keys_without_null.get(node, ()):
            schema["properties"][key] = without_null(schema["properties"][key])
        return schema

    def _reserve(self, wanted: str) -> str:
        name = re.sub(r"[^A-Za-z0-9_]+", "_", wanted)
        while name in self.definitions:
            name += "_"
        self.definitions[name] = {}
        return name

    def adopt(self, schema: Schema) -> Schema:
        names = {DEFS + name: self._reserve(name) for name in schema.get("$defs", ())}

        def rename(node: Schema) -> Schema:
            node.pop("discriminator", None)  # its mapping would point at what gets inlined
            if node.get("$ref") in names:
                node["$ref"] = DEFS + names[node["$ref"]]
            return node

        schema = transform(schema, rename, without_secret_defaults)
        for name, definition in schema.pop("$defs", {}).items():
            self.definitions[names[DEFS + name]] = definition
        return schema

    def default(self, node: Node, value: object) -> object:
        # Encoding would use an iterator up.
        if type(value) is object or value is msgspec.UNSET or isinstance(value, Iterator):
            return NO_MATCH
        try:
            is_json = value is None or type(value) in (str, int, bool)
            shown = value if is_json else self._encoder.to_json(value)
            # Shown only if sending it means the same: not a sentinel, a NaN or a masked secret.
            again = node.read(shown, Reading())
            is_same = bool(again == value or (type(value) is tuple and again == list(value)))
        except Exception:  # the user's constructors and `==` take part, and may raise anything
            return NO_MATCH
        return shown if is_same else NO_MATCH
