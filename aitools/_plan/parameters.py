"""Sorting a function's parameters into those that the model sends and those that are supplied."""

from __future__ import annotations

import typing
from collections.abc import Callable, Collection
from functools import partial
from inspect import Parameter
from typing import Annotated, Any, get_args

import msgspec

from .._core.arguments import AIFunctionArguments
from .._core.bindings import Alias, FromFactory, ParameterBinding
from .._core.cancellation import CancellationToken
from .._core.errors import DefinitionError
from .._signature.annotations import CannotSend, NotYetDefined, is_unpack, peel
from .._signature.callables import Target
from .._signature.docstrings import Docstring
from .._signature.foreign import is_foreign_marker, refuse_foreign_injection
from .._types.anything import ANYTHING, ForBindHook
from .._types.classes import can_be_left_out, make_field
from .._types.compiler import INJECTED_TYPES, Compiler
from .._types.fields import REQUIRED, Field
from .._types.metadata import Metadata, alias_in
from .._types.node import Node
from .._types.records import Record
from .._types.wrappers import Described, unwrapped
from .inheritance import inherited_aliases
from .suppliers import Supplier, supplier_for_binding, supplier_for_type

_DEFAULT_BINDING = ParameterBinding()


class FromField(msgspec.Struct):
    """A parameter that the model sends: the field at `index` in the record of the arguments."""

    parameter: Parameter
    index: int


class FromAllKeys(msgspec.Struct):
    """The first parameter of a runner, which gets all the arguments as one dict."""

    parameter: Parameter


class LeftOut(msgspec.Struct):
    """An optional parameter of a type that a model cannot send. It keeps its default."""

    parameter: Parameter


class Supplied(msgspec.Struct):
    """A parameter that the model does not send.

    Attributes:
        injected_type: Its type, if that is what causes it to be injected, as with `ToolCall`.
        is_resource: Whether the supplier gives a factory of context managers, not the value.
        field_index: If a bind hook reads what the model sends for it, its index in the record.
    """

    parameter: Parameter
    supplier: Supplier
    injected_type: type | None = None
    is_resource: bool = False
    field_index: int | None = None


class Parameters(msgspec.Struct):
    """A function's parameters, sorted out.

    Attributes:
        sources: Where each parameter but `**kwargs` gets its value, in the signature's order.
        record: The object that the model sends.
        keyword_fields: The indexes of the record's fields that go to `**kwargs`.
        takes_extras: Whether the keys that are not fields go to `**kwargs`.
        sees_raw_arguments: Whether a hook or the function reads the arguments as they were sent.
        notes: For the developer: what the model is not offered, since it could not send it.
    """

    sources: list[FromField | FromAllKeys | LeftOut | Supplied]
    record: Record
    keyword_fields: list[int]
    takes_extras: bool
    sees_raw_arguments: bool
    notes: list[str]

    @property
    def supplied(self) -> list[Supplied]:
        return [source for source in self.sources if isinstance(source, Supplied)]


class ParameterSorter:
    """Takes the parameters one at a time, then gives their `Parameters`.

    Args:
        ask_hook: Gives what `configure_parameter_binding` says of a parameter.
        is_runner: Whether the function is a *runner*: it runs a declaration or a JSON Schema, so
            the tool's schema does not come from its signature.
    """

    def __init__(
        self,
        target: Target,
        compiler: Compiler,
        ask_hook: Callable[[Parameter], ParameterBinding | None],
        is_runner: bool,
    ) -> None:
        self._target = target
        self._compiler = compiler
        self._ask_hook = ask_hook
        self._is_runner = is_runner
        self._sources: list[FromField | FromAllKeys | LeftOut | Supplied] = []
        self._notes: list[str] = []
        self._hidden_keywords: Collection[str] = ()
        self._aliases = inherited_aliases(target, compiler.resolve)
        self._fields: list[Field] = []
        self._keyword_fields: list[int] = []
        self._keyword_docs: Callable[[], Docstring] | None = None
        self._keyword_type: Node | None = None
        self._allows_any_key = is_runner
        self._has_bind_hook = False

    def add(self, parameter: Parameter) -> None:
        """Take the next parameter. Raises `DefinitionError` if it cannot work."""
        is_variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        if self._is_runner and not self._sources and not is_variadic:
            self._sources.append(FromAllKeys(parameter))
            return
        annotation = self._compiler.resolve(parameter.annotation, self._target.inner)
        if annotation is not parameter.annotation:
            parameter = parameter.replace(annotation=annotation)
        if annotation is parameter.empty:
            annotation = Any
        left_out = self._compiler.left_out
        left_out.clear()
        try:
            if is_variadic:
                self._add_variadic(parameter, annotation)
            else:
                self._add_named(parameter, annotation)
        except CannotSend as error:
            if self._is_runner or not _is_optional(parameter):
                raise
            reason = str(error).partition(";")[0].partition("\n")[0]  # without the remedy
            self._notes.append(f"the parameter {parameter.name!r} is hidden: {reason}")
            if not is_variadic:
                self._sources.append(LeftOut(parameter))
            return
        if left_out:
            names = ", ".join(dict.fromkeys(left_out))
            self._notes.append(f"in the parameter {parameter.name!r}, a model cannot send {names}")

    def _add_variadic(self, parameter: Parameter, annotation: Any) -> None:
        if parameter.kind is parameter.VAR_KEYWORD:
            self._add_keywords(annotation)
        else:
            self._add_field(parameter, tuple[annotation, ...], ())

    def _add_named(self, parameter: Parameter, annotation: Any) -> None:
        cls, metadata, _ = peel(annotation)
        default = REQUIRED if parameter.default is parameter.empty else parameter.default
        binding = _DEFAULT_BINDING
        if cls is not CancellationToken:
            binding = self._ask_hook(parameter) or _last_binding(metadata)
        if type(binding) is ParameterBinding and binding.bind is None and cls in INJECTED_TYPES:
            self._sources.append(Supplied(parameter, supplier_for_type(cls, parameter), cls))
            self._allows_any_key |= cls is AIFunctionArguments
            return
        supplier = supplier_for_binding(binding, parameter, self._target.is_async)
        if supplier is None:
            refuse_foreign_injection(parameter)
            key = binding.name if isinstance(binding, Alias) else self._aliases.get(parameter.name)
            self._add_field(parameter, annotation, default, key)
            return
        supplied = Supplied(parameter, supplier, is_resource=isinstance(binding, FromFactory))
        self._sources.append(supplied)
        self._has_bind_hook |= binding.bind is not None
        if not binding.exclude_from_schema:
            supplied.field_index = len(self._fields)
            self._fields.append(self._field_for_hook(parameter.name, annotation, default))

    def _add_field(
        self, parameter: Parameter, annotation: Any, default: Any, key: str | None = None
    ) -> None:
        field = make_field(parameter.name, annotation, default, self._compile, key)
        self._sources.append(FromField(parameter, len(self._fields)))
        self._fields.append(field)

    def _compile(self, annotation: Any) -> Node:
        """The node of a parameter's type, without the bindings, which `_add_named` has handled."""
        base, metadata, is_optional = peel(annotation)
        rest = _without_bindings(metadata)
        if len(rest) < len(metadata):
            if is_optional:
                base = typing.Optional[base]  # noqa: UP045 (`|` fails on some aliases)
            annotation = Annotated[base, *rest] if rest else base
        return self._compiler.compile(annotation)

    def _field_for_hook(self, name: str, annotation: Any, default: Any) -> Field:
        """A field that the schema shows, and that a bind hook reads for itself."""
        metadata = peel(annotation)[1]
        try:
            shown = self._compile(annotation)
        except NotYetDefined:
            raise
        except DefinitionError:  # the hook builds it from whatever JSON it likes
            shown = Described(ANYTHING, Metadata(_without_bindings(metadata)).keywords)
        key = alias_in(metadata) or self._aliases.get(name, name)
        return Field(name, key, ForBindHook(shown), default, has_bind_hook=True)

    def _add_keywords(self, annotation: Any) -> None:
        if not is_unpack(annotation):
            self._keyword_type = self._compiler.compile(annotation)
            return
        record = unwrapped(self._compiler.compile(get_args(annotation)[0]))
        if not isinstance(record, Record):
            raise DefinitionError("Unpack needs a TypedDict")
        self._keyword_type, self._keyword_docs = record.extra, record.docs
        self._hidden_keywords = record.hidden
        for field in record.fields:
            if field.name not in self._target.preset:
                self._keyword_fields.append(len(self._fields))
                self._fields.append(field)

    def finish(self, docs: Callable[[], Docstring], repair: bool) -> Parameters:
        """The result, once every parameter has been added."""
        hidden = self._target.hidden_names.union(self._hidden_keywords)
        for source in self._sources:
            if isinstance(source, Supplied | LeftOut):
                hidden.add(source.parameter.name)
        if self._is_runner:
            if self._fields or self._keyword_type or not self._sources:
                raise DefinitionError(
                    "a runner takes the arguments as its first parameter, and any other "
                    "parameter must be injected"
                )
            hidden = set()  # the keys go into a dict, so none can clash with a parameter
        record = Record(
            self._fields,
            partial(_parameter_docs, docs, self._keyword_docs),
            extra=self._keyword_type or (ANYTHING if self._allows_any_key else None),
            hidden=tuple(hidden),
            null_is_default=repair,
        )
        return Parameters(
            self._sources,
            record,
            self._keyword_fields,
            takes_extras=self._keyword_type is not None,
            sees_raw_arguments=self._has_bind_hook or self._allows_any_key,
            notes=self._notes,
        )


def _parameter_docs(
    docs: Callable[[], Docstring], keyword_docs: Callable[[], Docstring] | None
) -> Docstring:
    """What a function says of its parameters, then what the TypedDict of its `**kwargs` says."""
    own = docs()
    merged = Docstring(parameters=own.parameters, types=own.types)
    if keyword_docs is not None:
        merged.inherit(keyword_docs())
    return merged


def _is_optional(parameter: Parameter) -> bool:
    if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
        return not is_unpack(parameter.annotation)  # a TypedDict may have required keys
    return parameter.default is not parameter.empty and can_be_left_out(parameter.default)


def _last_binding(metadata: list[Any]) -> ParameterBinding:
    for item in reversed(metadata):
        if isinstance(item, ParameterBinding) and not isinstance(item, Alias):
            return item
    return _DEFAULT_BINDING


def _without_bindings(metadata: list[Any]) -> list[Any]:
    return [
        item
        for item in metadata
        if not (isinstance(item, ParameterBinding) or is_foreign_marker(item))
    ]
