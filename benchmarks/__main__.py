"""Print the benchmark as Markdown tables."""

import argparse
import asyncio
import os
import pkgutil
import platform
import sys
from collections.abc import Iterable

from benchmarks import calls, chart, entries, processes, turns
from benchmarks.peers import MISSING
from benchmarks.timing import FLOOR, US, Row, Timer

SECTIONS = {
    section.__name__: section
    for section in (
        *(calls.core, processes.importing, calls.text, calls.dicts, entries.entries),
        *(entries.large, calls.defining, turns.providers),
        *(processes.mcp, processes.memory, processes.scaling),
    )
}


def _figure(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def print_table(title: str, rows: Iterable[Row], every_peer: bool) -> list[Row]:
    rows = list(rows)
    names = list(dict.fromkeys(name for row in rows for name in row.figures))
    shown = [name for name in names if every_peer or name in (US, FLOOR, "thread hop")]
    lines = [["Work", "Unit", *shown, "Fastest peer", "Lead"] + ["Over msgspec"] * (FLOOR in names)]
    lines.append(["---"] * len(lines[0]))
    for row in rows:
        peer, floor = row.fastest_peer, row.figures.get(FLOOR)
        lines.append([row.label, row.unit, *(_figure(row.figures.get(name)) for name in shown)])
        lines[-1] += (
            [f"{_figure(row.figures[peer])} {peer}", f"{row.lead:.2f}x"] if peer else ["", ""]
        )
        lines[-1] += [f"{row.figures[US] / floor:.2f}x" if floor else ""] * (FLOOR in names)
    columns = [column for column in zip(*lines, strict=True) if any(column[2:])]
    padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in columns]
    print(
        f"\n### {title}\n",
        *(f"| {' | '.join(line)} |" for line in zip(*padded, strict=True)),
        sep="\n",
        flush=True,
    )
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"some of: {', '.join(SECTIONS)}")
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument(
        "--every-peer", action="store_true", help="a column for each, in every table"
    )
    parser.add_argument("--chart", metavar="PNG", help="also draw the core and text sections")
    parser.add_argument(
        "--tool",
        nargs=2,
        metavar=("MODULE:FUNCTION", "JSON"),
        help="time your own sync function, which is really run",
    )
    args = parser.parse_args()
    if unknown := set(args.sections) - SECTIONS.keys():
        parser.error(f"no such section: {', '.join(unknown)}")
    os.environ |= {"OPENAI_AGENTS_DISABLE_TRACING": "1", "LANGSMITH_TRACING": "false"}
    print(f"Python {platform.python_version()} on {sys.platform}; best of {args.rounds} rounds.")
    if MISSING:
        print("Skipped, not installed:", ", ".join(MISSING))
    with asyncio.Runner() as runner:
        timer, tables = Timer(runner, args.rounds), {}
        if args.tool:
            function = pkgutil.resolve_name(args.tool[0])
            function = getattr(function, "underlying_function", function)
            forms = {"from JSON text": False, "from a dict": True}
            print_table(
                args.tool[0],
                (
                    calls.call_row(timer, label, function, args.tool[1], as_dict)
                    for label, as_dict in forms.items()
                ),
                True,
            )
            return
        for name in args.sections or SECTIONS:
            every_peer = args.every_peer or name in ("core", "mcp")
            tables[name] = print_table(SECTIONS[name].__doc__, SECTIONS[name](timer), every_peer)
    if args.chart:
        chart.draw(tables.get("core", []) + tables.get("text", []), args.chart)


if __name__ == "__main__":
    main()
