"""A registry's tools as the functions of a script."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any

from aitools import AIFunction, AIFunctionDeclaration, ToolRegistry
from aitools._tools.toolsets import clip

from ._finding import ANSWER_CHARS, visible_tools
from ._sandbox import Program
from ._stubs import Stubs, function_names, is_free_name, parameter_keys

_LISTED_CHARS = 10_000
_SHORTEST_STUB = len("async def f() -> Any: ...")
_ROOM_FOR_MENTIONS = 2000
_FENCED = re.compile(r"\s*```(?:python3?|py)?[ \t]*\r?\n(.*)```\s*", re.S)


def listed_stubs(
    tools: ToolRegistry, visible: object = None, *, may_omit: bool = True
) -> tuple[Stubs, bool]:
    """The stubs for `run_script`'s description, and whether they cover all the tools.

    Args:
        visible: The `visible` option of `run_script`. Tools with the same option can be shown.
        may_omit: Return no stubs if they are too long, since `search_tools` can give them.
    """
    shown = [tool for tool in tools if tools.viewer or tool.options.visible in (None, visible)]
    runnable = [tool for tool in shown if isinstance(tool, AIFunction)]
    if may_omit and len(runnable) * _SHORTEST_STUB > _LISTED_CHARS:
        return Stubs(), False
    function_of = function_names([tool.name for tool in tools])
    stubs = Stubs()
    for tool in runnable:
        stubs.add(function_of[tool.name], tool)
        if may_omit and len(str(stubs)) > _LISTED_CHARS:
            return Stubs(), False
    return stubs, len(shown) == len(tools)


class ScriptTools:
    """The names and the stubs by which scripts know some tools.

    Args:
        listed_classes: The names of the classes that the model has read in a description.
    """

    def __init__(self, tools: ToolRegistry, listed_classes: Sequence[str] = ()) -> None:
        self._listed_classes = listed_classes
        self.registry = tools
        self._functions_and_stubs = lru_cache(maxsize=256)(self._write_functions_and_stubs)

    @cached_property
    def _function_of(self) -> dict[str, str]:
        return function_names([tool.name for tool in self.registry])

    @cached_property
    def _tool_of(self) -> dict[str, str]:
        return {function: name for name, function in self._function_of.items()}

    def found_stubs(self, found: list[AIFunctionDeclaration]) -> str:
        """The stubs of the best tools, as many as fit in an answer, and a mention of the others."""
        room = ANSWER_CHARS - _ROOM_FOR_MENTIONS
        # Big results are cut down first, since a script can print one to see what it holds.
        for count, depth in [(5, 12), (5, 3), (5, 2), (3, 2), (1, 2), (1, 1), (1, 0)]:
            stubs = Stubs(depth)
            for tool in found[:count]:
                stubs.add(self._function_of[tool.name], tool)
            if len(str(stubs)) <= room:
                break
        mentions = [
            clip(f"# Search for {tool.name} too: {' '.join(tool.description.split())}", 300)
            for tool in found[count:]
        ]
        return "\n".join([clip(str(stubs), room), *mentions])

    def tool_name(self, function: str) -> str:
        """The name of the tool behind a script's function. An unknown name is returned as is."""
        return self._tool_of.get(function, function)

    def names_in(self, code: str) -> list[str]:
        """The names of the tools that a script mentions. It can call no others."""
        return [
            self.tool_name(word)
            for word in sorted(set(re.findall(r"\w+", code)))
            # An unlisted tool can be called by its name, here as anywhere.
            if word in self._tool_of or (word in self.registry and is_free_name(word))
        ]

    def program(self, code: str, context: Mapping[Any, Any] | None) -> Program:
        """The script, with the tools that it names and that this context may see."""
        if fenced := _FENCED.fullmatch(code):
            code = fenced[1]
        if code.lstrip("\r\n")[:1] in (" ", "\t"):
            code = textwrap.dedent(code)
        visible = visible_tools(self.registry, self.names_in(code), context)
        program = self._functions_and_stubs(tuple(tool.name for tool in visible))
        # The description may use a class name that comes from a tool which this script lacks.
        others = [cls for cls in self._listed_classes if cls in code and cls not in program.classes]
        return Program(
            code,
            program.functions,
            stubs="".join([program.stubs, *(f"\n{cls} = dict[str, Any]" for cls in others)]),
            classes=[cls for cls in program.classes if cls in code] + others,
        )

    def _write_functions_and_stubs(self, names: tuple[str, ...]) -> Program:
        stubs, functions = Stubs(), {}
        for name in names:
            function, tool = self._function_of.get(name, name), self.registry[name]
            functions[function] = (name, parameter_keys(tool.lean_json_schema))
            stubs.add(function, tool)
        return Program("", functions, str(stubs), list(stubs.classes))
