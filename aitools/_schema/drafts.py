"""Rewriting the keywords of older drafts, and of OpenAPI 3.0, as those of draft 2020-12.

Real schemas mix the drafts and seldom say so. So each older form is recognised by its shape,
which has no other meaning in 2020-12.
"""

from __future__ import annotations

from typing import Any

from .._core.conversion_options import Schema
from .._core.errors import DefinitionError
from .patterns import strictly_spelt
from .transforms import NULL, allows_null, or_null

ANNOTATIONS = {
    **dict.fromkeys(["title", "description", "format", "$comment"], str),
    **dict.fromkeys(["deprecated", "readOnly", "writeOnly"], bool),
    "examples": list,
    "default": object,
}
"""The class that each annotation's value must have. A wrong one is dropped: it holds no rule."""

_ONLY_IN_DRAFT_3 = ("extends", "disallow", "divisibleBy")


def in_current_keywords(node: Schema) -> Schema:
    """A copy of one node in the keywords of 2020-12, apart from references and `nullable`."""
    node = {keyword: value for keyword, value in node.items() if _is_worth_keeping(keyword, value)}
    for keyword in _ONLY_IN_DRAFT_3:
        if keyword in node:
            raise DefinitionError(f"it uses {keyword!r} of draft 3, which cannot be enforced")
    _convert_tuple(node)
    _convert_bound(node, "exclusiveMinimum", "minimum")
    _convert_bound(node, "exclusiveMaximum", "maximum")
    _convert_dependencies(node)
    _convert_required(node)
    _convert_patterns(node)
    if node.get("type") == "any":
        del node["type"]
    return node


def _is_worth_keeping(keyword: str, value: object) -> bool:
    if keyword in ANNOTATIONS:
        return isinstance(value, ANNOTATIONS[keyword])
    return value is not None or keyword == "const"  # some generators write null for "not set"


def _convert_tuple(node: Schema) -> None:
    rest = node.pop("additionalItems", None)
    if isinstance(node.get("items"), list):
        if positions := node.pop("items"):
            node["prefixItems"] = positions
        if rest is not None:
            node["items"] = rest


def _convert_bound(node: Schema, exclusive: str, inclusive: str) -> None:
    if isinstance(node.get(exclusive), bool):
        is_exclusive = node.pop(exclusive)
        if is_exclusive and inclusive in node:
            node[exclusive] = node.pop(inclusive)


def _convert_dependencies(node: Schema) -> None:
    if not isinstance(node.get("dependencies"), dict):
        return
    for key, needed in node.pop("dependencies").items():
        keyword = "dependentRequired" if isinstance(needed, list) else "dependentSchemas"
        earlier = node.get(keyword, {})
        if not isinstance(earlier, dict) or key in earlier:
            raise DefinitionError(f"it has both 'dependencies' and {keyword!r} for one key")
        node[keyword] = earlier | {key: needed}


def _convert_patterns(node: Schema) -> None:
    if isinstance(node.get("pattern"), str):
        node["pattern"] = strictly_spelt(node["pattern"])
    if isinstance(by_pattern := node.get("patternProperties"), dict):
        respelt = {strictly_spelt(pattern): item for pattern, item in by_pattern.items()}
        if len(respelt) == len(by_pattern):  # no two patterns have become the same
            node["patternProperties"] = respelt


def _convert_required(node: Schema) -> None:
    """Move `required: true` from each property to the list, and name no key twice."""
    if isinstance(node.get("required"), bool):
        del node["required"]
    listed, properties = node.get("required", []), node.get("properties")
    if not isinstance(listed, list) or not all(isinstance(key, str) for key in listed):
        return  # the validator will refuse it
    if isinstance(properties, dict):
        listed = listed + [key for key, item in properties.items() if _is_marked_required(item)]
    if listed:
        node["required"] = list(dict.fromkeys(listed))


def _is_marked_required(schema: Any) -> bool:
    return isinstance(schema, dict) and schema.get("required") is True


def without_nullable(node: Schema) -> Schema:
    """Replace `nullable: true` with a null type. The given node may be changed."""
    if node.pop("nullable", None) is not True:
        return node
    try:
        only_type_decides = node.keys().isdisjoint(["enum", "const", "$ref", "allOf", "not", "if"])
        if only_type_decides and "type" in node and "null" in node["type"] and allows_null(node):
            return node
        return or_null(node)
    except (TypeError, AttributeError):  # it is malformed, and the validator will say how
        return {"anyOf": [node, dict(NULL)]}
