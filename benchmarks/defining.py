"""Defining a tool, listing it for a provider and calling it.

The call is always counted, because a library may put work off until then.
"""

import asyncio
import functools
import gc
import inspect
import itertools
import json
import time
from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any, Literal

from aitools import ToolRegistry
from aitools.providers import anthropic_messages
from benchmarks import everyday
from benchmarks import workloads as w
from benchmarks.contest import Case
from benchmarks.peers import (
    MISSING,
    Function,
    async_twin,
    definer,
    needs_async,
    our_call,
    peer_call,
    peer_names,
)
from benchmarks.processes import number_from
from benchmarks.timing import PYDANTIC, US, Row, Timer, Way

_NUMBERS = itertools.count()


def new_copy(function: Function) -> Function:
    """The function with code and a docstring of its own, so that no cache knows it."""
    number = next(_NUMBERS)
    code = function.__code__.replace(co_name=f"{function.__name__}_{number}")
    copy = FunctionType(code, function.__globals__, function.__name__, function.__defaults__)
    for name in functools.WRAPPER_ASSIGNMENTS:  # the annotations, as this Python keeps them
        setattr(copy, name, getattr(function, name))
    copy.__doc__ = f"Version {number}. {function.__doc__}"
    return copy


def _way(name: str, make: Callable[[], Function], text: str, calls: int = 1) -> Way:
    """Define what `make` gives, list it and call it. The output is the listing and the result."""
    if name == US:
        first = "registry = ToolRegistry([make()]); listed = tools(registry)"
        call = our_call(make(), as_dict=False)
        names = {"ToolRegistry": ToolRegistry, "tools": anthropic_messages.tools}
    else:
        first = "tool, schema = define(make()); listed = [{'name': 'f', 'input_schema': schema}]"
        call = peer_call(name, make(), as_dict=False)
        names = {"define": definer(name), **peer_names(name)}
    first += f"\nfor _ in range({calls - 1}): {call}"
    return Way(f"listed, ({call})", first, make=make, text=text, **names)


def _row(
    timer: Timer,
    label: str,
    make: Callable[[], Function],
    make_async: Callable[[], Function],
    arguments: dict[str, Any],
) -> Row:
    if not timer.wants(label):
        return Row(label)
    text = json.dumps(arguments)
    ways = {
        name: _way(name, make_async if needs_async(name) else make, text)
        for name in (US, *timer.peers)
    }
    expected = json.loads(timer.output(ways[US])[1])

    def is_right(output: tuple[list[dict[str, Any]], str]) -> bool:
        listed, result = output
        return "properties" in listed[0]["input_schema"] and json.loads(result) == expected

    return timer.compare(label, ways, is_right)


def new_function_row(
    timer: Timer, label: str, function: Function, arguments: dict[str, Any]
) -> Row:
    twin = async_twin(function)
    return _row(timer, label, lambda: new_copy(function), lambda: new_copy(twin), arguments)


def time_everyday_tools(name: str, calls: int) -> float:
    """The microseconds for each tool, in a process that has defined none of them before."""

    def way(case: Case) -> Way:
        function = async_twin(case.function) if needs_async(name) else case.function
        return _way(name, lambda: function, case.text, calls)

    async def run(warm_up: Way, ways: list[Way]) -> float:
        await warm_up.loop(1)  # for the imports that a library puts off
        gc.collect()
        gc.freeze()
        start = time.process_time()
        for each in ways:
            await each.loop(1)
        return (time.process_time() - start) / len(ways) * 1e6

    cases: dict[Function, Case] = {}
    for case in everyday.cases():
        if not inspect.getfullargspec(case.function).varkw:  # which most peers cannot define
            cases.setdefault(case.function, case)
    warm_up = Case(w.one_model, {"item": w.items(1)[0]}, "")
    return asyncio.run(run(way(warm_up), [way(case) for case in cases.values()]))


def everyday_tools_row(timer: Timer, label: str, calls: int) -> Row:
    """Tools that all differ, as when a program starts: no cache of signatures helps here."""
    if not timer.wants(label) or PYDANTIC in MISSING:
        return Row(label)
    source = "from benchmarks import defining; print(defining.time_everyday_tools({!r}, {}))"
    times: dict[str, list[float]] = {name: [] for name in (US, *timer.peers)}
    for _ in range(max(1, timer.rounds // 5)):
        for name, found in times.items():
            found.append(number_from(source.format(name, calls)))
    return Row(label, {name: min(found) for name, found in times.items()})


def _closure(user: str = "ann") -> Function:
    def my_orders(status: Literal["open", "paid"], limit: int = 10) -> dict:
        """List the orders of the user who is signed in.

        Args:
            status: Which orders to list.
            limit: The most to list.
        """
        return {"user": user, "orders": [1007, 1012]}

    return my_orders


def _async_closure(user: str = "ann") -> Function:
    async def my_orders(status: Literal["open", "paid"], limit: int = 10) -> dict:
        """List the orders of the user who is signed in.

        Args:
            status: Which orders to list.
            limit: The most to list.
        """
        return {"user": user, "orders": [1007, 1012]}

    return my_orders


def _closure_with_classes(user: str = "ann") -> Function:
    async def add_to_cart(items: list[w.Item], deliver_to: w.Place) -> dict:
        """Add to the cart of the user who is signed in."""
        return {"user": user, "added": len(items)}

    return add_to_cart


def requests(timer: Timer) -> Iterator[Row]:
    """A tool defined for each request from a closure, listed and called once"""
    scalars = {"status": "open", "limit": 5}
    yield _row(timer, "a sync closure", _closure, _async_closure, scalars)
    yield _row(timer, "an async closure", _async_closure, _async_closure, scalars)
    classes = {"items": w.items(2), "deliver_to": {"city": "Oslo", "postcode": "0150"}}
    make = _closure_with_classes
    yield _row(timer, "an async closure that takes dataclasses", make, make, classes)


def defining(timer: Timer) -> Iterator[Row]:
    """Defining a tool, listing it and calling it"""
    function, arguments = w.CORE["five nested dataclasses"]
    yield new_function_row(timer, "nested dataclasses, one call", function, arguments)
    yield everyday_tools_row(timer, "each everyday tool in a new process, 100 calls", calls=100)
