"""The small call through every entry and with each feature.

pydantic-ai is the fastest peer on a plain call, so it stands for the peers here. Where it lacks a
feature, the few lines that a user would write round it do the same work.
"""

import asyncio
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


async def takes_context(ctx, city: str, days: int = 1, metric: bool = True) -> dict:
    return ctx.deps["user"] and {"city": city, "days": days, "metric": metric}


async def opens_desk(city: str, days: int = 1, metric: bool = True) -> dict:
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


async def _timed(awaitable: Any) -> Any:
    async with asyncio.timeout(60):
        return await awaitable


def _cases() -> Iterator[tuple[str, AIFunction, str, Any, str]]:
    """The label, our tool and expression, and the peer's function and expression."""
    plain, twin = w.forecast, async_twin(w.forecast)
    call, acall = "registry.call('f', text).text", "(await registry.acall('f', text)).text"
    run = "peer.call(peer.validator.validate_json(text), ctx)"
    theirs = f"to_json(await {run}).decode()"
    batch = "[r.text for r in await registry.adispatch(calls)]"
    gathered = f"[to_json(v).decode() for v in await gather(*[{run} for _ in calls])]"
    injected = "registry.call('f', text, context=context).text"
    hook = ParameterBinding(lambda parameter, given: given.context["user"], True)

    def tool(function: Any, **options: Any) -> AIFunction:
        return AIFunction(function, name="f", **options)

    yield "invoke", tool(plain), "tool.invoke(text)", twin, f"to_python(await {run})"
    from_dict = f"to_python(await {run.replace('json(text)', 'python(parsed)')})"
    yield "invoke, from a dict", tool(plain), "tool.invoke(parsed)", twin, from_dict
    yield (
        "ainvoke, async tool",
        tool(twin),
        "await tool.ainvoke(text)",
        twin,
        f"to_python(await {run})",
    )
    yield "acall, async tool", tool(twin), acall, twin, theirs
    yield "acall, sync tool in a thread", tool(plain), acall, plain, theirs
    yield "a method", tool(Desk().forecast), call, twin, theirs
    yield (
        "an injected parameter",
        tool(_with_parameter(Annotated[str, FromContext("user")])),
        injected,
        takes_context,
        theirs,
    )
    yield (
        "a bind hook",
        tool(_with_parameter(Annotated[str, hook])),
        injected,
        takes_context,
        theirs,
    )
    token = "registry.call('f', text, cancellation=token).text"
    yield (
        "a cancellation token",
        tool(_with_parameter(CancellationToken)),
        token,
        takes_context,
        theirs,
    )
    yield "a marshal_result hook", tool(plain, marshal_result=lambda v, t, c: v), call, twin, theirs
    yield (
        "a per-call instance",
        tool(Desk.forecast, create_instance=lambda a: Desk()),
        call,
        opens_desk,
        theirs,
    )
    factory = Annotated[Desk, FromFactory(lambda: closing(Desk()))]
    yield "a factory", tool(_with_parameter(factory)), call, opens_desk, theirs
    yield (
        "a timeout, async tool",
        tool(twin, timeout=60),
        acall,
        twin,
        f"to_json(await timed({run})).decode()",
    )
    yield "one middleware", tool(plain, middleware=[_passes_through]), call, None, ""
    yield (
        "dispatch, 8 calls",
        tool(plain),
        "[r.text for r in registry.dispatch(calls)]",
        twin,
        f"[{theirs} for _ in calls]",
    )
    yield "adispatch, 8 async calls", tool(twin), batch, twin, gathered
    yield "adispatch, 8 calls that wait", tool(waits), batch, waits, gathered
    yield "adispatch, 8 sync calls", tool(plain), batch, plain, gathered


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
    for label, tool, ours, function, theirs in _cases():
        ways = {US: Way(ours, tool=tool, registry=ToolRegistry([tool]), **names)}
        if function and "pydantic-ai" in timer.peers:
            from pydantic_ai import Tool

            peer = Tool(function, takes_ctx=function is takes_context).function_schema
            ways["pydantic-ai"] = Way(theirs, peer=peer, **names)
        if label.endswith("thread"):
            ways["thread hop"] = Way("await hop(dict, parsed)", hop=asyncio.to_thread, **names)
        yield timer.compare(label, ways, _is_right)


def large(timer: Timer) -> Iterator[Row]:
    """1,000 dataclasses, by entry"""
    one = "await peer.call(peer.validator.validate_{}, None)"
    as_text = "to_json({}).decode()"
    # For each entry: whether the tool is async, our expression, and what the peer does after.
    forms = {
        "invoke": (False, "tool.invoke(given)", "to_python({})"),
        "ainvoke": (True, "await tool.ainvoke(given)", "to_python({})"),
        "acall": (True, "(await registry.acall('f', given)).text", as_text),
        "dispatch": (False, "registry.dispatch(calls)[0].text", as_text),
        "adispatch": (True, "(await registry.adispatch(calls))[0].text", as_text),
    }
    parsed = {"items": w.items(1000)}
    inputs = {
        "in, from text": (w.dataclasses_in, json.dumps(parsed), "json(given)", 1000),
        "in, from a dict": (w.dataclasses_in, parsed, "python(given)", 1000),
        "out": (w.dataclasses_out, '{"count": 1000}', "json(given)", parsed["items"]),
    }
    for way, (function, given, read, expected) in inputs.items():
        for entry, (is_async, ours, theirs) in forms.items():
            tool = AIFunction(async_twin(function) if is_async else function, name="f")
            names = {"given": given, "calls": [ToolCall("1", "f", given)], **pydantic_names()}
            ways = {US: Way(ours, tool=tool, registry=ToolRegistry([tool]), **names)}
            if "pydantic-ai" in timer.peers:
                peer = definer("pydantic-ai")(async_twin(function))[0]
                ways["pydantic-ai"] = Way(theirs.format(one.format(read)), peer=peer, **names)
            yield timer.compare(
                f"{entry}, {way}", ways, lambda out, want=expected: _value(out) == want
            )


def _value(output: Any) -> Any:
    return json.loads(output) if isinstance(output, str) else output
