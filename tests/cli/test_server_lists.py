"""A file that lists MCP servers, as the target."""

import json
import signal
import socket
import subprocess
import sys

import pytest

from aitools._cli.main import main
from aitools.mcp import connect
from tests.mcp.plain import Plain
from tests.support import ROOT, eventually

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="sends signals")


@pytest.fixture
def plain(tmp_path):
    yield (plain := Plain(tmp_path))
    assert not plain.running()


@pytest.fixture
def target(tmp_path, plain):
    (file := tmp_path / ".mcp.json").write_text(json.dumps(plain.config()))
    return str(file)


def test_list_schema_call_and_check(target, capfd):
    def printed(command, *arguments, status=0):
        assert main([command, target, *arguments]) == status
        return capfd.readouterr().out

    assert printed("list").startswith("s_echo()\ns_die()\n")
    assert json.loads(printed("schema", "--provider", "anthropic"))[0]["name"] == "s_echo"
    assert printed("call", "s_echo", '{"a": 1}') == '{"echo": {"a": 1}}\n'
    assert "may have run" in printed("call", "s_die", "{}", "--json", status=1)
    assert "no description" in printed("check", status=1)
    assert printed("bench", "s_echo", "{}", status=2) == ""


def test_check_fails_for_a_tool_that_had_to_be_skipped(target, plain, capfd):
    assert main(["check", target, "--allow-undescribed"]) == 0
    plain.list_also(
        {"name": "array", "inputSchema": {"type": "array"}},
        {"name": "dangling", "inputSchema": {"properties": {"a": {"$ref": "#/$defs/gone"}}}},
    )
    assert main(["check", target, "--allow-undescribed"]) == 1
    printed = capfd.readouterr().out
    assert "s_array\n  error" in printed and "s_dangling\n  error" in printed


def test_a_server_that_cannot_start_is_told_in_one_line(tmp_path, capfd):
    (file := tmp_path / "a.json").write_text('{"mcpServers": {"gone": {"command": "no-such"}}}')
    assert main(["list", str(file)]) == 2
    error = capfd.readouterr().err
    assert error.count("\n") == 1 and "MCP server 'gone'" in error


def test_serve_stands_in_front_of_the_servers(target, plain):
    entry = {"command": sys.executable, "args": ["-m", "aitools", "serve", target], "cwd": ROOT}
    with connect({"mcpServers": {"front": entry}}) as tools:
        assert "may have run" in tools.call("front_s_die").text
        assert tools.call("front_s_echo", {"a": 1}).text == '{"echo": {"a": 1}}'


def test_serve_makes_the_servers_paged_and_searchable(target, plain):
    arguments = ["-m", "aitools", "serve", target, "--paged", "--searchable"]
    entry = {"command": sys.executable, "args": arguments, "cwd": ROOT}
    with connect({"mcpServers": {"f": entry}}) as tools:
        assert {tool.name for tool in tools} == {"f_search_tools", "f_call_tool", "f_read_result"}
        assert "s_echo" in tools.call("f_search_tools", {"query": "echo"}).text
        call = {"name": "s_echo", "arguments": {"text": "word " * 20_000 + "end"}}
        page = tools.call("f_call_tool", call).text
        assert len(page) <= 20_000
        [omitted] = json.loads(page)["omitted"]
        more = {"handle": json.loads(page)["handle"], "path": omitted["path"], "offset": -10}
        assert "end" in json.loads(tools.call("f_read_result", more).text)["value"]


def test_a_searchable_server_follows_the_list_behind_it(target, plain):
    plain.list_also("old")
    arguments = ["-m", "aitools", "serve", target, "--paged", "--searchable"]
    entry = {"command": sys.executable, "args": arguments, "cwd": ROOT}
    with connect({"mcpServers": {"f": entry}}) as tools:
        plain.list_also("new")
        tools.call("f_call_tool", {"name": "s_announce"})
        assert "s_new" in tools.call("f_search_tools", {"query": "new"}).text
        assert tools.call("f_call_tool", {"name": "s_new"}).status == "ok"
        assert tools.call("f_call_tool", {"name": "s_old"}).is_error


def test_paged_cannot_have_workers(target, capfd):
    assert main(["serve", target, "--http", "--paged", "--workers", "2"]) == 2
    assert "SQLiteStore" in capfd.readouterr().err


def test_serve_over_http_stops_the_servers_when_it_is_terminated(tmp_path, plain):
    (file := tmp_path / "a.json").write_text(json.dumps(plain.config(STUBBORN=1)))
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "aitools", "serve", file, "--http", "--port", str(port)]
    with open(log := tmp_path / "stderr", "w") as errors:
        front = subprocess.Popen(command, cwd=ROOT, stderr=errors)
    try:
        eventually(lambda: "running on" in log.read_text())
        with connect({"mcpServers": {"front": {"url": f"http://127.0.0.1:{port}/mcp"}}}) as tools:
            assert tools.call("front_s_echo").status == "ok"
    finally:
        front.send_signal(signal.SIGTERM)
        front.wait(30)
