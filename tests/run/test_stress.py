import asyncio
import logging
import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager
from typing import Annotated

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

    registry = ToolRegistry([blocking, waiting])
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
