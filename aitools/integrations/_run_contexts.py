"""The framework's context for the running call.

A bridge sets these variables. A tool from the same framework's `from_tools` reads them, so that it
gets the real context of the run.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

langchain_runtime: ContextVar[Any] = ContextVar("aitools_langchain_runtime", default=None)
pydantic_ai_context: ContextVar[Any] = ContextVar("aitools_pydantic_ai_context", default=None)
openai_agents_context: ContextVar[Any] = ContextVar("aitools_openai_agents_context", default=None)
openai_agents_agent: ContextVar[Any] = ContextVar("aitools_openai_agents_agent", default=None)
# The SDK's `needs_approval` takes the call's id, which a `requires_approval` function does not get.
openai_agents_call_id: ContextVar[str] = ContextVar("aitools_openai_agents_call_id", default="")


@contextmanager
def setting(variable: ContextVar[Any], value: Any) -> Iterator[None]:
    """Give the variable this value until the block ends."""
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)
