"""The examples run. A `text` block after a `python` block is what that prints."""

import importlib
import json
import pkgutil
import re
import runpy
import shlex
from itertools import pairwise

import pytest

import aitools
from tests.providers.server import provider_server
from tests.providers.wire import WIRES, Chat
from tests.support import ROOT, python

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TUTORIAL = ROOT / "docs/tutorial.md"


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE
    )


def pages_with(language):
    """The tutorial is left out: it builds files, and has a test of its own."""
    pages = [page for page in PAGES if page != TUTORIAL and blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def anchors(page):
    """The ids that GitHub gives to a page's headings."""
    prose = re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.DOTALL | re.MULTILINE)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pages_with("python")
def test_the_examples_of_a_page_run_in_order(page):
    with provider_server([("a", "forecast", '{"city": "Oslo"}')]) as (environment, requests):
        done = python("-c", "\n".join(blocks(page, "python")), env=environment)
    assert done.returncode == 0, done.stderr
    if page.name == "providers.md":
        assert done.stdout.startswith("Done.\n")
        assert done.stdout.endswith("forecast {'city': 'Oslo'}\n")
        assert sum("high" in str(request) for request in requests) == 5
    elif page.name == "README.md":
        assert done.stdout == "Done.\n"
        assert requests[-1]["messages"][-1]["content"] == '{"city":"Oslo","highs":[3.5]}'
    else:
        assert done.stdout == "".join(blocks(page, "text"))


class CutOff:
    """A model whose streams reach the limit on tokens."""

    def __init__(self, wire):
        self.response = wire.response
        self.events = lambda calls: wire.events(calls, cut=True)


@pytest.mark.parametrize("is_cut_off", [False, True])
def test_each_streaming_example_leaves_a_history_that_its_sdk_sends(is_cut_off):
    next_requests = {
        "openai_chat": "openai.chat.completions.create(model=MODEL, messages=history)",
        "openai_responses": "openai.responses.create(model=MODEL, input=history)",
        "anthropic_messages": "anthropic.messages.create(model=MODEL, max_tokens=9, messages=history)",
        "gemini": "google.models.generate_content(model=MODEL, contents=history)",
        "bedrock_converse": "bedrock.converse(modelId=MODEL, messages=history)",
    }
    program = []
    for block in blocks(ROOT / "docs/providers.md", "python"):
        program += [block, *map(next_requests.get, re.findall(r"(\w+)\.Stream\(\)", block))]
    wires = {name: CutOff(wire) for name, wire in WIRES.items()} if is_cut_off else WIRES
    call = ("call_1", "forecast", '{"city": "Oslo"}')
    with provider_server([call], wires) as (environment, requests):
        done = python("-c", "\n".join(program), env=environment)
    assert done.returncode == 0, done.stderr
    sent = [request for request in requests if not {"tools", "toolConfig"} & request.keys()]
    assert len(sent) == len(next_requests)
    for request in sent:
        history = request.get("messages") or request.get("input") or request["contents"]
        _, reply, answer = map(json.dumps, history)
        assert "call_1" in reply and "forecast" in reply and "call_1" in answer
        assert ("3.5" in answer) is not is_cut_off


@pages_with("console")
def test_the_commands_of_a_page_run(page):
    for session in "".join(blocks(page, "console")).split("$ ")[1:]:
        command, _, expected = session.partition("\n")
        done = python("-m", *shlex.split(command), cwd=ROOT)
        assert done.returncode == 0, done.stderr
        assert done.stdout == expected if expected else done.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in set(re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8"))):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


class ScriptedChat(Chat):
    """A model that gives these replies in order. A reply is a list of calls, or the last words."""

    def __init__(self, replies):
        self.replies = list(replies)

    def response(self, calls, cut=False):
        reply = self.replies.pop(0)
        if not isinstance(reply, str):
            return super().response(reply)
        response = super().response([])
        response["choices"][0]["message"]["content"] = reply
        return response


def test_the_tutorial_works_step_by_step(tmp_path):
    """A block that starts with `# name.py` is added to that file. Any other is run by itself."""
    model = ScriptedChat(
        [
            [("a", "find_books", '{"genre": "crime", "max_price": 10}')],
            "We have The Moonstone, for 8 euros.",
            [("b", "my_orders", "{}")],
            "You have ordered Dracula.",
            [("c", "cancel_order", '{"order_id": 1}')],
            "Your order for Dracula is cancelled.",
        ]
    )
    steps = re.findall(
        r"^```(\w+)\n(.*?)^```", TUTORIAL.read_text("utf-8"), re.DOTALL | re.MULTILINE
    )
    with provider_server([], {"openai_chat": model}) as (environment, requests):
        environment |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONDONTWRITEBYTECODE": "1"}
        for (language, code), (_, following) in pairwise([*steps, ("", "")]):
            if file := re.match(r"# (\w+\.py)", code):
                with open(tmp_path / file[1], "a", encoding="utf-8") as growing:
                    growing.write(code)
            elif language == "python":
                # A terminal echoes what the user types at a prompt, and a pipe does not.
                typed = r"(?<=\[y/N\] ).*\n"
                keys = "".join(re.findall(typed, following))
                done = python("-c", code, cwd=tmp_path, env=environment, input=keys)
                assert (done.stderr, done.stdout) == ("", re.sub(typed, "", following))
            elif language == "console":
                command, _, expected = code.removeprefix("$ ").partition("\n")
                done = python("-m", *shlex.split(command), cwd=tmp_path, env=environment)
                assert done.returncode == 0, done.stdout + done.stderr
                printed, shown = (
                    re.sub(r"in [\d.]+s", "", text) for text in (done.stdout, expected)
                )
                assert printed.split() == shown.split()
    assert not model.replies
    answers = [request["messages"][-1] for request in requests[1::2]]
    assert [(answer["tool_call_id"], answer["content"]) for answer in answers] == [
        ("a", '[{"title":"The Moonstone","genre":"crime","price":8}]'),
        ("b", '[{"id":1,"title":"Dracula"}]'),
        ("c", "Cancelled the order for Dracula."),
    ]
    assert "ann" not in re.findall(r"\w+", str(requests))


@pytest.fixture(scope="module")
def reference():
    return runpy.run_path(str(ROOT / "docs/make_reference.py"))["Reference"]()


def test_the_reference_is_current(reference):
    is_current = (ROOT / "docs/reference.md").read_text("utf-8") == reference.text
    assert is_current, "docs/reference.md is stale. Run: python docs/make_reference.py"


def test_every_public_name_has_a_docstring(reference):
    assert not reference.undocumented, "Add docstrings, then run: python docs/make_reference.py"


def test_the_reference_has_every_name_that_can_be_imported(reference):
    headings = re.findall(r"^#+ `?([^`\n]*)", reference.text, re.MULTILINE)
    assert len({heading.lower() for heading in headings}) == len(headings)
    modules = [found.name for found in pkgutil.walk_packages(aitools.__path__, "aitools.")]
    for module in ["aitools", *(name for name in modules if "._" not in name)]:
        for name in getattr(importlib.import_module(module), "__all__", ()):
            assert name in headings or f"{module.rpartition('.')[2]}.{name}" in headings


def test_the_quickstart():
    printed = python(ROOT / "docs/examples/quickstart.py").stdout
    assert all(
        part in printed for part in ("2025-03-02", "2025-02-14", "59.80", 'did you mean "count"')
    )


def test_the_support_desk():
    done = python(ROOT / "docs/examples/support_desk.py")
    assert (done.returncode, done.stderr) == (0, "")
    assert re.findall(r"^(\w) (\w+):", done.stdout, re.MULTILINE) == [
        *[("a", "ok"), ("b", "failed"), ("c", "invalid_arguments")],
        *[("d", "needs_approval"), ("e", "timed_out"), ("f", "needs_approval")],
        *[("d", "ok"), ("f", "ok")] * 2,
    ]
    assert done.stdout.count('{"tracked":50,"refunds":["Refunded 8000 cents."]}') == 2
    assert done.stdout.endswith("Refunded: {1: 500, 2: 90000, 137: 8000}\n")
