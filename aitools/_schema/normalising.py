"""A schema from elsewhere, in one form: 2020-12, with every reference as `#/$defs/Name`."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from .._core.conversion_options import Schema
from .._core.errors import DefinitionError
from . import limits
from .definitions import DEFS
from .drafts import ANNOTATIONS, in_current_keywords, without_nullable
from .references import REFERENCES, DynamicScope, References
from .walk import map_children

# These keywords only locate schemas, so they are dropped once references have been followed.
_ADDRESSING = (
    *("$schema", "$vocabulary", "$id", "$anchor", "$dynamicAnchor", "$recursiveAnchor"),
    *("$defs", "definitions"),
)


def normalised(schema: Mapping[str, Any]) -> Schema:
    """A new schema that takes the same values.

    Raises:
        DefinitionError: If it cannot be used. The message calls the schema "it".
    """
    if not isinstance(schema, Mapping):
        raise DefinitionError(f"it must be a mapping, not {type(schema).__name__}")
    result = _Normaliser(limits.as_plain_json(schema)).run()
    limits.check_references(result)
    return result


class _Normaliser:
    """Copies a schema, and then each schema that the copies refer to."""

    def __init__(self, root: Schema) -> None:
        self._root = root
        draft = str(root.get("$schema"))
        self._id_keyword = "id" if re.search("draft-0[34]", draft) else "$id"
        self._reference_hides_siblings = "draft-0" in draft
        self._references = References(root, self._id_keyword)
        self._names: dict[tuple[int, DynamicScope], str] = {}
        self._targets: dict[str, tuple[Schema | bool, DynamicScope]] = {}
        self._waiting: list[str] = []
        self._count = 0

    def run(self) -> Schema:
        root = self._copy(self._root, frozenset(), depth=1)
        definitions: Schema = {}
        for name in self._waiting:  # `_copy` appends to this list
            target, scope = self._targets[name]
            if isinstance(target, bool):
                definitions[name] = {} if target else {"not": {}}
            else:
                definitions[name] = self._copy(target, scope, depth=1)
        return root | {"$defs": definitions} if definitions else root

    def _copy(self, original: Schema, scope: DynamicScope, depth: int) -> Schema:
        self._count += 1
        if self._count > limits.MAX_SCHEMAS:
            raise limits.too_large(limits.MAX_SCHEMAS, "schemas")
        if depth > limits.MAX_DEPTH:
            raise limits.too_deep()
        scope = self._references.scope_inside(original, scope)
        node = in_current_keywords(original)
        for keyword in (*_ADDRESSING, self._id_keyword):
            node.pop(keyword, None)
        if "$ref" in node and self._reference_hides_siblings:
            node = {key: node[key] for key in node if key in (*ANNOTATIONS, "$ref", "nullable")}
            node.pop("format", None)
        references = [
            self._name_for(original, keyword, scope)
            for keyword in REFERENCES
            if node.pop(keyword, None) is not None
        ]
        node = map_children(node, lambda child: self._copy(child, scope, depth + 1))
        for name in references:
            if "$ref" in node:
                node = {"allOf": [node]}
            node = {"$ref": DEFS + name, **node}
        return without_nullable(node)

    def _name_for(self, node: Schema, keyword: str, scope: DynamicScope) -> str:
        """The name in `$defs` of what a reference leads to. Each scope gets its own copy."""
        target = self._references.target(node, keyword, scope)
        key = id(target), scope
        if key not in self._names:
            if len(self._names) == limits.MAX_DEFINITIONS:
                raise limits.too_large(limits.MAX_DEFINITIONS, "definitions in use")
            last_step = re.split("[/#]", node[keyword])[-1]
            name = re.sub(r"[^A-Za-z0-9_.-]", "_", last_step[:100]) or "Root"
            while name in self._targets:
                name += f"_{len(self._targets)}"
            self._names[key] = name
            self._targets[name] = target, scope
            self._waiting.append(name)
        return self._names[key]
