"""From arguments in any form to a mirror, in one msgspec pass, within the limits."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec

from .._core.arguments import AIFunctionArguments
from .._core.json import TEXT, is_plain, is_shallow, parse_object
from .._core.lazy import cached_property
from .._types.containers import Map
from .._types.fields import Field
from .._types.formatted import may_round_a_time, packed_may_round_a_time
from .._types.reading import NeedsCare
from .._types.records import Record
from .._types.scalars import STRING
from .reader import JSON_GROWTH, ArgumentReader, pack

_parse_untyped = msgspec.json.Decoder(dict[str, Any]).decode


def closed_record(record: Record) -> Record:
    """The record with its extra keys, if it takes any, as one more field that holds a dict."""
    if record.extra is None:
        return record
    key = "*"
    while key in record.by_key:
        key += "*"
    return record.with_fields([*record.fields, Field(key, key, Map(STRING, record.extra))])


class MirrorDecoder:
    """Decodes arguments to one record's mirror. Raises one of `FAST_PATH_EXITS` if it cannot.

    Args:
        record: The reader's record as `closed_record` gives it, or a copy of that.
    """

    def __init__(self, record: Record, reader: ArgumentReader) -> None:
        self._reader = reader
        self._wire = record.wire
        self._small = reader.limit // JSON_GROWTH
        self._has_extras = reader.record.extra is not None
        self._has_times = self._may_nest = False
        self._convert: Callable[[Any, Any], object] = msgspec.convert
        for node in record.descendants():
            if node.holds_time:
                self._has_times = True
            # Only where msgspec has no type to follow can input lead it into deep recursion.
            if node.wire is Any or node.recursive_name:
                self._may_nest = True
            if node.is_key:  # only then, since the keyword costs time
                self._convert = partial(msgspec.convert, str_keys=True)
        if self._has_extras:
            self._extras_key = record.fields[-1].key
            self._keys = list(reader.record.by_key)
            self._reserved = reader.record.reserved
        self._decode_typed = msgspec.json.Decoder(self._wire).decode

    @property
    def decode(self) -> Callable[[Any], object]:
        """What gives the mirror for JSON text whose size has been checked."""
        if self._has_extras or self._may_nest or self._has_times:
            return self._check_and_decode
        return self._decode_typed

    def _check_and_decode(self, text: Any) -> object:
        if self._has_times and may_round_a_time(text):
            raise NeedsCare
        if (self._may_nest or self._has_extras) and not is_shallow(text):
            raise NeedsCare
        if self._has_extras:
            return self._convert(self._gather_extras(_parse_untyped(text)), self._wire)
        return self._decode_typed(text)

    @cached_property
    def load(self) -> Callable[[Any], object]:
        """What gives the mirror for arguments in any form."""
        if self._has_extras or self._may_nest or self._has_times:
            return self._check_and_load
        convert, wire, small = self._convert, self._wire, self._small

        def load(arguments: Any) -> object:
            if type(arguments) is dict:
                mirror = convert(arguments, wire)
                if len(pack(arguments)) <= small:
                    return mirror
            return self._check_and_load(arguments)

        return load

    def _check_and_load(self, arguments: Any) -> object:
        if type(arguments) is not dict:
            return self._load_other(arguments)
        if self._may_nest and not is_plain(arguments, self._reader.limit):
            raise NeedsCare
        given = self._gather_extras(arguments.copy()) if self._has_extras else arguments
        convert = self._convert
        mirror = convert(given, self._wire)
        # Packing also fails on what `convert` lets through: half a surrogate pair, and a nested
        # mapping that is not a dict, whose unknown keys it does not refuse.
        packed = pack(arguments)
        if len(packed) > self._small:
            self._reader.check_dict_size(arguments)
        if self._has_times and packed_may_round_a_time(packed):
            raise NeedsCare
        return mirror

    def _load_other(self, arguments: object) -> object:
        if isinstance(arguments, TEXT):
            self._reader.check_text_size(arguments)
            return self._check_and_decode(arguments)
        if type(arguments) is AIFunctionArguments:
            return self.load(arguments.source)
        return self.load(dict(parse_object(arguments, False)))

    def _gather_extras(self, rest: dict[str, Any]) -> dict[str, Any]:
        """Take the fields' keys out of `rest`, and put what is left under the last field's key."""
        given = {self._extras_key: rest}
        for key in self._keys:
            if key in rest:
                given[key] = rest.pop(key)
        if not self._reserved.isdisjoint(rest):
            raise NeedsCare
        return given
