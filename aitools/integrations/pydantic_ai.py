"""aitools tools in a pydantic-ai `Agent`.

A held call ends the run as an `ApprovalRequired`, whose metadata carries the call (`_answer`). When
the application resumes with that metadata, the saved call runs (`_resumed`).

This replaces `Tool.function_schema.validator`, whose class pydantic-ai keeps in a private module,
so that arguments which are not a JSON object still reach the tool's own checks.
"""

from __future__ import annotations

import inspect
import json
from collections.abc import Callable, Iterable
from typing import Any, Unpack

from aitools import (
    AIFunctionDeclaration,
    Approve,
    BridgeOptions,
    DataContent,
    RegistryKeywords,
    ToolCall,
    ToolRegistry,
    ToolResult,
    UriContent,
)
from aitools._results import media
from aitools._tools.hosting import SOURCE_TOOL, Bridge, Signals, approved, is_gateway, requires
from aitools._tools.resuming import (
    approve_as_sent,
    may_be_held,
    not_run,
    refusal_to_pause,
    why_rerun_may_differ,
)

from ._content import blocks_or_text
from ._pauses import holding, pause_behind
from ._run_contexts import pydantic_ai_context, setting

with requires("pydantic-ai-slim"):
    import pydantic_ai
    from pydantic_ai import exceptions
    from pydantic_core import SchemaValidator, core_schema

__all__ = ["from_tools", "tools"]

# The keyword that carries arguments which are not a JSON object. No parameter can have this name.
_NOT_AN_OBJECT = "\0arguments"

_PASS_METADATA = "Pass the metadata of DeferredToolRequests back in DeferredToolResults."

_SIGNALS = Signals(
    pauses=(exceptions.ApprovalRequired, exceptions.CallDeferred),
    others=(
        exceptions.ModelRetry,
        exceptions.ToolFailed,
        exceptions.SkipToolExecution,
        exceptions.ToolRetryError,
        exceptions.ToolFailedError,
    ),
    deferrals=(exceptions.CallDeferred,),
)


def tools(
    registry: Iterable[AIFunctionDeclaration], **options: Unpack[BridgeOptions]
) -> list[pydantic_ai.Tool[Any]]:
    """The value for `Agent(tools=...)`: the tools that the registry lists now.

    Without `approve`, a call that needs approval ends the run as one of its
    `DeferredToolRequests`. Show the `name` and the `arguments` in their `metadata`, and pass that
    metadata back in `DeferredToolResults`. A tool's artifact becomes the `metadata` of its
    `ToolReturnPart`. A tool may raise `ModelRetry`, `ToolFailed`, `CallDeferred` or
    `ApprovalRequired`.

    Args:
        registry: A `ToolRegistry`, or any iterable of tools.
        **options: See `BridgeOptions`. A function gets the `RunContext`.
    """
    users_approve = options.pop("approve", None)
    bridge = Bridge(registry, options, _SIGNALS)
    return [_bridged(tool, bridge, users_approve) for tool in bridge.registry]


def from_tools(
    tools: pydantic_ai.FunctionToolset[Any]
    | Iterable[pydantic_ai.Tool[Any] | pydantic_ai.FunctionToolset[Any] | Callable[..., Any]],
    **options: Unpack[RegistryKeywords],
) -> ToolRegistry:
    """A registry of pydantic-ai's own tools. It needs jsonschema-rs.

    They keep their approval, validators and timeouts, and `prepare` can still hide a tool. Under
    this module's `tools` they get the run's `RunContext`. Elsewhere `ctx.deps` is what the call's
    `context` has under the key `"deps"`.

    - Kept: `args_validator`, `timeout`, `sequential`, `annotations`, `max_retries` and
      `ToolReturn`. A `ToolReturn`'s `content` joins the result, and is no longer a user message.
    - Lost: a toolset's `instructions`, `strict`, `include_return_schema`, `ToolReturn.tools` and a
      description from `prepare`. Tools that a capability contributes stay with the capability.
    - A `prepare` that changes the name, the schema, the kind or the timeout hides its tool, and
      this is logged.
    - A tool that raises `ApprovalRequired` runs again from its start once it is approved.
    - Outside a run, the `RunContext` has no model and no messages.

    Args:
        tools: Tools, plain functions or `FunctionToolset`s.
        **options: As for `ToolRegistry`.

    Raises:
        DefinitionError: For another kind of toolset, a subclass that changes how tools are listed
            or called, or a `prepare` that awaits.
    """
    from ._from_pydantic_ai import converted

    return converted(tools, options)


def _bridged(
    tool: AIFunctionDeclaration, bridge: Bridge, users_approve: Approve | None
) -> pydantic_ai.Tool[Any]:
    async def run(ctx: pydantic_ai.RunContext[Any], /, **arguments: Any) -> Any:
        call = ToolCall(ctx.tool_call_id or "", tool.name, _as_sent(ctx, arguments))
        approve = None
        if ctx.tool_call_approved and may_be_held(tool):
            call, approve = _resumed(tool, call, arguments, ctx.tool_call_metadata)
        if users_approve is not None:
            approve = _with_persons_answer(users_approve, persons_answer=approve)
        turn = (ctx.run_id, ctx.run_step) if ctx.run_id else None
        try:
            with setting(pydantic_ai_context, ctx):
                result = await bridge.acall(call, ctx, turn, approve=approve)
        except exceptions.ApprovalRequired as signal:
            if may_be_held(tool):  # so that `_resumed` can tell this from metadata that was lost
                signal.metadata = (signal.metadata or {}) | {"asked_by_tool": True}
            raise
        if result.held_call is not None:
            result = refusal_to_pause(bridge.registry, tool.name, result) or result
        return _answer(result, arguments, tool)

    async def if_visible(
        ctx: pydantic_ai.RunContext[Any], definition: pydantic_ai.ToolDefinition
    ) -> pydantic_ai.ToolDefinition | None:
        with setting(pydantic_ai_context, ctx):
            if bridge.is_visible(tool, await bridge.acontext(ctx)):
                return definition
        return None

    bridged = pydantic_ai.Tool.from_schema(
        run,
        tool.name,
        tool.description_with_examples or None,
        tool.lean_json_schema,
        takes_ctx=True,
        sequential=not tool.options.may_overlap,
        prepare=None if tool.options.visible is None else if_visible,
        defer_loading=tool.options.defer_loading,
        annotations=_hints(tool),
    )
    bridged.function_schema.validator = _KEYWORDS_VALIDATOR
    source = tool.additional_properties.get(SOURCE_TOOL)
    if isinstance(source, pydantic_ai.Tool):  # keep the settings that only pydantic-ai acts on
        for name in ("max_retries", "metadata", "ui_visibility", "durable", "tool_kind"):
            setattr(bridged, name, getattr(source, name))
    return bridged


def _hints(tool: AIFunctionDeclaration) -> pydantic_ai.ToolAnnotations | None:
    if (tool.read_only, tool.destructive, tool.idempotent) == (None, None, None):
        return None
    return pydantic_ai.ToolAnnotations(
        read_only=tool.read_only, destructive=tool.destructive, idempotent=tool.idempotent
    )


def _with_persons_answer(users_approve: Approve, persons_answer: Approve | None) -> Approve:
    """The user's `approve`, which may leave a call to a person by raising `ApprovalRequired`.

    On resuming, it cannot tell that the person has answered, and raises again. `persons_answer`
    then decides.
    """

    async def approve(held: ToolCall) -> Any:
        try:
            answer = users_approve(held)
            return await answer if inspect.isawaitable(answer) else answer
        except exceptions.ApprovalRequired as signal:
            if persons_answer is None:
                raise holding(held) from signal
            return persons_answer(held)

    return approve


def _as_keywords(arguments: Any) -> dict[str, Any]:
    """Wrap arguments that are not an object, which the framework could not pass as keywords."""
    if isinstance(arguments, dict):
        return arguments
    return {_NOT_AN_OBJECT: json.dumps(arguments)}


_KEYWORDS_VALIDATOR = SchemaValidator(core_schema.no_info_plain_validator_function(_as_keywords))


def _as_sent(ctx: pydantic_ai.RunContext[Any], arguments: dict[str, Any]) -> Any:
    """The arguments as the model wrote them, since parsing may have rounded a number.

    If a hook or a person has changed the arguments, the changed values are used.
    """
    if _NOT_AN_OBJECT in arguments:
        return arguments[_NOT_AN_OBJECT]
    part = _call_part(ctx)
    if part is not None and isinstance(part.args, str) and part.args_as_dict() == arguments:
        return part.args
    return arguments


def _call_part(ctx: pydantic_ai.RunContext[Any]) -> pydantic_ai.ToolCallPart | None:
    # On resuming, the results of the turn's other calls come after the model's response.
    for message in reversed(ctx.messages[-2:]):
        for part in message.parts:
            if part.part_kind == "tool-call" and part.tool_call_id == ctx.tool_call_id:
                return part
    return None


def _resumed(
    tool: AIFunctionDeclaration, call: ToolCall, arguments: dict[str, Any], metadata: Any
) -> tuple[ToolCall, Approve | None]:
    """The call to run now that a person has approved it, and the `approve` for it.

    Raises `ToolFailed` if what would run may not be what they approved.
    """
    kept = metadata if isinstance(metadata, dict) else {}
    if kept.get("asked_by_tool"):
        return call, None  # the person answered the tool's own question, not ours
    if "call" not in kept:
        doubt, remedy = (
            why_rerun_may_differ(tool, call.arguments, showed_values=True),
            _PASS_METADATA,
        )
    elif kept.get("sent") == arguments:
        return ToolCall.from_json(kept["call"]), approved
    else:  # the person has overridden the arguments, and has not seen them converted
        doubt, remedy = None, "Override the arguments with all that the tool is to get."
        if ToolCall.from_json(kept["call"]).name != tool.name:
            doubt, remedy = "An inner call cannot be edited.", "Approve or deny it as it is."
    if doubt is not None:
        raise pydantic_ai.ToolFailed(not_run(call, doubt, remedy).text)
    return call, approve_as_sent(call, tool, remedy)


def _answer(result: ToolResult, arguments: dict[str, Any], tool: AIFunctionDeclaration) -> Any:
    """Return or raise what tells the framework of this result."""
    if held := result.held_call:
        metadata = {
            "name": held.name,
            "arguments": held.arguments,
            "call": held.to_json(),
            "sent": arguments,
        }
        signal = pause_behind(result)  # from the user's `approve`, or from the tool
        if isinstance(signal, exceptions.ApprovalRequired):
            metadata = (signal.metadata or {}) | metadata
        raise pydantic_ai.ApprovalRequired(metadata)
    if result.status == "deferred":
        raise pydantic_ai.CallDeferred
    # The framework allows each tool one retry, which all the tools behind `call_tool` would share.
    if result.status == "invalid_arguments" and not is_gateway(tool):
        raise pydantic_ai.ModelRetry(result.text)
    if result.is_error:
        raise pydantic_ai.ToolFailed(result.text)
    content = blocks_or_text(result, "pydantic_ai", str, _data_block, _link_block)
    if result.artifact is None:
        return content
    return pydantic_ai.ToolReturn(content, metadata=result.artifact)


def _data_block(item: DataContent, media_type: str) -> Any:
    return pydantic_ai.BinaryContent(item.data, media_type=media_type)


def _link_block(item: UriContent, media_type: str) -> Any:
    if not media.is_web(item):
        return None
    classes: dict[str, Any] = {
        "image": pydantic_ai.ImageUrl,
        "audio": pydantic_ai.AudioUrl,
        "video": pydantic_ai.VideoUrl,
    }
    cls = classes.get(media_type.partition("/")[0], pydantic_ai.DocumentUrl)
    return cls(item.uri, media_type=media_type)
