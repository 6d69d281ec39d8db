"""Limits on a schema from elsewhere, so that neither listing it nor checking a value is slow."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import msgspec

from .._core.conversion_options import Schema
from .._core.errors import DefinitionError
from .._core.faults import quote
from .definitions import DEFS, recursive_definitions
from .walk import children, same_value_children

MAX_DEPTH = 64
MAX_SCHEMAS = 20_000
MAX_DEFINITIONS = 1000
_MAX_CHARS = 5_000_000
_MAX_VALUES = 250_000
_MAX_SCHEMAS_FOR_ONE_VALUE = 2000
_MAX_JSON_DEPTH = 3 * MAX_DEPTH  # a schema takes up to two levels, and may hold data


def too_deep() -> DefinitionError:
    return DefinitionError(f"it nests deeper than the limit of {MAX_DEPTH} levels")


def too_large(limit: int, unit: str) -> DefinitionError:
    return DefinitionError(f"it is larger than the limit of {limit:,} {unit}")


def as_plain_json(schema: object) -> Any:
    """A copy in plain dicts and lists. Raises `DefinitionError` past a limit.

    It is measured first, level by level, since the original may share parts or contain itself.
    """
    values, chars = 0, 0
    level: list[Any] = [schema]
    for _ in range(_MAX_JSON_DEPTH):
        below: list[Any] = []
        for value in level:
            if isinstance(value, str):
                chars += len(value)
            elif isinstance(value, list | tuple):
                below += value
            elif isinstance(value, dict | Mapping):
                below += value
                below += value.values()
            if values + len(below) > _MAX_VALUES:
                raise too_large(_MAX_VALUES, "keys and values")
        if chars > _MAX_CHARS:
            raise too_large(_MAX_CHARS, "characters")
        if not below:
            return _through_json(schema)
        values += len(below)
        level = below
    raise too_deep()


def _through_json(schema: object) -> Any:
    try:
        return msgspec.json.decode(msgspec.json.encode(schema, enc_hook=_as_dict))
    except (TypeError, ValueError) as error:
        raise DefinitionError(f"it is not JSON: {error}") from None


def _as_dict(value: object) -> dict[Any, Any]:
    if not isinstance(value, Mapping):
        raise TypeError(f"it holds a {type(value).__name__}")
    return dict(value)


class _Size(NamedTuple):
    """The size of a schema once its references are replaced by their targets."""

    schemas: int
    chars: int
    depth: int


def check_references(schema: Schema) -> None:
    """Raise if references multiply past a limit, or loop without entering a property or an item."""
    definitions = schema.get("$defs", {})
    for_one_value = _Measure(definitions, same_value_children)
    for name in definitions:
        if for_one_value.of_definition(name).schemas > _MAX_SCHEMAS_FOR_ONE_VALUE:
            raise _multiplies(_MAX_SCHEMAS_FOR_ONE_VALUE, "schemas for one value")


def check_written_out(schema: Schema) -> None:
    """Raise if the schema passes a limit once its references are inlined, as for a provider."""
    definitions = schema.get("$defs")
    if not definitions:
        return
    recursive = recursive_definitions(definitions)
    inlined = {name: item for name, item in definitions.items() if name not in recursive}
    in_full = _Measure(inlined, children)
    kept: list[Schema] = [schema | {"$defs": {}}, *(definitions[name] for name in recursive)]
    sizes = [in_full.of_root(item) for item in kept]
    if sum(size.schemas for size in sizes) > MAX_SCHEMAS:
        raise _multiplies(MAX_SCHEMAS, "schemas")
    if sum(size.chars for size in sizes) > _MAX_CHARS:
        raise _multiplies(_MAX_CHARS, "characters")


def _multiplies(limit: int, unit: str) -> DefinitionError:
    return DefinitionError(f"its references multiply beyond the limit of {limit:,} {unit}")


class _Measure:
    """Measures each definition once, however often it is referred to.

    Args:
        definitions: The definitions to follow. A reference to any other counts as one schema.
        below: Gives the children of a schema that are to be counted.
    """

    def __init__(self, definitions: Schema, below: Callable[[Schema], list[Schema]]) -> None:
        self._definitions = definitions
        self._below = below
        self._sizes: dict[str, _Size] = {}
        self._started: set[str] = set()

    def of_definition(self, name: str, depth_above: int = 0) -> _Size:
        if name not in self._sizes:
            if name in self._started:
                raise DefinitionError(
                    f"{quote(name)} refers to itself without going into a property or an item"
                )
            self._started.add(name)
            self._sizes[name] = self.of_root(self._definitions[name], depth_above)
        return self._sizes[name]

    def of_root(self, schema: Schema, depth_above: int = 0) -> _Size:
        size = self._of_node(schema, depth_above)
        return size._replace(chars=size.chars + len(msgspec.json.encode(schema)))

    def _of_node(self, node: Schema, depth_above: int) -> _Size:
        if depth_above >= MAX_DEPTH:
            raise too_deep()
        parts = [self._of_node(child, depth_above + 1) for child in self._below(node)]
        name = node.get("$ref", "").removeprefix(DEFS)
        if name in self._definitions:
            parts.append(self.of_definition(name, depth_above + 1))
        depth = 1 + max((part.depth for part in parts), default=0)
        if depth_above + depth > MAX_DEPTH:
            raise too_deep()
        schemas = 1 + sum(part.schemas for part in parts)
        return _Size(schemas, sum(part.chars for part in parts), depth)
