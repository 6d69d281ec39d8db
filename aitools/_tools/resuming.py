"""What a bridge must know to pause for a held call, and to run it once a person has agreed.

A bridge keeps the held call across the pause wherever its framework lets it. Where only the
model's arguments are kept, the call runs if they are sure to give the values that were approved.
"""

from __future__ import annotations

import dis
import json
from typing import Any

from .._core.arguments import AIFunctionArguments
from .._core.call_options import Approve
from .._core.calls import ApprovalRequired, ToolCall, outermost
from .._core.declaration import AIFunctionDeclaration
from .._core.errors import ArgumentError
from .._core.ledger import Ledger
from .._core.logs import log_error
from .._core.results import ToolResult
from .._core.tool_options import Middleware
from .._plan.repeatable import converts_with_user_code, keys_with_new_defaults
from .._run.approval import makes_inner_calls
from .function import AIFunction
from .registry import ToolRegistry


def may_be_held(tool: AIFunctionDeclaration) -> bool:
    """Whether a call to this tool, or one of its inner calls, may ask for approval."""
    if not isinstance(tool, AIFunction):
        return False
    return bool(tool.options.requires_approval) or makes_inner_calls(tool._plan)


async def is_answered_by(
    ledger: Ledger | None, call: ToolCall, tool: AIFunctionDeclaration
) -> bool:
    """Whether a ledger would answer this call without running it, so that nobody need be asked."""
    if ledger is None or not call.id:
        return False
    from .._run.at_most_once import is_known  # which most programs never need

    return await is_known(ledger, call, tool.options)


def not_run(call: ToolCall, reason: str, remedy: str) -> ToolResult:
    """The result of a call that cannot be approved safely. Only the log has the remedy."""
    log_error(f"The call {call.id!r} of {call.name!r} did not run. {reason} {remedy}")
    text = f"The call to {call.name} did not run. {reason}"
    if call.parent is not None and call.parent.state is not None:
        text += f" What {call.parent.name} did before that call has been done."
    return ToolResult(call.id, call.name, "denied", text)


def refusal_to_pause(registry: ToolRegistry, name: str, result: ToolResult) -> ToolResult | None:
    """A refusal to send instead of a held result, if the registry could not resume the held call.

    That happens if the tool `name` made an inner call to a tool that is not in the registry.
    """
    held = result.held_call
    assert held is not None
    if held.parent is not None and outermost(held).name == name:
        return None
    if name in registry and may_be_held(registry[name]) and held.name in registry:
        function = getattr(registry[held.name], "underlying_function", None)
        if id(function) == getattr(result.exception, "_function_id", None):
            return None
    return not_run(
        held,
        f"It needs approval, which cannot be asked for from inside {name}.",
        f"Let {name} take CallOptions, and put the inner tool in the same registry, if need be "
        "with listed=False.",
    )


def why_rerun_may_differ(
    tool: AIFunctionDeclaration, arguments: Any, *, showed_values: bool
) -> str | None:
    """Why rerunning a call from its arguments could differ from what was approved, or None.

    Args:
        showed_values: Whether the person may have seen converted values, not just the arguments.
    """
    if not isinstance(tool, AIFunction):
        return None
    if showed_values:
        if makes_inner_calls(tool._plan):
            return "The approval may have been for an inner call."
        if converts_with_user_code(tool._plan):
            return "Its validators could give values that were not approved."
        if not all(map(_keeps_arguments, tool.options.middleware)):
            return "Its middleware could give values that were not approved."
    try:
        keys = keys_with_new_defaults(tool._plan, arguments)
    except ArgumentError:
        return None  # running the call will report it
    return _not_approved(keys) if keys else None


def _keeps_arguments(middleware: Middleware) -> bool:
    """Whether middleware leaves the arguments alone: it says so, or every `yield` is bare."""
    if getattr(middleware, "keeps_arguments", False):
        return True
    code = getattr(middleware, "__code__", None)
    if code is None:
        return False
    steps = list(dis.get_instructions(code))
    yields = [at for at, step in enumerate(steps) if step.opname == "YIELD_VALUE"]
    return bool(yields) and all(
        (steps[at - 1].opname, steps[at - 1].argval) == ("LOAD_CONST", None)
        and not steps[at].is_jump_target
        for at in yields
    )


def approve_as_sent(call: ToolCall, tool: AIFunctionDeclaration, remedy: str) -> Approve:
    """The `approve` for a call whose arguments a person has agreed to. It refuses all others.

    Args:
        remedy: What the developer can do about a refusal, for the log.
    """
    sent = _argument_texts(call.arguments)  # read now, before middleware can change them

    def approve(held: ToolCall) -> bool | str:
        if (held.id, held.name) != (call.id, call.name):
            raise ApprovalRequired("An inner call needs a person's approval. It has not run.", held)
        # Under middleware a held call has `original`, which is what the middleware passed on.
        passed_on = sent if held.original is None else _argument_texts(held.original)
        if changed := [key for key in sent | passed_on if sent.get(key) != passed_on.get(key)]:
            reason: str | None = _not_approved(changed)
        else:
            reason = why_rerun_may_differ(tool, call.arguments, showed_values=False)
        if reason is None:
            return True
        not_run(call, reason, remedy)
        return reason

    return approve


def _argument_texts(arguments: Any) -> dict[str, str]:
    """Each argument as text, so that true is not the same as 1."""
    try:
        members = dict(AIFunctionArguments(arguments))
    except ArgumentError:
        return {}
    return {key: json.dumps(item, sort_keys=True, default=str) for key, item in members.items()}


def _not_approved(keys: list[str]) -> str:
    return (
        f"The tool would have got values that were not approved, for: {', '.join(keys)}. "
        "You can send the call again with these written out in full."
    )
