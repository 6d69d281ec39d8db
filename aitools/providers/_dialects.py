"""Writing a schema as a provider takes it, normally or in its strict subset."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import partial

import msgspec

from .._core.conversion_options import Schema
from .._schema import transforms
from .._schema.definitions import inline_references
from .._schema.lean import without_idle_keywords
from .._schema.walk import children, nodes, transform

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
_REFUSED_AT_THE_ROOT = ("anyOf", "oneOf", "allOf", "enum", "not")
# Lookaround, inline flags, backreferences, word boundaries and Python's own anchors.
_UNUSUAL_REGEX = r"\(\?[^:]|\\[1-9bBAZzk]"
# What JavaScript or Rust takes and OpenAI's check of a schema does not: Unicode classes, code
# points in braces, their named groups, and escapes that Python lacks.
_FOREIGN_REGEX = r"\\[pPzkch]|\\[ux]\{|(?<!\\)\(\?<\w"

_FREE_KEYS = "it has an object with keys of the model's choosing"

FORMATS = frozenset(
    ["date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"]
)
# Servers that turn a schema into a grammar, as with llguidance, fail on any other format.
_COMMON_FORMATS = FORMATS | {"uri"}
BOUNDS = frozenset(["minimum", "maximum", "minItems", "maxItems"])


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
    """A schema as every provider takes it in normal mode. A signature's needs little change."""
    schema = transform(
        inline_references(schema),
        _with_items,
        transforms.typed_const,
        _reference_without_siblings,
        _without_what_servers_refuse,
    )
    schema.pop("$schema", None)
    transforms.move_to_description(schema, _REFUSED_AT_THE_ROOT)
    return {"type": "object", "properties": {}, **schema}


def _with_items(node: Schema) -> Schema:
    if "array" in node.get("type", ()):
        node.setdefault("items", {})
    return node


def _without_what_servers_refuse(node: Schema) -> Schema:
    """Put into words a format or a pattern that would get the whole request refused."""
    moved = []
    if "format" in node and str(node["format"]) not in _COMMON_FORMATS:
        moved.append("format")
    if _is_foreign_regex(node.get("pattern")):
        moved.append("pattern")
    if any(map(_is_foreign_regex, node.get("patternProperties") or ())):
        moved.append("patternProperties")
        node.pop("additionalProperties", None)  # which would now apply to the keys that match
    return transforms.move_to_description(node, moved)


def _is_foreign_regex(pattern: object) -> bool:
    if not isinstance(pattern, str):
        return False
    return re.search(_FOREIGN_REGEX, pattern.replace("\\\\", "")) is not None


def _reference_without_siblings(node: Schema) -> Schema:
    if "$ref" in node and len(node) > 1 and "anyOf" not in node:
        node["anyOf"] = [{"$ref": node.pop("$ref")}]
    return node


def strict(schema: Schema, subset: Subset, null_means_default: bool) -> Schema:
    """A schema in a strict subset. Raises `Inexpressible`."""
    if any(keyword in schema for keyword in _REFUSED_AT_THE_ROOT):
        raise Inexpressible("its root is not a plain object")
    if "properties" not in schema and schema.get("additionalProperties") is not False:
        raise Inexpressible(_FREE_KEYS)
    if any("patternProperties" in node for node in nodes(schema)):
        raise Inexpressible(_FREE_KEYS)
    schema = portable(without_idle_keywords(schema))
    for node in nodes(schema):
        _check_can_be_closed(node, node is schema)
    schema = transform(schema, _in_one_form)
    if "$defs" in schema:
        _check_recursion(schema, subset)
    if subset.requires_all:
        schema = transform(schema, partial(_null_for_absent, null_means_default))
    schema = transform(schema, partial(_restrict, subset=subset))
    if not subset.is_free_form:
        for node in nodes(schema):
            _check_shape(node)
    for name, amount in measure(schema).items():
        if amount > subset.caps.get(name, amount):
            raise Inexpressible(f"it has more than {subset.caps[name]} {name}")
    return schema


def _check_can_be_closed(node: Schema, is_root: bool) -> None:
    """Refuse what would change its meaning if its objects were closed. No signature gives it."""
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


def _in_one_form(node: Schema) -> Schema:
    """One way to say each thing: unions as `anyOf`, enums typed."""
    for keyword in _DROPPED_KEYWORDS:
        node.pop(keyword, None)
    if "oneOf" in node and "anyOf" not in node:
        node["anyOf"] = node.pop("oneOf")
    if len(node.get("allOf", ())) == 1 and "type" not in node:
        node = _reference_without_siblings(node.pop("allOf")[0] | node)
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
    """Require every key, and let null stand for leaving one out where the tool reads it so."""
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


def _check_shape(node: Schema) -> None:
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
    formats=_COMMON_FORMATS,
    budget={"strict tools": 20, "optional parameters": 24, "union types": 16},
)
GEMINI = Subset(
    keywords=BOUNDS,
    formats=frozenset(["date-time", "date", "time"]),
    is_free_form=True,
    has_recursion=True,
)
