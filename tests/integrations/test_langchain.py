import asyncio

import pytest
from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.checkpoint.memory import InMemorySaver

from aitools.integrations.langchain import tools
from tests.integrations.desk import make_tools

CONFIG = {"configurable": {"thread_id": "1", "user": "ann"}}
START = {"messages": [("user", "Hi")]}


class Scripted(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


@pytest.fixture(params=["sync", "async"])
def agent_that_calls(request):
    def make(registry, *calls, **options):
        turn = [
            {"name": name, "args": args, "id": str(at)} for at, (name, args) in enumerate(calls)
        ]
        model = Scripted(messages=iter([AIMessage("", tool_calls=turn), AIMessage("Done.")]))
        bridged = tools(registry, context=lambda config: config["configurable"], **options)
        agent = create_agent(model, bridged, checkpointer=InMemorySaver())
        if request.param == "sync":
            return lambda given: agent.invoke(given, CONFIG)
        return lambda given: asyncio.run(agent.ainvoke(given, CONFIG))

    return make


def test_the_model_is_shown_the_schema():
    registry = make_tools()[0]
    shown = convert_to_openai_tool(tools(registry)[0])["function"]
    assert shown["parameters"]["properties"] == registry["quote"].json_schema["properties"]


def test_conversion_injection_errors_and_content(agent_that_calls):
    registry, refunds = make_tools()
    run = agent_that_calls(
        registry,
        ("quote", {"amount": "1.10", "config": "5", "self": None}),
        ("broken", {}),
        ("chart", {}),
        ("refund", {"amount": 50}),
    )
    good, broken, chart, held = run(START)["messages"][2:6]
    assert good.content == '{"amount":"1.10","user":"ann","sum":10}'
    assert broken.status == "error" and "s3cret" not in broken.content
    assert [block["type"] for block in chart.content] == ["text", "image"]
    assert "approval" in held.content and not refunds


@pytest.mark.parametrize("answer", [True, False])
def test_an_approve_callback_decides(agent_that_calls, answer):
    registry, refunds = make_tools()
    agent_that_calls(registry, ("refund", {"amount": "50"}), approve=lambda call: answer)(START)
    assert refunds == [50] * answer
