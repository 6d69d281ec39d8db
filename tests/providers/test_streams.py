"""The habits of real servers' streams. A tool runs with what the model wrote, once, or not at all."""

import enum
import json
import random
from types import SimpleNamespace

import pydantic
import pytest

from aitools.providers import anthropic_messages, gemini, openai_chat, openai_responses
from tests.providers.turns import module_of, ran, streamed
from tests.providers.wire import WIRES, in_sequence, vertex_chunk, without_indexes

CHAT = WIRES["openai_chat"]
TWO = [("a", "f", '{"n": 1}'), ("b", "g", '{"n": 2}')]
BOTH = [{"n": 1}, {"n": 2}]
TEXT_STREAMS = ["openai_chat", "anthropic_messages", "bedrock_converse", "openai_responses"]


def chat(*pieces, reason="tool_calls"):
    """The calls of a stream of (index, id, name, arguments)."""
    chunks = [
        CHAT.chunk(
            {"tool_calls": [{"index": at, "id": id, "function": {"name": name, "arguments": text}}]}
        )
        for at, id, name, text in pieces
    ]
    return streamed(openai_chat, [*chunks, CHAT.chunk({}, reason)])


@pytest.mark.parametrize("provider", TEXT_STREAMS)
@pytest.mark.parametrize(
    ("pieces", "expected"),
    [
        (["{}", '{"n"', ": 1}"], [{"n": 1}]),
        (['{"n"', ": 1}", "{}"], [{"n": 1}]),
        (['{"n"', ": 1}", '{"n":1}'], [{"n": 1}]),
        (["{", '{"n"', '{"n": 1}'], [{"n": 1}]),
        (["{}", "{}"], [{}]),
        (['{"s": "\ud83d', '\ude00"}'], [{"s": "😀"}]),
        # The joined text parses, so nothing is undone.
        (['{"n":', '{"n":1}', "}"], [{"n": {"n": 1}}]),
        (['{"s": "ab', "ab", 'ab"}'], [{"s": "ababab"}]),
        (['{"s": "', "{}", '{}"}'], [{"s": "{}{}"}]),
        # No one object is meant.
        (['{"n": 1}', '{"n": 2}'], []),
        (['{"n": 1}', '{"n": true}'], []),
        (['{"n": 1, "m"', '"m": 2}'], []),
        (["{}", '{"n": '], []),
        (["[" * 5000, "]"], []),
    ],
)
def test_pieces_are_joined_and_only_then_mended(provider, pieces, expected):
    assert (
        ran(streamed(module_of(provider), in_sequence(provider, [("a", "f", pieces)]))) == expected
    )


@pytest.mark.parametrize("pieces", [["{}"], ['{"n":', '{"n":1}']])
def test_a_stream_that_breaks_off_is_not_mended(pieces):
    [call] = chat(*[(0, "a", "f", piece) for piece in pieces], reason=None)
    assert call.is_cut_off


@pytest.mark.parametrize(
    ("pieces", "expected"),
    [
        # The name comes with every piece, and there is no id.
        ([(0, None, "f", text) for text in ("{}", '{"n":', "1}", "")], [{"n": 1}]),
        ([(0, None, "f", '{"n":1}')] * 2, [{"n": 1}]),
        ([(0, None, "f", '{"n":1}'), (0, None, "g", '{"n":2}')], BOTH),
        # The arguments are at the next index.
        ([(0, "a", "f", ""), (1, "a", None, '{"n":1}')], [{"n": 1}]),
        ([(0, "a", "f", ""), (1, None, None, '{"n":1}')], []),
        ([(0, "a", "f", "{}"), (1, None, None, '{"n":1}'), (2, "c", "g", '{"n":2}')], [{"n": 2}]),
        # Every piece has an id of its own.
        ([(0, "a", "f", ""), (0, "b", None, '{"n":1}'), (0, "c", None, "")], [{"n": 1}]),
        ([(0, "a", "f", ""), (0, "b", "f", '{"n":1}')], [{"n": 1}]),
        ([(0, "a", "f", "{}"), (0, "b", "f", '{"n":1}')], [{"n": 1}]),
        # Two calls share an index.
        ([(0, "a", "f", ""), (0, "b", "g", '{"n":1}')], [{}, {"n": 1}]),
        ([(0, "a", "f", {}), (0, "b", "f", {})], [{}, {}]),
        ([(0, "a", "f", ""), (0, "b", "g", ""), (0, None, None, '{"n":1}{"n":2}')], []),
        ([(0, None, None, '{"n":'), (0, "a", "f", "1}")], [{"n": 1}]),
    ],
)
def test_pieces_find_their_call_or_it_does_not_run(pieces, expected):
    assert ran(chat(*pieces)) == expected


def test_a_name_may_come_in_pieces():
    [call] = chat((0, "a", "get_", ""), (0, None, "wind", ""), (0, None, None, "{}"))
    assert (call.name, call.is_cut_off) == ("get_wind", False)


def test_repeating_the_name_does_not_read_the_text_again(monkeypatch):
    from aitools.providers import _joining

    checked, check = [], _joining._check_syntax
    monkeypatch.setattr(_joining, "_check_syntax", lambda text: checked.append(text) or check(text))
    texts = ['{"rows":[', *['{"a":1}', ","] * 200, "{}]}"]
    assert len(ran(chat(*[(0, None, "f", text) for text in texts]))[0]["rows"]) == 201
    assert len(checked) == 1


def test_objects_that_keep_their_fields_as_extras_or_attributes():
    class Open(pydantic.BaseModel, extra="allow"):
        role: str | None = None

    for cls in (Open, SimpleNamespace):
        objects = json.loads(
            json.dumps([CHAT.response(TWO), CHAT.events(TWO)]), object_hook=lambda d, c=cls: c(**d)
        )
        assert ran(openai_chat.calls(objects[0])) == ran(streamed(openai_chat, objects[1])) == BOTH


@pytest.mark.parametrize("has_last_event", [True, False])
def test_a_responses_stream_without_indexes(has_last_event):
    events = without_indexes(WIRES["openai_responses"].events(TWO))
    assert ran(streamed(openai_responses, events if has_last_event else events[:-1])) == BOTH


@pytest.mark.parametrize("kept", [[], ["response.output_item.added"]])
@pytest.mark.parametrize("new_ids", [False, True])
def test_calls_or_arguments_that_only_the_last_event_has(kept, new_ids):
    *events, last = WIRES["openai_responses"].events(TWO)
    events = [event for event in events if event["type"] in kept]
    ids = ["x", "y"] if new_ids else ["a", "b"]
    for item, id in zip(last["response"]["output"], ids, strict=True):
        item["call_id"] = id
    calls = streamed(openai_responses, [*events, last])
    assert (ran(calls), [call.id for call in calls]) == (BOTH, ids)


def test_arguments_that_the_last_events_leave_out_are_kept():
    events = json.loads(json.dumps(WIRES["openai_responses"].events(TWO)))
    for item in [*events[-1]["response"]["output"], *(e["item"] for e in events if "item" in e)]:
        item["arguments"] = "{}"
    assert ran(streamed(openai_responses, events)) == BOTH
    events[-1]["response"]["output"] = []
    assert ran(streamed(openai_responses, events)) == BOTH
    only_started = [event for event in events if not event["type"].endswith(("delta", "done"))]
    assert ran(streamed(openai_responses, only_started)) == []


def test_item_ids_that_change_or_are_all_the_same():
    for new_id in (lambda: str(random.random()), lambda: "same"):
        events = WIRES["openai_responses"].events(TWO)[1:-3]
        for event in events:
            event["item_id"] = event.get("item", {})["id"] = new_id()
        assert ran(streamed(openai_responses, events)) == BOTH


def test_a_message_that_comes_whole_in_its_first_event():
    start = {"type": "message_start", "message": WIRES["anthropic_messages"].response(TWO)}
    calls = streamed(anthropic_messages, [start, {"type": "message_stop"}])
    assert calls == anthropic_messages.calls(start["message"]) and ran(calls) == BOTH


@pytest.mark.parametrize("provider", ["anthropic_messages", "openai_responses", "openai_chat"])
def test_a_response_that_starts_again_replaces_the_unfinished_one(provider):
    first = WIRES[provider].events([("x", "f", '{"n": 9}')])
    second = json.loads(json.dumps(WIRES[provider].events(TWO)).replace('"id": "r"', '"id": "s"'))
    assert ran(streamed(module_of(provider), first[:-2] + second)) == BOTH
    with pytest.raises(ValueError, match="one response"):
        streamed(module_of(provider), first + second)


@pytest.mark.parametrize("provider", TEXT_STREAMS)
def test_a_repeated_start_keeps_the_arguments(provider):
    events = in_sequence(provider, [("a", "f", ['{"n"', ": 1}"])])
    start = next(event for event in events if '"f"' in json.dumps(event))
    for at in range(events.index(start), len(events)):
        assert ran(streamed(module_of(provider), [*events[:at], start, *events[at:]])) == [{"n": 1}]


def vertex(*calls):
    return streamed(gemini, [*map(vertex_chunk, calls), {"candidates": [{"finishReason": "STOP"}]}])


def values(*pieces):
    return {
        "partialArgs": [{"jsonPath": path, **piece} for path, piece in pieces],
        "willContinue": True,
    }


START = {"name": "f", "willContinue": True}
ONE = {"numberValue": 1.0}


def test_vertex_arguments_are_assembled():
    calls = vertex(
        START,
        values(("$.a.s", {"stringValue": 'say "', "willContinue": True})),
        {"willContinue": True},
        values(
            ("$.a.s", {"stringValue": "hi"}),
            ("$.a.rows[0].n", ONE),
            ("$.a.rows[0].ok", {"boolValue": False}),
        ),
        values(
            ("$.a.rows[1][0]", {"numberValue": 0.5}), ("$['it\\'s a.key']", {"nullValue": None})
        ),
        {},
        {"name": "g"},
        START,
        values(("$.n", ONE)) | {"willContinue": False},
    )
    nested = {"s": 'say "hi', "rows": [{"n": 1, "ok": False}, [0.5]]}
    assert ran(calls) == [{"a": nested, "it's a.key": None}, {}, {"n": 1}]
    assert calls[2].arguments == '{"n":1}'


@pytest.mark.parametrize(
    "parts",
    [
        [values(("$.n", ONE))],
        [values(("$.n", ONE), ("$.n", ONE)), {}],
        [values(("$.a.x", ONE), ("$.b", ONE), ("$.a.y", ONE)), {}],
        [values(("$.a[1]", ONE)), {}],
        [values(("$.a[0]", ONE), ("$.a.b", ONE)), {}],
        [values(("$.s", {"stringValue": "a", "willContinue": True})), {}],
        [values(("n", ONE)), {}],
        [values(("$.n", ONE)), {}, values(("$.m", ONE)), {}],
        [values(("$.n", ONE)), START, values(("$.m", ONE)), {}],
    ],
)
def test_vertex_arguments_with_a_part_missing_or_out_of_place_do_not_run(parts):
    calls = vertex(START, *parts)
    assert calls and ran(calls) == []


def test_gemini_arguments_in_a_part_without_a_name():
    parts = [{"name": "f"}, {"args": {"n": 1}}]
    whole = {
        "content": {"parts": [{"functionCall": part} for part in parts]},
        "finishReason": "STOP",
    }
    assert ran(vertex(*parts)) == ran(gemini.calls({"candidates": [whole]})) == [{"n": 1}]


def test_a_repeated_gemini_chunk_is_one_call_only_if_it_has_an_id():
    call = {"name": "f", "args": {"n": 1}}
    assert ran(vertex(call | {"id": "a"}, call | {"id": "a"})) == [{"n": 1}]
    assert ran(vertex(call, call)) == [{"n": 1}] * 2


def test_arguments_under_the_next_index_with_the_name_again():
    assert ran(chat((0, "a", "f", ""), (1, None, "f", '{"n":1}'))) == [{"n": 1}]


@pytest.mark.parametrize("is_started", [False, True])
def test_a_call_that_is_only_in_the_message_beside_the_last_delta(is_started):
    events = CHAT.events(TWO)
    events[-1]["choices"][0]["message"] = CHAT.response(TWO)["choices"][0]["message"]
    assert ran(streamed(openai_chat, events)) == BOTH
    assert ran(streamed(openai_chat, [*events[: 3 if is_started else 1], events[-1]])) == BOTH


def test_a_responses_item_that_ends_under_a_new_call_id_runs_once():
    events = json.loads(json.dumps(WIRES["openai_responses"].events(TWO[:1])))
    events[-2]["item"]["call_id"] = events[-1]["response"]["output"][0]["call_id"] = "new"
    for kept in (events, events[:-1]):
        calls = streamed(openai_responses, kept)
        assert (ran(calls), calls[0].id) == ([{"n": 1}], "new")


@pytest.mark.parametrize("provider", ["anthropic_messages", "bedrock_converse"])
def test_arguments_under_the_index_of_a_text_block_do_not_leave_a_call_its_defaults(provider):
    first, start, piece, *rest = in_sequence(provider, [("a", "f", ['{"n": 1}'])])
    if provider == "anthropic_messages":
        text = {"type": "content_block_start", "index": 7, "content_block": {"type": "text"}}
        piece["index"] = 7
    else:
        text = {"contentBlockDelta": {"contentBlockIndex": 7, "delta": {"text": "Looking."}}}
        piece["contentBlockDelta"]["contentBlockIndex"] = 7
    calls = streamed(module_of(provider), [first, text, start, piece, *rest])
    assert calls and ran(calls) == []


def test_a_gemini_name_whose_arguments_may_have_been_next_does_not_run():
    assert ran(streamed(gemini, [vertex_chunk({"name": "f"})])) == []
    assert ran(streamed(gemini, [vertex_chunk({"name": "f", "args": {}})])) == [{}]
    assert ran(vertex({"name": "f"})) == ran(gemini.calls(vertex_chunk({"name": "f"}))) == [{}]


@pytest.mark.parametrize("name", ["f", "g"])
def test_a_vertex_response_that_starts_again_forgets_the_call_that_broke_off(name):
    first = [vertex_chunk(START), vertex_chunk(values(("$.old", ONE)))]
    second = [vertex_chunk(part) for part in (START | {"name": name}, values(("$.n", ONE)), {})]
    events = [
        *(event | {"responseId": "r"} for event in first),
        {"error": {"code": 503}},
        *(event | {"responseId": "s"} for event in second),
        {"candidates": [{"finishReason": "STOP"}], "responseId": "s"},
    ]
    assert ran(streamed(gemini, events)) == [{"n": 1}]


def test_a_gemini_stream_serves_one_response():
    first = [event | {"responseId": "r"} for event in WIRES["gemini"].events(TWO)]
    second = [event | {"responseId": "s"} for event in WIRES["gemini"].events([])]
    with pytest.raises(ValueError, match="one response"):
        streamed(gemini, first + second)


@pytest.mark.parametrize("provider", ["openai_chat", "gemini"])
def test_chunks_that_each_have_a_new_id_are_one_response(provider):
    events = WIRES[provider].events(TWO)
    for at, event in enumerate(events):
        event["id"] = event["responseId"] = f"r{at}"
        for choice in event.get("choices", ()):
            choice["delta"]["role"] = "assistant" if at % 2 == 0 else None
    assert ran(streamed(module_of(provider), events)) == BOTH


@pytest.mark.parametrize(
    ("provider", "event"),
    [
        ("openai_responses", {"type": "content_part_buffer.created"}),
        ("gemini", {"modelVersion": "m", "responseId": "r"}),
        ("openai_chat", {"id": "r", "object": "chat.completion.chunk"}),
    ],
)
def test_events_that_hold_nothing_are_passed_over(provider, event):
    assert ran(streamed(module_of(provider), [event, *WIRES[provider].events(TWO)])) == BOTH


def test_responses_events_whose_types_are_members_of_an_enum():
    events = [{"type": "response.in_progress"}, *WIRES["openai_responses"].events(TWO)]
    kinds = enum.Enum("Kind", {event["type"]: event["type"] for event in events}, type=str)
    events = [event | {"type": kinds(event["type"])} for event in events]
    assert ran(streamed(openai_responses, events)) == BOTH
