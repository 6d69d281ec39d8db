"""The function tools of openai-agents as aitools tools.

This relies on parts of the SDK that are private or undocumented:

- `agents.util._approvals.evaluate_function_tool_approval`, its rule for when to ask for approval.
  A copy of that rule could come to ask less often than the SDK does.
- The functions in `agents.tool` that read a tool's origin, and read or set its failure function.
- The words "Invalid JSON input for tool", the only sign that the SDK refused the arguments.
"""

from __future__ import annotations

import base64
import copy
import inspect
import json
import mimetypes
from collections.abc import Generator, Iterable, Mapping
from typing import Any

import agents
import pydantic
from agents import tool as sdk
from agents.function_schema import function_schema
from agents.tool_context import ToolContext
from agents.util._approvals import evaluate_function_tool_approval
from openai.types.responses import ResponseFunctionToolCall

from aitools import (
    AIContent,
    AIFunctionArguments,
    AIToolsError,
    DataContent,
    RegistryKeywords,
    TextContent,
    ToolCall,
    ToolError,
    ToolRegistry,
    ToolResult,
    WithArtifact,
)
from aitools._tools.foreign import (
    NOT_GIVEN,
    ContextValue,
    ForeignTool,
    as_json_or_text,
    cannot_convert,
    check_never_waits,
    content_at,
    invalid_arguments,
    is_signal,
    made_from_block,
    registry_of,
    unwrap_answer,
    uploaded_file,
    with_null_as_absent,
)

from ._run_contexts import openai_agents_agent, openai_agents_call_id, openai_agents_context

_NO_AGENT = agents.Agent[Any]("aitools")  # what a guard gets outside a run


def converted(tools: Any, options: RegistryKeywords) -> ToolRegistry:
    checked = [_checked(tool) for tool in (tools if isinstance(tools, Iterable) else [tools])]
    enabled = [tool for tool in checked if tool.is_enabled]
    return registry_of([_Runner(tool).as_foreign_tool() for tool in enabled], options)


def _checked(tool: object) -> agents.FunctionTool:
    if not isinstance(tool, agents.FunctionTool):
        raise cannot_convert(
            str(getattr(tool, "__name__", f"a {type(tool).__name__}")),
            "only a FunctionTool can run here. A hosted or built-in tool is run by OpenAI or by "
            "the Runner, so keep it in Agent(tools=...)",
        )
    origin = sdk.get_function_tool_origin(tool)
    if origin is not None and origin.type is sdk.ToolOriginType.AGENT_AS_TOOL:
        raise cannot_convert(
            tool.name,
            "it is an agent, whose own approvals only the Runner can ask for. Keep it in "
            "Agent(tools=...)",
        )
    if tool.allowed_callers is not None and "direct" not in tool.allowed_callers:
        raise cannot_convert(tool.name, "its allowed_callers do not let a model call it directly")
    return tool


class _ContextWithoutRun(ToolContext[Any]):
    context = ContextValue("the ctx.context of openai-agents")


def _tool_context(context: Mapping[Any, Any], name: str, call_id: str, text: str) -> Any:
    """A `ToolContext`: from the real run under the openai-agents bridge, else without a run."""
    real = openai_agents_context.get()
    if real is None:
        value = context.get("context", NOT_GIVEN)
        return _ContextWithoutRun(value, tool_name=name, tool_call_id=call_id, tool_arguments=text)
    sent = getattr(real, "tool_call", None)
    # A guardrail may read the arguments from `tool_call` too, and must get the repaired values.
    call = sent and sent.model_copy(update={"call_id": call_id, "name": name, "arguments": text})
    ctx = ToolContext.from_agent_context(real, call_id, call, tool_name=name, tool_arguments=text)
    ctx.context = context.get("context", real.context)
    return ctx


class _Runner:
    """Runs one tool between its guardrails."""

    def __init__(self, tool: agents.FunctionTool) -> None:
        self._tool = tool
        # The SDK would turn every failure into text, which would look like a result.
        self._raising = sdk.set_function_tool_failure_error_function(copy.copy(tool), None)
        self._describe_failure = sdk.resolve_function_tool_failure_error_function(tool)
        if self._describe_failure is sdk.default_tool_error_function:
            self._describe_failure = None
        function = getattr(tool, "__wrapped__", None)
        self._defaults: dict[str, Any] = {}
        self._signature = None
        if inspect.isroutine(function):
            self._signature = function_schema(
                function, use_docstring_info=False, strict_json_schema=False
            )

    def as_foreign_tool(self) -> ForeignTool:
        tool = self._tool
        options: dict[str, Any] = {
            "timeout": tool.timeout_seconds,
            "defer_loading": tool.defer_loading or None,
        }
        guards: dict[str, Any] = {"requires_approval": tool.needs_approval}
        if callable(tool.needs_approval):
            options["middleware"] = [_noting_call_id]
            guards["requires_approval"] = self._needs_approval
        if callable(tool.is_enabled):
            check_never_waits(tool.name, "is_enabled", tool.is_enabled)
            guards["visible"] = self._is_visible
        schema = copy.deepcopy(tool.params_json_schema)
        schema.pop("title", None)
        if self._signature is not None and tool.strict_json_schema:
            _make_defaults_optional(schema, self._signature.params_json_schema)
            properties = schema["properties"].items()
            self._defaults = {key: item["default"] for key, item in properties if "default" in item}
            schema = with_null_as_absent(schema)
        name = tool.qualified_name.replace(".", "_")  # providers take no dot after a namespace
        return ForeignTool(tool, name, tool.description, schema, self._run, options, guards)

    def _is_visible(self, context: Mapping[Any, Any]) -> object:
        is_enabled = self._tool.is_enabled
        assert callable(is_enabled)
        ctx = _tool_context(context, self._tool.name, "", "")
        return unwrap_answer(is_enabled(ctx, openai_agents_agent.get() or _NO_AGENT))

    def _text_for_guards(self, arguments: Mapping[str, Any]) -> str:
        """The arguments with their defaults, since a strict tool's guards expect every key."""
        return _as_text(self._defaults | dict(arguments))

    async def _needs_approval(self, arguments: AIFunctionArguments) -> bool:
        text, call_id = self._text_for_guards(arguments), openai_agents_call_id.get()
        ctx = _tool_context(arguments.context, self._tool.name, call_id, text)
        # The SDK's own rule also asks when the function would get other values than the predicate.
        decision = await evaluate_function_tool_approval(self._tool, ctx, text, call_id)
        return decision.outcome != "invoke"

    async def _run(
        self, arguments: dict[str, Any], call: ToolCall, given: AIFunctionArguments
    ) -> Any:
        tool = self._tool
        ctx = _tool_context(given.context, tool.name, call.id, self._text_for_guards(arguments))
        agent = openai_agents_agent.get() or _NO_AGENT
        for guardrail in tool.tool_input_guardrails or ():
            verdict = await guardrail.run(agents.ToolInputGuardrailData(ctx, agent))
            _obey(guardrail, verdict, agents.ToolInputGuardrailTripwireTriggered)
        try:
            output = await self._raising.on_invoke_tool(ctx, _as_text(arguments))
        except Exception as error:
            text = await self._failure_text(error, ctx, arguments)
            if text is not None:
                await self._guard_output(text, ctx, agent)
                raise ToolError(text) from error
            if not is_signal(error):  # with `expose_errors`, the model will read this text
                await self._guard_output(f"{type(error).__name__}: {error}", ctx, agent)
            raise
        await self._guard_output(output, ctx, agent)
        value = output
        if tool.output_json_schema is None:
            value = _content_in(output) or as_json_or_text(output)
        if tool.custom_data_extractor is None:
            return value
        return WithArtifact(value, await self._custom_data(ctx, output))

    async def _guard_output(self, output: Any, ctx: Any, agent: agents.Agent[Any]) -> None:
        for guardrail in self._tool.tool_output_guardrails or ():
            verdict = await guardrail.run(agents.ToolOutputGuardrailData(ctx, agent, output))
            _obey(guardrail, verdict, agents.ToolOutputGuardrailTripwireTriggered)

    async def _custom_data(self, ctx: Any, output: Any) -> Any:
        tool = self._tool
        assert tool.custom_data_extractor is not None
        call = ResponseFunctionToolCall(
            type="function_call", call_id=ctx.tool_call_id, name=tool.name, arguments=""
        )
        item = agents.ItemHelpers.tool_call_output_item(call, output)
        data = tool.custom_data_extractor(
            sdk.FunctionToolCustomDataContext(ctx, tool, output, item)
        )
        return await data if inspect.isawaitable(data) else data

    async def _failure_text(
        self, error: Exception, ctx: Any, arguments: dict[str, Any]
    ) -> str | None:
        """The text from the tool's own `failure_error_function`, or None if that does not apply.

        Raises `ArgumentError` if the error is the SDK's refusal of the arguments.
        """
        is_refusal = str(error).startswith(f"Invalid JSON input for tool {ctx.tool_name}")
        if isinstance(error, agents.ModelBehaviorError) and is_refusal:
            raise invalid_arguments(self._why_refused(arguments), arguments) from error
        if self._describe_failure is None or isinstance(error, AIToolsError):
            return None
        text = self._describe_failure(ctx, error)
        return await text if inspect.isawaitable(text) else text

    def _why_refused(self, arguments: dict[str, Any]) -> Exception | str:
        """The SDK keeps pydantic's error to itself, so validate once more."""
        try:
            if self._signature is not None:
                self._signature.params_pydantic_model.model_validate(arguments)
        except pydantic.ValidationError as error:
            return error
        return "the tool's own validation refused them"


def _as_text(arguments: dict[str, Any]) -> str:
    return json.dumps(arguments, ensure_ascii=False)  # a guardrail may search the text for a word


def _noting_call_id(call: ToolCall) -> Generator[None, ToolResult, None]:
    openai_agents_call_id.set(call.id)  # in the call's own copy of the context variables
    yield


def _obey(guardrail: Any, verdict: agents.ToolGuardrailFunctionOutput, tripwire: Any) -> None:
    if verdict.behavior["type"] == "reject_content":
        raise ToolError(verdict.behavior["message"])
    if verdict.behavior["type"] != "allow":
        raise tripwire(guardrail, verdict)


def _make_defaults_optional(strict: dict[str, Any], plain: dict[str, Any]) -> None:
    """Make the keys that have defaults optional again in a strict schema, which requires them all.

    A model that is not in OpenAI's strict mode leaves such keys out.
    """
    pairs = [(strict, plain)]
    for name, definition in strict.get("$defs", {}).items():
        pairs.append((definition, plain.get("$defs", {}).get(name, {})))
    for changed, original in pairs:
        for key, item in original.get("properties", {}).items():
            if key in changed.get("required", ()) and key not in original.get("required", ()):
                changed["required"].remove(key)
                if "default" in item:
                    changed["properties"][key].setdefault("default", item["default"])


def _content_in(output: Any) -> list[AIContent]:
    """The output as content, if all of it is the SDK's text, images and files."""
    content = []
    for item in output if isinstance(output, list | tuple) else [output]:
        if isinstance(item, dict) and item.get("type") in ("text", "image", "file"):
            try:
                item = sdk.ValidToolOutputPydanticModelsTypeAdapter.validate_python(item)
            except pydantic.ValidationError:
                return []
        if not isinstance(item, sdk.ValidToolOutputPydanticModels):
            return []
        content.append(made_from_block(item, "openai_agents", _content_of(item)))
    return content


def _content_of(item: sdk.ValidToolOutputPydanticModels) -> AIContent:
    if isinstance(item, agents.ToolOutputText):
        return TextContent(item.text)
    if isinstance(item, agents.ToolOutputImage):
        if item.image_url:
            return content_at(item.image_url, is_image=True)
    elif item.file_data and not item.file_data.startswith("data:"):
        media_type = mimetypes.guess_type(item.filename or "")[0] or "application/octet-stream"
        return DataContent(base64.b64decode(item.file_data), media_type)
    elif url := item.file_data or item.file_url:
        return content_at(url, is_image=False)
    return uploaded_file(item.file_id)
