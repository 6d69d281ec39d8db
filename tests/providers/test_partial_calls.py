import json
import re

import jiter
import pytest
from hypothesis import given
from hypothesis import strategies as st

import aitools
from aitools.providers import PartialCall, _preview, gemini, openai_chat
from tests.providers.turns import module_of
from tests.providers.wire import WIRES, in_sequence, vertex_chunk
from tests.support import ROOT, python

TWO = [("a", "f", '{"city": "Oslo"}'), ("", "g", '{"n": [1, 2]}')]


def partials(module, events):
    """Each partial call, with its arguments read at once, and then the calls."""
    stream, seen = module.Stream(), []
    for event in events:
        for partial in stream.feed(event):
            assert isinstance(partial, PartialCall) and isinstance(partial.arguments, dict)
            seen.append(partial)
    return seen, stream.calls()


def shown(pieces):
    return partials(openai_chat, in_sequence("openai_chat", [("a", "f", pieces)]))[0][1:]


def in_pieces(text, size):
    return [text[at : at + size] for at in range(0, len(text), size)]


@pytest.mark.parametrize("provider", WIRES)
def test_partial_calls_add_up_to_the_calls(provider):
    seen, calls = partials(module_of(provider), WIRES[provider].events(TWO))
    assert {partial.id for partial in seen} == {call.id for call in calls}
    for call, (_, name, text) in zip(calls, TWO, strict=True):
        own = [partial for partial in seen if partial.id == call.id]
        assert {partial.name for partial in own} == {name}
        assert "".join(partial.delta for partial in own) == text
        assert [partial.is_complete for partial in own] == [False] * (len(own) - 1) + [True]
        assert own[-1].arguments == json.loads(text)


def test_arguments_are_what_has_arrived():
    seen = shown(['{"ci', 'ty": "Os', 'lo", "days": [1', ", tr", "ue]}"])
    assert [partial.arguments for partial in seen[:4]] == [
        {},
        {"city": "Os"},
        {"city": "Oslo", "days": [1]},
        {"city": "Oslo", "days": [1]},
    ]
    assert repr(seen[1]) == """PartialCall(id='a', name='f', delta='ty": "Os', is_complete=False)"""
    assert aitools.PartialCall is PartialCall


def test_vertex_arguments_are_shown_as_they_come():
    piece = {"jsonPath": "$.a[0].s", "stringValue": "Os", "willContinue": True}
    parts = [
        {"name": "f", "willContinue": True},
        {"partialArgs": [piece], "willContinue": True},
        {"partialArgs": [piece | {"stringValue": "lo", "willContinue": False}]},
    ]
    seen, _ = partials(gemini, map(vertex_chunk, parts))
    assert [(partial.delta, partial.arguments, partial.is_complete) for partial in seen] == [
        ("", {}, False),
        ('{"a":[{"s":"Os', {"a": [{"s": "Os"}]}, False),
        ('lo"}]}', {"a": [{"s": "Oslo"}]}, True),
    ]


def test_changing_what_is_shown_does_not_change_what_runs():
    [partial], [call] = partials(gemini, [vertex_chunk({"name": "f", "args": {"n": [1]}})])
    partial.arguments["n"].clear()
    assert call.arguments == {"n": [1]}


def test_a_call_that_is_cut_off_is_never_complete():
    seen, _ = partials(openai_chat, WIRES["openai_chat"].events(TWO, cut=True))
    assert [partial.name for partial in seen if partial.is_complete] == ["f"]


@pytest.mark.parametrize(
    ("pieces", "before", "last"),
    [
        (["{}", '{"s": "a', 'b"}'], {"s": "ab"}, {"s": "ab"}),
        (['{"n": 1, ', '{"n": 1, "m": 2}'], {"n": 1}, {"n": 1, "m": 2}),
        (['{"s": "a', '\nb"}'], {"s": "a"}, {"s": "a\nb"}),
        (['{"n": 1, ', "oops"], {"n": 1}, {"n": 1}),
        (["[1, ", "2]"], {}, {}),
        (['{"n": 1, "m": ', "[" * 5000], {"n": 1}, {"n": 1}),
        (['{"n": 1}', ",]" * 300], {"n": 1}, {"n": 1}),
    ],
)
def test_text_that_is_not_json_never_raises(pieces, before, last):
    *_, unfinished, complete = shown(pieces)
    assert (unfinished.arguments, complete.arguments) == (before, last)


TEXTS = st.text('a,"\\{}[]:\n\0港😀', max_size=6)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-9, 9) | TEXTS,
    lambda inner: (
        st.lists(inner, max_size=4) | st.dictionaries(TEXTS.map("k".__add__), inner, max_size=4)
    ),
    max_leaves=30,
)


@given(VALUES, st.integers(1, 9), st.sampled_from([None, 1]), st.booleans())
def test_reading_bit_by_bit_gives_what_reading_from_the_start_does(value, size, indent, escaped):
    text = json.dumps({"v": value, "w": [value]}, indent=indent, ensure_ascii=escaped)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_preview, "_MAX_UNSETTLED_BYTES", 4)
        patch.setattr(_preview, "_GROWTH", 1)
        seen = shown(in_pieces(text, size))
    so_far = ""
    for partial in seen:
        so_far += partial.delta
        # A number that stops at a point or an exponent is shown as far as it has digits.
        readings = [so_far, re.sub(r"(?<=[0-9])[.eE][+-]?$", "", so_far)]
        assert partial.arguments in [
            jiter.from_json(text.encode(), partial_mode="trailing-strings") for text in readings
        ]


@given(
    st.lists(st.sampled_from(['{"a":', '"b":', "[", "]", "}", ",", "1", '"', "\\", '"\\u0000":']))
)
def test_no_text_makes_the_display_raise(pieces):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_preview, "_MAX_UNSETTLED_BYTES", 1)
        assert shown(['{"a":', *pieces])[-1].is_complete


@pytest.mark.parametrize(
    ("value", "most_readings"),
    [("x" * 100_000, 30), ([{"a": [1, 2]}] * 7000, 2), ({str(n): n for n in range(7000)}, 2)],
    ids=["string", "items", "keys"],
)
def test_the_text_is_read_a_fixed_number_of_times_and_lags_little(
    value, most_readings, monkeypatch
):
    sizes, from_json = [], jiter.from_json

    def counting(text, **options):
        sizes.append(len(text))
        return from_json(text, **options)

    monkeypatch.setattr(jiter, "from_json", counting)
    text = json.dumps({"v": value})
    seen = shown(in_pieces(text, 20))
    assert len(text) * 0.9 < sum(sizes) < len(text) * most_readings
    for count in range(100, len(seen) - 1, 97):
        assert len(json.dumps(seen[count].arguments)) > 0.95 * 20 * count
    assert seen[-1].arguments == {"v": value}


def test_jiter_is_needed_only_to_read_unfinished_arguments():
    program = """
import sys
sys.modules["jiter"] = None
from aitools.providers import openai_chat
stream = openai_chat.Stream()
piece = {"id": "a", "function": {"name": "f", "arguments": '{"n": 1}'}}
[partial] = stream.feed({"choices": [{"delta": {"tool_calls": [piece]}}]})
print(partial.delta, stream.calls()[0].arguments)
partial.arguments
"""
    done = python("-c", program, cwd=ROOT)
    assert done.stdout == '{"n": 1} {"n": 1}\n'
    assert "ImportError: PartialCall.arguments needs the package jiter" in done.stderr


def test_a_number_that_has_been_shown_stays_while_it_goes_on():
    pieces = ['{"n": 59', ".", "5", "e", "-", "1", ', "s": "v1', ".", '0"}']
    stream = openai_chat.Stream()
    events = in_sequence("openai_chat", [("a", "f", pieces)])
    shown = [call.arguments for event in events for call in stream.feed(event) if call.delta]
    assert [each["n"] for each in shown] == [59, 59, 59.5, 59.5, 59.5, *[5.95] * 4]
    assert shown[-2]["s"] == "v1."
