"""What the MCP server and the framework bridges have in common. It uses only public names."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypedDict, Unpack

from .._core.arguments import ServiceProvider
from .._core.call_options import Approve, CallOptions, check_keywords
from .._core.calls import ToolCall
from .._core.results import ToolResult
from .._run.driving import block_on
from .registry import ToolRegistry


class BridgeOptions(TypedDict, total=False):
    """The keywords of the MCP server and of the framework bridges.

    Attributes:
        services: As in `CallOptions`, or a sync or async function that gives it for the
            framework's own context of a request.
        context: Likewise.
        approve: As in `CallOptions`. Without it, the framework's own way to ask is used.
    """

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


class Bridge:
    """Runs a registry's calls on behalf of a framework."""

    def __init__(self, tools: Any, options: BridgeOptions) -> None:
        check_keywords(options, BridgeOptions.__optional_keys__)
        self.registry = tools if isinstance(tools, ToolRegistry) else ToolRegistry(tools)
        self.approve = options.get("approve")
        self._given: dict[str, Any] = {k: v for k, v in options.items() if v is not None}
        # A dishka container is callable too, but it has `get`.
        self._per_request = [
            key
            for key in ("services", "context")
            if key in self._given and not hasattr(self._given[key], "get")
        ]

    async def call_options(self, request: Any) -> CallOptions:
        """The options of a call that is made for this request."""
        options: Any = dict(self._given)
        for key in self._per_request:
            value = options[key](request)
            options[key] = await value if inspect.iscoroutine(value) else value
        return options  # type: ignore[no-any-return]

    async def acall(self, call: ToolCall, request: Any, **more: Unpack[CallOptions]) -> ToolResult:
        """Run a call. The bridge's own options win over `more`."""
        options: CallOptions = {**more, **await self.call_options(request)}
        [result] = await self.registry.adispatch([call], **options)
        return result

    def call(self, call: ToolCall, request: Any) -> ToolResult:
        """The sync form of `acall`."""
        options = dict(self._given)
        for key in self._per_request:
            value = options[key](request)
            options[key] = block_on(value) if inspect.iscoroutine(value) else value
        [result] = self.registry.dispatch([call], **options)
        return result


def approved(call: ToolCall) -> bool:
    """The `approve` for a call that a person has already approved."""
    return True
