"""Notes that outlast a pause, kept by the running graph's own checkpointer.

Each is the state of a small graph, under a namespace of its own in the same thread. A `@task`
would not do: it is found by its position and not by a key, and it shows in the graph's updates.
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
        config: That of the running node, which carries the checkpointer.
        is_async: If False, the methods block and never really wait.
    """

    def __init__(self, config: RunnableConfig, is_async: bool) -> None:
        self._configurable = config["configurable"]
        self._is_async = is_async

    async def read(self, key: str) -> str | None:
        """The text under this key, if there is any."""
        graph = _graph()
        state = await self._use(graph.aget_state if self._is_async else graph.get_state, key)
        return None if state is None else state.values.get("text")

    async def write(self, key: str, text: str) -> None:
        """Put text under a key, in place of what was there."""
        graph = _graph()
        update = graph.aupdate_state if self._is_async else graph.update_state
        await self._use(update, key, {"text": text}, _NODE)

    async def _use(self, method: Any, key: str, *arguments: Any) -> Any:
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
