"""From a callable to a plan: all that is worked out once, and that calls only follow.

Defining a tool only sorts and compiles its parameters, so that mistakes are raised at once. The
schemas, the generated code and the result's writer are each made when they are first needed. If an
annotation names a class further down the module, even the parameters wait until first use.
"""

from __future__ import annotations

import dataclasses
import json
import threading
from collections.abc import Callable, Hashable
from functools import partial
from inspect import Parameter
from typing import TYPE_CHECKING, Any, get_args, get_origin

import msgspec
import typing_extensions as te

from .._core.bindings import Alias, FromContext, FromFactory, FromServices, ParameterBinding
from .._core.conversion_options import Schema, SchemaOptions
from .._core.declaration import AIFunctionDeclaration
from .._core.errors import DefinitionError
from .._core.json import SCALARS
from .._core.lazy import cached_property
from .._core.logs import log_info
from .._core.results import ToolResult, WithArtifact
from .._core.tool_options import ToolOptions
from .._schema.transforms import apply_options
from .._signature.annotations import NoneType, NotYetDefined, awaited_type, last_type_argument
from .._signature.callables import Target
from .._signature.docstrings import Docstring, is_plain_line, parse_docstring
from .._signature.scope import Scope
from .._types.compiler import INJECTED_TYPES, Compiler
from .._types.node import Node
from .._types.records import Record
from .inheritance import inherited_aliases
from .parameters import Parameters, ParameterSorter
from .reader import ArgumentReader, Values

if TYPE_CHECKING:  # each is imported by the first tool that needs it
    from .._types.objects import ResultEncoder, ResultWriter
    from .codegen import CallCode
    from .from_schema import SchemaDeclaration
    from .schema_reader import SchemaReader

# An annotation may use these though its module imports them only for type checkers.
_OWN_NAMES = {
    cls.__name__: cls
    for cls in (*INJECTED_TYPES, FromServices, FromContext, FromFactory, Alias, ParameterBinding)
}


class Declared(msgspec.Struct, frozen=True):
    """Where a tool's schemas come from, if that is not its function's signature.

    Attributes:
        convert: A function that the dict of arguments passes through before the call.
        enforced: The same declaration, if the arguments are to be checked against its schema.
    """

    declaration: AIFunctionDeclaration
    convert: Callable[[dict[str, Any]], dict[str, Any]] | None
    enforced: SchemaDeclaration | None = None


class Plan:
    """How one function's arguments are read, how it is called, and how its result is written.

    Copies of a tool share a plan, unless they differ in an option that it depends on.

    Args:
        scope: The names that the annotations may use, if they have been gathered before.
    """

    def __init__(
        self,
        target: Target,
        options: ToolOptions,
        declared: Declared | None = None,
        scope: Scope | None = None,
    ) -> None:
        self.target = target
        self.declared = declared
        self.enforced = declared.enforced if declared else None
        self._options_used = _options_used(options)
        self._binding_hook = options.configure_parameter_binding
        self.schema_options = options.schema_options
        self.serializer = options.serializer_options
        if not self.schema_options.closed_objects:  # accept what the schema then allows
            self.serializer = dataclasses.replace(self.serializer, unknown_keys="ignore")
        self._result_options = options.serializer_options
        self.scope = scope or Scope(target.inner, target.defining_class(), _OWN_NAMES)
        self.is_in_class_body = bool(target.owner_name) and self.scope.in_class_body
        self._hook_answers: dict[str, ParameterBinding | None] = {}
        self.schema_cache: dict[Hashable, Any] = {}
        self._lock = threading.RLock()
        self._parameters: Parameters | None = None
        try:
            self._sort_parameters()
        except NotYetDefined:
            pass  # an annotation names a class further down the module: try again at first use

    def for_options(self, options: ToolOptions) -> Plan:
        """The plan for the same function under other options; this one if they change nothing."""
        if _options_used(options) == self._options_used:
            return self
        return self._replanned(options)

    def for_owner(self, owner: type, options: ToolOptions) -> Plan:
        """The plan of a method once its class exists, with any aliases from overridden methods."""
        self.target.owner = owner
        try:
            if not inherited_aliases(self.target, self.scope.resolve):
                return self
        except NotYetDefined:
            pass
        return self._replanned(options)

    def for_declaration(self, declared: Declared) -> Plan:
        """A copy of a handler's plan for another declaration. Nothing may be cached in it yet."""
        plan = object.__new__(Plan)
        vars(plan).update(vars(self))
        plan.declared, plan.enforced = declared, declared.enforced
        plan.schema_cache = {}
        plan._lock = threading.RLock()
        return plan

    def _replanned(self, options: ToolOptions) -> Plan:
        plan = Plan(self.target, options, self.declared, self.scope)
        plan.is_in_class_body = self.is_in_class_body
        return plan

    @property
    def is_resolved(self) -> bool:
        """False while an annotation waits for a name that is defined further down."""
        return self._parameters is not None

    @property
    def parameters(self) -> Parameters:
        """Raises `DefinitionError` if an annotation still names something undefined."""
        if self._parameters is None:
            with self._lock:
                self.scope.final = True
                return self._parameters or self._sort_parameters()
        return self._parameters

    def takes(self, injected_type: type) -> bool:
        """Whether the function has a parameter of this type, such as `CallOptions`."""
        return any(item.injected_type is injected_type for item in self.parameters.supplied)

    def runs_on_loop(self, options: ToolOptions) -> bool:
        """Whether the tool needs an event loop in this process."""
        return self.target.is_async and options.executor is None

    def _sort_parameters(self) -> Parameters:
        compiler = Compiler(self.scope, self.target.inner, self.serializer)
        sorter = ParameterSorter(self.target, compiler, self._ask_hook, self.declared is not None)
        for parameter in self.target.parameters:
            try:
                sorter.add(parameter)
            except NotYetDefined:
                raise
            except DefinitionError as error:
                reason = f"its parameter {parameter.name!r} cannot work: {error}"
                raise self._error(reason) from error.__cause__
        try:
            self._parameters = sorter.finish(lambda: self.docs, repair=not self.serializer.strict)
        except DefinitionError as error:
            raise self._error(str(error)) from None
        for note in self._parameters.notes:
            log_info("Tool %s: %s.", self.target.name, note)
        try:
            _ = self.return_type
            self.scope.freeze()  # every annotation is resolved, so the frames can go
        except NotYetDefined:
            pass
        self.scope.final = True
        return self._parameters

    def _error(self, reason: str) -> DefinitionError:
        name = getattr(self.target.inner, "__qualname__", self.target.name)
        return DefinitionError(f"Cannot make a tool of {name}: {reason}.")

    def _ask_hook(self, parameter: Parameter) -> ParameterBinding | None:
        """What `configure_parameter_binding` says. It is asked once, even if planning restarts."""
        if self._binding_hook is not None and parameter.name not in self._hook_answers:
            answer = self._binding_hook(parameter)
            if not isinstance(answer, ParameterBinding | None):
                raise DefinitionError("the hook must give a ParameterBinding or None")
            self._hook_answers[parameter.name] = answer
        return self._hook_answers.get(parameter.name)

    @cached_property
    def schema_reader(self) -> SchemaReader | None:
        return self.enforced.reader(self.serializer) if self.enforced else None

    @cached_property
    def reader(self) -> ArgumentReader:
        if self.schema_reader is not None:
            return self.schema_reader.arguments
        return ArgumentReader(self.parameters.record, self.serializer)

    @cached_property
    def code(self) -> CallCode:
        from .codegen import CallCode

        # Under a JSON Schema, `self.reader` has the schema's fields. This needs the function's.
        reader = ArgumentReader(self.parameters.record, self.serializer) if self.enforced else None
        return CallCode(self.parameters, reader or self.reader, self.target.takes_positions)

    @cached_property
    def read(self) -> Callable[[Any], Values]:
        """`read(arguments)` gives the values for the function, or raises `ArgumentError`."""
        if self.schema_reader is not None:
            return self.schema_reader.read
        read = self.code.read
        convert = self.declared.convert if self.declared else None
        if convert is None:
            return read
        # With a declaration the record has no fields, so the only value is the dict of all keys.
        return lambda arguments: [convert(read(arguments)[-1])]

    @cached_property
    def encoder(self) -> ResultEncoder:
        from .._types.objects import encoder_for

        return encoder_for(self._result_options)

    @cached_property
    def writer(self) -> ResultWriter:
        _ = self.parameters  # after this, resolving never raises `NotYetDefined`
        return self._writer_for(self.result_type)

    @cached_property
    def writer_without_type(self) -> ResultWriter:
        """The writer for what `marshal_result` returns, which the annotation does not describe."""
        return self._writer_for(Any)

    def _writer_for(self, result_type: Any) -> ResultWriter:
        from .._types.objects import ResultWriter

        return ResultWriter(result_type, self.encoder, self.scope.resolve)

    @cached_property
    def docs(self) -> Docstring:
        """What all the callable's docstrings say together. An outer one wins."""
        target = self.target
        texts = target.docstrings()
        if all(map(is_plain_line, texts)):
            return Docstring(texts[0].strip() if texts else "")
        named = [item for item in target.parameters if item.kind is not item.VAR_KEYWORD]
        parse = partial(
            parse_docstring,
            names=target.hidden_names.union(item.name for item in named),
            takes_other_keys=target.takes_other_keys,
            keep_returns=not self._has_schema_for_returns,
        )
        docs, *inner = map(parse, dict.fromkeys(texts))
        for parsed in inner:
            docs.inherit(parsed)
            docs.description = docs.description or parsed.description
            docs.returns = docs.returns or parsed.returns
        return docs

    @property
    def _has_schema_for_returns(self) -> bool:
        """Whether there is a result schema, to hold what the docstring says of the result."""
        if self.target.return_annotation is Parameter.empty:
            return False
        try:
            return not _holds_content(self.result_type)
        except NotYetDefined:
            return True

    @cached_property
    def description(self) -> str:
        if self.declared is not None:
            return self.declared.declaration.description
        return self.docs.description

    @cached_property
    def return_type(self) -> Any:
        """The awaited return type: None for `-> None`, and `Any` if there is no annotation."""
        if isinstance(self.target.layers[0], type):
            return self.target.layers[0]
        try:
            annotation = self.scope.resolve(self.target.return_annotation, self.target.inner)
        except NotYetDefined:
            raise
        except DefinitionError:
            return Any
        annotation = awaited_type(annotation)
        if annotation is NoneType:
            return None
        return Any if annotation is Parameter.empty else annotation

    @property
    def result_type(self) -> Any:
        """The type of what the model gets: the return type, out of any `WithArtifact`."""
        if (get_origin(self.return_type) or self.return_type) is WithArtifact:
            return last_type_argument(self.return_type)
        return Any if self.return_type is ToolResult else self.return_type

    @cached_property
    def schema_text(self) -> str:
        """The parameter schema. As text it is small, and cannot be changed."""
        if self.enforced is not None:
            return json.dumps(apply_options(self.enforced.json_schema, self.schema_options))
        if self.declared is not None:
            return json.dumps(self.declared.declaration.json_schema)
        schema = self._schema_of(self.parameters.record)
        return json.dumps(apply_options(schema, self.schema_options))

    def _schema_of(self, node: Node) -> Schema:
        from .._types.render import render_schema

        return render_schema(node, self.encoder)

    @property
    def null_means_default(self) -> bool:
        """Whether null, for any optional key of the schema, is read as its absence."""
        if self.declared is not None:
            return self.schema_reader is not None and self.schema_reader.null_means_default
        nodes = self.parameters.record.descendants()
        if self.serializer.strict:  # null is not repaired, so it must fit as it is
            records = [node for node in nodes if isinstance(node, Record)]
            if not all(field.node.nullable for each in records for field in each.optional_keys):
                return False
        return all(node.null_means_default for node in nodes)

    @cached_property
    def _result_node(self) -> Node | None:
        _ = self.parameters  # after this, resolving never raises `NotYetDefined`
        is_annotated = self.target.return_annotation is not Parameter.empty
        if not is_annotated or self.result_type is None or _holds_content(self.result_type):
            return None
        compiler = Compiler(self.scope, self.target.inner, self.serializer, for_result=True)
        return compiler.compile(self.result_type)

    @cached_property
    def return_json_schema(self) -> Schema | None:
        if self.declared is not None:
            return self.declared.declaration.return_json_schema
        if self._result_node is None:
            return None
        schema = self._schema_of(self._result_node)
        returns = self.docs.returns
        if returns and get_origin(self.result_type) is not te.Annotated:
            schema = schema | {"description": returns}
        return apply_options(schema, self.schema_options)

    @cached_property
    def surely_fits_return_schema(self) -> Callable[[Any], bool]:
        """A quick test of a JSON value. True means that it fits, and False that it may not."""
        is_own_schema = self.declared is None and self.schema_options == SchemaOptions()
        if is_own_schema and self._result_node is not None:
            from .._types.render import conformance_test

            return conformance_test(self._result_node)
        return lambda value: False


def _options_used(options: ToolOptions) -> tuple[object, ...]:
    return options.serializer_options, options.schema_options, options.configure_parameter_binding


def _holds_content(annotation: Any) -> bool:
    """Whether a type is or contains one that is sent as content, such as an image."""
    if type(annotation) is type and annotation in SCALARS:
        return False
    from .._types.objects import is_sent_as_content

    if isinstance(annotation, type) and is_sent_as_content(annotation):
        return True
    return any(map(_holds_content, get_args(annotation)))
