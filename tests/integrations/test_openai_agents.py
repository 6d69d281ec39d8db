import asyncio
import json
from typing import Annotated, Any

import pytest
from agents import Agent, ModelBehaviorError, RunContextWrapper, Runner, RunState, tool_namespace
from agents.testing import ScriptedModel, assistant_message, function_call

from aitools import AIFunction, FromContext, ToolRegistry, WithArtifact
from aitools.integrations.openai_agents import tools
from tests.integrations.desk import (
    ORDINARY_CALLS,
    WITH_EXAMPLE,
    Bank,
    Office,
    in_cents,
    make_tools,
    unchanged,
)


def agent_that_calls(registry, *calls, **options):
    turn = [function_call(name, text, call_id=str(at)) for at, (name, text) in enumerate(calls)]
    model = ScriptedModel([turn, [assistant_message("Done.")]])
    return Agent(
        "desk",
        model=model,
        tools=tools(registry, context=lambda ctx: {"user": ctx.context}, **options),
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


def outputs(run):
    return [item["output"] for item in run.to_input_list() if "output" in item]


async def pause_and_approve(office, *calls):
    """Approves every interruption, after storing the run. Gives what the model read."""
    agent = agent_that_calls(office.registry, *calls)
    paused = await Runner.run(agent, "Hi")
    assert not office.ran
    state = await RunState.from_json(agent, paused.to_state().to_json())
    for held in state.get_interruptions():
        state.approve(held)
    return outputs(await Runner.run(agent, state))


PAY = ("pay", '{"payment": {"amount": 5}}')
REFUND = ("refund", '{"amount": 5}')


@pytest.mark.parametrize(("call", "middleware"), [(PAY, []), (REFUND, [in_cents])])
async def test_a_call_that_would_get_values_that_were_not_shown_does_not_run(call, middleware):
    office = Office(middleware=middleware)
    [answer] = await pause_and_approve(office, call)
    assert not office.ran and "not approved" in answer


async def test_fixed_defaults_and_middleware_that_changes_nothing_do_not_stop_a_call():
    assert await pause_and_approve(Office(middleware=[unchanged]), REFUND) == ["refunded"]


async def test_an_approve_callback_sees_every_value_and_can_give_a_reason():
    office, shown = Office(), []

    def approve(call):
        shown.append(call.arguments)
        return call.name == "pay" or "Over budget."

    run = await Runner.run(agent_that_calls(office.registry, PAY, REFUND, approve=approve), "Hi")
    assert office.ran == [shown[0]["payment"]] and "Over budget." in outputs(run)[1]


async def test_only_calls_that_may_overlap_do():
    office = Office()
    edits = [("append", '{"line": "a"}'), ("append", '{"line": "b"}')]
    agent = agent_that_calls(office.registry, *edits, ("read", "{}"), ("read", "{}"))
    assert outputs(await Runner.run(agent, "Hi")) == ["saved"] * 2 + ["together"] * 2
    assert office.text == "ab"


@pytest.mark.parametrize("needs_approval", [False, True])
async def test_a_sequential_call_does_not_run_behind_a_held_one(needs_approval):
    office = Office(requires_approval=needs_approval)
    agent = agent_that_calls(office.registry, REFUND, ("email", "{}"))
    paused = await Runner.run(agent, "Hi")
    [held], [answer] = paused.interruptions, outputs(paused)
    assert held.name == "refund" and "Send it again" in answer
    state = paused.to_state()
    state.approve(held)
    await Runner.run(agent, state)
    assert office.ran == [5]


async def test_a_sequential_call_runs_before_a_held_one_and_when_it_is_the_held_one():
    office = Office(requires_approval=True)
    await pause_and_approve(office, ("email", "{}"), REFUND)
    assert office.ran == ["email", 5]
    office = Office()
    paused = await Runner.run(agent_that_calls(office.registry, ("email", "{}"), REFUND), "Hi")
    assert office.ran == ["email"] and len(paused.interruptions) == 1


async def test_a_hidden_tool_is_like_an_unknown_one():
    office = Office()
    agent = agent_that_calls(office.registry, ("audit", "{}"))
    listed = [tool.name for tool in await agent.get_all_tools(RunContextWrapper("bob"))]
    assert "append" in listed and not {"audit", "backdoor"} & set(listed)
    with pytest.raises(ModelBehaviorError, match="not found"):
        await Runner.run(agent, "Hi", context="bob")
    assert not office.ran
    await Runner.run(agent_that_calls(office.registry, ("audit", "{}")), "Hi", context="ann")
    assert office.ran == ["audit"]


async def test_an_artifact_becomes_custom_data_if_it_is_json(caplog):
    def odd() -> str:
        return WithArtifact("Odd.", object())

    registry = Office().registry | ToolRegistry([odd])
    run = await Runner.run(agent_that_calls(registry, ("report", "{}"), ("odd", "{}")), "Hi")
    data = [item.custom_data for item in run.new_items if item.type == "tool_call_output_item"]
    assert data == [{"artifact": {"rows": ["for the application"]}}, None]
    assert outputs(run) == ["Two rows.", "Odd."] and "dropped" in caplog.text
    assert "for the application" not in str(run.to_input_list())


@pytest.mark.parametrize("always", [False, True])
@pytest.mark.parametrize("namespace", ["billing", "refund"])
async def test_an_approved_tool_runs_in_a_namespace_or_deferred(namespace, always):
    office = Office()
    [refund] = tools([office.registry["refund"]])
    if namespace == "refund":  # as OpenAI calls a deferred tool
        refund.defer_loading = True
    else:
        [refund] = tool_namespace(name=namespace, description="Money.", tools=[refund])
    turns = [[function_call(*REFUND, call_id=str(at), namespace=namespace)] for at in range(2)]
    model = ScriptedModel([*turns, [assistant_message("Done.")]])
    agent = Agent("desk", model=model, tools=[refund])
    paused = await Runner.run(agent, "Hi")
    state = await RunState.from_json(agent, paused.to_state().to_json())
    state.approve(state.get_interruptions()[0], always_approve=always)
    run = await Runner.run(agent, state)
    assert (office.ran, len(run.interruptions)) == (([5, 5], 0) if always else ([5], 1))


def test_examples_are_in_the_description():
    assert tools([WITH_EXAMPLE])[0].description.endswith('{"port":"NOOSL"}')


@pytest.mark.parametrize(("name", "arguments", "value"), ORDINARY_CALLS)
async def test_an_approved_call_that_was_repaired_runs(name, arguments, value):
    bank = Bank(middleware=[unchanged])
    await pause_and_approve(bank, (name, json.dumps(arguments)))
    assert bank.ran == [value]


async def test_a_default_from_a_factory_stops_the_call_even_if_it_is_empty():
    bank = Bank()
    bank.selected = []
    [answer] = await pause_and_approve(bank, ("purge", '{"request": {}}'))
    assert not bank.ran and "not approved, for: request" in answer


async def test_a_yes_to_the_outer_call_does_not_run_an_inner_one(caplog):
    bank = Bank()
    [answer] = await pause_and_approve(bank, ("close", '{"amount": 1}'))
    assert bank.ran == ["close 1"] and "wire did not run" in answer and "approve=" in caplog.text


async def test_a_nested_agents_requests_do_not_free_a_sequential_call():
    async def delegate(usage: Annotated[Any, FromContext()]) -> None:
        await was_asked.wait()
        usage.requests += 1

    def needs_approval(arguments):
        was_asked.set()
        return False

    office, was_asked = Office(), asyncio.Event()
    office.registry.add(delegate)
    office.registry.add(AIFunction(office.report, requires_approval=needs_approval), replace=True)
    calls = [("delegate", "{}"), REFUND, ("email", "{}"), ("report", "{}")]
    agent = agent_that_calls(office.registry, *calls)
    agent.tools = tools(office.registry, context=lambda ctx: {"user": "ann", "usage": ctx.usage})
    paused = await Runner.run(agent, "Hi")
    assert not office.ran and "Send it again" in outputs(paused)[1]
