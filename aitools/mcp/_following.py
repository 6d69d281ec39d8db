"""A registry that follows the tool lists of servers, and keeps its user's own changes."""

from __future__ import annotations

from typing import Any, NamedTuple, Unpack

from mcp import types

from aitools import AIFunction, RegistryKeywords
from aitools._tools.following import ChangingRegistry
from aitools._tools.names import TOOL_NAME, portable_names

from ._caller import Caller
from ._remote_tool import local_tool


class _Followed(NamedTuple):
    """A tool as its server last listed it, and as the registry got it. Either may be absent."""

    remote: types.Tool | None = None
    tool: AIFunction[..., Any] | None = None


class FollowingRegistry(ChangingRegistry):
    """The registry that `connect` gives.

    A name always means the same tool of the same server. Once the user has replaced or removed a
    tool, changes to its server's list no longer affect that name.
    """

    def __init__(self, **options: Unpack[RegistryKeywords]) -> None:
        super().__init__(**options)
        self._properties = dict(options.get("additional_properties") or {})
        self._local_names: dict[str, dict[str, str]] = {}  # by server, then by remote name
        self._followed: dict[str, _Followed] = {}  # by local name

    def follow(self, server: str, tools: list[types.Tool], caller: Caller) -> None:
        """Bring one server's tools up to date."""
        listed = {tool.name: tool for tool in tools}
        names = self._local_names.setdefault(server, {})
        wanted = {f"{server}_{name}": name for name in listed if name not in names}
        taken = set(self._followed) | {name for name in wanted if name in self}
        for full_name, local_name in portable_names(wanted, TOOL_NAME, taken).items():
            names[wanted[full_name]] = local_name
            self._followed[local_name] = _Followed()

        properties = {**self._properties, "mcp_server": server}
        updates = {}
        for remote_name, name in names.items():
            remote = listed.get(remote_name)
            if remote != self._followed[name].remote:
                tool = None if remote is None else local_tool(remote, name, caller, properties)
                updates[name] = _Followed(remote, tool)
        with self.changing():  # locked, so that a tool that the user is replacing is not lost
            for name, new in updates.items():
                self._update(name, new)

    def _update(self, name: str, new: _Followed) -> None:
        current = None
        if name in self:
            current = self[name]
        if current is not self._followed[name].tool:  # the user has replaced or removed it
            return
        if new.tool is not None:
            new = _Followed(new.remote, self.add(new.tool, replace=True))
        elif current is not None:
            self.remove(name)
        self._followed[name] = new
