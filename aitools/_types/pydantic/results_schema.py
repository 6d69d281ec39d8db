"""Finding out from a class's core schema which of its fields only pydantic can write."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

_VALIDATORS = frozenset({"function-before", "function-after", "function-wrap"})

# The kinds of schema whose values pydantic writes as aitools does, unless told otherwise.
_ORDINARY = _VALIDATORS | {
    *("any", "none", "bool", "int", "float", "str", "decimal", "uuid", "literal", "enum"),
    *("date", "time", "datetime", "is-instance", "function-plain"),
    *("list", "tuple", "set", "frozenset", "dict", "generator"),
    *("default", "nullable", "union", "tagged-union", "definition-ref"),
    *("typed-dict", "typed-dict-field", "dataclass", "dataclass-args", "dataclass-field"),
}
_OWN_RULES = (
    "serialization",
    "serialization_alias",
    "serialization_exclude",
    "serialization_exclude_if",
    "computed_fields",
)
_CHILDREN = ("schema", "items_schema", "keys_schema", "values_schema", "choices", "fields")


class OutputSchema:
    """What the core schema of a model or a pydantic dataclass says about writing it.

    Attributes:
        has_own_serializer: Whether only pydantic can write an instance, as a whole.
        fields: The schema of each stored field, by name.
        computed: The schema of each computed field, by name.
    """

    def __init__(self, cls: type, schema: Any) -> None:
        self._definitions = {each["ref"]: each for each in schema.get("definitions", ())}
        self.has_own_serializer = False
        self.fields: dict[str, Any] = {}
        self.computed: dict[str, Any] = {}
        node = self._under_validators(schema)
        if node.get("cls") is not cls:
            self.has_own_serializer = True
            return
        if node.get("root_model"):
            self.fields = {"root": {"schema": node["schema"]}}
            return
        inner = self._under_validators(node["schema"])
        fields = inner.get("fields", {})
        is_by_name = isinstance(fields, Mapping)
        self.fields = fields if is_by_name else {each["name"]: each for each in fields}
        self.computed = {each["property_name"]: each for each in inner.get("computed_fields", ())}
        if "extras_schema" in inner and not self._is_ordinary(inner["extras_schema"], set()):
            self.has_own_serializer = True

    def _under_validators(self, node: Any) -> Any:
        while True:
            if "serialization" in node:
                self.has_own_serializer = True
            if node["type"] == "definition-ref":
                node = self._definitions[node["schema_ref"]]
            elif node["type"] == "definitions" or node["type"] in _VALIDATORS:
                node = node["schema"]
            else:
                return node

    def needs_pydantic(self, name: str) -> bool:
        """Whether a field has a serializer, or a type that pydantic writes in a way of its own."""
        field = self.fields.get(name) or self.computed.get(name)
        if field is None or field.get("serialization_exclude_if"):
            return True
        return not self._is_ordinary(field.get("schema") or field["return_schema"], set())

    def _is_ordinary(self, node: Any, seen: set[str]) -> bool:
        cls = node.get("cls")
        if hasattr(cls, "__pydantic_complete__"):
            # A nested pydantic class gets its own record, unless this field gives it a serializer.
            if not cls.__pydantic_complete__:
                return False
            return "serialization" not in node
        if node["type"] not in _ORDINARY or any(node.get(rule) for rule in _OWN_RULES):
            return False
        if node["type"] == "definition-ref":
            reference = node["schema_ref"]
            if reference in seen:
                return True
            seen.add(reference)
            return self._is_ordinary(self._definitions[reference], seen)
        return all(self._is_ordinary(child, seen) for child in _children(node))


def _children(node: Any) -> Iterator[Any]:
    for key in _CHILDREN:
        value = node.get(key, ())
        if isinstance(value, Mapping):
            value = value.values() if key in ("choices", "fields") else [value]
        for child in value:
            if isinstance(child, tuple):  # a member of a union, with its label
                child = child[0]
            if isinstance(child, Mapping):
                yield child
