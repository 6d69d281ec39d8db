"""From a callable and its options to a plan, which calls only follow."""

from __future__ import annotations

import collections.abc as abc
import json
import threading
from collections.abc import Callable, Mapping
from inspect import Parameter
from typing import Any, get_args, get_origin

import typing_extensions as te
from msgspec.structs import replace

from .._core.arguments import AIFunctionArguments, ServiceProvider
from .._core.cancellation import CancellationToken
from .._core.content import AIContent
from .._core.errors import DefinitionError
from .._core.lazy import cached_property
from .._core.options import Schema, SchemaOptions, SerializerOptions
from .._core.progress import Progress
from .._results.encode import encoder_for
from .._schema.transforms import apply_options
from .._signature.annotations import NoneType, NotYetDefined, Scope
from .._signature.bindings import (
    Alias,
    FromContext,
    FromFactory,
    FromServices,
    ParameterBinding,
)
from .._signature.callables import Target
from .._signature.docstrings import Docstring, parse_docstring
from .._types.compiler import Compiler
from .._types.node import Node
from .._types.render import conformance_test, render_schema
from .parameters import Binder, Binding

_OWN_NAMES = {
    item.__name__: item
    for item in (
        *(AIFunctionArguments, ServiceProvider, CancellationToken, Progress),
        *(FromServices, FromContext, FromFactory, Alias, ParameterBinding),
    )
}
_SERIALIZER_DEFAULTS, _SCHEMA_DEFAULTS = SerializerOptions(), SchemaOptions()


class Plan:
    """Everything that is worked out once for a function. Its bound copies share it."""

    def __init__(self, target: Target, options: Mapping[str, Any]) -> None:
        self.target = target
        self.options = options
        self.serializer: SerializerOptions = (
            options.get("serializer_options") or _SERIALIZER_DEFAULTS
        )
        self.schema_options: SchemaOptions = options.get("schema_options") or _SCHEMA_DEFAULTS
        if not self.schema_options.closed_objects:  # accept what the schema then allows
            self.serializer = replace(self.serializer, unknown_keys="ignore")
        self.encoder = encoder_for(options.get("serializer_options"))
        self.scope = Scope(target.inner, target.defining_class(), _OWN_NAMES)
        self.is_in_class_body = bool(target.owner_name) and self.scope.in_class_body
        # A remote tool's schemas are its server's.
        self._given_schemas: tuple[Schema, Schema | None] | None = options.get("schemas")
        self._hook_answers: dict[str, ParameterBinding | None] = {}
        self._lock = threading.RLock()
        self._binding: Binding | None = None
        try:
            self._bind()
        except NotYetDefined:
            pass  # a class further down the module: try again at first use

    @property
    def binding(self) -> Binding:
        if self._binding is None:
            with self._lock:
                self.scope.final = True
                return self._binding or self._bind()
        return self._binding

    def _bind(self) -> Binding:
        compiler = Compiler(self.scope, self.target.inner, self.serializer)
        binder = Binder(self.target, compiler, self._ask_hook)
        for parameter in self.target.parameters:
            try:
                binder.add(parameter)
            except NotYetDefined:
                raise
            except DefinitionError as error:
                raise self._error(
                    f"its parameter {parameter.name!r} cannot work: {error}"
                ) from error.__cause__
        try:
            self._binding = binder.finish(self.docs, not self.serializer.strict)
        except DefinitionError as error:
            raise self._error(str(error)) from None
        try:
            _ = self.declared_type
            self.scope.freeze()
        except NotYetDefined:
            pass
        self.scope.final = True
        return self._binding

    def _error(self, reason: str) -> DefinitionError:
        name = getattr(self.target.inner, "__qualname__", self.target.name)
        return DefinitionError(f"Cannot make a tool of {name}: {reason}.")

    def _ask_hook(self, parameter: Parameter) -> ParameterBinding | None:
        """What `configure_parameter_binding` says. It is asked once, even if planning restarts."""
        hook = self.options.get("configure_parameter_binding")
        if hook is not None and parameter.name not in self._hook_answers:
            answer = hook(parameter)
            if not isinstance(answer, ParameterBinding | None):
                raise DefinitionError("the hook must give a ParameterBinding or None")
            self._hook_answers[parameter.name] = answer
        return self._hook_answers.get(parameter.name)

    def docs(self) -> Docstring:
        names = [*self.target.preset, *(parameter.name for parameter in self.target.parameters)]
        parsed = [parse_docstring(text, names) for text in dict.fromkeys(self.target.docstrings())]
        parameters = {name: text for doc in parsed[::-1] for name, text in doc.parameters.items()}
        description = next((doc.description for doc in parsed if doc.description), "")
        return Docstring(description, parameters, parsed[0].returns if parsed else "")

    @cached_property
    def description(self) -> str:
        return self.docs().description

    @cached_property
    def declared_type(self) -> Any:
        """The awaited return type: None for `-> None`, `Any` if there is no annotation."""
        annotation = self.target.return_annotation
        if isinstance(self.target.layers[0], type):
            return self.target.layers[0]
        try:
            declared = self.scope.resolve(annotation, self.target.inner)
        except NotYetDefined:
            raise
        except DefinitionError:
            return Any
        while _is_awaitable(get_origin(declared) or declared):
            declared = (get_args(declared) or [Any])[-1]
        if declared is NoneType:
            return None
        return Any if declared is Parameter.empty else declared

    @cached_property
    def schema_text(self) -> str:
        """The parameter schema. As text it is small, and cannot be changed."""
        if self._given_schemas:
            return json.dumps(self._given_schemas[0])
        schema = render_schema(self.binding.record, self.encoder)
        return json.dumps(apply_options(schema, self.schema_options))

    @property
    def null_means_default(self) -> bool:
        """Whether null, for any optional key of the schema, is read as its absence."""
        record = self.binding.record
        return not (
            self.serializer.strict
            or self._given_schemas
            or any(field.hooked and not field.required for field in record.fields)
            or any(node.has_foreign_objects for node in record.descendants())
        )

    @cached_property
    def _result_node(self) -> Node | None:
        _ = self.binding  # which settles the names that the annotation may use
        declared = self.declared_type
        is_annotated = self.target.return_annotation is not Parameter.empty
        if not is_annotated or declared is None or _holds_content(declared):
            return None
        return Compiler(self.scope, self.target.inner, self.serializer, True).compile(declared)

    @cached_property
    def return_json_schema(self) -> Schema | None:
        if self.options.get("exclude_result_schema"):
            return None
        if self._given_schemas:
            return self._given_schemas[1]
        if self._result_node is None:
            return None
        schema = render_schema(self._result_node, self.encoder)
        if (returns := self.docs().returns) and get_origin(self.declared_type) is not te.Annotated:
            schema = schema | {"description": returns}
        return apply_options(schema, self.schema_options)

    @cached_property
    def surely_returns(self) -> Callable[[Any], bool]:
        """A quick yes to whether a JSON value fits the return schema. False means unknown."""
        node = self._result_node
        if node is None or self._given_schemas or self.schema_options != _SCHEMA_DEFAULTS:
            return lambda value: False
        return conformance_test(node)


def _is_awaitable(cls: object) -> bool:
    is_future = getattr(cls, "__module__", "") in ("_asyncio", "asyncio.futures", "asyncio.tasks")
    return is_future or cls in (abc.Awaitable, abc.Coroutine)


def _holds_content(annotation: Any) -> bool:
    if isinstance(annotation, type) and issubclass(annotation, AIContent):
        return True
    return any(map(_holds_content, get_args(annotation)))
