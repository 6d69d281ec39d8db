"""Timing several ways of doing one piece of work, interleaved, with their output checked."""

import asyncio
import gc
import random
import textwrap
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

US, FLOOR, PYDANTIC = "aitools", "msgspec", "pydantic"
KEPT = "made beforehand"
BARE_HTTPX = "bare httpx"
REFERENCES = {FLOOR, PYDANTIC, KEPT, BARE_HTTPX, "thread hop"}
"""Shown for scale, and not counted as peers."""

_LOOP = """
async def loop(count):
    start = clock()
    for _ in range(count):
{first}
        output = {expression}
    return clock() - start, output
"""


class Way:
    """An expression, which may await, statements to run before it, and the names they use."""

    def __init__(self, expression: str, first: str = "", /, **names: Any) -> None:
        names["clock"] = time.perf_counter
        exec(_LOOP.format(expression=expression, first=textwrap.indent(first, " " * 8)), names)
        self.loop = names["loop"]


@dataclass
class Row:
    """The figure of each contender for one piece of work. Smaller is better.

    A row without figures was not asked for.
    """

    label: str
    figures: dict[str, float] = field(default_factory=dict)
    unit: str = "µs"
    left_out: list[str] = field(default_factory=list)
    """The peers that could not do this work."""

    @property
    def fastest_peer(self) -> str | None:
        if US not in self.figures:  # the row compares our own ways in
            return None
        peers = self.figures.keys() - REFERENCES - {US}
        return min(peers, key=self.figures.__getitem__, default=None)

    @property
    def lead(self) -> float | None:
        return self.fastest_peer and self.figures[self.fastest_peer] / self.figures[US]


@dataclass
class Timer:
    """What to time, and for how long."""

    runner: asyncio.Runner
    rounds: int = 15
    slice_seconds: float = 0.005
    summary: Callable[[list[float]], float] = min
    peers: tuple[str, ...] = ()
    only: tuple[str, ...] = ()
    """If there are any, a row is timed only when its label contains one of them."""
    seed: int = 0
    """For the tools that are drawn at random."""

    def wants(self, label: str) -> bool:
        return not self.only or any(text.lower() in label.lower() for text in self.only)

    def output(self, way: Way) -> Any:
        return self.runner.run(way.loop(1))[1]

    def compare(self, label: str, ways: dict[str, Way], is_right: Callable[[Any], bool]) -> Row:
        """Each round runs every way, in a shuffled order."""
        if not self.wants(label):
            return Row(label)
        for name, way in ways.items():
            if not is_right(output := self.output(way)):
                raise AssertionError(f"{label}: {name} gave {str(output)[:300]}")
        counts = {}
        for name, way in ways.items():
            counts[name] = max(1, int(self.slice_seconds * 3 / self.runner.run(way.loop(3))[0]))
        # The collector stays on, as in real use, but need not walk the peers' modules.
        gc.collect()
        gc.freeze()
        times: dict[str, list[float]] = {name: [] for name in ways}
        order = random.Random(0)
        for _ in range(self.rounds):
            for name, way in order.sample(list(ways.items()), len(ways)):
                times[name].append(self.runner.run(way.loop(counts[name]))[0] / counts[name] * 1e6)
        return Row(label, {name: self.summary(found) for name, found in times.items()})
