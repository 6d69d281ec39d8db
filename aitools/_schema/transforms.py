"""Transforms for `walk.transform`, each of which changes one node, and helpers to write them."""

from __future__ import annotations

import copy
import json
from collections.abc import Iterable

from .._core.conversion_options import Schema, SchemaOptions
from .walk import Transform, nodes, transform

NULL = {"type": "null"}
DRAFT_2020_12 = "https://json-schema.org/draft/2020-12/schema"
# These describe a value whichever member of a union it is, so they stay outside the `anyOf`.
_OUTER_KEYWORDS = ("description", "default", "title", "examples")
_JSON_TYPES = {
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    list: "array",
    dict: "object",
    type(None): "null",
}


def apply_options(schema: Schema, options: SchemaOptions) -> Schema:
    """Write a schema as the options ask."""
    wanted: list[tuple[bool, Transform]] = [
        (not options.closed_objects, open_object),
        (options.require_all_properties, require_all),
        (options.use_nullable_keyword, nullable_keyword),
        (options.move_defaults_to_description, lambda node: move_to_description(node, ["default"])),
    ]
    if changes := [change for is_wanted, change in wanted if is_wanted]:
        schema = transform(schema, *changes)
    if options.transform is not None:
        schema = transform(copy.deepcopy(schema), options.transform)
    if options.include_schema_keyword:
        return {"$schema": DRAFT_2020_12, **schema}
    return schema


def open_object(node: Schema) -> Schema:
    if node.get("additionalProperties") is False:
        del node["additionalProperties"]
    return node


def close_object(node: Schema) -> Schema:
    if "properties" in node:
        node.setdefault("additionalProperties", False)
    return node


def require_all(node: Schema) -> Schema:
    if "properties" in node:
        node["required"] = list(node["properties"])
    return node


def drop_title(node: Schema) -> Schema:
    node.pop("title", None)
    return node


def nullable_keyword(node: Schema) -> Schema:
    """Replace the null member of an `anyOf` with OpenAPI's `nullable: true`."""
    if NULL not in node.get("anyOf", ()):
        return node
    rest = [member for member in node.pop("anyOf") if member != NULL]
    return {**any_of(rest), **node, "nullable": True}


def typed_const(node: Schema) -> Schema:
    return typed_enum(node) if "const" in node else node


def typed_enum(node: Schema) -> Schema:
    """Write `const` as an enum, and give every enum a type: one branch for each, if mixed."""
    if "const" in node:
        node["enum"] = [node.pop("const")]
    if "enum" not in node or "type" in node:
        return node
    values = node.pop("enum")
    has_float = float in map(type, values)
    groups: dict[str, list[object]] = {}
    for value in values:
        kind = _JSON_TYPES[float if has_float and type(value) is int else type(value)]
        groups.setdefault(kind, []).append(value)
    members = [
        dict(NULL) if kind == "null" else {"type": kind, "enum": group}
        for kind, group in groups.items()
    ]
    return {**any_of(members), **node}


def any_of(members: Iterable[Schema]) -> Schema:
    """An `anyOf` with nested ones flattened and repeats dropped. A single member stands alone."""
    distinct: dict[str, Schema] = {}
    for member in members:
        for part in member["anyOf"] if member.keys() == {"anyOf"} else [member]:
            distinct.setdefault(repr(part), part)  # by repr, since True == 1
    flat = list(distinct.values())
    return flat[0] if len(flat) == 1 else {"anyOf": flat}


def or_null(node: Schema) -> Schema:
    """The same schema, also allowing null. Its description stays on the outside."""
    inner = {key: value for key, value in node.items() if key not in _OUTER_KEYWORDS}
    outer = {key: value for key, value in node.items() if key in _OUTER_KEYWORDS}
    return {**any_of([inner, dict(NULL)]), **outer} if inner else node


def allows_null(node: Schema) -> bool:
    """Whether null surely fits."""
    if members := node.get("anyOf") or node.get("oneOf"):
        return any(map(allows_null, members))
    if "type" in node:
        return "null" in node["type"]
    return node.keys() <= set(_OUTER_KEYWORDS)


def has_optional_keys(schema: Schema) -> bool:
    """Whether any object in a schema has a property that may be left out."""
    return any(
        not node.get("properties", {}).keys() <= set(node.get("required", ()))
        for node in nodes(schema)
    )


def add_note(node: Schema, note: str) -> Schema:
    """Append a remark to a node's description."""
    node["description"] = f"{node['description']} ({note})" if node.get("description") else note
    return node


def move_to_description(node: Schema, keywords: Iterable[str]) -> Schema:
    """Remove these keywords from a node, and append them to its description as text."""
    moved = [
        f"{keyword}: {json.dumps(node.pop(keyword), ensure_ascii=False)}"
        for keyword in list(keywords)
        if keyword in node
    ]
    return add_note(node, ", ".join(moved)) if moved else node
