"""Making a schema shorter, for fewer tokens, without changing which values it takes.

Some keywords look redundant, but are kept:

- `additionalProperties: false` says that other keys are refused.
- `additionalProperties: true`, since several frameworks close an object that lacks the keyword.
- `type` beside `enum`, `properties: {}` and `items: {}`, without which some servers refuse a tool.
"""

from __future__ import annotations

from typing import Any

from .._core.conversion_options import Schema
from .._core.faults import spelling
from .transforms import DRAFT_2020_12, NULL, add_note
from .walk import transform

_ANNOTATIONS = {"description", "default", "title", "examples", "deprecated"}

# With this value, each keyword means what its absence means.
_IDLE_VALUES: dict[str, object] = {
    **dict.fromkeys(["description", "title"], ""),
    **dict.fromkeys(["minLength", "minItems", "minProperties"], 0),
    **dict.fromkeys(["uniqueItems", "deprecated", "readOnly", "writeOnly", "nullable"], False),
    "required": [],
    "examples": [],
    "$defs": {},
    "propertyNames": {"type": "string"},
}


def without_idle_keywords(schema: Schema) -> Schema:
    """A tool's schema without the keywords that tell a model nothing. It takes the same values."""
    schema = transform(schema, _prune)
    if schema.get("$schema") == DRAFT_2020_12:
        del schema["$schema"]
    # A one-word title at the root is the name of a generated class, such as "get_weatherArguments".
    if str(schema.get("title")).isidentifier():
        schema.pop("title", None)
    return schema


def _prune(node: Schema) -> Schema:
    for keyword in node.keys() & _IDLE_VALUES.keys():
        if node[keyword] == _IDLE_VALUES[keyword]:
            del node[keyword]
    for keyword in ("properties", "$defs"):
        if isinstance(node.get(keyword), dict):
            for name, item in node[keyword].items():
                _drop_repeated_name(item, name)
    return node


def _drop_repeated_name(schema: Any, name: str) -> None:
    """Drop a title such as "User Id" from the schema that is called `user_id`."""
    title = schema.get("title") if isinstance(schema, dict) else None
    if isinstance(title, str) and spelling(title) == spelling(name):
        del schema["title"]


def without_null(schema: Schema) -> Schema:
    """Remove null from the schema of a key whose default is null: a model can leave the key out.

    A schema with any other default, or with none, is returned as it is.
    """
    if "default" not in schema or schema["default"] is not None:
        return schema
    outer = {keyword: value for keyword, value in schema.items() if keyword != "default"}
    if NULL not in outer.get("anyOf", ()):
        return outer
    members = [member for member in outer.pop("anyOf") if member != NULL]
    if len(members) == 1 and outer.keys() <= _ANNOTATIONS:
        return _merge(members[0], outer)
    return {"anyOf": members, **outer}


def _merge(inner: Schema, outer: Schema) -> Schema:
    """Put a property's annotations, `outer`, on its type's schema. Both descriptions are kept."""
    merged = inner | outer
    if inner.get("description", "") not in merged.get("description", ""):
        add_note(merged, inner["description"])
    return merged
