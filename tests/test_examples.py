"""The shop's backend and the coding agent in docs/examples."""

import asyncio
import importlib
import json
import os
import re
import socket
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import httpx
import psutil
import pytest
from fastapi.testclient import TestClient

from aitools import AIFunction, ToolRegistry
from tests.providers.server import provider_server
from tests.support import ROOT, eventually, python

EXAMPLES = ROOT / "docs/examples"
BOB = {"Authorization": "Bearer bob-token"}
ANN = {"Authorization": "Bearer ann-token"}
posix_only = pytest.mark.skipif(
    os.name != "posix", reason="uses process groups or inherits a socket"
)


@pytest.fixture(autouse=True)
def no_real_model(monkeypatch, tmp_path):
    monkeypatch.delenv("EXAMPLE_MODEL", raising=False)
    monkeypatch.setenv("SHOP_FOLDER", str(tmp_path))
    monkeypatch.syspath_prepend(EXAMPLES)


def test_the_examples_pass_a_strict_type_check():
    files = [EXAMPLES / "shop_backend.py", EXAMPLES / "coding_agent.py"]
    done = python("-m", "mypy", "--strict", *files, cwd=ROOT)
    assert done.returncode == 0, done.stdout


@posix_only
@pytest.mark.parametrize("example", ["shop_backend.py", "coding_agent.py"])
def test_a_server_is_asked_only_if_a_model_is_named(example):
    with provider_server([("a", "list_files", "{}")]) as (environment, requests):
        assert python(EXAMPLES / example, env=environment).returncode == 0
        assert not requests
        done = python(EXAMPLES / example, env=environment | {"EXAMPLE_MODEL": "mine"})
    assert done.returncode == 0, done.stderr
    assert "Done." in done.stdout and "mine" in str(requests[0])


# The shop


@pytest.fixture
def backend():
    return importlib.import_module("shop_backend")


@pytest.fixture
def shop(backend, monkeypatch):
    """A client for Ann. `replies` go before the stand-in's, and `histories` is what it was sent."""
    client, stand_in = TestClient(backend.app, headers=ANN), backend.stand_in
    client.replies, client.histories = [], []

    def script(history):
        client.histories.append(history)
        return client.replies.pop(0) if client.replies else stand_in(history)

    monkeypatch.setattr(backend, "stand_in", script)
    with client:
        yield client


def events(response):
    assert response.status_code == 200, response.text
    assert response.headers["content-type"].startswith("text/event-stream")
    found = re.findall(r"^event: (\w+)\ndata: (.*)$", response.text, re.MULTILINE)
    return [(kind, json.loads(data)) for kind, data in found]


def of_kind(kind, stream):
    return [data for each, data in stream if each == kind]


def say(client, text="Refund my sofa.", **options):
    return events(client.post("/chat", json={"text": text}, **options))


def hold_a_refund(client):
    [approval] = say(client)[-1][1]["approvals"]
    return f"/approvals/{approval}"


def sql(folder, statement):
    with closing(sqlite3.connect(folder / "shop.db")) as db, db:
        return db.execute(statement).fetchall()


def refunded(folder):
    return dict(sql(folder, "SELECT item, refunded FROM orders WHERE refunded"))


def test_the_shop_plays_a_session():
    done = python(EXAMPLES / "shop_backend.py")
    assert (done.returncode, done.stderr) == (0, "")
    assert re.findall(r"^\d+$", done.stdout, re.MULTILINE) == ["200", "200", "404", "200", "404"]
    assert done.stdout.count('event: done {"text": "I have refunded your sofa."}') == 1


def test_a_turn_streams_calls_progress_and_results(shop, tmp_path):
    stream = say(shop)
    growing = [call["arguments"] for call in of_kind("call", stream) if call["name"] == "refund"]
    assert growing[:3] == [{}, {"order_id": 1}, {"order_id": 1, "cents": 90000}]
    [track] = {call["id"] for call in of_kind("call", stream) if call["name"] == "track"}
    assert [
        (kind, data) for kind, data in stream if kind != "call" and data.get("id") == track
    ] == [
        ("progress", {"id": track, "done": 1, "total": 2}),
        ("progress", {"id": track, "done": 2, "total": 2}),
        ("result", {"id": track, "status": "ok", "text": "No carrier has the parcel."}),
    ]
    assert shop.get("/approvals").json() == [
        {"id": 3, "name": "refund", "arguments": {"order_id": 1, "cents": 90000}}
    ]
    assert stream[-1] == ("waiting", {"approvals": [3]}) and not refunded(tmp_path)


def test_the_model_sees_only_public_columns_of_the_users_own_orders(shop, tmp_path):
    shop.replies += [
        [
            ("my_orders", {}),
            ("refund", {"order_id": 1, "cents": 100}),
            ("refund", {"order_id": 1, "cents": 100, "user": "ann"}),
            ("refund", {"order_id": 2, "cents": 3001}),
            ("refund", {"order_id": 2, "cents": "500"}),
        ],
        "Done.",
    ]
    assert say(shop, headers=BOB)[-1] == ("done", {"text": "Done."})
    orders, foreign, posing, too_much, paid = [m["content"] for m in shop.histories[-1][-5:]]
    assert json.loads(orders) == [{"id": 2, "item": "Lamp", "cents": 3000, "refunded": 0}]
    assert foreign == "The customer has no order 1." and "user: unknown key" in posing
    assert too_much == "Only 3000 cents are left to refund."
    assert json.loads(paid) == {"id": 2, "item": "Lamp", "cents": 3000, "refunded": 500}
    assert refunded(tmp_path) == {"Lamp": 500}
    say(shop)
    assert "Lamp" not in str(shop.histories[-1])


def test_only_the_owner_sees_or_answers_an_approval(shop, tmp_path):
    path = hold_a_refund(shop)
    assert shop.get("/approvals", headers=BOB).json() == []
    for token, status in [("bob-token", 404), ("guess", 401)]:
        for approve in (True, False):
            headers = {"Authorization": f"Bearer {token}"}
            assert shop.post(path, json={"approve": approve}, headers=headers).status_code == status
    assert len(shop.get("/approvals").json()) == 1 and not refunded(tmp_path)


@pytest.mark.parametrize("reason", ["It has just arrived.", ""])
def test_a_denial_is_final_and_the_model_reads_its_reason(shop, tmp_path, reason):
    path = hold_a_refund(shop)
    stream = events(shop.post(path, json={"approve": False, "reason": reason}))
    told = shop.histories[-1][-1]["content"]
    assert "denied" in told and told.endswith(reason)
    text = "".join(piece["delta"] for piece in of_kind("text", stream))
    assert stream[-1] == ("done", {"text": text}) and text.startswith("No refund.")
    assert shop.post(path, json={"approve": True}).status_code == 404
    assert shop.get("/approvals").json() == [] and not refunded(tmp_path)


def test_the_model_is_asked_once_every_held_call_is_answered(shop, tmp_path):
    shop.replies += [[("refund", {"order_id": 1, "cents": n}) for n in (6000, 7000)], "Done."]
    assert say(shop)[-1] == ("waiting", {"approvals": [1, 2]})
    assert say(shop, "Hurry up.") == [("waiting", {"approvals": [1, 2]})]
    stream = events(shop.post("/approvals/2", json={"approve": True}))
    assert stream[-1] == ("waiting", {"approvals": [1]}) and len(shop.histories) == 1
    assert events(shop.post("/approvals/1", json={"approve": False}))[-1][0] == "done"
    denied, paid, later = [message["content"] for message in shop.histories[-1][-3:]]
    assert "denied" in denied and '"refunded":7000' in paid and later == "Hurry up."
    assert refunded(tmp_path) == {"Sofa": 7000}


def test_approvals_at_the_same_time_pay_once(shop, tmp_path):
    shop.replies += [[("refund", {"order_id": 1, "cents": 6000})], "Done."]
    path = hold_a_refund(shop)
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda _: shop.post(path, json={"approve": True}), range(4)))
    assert sorted(answer.status_code for answer in answers) == [200, 404, 404, 404]
    assert refunded(tmp_path) == {"Sofa": 6000}


def test_a_refund_whose_result_was_never_stored_is_not_paid_again(shop, tmp_path):
    shop.replies += [[("refund", {"order_id": 1, "cents": 6000})], "Done.", "Done."]
    path = hold_a_refund(shop)
    first = events(shop.post(path, json={"approve": True}))
    # What a process leaves behind if it dies just after the refund.
    sql(tmp_path, "UPDATE calls SET status = 'needs_approval'")
    sql(tmp_path, "DELETE FROM messages WHERE id = 3")
    assert events(shop.post(path, json={"approve": True})) == first
    assert refunded(tmp_path) == {"Sofa": 6000}


def test_a_model_that_never_answers_is_stopped(shop, backend):
    shop.replies += [[("my_orders", {})]] * 50
    assert say(shop)[-1][0] == "stopped" and len(shop.histories) == backend.MAX_REPLIES


@contextmanager
def served():
    """A client for the shop under uvicorn. Leaving kills the process."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = ["uvicorn", "shop_backend:app", "--app-dir", EXAMPLES, "--fd", listener.fileno()]
        server = subprocess.Popen(
            [sys.executable, "-m", *map(str, command)],
            pass_fds=[listener.fileno()],
            env=os.environ | {"PYTHONPATH": str(ROOT)},
        )
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    try:
        with httpx.Client(base_url=url, headers=ANN, timeout=120, trust_env=False) as client:
            yield client
    finally:
        server.kill()
        server.wait()


@posix_only
def test_a_conversation_outlives_a_dropped_connection_and_a_restart(tmp_path):
    with served() as client:
        with client.stream("POST", "/chat", json={"text": "Where is my sofa?"}) as response:
            assert "event: progress" in response.iter_lines()  # and hang up there
        path = hold_a_refund(client)
    assert not refunded(tmp_path)
    with served() as client:
        stream = events(client.post(path, json={"approve": True}))
    assert of_kind("result", stream)[0]["status"] == "ok"
    assert stream[-1] == ("done", {"text": "I have refunded your sofa."})
    assert refunded(tmp_path) == {"Sofa": 90000}


# The coding agent


@pytest.fixture
def agent():
    return importlib.import_module("coding_agent")


@pytest.fixture
def project(tmp_path, agent):
    folder = tmp_path.resolve() / "project"
    folder.mkdir()
    (folder / "prices.py").write_text(agent.PRICES)
    (folder / "check.py").write_text(agent.CHECK)
    return folder


def call(tools, folder, name, **arguments):
    return tools.call(name, arguments, context={"folder": folder}, approve=lambda call: True)


def work(agent, project, script, approve):
    async def run():
        async with agent.connect(script) as client:
            return await agent.work(client, project, "Fix it.", approve)

    return asyncio.run(run())


@posix_only
def test_the_agent_plays_a_session():
    done = python(EXAMPLES / "coding_agent.py")
    assert (done.returncode, done.stderr) == (0, "")
    assert re.findall(r"^> (\w+) .*\n(\w+):", done.stdout, re.MULTILINE) == [
        *[("run_command", "ok"), ("read_result", "ok"), ("read_file", "failed")],
        *[("list_files", "ok"), ("grep", "ok"), ("read_file", "invalid_arguments")],
        *[("read_file", "ok"), ("edit_file", "ok"), ("run_command", "ok")],
    ]
    assert done.stdout.endswith("check.py passes.\n")


@posix_only
def test_the_agent_reads_a_later_page_and_fixes_the_bug(agent, project):
    read, asked = [], []

    def script(history):
        read.append(history[-1]["content"])
        return agent.stand_in(history)

    work(agent, project, script, lambda call: asked.append(call.name) or True)
    _, first_page, last_page, missing, _, bad_argument, *_ = read
    assert "AssertionError" not in first_page and "AssertionError" in last_page
    assert missing.startswith("FileNotFoundError") and "price.py" in missing
    assert "first_line" in bad_argument and max(map(len, read)) <= 2000
    assert asked == ["run_command"] * 2
    assert python("-B", "check.py", cwd=project).returncode == 0


def test_a_command_that_a_person_refuses_does_not_run(agent, project, monkeypatch):
    def script(history):
        if history[-1]["role"] == "tool":
            return history[-1]["content"]
        return [("run_command", {"command": "touch ran"})]

    monkeypatch.setattr("builtins.input", lambda prompt: "Not now.")
    assert work(agent, project, script, agent.ask_person).endswith("The reason: Not now.")
    assert not (project / "ran").exists()


@posix_only
def test_the_file_tools_stay_in_the_folder_and_out_of_hidden_files(agent, project):
    outside = project.with_name("project-other")
    outside.mkdir()
    for file in (outside / "notes.txt", project / ".env"):
        file.write_text("private")
    (project / "door").symlink_to(outside)
    (project / "link.txt").symlink_to(outside / "notes.txt")
    (project / "settings").symlink_to(project / ".env")
    for path in (
        *["../project-other/notes.txt", str(outside / "notes.txt"), "door/notes.txt"],
        *["link.txt", "..", ".env", "settings"],
    ):
        for name, more in [
            *[("read_file", {}), ("list_files", {}), ("grep", {"text": "private"})],
            ("edit_file", {"old": "private", "new": "edited"}),
        ]:
            result = call(agent.tools, project, name, path=path, **more)
            assert result.status == "failed" and re.search("outside|hidden", result.text)
    assert call(agent.tools, project, "list_files").value == ["check.py", "prices.py"]
    assert call(agent.tools, project, "grep", text="private").value == []


def test_an_edit_changes_one_place_and_nothing_else(agent, project):
    file = project / "lines.txt"
    file.write_bytes("å\r\nb\r\nb\r\n".encode())
    for old, count in [("b", 2), ("c", 0)]:
        result = call(agent.tools, project, "edit_file", path=file.name, old=old, new="x")
        assert f"occurs {count} times" in result.text
    call(agent.tools, project, "edit_file", path=file.name, old="å", new="ø")
    assert file.read_bytes() == "ø\r\nb\r\nb\r\n".encode()


@posix_only
def test_a_timeout_stops_a_command_and_its_children(agent, project):
    def has_ended():
        try:
            child = psutil.Process(int((project / "pid").read_text()))
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    tools = ToolRegistry([AIFunction(agent.run_command, timeout=1)])
    result = call(tools, project, "run_command", command="sleep 100 & echo $! > pid; wait")
    assert result.status == "timed_out"
    eventually(has_ended)


@posix_only
def test_a_command_gets_no_api_key_and_cannot_print_for_ever(agent, project, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    result = call(agent.tools, project, "run_command", command='echo "[$OPENAI_API_KEY]"; exit 3')
    assert result.value == {"exit_code": 3, "output": "[]\n"}
    assert "printed too much" in call(agent.tools, project, "run_command", command="yes").text
