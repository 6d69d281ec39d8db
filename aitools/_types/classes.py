"""The fields of dataclasses, attrs classes, Structs, NamedTuples and TypedDicts."""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, Protocol, get_args, get_origin

import msgspec
import typing_extensions as te

from .._core.bindings import ParameterBinding
from .._core.conversion_options import SerializerOptions
from .._core.errors import DefinitionError
from .._signature.annotations import (
    CannotSend,
    NotYetDefined,
    own_annotations,
    peel,
    signature_of,
    substitute,
    type_variables,
)
from .._signature.docstrings import Docstring, parse_docstring
from .._signature.foreign import refuse_foreign_marker
from .anything import ANYTHING
from .choices import Choice
from .fields import OMITTED, REQUIRED, Field
from .metadata import alias_in
from .node import Node
from .pydantic.markers import default_of, is_field_info
from .reading import NO_MATCH
from .records import Record

_ANNOTATED_IN_CLASS: Any = object()
"""In place of an annotation: use the one in the class's body."""

# What a Struct keeps in place of a default that has a factory. `msgspec.structs.fields` would tell,
# but it evaluates every annotation, and fails on one that names a local class.
_STRUCT_FACTORY = type(msgspec.defstruct("Sample", [("items", list, [])]).__struct_defaults__[0])
_LIBRARY_BASES = ("builtins", "typing", "msgspec", "pydantic")


class CompilerProtocol(Protocol):
    """The part of `Compiler` that reading a class needs. Importing it would make a circle."""

    for_result: bool
    options: SerializerOptions
    left_out: list[str]

    @property
    def may_leave_out(self) -> bool: ...
    def resolve(self, annotation: Any, owner: object) -> Any: ...
    def compile(self, annotation: Any, in_pydantic: bool = False) -> Node: ...


def has_fields(cls: type) -> bool:
    """Whether this is a dataclass, an attrs class, a Struct, a TypedDict or a NamedTuple."""
    if issubclass(cls, tuple):
        return hasattr(cls, "_fields")
    return (
        dataclasses.is_dataclass(cls)
        or issubclass(cls, msgspec.Struct)
        or te.is_typeddict(cls)
        or hasattr(cls, "__attrs_attrs__")
    )


def can_be_left_out(default: object) -> bool:
    """Whether a parameter or a field with this default works when it is not passed at all."""
    return default is not REQUIRED and not is_field_info(default)


def make_field(
    name: str, annotation: Any, default: Any, compile: Callable[[Any], Node], key: str | None = None
) -> Field:
    """A field from an annotation and a default, either of which may hold a pydantic `Field`."""
    refuse_foreign_marker(default)
    if isinstance(default, ParameterBinding):
        raise DefinitionError(f"write Annotated[..., {type(default).__name__}(...)], not a default")
    if is_field_info(default):
        annotation, default = Annotated[annotation, default], REQUIRED
    metadata = peel(annotation)[1]
    field = Field(name, alias_in(metadata) or key or name, compile(annotation), default)
    for given in filter(None, map(default_of, metadata)):
        if given.needs_other_fields:
            raise DefinitionError("outside a pydantic model, a default_factory takes no argument")
        if field.required:
            field.factory = given.make
            field.shown_default = NO_MATCH if given.has_factory else given.value
    return field


class ClassReader:
    """Makes the node of one class, with its type variables filled in."""

    def __init__(self, annotation: Any, compiler: CompilerProtocol, in_pydantic: bool) -> None:
        self.cls: Any = get_origin(annotation) or annotation
        self._variables = type_variables(annotation)
        self._compiler = compiler
        self._in_pydantic = in_pydantic
        self._annotations: dict[type, dict[str, Any]] = {object: {}, dict: {}}
        self._unsendable: dict[str, CannotSend] = {}

    def node(self) -> Node:
        cls = self.cls
        if te.is_typeddict(cls):
            return self._typed_dict()
        if issubclass(cls, msgspec.Struct):
            return self._struct()
        if issubclass(cls, tuple):
            defaults = cls._field_defaults
            fields = [self._field(name, defaults.get(name, REQUIRED)) for name in cls._fields]
            return self._record(fields, positional=True, array_like=True)
        # An enclosing pydantic model takes a dataclass instance without validating its fields.
        self._in_pydantic = False
        if self._compiler.for_result:
            from .objects import record_of

            written = record_of(cls, self._compiler.resolve)
            names = [] if written is None else [field.name for field in written.fields]
            return self._record([self._field(name) for name in names])
        return self._constructor()

    def _record(self, fields: list[Field], positional: bool = False, **options: Any) -> Record:
        for field in fields:
            field.positional |= positional and bool(field.name)
        options.setdefault("cls", self.cls)
        docs = partial(class_docs, self.cls, [field.name for field in fields])
        if not self._unsendable:
            return Record(fields, docs, **options)
        if options.get("array_like"):  # leaving a field out would shift the later ones
            raise next(iter(self._unsendable.values()))
        self._compiler.left_out += [f"{self.cls.__name__}.{name}" for name in self._unsendable]
        shown = [field for field in fields if field.name not in self._unsendable]
        for field in shown:
            field.positional = False
        return Record(shown, docs, hidden=tuple(self._unsendable), **options)

    def _annotation(self, name: str) -> Any:
        # A TypedDict copies its bases' annotations. Each must be resolved in the class that wrote
        # it, which may have other type variables or be in another module.
        is_typed_dict = te.is_typeddict(self.cls)
        owners = self._variables if is_typed_dict else self.cls.__mro__
        found = [
            (owner, own[name]) for owner in owners if name in (own := self._own_annotations(owner))
        ]
        if not found:
            return Any
        if is_typed_dict:
            found = [pair for pair in found if pair[1] == found[-1][1]]
        owner, annotation = found[0]
        return self._resolve(annotation, owner)

    def _own_annotations(self, owner: type) -> dict[str, Any]:
        if owner not in self._annotations:
            self._annotations[owner] = own_annotations(owner)
        return self._annotations[owner]

    def _resolve(self, annotation: Any, owner: Any) -> Any:
        annotation = self._compiler.resolve(annotation, owner)
        if isinstance(annotation, dataclasses.InitVar):
            annotation = self._compiler.resolve(annotation.type, owner)
        return substitute(annotation, self._variables.get(owner, {}))

    def _field(
        self,
        name: str,
        default: Any = REQUIRED,
        key: str | None = None,
        annotation: Any = _ANNOTATED_IN_CLASS,
    ) -> Field:
        try:
            if annotation is _ANNOTATED_IN_CLASS:
                annotation = self._annotation(name)
            compile = partial(self._compiler.compile, in_pydantic=self._in_pydantic)
            field = make_field(name, annotation, default, compile, key)
        except NotYetDefined:
            raise
        except DefinitionError as error:
            located = type(error)(f"in {self.cls.__name__}.{name}, {error}")
            is_optional = can_be_left_out(default) and self._compiler.may_leave_out
            if not (isinstance(located, CannotSend) and is_optional):
                raise located from None
            self._unsendable[name] = located
            field = Field(name, name, ANYTHING)  # a placeholder, which `_record` drops
        if self._compiler.for_result:
            field.key = key or name
        return field

    def _typed_dict(self) -> Record:
        fields = []
        for name in own_annotations(self.cls):
            # Postponed annotations hide NotRequired from the class itself.
            annotation, required = self._annotation(name), name in self.cls.__required_keys__
            marked = annotation
            while get_origin(marked) in (Annotated, te.ReadOnly, te.Required, te.NotRequired):
                if get_origin(marked) in (te.Required, te.NotRequired):
                    required = get_origin(marked) is te.Required
                marked = get_args(marked)[0]
            fields.append(self._field(name, REQUIRED if required else OMITTED, None, annotation))
        others = getattr(self.cls, "__extra_items__", te.NoExtraItems)
        is_open = others not in (te.NoExtraItems, None, te.Never)
        extra = self._compiler.compile(self._resolve(others, self.cls)) if is_open else None
        return self._record(fields, cls=None, make=dict, extra=extra)

    def _struct(self) -> Record:
        cls, config, fields = self.cls, self.cls.__struct_config__, []
        self._in_pydantic = False
        if config.tag_field is not None:
            fields.append(Field("", config.tag_field, Choice([config.tag])))
        names = cls.__struct_fields__
        defaults = dict(zip(reversed(names), reversed(cls.__struct_defaults__), strict=False))
        parameters = cls.__signature__.parameters
        for_result = self._compiler.for_result
        for name, key in zip(names, cls.__struct_encode_fields__, strict=True):
            if for_result and name.startswith("_"):
                continue
            default = defaults.get(name, msgspec.NODEFAULT)
            is_always_written = not config.omit_defaults and default is not msgspec.UNSET
            if default is msgspec.NODEFAULT or (for_result and is_always_written):
                default = REQUIRED
            field = self._field(name, default, key)
            if isinstance(default, _STRUCT_FACTORY):
                field.default, field.factory = REQUIRED, default.factory
            field.positional = parameters[name].kind is not inspect.Parameter.KEYWORD_ONLY
            fields.append(field)
        return self._record(fields, array_like=config.array_like)

    def _constructor(self) -> Record:
        """A dataclass or an attrs class: the real `__init__` says what can be set."""
        cls, fields = self.cls, []
        attributes = {item.alias: item for item in getattr(cls, "__attrs_attrs__", ())}
        declared = getattr(cls, "__dataclass_fields__", {})
        init_owner = next(base for base in cls.__mro__ if "__init__" in vars(base))
        is_generated = is_generated_or_builtin(cls.__init__)
        for parameter in list(signature_of(cls.__init__).parameters.values())[1:]:
            if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                continue
            name, annotation = parameter.name, _ANNOTATED_IN_CLASS
            attribute = attributes.get(name)
            converts = attribute is not None and attribute.converter is not None
            if parameter.annotation is not parameter.empty and (converts or not is_generated):
                annotation = self._resolve(parameter.annotation, init_owner)
            elif attribute is not None:
                annotation = self._annotation(attribute.name)
                if annotation is Any and attribute.type is not None:
                    annotation = attribute.type
            # The default of a field that has a factory is a marker, which `__init__` knows.
            default = REQUIRED if parameter.default is parameter.empty else parameter.default
            field = self._field(name, default, None, annotation)
            if getattr(declared.get(name), "default_factory", None) in (list, dict, set):
                field.shown_default = declared[name].default_factory()
            field.positional = parameter.kind is not parameter.KEYWORD_ONLY
            fields.append(field)
        return self._record(fields)


def is_generated_or_builtin(method: object) -> bool:
    """Whether dataclasses or attrs wrote a method, or it has no Python code at all."""
    code = getattr(method, "__code__", None)
    if code is None:
        return True
    # The file name "<string>" would not do for dataclasses, since any code under `exec` has it.
    return bool(code.co_qualname.startswith("__create_fn__") or "<attrs" in code.co_filename)


def class_docs(cls: type, names: list[str]) -> Docstring:
    """A class's description, with its fields' descriptions from its own docstring or a base's."""
    docs = Docstring()
    for base in reversed(cls.__mro__):
        if base.__module__.partition(".")[0] in _LIBRARY_BASES:
            continue
        init_text = getattr(vars(base).get("__init__"), "__doc__", None)
        of_init = parse_docstring(init_text, names)
        of_init.inherit(docs)
        text = vars(base).get("__doc__")
        # Dataclasses and NamedTuples make up a docstring from their signature.
        if isinstance(text, str) and text.partition("(")[0] == base.__name__ and "\n" not in text:
            text = None
        docs = parse_docstring(text, names)
        docs.inherit(of_init)
    return docs
