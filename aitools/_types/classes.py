"""The fields of dataclasses, attrs classes, Structs, NamedTuples and TypedDicts."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, Protocol, get_args, get_origin

import msgspec
import typing_extensions as te

from .._core.bindings import ParameterBinding
from .._core.conversion_options import SerializerOptions
from .._core.errors import DefinitionError
from .._results.simplify import field_names
from .._signature.annotations import (
    NotYetDefined,
    own_annotations,
    peel,
    signature_of,
    substitute,
    type_variables,
)
from .._signature.docstrings import Docstring, parse_docstring
from .choices import Choice
from .metadata import alias_in, is_field_info
from .node import MISFIT, Node
from .records import OMITTED, REQUIRED, Field, Record


class Compiling(Protocol):
    """What reading a class needs of the compiler."""

    for_result: bool
    options: SerializerOptions

    def resolve(self, annotation: Any, owner: object) -> Any: ...
    def compile(self, annotation: Any, in_model: bool = False) -> Node: ...
    def delegate(self, annotation: Any, in_model: bool) -> Node: ...


def has_fields(cls: type) -> bool:
    marks = ("__dataclass_fields__", "__attrs_attrs__", "__struct_fields__", "__pydantic_fields__")
    is_named_tuple = issubclass(cls, tuple) and hasattr(cls, "_fields")
    return is_named_tuple or te.is_typeddict(cls) or any(hasattr(cls, mark) for mark in marks)


def make_field(
    name: str, annotation: Any, default: Any, compile: Callable[[Any], Node], key: str | None = None
) -> Field:
    """A field from an annotation and a default, either of which may hold a pydantic `Field`."""
    if isinstance(default, ParameterBinding):
        raise DefinitionError(f"write Annotated[..., {type(default).__name__}(...)], not a default")
    if is_field_info(default):
        annotation, default = Annotated[annotation, default], REQUIRED
    metadata = peel(annotation)[1]
    field = Field(name, alias_in(metadata) or key or name, compile(annotation), default)
    for info in filter(is_field_info, metadata):
        if getattr(info, "default_factory_takes_validated_data", False):
            raise DefinitionError("outside a pydantic model, a default_factory takes no argument")
        if field.required and not info.is_required():
            field.factory = info.default_factory or info.get_default
            field.shown = MISFIT if info.default_factory else info.default
    return field


class ClassReader:
    """Makes the node of one class, with its type variables filled in."""

    def __init__(self, annotation: Any, compiler: Compiling, in_model: bool) -> None:
        self.cls: Any = get_origin(annotation) or annotation
        self._variables = type_variables(annotation)
        self._compiler = compiler
        self._in_model = in_model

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
        # From here on pydantic would not validate the fields again.
        self._in_model = False
        if self._compiler.for_result:
            return self._record([self._field(name) for name in field_names(cls) or ()])
        return self._constructor()

    def _record(self, fields: list[Field], positional: bool = False, **options: Any) -> Record:
        for field in fields:
            field.positional |= positional and bool(field.name)
        options.setdefault("cls", self.cls)
        return Record(fields, partial(class_docs, self.cls, [f.name for f in fields]), **options)

    def _annotation(self, name: str) -> Any:
        # A TypedDict copies its bases' annotations, whose variables and module are the bases'.
        owners = self._variables if te.is_typeddict(self.cls) else self.cls.__mro__
        found = [(owner, own[name]) for owner in owners if name in (own := own_annotations(owner))]
        if te.is_typeddict(self.cls):
            found = [pair for pair in found if pair[1] == found[-1][1]]
        for owner, annotation in found:
            return self._resolve(annotation, owner)
        return Any

    def _resolve(self, annotation: Any, owner: Any) -> Any:
        annotation = self._compiler.resolve(annotation, owner)
        if type(annotation).__name__ == "InitVar":
            annotation = self._compiler.resolve(annotation.type, owner)
        return substitute(annotation, self._variables.get(owner, {}))

    def _field(
        self, name: str, default: Any = REQUIRED, key: str | None = None, annotation: Any = MISFIT
    ) -> Field:
        try:
            annotation = self._annotation(name) if annotation is MISFIT else annotation
            compile = partial(self._compiler.compile, in_model=self._in_model)
            field = make_field(name, annotation, default, compile, key)
        except NotYetDefined:
            raise
        except DefinitionError as error:
            raise DefinitionError(f"in {self.cls.__name__}.{name}, {error}") from None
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
                required = {te.Required: True, te.NotRequired: False}.get(
                    get_origin(marked), required
                )
                marked = get_args(marked)[0]
            fields.append(self._field(name, REQUIRED if required else OMITTED, None, annotation))
        others = getattr(self.cls, "__extra_items__", te.NoExtraItems)
        is_open = others not in (te.NoExtraItems, None, te.Never)
        extra = self._compiler.compile(self._resolve(others, self.cls)) if is_open else None
        return self._record(fields, cls=None, make=dict, extra=extra)

    def _struct(self) -> Record:
        cls, config, fields = self.cls, self.cls.__struct_config__, []
        self._in_model = False
        if config.tag_field is not None:
            fields.append(Field("", config.tag_field, Choice([config.tag])))
        names = cls.__struct_fields__
        defaults = dict(zip(reversed(names), reversed(cls.__struct_defaults__), strict=False))
        parameters = cls.__signature__.parameters
        for name, key in zip(names, cls.__struct_encode_fields__, strict=True):
            default = defaults.get(name, msgspec.NODEFAULT)
            field = self._field(name, REQUIRED if default is msgspec.NODEFAULT else default, key)
            if type(default).__name__ == "Factory":
                field.default, field.factory = REQUIRED, default.factory
            if (
                config.omit_defaults is False
                and self._compiler.for_result
                and default is not msgspec.UNSET
            ):
                field.default, field.factory = REQUIRED, None
            field.positional = parameters[name].kind is not inspect.Parameter.KEYWORD_ONLY
            fields.append(field)
        return self._record(fields, array_like=config.array_like)

    def _constructor(self) -> Record:
        """A dataclass or an attrs class: the real `__init__` says what can be set."""
        cls, fields = self.cls, []
        attributes = {item.alias: item for item in getattr(cls, "__attrs_attrs__", ())}
        declared = getattr(cls, "__dataclass_fields__", {})
        is_generated = getattr(cls.__init__, "__code__", None) is None or (
            cls.__init__.__code__.co_filename.startswith(("<string>", "<attrs"))
        )
        for parameter in list(signature_of(cls.__init__).parameters.values())[1:]:
            if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                continue
            name, annotation = parameter.name, MISFIT
            attribute = attributes.get(name)
            converts = attribute is not None and attribute.converter is not None
            if parameter.annotation is not parameter.empty and (converts or not is_generated):
                annotation = self._resolve(parameter.annotation, cls)
            elif attribute is not None:
                annotation = self._annotation(attribute.name)
                annotation = attribute.type or Any if annotation is Any else annotation
            # The default of a field that has a factory is a marker, which `__init__` knows.
            default = REQUIRED if parameter.default is parameter.empty else parameter.default
            field = self._field(name, default, None, annotation)
            if getattr(declared.get(name), "default_factory", None) in (list, dict, set):
                field.shown = declared[name].default_factory()
            field.positional = parameter.kind is not parameter.KEYWORD_ONLY
            fields.append(field)
        return self._record(fields)


def class_docs(cls: type, names: list[str]) -> Docstring:
    own = [
        base
        for base in reversed(cls.__mro__)
        if base.__module__.partition(".")[0] not in ("builtins", "typing", "msgspec", "pydantic")
    ]
    docs = Docstring()
    for base in own:
        docs.parameters |= parse_docstring(
            getattr(vars(base).get("__init__"), "__doc__", None), names
        ).parameters
        parsed = parse_docstring(vars(base).get("__doc__"), names)
        docs.parameters |= parsed.parameters
        # Dataclasses and NamedTuples make up a docstring from their signature.
        is_made_up = parsed.description.partition("(")[0] == base.__name__
        docs.description = "" if is_made_up else parsed.description
    return docs
