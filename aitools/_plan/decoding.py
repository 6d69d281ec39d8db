"""From arguments in any form to a mirror, in one msgspec pass, within the limits.

msgspec alone would let a few things through: deep nesting, a rounded time, half a surrogate pair.
Each has a check here, which is set up only for a signature that needs it.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec

from .._core.arguments import AIFunctionArguments
from .._core.json import MAX_DEPTH, TEXT, holds_only_json, is_shallow, parse_object
from .._types.containers import Map
from .._types.fields import Field
from .._types.formatted import may_round_a_time, packed_may_round_a_time
from .._types.node import Node
from .._types.reading import NeedsCare
from .._types.records import Record
from .._types.scalars import STRING
from .reader import JSON_GROWTH, ArgumentReader, pack

_parse_untyped = msgspec.json.Decoder(dict[str, Any]).decode


def closed_record(record: Record) -> Record:
    """A record that takes extra keys, as one that takes a dict of them in an added last field."""
    if record.extra is None:
        return record
    key = "*"
    while key in record.by_key:
        key += "*"
    return record.with_fields([*record.fields, Field(key, key, Map(STRING, record.extra))])


class MirrorDecoder:
    """Decodes arguments to one record's mirror. Raises one of `FAST_PATH_EXITS` if it cannot.

    Args:
        record: `closed_record(reader.record)`, or a `Quoter`'s copy of it.

    Attributes:
        decode: Gives the mirror for JSON text whose size has been checked.
        load: Gives the mirror for arguments in any form.
    """

    def __init__(self, record: Record, reader: ArgumentReader) -> None:
        self._reader = reader
        self._wire = record.wire
        self._has_times = False
        self._convert: Callable[[Any, Any], object] = msgspec.convert
        for node in record.descendants():
            if node.holds_time:
                self._has_times = True
            if node.is_key:  # `str_keys` costs time, so pass it only if it is needed
                self._convert = partial(msgspec.convert, str_keys=True)
        self._free_form_keys = {field.key for field in record.fields if _holds_any(field.node)}
        # Input can lead msgspec into deep recursion only under `Any` or a recursive type.
        self._nesting_keys = [
            field.key
            for field in record.fields
            if field.key in self._free_form_keys or _is_recursive(field.node)
        ]
        self._gather_extras = None
        if reader.record.extra is not None:
            self._gather_extras = _extras_gatherer(reader.record, under=record.fields[-1].key)
        self.decode = self._make_decode()
        self.load = self._make_load()

    def _make_decode(self) -> Callable[[Any], object]:
        convert, wire, gather_extras = self._convert, self._wire, self._gather_extras
        has_times, may_nest = self._has_times, bool(self._nesting_keys or gather_extras)
        decode_typed = msgspec.json.Decoder(wire).decode

        def check_and_decode(text: Any) -> object:
            if has_times and may_round_a_time(text):
                raise NeedsCare
            if may_nest and len(text) > MAX_DEPTH and not is_shallow(text):
                raise NeedsCare
            if gather_extras is None:
                return decode_typed(text)
            return convert(gather_extras(_parse_untyped(text)), wire)

        return check_and_decode if has_times or may_nest else decode_typed

    def _make_load(self) -> Callable[[Any], object]:
        convert, wire, gather_extras = self._convert, self._wire, self._gather_extras
        nesting_keys, free_form_keys = self._nesting_keys, self._free_form_keys
        has_times = self._has_times
        limit, surely_fits = self._reader.limit, self._reader.limit // JSON_GROWTH

        def load(arguments: Any) -> object:
            if type(arguments) is not dict:
                return self._load_other(arguments)
            given = arguments
            if nesting_keys or gather_extras:
                given = gather_extras(given.copy()) if gather_extras else given.copy()
                for key in nesting_keys:
                    if key in given:
                        given[key] = _checked(given[key], limit, key in free_form_keys)
            mirror = convert(given, wire)
            # Packing also fails on what `convert` lets through: half a surrogate pair, and a nested
            # mapping that is not a dict, whose unknown keys it does not refuse.
            packed = pack(arguments)
            if len(packed) > surely_fits:
                self._reader.check_dict_size(arguments)
            if has_times and packed_may_round_a_time(packed):
                raise NeedsCare
            return mirror

        return load

    def _load_other(self, arguments: object) -> object:
        if isinstance(arguments, TEXT):
            self._reader.check_text_size(arguments)
            return self.decode(arguments)
        if type(arguments) is AIFunctionArguments:
            return self.load(arguments.source)
        return self.load(dict(parse_object(arguments, False)))


def _checked(value: Any, limit: int, is_free_form: bool) -> Any:
    """Give back a value that may nest, or leave the fast path unless it is JSON within the limits.

    A free-form value is copied: the tool may change it, and the original is in the model's history.
    """
    if type(value) is dict:
        for item in value.values():
            if type(item) is not str and type(item) is not int and type(item) is not bool:
                break
        else:
            return value.copy()  # a flat dict, the usual case, needs no further check
    if not holds_only_json(value, limit):
        raise NeedsCare
    if not is_free_form:
        return value
    copy = msgspec.to_builtins(value)
    if copy != value:  # a key that was not a string has become one
        raise NeedsCare
    return copy


def _holds_any(node: Node) -> bool:
    return any(part.wire is Any for part in node.descendants())


def _is_recursive(node: Node) -> bool:
    return any(part.recursive_name for part in node.descendants())


def _extras_gatherer(record: Record, under: str) -> Callable[[dict[str, Any]], dict[str, Any]]:
    """A function that takes the fields out of a dict, and puts what is left under one key."""
    keys, reserved = list(record.by_key), record.reserved

    def gather_extras(rest: dict[str, Any]) -> dict[str, Any]:
        given = {under: rest}
        for key in keys:
            if key in rest:
                given[key] = rest.pop(key)
        if not reserved.isdisjoint(rest):
            raise NeedsCare
        return given

    return gather_extras
