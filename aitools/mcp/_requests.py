"""The two requests that a client makes about tools."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from typing import Any, TypeAlias

from mcp import ClientSession, MCPError, types
from mcp.client import ClientRequestContext
from pydantic import TypeAdapter, ValidationError

from aitools import DefinitionError, OutcomeUnknown, ToolError

from ._remote_results import MAY_HAVE_RUN, protocol_error

Report: TypeAlias = Callable[[float, float | None, str | None], object]

_MAX_PAGES = 1000
_MAX_ROUNDS = 10
_ANSWER: TypeAdapter[types.CallToolResult | types.InputRequiredResult] = TypeAdapter(
    types.CallToolResult | types.InputRequiredResult
)


async def list_tools(session: ClientSession) -> list[types.Tool]:
    """Every page of the server's tools."""
    tools: dict[str, types.Tool] = {}
    cursor = None
    followed: set[str | None] = set()
    while len(followed) < _MAX_PAGES:
        followed.add(cursor)
        try:
            page = await session.list_tools(params=types.PaginatedRequestParams(cursor=cursor))
        except MCPError as error:
            has_no_tools = cursor is None and error.code == types.METHOD_NOT_FOUND
            # The protocol allows an empty cursor, but some servers mark the last page with it.
            is_past_the_end = cursor == "" and error.code != types.CONNECTION_CLOSED
            if has_no_tools or is_past_the_end:
                return list(tools.values())
            raise
        tools |= {tool.name: tool for tool in page.tools}
        cursor = page.next_cursor
        if cursor in followed:
            return list(tools.values())
    raise DefinitionError(f"The server lists more than {_MAX_PAGES} pages of tools.")


async def call_tool(
    session: ClientSession, name: str, arguments: dict[str, Any], report: Report
) -> types.CallToolResult:
    """Call a tool, and answer the server's questions with the session's own callbacks.

    The SDK's `call_tool` would throw away a result that misses the tool's output schema, after the
    tool has run.

    Raises:
        ToolError: If the server refused the call, or its question cannot be answered.
        OutcomeUnknown: If there is no result, and the tool may have run.
    """

    async def on_progress(progress: float, total: float | None, message: str | None) -> None:
        report(progress, total, message)

    params = types.CallToolRequestParams(name=name, arguments=arguments)
    for _ in range(_MAX_ROUNDS):
        request = types.CallToolRequest(params=params)
        try:
            answer = await session.send_request(request, _ANSWER, progress_callback=on_progress)
        except MCPError as error:
            raise protocol_error(error) from error
        except ValidationError as error:
            raise OutcomeUnknown(
                f"The server's answer is not valid MCP.\n{MAY_HAVE_RUN}"
            ) from error
        if isinstance(answer, types.CallToolResult):
            return answer
        params.input_responses = await _responses(session, answer.input_requests or {})
        params.request_state = answer.request_state
    raise OutcomeUnknown(f"The server asked for more input {_MAX_ROUNDS} times.\n{MAY_HAVE_RUN}")


async def _responses(
    session: ClientSession, questions: types.InputRequests
) -> types.InputResponses | None:
    if not questions:  # the server only wants to be asked again
        await asyncio.sleep(0.25)
        return None
    responses = {}
    for key, question in questions.items():
        meta = question.params.meta if question.params else None
        context = ClientRequestContext(session=session, request_id=key, meta=meta)
        response = await session.dispatch_input_request(context, question)
        if isinstance(response, types.ErrorData):
            raise ToolError(
                f"The tool did not finish, since it needs input from the client: {response.message}"
            )
        responses[key] = response
    return responses
