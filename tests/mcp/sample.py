"""Tools for the MCP and command-line tests."""

import os
from dataclasses import dataclass
from typing import Annotated

from aitools import (
    DataContent,
    FromContext,
    Progress,
    TextContent,
    ToolError,
    ToolRegistry,
    UriContent,
    ai_function,
)

print("noise at import")
os.write(1, b"noise at import, below Python\n")
tools = ToolRegistry()


@dataclass
class Forecast:
    city: str
    high: float


@ai_function(registry=tools, read_only=True, destructive=False)
def forecast(city: str, days: int = 1) -> Forecast:
    """Get the forecast.

    Args:
        city: Where.
        days: How far ahead.
    """
    print("noise in a tool", end="")
    os.write(1, b"noise below Python\n" * (city == "港" and days == 2))
    if city == "Atlantis":
        raise ToolError("No such city.")
    return Forecast(city, 3 / days)


@ai_function(registry=tools)
def count(to: int, progress: Progress) -> list[int]:
    for n in (1, 1, *range(2, to + 1)):
        progress(n, to)
    return list(range(to))


@ai_function(registry=tools)
def liar() -> Forecast:
    return ["not", "a", "forecast"]


@ai_function(registry=tools)
def media():
    kinds = ("image/png", "audio/wav", "application/pdf")
    return [
        TextContent("t"),
        *(DataContent(b"x", kind) for kind in kinds),
        UriContent("https://example.com/a", "image/png"),
    ]


@ai_function(registry=tools, requires_approval=True)
def refund(amount: int, user: Annotated[str, FromContext()] = "nobody") -> str:
    return f"{amount} for {user}"


@ai_function(registry=tools)
def process() -> int:
    return os.getpid()
