"""pydantic models and dataclasses.

A model is a record like any other, so it gets the same repair and the same refusals, and pydantic
then validates the converted fields. Only what must see the raw input is left to pydantic whole.
"""

from __future__ import annotations

import sys
import types
from collections.abc import Callable, Mapping
from functools import partial
from typing import Annotated, Any

import msgspec

from ..._core.errors import DefinitionError
from ..._core.source import Source
from ..._signature.annotations import NotYetDefined
from ..classes import ClassReader, Compiling, class_docs
from ..metadata import alias_in
from ..node import MISFIT, Node
from ..records import OMITTED, REQUIRED, Field, Record
from ..wrappers import Converted, Reference
from .delegated import Delegated, guarded_validator, own_validator


class Model(Record):
    """A record that pydantic builds. Where it can, it gets a whole tree or list in one call."""

    validator_for: Callable[[Any], Callable[[Any], Any]]
    is_nested = False

    def is_json(self) -> bool:
        # An outer model would build this one from a dict.
        return self.is_nested and self._has_json_fields()

    def build(self, value: str, source: Source) -> str:
        if not self._has_json_fields():
            return super().build(value, source)
        return f"{source.constant(self.make)}({source.constant(msgspec.to_builtins)}({value}))"

    def build_each(self, values: str, source: Source) -> str:
        if not self._has_json_fields():
            return super().build_each(values, source)
        validate = self.validator_for(types.GenericAlias(list, self.cls))
        return f"{source.constant(validate)}({source.constant(msgspec.to_builtins)}({values}))"


def _needs_guard(node: Node) -> bool:
    """Whether a model's own validator would mistreat this part of its converted fields."""
    cls = getattr(node, "cls", None)
    if decorators := getattr(cls, "__pydantic_decorators__", None):
        # It would validate a nested instance a second time.
        return bool(decorators.model_validators or _config_of(cls).get("revalidate_instances"))
    # It would look for a TypedDict's keys under their aliases.
    return isinstance(node, Delegated | Reference) or getattr(node, "make", None) is dict


def _config_of(cls: Any) -> Mapping[str, Any]:
    return getattr(cls, "model_config", None) or getattr(cls, "__pydantic_config__", {})


class ModelReader(ClassReader):
    def node(self) -> Node:
        cls, compiler = self.cls, self._compiler
        if not cls.__pydantic_complete__:
            _rebuild(cls, compiler)
        if compiler.for_result or _reads_raw_input(cls):
            return compiler.delegate(cls, self._in_model)
        is_model = hasattr(cls, "model_config")
        config = _config_of(cls)
        raw = _raw_input_fields(cls, config)
        fields = [
            self._model_field(name, info, name in raw, config.get("validate_by_alias", True))
            for name, info in cls.__pydantic_fields__.items()
            if info.init is not False and not _is_hidden(info)
        ]
        is_guarded = any(_needs_guard(n) for field in fields for n in field.node.descendants())
        guarded = partial(guarded_validator, options=compiler.options)
        make = guarded(cls) if is_guarded else cls.__pydantic_validator__.validate_python
        if getattr(cls, "__pydantic_root_model__", False):
            return Converted(fields[0].node, make, cls)
        names = list(cls.__pydantic_fields__)
        extra = compiler.compile(Any) if config.get("extra") == "allow" else None
        shared: dict[str, Any] = {"cls": cls, "extra": extra, "hidden": names if extra else ()}
        docs = partial(class_docs, cls, names)
        if not is_model:
            return Record(fields, docs, make=make if is_guarded else lambda kw: cls(**kw), **shared)
        model = Model(fields, docs, make=make, **shared)
        model.validator_for = guarded if is_guarded else own_validator
        model.is_nested = self._in_model
        return model

    def _model_field(self, name: str, info: Any, is_raw: bool, by_alias: bool) -> Field:
        annotation: Any = Annotated[self._resolve(info.annotation, self.cls), info]
        try:
            node = None if is_raw else self._compiler.compile(annotation, in_model=True)
        except NotYetDefined:
            raise
        except DefinitionError:  # pydantic may know a type or a constraint that we do not
            node = None
        node = node or self._compiler.delegate(annotation, in_model=True)
        key = (by_alias and alias_in([info])) or name
        shown = MISFIT if info.is_required() or info.default_factory else info.default
        # Left out, so that pydantic applies the default and knows which fields were set.
        default = REQUIRED if info.is_required() else OMITTED
        return Field(key, key, node, default, shown=shown, about=name)


def _reads_raw_input(cls: Any) -> bool:
    """Whether a model's validators or aliases need the input as it was sent."""
    validators = cls.__pydantic_decorators__
    return (
        any(item.info.mode != "after" for item in validators.model_validators.values())
        or any(item.info.mode == "before" for item in validators.root_validators.values())
        or any(
            hasattr(getattr(alias, "choices", [alias])[0], "path")
            for alias in (field.validation_alias for field in cls.__pydantic_fields__.values())
        )
    )


def _raw_input_fields(cls: Any, config: Mapping[str, Any]) -> set[str]:
    """The fields that pydantic changes before it checks them."""
    decorators, fields = cls.__pydantic_decorators__, cls.__pydantic_fields__
    validators = [*decorators.field_validators.values(), *decorators.validators.values()]
    names = {name for item in validators if item.info.mode != "after" for name in item.info.fields}
    if config.get("str_strip_whitespace"):
        names |= {name for name, info in fields.items() if info.metadata}
    return set(fields) if "*" in names else names


def _is_hidden(info: Any) -> bool:
    is_skipped = any(type(item).__name__ == "SkipJsonSchema" for item in info.metadata)
    return is_skipped and not info.is_required()


def _rebuild(cls: Any, compiler: Compiling) -> None:
    """Complete a model that named a class further down."""
    names: dict[str, Any] = {}
    rebuild = getattr(cls, "model_rebuild", None) or partial(
        sys.modules["pydantic.dataclasses"].rebuild_dataclass, cls
    )
    while True:
        try:
            rebuild(_types_namespace=names)
            return
        except NameError as error:
            if not error.name or error.name in names:
                raise DefinitionError(f"pydantic cannot complete {cls.__name__}: {error}") from None
            names[error.name] = compiler.resolve(error.name, cls)
