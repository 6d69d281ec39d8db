"""One call, on many shapes."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from aitools import ToolRegistry
from benchmarks import workloads as w
from benchmarks.contest import call_row
from benchmarks.defining import everyday_tools_row, new_function_row
from benchmarks.peers import definer, pydantic_names
from benchmarks.timing import US, Row, Timer, Way


def _rows(timer: Timer, table: Mapping[str, Any], as_dict: bool) -> Iterator[Row]:
    for label, (function, arguments) in table.items():
        yield call_row(timer, label, function, json.dumps(arguments), as_dict)


def core(timer: Timer) -> Iterator[Row]:
    """The core: a call from JSON text to JSON text, and defining a tool"""
    yield from _rows(timer, w.CORE, False)
    small = json.loads(w.SMALL)
    yield new_function_row(timer, "define a tool, list it and call it once", w.forecast, small)
    yield everyday_tools_row(timer, "the same for each everyday tool, in a new process", calls=1)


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
