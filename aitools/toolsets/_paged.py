"""Long results that the model reads a page at a time."""

from __future__ import annotations

from typing import Any

from aitools import (
    AIFunction,
    AIFunctionDeclaration,
    DefinitionError,
    SerializerOptions,
    Store,
    ToolRegistry,
    ToolResult,
)
from aitools._tools.toolsets import toolset_of
from aitools.stores import Pager

_READ_RESULT = "read_result"


def paged(
    registry: ToolRegistry,
    budget: int = 20_000,
    store: Store | None = None,
    *,
    ttl: float = 24 * 3600,
) -> ToolRegistry:
    """Let the model read long results a page at a time.

    A result longer than `budget` is kept in the store. The model gets the first page, which is
    valid JSON, and reads the rest with `read_result`. `ToolResult.value` is still the whole result.

    Args:
        registry: The tools. They keep all their options.
        budget: The most characters that the model gets from one call. It must be at least 500.
        store: Where results are kept. The default is one `MemoryStore` for the whole process.
        ttl: How many seconds a result is kept.

    Returns:
        A new registry of the same tools, and the tool `read_result`.

    Raises:
        DefinitionError: If the registry already has a tool named `read_result`.
    """
    if _READ_RESULT in registry:
        raise DefinitionError(
            f"This registry already has a tool named {_READ_RESULT}. Apply paged once, after "
            "merging registries, or give your own tool another name."
        )
    pager = Pager(budget, store, ttl=ttl)
    reader = _read_result(pager)

    def make(tools: ToolRegistry) -> ToolRegistry:
        tools = tools.with_middleware(pager)
        tools.add(reader)
        return tools

    return toolset_of(registry, make)


def paged_like(toolset: ToolRegistry, source: ToolRegistry) -> ToolRegistry:
    """If `source` is paged, page the toolset that was made from it in the same way."""
    readers = list(filter(_is_reader, source))
    if not readers:
        return toolset
    pager = next(layer for layer in readers[0].options.middleware if isinstance(layer, Pager))
    return toolset.with_middleware(pager) | ToolRegistry(readers)


def _is_reader(tool: AIFunctionDeclaration) -> bool:
    """Whether this is `read_result`, which `prefixed` may have renamed."""
    return isinstance(getattr(tool.options.async_variant, "__self__", None), _Reader)


class _Reader:
    """The functions of `read_result`. They accept `total`, as models copy it from `omitted`."""

    def __init__(self, pager: Pager) -> None:
        self._pager = pager

    def read_result(
        self, handle: str, path: str = "", offset: int = 0, total: int | None = None
    ) -> ToolResult:
        """Read more of a long result. Take the path and offset from an entry of its `omitted`.

        Args:
            handle: From the result's page.
            path: A JSON Pointer from the result's root.
            offset: The first item, key or character to give. Negative counts from the end.
            total: Ignored.
        """
        return self._pager.read(handle, path, offset)

    async def aread_result(
        self, handle: str, path: str = "", offset: int = 0, total: int | None = None
    ) -> ToolResult:
        return await self._pager.aread(handle, path, offset)


def _read_result(pager: Pager) -> AIFunction[..., Any]:
    reader = _Reader(pager)
    return AIFunction(
        reader.read_result,
        async_variant=reader.aread_result,
        read_only=True,
        idempotent=True,
        destructive=False,
        exclude_result_schema=True,
        # Set explicitly, so that a registry's options for the user's tools do not apply here.
        requires_approval=False,
        visible=None,
        sequential=False,
        defer_loading=False,
        executor=None,
        marshal_result=None,
        configure_parameter_binding=None,
        serializer_options=SerializerOptions(max_result_chars=SerializerOptions.max_result_chars),
    )
