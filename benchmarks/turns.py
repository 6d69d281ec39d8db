"""Listing tools for a provider, a whole turn, and search."""

import copy
import importlib
from collections.abc import Iterator
from typing import Any

from aitools import AIFunction, ToolRegistry
from benchmarks import workloads as w
from benchmarks.peers import MISSING, definers, pydantic_names
from benchmarks.timing import US, Row, Timer, Way
from tests.providers.wire import WIRES

_CALLS = [(f"call_{n}", "forecast", w.SMALL) for n in range(3)]


def _module(name: str) -> Any:
    return importlib.import_module(f"aitools.providers.{name}")


def _has(count: int, word: str) -> Any:
    return lambda output: str(output).count(word) == count


def _listing(timer: Timer) -> Iterator[Row]:
    registry = ToolRegistry(AIFunction(w.forecast, name=f"t{n}") for n in range(100))
    peers: dict[str, dict[str, Way]] = {name: {} for name in WIRES}
    if "anthropic" not in MISSING:
        theirs = [definers()["anthropic"](w.forecast)[0] for _ in range(100)]
        peers["anthropic_messages"]["anthropic"] = Way(
            "deepcopy([t.to_dict() for t in tools])", tools=theirs, deepcopy=copy.deepcopy
        )
        shared = {
            US: Way(
                "module.tools(registry)", module=_module("anthropic_messages"), registry=registry
            ),
            "anthropic": Way("[t.to_dict() for t in tools]", tools=theirs),
        }
        yield timer.compare("100 tools, peer shares its schemas", shared, _has(100, "'city':"))
    if "openai-agents" not in MISSING:
        from agents.models.chatcmpl_converter import Converter as Chat
        from agents.models.openai_responses import Converter as Responses

        theirs = [definers()["openai-agents"](w.forecast)[0] for _ in range(100)]
        names = {"tools": theirs, "deepcopy": copy.deepcopy, "Chat": Chat, "Responses": Responses}
        peers["openai_chat"]["openai-agents"] = Way(
            "deepcopy([Chat.tool_to_openai(t) for t in tools])", **names
        )
        peers["openai_responses"]["openai-agents"] = Way(
            "deepcopy(Responses.convert_tools(tools, []).tools)", **names
        )
    for name in WIRES:
        ours = Way("module.tools(registry)", module=_module(name), registry=registry)
        yield timer.compare(f"100 tools, {name}", {US: ours, **peers[name]}, _has(100, "'city':"))
    ours = Way(
        "module.tools(registry, True)", module=_module("anthropic_messages"), registry=registry
    )
    yield timer.compare("100 strict tools, anthropic_messages", {US: ours}, _has(100, "'city':"))


def _anthropic_turn(response: dict[str, Any]) -> tuple[Any, Way]:
    from anthropic.types import Message

    # The loop of the SDK's tool runner, less its tracing and its bookkeeping.
    message = Message.model_validate(response)
    turn = """[{"role": "user", "content": [
        {"type": "tool_result", "tool_use_id": b.id, "content": to_json(tools[b.name].call(b.input)).decode()}
        for b in message.content if b.type == "tool_use"]}]"""  # noqa: E501
    tools = {"forecast": definers()["anthropic"](w.forecast)[0]}
    return message, Way(turn, message=message, tools=tools, **pydantic_names())


def _langchain_turn(response: dict[str, Any]) -> Way:
    from langchain_core.output_parsers.openai_tools import parse_tool_calls

    turn = """[tools[c["name"]].invoke(c | {"type": "tool_call"}).content
        for c in parse(response["choices"][0]["message"]["tool_calls"])]"""
    tools = {"forecast": definers()["langchain-core"](w.forecast)[0]}
    return Way(turn, response=response, tools=tools, parse=parse_tool_calls)


def _streamed(module: Any, events: list[Any]) -> Any:
    stream = module.Stream()
    for event in events:
        stream.feed(event)
    return stream.calls()


def providers(timer: Timer) -> Iterator[Row]:
    """Providers, and search"""
    yield from _listing(timer)
    registry = ToolRegistry([w.forecast])
    for name, wire in WIRES.items():
        response, ways = wire.response(_CALLS), {}
        if name == "anthropic_messages" and "anthropic" not in MISSING:
            response, ways["anthropic"] = _anthropic_turn(response)
        if name == "openai_chat" and "langchain-core" not in MISSING:
            ways["langchain-core"] = _langchain_turn(response)
        turn = "module.messages(registry.dispatch(module.calls(response)))"
        ours = Way(turn, module=_module(name), registry=registry, response=response)
        yield timer.compare(f"a turn of 3 calls, {name}", {US: ours, **ways}, _has(3, "Oslo"))
    for name, wire in WIRES.items():
        ours = Way(
            "streamed(module, events)",
            streamed=_streamed,
            module=_module(name),
            events=wire.events(_CALLS),
        )
        yield timer.compare(f"a stream of 3 calls, {name}", {US: ours}, _has(3, "Oslo"))
    words = ["weather", "invoice", "ticket", "flight", "stock", "email", "map"]
    catalogue = ToolRegistry(
        AIFunction(w.forecast, name=f"t{n}", description=f"Look up a {words[n % 7]} by code{n}.")
        for n in range(1000)
    )
    search = Way("catalogue.search('the invoice for code8')", catalogue=catalogue)
    yield timer.compare("search 1,000 tools", {US: search}, lambda found: found[0].name == "t8")
