import pickle
from dataclasses import dataclass
from datetime import date
from functools import partial
from typing import Annotated

import pytest

from aitools import (
    AIFunction,
    AIFunctionDeclaration,
    Alias,
    ArgumentError,
    DefinitionError,
    FromContext,
    ParameterBinding,
    SerializerOptions,
    ToolRegistry,
    ai_function,
)
from aitools.providers import (
    anthropic_messages,
    bedrock_converse,
    gemini,
    openai_chat,
    openai_responses,
)

MARK = {"type": "ephemeral"}


def book(port: str, day: date, nights: Annotated[int, Alias("stay")] = 1):
    """Book a berth."""
    raise AssertionError("checking an example must not run the tool")


EXAMPLE = {"port": "Tromsø", "day": "2025-01-02"}
BOOK = AIFunction(book, examples=[{"port": "Tromsø", "day": date(2025, 1, 2)}])
DESCRIBED = 'Book a berth.\n\nExample arguments:\n{"port":"Tromsø","day":"2025-01-02"}'


@pytest.mark.parametrize("strict", [False, True])
def test_anthropic_gets_examples_in_its_own_field(strict):
    [definition] = anthropic_messages.tools([BOOK], strict)
    assert (definition["description"], definition["input_examples"]) == ("Book a berth.", [EXAMPLE])


def test_other_providers_get_examples_in_the_description():
    headings = [
        openai_chat.tools([BOOK])[0]["function"],
        openai_responses.tools([BOOK])[0],
        gemini.tools([BOOK], strict=True)[0]["function_declarations"][0],
        bedrock_converse.tools([BOOK], strict=True)["tools"][0]["toolSpec"],
    ]
    assert [heading["description"] for heading in headings] == [DESCRIBED] * 4
    assert AIFunction(BOOK, description="").description_with_examples.startswith("Example")


def test_where_every_key_is_required_the_model_is_told_what_to_send_for_those_left_out():
    [strict] = openai_responses.tools([BOOK], strict=True)
    assert strict["description"].startswith(DESCRIBED + "\nSend null")
    nothing_optional = AIFunction(partial(BOOK, nights=2))
    assert openai_responses.tools([nothing_optional], strict=True)[0]["description"] == DESCRIBED


@pytest.mark.parametrize(
    ("examples", "message"),
    [
        ([EXAMPLE, {"port": "Oslo"}], r"(?s)examples\[1\].*day: missing"),
        ([EXAMPLE | {"stay": "2"}], "stay"),
        ([EXAMPLE | {"nights": 2}], "nights"),
        ([{"arguments": EXAMPLE}], "port"),
        (EXAMPLE, "list of dicts"),
        ([EXAMPLE | {"port": object()}], "only JSON"),
    ],
)
def test_an_example_must_be_right_without_repair(examples, message):
    lenient = SerializerOptions(unknown_keys="ignore")
    with pytest.raises(DefinitionError, match=message):
        AIFunction(book, examples=examples, serializer_options=lenient)


def test_an_example_cannot_set_an_injected_parameter():
    def whoami(user: Annotated[str, FromContext("user")]): ...

    assert AIFunction(whoami, examples=[{}]).examples == [{}]
    with pytest.raises(DefinitionError, match="user"):
        AIFunction(whoami, examples=[{"user": "bob"}])


def moor(at: "Berth"): ...


EARLY_AND_WRONG = AIFunction(moor, examples=[{"at": {"number": "one"}}])
EARLY = AIFunction(moor, examples=[{"at": {"number": 1}}])


@dataclass
class Berth:
    number: int


def test_the_check_waits_for_a_class_further_down():
    assert anthropic_messages.tools([EARLY])[0]["input_examples"] == [{"at": {"number": 1}}]
    for module in (anthropic_messages, openai_chat):
        with pytest.raises(DefinitionError, match="number"):
            module.tools([EARLY_AND_WRONG])


def test_a_parameter_that_becomes_hidden_leaves_the_examples():
    def hide_port(parameter):
        if parameter.name == "port":
            return ParameterBinding(lambda parameter, arguments: "Oslo", exclude_from_schema=True)
        return None

    hooked = ToolRegistry([BOOK], configure_parameter_binding=hide_port)["book"]
    for tool in (AIFunction(partial(BOOK, "Oslo")), AIFunction(partial(BOOK, port="Oslo")), hooked):
        assert tool.examples == [{"day": "2025-01-02"}]
    assert BOOK.examples == [EXAMPLE]


def test_methods_have_examples():
    class Harbour:
        @ai_function(examples=[{"n": 1}])
        def first(self, n: int): ...

        @ai_function(examples=[{"n": 2}])
        def second(this, n: int): ...

    tools = ToolRegistry().add_object(Harbour())
    assert [tool.examples for tool in tools] == [[{"n": 1}], [{"n": 2}]]


def test_a_declared_tool_checks_examples_with_its_converter():
    def convert(arguments):
        if "n" not in arguments:
            raise ArgumentError("n is missing")
        return arguments

    declared = AIFunctionDeclaration("f", "", {"type": "object"})
    make = partial(AIFunction.from_declaration, declared, lambda arguments: 1, convert=convert)
    assert make(examples=[{"n": 1}]).examples == [{"n": 1}]
    with pytest.raises(DefinitionError, match="n is missing"):
        make(examples=[{}])


def test_copies_keep_both_options_and_share_nothing_with_the_caller():
    options = {"mcp": {"icons": [{"src": "a"}]}}
    tool = AIFunction(BOOK, provider_options=options)
    options["mcp"]["icons"].clear()
    tool.options_for("mcp")["icons"].clear()
    tool.examples[0].clear()
    [renamed] = ToolRegistry([tool]).prefixed("crm_")
    for copy in (tool, renamed, tool.as_declaration(), pickle.loads(pickle.dumps(tool))):
        assert (copy.examples, copy.options_for("mcp")) == ([EXAMPLE], {"icons": [{"src": "a"}]})
    assert AIFunction(tool, examples=None).description_with_examples == "Book a berth."


@pytest.mark.parametrize("strict", [False, True])
def test_options_reach_only_their_provider(strict):
    tool = AIFunction(
        book,
        provider_options={
            "openai_responses": {"allowed_callers": ["programmatic"]},
            "openai_chat": {"function": {"description": "Short."}},
            "gemini": {"behavior": "NON_BLOCKING"},
        },
    )
    plain = AIFunction(book)
    assert openai_responses.tools([tool], strict) == [
        openai_responses.tools([plain], strict)[0] | {"allowed_callers": ["programmatic"]}
    ]
    assert openai_chat.tools([tool], strict)[0]["function"] == (
        openai_chat.tools([plain], strict)[0]["function"] | {"description": "Short."}
    )
    assert gemini.tools([tool], strict)[0]["function_declarations"][0]["behavior"] == "NON_BLOCKING"
    assert anthropic_messages.tools([tool], strict) == anthropic_messages.tools([plain], strict)


def test_a_tools_options_merge_with_its_registrys():
    own = {"mcp": {"title": "Book", "_meta": {"a": 1}, "icons": None}}
    shared = {"mcp": {"title": "Any", "_meta": {"b": 2}, "icons": []}, "gemini": {"behavior": "B"}}
    [tool] = ToolRegistry([AIFunction(book, provider_options=own)], provider_options=shared)
    assert tool.options_for("mcp") == {"title": "Book", "_meta": {"a": 1, "b": 2}}
    assert (tool.options_for("gemini"), tool.options_for("openai_chat")) == ({"behavior": "B"}, {})


def test_a_registrys_cache_mark_is_sent_once_after_its_last_tool():
    point = {"cachePoint": {"type": "default"}}
    options = {"anthropic_messages": {"cache_control": MARK}, "bedrock_converse": point}
    stable = ToolRegistry(
        [AIFunction(book, name=f"t{n}") for n in range(6)], provider_options=options
    )
    tools = [*stable, AIFunction(book)]
    for _ in range(2):
        marks = [item.get("cache_control") for item in anthropic_messages.tools(tools)]
        assert marks == [None] * 5 + [MARK, None]
        entries = bedrock_converse.tools(tools)["tools"]
        assert entries.pop(6) == point
        assert [list(entry) for entry in entries] == [["toolSpec"]] * 7
    assert anthropic_messages.tools(tools[:1])[0]["cache_control"] == MARK


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"anthropic": {}}, "anthropic_messages"),
        ({"cache_control": MARK}, "no provider 'cache_control'"),
        ({"openai_chat": True}, "must be a dict"),
        ({"openai_chat": {"a": object()}}, "only JSON"),
        ({"openai_chat": {"function": {"name": "other"}}}, "cannot set 'name'"),
        ({"openai_chat": {"strict": True}}, "cannot set 'strict'"),
    ],
)
def test_options_that_could_not_work_are_refused(options, message):
    with pytest.raises(DefinitionError, match=message):
        openai_chat.tools([AIFunction(book, provider_options=options)])


def test_a_cache_mark_passes_over_deferred_tools():
    deferred = {"anthropic_messages": {"defer_loading": True}}
    registry = ToolRegistry(
        [
            AIFunction(lambda: 1, name=name, provider_options=deferred if name in "bd" else {})
            for name in "abcd"
        ],
        provider_options={"anthropic_messages": {"cache_control": {"type": "ephemeral"}}},
    )
    marked = [
        each["name"] for each in anthropic_messages.tools(registry) if "cache_control" in each
    ]
    assert marked == ["c"]
