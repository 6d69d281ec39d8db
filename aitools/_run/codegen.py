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

from .._arguments import with_host
from .._calls import Derived, ToolResult
from .._json import is_shallow
from .._plan import Plan
from .._results.direct import SEALED
from .._source import Source
from .._types.choices import Choice
from .._types.node import decline
from .._types.records import OMITTED
from .._types.wrappers import core
from .reader import GROWTH, Reader

LIGHT = frozenset(["services", "context"])
"""The keywords that a lane deals with. Any other sends the call through the whole pipeline."""

_READ = """\
try:
    if type(arguments) is str and len(arguments) <= {short}{is_shallow}:
        mirror = decode(arguments)
{flat_dict}\
    else:
        mirror = load(arguments)
    {values} = {fields}
except Exception:
    {values} = carefully(arguments)
"""

_FLAT_DICT = """\
    elif type(arguments) is dict:
        mirror = convert(arguments, wire)
        if {length} > {small}:
            load(arguments)
"""

_SUPPLY = """\
{name} = {supplier}(given)
if type({name}) is CoroutineType:
    {name} = {await_}wait({name})
"""

_LANE = """\
def make(function, name, pipeline, finish, fail, wait):
    {async_}def lane(arguments, call, host):
        if host and not LIGHT.issuperset(host):
            return {await_}pipeline(arguments, call, host)
        try:
{read}{supply}\
            value = {call}
{marshal}\
            return {await_}finish(value, call)
        except BaseException as error:
            return fail(error, call)
    return lane
"""

_MARSHAL = """\
if type(value) is str and value.isascii():
    if len(value) <= {limit}:
        return {as_text}
elif (not is_tracked(value) or type(value) in SEALED) and type(value) is not str:
    try:
        text = encode(value).decode()
    except Exception:
        pass
    else:
        if len(text) <= {limit} and not isinstance(value, str):
            return {as_json}
elif not isinstance(value, str) and (text := quick(value)) is not None:
    return {as_json}
"""

_RETURNS = {
    True: {"as_text": "value", "as_json": "parse(text)"},
    False: {
        "as_text": "ToolResult(call.id, name, 'ok', value, TEXT, None, call.provider_data)",
        "as_json": "ToolResult(call.id, name, 'ok', text, JSON, None, call.provider_data)",
    },
}


class Generator:
    """Writes the functions of one plan."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._binding = plan.binding
        self.reader = reader = Reader(plan)
        self._values = "".join(f"v{at}, " for at in range(len(reader.record.fields))) + "extras,"

    def _source(self) -> Source:
        reader, encoder = self.reader, self._plan.encoder
        return Source(
            **{"decode": reader.decode, "load": reader.load, "carefully": reader.carefully},
            **{"convert": msgspec.convert, "wire": reader.record.wire, "decline": decline},
            **{"is_shallow": is_shallow, "length_hint": length_hint, "with_host": with_host},
            **{"encode": encoder.encode, "quick": encoder.quick, "parse": _parse},
            **{
                "is_tracked": is_tracked,
                "SEALED": SEALED,
                "JSON": Derived.JSON,
                "TEXT": Derived.TEXT,
            },
            **{"ToolResult": ToolResult, "CoroutineType": CoroutineType},
            **{"LIGHT": LIGHT, "OMITTED": OMITTED, "NOTHING": {}},
        )

    def read(self) -> Callable[[Any], list[Any]]:
        """`read(arguments)` gives what `Reader.carefully` does, by the fast path if it can."""
        source = self._source()
        body = indent(f"{self._read(source)}return [{self._values}]\n", "    ")
        return source.define(f"def read(arguments):\n{body}", "read")  # type: ignore[no-any-return]

    def apply(self) -> Callable[..., Any]:
        """`apply(function, values, supplied)` calls the function."""
        source = self._source()
        supplied = "".join(
            f"s{at}, " for at, s in enumerate(self._binding.slots) if s.field is None
        )
        body = f"{self._values} = values\n[{supplied}] = supplied\nreturn {self._call(source)}\n"
        text = f"def apply(function, values, supplied):\n{indent(body, '    ')}"
        return source.define(text, "apply")  # type: ignore[no-any-return]

    def lane(self, is_async: bool, raises: bool) -> Callable[..., Any]:
        """A maker of lanes, one for each function that shares this plan."""
        source, await_ = self._source(), "await " * is_async
        supply = [
            _SUPPLY.format(name=f"s{at}", supplier=source.constant(slot.supplier), await_=await_)
            for at, slot in enumerate(self._binding.slots)
            if slot.field is None
        ]
        if supply:
            supply.insert(0, "given = with_host(arguments, host)\n")
        marshal = _MARSHAL.format(limit=int(self._plan.encoder.limit), **_RETURNS[raises])
        if self._plan.target.is_async:
            marshal = f"if type(value) is CoroutineType:\n    value = {await_}value\n{marshal}"
        text = _LANE.format(
            async_="async " * is_async,
            await_=await_,
            read=indent(self._read(source), " " * 12),
            supply=indent("".join(supply), " " * 12),
            call=self._call(source),
            marshal=indent(marshal, " " * 12),
        )
        return source.define(text, "make")  # type: ignore[no-any-return]

    def _read(self, source: Source) -> str:
        record, limit = self.reader.record, int(self.reader.limit)
        nodes = [field.node for field in record.fields]
        flat_dict = ""
        if all(node.accepts and not node.accepts & {list, dict} for node in nodes):
            lengths = [
                f"length_hint(mirror.f{at})"
                for at, node in enumerate(nodes)
                if str in node.accepts and not isinstance(core(node), Choice)
            ]
            # What is left of the limit once the keys and the other values have had their share.
            small = limit // GROWTH - sum(len(key) + 100 for key in record.by_key)
            flat_dict = _FLAT_DICT.format(length=" + ".join(lengths) or 0, small=small)
        fields = "".join(
            f"{record.build_field(at, 'mirror', source)}, " for at in range(len(nodes))
        )
        return _READ.format(
            short=limit // 4,  # even at four bytes a character
            is_shallow=" and is_shallow(arguments)" * self.reader.is_deep,
            flat_dict="" if self.reader.is_deep else flat_dict,
            values=self._values,
            fields=fields + "NOTHING,",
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


_parse = msgspec.json.Decoder().decode
