"""`aitools check`: what is missing from the tools, and what each provider would make of them."""

from __future__ import annotations

import importlib
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import msgspec

from .._core.declaration import AIFunctionDeclaration
from .._core.errors import DefinitionError

PROVIDERS = ("openai_chat", "openai_responses", "anthropic_messages", "gemini", "bedrock_converse")


class Finding(msgspec.Struct):
    level: Literal["error", "warning", "note"]
    tool: str | None
    provider: str | None
    message: str


class Report(msgspec.Struct):
    schema_bytes: dict[str, int]
    findings: list[Finding]


def provider(name: str) -> Any:
    return importlib.import_module(f"aitools.providers.{name}")


def check(tools: list[AIFunctionDeclaration], providers: Sequence[str]) -> Report:
    report, working = Report({}, []), []
    for tool in tools:
        try:
            schema = tool.json_schema
        except DefinitionError as error:
            report.findings.append(Finding("error", tool.name, None, str(error)))
            continue
        working.append(tool)
        report.schema_bytes[tool.name] = len(msgspec.json.encode(schema))
        gaps = [] if tool.description.strip() else ["the tool has no description"]
        gaps += [
            f"the parameter {key!r} has no description"
            for key, item in schema.get("properties", {}).items()
            if not (isinstance(item, dict) and item.get("description"))
        ]
        report.findings += [Finding("warning", tool.name, None, gap) for gap in gaps]
    for name in providers:
        report.findings += _provider_findings(working, name)
    return report


def _provider_findings(tools: list[AIFunctionDeclaration], name: str) -> Iterator[Finding]:
    lister, accepted = provider(name)._LISTER, []
    try:
        lister.check_list(tools)
    except DefinitionError as error:
        yield Finding("error", None, name, str(error))
    for tool in tools:
        try:
            lister.normally(tool)
            accepted.append(tool)
        except DefinitionError as error:
            yield Finding("error", tool.name, name, str(error))
    for tool, (_, reason) in zip(accepted, lister.strictly(accepted), strict=True):
        if reason:
            yield Finding("note", tool.name, name, f"would be sent non-strict: {reason}")


def as_text(report: Report) -> str:
    providers: dict[tuple[str | None, str, str], list[str]] = {}
    for finding in report.findings:
        names = providers.setdefault((finding.tool, finding.level, finding.message), [])
        names += [finding.provider] if finding.provider else []
    by_tool: dict[str | None, list[str]] = {name: [] for name in report.schema_bytes}
    for (tool, level, message), names in providers.items():
        suffix = f" [{', '.join(names)}]" if names else ""
        by_tool.setdefault(tool, []).append(f"  {level}: {message}{suffix}")
    lines = []
    for tool, found in by_tool.items():
        size = (
            f"  (schema: {report.schema_bytes[tool]} bytes)" if tool in report.schema_bytes else ""
        )
        lines += [f"{tool or 'all tools'}{size}", *found]
    levels = [level for _, level, _ in providers]
    lines.append(
        f"\ntools: {len(report.schema_bytes)}, schema bytes: {sum(report.schema_bytes.values())}, "
        f"errors: {levels.count('error')}, warnings: {levels.count('warning')}"
    )
    return "\n".join(lines)
