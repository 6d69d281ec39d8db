"""Reading what `Annotated` carries: from msgspec, annotated-types, pydantic or a plain string."""

from __future__ import annotations

from collections.abc import Iterable
from math import inf
from typing import Any

import msgspec

from .._core.bindings import Alias, ParameterBinding, misplaced
from .._core.conversion_options import Schema
from .._core.errors import DefinitionError
from .._signature.annotations import Unresolved, not_defined
from .constraints import RULE_NAMES, Rule
from .pydantic.delegated import pydantic_pattern

_NO_BOUNDS = [("le", inf), ("lt", inf), ("ge", -inf), ("gt", -inf)]
_PYDANTIC_IGNORED = {"PlainSerializer", "WrapSerializer", "Tag", "FailFast"}
_PYDANTIC_SETTINGS_IGNORED = {"pattern", "union_mode", "fail_fast", "coerce_numbers_to_str"}


class Metadata:
    """The sum of an annotation's metadata.

    Attributes:
        keywords: For the schema.
        rules: To enforce.
        after: pydantic's `AfterValidator`s, to run on the converted value.
        notes: Rules that pydantic enforces and leaves out of its schema.
        needs_pydantic: Whether a marker takes over the reading of the value, or changes the value
            before a rule applies.
    """

    def __init__(self, items: Iterable[Any]) -> None:
        self.keywords: Schema = {}
        self.rules: list[Rule] = []
        self.after: list[Any] = []
        self.needs_pydantic = False
        self.notes: list[str] = []
        self._has_meta_rules = False
        for item in items:
            self._add(item)
        if self.needs_pydantic and self._has_meta_rules:
            raise DefinitionError("pydantic reads it, and would ignore Meta; use Field instead")

    def _add(self, item: Any) -> None:
        packages = {base.__module__.partition(".")[0] for base in type(item).__mro__}
        cls = item if isinstance(item, type) else type(item)
        # Either might have been meant to hide the parameter from the model.
        if isinstance(cls, Unresolved):
            raise not_defined(cls.__name__)
        if item is cls and issubclass(cls, ParameterBinding):
            raise DefinitionError(f"write {cls.__name__}(), with its parentheses")
        if isinstance(item, str):
            self.keywords["description"] = item
        elif isinstance(getattr(item, "documentation", None), str):
            self.keywords["description"] = item.documentation
        elif isinstance(item, msgspec.Meta):
            self._has_meta_rules |= self._add_rules(item)
            self._add_keywords(item, item.extra_json_schema)
        elif is_field_info(item):
            self._add_keywords(item, item.json_schema_extra)
            self.needs_pydantic |= not isinstance(item.discriminator, str | None)
            for inner in item.metadata:
                self._add(inner)
        elif getattr(item, "__is_annotated_types_grouped_metadata__", False):
            for inner in item:
                self._add(inner)
        elif "pydantic" in packages or hasattr(item, "__get_pydantic_core_schema__"):
            self._add_pydantic(item)
        elif "annotated_types" in packages:
            self._add_annotated_type(item)
        elif isinstance(item, ParameterBinding) and not isinstance(item, Alias):
            raise misplaced(item)

    def _add_rules(self, item: Any) -> bool:
        rules = [(name, getattr(item, name, None)) for name in RULE_NAMES]
        rules = [rule for rule in rules if rule[1] is not None]
        # Every JSON number is within an infinite bound.
        self.rules += [rule for rule in rules if rule not in _NO_BOUNDS]
        self.needs_pydantic |= bool(rules and self.after)
        return bool(rules)

    def _add_keywords(self, item: Any, extra: object) -> None:
        keywords = {key: getattr(item, key) for key in ("title", "description", "examples")}
        keywords |= extra if isinstance(extra, dict) else {}
        try:
            text = msgspec.json.encode({k: v for k, v in keywords.items() if v is not None})
        except TypeError as error:
            raise DefinitionError(f"its examples must be JSON values: {error}") from None
        self.keywords |= msgspec.json.decode(text)

    def _add_pydantic(self, item: Any) -> None:
        name = type(item).__name__
        if name == "Strict":
            self.rules += [("strict", True)] if item.strict else []
        elif name == "AfterValidator":
            self.after.append(item)
        elif name == "_PydanticGeneralMetadata":
            settings = {key for key, value in vars(item).items() if value is not None}
            self.needs_pydantic |= not settings <= _PYDANTIC_SETTINGS_IGNORED
            digits = sorted(settings & {"max_digits", "decimal_places"})
            self.notes += [f"{key}: {getattr(item, key)}" for key in digits]
            if "pattern" in settings:
                self.needs_pydantic |= bool(self.after)
                self.rules.append(("pattern", pydantic_pattern(item.pattern)))
        elif name not in _PYDANTIC_IGNORED:
            self.needs_pydantic = True

    def _add_annotated_type(self, item: Any) -> None:
        name = type(item).__name__
        if name == "Timezone" and item.tz in (None, ...):
            self.rules.append(("tz", item.tz is not None))
        elif name == "Predicate":
            self.rules.append(("predicate", item.func))
        elif name == "Not":
            self.rules.append(("predicate", item))
        elif name == "Unit":
            self.keywords.setdefault("description", f"In {item.unit}.")
        elif name == "Timezone" or not self._add_rules(item):
            raise DefinitionError(f"the constraint {item!r} cannot be enforced; use a Predicate")


def is_field_info(item: object) -> bool:
    """Whether this is what pydantic's `Field()` returns."""
    return any(base.__name__ == "FieldInfo" for base in type(item).__mro__) and hasattr(
        item, "metadata"
    )


def alias_in(metadata: Iterable[Any]) -> str | None:
    """The name for the model that an `Alias` or a pydantic `Field` gives."""
    name = None
    for item in metadata:
        if isinstance(item, Alias):
            name = item.name
        elif is_field_info(item):
            alias = item.validation_alias or item.alias
            alias = getattr(alias, "choices", [alias])[0]
            name = alias if isinstance(alias, str) else name
    return name
