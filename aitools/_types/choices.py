"""Enums and Literals, of any JSON values."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import Any, Literal

import msgspec

from .._core.conversion_options import Schema
from .._core.errors import DefinitionError
from .._core.faults import Fault, found, listing
from .._core.lazy import cached_property
from .._core.source import Source
from .._schema.transforms import typed_enum
from .._signature.docstrings import parse_docstring
from .node import Node, Renderer, Tier
from .reading import NO_MATCH, NeedsCare, Reading
from .scalars import BOOLEAN, INTEGER, STRING


def _hashable(value: Any) -> Any:
    """A hashable form of a JSON value, in which true is not 1."""
    if isinstance(value, list):
        return tuple(map(_hashable, value))
    if isinstance(value, dict):
        return frozenset((name, _hashable(item)) for name, item in value.items())
    return (bool, value) if isinstance(value, bool) else value


class Choice(Node):
    """One of a fixed list of members."""

    tier = Tier.CHOICE

    def __init__(self, members: Sequence[Any], cls: type[enum.Enum] | None = None) -> None:
        if not members:
            raise DefinitionError("an enum without members has no value to send")
        try:
            self.values = tuple(msgspec.json.decode(msgspec.json.encode(members)))
        except TypeError:
            raise DefinitionError("its allowed values must be JSON values") from None
        self.cls = cls
        self.members = members
        self._table = {
            _hashable(value): member for value, member in zip(self.values, members, strict=True)
        }
        self._member_ids = {id(member) for member in members}
        self.nullable = None in self.values
        kinds = frozenset(map(type, self.values))
        self.accepts = kinds | {int} if float in kinds else kinds
        fits_int64 = kinds == {int} and all(abs(value) < 2**63 for value in self.values)
        # The wire is a Literal even for an Enum, whose `_missing_` could accept anything.
        if kinds == {str} or fits_int64:
            self.wire = Literal[tuple(self.values)]

    @cached_property
    def expected(self) -> str:  # type: ignore[override]
        return f"one of {listing(self.values)}" if len(self.values) > 1 else listing(self.values)

    def build(self, value: str, source: Source) -> str:
        if self.wire is Any:
            return f"{source.constant(self._member_for)}({value})"
        if all(type(member) in (str, int) for member in self.members):
            return value
        return f"{source.constant(self._table)}[{value}]"

    def _member_for(self, parsed: object) -> object:
        member = self.accept(parsed, Reading())
        if member is NO_MATCH:
            raise NeedsCare
        return member

    def builds_as_builtins(self) -> bool:
        return self.is_plain

    def accept(self, value: Any, reading: Reading) -> Any:
        if id(value) in self._member_ids:
            return value
        if isinstance(value, float) and float not in self.accepts:
            return NO_MATCH
        try:
            return self._table.get(_hashable(value), NO_MATCH)
        except TypeError:
            return NO_MATCH

    @cached_property
    def _spellings(self) -> list[dict[str, list[Any]]]:
        """Two tables of the members: first by case-folded value, then by case-folded name."""
        by_value: dict[str, list[Any]] = {}
        by_name: dict[str, list[Any]] = {}
        for value, member in zip(self.values, self.members, strict=True):
            if isinstance(value, str):
                by_value.setdefault(value.casefold(), []).append(member)
            if isinstance(member, enum.Enum):
                by_name.setdefault(member.name.casefold(), []).append(member)
        return [by_value, by_name]

    def repair(self, value: Any, reading: Reading) -> Any:
        if isinstance(value, float):
            return self._table.get(INTEGER.repair(value, reading), NO_MATCH)
        if type(value) is int:
            return self._table.get(STRING.repair(value, reading), NO_MATCH)
        if type(value) is not str:
            return NO_MATCH
        for spellings in self._spellings:
            if matches := spellings.get(value.strip().casefold()):
                return matches[0] if len(matches) == 1 else NO_MATCH
        if (flag := BOOLEAN.repair(value, reading)) is not NO_MATCH:
            return self.accept(flag, reading)
        return super().repair(value, reading)

    def mismatch(self, value: Any) -> Fault:
        sent = value if isinstance(value, str) else None
        return Fault("invalid", (), self.expected, found(value), self.values, sent)

    def schema(self, render: Renderer) -> Schema:
        schema = typed_enum({"enum": list(self.values)})
        if self.cls is not None:
            description = parse_docstring(vars(self.cls).get("__doc__"), ()).description
            if description:
                schema["description"] = description
        return schema
