"""`approve` pauses a graph: what runs is what was shown and approved, once, or nothing runs."""

import asyncio
import threading

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, Send, interrupt

from aitools import AIFunction, CallOptions, ToolResult
from aitools.integrations.langchain import tools
from tests.integrations.desk import ORDINARY_CALLS, Bank, unchanged

CONFIG = {"configurable": {"thread_id": "1"}}
WIRES = [("wire", {"amount": amount}) for amount in (1, 2, 3)]


def ask_a_person(call):
    return interrupt((call.name, call.arguments))


def each_in_a_task(state):
    return [Send("tools", [call]) for call in state["messages"][-1].tool_calls]


def all_in_one_task(state):
    return [Send("tools", state["messages"][-1].tool_calls)]


def whole_state_in_one_task(state):
    return [Send("tools", state)]


def as_a_node(state):
    return "tools"


def in_a_loop(bridged):
    """A node that makes the calls itself, as in LangGraph's quickstart."""
    by_name = {item.name: item for item in bridged}

    def node(state):
        calls = state["messages"][-1].tool_calls
        return {"messages": [by_name[call["name"]].invoke(call) for call in calls]}

    return node


class Graph:
    """Runs one turn's calls. It is built anew for each run, so only the checkpointer remembers."""

    def __init__(self, is_async, bank, route=each_in_a_task, node=ToolNode, approve=ask_a_person):
        self.is_async, self.bank = is_async, bank
        self.route, self.node, self.approve = route, node, approve
        self.saver, self.shown = InMemorySaver(), []

    def compiled(self):
        graph = StateGraph(MessagesState)
        graph.add_node("tools", self.node(tools(self.bank.registry, approve=self.approve)))
        graph.add_conditional_edges(START, self.route)
        return graph.compile(checkpointer=self.saver)

    def run(self, given, config=CONFIG):
        if self.is_async:
            self.state = asyncio.run(self.compiled().ainvoke(given, config))
        else:
            self.state = self.compiled().invoke(given, config)
        return self

    def start(self, *calls, config=CONFIG):
        turn = [
            {"name": name, "args": args, "id": str(at)} for at, (name, args) in enumerate(calls)
        ]
        return self.run({"messages": [AIMessage("", tool_calls=turn)]}, config)

    def answer(self, decide=lambda question: True):
        """Answers one question at a time, until there is none. Gives what the model reads."""
        while questions := self.state.get("__interrupt__"):
            self.shown.append(questions[0].value)
            assert len(self.shown) < 10
            self.run(Command(resume={questions[0].id: decide(questions[0].value)}))
        return [message.content for message in self.state["messages"] if message.type == "tool"]


@pytest.fixture(params=["sync", "async"])
def graph_of(request):
    return lambda *given, **options: Graph(request.param == "async", *given, **options)


@pytest.mark.parametrize("options", [{}, {"sequential": False}], ids=list)
def test_with_a_task_for_each_call_every_answer_is_for_its_own_call(graph_of, options):
    bank = Bank(**options)
    graph = graph_of(bank).start(*WIRES)
    one, two, three = graph.answer(lambda question: question[1]["amount"] != 2 or "Not two.")
    assert sorted(bank.ran) == [1, 3] and (one, three) == ("wired", "wired") and "Not two." in two


@pytest.mark.parametrize("node", [ToolNode, in_a_loop])
def test_the_only_call_of_a_node_can_pause_it(graph_of, node):
    bank = Bank()
    assert graph_of(bank, as_a_node, node).start(WIRES[0]).answer() == ["wired"]
    assert bank.ran == [1]


@pytest.mark.parametrize("options", [{}, {"sequential": False}], ids=list)
def test_a_tool_node_with_several_calls_refuses_before_anybody_is_asked(graph_of, options, caplog):
    bank = Bank(**options)
    graph = graph_of(bank, as_a_node).start(*WIRES, ("large", {"amount": 4}))
    *refusals, small = graph.answer()
    assert (graph.shown, bank.ran, small) == ([], [4], "wired")
    assert all("Send it again as the only call" in text for text in refusals)
    assert "create_agent" in caplog.text


def test_there_an_approve_that_answers_at_once_is_still_heard(graph_of):
    bank = Bank()

    def approve(call):
        return call.arguments["amount"] > 1 or ask_a_person(call)

    graph_of(bank, as_a_node, approve=approve).start(*WIRES).answer()
    assert sorted(bank.ran) == [2, 3]


@pytest.mark.parametrize("options", [{}, {"sequential": False}], ids=list)
@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize(("route", "node"), [(all_in_one_task, ToolNode), (as_a_node, in_a_loop)])
def test_in_any_other_shared_task_nothing_runs_twice_or_unshown(
    graph_of, route, node, first, options
):
    bank = Bank(**options)
    calls = [("large", {"amount": 4}), *WIRES, ("large", {"amount": 5})][first:]
    graph = graph_of(bank, route, node).start(*calls)
    graph.answer()
    approved = [arguments["amount"] for _, arguments in graph.shown]
    assert sorted(bank.ran) == sorted(approved + [4, 5][first:])


@pytest.mark.parametrize("asks_at_first", [True, False])
@pytest.mark.parametrize("route", [as_a_node, all_in_one_task, whole_state_in_one_task])
def test_a_call_does_not_take_the_answer_to_another_tools_question(route, asks_at_first):
    bank, has_asked, attempts = Bank(), threading.Event(), []

    @tool
    def confirm() -> bool:
        """Asks after the other call has had its turn."""
        assert has_asked.wait(20)
        has_asked.clear()
        return interrupt("Go on?")

    def note_the_end(call):
        attempts.append(call)
        result = ToolResult(call.id, call.name, "failed", "Busy.")
        if asks_at_first or len(attempts) > 1:
            result = yield
        has_asked.set()
        return result

    bank.registry.add(AIFunction(bank.registry["wire"], middleware=[note_the_end]), replace=True)
    graph = Graph(False, bank, route, lambda bridged: ToolNode([confirm, *bridged]))
    confirmed, _ = graph.start(("confirm", {}), WIRES[0]).answer()
    assert (set(graph.shown), confirmed, bank.ran) == ({"Go on?"}, "true", [])


def test_an_approved_call_does_not_run_again_when_its_node_pauses_later(graph_of):
    def then_ask(bridged):
        def node(state):
            update = in_a_loop(bridged)(state)
            interrupt("Anything else?")
            return update

        return node

    bank = Bank()
    graph = graph_of(bank, as_a_node, then_ask).start(WIRES[0])
    assert (graph.answer(), bank.ran, len(graph.shown)) == (["wired"], [1], 2)


@pytest.mark.parametrize("updates_state", [False, True])
@pytest.mark.parametrize(
    ("call", "ran"),
    [
        (("validated", {"payment": {"amount": 5000}}), []),
        (("capped", {"amount": 5000}), [100]),
        (("purge", {"request": {}}), [["tmp.txt"]]),
    ],
)
def test_values_that_move_during_the_pause_do_not_run(graph_of, call, ran, updates_state):
    bank = Bank()
    graph = graph_of(bank, as_a_node).start(call)
    bank.balance, bank.selected = 9000, []
    if updates_state:
        graph.compiled().update_state(CONFIG, {"messages": []}, as_node=START)
    assert graph.run(Command(resume=True)).answer() and bank.ran == ran


def test_a_no_counts_though_the_predicate_has_changed(graph_of):
    bank = Bank()
    graph = graph_of(bank).start(("large", {"amount": 500}))
    bank.balance = 9000
    [answer] = graph.answer(lambda question: "Do not pay.")
    assert not bank.ran and answer.endswith("Do not pay.")


@pytest.mark.parametrize(("name", "arguments", "value"), ORDINARY_CALLS)
def test_an_approved_call_that_was_repaired_runs(graph_of, name, arguments, value):
    bank = Bank(middleware=[unchanged])
    graph_of(bank).start((name, arguments)).answer()
    assert bank.ran == [value]


def test_a_later_turn_with_the_same_call_and_id_is_asked_about_and_runs(graph_of):
    bank = Bank()
    graph = graph_of(bank)
    graph.start(WIRES[0]).answer()
    graph.start(WIRES[0]).answer()
    assert (bank.ran, len(graph.shown)) == ([1, 1], 2)


@pytest.mark.parametrize("inner_answer", [True, False])
@pytest.mark.parametrize("name", ["close", "unguarded_close"])
def test_an_inner_call_has_its_own_answer_and_the_outer_tool_runs_once(
    graph_of, name, inner_answer
):
    bank = Bank()
    graph = graph_of(bank).start((name, {"amount": 1}))
    graph.answer(lambda question: question[0] != "wire" or inner_answer)
    assert graph.shown[-1][0] == "wire" and bank.ran == ["close 1"] + [9999] * inner_answer


def test_an_inner_call_to_another_registry_is_refused(graph_of):
    bank = Bank()
    [answer] = graph_of(bank).start(("proxy", {"amount": 1})).answer()
    assert bank.ran == ["proxy 1"] and "from inside proxy" in answer


def test_an_approved_tool_can_ask_a_question_whose_answer_approves_no_inner_call(graph_of):
    bank = Bank()

    def book(options: CallOptions):
        bank.ran.append(interrupt(("Sure?", None)))
        return bank.registry.call("wire", {"amount": 9999}, **options)

    bank.registry.add(book)
    [answer] = graph_of(bank).start(("book", {})).answer()
    assert bank.ran == [True] and "wire did not run" in answer


@pytest.mark.parametrize("config", [{}, CONFIG], ids=["no thread", "thread"])
def test_an_approve_that_answers_at_once_needs_no_checkpointer(graph_of, config):
    graph = graph_of(Bank(), approve=lambda call: True)
    graph.saver = None
    assert graph.start(WIRES[0], config=config).answer() == ["wired"]


def test_nothing_of_this_shows_in_callbacks_updates_or_history():
    inputs = []

    class Recorder(BaseCallbackHandler):
        def on_tool_start(self, serialized, text, **details):
            inputs.append((text, details["inputs"]))

    graph = Graph(False, Bank()).start(WIRES[0]).compiled()
    config = CONFIG | {"callbacks": [Recorder()]}
    updates = graph.stream(Command(resume=True), config, stream_mode="updates", subgraphs=True)
    assert [list(update) for _, update in updates] == [["tools"]]
    assert inputs == [("{'amount': 1}", {"amount": 1})]
    assert all(list(state.values) == ["messages"] for state in graph.get_state_history(CONFIG))
