"""The command line's grammar, and its entry point."""

from __future__ import annotations

import argparse
import io
import json
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, NoReturn

from aitools import DefinitionError

from .._core.listing_options import PROVIDERS
from .commands import (
    as_utf8,
    bench_tool,
    call_tool,
    check_tools,
    list_tools,
    on_one_line,
    print_schemas,
)
from .loading import UsageError
from .serve import serve


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see {self.prog} --help)")


def _context_item(text: str) -> tuple[str, Any]:
    key, equals, value = as_utf8(text).partition("=")
    if not equals:
        raise argparse.ArgumentTypeError("write KEY=VALUE")
    if key.endswith(":"):
        return key.removesuffix(":"), json.loads(value)
    return key, value


def _provider_name(text: str) -> str:
    """The provider module for a name. A short name gets its first match: `openai_chat`."""
    name = text.replace("-", "_")
    for module in PROVIDERS:
        if module.partition("_")[0] == name:
            return module
    return name


def _add_command(
    commands: Any, name: str, run: Any, help: str, *, has_json: bool, has_context: bool
) -> Callable[..., object]:
    """Add a command with the arguments that several share. Gives its `add_argument`."""
    command = commands.add_parser(name, help=help, description=help)
    command.set_defaults(run=run)
    add: Callable[..., object] = command.add_argument
    add("target", help="module[:registry], file.py[:registry], or a .json list of MCP servers")
    if has_json:
        add("--json", action="store_true", help="print JSON")
    if has_context:
        add(
            "--context",
            type=_context_item,
            action="append",
            default=[],
            metavar="KEY=VALUE",
            help="a string for FromContext and visible; KEY:=JSON for another type",
        )
    return add


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="aitools", description="List, check, call and serve a registry's tools.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    command = partial(_add_command, commands, has_json=True, has_context=True)

    command("list", list_tools, "Show each tool's name, parameters and summary.")

    add = command("schema", print_schemas, "Print the tools' definitions as JSON.")
    add("--provider", type=_provider_name, choices=PROVIDERS, help="in this provider's form")
    add("--strict", action="store_true", help="in the provider's strict subset")

    add = command("call", call_tool, "Call a tool, and print what a model would read.")
    add("name", help="the tool")
    add("arguments", nargs="?", help="JSON, @FILE, or - for standard input (the default, if piped)")
    add("--approve", action="store_true", help="approve the call, if it needs that")

    add = command("bench", bench_tool, "Time a call's marshaling. The tool runs once.")
    add("name", help="the tool")
    add("arguments", nargs="?", help="as for call")
    add("--approve", action="store_true", help="approve the one real call")

    add = command(
        "check",
        check_tools,
        "Report gaps, sizes and what providers would reject.",
        has_context=False,
    )
    add("--provider", type=_provider_name, choices=PROVIDERS, action="append", help="only this one")
    add("--strict", action="store_true", help="also fail if a tool would be sent non-strict")
    add(
        "--allow-undescribed",
        action="store_true",
        help="do not fail for warnings, such as a missing description",
    )

    add = command("serve", serve, "Serve the tools over MCP: on stdio, or HTTP.", has_json=False)
    add("--name", help="the server's name")
    add("--paged", action="store_true", help="give long results a page at a time")
    add("--searchable", action="store_true", help="list search_tools and call_tool in their place")
    add("--http", action="store_true", help="serve Streamable HTTP at /mcp")
    add("--host", default="127.0.0.1", help="the address to bind (default: %(default)s)")
    add("--port", type=int, default=8000, help="(default: %(default)s)")
    add(
        "--allow-host", action="append", default=[], metavar="NAME", help="also answer to this name"
    )
    add("--stateless", action="store_true", help="keep no sessions")
    add("--workers", type=int, default=1, help="processes; more than one implies --stateless")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Exit with 0, with 1 if a call or a check failed, or with 2 for a mistake."""
    # Use UTF-8 in any locale, so that an encoding error cannot lose the result of a tool that ran.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        args = _parser().parse_args(argv)
        with ExitStack() as resources:
            args.resources = resources  # where a command leaves what must be closed at its end
            return int(args.run(args))
    except (BrokenPipeError, KeyboardInterrupt):
        return 130
    except (UsageError, DefinitionError, OSError, UnicodeError) as error:
        print("aitools: error:", on_one_line(str(error)), file=sys.stderr)
        return 2
