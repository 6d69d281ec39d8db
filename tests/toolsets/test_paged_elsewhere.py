"""`paged` through each provider, over MCP and in the bridges."""

import json

import httpx
import pytest
from agents import Runner, RunState
from mcp import Client
from pydantic_ai import DeferredToolResults

from aitools import AIFunction, ToolCall, ToolRegistry, openapi
from aitools._cli.check import check, provider
from aitools._core.listing_options import PROVIDERS
from aitools.integrations import langchain
from aitools.mcp import create_server, remote_tools
from aitools.toolsets import paged
from tests.integrations import test_openai_agents, test_pydantic_ai
from tests.toolsets.pages import rebuilt

NUMBERS = list(range(5000))


def numbers() -> list[int]:
    """List the numbers."""
    return NUMBERS


def make_tools(**options):
    return paged(ToolRegistry([AIFunction(numbers, **options)]), 1000)


def the_end(page_text):
    assert len(page_text) <= 1000
    return {"handle": json.loads(page_text)["handle"], "offset": -2}


@pytest.mark.parametrize("name", PROVIDERS)
def test_a_provider_lists_read_result_and_is_sent_only_the_page(name):
    tools, module = make_tools(), provider(name)
    assert "read_result" in json.dumps(module.tools(tools))
    results = tools.dispatch([ToolCall("1", "numbers", "{}")])
    sent = json.dumps(module.messages(results), separators=(",", ":"))
    assert the_end(results[0].text)["handle"] in sent and len(sent) < 1300


def test_check_finds_nothing_wrong_with_read_result():
    assert not check(list(make_tools()), PROVIDERS).findings


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_mcp(mode):
    # The client checks the structured content against the output schema.
    async with Client(create_server(make_tools()), mode=mode) as client:
        listed = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert listed["numbers"].output_schema and listed["read_result"].output_schema is None
        assert listed["read_result"].annotations.read_only_hint
        first = await client.call_tool("numbers")
        text = first.content[0].text
        assert first.structured_content == {"unvalidated_result": json.loads(text)}
        last = await client.call_tool("read_result", the_end(text))
        assert json.loads(last.content[0].text)["value"] == NUMBERS[-2:]
        remote = await remote_tools(client)
        assert (await remote.acall("numbers")).value["omitted"][0]["total"] == 5000


async def test_another_servers_tools_can_be_paged():
    async with Client(create_server([numbers])) as client:
        tools = paged(await remote_tools(client), 1000)
        assert rebuilt(tools, await tools.acall("numbers"), 1000) == NUMBERS


def test_an_openapi_reply_of_five_megabytes_under_default_options():
    rows = [{"id": n, "title": "x" * 80} for n in range(50_000)]
    operation = {"operationId": "rows", "responses": {"200": {"description": "The rows."}}}
    document = {"openapi": "3.1.0", "paths": {"/rows": {"get": operation}}}
    transport = httpx.MockTransport(lambda request: httpx.Response(200, json=rows))
    with httpx.Client(base_url="http://127.0.0.1", transport=transport) as client:
        tools = paged(openapi.tools(document, client))
        assert rebuilt(tools, tools.call("rows"), 20_000) == rows


async def test_pydantic_ai_with_approval():
    tools = make_tools(requires_approval=True)
    agent = test_pydantic_ai.agent_that_calls(tools, ("numbers", "{}"))
    paused = await agent.run("Hi")
    # Without the held call, the bridge runs it only if no middleware can change its arguments.
    answers = DeferredToolResults(approvals={"0": True})
    run = await agent.run(message_history=paused.all_messages(), deferred_tool_results=answers)
    arguments = json.dumps(the_end(run.all_messages()[2].parts[0].content))
    run = await test_pydantic_ai.agent_that_calls(tools, ("read_result", arguments)).run("Hi")
    assert json.loads(run.all_messages()[2].parts[0].content)["value"] == NUMBERS[-2:]


async def test_openai_agents_with_approval():
    tools = make_tools(requires_approval=True)
    agent = test_openai_agents.agent_that_calls(tools, ("numbers", "{}"))
    state = await RunState.from_json(agent, (await Runner.run(agent, "Hi")).to_state().to_json())
    state.approve(state.get_interruptions()[0])
    [page] = test_openai_agents.outputs(await Runner.run(agent, state))
    agent = test_openai_agents.agent_that_calls(tools, ("read_result", json.dumps(the_end(page))))
    [last] = test_openai_agents.outputs(await Runner.run(agent, "Hi"))
    assert json.loads(last)["value"] == NUMBERS[-2:]


def test_langchain():
    def message(tool, arguments):
        return tool.invoke({"type": "tool_call", "name": tool.name, "args": arguments, "id": "1"})

    bridged, read_result = langchain.tools(make_tools())
    last = message(read_result, the_end(message(bridged, {}).content))
    assert json.loads(last.content)["value"] == NUMBERS[-2:] and last.artifact is None
