"""The tools of a coding agent."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from typing_extensions import TypedDict

from benchmarks.contest import Case


class Edit(TypedDict):
    old: str
    new: str


class Match(TypedDict):
    path: str
    line: int
    text: str


class Todo(TypedDict):
    title: str
    status: Literal["pending", "in_progress", "done"]


@dataclass
class Finished:
    exit_code: int
    stdout: str
    stderr: str
    seconds: float


@dataclass
class Commit:
    sha: str
    author: str
    at: datetime
    subject: str
    files: list[str]


def _source(functions: int) -> str:
    template = 'def step_{0}(rows):\n    """Scale the rows."""\n    return scale(rows, {0})\n\n\n'
    return "".join(template.format(n) for n in range(functions))


SOURCE = _source(100)
PATHS = [f"src/shop/part_{n // 10}/module_{n}.py" for n in range(100)]
EDITED = {"ok": True, "changed": ["src/shop/cart.py"]}
MATCHES = [Match(path=PATHS[n], line=7 * n + 1, text=f"    total += item_{n}") for n in range(25)]
FINISHED = Finished(0, "".join(f"tests/test_{n}.py ....  [ok]\n" for n in range(20)), "", 1.84)
COMMITS = [
    Commit(
        sha=f"{(n + 1) * 0x9E3779B97F4A7C15:040x}",
        author="Ann Berg",
        at=datetime(2025, 3, 1, 9, 30, tzinfo=UTC) + timedelta(hours=n),
        subject=f"Round the total of cart {n} once",
        files=PATHS[n : n + 3],
    )
    for n in range(15)
]
PROBLEMS = {
    "summary": {"errors": 2, "warnings": 4},
    "problems": [
        {
            "path": PATHS[n],
            "range": {"start": {"line": n, "column": 4}, "end": {"line": n, "column": 19}},
            "severity": "warning" if n % 3 else "error",
            "message": f'The name "total_{n}" is not defined',
            "fix": None,
        }
        for n in range(6)
    ],
}


def read_file(path: str, offset: int = 0, limit: int | None = None) -> str:
    """Read a text file."""
    return SOURCE


def write_file(path: str, content: str) -> None:
    """Write a text file."""


def edit_file(path: str, edits: list[Edit], dry_run: bool = False) -> dict:
    """Replace pieces of a file."""
    return EDITED


def list_files(pattern: str, exclude: list[str] | None = None) -> list[str]:
    """List the files that match a pattern."""
    return PATHS


def grep(pattern: str, path: str = ".", ignore_case: bool = False, limit: int = 50) -> list[Match]:
    """Find the lines that match a regular expression."""
    return MATCHES


async def run_command(
    command: str, timeout: float = 60.0, env: dict[str, str] | None = None
) -> Finished:
    """Run a shell command."""
    return FINISHED


def git_log(branch: str = "main", limit: int = 20, author: str | None = None) -> list[Commit]:
    """List the latest commits."""
    return COMMITS


def set_todos(todos: list[Todo]) -> str:
    """Replace the plan."""
    return "The plan was updated."


async def diagnostics(
    paths: list[str], level: Literal["error", "warning", "hint"] = "warning"
) -> dict[str, Any]:
    """Ask the language server what is wrong."""
    return PROBLEMS


_EDITS = [{"old": f"total = price_{n}", "new": f"total = round(price_{n}, 2)"} for n in range(2)]
_TODOS = [{"title": f"Fix the test of step {n}", "status": "pending"} for n in range(6)]

CASES = [
    Case(read_file, {"path": "src/shop/cart.py"}, "7 kB of text out"),
    Case(write_file, {"path": "src/shop/cart.py", "content": _source(30)}, "2 kB in, None out"),
    Case(edit_file, {"path": "src/shop/cart.py", "edits": _EDITS}, "TypedDicts in, small dict out"),
    Case(list_files, {"pattern": "**/*.py", "exclude": [".venv", "build"]}, "100 strings out"),
    Case(grep, {"pattern": r"total \+=", "path": "src", "ignore_case": True}, "25 TypedDicts out"),
    Case(run_command, {"command": "pytest -q", "timeout": 120, "env": {"CI": "1"}}, "a dataclass"),
    Case(git_log, {"limit": 15, "author": None}, "15 dataclasses with datetimes"),
    Case(set_todos, {"todos": _TODOS}, "6 TypedDicts in, short text out"),
    Case(diagnostics, {"paths": PATHS[:3], "level": "hint"}, "6 nested dicts out"),
]
