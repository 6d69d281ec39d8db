"""The registry that `@ai_function` uses unless it is given another."""

from __future__ import annotations

from typing import Any

from .._core.declaration import AIFunctionDeclaration
from .._core.errors import DefinitionError
from .function import AIFunction
from .members import Member
from .registry import ToolRegistry


class _DefaultRegistry(ToolRegistry):
    """Reports a name clash only when it is read, since most programs never read this registry."""

    def __init__(self) -> None:
        super().__init__()
        self._clashes: dict[str, DefinitionError] = {}

    def _on_clash(self, name: str, error: DefinitionError) -> None:
        self._clear_caches(name)
        self._clashes[name] = error

    def add(self, tool: Any, replace: bool = False, *, listed: bool = True) -> Any:
        with self._lock:
            tool = super().add(tool, replace, listed=listed)
            if replace:
                self._clashes.pop(tool.name, None)
            return tool

    def remove(self, tool: str | AIFunctionDeclaration) -> None:
        with self._lock:
            super().remove(tool)
            self._clashes.pop(tool if isinstance(tool, str) else tool.name, None)

    def _all_members(self) -> list[Member]:
        with self._lock:
            for error in self._clashes.values():
                raise DefinitionError(*error.args)
            return super()._all_members()

    def __getitem__(self, name: str) -> AIFunction[..., Any]:
        if name in self._clashes:
            raise DefinitionError(*self._clashes[name].args)
        return super().__getitem__(name)


default_registry: ToolRegistry = _DefaultRegistry()
"""Where `@ai_function` registers a tool unless it is told otherwise."""
