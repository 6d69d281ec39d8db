"""LangGraph's `Command`, which is for the graph. The model reads only the messages in it."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Mapping
from typing import Any

from ..._core.content import TextContent
from ..converters import register


class GraphOutput(TextContent):
    """The text of a `Command` or a `ToolMessage`. The LangChain bridge passes on `output`."""

    def __init__(self, output: Any) -> None:
        items = [output] if _is_answer(output) else _messages_in(getattr(output, "update", None))
        # A handoff may carry the whole history, which ends with the answer to this call.
        self._answer = next(filter(_is_answer, reversed(items)), None)
        super().__init__("" if self._answer is None else str(_as_message(self._answer).text))
        self.output = output

    def with_text(self, text: str) -> Any:
        """A copy of `output` whose answer has this text in place of its own."""
        if self._answer is None:
            return self.output
        answer = _as_message(self._answer).model_copy(update={"content": text})
        if self._answer is self.output:
            return answer
        update = self.output.update
        messages = [answer if item is self._answer else item for item in _messages_in(update)]
        if isinstance(update, Mapping):
            update = {**update, "messages": messages}
        elif hasattr(update, "messages"):
            update = copy.copy(update)
            object.__setattr__(update, "messages", messages)  # it may be frozen
        else:
            update = messages
        return dataclasses.replace(self.output, update=update)


def _as_message(given: Any) -> Any:
    from langchain_core.messages import convert_to_messages

    return convert_to_messages([given])[0]


def _messages_in(update: Any) -> list[Any]:
    """An update is a mapping, an object with fields, or the list that is a graph's whole state."""
    if isinstance(update, Mapping):
        update = update.get("messages")
    messages = getattr(update, "messages", update)
    return messages if isinstance(messages, list) else [messages]


def _is_answer(message: Any) -> bool:
    """Whether a message is a tool message, which answers a call."""
    if isinstance(message, Mapping):
        return "tool_call_id" in message
    return hasattr(message, "tool_call_id")


register("langgraph.types", "Command", convert=GraphOutput, gives_media=True)
