"""A schema's `$defs`: inlining them, dropping unused ones, and finding the recursive ones."""

from __future__ import annotations

from .._core.conversion_options import Schema
from .walk import map_children, nodes

DEFS = "#/$defs/"
_MAX_INLINED = 2000


def inline_references(schema: Schema) -> Schema:
    """Replace references to `$defs` by their targets, unless those are recursive."""
    definitions = schema.get("$defs")
    if not definitions:
        return schema
    uses = _references_by_definition(definitions)
    recursive = _recursive(uses)
    # Shared definitions can multiply without bound when inlined, and a schema may be untrusted.
    budget = _MAX_INLINED

    def inline(node: Schema) -> Schema:
        nonlocal budget
        name = str(node.get("$ref", "")).removeprefix(DEFS)
        if isinstance(definitions.get(name), dict) and name not in recursive and budget:
            budget -= 1
            siblings = {key: value for key, value in node.items() if key != "$ref"}
            return inline(definitions[name] | siblings)
        return map_children(node, inline)

    root = {key: value for key, value in schema.items() if key != "$defs"}
    if (name := str(root.get("$ref", "")).removeprefix(DEFS)) in definitions:
        root = definitions[name] | {key: value for key, value in root.items() if key != "$ref"}
    root = inline(root)
    needed = _reachable(_names_referred_to(root), uses)
    still_used = {name: item for name, item in definitions.items() if name in needed}
    kept = map_children({"$defs": still_used}, inline)
    return root | kept if kept["$defs"] else root


def recursive_definitions(definitions: Schema) -> set[str]:
    """The names in `$defs` that lead back to themselves."""
    return _recursive(_references_by_definition(definitions))


def without_unused_definitions(schema: Schema) -> Schema:
    """The schema with only the `$defs` that it refers to, directly or through other definitions."""
    root = dict(schema)
    definitions = root.pop("$defs", {})
    needed: Schema = {}
    waiting = [root] if definitions else []
    for node in waiting:
        for name in sorted(_names_referred_to(node) - needed.keys()):
            needed[name] = definitions[name]
            waiting.append(definitions[name])
    return root | {"$defs": needed} if needed else root


def _references_by_definition(definitions: Schema) -> dict[str, set[str]]:
    return {name: _names_referred_to(target) for name, target in definitions.items()}


def _recursive(uses: dict[str, set[str]]) -> set[str]:
    return {name for name in uses if name in _reachable(uses[name], uses)}


def _names_referred_to(schema: Schema | bool) -> set[str]:
    inside = nodes(schema) if isinstance(schema, dict) else ()
    return {node["$ref"].removeprefix(DEFS).split("/")[0] for node in inside if "$ref" in node}


def _reachable(start: set[str], uses: dict[str, set[str]]) -> set[str]:
    seen: set[str] = set()
    while start := start - seen:
        seen |= start
        start = {used for name in start for used in uses.get(name, ())}
    return seen
