"""What a method's parameters take over from the methods that it overrides."""

from __future__ import annotations

from collections.abc import Callable
from types import FunctionType
from typing import Any

from .._core.errors import DefinitionError
from .._signature.annotations import NotYetDefined, own_annotations, peel
from .._signature.callables import Target
from .._types.metadata import alias_in


def inherited_aliases(target: Target, resolve: Callable[[Any, object], Any]) -> dict[str, str]:
    """The model's name for each parameter that an overridden method gives one. The nearest wins."""
    aliases: dict[str, str] = {}
    for method in reversed(target.overridden()):
        if not isinstance(method, FunctionType):
            continue
        annotations = own_annotations(method)
        for name in (item.name for item in target.parameters if item.name in annotations):
            try:
                metadata = peel(resolve(annotations[name], method))[1]
            except NotYetDefined:
                raise
            except DefinitionError:  # a base's bad annotation is no fault of the override
                continue
            if alias := alias_in(metadata):
                aliases[name] = alias
    return aliases
