import sys
from typing import Any

import pytest

from aitools import ArgumentError, SerializerOptions
from tests.support import output_of, received, received_from, refused


def nested(depth):
    value = []
    for _ in range(depth - 1):
        value = [value]
    return value


def test_the_nesting_limit_is_exact():
    assert received(Any, nested(99)) == nested(99)
    assert "100 levels" in str(refused(Any, nested(100)))
    assert received(Any, ["[" * 500, '\\"[' * 500]) == ["[" * 500, '\\"[' * 500]


@pytest.mark.parametrize(
    ("annotation", "value"),
    [(str, "x" * 100), (str | None, "港" * 40), (list[int], [1] * 60), (Any, {"k" * 100: 1})],
)
def test_the_size_limit_counts_bytes_for_text_and_dicts(annotation, value):
    assert received(annotation, value, serializer_options=SerializerOptions(max_argument_bytes=300))
    options = SerializerOptions(max_argument_bytes=100)
    assert "100 bytes" in str(refused(annotation, value, serializer_options=options))


def test_cyclic_arguments_are_refused():
    value = []
    value += [value, value]
    with pytest.raises(ArgumentError, match="limit"):
        received_from(Any, {"x": value})


@pytest.mark.skipif(sys.platform != "linux", reason="uses Linux resource limits")
def test_past_a_limit_comes_a_refusal_under_a_memory_cap_on_a_small_stack():
    printed = output_of("""
        import dataclasses, itertools, json, resource, threading, typing
        from aitools import ToolRegistry
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

        @dataclasses.dataclass
        class Tree:
            x: "list[Tree]"
        def anything(x: typing.Any): return 1
        def tree(x: list[Tree]): return 1
        def numbers(x: list[int]): return 1
        def endless(): return (str(n) for n in itertools.count())
        def deep(): return deep_list
        def loop():
            items = []
            items.append({"again": items})
            return items
        tools = ToolRegistry([anything, tree, numbers, endless, deep, loop])
        deep_list = []
        for _ in range(100_000): deep_list = [deep_list]
        deep_text = "[" * 100_000 + "]" * 100_000

        def attempt():
            for name in ("anything", "tree", "numbers"):
                for arguments in (
                    '{"x":' + deep_text + "}", '{"x":[' * 100_000, {"x": deep_list},
                    json.dumps('{"x":' + deep_text + "}"),
                    '{"x":"' + "a" * 9_000_000 + '"}', {"x": ["a" * 1000] * 9000},
                ):
                    result = tools.call(name, arguments)
                    assert result.status == "invalid_arguments" and "limit" in result.text, result
            assert "limit" in tools.call("numbers", {"x": deep_text}).text
            assert tools.call("numbers", '{"x":[' + '"1",' * 300_000 + "1]}").status == "ok"
            assert tools.call("numbers", '{"x":[' + '"a",' * 2_000_000 + "1]}").is_error
            for name in ("endless", "deep", "loop"):
                assert "did run" in tools.call(name).text
            print("refused")

        attempt()
        threading.stack_size(256 * 1024)
        thread = threading.Thread(target=attempt)
        thread.start()
        thread.join()
    """)
    assert printed.split() == ["refused", "refused"]
