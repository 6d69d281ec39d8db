"""The MCP package and the bridges are built as a user could build them, and say where they live."""

import ast
import importlib
import inspect
import typing
from importlib.util import resolve_name

import pytest

import aitools
from tests.support import ROOT

PACKAGES = ["mcp", "integrations", "toolsets"]
# Helpers that exist for these packages, and for the provider modules.
SHARED_HELPERS = {
    "aitools._tools.following",
    "aitools._tools.foreign",
    "aitools._tools.hosting",
    "aitools._schema.normalising",
    "aitools._tools.names",
    "aitools._tools.resuming",
    "aitools._tools.toolsets",
    "aitools._results",
    "aitools._results.libraries.langgraph",
    "aitools._results.libraries.mcp",
    "aitools._results.media",
    # The SDK's rule for when a predicate may waive approval. A copy could come to ask less often.
    "agents.util._approvals",
}
PUBLIC_MODULES = [
    "mcp",
    *(
        f"integrations.{name}"
        for name in ("langchain", "openai_agents", "pydantic_ai", "opentelemetry")
    ),
    *(f"providers.{file.stem}" for file in sorted((ROOT / "aitools/providers").glob("[a-z]*.py"))),
]
each_file = pytest.mark.parametrize(
    "file",
    [file for package in PACKAGES for file in sorted((ROOT / "aitools" / package).glob("*.py"))],
    ids=lambda file: f"{file.parent.name}/{file.name}",
)


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


@each_file
def test_only_public_names_are_imported(file):
    package = f"aitools.{file.parent.name}"
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            assert not any(alias.name.startswith("aitools.") for alias in node.names)
        if not isinstance(node, ast.ImportFrom):
            continue
        module = resolve_name("." * node.level + (node.module or ""), package)
        names = [alias.name for alias in node.names]
        if module == package:  # its own private modules
            continue
        assert not any(map(is_private, names))
        if module == "aitools":
            assert set(names) <= set(aitools.__all__)
        elif module == "aitools._results":
            assert names == ["media"]
        elif module not in SHARED_HELPERS and not module.startswith(f"{package}."):
            assert not any(map(is_private, module.split(".")))


@each_file
def test_no_private_attribute_of_another_object_is_used(file):
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.Attribute) and is_private(node.attr):
            assert ast.unparse(node.value) == "self", ast.unparse(node)


def classes_in(annotation):
    if isinstance(annotation, type):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from classes_in(argument)


@pytest.mark.parametrize("name", PUBLIC_MODULES)
def test_exports_name_their_module_are_documented_and_use_public_types(name):
    module = importlib.import_module(f"aitools.{name}")
    for export in [getattr(module, name) for name in module.__all__]:
        assert export.__module__ == module.__name__ and export.__doc__
        functions = [export]
        if isinstance(export, type):
            members = inspect.getmembers(export, inspect.isfunction)
            functions = [member for name, member in members if not name.startswith("_")]
        for function in functions:
            assert function.__doc__
            for annotation in typing.get_type_hints(function).values():
                for cls in classes_in(annotation):
                    assert not cls.__module__.startswith("aitools._"), cls
