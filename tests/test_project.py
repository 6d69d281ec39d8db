import ast
import re
import shutil
import subprocess
import sys
import venv

import pytest

from tests.support import ROOT, python


def test_imports_flow_as_the_architecture_page_says():
    rows = re.findall(
        r"^\| (\d+) \| (.*?) \|", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE
    )
    layers = {name: int(layer) for layer, names in rows for name in re.findall(r"\w+", names)}
    for file in (ROOT / "aitools").rglob("*.py"):
        parts = file.relative_to(ROOT / "aitools").with_suffix("").parts
        for node in ast.parse(file.read_text()).body if not parts[0].startswith("__") else ():
            if isinstance(node, ast.ImportFrom) and node.level == len(parts):
                imported = (node.module or node.names[0].name).partition(".")[0]
                assert layers[imported] <= layers[parts[0]], f"{file} imports {imported}"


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
    assert '"59.80"' in run(programs / "python", example, cwd=tmp_path)
    assert "due_date" in run(programs / "aitools", "list", example, cwd=tmp_path)
    assert list(tmp_path.glob("env/lib/*/site-packages/aitools/py.typed"))


def test_the_benchmark_runs_and_checks_its_outputs():
    sections = ["everyday", "random", "core", "backend", "requests", "catalogue"]
    sections += ["text", "dicts", "entries", "providers"]
    done = python("-m", "benchmarks", *sections, "--rounds", "1", "--seed", "1", cwd=ROOT)
    assert done.returncode == 0, done.stderr
    assert "three scalar arguments" in done.stdout and "Skipped" not in done.stdout
    assert done.stdout.count("Worst row") == 2
