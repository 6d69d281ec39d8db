"""One call, on many shapes; and defining tools."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from aitools import ToolRegistry
from benchmarks import workloads as w
from benchmarks.contest import call_row
from benchmarks.peers import async_twin, definer, pydantic_names
from benchmarks.timing import US, Row, Timer, Way


def _rows(timer: Timer, table: Mapping[str, Any], as_dict: bool) -> Iterator[Row]:
    for label, (function, arguments) in table.items():
        yield call_row(timer, label, function, json.dumps(arguments), as_dict)


def core(timer: Timer) -> Iterator[Row]:
    """registry.call(name, json_text).text"""
    yield from _rows(timer, w.CORE, False)
    ways = {
        name: Way("define(function)[1]", define=definer(name), function=w.forecast)
        for name in (US, *timer.peers)
    }
    yield timer.compare(
        "define a tool and get its schema", ways, lambda s: "days" in s["properties"]
    )


def text(timer: Timer) -> Iterator[Row]:
    """Other shapes, from JSON text"""
    yield from _rows(timer, w.SHAPES, False)
    yield _refused(timer)


def dicts(timer: Timer) -> Iterator[Row]:
    """The same shapes, from a dict"""
    inputs = {label: row for label, row in (w.CORE | w.SHAPES).items() if not label.endswith("out")}
    yield from _rows(timer, inputs, True)


def _refused(timer: Timer) -> Row:
    text = '{"city": "Oslo", "days": "soon"}'
    ways = {
        US: Way(
            "registry.call('forecast', text).text", registry=ToolRegistry([w.forecast]), text=text
        )
    }
    if "pydantic-ai" in timer.peers:

        def message(validator: Any) -> str:
            try:
                return validator.validate_json(text)
            except ValueError as error:
                return error.json(include_url=False, include_context=False)

        validator = definer("pydantic-ai")(w.forecast)[0].validator
        ways["pydantic-ai"] = Way("message(validator)", message=message, validator=validator)
    if "anthropic" in timer.peers:

        def attempt(tool: Any, parse: Any) -> str:
            try:
                return tool.call(parse(text))
            except ValueError as error:
                return str(error.__cause__)

        tool = definer("anthropic")(w.forecast)[0]
        ways["anthropic"] = Way(
            "attempt(tool, from_json)", attempt=attempt, tool=tool, **pydantic_names()
        )
    return timer.compare("a refused call, with its message", ways, lambda out: "days" in out)


def defining(timer: Timer) -> Iterator[Row]:
    """Defining tools"""
    layers = {
        name: definer(name)
        for name in (US, "pydantic-ai", "anthropic", "mcp")
        if name in (US, *timer.peers)
    }
    ways = {
        name: Way("define(f)[1]", define=define, f=w.place_order) for name, define in layers.items()
    }
    yield timer.compare("four dataclasses, with schema", ways, lambda s: "postcode" in str(s))
    ways = {
        name: Way("[define(f) for _ in range(1000)]", define=define, f=w.forecast)
        for name, define in layers.items()
    }
    slow = replace(timer, rounds=1)
    yield slow.compare("1,000 tools, with schemas", ways, lambda tools: len(tools) == 1000)
    calls = {
        US: "define(f)[0].invoke(text)",
        "pydantic-ai": "await (t := define(twin)[0]).call(t.validator.validate_json(text), None)",
        "anthropic": "define(f)[0].call(loads(text))",
        "mcp": "await define(twin)[0].run(loads(text), None)",
    }
    names = {"f": w.forecast, "twin": async_twin(w.forecast), "text": w.SMALL, "loads": json.loads}
    ways = {name: Way(calls[name], define=define, **names) for name, define in layers.items()}
    yield timer.compare("a tool, its schema and its first call", ways, json.loads(w.SMALL).__eq__)
