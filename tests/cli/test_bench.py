"""`aitools bench` times the result that the tool really gave."""

from collections.abc import AsyncIterator, Iterator

import pytest

from aitools import ToolRegistry
from aitools._cli import bench


def generator() -> Iterator[int]:
    yield from range(3)


async def async_generator() -> AsyncIterator[int]:
    for number in range(3):
        yield number


def nested_generator() -> dict:
    return {"rows": generator()}


@pytest.mark.parametrize("function", [generator, async_generator, nested_generator])
def test_a_result_that_can_be_read_only_once_is_timed_in_full(function, monkeypatch):
    outputs = []

    class Timer:
        def __init__(self, case):
            outputs.append(case())

        def repeat(self, rounds, count):
            return [1.0]

    monkeypatch.setattr(bench.timeit, "Timer", Timer)
    registry = ToolRegistry([function])
    bench.bench(registry, function.__name__, "{}")
    from_text, from_dict, (_, by_msgspec) = outputs
    assert from_text.text == from_dict.text == by_msgspec == registry.call(function.__name__).text
