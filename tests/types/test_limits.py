import json
import linecache
import sys
from decimal import Decimal
from typing import Any, Literal
from uuid import UUID

import msgspec
import pytest

from aitools import ArgumentError, SerializerOptions
from aitools._core import source
from tests.support import output_of, received, received_from, refused, tool_of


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


def test_json_inside_a_string_goes_on_counting_levels():
    kind = list[list[list[Any]]]
    assert received(kind, [[json.dumps(nested(97))]]) == nested(99)
    assert "100 levels" in str(refused(kind, [[json.dumps(nested(98))]]))
    assert "100 levels" in str(refused(kind, json.dumps([json.dumps([json.dumps(nested(98))])])))


@pytest.mark.parametrize("kind", [int, Decimal, UUID])
def test_many_items_with_one_hash_are_refused(kind):
    alike = [n * sys.hash_info.modulus for n in range(200)]
    sent = [str(UUID(int=n)) for n in alike] if kind is UUID else alike
    assert "same hash" in str(refused(set[kind], sent))
    assert "same hash" in str(refused(dict[kind, int], dict.fromkeys(map(str, sent), 0)))
    assert len(received(set[kind], sent[:3] * 200)) == 3


def test_the_nearest_of_thousands_of_choices_is_found():
    codes = Literal[tuple(f"code_{n:05}_north" for n in range(5000))]
    for sent in ("code_01234_nroth", "kode_01234_north"):
        assert refused(codes, sent).faults[0].nearest == "code_01234_north"


def test_generated_source_is_bounded():
    for n in range(source._MAX_COMPILED_TEXTS + 50):
        tool_of({f"field_{n}": (int, 0)})[0].invoke({})
    kept = [name for name in linecache.cache if name.startswith("<aitools generated")]
    assert 0 < len(kept) <= source._MAX_COMPILED_TEXTS


def test_a_large_free_form_value_is_checked_to_its_end():
    rows = [{"n": [n, 0.5]} for n in range(200)]
    assert received(Any, rows) == rows
    assert refused(Any, [*rows, [float("nan")]]).faults[0].path == ("x", 200, 0)
    assert received_from(Any, {"x": [*rows, [msgspec.Raw("1")]]}) == [*rows, [1]]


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
