"""Results that cannot be sent, and what is said about them."""

import gc
import threading
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import msgspec
import pydantic
import pytest

from aitools import AIFunction, ResultError, SerializerOptions, ToolRegistry
from aitools._cli.check import check
from tests.results.helpers import result_of, shown, tool_returning


class Connection:
    pass


@dataclass
class Node:
    left: Any = None
    right: "Node | None" = None


@pytest.mark.parametrize(
    "keys", [(2, "2"), (1.5, "1.5"), (date(2025, 1, 2), "2025-01-02"), ("a\ud800", "a\udc00")]
)
def test_keys_that_are_the_same_as_text(keys):
    entries = dict.fromkeys(keys, 0)
    for value in (entries, [entries] * 30, {"a": [Node(entries)]}):
        assert "same as text" in result_of(value).text


def test_an_objects_own_dict_does_not_hide_a_repeated_key():
    owner = Node(1, 2)
    assert "same as text" in result_of([vars(owner), {2: 0, "2": 0}]).text


@pytest.mark.parametrize("text", [b"{oops", b"", b'1,"b":2', b'"\xff"', b"[" * 5000 + b"]" * 5000])
def test_raw_json_is_checked(text):
    assert isinstance(result_of({"a": msgspec.Raw(text)}).exception, ResultError)


def test_raw_json_keeps_its_digits():
    assert result_of([msgspec.Raw(b'{"a": 1.10}')]).text == '[{"a":1.10}]'


def nested(wrap, levels):
    value = None
    for _ in range(levels):
        value = wrap(value)
    return value


@pytest.mark.parametrize(
    ("wrap", "declared"),
    [(lambda inner: [inner], Any), (Node, Any), (lambda inner: Node(right=inner), Node)],
)
def test_the_limit_on_nesting_is_exact_and_safe_on_a_small_stack(wrap, declared):
    values = [nested(wrap, levels) for levels in (100, 101, 900)]
    statuses = []
    usual = threading.stack_size(128 * 1024)
    try:
        thread = threading.Thread(
            target=lambda: statuses.extend(result_of(value, declared).status for value in values)
        )
        thread.start()
    finally:
        threading.stack_size(usual)
    thread.join()
    assert statuses == ["ok", "failed", "failed"]


@pytest.mark.parametrize("wrap", [lambda inner: [inner, inner], lambda inner: Node(inner, inner)])
@pytest.mark.parametrize("declared", [Any, Node])
def test_a_small_value_with_a_vast_text_is_stopped(wrap, declared):
    result = result_of(nested(wrap, 35), declared)  # outside `assert`, which would print it
    assert "limit of 100000000" in result.text


def test_only_the_developer_reads_the_type_and_the_path(caplog):
    value = {"rows": [1, Node(Connection())]}
    result = result_of(value)
    assert "Connection" not in result.text and "rows" not in result.text
    assert "result['rows'][1]['left']" in caplog.text and "test_refusals.Connection" in caplog.text
    with pytest.raises(ResultError, match=r"result\['rows'\]\[1\]\['left'\].*Connection"):
        tool_returning(value).invoke()


def warnings_for(declared, **options):
    tool = tool_returning(None, declared, description="Do it.", **options)
    return [finding.message for finding in check([tool], []).findings]


def test_check_warns_of_an_annotation_that_cannot_be_sent():
    @dataclass
    class Job:
        link: Connection | None
        _lock: Connection

    [warning] = warnings_for(dict[str, list[Job]])
    assert "Job.link" in warning and "Connection" in warning
    assert "TYPE_CHECKING" in warnings_for("list[Missing]")[0]
    assert not warnings_for(Job, serializer_options=SerializerOptions(enc_hook=str))
    assert not warnings_for(Job, marshal_result=str)
    for fine in (None, Any, list, dict, bytes, Node, Iterator[Path], pydantic.HttpUrl, date | int):
        assert not warnings_for(fine)


@pytest.mark.parametrize("decorate", [dataclass, pydantic.dataclasses.dataclass])
def test_a_lasting_tool_does_not_keep_its_results_classes(decorate):
    classes = []

    def search():
        @decorate
        class Page:
            rows: list[dict]

        classes.append(weakref.ref(Page))
        return [Page([{"id": 1}])]

    tools = ToolRegistry([AIFunction(search)])
    assert [tools.call("search").value for _ in range(3)] == [[{"rows": [{"id": 1}]}]] * 3
    gc.collect()
    assert [cls() for cls in classes] == [None] * 3


def test_a_dict_of_numbered_rows_is_sent():
    assert shown({1: {2: "a"}, 3: {}}) == {"1": {"2": "a"}, "3": {}}


def test_a_dict_inside_a_small_dict_is_checked_too():
    def broken() -> dict:
        return {"outer": {"inner": msgspec.Raw(b"{")}}

    assert ToolRegistry([broken]).call("broken").status == "failed"
