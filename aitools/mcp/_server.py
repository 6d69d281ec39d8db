"""A registry behind the official SDK's low-level server."""

from __future__ import annotations

import asyncio
import hashlib
import json
from collections.abc import Coroutine, Iterable
from functools import partial
from typing import Any, Unpack

import anyio
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from .._core.calls import ToolCall
from .._core.declaration import AIFunctionDeclaration
from .._core.results import ToolResult
from .._tools.function import AIFunction
from .._tools.hosting import Bridge, BridgeOptions
from ._results import Published

_NO_FIELDS: Any = {"type": "object", "properties": {}}


def create_server(
    registry: Iterable[AIFunctionDeclaration],
    name: str = "aitools",
    *,
    version: str = "",
    instructions: str | None = None,
    **options: Unpack[BridgeOptions],
) -> Server[Any]:
    """The SDK's low-level `Server` for a registry. Later changes to the registry show.

    `services` and `context` may be functions of the SDK's `ServerRequestContext`. A tool that
    needs approval asks `approve`, else the client's user by elicitation, else does not run.
    """
    handlers = _Handlers(Bridge(registry, options))
    return Server(
        name,
        version=version,
        instructions=instructions,
        on_list_tools=handlers.list_tools,
        on_call_tool=handlers.call_tool,
        get_tool_input_schema=handlers.input_schema,
    )


class _Handlers:
    def __init__(self, bridge: Bridge) -> None:
        self._bridge = bridge
        self._registry = bridge.registry
        self._published: dict[str, Published] = {}

    def _publish(self, tool: AIFunction[..., Any]) -> Published:
        published = self._published.get(tool.name)
        if published is None or published.tool is not tool:
            published = self._published[tool.name] = Published(tool)
        return published

    def _find(self, name: str) -> AIFunction[..., Any] | None:
        try:
            tool = self._registry[name]
        except KeyError:
            return None
        return tool if isinstance(tool, AIFunction) else None

    def input_schema(self, name: str) -> Any:
        tool = self._find(name)
        return tool and self._publish(tool).definition.input_schema

    async def list_tools(self, ctx: Any, params: Any) -> types.ListToolsResult:
        tools = [tool for tool in self._registry if isinstance(tool, AIFunction)]
        return types.ListToolsResult(tools=[self._publish(tool).definition for tool in tools])

    async def call_tool(
        self, ctx: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        call = ToolCall(str(ctx.request_id), params.name, params.arguments or {})
        if (tool := self._find(params.name)) is None:
            raise MCPError(types.INVALID_PARAMS, self._registry.call(params.name).text)
        more: dict[str, Any] = {"on_progress": _increasing(ctx)}
        may_ask = bool(tool.options.requires_approval) and _has_forms(ctx)
        if may_ask and ctx.protocol_version not in MODERN_PROTOCOL_VERSIONS:
            more["approve"] = partial(_elicit, ctx)
        elif may_ask and (answer := _answer(params)):
            # The very call that was shown, since a default may be new each time.
            shown = ToolCall.from_json(params.request_state or "")
            call = ToolCall(call.id, call.name, shown.arguments, None, shown.original)
            more["approve"] = lambda call: getattr(answer, "action", None) == "accept"
        running = self._bridge.acall(call, ctx, **more)
        result = await _cancelled_once(running)
        if may_ask and (held := result.held_call):
            state = held.to_json()
            form = types.ElicitRequestFormParams(
                message=_question(held), requested_schema=_NO_FIELDS
            )
            questions: Any = {_question_key(params, state): types.ElicitRequest(params=form)}
            return types.InputRequiredResult(input_requests=questions, request_state=state)
        return self._publish(tool).answer(result)


async def _cancelled_once(running: Coroutine[Any, Any, ToolResult]) -> ToolResult:
    """The SDK cancels at every await, which would also cancel the release of the resources."""
    task = asyncio.create_task(running)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        task.cancel()
        with anyio.CancelScope(shield=True):
            await asyncio.wait([task])
        raise


def _increasing(ctx: ServerRequestContext[Any]) -> Any:
    highest = float("-inf")

    async def report(done: float, total: float | None, message: str | None) -> None:
        nonlocal highest
        if done > highest:  # as the protocol demands
            highest = done
            await ctx.session.report_progress(done, total, message)

    return report


def _has_forms(ctx: ServerRequestContext[Any]) -> bool:
    capabilities = ctx.session.client_capabilities
    asks = capabilities.elicitation if capabilities else None
    if asks is None or (asks.form is None and asks.url is not None):
        return False
    return ctx.protocol_version in MODERN_PROTOCOL_VERSIONS or ctx.session.can_send_request


def _question(call: ToolCall) -> str:
    arguments = json.dumps(call.arguments, indent=2, ensure_ascii=False)
    return f"Run the tool {call.name} with these arguments?\n{arguments}"


def _question_key(params: types.CallToolRequestParams, state: str | None) -> str:
    """Ties an answer to the call that it was for, with no state on the server.

    It is no secret: a client that forged one could as well have answered yes.
    """
    call = json.dumps([params.name, params.arguments, state], sort_keys=True)
    return "approve-" + hashlib.sha256(call.encode()).hexdigest()[:32]


def _answer(params: types.CallToolRequestParams) -> object:
    return (params.input_responses or {}).get(_question_key(params, params.request_state))


async def _elicit(ctx: ServerRequestContext[Any], call: ToolCall) -> bool:
    reply = await ctx.session.elicit_form(_question(call), _NO_FIELDS, ctx.request_id)
    return reply.action == "accept"
