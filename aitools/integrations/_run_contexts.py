"""A framework's own context of a call, on its way from a bridge to a tool of that framework."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

langchain_runtime: ContextVar[Any] = ContextVar("aitools_langchain_runtime", default=None)
pydantic_ai_context: ContextVar[Any] = ContextVar("aitools_pydantic_ai_context", default=None)
openai_agents_context: ContextVar[Any] = ContextVar("aitools_openai_agents_context", default=None)
openai_agents_agent: ContextVar[Any] = ContextVar("aitools_openai_agents_agent", default=None)
# For `needs_approval`, since a `requires_approval` predicate is not told of the call.
openai_agents_call_id: ContextVar[str] = ContextVar("aitools_openai_agents_call_id", default="")


@contextmanager
def setting(variable: ContextVar[Any], value: Any) -> Iterator[None]:
    """Give the variable this value until the block ends."""
    earlier = variable.set(value)
    try:
        yield
    finally:
        variable.reset(earlier)
