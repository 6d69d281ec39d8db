"""Registries whose tools change by themselves, and the derived registries that follow them.

A change is passed on when it happens, so a call has nothing to check.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, Unpack
from weakref import WeakSet

from .._core.declaration import AIFunctionDeclaration
from .._core.logs import log_error
from .._core.tool_options import RegistryKeywords
from .contents import Contents, Predicate, is_same_tool, options_added
from .function import AIFunction
from .pagers import Keywords
from .registry import ToolRegistry

# All these registries share one lock, since a change updates a registry and all its followers.
_lock = threading.RLock()


class ChangingRegistry(ToolRegistry):
    """A registry whose changes reach the registries made from it by `|`, a toolset and so on."""

    _is_followed = True

    def __init__(self, **options: Unpack[RegistryKeywords]) -> None:
        super().__init__(**options)
        self._lock = _lock
        self._followers: WeakSet[_Follower] = WeakSet()
        self._is_changing = False

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Group changes: no other thread interrupts them, and followers get them together."""
        with self._lock:
            if self._is_changing:
                yield
                return
            self._is_changing, before = True, self._contents()
            try:
                yield
            finally:
                self._is_changing = False
                if self._contents() is not before:
                    for follower in list(self._followers):
                        follower.catch_up()

    def add(self, tool: Any, replace: bool = False, *, listed: bool = True) -> Any:
        with self.changing():
            return super().add(tool, replace, listed=listed)

    def remove(self, tool: str | AIFunctionDeclaration) -> None:
        with self.changing():
            super().remove(tool)

    def filter(self, predicate: Predicate) -> ToolRegistry:
        shrinking = _ShrinkingFilter(predicate)
        self._contents().filtered(shrinking.choose)
        return super().filter(shrinking.still_accepts)

    def _derive(self, make: Callable[..., Contents], *sources: ToolRegistry) -> ToolRegistry:
        return _Follower(make, sources)


class _ShrinkingFilter:
    """A filter that can lose tools later, but gains none.

    A predicate's meaning can change, for example if it is a lambda that uses a loop variable. So
    the predicate is asked again only about tools that it accepted and that have since changed.
    """

    def __init__(self, predicate: Predicate) -> None:
        self._predicate = predicate
        self._accepted: dict[str, list[AIFunctionDeclaration]] = {}

    def choose(self, tool: AIFunctionDeclaration) -> bool:
        is_accepted = bool(self._predicate(tool))
        if is_accepted:
            self._accepted.setdefault(tool.name, []).append(tool)
        return is_accepted

    def still_accepts(self, tool: AIFunctionDeclaration) -> bool:
        accepted = self._accepted.get(tool.name, [])
        if any(is_same_tool(tool, earlier) for earlier in accepted):
            return True
        try:
            return bool(accepted and self._predicate(tool))
        except Exception as error:
            log_error(
                f"A filter failed on the changed tool {tool.name!r}, so the tool is left out", error
            )
            return False


class _Added(NamedTuple):
    """A tool that the user has added.

    Attributes:
        gateway_options: If the tool is a copy of one of the registry's gateways, the options that
            the user set. Only the options are reapplied, so the inner tools still follow.
    """

    tool: AIFunctionDeclaration
    is_listed: bool
    gateway_options: Keywords | None


class _Follower(ChangingRegistry):
    """A registry that is rebuilt whenever one of its sources changes.

    The user's own additions, replacements and removals are applied again each time.
    """

    def __init__(self, make: Callable[..., Contents], sources: tuple[ToolRegistry, ...]) -> None:
        super().__init__()
        self._make = make
        self._sources = [
            source if source._is_followed else ToolRegistry._from_contents(source._contents())
            for source in sources
        ]
        self._added: dict[str, _Added] = {}
        self._removed: set[str] = set()
        self._made_from = [source._contents() for source in self._sources]
        self._last_good = self._made_from  # the sources at the last time that `make` succeeded
        # This runs the user's code, so it is done without the lock.
        self._set_contents(make(*self._made_from))
        with self._lock:
            for source in self._sources:
                if isinstance(source, ChangingRegistry):
                    source._followers.add(self)
            self.catch_up()

    def add(self, tool: Any, replace: bool = False, *, listed: bool = True) -> Any:
        with self.changing():
            before = self._contents().members
            added = super().add(tool, replace, listed=listed)
            name, options = added.name, None
            is_from_source = (
                name not in self._added or self._added[name].gateway_options is not None
            )
            if name in before and is_from_source:
                options = options_added(added, before[name].tool)
            self._removed.discard(name)
            self._added[name] = _Added(self._members[name].as_added, listed, options)
            return added

    def remove(self, tool: str | AIFunctionDeclaration) -> None:
        name = tool if isinstance(tool, str) else tool.name
        with self.changing():
            super().remove(name)
            self._added.pop(name, None)
            self._removed.add(name)

    def catch_up(self) -> None:
        """Rebuild the registry if a source has changed."""
        for source in self._sources:
            if isinstance(source, _Follower):  # otherwise sources could disagree about a tool
                source.catch_up()
        now = [source._contents() for source in self._sources]
        if all(new is old for new, old in zip(now, self._made_from, strict=True)):
            return
        self._made_from = now
        try:
            contents = self._with_users_changes(self._make(*now))
            self._last_good = now
        except Exception as error:
            log_error("A registry cannot follow a change, so it leaves out the new tools", error)
            contents = self._without_new_tools(now)
        with self.changing():
            self._set_contents(contents)

    def _without_new_tools(self, now: list[Contents]) -> Contents:
        """The fallback when, for example, a server's new tool has the name of a local tool."""
        try:
            sources = map(_only_known_tools, now, self._last_good)
            return self._with_users_changes(self._make(*sources))
        except Exception as error:  # keeping the old tools could keep one that is now unsafe
            log_error("A registry cannot follow a change, and is empty until the next", error)
            return Contents.of({}, self._keywords, self._viewer, ())

    def _with_users_changes(self, contents: Contents) -> Contents:
        registry = ToolRegistry._from_contents(contents)
        for name, added in self._added.items():
            if added.gateway_options is None:
                registry.add(added.tool, replace=True, listed=added.is_listed)
            elif name in registry:
                gateway = AIFunction(registry[name], **added.gateway_options)
                registry.add(gateway, replace=True, listed=added.is_listed)
        return registry._contents().filtered(lambda tool: tool.name not in self._removed)


def _only_known_tools(now: Contents, before: Contents) -> Contents:
    names = before.all_names()
    return now.filtered(lambda tool: tool.name in names)
