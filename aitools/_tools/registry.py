"""A set of tools by name, and the calls to them."""

from __future__ import annotations

import threading
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar, Unpack, overload

from .._core.arguments import Arguments
from .._core.calls import ToolCall, ToolResult
from .._core.declaration import AIFunctionDeclaration
from .._core.errors import DefinitionError
from .._core.faults import listing
from .._core.options import CallOptions, SharedOptions, check_options
from .._run.driving import loop_is_running
from .._run.entries import LONE, Entry, stand_in
from .._run.outcomes import running_loop
from .._signature.callables import inherited_options
from .function import ACALL, CALL, AIFunction

if TYPE_CHECKING:
    from .search import Index

P = ParamSpec("P")
R = TypeVar("R")
D = TypeVar("D", bound=AIFunctionDeclaration)


class ToolRegistry:
    """Tools by name, in the order of registration. Safe to use and change from any thread.

    The options are defaults for the plain callables that it wraps and the functions decorated into
    it; a tool's own option wins. Its `middleware` goes round every tool, outside the tool's own.
    """

    def __init__(
        self,
        tools: Iterable[AIFunctionDeclaration | Callable[..., Any]] = (),
        **options: Unpack[SharedOptions],
    ) -> None:
        check_options(options, SharedOptions)
        self._middleware = tuple(options.pop("middleware", ()))
        self._defaults: dict[str, Any] = dict(options)
        self._tools: dict[str, AIFunctionDeclaration] = {}
        self._lock = threading.RLock()
        self._sync_entries: dict[str, Entry] = {}
        self._async_entries: dict[str, Entry] = {}
        self._sequential: set[str] = set()
        self._async: set[str] = set()
        self._index: Index | None = None
        for tool in tools:
            self.add(tool)

    def __iter__(self) -> Iterator[AIFunctionDeclaration]:
        with self._lock:
            return iter(list(self._tools.values()))

    def __len__(self) -> int:
        return len(self._tools)

    def __contains__(self, name: object) -> bool:
        return name in self._tools

    def __getitem__(self, name: str) -> AIFunction[..., Any]:
        """The tool of this name. Typed as what it nearly always is; it may be a declaration."""
        return self._tools[name]  # type: ignore[return-value]

    def __repr__(self) -> str:
        return f"<ToolRegistry [{listing(list(self._tools))}]>"

    @overload
    def add(self, tool: D, replace: bool = False) -> D: ...
    @overload
    def add(self, tool: Callable[P, R], replace: bool = False) -> AIFunction[P, R]: ...
    def add(self, tool: Any, replace: bool = False) -> Any:
        """Register a tool, or a callable as one, and return the tool."""
        if not isinstance(tool, AIFunctionDeclaration):
            tool = self._wrap(tool, {})
        if isinstance(tool, AIFunction) and tool._is_unbound:
            raise tool._needs_instance()
        tool = self._inside_middleware(tool)
        with self._lock:
            held = self._tools.get(tool.name)
            if held is not None and held is not tool and not (replace or _redefines(tool, held)):
                self._clash(tool, held)
            else:
                self._forget(tool.name)
                self._tools[tool.name] = tool
                if tool._options.get("sequential"):
                    self._sequential.add(tool.name)
                if isinstance(tool, AIFunction) and tool._needs_loop:
                    self._async.add(tool.name)
        return tool

    def _wrap(self, function: Any, options: Mapping[str, Any]) -> AIFunction[..., Any]:
        inherited = inherited_options(function) if self._defaults else {}
        return AIFunction(function, **{**self._defaults, **inherited, **options})

    def _inside_middleware(self, tool: D) -> Any:
        own = tuple(tool._options.get("middleware", ()))
        missing = tuple(layer for layer in self._middleware if layer not in own)
        return tool._with(middleware=missing + own) if missing else tool

    def _clash(self, tool: AIFunctionDeclaration, held: AIFunctionDeclaration) -> None:
        raise DefinitionError(_clash_message(tool, held))

    def _forget(self, name: str) -> None:
        self._sync_entries.pop(name, None)
        self._async_entries.pop(name, None)
        self._sequential.discard(name)
        self._async.discard(name)
        self._index = None

    def add_object(self, instance: object, replace: bool = False) -> list[AIFunction[..., Any]]:
        """Register an object's decorated methods, bound to it, inherited ones too."""
        cls = type(instance)
        members = {name: item for base in cls.__mro__[::-1] for name, item in vars(base).items()}
        tools = []
        for name, member in members.items():
            if _is_decorated(member):
                tool = getattr(instance, name)
                is_ready = isinstance(tool, AIFunction) and not self._defaults
                tools.append(tool if is_ready else self._wrap(tool, {}))
        if not tools:
            raise DefinitionError(
                f"This {cls.__name__} has no @ai_function methods; add_object takes an instance."
            )
        with self._lock:
            # All or none.
            for tool in ToolRegistry(tools):
                if tool.name in self._tools and not replace:
                    raise DefinitionError(_clash_message(tool, self._tools[tool.name]))
            return [self.add(tool, replace) for tool in tools]

    def remove(self, tool: str | AIFunctionDeclaration) -> None:
        """Take a tool out. Raises `KeyError` if there is none of that name."""
        name = tool if isinstance(tool, str) else tool.name
        with self._lock:
            del self._tools[name]
            self._forget(name)

    def _derive(self, tools: Iterable[AIFunctionDeclaration]) -> ToolRegistry:
        registry = ToolRegistry(tools)
        registry._defaults, registry._middleware = self._defaults, self._middleware
        return registry

    def __or__(self, other: ToolRegistry) -> ToolRegistry:
        """A new registry of the tools of both. A name that two tools have is an error."""
        if not isinstance(other, ToolRegistry):
            return NotImplemented
        merged = self._derive(self)
        for tool in other:
            if self._tools.get(tool.name) is not tool:
                if tool.name in merged:
                    raise DefinitionError(_clash_message(tool, merged[tool.name]))
                merged.add(tool)
        return merged

    def filter(self, predicate: Callable[[AIFunctionDeclaration], object]) -> ToolRegistry:
        """A new registry of the tools that the predicate accepts."""
        return self._derive(tool for tool in self if predicate(tool))

    def prefixed(self, prefix: str) -> ToolRegistry:
        """A new registry of the same tools, each named `prefix + name`."""
        return self._derive(tool._with(name=prefix + tool.name) for tool in self)

    def search(self, query: str, limit: int = 5) -> list[AIFunctionDeclaration]:
        """The tools whose names, descriptions and parameters best match some plain text."""
        with self._lock:
            if self._index is None:
                from .search import Index

                self._index = Index(list(self))
            index = self._index
        return index.search(query, limit)

    def call(
        self, name: str, arguments: Arguments = None, **host: Unpack[CallOptions]
    ) -> ToolResult:
        """Run one call. A failure is a result.

        The keywords are `services`, `context`, `cancellation`, `approve` and `on_progress`.
        """
        try:
            entry = self._sync_entries[name]
        except (KeyError, TypeError):
            entry = self._entry(name, CALL)
        return entry(arguments, LONE, host)  # type: ignore[no-any-return]

    async def acall(
        self, name: str, arguments: Arguments = None, **host: Unpack[CallOptions]
    ) -> ToolResult:
        """The async form of `call`."""
        try:
            entry = self._async_entries[name]
        except (KeyError, TypeError):
            entry = self._entry(name, ACALL)
        return await entry(arguments, LONE, host)  # type: ignore[no-any-return]

    def dispatch(self, calls: Iterable[ToolCall], **host: Unpack[CallOptions]) -> list[ToolResult]:
        """Run calls one after another, and give one result for each."""
        # Whatever can raise does so before anything runs, or the results so far would be lost.
        known = self._sync_entries
        jobs = [(known.get(call.name) or self._entry(call.name, CALL), call) for call in calls]
        if self._async and running_loop() and any(call.name in self._async for _, call in jobs):
            raise loop_is_running()
        return [entry(call.arguments, call, host) for entry, call in jobs]

    async def adispatch(
        self, calls: Iterable[ToolCall], *, max_concurrency: int = 16, **host: Unpack[CallOptions]
    ) -> list[ToolResult]:
        """Run calls concurrently, and give one result for each, in the order of the calls."""
        if max_concurrency < 1:
            raise ValueError("max_concurrency must be at least 1.")
        known = self._async_entries
        jobs = [(known.get(call.name) or self._entry(call.name, ACALL), call) for call in calls]
        return await _batch_runner()(jobs, self._sequential, host, max_concurrency)

    def _entry(self, name: str, form: int) -> Entry:
        """The way into a tool, remembered; or one that answers for a tool that cannot run."""
        with self._lock:
            try:
                tool = self[name] if isinstance(name, str) else None
            except KeyError:
                tool = None
            if isinstance(tool, AIFunction):
                entries = self._sync_entries if form == CALL else self._async_entries
                entries[name] = entry = tool._entry(form)
                return entry
            return stand_in(name, list(self._tools), tool is not None, form == ACALL)


class _DefaultRegistry(ToolRegistry):
    """Holds a clash back until it matters: most programs that fill this registry never read it."""

    def __init__(self) -> None:
        super().__init__()
        self._clashes: dict[str, str] = {}

    def _clash(self, tool: AIFunctionDeclaration, held: AIFunctionDeclaration) -> None:
        self._forget(tool.name)
        self._clashes[tool.name] = _clash_message(tool, held)

    def add(self, tool: Any, replace: bool = False) -> Any:
        with self._lock:
            tool = super().add(tool, replace)
            if replace:
                self._clashes.pop(tool.name, None)
            return tool

    def remove(self, tool: str | AIFunctionDeclaration) -> None:
        with self._lock:
            super().remove(tool)
            self._clashes.pop(tool if isinstance(tool, str) else tool.name, None)

    def __iter__(self) -> Iterator[AIFunctionDeclaration]:
        with self._lock:
            if self._clashes:
                raise DefinitionError(next(iter(self._clashes.values())))
            return super().__iter__()

    def __getitem__(self, name: str) -> AIFunction[..., Any]:
        if message := self._clashes.get(name):
            raise DefinitionError(message)
        return super().__getitem__(name)


default_registry: ToolRegistry = _DefaultRegistry()
"""Where `@ai_function` registers a tool unless it is told otherwise."""


@cache
def _batch_runner() -> Callable[..., Awaitable[list[ToolResult]]]:
    from .._run.batches import run_batch  # which imports asyncio

    return run_batch


def _is_decorated(member: object) -> bool:
    inner = member.__func__ if isinstance(member, staticmethod | classmethod) else member
    return isinstance(inner, AIFunction)


def _origin(tool: AIFunctionDeclaration) -> str:
    return f"{tool.__module__}.{tool.__qualname__}" if hasattr(tool, "__qualname__") else repr(tool)


def _redefines(tool: AIFunctionDeclaration, held: AIFunctionDeclaration) -> bool:
    """Whether this is the same tool, or a module-level `def` run again by a notebook or reload."""
    if not (isinstance(tool, AIFunction) and isinstance(held, AIFunction)):
        return False
    new, old = tool._shared.plan.target, held._shared.plan.target
    if tool._shared is held._shared:  # the same tool, put inside the middleware again
        return tool._function is held._function
    is_module_level = getattr(
        getattr(new.inner, "__code__", None), "co_qualname", ""
    ).isidentifier()
    return is_module_level and new.inner is not old.inner and _origin(tool) == _origin(held)


def _clash_message(tool: AIFunctionDeclaration, held: AIFunctionDeclaration) -> str:
    return (
        f"Two tools are named {tool.name!r}: {_origin(held)} and {_origin(tool)}. Give one another "
        "name=, use separate registries or prefixed(), or add it with replace=True."
    )
