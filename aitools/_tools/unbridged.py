"""Refusing a tool that is handed to an agent framework as if it were a plain function.

The framework would call it as plain Python: without approval, and with the model choosing the
values of its injected parameters. A framework starts by reading the function's signature, so
reading it raises if a framework is the reader. A framework that is also given a schema may never
read the signature, and then the mistake cannot be detected.
"""

from __future__ import annotations

import sys
from types import FrameType
from typing import Any, NoReturn

from .._core.errors import DefinitionError

_MCP = "serve it with aitools.mcp.create_server(registry)"
_PROVIDER = "list it with a module of aitools.providers, and run it with registry.dispatch"
_OVER_MCP = f"{_MCP}, and connect to that"

# For each package, what the user should do instead.
_FRAMEWORKS = {
    "pydantic_ai": "pass aitools.integrations.pydantic_ai.tools(registry)",
    "agents": "pass aitools.integrations.openai_agents.tools(registry)",
    "langchain": "pass aitools.integrations.langchain.tools(registry)",
    "langchain_core": "pass aitools.integrations.langchain.tools(registry)",
    "langgraph": "pass aitools.integrations.langchain.tools(registry)",
    "mcp": _MCP,
    "fastmcp": "give the server aitools.mcp.fastmcp.provider(registry) with add_provider",
    "anthropic": _PROVIDER,
    "google.genai": _PROVIDER,
    "ollama": _PROVIDER,
    "agent_framework": _OVER_MCP,
    "agno": _OVER_MCP,
    "autogen_core": _OVER_MCP,
    "crewai": _OVER_MCP,
    "dspy": _OVER_MCP,
    "google.adk": _OVER_MCP,
    "llama_index": _OVER_MCP,
    "smolagents": _OVER_MCP,
    "strands": _OVER_MCP,
}
# These read a signature on behalf of whoever called them.
_INTERMEDIARIES = frozenset(["inspect", "typing", "typing_extensions", "functools", "pydantic"])


class SignatureGuard:
    """`AIFunction.__signature__`. It has no value, so `inspect` reads the wrapped function's."""

    def __get__(self, tool: Any, owner: type | None = None) -> NoReturn:
        remedy = None if tool is None else _remedy_for(sys._getframe(1))
        if remedy is not None and _needs_bridge(tool):
            raise DefinitionError(
                f"The tool {tool.name!r} has approval or injection, which a framework skips when "
                f"it is given the tool itself. Put the tool in a ToolRegistry, and {remedy}."
            )
        raise AttributeError("__signature__")


def _needs_bridge(tool: Any) -> bool:
    options = tool.options
    is_guarded = options.requires_approval or options.visible or options.create_instance
    return bool(is_guarded or tool._plan.parameters.supplied or tool._plan.declared)


def _remedy_for(frame: FrameType | None) -> str | None:
    """What to do instead, if it is a framework's code that asks for the signature."""
    while frame is not None:
        module = frame.f_globals.get("__name__", "").split(".")
        if module[0] not in _INTERMEDIARIES:
            # Applications have packages called `agents` too.
            if module[0] == "agents" and "agents.function_schema" not in sys.modules:
                return None
            return _FRAMEWORKS.get(module[0]) or _FRAMEWORKS.get(".".join(module[:2]))
        frame = frame.f_back
    return None
