import ast
import re
import shutil
import subprocess
import sys
import venv
from graphlib import TopologicalSorter
from importlib.util import resolve_name

import pytest

from tests.support import ROOT, python


def imports_by_module():
    """What each module of the package imports from it, at any place in its source."""
    files = {
        ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): file
        for file in (ROOT / "aitools").rglob("*.py")
    }
    imports = {}
    for module, file in files.items():
        package = module if file.stem == "__init__" else module.rpartition(".")[0]
        imports[module] = set()
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.ImportFrom):
                base = resolve_name("." * node.level + (node.module or ""), package)
                names = [f"{base}.{alias.name}" for alias in node.names]
                imports[module] |= {name if name in files else base for name in names}
        imports[module] &= files.keys()
    return imports


def test_imports_flow_as_the_architecture_page_says():
    page = (ROOT / "docs/architecture.md").read_text()
    rows = re.findall(r"^\| (\d+) \| (.*?) \|", page, re.MULTILINE)
    layers = {name: int(layer) for layer, names in rows for name in re.findall(r"\w+", names)}
    layers |= {"": layers["_tools"], "__main__": layers["_cli"]}
    for module, imported in imports_by_module().items():
        folders = [[*name.split("."), ""][1] for name in (module, *imported)]
        assert max(map(layers.__getitem__, folders)) == layers[folders[0]], module


def test_no_modules_import_each_other_in_a_circle():
    imports = imports_by_module()
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports)


def test_higher_layers_read_objects_only_with_every_library_registered():
    imports = imports_by_module()
    readers = {f"aitools._results.{name}" for name in ("converters", "encode", "records")}
    allowed = ("aitools._results.", "aitools._types.objects", "aitools._types.pydantic.results")
    assert readers <= imports["aitools._types.objects"]
    assert not [
        module for module in imports if imports[module] & readers and not module.startswith(allowed)
    ]


def test_defining_a_tool_loads_nothing_that_only_calls_need():
    source = """
import sys, aitools
imported = set(sys.modules)
@aitools.ai_function
def forecast(city: str, days: int = 1) -> dict: ...
assert set(sys.modules) == imported
print(*imported)
"""
    loaded = python("-c", source).stdout.split()
    assert "aitools._plan.plan" in loaded
    unwanted = ("aitools._results", "aitools._run", "aitools._tools.search", "fractions")
    assert not [name for name in loaded if name.startswith(unwanted)]


def test_the_first_calls_of_a_process_may_come_from_many_threads_at_once():
    source = """
import sys, threading
from concurrent.futures import ThreadPoolExecutor
import aitools, pydantic
class User(pydantic.BaseModel):
    key: pydantic.SecretStr
def user() -> User:
    return User(key="hidden")
def work(n):
    barrier.wait()
    tools = aitools.ToolRegistry([user])
    if n % 2:
        assert tools["user"].return_json_schema and tools.search("user")
    return tools.dispatch([aitools.ToolCall("a", "user", "{}")])[0].text
sys.setswitchinterval(1e-5)
barrier = threading.Barrier(8)
print(*set(ThreadPoolExecutor(8).map(work, range(8))))
"""
    done = python("-c", source)
    assert (done.stdout, done.stderr) == ('{"key":"**********"}\n', "")


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.skipif(sys.platform == "win32" or not shutil.which("git"), reason="needs git and bin/")
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_elsewhere_it_needs_only_its_two_dependencies(source, tmp_path):
    copy = tmp_path / "copy"
    shutil.copytree(
        ROOT / "aitools", copy / "aitools", ignore=shutil.ignore_patterns("__pycache__")
    )
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, copy)
    venv.create(tmp_path / "env", with_pip=True, symlinks=True)
    programs = tmp_path / "env/bin"
    if source == "wheel":
        run(programs / "pip", "wheel", "--no-deps", copy, cwd=tmp_path)
        [target] = tmp_path.glob("*.whl")
    else:
        git = [
            "git",
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@example.com",
            "-c",
            "commit.gpgsign=false",
        ]
        for step in (["init"], ["add", "."], ["commit", "-m", "Test"]):
            run(*git, *step, cwd=copy)
        target = f"git+{copy.as_uri()}"
    run(programs / "pip", "install", target, cwd=tmp_path)
    installed = tmp_path.glob("env/lib/*/site-packages/*.dist-info")
    names = {package.name.partition("-")[0] for package in installed}
    assert names - {"pip", "setuptools"} == {"aitools", "msgspec", "typing_extensions"}
    example = ROOT / "docs/examples/quickstart.py"
    assert "59.80" in run(programs / "python", example, cwd=tmp_path)
    assert "due_date" in run(programs / "aitools", "list", example, cwd=tmp_path)
    assert list(tmp_path.glob("env/lib/*/site-packages/aitools/py.typed"))


def test_the_benchmark_runs_and_checks_its_outputs():
    sections = ["everyday", "random", "core", "backend", "requests", "catalogue"]
    sections += ["text", "dicts", "entries", "providers", "schemas", "features"]
    done = python("-m", "benchmarks", *sections, "--rounds", "1", "--seed", "1", cwd=ROOT)
    assert done.returncode == 0, done.stderr
    assert "three scalar arguments" in done.stdout and "Skipped" not in done.stdout
    assert done.stdout.count("Worst row") == 2
    assert done.stdout.count(", 1,000 items ") >= 11  # no feature was left out
