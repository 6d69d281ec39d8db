"""Checked by mypy and pyright, never run. An ignore comment marks what must be an error."""

# pyright: reportUnnecessaryTypeIgnoreComment=true
from typing import Any, assert_type

import anthropic
import openai
from google import genai
from mypy_boto3_bedrock_runtime import BedrockRuntimeClient

from aitools import AIFunction, ToolRegistry, ToolResult, ai_function
from aitools.providers import (
    anthropic_messages,
    bedrock_converse,
    gemini,
    openai_chat,
    openai_responses,
)

tools = ToolRegistry(timeout=5)


@ai_function
def bare(city: str, days: int = 1) -> float:
    return 1.0


@ai_function(registry=tools, name="other")
async def with_options(city: str) -> list[int]:
    return []


class Desk:
    @ai_function
    def method(self, order: int) -> str:
        return ""

    @ai_function(read_only=True)
    async def later(self, order: int) -> bytes:
        return b""


async def signatures_hold() -> None:
    assert_type(bare("Oslo", days=2), float)
    assert_type(await with_options("Oslo"), list[int])
    assert_type(Desk().method(order=1), str)
    assert_type(Desk.method(Desk(), 1), str)
    assert_type(await Desk().later(1), bytes)
    assert_type(AIFunction(len)([]), int)
    assert_type(bare.json_schema, dict[str, Any])
    assert_type(tools.call("bare", "{}", services={int: 1}, context={"a": 1}), ToolResult)
    tools["bare"].invoke({"city": "Oslo"})
    bare(1)  # type: ignore
    Desk().method("one")  # type: ignore
    ToolRegistry(timeuot=1)  # type: ignore
    tools.call("bare", contxt={})  # type: ignore


def the_sdks_take_what_the_providers_give(
    gpt: openai.OpenAI, claude: anthropic.Anthropic, google: genai.Client, aws: BedrockRuntimeClient
) -> None:
    results: list[ToolResult] = []
    chat = gpt.chat.completions.create(
        model="m", messages=openai_chat.messages(results), tools=openai_chat.tools(tools)
    )
    response = gpt.responses.create(
        model="m", input=openai_responses.messages(results), tools=openai_responses.tools(tools)
    )
    message = claude.messages.create(
        model="m",
        max_tokens=1,
        messages=anthropic_messages.messages(results),
        tools=anthropic_messages.tools(tools),
    )
    content = google.models.generate_content(
        model="m", contents=gemini.messages(results), config={"tools": gemini.tools(tools)}
    )
    converse = aws.converse(
        modelId="m",
        messages=bedrock_converse.messages(results),
        toolConfig=bedrock_converse.tools(tools),
    )
    tools.dispatch(openai_chat.calls(chat) + openai_responses.calls(response))
    tools.dispatch(anthropic_messages.calls(message) + gemini.calls(content))
    tools.dispatch(bedrock_converse.calls(converse))
    for event in aws.converse_stream(modelId="m")["stream"]:
        bedrock_converse.Stream().feed(event)
