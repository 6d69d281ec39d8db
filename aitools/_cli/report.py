"""The report of `aitools check`, as records and as text."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

import msgspec

# Measured on about 330 real definitions as compact JSON: OpenAI's two tokenizers give 4.5 to 4.7.
BYTES_PER_TOKEN = 4.5


class Finding(msgspec.Struct):
    """One thing to report.

    Attributes:
        tool: None if the finding is about the list as a whole.
        provider: None if it applies to every provider.
    """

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
        yield f"All definitions, with tokens estimated at {BYTES_PER_TOKEN} bytes each:"
    for name in dict.fromkeys(cost.provider for cost in costs):
        own = [cost for cost in costs if cost.provider == name]
        line = f"  {name}: {_size([cost for cost in own if not cost.is_deferred])}"
        if deferred := [cost for cost in own if cost.is_deferred]:
            line += f"; deferred: {_size(deferred)}"
        yield line


def _size(costs: list[Cost]) -> str:
    size = sum(cost.bytes for cost in costs)
    return f"{size:,} bytes, about {round(size / BYTES_PER_TOKEN):,} tokens"
