"""Repair and refusal, which are those of a typed function."""

import datetime
import enum
import json
from typing import Annotated, Literal, NotRequired

import msgspec
import pytest
from hypothesis import given as for_all
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from typing_extensions import TypedDict

from aitools import AIFunction, ArgumentError, SerializerOptions, ToolRegistry
from tests.from_schema.helpers import (
    BOOLEAN,
    INTEGER,
    NULL,
    NUMBER,
    STRING,
    given,
    obj,
    refusal,
    tool_for,
)


class Line(TypedDict):
    sku_code: Annotated[str, msgspec.Meta(pattern="^[A-Z]+$", max_length=5)]
    count: NotRequired[Annotated[int, msgspec.Meta(ge=1)]]


class Card(TypedDict):
    kind: Literal["card"]
    digits: int


class Cash(TypedDict):
    kind: Literal["cash"]
    exact: NotRequired[bool]


def order(
    lines: list[Line],
    speed: Literal["slow", "fast"],
    dry_run: bool,
    pay: Card | Cash,
    note: int | None,
    stock: dict[str, int],
):
    return dict(locals())


GOOD = {
    "lines": [{"sku_code": "AB", "count": 2}],
    "speed": "slow",
    "dry_run": False,
    "pay": {"kind": "cash"},
    "note": None,
    "stock": {"a": 1},
}


def without(key, **others):
    return {name: value for name, value in GOOD.items() if name != key} | others


@pytest.mark.parametrize(
    "arguments",
    [
        GOOD,
        {},
        {"arguments": GOOD},
        without("dry_run", dryrun="TRUE"),
        without("dry_run", dry_rn=True),
        without("speed"),
        *(
            GOOD | change
            for change in [
                {"dryRun": True},
                {"dry_run": "maybe"},
                {"speed": "FAST"},
                {"speed": "fest"},
                {"note": "7"},
                {"note": 7.0},
                {"note": 7.5},
                {"note": "null"},
                {"stock": '{"a": "3"}'},
                {"stock": {"a": "x"}},
                {"lines": '[{"skuCode": "AB", "count": "3"}]'},
                {"lines": [{"sku_code": "AB", "count": None}]},
                {"lines": [{"sku_code": "ab", "count": 0}, {"cuont": 1}, 3]},
                {"lines": [{"sku_code": "AB", "count": "N/A"}]},
                {"lines": [{"sku_code": "x"}] * 40},
                {"pay": {"kind": "card", "digits": "1234"}},
                {"pay": '{"kind": "Cash", "exact": "true"}'},
                {"pay": {"kind": "card"}},
                {"pay": {"kind": "cheque"}},
                {"pay": 3},
            ]
        ),
    ],
    ids=str,
)
@pytest.mark.parametrize("options", [{}, {"strict": True}, {"unknown_keys": "ignore"}], ids=str)
def test_a_call_ends_as_it_does_for_the_typed_function(arguments, options):
    typed = AIFunction(order, name="tool")
    registries = [
        ToolRegistry([tool], serializer_options=SerializerOptions(**options))
        for tool in (typed, tool_for(typed.json_schema))
    ]
    if options.get("strict") and type(arguments.get("note")) is float:
        return  # JSON Schema counts 7.0 as an integer
    for form in (arguments, json.dumps(arguments)):
        ours, theirs = [registry.call("tool", form) for registry in registries]
        assert ours.status == theirs.status
        if ours.status == "ok":
            assert json.dumps(ours.value, sort_keys=True) == json.dumps(
                theirs.value, sort_keys=True
            )
        else:
            assert ours.text == theirs.text


@pytest.mark.parametrize(
    "text",
    ['{"a": 1', "[1]", '{"a": NaN}', '{"a": "\\ud800"}', '{"a": ' + "[" * 200 + "]" * 200 + "}"],
)
def test_what_is_not_usable_json_is_refused_whatever_the_schema(text):
    assert ToolRegistry([tool_for({})]).call("tool", text).status == "invalid_arguments"


@pytest.mark.parametrize(
    "arguments", [{"a": float("inf")}, {"a": "\ud800"}, {1: 2}, {"a": {1: 2}}, {"a": [object()]}]
)
def test_a_dict_that_is_not_json_is_refused_whatever_the_schema(arguments):
    assert ToolRegistry([tool_for({})]).call("tool", arguments).status == "invalid_arguments"


@pytest.mark.parametrize("schema", [obj(a={}), obj(a={}, b=INTEGER)])
def test_a_number_too_large_for_a_float_is_refused(schema):
    assert "finite" in ToolRegistry([tool_for(schema)]).call("tool", '{"a": 1e999}').text


def test_the_size_limit_holds():
    tool = tool_for({}, serializer_options=SerializerOptions(max_argument_bytes=50))
    assert given(tool, {"a": "x" * 30}) == {"a": "x" * 30}
    assert "at most 50 bytes" in refusal(tool, {"a": "x" * 50})


def test_the_handler_gets_plain_json_of_its_own():
    class Colour(enum.StrEnum):
        RED = "red"

    seen = []
    schema = obj(day=STRING, colour={"enum": ["red"]}, rest={}, fixed={"const": [1]}, n=INTEGER)
    tool = AIFunction.from_schema("tool", "", schema, seen.append)
    day = datetime.date(2025, 1, 31)
    tool.invoke({"day": day, "colour": Colour.RED, "rest": (day, {"a": Colour.RED})})
    assert repr(seen.pop()) == repr(
        {"day": "2025-01-31", "colour": "red", "rest": ["2025-01-31", {"a": "red"}]}
    )
    for arguments in ({"fixed": [1]}, {"fixed": [1], "n": "1"}) * 2:
        tool.invoke(arguments)
        seen.pop()["fixed"].append(2)
        assert arguments["fixed"] == [1]


def test_defaults_are_not_filled_in_and_numbers_keep_their_kind():
    tool = tool_for(obj(a=INTEGER | {"default": 3}, b=NUMBER, c=NUMBER, d={"enum": [1, 2]}))
    assert given(tool, {}) == {}
    sent = {"a": 4.0, "b": 2**70 + 1, "c": 2.0, "d": 2.0}
    assert repr(given(tool, sent)) == repr({"a": 4, "b": 2**70 + 1, "c": 2.0, "d": 2})


def test_a_root_is_closed_unless_it_speaks_of_other_keys():
    assert 'did you mean "name"' in refusal(tool_for(obj(name=STRING)), {"nme": "x"})
    assert "unknown key" in refusal(tool_for(obj()), {"a": 1})
    assert given(tool_for({"type": "object"}), {"a": 1}) == {"a": 1}
    assert given(tool_for(obj(a=STRING) | {"additionalProperties": INTEGER}), {"b": "1"}) == {
        "b": 1
    }
    patterned = tool_for(obj() | {"patternProperties": {"^n_": INTEGER}})
    assert given(patterned, {"n_a": "1", "b": "1"}) == {"n_a": 1, "b": "1"}
    assert given(tool_for(obj(["a"])), {"a": 1}) == {"a": 1}


def test_below_the_root_other_keys_pass_and_a_misspelt_one_is_repaired():
    tool = tool_for(obj(jobs={"type": "array", "items": obj(dry_run=BOOLEAN)}))
    assert given(tool, {"jobs": [{"other": "1"}]}) == {"jobs": [{"other": "1"}]}
    assert given(tool, {"jobs": [{"dryrun": True}]}) == {"jobs": [{"dry_run": True}]}
    assert "jobs[0].dry_run: expected a boolean" in refusal(tool, {"jobs": [{"dryRun": "yes"}]})
    welcoming = tool_for(obj(job=obj(dry_run=BOOLEAN) | {"additionalProperties": True}))
    assert given(welcoming, {"job": {"dryrun": 1}}) == {"job": {"dryrun": 1}}


def test_a_key_is_repaired_to_the_spelling_of_its_own_object():
    tool = tool_for(obj(a=obj(user_id=STRING), b=obj(userId=STRING)))
    sent = {"a": {"userId": "1"}, "b": {"user_id": "2"}}
    assert given(tool, sent) == {"a": {"user_id": "1"}, "b": {"userId": "2"}}


def test_any_text_can_be_a_key():
    keys = ['a"b', "c\\d", "e\nf", "", "$ref", "properties", "nullable", "required", "items"]
    tool = tool_for({"properties": dict.fromkeys(keys, INTEGER)})
    assert given(tool, dict.fromkeys(keys, "1")) == dict.fromkeys(keys, 1)


def test_null_is_dropped_only_where_it_is_not_a_value():
    tool = tool_for(obj(["c"], a=STRING, b={"type": ["string", "null"]}, c=STRING))
    assert given(tool, {"a": None, "b": None, "c": ""}) == {"b": None, "c": ""}
    assert refusal(tool, {"c": None}) == "- c: expected a string, got null"


TREE = {"$ref": "#/properties/x"}
EITHER = obj(a=INTEGER, b=INTEGER) | {"anyOf": [{"required": ["a"]}, {"required": ["b"]}]}
IF = obj(kind=STRING, size={}) | {
    "if": {"properties": {"kind": {"const": "box"}}, "required": ["kind"]},
    "then": obj(["size"], size=INTEGER),
}


@pytest.mark.parametrize(
    ("schema", "sent", "meant"),
    [
        ({"type": ["integer", "string"]}, "1", "1"),
        ({"type": ["integer", "boolean"]}, "1", 1),
        ({"allOf": [obj(a=INTEGER), obj(b=BOOLEAN)]}, {"A": "1", "b": "true"}, {"a": 1, "b": True}),
        ({"oneOf": [{"const": "on", "title": "On"}, {"const": "off"}]}, "OFF", "off"),
        ({"prefixItems": [INTEGER], "items": BOOLEAN, "type": "array"}, ["1", "true"], [1, True]),
        (obj(n=INTEGER, next=TREE), {"next": '{"next": {"n": "1"}}'}, {"next": {"next": {"n": 1}}}),
        (EITHER, {"b": "2"}, {"b": 2}),
        (IF, {"kind": "box", "size": "2"}, {"kind": "box", "size": 2}),
        (IF, {"kind": "bag", "size": "2"}, {"kind": "bag", "size": "2"}),
        (NUMBER | {"multipleOf": 0.01}, "19.99", 19.99),
        (STRING | {"pattern": r"^\p{Nd}+$"}, 12, "12"),
        (STRING | {"format": "date-time"}, "2025-01-31T09:00:00", "2025-01-31T09:00:00"),
        (STRING | {"format": "hostname"}, "not one", "not one"),
        ({"anyOf": [obj(["a"], a=INTEGER), NULL]}, "null", None),
    ],
)
def test_repair_follows_every_kind_of_schema(schema, sent, meant):
    tool = tool_for(obj(x=schema, n=INTEGER))
    assert repr(given(tool, {"x": sent})) == repr({"x": meant})
    assert repr(given(tool, {"x": sent, "n": "1"})) == repr({"x": meant, "n": 1})


@pytest.mark.parametrize(
    ("schema", "sent", "message"),
    [
        (STRING | {"format": "date"}, "Friday", "x: expected a date as YYYY-MM-DD"),
        (STRING | {"format": "email"}, "ann", 'x: expected an email address, got "ann"'),
        ({"type": "array", "uniqueItems": True}, [1, 1], "an array (with no item twice)"),
        ({"type": "array", "items": INTEGER, "uniqueItems": True}, [1, "1"], "no item twice"),
        ({"type": "array", "contains": {"const": 1}}, [2], 'that fits {"contains":{"const":1}}'),
        ({"type": "array", "prefixItems": [{}], "items": False}, [1, 2], "x[1]: expected no value"),
        ({"minimum": 3}, 2, "x: expected a finite number (at least 3), got 2"),
        ({"maxLength": 1}, "12", 'x: expected a string (of length at most 1), got "12"'),
        ({"type": ["integer", "string"], "minimum": 1}, 0, "an integer (at least 1), got 0"),
        ({"not": {"const": 3}}, 3, 'x: expected a value that does not fit {"const":3}, got 3'),
        ({"oneOf": [INTEGER, NUMBER]}, 3, "x: expected a value that fits only one of"),
        ({"oneOf": [{"const": "open"}, {"const": "shut"}]}, "opne", 'did you mean "open"'),
        ({"type": "object", "propertyNames": {"maxLength": 1}}, {"ab": 1}, "with keys that fit"),
        (EITHER, {}, "(a: missing, expected an integer; or b: missing, expected an integer)"),
        (EITHER, {"a": "z"}, 'x.a: expected an integer, got "z"'),
        (IF, {"kind": "box"}, "x.size: missing, expected an integer"),
        (obj(a={}, b=STRING) | {"dependentRequired": {"a": ["b"]}}, {"a": 1}, "x.b: missing"),
        ({"allOf": [obj(abc={})], "unevaluatedProperties": False}, {"abd": 1}, 'mean "abc"'),
        (EITHER | {"unevaluatedProperties": False}, {"a": 1, "c": 1}, "only the keys that the"),
    ],
)
def test_every_kind_of_rule_has_words(schema, sent, message):
    assert message in refusal(tool_for(obj(x=schema)), {"x": sent})


def test_a_fault_deep_in_a_recursive_union_is_found_without_trying_every_path():
    members = [obj([key], next=TREE, a={}, b={}) for key in "ab"]
    value = 3
    for _ in range(40):
        value = {"next": value, "a": 1, "b": 1}
    assert "got 3" in refusal(tool_for(obj(x={"anyOf": members})), {"x": value})


KEYS = st.sampled_from(["a", "b", "c"])
LEAVES = st.sampled_from([None, True, 0, 1, 2.5, "", "1", "true", "x", "[1]"])
VALUES = st.recursive(
    LEAVES, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner), max_leaves=4
)
TYPES = st.sampled_from(["string", "integer", "number", "boolean", "null", "array", "object"])


def schemas_around(inner):
    several = st.lists(inner, min_size=1, max_size=3)
    keywords = {
        "type": TYPES,
        "properties": st.dictionaries(KEYS, inner),
        "required": st.lists(KEYS, unique=True, max_size=2),
        "dependentSchemas": st.dictionaries(KEYS, inner, max_size=1),
        "patternProperties": st.dictionaries(KEYS, inner, max_size=1),
        **dict.fromkeys(["anyOf", "oneOf", "allOf", "prefixItems"], several),
        **dict.fromkeys(["items", "additionalProperties", "unevaluatedProperties", "not"], inner),
        **dict.fromkeys(["if", "then", "else", "contains"], inner),
    }
    chosen = st.lists(st.sampled_from(list(keywords)), min_size=1, max_size=3, unique=True)
    return chosen.flatmap(lambda names: st.fixed_dictionaries({n: keywords[n] for n in names}))


SCHEMAS = st.recursive(
    st.sampled_from([True, False, {"minimum": 1}, {"maxLength": 1}, {"enum": [1, "x", None]}])
    | st.builds(dict, type=TYPES),
    schemas_around,
    max_leaves=8,
)


@for_all(SCHEMAS, st.lists(VALUES, min_size=5, max_size=5))
def test_a_valid_value_arrives_unchanged_and_no_invalid_one_arrives(schema, values):
    tool = tool_for(obj(["x"], x=schema, n=INTEGER))
    is_valid = Draft202012Validator(schema).is_valid
    for value in values:
        try:
            arrived = tool.invoke({"x": value, "n": "1"})["x"]  # the quotes force a careful reading
        except ArgumentError:
            assert not is_valid(value)
        else:
            assert is_valid(arrived)
            assert arrived == value or not is_valid(value)


@pytest.mark.parametrize(
    ("format", "sent", "meant"),
    [
        ("date-time", "2025-01-31 10:00", "2025-01-31T10:00:00"),
        ("date-time", "2025-01-31", "2025-01-31T00:00:00"),
        ("date-time", "2025-01-31T10:00:00+0200", "2025-01-31T10:00:00+02:00"),
        ("date-time", "2025-01-31T10:00:00.123456789+00:00", None),
        ("date", " 2025-01-31", "2025-01-31"),
        ("time", "10:00", "10:00:00"),
        ("duration", "PT1H5S", "PT3605S"),
        ("duration", "P1M", None),
        ("uuid", "123E4567E89B12D3A456426614174000", "123e4567-e89b-12d3-a456-426614174000"),
    ],
)
def test_a_format_takes_the_spellings_that_its_type_does(format, sent, meant):
    schema = obj(x={"anyOf": [STRING | {"format": format}, NULL]}, n=INTEGER)
    for n in (1, "1"):
        assert given(tool_for(schema), {"x": sent, "n": n}) == {"x": meant or sent, "n": 1}
    strict = tool_for(schema, serializer_options=SerializerOptions(strict=True))
    assert ToolRegistry([strict]).call("tool", {"x": sent}).is_error == bool(meant)


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("sent", ["PT1.5S", "-PT1S", "P1Y2D", "P1W2D", "1h"])
def test_a_refused_duration_is_told_the_rules_of_the_format(sent, strict):
    schema = obj(["x"], x=STRING | {"format": "duration"})
    tool = tool_for(schema, serializer_options=SerializerOptions(strict=strict))
    message = refusal(tool, {"x": sent})
    assert "whole numbers with no sign" in message
    *examples, got = message.split('"')[1::2]
    assert got == sent and len(examples) == 2
    for example in examples:
        assert given(tool, {"x": example}) == {"x": example}


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(
    ("schema", "sent", "words"),
    [
        (INTEGER, "9007199254740993.0", "expected an integer"),
        (INTEGER, "7.0000000000000000001", "expected an integer"),
        ({"anyOf": [NUMBER, STRING]}, "12345678901234567.89", "as a string"),
        ({"type": ["number", "string", "null"]}, "0.12345678901234567891", "as a string"),
        ({"type": "array", "items": {"oneOf": [NUMBER, STRING]}}, "[1.0000000000000000001]", "[0]"),
        ({"anyOf": [NUMBER, STRING]}, "0.30000000000000004", None),
        ({"anyOf": [NUMBER, {"const": "auto"}]}, "0.12345678901234567891", None),
        (NUMBER, "3.14159265358979323846", None),
    ],
)
def test_a_number_is_not_rounded_where_every_digit_counts(schema, sent, words, strict):
    tool = tool_for(obj(x=schema), serializer_options=SerializerOptions(strict=strict))
    result = ToolRegistry([tool]).call("tool", f'{{"x": {sent}}}')
    if words is None:
        assert result.value == {"x": float(sent)}
    else:
        assert result.status == "invalid_arguments" and words in result.text
