"""Writing a schema as a provider takes it, normally or in its strict subset."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import partial

import msgspec

from .._core.conversion_options import Schema
from .._schema import transforms as t
from .._schema.walk import children, nodes, transform

_STRUCTURE = {
    *("type", "properties", "required", "additionalProperties", "items", "prefixItems"),
    *("enum", "anyOf", "$ref", "$defs", "description"),
}
_NOISE = ("title", "discriminator", "$schema", "$id", "$comment", "deprecated")
_REFUSED_AT_THE_ROOT = ("anyOf", "oneOf", "allOf", "enum", "not")
# Lookaround, inline flags, backreferences, word boundaries and Python's own anchors.
_UNUSUAL_REGEX = r"\(\?[^:]|\\[1-9bBAZzk]"

_FREE_KEYS = "it has an object with keys of the model's choosing"

FORMATS = frozenset(
    ["date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"]
)
BOUNDS = frozenset(["minimum", "maximum", "minItems", "maxItems"])


class Inexpressible(Exception):
    """The strict subset could hold this schema only with another meaning."""


class Subset(msgspec.Struct, frozen=True, kw_only=True):
    """What a provider's strict mode takes.

    Attributes:
        keywords: The constraints that it keeps. Others move into the description.
        requires_all: Whether every property must be required.
        is_free_form: Whether it has maps, mixed tuples and untyped values.
        has_recursion: Whether a schema may refer to itself.
        caps: The most of each `measure` for one tool.
        budget: The most of each `measure` for one request.
    """

    keywords: frozenset[str]
    formats: frozenset[str] = FORMATS
    requires_all: bool = False
    is_free_form: bool = False
    has_recursion: bool = False
    caps: Mapping[str, int] = {}
    budget: Mapping[str, int] = {}


def portable(schema: Schema) -> Schema:
    """What every provider takes in normal mode. Only a declaration's schema needs much of this."""
    schema = transform(t.inline_references(schema), _with_items, t.typed_const, _bare_reference)
    schema.pop("$schema", None)
    t.move_to_description(schema, _REFUSED_AT_THE_ROOT)
    return {"type": "object", "properties": {}, **schema}


def _with_items(node: Schema) -> Schema:
    if "array" in node.get("type", ()):
        node.setdefault("items", {})
    return node


def _bare_reference(node: Schema) -> Schema:
    if "$ref" in node and len(node) > 1 and "anyOf" not in node:
        node["anyOf"] = [{"$ref": node.pop("$ref")}]
    return node


def strict(schema: Schema, subset: Subset, null_means_default: bool) -> Schema:
    """A schema in a strict subset. Raises `Inexpressible`."""
    if any(keyword in schema for keyword in _REFUSED_AT_THE_ROOT):
        raise Inexpressible("its root is not a plain object")
    if "properties" not in schema and schema.get("additionalProperties") is not False:
        raise Inexpressible(_FREE_KEYS)
    schema = portable(schema)
    for node in nodes(schema):
        _check_foreign(node, node is schema)
    schema = transform(schema, _plain_form)
    if "$defs" in schema:
        _check_recursion(schema, subset)
    if subset.requires_all:
        schema = transform(schema, partial(_null_for_absent, allowed=null_means_default))
    schema = transform(schema, partial(_restrict, subset=subset))
    if not subset.is_free_form:
        for node in nodes(schema):
            _check_shape(node)
    for name, amount in measure(schema).items():
        if amount > subset.caps.get(name, amount):
            raise Inexpressible(f"it has more than {subset.caps[name]} {name}")
    return schema


def _check_foreign(node: Schema, is_root: bool) -> None:
    """What only another's schema has, and closing its objects would give another meaning."""
    properties, required = node.get("properties", {}), node.get("required", [])
    is_unsaid = node.get("properties") == {} and "additionalProperties" not in node and not is_root
    if is_unsaid or node.keys() & {"unevaluatedProperties", "patternProperties"}:
        raise Inexpressible(_FREE_KEYS)
    if not isinstance(required, list) or not set(required) <= properties.keys():
        raise Inexpressible("it requires a key that it does not describe")
    bounds = (node.get("exclusiveMinimum"), node.get("exclusiveMaximum"), *properties.values())
    if isinstance(node.get("items"), list) or any(isinstance(item, bool) for item in bounds):
        raise Inexpressible("it has a boolean schema, or a form from an older draft")


def _plain_form(node: Schema) -> Schema:
    """One way to say each thing: unions as `anyOf`, enums typed."""
    for keyword in _NOISE:
        node.pop(keyword, None)
    if "oneOf" in node and "anyOf" not in node:
        node["anyOf"] = node.pop("oneOf")
    if len(node.get("allOf", ())) == 1 and "type" not in node:
        node = _bare_reference(node.pop("allOf")[0] | node)
    if isinstance(kinds := node.get("type"), list):
        if "enum" in node:
            del node["type"]
        else:
            outer = {key: node.pop(key) for key in ("description", "default") if key in node}
            node = (
                t.any_of(dict(t.NULL) if k == "null" else node | {"type": k} for k in kinds) | outer
            )
    node = t.typed_enum(node)
    return t.or_null(node) if node.pop("nullable", False) else node


def _check_recursion(schema: Schema, subset: Subset) -> None:
    if not subset.has_recursion:
        raise Inexpressible("it is recursive")
    if not subset.requires_all and any(map(_needs_reference, schema["$defs"].values())):
        raise Inexpressible("it is recursive through a required property")


def _needs_reference(node: Schema) -> bool:
    required = {
        key: item
        for key, item in node.get("properties", {}).items()
        if key in node.get("required", ())
    }
    return "$ref" in node or any(map(_needs_reference, children(node | {"properties": required})))


def _null_for_absent(node: Schema, allowed: bool) -> Schema:
    for key, item in node.get("properties", {}).items():
        if key in node.get("required", ()) or not isinstance(item, dict):
            continue
        if t.allows_null(item):
            if "default" not in item:
                raise Inexpressible(f"leaving out {key!r} is not the same as sending null")
        elif allowed:
            node["properties"][key] = t.or_null(item)
        else:
            raise Inexpressible(f"{key!r} is optional, and null cannot stand for its absence")
    return t.require_all(node)


def _restrict(node: Schema, subset: Subset) -> Schema:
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
    return t.move_to_description(t.close_object(node), moved)


def _check_shape(node: Schema) -> None:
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
    if not re.fullmatch(r"#/\$defs/[^/]+", node.get("$ref", t.DEFS + "none")):
        raise Inexpressible("it has a reference that is not to $defs")


def measure(schema: Schema) -> dict[str, int]:
    """How much a schema has of each thing that some provider limits."""
    every = list(nodes(schema))
    keys = [key for node in every for key in node.get("properties", ())]
    enums = [[str(value) for value in node["enum"]] for node in every if "enum" in node]
    values = [value for enum in enums for value in enum]
    return {
        "strict tools": 1,
        "properties": len(keys),
        "optional parameters": len(keys) - sum(len(node.get("required", ())) for node in every),
        "union types": sum("anyOf" in node for node in every),
        "enum values": len(values),
        "characters of names and values": len("".join([*keys, *values, *schema.get("$defs", ())])),
        "characters in a long enum": max(
            (len("".join(e)) for e in enums if len(e) > 250), default=0
        ),
        "levels": _depth(schema),
    }


def _depth(node: Schema) -> int:
    return (node.get("type") in ("object", "array")) + max(map(_depth, children(node)), default=0)


OPENAI = Subset(
    keywords=BOUNDS | {"exclusiveMinimum", "exclusiveMaximum", "multipleOf", "pattern"},
    requires_all=True,
    has_recursion=True,
    caps={
        "levels": 10,
        "properties": 5000,
        "enum values": 1000,
        "characters of names and values": 120_000,
        "characters in a long enum": 15_000,
    },
)
ANTHROPIC = Subset(
    keywords=frozenset(["default", "pattern", "minItems"]),
    formats=FORMATS | {"uri"},
    budget={"strict tools": 20, "optional parameters": 24, "union types": 16},
)
GEMINI = Subset(
    keywords=BOUNDS,
    formats=frozenset(["date-time", "date", "time"]),
    is_free_form=True,
    has_recursion=True,
)
