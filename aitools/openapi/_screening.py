"""Telling cheaply which schemas are safe to build lazily.

Only `AIFunction.from_schema` decides whether a schema can be used, but building every schema while
a document loads would be slow. So schemas that pass this screen are built on first use, and only
those that are large, recursive or odd are built at once.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from .._core.lazy import requires
from ._document import Node
from ._schemas import Schemas

with requires("jsonschema-rs"):
    import jsonschema_rs

# Far below the limits of `from_schema`, and above nearly all real requests.
_MAX_SIZE = 1000
_MAX_DEPTH = 20


class _MustBuildNow(Exception):
    pass


class Screen:
    """Looks at each schema of one document once, however many operations use it."""

    def __init__(self, schemas: Schemas) -> None:
        self._schemas = schemas
        # The size and depth of each node, by id. The node is kept so that its id is not reused.
        self._passed: dict[int, tuple[int, int, Node]] = {}
        self._patterns: set[str] = set()

    def passes(self, roots: Iterable[Any]) -> bool:
        """Whether these are small, finite and valid. Raises `Unsupported` for a bad reference."""
        try:
            sizes = [self._measure(root, 1, must_validate=True)[0] for root in roots]
        except (_MustBuildNow, AttributeError, TypeError, ValueError):
            return False
        return sum(sizes) <= _MAX_SIZE

    def _measure(self, node: Node, level: int, *, must_validate: bool) -> tuple[int, int]:
        """How many schemas a node holds, and how deep, with its references written out.

        Args:
            must_validate: True for a root and for the target of a reference. Any other node is
                validated along with the schema that holds it.
        """
        if id(node) in self._passed:
            size, depth, _ = self._passed[id(node)]
            if level + depth > _MAX_DEPTH:
                raise _MustBuildNow
            return size, depth
        if level >= _MAX_DEPTH:
            raise _MustBuildNow
        size = depth = 1
        referred = self._schemas.document.target(node["$ref"]) if "$ref" in node else None
        for child in self._schemas.subschemas(node):
            child_size, child_depth = self._measure(
                child, level + 1, must_validate=child is referred
            )
            size, depth = size + child_size, max(depth, child_depth + 1)
            if size > _MAX_SIZE:
                raise _MustBuildNow
        self._compile_patterns(node)
        if must_validate:
            if not jsonschema_rs.meta.is_valid(node):
                raise _MustBuildNow
            self._passed[id(node)] = size, depth, node
        return size, depth

    def _compile_patterns(self, node: Node) -> None:
        for pattern in (node.get("pattern", ""), *node.get("patternProperties", ())):
            if pattern not in self._patterns:
                jsonschema_rs.Draft202012Validator({"pattern": pattern})
                self._patterns.add(pattern)
