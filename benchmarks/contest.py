"""One call of one function, made by every contender that can make it properly."""

import inspect
import json
import sys
import warnings
from collections.abc import Iterable, Iterator
from functools import partial
from types import FrameType
from typing import Any, NamedTuple

from benchmarks import by_hand
from benchmarks.peers import Function, our_way, peer_way
from benchmarks.timing import FLOOR, PYDANTIC, US, Row, Timer, Way


class Case(NamedTuple):
    """A function, what the model sends to it, and a few words on what is special about that."""

    function: Function
    arguments: dict[str, Any]
    about: str

    @property
    def text(self) -> str:
        return json.dumps(self.arguments, ensure_ascii=False)


def from_text_and_dict(timer: Timer, cases: Iterable[Case]) -> Iterator[Row]:
    """Two rows for each case."""
    for case in cases:
        kind = "async " if inspect.iscoroutinefunction(case.function) else ""
        label = f"{kind}{case.function.__name__}: {case.about}"
        yield call_row(timer, f"{label} [text]", case.function, case.text, as_dict=False)
        yield call_row(timer, f"{label} [dict]", case.function, case.text, as_dict=True)


def call_row(timer: Timer, label: str, function: Function, text: str, as_dict: bool) -> Row:
    """Time the call.

    A contender is left out if it cannot define the function, refuses the call, or hands the
    function other values than aitools does. One that gives other text stops the benchmark.
    """
    if not timer.wants(label):
        return Row(label)
    ways = {US: our_way(function, text, as_dict)}
    our_arguments, our_text = _watch(timer, ways[US], function)
    if our_arguments is None:
        raise AssertionError(f"{label}: aitools did not run the tool: {our_text}")
    makers = {FLOOR: by_hand.in_msgspec, PYDANTIC: by_hand.in_pydantic}
    makers |= {name: partial(peer_way, name) for name in timer.peers}
    for name, make in makers.items():
        try:
            with warnings.catch_warnings(action="ignore"):
                way = make(function, text, as_dict)
            arguments, _ = _watch(timer, way, function)
        except Exception:  # such as pydantic with a Struct, or msgspec with an untagged union
            continue
        if arguments == our_arguments:
            ways[name] = way
    row = timer.compare(label, ways, partial(says_the_same, our_text))
    row.left_out = [name for name in timer.peers if name not in ways]
    return row


def says_the_same(ours: str, theirs: str) -> bool:
    """Whether two results differ at most in how their JSON is spelt, or in a string's quotes."""
    if ours == theirs:
        return True
    try:
        their_value = json.loads(theirs)
        return their_value == ours or their_value == json.loads(ours)
    except ValueError:
        return False


def _watch(timer: Timer, way: Way, function: Function) -> tuple[dict[str, Any] | None, Any]:
    """Run once, and give the arguments that the function (or its twin) got, and the output.

    Most of the functions ignore their arguments, so the output alone would not show a contender
    that drops one or leaves it unconverted.
    """
    name, variables = function.__code__.co_name, function.__code__.co_varnames
    seen = []

    def on_event(frame: FrameType, event: str, _: Any) -> None:
        is_the_tool = frame.f_code.co_name == name and frame.f_code.co_varnames == variables
        if event == "call" and is_the_tool:
            seen.append(dict(frame.f_locals))

    sys.setprofile(on_event)
    try:
        output = timer.output(way)
    finally:
        sys.setprofile(None)
    return (seen[0] if seen else None), output
