"""Sorting a function's parameters into those that the model sends and those the host supplies."""

from __future__ import annotations

import typing
from collections.abc import Callable
from inspect import Parameter
from typing import Annotated, Any, get_args, get_origin

import msgspec
import typing_extensions as te

from .._core.arguments import AIFunctionArguments, ServiceProvider
from .._core.cancellation import CancellationToken
from .._core.errors import DefinitionError
from .._core.progress import Progress
from .._signature.annotations import NotYetDefined, peel
from .._signature.bindings import (
    Alias,
    FromFactory,
    ParameterBinding,
    Supplier,
    fall_back,
    wants_mapping,
)
from .._signature.callables import Target
from .._signature.docstrings import Docstring
from .._types.classes import make_field
from .._types.compiler import Compiler
from .._types.metadata import Metadata, alias_in
from .._types.node import Node
from .._types.records import REQUIRED, Field, Record
from .._types.wrappers import ANYTHING, Described, Unconverted, core

_UNPACK = (typing.Unpack, te.Unpack)
_DEFAULT_BINDING = ParameterBinding()


class Slot(msgspec.Struct):
    """How one parameter gets its value: from a field of the arguments, or from the host."""

    parameter: Parameter
    field: int | None = None
    supplier: Supplier | None = None
    injects: type | None = None
    """`CancellationToken` or `Progress`, which the running call provides."""
    is_resource: bool = False


class Binding(msgspec.Struct):
    """The parameters, sorted out. `keyword_fields` are those that `**kwargs` takes by name."""

    slots: list[Slot]
    record: Record
    keyword_fields: list[int]
    takes_extras: bool

    @property
    def wants_mapping(self) -> bool:
        return any(hasattr(slot.supplier, "wants_mapping") for slot in self.slots)


class Binder:
    """Takes the parameters one at a time, then gives their `Binding`."""

    def __init__(
        self,
        target: Target,
        compiler: Compiler,
        ask_hook: Callable[[Parameter], ParameterBinding | None],
    ) -> None:
        self._target = target
        self._is_async = target.is_async
        self._compiler = compiler
        self._ask_hook = ask_hook
        self._slots: list[Slot] = []
        self._fields: list[Field] = []
        self._keyword_fields: list[int] = []
        self._keyword_docs: Callable[[], Docstring] = Docstring
        self._extra: Node | None = None
        self._sees_every_key = False

    def add(self, parameter: Parameter) -> None:
        annotation = self._compiler.resolve(parameter.annotation, self._target.inner)
        if annotation is not parameter.annotation:
            parameter = parameter.replace(annotation=annotation)
        annotation = Any if annotation is parameter.empty else annotation
        if parameter.kind is parameter.VAR_KEYWORD:
            self._add_keywords(annotation)
        elif parameter.kind is parameter.VAR_POSITIONAL:
            self._add_field(parameter, tuple[annotation, ...], ())  # type: ignore[valid-type]
        else:
            self._add_named(parameter, annotation)

    def _add_named(self, parameter: Parameter, annotation: Any) -> None:
        cls, metadata, _ = peel(annotation)
        if cls is CancellationToken:
            self._slots.append(Slot(parameter, injects=cls))
            return
        default = REQUIRED if parameter.default is parameter.empty else parameter.default
        inline = [item for item in metadata if isinstance(item, ParameterBinding)]
        binding = self._ask_hook(parameter) or next(
            (item for item in inline[::-1] if not isinstance(item, Alias)), _DEFAULT_BINDING
        )
        is_plain_binding = type(binding) is ParameterBinding and binding.bind is None
        if is_plain_binding and cls in (ServiceProvider, AIFunctionArguments, Progress):
            self._sees_every_key |= cls is AIFunctionArguments
            self._slots.append(_built_in_slot(parameter, cls))
        elif supplier := binding._supplier(parameter, self._is_async):
            self._slots.append(
                Slot(parameter, None, supplier, None, isinstance(binding, FromFactory))
            )
            if not binding.exclude_from_schema:
                self._fields.append(self._hooked_field(parameter.name, annotation, default))
        else:
            key = binding.name if isinstance(binding, Alias) else None
            self._add_field(parameter, annotation, default, key)

    def _add_field(
        self, parameter: Parameter, annotation: Any, default: Any, key: str | None = None
    ) -> None:
        self._slots.append(Slot(parameter, len(self._fields)))
        self._fields.append(make_field(parameter.name, annotation, default, self._compile, key))

    def _compile(self, annotation: Any) -> Node:
        """The node of a parameter's type, less the bindings that have been dealt with."""
        base, metadata, is_optional = peel(annotation)
        if len(rest := _without_bindings(metadata)) < len(metadata):
            base = typing.Optional[base] if is_optional else base  # noqa: UP045
            annotation = Annotated[base, *rest] if rest else base
        return self._compiler.compile(annotation)

    def _hooked_field(self, name: str, annotation: Any, default: Any) -> Field:
        metadata = peel(annotation)[1]
        try:
            shown = self._compile(annotation)
        except NotYetDefined:
            raise
        except DefinitionError:  # the hook builds it from whatever JSON it likes
            shown = Described(ANYTHING, Metadata(_without_bindings(metadata)).keywords)
        return Field(name, alias_in(metadata) or name, Unconverted(shown), default, hooked=True)

    def _add_keywords(self, annotation: Any) -> None:
        if get_origin(annotation) not in _UNPACK:
            self._extra = self._compiler.compile(annotation)
            return
        record = core(self._compiler.compile(get_args(annotation)[0]))
        if not isinstance(record, Record):
            raise DefinitionError("Unpack needs a TypedDict")
        self._extra, self._keyword_docs = record.extra, record.docs
        for field in record.fields:
            if field.name not in self._target.preset:
                self._keyword_fields.append(len(self._fields))
                self._fields.append(field)

    def finish(self, docs: Callable[[], Docstring], repair: bool) -> Binding:
        keyword_docs = self._keyword_docs
        supplied = {slot.parameter.name for slot in self._slots if slot.field is None}
        record = Record(
            self._fields,
            lambda: Docstring("", keyword_docs().parameters | docs().parameters),
            extra=self._extra or (ANYTHING if self._sees_every_key else None),
            hidden=tuple(self._target.hidden_names | supplied),
            null_is_default=repair,
        )
        return Binding(self._slots, record, self._keyword_fields, self._extra is not None)


def _without_bindings(metadata: list[Any]) -> list[Any]:
    return [item for item in metadata if not isinstance(item, ParameterBinding)]


def _built_in_slot(parameter: Parameter, cls: type) -> Slot:
    def services(given: AIFunctionArguments, host: object) -> Any:
        if given.services is None:
            return fall_back(parameter, "pass services= with the call")
        return given.services

    if cls is Progress:
        return Slot(parameter, injects=cls)
    supplier = services if cls is ServiceProvider else lambda given, host: given
    return Slot(parameter, None, wants_mapping(supplier))
