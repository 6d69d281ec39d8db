import pytest
from agents import Agent, Runner
from agents.testing import ScriptedModel, assistant_message, function_call

from aitools.integrations.openai_agents import tools
from tests.integrations.desk import make_tools


def agent_that_calls(registry, *calls):
    turn = [function_call(name, text, call_id=str(at)) for at, (name, text) in enumerate(calls)]
    model = ScriptedModel([turn, [assistant_message("Done.")]])
    return Agent(
        "desk", model=model, tools=tools(registry, context=lambda ctx: {"user": ctx.context})
    )


async def test_conversion_injection_errors_and_content():
    agent = agent_that_calls(
        make_tools()[0],
        ("quote", '{"amount": 12345678901234567.89, "config": null, "ctx": "5"}'),
        ("quote", '{"amount": 1'),
        ("broken", ""),
        ("chart", "{}"),
    )
    run = await Runner.run(agent, "Hi", context="ann")
    good, bad, broken, chart = [item["output"] for item in run.to_input_list() if "output" in item]
    assert good == '{"amount":"12345678901234567.89","user":"ann","sum":9}'
    assert "cut off" in bad and "internal error" in broken
    assert [part["type"] for part in chart] == ["input_text", "input_image"]


@pytest.mark.parametrize("answer", [True, False])
async def test_approval_pauses_the_run(answer):
    registry, refunds = make_tools()
    agent = agent_that_calls(registry, ("refund", '{"amount": "50"}'), ("refund", '{"amount": 5}'))
    paused = await Runner.run(agent, "Hi")
    [held], state = paused.interruptions, paused.to_state()
    assert refunds == [5]
    (state.approve if answer else state.reject)(held)
    assert (await Runner.run(agent, state)).final_output == "Done."
    assert refunds == [5] + [50] * answer
