"""What a toolset is made with, so that later guards and changes reach the tools behind it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from .contents import Contents, Gateway
from .function import AIFunction
from .members import Member
from .registry import ToolRegistry


class InnerTools(NamedTuple):
    """The tools that one of a toolset's own tools leads to.

    Attributes:
        prefix: What `prefixed` has put before the toolset's own names.
        read_only: True if all of them are, listed or not; else None.
        visible: The `visible` option of the tool that leads to them.
    """

    registry: ToolRegistry
    prefix: str
    read_only: bool | None
    visible: object


def gateway_to(
    registry: ToolRegistry, make: Callable[[InnerTools], AIFunction[..., Any]]
) -> AIFunction[..., Any]:
    """A tool that finds or calls a registry's tools.

    `make` is called again whenever a registry that holds the tool filters, renames or guards them.
    """

    def make_for(gateway: Gateway, visible: object) -> AIFunction[..., Any]:
        hints = {member.tool.read_only for member in gateway.inner.members.values()}
        read_only = True if hints == {True} else None
        inner = ToolRegistry._holding(gateway.inner)
        return make(InnerTools(inner, gateway.prefix, read_only, visible))

    tool: AIFunction[..., Any] = Gateway(registry._contents(), make_for).tool()
    return tool


def toolset_of(
    registry: ToolRegistry, make: Callable[[ToolRegistry], ToolRegistry]
) -> ToolRegistry:
    """What `make` gives for a copy of the registry. It follows one that changes by itself."""

    def make_contents(contents: Contents) -> Contents:
        return make(ToolRegistry._holding(contents))._contents()

    return registry._derive(make_contents, registry)


def unlisted(registry: ToolRegistry, but_not: ToolRegistry) -> ToolRegistry:
    """The tools whose names `but_not` lacks, to be called by name and listed nowhere."""
    contents = registry._contents()
    members = {
        name: Member(member.tool, member.as_added, is_listed=False)
        for name, member in contents.members.items()
        if name not in but_not
    }
    contents = Contents.of(members, contents.keywords, contents.viewer, contents.gateways)
    return ToolRegistry._holding(contents)
