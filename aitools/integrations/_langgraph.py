"""Pausing a LangGraph run from a tool or from `approve`. LangGraph need not be installed."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable
from typing import Any

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import ToolException

from aitools import AIFunctionDeclaration, Approve, ToolCall
from aitools._tools.hosting import Signals

from ._approval import approve_as_sent

_REMEDY = (
    "LangGraph converts the arguments anew after interrupt(); give such values fixed defaults."
)


def signals() -> Signals:
    """The exceptions that LangChain and LangGraph act on."""
    try:
        from langgraph.errors import GraphBubbleUp, GraphInterrupt
    except ImportError:
        return Signals(others=(ToolException,))
    return Signals(pauses=(GraphInterrupt,), others=(GraphBubbleUp, ToolException))


def checked_on_resume(
    approve: Approve, tool: AIFunctionDeclaration, call: ToolCall, config: RunnableConfig
) -> Approve:
    """`approve`, except that a yes from before a pause counts only for values that cannot differ.

    To resume, LangGraph runs the node again from its start. So the arguments are converted again,
    while `interrupt()` returns an answer that was given for the values of the first run.
    """

    def checked(answer: Any, held: ToolCall) -> Any:
        if answer is not True or not _has_resumed(config):
            return answer
        as_sent = approve_as_sent(tool, call.arguments, saw_converted_values=True, remedy=_REMEDY)
        return as_sent(held)

    async def checked_later(answer: Awaitable[Any], held: ToolCall) -> Any:
        return checked(await answer, held)

    def ask(held: ToolCall) -> Any:
        answer = approve(held)
        if inspect.isawaitable(answer):
            return checked_later(answer, held)
        return checked(answer, held)

    return ask


def _has_resumed(config: RunnableConfig) -> bool:
    """Whether `interrupt()` has returned an answer in this node. There is no public way to ask."""
    scratchpad = (config or {}).get("configurable", {}).get("__pregel_scratchpad")
    return scratchpad is not None and bool(scratchpad.resume)
