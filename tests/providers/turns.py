"""Running what a response or a stream asks for, and noting what really ran."""

import importlib

from aitools import AIFunction, ToolRegistry


def module_of(name):
    return importlib.import_module(f"aitools.providers.{name}")


def streamed(module, events):
    stream = module.Stream()
    for event in events:
        stream.feed(event)
    return stream.calls()


def ran(calls):
    """The arguments of each run of `f` or `g`. Both take any, so only the provider module guards."""
    runs = []

    def tool(**arguments):
        runs.append(arguments)

    results = ToolRegistry([AIFunction(tool, name=name) for name in "fg"]).dispatch(calls)
    assert len(results) == len(calls)
    return runs
