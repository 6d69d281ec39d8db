"""Reading well-formed arguments in one msgspec pass, and what happens when that fails.

1. The first pass takes valid arguments, and quoted numbers or booleans at the top level.
2. If msgspec refuses the input, a second pass takes quoted values at any depth.
3. Anything else goes to `ArgumentReader.carefully`, which repairs it or names its faults.
"""

from __future__ import annotations

from collections.abc import Callable
from textwrap import indent
from typing import Any

import msgspec

from .._core.json import TEXT
from .._core.lazy import cached_property
from .._core.source import Source
from .._types.quoted import DecimalFromFloat, DecimalFromText, Quoter
from .._types.reading import FAST_PATH_EXITS
from .._types.records import Record
from .._types.scalars import DECIMAL
from .decoding import MirrorDecoder, closed_record
from .reader import ArgumentReader, Values

# Sets `v0`, `v1`... and `extras`. Short text is the commonest form, so it takes no extra call.
_READ = """\
try:
    if type(arguments) is str and len(arguments) <= max_unmeasured:
        mirror = decode(arguments)
    else:
        mirror = load(arguments)
{fields}\
except EXITS as error:
    {values} = recover(arguments, error)
"""


class Pass:
    """One way to decode a signature's arguments to a mirror, and to build their values from it.

    Args:
        record: `closed_record(reader.record)`, or a `Quoter`'s copy of it.
        recover: Gives the values when this pass cannot, from the arguments and the exception.
    """

    def __init__(
        self, record: Record, reader: ArgumentReader, recover: Callable[[Any, Exception], Values]
    ) -> None:
        self._record = record
        self._reader = reader
        self._recover = recover
        self._decoder = MirrorDecoder(record, reader)
        self._names = [f"v{at}" for at in range(len(reader.record.fields))] + ["extras"]
        self.value_names = ", ".join(self._names) + ","

    def source(self) -> Source:
        """The names that the code from `write` uses."""
        return Source(
            decode=self._decoder.decode,
            load=self._decoder.load,
            recover=self._recover,
            max_unmeasured=self._reader.limit // 4,  # within the limit at four bytes a character
            EXITS=FAST_PATH_EXITS,
        )

    def write(self, source: Source, *, needs_extras: bool) -> str:
        """Statements that set each of `value_names` from `arguments`."""
        lines = [
            f"    {name} = {self._record.build_field(field, 'mirror', source)}\n"
            for name, field in zip(self._names, self._record.fields, strict=False)
        ]
        if needs_extras and self._reader.record.extra is None:
            lines.append("    extras = {}\n")
        return _READ.format(fields="".join(lines), values=self.value_names)

    @cached_property
    def read(self) -> Callable[[Any], Values]:
        """`read(arguments)` gives what `ArgumentReader.carefully` does, quickly if it can."""
        source = self.source()
        body = f"{self.write(source, needs_extras=True)}return [{self.value_names}]\n"
        return source.define(f"def read(arguments):\n{indent(body, '    ')}", "read")


def first_pass(reader: ArgumentReader) -> Pass:
    """The pass that every call starts with. It also takes quoted parameters, at next to no cost."""
    record = closed_record(reader.record)
    quoted = Quoter(at_any_depth=False).fields_of(record) if reader.repairs else record
    return Pass(quoted, reader, _Recovery(record, reader).recover)


class _Recovery:
    """What follows a failed first pass: a second pass if it may help, else the careful reader."""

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
