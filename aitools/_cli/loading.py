"""Finding the registry that a command line names."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from operator import attrgetter
from pathlib import Path
from types import ModuleType

from aitools import AIFunctionDeclaration, ToolRegistry, default_registry


class UsageError(Exception):
    """A mistake on the command line, reported in one line."""


@contextmanager
def diverted_output() -> Iterator[None]:
    """Send what tools and their child processes print to standard error."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)


def is_server_list(target: str) -> bool:
    return target.endswith((".json", ".jsonc"))


def load_registry(target: str, resources: ExitStack) -> ToolRegistry:
    """Load a target: `module`, `module:name`, `file.py`, `file.py:name` or a list of MCP servers.

    Args:
        resources: Closing it stops the MCP servers.
    """
    if is_server_list(target):
        try:
            from aitools.mcp import connect

            return resources.enter_context(connect(target))
        except ImportError as error:
            raise UsageError(str(error)) from error
    source, _, name = target.rpartition(":")
    if not source or not name.replace(".", "_").isidentifier():
        source, name = target, ""
    module = _import(source)
    if not name:
        return _only_registry(module, source)
    try:
        found = attrgetter(name)(module)
    except AttributeError:
        raise UsageError(f"{source} has nothing called {name!r}") from None
    if isinstance(found, ToolRegistry):
        return found
    if isinstance(found, list | tuple):
        return ToolRegistry(found)
    if isinstance(found, AIFunctionDeclaration):
        return ToolRegistry([found])
    raise UsageError(f"{target} is a {type(found).__name__}, not a ToolRegistry")


def _import(source: str) -> ModuleType:
    path = Path(source)
    is_file = source.endswith(".py") or path.name != source
    if is_file and not path.is_file():
        raise UsageError(f"there is no file {source}")
    sys.path.insert(0, str(path.resolve().parent if is_file else Path.cwd()))
    try:
        # Standard output is for the command's answer, or for the protocol.
        with diverted_output():
            return _run_file(path) if is_file else importlib.import_module(source)
    except Exception as error:
        message = f"cannot load {source}: {_location(error)}{type(error).__name__}: {error}"
        if is_file and "relative import" in str(error):
            message += "; name it as package.module"
        raise UsageError(message) from error


def _location(error: Exception) -> str:
    """The innermost top-level statement that was running, as `file.py:12: `, if any was."""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if frame.name == "<module>":
            return f"{Path(frame.filename).name}:{frame.lineno}: "
    return ""


def _run_file(path: Path) -> ModuleType:
    # Use the file's own name if that is free, so that its tools can be pickled for a process pool.
    name = f"_aitools_{path.stem}" if path.stem in sys.modules else path.stem
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise ImportError("it is not a Python file")
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _only_registry(module: ModuleType, source: str) -> ToolRegistry:
    own = {
        name: item
        for name, item in vars(module).items()
        if isinstance(item, ToolRegistry) and item is not default_registry
    }
    if len(set(own.values())) > 1:
        raise UsageError(f"{source} has several registries ({', '.join(own)}); write {source}:NAME")
    if not own and not default_registry:
        raise UsageError(f"{source} has no ToolRegistry and registers no tool")
    return next(iter(own.values()), default_registry)
