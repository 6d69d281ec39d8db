"""Rewriting a schema so that every provider accepts it in normal (non-strict) mode."""

from __future__ import annotations

import re

from .._core.conversion_options import Schema
from .._schema import transforms
from .._schema.definitions import inline_references
from .._schema.walk import transform

REFUSED_AT_THE_ROOT = ("anyOf", "oneOf", "allOf", "enum", "not")
FORMATS = frozenset(
    ["date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"]
)
# Servers that turn a schema into a grammar, as with llguidance, fail on any other format.
COMMON_FORMATS = FORMATS | {"uri"}
# Regex syntax that JavaScript or Rust accepts but OpenAI's schema check rejects: Unicode classes,
# code points in braces, `(?<name>...)` groups, and escapes that Python lacks.
_FOREIGN_REGEX = r"\\[pPzkch]|\\[ux]\{|(?<!\\)\(\?<\w"


def portable(schema: Schema) -> Schema:
    """Rewrite a schema for normal mode. A schema made from a signature needs little change."""
    schema = transform(
        inline_references(schema),
        _with_items,
        transforms.typed_const,
        reference_without_siblings,
        _without_what_servers_refuse,
    )
    schema.pop("$schema", None)
    transforms.move_to_description(schema, REFUSED_AT_THE_ROOT)
    return {"type": "object", "properties": {}, **schema}


def _with_items(node: Schema) -> Schema:
    if "array" in node.get("type", ()):
        node.setdefault("items", {})
    return node


def _without_what_servers_refuse(node: Schema) -> Schema:
    """Move a format or a pattern to the description if it would get the request refused."""
    moved = []
    if "format" in node and str(node["format"]) not in COMMON_FORMATS:
        moved.append("format")
    if _is_foreign_regex(node.get("pattern")):
        moved.append("pattern")
    if any(map(_is_foreign_regex, node.get("patternProperties") or ())):
        moved.append("patternProperties")
        node.pop("additionalProperties", None)  # it would now apply to the matching keys too
    return transforms.move_to_description(node, moved)


def _is_foreign_regex(pattern: object) -> bool:
    if not isinstance(pattern, str):
        return False
    return re.search(_FOREIGN_REGEX, pattern.replace("\\\\", "")) is not None


def reference_without_siblings(node: Schema) -> Schema:
    """Wrap a `$ref` in `anyOf` if it has other keywords beside it, which providers reject."""
    if "$ref" in node and len(node) > 1 and "anyOf" not in node:
        node["anyOf"] = [{"$ref": node.pop("$ref")}]
    return node
