"""Names that a module has only under `if TYPE_CHECKING:`, found by reading its source.

The block is never run. Its author may have kept an import there because it is slow or missing, so
a name is fetched only from a module that is loaded, is Python's own, or is of the same package.
"""

from __future__ import annotations

import ast
import importlib
import importlib.util
import linecache
import re
import sys
import textwrap
from collections.abc import Iterator
from functools import lru_cache
from types import ModuleType
from typing import Any, NamedTuple

# The `if`, and the lines below it that are blank or indented further.
_BLOCK = r"(?m)^([ \t]*)if (?:\w+\.)?TYPE_CHECKING\b.*\n(?:\1[ \t].*\n|[ \t]*(?:#.*)?\n)*"
_ASSIGNMENTS = (ast.Assign, ast.AnnAssign)


class Origin(NamedTuple):
    """Where a name comes from. `module` is empty if the block defines the name itself."""

    module: str
    attribute: str = ""


def origin_of(name: str, module_globals: dict[str, Any]) -> Origin | None:
    """The origin of a name that a module lacks; None if it is misspelt, or not defined yet."""
    source = "".join(linecache.getlines(module_globals.get("__file__") or "", module_globals))
    if not source:
        return Origin("") if "TYPE_CHECKING" in module_globals else None
    origin = _origins(source, module_globals.get("__package__")).get(name)
    if origin is None and not re.search(rf"\b{name}\b", source):
        return Origin("")  # it came inside another module's alias
    return origin


@lru_cache(maxsize=32)
def _origins(source: str, package: str | None) -> dict[str, Origin]:
    origins: dict[str, Origin] = {}
    for block in re.finditer(_BLOCK, source + "\n"):
        try:
            for statement in ast.walk(ast.parse(textwrap.dedent(block[0]))):
                origins.update(_names_bound_by(statement, package))
        except (SyntaxError, ImportError):  # such as an example in a docstring
            continue
    return origins


def _names_bound_by(statement: ast.AST, package: str | None) -> Iterator[tuple[str, Origin]]:
    if isinstance(statement, ast.ImportFrom):
        relative = "." * statement.level + (statement.module or "")
        module = importlib.util.resolve_name(relative, package)
        for item in statement.names:
            yield item.asname or item.name, Origin(module, item.name)
    elif isinstance(statement, ast.Import):
        for item in statement.names:
            module = item.name if item.asname else item.name.partition(".")[0]
            yield item.asname or module, Origin(module)
    elif isinstance(statement, ast.ClassDef):
        yield statement.name, Origin("")
    # An alias of `Annotated` may hold a binding, so it must fail as undefined, not be left out.
    elif isinstance(statement, _ASSIGNMENTS) and "Annotated" not in ast.unparse(statement):
        for node in ast.walk(statement):
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                yield node.id, Origin("")


def attribute_of(module: ModuleType, name: str, module_globals: dict[str, Any]) -> object:
    """What `from module import name` would give; None if there is no such thing."""
    try:
        found = getattr(module, name, None)
    except ImportError:  # a package that imports its names on demand
        return None
    return load(f"{module.__name__}.{name}", module_globals) if found is None else found


def load(name: str, module_globals: dict[str, Any]) -> ModuleType | None:
    """A module, if it is loaded or may be imported on behalf of the module with these globals."""
    if name in sys.modules:
        return sys.modules[name]
    package = name.partition(".")[0]
    is_same_package = package == (module_globals.get("__package__") or "").partition(".")[0]
    if not name or not (is_same_package or package in sys.stdlib_module_names):
        return None
    try:
        spec = importlib.util.find_spec(name)
        main = sys.modules["__main__"]
        if spec is not None and spec.origin == getattr(main, "__file__", ""):
            return main  # importing it would run the program a second time
        return importlib.import_module(name)
    except Exception:  # the function runs without this module, so its tool must too
        return None
