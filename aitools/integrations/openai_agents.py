"""aitools tools in an openai-agents `Agent`.

The framework first asks each call of a turn whether it needs approval (`_should_pause`), and then
runs the calls that may run (`_run`). It does not say which run or turn a call belongs to, so this
relies on two undocumented facts: the calls of one run share one `ctx.usage` object, and
`usage.requests` goes up with each turn.
"""

from __future__ import annotations

import json
import logging
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Unpack
from weakref import WeakKeyDictionary, finalize

import msgspec

from aitools import (
    AIFunction,
    AIFunctionDeclaration,
    BridgeOptions,
    DataContent,
    RegistryKeywords,
    ToolCall,
    ToolRegistry,
    ToolResult,
    UriContent,
)
from aitools._results import media
from aitools._tools.hosting import SOURCE_TOOL, Bridge, Signals, requires, waiting_for
from aitools._tools.resuming import approve_as_sent, is_answered_by, not_run
from aitools.providers import openai_responses

from ._content import blocks_or_text
from ._run_contexts import (
    openai_agents_agent,
    openai_agents_call_id,
    openai_agents_context,
    setting,
)

with requires("openai-agents"):
    import agents

__all__ = ["from_tools", "tools"]

_SIGNALS = Signals(
    others=(
        agents.ToolInputGuardrailTripwireTriggered,
        agents.ToolOutputGuardrailTripwireTriggered,
    )
)

_GIVE_APPROVE = "Give the bridge an approve= function, which is shown every call and every value."


class _Order:
    """Which calls of one run come after a held call in their turn, and so must not run.

    It is filled in as the framework asks whether each call needs approval.
    """

    def __init__(self) -> None:
        self._turn = -1
        self._held: ToolResult | None = None  # the first call of the turn that pauses the run
        self._not_behind: set[str] = set()
        # Not cleared when the turn's number changes, since a nested agent's requests change it too.
        self._behind: dict[str, ToolResult] = {}

    def add(self, call_id: str, turn: int, *, is_sequential: bool) -> bool:
        """Note the next call. Returns True if it must not run."""
        if turn != self._turn:
            self._turn = turn
            self._held = None
            self._not_behind = set()
        if self._held is None:
            self._not_behind.add(call_id)
        elif is_sequential:
            self._behind[call_id] = self._held
        return call_id in self._behind

    def hold(self, call_id: str, name: str) -> None:
        """Note that a call pauses the run."""
        self._held = self._held or ToolResult(call_id, name, "needs_approval", "")

    def held_before(self, call_id: str, turn: int) -> ToolResult | None:
        """The held call that keeps this sequential call from running, if there is one."""
        # The framework does not ask about a call to a tool that is always approved.
        if call_id not in self._behind and turn == self._turn and call_id not in self._not_behind:
            return self._held
        return self._behind.pop(call_id, None)


_orders: dict[Hashable, _Order] = {}  # by run
# By the context of a call: its artifact, until the framework asks for it.
_artifacts: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()


def tools(
    registry: Iterable[AIFunctionDeclaration], **options: Unpack[BridgeOptions]
) -> list[agents.Tool]:
    """The value for `Agent(tools=...)`: the tools that the registry lists now.

    Without `approve`, a call that needs approval pauses the run as one of its `interruptions`.
    An interruption shows the arguments as the model sent them, so an approved call does not run if
    it would get other values.

    A tool's artifact is `custom_data["artifact"]` of its output item, as JSON.

    Args:
        registry: A `ToolRegistry`, or any iterable of tools.
        **options: See `BridgeOptions`. A function gets the `RunContextWrapper`.
    """
    bridge = Bridge(registry, options, _SIGNALS)
    listed = list(bridge.registry)
    may_pause = bridge.approve is None and any(tool.options.requires_approval for tool in listed)
    return [_BridgedTool(tool, bridge).as_function_tool(may_pause) for tool in listed]


def from_tools(tools: Iterable[agents.Tool], **options: Unpack[RegistryKeywords]) -> ToolRegistry:
    """A registry of the SDK's own function tools. It needs jsonschema-rs.

    They keep `needs_approval`, `is_enabled`, their guardrails and their timeouts. Under this
    module's `tools` they get the run's context. Elsewhere `ctx.context` is what the call's
    `context` has under the key `"context"`.

    - `custom_data_extractor` gives the artifact. `timeout_behavior` and `timeout_error_function`
      are lost.
    - As in the SDK, a tool asks for approval without calling `needs_approval` if validation could
      change the arguments.
    - The name `namespace.tool` becomes `namespace_tool`.

    Args:
        tools: `FunctionTool`s, such as `@function_tool` makes.
        **options: As for `ToolRegistry`.

    Raises:
        DefinitionError: For a hosted tool, an agent as a tool, or an `is_enabled` that awaits.
    """
    from ._from_openai_agents import converted

    return converted(tools, options)


class _BridgedTool:
    """The callbacks of one `FunctionTool`."""

    def __init__(self, tool: AIFunctionDeclaration, bridge: Bridge) -> None:
        self._tool = tool
        self._bridge = bridge

    def as_function_tool(self, run_may_pause: bool) -> agents.FunctionTool:
        tool = self._tool
        [definition] = openai_responses.tools([tool], hosted_search=False)
        function_tool = agents.FunctionTool(
            tool.name,
            tool.description_with_examples,
            definition["parameters"],
            self._run,
            strict_json_schema=False,
            defer_loading=tool.options.defer_loading,
            custom_data_extractor=self._custom_data,
        )
        if run_may_pause and (tool.options.requires_approval or tool.options.sequential):
            function_tool.needs_approval = self._should_pause
        if tool.options.visible is not None:
            function_tool.is_enabled = self._is_visible
        return function_tool

    def _custom_data(self, output: Any) -> dict[str, Any] | None:
        data = _artifact_as_custom_data(output)
        source = self._tool.additional_properties.get(SOURCE_TOOL)
        has_extractor = getattr(source, "custom_data_extractor", None) is not None
        if has_extractor and data and isinstance(data["artifact"], dict):
            return data["artifact"]  # unwrapped, as the SDK gives it without aitools
        return data

    async def _is_visible(self, ctx: Any, agent: Any) -> bool:
        with _in_run(ctx, agent):
            return self._bridge.is_visible(self._tool, await self._bridge.acontext(ctx))

    async def _should_pause(self, ctx: Any, arguments: dict[str, Any], call_id: str) -> bool:
        """Whether to pause for approval. It also notes which calls come after a held call."""
        tool = self._tool
        call = ToolCall(call_id, tool.name, arguments)
        with self._bridge.place_in(("approvals", _run_of(ctx)), call) as place:
            await place.await_turn()
            order = _order_of(ctx)
            is_sequential = bool(tool.options.for_call(call).sequential)
            if order.add(call_id, ctx.usage.requests, is_sequential=is_sequential):
                return False  # as an interruption, it could be approved and run first
            if not isinstance(tool, AIFunction):
                return False
            options = await self._bridge.call_options(ctx)
            with _in_run(ctx, None), setting(openai_agents_call_id, call_id):
                if not await tool.needs_approval(arguments, **options):
                    return False
            if await is_answered_by(options.get("ledger"), call, tool):
                return False
            order.hold(call_id, tool.name)
            return True

    async def _run(self, ctx: Any, arguments: str) -> Any:
        tool = self._tool
        call = ToolCall(ctx.tool_call_id, tool.name, arguments)
        approve = approve_as_sent(call, tool, _GIVE_APPROVE) if _was_approved(ctx) else None
        with self._bridge.place_in(_run_of(ctx), call) as place:
            await place.await_turn()
            if tool.options.for_call(call).sequential:
                held = _order_of(ctx).held_before(call.id, ctx.usage.requests)
                if held is not None:
                    return waiting_for(held, call).text
            options = await self._bridge.call_options(ctx)
            with _in_run(ctx, ctx.agent):
                result = await self._bridge.arun(call, {"approve": approve, **options})
        if result.held_call is not None:  # an inner call, or middleware changed the arguments
            reason = "It needs approval, and the run cannot pause once a call has begun."
            result = not_run(result.held_call, reason, _GIVE_APPROVE)
        if result.artifact is not None:
            _artifacts[ctx] = result.artifact
        return blocks_or_text(result, "openai_agents", _text_block, _data_block, _link_block)


@contextmanager
def _in_run(ctx: Any, agent: Any) -> Iterator[None]:
    """Let the tools of `from_tools` have the run's own context."""
    with setting(openai_agents_context, ctx), setting(openai_agents_agent, agent):
        yield


def _was_approved(ctx: Any) -> bool:
    """Whether a person has approved this call, looked up in the same way as the framework does."""
    name, namespace = ctx.tool_name, ctx.tool_namespace
    if namespace is None or ctx.agent is None or ctx.tool_call is None:
        return ctx.is_tool_approved(ctx.qualified_tool_name, ctx.tool_call_id) is True
    call = agents.ToolApprovalItem(ctx.agent, ctx.tool_call, name, tool_namespace=namespace)
    status = ctx.get_approval_status(
        name, ctx.tool_call_id, tool_namespace=namespace, current_invocation=call
    )
    return status is True


def _run_of(ctx: Any) -> Hashable:
    """Each call has a context of its own, but the contexts of one run share their `usage`."""
    return id(ctx.usage)


def _order_of(ctx: Any) -> _Order:
    run = _run_of(ctx)
    if run not in _orders:
        _orders[run] = _Order()
        finalize(ctx.usage, _orders.pop, run)
    return _orders[run]


def _artifact_as_custom_data(output: Any) -> dict[str, Any] | None:
    """The call's artifact as JSON. The framework stores it, and fails the run on any other data."""
    artifact = _artifacts.pop(output.tool_context, None)
    if artifact is None:
        return None
    try:
        return {"artifact": json.loads(msgspec.json.encode(artifact))}
    except (TypeError, ValueError, RecursionError):
        logging.getLogger("aitools").error(
            "The artifact of %r was dropped: openai-agents takes only JSON", output.tool.name
        )
        return None


def _text_block(text: str) -> Any:
    return agents.ToolOutputText(text=text)


def _data_block(item: DataContent, media_type: str) -> Any:
    if media_type in media.IMAGES:
        return agents.ToolOutputImage(image_url=media.data_url(item, media_type))
    if media_type == media.PDF:
        data = media.data_url(item, media_type)
        return agents.ToolOutputFileContent(filename="document.pdf", file_data=data)
    return None


def _link_block(item: UriContent, media_type: str) -> Any:
    if media.is_web(item) and media_type in media.IMAGES:
        return agents.ToolOutputImage(image_url=item.uri)
    if media.is_web(item) and media_type == media.PDF:
        return agents.ToolOutputFileContent(file_url=item.uri)
    return None
