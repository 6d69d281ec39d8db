"""A call's arguments, read when the generated fast path cannot do it by itself."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any, TypeAlias

import msgspec

from .._core.arguments import AIFunctionArguments
from .._core.conversion_options import SerializerOptions
from .._core.errors import ArgumentError
from .._core.faults import explain, with_hints
from .._core.json import TEXT, is_plain, is_shallow, parse_object, too_deep, too_large
from .._types.node import Invalid, Walk, decline
from .._types.records import OMITTED, Record

Values: TypeAlias = list[Any]
"""The value of each field of the arguments, in order, and then a dict of any other keys."""

# JSON is at most this many times as long as MessagePack, which is quicker to measure.
GROWTH = 6
pack = msgspec.msgpack.Encoder().encode


def _measurable(value: object) -> object:
    if isinstance(value, msgspec.Raw):
        return "x" * len(value)
    return dict(value) if isinstance(value, Mapping) else None  # a live object is the host's


_dump = json.JSONEncoder(
    ensure_ascii=False, separators=(",", ":"), skipkeys=True, default=_measurable
).encode


class ArgumentReader:
    """Reads the arguments of one signature."""

    def __init__(self, record: Record, options: SerializerOptions) -> None:
        self.record = record
        self.decode = msgspec.json.Decoder(self.record.wire).decode
        self.limit = options.max_argument_bytes
        # Only where msgspec has no type to follow can input lead it into deep recursion.
        self.is_deep = any(
            node.wire is Any or node.recursive_name
            for field in self.record.fields
            for node in field.node.descendants()
        )
        self._names = [field.name for field in self.record.fields]
        self._repair = not options.strict
        self._drop = options.unknown_keys == "ignore"
        self._enc_hook = options.enc_hook

    def load(self, arguments: Any) -> Any:
        """Decode well-formed arguments of any form to the mirror. Raises if they need care."""
        if type(arguments) is not dict:
            if isinstance(arguments, TEXT):
                self._check_size(arguments)
                is_safe = not self.is_deep or is_shallow(arguments)
                return self.decode(arguments) if is_safe else decline(arguments)
            if isinstance(arguments, AIFunctionArguments):
                return self.load(arguments.source)
            arguments = dict(parse_object(arguments, False))
        if self.is_deep and not is_plain(arguments, self.limit):
            decline(arguments)
        mirror = msgspec.convert(arguments, self.record.wire, str_keys=True)
        # Packing also fails on a nested mapping that is no dict, whose keys msgspec does not check.
        if len(pack(arguments)) * GROWTH > self.limit:
            self._check_size(_dump(arguments))
        return mirror

    def carefully(self, arguments: Any) -> Values:
        """Repair what has one meaning, and raise `ArgumentError` with every other fault."""
        try:
            walk = Walk(self._repair, self._drop, True, self._enc_hook)
            values = self.record.read_fields(self.parse(arguments), walk)
        except Invalid as invalid:
            faults = with_hints(invalid.faults)
            raise ArgumentError(explain(faults), faults) from None
        except RecursionError:
            raise too_deep() from None
        except ArgumentError as error:
            raise error from None
        return [*[values.pop(name, OMITTED) for name in self._names], values]

    def parse(self, arguments: Any) -> Mapping[Any, Any]:
        """The object that the arguments stand for, with its values as they were sent."""
        if type(arguments) is not dict and isinstance(arguments, TEXT):
            self._check_size(arguments)
            return parse_object(arguments, self._repair)
        if type(arguments) is not dict and isinstance(arguments, AIFunctionArguments):
            return self.parse(arguments.source)
        given = arguments if type(arguments) is dict else dict(parse_object(arguments, False))
        try:
            if is_plain(given, self.limit) and len(pack(given)) * GROWTH <= self.limit:
                return given
        except (ValueError, OverflowError, TypeError):
            pass
        try:
            self._check_size(_dump(given))
        except ValueError:  # a cycle, or an integer of thousands of digits
            raise too_large(self.limit) from None
        return given

    def _check_size(self, text: Any) -> None:
        size = len(text)
        if isinstance(text, str) and self.limit // 4 < size <= self.limit and not text.isascii():
            size = len(text.encode(errors="surrogatepass"))
        if size > self.limit:
            raise too_large(self.limit)
