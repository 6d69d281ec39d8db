"""Nodes that take any JSON value: for `Any`, for `msgspec.Raw`, and for hooks to convert."""

from __future__ import annotations

import math
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec

from .._core.conversion_options import Schema
from .._core.faults import Fault, found
from .._core.json import Number
from .._core.source import Source
from .._schema.transforms import has_optional_keys
from .node import Node, Renderer
from .reading import NO_MATCH, Invalid, Reading, check_text, require_no_floats


class Anything(Node):
    """Any JSON value, or a live object as it is."""

    nullable = True

    @property
    def wire_is_exact(self) -> bool:
        return self is ANYTHING  # a subclass has a schema, or a check, that msgspec does not know

    def accept(self, value: Any, reading: Reading) -> Any:
        return self.plain_value(value, reading)

    def plain_value(self, value: Any, reading: Reading) -> Any:
        """Check a value, and replace the `Raw` and `Number` inside it."""
        cls = type(value)
        if cls is str:
            return check_text(value)
        if cls is float or cls is Number:
            if not math.isfinite(value):
                raise Invalid([Fault("invalid", (), "a finite number", found(value))])
            return value if self.needs_digits else float(value)
        if cls is msgspec.Raw:
            return self.plain_value(decode_raw(value, reading), reading)
        if cls is dict or cls is list:
            return self._plain_container(value, reading)
        return value

    def _plain_container(self, container: Any, reading: Reading) -> Any:
        """A copy, since the tool may change it, and the original is in the model's history."""
        result = container.copy()
        entries = container.items() if type(container) is dict else enumerate(container)
        for step, item in entries:
            try:
                if type(step) is str:
                    check_text(step)
                result[step] = self.plain_value(item, reading)
            except Invalid as invalid:
                raise Invalid(invalid.under(step)) from None
        return result


ANYTHING = Anything()


def decode_raw(raw: msgspec.Raw, reading: Reading) -> Any:
    """The JSON value in a `Raw`. Raises `Invalid` unless it holds exactly one."""
    decoded = reading.decoded(raw)
    if decoded is NO_MATCH:
        raise Invalid([Fault("invalid", (), "one JSON value")])
    return decoded


class ForBindHook(Anything):
    """JSON that is left for a bind hook to convert. The schema shows it as the node `shown`."""

    def __init__(self, shown: Node) -> None:
        self.children = [shown]

    def schema(self, render: Renderer) -> Schema:
        return render(self.children[0])


class ForDecHook(Anything):
    """JSON that is left for `dec_hook` to convert. The schema comes from `schema_hook`."""

    nullable = False

    def __init__(self, schema: Schema) -> None:
        self._schema = schema

    @property
    def null_means_default(self) -> bool:
        return not has_optional_keys(self._schema)

    def schema(self, render: Renderer) -> Schema:
        return render.adopt(self._schema)


class RawJson(Anything):
    """`msgspec.Raw`. The value is checked like `Any`, then written compactly, with every digit."""

    needs_digits = True

    def build(self, value: str, source: Source) -> str:
        return f"{source.constant(_from_parsed)}({value})"

    def accept(self, value: Any, reading: Reading) -> Any:
        if reading.is_json:  # writing it fails on any fault, and is much quicker than checking it
            with suppress(TypeError, ValueError):
                return msgspec.Raw(msgspec.json.encode(value, enc_hook=_as_written))
        checked = self.plain_value(value, reading)
        try:
            return msgspec.Raw(msgspec.json.encode(checked, enc_hook=partial(_as_json, reading)))
        except TypeError:
            raise Invalid([self.mismatch(value)]) from None


def _from_parsed(value: object) -> msgspec.Raw:
    return msgspec.Raw(msgspec.json.encode(require_no_floats(value)))


def _as_written(number: object) -> msgspec.Raw:
    if type(number) is not Number or not math.isfinite(number):
        raise TypeError
    return msgspec.Raw(number.text)


def _as_json(reading: Reading, value: object) -> object:
    if type(value) is Number:
        return _as_written(value)
    simple = reading.as_json(value)
    if simple is NO_MATCH:
        raise TypeError
    return simple


RAW = RawJson()
