import sys

import pytest

from tests.support import ROOT, python


@pytest.mark.parametrize(
    "checker",
    [["mypy", "--strict"], ["pyright", "--pythonpath", sys.executable]],
    ids=["mypy", "pyright"],
)
def test_types_hold(checker):
    environment = {"PYRIGHT_PYTHON_IGNORE_WARNINGS": "1"}  # which skips its check for updates
    done = python("-m", *checker, "tests/typing_cases.py", cwd=ROOT, env=environment)
    assert done.returncode == 0, done.stdout + done.stderr
