"""Rewriting a schema in the subset of JSON Schema that a provider's strict mode accepts.

A constraint that the subset lacks moves into the description, and aitools still enforces it when
the tool is called. If the subset would change what a schema means, `Inexpressible` is raised, and
the tool is sent non-strict.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import partial

import msgspec

from .._core.conversion_options import Schema
from .._schema import transforms
from .._schema.lean import without_idle_keywords
from .._schema.walk import children, nodes, transform
from ._portable import (
    COMMON_FORMATS,
    FORMATS,
    REFUSED_AT_THE_ROOT,
    portable,
    reference_without_siblings,
)

# The keywords that every strict subset has.
_STRUCTURE = {
    "type",
    "properties",
    "required",
    "additionalProperties",
    "items",
    "prefixItems",
    "enum",
    "anyOf",
    "$ref",
    "$defs",
    "description",
}
_DROPPED_KEYWORDS = ("title", "discriminator", "$schema", "$id", "$comment", "deprecated")
# Lookaround, inline flags, backreferences, word boundaries and Python's own anchors.
_UNUSUAL_REGEX = r"\(\?[^:]|\\[1-9bBAZzk]"

_FREE_KEYS = "it has an object with keys of the model's choosing"

_BOUNDS = frozenset(["minimum", "maximum", "minItems", "maxItems"])


class Inexpressible(Exception):
    """The strict subset could hold this schema only with another meaning."""


class Subset(msgspec.Struct, frozen=True, kw_only=True, eq=False):
    """What a provider's strict mode takes.

    Attributes:
        keywords: The constraints that it keeps. Others move into the description.
        formats: The values of `format` that it keeps.
        requires_all: Whether every property must be required.
        is_free_form: Whether it has maps, mixed tuples and untyped values.
        has_recursion: Whether a schema may refer to itself.
        tool_limits: The limits on one tool, by the names that `measure` gives.
        budget: The limits on all the tools of one request, by the same names.
    """

    keywords: frozenset[str]
    formats: frozenset[str] = FORMATS
    requires_all: bool = False
    is_free_form: bool = False
    has_recursion: bool = False
    tool_limits: Mapping[str, int] = {}
    budget: Mapping[str, int] = {}


def in_subset(schema: Schema, subset: Subset, null_means_default: bool) -> Schema:
    """Rewrite a schema in a strict subset. Raises `Inexpressible`.

    Args:
        null_means_default: Whether the tool reads null as if the key had been left out.
    """
    if any(keyword in schema for keyword in REFUSED_AT_THE_ROOT):
        raise Inexpressible("its root is not a plain object")
    if "properties" not in schema and schema.get("additionalProperties") is not False:
        raise Inexpressible(_FREE_KEYS)
    if any("patternProperties" in node for node in nodes(schema)):
        raise Inexpressible(_FREE_KEYS)
    schema = portable(without_idle_keywords(schema))
    for node in nodes(schema):
        _check_can_be_closed(node, node is schema)
    schema = transform(schema, _normalized)
    if "$defs" in schema:
        _check_recursion(schema, subset)
    if subset.requires_all:
        schema = transform(schema, partial(_null_for_absent, null_means_default))
    schema = transform(schema, partial(_restrict, subset=subset))
    if not subset.is_free_form:
        for node in nodes(schema):
            _check_not_free_form(node)
    for name, amount in measure(schema).items():
        if amount > subset.tool_limits.get(name, amount):
            raise Inexpressible(f"it has more than {subset.tool_limits[name]} {name}")
    return schema


def _check_can_be_closed(node: Schema, is_root: bool) -> None:
    """Refuse an object whose meaning would change if unlisted keys were forbidden.

    Only schemas from elsewhere have these forms; a signature never produces them.
    """
    properties, required = node.get("properties", {}), node.get("required", [])
    takes_any_key = node.get("properties") == {} and "additionalProperties" not in node
    if takes_any_key and not is_root:
        raise Inexpressible(_FREE_KEYS)
    if "unevaluatedProperties" in node:
        raise Inexpressible(_FREE_KEYS)
    if not isinstance(required, list) or not set(required) <= properties.keys():
        raise Inexpressible("it requires a key that it does not describe")
    parts = (node.get("exclusiveMinimum"), node.get("exclusiveMaximum"), *properties.values())
    if isinstance(node.get("items"), list) or any(isinstance(part, bool) for part in parts):
        raise Inexpressible("it has a boolean schema, or a form from an older draft")


def _normalized(node: Schema) -> Schema:
    """Write each thing in one way: a union as `anyOf`, and an enum with a `type`."""
    for keyword in _DROPPED_KEYWORDS:
        node.pop(keyword, None)
    if "oneOf" in node and "anyOf" not in node:
        node["anyOf"] = node.pop("oneOf")
    if len(node.get("allOf", ())) == 1 and "type" not in node:
        node = reference_without_siblings(node.pop("allOf")[0] | node)
    if isinstance(node.get("type"), list):
        if "enum" in node:
            del node["type"]
        else:
            node = _types_as_union(node)
    node = transforms.typed_enum(node)
    if node.pop("nullable", False):
        return transforms.or_null(node)
    return node


def _types_as_union(node: Schema) -> Schema:
    """An `anyOf` with a member for each item of a list under `type`."""
    annotations = {key: node.pop(key) for key in ("description", "default") if key in node}
    members = []
    for kind in node["type"]:
        if kind == "null":
            members.append(dict(transforms.NULL))
        else:
            members.append(node | {"type": kind})
    return transforms.any_of(members) | annotations


def _check_recursion(schema: Schema, subset: Subset) -> None:
    if not subset.has_recursion:
        raise Inexpressible("it is recursive")
    if not subset.requires_all and any(map(_requires_a_reference, schema["$defs"].values())):
        raise Inexpressible("it is recursive through a required property")


def _requires_a_reference(node: Schema) -> bool:
    required = {
        key: item
        for key, item in node.get("properties", {}).items()
        if key in node.get("required", ())
    }
    return "$ref" in node or any(
        map(_requires_a_reference, children(node | {"properties": required}))
    )


def _null_for_absent(null_means_default: bool, node: Schema) -> Schema:
    """Require every key. An optional key takes null instead, if the tool reads null as absent."""
    for key, item in node.get("properties", {}).items():
        if key in node.get("required", ()) or not isinstance(item, dict):
            continue
        if transforms.allows_null(item):
            has_null_default = "default" in item and item["default"] is None
            if not (has_null_default and null_means_default):
                raise Inexpressible(f"leaving out {key!r} is not the same as sending null")
            del item["default"]  # which says nothing once the key is required
        elif null_means_default:
            node["properties"][key] = transforms.or_null(item)
        else:
            raise Inexpressible(f"{key!r} is optional, and null cannot stand for its absence")
    return transforms.require_all(node)


def _restrict(node: Schema, subset: Subset) -> Schema:
    """Close an object, and move the keywords that the subset lacks into the description."""
    if any(set(part) & {"properties", "$ref", "anyOf"} for part in node.get("allOf", ())):
        raise Inexpressible("it has allOf")
    keep = _STRUCTURE | subset.keywords
    moved = [keyword for keyword in node if keyword not in keep and keyword != "format"]
    if node.get("format") not in subset.formats:
        moved.append("format")
    if re.search(_UNUSUAL_REGEX, node.get("pattern", "")):
        moved.append("pattern")
    if "maxItems" not in keep and node.get("minItems", 0) > 1:
        moved.append("minItems")
    if subset.is_free_form and node.get("type") == "boolean":
        moved.append("enum")
    return transforms.move_to_description(transforms.close_object(node), moved)


def _check_not_free_form(node: Schema) -> None:
    """Refuse what only a free-form subset can hold."""
    inside = [*node.get("properties", {}).values(), node.get("items", {})]
    if not node.keys() & {"type", "anyOf", "$ref"} or any(item is True for item in inside):
        raise Inexpressible("it has a value of any type")
    if "prefixItems" in node:
        raise Inexpressible("it has a tuple of mixed types")
    if node.get("type") == "object" and node.get("additionalProperties") is not False:
        raise Inexpressible(_FREE_KEYS)
    if "anyOf" in node and node.keys() & {"type", "properties"}:
        raise Inexpressible("it has anyOf beside a type")
    if "enum" in node and node["type"] in ("array", "object"):
        raise Inexpressible("it has an enum of arrays or objects")
    if "$ref" in node and not re.fullmatch(r"#/\$defs/[^/]+", node["$ref"]):
        raise Inexpressible("it has a reference that is not to $defs")


def measure(schema: Schema) -> dict[str, int]:
    """How much a schema has of each thing that some provider limits."""
    all_nodes = list(nodes(schema))
    keys = [key for node in all_nodes for key in node.get("properties", ())]
    required = [key for node in all_nodes for key in node.get("required", ())]
    enums = [[str(value) for value in node["enum"]] for node in all_nodes if "enum" in node]
    values = [value for enum in enums for value in enum]
    long_enum_sizes = [len("".join(enum)) for enum in enums if len(enum) > 250]
    return {
        "strict tools": 1,
        "properties": len(keys),
        "optional parameters": len(keys) - len(required),
        "union types": sum("anyOf" in node for node in all_nodes),
        "enum values": len(values),
        "characters of names and values": len("".join([*keys, *values, *schema.get("$defs", ())])),
        "characters in a long enum": max(long_enum_sizes, default=0),
        "levels": _depth(schema),
    }


def _depth(node: Schema) -> int:
    below = max(map(_depth, children(node)), default=0)
    if node.get("type") in ("object", "array"):
        return below + 1
    return below


OPENAI = Subset(
    keywords=_BOUNDS | {"exclusiveMinimum", "exclusiveMaximum", "multipleOf", "pattern"},
    requires_all=True,
    has_recursion=True,
    tool_limits={
        "levels": 10,
        "properties": 5000,
        "enum values": 1000,
        "characters of names and values": 120_000,
        "characters in a long enum": 15_000,
    },
)
ANTHROPIC = Subset(
    keywords=frozenset(["default", "pattern", "minItems"]),
    formats=COMMON_FORMATS,
    budget={"strict tools": 20, "optional parameters": 24, "union types": 16},
)
GEMINI = Subset(
    keywords=_BOUNDS,
    formats=frozenset(["date-time", "date", "time"]),
    is_free_form=True,
    has_recursion=True,
)
