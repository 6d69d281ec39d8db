"""Approval, hidden tools, injected values, ledgers, timeouts and paging, in every combination.

A combination is a source of tools, a stack of toolsets, whether the guards are added inside or
outside that stack, and a way in. By default each stack meets each source once, and the ways in
take turns. `TOGETHER=all` runs the whole product.
"""

import json
import os
from contextlib import ExitStack
from itertools import product

import pytest

from aitools import AIFunction, Ledger, ToolRegistry
from aitools.stores import MemoryStore
from aitools.toolsets import paged, searchable
from tests.providers.server import provider_server
from tests.together.drivers import HOSTS, PROVIDERS, Providers, Turn
from tests.together.shop import ROWS, SOURCES, USER
from tests.together.stacks import BUDGET, STACKS, call_through, name_of, stacked

WAYS_IN = [*PROVIDERS, *HOSTS]
PLACES = ["inside", "outside"]


def combinations():
    if os.environ.get("TOGETHER") == "all":
        yield from product(STACKS, SOURCES, PLACES, WAYS_IN)
        return
    for at, (source, stack) in enumerate(product(SOURCES, STACKS)):
        yield stack, source, PLACES[(at + at // len(STACKS)) % 2], WAYS_IN[at % len(WAYS_IN)]


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return tmp_path_factory.mktemp("together") / "log"


@pytest.fixture(scope="module")
def sources(log):
    with ExitStack() as exits:
        yield {source: exits.enter_context(source(log)) for source in SOURCES}


@pytest.fixture(scope="module")
def drivers():
    calls = []
    with provider_server(calls) as (environment, requests), pytest.MonkeyPatch.context() as patch:
        for name, value in environment.items():
            patch.setenv(name, value)
        providers = Providers(calls, requests)
        yield HOSTS | {name: getattr(providers, name) for name in PROVIDERS}


class Desk:
    """One combination, with its guards."""

    def __init__(self, tools, stack, place, driver, log):
        self.stack, self._driver, self._log = stack, driver, log
        self.seen = []
        log.write_text("")
        if place == "inside":
            self.tools = stacked(stack, self._guarded(tools, tools))
        else:
            self.tools = self._guarded(stacked(stack, tools), tools)

    def _guarded(self, tools, source):
        def watch(call):
            self.seen.append(call.name)
            yield

        tools = tools.filter(lambda tool: tool.name != "drop")
        for name, options in {
            "wipe": {"visible": lambda context: context["is_admin"]},
            "stall": {"timeout": 0.02},
        }.items():
            tools.add(AIFunction(source[name], **options), replace=True, listed=self._lists(tools))
        guards = ToolRegistry(requires_approval=lambda arguments: "cents" in arguments)
        return (guards | tools).with_middleware(watch)

    @staticmethod
    def _lists(tools):
        return any(tool.name == "track" for tool in tools)

    @property
    def effects(self):
        return self._log.read_text().splitlines()

    async def send(self, name, arguments, *, agrees=True, is_admin=False, **options):
        """Gives what the model reads, and keeps the turn."""
        options["context"] = {"user": USER, "is_admin": is_admin}
        self.turn = Turn(self.tools, name, arguments, options, agrees)
        return await self._driver(self.turn)

    async def call(self, name, arguments, **options):
        return await self.send(*call_through(self.stack, name, arguments), **options)

    async def search(self, query, **options):
        """What the innermost toolset that can search finds."""
        at = next(at for at, toolset in enumerate(self.stack) if toolset is searchable)
        call = call_through(self.stack[at + 1 :], "search_tools", {"query": query})
        return await self.send(*call, **options)


@pytest.fixture(
    params=list(combinations()),
    ids=lambda case: f"{name_of(case[0])},{case[1].__name__},{case[2]},{case[3]}",
)
def desk(request, sources, drivers, log):
    stack, source, place, way_in = request.param
    return Desk(sources[source], stack, place, drivers[way_in], log)


async def test_the_model_cannot_see_or_set_an_injected_value(desk):
    await desk.call("track", {"order": 1, "user": "eve"})
    assert "tracked for ann" in await desk.call("track", {"order": 2})
    assert desk.effects == ["track 2 for ann"] and not desk.turn.asked
    assert "user:" not in desk.turn.listed and "'user'" not in desk.turn.listed


async def test_approval_is_asked_once_and_a_ledger_runs_the_call_once(desk):
    await desk.call("refund", {"cents": 5}, agrees=False)
    assert (desk.turn.asked, desk.effects) == (["refund"], [])
    ledger = Ledger(MemoryStore(), "turn")
    for asked in (["refund"], []):
        assert "refunded 7" in await desk.call("refund", {"cents": 7}, ledger=ledger)
        assert (desk.turn.asked, desk.effects) == (asked, ["refund 7 for ann"])


async def test_hidden_and_filtered_tools_are_gone(desk):
    await desk.call("wipe", {})
    shown = desk.turn.listed
    await desk.call("drop", {}, is_admin=True)
    if searchable in desk.stack:
        shown += await desk.search("erase")
        await desk.send("wipe", {})
    assert not desk.effects and "wipe" not in shown and "drop" not in shown
    assert "wiped" in await desk.call("wipe", {}, is_admin=True)
    assert desk.effects == ["wipe"] and desk.seen.count("wipe") == 1


async def test_a_timeout_holds(desk):
    text = await desk.call("stall", {})
    assert "0.02 seconds" in text and "finished" not in text


async def test_a_long_result_arrives_whole_or_in_pages(desk):
    text = await desk.call("export", {})
    if paged not in desk.stack:
        assert ROWS[-1] in text
        return
    page = json.loads(text)
    assert len(text) <= BUDGET and ROWS[0] in text
    last = {"handle": page["handle"], "path": page["omitted"][-1]["path"], "offset": -20}
    assert ROWS[-1] in await desk.send("read_result", last)
