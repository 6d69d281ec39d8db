"""A tool as a model sees it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from typing import Any, Self, TypeVar

import msgspec

from .conversion_options import Schema
from .errors import DefinitionError
from .listing_options import check_provider_name
from .tool_options import OptionSources, ToolOptions

T = TypeVar("T")

# The options that mean something for a tool that does not run here.
_DESCRIPTIVE_OPTIONS = (
    "examples",
    "provider_options",
    "defer_loading",
    "additional_properties",
    "visible",
    "sequential",
    "read_only",
    "destructive",
    "idempotent",
)


def copy_json(value: T) -> T:
    """A deep copy of JSON data, made in C."""
    copied: T = msgspec.to_builtins(value)
    return copied


class AIFunctionDeclaration:
    """A tool that is described here and run elsewhere, such as in a browser.

    Calling it through a registry gives the status `"deferred"`. To run it here after all, pair it
    with a function: see `AIFunction.from_declaration`.

    Args:
        name: The name that the model calls.
        description: What the model is told that the tool does.
        json_schema: The JSON Schema of the arguments.
        return_json_schema: The JSON Schema of the result.
    """

    _runs_on_loop = False
    _lean_json_schema: Schema | None = None

    def __init__(
        self,
        name: str,
        description: str | None,
        json_schema: Mapping[str, Any],
        return_json_schema: Mapping[str, Any] | None = None,
    ) -> None:
        self._description = description or ""
        self._json_schema = copy_json(dict(json_schema))
        self._return_json_schema: Schema | None = None
        if return_json_schema is not None:
            self._return_json_schema = copy_json(dict(return_json_schema))
        self._schema_cache: dict[Hashable, Any] = {}
        self._set_options(OptionSources(), name)

    def _set_options(self, sources: OptionSources, default_name: str) -> None:
        self._sources = sources
        self._options = sources.resolve()
        self._name = default_name if self._options.name is None else self._options.name
        if not isinstance(self._name, str) or not self._name:
            raise DefinitionError(f"A tool's name must be a non-empty string, not {self._name!r}.")
        self._cache: dict[Hashable, Any] = {}

    def _copy(self) -> Self:
        """A copy that shares what has been worked out from the schemas, and nothing else."""
        copy = object.__new__(type(self))
        copy.__dict__ = vars(self).copy()
        copy._cache = {}
        return copy

    def _with_options(self, sources: OptionSources) -> Self:
        copy = self._copy()
        copy._set_options(sources, self._name)
        return copy

    def _renamed(self, name: str) -> Self:
        copy = self._copy()
        copy._name = name
        copy._sources = self._sources.with_own({"name": name})
        copy._options = msgspec.structs.replace(self._options, name=name)
        return copy

    @property
    def name(self) -> str:
        """The name that the model calls."""
        return self._name

    @property
    def description(self) -> str:
        """What the model is told that the tool does; may be empty."""
        return self._description

    @property
    def examples(self) -> list[dict[str, Any]]:
        """The arguments of some good calls, as JSON values. Each read gives a fresh copy."""
        return [copy_json(dict(example)) for example in self._options.examples]

    @property
    def description_with_examples(self) -> str:
        """The description, then any examples: for a provider that has no field for them."""
        lines = [msgspec.json.encode(example).decode() for example in self.examples]
        if not lines:
            return self.description
        return "\n".join([self.description, "", "Example arguments:", *lines]).lstrip()

    def options_for(self, provider: str) -> dict[str, Any]:
        """What `provider_options` adds to one provider's definition, as a fresh copy.

        Args:
            provider: The name of a module in `aitools.providers`, or `"mcp"`.
        """
        check_provider_name(provider)
        options = self._options.provider_options.get(provider, {})
        return {key: copy_json(value) for key, value in options.items() if value is not None}

    @property
    def json_schema(self) -> Schema:
        """The JSON Schema of the arguments. Each read gives a fresh copy."""
        return copy_json(self._json_schema)

    @property
    def lean_json_schema(self) -> Schema:
        """The schema to show a model. For a declaration that you wrote, it is `json_schema`."""
        if self._lean_json_schema is None:
            return self.json_schema
        return copy_json(self._lean_json_schema)

    @property
    def return_json_schema(self) -> Schema | None:
        """The JSON Schema of the result, if one is declared. Each read gives a fresh copy."""
        return copy_json(self._return_json_schema)

    @property
    def options(self) -> ToolOptions:
        """The options that are in force: the tool's own, and else its registry's."""
        return self._options

    @property
    def additional_properties(self) -> Mapping[str, Any]:
        """Your own data about the tool. It is never sent to a model."""
        return self._options.additional_properties

    @property
    def read_only(self) -> bool | None:
        """The hint that the tool changes nothing; None if not given."""
        return self._options.read_only

    @property
    def destructive(self) -> bool | None:
        """The hint that the tool may destroy something; None if not given."""
        return self._options.destructive

    @property
    def idempotent(self) -> bool | None:
        """The hint that repeating a call changes nothing more; None if not given."""
        return self._options.idempotent

    @property
    def null_means_default(self) -> bool:
        """Whether sending null for any optional key is the same as leaving the key out.

        A provider's strict mode needs this, since it makes the model send every key.
        """
        return False

    def as_declaration(self) -> AIFunctionDeclaration:
        """This tool's name, description, schemas and hints, without the means to run it."""
        declaration = AIFunctionDeclaration(
            self.name, self.description, self.json_schema, self.return_json_schema
        )
        declaration._lean_json_schema = self.lean_json_schema
        declaration._set_options(descriptive_options(self), self.name)
        return declaration

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_options": None, "_cache": {}, "_schema_cache": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._options = self._sources.resolve()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}>"


def descriptive_options(tool: AIFunctionDeclaration) -> OptionSources:
    """The tool's options that describe it, without those that say how it runs."""

    def select(keywords: dict[str, Any]) -> dict[str, Any]:
        return {name: keywords[name] for name in _DESCRIPTIVE_OPTIONS if name in keywords}

    return OptionSources(select(tool._sources.own), select(tool._sources.inherited))


def null_keys(tool: AIFunctionDeclaration) -> frozenset[str]:
    """The keys, at any depth, that are null in one of the tool's examples."""
    keys = set()
    values: list[object] = [*tool._options.examples]
    for value in values:
        if isinstance(value, dict):
            keys |= {key for key, item in value.items() if item is None}
            values += value.values()
        elif isinstance(value, list):
            values += value
    return frozenset(keys)


def cached_for_tool(
    tool: AIFunctionDeclaration, key: Hashable, compute: Callable[[AIFunctionDeclaration], T]
) -> T:
    """`compute(tool)`, worked out once for this tool, such as a provider's definition."""
    if key not in tool._cache:
        tool._cache[key] = compute(tool)
    value: T = tool._cache[key]
    return value


def cached_for_schema(
    tool: AIFunctionDeclaration, key: Hashable, compute: Callable[[AIFunctionDeclaration], T]
) -> T:
    """`compute(tool)` for a value that depends only on the schemas. Renamed copies share it."""
    if tool._options.examples:  # the lean schema must allow any null that an example has
        key = (key, null_keys(tool))
    if key not in tool._schema_cache:
        tool._schema_cache[key] = compute(tool)
    value: T = tool._schema_cache[key]
    return value
