"""Toolsets round one another, and the call that goes through them all."""

from itertools import permutations

from aitools.toolsets import paged, scripted, searchable

BUDGET = 4000

# Each is innermost first.
STACKS = [
    stack for count in range(4) for stack in permutations([paged, searchable, scripted], count)
]


def name_of(stack):
    return "-".join(toolset.__name__ for toolset in stack) or "plain"


def stacked(stack, tools):
    for toolset in stack:
        tools = paged(tools, BUDGET) if toolset is paged else toolset(tools)
    return tools


def call_through(stack, name, arguments, prefix=""):
    """The name and the arguments that a model sends to make this call."""
    for toolset in stack:
        if toolset is searchable:
            name, arguments = f"{prefix}call_tool", {"name": name, "arguments": arguments}
        elif toolset is scripted:
            keywords = ", ".join(f"{key}={value!r}" for key, value in arguments.items())
            name, arguments = f"{prefix}run_script", {"code": f"await {name}({keywords})"}
    return name, arguments
