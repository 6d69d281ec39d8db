import asyncio
import logging
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager
from typing import Annotated

import pytest

from aitools import AIFunction, CancellationToken, FromFactory, ToolCall, ToolRegistry
from tests.support import eventually

STATUSES = {
    "good": "ok",
    "malformed": "invalid_arguments",
    "failing": "failed",
    "slow": "timed_out",
    "stopped": "cancelled",
}


def test_ten_thousand_mixed_calls_each_get_one_result_and_leak_nothing(caplog):
    caplog.set_level(logging.CRITICAL, "aitools")
    opened, closed = [], []

    @contextmanager
    def plain():
        opened.append(mark := object())
        try:
            yield
        finally:
            closed.append(mark)

    @asynccontextmanager
    async def awaited():
        with plain():
            yield

    Plain, Awaited = Annotated[None, FromFactory(plain)], Annotated[None, FromFactory(awaited)]

    def blocking(kind: str, n: int, token: CancellationToken, a: Plain, b: Awaited):
        if kind in ("slow", "stopped"):
            token.wait(60)
            token.raise_if_cancelled()
        return n // (kind == "good")

    async def waiting(kind: str, n: int, a: Awaited, b: Plain):
        await asyncio.sleep(60 if kind in ("slow", "stopped") else 0)
        return n // (kind == "good")

    registry = ToolRegistry([blocking, waiting], sequential=False)
    for function in (blocking, waiting):
        registry.add(AIFunction(function, name=f"{function.__name__}_slow", timeout=0.002))

    def batches(seed):
        """125 batches of 10 calls. One in ten is cancelled part-way."""
        pick = random.Random(seed)
        for _ in range(125):
            token, batch = CancellationToken(), []
            kinds = (
                ["stopped"]
                if pick.random() < 0.1
                else ["good", "good", "malformed", "failing", "slow"]
            )
            for n in range(10):
                kind = pick.choice(kinds)
                name = pick.choice(["blocking", "waiting"]) + "_slow" * (kind == "slow")
                text = f'{{"kind": "{kind}", "n": {n}' + "}" * (kind != "malformed")
                batch.append(ToolCall(f"{kind} {n}", name, text))
            if kinds == ["stopped"]:
                threading.Timer(0.002, token.cancel).start()
            yield batch, token

    def check(batch, results):
        for call, result in zip(batch, results, strict=True):
            kind, n = call.id.split()
            assert (result.call_id, result.status) == (call.id, STATUSES[kind])
            assert result.value == (int(n) if kind == "good" else None)
        return len(results)

    def from_a_thread(seed):
        return sum(
            check(batch, registry.dispatch(batch, cancellation=token))
            for batch, token in batches(seed)
        )

    async def from_a_task(seed):
        return sum(
            [
                check(batch, await registry.adispatch(batch, cancellation=token))
                for batch, token in batches(seed)
            ]
        )

    async def from_tasks():
        counts = await asyncio.gather(*map(from_a_task, range(4, 8)))
        async with asyncio.timeout(30):
            while len(asyncio.all_tasks()) > 1:
                await asyncio.sleep(0.01)
        return sum(counts)

    before = set(threading.enumerate())
    with ThreadPoolExecutor(4) as pool:
        counts = pool.map(from_a_thread, range(4))
        assert asyncio.run(from_tasks()) + sum(counts) == 10_000
    eventually(lambda: set(threading.enumerate()) <= before)
    assert len(opened) > 10_000
    assert Counter(closed) == Counter(opened)


def tools_with_every_kind_of_resource(events):
    """An async and a sync method for each kind of instance, each with both kinds of factory."""

    async def pause():
        await asyncio.sleep(0)
        await asyncio.sleep(0)

    @contextmanager
    def plain():
        events["opened"] += 1
        try:
            yield
        finally:
            events["released"] += 1

    @asynccontextmanager
    async def awaited():
        await pause()
        with plain():
            try:
                yield
            finally:
                await pause()

    Plain, Awaited = Annotated[None, FromFactory(plain)], Annotated[None, FromFactory(awaited)]

    class Service:
        async def on_loop(self, a: Awaited, b: Plain, c: Awaited):
            await pause()

        def on_thread(self, a: Awaited, b: Plain, c: Awaited): ...

        def open(self):
            events["opened"] += 1
            return self

        def release(self, *details):
            events["released"] += 1

        async def open_later(self):
            await pause()
            return self.open()

        async def release_later(self, *details):
            await pause()
            self.release()

    def kind(**methods):
        return type("Kind", (Service,), methods)

    makers = [
        lambda given: kind(close=Service.release)().open(),
        lambda given: kind(close=Service.release_later)().open(),
        lambda given: kind(aclose=Service.release_later)().open_later(),
        lambda given: kind(__enter__=Service.open, __exit__=Service.release)(),
        lambda given: kind(__aenter__=Service.open_later, __aexit__=Service.release_later)(),
    ]
    return [
        AIFunction(method, name="f", create_instance=make)
        for method in (Service.on_loop, Service.on_thread)
        for make in makers
    ]


@pytest.mark.parametrize("how", ["task", "task again and again", "token", "timeout"])
async def test_every_kind_of_resource_is_released_wherever_the_call_is_stopped(how, monkeypatch):
    events, outcomes = Counter(), Counter()
    loop, tasks = asyncio.get_running_loop(), asyncio.all_tasks()
    clock, skipped = loop.time, [0]
    monkeypatch.setattr(loop, "time", lambda: clock() + skipped[0])
    monkeypatch.setattr("aitools._run.shielding.GRACE_SECONDS", 1e6)
    for tool in tools_with_every_kind_of_resource(events):
        registry = ToolRegistry([tool], timeout=0.02 if how == "timeout" else None)
        for turns in range(60):
            token = CancellationToken()
            task = asyncio.create_task(registry.acall("f", cancellation=token))
            for _ in range(turns):
                await asyncio.sleep(0)
                time.sleep(0)  # which lets a worker thread take its step
            if how == "token":
                token.cancel()
            elif how == "timeout":
                skipped[0] += 0.02
            else:
                while task.cancel() and how == "task again and again":
                    await asyncio.sleep(0)
            await asyncio.wait([task])
            outcomes["cancelled" if task.cancelled() else task.result().status] += 1
    while asyncio.all_tasks() != tasks or any(
        t.name == "aitools-worker" for t in threading.enumerate()
    ):
        await asyncio.sleep(0.01)
    assert outcomes.keys() == {"ok", "timed_out" if how == "timeout" else "cancelled"}
    assert events["opened"] == events["released"] > 1000
