import json

import pytest

from aitools import AIFunction, ToolCall, ToolRegistry
from aitools.providers import (
    anthropic_messages,
    bedrock_converse,
    gemini,
    openai_chat,
    openai_responses,
)
from tests.providers.turns import module_of, streamed
from tests.providers.wire import WIRES

TOOLS = ToolRegistry([AIFunction(lambda n=0: n, name="f")])
TWO = [("a", "f", '{"n": 1}'), ("b", "f", '{"n": {"m": 2}}')]
# Version 0.1.0 had no field for it, and left the end off the JSON text.
OLD_CUT_OFF_ARGUMENTS = ['{"n": {"m": 2', '{"n": 1', '{"n": [1]', '{"n": "a",', '{"n": {', "{"]


@pytest.fixture(params=WIRES)
def provider(request):
    return module_of(request.param), WIRES[request.param]


@pytest.fixture(params=["response", "stream"])
def read(request, provider):
    module, wire = provider
    if request.param == "response":
        return lambda *turn: module.calls(wire.response(*turn))
    return lambda *turn: streamed(module, wire.events(*turn))


def test_parallel_calls_come_in_order(read):
    assert [(r.call_id, r.value) for r in TOOLS.dispatch(read(TWO))] == [("a", 1), ("b", {"m": 2})]
    assert read([]) == []


def test_missing_ids_and_empty_arguments(read):
    calls = read([("", "f", ""), ("", "f", "")])
    assert len({call.id for call in calls} - {""}) == 2
    assert [result.value for result in TOOLS.dispatch(calls)] == [0, 0]


@pytest.mark.parametrize("text", ['{"n": {"m": 2}}', "{}", ""])
def test_a_call_cut_off_never_runs_however_valid_it_looks(read, text):
    calls = [ToolCall.from_json(call.to_json()) for call in read([TWO[0], ("b", "f", text)], True)]
    assert [call.is_cut_off for call in calls] == [False, True]
    arguments = calls[1].arguments
    assert arguments in (text, json.loads(text or "{}"))
    first, last = TOOLS.dispatch(calls)
    assert (first.value, last.call_id, last.status) == (1, "b", "invalid_arguments")
    assert "cut off" in last.text


@pytest.mark.parametrize("arguments", OLD_CUT_OFF_ARGUMENTS)
def test_a_cut_off_call_stored_by_the_first_release_opens_and_does_not_run(arguments):
    call = ToolCall.from_json(json.dumps({"id": "b", "name": "f", "arguments": arguments}))
    [result] = TOOLS.dispatch([call])
    assert result.status == "invalid_arguments" and "cut off" in result.text


def test_a_stream_that_breaks_off_runs_nothing_unfinished(provider):
    module, wire = provider
    events = wire.events(TWO)
    for end in range(len(events)):
        for result in TOOLS.dispatch(streamed(module, events[:end])):
            assert result.is_error or result.value == {"a": 1, "b": {"m": 2}}[result.call_id]


def test_the_wrong_object_is_not_a_turn_without_calls(provider):
    with pytest.raises(TypeError, match="takes a whole"):
        provider[0].calls({"role": "assistant", "tool_calls": []})
    assert provider[0].messages([]) == []


def test_calls_that_are_not_ours_are_skipped():
    use = {"id": "x", "name": "f", "input": {}}
    blocks = [{"type": "server_tool_use", **use}, {"type": "tool_use", "toolset_name": "t", **use}]
    assert anthropic_messages.calls({"content": blocks}) == []
    starts = [{"type": "content_block_start", "index": 0, "content_block": b} for b in blocks]
    assert streamed(anthropic_messages, starts) == []
    custom = {"id": "x", "type": "custom", "custom": {"name": "f", "input": ""}}
    assert openai_chat.calls({"choices": [{"message": {"tool_calls": [custom]}}]}) == []
    assert (
        openai_responses.calls(
            {"output": [{"type": "mcp_call", **use}, {"type": "custom_tool_call", **use}]}
        )
        == []
    )
    assert gemini.calls({"candidates": [{"content": {"parts": [{"toolCall": use}]}}]}) == []
    assert gemini.calls({"promptFeedback": {"blockReason": "SAFETY"}}) == []
    server = {"toolUse": {"toolUseId": "x", "type": "server_tool_use", **use}}
    assert bedrock_converse.calls({"output": {"message": {"content": [server]}}}) == []


def delta(index, id, name, arguments):
    function = {"name": name, "arguments": arguments} if name or arguments else None
    return {"index": index, "id": id, "type": "function", "function": function}


@pytest.mark.parametrize(
    "deltas",
    [
        [(0, "a", "f", '{"n":'), (0, "", None, "1}"), (0, "b", "f", '{"n":2}')],
        [(None, "a", "f", '{"n":'), (None, "b", "f", '{"n":2}'), (None, "a", None, "1}")],
        [(0, "a", "f", '{"n":'), (0, "a", "f", "1}"), (1, "a", "f", '{"n":2}')],
        [(0, None, "f", '{"n":'), (0, None, "f", "1}"), (0, None, "f", '{"n":2}')],
        [
            (0, "a", None, None),
            (0, None, "f", '{"n":1}'),
            (0, "b", None, None),
            (0, None, "f", '{"n":2}'),
        ],
        [(1, "b", "f", {"n": 2}), (0, "a", "f", {"n": 1})],
    ],
)
def test_the_streams_of_compatible_servers(deltas):
    chat = WIRES["openai_chat"]
    events = [chat.chunk({"tool_calls": [delta(*item)]}) for item in deltas]
    calls = streamed(openai_chat, [*events, chat.chunk({}, "stop"), {"choices": []}])
    assert [result.value for result in TOOLS.dispatch(calls)] == [1, 2]
    assert {id for _, id, _, _ in deltas if id} <= {call.id for call in calls}


def test_responses_echoes_the_caller_and_keeps_namespaces_apart():
    caller = {"type": "program", "caller_id": "p"}
    item = {"type": "function_call", "call_id": "a", "name": "f", "arguments": ""}
    calls = openai_responses.calls(
        {"output": [item | {"caller": caller}, item | {"namespace": "crm"}]}
    )
    results = TOOLS.dispatch(calls)
    assert openai_responses.messages(results)[0]["caller"] == caller
    assert (results[1].name, results[1].status) == ("crm.f", "unknown_tool")


@pytest.mark.parametrize(
    ("value", "output"),
    [
        ([1], [1]),
        (None, None),
        ("1", "1"),
        ({"$ref": "x"}, '{"$ref":"x"}'),
        ([2**60], f"[{2**60}]"),
    ],
)
def test_gemini_gets_json_where_it_would_keep_it_and_no_made_up_id(value, output):
    calls = gemini.calls(WIRES["gemini"].response([("", "f", json.dumps({"n": value}))]))
    [content] = gemini.messages(TOOLS.dispatch(calls))
    assert content["parts"] == [
        {"function_response": {"name": "f", "response": {"output": output}}}
    ]


@pytest.mark.parametrize("value", [[], {}, 0, False, "", " \n", None])
def test_no_result_is_blank(value):
    results = [TOOLS.call("f", {"n": value})]
    texts = [
        openai_chat.messages(results)[0]["content"],
        openai_responses.messages(results)[0]["output"],
        anthropic_messages.messages(results)[0]["content"][0]["content"],
        bedrock_converse.messages(results)[0]["content"][0]["toolResult"]["content"][0]["text"],
    ]
    assert [json.loads(text) for text in texts] == [value] * 4
