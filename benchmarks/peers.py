"""How each contender defines a tool and calls it, through its fastest public entry.

A call goes from JSON text, or from a dict, to JSON text. Peers that send a sync function to a
thread get an async twin of it, so that none pays for a hop that aitools does not make.
"""

import importlib.util
import inspect
import json
import textwrap
from collections.abc import Callable
from functools import cache
from typing import Any, NotRequired

import msgspec
from typing_extensions import TypedDict

from aitools import AIFunction, ToolRegistry
from benchmarks.timing import FLOOR, PYDANTIC, US, Way

_MODULES = {
    PYDANTIC: "pydantic",
    "pydantic-ai": "pydantic_ai",
    "anthropic": "anthropic",
    "openai-agents": "agents",
    "mcp": "mcp",
    "fastmcp": "fastmcp",
    "langchain-core": "langchain_core",
}
MISSING = [name for name, module in _MODULES.items() if not importlib.util.find_spec(module)]


def async_twin(function: Callable[..., Any]) -> Callable[..., Any]:
    if inspect.iscoroutinefunction(function):
        return function
    names = dict(function.__globals__)
    source = textwrap.dedent(inspect.getsource(function))
    exec("async " + source[source.index("def ") :], names)
    return names[function.__name__]


@cache
def definers() -> dict[str, Callable[[Any], tuple[Any, dict[str, Any]]]]:
    """For each tool layer that is installed: from a function to a tool and its schema."""
    found: dict[str, Any] = {US: lambda f: (tool := AIFunction(f), tool.json_schema)}
    if "pydantic-ai" not in MISSING:
        import pydantic_ai

        found["pydantic-ai"] = lambda f: (s := pydantic_ai.Tool(f).function_schema, s.json_schema)
    if "anthropic" not in MISSING:
        from anthropic import beta_tool

        found["anthropic"] = lambda f: (tool := beta_tool(f), tool.input_schema)
    if "openai-agents" not in MISSING:
        from agents import function_tool

        found["openai-agents"] = lambda f: (
            tool := function_tool(f, strict_mode=False),
            tool.params_json_schema,
        )
    if "mcp" not in MISSING:
        from mcp.server.mcpserver.tools import Tool

        found["mcp"] = lambda f: (
            tool := Tool.from_function(f, structured_output=False),
            tool.parameters,
        )
    if "fastmcp" not in MISSING:
        from fastmcp.tools import Tool as FastTool

        found["fastmcp"] = lambda f: (
            tool := FastTool.from_function(f, output_schema=None),
            tool.parameters,
        )
    if "langchain-core" not in MISSING:
        from langchain_core.tools import StructuredTool

        found["langchain-core"] = lambda f: (
            tool := StructuredTool.from_function(f),
            tool.tool_call_schema.model_json_schema(),
        )
    return found


def agents_context() -> Any:
    from agents.tool_context import ToolContext

    return ToolContext(context={"user": "ann"}, tool_name="f", tool_call_id="1", tool_arguments="")


# For each peer: whether it gets the async twin, and its call on `text` and on `parsed`.
_CALLS = {
    "pydantic-ai": (
        True,
        "to_json(await tool.call(tool.validator.validate_json(text), None)).decode()",
        "to_json(await tool.call(tool.validator.validate_python(parsed), None)).decode()",
    ),
    "anthropic": (False, None, "to_json(tool.call(parsed)).decode()"),
    "openai-agents": (
        True,
        "to_json(await tool.on_invoke_tool(context, text)).decode()",
        "to_json(await tool.on_invoke_tool(context, to_json(parsed).decode())).decode()",
    ),
    "mcp": (True, None, "to_json(await tool.run(parsed, None)).decode()"),
    "fastmcp": (True, None, "(await tool.run(parsed)).content[0].text"),
    "langchain-core": (False, None, "to_json(tool.run(parsed)).decode()"),
}


def pydantic_names() -> dict[str, Any]:
    if PYDANTIC in MISSING:
        return {}
    from pydantic_core import from_json, to_json, to_jsonable_python

    return {"to_json": to_json, "from_json": from_json, "to_python": to_jsonable_python}


def ways_to_call(function: Callable[..., Any], text: str, as_dict: bool) -> dict[str, Way]:
    """Every contender that can define this function."""
    given = "parsed" if as_dict else "text"
    names = {"text": text, "parsed": json.loads(text), "function": function, **pydantic_names()}
    call = f"registry.call({function.__name__!r}, {given}).text"
    ways = {US: Way(call, registry=ToolRegistry([function]), **names)}
    for name, make in ((FLOOR, _by_hand_in_msgspec), (PYDANTIC, _by_hand_in_pydantic)):
        if way := _if_supported(make, function, as_dict, names):
            ways[name] = way
    for name, (is_async, on_text, on_dict) in _CALLS.items():
        if name in MISSING:
            continue
        defined = _if_supported(definers()[name], async_twin(function) if is_async else function)
        if defined:
            call = on_dict if as_dict else on_text or on_dict.replace("parsed", "from_json(text)")
            context = agents_context() if name == "openai-agents" else None
            ways[name] = Way(call, tool=defined[0], context=context, **names)
    return ways


def _if_supported(make: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return make(*arguments)
    except Exception:  # such as pydantic with a Struct, or msgspec with an untagged union
        return None


def _by_hand_in_msgspec(function: Any, as_dict: bool, names: dict[str, Any]) -> Way:
    parameters = inspect.signature(function).parameters.values()
    fields = [(p.name, p.annotation, *[p.default][: p.default is not p.empty]) for p in parameters]
    arguments = msgspec.defstruct("Arguments", fields, gc=False)
    msgspec.json.schema(arguments)  # raises for a class that msgspec cannot build
    read = "convert(given, Arguments)" if as_dict else "decode(given)"
    names = names | {"Arguments": arguments, "convert": msgspec.convert}
    names |= {
        "decode": msgspec.json.Decoder(arguments).decode,
        "encode": msgspec.json.Encoder().encode,
    }
    passed = ", ".join(f"a.{p.name}" for p in parameters)
    exec(f"def call(given):\n a = {read}\n return encode(function({passed})).decode()", names)
    names["call"](names["parsed" if as_dict else "text"])
    return Way(f"call({'parsed' if as_dict else 'text'})", **names)


def _by_hand_in_pydantic(function: Any, as_dict: bool, names: dict[str, Any]) -> Way:
    from pydantic import TypeAdapter

    parameters = inspect.signature(function).parameters.values()
    fields = {
        p.name: p.annotation if p.default is p.empty else NotRequired[p.annotation]
        for p in parameters
    }
    validator = TypeAdapter(TypedDict("Arguments", fields)).validator
    read = "validator.validate_python(parsed)" if as_dict else "validator.validate_json(text)"
    return Way(f"to_json(function(**{read})).decode()", validator=validator, **names)
