import pytest
from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from aitools.integrations.pydantic_ai import tools
from tests.integrations.desk import make_tools


def agent_that_calls(registry, *calls, **options):
    def model(messages, info):
        assert info.function_tools[0].parameters_json_schema == registry["quote"].json_schema
        parts = [ToolCallPart(name, text, str(at)) for at, (name, text) in enumerate(calls)]
        return ModelResponse(parts if len(messages) == 1 else [TextPart("Done.")])

    bridged = tools(registry, context=lambda ctx: {"user": ctx.deps}, **options)
    return Agent(FunctionModel(model), tools=bridged, output_type=[str, DeferredToolRequests])


async def test_conversion_injection_errors_and_content():
    agent = agent_that_calls(
        make_tools()[0],
        ("quote", '{"amount": 12345678901234567.89, "config": null, "ctx": "5", "self": 0}'),
        ("quote", '{"amount": 1, "user": "eve"}'),
        ("broken", "{}"),
        ("chart", '"{}"'),
    )
    run = await agent.run("Hi", deps="ann")
    good, bad, broken, chart = sorted(
        run.all_messages()[2].parts, key=lambda part: part.tool_call_id
    )
    assert good.content == '{"amount":"12345678901234567.89","user":"ann","sum":6}'
    assert "user: unknown key" in bad.content and "internal error" in broken.content
    assert chart.content[1].data == b"png" and run.output == "Done."


@pytest.mark.parametrize("answer", [True, False])
async def test_approval_pauses_the_run(answer):
    registry, refunds = make_tools()
    agent = agent_that_calls(registry, ("refund", '{"amount": "50"}'), ("refund", '{"amount": 5}'))
    paused = await agent.run("Hi")
    assert (refunds, paused.output.metadata["0"]["arguments"]) == ([5], {"amount": 50})
    await agent.run(
        message_history=paused.all_messages(),
        deferred_tool_results=DeferredToolResults(
            approvals={"0": answer}, metadata=paused.output.metadata
        ),
    )
    assert refunds == [5] + [50] * answer


async def test_an_approve_callback_answers_at_once():
    registry, refunds = make_tools()
    await agent_that_calls(registry, ("refund", '{"amount": 50}'), approve=lambda call: True).run(
        "Hi"
    )
    assert refunds == [50]
