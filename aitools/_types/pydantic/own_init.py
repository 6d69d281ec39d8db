"""The input for a pydantic model that has its own `__init__`.

Such a method calls pydantic's own validator, which cannot be guarded. That validator runs a nested
model's validators even on a finished instance, so nested models are handed over as dicts.
"""

from __future__ import annotations

import dataclasses

from msgspec.structs import replace

from ..._core.errors import DefinitionError
from ..constraints import Constrained
from ..containers import Array, Map
from ..node import Node
from ..records import Record
from ..wrappers import Converted, Described, Nullable
from .delegated import Delegated


def has_model_validators(cls: object) -> bool:
    """Whether pydantic runs the user's code even on a finished instance of a class."""
    decorators = getattr(cls, "__pydantic_decorators__", None)
    return decorators is not None and bool(decorators.model_validators)


def leaving_models_unbuilt(node: Node) -> Node:
    """A copy of a node that gives a dict of checked fields for each model that has validators."""
    if not any(has_model_validators(getattr(each, "cls", None)) for each in node.descendants()):
        return node
    if isinstance(node, Nullable):
        return Nullable(leaving_models_unbuilt(node.inner))
    if isinstance(node, Described):
        return Described(leaving_models_unbuilt(node.inner), node.keywords)
    if isinstance(node, Constrained) and isinstance(node.inner, Array | Map):
        return Constrained(leaving_models_unbuilt(node.inner), node.rules)
    if isinstance(node, Array) and node.make in (list, tuple):
        return Array(leaving_models_unbuilt(node.item), node.make)
    if isinstance(node, Map):
        return Map(node.key, leaving_models_unbuilt(node.item), node.make)
    if isinstance(node, Record) and _can_stay_a_dict(node):
        fields = [replace(field, node=leaving_models_unbuilt(field.node)) for field in node.fields]
        return Record(
            fields, node.docs, cls=node.cls, make=dict, extra=node.extra, hidden=node.hidden
        )
    return node


def refuse_repeated_validators(owner: type, node: Node) -> None:
    """Raise if a field still hands the owner's `__init__` a finished model that has validators."""
    waiting, seen = [node], {node}
    for each in waiting:
        cls = getattr(each, "cls", None)
        is_built = isinstance(each, Record | Converted) and each.make is not dict
        if is_built and has_model_validators(cls):
            assert cls is not None
            raise DefinitionError(
                f"{owner.__name__} has its own __init__, through which pydantic would run the "
                f"model validators of {cls.__name__} twice; use model_post_init instead"
            )
        if not (is_built and isinstance(each, Record) and not each.array_like):
            waiting += [child for child in each.children if child not in seen]
            seen.update(each.children)


def _can_stay_a_dict(record: Record) -> bool:
    if not has_model_validators(record.cls) or dataclasses.is_dataclass(record.cls):
        return False
    # A delegated field needs the guard, which only building the model here gives it.
    return not any(isinstance(node, Delegated) for node in record.descendants())
