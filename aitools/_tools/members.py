"""A tool as a registry holds it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

from .._core.declaration import AIFunctionDeclaration

D = TypeVar("D", bound=AIFunctionDeclaration)


class Member(NamedTuple):
    """A tool in a registry. `as_added` is the tool before it got the registry's options."""

    tool: AIFunctionDeclaration
    as_added: AIFunctionDeclaration
    is_listed: bool

    def holds(self, tool: AIFunctionDeclaration) -> bool:
        return tool is self.tool or tool is self.as_added

    def with_tool(self, tool: AIFunctionDeclaration) -> Member:
        return self if tool is self.tool else Member(tool, self.as_added, self.is_listed)


def inheriting(tool: D, keywords: Mapping[str, Any], replaces_earlier: bool) -> D:
    """The tool with a registry's options, except for those that the tool sets itself."""
    if not keywords:
        return tool
    sources = tool._sources.in_registry(keywords, replaces_earlier=replaces_earlier)
    return tool if sources == tool._sources else tool._with_options(sources)


def is_gateway(tool: AIFunctionDeclaration) -> bool:
    """Whether the tool leads to inner tools, as `call_tool` does. See `contents.py`."""
    return hasattr(tool, "_gateway")
