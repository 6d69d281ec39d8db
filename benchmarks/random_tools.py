"""Tools drawn at random, to show whether the everyday figures hold for tools that nobody chose.

`python -m benchmarks.random_tools SEED` prints the tools of a seed, and what is sent to them.
"""

import json
import linecache
import random
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any, NamedTuple

from benchmarks.contest import Case, from_text_and_dict
from benchmarks.peers import MISSING
from benchmarks.shapes import IMPORTS, RECORD_KINDS, Shape, Shapes, Value
from benchmarks.timing import PYDANTIC, Row, Timer

TOOLS = 40
_TOOL = '''\
{name}_result = {result}


{kind}def {name}({parameters}) -> {returns}:
    """Do some work."""
    return {name}_result
'''


class Drawn(NamedTuple):
    name: str
    source: str
    arguments: dict[str, Any]
    about: str


def _result(shapes: Shapes, kind: str) -> Shape:
    roll = shapes.chance.random()
    if roll < 0.05:
        return Shape("None", "None", lambda: Value(None, "None"))
    if roll < 0.2:
        return shapes.text(2000)
    if roll < 0.3:
        return shapes.list_of(shapes.scalar(), shapes.size(100))
    if roll < 0.55:
        return shapes.record(kind, 2)
    items = shapes.list_of(shapes.record(kind, 1), shapes.size(100))
    return items if roll < 0.8 else shapes.record(kind, 0, items)


def _tool(shapes: Shapes, name: str) -> Drawn:
    chance = shapes.chance
    kind = chance.choice(RECORD_KINDS)
    count = chance.randint(1, 5)
    required = chance.randint(1, count)
    parameters, arguments, notes = [], {}, []
    for position in range(count):
        key, shape = f"p{position}", shapes.member(kind, 2, longest=20)
        if position < required:
            parameters.append(f"{key}: {shape.annotation}")
        else:
            parameters.append(f"{key}: {shape.annotation.removesuffix(' | None')} | None = None")
        if position < required or chance.random() < 0.5:
            arguments[key] = shape.draw_value().sent
            notes.append(shape.about)
    numbers = [key for key, value in arguments.items() if isinstance(value, int | float)]
    if numbers and chance.random() < 0.2:
        key = chance.choice(numbers)
        arguments[key] = json.dumps(arguments[key])
        notes.append("one quoted")
    if chance.random() < 0.07:
        shape = shapes.scalar()
        parameters.append(f"**others: {shape.annotation}")
        arguments |= {f"other{n}": shape.draw_value().sent for n in range(shapes.size(5))}
        notes.append("**kwargs")
    result = _result(shapes, kind)
    source = _TOOL.format(
        name=name,
        kind="async " if chance.random() < 0.3 else "",
        parameters=", ".join(parameters),
        returns=result.annotation,
        result=result.draw_value().source,
    )
    return Drawn(name, source, arguments, f"{', '.join(notes)} -> {result.about}")


def draw(seed: int) -> tuple[str, list[Drawn]]:
    """The source of a module, and the tools in it."""
    shapes = Shapes(random.Random(seed))
    tools = [_tool(shapes, f"tool_{n:02}") for n in range(TOOLS)]
    return "\n\n".join([IMPORTS, *shapes.classes, *(tool.source for tool in tools)]), tools


def cases(seed: int) -> list[Case]:
    source, tools = draw(seed)
    module = ModuleType(f"random_tools_{seed}")
    # The libraries look for a class's module, and `async_twin` for a function's source.
    sys.modules[module.__name__] = module
    filename = f"<{module.__name__}>"
    linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)
    exec(compile(source, filename, "exec"), vars(module))
    return [Case(getattr(module, tool.name), tool.arguments, tool.about) for tool in tools]


def random_tools(timer: Timer) -> Iterator[Row]:
    """Tools drawn at random, from JSON text and from a dict"""
    if PYDANTIC not in MISSING:
        yield from from_text_and_dict(timer, cases(timer.seed))


if __name__ == "__main__":
    module_source, drawn = draw(int(sys.argv[1]))
    print(module_source)
    for each in drawn:
        print(f"# {each.name} is sent {json.dumps(each.arguments)}")
