"""Strings, numbers, booleans, and the formatted strings that msgspec knows."""

from __future__ import annotations

import math
import re
import sys
import uuid
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Annotated, Any

import msgspec

from .._core.conversion_options import Schema
from .._core.json import SCALARS, Number
from .._core.source import Source
from .node import MISFIT, Node, Renderer, Tier, Walk, decline

FINITE = {"ge": -sys.float_info.max, "le": sys.float_info.max}
"""Bounds that make msgspec refuse NaN and infinity in parsed input, at no cost."""

_EXACT_FLOATS = 2**53


class Scalar(Node):
    """A value whose wire type is its own class."""

    def __init__(self, cls: type, tier: Tier, expected: str, *accepts: type) -> None:
        self.cls = self.wire = cls
        self.tier = tier
        self.expected = expected
        self.accepts = frozenset(accepts or [cls])

    def is_json(self) -> bool:
        return self.cls in SCALARS

    def take(self, value: Any, walk: Walk) -> Any:
        return value if isinstance(value, self.cls) else MISFIT


class Null(Scalar):
    nullable = True


class String(Scalar):
    def mend(self, value: Any, walk: Walk) -> Any:
        # Not a float: 1.10 has already lost a digit in any parsed input.
        return str(value) if type(value) is int and value.bit_length() < 1000 else MISFIT


class Boolean(Scalar):
    def mend(self, value: Any, walk: Walk) -> Any:
        if type(value) is not str:
            return MISFIT
        return {"true": True, "false": False}.get(value.strip().lower(), MISFIT)


class Integer(Scalar):
    def take(self, value: Any, walk: Walk) -> Any:
        return value if isinstance(value, int) and type(value) is not bool else MISFIT

    def mend(self, value: Any, walk: Walk) -> Any:
        if not isinstance(value, float):
            return super().mend(value, walk)
        if not (value.is_integer() and abs(value) < _EXACT_FLOATS):
            return MISFIT
        # 7.0000000000000000001 is whole only as a float.
        is_whole = type(value) is not Number or _as_decimal(value.text) == value
        return int(value) if is_whole else MISFIT


class Float(Scalar):
    def __init__(self) -> None:
        super().__init__(float, Tier.NUMBER, "a finite number", int, float)
        self.wire = Annotated[float, msgspec.Meta(**FINITE)]  # type: ignore[call-overload]

    def take(self, value: Any, walk: Walk) -> Any:
        is_exact = isinstance(value, int) or (walk.round_trip and isinstance(value, Decimal))
        if type(value) is Number or (is_exact and type(value) is not bool):
            try:
                value = float(value)
            except (OverflowError, ValueError):
                return MISFIT
        return value if isinstance(value, float) and math.isfinite(value) else MISFIT

    def refine(self, schema: Schema, render: Renderer) -> Schema:
        return {key: item for key, item in schema.items() if item not in FINITE.values()}


class ExactNumber(Scalar):
    needs_text = True
    wire_is_exact = False

    def build(self, value: str, source: Source) -> str:
        return f"({value} if {value}.is_finite() else {source.constant(decline)}({value}))"

    def build_each(self, values: str, source: Source) -> str:
        finite = f"all(map({source.constant(Decimal.is_finite)}, {values}))"
        return f"({values} if {finite} else {source.constant(decline)}({values}))"

    def take(self, value: Any, walk: Walk) -> Any:
        if type(value) is Number:
            value = _as_decimal(value.text)
        elif type(value) in (str, int, float):
            value = _as_decimal(repr(value) if type(value) is float else value)
        return value if isinstance(value, Decimal) and value.is_finite() else MISFIT

    def refine(self, schema: Schema, render: Renderer) -> Schema:
        # A string, because providers that parse the arguments would round a number.
        return schema | {"pattern": r"^-?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]{1,9})?$"}


def _as_decimal(value: str | int) -> Any:
    try:
        return Decimal(value)
    except ArithmeticError:
        return MISFIT


class Formatted(Scalar):
    """A string that msgspec parses. `iso` matches the looser forms left to `fromisoformat`."""

    def __init__(
        self, cls: type, tier: Tier, expected: str, format: str = "", iso: str = ""
    ) -> None:
        super().__init__(cls, tier, expected, str)
        self._format = format
        self._iso = iso

    def take(self, value: Any, walk: Walk) -> Any:
        if type(value) is not str:
            return value if isinstance(value, self.cls) else MISFIT
        try:
            return msgspec.convert(value, self.cls)
        except ValueError:
            return MISFIT

    def mend(self, value: Any, walk: Walk) -> Any:
        if self.cls is timedelta and type(value) is str and (weeks := re.fullmatch(_WEEKS, value)):
            return timedelta(weeks=int(weeks[1]))
        # The pattern keeps out timestamps, some of which fromisoformat would read as dates.
        if self._iso and type(value) is str and re.match(self._iso, value := value.strip()):
            try:
                return self.cls.fromisoformat(value)  # type: ignore[attr-defined]
            except ValueError:
                pass
        return MISFIT

    def refine(self, schema: Schema, render: Renderer) -> Schema:
        return {**schema, "format": self._format} if self._format else schema


_WEEKS = r"P([0-9]{1,6})W"
_DAY = r"(\d{4}-\d\d-\d\d|(19|20)\d{6})"

NULL = Null(type(None), Tier.CHOICE, "null")
STRING = String(str, Tier.STRING, "a string")
INTEGER = Integer(int, Tier.INTEGER, "an integer")
FLOAT = Float()
BOOLEAN = Boolean(bool, Tier.CHOICE, "a boolean (true or false)")
DECIMAL = ExactNumber(Decimal, Tier.FROM_STRING, 'a finite number, like "12.50"', str, int, float)

SCALAR_NODES: dict[Any, Scalar] = {
    node.cls: node
    for node in (
        *(NULL, STRING, INTEGER, FLOAT, BOOLEAN, DECIMAL),
        Formatted(date, Tier.DATE, 'a date as YYYY-MM-DD, like "2025-01-31"', iso=_DAY + "$"),
        Formatted(
            datetime,
            Tier.FORMATTED,
            'an ISO 8601 date and time, like "2025-01-31T14:30:00"',
            "date-time",
            _DAY + "($|[Tt ])",
        ),
        Formatted(time, Tier.FORMATTED, 'a 24-hour time, like "14:30:00"', "time", r"\d\d:\d\d"),
        Formatted(timedelta, Tier.FORMATTED, 'an ISO 8601 duration in days or less, like "P1DT2H"'),
        Formatted(uuid.UUID, Tier.FORMATTED, 'a UUID, like "123e4567-e89b-12d3-a456-426614174000"'),
        Formatted(bytes, Tier.FROM_STRING, "a base64 string"),
        Formatted(bytearray, Tier.FROM_STRING, "a base64 string"),
    )
}
