"""A registry of 1,000 tools, narrowed or renamed for a request and then listed or searched.

The column "made beforehand" lists or searches a registry that was narrowed or renamed once and
kept. No peer has a search that stands alone.
"""

from collections.abc import Iterator
from typing import Any

from aitools import AIFunction, ToolRegistry
from aitools.providers import anthropic_messages
from benchmarks import workloads as w
from benchmarks.timing import KEPT, US, Row, Timer, Way

_TOPICS = ["weather", "invoice", "ticket", "flight", "stock", "email", "map"]
_DESCRIPTIONS = {f"t{n}": f"Look up a {_TOPICS[n % 7]} by code{n}." for n in range(1000)}
_ALLOWED = set(list(_DESCRIPTIONS)[::2])

# For each step: aitools' expression, the peer's listing by hand, and the names that should be left.
_STEPS = {
    "filter to 500": (
        "registry.filter(lambda tool: tool.name in allowed)",
        "[tool.to_dict() for tool in theirs if tool.name in allowed]",
        [name for name in _DESCRIPTIONS if name in _ALLOWED],
    ),
    "prefixed": (
        "registry.prefixed('crm_')",
        "[{**tool.to_dict(), 'name': 'crm_' + tool.name} for tool in theirs]",
        [f"crm_{name}" for name in _DESCRIPTIONS],
    ),
}


def catalogue(timer: Timer) -> Iterator[Row]:
    """1,000 tools, narrowed or renamed"""
    registry = ToolRegistry(
        AIFunction(w.forecast, name=name, description=text) for name, text in _DESCRIPTIONS.items()
    )
    names: dict[str, Any] = {"registry": registry, "allowed": _ALLOWED}
    names |= {"tools": anthropic_messages.tools, "query": "the invoice for code8"}
    if "anthropic" in timer.peers:
        from anthropic import beta_tool

        names["theirs"] = [
            beta_tool(w.forecast, name=name, description=text)
            for name, text in _DESCRIPTIONS.items()
        ]
    # The whole registry has been in use, so its schemas and its index exist.
    anthropic_messages.tools(registry)
    registry.search("invoice")
    for step, (ours, by_hand, expected) in _STEPS.items():
        kept = timer.output(Way(ours, **names))
        ways = {
            US: Way(f"tools({ours})", **names),
            KEPT: Way("tools(kept)", kept=kept, **names),
        }
        if "theirs" in names:
            ways["anthropic"] = Way(by_hand, **names)
        yield timer.compare(
            f"{step}, then list",
            ways,
            lambda listed, expected=expected: [tool["name"] for tool in listed] == expected,
        )
        ways = {
            US: Way(f"{ours}.search(query)", **names),
            KEPT: Way("kept.search(query)", kept=kept, **names),
        }
        yield timer.compare(f"{step}, then search", ways, _found_it)
    yield timer.compare("search", {US: Way("registry.search(query)", **names)}, _found_it)


def _found_it(tools: list[AIFunction]) -> bool:
    return tools[0].name in ("t8", "crm_t8")
