"""How a response ends decides which of its calls run, and the same whole as streamed."""

import json
import pickle

import pytest

from aitools import MalformedCall, ToolRegistry
from aitools.providers import anthropic_messages, gemini, openai_chat, openai_responses
from tests.providers.turns import module_of, ran, streamed
from tests.providers.wire import WIRES

TWO = [("a", "f", '{"n": 1}'), ("b", "f", '{"n": 2}')]
BOTH, FIRST, NONE = [{"n": 1}, {"n": 2}], [{"n": 1}], []
_LIMITS = {
    "openai_chat": '"length"',
    "anthropic_messages": '"max_tokens"',
    "gemini": '"MAX_TOKENS"',
    "bedrock_converse": '"max_tokens"',
}


def ending_with(provider, reason, turn):
    """A response and its events, with this reason for stopping."""
    wire = WIRES[provider]
    text = json.dumps([wire.response(turn, True), wire.events(turn, True)])
    if provider == "openai_responses":
        status = f'"status": "incomplete", "incomplete_details": {{"reason": "{reason}"}}'
        return json.loads(text.replace('"status": "incomplete"', status))
    return json.loads(text.replace(_LIMITS[provider], f'"{reason}"'))


def both_ways(provider, response, events):
    module = module_of(provider)
    runs = ran(module.calls(response))
    assert ran(streamed(module, events)) == runs
    return runs


@pytest.mark.parametrize(
    ("provider", "reason", "expected"),
    [
        *[("openai_chat", reason, BOTH) for reason in ("stop", "eos", "TOOL_CALLS")],
        *[("openai_chat", reason, FIRST) for reason in ("length", "model_length")],
        *[("openai_chat", reason, NONE) for reason in ("error", "abort", "content_filter")],
        ("openai_responses", "steered", BOTH),
        ("openai_responses", "max_output_tokens", FIRST),
        ("openai_responses", "content_filter", NONE),
        ("anthropic_messages", "end_turn", BOTH),
        ("anthropic_messages", "model_context_window_exceeded", FIRST),
        ("anthropic_messages", "server_timeout", NONE),
        ("anthropic_messages", "refusal", NONE),
        ("anthropic_messages", "schema_enforcement_failed", NONE),
        ("gemini", "SAFETY", NONE),
        ("gemini", "MALFORMED_FUNCTION_CALL", NONE),
        ("bedrock_converse", "guardrail_intervened", NONE),
        *[(provider, "invented_tomorrow", NONE) for provider in WIRES],
    ],
)
def test_only_a_known_reason_lets_calls_run(provider, reason, expected):
    response, events = ending_with(provider, reason, TWO)
    assert both_ways(provider, response, events) == expected
    assert [call.id for call in module_of(provider).calls(response)] == ["a", "b"]


@pytest.mark.parametrize(
    ("provider", "reason"),
    [
        ("gemini", "MALFORMED_FUNCTION_CALL"),
        ("gemini", "UNEXPECTED_TOOL_CALL"),
        ("bedrock_converse", "malformed_tool_use"),
        ("openai_chat", "malformed_function_call"),
    ],
)
def test_a_malformed_call_is_not_an_answer(provider, reason):
    response, events = ending_with(provider, reason, [])
    with pytest.raises(MalformedCall, match=reason):
        module_of(provider).calls(response)
    with pytest.raises(MalformedCall, match=reason):
        streamed(module_of(provider), events)


def test_a_malformed_call_carries_what_the_provider_said():
    candidate = {"finishReason": "MALFORMED_FUNCTION_CALL", "finishMessage": "f(" * 1000}
    with pytest.raises(MalformedCall) as caught:
        gemini.calls({"candidates": [candidate]})
    error = pickle.loads(pickle.dumps(caught.value))
    assert error.reason == "MALFORMED_FUNCTION_CALL: " + "f(" * 1000 and len(str(error)) < 400


@pytest.mark.parametrize("nested", [False, True])
def test_a_failure_that_a_gateway_calls_a_stop(nested):
    response = WIRES["openai_chat"].response(TWO)
    for reason, expected in [("STOP", BOTH), ("error", NONE)]:
        native = {"native_finish_reason": reason}
        response["choices"][0] |= {"provider_specific_fields": native} if nested else native
        assert ran(openai_chat.calls(response)) == expected


@pytest.mark.parametrize(
    ("provider", "error"),
    [
        ("openai_chat", {"error": {"message": "overloaded"}}),
        ("openai_chat", {"error": {"message": "overloaded"}, "choices": [{"delta": {}}]}),
        ("openai_chat", {"choices": [{"delta": {}, "error": {"code": 502}}]}),
        ("openai_chat", {"choices": [{"delta": {"refusal": "No."}}]}),
        ("openai_responses", {"type": "error", "message": "overloaded"}),
        ("openai_responses", {"type": "response.error"}),
        ("openai_responses", {"type": "response.refusal.delta", "delta": "No."}),
        ("anthropic_messages", {"type": "error", "error": {"type": "overloaded_error"}}),
        ("gemini", {"error": {"code": 503}}),
        ("bedrock_converse", {"modelStreamErrorException": {"message": "overloaded"}}),
    ],
)
def test_no_call_runs_after_an_error_event(provider, error):
    *start, last = WIRES[provider].events(TWO)
    assert ran(streamed(module_of(provider), [*start, error, last])) == NONE


@pytest.mark.parametrize("provider", WIRES)
def test_what_another_api_sends_is_an_error(provider):
    module = module_of(provider)
    others = [wire for name, wire in WIRES.items() if name != provider]
    strange = [None, {}, "data: {}", b"{}", [], {"type": "invented_tomorrow"}]
    for response in [*strange, {"error": "quota"}, *(wire.response(TWO) for wire in others)]:
        with pytest.raises(TypeError):
            module.calls(response)
    for event in [*strange, *(event for wire in others for event in wire.events(TWO))]:
        with pytest.raises(TypeError):
            module.Stream().feed(event)


def test_the_older_forms_of_chat_are_errors():
    message = {"function_call": {"name": "f", "arguments": "{}"}}
    with pytest.raises(TypeError, match="tools="):
        openai_chat.calls({"choices": [{"message": message, "finish_reason": "function_call"}]})
    with pytest.raises(TypeError, match="text"):
        openai_chat.Stream().feed({"choices": [{"text": "Hi"}]})


def test_the_message_of_a_stream_that_broke_off_does_not_run_its_last_call():
    message = WIRES["anthropic_messages"].response(TWO) | {"stop_reason": None}
    assert ran(anthropic_messages.calls(message)) == FIRST


def test_a_limit_reached_in_later_text_spares_the_calls():
    response, events = ending_with("anthropic_messages", "max_tokens", TWO)
    text = {"type": "text", "text": "And th"}
    response["content"].append(text)
    events.insert(-2, {"type": "content_block_start", "index": 3, "content_block": text})
    assert both_ways("anthropic_messages", response, events) == BOTH


def test_an_incomplete_block_is_neither_run_nor_answered():
    response, events = ending_with("anthropic_messages", "max_tokens", TWO)
    response["content"].pop()
    response["incomplete_content"] = [{"type": "incomplete_tool_use", "tool_use_id": "b"}]
    events[events.index({"type": "content_block_stop", "index": 2})]["incomplete"] = True
    assert both_ways("anthropic_messages", response, events) == FIRST
    assert [call.id for call in streamed(anthropic_messages, events)] == ["a"]


@pytest.mark.parametrize(("beta", "answered"), [({}, "ab"), ({"incomplete_content": []}, "b")])
def test_the_calls_of_a_model_that_gave_way_to_another_do_not_run(beta, answered):
    response, events = ending_with("anthropic_messages", "tool_use", TWO)
    response["content"].insert(2, fallback := {"type": "fallback"})
    events = [event | {"index": 3} if event.get("index") == 2 else event for event in events]
    events.insert(-2, {"type": "content_block_start", "index": 2, "content_block": fallback})
    response |= beta
    events[0]["message"] |= beta
    assert both_ways("anthropic_messages", response, events) == [{"n": 2}]
    for calls in (anthropic_messages.calls(response), streamed(anthropic_messages, events)):
        assert [call.id for call in calls] == list(answered)


@pytest.mark.parametrize(
    ("status", "is_cut", "expected"),
    [("in_progress", False, BOTH), ("in_progress", True, NONE), ("incomplete", False, NONE)],
)
def test_a_call_in_progress_runs_once_its_response_is_completed(status, is_cut, expected):
    wire = WIRES["openai_responses"]
    text = json.dumps([wire.response(TWO, is_cut), wire.events(TWO, is_cut)])
    marked = text.replace('"call_id"', f'"status": "{status}", "call_id"')
    assert both_ways("openai_responses", *json.loads(marked)) == expected


def test_a_deferred_tool_is_not_its_own_namespace():
    wire = WIRES["openai_responses"]
    text = json.dumps([wire.response(TWO), wire.events(TWO)])
    marked = text.replace('"call_id"', '"namespace": "f", "call_id"')
    assert both_ways("openai_responses", *json.loads(marked)) == BOTH


def test_a_call_without_an_id_is_answered_without_one():
    def answer(module, provider):
        calls = module.calls(WIRES[provider].response([("", "f", "{}")]))
        assert calls[0].id
        return module.messages(ToolRegistry().dispatch(calls))[0]

    assert answer(openai_chat, "openai_chat")["tool_call_id"] == ""
    assert answer(openai_responses, "openai_responses")["call_id"] == ""
    assert answer(anthropic_messages, "anthropic_messages")["content"][0]["tool_use_id"] == ""
    [block] = answer(module_of("bedrock_converse"), "bedrock_converse")["content"]
    assert block["toolResult"]["toolUseId"] == ""


@pytest.mark.parametrize("provider", WIRES)
def test_a_call_that_comes_twice_runs_once(provider):
    turn = [("a", "f", '{"n": 1, "m": 2}'), ("a", "f", '{"m":2,"n":1}'), ("a", "f", '{"n": 3}')]
    wire = WIRES[provider]
    assert both_ways(provider, wire.response(turn), wire.events(turn)) == [
        {"n": 1, "m": 2},
        {"n": 3},
    ]


@pytest.mark.parametrize("provider", ["openai_chat", "openai_responses"])
def test_text_that_a_gateway_has_glued_together(provider):
    turn = [
        ("a", "f", '{}{"n": 1}'),
        ("b", "f", '{"n": 2}\n{"n": 2}'),
        ("c", "f", '{"n": 3}{"n": 4}'),
    ]
    wire = WIRES[provider]
    assert both_ways(provider, wire.response(turn), wire.events(turn)) == BOTH


def test_no_call_runs_from_a_whole_response_that_holds_an_error_or_a_refusal():
    for spoil in (
        lambda response: response.update(error={"code": 502}),
        lambda response: response["choices"][0].update(error={"code": 502}),
        lambda response: response["choices"][0]["message"].update(refusal="No."),
    ):
        spoil(response := WIRES["openai_chat"].response(TWO))
        assert ran(openai_chat.calls(response)) == NONE
    with pytest.raises(TypeError, match="quota"):
        openai_chat.calls({"choices": [], "error": "quota"})
    response = WIRES["openai_responses"].response(TWO)
    response["output"].append({"type": "message", "content": [{"type": "refusal"}]})
    assert ran(openai_responses.calls(response)) == NONE


@pytest.mark.parametrize(
    ("reason", "text", "expected"),
    [(None, "{}", [{}, {"n": 2}]), ("length", "{}", [{}]), ("length", "", NONE)],
)
def test_a_call_whose_arguments_are_visibly_empty_needs_no_good_ending(reason, text, expected):
    response, events = ending_with("openai_chat", "x", [("a", "g", text), TWO[1]])
    response["choices"][0]["finish_reason"] = events[-1]["choices"][0]["finish_reason"] = reason
    events.append({"choices": [], "usage": {"total_tokens": 9}})
    assert both_ways("openai_chat", response, events) == expected
    stream = openai_chat.Stream()
    completed = [call for event in events for call in stream.feed(event) if call.is_complete]
    assert [call.arguments for call in completed] == expected
