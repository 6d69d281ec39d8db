import json
from dataclasses import dataclass, field
from typing import Annotated, Any, NotRequired, TypedDict

import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from msgspec import Meta

from aitools import (
    AIFunction,
    AIFunctionDeclaration,
    Alias,
    DefinitionError,
    SerializerOptions,
    ToolRegistry,
)
from aitools.providers import (
    _listing,
    anthropic_messages,
    bedrock_converse,
    gemini,
    openai_chat,
    openai_responses,
)
from tests.generated import encoded, signatures
from tests.support import NO_DEFAULT, tool_of

PROVIDERS = [openai_chat, openai_responses, anthropic_messages, gemini, bedrock_converse]


def listed(module, tools, strict=True):
    """Each tool's schema and whether it is strict."""
    found = module.tools(tools, strict=strict)
    if module is gemini:
        return [
            (item["parameters_json_schema"], None) for item in found[0]["function_declarations"]
        ]
    if module is bedrock_converse:
        return [
            (item["toolSpec"]["inputSchema"]["json"], item["toolSpec"].get("strict", False))
            for item in found["tools"]
        ]
    found = [item.get("function", item) for item in found]
    return [
        (item.get("parameters") or item["input_schema"], item.get("strict", False))
        for item in found
    ]


def one(module, annotation, default=NO_DEFAULT, **options):
    tool = tool_of({"x": (annotation, default)}, **options)[0]
    [(schema, is_strict)] = listed(module, [tool])
    assert is_strict is not False or schema == listed(module, [tool], False)[0][0]
    return schema["properties"]["x"], is_strict


def many(count, function=lambda: 1):
    return [AIFunction(function, name=f"t{n}") for n in range(count)]


@pytest.mark.parametrize("module", PROVIDERS)
@pytest.mark.parametrize("strict", [False, True])
def test_the_caller_may_change_what_it_gets(module, strict):
    tools = [tool_of({"x": (int, 1)})[0]]
    before = json.dumps(module.tools(tools, strict))
    listed(module, tools, strict)[0][0]["properties"]["x"].clear()
    assert json.dumps(module.tools(iter(tools), strict)) == before
    assert '"description": ""' not in before


@pytest.mark.parametrize(
    ("module", "tools", "remedy"),
    [
        (openai_chat, [AIFunction(len, name="a.b")], "name="),
        (openai_chat, many(129), "filter"),
        (anthropic_messages, many(1) * 2, "prefixed"),
        (anthropic_messages, [tool_of({"x": (Annotated[int, Alias("$top")], 1)})[0]], "Alias"),
        (gemini, [AIFunction(len, name="1st")], "name="),
        (bedrock_converse, [AIFunction(len, name="x" * 65)], "name="),
        (bedrock_converse, [], "toolConfig"),
    ],
)
def test_what_the_provider_would_reject_raises_with_the_remedy(module, tools, remedy):
    with pytest.raises(DefinitionError, match=remedy):
        module.tools(tools)


def test_responses_has_no_cap_on_tools():
    assert len(openai_responses.tools(many(129))) == 129


def test_optional_stays_optional_and_lost_constraints_are_described():
    days = Annotated[int, Meta(ge=1, description="Days.")]
    assert one(openai_chat, days, 3) == (
        {
            "anyOf": [{"type": "integer", "minimum": 1}, {"type": "null"}],
            "description": "Days. (default: 3)",
        },
        True,
    )
    assert one(anthropic_messages, days, 3) == (
        {"type": "integer", "description": "Days. (minimum: 1)", "default": 3},
        True,
    )
    assert "pattern" not in one(openai_chat, Annotated[str, Meta(pattern="(?=a)")])[0]
    assert one(gemini, Annotated[int, Meta(gt=1)])[0]["description"] == "exclusiveMinimum: 1"


@dataclass
class Tree:
    children: list["Tree"] = field(default_factory=list)


class Patch(TypedDict):
    note: NotRequired[str | None]


@pytest.mark.parametrize(
    ("annotation", "openai", "anthropic"),
    [
        (dict[str, int], False, False),
        (list[Any], False, False),
        (tuple[int, str], False, False),
        (tuple[int, int], True, True),
        (Tree, True, False),
        (Patch, False, True),
        (list[list[list[list[list[list[list[list[list[list[int]]]]]]]]]], False, True),
    ],
)
def test_what_a_subset_cannot_express_is_sent_non_strict(annotation, openai, anthropic):
    assert (one(openai_chat, annotation)[1], one(anthropic_messages, annotation)[1]) == (
        openai,
        anthropic,
    )


def test_null_is_offered_only_to_a_tool_that_reads_it_as_absence():
    assert not one(openai_chat, int, 1, serializer_options=SerializerOptions(strict=True))[1]
    assert not listed(openai_chat, [tool_of({"x": (int, 1)})[0].as_declaration()])[0][1]


@pytest.mark.parametrize("module", [anthropic_messages, bedrock_converse])
def test_tools_past_the_strict_budget_are_sent_non_strict(module):
    assert [strict for _, strict in listed(module, many(22))] == [True] * 20 + [False] * 2
    wide = many(3, tool_of({f"p{n}": (int, 0) for n in range(10)})[0])
    assert [strict for _, strict in listed(module, [*wide, AIFunction(lambda: 1)])] == [
        True,
        True,
        False,
        True,
    ]


def test_a_foreign_schema_is_made_portable():
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "properties": {
            "a": {"$ref": "#/$defs/A"},
            "b": {"type": ["string", "null"]},
            "c": {"const": 1},
        },
        "required": ["a", "b", "c"],
        "$defs": {"A": {"type": "array"}},
    }
    [(normal, _)] = listed(
        openai_chat, [AIFunctionDeclaration("f", "", schema | {"anyOf": [{}]})], False
    )
    assert normal.keys() == {"type", "properties", "required", "description"}
    assert normal["properties"]["a"] == {"type": "array", "items": {}}
    schema["$defs"]["A"]["items"] = {"oneOf": [{"type": "integer"}, {"type": "string"}]}
    [(strict, is_strict)] = listed(openai_chat, [AIFunctionDeclaration("f", "", schema)])
    assert is_strict
    check_rules(strict, openai_chat)


@pytest.mark.parametrize("module", [openai_chat, anthropic_messages])
@pytest.mark.parametrize(
    "inner",
    [
        None,
        False,
        {"type": "object", "properties": {}},
        {"type": "object", "properties": {"a": {"type": "null"}}, "required": ["a", "b"]},
        {"type": "array", "items": [{"type": "null"}]},
        {"type": "number", "minimum": 0, "exclusiveMinimum": True},
        {"type": "string", "required": True},
    ],
)
def test_a_foreign_schema_that_strict_mode_would_change_is_sent_non_strict(module, inner):
    schema = (
        {"type": "object"} if inner is None else {"properties": {"x": inner}, "required": ["x"]}
    )
    assert listed(module, [AIFunctionDeclaration("f", "", schema)])[0][1] is False


SHARED = {
    "type",
    "properties",
    "required",
    "additionalProperties",
    "items",
    "enum",
    "anyOf",
    "description",
    "format",
}
ALLOWED = {
    openai_chat: SHARED
    | {
        "minimum",
        "maximum",
        "exclusiveMinimum",
        "exclusiveMaximum",
        "pattern",
        "minItems",
        "maxItems",
    },
    anthropic_messages: SHARED | {"default", "pattern", "minItems"},
    gemini: SHARED | {"prefixItems", "minimum", "maximum", "minItems", "maxItems"},
}
ALLOWED |= {openai_responses: ALLOWED[openai_chat], bedrock_converse: ALLOWED[anthropic_messages]}


def check_rules(node, module):
    """The providers' published rules, stated apart from the code under test."""
    assert node.keys() <= ALLOWED[module]
    assert node.get("format", "date") in ("date", "time", "date-time", "uuid")
    if module is not gemini:
        assert ("type" in node) != ("anyOf" in node)
        assert node.get("type") != "array" or node["items"]
        assert node.get("type") != "object" or node["additionalProperties"] is False
    if module in (openai_chat, openai_responses) and "properties" in node:
        assert node["required"] == list(node["properties"])
    if module in (anthropic_messages, bedrock_converse):
        assert node.get("minItems", 0) <= 1
    inside = [
        *node.get("properties", {}).values(),
        *node.get("anyOf", ()),
        *node.get("prefixItems", ()),
    ]
    for child in (*inside, node.get("items"), node.get("additionalProperties")):
        if isinstance(child, dict):
            check_rules(child, module)


FORMATTED = {
    "date": "2025-01-02",
    "time": "10:00:00Z",
    "date-time": "2025-01-02T10:00:00Z",
    "uuid": "0" * 8 + "-0000" * 3 + "-" + "0" * 12,
}


def instances(node):
    """Values that a strict schema allows, within the constraints that generated tools have."""
    said = json.dumps(node).replace("\\", "")
    if "anyOf" in node:
        return st.one_of([instances(member) for member in node["anyOf"]])
    if "enum" in node:
        return st.sampled_from(node["enum"])
    if node["type"] == "object":
        inside = {key: instances(item) for key, item in node["properties"].items()}
        required = {key: inside.pop(key) for key in node.get("required", ())}
        return st.fixed_dictionaries(required, optional=inside)
    if node["type"] == "array":
        size = 2 if "maxItems" in node or "maxItems" in node.get("description", "") else None
        return st.lists(instances(node["items"]), min_size=size or 0, max_size=size or 2)
    if node["type"] == "string" and "pattern" in node:
        return st.from_regex(node["pattern"], fullmatch=True)
    if "format" in node:
        return st.just(FORMATTED[node["format"]])
    return {
        "string": st.text(max_size=3),
        "integer": st.integers(0, 8) if "inimum" in said else st.integers(),
        "number": st.floats(allow_nan=False, allow_infinity=False),
        "boolean": st.booleans(),
        "null": st.none(),
    }[node["type"]]


@given(signatures(), st.sampled_from(PROVIDERS), st.data())
def test_a_strict_schema_obeys_the_rules_and_what_it_allows_is_accepted(signature, module, data):
    tool, runs = tool_of(signature[0])
    [(schema, is_strict)] = listed(module, [tool])
    Draft202012Validator.check_schema(schema)
    if is_strict is not False:
        check_rules(schema, module)
    sent = data.draw(instances(schema)) if is_strict else json.loads(encoded(signature[1]))
    Draft202012Validator(schema if is_strict else tool.json_schema).validate(sent)
    tool.invoke(json.dumps(sent))
    assert len(runs) == 1


def test_other_ways_to_write_a_union_or_a_reference():
    properties = {
        "a": {"type": ["string", "null"], "enum": ["x", None]},
        "b": {"allOf": [{"type": "integer"}], "description": "B."},
        "c": {"type": "integer", "nullable": True},
    }
    [(schema, is_strict)] = listed(
        openai_chat,
        [AIFunctionDeclaration("f", "", {"properties": properties, "required": list("abc")})],
    )
    assert is_strict
    check_rules(schema, openai_chat)
    Draft202012Validator(schema).validate({"a": None, "b": 1, "c": None})
    recursive = one(openai_chat, Annotated[Tree, "A tree."])[0]
    assert recursive == {"anyOf": [{"$ref": "#/$defs/Tree"}], "description": "A tree."}


@pytest.mark.parametrize("module", PROVIDERS)
@pytest.mark.parametrize("strict", [False, True])
def test_filtering_and_renaming_work_out_no_schema_again(module, strict, monkeypatch):
    def find(query: str, tags: dict[str, int]): ...

    def fetch(page: int = 1): ...

    registry = ToolRegistry([find, fetch])
    before = listed(module, registry, strict)
    for name in ("portable", "in_subset", "measure"):
        monkeypatch.delattr(_listing, name)
    monkeypatch.delattr(AIFunction, "json_schema")
    assert listed(module, registry.filter(bool).prefixed("crm_"), strict) == before


@pytest.mark.parametrize(("default", "is_strict"), [(None, True), ("dry", False)])
def test_null_stands_for_a_key_left_out_only_if_the_tool_gets_the_same(default, is_strict):
    tool, _ = tool_of({"tone": (str | None, default)})
    assert bool(listed(openai_chat, [tool])[0][1]) is is_strict


def test_a_declared_nullable_key_is_not_made_required():
    nullable = {"type": ["string", "null"], "default": None}
    patch = AIFunctionDeclaration("patch", "", {"type": "object", "properties": {"a": nullable}})
    [(schema, is_strict)] = listed(openai_chat, [patch])
    assert not is_strict and "required" not in schema


def test_a_field_whose_validator_would_get_the_null_is_not_strict():
    class Query(pydantic.BaseModel):
        sort: Annotated[str, pydantic.BeforeValidator(str.lower)] = "name"

    def find(query: Query): ...

    [definition] = openai_chat.tools(ToolRegistry([find]), strict=True)
    assert not definition["function"].get("strict")
