import asyncio
import contextvars
import sys
import threading

import pytest

from aitools import AIFunction, ToolCall, ToolRegistry


def calls(*names):
    return [ToolCall(str(at), name, {"n": at}) for at, name in enumerate(names)]


async def test_every_call_gets_one_result_in_order():
    async def slow(n: int):
        await asyncio.sleep(0.01)
        return n

    async def stray(n: int):
        future = asyncio.get_running_loop().create_future()
        future.cancel()
        await future

    def broken(n: int):
        raise StopIteration

    registry = ToolRegistry([slow, stray, broken, lambda n: n, AIFunction(lambda: 1, name="none")])
    batch = calls("stray", "slow", "broken", "nope", "none", "lambda", "stray")
    expected = ["cancelled", "ok", "failed", "unknown_tool", "invalid_arguments", "ok", "cancelled"]
    tasks = asyncio.all_tasks()
    for results in (
        await registry.adispatch(iter(batch)),
        await asyncio.to_thread(registry.dispatch, batch),
    ):
        assert [(r.call_id, r.name, r.status) for r in results] == [
            (call.id, call.name, status) for call, status in zip(batch, expected, strict=True)
        ]
    assert asyncio.all_tasks() == tasks
    assert await registry.adispatch([]) == registry.dispatch([]) == []


async def test_concurrency_is_bounded_and_only_declared_tools_overlap():
    running, seen = set(), {}

    async def work(n: int):
        running.add(n)
        await asyncio.sleep(0)
        await asyncio.sleep(0)
        seen[n] = set(running)
        await asyncio.sleep(0)
        running.remove(n)

    registry = ToolRegistry([AIFunction(work, read_only=True), AIFunction(work, name="alone")])
    await registry.adispatch(
        calls(*["work"] * 5, "alone", "alone", "work", "work"), max_concurrency=3
    )
    assert max(map(len, seen.values())) == 3
    assert (seen[5], seen[6], seen[7]) == ({5}, {6}, {7, 8})


async def test_sync_tools_really_run_together():
    barrier = threading.Barrier(12, timeout=20)
    registry = ToolRegistry([lambda n: barrier.wait()], sequential=False)
    results = await registry.adispatch(calls(*["lambda"] * 12))
    assert sorted(result.value for result in results) == list(range(12))


async def test_each_call_has_a_context_of_its_own():
    variable = contextvars.ContextVar("variable", default=None)

    async def swap(n: int):
        before = variable.get()
        variable.set(n)
        return before

    assert [r.value for r in await ToolRegistry([swap]).adispatch(calls("swap", "swap"))] == [
        None,
        None,
    ]
    assert variable.get() is None


@pytest.mark.parametrize("swallow", [False, True])
async def test_the_callers_cancellation_propagates_and_leaves_no_task(swallow):
    started, ended = [], []

    async def hang(n: int):
        started.append(n)
        try:
            await asyncio.Event().wait()
        except asyncio.CancelledError:
            ended.append(n)
            if not swallow:
                raise

    tasks = asyncio.all_tasks()
    task = asyncio.create_task(
        ToolRegistry([hang], read_only=True).adispatch(calls(*["hang"] * 5), max_concurrency=3)
    )
    while len(started) < 3:
        await asyncio.sleep(0)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert sorted(ended) == started == [0, 1, 2]
    assert asyncio.all_tasks() == tasks


async def test_a_tool_that_cancels_its_own_task_or_exits_loses_no_other_result():
    async def child():
        raise ValueError

    async def fan(n: int):
        async with asyncio.TaskGroup() as group:
            group.create_task(child())

    async def quits(n: int):
        asyncio.current_task().cancel()
        await asyncio.sleep(0)

    registry = ToolRegistry(
        [fan, quits, AIFunction(lambda n: sys.exit(2), name="exits"), lambda n: n]
    )
    for width in (1, 4):
        results = await registry.adispatch(
            calls("fan", "quits", "exits", "lambda"), max_concurrency=width
        )
        assert [result.status for result in results] == ["failed", "cancelled", "failed", "ok"]
    with pytest.raises(TypeError, match="contxt"):
        await registry.adispatch(calls("lambda", "lambda"), contxt={})


async def test_two_edits_of_one_thing_do_not_overlap_by_default():
    lines = []

    async def append(n: int):
        before = list(lines)
        await asyncio.sleep(0.001)
        lines[:] = [*before, n]

    await ToolRegistry([append]).adispatch(calls("append", "append", "append"))
    assert lines == [0, 1, 2]


def test_a_sequential_call_does_not_run_while_an_earlier_one_is_held():
    registry = ToolRegistry(
        [
            AIFunction(lambda n: n, name="refund", requires_approval=True),
            AIFunction(lambda n: n, name="email", sequential=True),
            AIFunction(lambda n: n, name="other"),
        ]
    )
    batch = calls("email", "refund", "other", "email")
    for results in (registry.dispatch(batch), asyncio.run(registry.adispatch(batch))):
        assert [result.status for result in results] == ["ok", "needs_approval", "ok", "cancelled"]
        assert "refund" in results[3].text and "approval" in results[3].text


@pytest.mark.parametrize("read_only", [False, True])
async def test_each_call_has_a_task_of_its_own(read_only):
    tasks = {asyncio.current_task()}

    async def quits(n: int):
        tasks.add(asyncio.current_task())
        asyncio.current_task().cancel()

    async def pay(n: int):
        tasks.add(asyncio.current_task())
        await asyncio.sleep(0.001)

    results = await ToolRegistry([quits, pay], read_only=read_only).adispatch(calls("quits", "pay"))
    assert ([result.status for result in results], len(tasks)) == (["ok", "ok"], 3)


async def test_a_thread_that_the_system_refuses_costs_only_its_own_call(monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    async def on_loop(n: int):
        return n

    await asyncio.sleep(0.3)  # by which time no worker is idle
    monkeypatch.setattr(threading.Thread, "start", refuse)
    results = await ToolRegistry([on_loop, lambda n: n]).adispatch(calls("lambda", "on_loop"))
    assert [result.status for result in results] == ["failed", "ok"]
    assert "did not run" in results[0].text


@pytest.mark.parametrize("waits_first", [False, True])
async def test_calls_whose_tasks_are_cancelled_before_their_turn_get_results(waits_first):
    others = asyncio.all_tasks()

    async def purge(n: int):
        if waits_first:
            await asyncio.sleep(0.001)
        for task in asyncio.all_tasks() - others - {asyncio.current_task()}:
            task.cancel()

    results = await ToolRegistry([purge]).adispatch(calls("purge", "purge", "purge"))
    assert [result.status for result in results] == ["ok", "cancelled", "cancelled"]
