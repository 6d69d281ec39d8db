"""Toolsets, and other registries that are made from that of `connect`, follow its servers."""

import gc
import weakref

import pytest
from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode

from aitools import AIFunction, ToolRegistry
from aitools.integrations import langchain
from aitools.mcp import connect
from aitools.toolsets import paged, scripted, searchable
from tests.mcp.plain import Plain
from tests.together.stacks import STACKS, call_through, name_of, stacked


@pytest.fixture
def server(tmp_path):
    """The registry, and a function that changes the server's list."""

    def change_to(*tools):
        plain.list_also(*tools)
        remote.call("s_announce")  # which returns once the list has been read

    plain = Plain(tmp_path)
    plain.list_also("old", "changes")
    with connect(plain.config()) as remote:
        yield remote, change_to


DESTRUCTIVE = {
    "name": "changes",
    "inputSchema": {"type": "object"},
    "annotations": {"destructiveHint": True},
}


def runs(tools, name, stack=()):
    return tools.call(*call_through(stack, name, {})).status == "ok"


@pytest.mark.parametrize("stack", STACKS, ids=name_of)
def test_a_toolset_follows(server, stack):
    def is_safe(tool):
        return not tool.destructive

    remote, change_to = server
    whole = stacked(stack, remote)
    filtered = [whole.filter(is_safe), stacked(stack, remote.filter(is_safe))]
    assert all(runs(tools, "s_changes", stack) for tools in filtered)
    change_to(DESTRUCTIVE, "new")
    assert runs(whole, "s_new", stack) and runs(whole, "s_changes", stack)
    assert not any(runs(tools, "s_old", stack) for tools in [whole, *filtered])
    assert not any(runs(tools, "s_changes", stack) for tools in filtered)
    assert all(runs(tools, "s_echo", stack) for tools in filtered)


def test_guards_hold_for_new_tools_and_a_copy_stays_as_it_was(server):
    remote, change_to = server
    local = ToolRegistry([AIFunction(lambda: 1, name="mine")], requires_approval=True)
    tools, copy = (local | searchable(remote)).prefixed("x_"), ToolRegistry(remote)
    local.remove("mine")
    change_to("new")
    assert tools.call("x_call_tool", {"name": "x_s_new"}).held_call.name == "x_s_new"
    assert tools.call("x_search_tools", {"query": "new"}).value[0]["name"] == "x_s_new"
    assert "x_mine" in tools and "s_old" in copy and "s_new" not in copy


def test_what_the_user_did_to_a_toolset_stays(server):
    remote, change_to = server
    tools = searchable(remote, always=["s_old"])
    tools.remove("s_changes")
    tools.add(AIFunction(tools["s_echo"], requires_approval=True), replace=True)
    change_to(DESTRUCTIVE)
    assert "s_old" not in tools and not runs(tools, "s_changes", [searchable])
    assert tools.call("call_tool", {"name": "s_echo"}).status == "needs_approval"


def test_a_guard_on_run_script_stays_and_its_tools_still_follow(server):
    remote, change_to = server
    tools = scripted(remote)
    tools.add(AIFunction(tools["run_script"], requires_approval=True), replace=True)
    tools.remove("s_echo")
    change_to("new")
    assert tools.call("run_script", {"code": "1"}).status == "needs_approval"
    for name, is_there in [("s_new", True), ("s_old", False), ("s_echo", False)]:
        result = tools.call("run_script", {"code": f"await {name}()"}, approve=bool)
        assert (result.status == "ok") is is_there


def test_a_filter_that_was_made_in_a_loop_keeps_its_meaning(server):
    remote, change_to = server
    views = [remote.filter(lambda tool: tool.name == name) for name in ("s_echo", "s_new")]  # noqa: B023
    change_to("new")
    assert [[tool.name for tool in view] for view in views] == [["s_echo"], []]


def test_two_ways_from_one_server_change_together(server, caplog):
    remote, change_to = server
    merged = [paged(remote | scripted(remote)) for _ in range(10)]
    change_to(DESTRUCTIVE)
    assert all(tools["s_changes"].destructive for tools in merged) and not caplog.text


@pytest.mark.parametrize("stack", [(), (scripted,)], ids=name_of)
def test_a_new_tool_that_clashes_is_left_out_and_the_others_still_follow(server, caplog, stack):
    remote, change_to = server
    tools = stacked(stack, remote) | ToolRegistry([AIFunction(lambda: "mine", name="s_new")])
    change_to("new")
    assert "Two tools are named 's_new'" in caplog.text and tools.call("s_new").text == "mine"
    assert runs(tools, "s_echo", stack) and not runs(tools, "s_old", stack)
    change_to("other")
    assert runs(tools, "s_other", stack) and runs(tools, "s_new")


def test_a_registry_that_cannot_follow_has_no_stale_tools(server, caplog):
    remote, change_to = server
    tools = remote | ToolRegistry([remote["s_changes"]])
    change_to(DESTRUCTIVE)
    assert not list(tools) and "Two tools are named 's_changes'" in caplog.text
    change_to()
    assert runs(tools, "s_echo")


def test_a_registry_for_one_request_is_not_kept(server):
    view = weakref.ref(searchable(server[0]).visible_to({"user": "ann"}))
    gc.collect()
    assert view() is None


def test_a_graph_answers_a_call_to_a_tool_that_has_gone(server):
    remote, change_to = server
    node = ToolNode(langchain.tools(paged(remote), approve=bool))
    graph = StateGraph(MessagesState).add_node("tools", node).add_edge(START, "tools").compile()
    change_to()
    turn = AIMessage("", tool_calls=[{"name": "s_old", "args": {}, "id": "a"}])
    assert "There is no tool named" in graph.invoke({"messages": [turn]})["messages"][-1].content
