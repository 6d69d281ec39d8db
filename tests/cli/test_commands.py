import json

import pytest

from tests.support import ROOT, python

SAMPLE = "tests.mcp.sample:tools"


def aitools(*arguments, **options):
    return python("-m", "aitools", *arguments, cwd=ROOT, **options)


@pytest.mark.parametrize(
    "target",
    [SAMPLE, "tests.mcp.sample", "tests/mcp/sample.py", "tests/mcp/sample.py:tools"],
)
def test_list(target):
    assert aitools("list", target).stdout.startswith(
        "forecast(city, days?)\n    Get the forecast.\ncount(to)\n"
    )


def test_json_output_is_only_json():
    assert json.loads(aitools("list", SAMPLE, "--json").stdout)[0]["required"] == ["city"]
    assert json.loads(aitools("schema", SAMPLE).stdout)[0]["return_json_schema"]["type"] == "object"
    assert json.loads(aitools("schema", SAMPLE, "--provider", "anthropic", "--strict").stdout)[0][
        "strict"
    ]
    assert (
        json.loads(aitools("call", SAMPLE, "forecast", "{}", "--json").stdout)["status"]
        == "invalid_arguments"
    )


def test_call_takes_an_argument_a_file_or_standard_input(tmp_path):
    text = '{"city": "港"}\r\n'
    (file := tmp_path / "a.json").write_text(text, "utf-8-sig")
    for arguments, piped in [
        ([text], ""),
        ([f"@{file}"], ""),
        ([file], ""),
        (["-"], text),
        ([], text),
    ]:
        done = aitools("call", SAMPLE, "forecast", *arguments, input=piped)
        assert (done.returncode, done.stdout) == (0, '{"city":"港","high":3.0}\n')


def test_call_reports_failure_and_needs_approval():
    failed = aitools("call", SAMPLE, "forecast", '{"city": "", "days": 0}')
    assert (
        failed.returncode == 1
        and "ZeroDivisionError" in failed.stderr
        and "Traceback" not in failed.stderr
    )
    refund = ["call", SAMPLE, "refund", '{"amount": 5}', "--context", "user=ann"]
    assert "--approve" in aitools(*refund).stderr
    assert aitools(*refund, "--approve").stdout == "5 for ann\n"


def test_text_is_utf8_in_an_ascii_locale():
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = aitools("call", SAMPLE, "forecast", '{"city": "港"}', env=ascii_only)
    assert (done.returncode, done.stdout) == (0, '{"city":"港","high":3.0}\n')
    refund = ["refund", '{"amount": 5}', "--approve", "--context", "user=Åse"]
    assert aitools("call", SAMPLE, *refund, env=ascii_only).stdout == "5 for Åse\n"


@pytest.mark.parametrize(("context", "is_visible"), [([], False), (["--context", "a:=true"], True)])
def test_the_context_decides_what_is_visible(tmp_path, context, is_visible):
    (file := tmp_path / "hidden.py").write_text(
        "import aitools\n@aitools.ai_function(visible=lambda context: context['a'])\ndef audit(): ..."
    )
    assert ("audit" in aitools("list", file, *context).stdout) is is_visible
    assert ("audit" in aitools("schema", file, *context).stdout) is is_visible
    result = json.loads(aitools("call", file, "audit", "--json", *context).stdout)
    assert result["status"] == ("ok" if is_visible else "unknown_tool")


def test_a_short_state_key_is_a_mistake():
    done = aitools("serve", SAMPLE, env={"AITOOLS_STATE_KEY": "s3cret"})
    assert done.returncode == 2 and "32" in done.stderr and "s3cret" not in done.stderr


def test_bench_runs_the_tool_once():
    done = aitools("bench", SAMPLE, "forecast", '{"city": "Oslo"}', "--json")
    assert len(json.loads(done.stdout)["microseconds"]) == 3
    assert done.stderr.count("noise in a tool") == 1
    assert aitools("bench", SAMPLE, "refund", '{"amount": 5}').returncode == 2


def test_check_has_an_exit_status_for_ci(tmp_path):
    assert aitools("check", "tests.mcp.sample:forecast").returncode == 0
    done = aitools("check", SAMPLE)
    assert (
        done.returncode == 1 and "'to' has no description" in done.stdout and "bytes" in done.stdout
    )
    assert aitools("check", SAMPLE, "--allow-undescribed").returncode == 0
    (file := tmp_path / "odd.py").write_text(
        "import aitools\n@aitools.ai_function(name='a.b')\ndef f(x: dict): ...\n@aitools.ai_function\ndef g(x: dict): ..."
    )
    findings = json.loads(aitools("check", file, "--json").stdout)["findings"]
    assert {f["provider"] for f in findings if f["level"] == "error"} == {
        "openai_chat",
        "openai_responses",
        "anthropic_messages",
        "bedrock_converse",
    }
    assert any(f["tool"] == "g" and "non-strict" in f["message"] for f in findings)


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["lsit", SAMPLE],
        ["list", "no_such_module"],
        ["list", "missing.py"],
        ["list", "README.md"],
        ["list", "json:nothing"],
        ["list", "json:dumps"],
        ["list", "json"],
        ["schema", SAMPLE, "--strict"],
        ["schema", SAMPLE, "--provider", "acme"],
        ["call", "tests.remote_tools:where", "where", "@missing.json"],
        ["serve", SAMPLE, "--http", "--port", "99999"],
    ],
)
def test_a_mistake_gives_one_line(arguments):
    done = aitools(*arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert done.stderr.startswith("aitools: error: ")
