"""pydantic-ai's own tools as aitools tools.

They run through `Tool.function_schema`, whose class pydantic-ai keeps in a private module. This
uses its validator, `call`, `adapt_args_validator` and its lists of fields.
"""

from __future__ import annotations

import copy
import dataclasses
import inspect
import json
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import pydantic_ai
import pydantic_core
from pydantic_ai import FunctionToolset, RunContext, Tool, ToolDefinition

from aitools import (
    AIContent,
    AIFunctionArguments,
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
    cannot_convert,
    check_never_waits,
    content_at,
    invalid_arguments,
    is_signal,
    made_from_block,
    registry_of,
    unwrap_answer,
    uploaded_file,
    was_approved,
    with_null_as_absent,
)
from aitools._tools.hosting import block_on, transform

from ._pauses import holding, pause_behind
from ._run_contexts import pydantic_ai_context

_FILES = (pydantic_ai.BinaryContent, pydantic_ai.FileUrl, pydantic_ai.UploadedFile)
_CONTENT = (*_FILES, pydantic_ai.TextContent)

# Whether the current call has raised `ApprovalRequired`, and is now on its second attempt.
_has_asked: ContextVar[bool] = ContextVar("aitools_has_asked", default=False)


def converted(tools: Any, options: RegistryKeywords) -> ToolRegistry:
    return registry_of(list(_each_tool(tools)), options)


def _each_tool(tools: Any) -> Iterator[ForeignTool]:
    for item in tools if isinstance(tools, Iterable) else [tools]:
        if _is_plain_toolset(item):
            for tool in item.tools.values():
                yield _Runner(tool).as_foreign_tool(tool.timeout or item.timeout)
        elif isinstance(item, Tool):
            yield _Runner(item).as_foreign_tool(item.timeout)
        elif callable(item):
            yield _Runner(Tool(item)).as_foreign_tool(None)
        else:
            raise cannot_convert(
                f"a {type(item).__name__}",
                "only a Tool, a function or a plain FunctionToolset can run here. For a wrapped "
                "toolset, pass the one inside it, with requires_approval= or visible= in place of "
                "the wrapper. For an MCP server, use aitools.mcp.connect",
            )


def _is_plain_toolset(item: object) -> bool:
    """A subclass that lists or calls its tools in another way may be guarding them."""
    return isinstance(item, FunctionToolset) and all(
        getattr(type(item), name) is getattr(FunctionToolset, name)
        for name in ("get_tools", "call_tool", "for_run", "for_run_step", "__aenter__")
    )


class _ContextWithoutRun(RunContext[Any]):
    deps = ContextValue("pydantic-ai's ctx.deps")


def _run_context(context: Mapping[Any, Any], **fields: Any) -> RunContext[Any]:
    """A `RunContext`: from the real run under the bridge, else with no model and no messages."""
    if "deps" in context:
        fields["deps"] = context["deps"]
    ctx: RunContext[Any] | None = pydantic_ai_context.get()
    if ctx is not None:
        return dataclasses.replace(ctx, **fields)
    fields = {"deps": NOT_GIVEN, "model": None, "usage": pydantic_ai.RunUsage(), **fields}
    return _ContextWithoutRun(**fields)


class _Runner:
    """Runs one tool: its validator, its `args_validator`, then its function."""

    def __init__(self, tool: Tool[Any]) -> None:
        if any(
            getattr(type(tool), name) is not getattr(Tool, name)
            for name in ("tool_def", "prepare_tool_def")
        ):
            raise cannot_convert(
                tool.name,
                "its class changes how it is listed, and so may be guarding it. Pass a plain Tool, "
                "with requires_approval= or prepare=",
            )
        self._tool = tool
        self._schema = tool.function_schema
        self._check = self._schema.adapt_args_validator(tool.args_validator)
        self._takes_context = tool.takes_ctx or self._check is not None

    def as_foreign_tool(self, timeout: float | None) -> ForeignTool:
        tool = self._tool
        options: dict[str, Any] = {
            "timeout": timeout,
            "sequential": tool.sequential or None,
            "defer_loading": tool.defer_loading or None,
        }
        for hint in ("read_only", "destructive", "idempotent"):
            options[hint] = getattr(tool.annotations, hint, None)
        guards: dict[str, Any] = {"requires_approval": tool.requires_approval}
        if self._takes_context and not tool.requires_approval:
            options["middleware"] = [_ask_when_tool_asks]
            guards["requires_approval"] = lambda arguments: _has_asked.get()
        if tool.prepare is not None:
            check_never_waits(tool.name, "prepare", tool.prepare)
            guards["visible"] = self._is_visible
        is_async = self._schema.is_async or inspect.iscoroutinefunction(tool.args_validator)
        handler = self._arun if is_async else self._run
        schema = self._schema.json_schema
        # Not if the only parameter is a pydantic model, which can tell null from a missing key.
        if self._schema.parameter_fields and self._schema.single_arg_name is None:
            schema = with_null_as_absent(schema)
        return ForeignTool(tool, tool.name, tool.description, schema, handler, options, guards)

    def _is_visible(self, context: Mapping[Any, Any]) -> bool:
        tool = self._tool
        assert tool.prepare is not None
        ctx = _run_context(context, tool_name=tool.name)
        prepared = unwrap_answer(tool.prepare(ctx, copy.deepcopy(tool.tool_def)))
        if prepared is not None and _rules_of(prepared) != _rules_of(tool.tool_def):
            raise cannot_convert(
                tool.name,
                "its prepare changes its name, its schema, its kind or its timeout. Here it can "
                "only hide the tool, so the tool stays hidden",
            )
        return prepared is not None

    def _run(self, arguments: dict[str, Any], call: ToolCall, given: AIFunctionArguments) -> Any:
        ctx = self._context_for(call, given)
        try:
            with _as_argument_errors(arguments):
                values = self._validated(arguments, ctx)
                if self._check is not None:
                    _finished(self._check(ctx, **values))
            positional = [ctx] if self._schema.takes_ctx else []
            positional += [values.pop(name) for name in self._schema.positional_fields]
            if self._schema.var_positional_field:
                positional += values.pop(self._schema.var_positional_field)
            return _result_for(_finished(self._schema.function(*positional, **values)))
        except Exception as error:
            return _outcome_of(error, call)

    async def _arun(
        self, arguments: dict[str, Any], call: ToolCall, given: AIFunctionArguments
    ) -> Any:
        ctx = self._context_for(call, given)
        try:
            with _as_argument_errors(arguments):
                values = self._validated(arguments, ctx)
                if self._check and inspect.isawaitable(checked := self._check(ctx, **values)):
                    await checked
            return _result_for(await self._schema.call(values, ctx))
        except Exception as error:
            return _outcome_of(error, call)

    def _context_for(self, call: ToolCall, given: AIFunctionArguments) -> Any:
        if not self._takes_context:
            return pydantic_ai_context.get()
        is_approved = was_approved(given)  # the real context's flag may be for an outer call
        return _run_context(
            given.context, tool_name=call.name, tool_call_id=call.id, tool_call_approved=is_approved
        )

    def _validated(self, arguments: dict[str, Any], ctx: RunContext[Any] | None) -> dict[str, Any]:
        # As JSON, since a strict field takes a date or a tuple only from that.
        values: dict[str, Any] = self._schema.validator.validate_json(
            pydantic_core.to_json(arguments), context=ctx and ctx.validation_context
        )
        return values


def _ask_when_tool_asks(call: ToolCall) -> Generator[None, ToolResult, None]:
    """Middleware that brings a tool's own `ApprovalRequired` to our `approve`.

    If the tool raises it, the call is made a second time, and this time it requires approval.
    """
    _has_asked.set(False)  # an outer call may have set it
    first = yield
    question = pause_behind(first)
    if first.held_call is not None and isinstance(question, pydantic_ai.ApprovalRequired):
        _has_asked.set(True)
        second = yield
        if second.held_call is not None and second.exception is not None:
            second.exception.__cause__ = question  # the bridge passes on its metadata


def _finished(answer: Any) -> Any:
    """A sync function may return an awaitable, as a lambda around an async function does."""
    return block_on(answer) if inspect.isawaitable(answer) else answer


@contextmanager
def _as_argument_errors(arguments: dict[str, Any]) -> Iterator[None]:
    try:
        yield
    except pydantic_core.ValidationError as error:
        raise invalid_arguments(error, arguments) from error
    except pydantic_ai.ModelRetry as error:
        raise invalid_arguments(error.message, arguments) from error


def _outcome_of(error: Exception, call: ToolCall) -> ToolResult:
    """Translate one of pydantic-ai's exceptions into our result or error. Others pass through."""
    if isinstance(error, pydantic_ai.ApprovalRequired):
        raise holding(call) from error
    if is_signal(error):
        raise error
    if isinstance(error, pydantic_ai.ModelRetry | pydantic_ai.ToolFailed):
        raise ToolError(error.message) from error
    if isinstance(error, pydantic_ai.CallDeferred):
        return ToolResult(call.id, call.name, "deferred", "The result will come later.", error)
    raise error


def _rules_of(definition: ToolDefinition) -> tuple[object, ...]:
    """The parts of a definition that say which calls may run."""

    def without_description(schema: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in schema.items() if key != "description"}

    schema = transform(definition.parameters_json_schema, without_description)
    return definition.name, definition.kind, definition.timeout, schema


def _result_for(value: Any) -> Any:
    if not isinstance(value, pydantic_ai.ToolReturn):
        return _value_of(value)
    if not value.content:
        return WithArtifact(_value_of(value.return_value), value.metadata)
    items = [] if value.return_value is None else _items_of(value.return_value)
    items += [
        item for item in _items_of(value.content) if not isinstance(item, pydantic_ai.CachePoint)
    ]
    return WithArtifact([_content_of(item) for item in items], value.metadata)


def _value_of(value: Any) -> Any:
    items = _items_of(value)
    if any(isinstance(item, _CONTENT) for item in items):
        return [_content_of(item) for item in items]
    if isinstance(value, str | int | float | None):
        return value
    # pydantic's rules, as in the framework: a field that it would exclude is not sent.
    return pydantic_core.to_jsonable_python(value, by_alias=True, bytes_mode="base64")


def _items_of(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _file_of(item: Any) -> AIContent:
    if isinstance(item, pydantic_ai.BinaryContent):
        return DataContent(item.data, item.media_type)
    if isinstance(item, pydantic_ai.UploadedFile):
        return uploaded_file(item.file_id)
    try:
        media_type = item.media_type
    except ValueError:  # the URL does not show the type
        media_type = None
    is_image = isinstance(item, pydantic_ai.ImageUrl)
    return content_at(item.url, is_image=is_image, media_type=media_type)


def _content_of(item: Any) -> AIContent:
    if isinstance(item, _FILES):
        return made_from_block(item, "pydantic_ai", _file_of(item))
    if isinstance(item, pydantic_ai.TextContent):
        return TextContent(item.content)
    if isinstance(item, str):
        return TextContent(item)
    return TextContent(json.dumps(_value_of(item), ensure_ascii=False, default=repr))
