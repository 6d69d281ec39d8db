"""`aitools check`: what is missing from the tools, and what each provider would make of them."""

from __future__ import annotations

import importlib
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import msgspec

from .._core.conversion_options import Schema
from .._core.declaration import AIFunctionDeclaration
from .._core.errors import DefinitionError
from .._core.listing_options import PROVIDERS as PROVIDERS
from .._results.doubts import doubts_about
from .._tools.function import AIFunction


class Finding(msgspec.Struct):
    """One thing to report. `tool` is None for the list as a whole, and `provider` for all."""

    level: Literal["error", "warning", "note"]
    tool: str | None
    provider: str | None
    message: str


class Report(msgspec.Struct):
    """The size of each working tool's schema, and all that was found."""

    schema_bytes: dict[str, int]
    findings: list[Finding]


def provider(name: str) -> Any:
    """The module of one of `PROVIDERS`."""
    return importlib.import_module(f"aitools.providers.{name}")


def check(tools: list[AIFunctionDeclaration], providers: Sequence[str]) -> Report:
    """Check each tool by itself, and then those that work against each provider's rules."""
    report = Report(schema_bytes={}, findings=[])
    working = []
    for tool in tools:
        try:
            schema = tool.json_schema
        except DefinitionError as error:
            report.findings.append(Finding("error", tool.name, None, str(error)))
            continue
        working.append(tool)
        report.schema_bytes[tool.name] = len(msgspec.json.encode(schema))
        for message in [*_missing_descriptions(tool, schema), *_result_warnings(tool)]:
            report.findings.append(Finding("warning", tool.name, None, message))
    for name in providers:
        report.findings += _provider_findings(working, name)
    return report


def _missing_descriptions(tool: AIFunctionDeclaration, schema: Schema) -> Iterator[str]:
    if not tool.description.strip():
        yield "the tool has no description"
    for key, parameter in schema.get("properties", {}).items():
        if not (isinstance(parameter, dict) and parameter.get("description")):
            yield f"the parameter {key!r} has no description"


def _result_warnings(tool: AIFunctionDeclaration) -> list[str]:
    # A `marshal_result` hook decides for itself what is sent.
    if not isinstance(tool, AIFunction) or tool._options.marshal_result is not None:
        return []
    has_enc_hook = tool._options.serializer_options.enc_hook is not None
    return doubts_about(tool._plan.writer.shape, has_enc_hook=has_enc_hook)


def _provider_findings(tools: list[AIFunctionDeclaration], name: str) -> Iterator[Finding]:
    lister = provider(name)._LISTER
    try:
        lister.check_list(tools)
    except DefinitionError as error:
        yield Finding("error", None, name, str(error))
    accepted = []
    for tool in tools:
        try:
            lister.normally(tool)
        except DefinitionError as error:
            yield Finding("error", tool.name, name, str(error))
        else:
            accepted.append(tool)
    for tool, (_, reason) in zip(accepted, lister.strictly(accepted), strict=True):
        if reason:
            yield Finding("note", tool.name, name, f"would be sent non-strict: {reason}")


def as_text(report: Report) -> str:
    """The report for a person: each tool with its findings, and then the totals."""
    # Several providers often find the same thing, which is then shown once.
    providers_of: dict[tuple[str | None, str, str], list[str]] = {}
    for finding in report.findings:
        providers = providers_of.setdefault((finding.tool, finding.level, finding.message), [])
        if finding.provider:
            providers.append(finding.provider)

    lines_of: dict[str | None, list[str]] = {name: [] for name in report.schema_bytes}
    for (tool, level, message), providers in providers_of.items():
        line = f"  {level}: {message}"
        if providers:
            line += f" [{', '.join(providers)}]"
        lines_of.setdefault(tool, []).append(line)

    lines = []
    for tool, findings in lines_of.items():
        heading = tool or "all tools"
        if tool in report.schema_bytes:
            heading += f"  (schema: {report.schema_bytes[tool]} bytes)"
        lines += [heading, *findings]
    levels = [level for _, level, _ in providers_of]
    lines.append(
        f"\ntools: {len(report.schema_bytes)}, schema bytes: {sum(report.schema_bytes.values())}, "
        f"errors: {levels.count('error')}, warnings: {levels.count('warning')}"
    )
    return "\n".join(lines)
