"""Listing tools for a provider, a whole turn, and search."""

import copy
import importlib
from collections.abc import Iterator
from functools import wraps
from typing import Any

from aitools import AIFunction, ToolRegistry
from benchmarks import workloads as w
from benchmarks.peers import definer, pydantic_names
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
    if "anthropic" in timer.peers:
        theirs = [definer("anthropic")(w.forecast)[0] for _ in range(100)]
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
    if "openai-agents" in timer.peers:
        from agents.models.chatcmpl_converter import Converter as Chat
        from agents.models.openai_responses import Converter as Responses

        theirs = [definer("openai-agents")(w.forecast)[0] for _ in range(100)]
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


def _anthropic_turns(response: dict[str, Any]) -> tuple[Any, Way, Way]:
    """The SDK's message, its tool runner's answer to that, and the shortest loop by hand."""
    from anthropic import Anthropic, beta_tool
    from anthropic.types.beta import BetaMessage

    message = BetaMessage.model_validate(response)
    tool = definer("anthropic")(w.forecast)[0]
    client = Anthropic(api_key="dummy", base_url="http://127.0.0.1:9")  # which sends nothing
    to_json = pydantic_names()["to_json"]
    # The runner sends only text.
    as_text = wraps(w.forecast)(lambda **keywords: to_json(w.forecast(**keywords)).decode())
    runner = client.beta.messages.tool_runner(
        model="m", max_tokens=1, messages=[], tools=[beta_tool(as_text)]
    )
    runner._last_message = message
    by_hand = """[{"role": "user", "content": [
        {"type": "tool_result", "tool_use_id": b.id,
         "content": to_json(tools[b.name].call(b.input)).decode()}
        for b in message.content if b.type == "tool_use"]}]"""
    return (
        message,
        # The public method less its cache.
        Way("runner._generate_tool_call_response()", runner=runner),
        Way(by_hand, message=message, tools={"forecast": tool}, **pydantic_names()),
    )


def _langchain_turn(response: dict[str, Any]) -> Way:
    from langchain_core.output_parsers.openai_tools import parse_tool_calls

    turn = """[tools[c["name"]].invoke(c | {"type": "tool_call"}).content
        for c in parse(response["choices"][0]["message"]["tool_calls"])]"""
    tools = {"forecast": definer("langchain-core")(w.forecast)[0]}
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
        response, ways, by_hand = wire.response(_CALLS), {}, None
        if name == "anthropic_messages" and "anthropic" in timer.peers:
            response, ways["anthropic"], by_hand = _anthropic_turns(response)
        if name == "openai_chat" and "langchain-core" in timer.peers:
            ways["langchain-core"] = _langchain_turn(response)
        turn = "module.messages(registry.dispatch(module.calls(response)))"
        ours = Way(turn, module=_module(name), registry=registry, response=response)
        yield timer.compare(f"a turn of 3 calls, {name}", {US: ours, **ways}, _has(3, "Oslo"))
        if by_hand:
            ways = {US: ours, "anthropic": by_hand}
            yield timer.compare(
                "the same, peer by hand without error handling", ways, _has(3, "Oslo")
            )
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
