"""Print pins for the lowest versions that pyproject.toml allows.

Each argument is an extra, or `dependencies` for the required packages.
"""

import re
import sys
import tomllib
from pathlib import Path

pyproject = Path(__file__).parent.parent / "pyproject.toml"
project = tomllib.loads(pyproject.read_text("utf-8"))["project"]
groups = {"dependencies": project["dependencies"], **project["optional-dependencies"]}
requirements = [requirement for name in sys.argv[1:] for requirement in groups[name]]
for requirement in requirements:
    floor = re.match(r"([\w.-]+)>=([\d.]+)", requirement)
    if floor is None:
        sys.exit(f"Give {requirement} a lowest version in pyproject.toml.")
    print(f"{floor[1]}=={floor[2]}")
