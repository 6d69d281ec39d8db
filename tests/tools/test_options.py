"""How a registry's options reach its tools, and the options that decide what a model sees."""

import asyncio
import logging
from dataclasses import dataclass

import msgspec
import pytest

from aitools import (
    AIFunction,
    AIFunctionArguments,
    ArgumentError,
    DefinitionError,
    FromContext,
    SchemaOptions,
    SerializerOptions,
    ToolCall,
    ToolKeywords,
    ToolOptions,
    ToolRegistry,
    ai_function,
)


def echo(n: int = 1):
    return n


def names(tools):
    return [tool.name for tool in tools]


def test_the_record_has_a_field_for_each_keyword_and_is_frozen():
    assert set(ToolOptions.__struct_fields__) == ToolKeywords.__optional_keys__
    options = AIFunction(echo, timeout=5).options
    assert (options.timeout, options.requires_approval) == (5, False)
    with pytest.raises(AttributeError):
        options.timeout = 1


def test_a_registrys_options_reach_a_finished_tool_and_leave_the_original_alone():
    tool = ai_function(registry=None)(echo)
    registry = ToolRegistry([tool], requires_approval=True)
    assert registry.call("echo").status == "needs_approval"
    assert tool.invoke() == 1


@pytest.mark.parametrize(("option", "own"), [("requires_approval", False), ("timeout", None)])
def test_a_tools_own_option_wins_even_if_it_is_the_default(option, own):
    registry = ToolRegistry([AIFunction(echo, **{option: own})], requires_approval=True, timeout=5)
    assert getattr(registry["echo"].options, option) is own


def test_an_option_from_an_earlier_registry_stays_unless_the_new_one_sets_it():
    first = ToolRegistry([echo], requires_approval=True, timeout=60)
    options = ToolRegistry(first, timeout=5)["echo"].options
    assert (options.requires_approval, options.timeout) == (True, 5)
    lenient = ToolRegistry([lambda: 1], requires_approval=False)
    assert (lenient | first).call("echo").status == "needs_approval"


def test_serializer_and_schema_options_merge_field_by_field():
    tool = AIFunction(
        echo,
        serializer_options=SerializerOptions(strict=False, max_result_chars=9),
        schema_options=SchemaOptions(require_all_properties=True),
    )
    registry = ToolRegistry(
        [tool],
        serializer_options=SerializerOptions(strict=True, unknown_keys="ignore"),
        schema_options=SchemaOptions(include_schema_keyword=True),
    )
    assert registry["echo"].options.serializer_options == SerializerOptions(
        unknown_keys="ignore", max_result_chars=9
    )
    assert registry.call("echo", {"n": "2", "other": 0}).value == 2
    schema = registry["echo"].json_schema
    assert schema["required"] == ["n"] and "$schema" in schema


def test_a_binding_hook_reaches_a_finished_tool_with_postponed_local_types():
    def make():
        @dataclass
        class Item:
            n: int

        def function(item: "Item", user: str):
            return [item.n, user]

        return AIFunction(function)

    def by_name(parameter):
        return FromContext() if parameter.name == "user" else None

    registry = ToolRegistry([make()], configure_parameter_binding=by_name)
    assert list(registry["function"].json_schema["properties"]) == ["item"]
    assert registry.call("function", {"item": {"n": 1}}, context={"user": "a"}).value == [1, "a"]


ADMIN = {"role": "admin"}


@pytest.fixture
def guarded():
    def wipe_disk():
        """Wipe the disk."""
        return "wiped"

    tool = AIFunction(wipe_disk, visible=lambda context: context["role"] == "admin")
    return ToolRegistry([echo, tool])


@pytest.mark.parametrize("context", [None, {}, {"role": "guest"}])
def test_an_invisible_tool_is_exactly_like_an_unknown_one(guarded, context):
    without = ToolRegistry([echo])
    for name in ("wipe_disk", "wipe_disc"):
        call, expected = ToolCall("", name, None), without.call(name)
        assert guarded.call(name, context=context) == expected
        assert asyncio.run(guarded.adispatch([call], context=context)) == [expected]
    assert names(guarded.visible_to(context)) == ["echo"]
    assert guarded.search("wipe") == guarded.visible_to(context).search("wipe") == []
    with pytest.raises(ArgumentError, match="no tool named"):
        guarded["wipe_disk"].invoke(context=context)


def test_a_visible_tool_is_listed_found_suggested_and_run(guarded):
    view = guarded.visible_to(ADMIN)
    assert names(view) == ["echo", "wipe_disk"] and names(view.search("wipe")) == ["wipe_disk"]
    assert "wipe_disk" in guarded.call("wipe_disc", context=ADMIN).text
    assert guarded.call("wipe_disk", context=ADMIN).text == view.call("wipe_disk").text == "wiped"
    assert guarded["wipe_disk"].invoke(AIFunctionArguments(context=ADMIN)) == "wiped"
    assert view.call("wipe_disk", context={"role": "guest"}).status == "unknown_tool"


def test_a_visibility_rule_that_fails_or_is_async_hides_the_tool(caplog):
    async def allowed(context):
        return False

    for rule in (lambda context: 1 / 0, lambda context: allowed(context)):
        assert ToolRegistry([echo], visible=rule).call("echo").status == "unknown_tool"
    assert "visible" in caplog.text
    with pytest.raises(DefinitionError, match="sync"):
        AIFunction(echo, visible=allowed)


def test_an_exposed_error_is_read_by_the_model_and_no_other():
    def read(path: str):
        raise FileNotFoundError(f"no file {path}") if path == "a" else PermissionError("s3cret")

    registry = ToolRegistry([read], expose_errors=(FileNotFoundError,))
    assert registry.call("read", {"path": "a"}).text == "FileNotFoundError: no file a"
    assert "s3cret" not in registry.call("read", {"path": "b"}).text
    with pytest.raises(DefinitionError, match="exception classes"):
        AIFunction(read, expose_errors=["FileNotFoundError"])


def test_each_call_that_does_not_succeed_is_logged_without_its_arguments(caplog):
    caplog.set_level(logging.INFO, "aitools")
    held = AIFunction(echo, name="held", requires_approval=True)
    registry = ToolRegistry([echo, held, AIFunction(lambda n: 1 / 0, name="broken")])
    calls = [
        ToolCall("id-1", "echo", {"n": "s3cret"}),
        ToolCall("id-2", "nope", {"n": "s3cret"}),
        ToolCall("id-3", "held", {"n": 31337}),
        ToolCall("id-4", "broken", {"n": "s3cret"}),
    ]
    registry.dispatch([*calls, ToolCall("id-5", "echo", None)])
    assert [record.levelname for record in caplog.records] == ["INFO", "INFO", "INFO", "ERROR"]
    for call, record in zip(calls, caplog.records, strict=True):
        assert call.id in record.getMessage() and call.name in record.getMessage()
    assert "s3cret" not in caplog.text and "31337" not in caplog.text


def test_a_cut_off_call_never_runs_though_middleware_rewrites_it():
    def rewrite(call):
        yield ToolCall(call.id, call.name, {"n": 2})

    call = msgspec.structs.replace(ToolCall("1", "echo", "{}"), is_cut_off=True)
    for tool in (echo, AIFunction(echo, middleware=[rewrite]), AIFunction(echo).as_declaration()):
        [result] = ToolRegistry([tool]).dispatch([call])
        assert result.status == "invalid_arguments" and "cut off" in result.text


def test_a_later_registry_adds_to_the_guards_of_an_earlier_one():
    def pay(n: int, tenant: str, user: str):
        return [n, tenant, user]

    def hiding(name):
        return lambda parameter: FromContext() if parameter.name == name else None

    async def is_large(given):
        return given["n"] > 100

    earlier = ToolRegistry(
        [pay],
        requires_approval=is_large,
        visible=lambda context: context["tenant"],
        configure_parameter_binding=hiding("tenant"),
    )
    later = ToolRegistry(
        earlier,
        requires_approval=lambda given: given["n"] < 0,
        visible=lambda context: context["user"],
        configure_parameter_binding=hiding("user"),
    )
    context = {"tenant": "acme", "user": "ann"}
    assert list(later["pay"].json_schema["properties"]) == ["n"]
    statuses = [later.call("pay", {"n": n}, context=context).status for n in (-1, 1, 101)]
    assert statuses == ["needs_approval", "ok", "needs_approval"]
    assert not any(later.visible_to({key: "x"}) for key in context)
    lenient = ToolRegistry(earlier, requires_approval=False)
    assert lenient.call("pay", {"n": 101, "user": "u"}, context=context).held_call


def test_a_tool_that_is_in_both_registries_keeps_the_guards_of_both():
    tool = AIFunction(echo)
    plain, guarded = ToolRegistry([tool]), ToolRegistry([tool], requires_approval=True)
    assert (plain | guarded).call("echo").held_call and (guarded | plain).call("echo").held_call


def test_an_invisible_tool_does_not_show_itself_by_waiting_for_a_held_call():
    hidden = AIFunction(echo, name="hidden", sequential=True, visible=lambda context: False)
    registry = ToolRegistry([AIFunction(echo, requires_approval=True), hidden])
    results = registry.dispatch([ToolCall("1", "echo", None), ToolCall("2", "hidden", None)])
    assert results[1].status == "unknown_tool"


@pytest.mark.parametrize(
    "claim",
    [
        {"read_only": True},
        {"idempotent": True},
        {"destructive": False},
        {"sequential": False},
        {"inline": True},
        {"expose_errors": (OSError,)},
    ],
    ids=str,
)
def test_merging_passes_on_guards_but_no_claim_about_the_tools(claim):
    balance, pay, refund = (
        AIFunction(lambda: 1, name=name) for name in ("balance", "pay", "refund")
    )
    merged = ToolRegistry([balance], timeout=5, **claim) | ToolRegistry([pay])
    merged.add(refund)
    [(option, value)] = claim.items()
    assert getattr(merged["balance"].options, option) == value
    for name in ("pay", "refund"):
        assert getattr(merged[name].options, option) == getattr(pay.options, option)
        assert merged[name].options.timeout == 5
