"""The standard library's objects, from the most general class to the most specific."""

from __future__ import annotations

import datetime
import decimal
import os
from typing import Any

import msgspec

from ..converters import named_columns, register


def _time_text(value: datetime.date | datetime.time) -> Any:
    if type(value) in (datetime.date, datetime.time, datetime.datetime):
        return msgspec.to_builtins(value)
    return value.isoformat()  # a subclass may hold more, such as nanoseconds


def _duration_text(value: datetime.timedelta) -> Any:
    return msgspec.to_builtins(datetime.timedelta(value.days, value.seconds, value.microseconds))


def _base64_text(value: bytes) -> Any:
    return msgspec.to_builtins(bytes(value))


# Converted to an iterator, since a sequence such as a range can be far too long to hold.
register("collections.abc", "Sequence", "Set", "MappingView", convert=iter)
register("builtins", "list", "tuple", "set", "frozenset", convert=list)
register("collections.abc", "Mapping", convert=lambda value: dict(value.items()))
register("types", "SimpleNamespace", convert=vars)
register("sqlite3", "Row", convert=lambda row: named_columns(row.keys(), row))

register("numbers", "Real", convert=float)
register("numbers", "Integral", convert=int)
register("fractions", "Fraction", convert=str)
register("decimal", "Decimal", convert=decimal.Decimal.__str__)

register("builtins", "str", convert=str.__str__)
register("collections", "UserString", convert=str)
register("builtins", "bytes", "bytearray", "memoryview", convert=_base64_text)
register("io", "BytesIO", "StringIO", convert=lambda buffer: buffer.getvalue())

register("datetime", "date", "time", convert=_time_text)
register("datetime", "timedelta", convert=_duration_text)
register("zoneinfo", "ZoneInfo", convert=str)
register("uuid", "UUID", convert=str)
register("os", "PathLike", convert=os.fsdecode)
register("re", "Pattern", convert=lambda pattern: pattern.pattern)
register("ipaddress", "IPv4Address", "IPv6Address", "IPv4Network", "IPv6Network", convert=str)
register("enum", "Enum", convert=lambda member: member.value)
