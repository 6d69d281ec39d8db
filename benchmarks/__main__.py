"""Print the benchmark as Markdown tables."""

import argparse
import asyncio
import logging
import os
import pkgutil
import platform
import random
import sys

from benchmarks import (
    backend,
    calls,
    catalogue,
    chart,
    defining,
    entries,
    everyday,
    features,
    processes,
    random_tools,
    report,
    schemas,
    scripts,
    tokens,
    turns,
)
from benchmarks.contest import call_row
from benchmarks.peers import FASTEST, MISSING, PEERS
from benchmarks.timing import Timer

SECTIONS = {
    "everyday": everyday.everyday,
    "random": random_tools.random_tools,
    "core": calls.core,
    "backend": backend.backend,
    "requests": defining.requests,
    "catalogue": catalogue.catalogue,
    "schemas": schemas.schemas,
    "features": features.features,
    "tokens": tokens.tokens,
    "scripts": scripts.scripts,
    "script-tokens": scripts.script_tokens,
    "importing": processes.importing,
    "text": calls.text,
    "dicts": calls.dicts,
    "entries": entries.entries,
    "large": entries.large,
    "defining": defining.defining,
    "providers": turns.providers,
    "mcp": processes.mcp,
    "memory": processes.memory,
    "scaling": processes.scaling,
}
SUMMARISED = ("everyday", "random")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"some of: {', '.join(SECTIONS)}")
    parser.add_argument("--rounds", type=int, help="15, or 5 in a quick run")
    parser.add_argument(
        "--only",
        action="append",
        default=[],
        metavar="TEXT",
        help="time only the rows whose label contains this; may be repeated",
    )
    parser.add_argument(
        "--quick", action="store_true", help=f"fewer rounds, and only {', '.join(FASTEST)}"
    )
    parser.add_argument(
        "--every-peer", action="store_true", help="a column for each, in every table"
    )
    parser.add_argument("--chart", metavar="PNG", help="also draw the everyday section")
    parser.add_argument(
        "--seed",
        type=int,
        default=random.randrange(10_000),
        help="for `random`; a new one by default",
    )
    parser.add_argument(
        "--tool",
        nargs=2,
        metavar=("MODULE:FUNCTION", "JSON"),
        help="time your own function, which is really run",
    )
    args = parser.parse_args()
    if unknown := set(args.sections) - SECTIONS.keys():
        parser.error(f"no such section: {', '.join(unknown)}")
    args.sections = args.sections or list(SECTIONS)
    if args.chart and "everyday" not in args.sections:
        parser.error("--chart draws the section everyday, so ask for that too")
    args.rounds = args.rounds or (5 if args.quick else 15)
    return args


def time_own_tool(timer: Timer, name: str, text: str) -> None:
    function = pkgutil.resolve_name(name)
    function = getattr(function, "underlying_function", function)
    rows = [
        call_row(timer, "from JSON text", function, text, as_dict=False),
        call_row(timer, "from a dict", function, text, as_dict=True),
    ]
    report.print_table(name, rows, every_peer=True)


def time_sections(timer: Timer, args: argparse.Namespace) -> None:
    tables = {}
    for name in args.sections:
        rows = [row for row in SECTIONS[name](timer) if row.figures and timer.wants(row.label)]
        if not rows:
            continue
        tables[name] = rows
        every_peer = args.every_peer or name in ("core", "features", "mcp", "tokens", "scripts")
        report.print_table(SECTIONS[name].__doc__, rows, every_peer)
        if name in SUMMARISED:
            report.print_summary(rows)
    if not tables:
        sys.exit("No row was timed.")
    if args.chart and "everyday" in tables:
        chart.draw(tables["everyday"], args.chart)


def main() -> None:
    args = parse_arguments()
    os.environ |= {"OPENAI_AGENTS_DISABLE_TRACING": "1", "LANGSMITH_TRACING": "false"}
    logging.getLogger("aitools").setLevel(logging.WARNING)  # a peer turns INFO on for everyone
    print(f"Python {platform.python_version()} on {sys.platform}; best of {args.rounds} rounds.")
    if MISSING:
        print("Skipped, not installed:", ", ".join(MISSING))
    peers = tuple(name for name in (FASTEST if args.quick else PEERS) if name not in MISSING)
    print("Peers:", ", ".join(peers) or "none")
    if "random" in args.sections and not args.tool:
        print("Seed:", args.seed)
    with asyncio.Runner() as runner:
        if args.tool:
            time_own_tool(Timer(runner, args.rounds, peers=peers), *args.tool)
        else:
            timer = Timer(runner, args.rounds, peers=peers, only=tuple(args.only), seed=args.seed)
            time_sections(timer, args)


if __name__ == "__main__":
    main()
