"""How each tool layer defines a tool and calls it, through its fastest public entry.

A call goes from JSON text, or from a dict, to the text that the model reads. Peers that send a sync
function to a thread get an async twin of it, so that none pays for a hop that aitools does not
make.
"""

import importlib.util
import inspect
import json
import logging
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

from aitools import AIFunction, ToolRegistry
from benchmarks.timing import PYDANTIC, US, Way

Function = Callable[..., Any]
Definer = Callable[[Function], tuple[Any, dict[str, Any]]]
"""From a function to a tool and its schema."""


def _pydantic_ai() -> Definer:
    from pydantic_ai import Tool

    return lambda f: (tool := Tool(f).function_schema, tool.json_schema)


def _anthropic() -> Definer:
    from anthropic import beta_async_tool, beta_tool

    def define(function: Function) -> tuple[Any, Any]:
        decorator = beta_async_tool if inspect.iscoroutinefunction(function) else beta_tool
        tool = decorator(function)
        return tool, tool.input_schema

    return define


def _openai_agents() -> Definer:
    from agents import function_tool

    logging.getLogger("openai.agents").setLevel(logging.ERROR)  # it warns of a call that it refuses
    return lambda f: (tool := function_tool(f, strict_mode=False), tool.params_json_schema)


def _mcp() -> Definer:
    from mcp.server.mcpserver.tools import Tool

    return lambda f: (tool := Tool.from_function(f, structured_output=False), tool.parameters)


def _fastmcp() -> Definer:
    from fastmcp.tools import Tool

    return lambda f: (tool := Tool.from_function(f, output_schema=None), tool.parameters)


def _langchain() -> Definer:
    from langchain_core.tools import StructuredTool

    def define(function: Function) -> tuple[Any, Any]:
        keyword = "coroutine" if inspect.iscoroutinefunction(function) else "func"
        tool = StructuredTool.from_function(**{keyword: function})
        return tool, tool.tool_call_schema.model_json_schema()

    return define


@dataclass(frozen=True)
class Peer:
    """A library. Its calls are expressions on `tool` and on either `text` or the dict `parsed`."""

    module: str
    load: Callable[[], Definer]
    async_call: str
    sync_call: str | None = None
    """None if the library would send a sync function to a thread."""
    async_call_on_text: str | None = None
    """None if the library takes only a dict."""
    writes_text: bool = False


PEERS = {
    "pydantic-ai": Peer(
        "pydantic_ai",
        _pydantic_ai,
        "await tool.call(tool.validator.validate_python(parsed), None)",
        async_call_on_text="await tool.call(tool.validator.validate_json(text), None)",
    ),
    "anthropic": Peer("anthropic", _anthropic, "await tool.call(parsed)", "tool.call(parsed)"),
    "openai-agents": Peer(
        "agents",
        _openai_agents,
        "await tool.on_invoke_tool(context, to_json(parsed).decode())",
        async_call_on_text="await tool.on_invoke_tool(context, text)",
    ),
    "mcp": Peer("mcp", _mcp, "await tool.run(parsed, None)"),
    "fastmcp": Peer("fastmcp", _fastmcp, "(await tool.run(parsed)).content", writes_text=True),
    "langchain-core": Peer(
        "langchain_core", _langchain, "await tool.arun(parsed)", "tool.run(parsed)"
    ),
}
FASTEST = ("pydantic-ai", "anthropic", "mcp")
"""The peers of a quick run."""

_MODULES = {PYDANTIC: "pydantic"} | {name: peer.module for name, peer in PEERS.items()}
MISSING = [name for name, module in _MODULES.items() if not importlib.util.find_spec(module)]


@cache
def definer(name: str) -> Definer:
    """A peer is imported here, when it is first needed."""
    if name == US:
        return lambda f: (tool := AIFunction(f), tool.json_schema)
    return PEERS[name].load()


def async_twin(function: Function) -> Function:
    """The same function, compiled again with `async` before its `def`."""
    if inspect.iscoroutinefunction(function):
        return function
    names = dict(function.__globals__)
    source = textwrap.dedent(inspect.getsource(function))
    exec("async " + source[source.index("def ") :], names)
    return names[function.__name__]


def pydantic_names() -> dict[str, Any]:
    if PYDANTIC in MISSING:
        return {}
    from pydantic_core import from_json, to_json, to_jsonable_python

    return {"to_json": to_json, "from_json": from_json, "to_python": to_jsonable_python}


def as_text(function: Function, call: str, write: str = "to_json") -> str:
    """The least that turns the result of the expression `call` into text."""
    returns = inspect.signature(function).return_annotation
    if returns is str:
        return call
    if returns is None:
        return f"({call}) or 'null'"
    return f"{write}({call}).decode()"


def our_call(function: Function, as_dict: bool) -> str:
    """The expression that calls this function in `registry`."""
    arguments = f"{function.__name__!r}, {'parsed' if as_dict else 'text'}"
    if inspect.iscoroutinefunction(function):
        return f"(await registry.acall({arguments})).text"
    return f"registry.call({arguments}).text"


def our_way(function: Function, text: str, as_dict: bool) -> Way:
    call = our_call(function, as_dict)
    return Way(call, registry=ToolRegistry([function]), text=text, parsed=json.loads(text))


def needs_async(name: str) -> bool:
    """Whether this contender must be given an async function to stay off a thread."""
    return name != US and PEERS[name].sync_call is None


def peer_call(name: str, function: Function, as_dict: bool) -> str:
    """The expression that calls `tool`, which this peer made from this function."""
    peer = PEERS[name]
    if inspect.iscoroutinefunction(function):
        call, call_on_text = peer.async_call, peer.async_call_on_text
    else:
        call, call_on_text = peer.sync_call, None
    if not as_dict:
        call = call_on_text or call.replace("parsed", "from_json(text)")
    if peer.writes_text:
        return f"blocks[0].text if (blocks := {call}) else 'null'"
    return as_text(function, call)


def peer_names(name: str) -> dict[str, Any]:
    """What the peer's expression needs besides `tool`, `text` and `parsed`."""
    names = pydantic_names()
    if name == "openai-agents":
        from agents.tool_context import ToolContext

        names["context"] = ToolContext(None, tool_name="f", tool_call_id="1", tool_arguments="")
    return names


def peer_way(name: str, function: Function, text: str, as_dict: bool) -> Way:
    if needs_async(name):
        function = async_twin(function)
    call = peer_call(name, function, as_dict)
    tool, _ = definer(name)(function)
    if name == "pydantic-ai" and tool.single_arg_name:
        # Its schema has the fields of a lone class at the top, and it is quicker on that form.
        text = json.dumps(json.loads(text)[tool.single_arg_name], ensure_ascii=False)
    return Way(call, tool=tool, text=text, parsed=json.loads(text), **peer_names(name))
