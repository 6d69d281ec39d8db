import asyncio
import uuid
from typing import Annotated

import pydantic_ai
import pytest
from pydantic import AfterValidator
from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, ToolApproved
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from aitools import AIFunction, ToolCall, ToolRegistry
from aitools.integrations.pydantic_ai import tools
from aitools.toolsets import searchable
from tests.integrations.desk import (
    ORDINARY_CALLS,
    WITH_EXAMPLE,
    Bank,
    Office,
    Transactions,
    in_cents,
    make_tools,
    unchanged,
)


def agent_that_calls(registry, *calls, listed=None, **options):
    listed = [] if listed is None else listed

    def model(messages, info):
        for shown in info.function_tools:
            assert shown.parameters_json_schema == registry[shown.name].lean_json_schema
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
    assert "validators could give values that were not approved" in answer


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


def test_hints_and_examples_are_in_the_definition():
    hinted = AIFunction(WITH_EXAMPLE, name="hinted", read_only=False, destructive=True)
    plain, hinted = [tool.tool_def for tool in tools([WITH_EXAMPLE, hinted])]
    assert plain.annotations is None and plain.description.endswith('{"port":"NOOSL"}')
    assert hinted.annotations == pydantic_ai.ToolAnnotations(read_only=False, destructive=True)


@pytest.mark.parametrize("options", [{}, {"timeout": 50, "middleware": [unchanged]}], ids=list)
@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(
    "make_signal",
    [
        lambda: pydantic_ai.ModelRetry("Try Oslo."),
        lambda: pydantic_ai.ToolFailed("No such city."),
        lambda: pydantic_ai.CallDeferred({"job": 1}),
        lambda: pydantic_ai.ApprovalRequired({"why": "large"}),
    ],
)
async def test_a_signal_does_what_it_does_from_the_frameworks_own_tool(
    make_signal, is_async, options, caplog
):
    def work():
        raise make_signal()

    def model(messages, info):
        call = ToolCallPart("work", {}, "0")
        return ModelResponse([call if len(messages) == 1 else TextPart("Done.")])

    async def outcome(tools):
        agent = Agent(FunctionModel(model), tools=tools, output_type=[str, DeferredToolRequests])
        run = await agent.run("Hi")
        parts = [part for message in run.all_messages()[2:3] for part in message.parts]
        return run.output, [(part.outcome, part.content) for part in parts]

    transactions = Transactions()
    registry = transactions.registry(work, is_async, **options)
    assert await outcome(tools(registry)) == await outcome([work])
    assert transactions.events == ["opened", "rolled back"] and not caplog.text
    assert (await registry.acall("work")).status == "failed"  # without the bridge


async def test_a_signal_passes_out_of_a_task_group_and_an_inner_batch():
    ran = []

    async def retry():
        raise pydantic_ai.ModelRetry("Try Oslo.")

    async def grouped():
        async with asyncio.TaskGroup() as group:
            group.create_task(retry())

    async def outer():
        inner = ToolRegistry([grouped, lambda: ran.append("later")])
        await inner.adispatch([ToolCall("a", "grouped", None), ToolCall("b", "lambda", None)])

    [answer] = answers(await agent_that_calls(ToolRegistry([outer]), ("outer", {})).run("Hi"))
    assert (answer.outcome, ran) == ("retried", []) and "Try Oslo." in answer.content


async def test_approve_can_leave_a_call_to_a_person():
    def approve(call):
        raise pydantic_ai.ApprovalRequired({"why": "large"})

    office = Office()
    agent = agent_that_calls(office.registry, PAY, ("email", {}), approve=approve)
    paused = await agent.run("Hi")
    metadata = paused.output.metadata
    assert metadata["0"]["why"] == "large" and not office.ran
    results = DeferredToolResults(approvals={"0": True}, metadata=metadata)
    await agent.run(message_history=paused.all_messages(), deferred_tool_results=results)
    assert office.ran == [metadata["0"]["arguments"]["payment"]]


async def test_a_sequential_call_does_not_run_behind_one_that_paused_itself():
    def ask():
        raise pydantic_ai.ApprovalRequired

    office = Office()
    office.registry.add(ask)
    run = await agent_that_calls(office.registry, ("ask", {}), ("email", {})).run("Hi")
    assert not office.ran and "is waiting" in answers(run)[0].content


async def approve_each(bank, call, *, with_metadata, approval=True, meanwhile=lambda: None):
    """Gives the name and the values of each question, and what the model read in the end."""
    agent, shown = agent_that_calls(bank.registry, call), []
    run = await agent.run("Hi")
    while run.output != "Done.":
        metadata = run.output.metadata
        shown.append((metadata["0"]["name"], metadata["0"]["arguments"]))
        meanwhile()
        results = DeferredToolResults(
            approvals={"0": approval}, metadata=metadata if with_metadata else {}
        )
        run = await agent.run(message_history=run.all_messages(), deferred_tool_results=results)
    return shown, answers(run)[0].content


@pytest.mark.parametrize(("name", "arguments", "value"), ORDINARY_CALLS)
async def test_without_metadata_a_call_that_was_repaired_runs(name, arguments, value):
    bank = Bank(middleware=[unchanged])
    await approve_each(bank, (name, arguments), with_metadata=False)
    assert bank.ran == [value]


@pytest.mark.parametrize(
    "call",
    [
        ("validated", {"payment": {"amount": 5000}}),
        ("capped", {"amount": 5000}),
        ("purge", {"request": {}}),
    ],
)
async def test_without_metadata_values_that_have_moved_do_not_run(call):
    bank = Bank()

    def meanwhile():
        bank.balance, bank.selected = 9000, []

    _, answer = await approve_each(bank, call, with_metadata=False, meanwhile=meanwhile)
    assert not bank.ran and "not approved" in answer


@pytest.mark.parametrize("with_metadata", [False, True])
async def test_a_predicate_that_has_changed_lets_no_other_values_run(with_metadata):
    office, needs_approval = Office(), [True]
    tool = AIFunction(office.pay, requires_approval=lambda arguments: bool(needs_approval))
    office.registry = ToolRegistry([tool])
    [(_, shown)], _ = await approve_each(
        office, PAY, with_metadata=with_metadata, meanwhile=needs_approval.clear
    )
    assert office.ran == ([shown["payment"]] if with_metadata else [])


async def test_a_yes_to_a_tools_own_question_is_not_taken_for_lost_metadata():
    runs = []

    def book(code: Annotated[str, AfterValidator(str.upper)]) -> str:
        runs.append(code)
        if len(runs) == 1:
            raise pydantic_ai.ApprovalRequired
        return "booked"

    registry = ToolRegistry([book], requires_approval=lambda arguments: False)
    agent = agent_that_calls(registry, ("book", {"code": "a"}))
    paused = await agent.run("Hi")
    results = DeferredToolResults(approvals={"0": True}, metadata=paused.output.metadata)
    run = await agent.run(message_history=paused.all_messages(), deferred_tool_results=results)
    assert answers(run)[0].content == "booked"


@pytest.mark.parametrize("name", ["close", "unguarded_close"])
async def test_a_held_inner_call_is_shown_and_resumed_by_its_own_name(name):
    bank = Bank()
    shown, answer = await approve_each(bank, (name, {"amount": 1}), with_metadata=True)
    assert shown[-1] == ("wire", {"amount": 9999})
    assert (bank.ran, answer) == (["close 1", 9999], "wired")


@pytest.mark.parametrize(
    ("name", "options", "says"),
    [
        ("unguarded_close", {"with_metadata": False}, "may have been for an inner call"),
        ("proxy", {"with_metadata": True}, "from inside proxy"),
        (
            "unguarded_close",
            {"with_metadata": True, "approval": ToolApproved(override_args={"amount": 2})},
            "cannot be edited",
        ),
    ],
)
async def test_an_inner_call_that_cannot_be_resumed_is_refused(name, options, says):
    bank = Bank()
    _, answer = await approve_each(bank, (name, {"amount": 1}), **options)
    assert bank.ran == [f"{name.removeprefix('unguarded_')} 1"] and says in answer


async def test_the_tools_behind_call_tool_do_not_share_one_retry():
    def double(n: int):
        return 2 * n

    attempts = iter([{}, {"n": "many"}, {"m": 1}, {"n": 4}])

    def model(messages, info):
        if (arguments := next(attempts, None)) is None:
            return ModelResponse([TextPart(messages[-1].parts[0].content)])
        return ModelResponse(
            [ToolCallPart("call_tool", {"name": "double", "arguments": arguments})]
        )

    agent = Agent(FunctionModel(model), tools=tools(searchable(ToolRegistry([double]))))
    assert (await agent.run("Double 4.")).output == "8"
