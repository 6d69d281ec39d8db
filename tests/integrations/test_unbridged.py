"""A guarded tool that is handed to a framework as a plain function is refused on the spot."""

import functools
import inspect
from typing import Annotated

import agents
import anthropic
import fastmcp
import httpx
import pydantic_ai
import pytest
from google import genai
from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.tools import StructuredTool, Tool
from langchain_core.tools import tool as langchain_tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.prebuilt import ToolNode
from mcp.server.mcpserver import MCPServer

from aitools import AIFunction, DefinitionError, FromContext, ai_function


def gemini_declaration(function):
    return genai.types.FunctionDeclaration.from_callable_with_api_option(callable=function)


def gemini_request(function):
    """As far as the request, which a mock transport answers."""
    client = genai.Client(api_key="none", http_options=mock_http_options())
    client.models.generate_content(model="m", contents="Hi", config={"tools": [function]})


def mock_http_options():
    transport = httpx.MockTransport(lambda request: httpx.Response(200, json={"candidates": []}))
    return {"base_url": "http://127.0.0.1:9", "client_args": {"transport": transport}}


LANGCHAIN = "integrations.langchain"
# Each way to hand a function over, and what the refusal recommends.
FRAMEWORKS = {
    "Agent": (lambda f: pydantic_ai.Agent("test", tools=[f]), "integrations.pydantic_ai"),
    "tool_plain": (lambda f: pydantic_ai.Agent("test").tool_plain(f), "integrations.pydantic_ai"),
    "toolset": (lambda f: pydantic_ai.FunctionToolset([f]), "integrations.pydantic_ai"),
    "tool": (langchain_tool, LANGCHAIN),
    "from_function": (StructuredTool.from_function, LANGCHAIN),
    "bind_tools": (convert_to_openai_tool, LANGCHAIN),
    "ToolNode": (lambda f: ToolNode([f]), LANGCHAIN),
    "create_agent": (
        lambda f: create_agent(GenericFakeChatModel(messages=iter([])), [f]),
        LANGCHAIN,
    ),
    "function_tool": (agents.function_tool, "integrations.openai_agents"),
    "MCPServer": (lambda f: MCPServer("s").add_tool(f), "create_server"),
    "FastMCP": (lambda f: fastmcp.FastMCP().add_tool(f), "fastmcp.provider"),
    "FastMCP.tool": (lambda f: fastmcp.FastMCP().tool(f), "fastmcp.provider"),
    "beta_tool": (anthropic.beta_tool, "aitools.providers"),
    "gemini declaration": (gemini_declaration, "aitools.providers"),
    "gemini request": (gemini_request, "aitools.providers"),
}
# These take only real functions, so they refuse any tool, or any partial, in words of their own.
OWN_REFUSALS = {
    "beta_tool": ("approval", "injection", "visible", "method"),
    "gemini request": ("approval", "injection", "visible", "method", "partial"),
    "gemini declaration": ("partial",),
    "function_tool": ("partial",),
}
each_framework = pytest.mark.parametrize("framework", FRAMEWORKS)


def wipe(path: str, force: bool = False) -> str:
    """Wipe a folder."""
    return path


def wipe_as(path: str, user: Annotated[str, FromContext()], force: bool = False) -> str:
    """Wipe a user's folder."""
    return path


class Disk:
    @ai_function(requires_approval=True)
    def wipe(self, path: str) -> str:
        """Wipe a folder."""
        return path


def wrapped(tool):
    @functools.wraps(tool)
    def wrapper(*args, **kwargs):
        return tool(*args, **kwargs)

    return wrapper


def named_partial(tool):
    partial = functools.partial(tool, force=True)
    partial.__name__, partial.__doc__ = tool.__name__, tool.__doc__
    return partial


GUARDED = {
    "approval": AIFunction(wipe, requires_approval=True),
    "injection": AIFunction(wipe_as),
    "visible": AIFunction(wipe, visible=lambda context: context["admin"]),
    "partial": named_partial(AIFunction(wipe, requires_approval=True)),
    "wrapper": wrapped(AIFunction(wipe, requires_approval=True)),
    "method": Disk().wipe,
}


@each_framework
@pytest.mark.parametrize("form", GUARDED)
def test_a_guarded_tool_is_refused_and_the_bridge_is_named(framework, form):
    hand_over, remedy = FRAMEWORKS[framework]
    if form in OWN_REFUSALS.get(framework, ()):
        refusal = pytest.raises(Exception, match=rf"AIFunction|partial|{remedy}")
    else:
        refusal = pytest.raises(DefinitionError, match=remedy)
    with refusal:
        hand_over(GUARDED[form])


@pytest.mark.parametrize("form", GUARDED)
def test_given_a_schema_too_langchain_is_refused_before_the_first_call_runs(form):
    for tool in [
        langchain_tool(args_schema={"type": "object"})(GUARDED[form]),
        Tool("wipe", GUARDED[form], "Wipe."),
    ]:
        with pytest.raises(DefinitionError, match=LANGCHAIN):
            tool.invoke({"path": "a"})


@each_framework
def test_an_unguarded_tool_is_taken_like_its_function(framework):
    hand_over, _ = FRAMEWORKS[framework]
    tool = AIFunction(wipe)
    if framework in ("FastMCP", "FastMCP.tool", "beta_tool", "gemini request"):
        tool = wrapped(tool)  # they take only real functions
    taken = hand_over(tool)
    assert taken is tool or type(taken) is type(hand_over(wipe))


@pytest.mark.parametrize("form", ["approval", "partial", "wrapper", "method"])
def test_as_plain_python_it_is_the_function(form):
    assert GUARDED[form]("a") == "a"
    assert next(iter(inspect.signature(GUARDED[form]).parameters)) == "path"
