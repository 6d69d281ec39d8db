"""What each feature costs, through each way in.

One tool gives back the items that it is sent: one, or 1,000 in 57 kB. The row "plain" is that tool
with no feature. A bridge's tool is called as its framework calls it, but without an agent's loop.
"MCP server" includes the official client, in memory. For a large result, most of that time is the
client's own check against the tool's output schema, which only the typed tools have.
"""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from aitools import AIFunction, Ledger, ToolCall, ToolRegistry
from aitools.providers import openai_chat
from aitools.stores import MemoryStore
from aitools.toolsets import paged, scripted, searchable
from benchmarks.processes import ROOT, mcp_clients
from benchmarks.timing import Row, Timer, Way
from benchmarks.workloads import Item

_SIZES = {"1 item": 1, "1,000 items": 1000}
_CALL = "ToolCall(next(ids), name, text)"
_RESPONSE = """
call = {"id": next(ids), "type": "function", "function": {"name": name, "arguments": text}}
response = {"choices": [{"message": {"tool_calls": [call]}}]}
"""
_IDS = map("call_{}".format, count())  # a ledger would replay a call whose id it has seen


def order(items: list[Item]) -> list[Item]:
    """Place an order."""
    return items


async def aorder(items: list[Item]) -> list[Item]:
    return items


async def _ahandler(arguments: dict[str, Any]) -> Any:
    return arguments["items"]


def _registry(**options: Any) -> ToolRegistry:
    return ToolRegistry([AIFunction(order, async_variant=aorder, **options)])


SERVED = _registry(exclude_result_schema=True)


@dataclass
class Use:
    """A registry that has a feature, and a call to it."""

    registry: ToolRegistry
    arguments: dict[str, Any]
    name: str = "order"
    options: dict[str, Any] = field(default_factory=dict)
    expected: str = "A-0"


def _from_schema(arguments: dict[str, Any]) -> Use:
    schema = SERVED["order"].json_schema
    tool = AIFunction.from_schema(
        "order", "", schema, lambda given: given["items"], async_variant=_ahandler
    )
    return Use(ToolRegistry([tool]), arguments)


def _openapi(arguments: dict[str, Any]) -> Use:
    """The API is a mock transport. The client is sync, so an async caller waits for a thread."""
    import httpx2 as httpx

    from aitools import openapi

    def respond(request: httpx.Request) -> httpx.Response:
        headers = {"Content-Type": "application/json"}
        return httpx.Response(200, headers=headers, stream=httpx.ByteStream(request.read()))

    content = {"application/json": {"schema": SERVED["order"].json_schema}}
    operation = {"operationId": "order", "requestBody": {"required": True, "content": content}}
    document = {"openapi": "3.1.0", "paths": {"/orders": {"post": operation}}}
    client = httpx.Client(base_url="http://api.test", transport=httpx.MockTransport(respond))
    return Use(openapi.tools(document, client), {"body": arguments})


def _remote(arguments: dict[str, Any], stack: ExitStack) -> Use:
    from aitools.mcp import connect

    command = ["-m", "aitools", "serve", f"{__name__}:SERVED"]
    server = {"command": sys.executable, "args": command, "cwd": str(ROOT)}
    registry = stack.enter_context(connect({"mcpServers": {"shop": server}}))
    return Use(registry, arguments, "shop_order")


def _search(size: int) -> Use:
    """Here the size is that of the catalogue."""
    others = [AIFunction(order, name=f"t{n}", description=f"Get code{n}.") for n in range(1, size)]
    registry = searchable(_registry() | ToolRegistry(others))
    return Use(registry, {"query": "place an order"}, "search_tools", expected="Place an order")


def uses(size: int, stack: ExitStack) -> dict[str, Callable[[], Use]]:
    """For each feature, what sets it up."""
    items = [{"sku": f"A-{n}", "count": n, "price": 4.5, "gift": False} for n in range(size)]
    given = {"items": items}
    return {
        "plain": lambda: Use(_registry(), given),
        "visible": lambda: Use(
            _registry(visible=lambda context: context["is_staff"]),
            given,
            options={"context": {"is_staff": True}},
        ),
        "approval": lambda: Use(
            _registry(requires_approval=True), given, options={"approve": lambda call: True}
        ),
        "ledger": lambda: Use(
            _registry(), given, options={"ledger": Ledger(MemoryStore(), "turn")}
        ),
        "paged": lambda: Use(paged(_registry()), given),
        "call_tool": lambda: Use(
            searchable(_registry()), {"name": "order", "arguments": given}, "call_tool"
        ),
        "search_tools": lambda: _search(size),
        "scripted": lambda: Use(
            scripted(_registry()), {"code": f"await order(items={items!r})"}, "run_script"
        ),
        "from_schema": lambda: _from_schema(given),
        "OpenAPI": lambda: _openapi(given),
        "remote MCP": lambda: _remote(given, stack),
    }


def _bridges(timer: Timer, use: Use, names: dict[str, Any]) -> Iterator[tuple[str, Way]]:
    def bridged(module: Any) -> Any:
        tools = module.tools(use.registry, **use.options)
        return next(tool for tool in tools if tool.name == use.name)

    if "pydantic-ai" in timer.peers:
        from pydantic_ai import RunContext, RunUsage
        from pydantic_ai.models.test import TestModel

        from aitools.integrations import pydantic_ai

        names = names | {"schema": bridged(pydantic_ai).function_schema}
        names["context"] = RunContext(deps=None, model=TestModel(), usage=RunUsage())
        call = "await schema.call(schema.validator.validate_json(text), context)"
        yield "pydantic-ai", Way(call, "context.tool_call_id = next(ids)", **names)
    if "openai-agents" in timer.peers:
        from agents.tool_context import ToolContext

        from aitools.integrations import openai_agents

        context = "Context(None, tool_name=name, tool_call_id=next(ids), tool_arguments=text)"
        call = f"await tool.on_invoke_tool({context}, text)"
        yield "openai-agents", Way(call, tool=bridged(openai_agents), Context=ToolContext, **names)
    if "langchain-core" in timer.peers:
        from aitools.integrations import langchain

        call = "{'type': 'tool_call', 'id': next(ids), 'name': name, 'args': arguments}"
        yield "langchain", Way(f"await tool.ainvoke({call})", tool=bridged(langchain), **names)


def ways_in(timer: Timer, use: Use, stack: ExitStack) -> dict[str, Way]:
    """For each way in, the call. The turn is one of OpenAI's Chat Completions."""
    names = vars(use) | {"text": json.dumps(use.arguments), "ids": _IDS, "ToolCall": ToolCall}
    turn = "chat.messages(registry.dispatch(chat.calls(response), **options))"
    ways = {
        "call": Way("registry.call(name, text, **options).text", **names),
        "acall": Way("(await registry.acall(name, text, **options)).text", **names),
        "dispatch": Way(f"registry.dispatch([{_CALL}], **options)[0].text", **names),
        "adispatch": Way(f"(await registry.adispatch([{_CALL}], **options))[0].text", **names),
        "astream": Way(
            f"[event async for event in registry.astream([{_CALL}], **options)][-1].text", **names
        ),
        "a turn": Way(turn, _RESPONSE, chat=openai_chat, **names),
    }
    if "ledger" in use.options:  # it acts only on a call that has an id
        del ways["call"], ways["acall"]
    if "mcp" in timer.peers:
        from aitools.mcp import create_server

        server = create_server(use.registry, **use.options)
        client = stack.enter_context(mcp_clients(timer, {"ours": server}))["ours"]
        call = "(await client.call_tool(name, arguments)).content[0].text"
        ways["MCP server"] = Way(call, client=client, **names)
    return ways | dict(_bridges(timer, use, names))


def features(timer: Timer) -> Iterator[Row]:
    """Each feature through each way in"""
    for about, size in _SIZES.items():
        with ExitStack() as stack:
            for feature, set_up in uses(size, stack).items():
                label = f"{feature}, {about}"
                if not timer.wants(label):
                    continue
                try:
                    use = set_up()
                except ImportError:  # the feature needs a package that is not installed
                    continue
                ways = ways_in(timer, use, stack)
                yield timer.compare(label, ways, lambda out, use=use: use.expected in str(out))
