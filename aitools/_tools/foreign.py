"""What the three `from_tools` functions have in common."""

from __future__ import annotations

import base64
import dis
import inspect
import json
import mimetypes
from collections.abc import Callable, Coroutine, Mapping, Sequence
from typing import Any, NamedTuple
from urllib.parse import unquote_to_bytes, urlsplit

from msgspec.structs import replace

from .._core.arguments import AIFunctionArguments
from .._core.content import AIContent, DataContent, TextContent, UriContent
from .._core.errors import ArgumentError, BindingError, DefinitionError
from .._core.faults import Fault, explain
from .._core.results import ToolResult
from .._core.tool_options import RegistryKeywords, checked_keywords
from .._run.calling import ReadArguments
from .._run.signals import is_signal
from .._schema.lean import without_null
from .._types.pydantic.errors import faults_from_pydantic
from .function import AIFunction
from .hosting import SOURCE_TOOL
from .registry import ToolRegistry

__all__ = [
    "NOT_GIVEN",
    "ContextValue",
    "ForeignTool",
    "as_json_or_text",
    "cannot_convert",
    "check_never_waits",
    "content_at",
    "invalid_arguments",
    "is_signal",
    "made_from_block",
    "not_in_context",
    "registry_of",
    "unwrap_answer",
    "uploaded_file",
    "was_approved",
    "with_null_as_absent",
    "with_originals",
]

NOT_GIVEN: Any = object()


class ForeignTool(NamedTuple):
    """A framework's tool, in the terms of `AIFunction.from_schema`.

    Attributes:
        source: The framework's own object.
        options: The tool's own options, which win over the registry's.
        guards: Its `requires_approval` and `visible`, to which the registry's are added.
    """

    source: object
    name: str
    description: str | None
    json_schema: Mapping[str, Any]
    handler: Callable[..., Any]
    options: dict[str, Any]
    guards: dict[str, Any]


def registry_of(tools: Sequence[ForeignTool], options: RegistryKeywords) -> ToolRegistry:
    """A registry of these tools. An option that is None is left to the registry.

    They keep their names, since a framework's rule for approval may go by the name.
    """
    registry = ToolRegistry(**options)
    properties = checked_keywords(options, RegistryKeywords).get("additional_properties", {})
    for tool in tools:
        if tool.name in registry:
            raise cannot_convert(tool.name, "another tool has the same name")
        converted = AIFunction.from_schema(
            tool.name,
            tool.description,
            tool.json_schema,
            tool.handler,
            additional_properties={**properties, SOURCE_TOOL: tool.source},
            **{key: value for key, value in tool.options.items() if value is not None},
        )
        # Guards that come from a registry add up with a later one's; a tool's own would replace it.
        guards = {key: value for key, value in tool.guards.items() if value}
        registry.add(ToolRegistry(**guards).add(converted))
    return registry


def with_null_as_absent(schema: dict[str, Any]) -> dict[str, Any]:
    """A function's schema, with each `x: T | None = None` as an optional `T`.

    The function cannot tell null from a missing key, and saying so allows strict mode.
    """
    required = schema.get("required", ())
    properties = {
        key: item if key in required or not isinstance(item, dict) else without_null(item)
        for key, item in schema.get("properties", {}).items()
    }
    return schema | {"properties": properties} if properties else schema


def was_approved(given: AIFunctionArguments) -> bool:
    """Whether the call that has these arguments was approved by `approve`."""
    return isinstance(given, ReadArguments) and given.is_approved


def cannot_convert(name: str, reason: str) -> DefinitionError:
    return DefinitionError(f"Cannot make a tool of {name}: {reason}.")


def not_in_context(key: str, what: str) -> BindingError:
    return BindingError(f"The tool needs {what}: pass context= with the key {key!r}.")


class ContextValue:
    """An attribute that raises `BindingError` when it is read while it holds `NOT_GIVEN`.

    Many tools and guards take a framework's context and never read the application's value in it.
    """

    def __init__(self, what: str) -> None:
        self._what = what

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __set__(self, instance: object, value: object) -> None:
        vars(instance)[self._name] = value

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if instance is None:
            return self
        value = vars(instance)[self._name]
        if value is NOT_GIVEN:
            raise not_in_context(self._name, self._what)
        return value


def check_never_waits(name: str, option: str, function: Callable[..., Any]) -> None:
    """Refuse a function that cannot become `visible`, which is sync. `async def` alone is fine."""
    function = inspect.unwrap(function)
    if not (inspect.iscoroutinefunction(function) and hasattr(function, "__code__")):
        return
    if any(step.opname == "YIELD_VALUE" for step in dis.get_instructions(function)):
        raise cannot_convert(
            name,
            f"its {option} awaits something, and aitools decides what is visible without "
            "waiting. Fetch what it needs beforehand, and pass that in the context",
        )


def unwrap_answer(answer: Any) -> Any:
    """Unwrap what a function returned. It may be a coroutine that passed `check_never_waits`."""
    if not inspect.isawaitable(answer):
        return answer
    if isinstance(answer, Coroutine):
        try:
            answer.send(None)
        except StopIteration as done:
            return done.value
        answer.close()
    raise DefinitionError("A function that decides whether a tool is visible cannot wait.")


def invalid_arguments(
    error: Exception | str, arguments: Mapping[str, Any], names: Mapping[Any, str] | None = None
) -> ArgumentError:
    """Convert a framework's refusal, which is pydantic's error or a message, to our error.

    Args:
        names: Maps the framework's keys to the names that the model knows, where they differ.
    """
    if isinstance(error, str):
        faults = [Fault("invalid", detail=error)]
    else:
        faults = faults_from_pydantic(error, arguments)
    for at, fault in enumerate(faults):
        if names and fault.path and fault.path[0] in names:
            faults[at] = replace(fault, path=(names[fault.path[0]], *fault.path[1:]))
    return ArgumentError(explain(faults), faults)


def as_json_or_text(value: Any) -> Any:
    """The result if it is plain JSON, and otherwise the `str` that its framework would have sent.

    An object's fields are not written out, since its `str` may omit some on purpose.
    """
    if not isinstance(value, str):
        try:
            json.dumps(value)
        except (TypeError, ValueError):
            return str(value)
    return value


def made_from_block(original: object, framework: str, content: AIContent) -> AIContent:
    """Note on the content which of the framework's blocks it was made from, and return it.

    That block may say more than ours can, such as the id of a file that the provider holds.
    """
    vars(content)["_originals"] = {framework: original}
    return content


def with_originals(blocks: list[Any], result: ToolResult, framework: str) -> list[Any]:
    """A result's blocks, with the framework's original block wherever the tool returned one."""
    return [
        getattr(item, "_originals", {}).get(framework, block)
        for item, block in zip(result.content, blocks, strict=True)
    ]


def uploaded_file(file_id: str | None) -> AIContent:
    """A placeholder for a file that only its provider can read."""
    return TextContent(f"The tool returned the file {file_id}, which cannot be shown here.")


def content_at(url: str, *, is_image: bool, media_type: str | None = None) -> AIContent:
    """The content in a data URL, or a link for any other URL."""
    if url.startswith("data:"):
        header, _, data = url.removeprefix("data:").partition(",")
        decode = base64.b64decode if header.endswith(";base64") else unquote_to_bytes
        return DataContent(decode(data), header.partition(";")[0] or "text/plain")
    # Providers fetch an image from its address alone, so any image type will do.
    fallback = "image/jpeg" if is_image else "application/octet-stream"
    return UriContent(url, media_type or mimetypes.guess_type(urlsplit(url).path)[0] or fallback)
