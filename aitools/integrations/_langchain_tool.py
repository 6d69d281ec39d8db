"""One aitools tool as a LangChain tool.

It overrides one private method of LangChain, `BaseTool._to_args_and_kwargs`, to get the arguments
before LangChain validates them. `_run` and `_arun` are the documented hooks.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Coroutine, Hashable
from typing import TYPE_CHECKING, Any, Self

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, ToolException
from pydantic import BaseModel

from aitools import (
    AIFunctionDeclaration,
    CallOptions,
    DataContent,
    ToolCall,
    ToolResult,
    UriContent,
)
from aitools._results import media
from aitools._results.libraries.langgraph import GraphOutput
from aitools._tools.hosting import SOURCE_TOOL, Bridge

from ._content import blocks_or_text
from ._langgraph import GraphRuntime, is_in_graph, node_has_other_calls
from ._run_contexts import langchain_runtime, setting

if TYPE_CHECKING:
    from ._langgraph_approval import GraphCall

_RUNTIME_KEY = "aitools_runtime"


class _InputWithRuntime(BaseModel, extra="allow"):
    """An input schema that makes `ToolNode` add its `ToolRuntime` to the arguments.

    `_run` has a parameter of the same name, so LangChain keeps it out of callbacks and traces.
    """

    aitools_runtime: GraphRuntime = None


class BridgedTool(BaseTool):
    """Hands each call to its bridge, with the arguments as the model sent them."""

    tool: Any
    bridge: Any

    @classmethod
    def of(cls, tool: AIFunctionDeclaration, bridge: Bridge) -> Self:
        kept: dict[str, Any] = {}
        source = tool.additional_properties.get(SOURCE_TOOL)
        if isinstance(source, BaseTool):  # keep the settings that only LangChain acts on
            kept = {name: getattr(source, name) for name in ("return_direct", "extras", "metadata")}
        if tool.options.defer_loading:
            kept["extras"] = (kept.get("extras") or {}) | {"defer_loading": True}
        return cls(
            name=tool.name,
            description=tool.description_with_examples,
            args_schema=tool.lean_json_schema,
            handle_tool_error=True,
            response_format="content_and_artifact",
            tool=tool,
            bridge=bridge,
            **kept,
        )

    def get_input_schema(self, config: RunnableConfig | None = None) -> Any:
        """What `ToolNode` reads to learn what to inject. The model is shown `args_schema`."""
        return _InputWithRuntime

    def _to_args_and_kwargs(self, tool_input: Any, tool_call_id: str | None) -> Any:
        runtime = None
        if isinstance(tool_input, dict) and _RUNTIME_KEY in tool_input:
            tool_input = dict(tool_input)
            runtime = tool_input.pop(_RUNTIME_KEY)
            if not dataclasses.is_dataclass(runtime):  # outside a graph, a model may have sent it
                runtime = None
        # The arguments go inside one `ToolCall`. As keywords, a parameter called `config` or `self`
        # would clash with the framework's own.
        return (ToolCall(tool_call_id or "", self.name, tool_input),), {_RUNTIME_KEY: runtime}

    def _run(
        self, call: ToolCall, config: RunnableConfig, aitools_runtime: GraphRuntime = None
    ) -> Any:
        graph_call = self._graph_call(call, config, aitools_runtime, is_async=False)

        def run(call: ToolCall, options: CallOptions) -> ToolResult:
            if graph_call is None:
                return self.bridge.run(call, options)  # type: ignore[no-any-return]
            return _result_of(graph_call.run(call, options))

        with setting(langchain_runtime, aitools_runtime):
            return _content_and_artifact(self.bridge.call(call, config, _turn_of(config), run))

    async def _arun(
        self, call: ToolCall, config: RunnableConfig, aitools_runtime: GraphRuntime = None
    ) -> Any:
        graph_call = self._graph_call(call, config, aitools_runtime, is_async=True)
        run = None if graph_call is None else graph_call.run
        with setting(langchain_runtime, aitools_runtime):
            result = await self.bridge.acall(call, config, _turn_of(config), run)
        return _content_and_artifact(result)

    def _graph_call(
        self, call: ToolCall, config: RunnableConfig, runtime: Any, *, is_async: bool
    ) -> GraphCall | None:
        """A `GraphCall` if the bridge has an `approve` and a graph is running, else None."""
        if self.bridge.approve is None or not is_in_graph(config):
            return None
        from ._langgraph_approval import GraphCall  # imported late, since it needs LangGraph

        has_other_calls = node_has_other_calls(call.id, getattr(runtime, "state", None), config)
        return GraphCall(self.bridge, config, has_other_calls=has_other_calls, is_async=is_async)


def _result_of(running: Coroutine[Any, Any, ToolResult]) -> ToolResult:
    """Run a coroutine that never waits."""
    try:
        running.send(None)
    except StopIteration as done:
        return done.value  # type: ignore[no-any-return]
    raise AssertionError("A sync call has waited for an event loop.")


def _turn_of(config: RunnableConfig) -> Hashable | None:
    """What the calls of one turn share: the checkpoint in a graph, and else the parent run."""
    config = config or {}
    if checkpoints := config.get("configurable", {}).get("checkpoint_map"):
        return tuple(checkpoints.values())
    return getattr(config.get("callbacks"), "parent_run_id", None)


def _content_and_artifact(result: ToolResult) -> tuple[Any, Any]:
    if result.is_error:
        raise ToolException(result.text)
    if outputs := _outputs_for_graph(result):
        return (outputs[0] if len(outputs) == 1 else outputs), None
    content = blocks_or_text(result, "langchain", _text_block, _data_block, _link_block)
    return content, result.artifact


def _outputs_for_graph(result: ToolResult) -> list[Any]:
    """The `Command`s in a result. If the text was shortened, they carry the shortened text."""
    if not result.is_shortened:
        return [item.output for item in result.content if isinstance(item, GraphOutput)]
    value = result.value
    items = value if isinstance(value, list) else [value]
    return [item.with_text(result.text) for item in items if isinstance(item, GraphOutput)]


def _text_block(text: str) -> Any:
    return {"type": "text", "text": text}


def _data_block(item: DataContent, media_type: str) -> Any:
    if media.is_text(media_type):
        return None
    return _media_block(media_type, base64=media.base64_of(item))


def _link_block(item: UriContent, media_type: str) -> Any:
    if not media.is_web(item):
        return None
    return _media_block(media_type, url=item.uri)


def _media_block(media_type: str, **source: str) -> Any:
    # LangChain has audio and video blocks, but a tool message with one becomes JSON text.
    kind = "image" if media_type.startswith("image/") else "file"
    return {"type": kind, "mime_type": media_type, **source}
