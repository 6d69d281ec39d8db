"""What the MCP server and the framework bridges have in common."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypedDict

from .._core.arguments import ServiceProvider
from .._core.calls import ToolCall, ToolResult
from .._core.options import Approve, check_keywords
from .._run.driving import Request, Wait, directly, drive
from .function import ACALL
from .registry import ToolRegistry


class HostOptions(TypedDict, total=False):
    """`services` and `context` are values, or functions of the framework's request context."""

    services: ServiceProvider | Callable[[Any], Any] | None
    context: Mapping[Any, Any] | Callable[[Any], Any] | None
    approve: Approve | None


@contextmanager
def requires(package: str) -> Iterator[None]:
    """Turn a failed import of an optional package into a message that names it."""
    try:
        yield
    except ImportError as error:
        raise ImportError(
            f"This part of aitools needs the package {package}: pip install '{package}' ({error})",
            name=error.name,
        ) from error


class Host:
    """Runs a registry's calls on behalf of a framework."""

    def __init__(self, tools: Any, options: HostOptions) -> None:
        check_keywords(options, HostOptions)
        self.registry = tools if isinstance(tools, ToolRegistry) else ToolRegistry(tools)
        self.approve = options.get("approve")
        self._given: dict[str, Any] = {k: v for k, v in options.items() if v is not None}
        # A dishka container is callable too, but it has `get`.
        self._per_request = [
            key
            for key, value in self._given.items()
            if key != "approve" and not hasattr(value, "get")
        ]

    async def keywords(self, request: Any, wait: Wait = directly) -> dict[str, Any]:
        """The keywords of a call that is made for this request."""
        host = dict(self._given)
        for key in self._per_request:
            value = host[key](request)
            host[key] = await wait(value) if inspect.iscoroutine(value) else value
        return host

    async def acall(self, call: ToolCall, request: Any, **more: Any) -> ToolResult:
        host = more | await self.keywords(request)
        return await self.registry._entry(call.name, ACALL)(call.arguments, call, host)  # type: ignore[no-any-return]

    def call(self, call: ToolCall, request: Any) -> ToolResult:
        return self.registry.dispatch([call], **drive(self.keywords(request, Request)))[0]


def approved(call: ToolCall) -> bool:
    """The `approve` for a call that a person has already approved."""
    return True
