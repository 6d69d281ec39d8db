"""The LangChain bridge's view of LangGraph, which need not be installed.

Two questions have no public answer, so this module reads these private keys of a node's config:

- `__pregel_scratchpad`, for whether an `interrupt()` in this task has been answered.
- `__pregel_read` with the channel `__pregel_tasks`, for the `Send` that started this task.
"""

from __future__ import annotations

from collections.abc import Mapping
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import InjectedToolArg, ToolException

from aitools._tools.hosting import Signals

if TYPE_CHECKING or find_spec("langgraph") is None:
    GraphRuntime: TypeAlias = Any
else:
    from langgraph.prebuilt import ToolRuntime

    GraphRuntime = Annotated[Any, ToolRuntime, InjectedToolArg]


def signals() -> Signals:
    """The exceptions that LangChain and LangGraph act on."""
    try:
        from langgraph.errors import GraphBubbleUp, GraphInterrupt
    except ImportError:
        return Signals(others=(ToolException,))
    return Signals(pauses=(GraphInterrupt,), others=(GraphBubbleUp, ToolException))


def is_in_graph(config: RunnableConfig) -> bool:
    """Whether this is the config of a node that is running."""
    return "langgraph_path" in (config or {}).get("metadata", {})


def has_had_an_answer(config: RunnableConfig) -> bool:
    """Whether any `interrupt()` in this task has returned an answer."""
    scratchpad = config["configurable"].get("__pregel_scratchpad")
    return scratchpad is not None and bool(scratchpad.resume)


def node_has_other_calls(call_id: str, state: Any, config: RunnableConfig) -> bool:
    """Whether a `ToolNode` with this state runs further calls in the same task as this one."""
    sent = _sent_to_this_task(config)
    if isinstance(sent, Mapping) and "tool_call" in sent:  # one call, beside the whole state
        return False
    if isinstance(sent, list) and all(_is_tool_call(item) for item in sent):
        return len(sent) > 1
    if isinstance(state, list):  # a graph whose state is only its messages
        state = {"messages": state}
    values = state.values() if isinstance(state, Mapping) else [state, *_attributes_of(state)]
    for messages in (value for value in values if isinstance(value, list)):
        for message in reversed(messages):
            ids = [call["id"] for call in getattr(message, "tool_calls", ())]
            if call_id in ids:
                return len(ids) > 1
    return False


def _sent_to_this_task(config: RunnableConfig) -> Any:
    """The argument of the `Send` that started this task, or None.

    If LangGraph's private keys change, this gives None. All the calls of a turn then count as
    sharing the task, which is the safe answer.
    """
    position = config["metadata"]["langgraph_path"][1]
    read = config["configurable"].get("__pregel_read")
    if type(position) is not int or read is None:
        return None
    sends = read("__pregel_tasks") or ()
    return sends[position].arg if position < len(sends) else None


def _is_tool_call(item: object) -> bool:
    return isinstance(item, Mapping) and item.get("type") == "tool_call"


def _attributes_of(state: Any) -> list[Any]:
    names = getattr(state, "__dict__", None) or getattr(state, "__slots__", ())
    return [getattr(state, name, None) for name in names]
