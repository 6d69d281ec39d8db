"""The command line: its grammar, and the small commands."""

from __future__ import annotations

import argparse
import json
import logging
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

import msgspec

from .._core.declaration import AIFunctionDeclaration
from .._core.errors import DefinitionError, ToolError
from .._tools.hosting import approved
from .bench import bench
from .check import PROVIDERS, as_text, check, provider
from .loading import UsageError, diverted_output, load_registry
from .serve import serve


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see {self.prog} --help)")


def _pair(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError("write KEY=VALUE")
    return (key[:-1], json.loads(value)) if key.endswith(":") else (key, value)


def _provider_name(text: str) -> str:
    name = text.replace("-", "_")
    return next((full for full in PROVIDERS if full.partition("_")[0] == name), name)


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="aitools", description="List, check, call and serve a registry's tools.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, run: Any, help: str, *shared: str) -> Any:
        sub = commands.add_parser(name, help=help, description=help)
        sub.set_defaults(run=run)
        sub.add_argument("target", help="module:registry, or a file; the name may be left out")
        if "json" in shared:
            sub.add_argument("--json", action="store_true", help="print JSON")
        if "context" in shared:
            sub.add_argument(
                "--context",
                type=_pair,
                action="append",
                default=[],
                metavar="KEY=VALUE",
                help="a string for FromContext; KEY:=JSON for another type",
            )
        return sub.add_argument

    command("list", _list, "Show each tool's name, parameters and summary.", "json")

    add = command("schema", _schema, "Print the tools' definitions as JSON.", "json")
    add("--provider", type=_provider_name, choices=PROVIDERS, help="in this provider's form")
    add("--strict", action="store_true", help="in the provider's strict subset")

    add = command(
        "call", _call, "Call a tool, and print what a model would read.", "json", "context"
    )
    add("name", help="the tool")
    add("arguments", nargs="?", help="JSON, @FILE, or - for standard input (the default, if piped)")
    add("--approve", action="store_true", help="approve the call, if it needs that")

    add = command(
        "bench", _bench, "Time a call's marshaling. The tool runs once.", "json", "context"
    )
    add("name", help="the tool")
    add("arguments", nargs="?", help="as for call")
    add("--approve", action="store_true", help="approve the one real call")

    add = command("check", _check, "Report gaps, sizes and what providers would reject.", "json")
    add("--provider", type=_provider_name, choices=PROVIDERS, action="append", help="only this one")
    add("--strict", action="store_true", help="also fail if a tool would be sent non-strict")
    add("--allow-undescribed", action="store_true", help="do not fail for a missing description")

    add = command("serve", serve, "Serve the tools over MCP: on stdio, or HTTP.", "context")
    add("--name", help="the server's name")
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
    try:
        args = _parser().parse_args(argv)
        return int(args.run(args))
    except (BrokenPipeError, KeyboardInterrupt):
        return 130
    except (UsageError, DefinitionError, OSError, UnicodeError) as error:
        print("aitools: error:", *str(error).split(), file=sys.stderr)
        return 2


def _print_json(value: object) -> None:
    print(json.dumps(msgspec.to_builtins(value), indent=2, ensure_ascii=False))


def _outline(tool: AIFunctionDeclaration) -> dict[str, Any]:
    schema = tool.json_schema
    return {
        "name": tool.name,
        "description": tool.description,
        "parameters": list(schema.get("properties", ())),
        "required": schema.get("required", []),
    }


def _list(args: argparse.Namespace) -> int:
    outlines = [_outline(tool) for tool in load_registry(args.target)]
    if args.json:
        _print_json(outlines)
        return 0
    for item in outlines:
        names = [key if key in item["required"] else f"{key}?" for key in item["parameters"]]
        print(f"{item['name']}({', '.join(names)})")
        if item["description"]:
            print("   ", item["description"].splitlines()[0])
    return 0


def _schema(args: argparse.Namespace) -> int:
    if args.strict and not args.provider:
        raise UsageError("--strict needs --provider, since each has its own subset")
    registry = load_registry(args.target)
    if args.provider:
        _print_json(provider(args.provider).tools(registry, args.strict))
    else:
        keys = ("name", "description", "json_schema", "return_json_schema")
        _print_json([{key: getattr(tool, key) for key in keys} for tool in registry])
    return 0


def _arguments(given: str | None) -> str | None:
    if given == "-" or (given is None and not sys.stdin.isatty()):
        return sys.stdin.buffer.read().decode("utf-8-sig")
    if given and (given.startswith("@") or (given.endswith(".json") and given[0] != "{")):
        return Path(given.removeprefix("@")).read_text("utf-8-sig")
    return given


def _host(args: argparse.Namespace) -> dict[str, Any]:
    return {"context": dict(args.context), "approve": approved if args.approve else None}


def _call(args: argparse.Namespace) -> int:
    registry = load_registry(args.target)
    # The exception is told in a line below, in place of the logged traceback.
    logging.getLogger("aitools").addHandler(logging.NullHandler())
    arguments = _arguments(args.arguments)
    with diverted_output():
        result = registry.call(args.name, arguments, **_host(args))
    if args.json:
        _print_json({key: getattr(result, key) for key in ("name", "status", "is_error", "text")})
    else:
        print(result.text, file=sys.stderr if result.is_error else sys.stdout)
    error = result.exception
    if result.status == "needs_approval":
        print("aitools: pass --approve to run it", file=sys.stderr)
    elif result.status == "failed" and not isinstance(error, ToolError | None):
        message = str(error).replace("pass context=", "pass --context")
        print(f"aitools: {type(error).__name__}:", *message.split(), file=sys.stderr)
    return result.is_error


def _bench(args: argparse.Namespace) -> int:
    registry = load_registry(args.target)
    with diverted_output():
        times = bench(registry, args.name, _arguments(args.arguments) or "{}", **_host(args))
    if args.json:
        _print_json({"microseconds": times})
    else:
        print("\n".join(f"{amount:10.2f} us  {label}" for label, amount in times.items()))
    return 0


def _check(args: argparse.Namespace) -> int:
    if not (tools := list(load_registry(args.target))):
        raise UsageError(
            f"{args.target} has no tools; does it import the modules that define them?"
        )
    report = check(tools, args.provider or PROVIDERS)
    if args.json:
        _print_json(report)
    else:
        print(as_text(report))
    fails = {"error": True, "warning": not args.allow_undescribed, "note": args.strict}
    return any(fails[finding.level] for finding in report.findings)
