"""From a JSON Schema to nodes, which repair a value and put its faults into words.

A node may take more than its schema does, since the validator has the last word. It must not take
less.

A value's *parts* are all the schemas that it must fit: its own, and those that `$ref` and `allOf`
add. Their types, properties and items become nodes. Any other keyword is checked by asking the
validator about that keyword alone.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from typing import Any, NamedTuple, TypeAlias

from .._core.conversion_options import Schema
from .._core.faults import clip
from .._schema.definitions import DEFS, without_unused_definitions
from .._schema.validation import Validator, validator_for
from .choices import Choice
from .constraints import Checked
from .fields import OMITTED, REQUIRED, Field
from .node import Node
from .scalars import BOOLEAN, INTEGER, NULL
from .schema_nodes import (
    ANY_JSON,
    JSON_NUMBER,
    NOTHING,
    Alternatives,
    Conditional,
    JsonArray,
    JsonObject,
    Lazy,
    NoValue,
    Untyped,
)
from .schema_rules import (
    KEYWORDS_BY_TYPE,
    WordedRule,
    fits_any_of,
    rules_for_any_type,
    rules_for_type,
    string_node,
)
from .wrappers import Nullable

Subschema: TypeAlias = Schema | bool

_SCALARS = {"integer": INTEGER, "number": JSON_NUMBER, "boolean": BOOLEAN, "null": NULL}
_IMPOSSIBLE: Schema = {"enum": []}
_CONDITIONS = ("if", "dependentSchemas")
# Recursive `allOf`s can combine in endless ways. Past this, a value is checked but not repaired.
_MAX_NODES = 50_000
_MAX_COPIED_FIELDS = 50_000


class _Condition(NamedTuple):
    """JSON Schema's `if`, `then` and `else`."""

    when: Subschema
    then: Subschema
    otherwise: Subschema = True


class SchemaCompiler:
    """Compiles the parts of one normalised schema, each when it is first needed."""

    def __init__(self, root: Schema) -> None:
        self._definitions = root.get("$defs", {})
        # By the ids of the parts, which are kept so that the ids are not used again.
        self._nodes: dict[tuple[int, ...], tuple[list[Schema], Node]] = {}

    def node(self, schemas: Iterable[Subschema]) -> Node:
        """The node for a value that must fit all these schemas."""
        parts = self._flatten(schemas)
        key = tuple(map(id, parts))
        if key not in self._nodes:
            if len(self._nodes) >= _MAX_NODES:
                return ANY_JSON
            self._nodes[key] = parts, self._combine([], parts)
        return self._nodes[key][1]

    def _lazy(self, schemas: Sequence[Subschema]) -> Node:
        return Lazy(partial(self.node, schemas)) if schemas else ANY_JSON

    def _validator(self, schema: Schema) -> Validator:
        """The validator for one part of the schema. It is compiled on first use."""

        @cache
        def compiled() -> Validator:
            return validator_for(without_unused_definitions(schema | {"$defs": self._definitions}))

        return lambda value: compiled()(value)

    def _flatten(self, schemas: Iterable[Subschema]) -> list[Schema]:
        """The schemas, and those that their `$ref` and `allOf` lead to, once each."""
        waiting = list(schemas)
        parts: dict[int, Schema] = {}
        for schema in waiting:
            if schema is False:
                return [_IMPOSSIBLE]
            if schema is True or id(schema) in parts:
                continue
            parts[id(schema)] = schema
            if "$ref" in schema:
                waiting.append(self._definitions[schema["$ref"].removeprefix(DEFS)])
            waiting += schema.get("allOf", ())
        return [part for part in parts.values() if not part.keys() <= {"$ref", "description"}]

    def _combine(self, outer: list[Schema], parts: list[Schema], copies: int = 1) -> Node:
        """The node for a value that must fit `outer` and `parts`.

        An `anyOf` becomes a union, each of whose members is combined with the keywords round it.
        Those come back here as `outer`, and `copies` counts how often they have been repeated.
        """
        all_parts = outer + parts
        unions = [part[key] for part in parts for key in ("anyOf", "oneOf") if key in part]
        # Only the first union is expanded, or the members would multiply. Others become conditions.
        members = unions[0] if unions else []
        copies *= len(members)
        if not members:
            node = self._by_type(all_parts)
        elif (
            copies * sum(len(part.get("properties", ())) for part in all_parts)
            <= _MAX_COPIED_FIELDS
        ):
            node = _union([self._combine(all_parts, self._flatten([m]), copies) for m in members])
        else:
            node = self._with_rule(self._by_type(all_parts), fits_any_of(members))
        if node is NOTHING:
            return node
        for others in unions[1:]:
            node = self._with_condition(node, _Condition(True, {"anyOf": others}), all_parts)
        for part in parts:
            for condition in _conditions(part):
                node = self._with_condition(node, condition, all_parts)
            for rule in rules_for_any_type(part):
                node = self._with_rule(node, rule)
        return node

    def _with_rule(self, inner: Node, rule: WordedRule) -> Node:
        """`inner`, with a rule that a fault names only if it is broken."""
        words, schema = rule
        fits, refused = self._validator(schema), NoValue(words)
        return Conditional(inner, lambda value: None if fits(value) else refused)

    def _with_condition(self, inner: Node, condition: _Condition, parts: list[Schema]) -> Node:
        """`inner`, followed by the branch that applies, for a value that does not fit it yet."""
        when, then, otherwise = condition
        holds = self._validator({"allOf": [when]})
        fits = self._validator({"if": when, "then": then, "else": otherwise})
        # A branch also gets the properties that are known, so that it can describe a missing one.
        known = [{"properties": part["properties"]} for part in parts if "properties" in part]
        branches = {True: self._lazy([*known, then]), False: self._lazy([*known, otherwise])}
        return Conditional(inner, lambda value: None if fits(value) else branches[holds(value)])

    def _with_checks(self, inner: Node, rules: Sequence[WordedRule]) -> Node:
        """`inner`, with rules that every fault names as part of what is expected."""
        if not rules:
            return inner
        fits = self._validator({"allOf": [rule for _, rule in rules]})
        words = ", ".join(dict.fromkeys(words for words, _ in rules if words))
        return Checked(inner, clip(words, 500), [(_passes, fits)])

    def _by_type(self, parts: list[Schema]) -> Node:
        """The node for what the parts say of a value's type and contents."""
        for part in parts:
            if "const" in part or "enum" in part:
                return self._choice([part["const"]] if "const" in part else part["enum"], parts)
        if any("type" in part for part in parts):
            return _union([self._of_type(name, parts) for name in _types_allowed(parts)])
        keywords = {keyword for part in parts for keyword in part}
        described = [name for name, own in KEYWORDS_BY_TYPE.items() if keywords & own]
        if not described:
            return ANY_JSON
        members = {name: self._of_type(name, parts) for name in _types_allowed(parts)}
        expected = " or ".join(members[name].expected for name in described)
        return Untyped(list(members.values()), expected)

    def _choice(self, values: list[Any], parts: list[Schema]) -> Node:
        if len(parts) > 1 or not parts[0].keys() <= {"const", "description", "title"}:
            # Keep the values that pass the other keywords. `anyOf` and `oneOf` are skipped, since
            # their members may be thousands of constants.
            own = [{k: v for k, v in p.items() if k not in ("anyOf", "oneOf")} for p in parts]
            values = list(filter(self._validator({"allOf": own}), values))
        others = [value for value in values if value is not None]
        return _union([Choice(others) if others else NOTHING, NULL if None in values else NOTHING])

    def _of_type(self, name: str, parts: list[Schema]) -> Node:
        node: Node
        if name == "object":
            node = self._object(parts)
        elif name == "array":
            node = self._array(parts)
        else:
            node = string_node(parts) if name == "string" else _SCALARS[name]
        return self._with_checks(
            node, [rule for part in parts for rule in rules_for_type(name, part)]
        )

    def _array(self, parts: list[Schema]) -> Node:
        def item_at(index: int) -> Node:
            schemas = []
            for part in parts:
                if index < len(part.get("prefixItems", ())):
                    schemas.append(part["prefixItems"][index])
                elif "items" in part:
                    schemas.append(part["items"])
            return self._lazy(schemas)

        length = max(len(part.get("prefixItems", ())) for part in parts)
        return JsonArray([item_at(index) for index in range(length)], item_at(length))

    def _object(self, parts: list[Schema]) -> Node:
        required = dict.fromkeys(key for part in parts for key in part.get("required", ()))
        keys = dict.fromkeys(key for part in parts for key in part.get("properties", ())) | required
        finders = [self._schema_finder(part) for part in parts]

        def schemas_for(key: str) -> list[Subschema]:
            return [schema for find in finders for schema in find(key)]

        def node_for_other_key(key: str) -> Node | None:
            schemas = schemas_for(key)
            return None if False in schemas else self.node(schemas)

        fields = []
        for key in keys:
            schemas = schemas_for(key)
            if key in required or False not in schemas:
                default = REQUIRED if key in required else OMITTED
                fields.append(Field(key, key, self._lazy(schemas), default))
        if _is_closed(parts):
            return JsonObject(fields, None, expects_other_keys=False)
        mentions_other_keys = any(
            "additionalProperties" in p or "patternProperties" in p for p in parts
        )
        return JsonObject(
            fields, node_for_other_key, expects_other_keys=mentions_other_keys or not fields
        )

    def _schema_finder(self, part: Schema) -> Callable[[str], list[Subschema]]:
        """A function that gives the schemas which one part has for a key."""
        properties = part.get("properties", {})
        patterns = [
            (self._validator({"pattern": pattern}), schema)
            for pattern, schema in part.get("patternProperties", {}).items()
        ]

        def find(key: str) -> list[Subschema]:
            schemas = [properties[key]] if key in properties else []
            schemas += [schema for matches, schema in patterns if matches(key)]
            if not schemas and "additionalProperties" in part:
                return [part["additionalProperties"]]
            return schemas

        return find


def _passes(value: object, test: Validator) -> bool:
    return test(value)


def _conditions(part: Schema) -> Iterator[_Condition]:
    """A part's `if`, and its dependencies written as further conditions."""
    if "if" in part:
        yield _Condition(part["if"], part.get("then", True), part.get("else", True))
    for key, needed in part.get("dependentRequired", {}).items():
        yield _Condition({"type": "object", "required": [key]}, {"required": needed})
    for key, schema in part.get("dependentSchemas", {}).items():
        yield _Condition({"type": "object", "required": [key]}, schema)


def _types_allowed(parts: list[Schema]) -> list[str]:
    allowed = ["string", "integer", "number", "boolean", "object", "array", "null"]
    for part in parts:
        if "type" in part:
            names = [part["type"]] if isinstance(part["type"], str) else part["type"]
            if "number" in names:
                names = [*names, "integer"]
            allowed = [name for name in allowed if name in names]
    return [name for name in allowed if name != "integer" or "number" not in allowed]


def _is_closed(parts: list[Schema]) -> bool:
    """Whether an object can have no keys but those that the parts list."""
    for part in parts:
        if part.get("additionalProperties") is False and "patternProperties" not in part:
            return True
    may_add_keys = ("additionalProperties", "patternProperties", "anyOf", "oneOf", *_CONDITIONS)
    unevaluated = [p["unevaluatedProperties"] for p in parts if "unevaluatedProperties" in p]
    is_all_listed = all(part.keys().isdisjoint(may_add_keys) for part in parts)
    return is_all_listed and bool(unevaluated) and all(item is False for item in unevaluated)


def _union(members: list[Node]) -> Node:
    """One node for alternatives. Constants merge into a `Choice`, and null makes it `Nullable`."""
    takes_null = False
    values: dict[str, Any] = {}
    others: list[Node] = []
    for member in members:
        if isinstance(member, Nullable):
            takes_null, member = True, member.inner
        if member is NULL:
            takes_null = True
        elif isinstance(member, Choice):
            values |= {repr(value): value for value in member.values}
        elif member is not NOTHING:
            others.append(member)
    if values:
        others.insert(0, Choice(list(values.values())))
    others = list(dict.fromkeys(others))
    if not others:
        return NULL if takes_null else NOTHING
    node = others[0] if len(others) == 1 else Alternatives(others)
    return Nullable(node) if takes_null else node
