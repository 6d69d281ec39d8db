import asyncio
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing, contextmanager, nullcontext, suppress
from typing import Annotated

import anyio
import pytest

from aitools import (
    AIFunction,
    BindingError,
    CancellationToken,
    DefinitionError,
    FromFactory,
    ToolCall,
    ToolRegistry,
)


def run(registry, form, *arguments, **host):
    if form == "sync":
        return registry.call(*arguments, **host)
    return asyncio.run(registry.acall(*arguments, **host))


both_forms = pytest.mark.parametrize("form", ["sync", "async"])


def logged(log):
    """A sync and an async factory that write what happens to them."""

    @contextmanager
    def plain():
        log.append("open")
        try:
            yield
            log.append("commit")
        except BaseException as error:
            log.append(f"rollback {type(error).__name__}")
            raise

    @asynccontextmanager
    async def awaited():
        task = asyncio.current_task()
        log.append("aopen")
        try:
            yield
        finally:
            await asyncio.sleep(0)
            log.append("aclose" if asyncio.current_task() is task else "aclose in another task")

    return Annotated[None, FromFactory(plain)], Annotated[None, FromFactory(awaited)]


@both_forms
@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(("n", "ending"), [(1, "commit"), (0, "rollback ZeroDivisionError")])
def test_resources_are_released_in_reverse_and_see_the_exception(form, is_async, n, ending):
    log = []
    Plain, Awaited = logged(log)

    def function(n: int, a: Plain, b: Awaited, c: Plain):
        return 1 / n

    async def coroutine(n: int, a: Plain, b: Awaited, c: Plain):
        return 1 / n

    registry = ToolRegistry([AIFunction(coroutine if is_async else function, name="f")])
    assert run(registry, form, "f", {"n": "x"}).status == "invalid_arguments"
    assert run(registry, form, "f", {"n": n}).is_error is not bool(n)
    assert log == ["open", "aopen", "open", ending, "aclose", ending]


@both_forms
def test_a_failed_commit_fails_the_call_and_a_swallowed_failure_still_does(form):
    log = []

    @contextmanager
    def failing():
        yield
        raise OSError

    def commit(a: logged(log)[0], b: Annotated[None, FromFactory(failing)]): ...

    def swallow(a: logged(log)[0], b: Annotated[None, FromFactory(lambda: suppress(KeyError))]):
        raise KeyError

    registry = ToolRegistry([commit, swallow])
    assert [type(run(registry, form, name).exception) for name in ("commit", "swallow")] == [
        OSError,
        KeyError,
    ]
    assert log == ["open", "rollback OSError", "open", "rollback KeyError"]


def test_a_tool_that_ran_keeps_its_work_though_its_result_cannot_be_sent():
    log = []

    def function(a: logged(log)[0]):
        return object()

    assert "did run" in ToolRegistry([function]).call("function").text
    assert log == ["open", "commit"]


@both_forms
@pytest.mark.parametrize("option", ["none", "timeout", "executor"])
def test_a_sqlite_connection_lives_on_one_thread_until_its_rows_are_read(form, option):
    def rows(
        db: Annotated[
            sqlite3.Connection, FromFactory(lambda: closing(sqlite3.connect(":memory:")))
        ],
        other: logged([])[1],
    ):
        yield from db.execute("select 1 union select 2")

    with ThreadPoolExecutor(2) as pool:
        options = {"none": {}, "timeout": {"timeout": 60}, "executor": {"executor": pool}}[option]
        assert run(ToolRegistry([rows], **options), form, "rows").value == [[1], [2]]


@pytest.mark.parametrize("how", ["timeout", "cancel"])
async def test_a_thread_that_outlives_its_call_releases_when_it_really_ends(how):
    log, started, go_on = [], threading.Event(), threading.Event()
    Plain, Awaited = logged(log)

    def function(a: Awaited, b: Plain):
        started.set()
        go_on.wait(30)

    registry = ToolRegistry([function], timeout=0.3 if how == "timeout" else None)
    task = asyncio.create_task(registry.acall("function"))
    await asyncio.to_thread(started.wait)
    if how == "cancel":
        task.cancel()
    await asyncio.wait([task])
    assert task.cancelled() if how == "cancel" else "unknown" in task.result().text
    assert log == ["aopen", "open"]
    go_on.set()
    while len(log) < 4:
        await asyncio.sleep(0.01)
    assert log == ["aopen", "open", "commit", "aclose"]


async def test_an_async_tool_that_times_out_rolls_back():
    log = []

    async def function(a: logged(log)[1], b: logged(log)[0]):
        await asyncio.Event().wait()

    assert (await ToolRegistry([function], timeout=0.01).acall("function")).status == "timed_out"
    assert log == ["aopen", "open", "rollback CancelledError", "aclose"]


def test_a_factory_may_take_the_calls_arguments_and_must_give_a_context_manager():
    def tenant(name: Annotated[str, FromFactory(lambda given: nullcontext(given.context["t"]))]):
        return name

    def wrong(name: Annotated[str, FromFactory(str)]): ...

    def bare(name: Annotated[str, FromFactory(lambda: (yield))]): ...

    assert AIFunction(tenant).invoke(context={"t": "acme"}) == "acme"
    with pytest.raises(BindingError, match="not a context manager"):
        AIFunction(wrong).invoke()
    with pytest.raises(DefinitionError, match="contextmanager"):
        AIFunction(bare)


@pytest.mark.parametrize("is_async", [False, True])
async def test_a_timeout_does_not_cut_a_release_short(is_async):
    released = asyncio.Event()

    @asynccontextmanager
    async def slow_to_close():
        yield
        await asyncio.sleep(0.5)
        released.set()

    def function(a: Annotated[None, FromFactory(slow_to_close)]): ...

    async def coroutine(a: Annotated[None, FromFactory(slow_to_close)]): ...

    tool = AIFunction(coroutine if is_async else function, name="f", timeout=0.25)
    result = await ToolRegistry([tool]).acall("f")
    await asyncio.wait_for(released.wait(), 20)
    assert result.status == ("ok" if is_async else "timed_out")


def test_a_generator_that_is_stopped_part_way_rolls_back():
    log = []

    def function(a: logged(log)[0]):
        while True:
            yield "x" * 10_000

    assert "partial or undone" in ToolRegistry([function]).call("function").text
    assert log == ["open", "rollback ResultError"]


def with_release(release, **options):
    """A registry whose tool `f` has a resource that awaits `release()` as it is left."""

    @asynccontextmanager
    async def factory():
        try:
            yield
        finally:
            await release()

    async def f(db: Annotated[None, FromFactory(factory)]):
        return "done"

    return ToolRegistry([f], **options)


async def test_cancelling_again_and_again_neither_cuts_a_release_nor_is_lost():
    began, released = asyncio.Event(), []

    async def release():
        began.set()
        await asyncio.sleep(0.05)
        released.append(True)

    task = asyncio.create_task(with_release(release).acall("f"))
    await began.wait()
    while task.cancel():
        await asyncio.sleep(0.001)
    assert task.cancelled() and released


async def test_an_anyio_cancel_scope_does_not_cut_a_release():
    released = []

    async def release():
        await anyio.sleep(0.05)
        released.append(True)

    with anyio.move_on_after(0.01) as scope:
        await with_release(release).acall("f")
    assert scope.cancelled_caught and released


async def test_a_release_that_hangs_is_cancelled_after_the_grace_period(monkeypatch):
    monkeypatch.setattr("aitools._run.shielding.GRACE_SECONDS", 0.05)
    result = await with_release(asyncio.Event().wait, timeout=0.05).acall("f")
    assert result.status == "timed_out"


async def test_a_releases_own_timeouts_still_work():
    async def release():
        with suppress(TimeoutError):
            async with asyncio.timeout(0.001):
                await asyncio.Event().wait()
        with anyio.move_on_after(0.001):
            await asyncio.Event().wait()

    async with asyncio.timeout(5):
        assert (await with_release(release).acall("f")).text == "done"


async def test_an_outer_tools_timeout_is_not_lost_in_an_inner_calls_release():
    inner, steps = with_release(lambda: asyncio.sleep(0.2), timeout=50), []

    async def outer():
        await inner.acall("f")
        steps.append("went on")

    result = await ToolRegistry([outer], timeout=0.05).acall("outer")
    assert (result.status, steps) == ("timed_out", [])


async def test_a_timeout_that_a_factory_sets_still_limits_its_release():
    @asynccontextmanager
    async def factory():
        async with asyncio.timeout(0.05):
            yield
            await asyncio.Event().wait()

    async def f(db: Annotated[None, FromFactory(factory)]): ...

    async with asyncio.timeout(5):
        assert type((await ToolRegistry([f]).acall("f")).exception) is TimeoutError


async def test_a_cancelled_batch_waits_for_its_releases_inside_an_anyio_scope():
    released = []

    async def release():
        await asyncio.sleep(0.05)
        released.append(True)

    with anyio.move_on_after(0.01):
        await with_release(release).adispatch([ToolCall("1", "f", None)])
    assert released


def test_a_sync_tool_that_obeys_its_token_is_not_logged_as_failing(caplog):
    started, released = threading.Event(), threading.Event()

    @asynccontextmanager
    async def connection():
        try:
            yield
        finally:
            await asyncio.sleep(0.01)
            released.set()

    def work(db: Annotated[None, FromFactory(connection)], token: CancellationToken):
        fired = threading.Event()
        token.on_cancel(fired.set)
        started.set()
        fired.wait(10)
        token.raise_if_cancelled()

    async def main():
        task = asyncio.create_task(ToolRegistry([work]).acall("work"))
        await asyncio.to_thread(started.wait, 10)
        task.cancel()
        assert await asyncio.to_thread(released.wait, 10)
        await asyncio.sleep(0.1)

    asyncio.run(main())
    assert not caplog.records
