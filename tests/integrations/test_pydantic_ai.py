import uuid
from typing import Annotated

import pytest
from pydantic import AfterValidator
from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, ToolApproved
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from aitools import ToolRegistry
from aitools.integrations.pydantic_ai import tools
from tests.integrations.desk import Office, in_cents, make_tools, unchanged


def agent_that_calls(registry, *calls, listed=None, **options):
    listed = [] if listed is None else listed

    def model(messages, info):
        for shown in info.function_tools:
            assert shown.parameters_json_schema == registry[shown.name].json_schema
        listed[:] = [shown.name for shown in info.function_tools]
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


def answers(run):
    return sorted(run.all_messages()[2].parts, key=lambda part: part.tool_call_id)


async def pause_and_approve(office, call, approval=True, *, with_metadata):
    """Gives the values that were shown, and what the model read after the approval."""
    agent = agent_that_calls(office.registry, call)
    paused = await agent.run("Hi")
    metadata = paused.output.metadata
    results = DeferredToolResults(
        approvals={"0": approval}, metadata=metadata if with_metadata else {}
    )
    run = await agent.run(message_history=paused.all_messages(), deferred_tool_results=results)
    return metadata["0"]["arguments"], run.new_messages()[0].parts[0].content


PAY = ("pay", '{"payment": {"amount": 5}}')


async def test_with_its_metadata_a_call_runs_with_the_values_shown():
    office = Office()
    shown, _ = await pause_and_approve(office, PAY, with_metadata=True)
    assert office.ran == [shown["payment"]]
    office = Office(middleware=[in_cents])
    shown, _ = await pause_and_approve(office, ("refund", '{"amount": 5}'), with_metadata=True)
    assert office.ran == [shown["amount"]] == [500]


@pytest.mark.parametrize(
    ("call", "middleware"), [(PAY, []), (("refund", '{"amount": 5}'), [in_cents])]
)
async def test_without_it_a_call_that_could_get_other_values_does_not_run(call, middleware, caplog):
    office = Office(middleware=middleware)
    _, answer = await pause_and_approve(office, call, with_metadata=False)
    assert not office.ran and "not approved" in answer and "metadata" in caplog.text


async def test_without_it_a_validator_that_may_give_another_value_stops_the_call():
    def book(code: Annotated[str, AfterValidator(lambda code: code + uuid.uuid4().hex)]) -> str:
        return code

    office = Office()
    office.registry = ToolRegistry([book], requires_approval=True)
    _, answer = await pause_and_approve(office, ("book", '{"code": "a"}'), with_metadata=False)
    assert "not approved, for: code" in answer


@pytest.mark.parametrize("middleware", [[], [unchanged]])
@pytest.mark.parametrize(
    "call",
    [
        ("refund", '{"amount": "5", "tags": ["b", "a", "b"]}'),
        ("pay", {"payment": {"amount": 5, "key": str(uuid.UUID(int=1))}}),
    ],
)
async def test_without_it_a_call_whose_values_follow_from_its_arguments_runs(call, middleware):
    office = Office(middleware=middleware)
    shown, _ = await pause_and_approve(office, call, with_metadata=False)
    assert office.ran == [shown.get("payment", 5)]


async def test_a_person_can_override_the_arguments():
    office, approval = Office(), ToolApproved(override_args={"amount": 2})
    await pause_and_approve(office, ("refund", '{"amount": 5}'), approval, with_metadata=True)
    assert office.ran == [2]


async def test_the_reason_for_a_denial_reaches_the_model():
    agent = agent_that_calls(Office().registry, PAY, approve=lambda call: "Over budget.")
    assert "Over budget." in answers(await agent.run("Hi"))[0].content


async def test_only_calls_that_may_overlap_do():
    office = Office()
    calls = [("append", {"line": "a"}), ("append", {"line": "b"}), ("read", {}), ("read", {})]
    run = await agent_that_calls(office.registry, *calls).run("Hi")
    assert [part.content for part in answers(run)] == ["saved"] * 2 + ["together"] * 2
    assert office.text == "ab"


async def test_a_sequential_call_does_not_run_behind_a_held_one():
    office = Office()
    run = await agent_that_calls(office.registry, ("email", {}), PAY, ("email", {})).run("Hi")
    assert office.ran == ["email"] and "is waiting" in answers(run)[1].content
    await agent_that_calls(office.registry, ("email", {})).run("Hi")
    assert office.ran == ["email", "email"]


async def test_a_hidden_tool_is_like_an_unknown_one():
    office, listed = Office(), []
    agent = agent_that_calls(office.registry, ("audit", {}), ("other", {}), listed=listed)
    hidden, unknown = answers(await agent.run("Hi", deps="bob"))
    assert hidden.content.replace("audit", "other") == unknown.content
    assert not office.ran and not {"audit", "backdoor"} & set(listed)
    await agent.run("Hi", deps="ann")
    assert office.ran == ["audit"] and "audit" in listed


async def test_an_artifact_becomes_metadata():
    [answer] = answers(await agent_that_calls(Office().registry, ("report", {})).run("Hi"))
    assert answer.model_response_str() == "Two rows."
    assert answer.metadata == {"rows": ["for the application"]}
