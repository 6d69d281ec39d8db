import gc
import json

import msgspec
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from aitools import ArgumentError, SerializerOptions, ToolRegistry
from tests.generated import JSON, KINDS, encoded, signatures
from tests.support import tool_of


@given(signatures())
def test_an_encoded_value_fits_the_schema_and_arrives_equal(signature):
    parameters, values = signature
    tool, runs = tool_of(parameters)
    text = encoded(values)
    Draft202012Validator.check_schema(tool.json_schema)
    Draft202012Validator(tool.json_schema).validate(json.loads(text))
    for arguments in (text, text.decode(), json.loads(text), values):
        tool.invoke(arguments)
    assert runs == [values] * 4
    gc.collect(1)  # a decoder that msgspec has built wrongly crashes only when it is collected


@given(signatures())
def test_repair_never_changes_a_value_that_was_valid(signature):
    parameters, values = signature
    tool, runs = tool_of(parameters | {"n": (int, 0)})
    for n in (1, "1"):
        tool.invoke(encoded(values | {"n": n}))
        tool.invoke(json.loads(encoded(values | {"n": n})))
    assert len({repr(run) for run in runs}) == 1


@st.composite
def spoilt(draw, value):
    """A JSON value with something in it replaced, stringified or left alone."""
    if isinstance(value, dict | list) and value and draw(st.integers(0, 3)):
        step = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
        value = value.copy()
        value[step] = draw(spoilt(value[step]))
        return value
    return draw(JSON | st.just(json.dumps(value)))


def objects_near(values):
    return spoilt(json.loads(encoded(values))).filter(lambda sent: isinstance(sent, dict))


def outcome(read, arguments):
    """The values by `repr`, in which 1 is not 1.0 and 1.10 is not 1.1; or the faults."""
    try:
        return repr(read(arguments))
    except ArgumentError as error:
        return error.faults


@given(signatures(), st.none() | KINDS, st.data(), st.booleans())
def test_the_fast_path_and_the_careful_reader_agree(signature, others, data, strict):
    parameters, values = signature
    if others is not None:
        values = values | {"more": data.draw(others[1])}
    options = SerializerOptions(strict=strict)
    plan = tool_of(parameters, others=others and others[0], serializer_options=options)[0]._plan
    for sent in (json.loads(encoded(values)), data.draw(objects_near(values))):
        for arguments in (json.dumps(sent), sent):
            assert outcome(plan.read, arguments) == outcome(plan.reader.carefully, arguments)


@given(signatures(), st.data(), st.booleans())
def test_text_and_dict_and_raw_agree(signature, data, strict):
    parameters, values = signature
    tool, runs = tool_of(parameters, serializer_options=SerializerOptions(strict=strict))
    sent = data.draw(objects_near(values))
    raw = {key: msgspec.Raw(json.dumps(value)) for key, value in sent.items()}
    registry = ToolRegistry([tool])
    results = [registry.call("function", form) for form in (json.dumps(sent), raw, sent)]
    if results[0].status == "ok" and results[2].is_error:  # only text has a Decimal's digits
        assert "12.50" in results.pop().text or "Decimal" in repr(runs[0])
    assert {result.status for result in results} in ({"ok"}, {"invalid_arguments"})
    assert all(run == runs[0] for run in runs)


@given(signatures(), st.data())
def test_a_call_never_raises_whatever_the_bytes(signature, data):
    parameters, values = signature
    text = encoded(values)
    start, end = sorted(data.draw(st.tuples(*[st.integers(0, len(text))] * 2)))
    noise = data.draw(
        st.binary(max_size=8) | st.sampled_from([b'"', b"\\ud800", b"1e999", b"[", b"NaN"])
    )
    result = ToolRegistry([tool_of(parameters)[0]]).call(
        "function", text[:start] + noise + text[end:]
    )
    assert result.status in ("ok", "invalid_arguments")
    assert result.text.encode()
