"""Listing tools for a provider, a whole turn, and a stream.

aitools copies each schema that it lists, and its turn catches errors. The peers do neither here.

For partial arguments, each contender takes the same events and has the arguments so far after every
one. The peers only parse, as their SDKs do on each event. Theirs are up to date, and those of
aitools may lag by 4% until the call is complete.
"""

import importlib
import json
from collections.abc import Iterator
from typing import Any

from aitools import AIFunction, ToolRegistry
from aitools.providers import anthropic_messages
from benchmarks import workloads as w
from benchmarks.peers import FASTEST, async_twin, definer, needs_async, peer_call, peer_names
from benchmarks.timing import US, Row, Timer, Way
from tests.providers.wire import WIRES, in_sequence

_CALLS = [(f"call_{n}", "forecast", w.SMALL) for n in range(3)]

# The shortest loop that answers a response. A peer's call, on `text` or `parsed`, goes in CALL.
_TURNS_BY_HAND = {
    "openai_chat": """
messages = []
for call in response["choices"][0]["message"]["tool_calls"]:
    tool, text = tools[call["function"]["name"]], call["function"]["arguments"]
    messages.append({"role": "tool", "tool_call_id": call["id"], "content": CALL})
""",
    "openai_responses": """
messages = []
for item in response["output"]:
    if item["type"] == "function_call":
        tool, text, id = tools[item["name"]], item["arguments"], item["call_id"]
        messages.append({"type": "function_call_output", "call_id": id, "output": CALL})
""",
    "anthropic_messages": """
results = []
for block in response["content"]:
    if block["type"] == "tool_use":
        tool, parsed = tools[block["name"]], block["input"]
        results.append({"type": "tool_result", "tool_use_id": block["id"], "content": CALL})
messages = [{"role": "user", "content": results}]
""",
}


def _module(name: str) -> Any:
    return importlib.import_module(f"aitools.providers.{name}")


def _has(count: int, word: str) -> Any:
    return lambda output: str(output).count(word) == count


def _equals(expected: Any) -> Any:
    return lambda output: output == expected


def _listing(timer: Timer) -> Iterator[Row]:
    registry = ToolRegistry(AIFunction(w.forecast, name=f"t{n}") for n in range(100))
    peers: dict[str, dict[str, Way]] = {name: {} for name in WIRES}
    if "anthropic" in timer.peers:
        theirs = [definer("anthropic")(w.forecast)[0] for _ in range(100)]
        peers["anthropic_messages"]["anthropic"] = Way("[t.to_dict() for t in tools]", tools=theirs)
    if "openai-agents" in timer.peers:
        from agents.models.chatcmpl_converter import Converter as Chat
        from agents.models.openai_responses import Converter as Responses

        theirs = [definer("openai-agents")(w.forecast)[0] for _ in range(100)]
        names = {"tools": theirs, "Chat": Chat, "Responses": Responses}
        peers["openai_chat"]["openai-agents"] = Way(
            "[Chat.tool_to_openai(t) for t in tools]", **names
        )
        peers["openai_responses"]["openai-agents"] = Way(
            "Responses.convert_tools(tools, []).tools", **names
        )
    for name in WIRES:
        ours = Way("module.tools(registry)", module=_module(name), registry=registry)
        yield timer.compare(f"100 tools, {name}", {US: ours, **peers[name]}, _has(100, "'city':"))
    ours = Way(
        "module.tools(registry, True)", module=_module("anthropic_messages"), registry=registry
    )
    yield timer.compare("100 strict tools, anthropic_messages", {US: ours}, _has(100, "'city':"))


def _turn_by_hand(peer: str, provider: str, response: dict[str, Any]) -> Way:
    function = async_twin(w.forecast) if needs_async(peer) else w.forecast
    call = peer_call(peer, function, as_dict=provider == "anthropic_messages")
    tools = {"forecast": definer(peer)(function)[0]}
    loop = _TURNS_BY_HAND[provider].replace("CALL", call)
    return Way("messages", loop, response=response, tools=tools, **peer_names(peer))


def _turns(timer: Timer) -> Iterator[Row]:
    registry = ToolRegistry([w.forecast])
    turn = "module.messages(registry.dispatch(module.calls(response)))"
    for name, wire in WIRES.items():
        response = wire.response(_CALLS)
        ways = {US: Way(turn, module=_module(name), registry=registry, response=response)}
        if name in _TURNS_BY_HAND:
            peers = [peer for peer in timer.peers if peer in FASTEST]
            ways |= {peer: _turn_by_hand(peer, name, response) for peer in peers}
        yield timer.compare(f"a turn of 3 calls, {name}", ways, _has(3, "Oslo"))


def _streamed(module: Any, events: list[Any]) -> Any:
    stream = module.Stream()
    for event in events:
        stream.feed(event)
    return stream.calls()


def _watched(events: list[Any]) -> Any:
    stream = anthropic_messages.Stream()
    for event in events:
        for partial in stream.feed(event):
            arguments = partial.arguments
    return arguments


def _watched_with_jiter(events: list[Any]) -> Any:
    """As the Anthropic and OpenAI SDKs do it, but showing an unfinished string too."""
    from jiter import from_json

    text = b""
    for event in events:
        if event["type"] == "content_block_delta":
            text += event["delta"]["partial_json"].encode()
            arguments = from_json(text, partial_mode="trailing-strings")
    return arguments


def _watched_with_langchain(events: list[Any]) -> Any:
    """What `AIMessageChunk` does as chunks are added up, without the cost of the messages."""
    from langchain_core.utils.json import parse_partial_json

    text = ""
    for event in events:
        if event["type"] == "content_block_delta":
            text += event["delta"]["partial_json"]
            arguments = parse_partial_json(text)
    return arguments


def _partial_arguments(timer: Timer) -> Iterator[Row]:
    shapes = {
        "one string": lambda size: {"text": "print(x, [1, 2])\n" * (size // 18)},
        "small objects": lambda size: {"rows": [{"id": 1, "ok": True}] * (size // 23)},
    }
    for size in (10_000, 50_000, 1_000_000):
        # The peers take quadratic time, so they run only the sizes that they finish in a second.
        readers = {US: _watched}
        if "anthropic" in timer.peers and size <= 50_000:
            readers["jiter"] = _watched_with_jiter
        if "langchain-core" in timer.peers and size <= 10_000:
            readers["langchain-core"] = _watched_with_langchain
        for shape, make in shapes.items():
            label = f"partial arguments, {size // 1000:,} KB of {shape} in pieces of 20 bytes"
            if not timer.wants(label):
                continue
            arguments = make(size)
            text = json.dumps(arguments)
            pieces = [text[at : at + 20] for at in range(0, len(text), 20)]
            events = in_sequence("anthropic_messages", [("a", "f", pieces)])
            ways = {
                name: Way("read(events)", read=read, events=events)
                for name, read in readers.items()
            }
            yield timer.compare(label, ways, _equals(arguments))


def providers(timer: Timer) -> Iterator[Row]:
    """Providers"""
    yield from _listing(timer)
    yield from _turns(timer)
    for name, wire in WIRES.items():
        ours = Way(
            "streamed(module, events)",
            streamed=_streamed,
            module=_module(name),
            events=wire.events(_CALLS),
        )
        yield timer.compare(f"a stream of 3 calls, {name}", {US: ours}, _has(3, "Oslo"))
    yield from _partial_arguments(timer)
