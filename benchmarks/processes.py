"""What needs a process of its own: importing, MCP, and memory."""

import asyncio
import compileall
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from aitools import ToolRegistry
from benchmarks import workloads as w
from benchmarks.timing import FLOOR, US, Row, Timer, Way

ROOT = Path(__file__).parent.parent
_IMPORTS = {
    US: "import aitools",
    FLOOR: "import msgspec",
    "pydantic-ai": "from pydantic_ai import Tool",
    "anthropic": "from anthropic import beta_tool",
    "openai-agents": "from agents import function_tool",
    "mcp": "from mcp.server import MCPServer",
    "fastmcp": "from fastmcp import FastMCP",
    "langchain-core": "from langchain_core.tools import tool",
}
# aitools loads the code that runs calls only for the first call, so that is timed too.
_FIRST_CALL = """
import aitools
from aitools.providers import openai_chat
def forecast(city: str, days: int = 1) -> dict:
    return {"city": city, "highs": [3.5] * days}
tools = aitools.ToolRegistry([forecast])
assert openai_chat.tools(tools) and tools.call("forecast", '{"city": "Oslo"}').status == "ok"
"""
# The start of a server's file, its decorator, and its end.
_SERVERS = {
    US: ("from aitools import ai_function", "@ai_function", ""),
    "mcp": (
        "from mcp.server import MCPServer\nserver = MCPServer('s')",
        "@server.tool()",
        "server.run()",
    ),
    "fastmcp": (
        "from fastmcp import FastMCP\nserver = FastMCP('s')",
        "@server.tool",
        "server.run(show_banner=False, log_level='ERROR')",
    ),
}
_MCP_ROWS = [
    "start and list, over stdio",
    "call an async tool, over stdio",
    "call a sync tool, over stdio",
    "call an async tool, in memory",
    "call a sync tool, in memory",
]
_TOOL = '''
{decorator}
{kind}def {name}(city: str, days: int = 1, metric: bool = True) -> Forecast:
    """Get the weather forecast."""
    return Forecast(city, days, metric)
'''
_FORECAST = """
from dataclasses import dataclass
@dataclass
class Forecast:
    city: str
    days: int
    metric: bool
"""


def number_from(source: str) -> float:
    return float(subprocess.check_output([sys.executable, "-c", source], cwd=ROOT))


def importing(timer: Timer) -> Iterator[Row]:
    """Importing"""
    if not timer.wants("import"):
        return
    compileall.compile_dir(ROOT / "aitools", quiet=1)  # as pip has done for the other packages
    source = "import time\nstart = time.perf_counter()\n{}\nprint(time.perf_counter() - start)"
    programs = {name: _IMPORTS[name] for name in (US, FLOOR, *timer.peers)}
    programs["first call"] = _FIRST_CALL
    times: dict[str, list[float]] = {name: [] for name in programs}
    for _ in range(min(timer.rounds, 9)):
        for name, program in programs.items():
            times[name].append(number_from(source.format(program)) * 1000)
    best = {name: min(found) for name, found in times.items()}
    with_first_call = best.pop("first call")
    yield Row("import", best, "ms")
    label = "import, then define, list and call a tool (the others only import)"
    yield Row(label, best | {US: with_first_call}, "ms")


def _server_source(name: str) -> str:
    head, decorator, tail = _SERVERS[name]
    tools = [
        _TOOL.format(decorator=decorator, kind="async " * (n % 2), name=f"t{n}") for n in range(20)
    ]
    return "\n".join([head, _FORECAST, *tools, tail])


def mcp(timer: Timer) -> Iterator[Row]:
    """MCP, through the official client, with 20 tools (calls: the median round)"""
    if "mcp" not in timer.peers or not any(map(timer.wants, _MCP_ROWS)):
        return
    from mcp import Client, StdioServerParameters

    async def start_up(child: Any) -> float:
        async with Client(child) as client:
            assert len((await client.list_tools()).tools) == 20
            return time.perf_counter()

    with tempfile.TemporaryDirectory() as folder:
        children = {}
        for name in (name for name in _SERVERS if name in (US, *timer.peers)):
            (file := Path(folder, f"{name}_server.py")).write_text(_server_source(name))
            command = ["-m", "aitools", "serve"] * (name == US) + [str(file)]
            quiet = {"FASTMCP_CHECK_FOR_UPDATES": "off"}
            children[name] = StdioServerParameters(
                command=sys.executable, args=command, cwd=ROOT, env=quiet
            )
        best = dict.fromkeys(children, float("inf"))
        for _ in range(min(timer.rounds, 7)):
            for name, child in children.items():
                start = time.perf_counter()
                best[name] = min(best[name], (timer.runner.run(start_up(child)) - start) * 1000)
        yield Row("start and list, over stdio", best, "ms")

        yield from _mcp_calls(timer, children, "over stdio")
    yield from _mcp_calls(timer, {name: _in_memory(name) for name in children}, "in memory")


def _in_memory(name: str) -> Any:
    from aitools.mcp import create_server

    names: dict[str, Any] = {"__name__": __name__}
    exec(_server_source(name).rpartition("\n")[0], names)
    server = create_server(names[f"t{n}"] for n in range(20)) if name == US else names["server"]
    return server._mcp_server if name == "fastmcp" else server


@contextmanager
def mcp_clients(timer: Timer, targets: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """A client of each server, connected on the timer's loop."""
    from mcp import Client

    loop, done = timer.runner.get_loop(), asyncio.Event()
    connected = loop.create_future()

    async def hold() -> None:
        async with AsyncExitStack() as stack:
            connected.set_result(
                {n: await stack.enter_async_context(Client(t)) for n, t in targets.items()}
            )
            await done.wait()

    holding = loop.create_task(hold())
    try:
        yield loop.run_until_complete(connected)
    finally:
        done.set()
        loop.run_until_complete(holding)


def _mcp_calls(timer: Timer, targets: dict[str, Any], how: str) -> Iterator[Row]:
    arguments = json.loads(w.SMALL)
    # With two processes and their threads, the best round is the scheduler's luck.
    steady = replace(timer, rounds=timer.rounds * 10, slice_seconds=0.01, summary=statistics.median)
    with mcp_clients(timer, targets) as clients:
        for label, tool in (("call an async tool", "t1"), ("call a sync tool", "t0")):
            call = f"(await client.call_tool({tool!r}, arguments)).structured_content"
            ways = {name: Way(call, client=c, arguments=arguments) for name, c in clients.items()}
            yield steady.compare(f"{label}, {how}", ways, arguments.__eq__)


# The peak of resident memory, which unlike tracemalloc sees what Rust allocates.
_MEMORY = """
import asyncio, functools, gc, json, re
from benchmarks import by_hand, defining, peers, workloads as w
def status(key): return int(re.search(key + r":\\s*(\\d+)", open("/proc/self/status").read())[1])
{setup}
gc.collect()
open("/proc/self/clear_refs", "w").write("5")
before = status("VmRSS")
kept = {work}
print((status("VmHWM") - before) / 1024)
"""
_BIG_CALL = """
text = '{{"items":[' + '{{"sku":"SKU-1000","count":1000,"price":1.25,"gift":true}},' * 88_000 + json.dumps(w.items(1)[0]) + "]}}"
way = {make}(w.dataclasses_in, '{{"items":[]}}', False)
asyncio.run(way.loop(1))
way.loop.__globals__["text"] = text
"""  # noqa: E501


def memory(timer: Timer) -> Iterator[Row]:
    """Peak memory added (Linux only)"""
    labels = ["a call of 5 MB", "1,000 tools, with schemas", "1,000 tools, each called once"]
    if sys.platform != "linux" or not any(map(timer.wants, labels)):
        return
    layers = [US, *timer.peers]
    call = "1 / (asyncio.run(way.loop(1))[1] == '88001')"
    makers = {name: f"functools.partial(peers.peer_way, {name!r})" for name in layers}
    makers |= {US: "peers.our_way", FLOOR: "by_hand.in_msgspec"}
    figures = {
        name: number_from(_MEMORY.format(setup=_BIG_CALL.format(make=make), work=call))
        for name, make in makers.items()
    }
    yield Row(labels[0], figures, "MB")
    setup = "define = peers.definer({!r}); define(w.forecast)"
    work = "[define(defining.new_copy(w.forecast))[0] for _ in range(1000)]"
    listed = {
        name: number_from(_MEMORY.format(setup=setup.format(name), work=work)) for name in layers
    }
    yield Row(labels[1], listed, "MB")
    # A peer builds its validator with the schema. aitools may wait for the first call.
    work = f"[(tool, tool.invoke(w.SMALL)) and tool for tool in {work}]"
    called = number_from(_MEMORY.format(setup=setup.format(US), work=work))
    yield Row(labels[2], listed | {US: called}, "MB")


def scaling(timer: Timer) -> Iterator[Row]:
    """The cost of ten times the input, as a multiple"""
    registry = ToolRegistry([w.dataclasses_in, w.unions, w.dataclasses_out])

    def spoilt(count: int, value: str) -> str:
        return json.dumps({"items": [*w.items(count), {"sku": "a", "count": value, "price": 1}]})

    cases = {
        "well-formed": ("dataclasses_in", lambda n: json.dumps({"items": w.items(n)}), "ok"),
        "from a dict": ("dataclasses_in", lambda n: {"items": w.items(n)}, "ok"),
        "repaired": ("dataclasses_in", lambda n: spoilt(n, "1"), "ok"),
        "refused": ("dataclasses_in", lambda n: spoilt(n, "x"), "invalid_arguments"),
        "unions, repaired": (
            "unions",
            lambda n: json.dumps({"cargo": [{"litres": "1"}] * n}),
            "ok",
        ),
        "results": ("dataclasses_out", lambda n: {"count": n}, "ok"),
    }
    for case, (name, make, status) in cases.items():
        label = f"1,000 to 10,000 items, {case}"
        if not timer.wants(label):
            continue
        ways = {
            n: Way("registry.call(name, given).status", registry=registry, name=name, given=make(n))
            for n in (1000, 10_000)
        }
        times = (
            Timer(timer.runner, min(timer.rounds, 5)).compare(label, ways, status.__eq__).figures
        )
        yield Row(label, {US: times[10_000] / times[1000]}, "x")
