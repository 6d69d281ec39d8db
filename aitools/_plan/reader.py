"""The careful reading of a call's arguments: the limits, repair, and every fault."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import msgspec

from .._core.arguments import AIFunctionArguments
from .._core.conversion_options import SerializerOptions
from .._core.errors import ArgumentError
from .._core.faults import explain, with_hints
from .._core.json import (
    TEXT,
    check_nesting,
    holds_only_json,
    parse,
    parse_object,
    too_deep,
    too_large,
)
from .._types.fields import OMITTED
from .._types.reading import Invalid, Reading
from .._types.records import Record

Values: TypeAlias = list[Any]
"""The value of each field of the arguments, in order, and then a dict of any other keys."""

JSON_GROWTH = 6
"""JSON is at most this many times as long as MessagePack, which is quicker to measure."""

pack = msgspec.msgpack.Encoder().encode

# Models sometimes send the arguments inside one of these, as they saw them in a schema or a log.
_ENVELOPES = ("arguments", "parameters", "properties", "input")


def _stand_in_for_size(value: object) -> object:
    if isinstance(value, msgspec.Raw):
        return "x" * len(value)
    if isinstance(value, Mapping):
        return dict(value)
    return None  # a live object is the application's own, and does not count


_dump = json.JSONEncoder(
    ensure_ascii=False, separators=(",", ":"), skipkeys=True, default=_stand_in_for_size
).encode


class ArgumentReader:
    """Reads the arguments of one signature."""

    def __init__(self, record: Record, options: SerializerOptions) -> None:
        self.record = record
        self.limit = options.max_argument_bytes
        self.repairs = not options.strict
        self._options = options

    def carefully(self, arguments: object) -> Values:
        """Repair what has one meaning, and raise `ArgumentError` with every other fault."""
        values = self.read_with(self.record.read_fields, arguments)
        in_order = [values.pop(field.name, OMITTED) for field in self.record.fields]
        return [*in_order, values]

    def read_with(
        self, read: Callable[[Mapping[Any, Any], Reading], dict[str, Any]], arguments: object
    ) -> dict[str, Any]:
        """What `read` makes of the parsed arguments. Its faults become an `ArgumentError`."""
        try:
            given, is_json = self._parse(arguments)
            reading = Reading(
                repair=self.repairs,
                drop_unknown=self._options.unknown_keys == "ignore",
                round_trip=True,
                enc_hook=self._options.enc_hook,
                root=given,
                is_json=is_json,
            )
            return read(given, reading)
        except Invalid as invalid:
            faults = with_hints(invalid.faults)
            raise ArgumentError(explain(faults), faults) from None
        except RecursionError:
            raise too_deep() from None
        except ArgumentError as error:
            raise error from None  # without the fast path's own exception as its context

    def parse(self, arguments: object) -> Mapping[Any, Any]:
        """The object that the arguments stand for, with its values as they were sent."""
        return self._parse(arguments)[0]

    def _parse(self, arguments: object) -> tuple[Mapping[Any, Any], bool]:
        """The result of `parse`, and whether it is known to hold only JSON."""
        if type(arguments) is AIFunctionArguments:
            arguments = arguments.source
        if isinstance(arguments, TEXT):
            self.check_text_size(arguments)
            return self._out_of_envelope(parse_object(arguments, self.repairs)), True
        given = dict(parse_object(arguments, False))
        is_json = holds_only_json(given, self.limit)
        if not is_json:
            check_nesting(given, self.limit)
        if not (is_json and self._is_surely_small(given)):
            self.check_dict_size(given)
        return self._out_of_envelope(given), is_json

    def _out_of_envelope(self, given: Mapping[Any, Any]) -> Mapping[Any, Any]:
        """The object inside `{"arguments": {...}}`, unless that key could be a real argument."""
        record = self.record
        # A bind hook reads the arguments as they came, and would miss its key.
        if not self.repairs or record.extra or any(field.has_bind_hook for field in record.fields):
            return given
        while len(given) == 1:
            ((key, inner),) = given.items()
            if key not in _ENVELOPES or record.overlap([key]):
                break
            if isinstance(inner, str | msgspec.Raw):
                try:
                    inner = parse(inner, True)
                except ValueError:
                    break
            if not isinstance(inner, Mapping):
                break
            given = inner
        return given

    def _is_surely_small(self, given: object) -> bool:
        try:
            return len(pack(given)) * JSON_GROWTH <= self.limit
        except (ValueError, OverflowError, TypeError):
            return False

    def check_dict_size(self, given: object) -> None:
        """Raise if a dict, whose nesting has been checked, would be too large as JSON."""
        try:
            self.check_text_size(_dump(given))
        except ValueError:  # a cycle, or an integer of thousands of digits
            raise too_large(self.limit) from None

    def check_text_size(self, text: Any) -> None:
        """Raise if text is too large as UTF-8."""
        size = len(text)
        if isinstance(text, str) and self.limit // 4 < size <= self.limit and not text.isascii():
            size = len(text.encode(errors="surrogatepass"))
        if size > self.limit:
            raise too_large(self.limit)
