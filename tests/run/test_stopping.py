import asyncio
import threading
from typing import Annotated

import pytest

from aitools import (
    AIFunction,
    CancellationToken,
    FromFactory,
    Progress,
    ToolCall,
    ToolCancelled,
    ToolRegistry,
    ToolTimeout,
)
from tests.support import eventually


async def test_a_token_can_be_waited_on_from_a_thread_or_a_task():
    token, fired = CancellationToken(), []
    token.on_cancel(lambda: fired.append(1))
    token.on_cancel(lambda: fired.append("withdrawn"))()
    token.raise_if_cancelled()
    assert token.wait(0) is False
    threading.Timer(0.01, token.cancel).start()
    assert await asyncio.gather(token.wait_async(), asyncio.to_thread(token.wait)) == [None, True]
    token.cancel()
    assert token.cancelled and fired == [1]
    with pytest.raises(ToolCancelled):
        token.raise_if_cancelled()


@pytest.mark.parametrize("is_async_form", [False, True])
@pytest.mark.parametrize("is_async_tool", [False, True])
@pytest.mark.parametrize("status", ["timed_out", "cancelled"])
def test_stopping_fires_the_tools_token_and_tells_the_truth(status, is_async_tool, is_async_form):
    tokens, given, release = [], CancellationToken(), threading.Event()

    def begin(token):
        tokens.append(token)
        if status == "cancelled":
            threading.Thread(target=given.cancel).start()

    def blocking(token: CancellationToken):
        begin(token)
        release.wait(30)

    async def waiting(token: CancellationToken):
        begin(token)
        await asyncio.Event().wait()

    tool = AIFunction(
        waiting if is_async_tool else blocking,
        name="f",
        timeout=0.2 if status == "timed_out" else 60,
    )
    registry = ToolRegistry([tool])
    result = (
        asyncio.run(registry.acall("f", cancellation=given))
        if is_async_form
        else registry.call("f", cancellation=given)
    )
    release.set()
    assert result.status == status
    assert ("was stopped" if is_async_tool else "outcome is unknown") in result.text
    assert tokens[0].cancelled
    assert given.cancelled is (status == "cancelled")


def test_invoke_raises_a_timeout_error_and_a_late_failure_is_logged(caplog):
    release = threading.Event()
    tool = AIFunction(lambda: release.wait(30) / 0, timeout=0.2)
    with pytest.raises(TimeoutError) as caught:
        tool.invoke()
    release.set()
    assert isinstance(caught.value, ToolTimeout)
    eventually(lambda: caplog.records)
    assert caplog.records[0].exc_info[0] is ZeroDivisionError


async def test_after_cancellation_nothing_more_is_opened_or_run():
    token, log = CancellationToken(), []

    def stop(own: CancellationToken):
        token.cancel()
        own.raise_if_cancelled()

    def later(db: Annotated[None, FromFactory(lambda: log.append("open"))]): ...

    registry, batch = (
        ToolRegistry([stop, later]),
        [ToolCall("1", "stop", None), ToolCall("2", "later", None)],
    )
    results = registry.dispatch(batch, cancellation=token) + await registry.adispatch(
        batch, cancellation=token
    )
    assert {result.status for result in results} == {"cancelled"}
    assert "did not run" in results[1].text and not log


@pytest.mark.parametrize("timeout", [None, 60])
async def test_the_callers_own_cancellation_propagates_and_fires_the_token(timeout):
    started, stopped = threading.Event(), threading.Event()

    def function(token: CancellationToken):
        started.set()
        if token.wait(30):
            stopped.set()

    task = asyncio.create_task(ToolRegistry([function], timeout=timeout).acall("function"))
    await asyncio.to_thread(started.wait)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert stopped.wait(30)


async def test_an_outer_timeout_is_still_the_callers():
    registry = ToolRegistry([AIFunction(asyncio.Event().wait, timeout=60)])
    with pytest.raises(TimeoutError):
        async with asyncio.timeout(0.01):
            await registry.acall("wait")
    await asyncio.sleep(0)


@pytest.mark.parametrize("is_async_form", [False, True])
@pytest.mark.parametrize("is_async_tool", [False, True])
@pytest.mark.parametrize("is_async_callback", [False, True])
def test_progress_arrives_in_order_before_the_result(
    is_async_form, is_async_tool, is_async_callback
):
    seen = []

    def function(progress: Progress):
        progress(1)
        progress(2, 2, "done")

    async def coroutine(progress: Progress):
        function(progress)

    async def slowly(*report):
        await asyncio.sleep(0.01 * (2 - report[0]))
        seen.append(report)

    tool = AIFunction(coroutine if is_async_tool else function)
    callback = slowly if is_async_callback else lambda *report: seen.append(report)
    asyncio.run(tool.ainvoke(on_progress=callback)) if is_async_form else tool.invoke(
        on_progress=callback
    )
    assert seen == [(1, None, None), (2, 2, "done")]
    assert tool.json_schema["properties"] == {} and tool.invoke() is None


def test_neither_a_tools_own_thread_nor_slow_progress_holds_up_a_timeout():
    release = threading.Event()

    async def function(progress: Progress):
        progress(1)
        progress(2)
        await asyncio.to_thread(release.wait)

    try:
        result = ToolRegistry([function], timeout=0.05).call(
            "function", on_progress=lambda *report: asyncio.Event().wait()
        )
    finally:
        release.set()
    assert result.status == "timed_out"
