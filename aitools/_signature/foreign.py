"""Recognising parameters that another framework would inject, so that the model never sets them."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from inspect import Parameter
from typing import Any, get_args, get_origin

from .._core.errors import DefinitionError
from .annotations import UNIONS, Unresolved, peel

_FOR_A_DEPENDENCY = "FromFactory(...), FromServices() or FromContext()"
_FOR_A_CONTEXT = "FromContext(), and pass context= with the call or to the bridge"

# A module, a class in it, and the aitools binding that does the same job. No module is imported
# for this: a signature can use only the classes of modules that are loaded already.
_INJECTED = (
    ("fastapi.params", "Depends", _FOR_A_DEPENDENCY),
    ("fastapi.params", "Header", _FOR_A_CONTEXT),
    ("fastapi.params", "Cookie", _FOR_A_CONTEXT),
    ("starlette.requests", "HTTPConnection", _FOR_A_CONTEXT),
    ("starlette.background", "BackgroundTasks", _FOR_A_CONTEXT),
    # Before the dependencies, since FastMCP gives a `Context` parameter one as its default.
    ("fastmcp.server.context", "Context", _FOR_A_CONTEXT),
    ("fastmcp.dependencies", "Dependency", _FOR_A_DEPENDENCY),  # Depends and Current...
    ("uncalled_for", "Dependency", _FOR_A_DEPENDENCY),  # the same, from where FastMCP gets it
    ("docket.dependencies", "Dependency", _FOR_A_DEPENDENCY),  # the same, in older versions
    ("mcp.server.mcpserver", "Context", _FOR_A_CONTEXT),
    ("mcp.server.mcpserver", "Resolve", _FOR_A_DEPENDENCY),
    ("mcp.server.fastmcp.server", "Context", _FOR_A_CONTEXT),
    ("mcp.server.context", "ServerRequestContext", _FOR_A_CONTEXT),
    ("langchain_core.tools.base", "InjectedToolCallId", "the type aitools.ToolCall"),
    ("langchain_core.tools.base", "InjectedToolArg", _FOR_A_CONTEXT),
    ("langchain_core.runnables.config", "RunnableConfig", _FOR_A_CONTEXT),
    ("langchain_core.callbacks.manager", "BaseRunManager", _FOR_A_CONTEXT),
    ("langgraph.prebuilt.tool_node", "ToolRuntime", _FOR_A_CONTEXT),
    ("langgraph.runtime", "Runtime", _FOR_A_CONTEXT),
    ("agents.run_context", "RunContextWrapper", _FOR_A_CONTEXT),
    ("pydantic_ai", "RunContext", _FOR_A_CONTEXT),
    ("google.adk.tools.tool_context", "ToolContext", _FOR_A_CONTEXT),
    ("strands.types.tools", "ToolContext", _FOR_A_CONTEXT),
    ("dishka.entities.key", "_FromComponent", "FromServices()"),  # what FromDishka[...] holds
    ("dependency_injector.wiring", "Provide", "FromServices()"),
)
_ORDINARY = frozenset([str, int, float, bool, list, dict, type, type(None), Parameter.empty])


def refuse_foreign_injection(parameter: Parameter) -> None:
    """Raise `DefinitionError` if the annotation or the default is another framework's marker."""
    found = _find_marker({_class_of(parameter.default), *_classes_in(parameter.annotation)})
    if found is not None:
        module, name, remedy = found
        package = module.partition(".")[0]
        raise DefinitionError(
            f"aitools does not run the injection of {package} ({name}), so the model would "
            f"choose its value; annotate it with {remedy}"
        )


def refuse_foreign_marker(part: object) -> None:
    """Raise `DefinitionError` if metadata or a default inside a type is a framework's marker."""
    found = _find_marker({_class_of(part)})
    if found is not None:
        module, name, _ = found
        raise DefinitionError(
            f"aitools does not run the injection of {module.partition('.')[0]} ({name}), so the "
            "model would choose that field's value; make it an injected parameter of the tool"
        )


def is_foreign_marker(default: object) -> bool:
    """Whether a default is a framework's marker, such as `Depends(...)`, and not a real value."""
    return _find_marker({_class_of(default)}) is not None


def may_be_foreign(cls: Unresolved) -> bool:
    """Whether a name that only type checkers know may be one of a framework's markers."""
    package = (cls._source or "").partition(".")[0]
    if package:
        return any(module.partition(".")[0] == package for module, _, _ in _INJECTED)
    return any(name == cls.__name__.rpartition(".")[2] for _, name, _ in _INJECTED)


def _find_marker(classes: set[type]) -> tuple[str, str, str] | None:
    """The first row of `_INJECTED` that one of the classes is, or derives from."""
    if classes <= _ORDINARY:
        return None
    # Not issubclass, which a TypedDict such as RunnableConfig refuses.
    bases = {base for cls in classes - _ORDINARY for base in cls.__mro__}
    for module, name, remedy in _INJECTED:
        if module in sys.modules and vars(sys.modules[module]).get(name) in bases:
            return module, name, remedy
    return None


def _class_of(marker: object) -> type:
    """Some frameworks take a marker's class in place of an instance."""
    return marker if isinstance(marker, type) else type(marker)


def _classes_in(annotation: Any) -> Iterator[type]:
    """The annotation's class, those of a union's members, and those of their metadata."""
    if type(annotation) is type:
        yield annotation
        return
    base, metadata, _ = peel(annotation)
    for item in metadata:
        yield _class_of(item)
    origin = get_origin(base)
    if origin in UNIONS:
        for member in get_args(base):
            yield from _classes_in(member)
    elif isinstance(origin or base, type):
        yield origin or base
