"""Strings, numbers and booleans."""

from __future__ import annotations

import math
import sys
from decimal import Decimal
from typing import Annotated, Any

import msgspec

from .._core.conversion_options import Schema
from .._core.faults import Fault
from .._core.json import SCALARS, Number
from .._core.lazy import cached_property
from .._core.source import Source
from .node import Node, Renderer, Tier
from .reading import NO_MATCH, Invalid, NeedsCare, Reading, check_text

FINITE: dict[str, Any] = {"ge": -sys.float_info.max, "le": sys.float_info.max}
"""Bounds that make msgspec refuse NaN and infinity in parsed input, at no cost."""

_LARGEST_EXACT_FLOAT = 2**53
_MAX_BITS_AS_TEXT = 1000


class Scalar(Node):
    """A value of one class that msgspec knows."""

    def __init__(self, cls: type, tier: Tier, expected: str, *accepts: type) -> None:
        self.cls = self.wire = cls
        self.tier = tier
        self.expected = expected
        self.accepts = frozenset(accepts or [cls])

    def builds_as_builtins(self) -> bool:
        return self.cls in SCALARS

    def accept(self, value: object, reading: Reading) -> Any:
        return value if isinstance(value, self.cls) else NO_MATCH

    @cached_property
    def _schema(self) -> Schema:
        return msgspec.json.schema(self.cls)

    def schema(self, render: Renderer) -> Schema:
        return dict(self._schema)


class Null(Scalar):
    nullable = True


class String(Scalar):
    def accept(self, value: object, reading: Reading) -> Any:
        return check_text(value) if isinstance(value, str) else NO_MATCH

    def repair(self, value: object, reading: Reading) -> Any:
        # A float is not repaired, since parsing has already turned 1.10 into 1.1.
        if type(value) is int and value.bit_length() < _MAX_BITS_AS_TEXT:
            return str(value)
        return NO_MATCH


class Boolean(Scalar):
    def repair(self, value: object, reading: Reading) -> Any:
        if type(value) is not str:
            return NO_MATCH
        return {"true": True, "false": False}.get(value.strip().lower(), NO_MATCH)


class Integer(Scalar):
    def accept(self, value: object, reading: Reading) -> Any:
        return value if isinstance(value, int) and type(value) is not bool else NO_MATCH

    def repair(self, value: object, reading: Reading) -> Any:
        if not isinstance(value, float):
            return super().repair(value, reading)
        if not value.is_integer() or abs(value) >= _LARGEST_EXACT_FLOAT:
            return NO_MATCH
        # Parsing rounds 7.0000000000000000001 to a whole number, so check the written digits.
        if type(value) is Number and _as_decimal(value.text) != value:
            return NO_MATCH
        return int(value)


class Float(Scalar):
    def __init__(self) -> None:
        super().__init__(float, Tier.NUMBER, "a finite number", int, float)
        self.wire = Annotated[float, msgspec.Meta(**FINITE)]

    def accept(self, value: Any, reading: Reading) -> Any:
        if type(value) is bool:
            return NO_MATCH
        if isinstance(value, int | Number) or (reading.round_trip and isinstance(value, Decimal)):
            try:
                value = float(value)
            except (OverflowError, ValueError):
                return NO_MATCH
        return value if isinstance(value, float) and math.isfinite(value) else NO_MATCH


class ExactNumber(Scalar):
    """A `Decimal`. Its wire type leaves out `float`, since msgspec would round one silently."""

    needs_digits = True
    wire_is_exact = False

    def __init__(self) -> None:
        expected = 'a finite number, like "12.50"'
        super().__init__(Decimal, Tier.FROM_STRING, expected, str, int, float)
        self.wire = str | int

    def build(self, value: str, source: Source) -> str:
        return f"{source.constant(_finite_decimal)}({value})"

    def build_each(self, values: str, source: Source) -> str:
        return f"{source.constant(_finite_decimals)}({values})"

    def accept(self, value: Any, reading: Reading) -> Any:
        if type(value) is Number:
            value = _as_decimal(value.text)
        elif type(value) is float:
            value = decimal_from_float(value)
        elif type(value) in (str, int):
            value = _as_decimal(value)
        return value if isinstance(value, Decimal) and value.is_finite() else NO_MATCH

    def schema(self, render: Renderer) -> Schema:
        # A string, because providers that parse the arguments would round a number.
        return self._schema | {"pattern": r"^-?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]{1,9})?$"}


def decimal_from_float(value: float) -> Decimal:
    """The number that a parsed float was written as. Raises if parsing may have rounded it."""
    is_short = abs(value) < 10**sys.float_info.dig and float(f"{value:.15g}") == value
    if math.isfinite(value) and not is_short:
        raise too_many_digits()
    return Decimal(repr(value))


def too_many_digits() -> Invalid:
    detail = "but as a number this has more digits than arrive safely"
    return Invalid([Fault("invalid", (), 'the number as a string, like "12.50"', detail)])


def _as_decimal(value: str | int) -> Decimal | None:
    try:
        return Decimal(value)
    except ArithmeticError:
        return None


def _finite_decimal(value: str | int) -> Decimal:
    number = Decimal(value)
    if not number.is_finite():
        raise NeedsCare
    return number


def _finite_decimals(values: list[str | int]) -> list[Decimal]:
    numbers = list(map(Decimal, values))
    if not all(map(Decimal.is_finite, numbers)):
        raise NeedsCare
    return numbers


NULL = Null(type(None), Tier.CHOICE, "null")
STRING = String(str, Tier.STRING, "a string")
INTEGER = Integer(int, Tier.INTEGER, "an integer")
FLOAT = Float()
BOOLEAN = Boolean(bool, Tier.CHOICE, "a boolean (true or false)")
DECIMAL = ExactNumber()
