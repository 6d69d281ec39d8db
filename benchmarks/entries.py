"""The small call through every entry and with each feature.

pydantic-ai and anthropic are the fastest peers on a plain call, so they stand for the peers here.
Where they lack a feature, the few lines that a user would write round them do the same work.
"""

import asyncio
import inspect
import json
from collections.abc import Iterator
from contextlib import closing
from types import SimpleNamespace
from typing import Annotated, Any

from aitools import (
    AIFunction,
    CancellationToken,
    FromContext,
    FromFactory,
    ParameterBinding,
    ToolCall,
    ToolRegistry,
)
from benchmarks import workloads as w
from benchmarks.peers import async_twin, definer, pydantic_names
from benchmarks.timing import US, Row, Timer, Way

EXPECTED = json.loads(w.SMALL)


async def waits(city: str, days: int = 1, metric: bool = True) -> dict:
    await asyncio.sleep(0)
    return {"city": city, "days": days, "metric": metric}


async def in_a_thread(city: str, days: int = 1, metric: bool = True) -> dict:
    return await asyncio.to_thread(w.forecast, city, days, metric)


async def takes_context(ctx, city: str, days: int = 1, metric: bool = True) -> dict:
    return ctx.deps["user"] and {"city": city, "days": days, "metric": metric}


def opens_desk(city: str, days: int = 1, metric: bool = True) -> dict:
    with closing(Desk()) as desk:
        return desk.forecast(city, days, metric)


class Desk:
    def forecast(self, city: str, days: int = 1, metric: bool = True) -> dict:
        return {"city": city, "days": days, "metric": metric}

    def close(self) -> None:
        pass


def _with_parameter(annotation: Any) -> Any:
    def function(extra: annotation, city: str, days: int = 1, metric: bool = True) -> dict:
        return extra and {"city": city, "days": days, "metric": metric}

    return function


def _passes_through(call: ToolCall) -> Any:
    yield


async def _passed_through(awaitable: Any) -> Any:
    return await awaitable


async def _timed(awaitable: Any) -> Any:
    async with asyncio.timeout(60):
        return await awaitable


def _cases() -> Iterator[tuple[str, AIFunction, str, Any, str]]:
    """The label, our tool and expression, and the peers' function and expression.

    In the last, RESULT stands for what a peer's call gives, and AWAITABLE for the call unawaited.
    """
    plain, twin = w.forecast, async_twin(w.forecast)
    call, acall = "registry.call('f', text).text", "(await registry.acall('f', text)).text"
    theirs, as_value = "to_json(RESULT).decode()", "to_python(RESULT)"
    batch = "[r.text for r in await registry.adispatch(calls)]"
    gathered = "[to_json(v).decode() for v in await gather(*[AWAITABLE for _ in calls])]"
    injected = "registry.call('f', text, context=context).text"

    def tool(function: Any, **options: Any) -> AIFunction:
        return AIFunction(function, name="f", **options)

    yield "invoke", tool(plain), "tool.invoke(text)", plain, as_value
    yield "invoke, from a dict", tool(plain), "tool.invoke(parsed)", plain, as_value
    yield "ainvoke, async tool", tool(twin), "await tool.ainvoke(text)", twin, as_value
    yield "acall, async tool", tool(twin), acall, twin, theirs
    yield "acall, sync tool in a thread", tool(plain), acall, in_a_thread, theirs
    yield "a method", tool(Desk().forecast), call, plain, theirs
    ours = tool(_with_parameter(Annotated[str, FromContext("user")]))
    yield "an injected parameter", ours, injected, takes_context, theirs
    hook = ParameterBinding(lambda parameter, given: given.context["user"], True)
    ours = tool(_with_parameter(Annotated[str, hook]))
    yield "a bind hook", ours, injected, takes_context, theirs
    ours = tool(_with_parameter(CancellationToken))
    with_token = "registry.call('f', text, cancellation=token).text"
    yield "a cancellation token", ours, with_token, takes_context, theirs
    ours = tool(plain, marshal_result=lambda value, declared, token: value)
    yield "a marshal_result hook", ours, call, plain, theirs
    ours = tool(Desk.forecast, create_instance=lambda given: Desk())
    yield "a per-call instance", ours, call, opens_desk, theirs
    ours = tool(_with_parameter(Annotated[Desk, FromFactory(lambda: closing(Desk()))]))
    yield "a factory", ours, call, opens_desk, theirs
    timed = "to_json(await timed(AWAITABLE)).decode()"
    yield "a timeout, async tool", tool(twin, timeout=60), acall, twin, timed
    wrapped = "to_json(await passed_through(AWAITABLE)).decode()"
    yield "one middleware", tool(plain, middleware=[_passes_through]), call, twin, wrapped
    in_order = "[r.text for r in registry.dispatch(calls)]"
    yield "dispatch, 8 calls", tool(plain), in_order, plain, f"[{theirs} for _ in calls]"
    # The peers' calls are gathered, so ours must be declared safe to overlap.
    yield "adispatch, 8 async calls", tool(twin, read_only=True), batch, twin, gathered
    yield "adispatch, 8 calls that wait", tool(waits, read_only=True), batch, waits, gathered
    yield "adispatch, 8 sync calls", tool(plain, read_only=True), batch, in_a_thread, gathered
    # Each in a task, as aitools and the agent frameworks run them.
    in_turn = "[to_json(await in_task(AWAITABLE)).decode() for _ in calls]"
    yield "adispatch, 8 calls that wait, in turn", tool(waits), batch, waits, in_turn
    streamed = "[r.text async for r in registry.astream(calls)]"
    completed = "[to_json(await v).decode() for v in as_completed([AWAITABLE for _ in calls])]"
    yield "astream, 8 calls that wait", tool(waits, read_only=True), streamed, waits, completed


def _peer_ways(
    timer: Timer, function: Any, expression: str, as_dict: bool, names: dict[str, Any]
) -> dict[str, Way]:
    def way(tool: Any, call: str, is_async: bool) -> Way:
        filled = expression.replace("RESULT", f"await {call}" if is_async else call)
        return Way(filled.replace("AWAITABLE", call), tool=tool, **names)

    ways = {}
    if "pydantic-ai" in timer.peers:
        from pydantic_ai import Tool

        tool = Tool(async_twin(function), takes_ctx=function is takes_context).function_schema
        read = "validate_python(parsed)" if as_dict else "validate_json(text)"
        ways["pydantic-ai"] = way(tool, f"tool.call(tool.validator.{read}, ctx)", is_async=True)
    if "anthropic" in timer.peers and function is not takes_context:
        tool, _ = definer("anthropic")(function)
        call = "tool.call(parsed)" if as_dict else "tool.call(from_json(text))"
        ways["anthropic"] = way(tool, call, inspect.iscoroutinefunction(function))
    return ways


def _is_right(output: Any) -> bool:
    if isinstance(output, list):
        return len(output) == 8 and all(map(_is_right, output))
    return _value(output) == EXPECTED


def entries(timer: Timer) -> Iterator[Row]:
    """The small call, by entry and feature"""
    context = {"user": "ann"}
    names = {"text": w.SMALL, "parsed": EXPECTED, "context": context, "token": CancellationToken()}
    names |= {"calls": [ToolCall(str(n), "f", w.SMALL) for n in range(8)], **pydantic_names()}
    names |= {"gather": asyncio.gather, "timed": _timed, "ctx": SimpleNamespace(deps=context)}
    names |= {"passed_through": _passed_through, "in_task": asyncio.create_task}
    names["as_completed"] = asyncio.as_completed
    for label, tool, ours, function, theirs in _cases():
        ways = {US: Way(ours, tool=tool, registry=ToolRegistry([tool]), **names)}
        ways |= _peer_ways(timer, function, theirs, label.endswith("dict"), names)
        if label.endswith("thread"):
            ways["thread hop"] = Way("await hop(dict, parsed)", hop=asyncio.to_thread, **names)
        yield timer.compare(label, ways, _is_right)


def large(timer: Timer) -> Iterator[Row]:
    """1,000 dataclasses, by entry"""
    as_text, as_value = "to_json(RESULT).decode()", "to_python(RESULT)"
    # For each entry: whether the tool is async, our expression, and the peers'.
    forms = {
        "invoke": (False, "tool.invoke(given)", as_value),
        "ainvoke": (True, "await tool.ainvoke(given)", as_value),
        "acall": (True, "(await registry.acall('f', given)).text", as_text),
        "dispatch": (False, "registry.dispatch(calls)[0].text", as_text),
        "adispatch": (True, "(await registry.adispatch(calls))[0].text", as_text),
    }
    parsed = {"items": w.items(1000)}
    inputs = {
        "in, from text": (w.dataclasses_in, json.dumps(parsed), 1000),
        "in, from a dict": (w.dataclasses_in, parsed, 1000),
        "out": (w.dataclasses_out, '{"count": 1000}', parsed["items"]),
    }
    for way, (sync_function, given, expected) in inputs.items():
        names = {"given": given, "text": given, "parsed": given, "ctx": None}
        names |= {"calls": [ToolCall("1", "f", given)], **pydantic_names()}
        for entry, (is_async, ours, theirs) in forms.items():
            function = async_twin(sync_function) if is_async else sync_function
            tool = AIFunction(function, name="f")
            ways = {US: Way(ours, tool=tool, registry=ToolRegistry([tool]), **names)}
            ways |= _peer_ways(timer, function, theirs, isinstance(given, dict), names)
            yield timer.compare(
                f"{entry}, {way}", ways, lambda out, want=expected: _value(out) == want
            )


def _value(output: Any) -> Any:
    return json.loads(output) if isinstance(output, str) else output
