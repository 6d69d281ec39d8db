"""The part of a call that depends on the signature, and so is generated: decode, build, call."""

from __future__ import annotations

from collections.abc import Callable
from inspect import Parameter
from operator import length_hint
from textwrap import indent
from typing import Any, TypeAlias

import msgspec

from .._core.json import is_plain, is_shallow
from .._core.lazy import cached_property
from .._core.source import Source
from .._types.choices import Choice
from .._types.records import OMITTED
from .._types.wrappers import core
from .parameters import FromAllKeys, FromField, Parameters
from .reader import GROWTH, ArgumentReader, Values, pack

Read: TypeAlias = Callable[[Any], Values]
Apply: TypeAlias = Callable[[Callable[..., Any], Values, list[Any]], Any]

# Sets `v0`, `v1`... and `extras`. Whatever the fast path cannot take goes to the careful reader.
_READ = """\
try:
    if type(arguments) is str and len(arguments) <= {short}{and_shallow}:
        mirror = decode(arguments)
    elif type(arguments) is dict{and_plain}:
        mirror = convert(arguments, wire{options})
        if {size} > {small}:
            load(arguments)
    else:
        mirror = load(arguments)
{fields}\
except Exception:
    {values} = carefully(arguments)
"""


class CallCode:
    """The generated functions of one signature. Each is written when it is first needed."""

    def __init__(self, parameters: Parameters, reader: ArgumentReader, by_position: bool) -> None:
        self._parameters = parameters
        self._reader = reader
        self._by_position = by_position
        self._values = "".join(f"v{at}, " for at in range(len(reader.record.fields))) + "extras,"

    @cached_property
    def read(self) -> Read:
        """`read(arguments)` gives what `ArgumentReader.carefully` does, quickly if it can."""
        source = self._source()
        body = f"{self._reading(source, with_extras=True)}return [{self._values}]\n"
        read: Read = source.define(f"def read(arguments):\n{indent(body, '    ')}", "read")
        return read

    @cached_property
    def apply(self) -> Apply:
        """`apply(function, values, supplied)` calls the function, and gives what it returns."""
        source = self._source()
        body = f"{self._values} = values\nreturn {self._calling(source)}\n"
        text = f"def apply(function, values, supplied):\n{indent(body, '    ')}"
        apply: Apply = source.define(text, "apply")
        return apply

    @cached_property
    def read_and_apply(self) -> Callable[[Callable[..., Any], Callable[..., Any]], Any]:
        """Both as one function, for a tool that has nothing to do between the two.

        `read_and_apply(function, finish)` gives `step(arguments, call, options)`, which hands
        what the function returns to `finish(value, call, options)`.
        """
        source = self._source()
        body = self._reading(source, with_extras=self._parameters.takes_extras)
        body += f"return finish({self._calling(source)}, call, options)\n"
        text = (
            "def read_and_apply(function, finish):\n"
            "    def step(arguments, call, options):\n"
            f"{indent(body, ' ' * 8)}"
            "    return step\n"
        )
        return source.define(text, "read_and_apply")  # type: ignore[no-any-return]

    def _source(self) -> Source:
        return Source(
            is_shallow=is_shallow,
            is_plain=is_plain,
            length_hint=length_hint,
            convert=msgspec.convert,
            pack=pack,
            OMITTED=OMITTED,
            wire=self._reader.record.wire,
            decode=self._reader.decode,
            load=self._reader.load,
            carefully=self._reader.carefully,
        )

    def _reading(self, source: Source, *, with_extras: bool) -> str:
        record, limit, is_deep = self._reader.record, int(self._reader.limit), self._reader.is_deep
        # A dict is measured roughly here, and exactly by `load` if it may be too large.
        size, small = "len(pack(arguments))", limit // GROWTH
        if not is_deep and not any(field.node.accepts & {list, dict} for field in record.fields):
            lengths = [
                f"length_hint({record.mirror.access('mirror', field.key)})"
                for field in record.fields
                if str in field.node.accepts and not isinstance(core(field.node), Choice)
            ]
            size = " + ".join(lengths) or "0"
            small -= sum(len(key) + 100 for key in record.by_key)
        fields = [
            f"    v{at} = {record.build_field(field, 'mirror', source)}\n"
            for at, field in enumerate(record.fields)
        ]
        if with_extras:
            fields.append("    extras = {}\n")
        return _READ.format(
            short=limit // 4,  # even at four bytes a character
            and_shallow=" and is_shallow(arguments)" if is_deep else "",
            and_plain=f" and is_plain(arguments, {limit})" if is_deep else "",
            options=record.convert_options,
            size=size,
            small=small,
            fields="".join(fields),
            values=self._values,
        )

    def _calling(self, source: Source) -> str:
        """An expression that calls `function` with the values and what is in `supplied`."""
        parameters = self._parameters
        kinds = {item.parameter.kind for item in parameters.sources}
        positional: set[object] = {Parameter.POSITIONAL_ONLY}
        if self._by_position or Parameter.VAR_POSITIONAL in kinds:
            positional.add(Parameter.POSITIONAL_OR_KEYWORD)
        arguments: list[tuple[str | None, str]] = []
        supplied_count = 0
        for item in parameters.sources:
            if isinstance(item, FromField):
                value = f"v{item.index}"
            elif isinstance(item, FromAllKeys):
                value = "extras"
            else:
                value = f"supplied[{supplied_count}]"
                supplied_count += 1
            kind = item.parameter.kind
            if kind is Parameter.VAR_POSITIONAL:
                arguments.append((None, f"*{value}"))
            elif kind in positional:
                arguments.append((None, value))
            else:
                arguments.append((item.parameter.name, value))
        for at in parameters.keyword_fields:
            name = source.constant(parameters.record.fields[at].name)
            arguments.append((None, f"**({{}} if v{at} is OMITTED else {{{name}: v{at}}})"))
        if parameters.takes_extras:
            arguments.append((None, "**extras"))
        return source.call("function", arguments)
