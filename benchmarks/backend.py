"""The tool of a real backend: it has context, a resource, a middleware and a timeout.

pydantic-ai validates and calls, and the least code that a user could write does the rest.
"""

import asyncio
import json
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager
from types import SimpleNamespace
from typing import Annotated, Any, NamedTuple

from aitools import AIFunction, FromContext, FromFactory, ToolCall, ToolRegistry
from benchmarks.peers import Function, pydantic_names
from benchmarks.timing import US, Row, Timer, Way

SECONDS = 30
TEXT = '{"order_id": 1007, "with_history": true}'
ORDER = {"id": 1007, "status": "shipped", "total": 412.2, "carrier": "Posten"}
EVENTS: Counter[str] = Counter()
"""Counted by the resource and the middleware, to show that both ran."""


class Database:
    def order(self, user: str, order_id: int) -> dict | None:
        return ORDER if (user, order_id) == ("ann", 1007) else None


DATABASE = Database()


@contextmanager
def connect() -> Iterator[Database]:
    try:
        yield DATABASE
    finally:
        EVENTS["released"] += 1


@asynccontextmanager
async def connect_async() -> AsyncIterator[Database]:
    try:
        yield DATABASE
    finally:
        EVENTS["released"] += 1


# With aitools.


def count_outcome(call: ToolCall) -> Any:
    result = yield
    EVENTS[result.status] += 1


async def our_async_tool(
    user: Annotated[str, FromContext()],
    database: Annotated[Database, FromFactory(connect_async)],
    order_id: int,
    with_history: bool = False,
) -> dict:
    return database.order(user, order_id)


def our_sync_tool(
    user: Annotated[str, FromContext()],
    database: Annotated[Database, FromFactory(connect)],
    order_id: int,
    with_history: bool = False,
) -> dict:
    return database.order(user, order_id)


# By hand.


async def their_async_tool(ctx, order_id: int, with_history: bool = False) -> dict:
    async with asyncio.timeout(SECONDS), connect_async() as database:
        return database.order(ctx.deps["user"], order_id)


def _blocking_work(ctx: Any, order_id: int, with_history: bool) -> dict:
    with connect() as database:
        return database.order(ctx.deps["user"], order_id)


async def their_threaded_tool(ctx, order_id: int, with_history: bool = False) -> dict:
    # Quicker than the thread to which pydantic-ai itself would send a sync tool.
    async with asyncio.timeout(SECONDS):
        return await asyncio.to_thread(_blocking_work, ctx, order_id, with_history)


async def their_pooled_tool(ctx, order_id: int, with_history: bool = False) -> dict:
    # Waits as sync code does. It is async only so that pydantic-ai adds no second thread.
    return ctx.pool.submit(_blocking_work, ctx, order_id, with_history).result(SECONDS)


async def their_inline_tool(ctx, order_id: int, with_history: bool = False) -> dict:
    with connect() as database:
        return database.order(ctx.deps["user"], order_id)


async def counted(call: Awaitable[Any]) -> Any:
    try:
        result = await call
    except Exception:
        EVENTS["failed"] += 1
        raise
    EVENTS["ok"] += 1
    return result


class Variant(NamedTuple):
    label: str
    our_tool: Function
    our_call: str
    timeout: float | None
    their_tool: Function


_CALL = "registry.call('f', text, context=context).text"
_ACALL = "(await registry.acall('f', text, context=context)).text"
_THEIR_CALL = "to_json(await counted(tool.call(tool.validator.validate_json(text), ctx))).decode()"
_VARIANTS = [
    Variant("async tool, acall", our_async_tool, _ACALL, SECONDS, their_async_tool),
    Variant("sync tool, acall", our_sync_tool, _ACALL, SECONDS, their_threaded_tool),
    Variant("sync tool, call", our_sync_tool, _CALL, SECONDS, their_pooled_tool),
    Variant("sync tool, call, no timeout", our_sync_tool, _CALL, None, their_inline_tool),
]


def _did_it_all(output: str) -> bool:
    events = dict(EVENTS)
    EVENTS.clear()
    return json.loads(output) == ORDER and events == {"released": 1, "ok": 1}


def backend(timer: Timer) -> Iterator[Row]:
    """A tool with context, a factory, a middleware and a timeout"""
    context = {"user": "ann"}
    with ThreadPoolExecutor() as pool:
        for variant in _VARIANTS:
            tool = AIFunction(variant.our_tool, name="f", timeout=variant.timeout)
            registry = ToolRegistry([tool], middleware=[count_outcome])
            ways = {US: Way(variant.our_call, registry=registry, text=TEXT, context=context)}
            if "pydantic-ai" in timer.peers:
                from pydantic_ai import Tool

                ways["pydantic-ai"] = Way(
                    _THEIR_CALL,
                    tool=Tool(variant.their_tool, takes_ctx=True).function_schema,
                    ctx=SimpleNamespace(deps=context, pool=pool),
                    counted=counted,
                    text=TEXT,
                    **pydantic_names(),
                )
            EVENTS.clear()
            yield timer.compare(variant.label, ways, _did_it_all)
