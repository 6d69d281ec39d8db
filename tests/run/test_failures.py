import asyncio
import contextvars
import pickle
import signal
import sys
import threading

import msgspec
import pytest

from aitools import (
    AIFunction,
    ApprovalRequired,
    ArgumentError,
    EventLoopError,
    ToolCall,
    ToolError,
    ToolRegistry,
)

VARIABLE = contextvars.ContextVar("variable", default="unset")
# A timeout puts more steps round a call, and a sync tool on another thread. Nothing else may differ.
both_ways = pytest.mark.parametrize("options", [{}, {"timeout": 60}], ids=["plain", "timeout"])


def raising(error, **options):
    def function():
        raise error

    return AIFunction(function, **options)


@both_ways
@pytest.mark.parametrize(
    "error", [KeyError("s3cret"), msgspec.ValidationError("s3cret"), TimeoutError("s3cret")]
)
def test_a_tools_own_exception_is_raised_or_logged_but_never_told(error, options, caplog):
    tool = raising(error, **options)
    for invoke in (tool.invoke, lambda: asyncio.run(tool.ainvoke())):
        with pytest.raises(type(error)) as caught:
            invoke()
        assert caught.value is error and not caplog.records
    registry = ToolRegistry([tool])
    for result in (registry.call("function"), asyncio.run(registry.acall("function"))):
        assert (result.status, result.exception, result.value) == ("failed", error, None)
        assert "s3cret" not in result.text
    assert [(r.name, r.exc_info[1]) for r in caplog.records] == [("aitools", error)] * 2


@both_ways
def test_a_tool_error_speaks_to_the_model(options, caplog):
    result = ToolRegistry([raising(ToolError("No such order."), **options)]).call("function")
    assert (result.status, result.text, caplog.records) == ("failed", "No such order.", [])


@both_ways
def test_an_exposed_error_is_not_logged_as_a_fault(options, caplog):
    def run(error):
        registry = ToolRegistry([raising(error, **options)], expose_errors=(OSError,))
        registry.call("function")
        asyncio.run(registry.acall("function"))
        return [record.levelname for record in caplog.records]

    assert run(FileNotFoundError("a.txt")) == []
    assert run(ExceptionGroup("", [FileNotFoundError("a.txt"), KeyError()])) == ["ERROR"] * 2


def test_a_result_that_cannot_be_sent_is_logged_whatever_is_exposed(caplog):
    ToolRegistry([AIFunction(lambda: 1j, name="root")], expose_errors=(Exception,)).call("root")
    assert [record.levelname for record in caplog.records] == ["ERROR"]


@pytest.mark.parametrize("options", [{}, {"requires_approval": True}])
def test_an_inner_tools_refusal_is_not_the_outer_calls(options):
    inner = AIFunction(lambda n: n, name="outer", **options)
    outer = AIFunction(lambda: inner.invoke({"n": 1} if options else {}), name="outer")
    result = ToolRegistry([outer]).call("outer")
    assert result.status == "failed" and isinstance(
        result.exception, ArgumentError | ApprovalRequired
    )


@both_ways
def test_keyboard_interrupt_is_the_callers(options):
    with pytest.raises(KeyboardInterrupt):
        ToolRegistry([raising(KeyboardInterrupt(), **options)]).call("function")


@both_ways
def test_the_sync_forms_run_an_async_tool_only_outside_a_loop(options):
    runs = []

    async def function():
        await asyncio.sleep(0)
        return 1

    registry = ToolRegistry([function, lambda: runs.append(1)], **options)
    assert registry["function"].invoke() == registry.call("function").value == 1

    async def inside():
        batch = [ToolCall("1", "lambda", None), ToolCall("2", "function", None)]
        for attempt in (
            registry["function"].invoke,
            lambda: registry.call("function"),
            lambda: registry.dispatch(batch),
        ):
            with pytest.raises(EventLoopError, match="ainvoke, acall or adispatch"):
                attempt()
        assert not runs
        assert registry.call("lambda").status == "ok"

    asyncio.run(inside())


@both_ways
async def test_on_the_async_path_a_sync_tool_has_a_thread_and_the_callers_context(options):
    def where():
        return [threading.current_thread() is threading.main_thread(), VARIABLE.get()]

    VARIABLE.set("mine")
    assert await AIFunction(where, **options).ainvoke() == [False, "mine"]
    assert await AIFunction(where, inline=True).ainvoke() == [True, "mine"]
    assert AIFunction(where).invoke() == [True, "mine"]


async def test_an_awaitable_from_a_sync_tool_is_awaited_on_the_callers_loop():
    future = asyncio.get_running_loop().create_future()
    asyncio.get_running_loop().call_later(0.01, future.set_result, 3)
    assert await AIFunction(lambda: future).ainvoke() == 3


def test_errors_survive_pickling():
    registry = ToolRegistry([lambda n: n], requires_approval=True)
    refused, held = (pickle.loads(pickle.dumps(registry.call("lambda", a))) for a in ({}, {"n": 1}))
    assert refused.exception.faults[0].path == ("n",)
    assert held.exception.call.arguments == {"n": 1}


def test_an_exit_from_a_signal_handler_is_the_callers():
    previous = signal.signal(signal.SIGTERM, lambda *details: sys.exit(1))
    try:
        with pytest.raises(SystemExit):
            ToolRegistry([lambda: signal.raise_signal(signal.SIGTERM)]).call("lambda")
    finally:
        signal.signal(signal.SIGTERM, previous)


@both_ways
async def test_a_failed_clean_up_does_not_swallow_the_callers_cancellation(options):
    async def function():
        try:
            await asyncio.Event().wait()
        finally:
            raise OSError

    task = asyncio.create_task(ToolRegistry([function], **options).acall("function"))
    await asyncio.sleep(0)
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled()


async def test_async_work_found_late_in_a_sync_call_still_names_the_async_form():
    with pytest.raises(EventLoopError):
        ToolRegistry([lambda: asyncio.sleep(0)]).call("lambda")


async def test_the_model_reads_a_tool_error_from_a_task_group_and_no_other_error(caplog):
    async def fail(error):
        raise error

    async def fan_out(with_bug: bool):
        async with asyncio.TaskGroup() as group:
            group.create_task(fail(ToolError("No such order.")))
            if with_bug:
                group.create_task(fail(KeyError("s3cret")))

    registry = ToolRegistry([fan_out])
    assert (await registry.acall("fan_out", {"with_bug": False})).text == "No such order."
    assert not caplog.records
    mixed = await registry.acall("fan_out", {"with_bug": True})
    assert "No such order." in mixed.text and "s3cret" not in mixed.text
    assert "s3cret" in caplog.text


def test_one_error_object_can_refuse_many_calls():
    tool = raising(ArgumentError("Send a later date."))
    for _ in range(2):
        result = ToolRegistry([tool]).call("function")
        assert (result.status, result.text) == ("invalid_arguments", "Send a later date.")
        with pytest.raises(ArgumentError, match="later date"):
            tool.invoke()


async def test_a_call_in_the_clean_up_of_a_cancelled_task_gives_its_result():
    async def broken():
        raise ValueError

    registry, results = ToolRegistry([broken, raising(ValueError())]), []

    async def work():
        try:
            await asyncio.Event().wait()
        finally:
            results.extend([registry.call("function"), await registry.acall("broken")])

    task = asyncio.create_task(work())
    await asyncio.sleep(0)
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled() and [result.status for result in results] == ["failed", "failed"]
