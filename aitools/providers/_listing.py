"""A list of tools for a provider: checked, strict where it can be, and computed once a tool."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .._core.conversion_options import Schema
from .._core.declaration import AIFunctionDeclaration, cached_for_schema, cached_for_tool, copy_json
from .._core.errors import DefinitionError
from . import _dialects
from ._dialects import Inexpressible, Subset


class Lister:
    """One provider's rules for tool definitions.

    Args:
        shape: `shape(head, schema, is_strict)` gives a definition; `head` has the name and any
            description.
        names: The pattern of a tool's name.
        keys: The pattern of a parameter's name.
    """

    def __init__(
        self,
        label: str,
        shape: Callable[[dict[str, str], Schema, bool], dict[str, Any]],
        subset: Subset,
        names: str = "[A-Za-z0-9_-]{1,64}",
        keys: str | None = None,
        max_tools: int | None = None,
    ) -> None:
        self._label = label
        self._shape = shape
        self._subset = subset
        self._names = names
        self._keys = keys
        self._max_tools = max_tools

    def definitions(self, registry: Iterable[AIFunctionDeclaration], strict: bool) -> list[Any]:
        """Fresh copies, which the caller may change."""
        tools = list(registry)
        self.check_list(tools)
        if strict:
            return copy_json([definition for definition, _ in self.strictly(tools)])
        return copy_json([self.normally(tool) for tool in tools])

    def check_list(self, tools: list[AIFunctionDeclaration]) -> None:
        if self._max_tools is not None and len(tools) > self._max_tools:
            raise DefinitionError(
                f"{self._label} takes at most {self._max_tools} tools, not {len(tools)}. "
                "Send fewer, with registry.filter() or registry.search()."
            )
        try:
            names = {tool.name for tool in tools}
        except AttributeError:
            raise TypeError("tools() takes tools; put plain functions in a ToolRegistry.") from None
        if len(names) < len(tools):
            [(name, _)] = Counter(tool.name for tool in tools).most_common(1)
            raise DefinitionError(f"Two tools are named {name!r}. Rename one, or use prefixed().")

    def normally(self, tool: AIFunctionDeclaration) -> dict[str, Any]:
        return cached_for_tool(tool, self, self._normal)

    def strictly(self, tools: list[AIFunctionDeclaration]) -> Iterator[tuple[dict[str, Any], str]]:
        """Each tool's definition, and why it is not strict, if it is not."""
        left = dict(self._subset.budget)
        for tool in tools:
            definition, cost, reason = cached_for_tool(tool, (self, "strict"), self._strict)
            for name, amount in cost:
                if amount > left[name]:
                    definition = self.normally(tool)
                    reason = f"the request would have over {self._subset.budget[name]} {name}"
                    break
            else:
                for name, amount in cost:
                    left[name] -= amount
            yield definition, reason

    def _normal(self, tool: AIFunctionDeclaration) -> dict[str, Any]:
        if not re.fullmatch(self._names, tool.name):
            raise DefinitionError(
                f"{self._label} rejects the tool name {tool.name!r}. "
                f"Give it a name= that matches {self._names}."
            )
        schema = cached_for_schema(tool, _portable_schema, _portable_schema)
        for key in schema["properties"]:
            if self._keys and not re.fullmatch(self._keys, key):
                raise DefinitionError(
                    f"{self._label} rejects the parameter name {key!r} of {tool.name}. "
                    f"Give it an Alias that matches {self._keys}."
                )
        return self._shape(_head(tool), schema, False)

    def _strict(
        self, tool: AIFunctionDeclaration
    ) -> tuple[dict[str, Any], list[tuple[str, int]], str]:
        normal = self.normally(tool)
        try:
            schema = _dialects.strict(tool.json_schema, self._subset, tool.null_means_default)
        except Inexpressible as reason:
            return normal, [], str(reason)
        measures = _dialects.measure(schema).items()
        cost = [(name, amount) for name, amount in measures if name in self._subset.budget]
        return self._shape(_head(tool), schema, True), cost, ""


def _portable_schema(tool: AIFunctionDeclaration) -> Schema:
    return _dialects.portable(tool.json_schema)


def _head(tool: AIFunctionDeclaration) -> dict[str, str]:
    if tool.description.strip():
        return {"name": tool.name, "description": tool.description}
    return {"name": tool.name}
