"""The generated part of a call: reading the fields, and passing them to the function.

A tool with execution options gets those two steps as functions for the pipeline. Any other tool
gets them fused into one function, a lane, since a Python call costs a tenth of a small tool call.
"""

from __future__ import annotations

from collections.abc import Callable
from gc import is_tracked
from inspect import Parameter
from operator import length_hint
from textwrap import indent
from types import CoroutineType
from typing import Any

import msgspec

from .._core.arguments import with_host
from .._core.calls import Derived, ToolResult
from .._core.cancellation import CancellationToken
from .._core.json import is_plain, is_shallow
from .._core.options import CallOptions
from .._core.source import Source
from .._results.direct import SEALED
from .._types.choices import Choice
from .._types.records import OMITTED
from .._types.wrappers import core
from .plan import Plan
from .reader import GROWTH, Reader, pack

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

_SUPPLY = """\
{name} = {supplier}(given, host)
if type({name}) is CoroutineType:
    {name} = {await_}wait({name})
"""

_MARSHAL = """\
kind = type(value)
if kind is str:
    if value.isascii() and len(value) <= {limit}:
        return {as_text}
elif (
    (not is_tracked(value) or SEALED.issuperset(map(type, value.values())))
    and 0 not in value
    and 1 not in value
    if kind is dict
    else kind in SEALED
):
    try:
        text = encode(value).decode()
    except Exception:
        pass
    else:
        if len(text) <= {limit}:
            return {as_json}
elif not isinstance(value, str) and (text := quick(value)) is not None:
    return {as_json}
"""

# `function`, `name`, `pipeline`, `finish`, `fail` and `wait` are given to each copy of a lane.
_LANE = """\
{async_}def lane(arguments, call, host):
    if call.original is not None or (host and {is_unusual}(host)):
        return {await_}pipeline(arguments, call, host)
    try:
{body}\
        return {await_}finish(value, call, host)
    except BaseException as error:
        return fail(error, call)
"""

_RESULT = "ToolResult(call.id, name, 'ok', {0}, None, call.provider_data, {1}, {0})"
_KEYWORDS = frozenset(CallOptions.__optional_keys__)


def is_watched(host: Any) -> bool:
    """Whether an async call has a token to watch, or a keyword for the pipeline to refuse."""
    return host.get("cancellation") is not None or not _KEYWORDS.issuperset(host)


def is_cancelled(host: Any) -> bool:
    """The same for a sync call, whose token matters only if it has fired."""
    token = host.get("cancellation")
    return (token is not None and token.cancelled) or not _KEYWORDS.issuperset(host)


_NAMES: dict[str, Any] = {
    **{f.__name__: f for f in (is_shallow, is_plain, is_tracked, is_watched, is_cancelled)},
    **{f.__name__: f for f in (length_hint, with_host, msgspec.convert)},
    **{cls.__name__: cls for cls in (ToolResult, CancellationToken)},
    **{"pack": pack, "parse": msgspec.json.Decoder().decode, "CoroutineType": CoroutineType},
    **{"SEALED": SEALED, "OMITTED": OMITTED, "NOTHING": {}, **Derived.__members__},
}


class Generator:
    """Writes the functions of one plan."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._binding = plan.binding
        self.reader = reader = Reader(plan)
        self._values = "".join(f"v{at}, " for at in range(len(reader.record.fields))) + "extras,"
        self._supplied = [
            (f"s{at}", s) for at, s in enumerate(plan.binding.slots) if s.field is None
        ]

    def _source(self) -> Source:
        reader, encoder = self.reader, self._plan.encoder
        return Source(
            **_NAMES,
            wire=reader.record.wire,
            decode=reader.decode,
            load=reader.load,
            carefully=reader.carefully,
            encode=encoder.encode,
            quick=encoder.quick,
        )

    def read(self) -> Callable[[Any], list[Any]]:
        """`read(arguments)` gives what `Reader.carefully` does, by the fast path if it can."""
        source = self._source()
        body = indent(f"{self._read(source, True)}return [{self._values}]\n", "    ")
        return source.define(f"def read(arguments):\n{body}", "read")  # type: ignore[no-any-return]

    def apply(self) -> Callable[..., Any]:
        """`apply(function, values, supplied)` calls the function."""
        source, supplied = self._source(), ", ".join(name for name, _ in self._supplied)
        body = f"{self._values} = values\n[{supplied}] = supplied\nreturn {self._call(source)}\n"
        text = f"def apply(function, values, supplied):\n{indent(body, '    ')}"
        return source.define(text, "apply")  # type: ignore[no-any-return]

    def lane(self, is_async: bool, raises: bool) -> Callable[..., Any]:
        """A lane, for `specialise` to copy for each function that shares this plan."""
        source, await_ = self._source(), "await " * is_async
        body = self._read(source, self._binding.takes_extras)
        if self._supplied:
            given = "with_host(arguments, host)" if self._binding.wants_mapping else "arguments"
            body += f"given = {given}\n"
        for name, slot in self._supplied:
            if slot.supplier is None:
                body += f"{name} = host.get('cancellation') or CancellationToken()\n"
            else:
                body += _SUPPLY.format(
                    name=name, supplier=source.constant(slot.supplier), await_=await_
                )
        body += f"value = {self._call(source)}\n"
        if is_async and self._plan.target.is_async:
            body += "if type(value) is CoroutineType:\n    value = await value\n"
        if not self._plan.options.get("marshal_result"):
            body += _MARSHAL.format(
                limit=int(self._plan.encoder.limit),
                as_text="value" if raises else _RESULT.format("value", "TEXT"),
                as_json="parse(text)" if raises else _RESULT.format("text", "JSON"),
            )
        text = _LANE.format(
            async_="async " * is_async,
            await_=await_,
            is_unusual="is_watched" if is_async else "is_cancelled",
            body=indent(body, " " * 8),
        )
        return source.define(text, "lane")  # type: ignore[no-any-return]

    def _read(self, source: Source, with_extras: bool) -> str:
        record, limit, is_deep = self.reader.record, int(self.reader.limit), self.reader.is_deep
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
        return _READ.format(
            short=limit // 4,  # even at four bytes a character
            and_shallow=" and is_shallow(arguments)" * is_deep,
            and_plain=f" and is_plain(arguments, {limit})" * is_deep,
            options=record.convert_options,
            size=size,
            small=small,
            fields="".join(fields) + "    extras = NOTHING\n" * with_extras,
            values=self._values,
        )

    def _call(self, source: Source) -> str:
        binding, arguments = self._binding, list[tuple[str | None, str]]()
        kinds = {slot.parameter.kind for slot in binding.slots}
        by_position = self._plan.target.takes_positions or Parameter.VAR_POSITIONAL in kinds
        for at, slot in enumerate(binding.slots):
            value, kind = f"s{at}" if slot.field is None else f"v{slot.field}", slot.parameter.kind
            if kind is Parameter.VAR_POSITIONAL:
                arguments.append((None, f"*{value}"))
            elif kind is Parameter.POSITIONAL_ONLY or (
                by_position and kind is not Parameter.KEYWORD_ONLY
            ):
                arguments.append((None, value))
            else:
                arguments.append((slot.parameter.name, value))
        for at in binding.keyword_fields:
            name = source.constant(binding.record.fields[at].name)
            arguments.append((None, f"**(NOTHING if v{at} is OMITTED else {{{name}: v{at}}})"))
        return source.call("function", arguments + [(None, "**extras")] * binding.takes_extras)
