"""The strings that msgspec parses: dates, times, durations, UUIDs and base64."""

from __future__ import annotations

import re
import uuid
from datetime import date, datetime, time, timedelta
from typing import Any

import msgspec

from .._core.conversion_options import Schema
from .node import Renderer, Tier
from .reading import NO_MATCH, Reading
from .scalars import BOOLEAN, DECIMAL, FLOAT, INTEGER, NULL, STRING, Scalar

_DAY = r"(\d{4}-\d\d-\d\d|(19|20)\d{6})"
_OFFSET = r"\d\d(:?\d\d)?"
_WITH_SECONDS = rf"(\d\d:\d\d:\d\d|\d{{6}})([.,]\d+)? ?(Z|[+-]{_OFFSET})?"
# No negative offset without seconds: "10:00-11:00" is more likely a range.
_WITHOUT_SECONDS = rf"\d\d(:?\d\d)? ?(Z|\+{_OFFSET})?"
_CLOCK = f"({_WITH_SECONDS}|{_WITHOUT_SECONDS})"

_LONG_FRACTION = r"\.\d{7}(?<=:\d\d\.\d{7})"
_ESCAPED_DIGIT = r"\\u00(3[0-9aA]|2[eE])"
_find_long_fraction = re.compile(_LONG_FRACTION).search

packed_may_round_a_time = re.compile(_LONG_FRACTION.encode()).search
"""`may_round_a_time` for MessagePack, which has no escapes."""


def may_round_a_time(text: Any) -> bool:
    """Whether JSON text may hold seconds with more than six decimals.

    msgspec rounds such seconds, so 23:59:59.9999999 would become midnight.
    """
    if not isinstance(text, str):
        text = str(text, "latin-1")
    if "\\" in text and re.search(_ESCAPED_DIGIT, text):
        return True
    return _find_long_fraction(text) is not None


class Formatted(Scalar):
    """A string in one format."""

    def __init__(self, cls: type, expected: str, tier: Tier = Tier.FORMATTED) -> None:
        super().__init__(cls, tier, expected, str)

    def accept(self, value: object, reading: Reading) -> Any:
        if type(value) is not str:
            return super().accept(value, reading)
        try:
            return msgspec.convert(value, self.cls)
        except ValueError:
            return NO_MATCH

    def repair(self, value: object, reading: Reading) -> Any:
        return NO_MATCH


class Duration(Formatted):
    def repair(self, value: object, reading: Reading) -> Any:
        if type(value) is str and (weeks := re.fullmatch(r"P([0-9]{1,6})W", value)):
            return timedelta(weeks=int(weeks[1]))
        return NO_MATCH


class DateOrTime(Formatted):
    """A date, a time or both.

    Args:
        loose_forms: A pattern for the spellings that repair hands to `fromisoformat`. Unguarded,
            that would read some timestamps as dates, and "T10.5" as half a second past ten.
    """

    def __init__(
        self, cls: type[date | time], expected: str, format: str, loose_forms: str
    ) -> None:
        super().__init__(cls, expected, Tier.DATE if cls is date else Tier.FORMATTED)
        self.holds_time = cls is not date
        self._from_iso = cls.fromisoformat
        self._format = format
        self._loose_forms = loose_forms

    def accept(self, value: object, reading: Reading) -> Any:
        if type(value) is str and "." in value:
            value = re.sub(r"(\.[0-9]{6})[0-9]+", r"\1", value)
        return super().accept(value, reading)

    def repair(self, value: object, reading: Reading) -> Any:
        if type(value) is not str or not re.fullmatch(self._loose_forms, value.strip()):
            return NO_MATCH
        try:
            return self._from_iso(value.strip())
        except ValueError:
            return NO_MATCH

    def schema(self, render: Renderer) -> Schema:
        return self._schema | {"format": self._format}


_FORMATTED = [
    DateOrTime(date, 'a date as YYYY-MM-DD, like "2025-01-31"', "date", _DAY),
    DateOrTime(
        datetime,
        'an ISO 8601 date and time, like "2025-01-31T14:30:00"',
        "date-time",
        f"{_DAY}([Tt ]{_CLOCK})?",
    ),
    DateOrTime(time, 'a 24-hour time, like "14:30:00"', "time", rf"(?=\d\d:){_CLOCK}"),
    Duration(timedelta, 'an ISO 8601 duration in days or less, like "P1DT2H"'),
    Formatted(uuid.UUID, 'a UUID, like "123e4567-e89b-12d3-a456-426614174000"'),
    Formatted(bytes, "a base64 string", Tier.FROM_STRING),
    Formatted(bytearray, "a base64 string", Tier.FROM_STRING),
]

SCALAR_NODES: dict[type, Scalar] = {
    node.cls: node for node in (NULL, STRING, INTEGER, FLOAT, BOOLEAN, DECIMAL, *_FORMATTED)
}
"""The node for each class that is sent as a JSON scalar. All tools share these nodes."""
