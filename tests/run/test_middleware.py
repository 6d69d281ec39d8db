import asyncio
import pickle

import msgspec
import pytest

from aitools import AIFunction, DefinitionError, TextContent, ToolCall, ToolRegistry, ToolResult
from aitools.providers import anthropic_messages, gemini


def tracing(label, log):
    def layer(call):
        log.append(label)
        result = yield
        log.append(f"{label} {result.status}")

    return layer


def test_one_generator_serves_every_entry_with_the_registrys_outermost():
    log = []
    tool = AIFunction(lambda n: n, name="f", middleware=[tracing("own", log)])
    registry = ToolRegistry([tool], middleware=[tracing("all", log)]).filter(bool)
    assert registry["f"].invoke({"n": 1}) == asyncio.run(registry["f"].ainvoke({"n": 1})) == 1
    assert (
        registry.call("f").status == asyncio.run(registry.acall("f")).status == "invalid_arguments"
    )
    assert log[:4] == log[4:8] == ["all", "own", "own ok", "all ok"]
    assert log[8:12] == log[12:] == ["all", "own", "own invalid_arguments", "all invalid_arguments"]


def test_it_can_retry_await_change_the_call_and_answer_by_itself():
    def retry(call):
        if (yield).is_error:
            yield asyncio.sleep(0)
            yield ToolCall(call.id, call.name, {"n": 2})

    def cached(call):
        if call.arguments == {"n": 9}:
            return ToolResult("another id", call.name, "ok", "cached")
        return (yield)

    registry = ToolRegistry([lambda n: 4 / n], middleware=[cached, retry])
    results = registry.dispatch(
        [ToolCall("a", "lambda", {"n": 0}), ToolCall("b", "lambda", {"n": 9})]
    )
    assert [(result.call_id, result.value) for result in results] == [("a", 2), ("b", "cached")]


def test_it_sits_outside_approval():
    def change(call):
        yield ToolCall(call.id, call.name, {"n": 2})

    registry = ToolRegistry([lambda n: n], middleware=[change], requires_approval=True)
    assert registry.call("lambda", {"n": 1}).exception.call.arguments == {"n": 2}


async def test_it_sees_the_callers_cancellation():
    log = []

    def layer(call):
        try:
            yield
        finally:
            log.append("left")

    tool = AIFunction(asyncio.Event().wait, middleware=[layer])
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(tool.ainvoke(), 0.01)
    assert log == ["left"]


def test_mistakes_are_named():
    async def coroutine(call): ...

    with pytest.raises(DefinitionError, match="generator"):
        AIFunction(lambda: 1, middleware=[coroutine])
    with pytest.raises(TypeError, match="generator"):
        AIFunction(lambda: 1, middleware=[lambda call: None]).invoke()


@pytest.mark.parametrize("value", [{"pin": 1234}, [TextContent("1234")]])
def test_changed_text_is_all_that_a_result_holds(value):
    def redact(call, arguments):
        result = yield
        result.text = f"hidden from {arguments.context['user']}"

    result = ToolRegistry([lambda: value], middleware=[redact]).call(
        "lambda", context={"user": "ann"}
    )
    assert (result.value, result.content, result.is_json) == ("hidden from ann", [], False)
    assert "1234" not in str(gemini.messages([result]) + anthropic_messages.messages([result]))


def redact_pin(call):
    result = yield
    result.text = result.text.replace("1234", "****")


def redact_pin_in_a_copy(call):
    result = yield
    return msgspec.structs.replace(result, text=result.text.replace("1234", "****"))


@pytest.mark.parametrize("redact", [redact_pin, redact_pin_in_a_copy])
@pytest.mark.parametrize("options", [{}, {"marshal_result": lambda value, *rest: value}])
@pytest.mark.parametrize("value", ["1234", {"pin": 1234}, [TextContent("1234")]], ids=range(3))
def test_nothing_is_left_of_redacted_text(redact, options, value):
    registry = ToolRegistry([lambda: value], middleware=[redact], **options)
    assert "****" in registry["lambda"].invoke()
    assert b"1234" not in pickle.dumps(registry.call("lambda"))
