"""Reading well-formed arguments in one msgspec pass, and what happens when that fails."""

from __future__ import annotations

from collections.abc import Callable
from textwrap import indent
from typing import Any

import msgspec

from .._core.arguments import AIFunctionArguments
from .._core.json import TEXT, is_plain, is_shallow, parse_object
from .._core.lazy import cached_property
from .._core.source import Source
from .._types.containers import Map
from .._types.fields import Field
from .._types.formatted import may_round_a_time
from .._types.quoted import DecimalFromFloat, DecimalFromText, Quoter
from .._types.reading import FAST_PATH_EXITS, NeedsCare
from .._types.records import Record
from .._types.scalars import DECIMAL, STRING
from .reader import JSON_GROWTH, ArgumentReader, Values, pack

# Sets `v0`, `v1`... and `extras`. Short text is the commonest form, so it takes no extra call.
_READ = """\
try:
    if type(arguments) is str and len(arguments) <= short:
        mirror = decode(arguments)
    else:
        mirror = load(arguments)
{fields}\
except EXITS as error:
    {values} = recover(arguments, error)
"""

_parse_untyped = msgspec.json.Decoder(dict[str, Any]).decode


class Pass:
    """One way to decode a signature's arguments to a mirror, and to build their values from it.

    Args:
        record: The signature's record as `closed_record` gives it, or a copy of that.
        recover: Gives the values when this pass cannot, from the arguments and the exception.
    """

    def __init__(
        self, record: Record, reader: ArgumentReader, recover: Callable[[Any, Exception], Values]
    ) -> None:
        self._record = record
        self._reader = reader
        self._recover = recover
        self._wire = record.wire
        self._has_extras = reader.record.extra is not None
        nodes = record.descendants()
        # Only where msgspec has no type to follow can input lead it into deep recursion.
        self._may_nest = self._has_extras or any(n.wire is Any or n.recursive_name for n in nodes)
        self._has_times = any(node.holds_time for node in nodes)
        self._has_typed_keys = any(node.is_key for node in nodes)
        self._small = reader.limit // JSON_GROWTH
        self._decode_typed = msgspec.json.Decoder(self._wire).decode
        field_count = len(reader.record.fields)
        self.value_names = "".join(f"v{at}, " for at in range(field_count)) + "extras,"

    def source(self) -> Source:
        """The names that the code from `write` uses."""
        needs_checks = self._may_nest or self._has_times
        return Source(
            decode=self._decode if needs_checks else self._decode_typed,
            load=self._load,
            recover=self._recover,
            short=self._reader.limit // 4,  # even at four bytes a character
            EXITS=FAST_PATH_EXITS,
        )

    def write(self, source: Source, *, needs_extras: bool) -> str:
        """Statements that set each of `value_names` from `arguments`."""
        names = self.value_names.split(",")
        lines = [
            f"    {name.strip()} = {self._record.build_field(field, 'mirror', source)}\n"
            for name, field in zip(names, self._record.fields, strict=False)
        ]
        if needs_extras and not self._has_extras:
            lines.append("    extras = {}\n")
        return _READ.format(fields="".join(lines), values=self.value_names)

    @cached_property
    def read(self) -> Callable[[Any], Values]:
        """`read(arguments)` gives what `ArgumentReader.carefully` does, quickly if it can."""
        source = self.source()
        body = f"{self.write(source, needs_extras=True)}return [{self.value_names}]\n"
        return source.define(f"def read(arguments):\n{indent(body, '    ')}", "read")

    def _decode(self, text: Any) -> object:
        """The mirror for JSON text whose size has been checked."""
        if self._may_nest and not is_shallow(text):
            raise NeedsCare
        if self._has_times and may_round_a_time(text):
            raise NeedsCare
        if self._has_extras:
            given = self._gather_extras(_parse_untyped(text))
            if self._has_typed_keys:
                return msgspec.convert(given, self._wire, str_keys=True)
            return msgspec.convert(given, self._wire)
        return self._decode_typed(text)

    def _load(self, arguments: Any) -> object:
        """The mirror for arguments in any form."""
        if type(arguments) is not dict:
            return self._load_other(arguments)
        if self._may_nest and not is_plain(arguments, self._reader.limit):
            raise NeedsCare
        given = self._gather_extras(arguments.copy()) if self._has_extras else arguments
        if self._has_typed_keys:  # the keyword alone costs a fifth of a small call
            mirror = msgspec.convert(given, self._wire, str_keys=True)
        else:
            mirror = msgspec.convert(given, self._wire)
        # Packing also fails on what `convert` lets through: half a surrogate pair, and a nested
        # mapping that is not a dict, whose unknown keys it does not refuse.
        packed = pack(arguments)
        if len(packed) > self._small:
            self._reader.check_dict_size(arguments)
        if self._has_times and may_round_a_time(packed):
            raise NeedsCare
        return mirror

    def _load_other(self, arguments: object) -> object:
        if isinstance(arguments, TEXT):
            self._reader.check_text_size(arguments)
            return self._decode(arguments)
        if type(arguments) is AIFunctionArguments:
            return self._load(arguments.source)
        return self._load(dict(parse_object(arguments, False)))

    def _gather_extras(self, rest: dict[str, Any]) -> dict[str, Any]:
        """Take the fields' keys out of `rest`, and put what is left under the last field's key."""
        given = {self._extras_key: rest}
        for key in self._reader.record.by_key:
            if key in rest:
                given[key] = rest.pop(key)
        if not self._reserved.isdisjoint(rest):
            raise NeedsCare
        return given

    @cached_property
    def _extras_key(self) -> str:
        return self._record.fields[-1].key

    @cached_property
    def _reserved(self) -> frozenset[str]:
        return self._reader.record.reserved


def closed_record(record: Record) -> Record:
    """The record with its extra keys, if it takes any, as one more field that holds a dict."""
    if record.extra is None:
        return record
    key = "*"
    while key in record.by_key:
        key += "*"
    return record.with_fields([*record.fields, Field(key, key, Map(STRING, record.extra))])


def first_pass(reader: ArgumentReader) -> Pass:
    """The pass that every call starts with. It also takes quoted parameters, at next to no cost."""
    record = closed_record(reader.record)
    quoted = Quoter(at_any_depth=False).fields_of(record) if reader.repairs else record
    return Pass(quoted, reader, _Recovery(record, reader).recover)


class _Recovery:
    """What follows a failed first pass: a second where that may help, else the careful reader."""

    def __init__(self, record: Record, reader: ArgumentReader) -> None:
        self._record = record
        self._reader = reader

    def recover(self, arguments: object, error: Exception) -> Values:
        # If msgspec refused the input, nothing has been built, so no constructor runs twice.
        if isinstance(error, msgspec.ValidationError) and self._reader.repairs:
            if type(arguments) is dict:
                return self._read_dict_again(arguments)
            if isinstance(arguments, TEXT):
                return self._read_text_again(arguments)
        return self._reader.carefully(arguments)

    @cached_property
    def _read_dict_again(self) -> Callable[[Any], Values]:
        return self._second_pass(Quoter(at_any_depth=True, decimal=DecimalFromFloat()))

    @cached_property
    def _read_text_again(self) -> Callable[[Any], Values]:
        # Text with extra keys is parsed without a type, which loses a number's digits.
        decimal = DECIMAL if self._record.extra else DecimalFromText()
        return self._second_pass(Quoter(at_any_depth=True, decimal=decimal))

    def _second_pass(self, quoter: Quoter) -> Callable[[Any], Values]:
        record, carefully = quoter.fields_of(self._record), self._reader.carefully
        if record is self._record:
            return carefully
        return Pass(record, self._reader, lambda arguments, error: carefully(arguments)).read
