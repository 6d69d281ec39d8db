"""Building a provider's list of tool definitions: checked, strict where possible, and cached."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

from .._core.conversion_options import Schema
from .._core.declaration import AIFunctionDeclaration, cached_for_schema, cached_for_tool, copy_json
from .._core.errors import DefinitionError
from .._core.listing_options import merge_json
from .._schema.transforms import has_optional_keys
from ._portable import portable
from ._strict import Inexpressible, Subset, in_subset, measure

Definition: TypeAlias = dict[str, Any]

# Keys that calls and strict mode depend on, so `provider_options` may not replace them.
_OWN_KEYS = {
    *("name", "strict"),
    *("parameters", "input_schema", "inputSchema", "parameters_json_schema"),
}
_NULL_FOR_LEFT_OUT = "Send null for an optional key that an example leaves out."


class _StrictSchema(NamedTuple):
    """The outcome of writing a schema in a strict subset.

    Attributes:
        schema: None if the subset cannot express the schema.
        cost: How much the schema uses of each of the request's limits.
        why_not: Why the subset cannot express the schema; else empty.
    """

    schema: Schema | None
    cost: dict[str, int]
    why_not: str


class Lister:
    """One provider's rules for tool definitions.

    What follows from a schema alone is cached with the schema, so renamed copies of a tool share
    it. The finished definition is cached with the tool.

    Args:
        provider: The module's name, which is its key in `provider_options`.
        label: The provider's name, for messages.
        define: `define(heading, schema, is_strict)` gives a definition in the provider's form.
            `heading` is a new dict of the name, description and examples; `define` may change it.
        subset: What the provider's strict mode takes.
        tool_names: The pattern of a tool's name.
        parameter_names: The pattern of a parameter's name.
        max_tools: The most tools in one request.
        examples_key: The provider's field for examples. Without one they go in the description.
        search_tool: The provider's hosted tool that finds deferred tools, if it has one.
    """

    def __init__(
        self,
        provider: str,
        label: str,
        define: Callable[[Definition, Schema, bool], Definition],
        subset: Subset,
        tool_names: str = "[A-Za-z0-9_-]{1,64}",
        parameter_names: str | None = None,
        max_tools: int | None = None,
        examples_key: str | None = None,
        search_tool: Definition | None = None,
    ) -> None:
        self._provider = provider
        self._examples_key = examples_key
        self._search_tool = search_tool
        self._label = label
        self._define = define
        self._subset = subset
        self._tool_names = re.compile(tool_names)
        self._parameter_names = parameter_names
        self._max_tools = max_tools

    def definitions(
        self, registry: Iterable[AIFunctionDeclaration], strict: bool, hosted_search: bool = False
    ) -> list[Any]:
        """Fresh copies of the tools' definitions, which the caller may change."""
        tools = list(registry)
        self.check_list(tools)
        if strict:
            listed = [definition for definition, _ in self.strict_definitions(tools)]
        else:
            make = self._make_normal
            listed = [cached_for_tool(tool, self, make) for tool in tools]
        if hosted_search and any(map(_is_deferred, tools, listed)):
            # First, so that a cache mark on any tool covers it.
            return copy_json([self._search_tool, *listed])
        return copy_json(listed)

    def check_list(self, tools: list[AIFunctionDeclaration]) -> None:
        """Raise `DefinitionError` for too many tools, or two of one name."""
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

    def normal_definition(self, tool: AIFunctionDeclaration) -> Definition:
        """The tool's non-strict definition. It is shared, so do not change it."""
        return cached_for_tool(tool, self, self._make_normal)

    def strict_definitions(
        self, tools: list[AIFunctionDeclaration]
    ) -> list[tuple[Definition, str]]:
        """Each tool's definition, and the reason if it is not strict. Do not change them."""
        budget = dict(self._subset.budget)
        cache_key = (self, "strict")
        by_priority = tools
        if budget and self._search_tool:  # deferred tools count too, and are called less often
            by_priority = sorted(tools, key=lambda tool: tool.options.defer_loading)
        found = {}
        for tool in by_priority:
            definition, strict = cached_for_tool(tool, cache_key, self._make_strict)
            exceeded = _spend(budget, strict.cost)
            if exceeded is None:
                found[tool] = definition, strict.why_not
            else:
                limit = self._subset.budget[exceeded]
                found[tool] = (
                    self.normal_definition(tool),
                    f"the request would have over {limit} {exceeded}",
                )
        return [found[tool] for tool in tools]

    def _make_normal(self, tool: AIFunctionDeclaration) -> Definition:
        if not self._tool_names.fullmatch(tool.name):
            raise DefinitionError(
                f"{self._label} rejects the tool name {tool.name!r}. "
                f"Give it a name= that matches {self._tool_names.pattern}."
            )
        schema = cached_for_schema(tool, self, self._checked_schema)
        return self._definition(tool, schema, is_strict=False)

    def _definition(
        self, tool: AIFunctionDeclaration, schema: Schema, *, is_strict: bool
    ) -> Definition:
        definition = self._define(self._heading(tool, is_strict), schema, is_strict)
        if tool.options.defer_loading and self._search_tool:
            definition["defer_loading"] = True
        if not tool.options.provider_options:
            return definition
        options = tool.options_for(self._provider)
        if key := _own_key_in(options, definition):
            raise DefinitionError(
                f"The provider_options of {tool.name} cannot set {key!r}, which aitools writes. "
                "Use name=, schema_options= or tools(strict=True)."
            )
        return merge_json(definition, options)

    def _heading(self, tool: AIFunctionDeclaration, is_strict: bool) -> Definition:
        """The part of a definition that every provider has, with the examples."""
        heading: Definition = {"name": tool.name}
        description = tool.description
        if tool.options.examples and self._examples_key:
            heading[self._examples_key] = tool.examples
        elif tool.options.examples:
            description = tool.description_with_examples
            if is_strict and self._subset.requires_all and has_optional_keys(tool.json_schema):
                description += "\n" + _NULL_FOR_LEFT_OUT
        if description.strip():
            heading["description"] = description
        return heading

    def _checked_schema(self, tool: AIFunctionDeclaration) -> Schema:
        schema = cached_for_schema(tool, _portable_schema, _portable_schema)
        for key in schema["properties"]:
            if self._parameter_names and not re.fullmatch(self._parameter_names, key):
                raise DefinitionError(
                    f"{self._label} rejects the parameter name {key!r} of {tool.name}. "
                    f"Give it an Alias that matches {self._parameter_names}."
                )
        return schema

    def _make_strict(self, tool: AIFunctionDeclaration) -> tuple[Definition, _StrictSchema]:
        normal = self.normal_definition(tool)  # which checks the names
        strict = cached_for_schema(tool, self._subset, self._strict_schema)
        if strict.schema is None:
            return normal, strict
        return self._definition(tool, strict.schema, is_strict=True), strict

    def _strict_schema(self, tool: AIFunctionDeclaration) -> _StrictSchema:
        # Where every key is required, null is the only way to leave one out.
        source = tool.json_schema if self._subset.requires_all else tool.lean_json_schema
        try:
            schema = in_subset(source, self._subset, tool.null_means_default)
        except Inexpressible as reason:
            return _StrictSchema(None, {}, str(reason))
        amounts = measure(schema)
        return _StrictSchema(schema, {name: amounts[name] for name in self._subset.budget}, "")


def _is_deferred(tool: AIFunctionDeclaration, definition: Definition) -> bool:
    """Whether `defer_loading=True` is in force, which `provider_options` may have undone."""
    return bool(definition.get("defer_loading")) and tool.options.defer_loading


def _spend(budget: dict[str, int], cost: dict[str, int]) -> str | None:
    """Subtract the cost from the budget, or else return the name of the limit that it exceeds."""
    for name, amount in cost.items():
        if amount > budget[name]:
            return name
    for name, amount in cost.items():
        budget[name] -= amount
    return None


def _portable_schema(tool: AIFunctionDeclaration) -> Schema:
    return portable(tool.lean_json_schema)


def _own_key_in(options: Definition, definition: Definition) -> str | None:
    """The first of `_OWN_KEYS` that the options would set, at the top or in a nested object."""
    for key, value in options.items():
        if key in _OWN_KEYS:
            return key
        is_wrapper = isinstance(value, dict) and isinstance(definition.get(key), dict)
        if is_wrapper and (inner := _own_key_in(value, definition[key])):
            return inner
    return None


def drop_repeated_cache_marks(definitions: list[Definition], key: str) -> None:
    """Where neighbouring tools have the same cache mark, keep it only on the last of them.

    A mark caches everything before it, and a request may hold only four. So a mark that a registry
    gives to every tool must be sent once. A deferred tool may not have a mark, so its mark moves to
    the nearest earlier tool that is not deferred.
    """
    loaded: list[Definition] = []
    for definition in definitions:
        if not definition.get("defer_loading"):
            loaded.append(definition)
        elif (mark := definition.pop(key, None)) and loaded:
            loaded[-1].setdefault(key, mark)
    for definition, following in pairwise(loaded):
        if key in definition and definition[key] == following.get(key):
            del definition[key]
