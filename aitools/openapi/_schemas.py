"""A document's schemas, made self-contained, and without what a model has no use for."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, Literal

import msgspec

from aitools import Schema

from .._schema.walk import children, map_children
from ._document import Document, Node, Unsupported

_LEFT_OUT = {
    *("example", "examples", "xml", "externalDocs", "discriminator", "readOnly", "writeOnly"),
    *("$ref", "$schema", "$id", "$anchor", "$comment", "$defs", "definitions"),
    *("extends", "disallow", "divisibleBy"),  # from draft 3; OpenAPI does not have them
}
_ANNOTATIONS = {"description", "title", "default", "deprecated"}
# Version 3.0 says to ignore every keyword beside a `$ref`, but authors do mean these to apply.
_BESIDE_REFERENCE = {*_ANNOTATIONS, "nullable"}
_MAY_ALLOW_OTHER_KEYS = {
    *("additionalProperties", "patternProperties", "unevaluatedProperties", "propertyNames"),
    *("if", "dependentSchemas", "dependentRequired", "dependencies"),
}
_NULL = {"type": "null"}
_MAX_INLINE_DEPTH = 20
_MAX_REPEATED_CHARS = 150  # a longer schema that is used twice goes to `$defs`


class Schemas:
    """Questions about the schemas of one document."""

    def __init__(self, document: Document) -> None:
        self.document = document

    def subschemas(self, node: Node) -> list[Node]:
        """The schemas that a schema holds directly, or refers to."""
        if "$dynamicRef" in node or "$recursiveRef" in node:
            raise Unsupported("it uses $dynamicRef or $recursiveRef")
        found = children(node)
        if "$ref" in node:
            found.append(self.document.target(node["$ref"]))
        return [child for child in found if isinstance(child, dict)]

    def parts(self, schema: Any, keywords: Iterable[str] = ("allOf",)) -> Iterator[Node]:
        """A schema, and every schema that it is composed of through `$ref` and these keywords."""
        seen, waiting = set(), [schema]
        while waiting:
            node = waiting.pop()
            if isinstance(node, dict) and id(node) not in seen:
                seen.add(id(node))
                yield node
                if "$ref" in node:
                    waiting.append(self.document.target(node["$ref"]))
                for keyword in keywords:
                    waiting += node.get(keyword) or ()

    def variants(self, schema: Any) -> Iterator[Node]:
        """The `parts` of a schema and of each of its alternatives."""
        return self.parts(schema, ("allOf", "anyOf", "oneOf"))

    def properties(self, schema: Any) -> dict[str, Any]:
        """The properties that any variant of a schema lists."""
        listed = [variant.get("properties") or {} for variant in self.variants(schema)]
        return {str(name): item for members in listed for name, item in members.items()}

    def all_keys(self, schema: Any) -> list[str] | None:
        """Every key of an object, if its schema lists some and gives no sign of others."""
        variants = list(self.variants(schema))
        for variant in variants:
            has_parts = any(variant.get(keyword) for keyword in ("$ref", "allOf", "anyOf", "oneOf"))
            is_free_form = variant.get("type") == "object" and not (
                has_parts or variant.get("properties") or variant.get("required")
            )
            has_subtypes = "discriminator" in variant and not (
                variant.get("anyOf") or variant.get("oneOf")
            )
            if is_free_form or has_subtypes or not _MAY_ALLOW_OTHER_KEYS.isdisjoint(variant):
                return None
        if not (listed := self.properties(schema)):
            return None
        lists = [
            variant["required"] for variant in variants if isinstance(variant.get("required"), list)
        ]
        return list(dict.fromkeys([*listed, *(str(key) for keys in lists for key in keys)]))

    def has_default_items(self, schema: Any) -> bool:
        """Whether leaving out an array or an object differs from sending an empty one."""
        return any(variant.get("default") for variant in self.variants(schema))

    def is_file(self, schema: Any) -> bool:
        """Whether a schema describes raw bytes, or an array of such values."""
        items = [variant.get("items") for variant in self.variants(schema)]
        return any(
            variant.get("format") == "binary"
            or variant.get("contentEncoding") == "binary"
            or variant.get("contentMediaType") == "application/octet-stream"
            for candidate in (schema, *items)
            for variant in self.variants(candidate)
        )


class Extractor:
    """Copies some schemas of a document into one self-contained schema.

    A subschema that is used once is written in place, and any other goes to `$defs`. Uses are
    counted by identity, so YAML aliases and dereferenced documents cost no more than `$ref`s do.

    Args:
        roots: All the schemas that `copy` will be given.
        hidden: The keyword that marks the properties to leave out.
    """

    def __init__(
        self, schemas: Schemas, roots: Iterable[Any], hidden: Literal["readOnly", "writeOnly"]
    ) -> None:
        self._schemas = schemas
        self._hidden = hidden
        self._uses: Counter[int] = Counter()
        self._names: dict[int, str] = {}
        self._definitions: dict[str, Any] = {}
        self._waiting: list[Node] = []
        waiting = [root for root in roots if isinstance(root, dict)]
        while waiting:
            node = waiting.pop()
            self._uses[id(node)] += 1
            if self._uses[id(node)] == 1:
                waiting += schemas.subschemas(node)

    def copy(self, schema: Any, without: frozenset[str] = frozenset()) -> Schema:
        """Copy one of the roots, with its own `$ref` inlined, leaving out the `without` keys."""
        if not isinstance(schema, dict):
            return {"not": {}} if schema is False else {}
        return self._copy(schema, 0, without, is_root=True)

    def body(self, schema: Any, without: frozenset[str]) -> Schema:
        """A `copy` that refuses unlisted keys, as the root of a tool's schema does.

        Most servers ignore a key that they do not know, so a misspelt `dry_run` would be lost.
        """
        copied = self.copy(schema, without)
        if keys := self._schemas.all_keys(schema):
            left_out = without | self._hidden_properties(schema)
            # The keys of its parts must be listed here too, or they would be refused.
            placeholders: Schema = {key: {} for key in keys if key not in left_out}
            copied["properties"] = placeholders | (copied.get("properties") or {})
            copied["additionalProperties"] = False
        return copied

    def finished(self, root: Schema) -> Schema:
        """Add the `$defs` to the schema that holds the copies, and make it plain JSON."""
        while self._waiting:
            node = self._waiting.pop()
            self._definitions[self._names[id(node)]] = self._copy(node, 0, frozenset())
        if self._definitions:
            root = root | {"$defs": self._definitions}
        # YAML parsers give dates, and numbers as keys.
        plain: Schema = msgspec.to_builtins(root, str_keys=True, enc_hook=str)
        return plain

    def _copy(
        self, node: Node, depth: int, without: frozenset[str], *, is_root: bool = False
    ) -> Schema:
        kept = {key: value for key, value in node.items() if _is_kept(key)}
        if "$ref" in node and self._schemas.document.is_3_0:
            kept = {key: value for key, value in kept.items() if key in _BESIDE_REFERENCE}
        if "properties" in kept or "required" in kept or "allOf" in kept:
            without |= self._hidden_properties(node)
            _remove_properties(kept, without)
        if kept.get("oneOf") and "discriminator" in node and "anyOf" not in kept:
            # The discriminator tells the alternatives apart, so their schemas may overlap.
            kept["anyOf"] = kept.pop("oneOf")
        parts = [kept.get(keyword) or () for keyword in ("allOf", "anyOf", "oneOf")]
        part_ids = {id(part) for listed in parts for part in listed}

        def copy_child(child: Node) -> Schema:
            inherited = without if id(child) in part_ids else frozenset()
            return self._in_place_or_named(child, depth + 1, inherited)

        copied = map_children(kept, copy_child)
        if "$ref" not in node:
            return copied
        target = self._schemas.document.target(node["$ref"])
        name = node["$ref"].rpartition("/")[2]
        if not isinstance(target, dict):
            return self.copy(target) | copied
        if is_root and depth < _MAX_INLINE_DEPTH:
            referred = self._copy(target, depth + 1, without, is_root=True)
        else:
            referred = self._in_place_or_named(target, depth + 1, without, name)
        if copied.keys() <= _BESIDE_REFERENCE:
            return referred | copied
        return copied | {"allOf": [referred, *(copied.get("allOf") or ())]}

    def _in_place_or_named(
        self, node: Node, depth: int, without: frozenset[str], name: str = "Schema"
    ) -> Schema:
        if depth < _MAX_INLINE_DEPTH and (self._uses[id(node)] == 1 or _is_small(node)):
            return self._copy(node, depth, without)
        if id(node) not in self._names:
            name = re.sub(r"[^A-Za-z0-9_.-]", "_", name)
            while name in self._definitions:
                name += str(len(self._definitions))
            self._names[id(node)] = name
            self._definitions[name] = None
            self._waiting.append(node)
        return {"$ref": f"#/$defs/{self._names[id(node)]}"}

    def _hidden_properties(self, node: Node) -> set[str]:
        return {
            str(name)
            for part in self._schemas.parts(node)
            for name, schema in (part.get("properties") or {}).items()
            if any(variant.get(self._hidden) for variant in self._schemas.parts(schema))
        }


def _is_kept(keyword: object) -> bool:
    return keyword not in _LEFT_OUT and not str(keyword).startswith("x-")


def _is_small(node: Node) -> bool:
    if "$ref" in node or children(node):
        return False
    size = sum(len(repr(value)) for key, value in node.items() if _is_kept(key))
    return size <= _MAX_REPEATED_CHARS


def _remove_properties(schema: Schema, names: frozenset[str]) -> None:
    if isinstance(schema.get("properties"), dict):
        members = schema["properties"].items()
        schema["properties"] = {str(key): item for key, item in members if str(key) not in names}
    if isinstance(schema.get("required"), list):
        schema["required"] = [str(key) for key in schema["required"] if str(key) not in names]


def without_null(schema: Schema) -> Schema:
    """Remove null from the schema of a value that a request can leave out, but not send as null."""
    schema = {key: value for key, value in schema.items() if key != "nullable"}
    if schema.get("default", ...) is None:
        del schema["default"]
    for keyword, null in (("type", "null"), ("anyOf", _NULL), ("oneOf", _NULL), ("enum", None)):
        listed = schema.get(keyword)
        if isinstance(listed, list) and null in listed and len(listed) > 1:
            schema[keyword] = others = [item for item in listed if item != null]
            if len(others) == 1 and keyword == "type":
                schema["type"] = others[0]
            elif len(others) == 1 and isinstance(others[0], dict) and keyword != "enum":
                rest = {key: value for key, value in schema.items() if key != keyword}
                if rest.keys() <= _ANNOTATIONS:
                    return without_null(others[0] | rest)
    return schema
