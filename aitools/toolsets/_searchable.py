"""Tools that the model searches for, instead of being sent them all."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from functools import partial
from typing import Annotated, Any

import msgspec

from aitools import (
    AIFunction,
    AIFunctionArguments,
    AIFunctionDeclaration,
    ApprovalRequired,
    ArgumentError,
    CallOptions,
    DefinitionError,
    Embed,
    SerializerOptions,
    ToolCall,
    ToolRegistry,
    ToolResult,
)
from aitools._tools.toolsets import InnerTools, clip, gateway_to, toolset_of, unlisted

from ._finding import ANSWER_CHARS, NO_MATCH, SEARCH_INHERITS, best_matches
from ._paged import paged_like

# The arguments are passed on as raw JSON, so that numbers lose no digits.
_Arguments = Annotated[msgspec.Raw, msgspec.Meta(extra_json_schema={"type": "object"})]
_NO_ARGUMENTS = msgspec.Raw(b"{}")
_ROOM_FOR_MENTIONS = 3000
_MAX_CHOICES = 30
_LISTED_NAMES = ("search_tools", "call_tool", "read_result")


def searchable(
    registry: ToolRegistry, always: Collection[str] = (), embed: Embed | None = None
) -> ToolRegistry:
    """Let the model search for tools, instead of sending it every definition.

    The list of tools never changes, so a provider's prompt cache stays valid. A tool can also be
    called by its own name, and keeps all its options either way.

    Args:
        registry: The tools. Filters and guards apply whether you add them before or after.
        always: The names of tools to list as well, so that the model need not search for them.
        embed: A function, sync or async, from a list of texts to their vectors. With it, tools are
            found by meaning as well as by words.

    Returns:
        A new registry that lists `search_tools` and `call_tool`.

    Raises:
        DefinitionError: If `always` names a tool that the registry lacks.
    """
    names = [always] if isinstance(always, str) else list(always)
    for name in names:
        if name not in registry:
            raise DefinitionError(f"always names {name!r}, but the registry has no such tool.")

    def make(tools: ToolRegistry) -> ToolRegistry:
        search_tools = gateway_to(tools, partial(_search_tools, embed), SEARCH_INHERITS)
        # Middleware wraps only the inner call. If it wrapped `call_tool` too, a lock would wait for
        # itself, and retries would multiply.
        call_tool = gateway_to(tools, _call_tool)
        listed = paged_like(ToolRegistry([search_tools, call_tool]), tools)
        for name in names:
            if name in tools:  # a server may have removed it since
                listed.add(tools[name])
        return listed | unlisted(tools, but_not=listed)

    return toolset_of(registry, make)


def _search_tools(embed: Embed | None, inner: InnerTools) -> AIFunction[..., Any]:
    def search_tools(query: str, options: CallOptions) -> list[dict[str, Any]] | str:
        """Find tools, with their parameters. Many are available that are not listed.

        Args:
            query: What the tool should do, in a few words, or its name.
        """
        return _answer(best_matches(inner.registry, query, embed, options["context"])) or NO_MATCH

    return AIFunction(search_tools, read_only=True, exclude_result_schema=True)


def _answer(found: list[AIFunctionDeclaration]) -> list[dict[str, Any]]:
    """The definitions that fit, and a mention of each other tool. The best is cut to fit."""
    entries: list[dict[str, Any]] = []
    room = ANSWER_CHARS - _ROOM_FOR_MENTIONS
    for tool in found:
        forms = _definitions(tool)
        entry = next(forms)
        while not entries and _size(entry) > room:
            entry = next(forms)
        if _size(entry) <= room:
            room -= _size(entry)
        else:
            entry = {
                "name": clip(tool.name, 128),
                "description": clip(" ".join(tool.description.split()), 200),
                "note": "Search for this name to get the parameters.",
            }
        entries.append(entry)
    return entries


def _definitions(tool: AIFunctionDeclaration) -> Iterator[dict[str, Any]]:
    """The tool's definition, and then ever shorter ones."""
    schema, description = tool.lean_json_schema, tool.description_with_examples
    yield {"name": tool.name, "description": description, "parameters": schema}
    for depth, text_chars in [(64, 200), (64, 0), *((depth, 0) for depth in range(8, -1, -1))]:
        yield {
            "name": clip(tool.name, 128),
            "description": clip(description, 2000),
            "parameters": _pruned(schema, depth, text_chars),
            "note": "The parameters are too long to give in full. A call says what it lacks.",
        }


def _pruned(value: Any, depth: int, text_chars: int) -> Any:
    """Part of a schema: nothing below `depth`, short descriptions, and no long list of choices."""
    if isinstance(value, list):
        return [_pruned(item, depth, text_chars) for item in value]
    if not isinstance(value, dict):
        return value
    pruned: dict[str, Any] = {}
    for key, item in value.items() if depth else ():
        if key == "enum" and isinstance(item, list) and len(item) > _MAX_CHOICES:
            pruned["examples"] = item[:_MAX_CHOICES]
        elif key != "description" or not isinstance(item, str):
            pruned[key] = _pruned(item, depth - 1, text_chars)
        elif text_chars:
            pruned[key] = clip(item, text_chars)
    return pruned


def _size(entry: dict[str, Any]) -> int:
    return len(msgspec.json.encode(entry).decode())


def _call_tool(inner: InnerTools) -> AIFunction[..., Any]:
    tools = inner.registry
    listed_names = [inner.prefix + name for name in _LISTED_NAMES]

    def call_tool(
        name: str, arguments: _Arguments = _NO_ARGUMENTS, *, call: ToolCall, options: CallOptions
    ) -> ToolResult:
        calls = [inner_call(name, arguments, call)]
        [result] = inner.registry_for(call).dispatch(calls, **options)
        return _passed_on(result, call)

    async def acall_tool(
        name: str, arguments: _Arguments = _NO_ARGUMENTS, *, call: ToolCall, options: CallOptions
    ) -> ToolResult:
        calls = [inner_call(name, arguments, call)]
        [result] = await inner.registry_for(call).adispatch(calls, **options)
        return _passed_on(result, call)

    def inner_call(name: str, arguments: msgspec.Raw, outer: ToolCall) -> ToolCall:
        if outer.resumes is not None:
            return outer.resumes
        if name in listed_names and name not in tools:
            raise ArgumentError(f"Call {name} directly, not through {inner.prefix}call_tool.")
        return ToolCall(outer.id and f"{outer.id}.1", name, str(arguments, "utf-8"))

    def is_sequential(call: ToolCall) -> bool | None:
        """In a batch, the call waits or overlaps as a direct one would."""
        given = AIFunctionArguments(call.arguments)
        name = given.get("name")
        if not isinstance(name, str) or name not in tools:
            return None
        options = tools[name].options.for_call(ToolCall("", name, given.get("arguments")))
        if options.may_overlap:
            return False
        return True if options.sequential else None

    return AIFunction(
        call_tool,
        description=f"Call a tool that {inner.prefix}search_tools found.",
        async_variant=acall_tool,
        read_only=inner.read_only,
        sequential=is_sequential,
        forwards=True,
        # No limit, since the inner tool has applied its own.
        serializer_options=SerializerOptions(max_result_chars=10**12),
        exclude_result_schema=True,
    )


def _passed_on(result: ToolResult, outer: ToolCall) -> ToolResult:
    """The inner result as the outer call's. If the inner call is held, so is the outer call."""
    if result.held_call is not None:
        raise ApprovalRequired(result.text, result.held_call.within(outer))
    return result
