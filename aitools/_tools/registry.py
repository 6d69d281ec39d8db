"""A set of tools by name, and the calls to them."""

from __future__ import annotations

import threading
from collections.abc import AsyncGenerator, Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar, Unpack, overload

from .._core.arguments import Arguments, with_call_options
from .._core.call_options import CallOptions, check_call_options
from .._core.calls import ToolCall, outermost
from .._core.declaration import AIFunctionDeclaration
from .._core.errors import DefinitionError
from .._core.faults import listing
from .._core.lazy import lazy_import
from .._core.progress import ToolProgress
from .._core.results import ToolResult
from .._core.tool_options import Middleware, RegistryKeywords, ToolOptions, checked_keywords
from .clashes import clash, is_redefinition
from .function import AIFunction
from .members import Member, inheriting, is_gateway
from .vectors import Embed
from .visibility import Context, is_visible, only_where_visible, with_default_context

if TYPE_CHECKING:
    from .._run.batches import Job
    from .._run.entries import Entry
    from .contents import Contents

P = ParamSpec("P")
R = TypeVar("R")
D = TypeVar("D", bound=AIFunctionDeclaration)

_contents_module = lazy_import("aitools._tools.contents")
_batches = lazy_import("aitools._run.batches")
_async_batches = lazy_import("aitools._run.async_batches")
_streaming = lazy_import("aitools._run.streaming")
# A call to an unknown tool does nothing, so it need not wait its turn.
_UNKNOWN_TOOL_OPTIONS = ToolOptions(read_only=True)


class ToolRegistry:
    """Tools by name, in the order of registration. Safe to use and change from any thread.

    Iterate it, or give it to a provider module, to list the tools. Give the model's calls to
    `dispatch` or `adispatch` to run them.

    Args:
        tools: Tools, declarations or plain callables.
        **options: See `ToolOptions`. An option applies to every tool that does not set it itself,
            and `middleware` wraps each tool's own. The registry then holds a copy of the tool.
    """

    _is_followed = False  # whether registries made from this one follow its changes

    def __init__(
        self,
        tools: Iterable[AIFunctionDeclaration | Callable[..., Any]] = (),
        **options: Unpack[RegistryKeywords],
    ) -> None:
        self._keywords: Mapping[str, Any] = checked_keywords(options, RegistryKeywords)
        self._members: dict[str, Member] = {}
        self._lock = threading.RLock()
        self._sync_entries: dict[str, Entry] = {}
        self._async_entries: dict[str, Entry] = {}
        self._gateways: frozenset[str] = frozenset()  # see `contents.py`
        self._snapshot: Contents | None = None
        self._viewer: Context = {}  # the context that `visible_to` was given
        # Gateways are added last, or each later tool could make them be rebuilt.
        gateways = []
        for tool in tools:
            if isinstance(tool, AIFunction) and is_gateway(tool):
                gateways.append(tool)
                self._members.setdefault(tool.name, Member(tool, tool, True))  # keeps its place
            else:
                self.add(tool)
        for tool in gateways:
            self.add(tool)

    def __iter__(self) -> Iterator[AIFunctionDeclaration]:
        return iter([member.tool for member in self._all_members() if member.is_listed])

    def __len__(self) -> int:
        with self._lock:
            return sum(member.is_listed for member in self._members.values())

    def __contains__(self, name: object) -> bool:
        return name in self._members

    def __getitem__(self, name: str) -> AIFunction[..., Any]:
        """The tool of this name. It is typed as `AIFunction`, but may be a declaration."""
        return self._members[name].tool  # type: ignore[return-value]

    def __repr__(self) -> str:
        return f"<ToolRegistry [{listing(list(self._members))}]>"

    def _all_members(self) -> list[Member]:
        with self._lock:
            return list(self._members.values())

    # Adding and removing tools

    @overload
    def add(self, tool: D, replace: bool = False, *, listed: bool = True) -> D: ...
    @overload
    def add(
        self, tool: Callable[P, R], replace: bool = False, *, listed: bool = True
    ) -> AIFunction[P, R]: ...
    def add(self, tool: Any, replace: bool = False, *, listed: bool = True) -> Any:
        """Register a tool.

        Args:
            tool: A tool, a declaration, or a plain callable to make a tool of.
            replace: If True, replace any tool that has the same name.
            listed: If False, the tool runs when it is called by name, but it is not iterated,
                counted, suggested or found by `search`.

        Returns:
            The tool as the registry holds it, with the registry's options.

        Raises:
            DefinitionError: If the callable cannot be a tool, or another tool has its name.
        """
        if not isinstance(tool, AIFunctionDeclaration):
            tool = self._make_tool(tool, {})
        if isinstance(tool, AIFunction) and tool._is_unbound:
            raise tool._needs_instance()
        has_inner_tools = is_gateway(tool)
        with_options = _contents_module().with_options if has_inner_tools else inheriting
        member = Member(with_options(tool, self._keywords, replaces_earlier=True), tool, listed)
        with self._lock:
            old = self._members.get(tool.name)
            if not (old is None or replace or old.holds(tool) or is_redefinition(tool, old.tool)):
                self._on_clash(tool.name, clash(tool, old.tool))
                return member.tool
            if self._gateways or has_inner_tools:
                changed = _contents_module().changes_on_adding(
                    member, self._members, self._gateways, replace
                )
                self._put(changed)
            else:
                self._clear_caches(tool.name)
                self._members[tool.name] = member
            return self._members[tool.name].tool

    def _put(self, members: list[Member]) -> None:
        for member in members:
            name = member.tool.name
            self._clear_caches(name)
            self._members[name] = member
            self._gateways -= {name}
            if is_gateway(member.tool):
                self._gateways |= {name}

    def _make_tool(self, function: Any, keywords: dict[str, Any]) -> AIFunction[..., Any]:
        # The registry's options are passed at once, since reading the signature may need its hooks.
        tool: AIFunction[..., Any] = object.__new__(AIFunction)
        tool._define(function, keywords, dict(self._keywords))
        return tool

    def _on_clash(self, name: str, error: DefinitionError) -> None:
        raise error

    def _clear_caches(self, name: str) -> None:
        self._sync_entries.pop(name, None)
        self._async_entries.pop(name, None)
        self._snapshot = None

    def add_object(
        self, instance: object, replace: bool = False, *, only: Iterable[str] | None = None
    ) -> list[AIFunction[..., Any]]:
        """Register an object's `@ai_function` methods, including inherited ones.

        Args:
            instance: The object that the methods are bound to.
            replace: If True, replace any tools that have the same names.
            only: Register the methods of these names instead, decorated or not.

        Returns:
            The tools that were registered.

        Raises:
            DefinitionError: If a method cannot be a tool, or its name is taken. No method is
                registered then.
        """
        from .methods import decorated_methods, named_methods

        if only is None:
            tools = decorated_methods(instance, self._make_tool)
        else:
            tools = named_methods(instance, only, self._make_tool)
        with self._lock:
            for tool in ToolRegistry(tools):  # this raises if two methods have the same name
                if tool.name in self._members and not replace:
                    raise clash(tool, self._members[tool.name].tool)
            return [self.add(tool, replace) for tool in tools]

    def remove(self, tool: str | AIFunctionDeclaration) -> None:
        """Remove a tool. `call_tool` and `run_script` in this registry can no longer reach it.

        Args:
            tool: The tool, or its name.

        Raises:
            KeyError: If no tool has that name.
        """
        name = tool if isinstance(tool, str) else tool.name
        with self._lock:
            gateways = _contents_module().changes_on_removing(name, self._members, self._gateways)
            self._put(gateways)
            if name in self._members or not gateways:
                del self._members[name]
                self._gateways -= {name}
                self._clear_caches(name)

    # Deriving other registries

    def _contents(self) -> Contents:
        """A snapshot of the registry. It is the same object until the registry changes."""
        with self._lock:
            if self._snapshot is None:
                members = {member.tool.name: member for member in self._all_members()}
                self._snapshot = _contents_module().Contents.of(
                    members, self._keywords, self._viewer, self._gateways
                )
            return self._snapshot

    def _set_contents(self, contents: Contents) -> None:
        """Replace the registry's tools and options."""
        self._members = dict(contents.members)
        self._keywords, self._viewer = contents.keywords, contents.viewer
        self._gateways = contents.gateways
        self._sync_entries, self._async_entries = {}, {}
        self._snapshot = contents

    @staticmethod
    def _from_contents(contents: Contents) -> ToolRegistry:
        registry = ToolRegistry()
        registry._set_contents(contents)
        return registry

    def _derive(self, make: Callable[..., Contents], *sources: ToolRegistry) -> ToolRegistry:
        """A new registry whose contents `make` computes from the contents of the sources."""
        return self._from_contents(make(*[source._contents() for source in sources]))

    def __or__(self, other: ToolRegistry) -> ToolRegistry:
        """Merge two registries into a new one. Two tools with the same name are an error.

        This registry's options fill in any that the other's tools have not set. The exceptions are
        the options that vouch for a tool: `read_only`, `idempotent`, `destructive`, `inline`,
        `expose_errors` and `sequential=False` stay with this registry's own tools.
        """
        if not isinstance(other, ToolRegistry):
            return NotImplemented
        source = other if other._is_followed else self
        return source._derive(lambda ours, theirs: ours.merged(theirs), self, other)

    def filter(self, predicate: Callable[[AIFunctionDeclaration], object]) -> ToolRegistry:
        """Select some of the tools, as in `tools.filter(lambda tool: tool.read_only)`.

        Args:
            predicate: Receives each tool, and returns whether to keep it. It is also asked about
                unlisted tools, and about the tools behind `call_tool` and `run_script`.

        Returns:
            A new registry with the same options.
        """
        registry = self._derive(lambda contents: contents.filtered(predicate), self)
        if registry._gateways:
            _contents_module().log_emptied_gateways(self._contents(), registry._contents())
        return registry

    def prefixed(self, prefix: str) -> ToolRegistry:
        """Rename all the tools, for example to merge registries whose names clash.

        Args:
            prefix: The text to put before each name, with any separator, as in `"db_"`.

        Returns:
            A new registry with the same options.
        """
        return self._derive(lambda contents: contents.prefixed(prefix), self)

    def with_middleware(self, middleware: Middleware) -> ToolRegistry:
        """Wrap every tool's calls in one more middleware.

        Args:
            middleware: See `Middleware`. It runs outside the middleware that the tools have.

        Returns:
            A new registry of the same tools.
        """
        added = checked_keywords({"middleware": [middleware]}, RegistryKeywords)
        return self._derive(lambda old: old.with_options(added, replaces_earlier=False), self)

    def visible_to(self, context: Mapping[Any, Any] | None) -> ToolRegistry:
        """Select the tools that one user may see, in order to list them for the model.

        Calls still need `context=` for their `FromContext` parameters. If a call has a context,
        `visible` is asked again with that context.

        Args:
            context: What each tool's `visible` function receives.

        Returns:
            A new registry of the tools that are visible.
        """
        viewer = context or {}

        def make(contents: Contents) -> Contents:
            return contents.filtered(lambda tool: is_visible(tool, viewer))._replace(viewer=viewer)

        return self._derive(make, self)

    @property
    def viewer(self) -> Mapping[Any, Any]:
        """The context that was passed to `visible_to`. It is empty for other registries."""
        return self._viewer

    def search(
        self,
        query: str,
        limit: int = 5,
        *,
        embed: Embed | None = None,
        context: Mapping[Any, Any] | None = None,
    ) -> list[AIFunctionDeclaration]:
        """Find listed tools by their names, descriptions and parameters.

        Args:
            query: What the tool should do, in a few words.
            limit: The most tools to return.
            embed: A function, sync or async, from a list of texts to their vectors. With it, tools
                are found by meaning as well as by words. Each tool's vector is computed once, as
                long as you pass the same function.
            context: What each tool's `visible` function receives. The default is `viewer`.

        Returns:
            The visible tools that match, best first.
        """
        catalogue = (self._snapshot or self._contents()).catalogue

        def find(name: str) -> AIFunctionDeclaration | None:
            member = self._members.get(name)
            if member is None or not is_visible(member.tool, context or self._viewer):
                return None
            return member.tool

        return catalogue.search(query, limit, find, embed)

    # Running calls

    def call(
        self, name: str, arguments: Arguments = None, **options: Unpack[CallOptions]
    ) -> ToolResult:
        """Run one call.

        Args:
            name: The tool's name. If it is unknown, the result suggests the nearest.
            arguments: JSON text or a mapping. They are checked, repaired and converted.
            **options: See `CallOptions`.

        Returns:
            The result, also if the call failed. Its `text` can be sent to the model.
        """
        try:
            entry = self._sync_entries[name]
        except (KeyError, TypeError):
            entry = self._entry(name, is_async=False)
        return entry(arguments, options)  # type: ignore[no-any-return]

    async def acall(
        self, name: str, arguments: Arguments = None, **options: Unpack[CallOptions]
    ) -> ToolResult:
        """Run one call from async code. A sync function runs on a worker thread.

        Args:
            name: The tool's name. If it is unknown, the result suggests the nearest.
            arguments: JSON text or a mapping. They are checked, repaired and converted.
            **options: See `CallOptions`.

        Returns:
            The result, also if the call failed. Its `text` can be sent to the model.
        """
        try:
            entry = self._async_entries[name]
        except (KeyError, TypeError):
            entry = self._entry(name, is_async=True)
        result = entry(arguments, options)
        return result if type(result) is ToolResult else await result

    def dispatch(
        self, calls: Iterable[ToolCall], **options: Unpack[CallOptions]
    ) -> list[ToolResult]:
        """Run a turn's calls one after another.

        Args:
            calls: From a provider module's `calls()`, or held calls to resume.
            **options: See `CallOptions`.

        Returns:
            One result for each call, in the same order, including for calls that failed.
        """
        jobs = self._jobs(calls, options, is_async=False)
        results: list[ToolResult] = _batches().run_in_order(jobs, options)
        return results

    async def adispatch(
        self,
        calls: Iterable[ToolCall],
        *,
        max_concurrency: int = 16,
        **options: Unpack[CallOptions],
    ) -> list[ToolResult]:
        """Run a turn's calls from async code, at the same time where that is safe.

        Calls to tools that have `read_only=True` or `sequential=False` overlap. Any other call
        runs alone, after the calls before it.

        Args:
            calls: From a provider module's `calls()`, or held calls to resume.
            max_concurrency: The most calls that run at a time.
            **options: See `CallOptions`.

        Returns:
            One result for each call, in the same order, including for calls that failed.
        """
        _check_concurrency(max_concurrency)
        jobs = self._jobs(calls, options, is_async=True)
        results: list[ToolResult] = await _async_batches().run_batch(jobs, options, max_concurrency)
        return results

    def astream(
        self,
        calls: Iterable[ToolCall],
        *,
        max_concurrency: int = 16,
        **options: Unpack[CallOptions],
    ) -> AsyncGenerator[ToolProgress | ToolResult, None]:
        """Run a turn's calls as `adispatch` does, and report on them as they go.

        Use it as `async for event in registry.astream(calls)`. Leaving the loop cancels the
        remaining calls. To wait until cancelled async tools have released their resources, use
        `contextlib.aclosing`. Sync tools on worker threads are never waited for.

        Args:
            calls: From a provider module's `calls()`, or held calls to resume.
            max_concurrency: The most calls that run at a time.
            **options: See `CallOptions`.

        Returns:
            An async generator. It yields a `ToolProgress` for each report that a tool makes, and a
            `ToolResult` as each call ends.
        """
        _check_concurrency(max_concurrency)
        jobs = self._jobs(calls, options, is_async=True)
        return _streaming().stream_batch(jobs, options, max_concurrency)  # type: ignore[no-any-return]

    def _jobs(
        self, calls: Iterable[ToolCall], options: CallOptions, *, is_async: bool
    ) -> list[Job]:
        check_call_options(options)
        entries = self._async_entries if is_async else self._sync_entries
        make_job = _batches().Job
        jobs = []
        for call in calls:
            if not isinstance(call, ToolCall):
                raise TypeError(
                    f"Expected a ToolCall, got a {type(call).__name__}. Read a response with a "
                    "provider module's calls(), or a stored call with ToolCall.from_json()."
                )
            if call.parent is not None:
                call = outermost(call)
            entry = entries.get(call.name) or self._entry(call.name, is_async=is_async)
            member = self._members.get(call.name)
            if member is not None and member.tool._options.visible is not None:
                context = with_call_options(call.arguments, options).context
                if not is_visible(member.tool, context or self._viewer):
                    member = None
            if member is None:
                jobs.append(make_job(call, entry, _UNKNOWN_TOOL_OPTIONS, False))
            else:
                tool_options = member.tool._options
                if callable(tool_options.sequential):
                    tool_options = tool_options.for_call(call)
                jobs.append(make_job(call, entry, tool_options, member.tool._runs_on_loop))
        return jobs

    def _entry(self, name: str, *, is_async: bool) -> Entry:
        """Build the function that runs a tool's calls, and cache it for the next call."""
        from .unknown import deferred, through_middleware, unknown_tool

        unknown = unknown_tool(name, self._visible_names)
        middleware = self._keywords.get("middleware", ())
        unknown = through_middleware(unknown, str(name), middleware, is_async=is_async)
        with self._lock:
            if not isinstance(name, str) or name not in self._members:
                return unknown
            tool: AIFunctionDeclaration = self[name]
            if isinstance(tool, AIFunction):
                entry = tool._entry(is_async=is_async)
                if self._viewer and tool._plan.takes(CallOptions):
                    entry = with_default_context(entry, self._viewer)  # for its inner calls
            else:
                entry = deferred(name)
            if tool.options.visible is not None:
                entry = only_where_visible(entry, tool, unknown, self._viewer)
            entries = self._async_entries if is_async else self._sync_entries
            entries[name] = entry
            return entry

    def _visible_names(self, context: Context) -> list[str]:
        with self._lock:
            tools = [member.tool for member in self._members.values() if member.is_listed]
        return [tool.name for tool in tools if is_visible(tool, context or self._viewer)]


def _check_concurrency(max_concurrency: int) -> None:
    if max_concurrency < 1:
        raise ValueError("max_concurrency must be at least 1.")
