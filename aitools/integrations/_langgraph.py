"""The LangChain bridge's view of LangGraph, which need not be installed."""

from __future__ import annotations

from collections.abc import Mapping
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import ToolException

from aitools._tools.hosting import Signals

if TYPE_CHECKING or find_spec("langgraph") is None:
    GraphState: TypeAlias = Any
else:
    from langgraph.prebuilt import InjectedState

    GraphState = Annotated[Any, InjectedState]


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
    """Whether anybody's `interrupt()` has returned in this task. There is no public way to ask."""
    scratchpad = config["configurable"].get("__pregel_scratchpad")
    return scratchpad is not None and bool(scratchpad.resume)


def node_has_other_calls(call_id: str, state: Any, config: RunnableConfig) -> bool:
    """Whether a `ToolNode` with this state runs further calls in the same task as this one."""
    metadata = config["metadata"]
    if metadata["langgraph_node"] not in metadata["langgraph_path"]:
        return False  # it was started by `Send`, and the state does not tell what it was sent
    values = state.values() if isinstance(state, Mapping) else _attributes_of(state)
    for messages in (value for value in values if isinstance(value, list)):
        for message in reversed(messages):
            ids = [call["id"] for call in getattr(message, "tool_calls", ())]
            if call_id in ids:
                return len(ids) > 1
    return False


def _attributes_of(state: Any) -> list[Any]:
    names = getattr(state, "__dict__", None) or getattr(state, "__slots__", ())
    return [getattr(state, name, None) for name in names]
