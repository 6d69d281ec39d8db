"""From nodes to JSON Schema: msgspec writes the schemas, and one pass makes them fit for models."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

import msgspec

from .._core.conversion_options import Schema
from .._results.encode import ResultEncoder
from .._schema.transforms import DEFS, inline_references
from .._schema.walk import transform
from .node import MISFIT, Node, Walk
from .scalars import Scalar


def render_schema(root: Node, encoder: ResultEncoder) -> Schema:
    """The schema of a node, inline at the root, with `$defs` only for what is recursive."""
    renderer = _Renderer(root, encoder)
    schema = renderer(root)
    if renderer.definitions:
        schema = inline_references(schema | {"$defs": renderer.definitions})
    return schema


def conformance_test(root: Node) -> Callable[[Any], bool]:
    """A test that passes only JSON which fits the node's schema, though not all such JSON."""
    is_exact = all(node.wire_is_exact for node in root.descendants())

    def fits(value: Any) -> bool:
        try:
            msgspec.convert(value, root.wire, str_keys=True)
        except ValueError:
            return False
        return True

    return fits if is_exact else lambda value: False


@lru_cache(maxsize=32)
def _scalar_schema(node: Node) -> Schema:
    return msgspec.json.schema(node.wire)


class _Renderer:
    def __init__(self, root: Node, encoder: ResultEncoder) -> None:
        self._encoder = encoder
        self._names: dict[Node, str] = {}
        self.definitions: dict[str, Schema] = {}
        nodes = [node for node in root.descendants() if node.is_drafted]
        schemas, components = (
            msgspec.json.schema_components(n.wire for n in nodes) if nodes else ((), {})
        )
        self._drafts = {
            node: components[schema["$ref"].removeprefix(DEFS)] if "$ref" in schema else schema
            for node, schema in zip(nodes, schemas, strict=True)
        }

    def __call__(self, node: Node) -> Schema:
        if node.recursive_name is None:
            return self._refined(node)
        if node not in self._names:
            self._names[node] = name = self._reserve(node.recursive_name)
            self.definitions[name] = self._refined(node)
        return {"$ref": DEFS + self._names[node]}

    def _refined(self, node: Node) -> Schema:
        draft = _scalar_schema(node) if isinstance(node, Scalar) else self._drafts.get(node, {})
        return node.refine(dict(draft), self)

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
            return (
                node | {"$ref": DEFS + names[node["$ref"]]} if node.get("$ref") in names else node
            )

        schema = transform(schema, rename)
        for name, definition in schema.pop("$defs", {}).items():
            self.definitions[names[DEFS + name]] = definition
        return schema

    def default(self, node: Node, value: Any) -> Any:
        # Encoding would use an iterator up.
        if type(value) is object or value is msgspec.UNSET or isinstance(value, Iterator):
            return MISFIT
        try:
            shown = self._encoder.to_json(value)
            # Shown only if sending it means the same: not a sentinel, a NaN or a masked secret.
            again = node.read(shown, Walk())
            is_same = bool(again == value or (type(value) is tuple and again == list(value)))
        except Exception:
            return MISFIT
        return shown if is_same else MISFIT
