"""Running a value through a tool, and through each of the two encoders by itself."""

import random
from typing import Any

from hypothesis import strategies as st

from aitools import AIFunction, SerializerOptions, ToolCall, ToolRegistry
from aitools._results.annotations import resolve_in_module
from aitools._types.objects import ResultWriter, encoder_for

CALL = ToolCall("1", "f", None)


def tool_returning(value, declared=Any, **options):
    def function():
        return value

    function.__annotations__["return"] = declared
    return AIFunction(function, name="f", **options)


def result_of(value, declared=Any, **options):
    return ToolRegistry([tool_returning(value, declared, **options)]).call("f")


def writer_for(declared):
    return ResultWriter(declared, encoder_for(SerializerOptions()), resolve_in_module)


def quickly(writer, value):
    """The quick encoder's result; None if it hands the value on."""
    return writer.quick_finish(otherwise=lambda *_: None)(value, CALL, {})


def shown(value, declared=Any):
    """What the model is shown of a value, checked to be the same by the careful encoder."""
    result = result_of(value, declared)
    assert result.status == "ok", result.exception
    assert result.text == writer_for(declared).write(value, CALL).text
    return result.value


def json_values(longest_key=40):
    """JSON of some thousands of characters, in every shape. Hypothesis draws only the seed."""
    return st.integers(0, 2**32).map(lambda seed: random_json(random.Random(seed), longest_key))


def random_json(rng, longest_key, size=None, depth=0):
    size = rng.choice([600, 3000, 20_000]) if size is None else size

    def text(length):
        alphabet = rng.choice(["ab ", "a\n", '"\\\0\t', "港😀é", "~/01#"])
        return "".join(rng.choices(alphabet, k=length))

    kind = rng.choice(["text", "array", "array", "object", "object"])
    if size < 8:
        return rng.choice([None, True, 0, -1.5, 1e300, 10**30, "", "x", [], {}])
    if kind == "text" or depth == 12:
        return text(size)
    count = min(rng.choice([1, 2, 3, 10, 70, 400]), size // 2)
    weights = [rng.random() ** rng.choice([1, 1, 20]) for _ in range(count)]
    if rng.random() < 0.4:
        weights[rng.randrange(count)] = count * 3
    total = sum(weights)
    items = [random_json(rng, longest_key, int(size * w / total), depth + 1) for w in weights]
    if kind == "array":
        return items
    lengths = rng.choices([0, 2, 6, longest_key], weights=[1, 20, 20, 1], k=count)
    return {text(length): item for length, item in zip(lengths, items, strict=True)}
