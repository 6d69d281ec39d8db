"""A tool as a model sees it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from types import MappingProxyType
from typing import Any, TypeVar

import msgspec

from .errors import DefinitionError
from .options import Schema

T = TypeVar("T")


def copy_json(value: T) -> T:
    """A deep copy of JSON data, made in C."""
    return msgspec.to_builtins(value)  # type: ignore[no-any-return]


class AIFunctionDeclaration:
    """A tool that is described here and run elsewhere. Calling it gives `"deferred"`."""

    def __init__(
        self,
        name: str,
        description: str | None,
        json_schema: Mapping[str, Any],
        return_json_schema: Mapping[str, Any] | None = None,
    ) -> None:
        self._declare(name, {})
        self._description = description or ""
        self._schemas = copy_json(
            (dict(json_schema), None if return_json_schema is None else dict(return_json_schema))
        )

    def _declare(self, name: str, options: Mapping[str, Any]) -> None:
        if not isinstance(name, str) or not name:
            raise DefinitionError(f"A tool's name must be a non-empty string, not {name!r}.")
        self._name = name
        self._options = options
        self._derived: dict[Hashable, Any] = {}

    def _derive(self, key: Hashable, compute: Callable[[Any], T]) -> T:
        """Something that follows from this tool, such as a provider's definition, computed once."""
        try:
            return self._derived[key]  # type: ignore[no-any-return]
        except KeyError:
            return self._derived.setdefault(key, compute(self))  # type: ignore[no-any-return]

    def _null_means_default(self) -> bool:
        """Whether whatever runs this tool reads null, for an optional key, as its absence."""
        return False

    def _surely_returns(self, value: Any) -> bool:
        """A quick yes to whether a JSON value fits `return_json_schema`. False means unknown."""
        return False

    @property
    def name(self) -> str:
        """The name that the model calls."""
        return self._name

    @property
    def description(self) -> str:
        """What the model is told that the tool does; may be empty."""
        return self._description

    @property
    def json_schema(self) -> Schema:
        """The JSON Schema of the arguments. Each read gives a fresh copy."""
        return copy_json(self._schemas[0])

    @property
    def return_json_schema(self) -> Schema | None:
        """The JSON Schema of the result, if one is declared. Each read gives a fresh copy."""
        return copy_json(self._schemas[1])

    @property
    def additional_properties(self) -> Mapping[str, Any]:
        """Your own data about the tool. It is never sent to a model."""
        return MappingProxyType(self._options.get("additional_properties") or {})

    @property
    def read_only(self) -> bool | None:
        """The hint that the tool changes nothing; None if not given."""
        return self._options.get("read_only")

    @property
    def destructive(self) -> bool | None:
        """The hint that the tool may destroy something; None if not given."""
        return self._options.get("destructive")

    @property
    def idempotent(self) -> bool | None:
        """The hint that repeating a call changes nothing more; None if not given."""
        return self._options.get("idempotent")

    def as_declaration(self) -> AIFunctionDeclaration:
        """This tool's description, without the means to run it."""
        declaration = AIFunctionDeclaration(
            self.name, self.description, self.json_schema, self.return_json_schema
        )
        described = ("additional_properties", "read_only", "destructive", "idempotent")
        declaration._options = {key: self._options.get(key) for key in described}
        return declaration

    def _with(self, **options: Any) -> AIFunctionDeclaration:
        """A copy under another name, or with other middleware."""
        declaration = self.as_declaration()
        declaration._declare(options.get("name", self.name), declaration._options)
        return declaration

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}>"
