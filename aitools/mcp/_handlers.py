"""Listing a registry's tools for an MCP client, and running the client's calls."""

from __future__ import annotations

import asyncio
import math
import os
from collections.abc import Coroutine, Generator, Hashable
from contextlib import ExitStack
from types import coroutine
from typing import Any

import anyio
from mcp import MCPError, types
from mcp.server import ServerRequestContext

from aitools import AIFunction, CallOptions, Ledger, OnProgress, ToolCall, ToolResult
from aitools._tools.hosting import Bridge, well_formed
from aitools._tools.resuming import refusal_to_pause

from . import _approval
from ._results import ServedTool

_CALL_ID_KEY = "aitools/call_id"


class Handlers:
    """What `create_server` and the FastMCP provider share.

    In its methods, `host_context` is what the user's `context`, `services` and `ledger` functions
    get: the SDK's request, or FastMCP's `Context`. Where it is None there is no request, and a
    tool that has a `visible` rule is hidden.
    """

    def __init__(self, bridge: Bridge) -> None:
        self._bridge = bridge
        self._registry = bridge.registry
        self._served: dict[str, ServedTool] = {}

    def _as_served(self, tool: AIFunction[..., Any]) -> ServedTool:
        served = self._served.get(tool.name)
        if served is None or served.tool is not tool:
            served = self._served[tool.name] = ServedTool(tool)
        return served

    def _find(self, name: str) -> AIFunction[..., Any] | None:
        try:
            tool = self._registry[name]
        except KeyError:
            return None
        return tool if isinstance(tool, AIFunction) else None

    def input_schema(self, name: str) -> Any:
        """The schema that the SDK checks a request's headers against.

        It is None for a tool with a `visible` rule, which an error from that check could reveal.
        """
        tool = self._find(name)
        if tool is None or tool.options.visible is not None:
            return None
        return self._as_served(tool).definition.input_schema

    async def listed(self, host_context: Any) -> list[ServedTool]:
        """The tools that this client is told about."""
        tools = [tool for tool in self._registry if isinstance(tool, AIFunction)]
        if host_context is None:
            tools = [tool for tool in tools if tool.options.visible is None]
        elif any(tool.options.visible is not None for tool in tools):
            context = await self._bridge.acontext(host_context)
            tools = [tool for tool in tools if self._bridge.is_visible(tool, context)]
        return [self._as_served(tool) for tool in tools]

    async def visible_tool(self, name: str, host_context: Any) -> ServedTool | None:
        """The tool of this name, listed or not. None if it is unknown or hidden."""
        tool = self._find(name)
        if tool is None:
            return None
        if tool.options.visible is not None:
            if host_context is None:
                return None
            context = await self._bridge.acontext(host_context)
            if not self._bridge.is_visible(tool, context):
                return None
        return self._as_served(tool)

    async def call_tool(
        self,
        params: types.CallToolRequestParams,
        request: ServerRequestContext[Any] | None,
        host_context: Any,
    ) -> types.CallToolResult | types.InputRequiredResult:
        """Run a call. `request` is None if the server's own code made the call, with no client."""
        # A tool may use the call's id as a key. The request's id is not unique among clients.
        call = ToolCall(os.urandom(16).hex(), params.name, params.arguments or {})
        served = await self.visible_tool(call.name, host_context)
        if served is None:
            raise await self._unknown_tool(call, host_context)
        if request is None:
            return served.answer(await self._bridge.acall(call, host_context, turn=None))
        options: CallOptions = {"on_progress": _progress_sender(request)}
        may_ask = self._bridge.approve is None and _approval.can_ask(request)
        as_sent = call
        if may_ask:
            call, options["approve"] = _approval.with_approver(call, request, params)
        with self._bridge.place_in((self, _client_of(request)), call) as place:
            await place.await_turn()
            options |= await self._bridge.call_options(host_context)
            if call is as_sent:  # a held call has its id already
                call = _with_clients_id(call, request, options.get("ledger"))
            result = await _cancelled_only_once(self._bridge.arun(call, options))
        if result.held_call is not None and may_ask and _approval.holds_calls(request):
            refusal = refusal_to_pause(self._registry, params.name, result)
            if refusal is None:
                return _approval.question_for(result.held_call)
            result = refusal
        return served.answer(result)

    async def _unknown_tool(self, call: ToolCall, host_context: Any) -> MCPError:
        """The same error for a hidden tool as for one that does not exist."""
        context = await self._bridge.acontext(host_context)
        # Dispatching to a registry without this tool gives the usual message, which suggests
        # only visible tools.
        others = self._registry.filter(
            lambda other: isinstance(other, AIFunction) and other.name != call.name
        )
        [result] = await others.adispatch([call], context=context)
        return MCPError(types.INVALID_PARAMS, well_formed(result.text))


def _with_clients_id(
    call: ToolCall, request: ServerRequestContext[Any], ledger: Ledger | None
) -> ToolCall:
    """The call under the id that the client sent in `_meta`, if there is a ledger.

    MCP gives a call no id, and a ledger needs one to recognise a call that is sent again.
    """
    if ledger is None:
        return call
    given = (request.meta or {}).get(_CALL_ID_KEY)
    if given is None:
        return call
    if not (isinstance(given, str) and given):
        raise MCPError(types.INVALID_PARAMS, f"{_CALL_ID_KEY} must be a string that is not empty.")
    # The ledger's key includes its scope, so a client cannot choose the id of another user's call.
    key = ledger.key(ToolCall(given, call.name, call.arguments))
    return ToolCall(key.rpartition(":")[2], call.name, call.arguments)


def _client_of(request: ServerRequestContext[Any]) -> Hashable:
    """What tells this request's client from others, as far as the transport allows."""
    http = request.request
    if http is None:  # standard input has one client
        return None
    identity = http.headers.get("mcp-session-id") or http.headers.get("authorization")
    if identity is None and http.client is not None:
        identity = http.client.host
    return identity  # type: ignore[no-any-return]


@coroutine
def _cancelled_only_once(
    running: Coroutine[Any, Any, ToolResult],
) -> Generator[Any, None, ToolResult]:
    """Await a call, pass the first cancellation on to it, and shield it from any further ones.

    The SDK cancels again at every pass of the loop, which would keep the loop busy for as long as
    the tool takes to release its resources. The coroutine is stepped by hand, because a plain
    `await` would see the cancellation only after the call has ended.
    """
    error: BaseException | None = None
    is_shielded = False
    with ExitStack() as scopes:
        while True:
            try:
                awaited = running.send(None) if error is None else running.throw(error)
            except StopIteration as finished:
                return finished.value  # type: ignore[no-any-return]
            error = None
            try:
                yield awaited
            except BaseException as thrown:
                error = thrown
                if isinstance(thrown, asyncio.CancelledError) and not is_shielded:
                    scopes.enter_context(anyio.CancelScope(shield=True))
                    is_shielded = True


def _progress_sender(request: ServerRequestContext[Any]) -> OnProgress:
    highest = -math.inf

    async def report(done: float, total: float | None, message: str | None) -> None:
        nonlocal highest
        # A number that the SDK cannot write, such as NumPy's, would end the connection.
        done = float(done)
        total = float(total) if total is not None and math.isfinite(total) else None
        if highest < done < math.inf:  # the protocol demands JSON numbers that increase
            highest = done
            await request.session.report_progress(done, total, message)

    return report
