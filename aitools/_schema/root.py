"""The root of a tool's schema: a plain object that lists its properties, as providers want it.

A root's *parts* are the schemas that apply to the same object, through `allOf`, `anyOf`, `if` and
the like. Their properties are copied up to the root. A part that cannot be merged stays in place,
so its rules are still enforced.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator

from .._core.conversion_options import Schema
from .._core.errors import DefinitionError
from .definitions import DEFS, without_unused_definitions
from .drafts import ANNOTATIONS
from .transforms import any_of
from .walk import SAME_VALUE, map_children, same_value_children

_ABOUT_OTHER_KEYS = ("additionalProperties", "patternProperties", "unevaluatedProperties")
_CONDITIONS = (
    ("if", "then", "else"),
    ("not",),
    ("dependentRequired",),
    ("dependentSchemas",),
    ("minProperties", "maxProperties"),
    ("enum", "const"),
)


def as_parameters(schema: Schema) -> Schema:
    """Turn a normalised, valid schema into the schema of a tool's arguments.

    The root gets the properties of its `$ref`, `allOf`, `anyOf` and `oneOf`. If it then has
    `properties` and says nothing of other keys, it is closed.
    """
    definitions = schema.get("$defs", {})
    root = _flattened({key: value for key, value in schema.items() if key != "$defs"}, definitions)
    if not _may_be_object(root):
        raise DefinitionError("it must describe an object, since arguments have names")
    parts = list(_parts(root))
    if any("properties" in part for part in parts):
        can_be_closed = not any(map(_allows_other_keys, parts))
        if root.keys().isdisjoint(_ABOUT_OTHER_KEYS):
            root["properties"] = _all_properties(root, parts)
        if can_be_closed:
            root.setdefault("additionalProperties", False)
            if "unevaluatedProperties" in root and len(parts) > 1:
                # Unlike `unevaluatedProperties`, it would refuse the keys that a part lists.
                del root["additionalProperties"]
    root.pop("type", None)
    return without_unused_definitions({"type": "object", **root, "$defs": definitions})


def _flattened(node: Schema, definitions: Schema) -> Schema:
    """A copy in which the parts' references are inlined, and `allOf` is merged where it can be."""
    node = dict(node)
    of_same_value = {keyword: node[keyword] for keyword in SAME_VALUE if keyword in node}
    node |= map_children(of_same_value, lambda child: _flattened(child, definitions))
    parts = node.pop("allOf", [])
    if "$ref" in node:
        parts = [_flattened(definitions[node.pop("$ref").removeprefix(DEFS)], definitions), *parts]
    unmerged = []
    for part in parts:
        if isinstance(part, dict) and _can_merge(node, part):
            unmerged += part.get("allOf", ())
            _merge(node, part)
        else:
            unmerged.append(part)
    return node | {"allOf": unmerged} if unmerged else node


def _can_merge(node: Schema, part: Schema) -> bool:
    """Whether merging the keywords of two schemas gives a schema that takes what fits both."""
    for one, other in ((node, part), (part, node)):
        # What counts as another key depends on the `properties` beside the keyword.
        lists_more = not other.get("properties", {}).keys() <= one.get("properties", {}).keys()
        if "additionalProperties" in one and (lists_more or "patternProperties" in other):
            return False
    rules = node.keys() - ANNOTATIONS.keys() - {"type"}
    if "unevaluatedProperties" in part and rules:
        return False
    if node.keys() & {"if", "then", "else"} and part.keys() & {"if", "then", "else"}:
        return False
    shared = (node.keys() & part.keys()) - {*ANNOTATIONS, "properties", "required"}
    # By repr, since True == 1.
    return all(repr(node[keyword]) == repr(part[keyword]) for keyword in shared)


def _merge(node: Schema, part: Schema) -> None:
    for keyword, value in part.items():
        if keyword == "required":
            node[keyword] = list(dict.fromkeys([*node.get(keyword, ()), *value]))
        elif keyword == "properties":
            properties = node[keyword] = dict(node.get(keyword, {}))
            for key, item in value.items():
                properties[key] = _all_of(properties[key], item) if key in properties else item
        elif keyword != "allOf":
            node.setdefault(keyword, value)


def _all_of(first: Schema | bool, second: Schema | bool) -> Schema | bool:
    if first == second and repr(first) == repr(second):
        return first
    if isinstance(first, dict) and first.keys() == {"allOf"}:  # extend it, to avoid nesting
        return {"allOf": [*first["allOf"], second]}
    return {"allOf": [first, second]}


def _may_be_object(node: Schema | bool) -> bool:
    if isinstance(node, bool):
        return node
    choices = [node[keyword] for keyword in ("anyOf", "oneOf") if keyword in node]
    return (
        "object" in node.get("type", "object")
        and all(map(_may_be_object, node.get("allOf", ())))
        and all(any(map(_may_be_object, members)) for members in choices)
    )


def _parts(node: Schema) -> Iterator[Schema]:
    """A node, and every schema under it that applies to the same value."""
    yield node
    for child in same_value_children(node):
        yield from _parts(child)


def _allows_other_keys(node: Schema) -> bool:
    return any(node.get(keyword, False) is not False for keyword in _ABOUT_OTHER_KEYS)


def _keys_named(node: Schema) -> Iterator[str]:
    yield from node.get("properties", ())
    yield from node.get("required", ())
    yield from node.get("dependentSchemas", ())
    for key, needed in node.get("dependentRequired", {}).items():
        yield from (key, *needed)


def _all_properties(root: Schema, parts: list[Schema]) -> Schema:
    """A schema for every key that the root or one of its parts names."""
    properties: Schema = {key: {} for part in parts for key in _keys_named(part)}
    return properties | _property_schemas(root)


def _property_schemas(node: Schema | bool) -> Schema:
    """For each key that a node describes, a schema for whatever may be sent under it."""
    if isinstance(node, bool):
        return {}
    described: Schema = {}
    for keyword in ("anyOf", "oneOf"):
        described |= _property_schemas_of_union(
            [m for m in node.get(keyword, ()) if isinstance(m, dict)]
        )
    for part in node.get("allOf", ()):
        described |= _property_schemas(part)
    return described | dict(node.get("properties", {}))


def _property_schemas_of_union(members: list[Schema]) -> Schema:
    forms: dict[str, list[Schema]] = {}
    for member in members:
        named: Schema = {key: {} for part in _parts(member) for key in _keys_named(part)}
        for key, item in (named | _property_schemas(member)).items():
            if item is not False:
                forms.setdefault(key, []).append({} if item is True else item)
    # A member that allows other keys may take any of these keys with any value.
    if any(_allows_other_keys(part) for member in members for part in _parts(member)):
        return {}
    return {key: {} if {} in items else any_of(items) for key, items in forms.items()}


def without_keys(schema: Schema, keys: Collection[str]) -> Schema:
    """The schema without these keys, whose values a `partial` has fixed.

    A rule that depends on a fixed key is left out too, so only the full schema can enforce it.
    """

    def without(original: Schema) -> Schema:
        node = dict(original)
        for group in _CONDITIONS:
            condition = {keyword: node[keyword] for keyword in group if keyword in node}
            if any(_depends_on(part, keys) for part in _parts(condition)):
                node = {keyword: value for keyword, value in node.items() if keyword not in group}
        if "oneOf" in node and any(_depends_on(part, keys) for part in _parts(node)):
            members = node.pop("oneOf")  # without the keys, a value may fit several
            node.setdefault("anyOf", members)
        if "properties" in node:
            node["properties"] = {k: v for k, v in node["properties"].items() if k not in keys}
        if "required" in node:
            node["required"] = [key for key in node["required"] if key not in keys]
        inner = {keyword: node[keyword] for keyword in SAME_VALUE if keyword in node}
        return node | map_children(inner, without)

    return without_unused_definitions(without(schema)) if keys else schema


def _depends_on(node: Schema, keys: Collection[str]) -> bool:
    sees_all_keys = not node.keys().isdisjoint(["minProperties", "maxProperties", "enum", "const"])
    return sees_all_keys or any(key in keys for key in _keys_named(node))
