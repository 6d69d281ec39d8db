"""Notes that outlast a pause, kept by the running graph's own checkpointer.

Each note is the state of a one-node graph, saved in the same thread under a namespace of its own.
LangGraph's `@task` would not do: its result is found by position and not by a key, and it shows in
the graph's updates.

This relies on two undocumented things: a graph uses the checkpointer in the config that it is
given, and without one it raises a `ValueError` that says "No checkpointer".
"""

from __future__ import annotations

import hashlib
from functools import cache
from typing import Any, TypedDict

from langchain_core.runnables import RunnableConfig
from langgraph.graph import START, StateGraph

_NODE = "note"


class _State(TypedDict):
    text: str


class Notes:
    """Text by key. Without a checkpointer nothing is kept, and nothing can resume either.

    Args:
        config: The running node's config, which carries the checkpointer.
        is_async: If False, the methods block, and their coroutines never suspend.
    """

    def __init__(self, config: RunnableConfig, is_async: bool) -> None:
        self._configurable = config["configurable"]
        self._is_async = is_async

    async def read(self, key: str) -> str | None:
        """The text under this key, if there is any."""
        graph = _graph()
        state = await self._call(graph.aget_state if self._is_async else graph.get_state, key)
        return None if state is None else state.values.get("text")

    async def write(self, key: str, text: str) -> None:
        """Put text under a key, in place of what was there."""
        graph = _graph()
        update = graph.aupdate_state if self._is_async else graph.update_state
        await self._call(update, key, {"text": text}, _NODE)

    async def _call(self, method: Any, key: str, *arguments: Any) -> Any:
        if self._configurable.get("thread_id") is None:
            return None
        digest = hashlib.sha256(key.encode(errors="surrogatepass")).hexdigest()
        place = {"checkpoint_ns": f"aitools:{digest}", "checkpoint_id": None}
        try:
            answer = method({"configurable": self._configurable | place}, *arguments)
            return await answer if self._is_async else answer
        except ValueError as error:
            if "No checkpointer" in str(error):
                return None
            raise


@cache
def _graph() -> Any:
    graph = StateGraph(_State)
    graph.add_node(_NODE, lambda state: None)
    graph.add_edge(START, _NODE)
    return graph.compile()
