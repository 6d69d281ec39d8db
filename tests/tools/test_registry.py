import functools
from concurrent.futures import ThreadPoolExecutor

import pytest

from aitools import AIFunction, AIFunctionDeclaration, DefinitionError, ToolRegistry, ai_function
from aitools.providers import openai_chat
from tests.support import output_of


def named(name, value=None, description=""):
    return AIFunction(lambda: value, name=name, description=description)


def names(tools):
    return [tool.name for tool in tools]


def test_it_is_an_ordered_collection():
    a, b = named("a", 1), named("b", 2)
    registry = ToolRegistry([b, a])
    assert (list(registry), len(registry), registry["a"]) == ([b, a], 2, a)
    assert "a" in registry and "c" not in registry
    assert names(registry.filter(lambda tool: tool is a)) == ["a"]
    assert names(registry | ToolRegistry([a, named("c")])) == ["b", "a", "c"]
    result = registry.prefixed("x_").call("x_a")
    assert (result.name, result.value, a.name) == ("x_a", 1, "a")


def test_changes_show_in_the_next_call():
    registry = ToolRegistry([named("a", 1)])
    assert registry.call("a").value == 1
    registry.add(named("a", 2), replace=True)
    assert registry.call("a").value == 2
    registry.remove("a")
    assert registry.call("a").status == "unknown_tool"


def test_a_taken_name_is_an_error():
    registry = ToolRegistry([named("a")])
    with pytest.raises(DefinitionError, match="Two tools are named 'a'"):
        registry.add(named("a"))
    with pytest.raises(DefinitionError):
        registry | ToolRegistry([named("a")])


def test_running_a_module_level_def_again_replaces_it():
    registry = ToolRegistry()
    scope = {"__name__": "notebook", "ai_function": ai_function, "registry": registry}
    for value in (1, 2):
        exec(f"@ai_function(registry=registry)\ndef cell(): return {value}", scope)
    assert (len(registry), registry.call("cell").value) == (1, 2)
    with pytest.raises(DefinitionError):
        exec("@ai_function(registry=registry)\ndef cell(): ...", scope | {"__name__": "other"})


def test_the_default_registry_raises_a_clash_only_when_it_matters():
    printed = output_of("""
        from aitools import *
        def make(n):
            @ai_function
            def twin(): return n
            return twin
        @ai_function
        def single(): return "fine"
        twins = [make(n) for n in range(3)]
        print(twins[2].invoke(), default_registry.call("single").text, len(default_registry))
        for use in (list, lambda r: r["twin"], lambda r: r.call("twin")):
            try: use(default_registry)
            except DefinitionError: print("clash")
        default_registry.add(twins[1], replace=True)
        print(default_registry.call("twin").text)
    """)
    assert printed.split() == ["2", "fine", "2", "clash", "clash", "clash", "1"]


def test_its_options_are_defaults_and_a_tools_own_win():
    registry = ToolRegistry(requires_approval=True)
    registry.add(lambda: 1)

    @ai_function(registry=registry)
    def guarded(): ...

    @ai_function(registry=registry, requires_approval=False)
    def free(): ...

    class Desk:
        @ai_function
        def method(self): ...

    registry.add_object(Desk())
    statuses = [registry.call(tool.name).status for tool in registry]
    assert statuses == ["needs_approval", "needs_approval", "ok", "needs_approval"]


@pytest.mark.parametrize(
    "name", ["get_wether", "GET_WEATHER", None, ["x"], "\ud800" * 10**6], ids=range(5)
)
def test_an_unknown_tool_gets_the_nearest_names_and_nothing_runs(name):
    result = ToolRegistry([named("get_weather")]).call(name)
    assert (result.status, result.is_error) == ("unknown_tool", True)
    assert '"get_weather"' in result.text
    assert len(result.text.encode()) < 600


def test_it_is_safe_to_change_from_threads():
    registry = ToolRegistry([named("fixed", 0)])

    def work(n):
        registry.add(named(f"t{n}", n))
        values = registry.call(f"t{n}").value, registry.call("fixed").value, names(registry)[0]
        registry.remove(f"t{n}")
        return values

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(300))) == [(n, 0, "fixed") for n in range(300)]
    assert len(registry) == 1


@pytest.fixture
def catalogue():
    schema = {"properties": {"isbn": {"description": "The book's number."}}}
    return ToolRegistry(
        [
            named("getWeatherForecast", description="Rain and sun for a city."),
            named("send_email", description="Write to someone. 发送邮件"),
            AIFunctionDeclaration("lookup", "Find an item.", schema),
        ]
    )


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("weather in Oslo?", "getWeatherForecast"),
        ("sending emails", "send_email"),
        ("books", "lookup"),
        ("邮件", "send_email"),
        ('name: "email* AND (NEAR ^ \0 \ud800', "send_email"),
    ],
    ids=range(5),
)
def test_search_takes_text_not_syntax(catalogue, query, first):
    assert names(catalogue.search(query, 1)) == [first]


def test_search_follows_changes_and_works_from_any_thread(catalogue):
    assert catalogue.search("") == catalogue.search("?!") == catalogue.search("tide") == []
    catalogue.add(named("tide_table"))
    with ThreadPoolExecutor(4) as pool:
        assert {names(r)[0] for r in pool.map(catalogue.search, ["tide"] * 20)} == {"tide_table"}


def test_declarations_can_be_renamed_and_a_tool_added_twice():
    def layer(call):
        yield

    registry, tool = ToolRegistry([named("a").as_declaration()], middleware=[layer]), named("b", 1)
    registry.add(tool)
    registry.add(tool)
    assert [registry.prefixed("x").call(name).status for name in ("xa", "xb")] == ["deferred", "ok"]


@pytest.mark.parametrize("name", ["functions.forecast", "forecast<|channel|>commentary"])
def test_a_decorated_name_is_not_run_but_its_tool_is_suggested(name):
    result = ToolRegistry([named("forecast"), named("functions")]).call(name)
    assert result.status == "unknown_tool" and result.text.endswith('Did you mean "forecast"?')


def test_two_partials_of_functions_with_one_name_clash():
    registry = ToolRegistry()
    scopes = [{"__name__": "billing"}, {"__name__": "mail"}]
    for scope in scopes:
        exec("def send(key, text): ...", scope)
    registry.add(functools.partial(scopes[0]["send"], "k"))
    with pytest.raises(DefinitionError, match=r"billing\.send and mail\.send"):
        registry.add(functools.partial(scopes[1]["send"], "k"))


def test_filtered_and_prefixed_registries_share_the_index_and_the_schemas(catalogue, monkeypatch):
    catalogue.search("weather")
    openai_chat.tools(catalogue)
    monkeypatch.setattr("sqlite3.connect", pytest.fail)
    for cls in (AIFunction, AIFunctionDeclaration):
        monkeypatch.setattr(cls, "json_schema", property(pytest.fail))
    view = catalogue.prefixed("crm_").filter(lambda tool: "Weather" not in tool.name)
    assert names(view.search("weather or email")) == ["crm_send_email"]
    assert names(view.search("crm books")) == ["crm_lookup", "crm_send_email"]
    assert len(openai_chat.tools(view)) == 2


def test_a_narrow_filter_still_finds_its_own_tools():
    registry = ToolRegistry(named(f"mail_{n}") for n in range(50))
    assert names(registry.filter(lambda tool: tool.name == "mail_49").search("mail", 1)) == [
        "mail_49"
    ]
