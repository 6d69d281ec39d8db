"""The commands other than `serve`. Each returns its exit status."""

from __future__ import annotations

import argparse
import json
import logging
import sys
from pathlib import Path
from typing import Any

import msgspec

from aitools import AIFunctionDeclaration, CallOptions, ToolError
from aitools._tools.hosting import approved

from .._core.listing_options import PROVIDERS
from .bench import bench
from .check import check, provider, skipped_tools
from .loading import UsageError, diverted_output, is_server_list, load_registry
from .report import as_text


def as_utf8(argument: str) -> str:
    """Decode an argument as UTF-8. In an ASCII locale, Python escapes each non-ASCII byte."""
    return argument.encode("utf-8", "surrogateescape").decode("utf-8")


def on_one_line(text: str) -> str:
    return " ".join(text.split())


def _visible_tools(args: argparse.Namespace) -> list[AIFunctionDeclaration]:
    registry = load_registry(args.target, args.resources)
    with diverted_output():  # the `visible` functions are the user's code too
        return list(registry.visible_to(dict(args.context)))


def _print_json(value: object) -> None:
    print(json.dumps(msgspec.to_builtins(value), indent=2, ensure_ascii=False))


def _summary(tool: AIFunctionDeclaration) -> dict[str, Any]:
    schema = tool.json_schema
    return {
        "name": tool.name,
        "description": tool.description,
        "parameters": list(schema.get("properties", ())),
        "required": schema.get("required", []),
    }


def list_tools(args: argparse.Namespace) -> int:
    summaries = [_summary(tool) for tool in _visible_tools(args)]
    if args.json:
        _print_json(summaries)
        return 0
    for item in summaries:
        names = [key if key in item["required"] else f"{key}?" for key in item["parameters"]]
        print(f"{item['name']}({', '.join(names)})")
        if item["description"]:
            print("   ", item["description"].splitlines()[0])
    return 0


def print_schemas(args: argparse.Namespace) -> int:
    if args.strict and not args.provider:
        raise UsageError("--strict needs --provider, since each has its own subset")
    tools = _visible_tools(args)
    if args.provider:
        _print_json(provider(args.provider).tools(tools, args.strict))
    else:
        keys = ("name", "description", "json_schema", "return_json_schema")
        _print_json([{key: getattr(tool, key) for key in keys} for tool in tools])
    return 0


def _arguments(given: str | None) -> str | None:
    """A call's JSON text: from the command line, a file or standard input."""
    if given == "-" or (given is None and not sys.stdin.isatty()):
        return sys.stdin.buffer.read().decode("utf-8-sig")
    if given is None:
        return None
    if given.startswith("@") or (given.endswith(".json") and not given.startswith("{")):
        return Path(given.removeprefix("@")).read_text("utf-8-sig")
    return as_utf8(given)


def _call_options(args: argparse.Namespace) -> CallOptions:
    return {"context": dict(args.context), "approve": approved if args.approve else None}


def call_tool(args: argparse.Namespace) -> int:
    registry = load_registry(args.target, args.resources)
    # Silence the logged traceback. The exception is reported in one line below.
    logging.getLogger("aitools").addHandler(logging.NullHandler())
    arguments = _arguments(args.arguments)
    with diverted_output():
        result = registry.call(args.name, arguments, **_call_options(args))
    if args.json:
        _print_json({key: getattr(result, key) for key in ("name", "status", "is_error", "text")})
    else:
        print(result.text, file=sys.stderr if result.is_error else sys.stdout)
    error = result.exception
    if result.status == "needs_approval":
        print("aitools: pass --approve to run it", file=sys.stderr)
    elif result.status == "failed" and not isinstance(error, ToolError | None):
        message = str(error).replace("pass context=", "pass --context")
        print(f"aitools: {type(error).__name__}:", on_one_line(message), file=sys.stderr)
    return 1 if result.is_error else 0


def bench_tool(args: argparse.Namespace) -> int:
    if is_server_list(args.target):
        raise UsageError("bench times Python functions, not the tools of MCP servers")
    registry = load_registry(args.target, args.resources)
    with diverted_output():
        times = bench(
            registry, args.name, _arguments(args.arguments) or "{}", **_call_options(args)
        )
    if args.json:
        _print_json({"microseconds": times})
    else:
        print("\n".join(f"{amount:10.2f} us  {label}" for label, amount in times.items()))
    return 0


def check_tools(args: argparse.Namespace) -> int:
    with skipped_tools() as skipped:
        tools = list(load_registry(args.target, args.resources))
    if not (tools or skipped):
        raise UsageError(
            f"{args.target} has no tools; does it import the modules that define them?"
        )
    report = check(tools, args.provider or PROVIDERS)
    report.findings += skipped
    if args.json:
        _print_json(report)
    else:
        print(as_text(report))
    fails = {"error": True, "warning": not args.allow_undescribed, "note": args.strict}
    return 1 if any(fails[finding.level] for finding in report.findings) else 0
