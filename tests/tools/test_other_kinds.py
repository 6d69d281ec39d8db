"""Tools that are not a Python signature, and toolsets, built on public names alone."""

import asyncio
import functools
import pickle
from typing import Annotated

import pytest

from aitools import (
    AIFunction,
    AIFunctionDeclaration,
    ArgumentError,
    CallOptions,
    CancellationToken,
    DataContent,
    DefinitionError,
    FromContext,
    Progress,
    ToolCall,
    ToolRegistry,
    WithArtifact,
)

SCHEMA = {"type": "object", "properties": {"user": {"type": "string"}}, "required": ["user"]}
GREET = AIFunctionDeclaration("greet", "Greet someone.", SCHEMA, {"type": "string"})


def greet(arguments: dict, user: Annotated[str, FromContext()]):
    return f"{user} greets {arguments['user']}"


def checked(arguments):
    if "user" not in arguments:
        raise ArgumentError("Send a user.")
    return {"user": arguments["user"].title()}


def test_a_declaration_and_a_runner_make_an_ordinary_tool():
    tool = AIFunction.from_declaration(GREET, greet, timeout=60)
    for copy in (tool, AIFunction(tool, timeout=5), pickle.loads(pickle.dumps(tool))):
        assert (copy.name, copy.description) == ("greet", "Greet someone.")
        assert (copy.json_schema, copy.return_json_schema) == (SCHEMA, {"type": "string"})
        assert copy.invoke('{"user": "bob"}', context={"user": "ann"}) == "ann greets bob"
    with pytest.raises(ArgumentError, match="one JSON object"):
        tool.invoke("[1]")


def test_its_arguments_are_checked_before_approval_and_shown_converted():
    tool = AIFunction.from_declaration(GREET, greet, convert=checked)
    registry = ToolRegistry([tool], requires_approval=True)
    assert registry.call("greet", {}).text == "Send a user."
    held = ToolCall.from_json(registry.call("greet", {"user": "bob"}).held_call.to_json())
    [result] = registry.dispatch([held], approve=lambda call: True, context={"user": "ann"})
    assert (held.arguments, result.text) == ({"user": "Bob"}, "ann greets Bob")


@pytest.mark.parametrize("runner", [lambda: 1, lambda arguments, n: 1, lambda **arguments: 1])
def test_a_runner_with_other_parameters_is_refused(runner):
    with pytest.raises(DefinitionError, match="first parameter"):
        AIFunction.from_declaration(GREET, runner)


def test_a_partial_of_such_a_tool_does_not_show_its_runner():
    with pytest.raises(DefinitionError, match="middleware"):
        AIFunction(functools.partial(AIFunction.from_declaration(GREET, greet)))


def behind_one_tool(registry, **options):
    """A toolset: it lists `call_tool` alone, and still runs the others by name."""

    async def call_tool(name: str, arguments: dict, call: ToolCall, options: CallOptions):
        [result] = await registry.adispatch([ToolCall(call.id, name, arguments)], **options)
        return result

    toolset = ToolRegistry([call_tool], **options)
    for tool in registry:
        toolset.add(tool, listed=False)
    return toolset


def chart(user: Annotated[str, FromContext()], progress: Progress, call: ToolCall):
    progress(1)
    return WithArtifact([f"{user} {call.id}", DataContent(b"png", "image/png")], "figure")


async def test_an_inner_call_gets_the_outer_calls_options_and_its_result_passes_through():
    toolset, reports = behind_one_tool(ToolRegistry([chart], requires_approval=True)), []
    call = ToolCall("7", "call_tool", {"name": "chart", "arguments": {}})
    [held] = await toolset.adispatch([call])
    assert (held.name, held.status, held.held_call.name) == ("call_tool", "needs_approval", "chart")
    [done] = await toolset.adispatch(
        [call],
        context={"user": "ann"},
        approve=lambda call: True,
        on_progress=lambda *report: reports.append(report),
    )
    assert (done.call_id, done.name, done.artifact) == ("7", "call_tool", "figure")
    assert (done.content[0].text, reports) == ("ann 7", [(1, None, None)])


async def test_the_outer_timeout_fires_the_inner_tools_token():
    stopped = asyncio.Event()
    loop = asyncio.get_running_loop()

    def crawl(token: CancellationToken):
        if token.wait(30):
            loop.call_soon_threadsafe(stopped.set)

    toolset = behind_one_tool(ToolRegistry([crawl]), timeout=0.2)
    result = await toolset.acall("call_tool", {"name": "crawl", "arguments": {}})
    await stopped.wait()
    assert result.status == "timed_out"


def test_an_unlisted_tool_runs_but_is_not_listed_counted_suggested_or_found():
    toolset = behind_one_tool(ToolRegistry([AIFunction(lambda: 1, name="hidden_one")]))
    for prefix, registry in [("", toolset), ("x_", toolset.prefixed("x_").filter(bool) | toolset)]:
        assert all("hidden" not in tool.name for tool in registry)
        assert registry.call(prefix + "hidden_one").value == 1
        assert "hidden_one" not in registry.call("hidden_ones").text.partition(".")[2]
        assert registry.search("hidden") == []
    assert len(toolset) == 1 and "hidden_one" in toolset


def order_through(registry):
    def order(n: int, options: CallOptions):
        return registry.call("pay", {"cents": n * 100}, **options)

    return order


PAYMENTS = ToolRegistry([AIFunction(lambda cents: cents, name="pay", requires_approval=True)])


async def test_a_sync_tools_inner_call_asks_the_approver_on_the_callers_loop():
    loop = asyncio.get_running_loop()

    async def approve(call):
        return asyncio.get_running_loop() is loop

    assert await AIFunction(order_through(PAYMENTS)).ainvoke({"n": 5}, approve=approve) == 500


def test_approving_a_held_call_approves_no_inner_call():
    registry = ToolRegistry([order_through(PAYMENTS)], requires_approval=True)
    [outer] = registry.dispatch([ToolCall("7", "order", {"n": 5})])
    [inner] = registry.dispatch([outer.held_call], approve=lambda call: True)
    assert inner.held_call == ToolCall("7", "pay", {"cents": 500})
    [done] = PAYMENTS.dispatch([inner.held_call], approve=lambda call: True)
    assert (done.call_id, done.value) == ("7", 500)
