"""What the MCP server and the framework bridges have in common."""

import inspect
from collections.abc import Awaitable, Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Unpack

from .._core.call_options import BridgeOptions, CallOptions, check_keywords
from .._core.calls import ToolCall, outermost
from .._core.content import well_formed
from .._core.declaration import AIFunctionDeclaration
from .._core.lazy import lazy_import, requires
from .._core.results import ToolResult
from .._run.batches import waiting_for
from .._run.driving import block_on
from .._run.signals import NO_SIGNALS, Signals, current_signals, is_pause
from .._run.waiting import running_loop
from .._schema.walk import transform
from .members import is_gateway
from .registry import ToolRegistry
from .visibility import is_visible

if TYPE_CHECKING:
    from .turns import Place

__all__ = [
    "SOURCE_TOOL",
    "Bridge",
    "Signals",
    "approved",
    "block_on",
    "is_gateway",
    "is_pause",
    "requires",
    "transform",
    "waiting_for",
    "well_formed",
]

_turns = lazy_import("aitools._tools.turns")  # which imports asyncio

SOURCE_TOOL = "source_tool"
"""The key of `additional_properties` under which `from_tools` keeps a framework's own tool."""


class Bridge:
    """Runs a registry's calls on behalf of a framework.

    In its methods, `request` is the framework's own context of a call, which the user's
    `services` and `context` functions get. `turn` is any value that is equal for the calls that
    must be ordered as one batch, or None. The framework's `signals` are raised to the caller.
    """

    def __init__(self, tools: Any, options: BridgeOptions, signals: Signals = NO_SIGNALS) -> None:
        check_keywords(options, BridgeOptions.__optional_keys__)
        self.registry = tools if isinstance(tools, ToolRegistry) else ToolRegistry(tools)
        self.approve = options.get("approve")
        self._signals = signals
        self._fixed: dict[str, Any] = {}
        self._per_request: dict[str, Any] = {}
        for key, value in options.items():
            # A dishka container is callable too, but it has `get`.
            if key != "approve" and callable(value) and not hasattr(value, "get"):
                self._per_request[key] = value
            elif value is not None:
                self._fixed[key] = value

    @property
    def has_context_per_request(self) -> bool:
        """Whether `context` is a function of the request."""
        return "context" in self._per_request

    async def _aoption(self, key: str, request: Any) -> Any:
        if key not in self._per_request:
            return self._fixed.get(key)
        value = self._per_request[key](request)
        if inspect.iscoroutine(value):
            return await value
        return value

    def _option(self, key: str, request: Any) -> Any:
        if key not in self._per_request:
            return self._fixed.get(key)
        value = self._per_request[key](request)
        if inspect.iscoroutine(value):
            return block_on(value)
        return value

    async def acontext(self, request: Any) -> Mapping[Any, Any]:
        """The context for this request."""
        return await self._aoption("context", request) or {}

    def context(self, request: Any) -> Mapping[Any, Any]:
        """The sync form of `acontext`."""
        return self._option("context", request) or {}

    def is_visible(self, tool: AIFunctionDeclaration, context: Mapping[Any, Any] | None) -> bool:
        """Whether the registry would let a call with this context reach the tool."""
        return is_visible(tool, context or self.registry.viewer)

    async def call_options(self, request: Any) -> CallOptions:
        """The options of a call that is made for this request."""
        options: Any = dict(self._fixed)
        for key in self._per_request:
            options[key] = await self._aoption(key, request)
        return options  # type: ignore[no-any-return]

    def place_in(self, turn: Hashable | None, call: ToolCall) -> "Place":
        """A place for a call in the line of its turn. Enter it with `with`."""
        call = outermost(call)
        may_overlap = True
        if call.name in self.registry:
            may_overlap = self.registry[call.name].options.for_call(call).may_overlap
        return _turns().Place(turn, may_overlap)  # type: ignore[no-any-return]

    async def acall(
        self,
        call: ToolCall,
        request: Any,
        turn: Hashable | None,
        run: Callable[[ToolCall, CallOptions], Awaitable[ToolResult]] | None = None,
        **more: Unpack[CallOptions],
    ) -> ToolResult:
        """Run a call in order with the others of its turn, as `adispatch` would.

        If `run` is given, it is used instead of `arun`. The bridge's options win over `more`.
        """
        with self.place_in(turn, call) as place, self._noting_pause(call, place):
            await place.await_turn()
            options: CallOptions = {**more, **await self.call_options(request)}
            if refusal := self._behind_held_call(call, place, options.get("context")):
                return refusal
            result = await (run or self.arun)(call, options)
            place.note(outermost(call), is_held=result.status == "needs_approval")
            return result

    def call(
        self,
        call: ToolCall,
        request: Any,
        turn: Hashable | None,
        run: Callable[[ToolCall, CallOptions], ToolResult] | None = None,
    ) -> ToolResult:
        """The sync form of `acall`."""
        if running_loop() is not None:
            turn = None  # waiting would block the loop that the earlier calls run on
        with self.place_in(turn, call) as place, self._noting_pause(call, place):
            place.wait()
            options: Any = dict(self._fixed)
            options |= {key: self._option(key, request) for key in self._per_request}
            if refusal := self._behind_held_call(call, place, options.get("context")):
                return refusal
            result = (run or self.run)(call, options)
            place.note(outermost(call), is_held=result.status == "needs_approval")
            return result

    async def arun(self, call: ToolCall, options: CallOptions) -> ToolResult:
        """Run a call now, with these options and no others."""
        earlier = current_signals.set(self._signals)
        try:
            return (await self.registry.adispatch([call], **options))[0]
        finally:
            current_signals.reset(earlier)

    def run(self, call: ToolCall, options: CallOptions) -> ToolResult:
        """The sync form of `arun`."""
        earlier = current_signals.set(self._signals)
        try:
            return self.registry.dispatch([call], **options)[0]
        finally:
            current_signals.reset(earlier)

    @contextmanager
    def _noting_pause(self, call: ToolCall, place: "Place") -> Iterator[None]:
        """If a call pauses the framework's run, later calls of its turn treat it as held."""
        try:
            yield
        except self._signals.pauses:
            place.note(outermost(call), is_held=True)
            raise

    def _behind_held_call(
        self, call: ToolCall, place: "Place", context: Mapping[Any, Any] | None
    ) -> ToolResult | None:
        """If the call is sequential and an earlier call is held, the result that cancels it."""
        call = outermost(call)
        if call.name not in self.registry:
            return None
        tool = self.registry[call.name]
        if not tool.options.for_call(call).sequential:
            return None
        held = place.earlier_held_call(call.id)
        if held is None or not self.is_visible(tool, context):
            return None
        return waiting_for(held, call)


def approved(call: ToolCall) -> bool:
    """The `approve` for a call that a person has already approved."""
    return True
