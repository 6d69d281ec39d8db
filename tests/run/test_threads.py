"""The guarantees of the hand-off to a worker thread."""

import asyncio
import contextvars
import functools
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Annotated

import pytest

from aitools import AIFunction, FromFactory, Progress, ToolCall, ToolRegistry
from tests.support import eventually, output_of

MANY = 300


async def test_tools_that_call_tools_cannot_deadlock():
    inner, all_started = ToolRegistry([lambda: 1]), threading.Barrier(MANY, timeout=50)

    def outer():
        all_started.wait()
        return inner.call("lambda").value + AIFunction(lambda: 1, timeout=50).invoke()

    results = await asyncio.gather(*[AIFunction(outer).ainvoke() for _ in range(MANY)])
    assert results == [2] * MANY


async def test_hung_tools_do_not_starve_the_others():
    gate = threading.Event()
    hung = ToolRegistry([AIFunction(lambda: gate.wait(50), name="hung", timeout=0.05)])
    try:
        await asyncio.gather(*[hung.acall("hung") for _ in range(MANY)])
        assert await AIFunction(lambda: "fine").ainvoke() == "fine"
    finally:
        gate.set()


@pytest.mark.parametrize("is_async_form", [False, True])
def test_a_call_that_never_started_says_so_and_never_starts(is_async_form):
    gate, runs = threading.Event(), []
    with ThreadPoolExecutor(1) as pool:
        pool.submit(gate.wait, 50)
        registry = ToolRegistry([lambda: runs.append(1)], executor=pool, timeout=0.05)
        result = asyncio.run(registry.acall("lambda")) if is_async_form else registry.call("lambda")
        gate.set()
    assert (result.status, runs) == ("timed_out", []) and "did not run" in result.text


def test_a_release_is_awaited_though_the_callers_loop_has_closed():
    gate, closed = threading.Event(), []

    class Session:
        def __init__(self, arguments):
            gate.wait(50)

        def query(self): ...

        async def aclose(self):
            await asyncio.sleep(0)
            closed.append(True)

    registry = ToolRegistry([AIFunction(Session.query, create_instance=Session, timeout=0.05)])
    assert asyncio.run(registry.acall("query")).status == "timed_out"
    gate.set()
    eventually(lambda: closed == [True])


@asynccontextmanager
async def connection():
    await asyncio.sleep(0)
    yield


def test_a_sync_tool_may_run_a_loop_of_its_own():
    async def fetch(db: Annotated[None, FromFactory(connection)]):
        await asyncio.sleep(0)
        return 1

    @functools.wraps(fetch)
    def blocking(**keywords):
        return asyncio.run(fetch(**keywords))

    tool = AIFunction(blocking)
    assert tool.invoke() == asyncio.run(tool.ainvoke()) == 1


def test_a_timeout_an_async_factory_and_async_progress_lose_no_result():
    reports = []

    def work(db: Annotated[None, FromFactory(connection)], progress: Progress):
        progress(1)

    async def on_progress(*report):
        await asyncio.sleep(0.001)
        reports.append(report[0])

    batch = [ToolCall("1", "work", None), ToolCall("2", "work", None)]
    results = ToolRegistry([work], timeout=50).dispatch(batch, on_progress=on_progress)
    assert ([result.status for result in results], reports) == (["ok", "ok"], [1, 1])


def passing(call):
    yield


@pytest.mark.parametrize(
    "options", [{}, {"middleware": [passing]}, {"timeout": 50}, {"inline": True}], ids=str
)
def test_a_tool_sees_its_callers_context_variables_and_changes_none(options):
    variable = contextvars.ContextVar("variable")

    def swap():
        before = variable.get()
        variable.set("tool's")
        return before

    async def swap_later():
        await asyncio.sleep(0)
        return swap()

    async def call_async(name):
        results = [
            await registry.acall(name),
            *await registry.adispatch([ToolCall("", name, None)]),
        ]
        return [result.text for result in results] + [variable.get()]

    registry = ToolRegistry([swap, swap_later], **options)
    variable.set("caller's")
    for name in ("swap", "swap_later"):
        seen = [registry.call(name).text, registry[name].invoke(), variable.get()]
        assert set(seen + asyncio.run(call_async(name))) == {"caller's"}


@pytest.mark.parametrize("moment", ["in the tool", "in the release"])
def test_ctrl_c_reaches_a_sync_tool_and_does_not_cut_its_release(moment):
    printed = output_of(f"""
        import asyncio, signal
        from contextlib import asynccontextmanager
        from typing import Annotated
        from aitools import FromFactory, ToolRegistry

        def ctrl_c(moment):
            if moment == {moment!r}:
                signal.raise_signal(signal.SIGINT)

        @asynccontextmanager
        async def connection():
            try:
                yield
            finally:
                ctrl_c("in the release")
                await asyncio.sleep(0.05)
                print("released")

        def work(db: Annotated[None, FromFactory(connection)]):
            ctrl_c("in the tool")
            print("finished")

        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            ToolRegistry([work]).call("work")
        except KeyboardInterrupt:
            print("interrupted")
    """)
    finished = [] if moment == "in the tool" else ["finished"]
    assert printed.split() == [*finished, "released", "interrupted"]


def test_no_thread_is_started_where_ctrl_c_could_interrupt_the_start():
    printed = output_of("""
        import threading
        from aitools import ToolRegistry

        def start(thread, original=threading.Thread.start):
            print(threading.get_ident() == threading.main_thread().ident, end=" ")
            original(thread)

        threading.Thread.start = start
        print(ToolRegistry([lambda: 1], timeout=50).call("lambda").text)
    """)
    assert printed == "False 1"


def test_ctrl_c_at_any_line_of_the_hand_off_lets_the_process_exit():
    printed = output_of("""
        import itertools, sys
        from aitools import ToolRegistry

        registry = ToolRegistry([lambda: 1], timeout=50)
        registry.call("lambda")
        for line in itertools.count():
            lines = itertools.count()

            def trace(frame, event, argument):
                if frame.f_code.co_filename.endswith(("pool.py", "threads.py")):
                    if event == "line" and next(lines) == line:
                        raise KeyboardInterrupt
                    return trace

            sys.settrace(trace)
            try:
                registry.call("lambda")
                break
            except KeyboardInterrupt:
                pass
            finally:
                sys.settrace(None)
        print(line > 10, registry.call("lambda").text)
    """)
    assert printed == "True 1"
