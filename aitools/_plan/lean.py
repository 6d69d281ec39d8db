"""The schema that models get: without idle keywords, or nulls that only mean "left out"."""

from __future__ import annotations

import json

from .._core.conversion_options import Schema
from .._schema.lean import without_idle_keywords
from .._schema.transforms import apply_options
from .._types.anything import ForBindHook
from .._types.node import Node
from .._types.records import Record
from .._types.render import render_schema
from .._types.unions import Union
from .plan import Plan


def lean_schema_text(plan: Plan, null_keys: frozenset[str]) -> str:
    """The lean form of `plan.schema_text`. Keys named in `null_keys` still take null."""
    key = (lean_schema_text, null_keys)
    if key not in plan.schema_cache:
        plan.schema_cache[key] = json.dumps(_lean_schema(plan, null_keys))
    text: str = plan.schema_cache[key]
    return text


def _lean_schema(plan: Plan, null_keys: frozenset[str]) -> Schema:
    if plan.enforced is not None:
        return apply_options(without_idle_keywords(plan.enforced.json_schema), plan.schema_options)
    if plan.declared is not None:
        declaration = plan.declared.declaration
        schema = declaration.json_schema if null_keys else declaration.lean_json_schema
        return without_idle_keywords(schema)
    options = plan.schema_options
    # A key that is required needs its null, and a user's transform has the last word.
    if options.require_all_properties or options.transform is not None:
        return dict(json.loads(plan.schema_text))
    root = plan.parameters.record
    schema = render_schema(root, plan.encoder, _keys_without_null(root, null_keys))
    return apply_options(without_idle_keywords(schema), options)


def _keys_without_null(root: Record, null_keys: frozenset[str]) -> dict[Node, list[str]]:
    """For each record, the keys for which leaving them out has just the effect of sending null."""
    nodes = root.descendants()
    excepted = {
        node for parent in filter(_presence_matters, nodes) for node in parent.descendants()
    }
    return {
        node: [
            field.key
            for field in node.optional_keys
            if field.defaults_to_null and not field.has_bind_hook and field.key not in null_keys
        ]
        for node in nodes
        if isinstance(node, Record) and node not in excepted
    }


def _presence_matters(node: Node) -> bool:
    """Whether, under this node, a key may matter just by being there."""
    # A bind hook gets the JSON as it was sent.
    return isinstance(node, ForBindHook) or (isinstance(node, Union) and node.may_choose_by_keys)
