"""Asking the client's user whether a tool may run.

Before protocol 2026-07-28 the server sends the question and waits for the answer. From then on it
ends the request with the question and a state, and the client repeats the request with both.
"""

from __future__ import annotations

import json
from typing import Any

from mcp import types
from mcp.server import ServerRequestContext
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from aitools import Approve, ToolCall
from aitools._tools.hosting import well_formed

_FORM_WITHOUT_FIELDS: Any = {"type": "object", "properties": {}}
_QUESTION_ID = "approve"


def can_ask(request: ServerRequestContext[Any]) -> bool:
    """Whether this request's client can be asked to fill in a form."""
    capabilities = request.session.client_capabilities
    if capabilities is None or capabilities.elicitation is None:
        return False
    elicitation = capabilities.elicitation
    if elicitation.form is None and elicitation.url is not None:  # the client only opens links
        return False
    return holds_calls(request) or request.session.can_send_request


def holds_calls(request: ServerRequestContext[Any]) -> bool:
    """Whether this request's client keeps a held call while its user decides."""
    return request.protocol_version in MODERN_PROTOCOL_VERSIONS


def with_approver(
    call: ToolCall, request: ServerRequestContext[Any], params: types.CallToolRequestParams
) -> tuple[ToolCall, Approve | None]:
    """The call to run, and the `approve` function for it.

    If the function is None, a call that needs approval is held, and `question_for` asks about it.
    """

    async def ask_and_wait(shown: ToolCall) -> bool:
        reply = await request.session.elicit_form(
            _question(shown), _FORM_WITHOUT_FIELDS, request.request_id
        )
        return reply.action == "accept"

    if not holds_calls(request):
        return call, ask_and_wait
    answer = (params.input_responses or {}).get(_QUESTION_ID)
    if answer is None or params.request_state is None:
        return call, None
    # The SDK has checked that this server wrote the state, for this tool and these arguments.
    # The held call may be an inner call of this tool, and then runs under its own name.
    held = ToolCall.from_json(params.request_state)
    is_accepted = isinstance(answer, types.ElicitResult) and answer.action == "accept"
    return held, lambda shown: is_accepted


def question_for(held: ToolCall) -> types.InputRequiredResult:
    """The reply that asks about a held call. The call itself is the state that comes back."""
    form = types.ElicitRequestFormParams(
        message=_question(held), requested_schema=_FORM_WITHOUT_FIELDS
    )
    questions: Any = {_QUESTION_ID: types.ElicitRequest(params=form)}
    return types.InputRequiredResult(input_requests=questions, request_state=held.to_json())


def _question(call: ToolCall) -> str:
    arguments = json.dumps(call.arguments, indent=2, ensure_ascii=False)
    return well_formed(f"Run the tool {call.name} with these arguments?\n{arguments}")
