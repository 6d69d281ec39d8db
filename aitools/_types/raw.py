"""A parameter that takes any JSON value as its text: `msgspec.Raw`."""

from __future__ import annotations

from functools import partial
from typing import Any

import msgspec

from .._core.json import Number
from .._core.source import Source
from .reading import NO_MATCH, Invalid, Reading, require_no_floats
from .wrappers import Anything


class RawJson(Anything):
    """Any JSON value. It is checked like `Any`, then written compactly, with every digit."""

    needs_digits = True

    def build(self, value: str, source: Source) -> str:
        return f"{source.constant(_from_parsed)}({value})"

    def accept(self, value: Any, reading: Reading) -> Any:
        checked = self.plain_value(value, reading)
        try:
            return msgspec.Raw(msgspec.json.encode(checked, enc_hook=partial(_as_json, reading)))
        except TypeError:
            raise Invalid([self.mismatch(value)]) from None


def _from_parsed(value: object) -> msgspec.Raw:
    return msgspec.Raw(msgspec.json.encode(require_no_floats(value)))


def _as_json(reading: Reading, value: object) -> object:
    if type(value) is Number:
        return msgspec.Raw(value.text)
    simple = reading.as_json(value)
    if simple is NO_MATCH:
        raise TypeError
    return simple


RAW = RawJson()
