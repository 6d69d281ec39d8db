"""The tool that runs a model's script."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

from aitools import AIFunction, AIFunctionArguments, CallOptions, Embed, ToolCall, ToolRegistry
from aitools._tools.toolsets import InnerTools, gateway_to, requires, toolset_of

from ._finding import NO_MATCH, SEARCH_INHERITS, best_matches
from ._paged import paged_like

if TYPE_CHECKING:
    from ._sandbox import Limits

_DESCRIPTION = (
    "Run a Python script that calls tools, as in `x = await tool(key=value)`. Use it to make many "
    "calls, or to work on their results, in one step. You get only its last expression and what it "
    "prints.\n\n"
    "Results are JSON values. A failed call raises RuntimeError. Run calls together with "
    "`await asyncio.gather(*calls)`, which takes no keywords. At most {max_calls} calls and "
    "{timeout:g} seconds. Nothing is kept between scripts. There are no files, network, yield, del "
    "or exception subclasses. Generator expressions are lists, a `key=` must be a lambda, and the "
    "clock stands still. You can import asyncio, base64, "
    "collections, csv, datetime, decimal, functools, itertools, json, math, random, re and "
    "statistics."
)


def scripted(
    registry: ToolRegistry,
    timeout: float = 30,
    max_calls: int = 200,
    max_memory: int = 256 * 1024 * 1024,
    *,
    embed: Embed | None = None,
) -> ToolRegistry:
    """Let the model call tools from a Python script, and read only what the script returns.

    The script runs in the sandbox of pydantic-monty. Each call that it makes is an ordinary call,
    with the caller's options. If a call needs approval, the script is held. To resume it, dispatch
    the result's `held_call` to this registry, in any process.

    Args:
        registry: The tools. Filters and guards apply whether you add them before or after.
        timeout: The seconds that a script may take. Its tools count, but waiting for `approve`
            does not.
        max_calls: The most calls that one script may make.
        max_memory: The most bytes that one script may use.
        embed: As for `searchable`. `search_tools` is listed only if the stubs are too long for
            the description, or if some tools are not visible to everyone.

    Returns:
        A new registry that lists `run_script`.

    Raises:
        ImportError: If the package pydantic-monty is not installed.
    """
    with requires("pydantic-monty"):
        from ._sandbox import Limits
        from ._script_tools import listed_stubs

    if not (0 < timeout < 1e9 and max_calls > 0 and max_memory > 0):
        raise ValueError("timeout, max_calls and max_memory must be positive numbers.")
    limits = Limits(timeout, max_calls, max_memory)

    def make(tools: ToolRegistry) -> ToolRegistry:
        _, is_complete = listed_stubs(tools)
        has_search = not is_complete
        # Middleware sees the script as well as its calls, so that it can log or refuse the code.
        run_script = gateway_to(tools, partial(_run_script, limits, has_search), ("middleware",))
        toolset = ToolRegistry([run_script])
        if has_search:
            toolset.add(gateway_to(tools, partial(_search_tools, embed), SEARCH_INHERITS))
        return paged_like(toolset, tools)

    return toolset_of(registry, make)


def _run_script(limits: Limits, has_search: bool, inner: InnerTools) -> AIFunction[..., Any]:
    from ._script import Script
    from ._script_tools import ScriptTools, listed_stubs

    listed, is_complete = listed_stubs(inner.registry, inner.visible, may_omit=has_search)
    tools = ScriptTools(inner.registry, list(listed.classes))

    def tools_for(call: ToolCall) -> ScriptTools:
        registry = inner.registry_for(call)
        return tools if registry is tools.registry else ScriptTools(registry, list(listed.classes))

    def run_script(code: str, call: ToolCall, options: CallOptions) -> dict[str, Any]:
        return Script(tools_for(call), code, limits, call, options).run()

    async def arun_script(code: str, call: ToolCall, options: CallOptions) -> dict[str, Any]:
        return await Script(tools_for(call), code, limits, call, options).arun()

    def is_sequential(call: ToolCall) -> bool | None:
        """A script is sequential if it names any sequential tool."""
        code = AIFunctionArguments(call.arguments).get("code")
        names = tools.names_in(code) if isinstance(code, str) else []
        return any(tools.registry[name].options.sequential for name in names) or None

    description = _DESCRIPTION.format(timeout=limits.timeout, max_calls=limits.max_calls)
    if stubs := str(listed):
        description += f"\n\n```python\n{stubs}\n```"
    if has_search and not is_complete:
        description += (
            f"\n\nFind {'more' if stubs else 'the'} tools with {inner.prefix}search_tools."
        )
    return AIFunction(
        run_script,
        description=description,
        async_variant=arun_script,
        sequential=is_sequential,
        read_only=inner.read_only,
        exclude_result_schema=True,
    )


def _search_tools(embed: Embed | None, inner: InnerTools) -> AIFunction[..., Any]:
    from ._script_tools import ScriptTools

    tools = ScriptTools(inner.registry)

    def search_tools(query: str, options: CallOptions) -> str:
        """Find tools that a script can call, as Python stubs.

        Args:
            query: What the tool should do, in a few words, or its name.
        """
        query = tools.tool_name(query.strip())
        found = best_matches(tools.registry, query, embed, options["context"])
        return tools.found_stubs(found) if found else NO_MATCH

    return AIFunction(search_tools, read_only=True, exclude_result_schema=True)
