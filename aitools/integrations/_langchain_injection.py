"""The injected parameters of a LangChain tool, and where their values come from.

LangGraph's markers are looked up in `langgraph.prebuilt.tool_node`, where they are defined.
"""

from __future__ import annotations

import dataclasses
import inspect
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from types import SimpleNamespace, UnionType
from typing import (
    Annotated,
    Any,
    NamedTuple,
    TypeAlias,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)

from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.tools import BaseTool, InjectedToolArg, InjectedToolCallId
from langchain_core.tools.base import get_all_basemodel_annotations
from langchain_core.utils.pydantic import get_fields
from pydantic.v1 import BaseModel as BaseModelV1

from aitools import BindingError, ToolCall
from aitools._tools.foreign import cannot_convert, not_in_context

from ._run_contexts import langchain_runtime

_Supply: TypeAlias = Callable[[ToolCall, Mapping[Any, Any]], Any]
_PARTS_OF_RUNTIME = ("state", "context", "store", "config")
_UNTYPED = (Any, object, inspect.Parameter.empty)


class Injection:
    """Supplies the injected parameters of one tool.

    Args:
        aliases: For each parameter that validation reads under an alias, its name and that alias.

    Attributes:
        keys: Every key under which an argument would reach an injected parameter.
        needs_call_id: Whether a parameter is an `InjectedToolCallId`.
    """

    def __init__(self, tool: BaseTool, aliases: Mapping[str, str]) -> None:
        self.keys: set[str] = set()
        self.needs_call_id = False
        self._suppliers: dict[str, _Supply] = {}
        self._optional: set[str] = set()
        if isinstance(tool.args_schema, type) and issubclass(tool.args_schema, BaseModelV1):
            aliases = {name: field.alias for name, field in tool.args_schema.__fields__.items()}
        for parameter in _parameters_of(tool):
            if _is_filled_in_by_langchain(parameter):
                self.keys.add(parameter.name)
            supply = _supplier_for(parameter)
            if supply is None:
                continue
            key = aliases.get(parameter.name, parameter.name)
            self._suppliers[key] = supply
            self.keys |= {parameter.name, key}
            self.needs_call_id |= supply is _call_id
            if parameter.has_default:
                self._optional.add(key)

    def added_to(
        self, arguments: dict[str, Any], call: ToolCall, context: Mapping[Any, Any]
    ) -> dict[str, Any]:
        """The tool's whole input. Injected keys that the model sent are dropped."""
        values = {key: value for key, value in arguments.items() if key not in self.keys}
        for key, supply in self._suppliers.items():
            try:
                values[key] = supply(call, context)
            except BindingError:
                if key not in self._optional:
                    raise
        return values


class _Parameter(NamedTuple):
    name: str
    annotation: Any
    has_default: bool


def _parameters_of(tool: BaseTool) -> Iterator[_Parameter]:
    """The parameters of the tool's function, then its schema's. Either may have the marker."""
    function = getattr(tool, "func", None) or getattr(tool, "coroutine", None)
    sources = [function] if function else [getattr(tool, name) for name in ("_run", "_arun")]
    for source in sources:
        try:
            signature = inspect.signature(source)
        except ValueError:  # a builtin
            continue
        for name, item in signature.parameters.items():
            try:
                annotation = _resolved(item.annotation, source)
            except NameError as error:
                if re.search("Inject|Runtime", str(item.annotation)):
                    reason = f"its parameter {name!r} looks injected, but {error}"
                    raise cannot_convert(tool.name, reason) from None
                annotation = Any
            yield _Parameter(name, annotation, item.default is not item.empty)
    if isinstance(tool.args_schema, type):
        annotations = get_all_basemodel_annotations(tool.args_schema)
        for name, field in get_fields(tool.args_schema).items():
            is_required = field.is_required() if hasattr(field, "is_required") else field.required
            annotation = annotations.get(name)
            if hasattr(field, "rebuild_annotation"):  # LangChain misses a field with some aliases
                annotation = field.rebuild_annotation()
            yield _Parameter(name, annotation, not is_required)


def _resolved(annotation: Any, function: Any) -> Any:
    """Evaluate one annotation alone, since another may name a type that is never imported."""
    while isinstance(function, partial):
        function = function.func
    module = inspect.getmodule(inspect.unwrap(function))
    holder = SimpleNamespace(__annotations__={"it": annotation})
    return get_type_hints(holder, vars(module) if module else {}, include_extras=True)["it"]


def _is_filled_in_by_langchain(parameter: _Parameter) -> bool:
    """Whether it takes the `RunnableConfig`, which some kinds of tool list in their schema."""
    return any(marker is RunnableConfig for marker in _markers_in(parameter.annotation))


def _supplier_for(parameter: _Parameter) -> _Supply | None:
    # A signature can use LangGraph's markers only if their module is loaded.
    graph = sys.modules.get("langgraph.prebuilt.tool_node")
    for marker in _markers_in(parameter.annotation):
        cls = marker if isinstance(marker, type) else type(marker)
        if issubclass(cls, InjectedToolCallId):
            return _call_id
        if graph and issubclass(cls, graph.ToolRuntime):
            return _runtime
        if graph and issubclass(cls, graph.InjectedState):
            return partial(_state, getattr(marker, "field", None))
        if graph and issubclass(cls, graph.InjectedStore):
            return _store
        if issubclass(cls, InjectedToolArg):
            return partial(_named, parameter.name)
    if parameter.name == "runtime" and parameter.annotation in _UNTYPED:
        return _runtime  # `ToolNode` gives the runtime to any parameter of this name
    return None


def _markers_in(annotation: Any) -> Iterator[Any]:
    """The annotation's class, those of a union's members, and their metadata."""
    origin = get_origin(annotation)
    if origin in (Annotated, Union, UnionType):
        for part in get_args(annotation):
            yield from _markers_in(part)
    elif type(origin or annotation).__name__ == "TypeAliasType":  # typing's or its backport's
        yield from _markers_in((origin or annotation).__value__)
    else:
        yield origin or annotation


def _call_id(call: ToolCall, context: Mapping[Any, Any]) -> str:
    return call.id


def _named(name: str, call: ToolCall, context: Mapping[Any, Any]) -> Any:
    if name not in context:
        raise not_in_context(name, "a value for its InjectedToolArg")
    return context[name]


def _part_of_runtime(name: str, context: Mapping[Any, Any]) -> Any:
    value = context[name] if name in context else getattr(langchain_runtime.get(), name, None)
    if value is None:
        raise not_in_context(name, f"a graph's {name}")
    return value


def _store(call: ToolCall, context: Mapping[Any, Any]) -> Any:
    return _part_of_runtime("store", context)


def _state(field: str | None, call: ToolCall, context: Mapping[Any, Any]) -> Any:
    state = _part_of_runtime("state", context)
    if isinstance(state, list):  # a graph whose state is only its messages
        state = {"messages": state}
    if not field:
        return state
    try:
        return state[field] if isinstance(state, Mapping) else getattr(state, field)
    except (KeyError, AttributeError):
        raise BindingError(f"The tool needs the field {field!r} of the graph's state.") from None


def _runtime(call: ToolCall, context: Mapping[Any, Any]) -> Any:
    given = {name: context[name] for name in _PARTS_OF_RUNTIME if name in context}
    if (runtime := langchain_runtime.get()) is not None:
        return dataclasses.replace(runtime, tool_call_id=call.id, **given)
    if not given:
        raise BindingError(
            "The tool needs a ToolRuntime: pass context= with any of the keys "
            "'state', 'context', 'store' and 'config'."
        )
    from langgraph.prebuilt import ToolRuntime

    return ToolRuntime(
        state=given.get("state", {}),
        context=given.get("context"),
        store=given.get("store"),
        config=ensure_config(given.get("config")),
        stream_writer=lambda chunk: None,
        tool_call_id=call.id,
    )
