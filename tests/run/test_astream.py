import asyncio
import gc
import threading
import tracemalloc
from contextlib import aclosing, asynccontextmanager, contextmanager
from typing import Annotated

import pytest

from aitools import (
    AIFunction,
    CallOptions,
    CancellationToken,
    FromContext,
    FromFactory,
    Progress,
    ToolCall,
    ToolProgress,
    ToolRegistry,
    ToolResult,
)
from aitools._run.progress import MAX_WAITING_REPORTS


def calls(*names, arguments=None):
    return [ToolCall(str(at), name, arguments) for at, name in enumerate(names)]


async def all_of(stream):
    return [event async for event in stream]


async def until(condition):
    while not condition():
        await asyncio.sleep(0.001)


def count(to: int, progress: Progress) -> int:
    for n in range(1, to + 1):
        progress(n, to, "counting")
    return to


async def count_on_loop(to: int, progress: Progress) -> int:
    return count(to, progress)


async def count_in_own_thread(to: int, progress: Progress) -> int:
    thread = threading.Thread(target=count, args=(to, progress))
    thread.start()
    thread.join()
    return to


each_counter = pytest.mark.parametrize("counter", [count, count_on_loop, count_in_own_thread])


@each_counter
@pytest.mark.parametrize("is_async_callback", [False, True])
async def test_each_calls_reports_come_in_order_before_its_result(counter, is_async_callback):
    own = []

    async def slowly(*report):
        await asyncio.sleep(0)
        own.append(report)

    registry = ToolRegistry([AIFunction(counter, name="count", read_only=True)])
    batch = calls("count", "count", arguments={"to": 200})
    on_progress = slowly if is_async_callback else lambda *report: own.append(report)
    events = await all_of(registry.astream(batch, on_progress=on_progress))
    for call in batch:
        *reports, result = [event for event in events if event.call_id == call.id]
        assert reports == [ToolProgress(call.id, n, 200, "counting") for n in range(1, 201)]
        assert result.value == 200
    assert sorted(own) == sorted([(n, 200, "counting") for n in range(1, 201)] * 2)


async def test_events_arrive_while_calls_run_and_results_as_they_end():
    go_on = threading.Event()

    def slow(progress: Progress):
        progress(1)
        assert go_on.wait(30)

    registry, seen = ToolRegistry([slow, lambda: 1], read_only=True), []
    async for event in registry.astream(calls("slow", "lambda")):
        seen.append((type(event), event.call_id))
        if len(seen) == 2:
            go_on.set()
    assert set(seen[:2]) == {(ToolProgress, "0"), (ToolResult, "1")}
    assert seen[2:] == [(ToolResult, "0")]


async def test_the_results_and_the_options_are_those_of_adispatch():
    async def quits():
        asyncio.current_task().cancel()
        await asyncio.sleep(0)

    def who(user: Annotated[str, FromContext()]):
        return user

    refund = AIFunction(lambda: 1, name="refund", requires_approval=True)
    registry = ToolRegistry(
        [quits, who, refund, AIFunction(lambda: 1, name="email", sequential=True)]
    )
    batch = calls("who", "nope", "quits", "refund", "email")
    fired = CancellationToken()
    fired.cancel()
    for options in ({"context": {"user": "ann"}}, {"approve": bool}, {"cancellation": fired}):
        expected = await registry.adispatch(batch, **options)
        assert await all_of(registry.astream(iter(batch), **options)) == expected
    assert await all_of(registry.astream([])) == []
    with pytest.raises(TypeError, match="contxt"):
        registry.astream(batch, contxt={})
    with pytest.raises(ValueError, match="max_concurrency"):
        registry.astream(batch, max_concurrency=0)


async def test_only_declared_tools_overlap_and_no_more_than_the_limit():
    running, seen = set(), {}

    async def work(call: ToolCall):
        running.add(call.id)
        await asyncio.sleep(0.001)
        seen[call.id] = len(running)
        running.remove(call.id)

    registry = ToolRegistry([AIFunction(work, read_only=True), AIFunction(work, name="alone")])
    await all_of(registry.astream(calls(*["work"] * 5, "alone", "work"), max_concurrency=3))
    assert (max(seen.values()), seen["5"], seen["6"]) == (3, 1, 1)


async def test_an_inner_calls_reports_have_the_outer_id():
    def outer(options: CallOptions):
        return ToolRegistry([count]).call("count", {"to": 1}, **options)

    report, result = await all_of(ToolRegistry([outer]).astream(calls("outer")))
    assert (report, result.value) == (ToolProgress("0", 1, 1, "counting"), 1)


class Work:
    """Three calls that hang with a resource open, and one that waits for them."""

    def __init__(self):
        self.opened = self.released = 0
        self.ran = []

        @asynccontextmanager
        async def resource():
            self.opened += 1
            try:
                yield
            finally:
                await asyncio.sleep(0.01)
                self.released += 1

        async def hang(r: Annotated[None, FromFactory(resource)], progress: Progress):
            progress(1)
            for _ in range(3):
                await asyncio.sleep(0)
            self.ran.append("went on")
            await asyncio.Event().wait()

        def in_thread(r: Annotated[None, FromFactory(resource)], token: CancellationToken):
            assert token.wait(30)

        self.registry = ToolRegistry([hang, in_thread], read_only=True)
        self.registry.add(AIFunction(lambda: self.ran.append("last"), name="last", read_only=False))

    def stream(self):
        return self.registry.astream(calls("hang", "hang", "hang", "last"))


async def by_break(work):
    async for _ in work.stream():
        break


async def by_break_with_a_variable(work):
    work.kept = work.stream()
    async for _ in work.kept:
        break


async def by_exception(work):
    with pytest.raises(KeyError) as work.kept:
        stream = work.stream()
        async for _ in stream:
            raise KeyError


async def by_dropping_it(work):
    await anext(work.stream())


@pytest.mark.parametrize(
    "leave", [by_break, by_break_with_a_variable, by_exception, by_dropping_it]
)
async def test_leaving_the_loop_cancels_the_rest_at_once(leave):
    work, tasks = Work(), asyncio.all_tasks()
    await leave(work)
    gc.collect()
    await until(lambda: asyncio.all_tasks() == tasks)
    assert (work.opened, work.released, work.ran) == (3, 3, [])


@pytest.mark.parametrize("leave", [by_break, by_break_with_a_variable])
def test_a_program_that_ends_right_after_leaving_releases_everything(leave, caplog):
    work = Work()
    asyncio.run(leave(work))
    assert (work.opened, work.released, work.ran, caplog.text) == (3, 3, [], "")


async def test_closing_waits_for_the_release():
    work, tasks = Work(), asyncio.all_tasks()
    async with aclosing(work.stream()) as stream:
        async for _ in stream:
            break
    assert (work.opened, work.released, asyncio.all_tasks()) == (3, 3, tasks)
    assert await all_of(stream) == []


async def test_a_stream_that_is_closed_unused_runs_nothing():
    work = Work()
    await (stream := work.stream()).aclose()
    assert (await all_of(stream), work.opened) == ([], 0)


@pytest.mark.parametrize("is_in_body", [False, True])
async def test_cancelling_the_consumer_releases_everything(is_in_body):
    work = Work()

    async def consume():
        async for _ in work.stream():
            if is_in_body:
                await asyncio.Event().wait()

    task = asyncio.create_task(consume())
    await until(lambda: len(work.ran) == 3)
    task.cancel()
    await asyncio.wait([task])
    if is_in_body:
        await until(lambda: work.released == 3)
    assert task.cancelled() and (work.opened, work.released) == (3, 3) and "last" not in work.ran


async def test_leaving_fires_the_token_of_a_tool_on_a_thread():
    work = Work()
    async for _ in work.registry.astream(calls("in_thread", "hang")):
        await until(lambda: work.opened == 2)
        break
    await until(lambda: work.released == 2)


async def test_a_call_that_waits_for_another_starts_only_once_that_result_is_dealt_with():
    ran = []

    async def write(call: ToolCall):
        ran.append(call.id)

    async for result in ToolRegistry([write]).astream(calls("write", "write", "write")):
        await asyncio.sleep(0.01)
        assert ran[-1] == result.call_id
        if result.call_id == "1":
            break
    await asyncio.sleep(0.01)
    assert ran == ["0", "1"]


async def test_a_loop_goes_on_from_an_event_that_was_taken_by_hand():
    streams = [ToolRegistry([count]).astream(calls("count", arguments={"to": 2}))]
    assert (await anext(streams[0])).done == 1
    assert len([event async for event in streams.pop()]) == 2


FLOOD = 10 * MAX_WAITING_REPORTS


@each_counter
@pytest.mark.parametrize("is_callback", [False, True])
async def test_a_flood_of_reports_takes_bounded_memory_and_loses_no_result(counter, is_callback):
    has_ended, seen = asyncio.Event(), []

    def notice_end(call):
        yield
        has_ended.set()

    async def slow_consumer(done, *rest):
        await asyncio.sleep(0.01)
        seen.append(done)

    registry = ToolRegistry([AIFunction(counter, name="count", middleware=[notice_end])])
    await registry.acall("count", {"to": 1}, on_progress=slow_consumer)
    seen.clear()
    has_ended.clear()
    tracemalloc.start()
    try:
        if is_callback:
            result = await registry.acall("count", {"to": FLOOD}, on_progress=slow_consumer)
        else:
            async for result in registry.astream(calls("count", arguments={"to": FLOOD})):
                await has_ended.wait()
                if isinstance(result, ToolProgress):
                    seen.append(result.done)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert result.value == seen[-1] == FLOOD and seen == sorted(set(seen))
    assert peak < 400 * MAX_WAITING_REPORTS


def test_a_message_is_always_valid_unicode():
    seen = []
    Progress(lambda *report: seen.append(report))(1, 2, "caf\udce9")
    assert seen == [(1, 2, "caf\ufffd")]


@pytest.mark.parametrize("inline", [False, True])
async def test_a_slow_on_progress_keeps_no_report_from_the_stream(inline):
    may_save, saved, streamed = asyncio.Event(), [], []

    async def save(done, total, message):
        await may_save.wait()
        saved.append(done)

    registry = ToolRegistry([count], inline=inline)
    async with asyncio.timeout(20):
        async for event in registry.astream(calls("count", arguments={"to": 20}), on_progress=save):
            if isinstance(event, ToolProgress):
                streamed.append(event.done)
            if len(streamed) == 20:
                may_save.set()
    assert streamed == saved == list(range(1, 21))


async def test_closing_does_not_wait_for_a_thread_which_releases_its_resources_when_it_ends():
    may_end, events = threading.Event(), []

    @contextmanager
    def connection():
        try:
            yield
        finally:
            events.append("closed")

    def crawl(
        progress: Progress, token: CancellationToken, db: Annotated[None, FromFactory(connection)]
    ):
        progress(0)
        may_end.wait(20)
        events.append(f"cancelled: {token.cancelled}")

    async with aclosing(ToolRegistry([crawl]).astream(calls("crawl"))) as stream:
        await anext(stream)
    assert not events
    may_end.set()
    await until(lambda: "closed" in events)
    assert events == ["cancelled: True", "closed"]


def test_results_have_their_calls_position_even_if_the_ids_are_equal():
    second_has_ended = asyncio.Event()

    async def look_up(n: int):
        if n == 0:
            await second_has_ended.wait()
        return n

    async def watch():
        tools = ToolRegistry([look_up], read_only=True)
        seen = []
        async for result in tools.astream([ToolCall("x", "look_up", {"n": n}) for n in range(2)]):
            seen.append((result.call_index, result.value))
            second_has_ended.set()
        return seen

    assert asyncio.run(watch()) == [(1, 1), (0, 0)]
