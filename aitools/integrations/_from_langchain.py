"""LangChain's own tools as aitools tools.

One thing here is not LangChain's public behaviour: `_came_from_inside_tool` looks for `_run` and
`_arun` in a traceback.
"""

from __future__ import annotations

import base64
import json
import traceback
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.messages.tool import ToolOutputMixin
from langchain_core.tools import BaseTool, BaseToolkit, StructuredTool, Tool, ToolException
from langchain_core.tools import tool as as_tool
from langchain_core.tools.base import TOOL_MESSAGE_BLOCK_TYPES
from langchain_core.utils.pydantic import model_json_schema
from pydantic import ValidationError
from pydantic.v1 import ValidationError as ValidationErrorV1

from aitools import (
    AIContent,
    AIFunctionArguments,
    BindingError,
    DataContent,
    RegistryKeywords,
    TextContent,
    ToolCall,
    ToolError,
    ToolRegistry,
    WithArtifact,
)
from aitools._results.libraries.langgraph import GraphOutput
from aitools._tools.foreign import (
    ForeignTool,
    as_json_or_text,
    cannot_convert,
    content_at,
    invalid_arguments,
    made_from_block,
    registry_of,
    with_null_as_absent,
)

from ._langchain_aliases import keys_read_by
from ._langchain_injection import Injection


def converted(tools: Any, options: RegistryKeywords) -> ToolRegistry:
    return registry_of([_Runner(tool).as_foreign_tool() for tool in _each_tool(tools)], options)


def _each_tool(tools: BaseToolkit | Iterable[Any]) -> Iterator[BaseTool]:
    # A tool and a toolkit are pydantic models, and would iterate over their fields.
    for item in [tools] if isinstance(tools, BaseToolkit | BaseTool) else tools:
        if isinstance(item, BaseToolkit):
            yield from item.get_tools()
        elif isinstance(item, BaseTool):
            yield item
        elif callable(item):
            yield as_tool(item)
        else:
            raise cannot_convert(
                f"a {type(item).__name__}",
                "only a BaseTool, a toolkit or a function can run here. Give a provider's own "
                "tool to the model",
            )


class _Runner:
    """Runs one tool through its `invoke`, so that its validators and callbacks still apply."""

    def __init__(self, tool: BaseTool) -> None:
        self._tool = tool
        self._keys = keys_read_by(tool)
        self._injection = Injection(tool, self._keys)
        # Given a call id, LangChain returns a `ToolMessage` with the result already turned into
        # text. Ask for that only if the tool needs the id, or may have an artifact or error status.
        self._needs_message = bool(
            tool.response_format != "content"
            or tool.handle_tool_error
            or tool.handle_validation_error
            or self._injection.needs_call_id
        )

    def as_foreign_tool(self) -> ForeignTool:
        tool = self._tool
        if isinstance(tool, StructuredTool | Tool):
            is_sync, is_async = tool.func is not None, tool.coroutine is not None
        else:
            subclasses = [cls for cls in type(tool).__mro__ if cls not in BaseTool.__mro__]
            is_sync = True
            is_async = any(vars(cls).keys() & {"_arun", "ainvoke"} for cls in subclasses)
        options = {
            "async_variant": self._ainvoke if is_sync and is_async else None,
            "defer_loading": (tool.extras or {}).get("defer_loading"),
        }
        handler = self._invoke if is_sync else self._ainvoke
        return ForeignTool(tool, tool.name, tool.description, self._schema(), handler, options, {})

    def _schema(self) -> dict[str, Any]:
        tool = self._tool
        if isinstance(tool, Tool) and tool.args_schema is None:
            return {"type": "object", "properties": tool.args, "required": list(tool.args)}
        try:
            source = tool.tool_call_schema
            schema = dict(source if isinstance(source, dict) else model_json_schema(source))
        except Exception as error:
            raise cannot_convert(tool.name, f"LangChain has no schema for it: {error}") from error
        for key in ("title", "description"):  # these repeat the tool's name and description
            schema.pop(key, None)
        hidden = self._injection.keys
        if "properties" in schema:
            shown = schema["properties"].items()
            schema["properties"] = {key: item for key, item in shown if key not in hidden}
        if "required" in schema:
            schema["required"] = [key for key in schema["required"] if key not in hidden]
        return schema if isinstance(source, dict) else with_null_as_absent(schema)

    def _invoke(self, arguments: dict[str, Any], call: ToolCall, given: AIFunctionArguments) -> Any:
        tool_input = self._input(arguments, call, given.context)
        with self._translating_errors(arguments):
            output = self._tool.invoke(tool_input, given.context.get("config"))
        return _result_for(output)

    async def _ainvoke(
        self, arguments: dict[str, Any], call: ToolCall, given: AIFunctionArguments
    ) -> Any:
        tool_input = self._input(arguments, call, given.context)
        with self._translating_errors(arguments):
            output = await self._tool.ainvoke(tool_input, given.context.get("config"))
        return _result_for(output)

    def _with_aliases(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return {self._keys.get(key, key): value for key, value in arguments.items()}

    def _input(self, arguments: dict[str, Any], call: ToolCall, context: Mapping[Any, Any]) -> Any:
        # Always wrapped as a tool call. LangChain would take bare arguments that have "type":
        # "tool_call" for such a wrapper, and the model could put injected values in its "args".
        return {
            "type": "tool_call",
            "id": call.id if self._needs_message else None,
            "name": self._tool.name,
            "args": self._injection.added_to(self._with_aliases(arguments), call, context),
        }

    @contextmanager
    def _translating_errors(self, arguments: dict[str, Any]) -> Iterator[None]:
        try:
            yield
        except ToolException as error:
            raise ToolError(str(error)) from error
        except (ValidationError, ValidationErrorV1) as error:
            if _came_from_inside_tool(error):  # so the arguments were valid
                raise
            raise self._refusal(error, arguments) from error

    def _refusal(
        self, error: ValidationError | ValidationErrorV1, arguments: dict[str, Any]
    ) -> Exception:
        problems = error.errors()
        for item in problems:
            if item["loc"] and item["loc"][0] in self._injection.keys:
                return BindingError(f"The value for {item['loc'][0]!r} is wrong: {item['msg']}.")
        if isinstance(error, ValidationError):
            names = {key: name for name, key in self._keys.items()}
            return invalid_arguments(error, self._with_aliases(arguments), names)
        path = ".".join(map(str, problems[0]["loc"]))
        return invalid_arguments(f"{path}: {problems[0]['msg']}", arguments)


def _came_from_inside_tool(error: Exception) -> bool:
    """Whether the tool's body raised this, and not LangChain's validation of the arguments."""
    frames = traceback.walk_tb(error.__traceback__)
    return any(frame.f_code.co_name in ("_run", "_arun") for frame, _ in frames)


def _result_for(output: Any) -> Any:
    if isinstance(output, ToolMessage):
        if output.status == "error":
            raise ToolError(output.text)
        return WithArtifact(_value_of(output.content), output.artifact)
    items = output if isinstance(output, list) else [output]
    if items and all(isinstance(item, ToolOutputMixin) for item in items):  # for the graph
        return WithArtifact([GraphOutput(item) for item in items], output)
    return _value_of(output)


def _value_of(content: Any) -> Any:
    """A tool's output as content if it is a list of blocks, and otherwise as JSON or text."""
    if isinstance(content, list) and all(map(_looks_like_block, content)):
        pairs = [(block, _content_of(block)) for block in content]
        if any(_is_surely_block(block, item) for block, item in pairs):
            return [_standing_for(block, item) for block, item in pairs]
    return as_json_or_text(content)


def _is_surely_block(block: Any, item: AIContent | None) -> bool:
    """False for a string, and for data that only looks like a block, such as a file's details."""
    return isinstance(block, dict) and bool(item or block.keys() & {"file_id", "source"})


def _standing_for(block: Any, item: AIContent | None) -> AIContent:
    item = item or TextContent(json.dumps(block, ensure_ascii=False, default=str))
    # LangChain would turn a message with a sound or a video into JSON text.
    if isinstance(block, dict) and block["type"] in TOOL_MESSAGE_BLOCK_TYPES:
        return made_from_block(block, "langchain", item)
    return item


def _looks_like_block(item: object) -> bool:
    if isinstance(item, dict):
        return item.get("type") in (*TOOL_MESSAGE_BLOCK_TYPES, "audio", "video")
    return isinstance(item, str)


def _content_of(given: str | dict[str, Any]) -> AIContent | None:
    """A block as content. None if it holds no bytes and content would lose some of its keys."""
    if isinstance(given, str):
        return TextContent(given)
    block: Mapping[str, Any] = ToolMessage([given], tool_call_id="").content_blocks[0]
    media_type = block.get("mime_type")
    if block.get("base64"):
        data = base64.b64decode(block["base64"])
        return DataContent(data, media_type or "application/octet-stream")
    if not block.keys() <= {"type", "id", "text", "url", "mime_type", "extras", "cache_control"}:
        return None
    if block["type"] == "text" and isinstance(block.get("text"), str):
        return TextContent(block["text"])
    if block.get("url"):
        return content_at(block["url"], is_image=block["type"] == "image", media_type=media_type)
    return None
