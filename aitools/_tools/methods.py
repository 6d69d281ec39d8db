"""Finding the methods of an object that are to become tools."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Iterable
from typing import Any

from .._core.errors import DefinitionError
from .._core.faults import listing, nearest
from .._signature.callables import layers
from .function import AIFunction

MakeTool = Callable[[Any, dict[str, Any]], AIFunction[..., Any]]
"""Makes a tool of a callable, with these options."""


def decorated_methods(instance: object, make_tool: MakeTool) -> list[AIFunction[..., Any]]:
    """A tool for each method that has `@ai_function`, inherited ones too."""
    attributes: dict[str, Any] = {}
    for base in reversed(type(instance).__mro__):
        attributes |= vars(base)
    names = [name for name, attribute in attributes.items() if _is_decorated(attribute)]
    if not names:
        raise DefinitionError(
            f"This {type(instance).__name__} has no @ai_function methods; add_object takes an "
            "instance, and only=[...] names methods that are not decorated."
        )
    return [make_tool(getattr(instance, name), {}) for name in names]


def named_methods(
    instance: object, names: Iterable[str], make_tool: MakeTool
) -> list[AIFunction[..., Any]]:
    """A tool for each of these methods. Raises if any of them cannot work."""
    if isinstance(names, str):
        raise DefinitionError(f"only= takes a list of names: write only=[{names!r}].")
    tools = []
    for name in dict.fromkeys(names):
        method = _method(instance, name)
        # The function's `__name__` may differ, as with an alias or a decorator's `wrapper`.
        is_tool = any(isinstance(layer, AIFunction) for layer in layers(method))
        tool = make_tool(method, {} if is_tool else {"name": name})
        if tool._is_unbound:
            raise tool._needs_instance()
        if not tool._plan.is_resolved and not _is_module_running(tool._plan.target.inner):
            _ = tool._plan.parameters  # raises for an annotation that names something undefined
        tools.append(tool)
    return tools


def _is_decorated(attribute: object) -> bool:
    if isinstance(attribute, staticmethod | classmethod):
        attribute = attribute.__func__
    return isinstance(attribute, AIFunction)


def _method(instance: object, name: object) -> Any:
    if not isinstance(name, str):
        raise DefinitionError(f"only= takes the names of methods, not {name!r}.")
    owner = type(instance).__name__
    if isinstance(instance, type) or inspect.ismodule(instance):
        owner = instance.__name__
    if _is_property(instance, name):  # checked first, since reading it may send a request
        raise DefinitionError(f"{owner}.{name} is a property; write a function that reads it.")
    try:
        method = getattr(instance, name)
    except AttributeError:
        public = [item for item in dir(instance) if not item.startswith("_")]
        near = nearest(name, [item for item in public if not _is_property(instance, item)], 3)
        hint = f" Did you mean {listing(near)}?" if near else ""
        raise DefinitionError(f"{owner} has no method {name!r}.{hint}") from None
    if not callable(method) or isinstance(method, type):
        raise DefinitionError(f"{owner}.{name} is not a method.")
    return method


def _is_property(instance: object, name: str) -> bool:
    attribute = inspect.getattr_static(instance, name, None)
    return isinstance(attribute, property | functools.cached_property)


def _is_module_running(function: object) -> bool:
    """Whether a function's module is still running, and so may yet define a missing name."""
    module_globals = getattr(function, "__globals__", None)
    frame: Any = sys._getframe(1)
    while frame is not None and frame.f_globals is not module_globals:
        frame = frame.f_back
    return frame is not None
