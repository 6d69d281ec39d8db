"""Reading what `Annotated` carries: from msgspec, annotated-types, pydantic or a plain string."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from math import inf
from typing import Any

import msgspec

from .._core.bindings import Alias, ParameterBinding, misplaced
from .._core.conversion_options import Schema
from .._core.errors import DefinitionError
from .._signature.annotations import Unresolved, not_defined
from .._signature.foreign import refuse_foreign_marker
from .constraints import RULE_NAMES, Rule
from .pydantic.markers import Marker, alias_of, read_marker

# Every JSON number is within these.
_INFINITE_BOUNDS = [("le", inf), ("lt", inf), ("ge", -inf), ("gt", -inf)]


class Metadata:
    """What all the metadata of one annotation asks for.

    Attributes:
        keywords: Keywords to add to the schema, such as `description`.
        rules: Constraints to enforce.
        has_meta_rules: Whether any rule is from `msgspec.Meta`, which other libraries ignore.
        validators: pydantic's markers that run on the converted value.
        notes: Rules that pydantic enforces and leaves out of its schema.
        is_delegated: Whether pydantic must read the value, since a marker needs it as it was sent,
            or changes it before a rule applies.
    """

    def __init__(self, items: Iterable[object]) -> None:
        self.keywords: Schema = {}
        self.rules: list[Rule] = []
        self.has_meta_rules = False
        self.validators: list[object] = []
        self.notes: list[str] = []
        self.is_delegated = False
        for item in items:
            self._add(item)
        if self.is_delegated and self.has_meta_rules:
            raise DefinitionError("pydantic reads it, and would ignore Meta; use Field instead")

    def _add(self, item: Any) -> None:
        cls = item if isinstance(item, type) else type(item)
        # An undefined name or a binding's bare class may be meant to hide the parameter from the
        # model, so neither can be ignored.
        if isinstance(cls, Unresolved):
            raise not_defined(cls.__name__)
        if item is cls and issubclass(cls, ParameterBinding):
            raise DefinitionError(f"write {cls.__name__}(), with its parentheses")
        refuse_foreign_marker(item)
        if isinstance(item, str):
            self.keywords["description"] = item
        elif isinstance(getattr(item, "documentation", None), str):
            self.keywords["description"] = item.documentation
        elif isinstance(item, msgspec.Meta):
            self.has_meta_rules |= self._add_rules(_rules_in(item))
            self._add_keywords(item, item.extra_json_schema)
        elif getattr(item, "__is_annotated_types_grouped_metadata__", False):
            for inner in item:
                self._add(inner)
        elif (marker := read_marker(item)) is not None:
            self._add_marker(item, marker)
        elif isinstance(item, ParameterBinding) and not isinstance(item, Alias):
            raise misplaced(item)
        elif "annotated_types" in sys.modules:
            self._add_annotated_type(item)

    def _add_rules(self, rules: list[Rule]) -> bool:
        """Add rules, and return whether there were any."""
        self.rules += [rule for rule in rules if rule not in _INFINITE_BOUNDS]
        if rules and self.validators:  # these rules are for what the validators return
            self.is_delegated = True
        return bool(rules)

    def _add_keywords(self, item: object, extra: object) -> None:
        keywords = {key: getattr(item, key) for key in ("title", "description", "examples")}
        if isinstance(extra, dict):
            keywords |= extra
        given = {key: value for key, value in keywords.items() if value is not None}
        try:
            self.keywords |= msgspec.json.decode(msgspec.json.encode(given))
        except TypeError as error:
            raise DefinitionError(f"its examples must be JSON values: {error}") from None

    def _add_marker(self, item: object, marker: Marker) -> None:
        if marker.has_keywords:
            self._add_keywords(item, marker.extra_keywords)
        self._add_rules(marker.rules)
        if marker.is_strict:
            self.rules.append(("strict", True))
        if marker.is_validator:
            self.validators.append(item)
        self.notes += marker.notes
        self.is_delegated |= marker.takes_over
        for inner in marker.inner:
            self._add(inner)

    def _add_annotated_type(self, item: Any) -> None:
        library = sys.modules["annotated_types"]
        if isinstance(item, library.Timezone) and item.tz in (None, ...):
            self.rules.append(("tz", item.tz is not None))
        elif isinstance(item, library.Predicate):
            self.rules.append(("predicate", item.func))
        elif isinstance(item, library.Not):
            self.rules.append(("predicate", item))
        elif hasattr(library, "Unit") and isinstance(item, library.Unit):
            self.keywords.setdefault("description", f"In {item.unit}.")
        elif isinstance(item, library.BaseMetadata):
            if isinstance(item, library.Timezone) or not _rules_in(item):
                raise DefinitionError(
                    f"the constraint {item!r} cannot be enforced; use a Predicate"
                )
            self._add_rules(_rules_in(item))


def _rules_in(item: object) -> list[Rule]:
    limits = [(name, getattr(item, name, None)) for name in RULE_NAMES]
    return [(name, limit) for name, limit in limits if limit is not None]


def alias_in(metadata: Iterable[object]) -> str | None:
    """The name for the model that an `Alias` or a library's field marker gives."""
    name = None
    for item in metadata:
        name = item.name if isinstance(item, Alias) else alias_of(item) or name
    return name
