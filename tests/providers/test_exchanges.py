"""Two turns through each official SDK, with what it really sent checked against its own types."""

import base64
import collections.abc
import json
import types
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

import anthropic
import boto3
import openai
import pydantic
import pytest
from google import genai
from typing_extensions import NotRequired, Required, is_typeddict

from aitools import DataContent, TextContent, ToolRegistry, UriContent
from aitools.providers import (
    anthropic_messages,
    bedrock_converse,
    gemini,
    openai_chat,
    openai_responses,
)
from tests.providers.server import provider_server
from tests.providers.turns import streamed as collected


def forecast(city: str, days: int = 1) -> dict:
    """Get the forecast."""
    return {"city": city, "days": days, "rain": None}


def files():
    media = ["image/png", "application/pdf", "audio/wav", "text/plain", "application/zip"]
    links = [UriContent("https://example.com/a", kind) for kind in media[:2]]
    return [TextContent("Files:"), *(DataContent(b"\xfb\xffraw", kind) for kind in media), *links]


TOOLS = ToolRegistry([forecast, files, lambda: ""])
CALLS = [
    ("a", "forecast", '{"city":"港","days":2}'),
    ("b", "forecast", "{}"),
    ("c", "files", ""),
    ("d", "lambda", "{}"),
]


def conforms(value, kind):
    """Whether JSON fits an SDK's parameter type, with no key that the type lacks."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Annotated, Required, NotRequired):
        return conforms(value, arguments[0])
    if origin in (Union, types.UnionType):
        return any(conforms(value, member) for member in arguments)
    if origin is Literal:
        return value in arguments
    if is_typeddict(kind):
        hints = get_type_hints(kind, include_extras=True)
        required = {key for key, hint in hints.items() if get_origin(hint) is Required}
        return (
            isinstance(value, dict)
            and required <= value.keys() <= hints.keys()
            and all(conforms(item, hints[key]) for key, item in value.items())
        )
    if origin in (list, collections.abc.Iterable, collections.abc.Sequence):
        return isinstance(value, list) and all(conforms(item, arguments[0]) for item in value)
    if kind in (str, bool, int, float, type(None)) or origin is dict:
        return isinstance(value, origin or kind)
    return kind in (object, Any)


def over_openai_chat(streamed, strict):
    api, history = openai.OpenAI().chat.completions, [{"role": "user", "content": "Hi"}]
    request = {"model": "m", "messages": history, "tools": openai_chat.tools(TOOLS, strict)}
    if streamed:
        calls = collected(openai_chat, api.create(**request, stream=True))
        history.append(
            {
                "role": "assistant",
                "tool_calls": [
                    {
                        "id": c.id,
                        "type": "function",
                        "function": {"name": c.name, "arguments": c.arguments or "{}"},
                    }
                    for c in calls
                ],
            }
        )
    else:
        calls = openai_chat.calls(reply := api.create(**request))
        history.append(reply.choices[0].message)
    history += openai_chat.messages(TOOLS.dispatch(calls))
    return openai_chat.calls(api.create(**request))


def over_openai_responses(streamed, strict):
    api, history = openai.OpenAI().responses, [{"role": "user", "content": "Hi"}]
    request = {"model": "m", "input": history, "tools": openai_responses.tools(TOOLS, strict)}
    if streamed:
        calls = collected(openai_responses, events := list(api.create(**request, stream=True)))
        reply = events[-1].response
    else:
        calls = openai_responses.calls(reply := api.create(**request))
    history += reply.output + openai_responses.messages(TOOLS.dispatch(calls))
    return openai_responses.calls(api.create(**request))


def over_anthropic_messages(streamed, strict):
    api, history = anthropic.Anthropic().messages, [{"role": "user", "content": "Hi"}]
    request = {
        "model": "m",
        "max_tokens": 9,
        "messages": history,
        "tools": anthropic_messages.tools(TOOLS, strict),
    }
    if streamed:
        with api.stream(**request) as events:
            calls, reply = collected(anthropic_messages, events), events.get_final_message()
    else:
        calls = anthropic_messages.calls(reply := api.create(**request))
    history.append({"role": "assistant", "content": reply.content})
    history += anthropic_messages.messages(TOOLS.dispatch(calls))
    return anthropic_messages.calls(api.create(**request))


def over_gemini(streamed, strict):
    client, history = genai.Client(), [{"role": "user", "parts": [{"text": "Hi"}]}]
    request = {"model": "m", "contents": history, "config": {"tools": gemini.tools(TOOLS, strict)}}
    if streamed:
        calls = collected(gemini, replies := list(client.models.generate_content_stream(**request)))
    else:
        replies = [client.models.generate_content(**request)]
        calls = gemini.calls(replies[0])
    history.append({"role": "model", "parts": [part for reply in replies for part in reply.parts]})
    history += gemini.messages(TOOLS.dispatch(calls))
    return gemini.calls(client.models.generate_content(**request))


def over_bedrock_converse(streamed, strict):
    client, history = (
        boto3.Session().client("bedrock-runtime"),
        [{"role": "user", "content": [{"text": "Hi"}]}],
    )
    request = {
        "modelId": "m",
        "messages": history,
        "toolConfig": bedrock_converse.tools(TOOLS, strict),
    }
    if streamed:
        calls = collected(bedrock_converse, client.converse_stream(**request)["stream"])
        uses = [
            {"toolUseId": c.id, "name": c.name, "input": json.loads(c.arguments or "{}")}
            for c in calls
        ]
        history.append({"role": "assistant", "content": [{"toolUse": use} for use in uses]})
    else:
        calls = bedrock_converse.calls(reply := client.converse(**request))
        history.append(reply["output"]["message"])
    history += bedrock_converse.messages(TOOLS.dispatch(calls))
    return bedrock_converse.calls(client.converse(**request))


@pytest.fixture(params=[(False, False), (True, True)], ids=["plain", "streamed-strict"])
def second_request(request, monkeypatch):
    def exchange(over):
        with provider_server(CALLS) as (environment, requests):
            for name, value in environment.items():
                monkeypatch.setenv(name, value)
            assert over(*request.param) == []
        text = json.dumps(requests[1])
        # Encoded once, in one alphabet or the other; and what cannot be sent is named.
        assert any(
            encode(b"\xfb\xffraw").decode() in text
            for encode in (base64.b64encode, base64.urlsafe_b64encode)
        )
        assert "application/zip" in text and "city: missing" in text
        return requests[1]

    return exchange


FORECAST = '{"city":"港","days":2,"rain":null}'


def test_openai_chat(second_request):
    sent = second_request(over_openai_chat)
    assert conforms(
        sent, openai.types.chat.completion_create_params.CompletionCreateParamsNonStreaming
    )
    answers = sent["messages"][2:]
    assert [message["role"] for message in answers] == ["tool"] * 4 + ["user"]
    assert (answers[0]["content"], answers[3]["content"]) == (FORECAST, '""')
    assert [part["type"] for part in answers[4]["content"]] == [
        "text",
        "image_url",
        "file",
        "input_audio",
        "image_url",
    ]


def test_openai_responses(second_request):
    sent = second_request(over_openai_responses)
    assert conforms(
        sent, openai.types.responses.response_create_params.ResponseCreateParamsNonStreaming
    )
    answers = sent["input"][-4:]
    assert [item["call_id"] for item in answers] == list("abcd")
    assert answers[0]["output"] == FORECAST and len(answers[2]["output"]) == 8
    assert all("strict" in tool for tool in sent["tools"])


def test_anthropic_messages(second_request):
    sent = second_request(over_anthropic_messages)
    assert conforms(sent["tools"], list[anthropic.types.ToolParam])
    answers = sent["messages"][-1]["content"]
    assert conforms(answers, list[anthropic.types.ToolResultBlockParam])
    assert [block.get("is_error", False) for block in answers] == [False, True, False, False]
    assert answers[0]["content"] == FORECAST
    assert [part["type"] for part in answers[2]["content"]] == [
        "text",
        "image",
        "document",
        "text",
        "document",
        "text",
        "image",
        "document",
    ]


def test_gemini(second_request):
    sent = second_request(over_gemini)
    pydantic.TypeAdapter(list[genai.types.Tool]).validate_python(sent["tools"])
    content = genai.types.Content.model_validate_json(json.dumps(sent["contents"][-1]))
    answers = [part.function_response for part in content.parts]
    assert [answer.id for answer in answers] == list("abcd")
    assert (
        answers[0].response == {"output": json.loads(FORECAST)} and "error" in answers[1].response
    )
    assert [part.inline_data.data for part in answers[2].parts] == [b"\xfb\xffraw"] * 3
    assert "thoughtSignature" in sent["contents"][1]["parts"][0]


def test_bedrock_converse(second_request):
    # botocore has already checked the request against its service model.
    answers = [
        block["toolResult"]
        for block in second_request(over_bedrock_converse)["messages"][-1]["content"]
    ]
    assert [answer.get("status") for answer in answers] == [None, "error", None, None]
    assert answers[0]["content"] == [{"text": FORECAST}]
    assert [next(iter(part)) for part in answers[2]["content"]][:5] == [
        "text",
        "image",
        "document",
        "text",
        "document",
    ]


def test_the_type_check_can_fail():
    block = {"type": "tool_result", "tool_use_id": "a", "content": [{"type": "text", "text": "a"}]}
    assert conforms(block, anthropic.types.ToolResultBlockParam)
    for wrong in ({"other": 1}, {"content": [{"type": "audio"}]}, {"tool_use_id": None}):
        assert not conforms(block | wrong, anthropic.types.ToolResultBlockParam)
