"""A tool made from a schema has all that any tool has."""

import asyncio
import functools
import pickle
from functools import partial
from typing import Annotated

import pytest

from aitools import (
    AIFunction,
    DefinitionError,
    FromContext,
    SchemaOptions,
    SerializerOptions,
    ToolCall,
    ToolRegistry,
)
from aitools.providers import openai_chat
from tests.from_schema.helpers import BOOLEAN, INTEGER, STRING, echo, given, obj, refusal, tool_for
from tests.support import output_of

ISSUE = obj(["repo", "title"], repo=STRING, title=STRING, draft=BOOLEAN, meta=obj(rank=INTEGER))


def test_other_parameters_are_injected_and_never_the_models():
    async def handler(arguments, user: Annotated[str, FromContext("user")], call: ToolCall):
        return [arguments, user, call.name]

    tool = AIFunction.from_schema("tool", None, obj(user=STRING), handler)
    result = asyncio.run(tool.ainvoke({"user": "bob"}, context={"user": "ann"}))
    assert result == [{"user": "bob"}, "ann", "tool"]
    with pytest.raises(DefinitionError, match="must be injected"):
        AIFunction.from_schema("tool", None, {}, lambda arguments, other: 1)
    with pytest.raises(DefinitionError, match="cannot be a tool"):
        AIFunction.from_schema("tool", None, {}, AIFunction(echo))


def test_a_schema_from_a_function_is_built_once_and_only_when_needed():
    built = []

    def build(name, schema):
        built.append(name)
        return schema

    tool = tool_for(partial(build, "in", ISSUE), return_json_schema=partial(build, "out", STRING))
    registry = ToolRegistry([tool], timeout=60, serializer_options=SerializerOptions(strict=True))
    registry = registry.prefixed("a_").filter(lambda tool: tool.description)
    assert not built
    assert registry.call("a_tool", {"repo": "r", "title": "t"}).status == "ok"
    assert openai_chat.tools(registry) and tool.json_schema and built == ["in"]
    assert tool.return_json_schema == tool.return_json_schema == STRING and built == ["in", "out"]


def test_a_bad_schema_from_a_function_is_refused_each_time_that_it_is_needed():
    tool = tool_for(lambda: obj(x={"type": "text"}))
    for use in (lambda: tool.json_schema, lambda: tool.invoke({})):
        with pytest.raises(DefinitionError, match="not valid"):
            use()


def test_the_schema_of_a_result_is_normalised_or_else_left_out(caplog):
    tool = tool_for({}, return_json_schema={"items": [STRING]})
    assert tool.return_json_schema == {"prefixItems": [STRING]}
    assert tool_for({}, return_json_schema={"$ref": "other.json"}).return_json_schema is None
    assert "result of tool is left out" in caplog.text


def test_schema_options_apply():
    options = SchemaOptions(include_schema_keyword=True, closed_objects=False)
    registry = ToolRegistry([tool_for(obj(a=INTEGER))], schema_options=options)
    assert registry["tool"].json_schema.keys() == {"$schema", "type", "properties", "required"}
    assert registry.call("tool", {"a": 1, "b": 2}).value == {"a": 1}


def test_strict_mode_sends_null_for_what_is_left_out():
    tool = tool_for(ISSUE)
    [definition] = openai_chat.tools([tool], strict=True)
    assert definition["function"]["strict"] is True
    assert definition["function"]["parameters"]["required"] == list(ISSUE["properties"])
    sent = {"repo": "r", "title": "t", "draft": None, "meta": {"rank": None}}
    assert given(tool, sent) == {"repo": "r", "title": "t", "meta": {}}


@pytest.mark.parametrize(
    "tool",
    [
        tool_for(obj(a=STRING | {"nullable": True})),
        tool_for(obj(["x"], x=obj(a={"type": ["string", "null"], "default": None}))),
        tool_for(obj(a={"enum": ["a", None]})),
        tool_for(obj(["x"], x={"anyOf": [obj(a=STRING), obj(b=STRING)]})),
        tool_for(obj(a=STRING), serializer_options=SerializerOptions(strict=True)),
    ],
)
def test_strict_mode_is_off_where_null_would_reach_the_handler_or_be_refused(tool):
    assert not openai_chat.tools([tool], strict=True)[0]["function"].get("strict")


def test_examples_must_be_right_without_repair():
    assert tool_for(obj(a=INTEGER), examples=[{"a": 1}]).examples == [{"a": 1}]
    with pytest.raises(DefinitionError, match=r"examples\[0\]"):
        tool_for(obj(a=INTEGER), examples=[{"a": "1"}])


def test_a_held_call_shows_what_the_handler_will_get_and_resumes():
    seen = []

    def is_final(arguments):
        seen.append(dict(arguments))
        return not arguments.get("draft")

    registry = ToolRegistry([tool_for(ISSUE, requires_approval=is_final)])
    sent = (
        '{"arguments": {"Repo": "r", "title": 7, "draft": null, "meta": "{\\"rank\\": \\"2\\"}"}}'
    )
    meant = {"repo": "r", "title": "7", "meta": {"rank": 2}}
    [held] = registry.dispatch([ToolCall("1", "tool", sent)])
    assert held.held_call.arguments == meant and seen == [meant]
    stored = held.held_call.to_json()
    [done] = registry.dispatch([ToolCall.from_json(stored)], approve=lambda call: True)
    assert done.value == meant
    changed = ToolCall.from_json(stored)
    changed.arguments["repo"] = "other"
    assert registry.dispatch([changed], approve=lambda call: True)[0].status == "invalid_arguments"


def test_partial_fixes_an_argument_and_hides_it():
    tool = tool_for(ISSUE, examples=[{"repo": "x", "title": "t"}], read_only=True)
    ours = ToolRegistry([partial(tool, repo="ours")])["tool"]
    assert "repo" not in str(openai_chat.tools([ours]))
    assert (ours.description, ours.read_only, ours.examples) == ("Does it.", True, [{"title": "t"}])
    assert given(ours, {"Title": 1}) == ours({"title": "1"}) == {"title": "1", "repo": "ours"}
    assert "repo" not in refusal(ours, {"z": 1})
    assert "repo: unknown key" in refusal(ours, {"title": "t", "repo": "theirs"})
    assert given(tool, {"repo": "theirs", "title": "t"})["repo"] == "theirs"
    again = AIFunction(partial(ours, draft=True, repo="new"), name="draft")
    assert given(again, {"title": "t"}) == {"title": "t", "repo": "new", "draft": True}


@pytest.mark.parametrize("key", ["repo", "Repo"])
def test_a_fixed_argument_cannot_come_in_as_another_key(key):
    tool = AIFunction(partial(tool_for(ISSUE | {"additionalProperties": True}), repo="ours"))
    assert f"{key}: unknown key" in refusal(tool, {"title": "t", key: "theirs"})
    lenient = AIFunction(tool, serializer_options=SerializerOptions(unknown_keys="ignore"))
    assert given(lenient, {"title": "t", key: "theirs"}) == {"title": "t", "repo": "ours"}


def test_a_rule_that_depends_on_a_fixed_argument_still_holds():
    rule = {"if": obj(["kind"], kind={"const": "box"}), "then": {"required": ["size"]}}
    tool = tool_for(obj(kind=STRING, size=INTEGER) | rule)
    box, bag = [AIFunction(partial(tool, kind=kind)) for kind in ("box", "bag")]
    assert "kind" not in str(box.json_schema)
    assert "size: missing" in refusal(box, {})
    assert given(box, {"size": "1"}) == {"size": 1, "kind": "box"}
    assert given(bag, {}) == {"kind": "bag"}


def test_a_partial_keeps_approval_injection_and_the_async_variant():
    def handler(arguments, call: ToolCall):
        return ["sync", arguments]

    async def variant(arguments, call: ToolCall):
        return ["async", arguments]

    tool = AIFunction.from_schema(
        "tool", "", ISSUE, handler, async_variant=variant, requires_approval=True
    )
    registry = ToolRegistry([partial(tool, repo="ours")])
    held = registry.call("tool", {"title": "t"}).held_call
    assert held.arguments == {"title": "t"}
    yes = {"approve": lambda call: True}
    whole = {"title": "t", "repo": "ours"}
    assert registry.dispatch([held], **yes)[0].value == ["sync", whole]
    assert asyncio.run(registry.adispatch([held], **yes))[0].value == ["async", whole]


def test_a_predicate_for_approval_sees_the_fixed_arguments():
    tool = tool_for(ISSUE, requires_approval=lambda arguments: arguments.get("repo") == "live")
    for repo, status in (("live", "needs_approval"), ("test", "ok")):
        assert (
            ToolRegistry([partial(tool, repo=repo)]).call("tool", {"title": "t"}).status == status
        )


@pytest.mark.parametrize(
    ("wrap", "reason"),
    [
        (lambda tool: partial(tool, rep="x"), 'did you mean "repo"'),
        (lambda tool: partial(tool, draft="yes"), "draft: expected a boolean"),
        (lambda tool: partial(tool, {}), "by keyword"),
        (lambda tool: functools.wraps(tool)(lambda arguments: 1), "middleware"),
    ],
)
def test_a_wrapper_that_cannot_work_is_refused(wrap, reason):
    with pytest.raises(DefinitionError, match=reason):
        AIFunction(wrap(tool_for(ISSUE)))


def test_it_can_be_pickled():
    tool = AIFunction(partial(tool_for(lambda: ISSUE), repo="ours"))
    tool.invoke({"title": 1})
    copy = pickle.loads(pickle.dumps(tool))
    assert copy.json_schema == tool.json_schema
    assert given(copy, {"title": 1}) == {"title": "1", "repo": "ours"}


def test_the_validator_is_imported_on_use_and_named_when_missing():
    printed = output_of("""
        import sys, aitools
        print("jsonschema_rs" in sys.modules)
        sys.modules["jsonschema_rs"] = None
        try:
            aitools.AIFunction.from_schema("tool", "", {}, print)
        except ImportError as error:
            print(error)
    """)
    assert printed.startswith("False") and "pip install 'jsonschema-rs'" in printed


def test_calling_it_with_python_keywords_names_invoke():
    tool = tool_for(ISSUE)
    with pytest.raises(TypeError, match=r"in a dict to invoke\(\)"):
        tool(repo="ours", title="Hello")
    assert tool({"repo": "ours"}) == echo({"repo": "ours"})
