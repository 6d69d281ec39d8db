"""`aitools check`: what is missing from the tools, and what each provider would make of them."""

from __future__ import annotations

import importlib
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal

import msgspec

from .._core.conversion_options import Schema
from .._core.declaration import AIFunctionDeclaration
from .._core.errors import DefinitionError
from .._core.listing_options import PROVIDERS as PROVIDERS
from .._tools.function import AIFunction
from .._types.objects import warnings_about

# OpenAI's two tokenizers give 4.5 to 4.7 over some 330 of real definitions, as compact JSON.
_BYTES_PER_TOKEN = 4.5
_CACHE_MARKS = ("cache_control", "cachePoint")


class Finding(msgspec.Struct):
    """One thing to report. `tool` is None for the list as a whole, and `provider` for all."""

    level: Literal["error", "warning", "note"]
    tool: str | None
    provider: str | None
    message: str


class Cost(msgspec.Struct):
    """The size of one tool's whole non-strict definition for one provider, as compact JSON."""

    tool: str
    provider: str
    bytes: int
    estimated_tokens: int
    is_deferred: bool


class Report(msgspec.Struct):
    """The names of the tools that could be defined, what they cost, and all that was found."""

    tools: list[str]
    costs: list[Cost]
    findings: list[Finding]


def provider(name: str) -> Any:
    """The module of one of `PROVIDERS`."""
    return importlib.import_module(f"aitools.providers.{name}")


@contextmanager
def skipped_tools() -> Iterator[list[Finding]]:
    """An error for each tool that is left out of a registry meanwhile, in place of its log line."""
    findings: list[Finding] = []

    def is_logged(record: logging.LogRecord) -> bool:
        name = getattr(record, "skipped_tool", None)
        if name is not None:
            findings.append(Finding("error", name, None, record.getMessage()))
        return name is None

    logger = logging.getLogger("aitools")
    logger.addFilter(is_logged)
    try:
        yield findings
    finally:
        logger.removeFilter(is_logged)


def check(tools: list[AIFunctionDeclaration], providers: Sequence[str]) -> Report:
    """Check each tool by itself, and then those that work against each provider's rules."""
    report = Report(tools=[], costs=[], findings=[])
    working = []
    for tool in tools:
        try:
            schema = tool.json_schema
        except DefinitionError as error:
            report.findings.append(Finding("error", tool.name, None, str(error)))
            continue
        working.append(tool)
        report.tools.append(tool.name)
        for message in [*_missing_descriptions(tool, schema), *_result_warnings(tool)]:
            report.findings.append(Finding("warning", tool.name, None, message))
    for name in dict.fromkeys(providers):
        _check_for_provider(report, working, name)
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
    return warnings_about(tool._plan.writer.shape, has_enc_hook=has_enc_hook)


def _check_for_provider(report: Report, tools: list[AIFunctionDeclaration], name: str) -> None:
    lister = provider(name)._LISTER
    try:
        lister.check_list(tools)
    except DefinitionError as error:
        report.findings.append(Finding("error", None, name, str(error)))
    accepted = []
    for tool in tools:
        try:
            definition = lister.normal_definition(tool)
        except DefinitionError as error:
            report.findings.append(Finding("error", tool.name, name, str(error)))
        else:
            accepted.append(tool)
            report.costs.append(_cost(tool.name, name, definition))
    for tool, (_, reason) in zip(accepted, lister.strict_definitions(accepted), strict=True):
        if reason:
            message = f"would be sent non-strict: {reason}"
            report.findings.append(Finding("note", tool.name, name, message))


def _cost(tool: str, provider: str, definition: dict[str, Any]) -> Cost:
    # A cache mark that all the tools have is sent only once, and the model never reads it.
    counted = {key: value for key, value in definition.items() if key not in _CACHE_MARKS}
    size = len(msgspec.json.encode(counted))
    is_deferred = bool(definition.get("defer_loading"))
    return Cost(tool, provider, size, round(size / _BYTES_PER_TOKEN), is_deferred)


def as_text(report: Report) -> str:
    """The report for a person: each tool with its findings, and then the totals."""
    # Several providers often find the same thing, which is then shown once.
    providers_of: dict[tuple[str | None, str, str], list[str]] = {}
    for finding in report.findings:
        providers = providers_of.setdefault((finding.tool, finding.level, finding.message), [])
        if finding.provider:
            providers.append(finding.provider)

    lines_of: dict[str | None, list[str]] = {name: [] for name in report.tools}
    for (tool, level, message), providers in providers_of.items():
        line = f"  {level}: {message}"
        if providers:
            line += f" [{', '.join(providers)}]"
        lines_of.setdefault(tool, []).append(line)

    largest = {cost.tool: cost for cost in sorted(report.costs, key=lambda cost: cost.bytes)}
    lines = []
    for tool, findings in lines_of.items():
        heading = tool or "all tools"
        if tool in largest:
            heading += f"  ({_size([largest[tool]])})"
        lines += [heading, *findings]
    levels = [level for _, level, _ in providers_of]
    errors, warnings = levels.count("error"), levels.count("warning")
    counts = f"tools: {len(report.tools)}, errors: {errors}, warnings: {warnings}"
    return "\n".join([*lines, "", *_totals(report.costs), counts])


def _totals(costs: list[Cost]) -> Iterator[str]:
    if costs:
        yield f"All definitions, with tokens estimated at {_BYTES_PER_TOKEN} bytes each:"
    for name in dict.fromkeys(cost.provider for cost in costs):
        own = [cost for cost in costs if cost.provider == name]
        line = f"  {name}: {_size([cost for cost in own if not cost.is_deferred])}"
        if deferred := [cost for cost in own if cost.is_deferred]:
            line += f"; deferred: {_size(deferred)}"
        yield line


def _size(costs: list[Cost]) -> str:
    size = sum(cost.bytes for cost in costs)
    return f"{size:,} bytes, about {round(size / _BYTES_PER_TOKEN):,} tokens"
