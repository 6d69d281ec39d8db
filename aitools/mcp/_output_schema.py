"""A tool's output schema, and structured content that no client will refuse.

A client checks structured content against the schema, after the tool has run, and throws the whole
result away if it does not fit. Many clients then show the model only the structured content. So
every result needs structured content that both fits the schema and holds the data.
"""

from __future__ import annotations

from functools import cached_property
from typing import Any

from aitools import Schema
from aitools._tools.hosting import transform

RESULT_KEY = "result"
"""Holds a value that is not an object, since older clients take only objects."""
UNVALIDATED_KEY = "unvalidated_result"
"""Holds a value that does not fit the tool's annotation, or a page of a long one."""

# Validators disagree about these. The TypeScript client refuses a `date-time` without an offset
# and 0.07 as a multiple of 0.01, and cannot list any tool if one pattern is in Python's dialect.
_UNPORTABLE_KEYWORDS = ("format", "pattern", "multipleOf")
# With any other keyword, an object's schema might not be able to allow `UNVALIDATED_KEY`.
_PLAIN_OBJECT_KEYWORDS = {
    *("type", "properties", "required", "additionalProperties", "propertyNames"),
    *("description", "title", "$defs", "$schema"),
}


class OutputSchema:
    """What clients are told of the results of one tool.

    Args:
        declared: The tool's `return_json_schema`.
    """

    def __init__(self, declared: Schema) -> None:
        self._schema = transform(declared, _portable)
        self._is_wrapped = not _is_plain_object(declared)

    def as_listed(self) -> Schema:
        """The `outputSchema`. It also allows an object whose only key is `UNVALIDATED_KEY`."""
        schema = dict(self._schema)
        if self._is_wrapped:
            root: Schema = {key: schema.pop(key) for key in ("$schema", "$defs") if key in schema}
            # By this mark, FastMCP's client gives the value and not its wrapper as `result.data`.
            root["x-fastmcp-wrap-result"] = True
            return {"type": "object", "properties": {RESULT_KEY: schema}, **root}
        if required := schema.pop("required", None):
            schema["anyOf"] = [{"required": required}, {"required": [UNVALIDATED_KEY]}]
        if schema.get("additionalProperties") is False:
            del schema["additionalProperties"]
        elif schema.get("additionalProperties", True) not in (True, {}):
            # Not under `properties`, from which some clients would build a class.
            schema["patternProperties"] = {f"^{UNVALIDATED_KEY}$": {}}
        if "propertyNames" in schema:
            schema["propertyNames"] = {
                "anyOf": [schema["propertyNames"], {"const": UNVALIDATED_KEY}]
            }
        return schema

    def allows(self, value: Any) -> bool:
        """Whether a tool's result fits."""
        return bool(self._validator.is_valid(value))

    def structured(self, value: Any) -> Any:
        """The structured content for a result that fits."""
        return {RESULT_KEY: value} if self._is_wrapped else value

    @cached_property
    def _validator(self) -> Any:
        from jsonschema import Draft202012Validator
        from referencing import Registry

        # The empty registry keeps it from fetching a remote reference.
        return Draft202012Validator(self._schema, registry=Registry())


def _portable(node: Schema) -> Schema:
    """One node of a schema, without the keywords that a client might check differently."""
    for keyword in _UNPORTABLE_KEYWORDS:
        node.pop(keyword, None)
    if node.pop("patternProperties", None):
        node.pop("additionalProperties", None)  # it would now apply to the keys that matched
    if node.get("propertyNames") == {}:
        del node["propertyNames"]
    if "oneOf" in node and "anyOf" not in node:  # its members may overlap now
        node["anyOf"] = node.pop("oneOf")
    if "prefixItems" in node:  # a draft-07 validator would apply `items` to the prefix too
        node["items"] = {}
    return node


def _is_plain_object(schema: Schema) -> bool:
    return (
        schema.get("type") == "object"
        and schema.keys() <= _PLAIN_OBJECT_KEYWORDS
        and UNVALIDATED_KEY not in schema.get("properties", ())
    )
