"""The one schema walker.

It enters only the keywords that hold schemas, so it never mistakes a property called "items" for
a keyword, or a `default` for a schema. A *node* is one schema, without regard to those inside it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from .._core.conversion_options import Schema

Transform: TypeAlias = Callable[[Schema], Schema]

_HOLDS_SCHEMAS = {
    *("items", "prefixItems", "contains", "additionalProperties", "propertyNames"),
    *("anyOf", "oneOf", "allOf", "not", "if", "then", "else"),
    *("unevaluatedItems", "unevaluatedProperties", "additionalItems"),
}
_HOLDS_SCHEMAS_BY_NAME = {
    *("properties", "patternProperties", "dependentSchemas", "dependencies"),
    *("$defs", "definitions"),
}
SAME_VALUE = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas")
"""The keywords whose schemas apply to the same value as their parent, not to a part of it."""


def map_children(schema: Schema, change: Transform) -> Schema:
    """A copy of one node, with `change` applied to each schema directly under it."""

    def visit(value: Any) -> Any:
        if isinstance(value, list):
            return [visit(item) for item in value]
        return change(value) if isinstance(value, dict) else value

    node = dict(schema)
    for keyword, value in schema.items():
        if keyword in _HOLDS_SCHEMAS:
            node[keyword] = visit(value)
        elif keyword in _HOLDS_SCHEMAS_BY_NAME and isinstance(value, dict):
            node[keyword] = {name: visit(item) for name, item in value.items()}
    return node


def transform(schema: Schema, *changes: Transform) -> Schema:
    """Apply the changes to every node, innermost first. They may alter the node they get."""
    node = map_children(schema, lambda child: transform(child, *changes))
    for change in changes:
        node = change(node)
    return node


def children(schema: Schema) -> list[Schema]:
    """The schemas directly under one node."""
    found: list[Schema] = []

    def collect(child: Schema) -> Schema:
        found.append(child)
        return child

    map_children(schema, collect)
    return found


def same_value_children(schema: Schema) -> list[Schema]:
    """The schemas directly under one node's `SAME_VALUE` keywords."""
    return children({keyword: schema[keyword] for keyword in SAME_VALUE if keyword in schema})


def nodes(schema: Schema) -> Iterator[Schema]:
    """A schema and every schema inside it."""
    yield schema
    for child in children(schema):
        yield from nodes(child)
