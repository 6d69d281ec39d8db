"""Control events are dropped, repeated and moved. No tool runs twice, or with other arguments.

A control event is one that starts or ends something. The others carry a piece of the arguments and
stay in order, since nothing could tell that one of those was lost.
"""

import json
import os
import random

import pytest

from tests.providers.turns import module_of, ran, streamed
from tests.providers.wire import WIRES, in_sequence, vertex_chunk, without_indexes

TRIALS = 5 * int(os.environ.get("HYPOTHESIS_EXAMPLES", 100))
PIECES = (
    '"partial_json"',
    '"input": "',
    "arguments.delta",
    '"function": {"arguments"',
    "partialArgs",
)


def random_turn(rng):
    """Calls whose arguments all differ. At most one has none, and it is a call to `g`."""
    turn = []
    for at in range(rng.randint(1, 3)):
        arguments = {f"n{at}": at, "s": rng.choice(["", "}{", '{"n": 1}', "港"])}
        turn.append((f"id{at}", "f", json.dumps(arguments)))
    if rng.random() < 0.5:
        turn.insert(rng.randint(0, len(turn)), ("none", "g", rng.choice(["", "{}"])))
    return turn


def sliced(rng, text):
    cuts = sorted(rng.randint(0, len(text)) for _ in range(rng.randint(0, 3)))
    return [text[start:end] for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True)]


def vertex_events(turn):
    parts = []
    for _, name, text in turn:
        parts.append({"name": name, "willContinue": True})
        for key, value in json.loads(text or "{}").items():
            piece = {"jsonPath": f"$.{key}", "stringValue" if key == "s" else "numberValue": value}
            parts.append({"partialArgs": [piece], "willContinue": True})
        parts.append({})
    return [*map(vertex_chunk, parts), {"candidates": [{"finishReason": "STOP"}]}]


def events_for(rng, provider, style, turn):
    if style == "vertex":
        return vertex_events(turn)
    if style == "interleaved" or provider == "gemini":
        return WIRES[provider].events(turn)
    events = in_sequence(provider, [(id, name, sliced(rng, text)) for id, name, text in turn])
    return without_indexes(events) if style == "without indexes" else events


def disturbed(rng, events, faults):
    events = list(events)
    for _ in range(faults):
        control = [at for at, event in enumerate(events) if not is_piece(event)]
        if not control:
            break
        at, fault = rng.choice(control), rng.choice(["drop", "repeat", "move"])
        event = events[at] if fault == "repeat" else events.pop(at)
        if fault != "drop":
            events.insert(rng.randint(0, len(events)), event)
    return events


def is_piece(event):
    text = json.dumps(event)
    return any(mark in text for mark in PIECES)


STYLES = [
    *((provider, "interleaved") for provider in WIRES),
    *((provider, "in sequence") for provider in WIRES if provider != "gemini"),
    ("openai_responses", "without indexes"),
    ("gemini", "vertex"),
]


@pytest.mark.parametrize(("provider", "style"), STYLES)
def test_a_tool_runs_once_with_what_was_sent_or_not_at_all(provider, style):
    module, runs = module_of(provider), 0
    for seed in range(TRIALS):
        rng = random.Random(seed)
        turn = random_turn(rng)
        events = events_for(rng, provider, style, turn)
        sent = [(name, json.loads(text or "{}")) for _, name, text in turn]
        assert runnable(streamed(module, events)) == sent
        # Vertex's parts have no id or index, so two faults can forge another valid stream.
        faults = 1 if style == "vertex" else rng.randint(1, 5)
        for call in runnable(streamed(module, disturbed(rng, events, faults))):
            assert call in sent, f"seed {seed}"
            sent.remove(call)
            runs += 1
    assert runs > TRIALS  # refusing everything would pass too


def runnable(calls):
    return [(call.name, arguments) for call in calls for arguments in ran([call])]
