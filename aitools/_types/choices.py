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
from .node import MISFIT, Node, Renderer, Tier, Walk
from .scalars import BOOLEAN, INTEGER


def _key(value: Any) -> Any:
    """A hashable form of a JSON value, in which true is not 1."""
    if isinstance(value, list):
        return tuple(map(_key, value))
    if isinstance(value, dict):
        return frozenset((name, _key(item)) for name, item in value.items())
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
            _key(value): member for value, member in zip(self.values, members, strict=True)
        }
        self._live = {id(member) for member in members}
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
            return f"{source.constant(self._table)}[{source.constant(_key)}({value})]"
        if all(type(member) in (str, int) for member in self.members):
            return value
        return f"{source.constant(self._table)}[{value}]"

    def is_json(self) -> bool:
        return self.is_plain

    def take(self, value: Any, walk: Walk) -> Any:
        if id(value) in self._live:
            return value
        if isinstance(value, float) and float not in self.accepts:
            return MISFIT
        try:
            return self._table.get(_key(value), MISFIT)
        except TypeError:
            return MISFIT

    @cached_property
    def _spellings(self) -> list[dict[str, list[Any]]]:
        by_value: dict[str, list[Any]] = {}
        by_name: dict[str, list[Any]] = {}
        for value, member in zip(self.values, self.members, strict=True):
            if isinstance(value, str):
                by_value.setdefault(value.casefold(), []).append(member)
            if isinstance(member, enum.Enum):
                by_name.setdefault(member.name.casefold(), []).append(member)
        return [by_value, by_name]

    def mend(self, value: Any, walk: Walk) -> Any:
        if isinstance(value, float):
            return self._table.get(INTEGER.mend(value, walk), MISFIT)
        if type(value) is int:
            return self._table.get(str(value), MISFIT) if value.bit_length() < 1000 else MISFIT
        if type(value) is not str:
            return MISFIT
        for spellings in self._spellings:
            if matches := spellings.get(value.strip().casefold()):
                return matches[0] if len(matches) == 1 else MISFIT
        if (flag := BOOLEAN.mend(value, walk)) is not MISFIT:
            return self.take(flag, walk)
        return super().mend(value, walk)

    def misfit(self, value: Any) -> Fault:
        sent = value if isinstance(value, str) else None
        return Fault("invalid", (), self.expected, found(value), self.values, sent)

    def refine(self, schema: Schema, render: Renderer) -> Schema:
        schema = typed_enum({"enum": list(self.values)})
        doc = parse_docstring(vars(self.cls).get("__doc__"), ()) if self.cls else None
        return schema | {"description": doc.description} if doc and doc.description else schema
