"""What is done to a toolset reaches the tools behind it."""

import asyncio
import json
import threading

import pytest

from aitools import AIFunction, CancellationToken, DefinitionError, ToolCall, ToolRegistry
from aitools.toolsets import _deadline, paged, scripted, searchable
from tests.support import ROOT
from tests.together.stacks import call_through, stacked
from tests.toolsets.shop import Shop

STACKS = [(searchable,), (scripted,), (searchable, scripted), (scripted, searchable)]


class Toolset:
    def __init__(self, stack):
        self.shop, self.stack = Shop(), stack
        self.tools = stacked(stack, self.shop.tools)

    def call(self, tools, name, arguments, prefix="", **options):
        call = ToolCall("c", *call_through(self.stack, prefix + name, arguments, prefix))
        return tools.dispatch([call], **options)[0]

    def notify(self, tools, **options):
        return self.call(tools, "notify", {"text": "Hi"}, **options)


@pytest.fixture(params=STACKS, ids=lambda stack: "-".join(f.__name__ for f in stack))
def toolset(request):
    return Toolset(request.param)


def all_that_is_shown(tools, **options):
    texts = [tool.description for tool in tools]
    for name, arguments in [
        ("search_tools", {"query": "tell the customer"}),
        ("search_tools", {"query": "run a script"}),
        ("run_script", {"code": "await search_tools('tell the customer')"}),
        ("call_tool", {"name": "notifi"}),
        ("notifi", {}),
    ]:
        texts.append(tools.call(name, arguments, **options).text)
    return "\n".join(texts)


def removed(tools):
    tools.remove("notify")
    return tools


def hidden(tools, shop):
    notify = AIFunction(shop.tools["notify"], visible=lambda context: context["admin"])
    tools.add(notify, replace=True, listed=False)
    return tools


@pytest.mark.parametrize(
    "leave_out",
    [
        lambda tools, shop: tools.filter(lambda tool: tool.name != "notify"),
        lambda tools, shop: ToolRegistry(list(tools)).filter(lambda tool: tool.name != "notify"),
        lambda tools, shop: tools.filter(lambda tool: tool.read_only),
        lambda tools, shop: removed(tools),
        lambda tools, shop: removed(paged(tools)),
        hidden,
        lambda tools, shop: hidden(tools, shop).visible_to({"admin": False}),
    ],
    ids=["filter", "list", "read_only", "remove", "paged", "visible", "visible_to"],
)
def test_a_tool_that_is_left_out_is_gone(toolset, leave_out):
    assert "notify" in all_that_is_shown(toolset.tools)
    tools = leave_out(toolset.tools, toolset.shop)
    assert toolset.notify(tools).is_error and tools.call("notify", {"text": "Hi"}).is_error
    assert not toolset.shop.effects and "notify" not in all_that_is_shown(tools)
    assert toolset.call(tools, "get_order", {"order": 1}).status == "ok"


def test_the_first_toolset_is_left_as_it_was(toolset):
    removed(toolset.tools.filter(lambda tool: True))
    ToolRegistry(toolset.tools, requires_approval=True)
    assert toolset.notify(toolset.tools).status == "ok"


with_options = pytest.mark.parametrize(
    "guarded",
    [
        lambda tools, **options: ToolRegistry(**options) | tools,
        lambda tools, **options: ToolRegistry(tools, **options),
        lambda tools, **options: tools | ToolRegistry(tools, **options),
    ],
    ids=["merged", "copied", "in both"],
)


@with_options
def test_approval_is_asked_for_once_and_about_the_inner_call(toolset, guarded):
    tools, asked = guarded(toolset.tools, requires_approval=True), []
    assert toolset.notify(tools).held_call.name == "notify" and not toolset.shop.effects
    assert toolset.notify(tools, approve=lambda call: not asked.append(call.name)).status == "ok"
    assert asked == ["notify"]


@with_options
def test_visible_hides_everything_from_some_and_nothing_from_others(toolset, guarded):
    tools, admin = guarded(toolset.tools, visible=lambda context: context["admin"]), {"admin": 1}
    assert toolset.notify(tools).status == "unknown_tool" and not list(tools.visible_to({}))
    assert "Tell the customer" in all_that_is_shown(tools, context=admin)
    assert toolset.notify(tools, context=admin).status == "ok"


def test_a_timeout_is_for_each_inner_call(toolset):
    def stall(token: CancellationToken) -> None:
        token.wait(30)

    tools = ToolRegistry(stacked(toolset.stack, ToolRegistry([stall])), timeout=0.01)
    assert "0.01 seconds" in toolset.call(tools, "stall", {}).text
    # On the outer call, it would count the wait for `approve`.
    for tool in tools:
        assert tool.options.timeout == (0.01 if tool.name == "search_tools" else None)


def test_middleware_sees_each_call_once(toolset):
    def layer(call):
        seen.append(call.name)
        yield

    seen, tools = [], toolset.tools.with_middleware(layer).with_middleware(layer)
    toolset.notify(tools)
    assert seen == (["run_script", "notify"] if scripted in toolset.stack else ["notify"])
    seen.clear()
    searchable(toolset.shop.tools).with_middleware(layer).call("notify", {"text": "Hi"})
    assert seen == ["notify"]


def test_call_tool_is_retried_and_rewritten_as_a_direct_call_is():
    def retry_and_mark(call):
        yield
        result = yield
        result.text = f"<{result.text}>"

    shop = Shop()
    tools = paged(searchable(shop.tools)).with_middleware(retry_and_mark)
    result = tools.call("call_tool", {"name": "notify", "arguments": {"text": "Hi"}})
    assert result.text == "<null>" and len(shop.effects) == 2


def test_middleware_for_unknown_tools_sees_them_through_call_tool():
    def layer(call):
        seen.append(call.name)
        yield

    seen, layer.sees_unknown_tools = [], True
    searchable(Shop().tools).with_middleware(layer).call("call_tool", {"name": "nothing"})
    assert seen == ["nothing"]


def test_a_script_whose_call_waits_for_the_scripts_own_lock_times_out(monkeypatch, caplog):
    def one_at_a_time(call):
        yield lock.acquire()
        try:
            yield
        finally:
            lock.release()

    monkeypatch.setattr(_deadline, "_SECONDS_TO_STOP", 0.05)
    lock, tools = asyncio.Lock(), Shop(timeout=0.5).scripts.with_middleware(one_at_a_time)
    result = asyncio.run(tools.acall("run_script", {"code": "await notify('Hi')"}))
    assert result.status == "timed_out" and "abandoned" in result.text
    assert "make it skip run_script" in caplog.text and not lock.locked()


def test_middleware_that_holds_a_lock_can_skip_run_script(toolset):
    def one_at_a_time(call):
        if call.name == "run_script":
            return (yield)
        assert lock.acquire(blocking=False)
        try:
            yield
        finally:
            lock.release()

    lock = threading.Lock()
    assert toolset.notify(toolset.tools.with_middleware(one_at_a_time)).status == "ok"


def test_a_registry_of_many_tools_rebuilds_a_toolset_once(monkeypatch):
    from aitools.toolsets import _script_tools

    tools = ToolRegistry(AIFunction(lambda: 1, name=f"t{n}") for n in range(20))
    scripts, builds, listed_stubs = scripted(tools), [], _script_tools.listed_stubs
    monkeypatch.setattr(
        _script_tools, "listed_stubs", lambda *a, **k: builds.append(1) or listed_stubs(*a, **k)
    )
    both = ToolRegistry([*scripts, *ToolRegistry(tools, requires_approval=True)])
    assert len(builds) == 1 and [tool.name for tool in both][:2] == ["run_script", "t0"]


def test_calls_that_were_held_before_a_prefix_renamed_inner_tools_resume():
    for line in (ROOT / "tests/fixtures/held_under_prefix.jsonl").read_text("utf-8").splitlines():
        stored = json.loads(line)
        toolset = Toolset(
            [{"searchable": searchable, "scripted": scripted}[n] for n in stored["stack"]]
        )
        tools = toolset.tools.prefixed("db_")
        held = ToolCall.from_json(json.dumps(stored["call"]))
        without = tools.filter(lambda tool: tool.name != "db_refund")
        assert without.dispatch([held], approve=bool)[0].is_error and not toolset.shop.effects
        while held is not None:
            [result] = tools.dispatch([held], approve=bool)
            held = result.held_call
        assert result.text == stored["text"]
        assert json.loads(json.dumps(toolset.shop.effects)) == stored["effects"]


def test_a_prefix_renames_the_inner_tools_too(toolset):
    tools = toolset.tools.prefixed("a_").prefixed("b_")
    assert toolset.notify(tools, prefix="b_a_").status == "ok"
    held = toolset.call(tools, "refund", {"order": 1}, "b_a_").held_call
    assert held.name == "b_a_refund" and tools.dispatch([held], approve=bool)[0].status == "ok"
    assert " search_tools" not in "".join(tool.description for tool in tools)
    tools.remove("b_a_notify")
    assert toolset.notify(tools, prefix="b_a_").is_error


def test_a_hint_names_the_prefixed_reader():
    shop = ToolRegistry([AIFunction(lambda: "x" * 5000, name="long")])
    for tools, name, arguments in [
        (paged(shop, 500).prefixed("db_"), "db_long", {}),
        (paged(searchable(shop), 500).prefixed("db_"), "db_call_tool", {"name": "db_long"}),
        (searchable(paged(shop, 500)).prefixed("db_"), "db_call_tool", {"name": "db_long"}),
        (scripted(paged(shop, 500).prefixed("db_")), "run_script", {"code": "await db_long()"}),
    ]:
        page = json.loads(tools.call(name, arguments).text)
        assert "call db_read_result " in page["hint"]
        assert tools.call("db_read_result", {"handle": page["handle"]}).status == "ok"
        assert len(tools[name].options.middleware) == 1


def test_a_filter_that_keeps_only_the_outer_tool_is_logged(caplog):
    shop = Shop()
    tools = shop.scripts.filter(lambda tool: tool.name == "run_script")
    assert "A filter kept run_script, but none of the tools behind it" in caplog.text
    assert tools.call("run_script", {"code": "await notify('Hi')"}).is_error and not shop.effects


def test_two_filtered_parts_merge_again(toolset):
    first = toolset.tools.filter(lambda tool: tool.name != "notify")
    tools = first | toolset.tools.filter(lambda tool: tool.name != "get_order")
    assert toolset.notify(tools).status == "ok"
    assert toolset.call(tools, "get_order", {"order": 1}).status == "ok"
    guarded = ToolRegistry(requires_approval=True) | first | toolset.tools
    assert toolset.notify(guarded).held_call.name == "notify"


@pytest.mark.parametrize(
    "merge",
    [
        lambda guarded, scripts: guarded | scripts,
        lambda guarded, scripts: scripts | guarded,
        lambda guarded, scripts: ToolRegistry([*guarded, *scripts]),
        lambda guarded, scripts: ToolRegistry([*scripts, *guarded]),
    ],
)
def test_a_script_has_the_guards_of_the_tools_beside_it(merge):
    shop = Shop()
    tools = merge(ToolRegistry(shop.tools, requires_approval=True), shop.scripts)
    assert tools.call("run_script", {"code": "await notify('Hi')"}).held_call.name == "notify"
    with pytest.raises(DefinitionError, match="Two tools are named 'notify'"):
        merge(ToolRegistry([AIFunction(shop.notify, requires_approval=True)]), shop.scripts)


def test_a_tool_in_both_keeps_a_guard_from_an_earlier_registry():
    shop = Shop().tools
    guarded = ToolRegistry() | ToolRegistry(shop, requires_approval=True)
    assert (shop | guarded).call("notify", {"text": "Hi"}).status == "needs_approval"


@pytest.mark.parametrize("stack", [(scripted,), (scripted, searchable)])
def test_a_whole_script_can_need_approval_and_keeps_that_through_a_filter(stack):
    toolset = Toolset(stack)
    tools = toolset.tools
    tools.add(AIFunction(tools["run_script"], requires_approval=True), replace=True)
    tools = tools.filter(lambda tool: tool.name != "refund")
    assert toolset.notify(tools).held_call.name == "run_script"
    assert toolset.call(tools, "refund", {"order": 1}, approve=bool).is_error
    assert tools.call("notify", {"text": "Hi"}).is_error and not toolset.shop.effects


def test_a_catalogue_may_have_a_search_tools_of_its_own():
    own = AIFunction(lambda: "mine", name="search_tools")
    tools = ToolRegistry(timeout=5) | searchable(ToolRegistry([own]))
    assert tools.call("call_tool", {"name": "search_tools"}).text == "mine"
