"""`aitools bench`: what aitools adds to one call of your own tool."""

from __future__ import annotations

import inspect
import timeit
from collections.abc import Iterator
from typing import Any, Unpack

import msgspec

from aitools import AIFunction, AIFunctionArguments, CallOptions, ToolRegistry
from aitools._plan.parameters import FromField

from .loading import UsageError

_ROUNDS = 5
_SECONDS_A_ROUND = 0.02


def bench(
    registry: ToolRegistry, name: str, text: str, **options: Unpack[CallOptions]
) -> dict[str, float]:
    """Microseconds for reading the arguments and writing the result, with the function replaced.

    The function runs once, for a real result; repeating it would repeat its side effects.
    """
    returned: list[Any] = []

    def keep(value: Any, declared: Any, token: Any) -> None:
        if isinstance(value, Iterator):  # it could be read only once
            value = tool._plan.encoder.collect(value)
        returned.append(value)

    if name not in registry or not isinstance(registry[name], AIFunction):
        raise UsageError(registry.call(name, **options).text)
    tool = registry[name]
    first = ToolRegistry([AIFunction(tool, marshal_result=keep)]).call(name, text, **options)
    if first.is_error:
        raise UsageError(f"the call must succeed, but: {first.exception}")
    replay = ToolRegistry([_stand_in(tool, returned[0])])
    result = replay.call(name, text)
    value = result.value
    if replay.call(name, text).text != result.text:  # the first replay used up an iterator in it
        replay = ToolRegistry([_stand_in(tool, value)])
    parsed = dict(AIFunctionArguments(text))
    parsed_text = msgspec.json.encode(parsed)
    cases = {
        "from JSON text": lambda: replay.call(name, text),
        "from a dict": lambda: replay.call(name, parsed),
        "msgspec on the same JSON, unchecked": lambda: (
            msgspec.json.decode(parsed_text),
            msgspec.json.encode(value).decode(),
        ),
    }
    times = {}
    for label, case in cases.items():
        timer = timeit.Timer(case)
        count = max(1, int(_SECONDS_A_ROUND / min(timer.repeat(3, 1))))
        times[label] = round(min(timer.repeat(_ROUNDS, count)) / count * 1e6, 3)
    return times


def _stand_in(tool: AIFunction[..., Any], result: Any) -> AIFunction[..., Any]:
    """A tool with the same model arguments that only returns `result`, and injects nothing."""
    plan = tool._plan
    from_model = [item.parameter for item in plan.parameters.sources if isinstance(item, FromField)]
    keywords = [item for item in plan.target.parameters if item.kind is item.VAR_KEYWORD]

    def function(*args: Any, **kwargs: Any) -> Any:
        return result

    function.__signature__ = inspect.Signature([*from_model, *keywords])  # type: ignore[attr-defined]
    function.__module__ = tool.__module__
    return AIFunction(function, name=tool.name, serializer_options=plan.serializer)
