"""`aitools check`: what is missing from the tools, and what each provider would make of them."""

from __future__ import annotations

import importlib
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import msgspec

from .._core.conversion_options import Schema
from .._core.declaration import AIFunctionDeclaration
from .._core.errors import DefinitionError
from .._tools.function import AIFunction
from .._types.objects import warnings_about
from .report import BYTES_PER_TOKEN, Cost, Finding, Report

_CACHE_MARKS = ("cache_control", "cachePoint")


def provider(name: str) -> Any:
    """The module of one of `PROVIDERS`."""
    return importlib.import_module(f"aitools.providers.{name}")


@contextmanager
def skipped_tools() -> Iterator[list[Finding]]:
    """Collect an error for each tool that a registry skips, instead of logging it."""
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
    """Check each tool by itself, then check the working tools against each provider's rules."""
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
    return Cost(tool, provider, size, round(size / BYTES_PER_TOKEN), is_deferred)
