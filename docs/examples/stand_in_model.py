"""The model for the examples: the real OpenAI client, with a script where the network would be.

To use a real model, name it in EXAMPLE_MODEL. The client then reads its usual settings:

    EXAMPLE_MODEL=gpt-5 OPENAI_API_KEY=...
    EXAMPLE_MODEL=qwen3 OPENAI_API_KEY=none OPENAI_BASE_URL=http://127.0.0.1:8080/v1
"""

import json
import os
import uuid
from collections.abc import Callable, Iterator
from typing import Any

import httpx2
from openai import AsyncOpenAI

REAL_MODEL = os.environ.get("EXAMPLE_MODEL")
MODEL = REAL_MODEL or "stand-in"

History = list[dict[str, Any]]
Reply = str | list[tuple[str, dict[str, Any]]]  # text, or calls as (name, arguments)


def connect(script: Callable[[History], Reply]) -> AsyncOpenAI:
    """A client whose replies come from `script`, unless a real model was named."""
    if REAL_MODEL:
        return AsyncOpenAI()

    def respond(request: httpx2.Request) -> httpx2.Response:
        body = json.loads(request.content)
        check(body["messages"])
        message = as_message(script(body["messages"]))
        reason = "tool_calls" if "tool_calls" in message else "stop"
        if not body.get("stream"):
            whole = envelope("chat.completion", message=message, finish_reason=reason)
            return httpx2.Response(200, json=whole)
        chunks = [envelope("chat.completion.chunk", delta=delta) for delta in deltas(message)]
        chunks.append(envelope("chat.completion.chunk", delta={}, finish_reason=reason))
        text = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n\n"
        return httpx2.Response(200, text=text, headers={"content-type": "text/event-stream"})

    http = httpx2.AsyncClient(transport=httpx2.MockTransport(respond))
    return AsyncOpenAI(
        api_key="none", base_url="http://127.0.0.1/v1", http_client=http, max_retries=0
    )


def check(history: History) -> None:
    """Insist, as the real API does, that each call is followed by exactly one result."""
    unanswered: set[str] = set()
    for message in [*history, {"role": "assistant"}]:
        if message["role"] == "tool":
            unanswered.remove(message["tool_call_id"])
        elif unanswered:
            raise ValueError(f"These calls have no result: {unanswered}")
        else:
            unanswered = {call["id"] for call in message.get("tool_calls") or []}


def as_message(reply: Reply) -> dict[str, Any]:
    if isinstance(reply, str):
        return {"role": "assistant", "content": reply}
    calls = [
        {
            "id": f"call_{uuid.uuid4().hex[:8]}",
            "type": "function",
            "function": {"name": name, "arguments": json.dumps(arguments)},
        }
        for name, arguments in reply
    ]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def deltas(message: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield {"role": "assistant"}
    for piece in pieces(message["content"] or "", 48):
        yield {"content": piece}
    for index, call in enumerate(message.get("tool_calls", [])):
        function = call["function"]
        yield {"tool_calls": [{**call, "index": index, "function": {**function, "arguments": ""}}]}
        for piece in pieces(function["arguments"], 16):
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}


def pieces(text: str, size: int) -> list[str]:
    return [text[start : start + size] for start in range(0, len(text), size)]


def envelope(kind: str, **choice: Any) -> dict[str, Any]:
    choices = [{"index": 0, **choice}]
    return {"id": "reply", "object": kind, "created": 0, "model": MODEL, "choices": choices}
