"""Two tools that have the same name."""

from __future__ import annotations

from functools import partial
from types import MethodType

from .._core.declaration import AIFunctionDeclaration
from .._core.errors import DefinitionError
from .function import AIFunction


def is_redefinition(new: AIFunctionDeclaration, old: AIFunctionDeclaration) -> bool:
    """Whether this is a module-level `def` that has been run again, by a notebook or a reload."""
    if not (isinstance(new, AIFunction) and isinstance(old, AIFunction)):
        return False
    new_target, old_target = new._plan.target, old._plan.target
    layers = new_target.layers + old_target.layers
    if new._plan.declared or any(isinstance(layer, partial | MethodType) for layer in layers):
        return False
    code = getattr(new_target.inner, "__code__", None)
    is_module_level = code is not None and code.co_qualname.isidentifier()
    is_new_function = new_target.inner is not old_target.inner
    return is_module_level and is_new_function and _qualified_name(new) == _qualified_name(old)


def clash(new: AIFunctionDeclaration, old: AIFunctionDeclaration) -> DefinitionError:
    first, second = _qualified_name(old), _qualified_name(new)
    return DefinitionError(
        f"Two tools are named {new.name!r}: {first} and {second}. Give one another "
        "name=, use separate registries or prefixed(), or add it with replace=True."
    )


def _qualified_name(tool: AIFunctionDeclaration) -> str:
    if isinstance(tool, AIFunction):
        for layer in (tool, tool._plan.target.inner):
            if hasattr(layer, "__qualname__"):
                return f"{layer.__module__}.{layer.__qualname__}"
    return repr(tool)
