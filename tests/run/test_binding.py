import asyncio
import inspect
import json
from contextlib import asynccontextmanager, contextmanager
from typing import Annotated, TypeVar

import dishka
import pydantic
import pytest
import svcs
from typing_extensions import TypeAliasType

from aitools import (
    AIFunction,
    AIFunctionArguments,
    Alias,
    ArgumentError,
    BindingError,
    CancellationToken,
    DefinitionError,
    FromContext,
    FromServices,
    ParameterBinding,
    ServiceProvider,
    ToolCall,
    ToolRegistry,
    ai_function,
)
from tests.support import tool_of


class Db:
    pass


def keys(tool):
    return list(tool.json_schema["properties"])


async def test_three_types_are_bound_by_type_and_never_by_name():
    seen = []

    def function(
        services: int,
        a: CancellationToken | None,
        b: Annotated[ServiceProvider, "x"],
        c: AIFunctionArguments,
    ):
        seen.append((a, b, c))

    tool, token, provider = AIFunction(function), CancellationToken(), {}
    arguments = AIFunctionArguments({"services": 1}, services=provider)
    tool.invoke(arguments, cancellation=token)
    await tool.ainvoke(arguments, cancellation=token)
    assert keys(tool) == ["services"]
    assert [[id(item) for item in run] for run in seen] == [
        [id(token), id(provider), id(arguments)]
    ] * 2


def test_what_they_get_when_nothing_is_given():
    def function(
        token: CancellationToken, own: AIFunctionArguments, services: ServiceProvider | None = None
    ):
        return [token.cancelled, dict(own), own.context, services]

    def needy(services: ServiceProvider): ...

    assert AIFunction(function).invoke() == [False, {}, {}, None]
    with pytest.raises(BindingError, match="services="):
        AIFunction(needy).invoke()


def test_a_tool_that_takes_the_arguments_is_open_and_its_context_is_the_hosts():
    def function(n: int, own: AIFunctionArguments):
        return [dict(own), own.context]

    tool = AIFunction(function)
    assert tool.json_schema["additionalProperties"] is True
    result = tool.invoke('{"n": 1, "context": {"user": 1.5}}', context={"user": "ann"})
    assert result == [{"n": 1, "context": {"user": 1.5}}, {"user": "ann"}]


def test_the_hook_is_asked_once_and_cannot_override_the_token():
    asked = []

    def configure(parameter):
        asked.append((parameter.name, parameter.annotation))
        return ParameterBinding(lambda p, arguments: p.name, exclude_from_schema=True)

    def function(a: "Db", b: ServiceProvider, c: AIFunctionArguments, d, token: CancellationToken):
        return [a, b, c, d, token.cancelled]

    tool = AIFunction(function, configure_parameter_binding=configure)
    assert tool.invoke() == tool.invoke() == ["a", "b", "c", "d", False]
    assert asked == [
        ("a", Db),
        ("b", ServiceProvider),
        ("c", AIFunctionArguments),
        ("d", inspect.Parameter.empty),
    ]
    assert keys(tool) == []


async def test_a_bind_hook_reads_its_own_key_and_decides_optionality():
    async def bind(parameter, arguments):
        await asyncio.sleep(0)
        return arguments.get(parameter.name, "absent")

    def function(db_name: Annotated[int, ParameterBinding(bind), "Which."]):
        return db_name

    tool = AIFunction(function)
    assert tool.json_schema["properties"] == {
        "db_name": {"type": "integer", "description": "Which."}
    }
    assert await tool.ainvoke({"db_name": "as sent"}) == "as sent"
    assert await asyncio.to_thread(tool.invoke) == "absent"
    with pytest.raises(ArgumentError, match="db_name"):
        await tool.ainvoke({"dbName": 1})


def test_an_excluded_parameter_never_takes_the_models_value():
    hidden = ParameterBinding(exclude_from_schema=True)

    def function(admin: Annotated[bool, hidden] = False):
        return admin

    def needy(admin: Annotated[bool, hidden]): ...

    assert AIFunction(function).invoke(context={"admin": True}) is False
    with pytest.raises(ArgumentError):
        AIFunction(function).invoke({"admin": True})
    with pytest.raises(BindingError):
        AIFunction(needy).invoke()


def test_context_and_alias():
    def function(
        user: Annotated[str, FromContext("user_id")],
        from_: Annotated[str, Alias("from")],
        odd: Annotated[int, Alias("x'); import os #")] = 0,
        locale: Annotated[str, FromContext()] = "en",
    ):
        return [user, from_, odd, locale]

    tool = AIFunction(function)
    assert keys(tool) == ["from", "x'); import os #"]
    assert tool.invoke({"from": "a", keys(tool)[1]: 1}, context={"user_id": "u"}) == [
        "u",
        "a",
        1,
        "en",
    ]
    result = ToolRegistry([tool]).call("function", {"from": "a"})
    assert isinstance(result.exception, BindingError) and "user" not in result.text


@pytest.mark.parametrize(
    ("annotation", "default", "remedy"),
    [
        (list[Annotated[str, FromContext()]], None, "whole parameter"),
        (Annotated[str, FromContext], None, "parentheses"),
        (
            list[pydantic.create_model("Model", user=Annotated[str, FromContext()])],
            None,
            "whole parameter",
        ),
        (str, FromContext(), "Annotated"),
        ("Annotated[str, CurrentUser]", None, "TYPE_CHECKING"),
    ],
)
def test_a_misplaced_binding_does_not_hand_the_parameter_to_the_model(annotation, default, remedy):
    with pytest.raises(DefinitionError, match=remedy):
        _ = tool_of({"user": (annotation, default)})[0].json_schema


def test_a_binding_can_sit_in_a_generic_alias():
    T = TypeVar("T")
    Inject = TypeAliasType("Inject", Annotated[T, FromServices()], type_params=(T,))
    tool, runs = tool_of({"n": (Inject[int], None)})
    tool.invoke(services={int: 3})
    assert runs == [{"n": 3}]


def uses_db(db: Annotated[Db, FromServices()], other: Annotated[int | None, FromServices()] = None):
    return [type(db).__name__, other]


def test_services_from_a_dict_svcs_and_dishka():
    registry, provider = svcs.Registry(), dishka.Provider(scope=dishka.Scope.APP)
    registry.register_factory(Db, Db)
    provider.provide(Db)
    for services in ({Db: Db()}, svcs.Container(registry), dishka.make_container(provider)):
        assert AIFunction(uses_db).invoke(services=services) == ["Db", None]
    for services in (None, {}, svcs.Container(svcs.Registry())):
        with pytest.raises(BindingError, match="Db"):
            AIFunction(uses_db).invoke(services=services)


async def test_services_from_async_containers():
    async def make_db():
        return Db()

    async def function(db: Annotated[Db, FromServices()]):
        return type(db).__name__

    registry, provider = svcs.Registry(), dishka.Provider(scope=dishka.Scope.APP)
    registry.register_factory(Db, make_db)
    provider.provide(Db)
    assert await AIFunction(function).ainvoke(services=svcs.Container(registry)) == "Db"
    assert await AIFunction(uses_db).ainvoke(services=dishka.make_async_container(provider)) == [
        "Db",
        None,
    ]


class Worker:
    def __init__(self, log):
        self.log = log

    def work(self, fail: bool = False):
        self.log.append("work")
        if fail:
            raise KeyError


class Closing(Worker):
    def close(self):
        self.log.append("close")


class AsyncClosing(Closing):
    async def aclose(self):
        self.log.append("aclose")


class Managed(AsyncClosing):
    def __enter__(self): ...

    def __exit__(self, *details):
        self.log.append("exit")


class AsyncManaged(Managed):
    async def __aenter__(self): ...

    async def __aexit__(self, *details):
        self.log.append("aexit")


@pytest.mark.parametrize("fail", [False, True])
@pytest.mark.parametrize(
    ("cls", "release"),
    [(Closing, "close"), (AsyncClosing, "aclose"), (Managed, "exit"), (AsyncManaged, "aexit")],
)
def test_an_instance_is_made_for_each_call_and_released_once(cls, release, fail):
    log = []
    tool = AIFunction(Worker.work, create_instance=lambda arguments: cls(arguments.context["log"]))
    registry = ToolRegistry([tool])
    assert registry.call("work", {"fail": fail}, context={"log": log}).is_error is fail
    assert (
        asyncio.run(registry.acall("work", {"fail": fail}, context={"log": log})).is_error is fail
    )
    assert registry.call("work", {"fail": "?"}, context={"log": log}).status == "invalid_arguments"
    assert log == ["work", release] * 2


def test_create_instance_errors():
    for made in (None, Db(), contextmanager(lambda: (yield))(), asynccontextmanager):
        with pytest.raises(BindingError, match="Worker"):
            AIFunction(Worker.work, create_instance=lambda arguments, made=made: made).invoke()
    for function in (uses_db, Worker([]).work):
        with pytest.raises(DefinitionError, match="takes self"):
            AIFunction(function, create_instance=Worker)


def test_create_instance_on_a_decorated_method():
    class Counter:
        @ai_function(create_instance=lambda arguments: Counter())
        def count(self) -> int:
            self.n = getattr(self, "n", 0) + 1
            return self.n

    assert [Counter.count.invoke(), Counter.count.invoke(), Counter().count()] == [1, 1, 1]


@pytest.mark.parametrize("timeout", [None, 60])
def test_the_arguments_carry_services_and_context_and_a_keyword_wins(timeout):
    def function(n: int, a: Annotated[int, FromServices()], b: Annotated[int, FromContext()]):
        return [n, a, b]

    tool, given = (
        AIFunction(function, timeout=timeout),
        AIFunctionArguments('{"n": "1"}', services={int: 2}, context={"b": 3}),
    )
    assert (tool.invoke(given), tool.invoke(given, context={"b": 4})) == ([1, 2, 3], [1, 2, 4])
    assert (len(given), dict(given)) == (1, {"n": "1"})


@pytest.mark.parametrize("value", ["1.0", "-0.0", "1e2", "9" * 30, "1e999", '"\\ud800"', "[1.5]"])
@pytest.mark.parametrize("end", ["}", ",}"], ids=["well formed", "repaired"])
def test_the_arguments_hold_what_the_standard_parser_gives(value, end):
    assert repr(AIFunctionArguments(f'{{"a": {value}{end}')["a"]) == repr(json.loads(value))


def test_the_arguments_refuse_deep_text():
    with pytest.raises(ArgumentError, match="levels of nesting"):
        AIFunctionArguments('{"a": ' + "[" * 200 + "]" * 200 + "}")["a"]


def test_a_hook_can_build_a_class_that_a_model_could_not_send():
    def function(
        db: Annotated[Db, ParameterBinding(lambda p, given: given["db"] * 2), "Its name."],
    ):
        return db

    tool = AIFunction(function)
    assert (tool.json_schema["properties"], tool.invoke({"db": "a"})) == (
        {"db": {"description": "Its name."}},
        "aa",
    )


@pytest.mark.parametrize(
    "factory", [lambda: {}["url"], lambda svcs_container: svcs_container.get(str)]
)
def test_a_failure_inside_a_services_factory_is_not_a_missing_service(factory):
    registry = svcs.Registry()
    registry.register_factory(int, factory)
    tool, runs = tool_of({"n": (Annotated[int | None, FromServices()], None)})
    result = ToolRegistry([tool]).call("function", services=svcs.Container(registry))
    assert (result.status, runs) == ("failed", [])
    assert not isinstance(result.exception, BindingError)


def test_a_parameter_of_type_tool_call_gets_the_call():
    def function(n: int, call: ToolCall):
        return [call.id, call.name, call.arguments]

    registry = ToolRegistry([function])
    assert keys(registry["function"]) == ["n"]
    [result] = registry.dispatch([ToolCall("7", "function", {"n": 1})])
    assert result.value == ["7", "function", {"n": 1}]
    assert registry["function"].invoke('{"n": 1}') == ["", "function", '{"n": 1}']
