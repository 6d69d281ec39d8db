"""One call through each way in: the providers' SDKs, two MCP servers and the three frameworks.

A driver takes a `Turn`, has its model make the call, and gives the text that the model reads.
"""

import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import agents
import anthropic
import boto3
import fastmcp
import openai
import pydantic_ai
from agents.testing import ScriptedModel, assistant_message, function_call
from google import genai
from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt
from mcp import Client, MCPError, types
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from aitools import ToolCall, ToolRegistry
from aitools.integrations import langchain as langchain_bridge
from aitools.integrations import openai_agents as openai_agents_bridge
from aitools.integrations import pydantic_ai as pydantic_ai_bridge
from aitools.mcp import create_server
from aitools.mcp.fastmcp import provider
from aitools.providers import (
    anthropic_messages,
    bedrock_converse,
    gemini,
    openai_chat,
    openai_responses,
)


@dataclass
class Turn:
    """A model's call, and the person who is asked about it.

    Attributes:
        options: The `context`, and any `ledger`.
        asked: The name of each call that the person saw.
        listed: The definitions that the model was sent, as text.
    """

    tools: ToolRegistry
    name: str
    arguments: dict
    options: dict[str, Any]
    agrees: bool
    asked: list[str] = field(default_factory=list)
    listed: str = ""

    def ask(self, name):
        self.asked.append(name)
        return self.agrees


class Providers:
    """The official SDKs, with the environment pointing them at the loopback server."""

    def __init__(self, calls, requests):
        self._calls, self._requests = calls, requests

    @cached_property
    def _openai(self):
        return openai.OpenAI()

    @cached_property
    def _anthropic(self):
        return anthropic.Anthropic()

    @cached_property
    def _genai(self):
        return genai.Client()

    @cached_property
    def _bedrock(self):
        return boto3.Session().client("bedrock-runtime")

    async def _exchange(self, turn, module, send, history, said, *, is_async):
        """Two requests. Gives the second as the server got it."""

        async def dispatch(call, **more):
            if is_async:
                return await turn.tools.adispatch([call], **turn.options, **more)
            return turn.tools.dispatch([call], **turn.options, **more)

        self._calls[:] = [("call_1", turn.name, json.dumps(turn.arguments))]
        definitions = module.tools(turn.tools.visible_to(turn.options["context"]))
        reply = send(history, definitions)
        turn.listed = json.dumps(self._requests.pop())
        [result] = await dispatch(*module.calls(reply))
        while result.held_call is not None:
            stored = ToolCall.from_json(result.held_call.to_json())
            [result] = await dispatch(stored, approve=lambda call: turn.ask(call.name))
        assert (result.call_id, result.name) == ("call_1", turn.name)
        send([*history, *said(reply), *module.messages([result])], definitions)
        return self._requests.pop()

    async def openai_chat(self, turn):
        def send(history, tools):
            return self._openai.chat.completions.create(model="m", messages=history, tools=tools)

        def said(reply):
            return [reply.choices[0].message]

        sent = await self._exchange(turn, openai_chat, send, [_HI], said, is_async=False)
        return sent["messages"][-1]["content"]

    async def openai_responses(self, turn):
        def send(history, tools):
            return self._openai.responses.create(model="m", input=history, tools=tools)

        def said(reply):
            return reply.output

        sent = await self._exchange(turn, openai_responses, send, [_HI], said, is_async=True)
        return sent["input"][-1]["output"]

    async def anthropic_messages(self, turn):
        def send(history, tools):
            api = self._anthropic.messages
            return api.create(model="m", max_tokens=9, messages=history, tools=tools)

        def said(reply):
            return [{"role": "assistant", "content": reply.content}]

        sent = await self._exchange(turn, anthropic_messages, send, [_HI], said, is_async=False)
        return sent["messages"][-1]["content"][0]["content"]

    async def gemini(self, turn):
        def send(history, tools):
            api = self._genai.models
            return api.generate_content(model="m", contents=history, config={"tools": tools})

        def said(reply):
            return [reply.candidates[0].content]

        history = [{"role": "user", "parts": [{"text": "Hi"}]}]
        sent = await self._exchange(turn, gemini, send, history, said, is_async=True)
        return _text(*sent["contents"][-1]["parts"][0]["functionResponse"]["response"].values())

    async def bedrock_converse(self, turn):
        def send(history, tools):
            return self._bedrock.converse(modelId="m", messages=history, toolConfig=tools)

        def said(reply):
            return [reply["output"]["message"]]

        history = [{"role": "user", "content": [{"text": "Hi"}]}]
        sent = await self._exchange(turn, bedrock_converse, send, history, said, is_async=False)
        return _text(*sent["messages"][-1]["content"][0]["toolResult"]["content"][0].values())


_HI = {"role": "user", "content": "Hi"}


def _text(value):
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))


async def over_mcp(turn):
    async def elicit(context, params):
        agrees = turn.ask(params.message.removeprefix("Run the tool ").split()[0])
        return types.ElicitResult(action="accept" if agrees else "decline")

    server = create_server(turn.tools, **turn.options)
    async with Client(server, elicitation_callback=elicit) as client:
        turn.listed = (await client.list_tools()).model_dump_json()
        try:
            meta = {"aitools/call_id": "call_1"}
            return (await client.call_tool(turn.name, turn.arguments, meta=meta)).content[0].text
        except MCPError as error:
            return error.message


async def over_fastmcp(turn):
    async def elicit(message, response_type, params, context):
        agrees = turn.ask(message.removeprefix("Run the tool ").split()[0])
        return fastmcp.client.elicitation.ElicitResult(action="accept" if agrees else "decline")

    server = fastmcp.FastMCP(providers=[provider(turn.tools, **turn.options)])
    async with fastmcp.Client(server, elicitation_handler=elicit) as client:
        turn.listed = (await client.list_tools_mcp()).model_dump_json()
        meta = {"aitools/call_id": "call_1"}
        result = await client.call_tool(turn.name, turn.arguments, meta=meta, raise_on_error=False)
        return result.content[0].text


async def over_pydantic_ai(turn):
    def model(messages, info):
        turn.listed = repr(info.function_tools)
        if len(messages) == 1:
            return ModelResponse([ToolCallPart(turn.name, json.dumps(turn.arguments), "call_1")])
        return ModelResponse([TextPart(_text(messages[-1].parts[0].content))])

    agent = pydantic_ai.Agent(
        FunctionModel(model),
        tools=pydantic_ai_bridge.tools(turn.tools, **turn.options),
        output_type=[str, pydantic_ai.DeferredToolRequests],
    )
    run = await agent.run("Hi")
    while not isinstance(run.output, str):
        metadata = run.output.metadata
        approvals = {"call_1": turn.ask(metadata["call_1"]["name"])}
        answers = pydantic_ai.DeferredToolResults(approvals=approvals, metadata=metadata)
        run = await agent.run(message_history=run.all_messages(), deferred_tool_results=answers)
    return run.output


async def over_openai_agents(turn):
    """It cannot pause inside a call, so it is given `approve`."""
    call = function_call(turn.name, json.dumps(turn.arguments), call_id="call_1")
    tools = openai_agents_bridge.tools(
        turn.tools, approve=lambda held: turn.ask(held.name), **turn.options
    )
    model = ScriptedModel([[call], [assistant_message("Done.")]])
    agent = agents.Agent("shop", model=model, tools=tools)
    enabled = await agent.get_all_tools(agents.RunContextWrapper(None))
    turn.listed = repr([(tool.name, tool.description, tool.params_json_schema) for tool in enabled])
    try:
        run = await agents.Runner.run(agent, "Hi")
    except agents.ModelBehaviorError as error:  # its way with a tool that it does not list
        return error.message
    return next(item["output"] for item in run.to_input_list() if "output" in item)


async def over_langchain(turn):
    class Model(GenericFakeChatModel):
        def bind_tools(self, tools, **options):
            turn.listed = repr([(tool.name, tool.description, tool.args) for tool in tools])
            return self

    call = {"name": turn.name, "args": turn.arguments, "id": "call_1"}
    agent = create_agent(
        Model(messages=iter([AIMessage("", tool_calls=[call]), AIMessage("Done.")])),
        langchain_bridge.tools(
            turn.tools, approve=lambda held: interrupt(held.name), **turn.options
        ),
        checkpointer=InMemorySaver(),
    )
    config = {"configurable": {"thread_id": "1"}}
    state = await agent.ainvoke({"messages": [("user", "Hi")]}, config)
    while "__interrupt__" in state:
        answer = turn.ask(state["__interrupt__"][0].value) or "No."
        state = await agent.ainvoke(Command(resume=answer), config)
    return state["messages"][2].content


PROVIDERS = ["openai_chat", "openai_responses", "anthropic_messages", "gemini", "bedrock_converse"]
HOSTS = {
    "mcp": over_mcp,
    "fastmcp": over_fastmcp,
    "pydantic_ai": over_pydantic_ai,
    "openai_agents": over_openai_agents,
    "langchain": over_langchain,
}
