"""Random sequences of registry operations, against a model of what each call must do.

The model is a flat table of the tools that remain and their guards. It knows nothing of toolsets,
except which outer calls lead to the tools.
"""

import random
from dataclasses import dataclass, field

import pytest

from aitools import AIFunction, ToolCall, ToolRegistry
from aitools._tools.following import ChangingRegistry
from aitools.toolsets import paged, scripted, searchable

NAMES = ["alpha", "beta", "gamma", "delta"]
ADMIN, GUEST = {"admin": True}, {"admin": False}


def is_admin(context):
    return context["admin"]


@dataclass
class Expected:
    needs_approval: bool = False
    is_for_admins: bool = False
    middleware: set = field(default_factory=set)


class World:
    """A registry, and the model of it. Each public method changes both."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.ran, self.seen = [], []
        self.source = ChangingRegistry() if seed % 2 else ToolRegistry()
        for name in NAMES:
            self.source.add(self._tool(name))
        self.tools = self.source.filter(lambda tool: True)
        self.is_following = isinstance(self.source, ChangingRegistry)
        self.expected = {name: Expected() for name in NAMES}
        self.prefix = ""
        self.outer_calls = []  # each toolset and the name of its tool, innermost first

    def _tool(self, name):
        def tool() -> str:
            self.ran.append(name)
            return "done"

        return AIFunction(tool, name=name)

    def _add_options(self, **options):
        if self.random.random() < 0.7:
            self.tools = ToolRegistry(**options) | self.tools
        else:
            self.tools, self.is_following = ToolRegistry(self.tools, **options), False

    def _drop_one(self):
        name = self.random.choice(list(self.expected))
        del self.expected[name]
        return name

    def add_toolset(self):
        toolset, name = self.random.choice([(searchable, "call_tool"), (scripted, "run_script")])
        if name not in self.tools and toolset not in dict(self.outer_calls):
            self.tools = toolset(self.tools)
            self.outer_calls.append((toolset, name))

    def page(self):
        if not any(tool.name.endswith("read_result") for tool in self.tools):
            self.tools = paged(self.tools)

    def add_prefix(self):
        self.tools, self.prefix = self.tools.prefixed("p_"), "p_" + self.prefix
        self.outer_calls = [(toolset, "p_" + name) for toolset, name in self.outer_calls]

    def filter(self):
        if len(self.expected) > 1:
            name = self.prefix + self._drop_one()
            self.tools = self.tools.filter(lambda tool: tool.name != name)

    def remove(self):
        if len(self.expected) > 1:
            self.tools.remove(self.prefix + self._drop_one())

    def remove_from_source(self):
        if self.is_following and len(self.expected) > 1:
            self.source.remove(self._drop_one())

    def split_and_merge(self):
        first, second = (self.prefix + name for name in self.random.sample(NAMES, 2))
        left = self.tools.filter(lambda tool: tool.name != first)
        self.tools = left | self.tools.filter(lambda tool: tool.name != second)

    def require_approval(self):
        self._add_options(requires_approval=True)
        for expected in self.expected.values():
            expected.needs_approval = True

    def hide(self):
        self._add_options(visible=is_admin)
        for expected in self.expected.values():
            expected.is_for_admins = True

    def add_middleware(self):
        def layer(call):
            self.seen.append((layer, call.name))
            yield

        if self.random.random() < 0.5:
            self.tools = self.tools.with_middleware(layer)
        else:
            self._add_options(middleware=[layer])
        for expected in self.expected.values():
            expected.middleware.add(layer)

    def ways_to(self, name):
        """The direct call, and the call through each number of toolsets."""
        name, arguments = self.prefix + name, {}
        yield ToolCall("c", name, arguments)
        for toolset, outer_name in self.outer_calls:
            if toolset is searchable:
                arguments = {"name": name, "arguments": arguments}
            else:
                arguments = {"code": f"await {name}(**{arguments!r})"}
            name = outer_name
            yield ToolCall("c", name, arguments)


OPERATIONS = [
    *[World.add_toolset] * 3,
    World.page,
    World.add_prefix,
    World.filter,
    World.remove,
    World.remove_from_source,
    World.split_and_merge,
    World.require_approval,
    World.hide,
    World.add_middleware,
]


def check(world, name, call, context):
    expected = world.expected.get(name)
    world.ran.clear()
    [result] = world.tools.dispatch([call], context=context)
    if expected is None or (expected.is_for_admins and context is GUEST):
        assert result.is_error and result.held_call is None and not world.ran
        return
    if expected.needs_approval:
        assert result.held_call.name == world.prefix + name and not world.ran
        call = ToolCall.from_json(result.held_call.to_json())
    world.ran.clear()
    world.seen.clear()
    [result] = world.tools.dispatch([call], context=context, approve=bool)
    assert result.status == "ok" and world.ran == [name]
    layers = [layer for layer, seen_name in world.seen if seen_name == world.prefix + name]
    assert set(layers) == expected.middleware and len(layers) == len(set(layers))


@pytest.mark.parametrize("seed", range(60))
def test_every_way_to_a_tool_has_its_guards(seed):
    world = World(seed)
    for operation in world.random.choices(OPERATIONS, k=8):
        print(operation.__name__)  # for the report of a failure
        operation(world)
    for name in NAMES:
        calls = list(world.ways_to(name))
        for call in calls:
            if call is calls[-1] or call.name in world.tools:
                check(world, name, call, world.random.choice([ADMIN, GUEST]))
