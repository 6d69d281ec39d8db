"""What `aitools.toolsets` is built with, so that later changes reach a toolset's inner tools."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from .._core.calls import ToolCall, outermost
from .._core.faults import clip
from .._core.json import key_of_step
from .._core.lazy import requires
from .._core.logs import log_error
from .contents import Contents, Gateway
from .function import AIFunction
from .members import Member
from .registry import ToolRegistry
from .visibility import is_visible

__all__ = [
    "InnerTools",
    "clip",
    "gateway_to",
    "is_visible",
    "key_of_step",
    "log_error",
    "requires",
    "toolset_of",
    "unlisted",
]


class InnerTools(NamedTuple):
    """The tools that a gateway, such as `call_tool`, leads to.

    Attributes:
        prefix: What `prefixed` has put before the toolset's names.
        read_only: True if every inner tool is read-only, listed or not. Otherwise None.
        visible: The gateway's own `visible` option.
    """

    registry: ToolRegistry
    prefix: str
    read_only: bool | None
    visible: object

    def registry_for(self, call: ToolCall) -> ToolRegistry:
        """The tools under the names that this call of the gateway uses.

        Calls that were held before 0.2.0 name their inner tools without the toolset's prefix.
        """
        if call.resumes is None or not self.prefix:
            return self.registry
        name = outermost(call.resumes).name
        if name in self.registry or self.prefix + name not in self.registry:
            return self.registry
        contents = self.registry._contents()
        members = {}
        for member in contents.members.values():
            tool = member.tool._renamed(member.tool.name.removeprefix(self.prefix))
            members[tool.name] = member.with_tool(tool)
        return _registry_like(contents, members)


def gateway_to(
    registry: ToolRegistry,
    make: Callable[[InnerTools], AIFunction[..., Any]],
    also_inherits: tuple[str, ...] = (),
) -> AIFunction[..., Any]:
    """A tool that finds or calls a registry's tools.

    Args:
        make: Builds the tool. It is called again whenever a registry that holds the tool filters,
            renames or guards the inner tools.
        also_inherits: Options for running, such as `"timeout"`, that the tool takes from its
            registries. Otherwise only the inner tools get them.
    """

    def make_for(gateway: Gateway, visible: object) -> AIFunction[..., Any]:
        hints = {member.tool.read_only for member in gateway.inner.members.values()}
        read_only = True if hints == {True} else None
        inner = ToolRegistry._from_contents(gateway.inner)
        return make(InnerTools(inner, gateway.prefix, read_only, visible))

    tool: AIFunction[..., Any] = Gateway(registry._contents(), make_for, also_inherits).build()
    return tool


def toolset_of(
    registry: ToolRegistry, make: Callable[[ToolRegistry], ToolRegistry]
) -> ToolRegistry:
    """The result of `make` for a copy of the registry. It follows a `ChangingRegistry`."""

    def make_contents(contents: Contents) -> Contents:
        return make(ToolRegistry._from_contents(contents))._contents()

    return registry._derive(make_contents, registry)


def unlisted(registry: ToolRegistry, but_not: ToolRegistry) -> ToolRegistry:
    """The registry's tools as unlisted tools, leaving out the names that `but_not` has."""
    contents = registry._contents()
    members = {
        name: Member(member.tool, member.as_added, is_listed=False)
        for name, member in contents.members.items()
        if name not in but_not
    }
    return _registry_like(contents, members)


def _registry_like(contents: Contents, members: dict[str, Member]) -> ToolRegistry:
    """A registry of these members, with the options and the viewer of `contents`."""
    return ToolRegistry._from_contents(
        Contents.of(members, contents.keywords, contents.viewer, members)
    )
