"""pydantic's validation, under aitools' rules for scalars and keys.

Left to itself pydantic takes `true` for an int, drops unknown keys, lets a hidden field be set,
validates a nested instance again, and takes exponential time on nested unions. A *guarded*
validator is made from a copy of the type's core schema in which none of that can happen:

- Each scalar is first read by aitools' own node.
- Objects forbid unknown keys, unless the class or the options allow them.
- Each named type lets its instances pass, refuses hidden keys, and caches its outcomes.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from functools import partial
from typing import Any, get_type_hints

import typing_extensions as te

from ..._core.conversion_options import SerializerOptions
from ..._core.faults import Fault, spelling
from ..._core.json import Number, plain_copy
from ..._signature.annotations import peel
from ..formatted import SCALAR_NODES
from ..node import Node
from ..reading import Invalid, Reading
from ..scalars import DECIMAL
from .core_schemas import HOLDS_DATA, CoreSchema, class_built_by, kind_of, schemas_in
from .errors import error_carrying, faults_from_pydantic
from .markers import hidden_keys, is_hidden, is_pydantic_class

# By the name that pydantic's core schemas have for them.
_SCALARS = {
    cls.__name__.lower(): node
    for cls, node in SCALAR_NODES.items()
    if cls not in (type(None), bytes, bytearray)
}
_HOLDS_FIELDS = ("model-fields", "typed-dict", "dataclass-args")
_MODEL_STATE = ("__dict__", "__pydantic_fields_set__", "__pydantic_extra__")


class _Validation:
    """The caches of one validation. Both are keyed by id, and keep the value so its id stays taken.

    Attributes:
        numbers: How each float was written. Validators see only the plain float.
        outcomes: What each named type made of a value, or the faults that it found.
    """

    def __init__(self) -> None:
        self.numbers: dict[int, tuple[float, Number]] = {}
        self.outcomes: dict[tuple[str, int], tuple[object, object]] = {}

    def plain_float(self, number: Number) -> float:
        plain = float(number)
        self.numbers[id(plain)] = plain, number
        return plain


# Not pydantic's own `context`, which the user's validators would see.
_current: ContextVar[_Validation] = ContextVar("aitools_validation")


class _Blank:
    """Stands in for a pydantic model's class in the copied schema.

    Given the real class, pydantic would use that class's own validator and ignore the copy.
    """

    __slots__ = (*_MODEL_STATE, "__pydantic_private__")


def guarded_validator(
    schema: CoreSchema, options: SerializerOptions, own_inits: Mapping[type, Node] | None = None
) -> Callable[[Any], Any]:
    """A function that validates a value by a core schema, and lets built instances pass.

    Args:
        own_inits: The node of each pydantic model inside that has its own `__init__`. Such a
            method calls pydantic unguarded, so the node reads the value instead.
    """
    from pydantic_core import SchemaValidator

    guard = _Guard(options, own_inits or {})
    validator = SchemaValidator(guard.copy(schema, is_open=False, repair=not options.strict))

    def validate(value: object) -> Any:
        validation = _Validation()
        # A copy, since a validator may change its input, which is the caller's.
        value = plain_copy(value, validation.plain_float)
        token = _current.set(validation)
        try:
            return validator.validate_python(value, strict=False)
        finally:
            _current.reset(token)

    return validate


class _Guard:
    """Makes the guarded copy of a core schema."""

    def __init__(self, options: SerializerOptions, own_inits: Mapping[type, Node]) -> None:
        self._drops_unknown = options.unknown_keys == "ignore"
        self._own_inits = own_inits

    def copy(self, part: Any, is_open: bool, repair: bool) -> Any:
        if isinstance(part, list | tuple):
            return type(part)(self.copy(item, is_open, repair) for item in part)
        if not isinstance(part, dict):
            return part
        kind = kind_of(part)
        if kind is None:
            return {name: self.copy(item, is_open, repair) for name, item in part.items()}
        schema = dict(part)
        if "config" in part:
            is_open = part["config"].get("extra_fields_behavior") == "allow"
        for key in part.keys() - HOLDS_DATA:
            # A map's key always needs parsing from a string. In a union, repair could make the
            # wrong member fit.
            may_repair = key == "keys_schema" or (repair and kind != "union")
            schema[key] = self.copy(part[key], is_open, may_repair)
        if kind in _HOLDS_FIELDS and not is_open and part.get("extra_behavior") != "allow":
            schema["extra_behavior"] = "ignore" if self._drops_unknown else "forbid"
        reference = schema.pop("ref", None)
        schema = self._guard(schema, repair)
        if reference is None:
            return schema
        return self._guard_named_type(schema, reference, class_built_by(part))

    def _guard(self, schema: CoreSchema, repair: bool) -> CoreSchema:
        from pydantic_core import core_schema

        kind = schema["type"]
        if kind in _SCALARS:
            read = partial(self._read, _SCALARS[kind], repair and not schema.get("strict"))
            return core_schema.no_info_before_validator_function(read, schema)
        if kind in ("literal", "enum") and bool not in map(type, schema.get("expected", ())):
            return core_schema.no_info_before_validator_function(_refuse_boolean, schema)
        if kind == "lax-or-strict" and _is_for_a_path(schema):
            return core_schema.no_info_before_validator_function(_refuse_empty_path, schema)
        if kind in ("model", "dataclass", "typed-dict"):
            # A TypedDict that aitools has built has its keys by name, and not by alias.
            schema["config"] = {**schema.get("config", {}), "validate_by_name": True}
        if kind == "dataclass":
            # For a generic dataclass, pydantic follows the schema and not the class's validator.
            schema.setdefault("generic_origin", schema["cls"])
        if kind == "model" and not schema.get("custom_init"):
            make = partial(_model_from_blank, schema["cls"], schema.pop("post_init", None))
            return core_schema.no_info_after_validator_function(make, schema | {"cls": _Blank})
        return schema

    def _guard_named_type(self, schema: CoreSchema, reference: str, cls: type | None) -> CoreSchema:
        from pydantic_core import core_schema

        if cls is not None and cls in self._own_inits:
            read = partial(self._read, self._own_inits[cls], True)
            return core_schema.no_info_plain_validator_function(read, ref=reference)
        hidden = _hidden_spellings(cls)
        built_class = None if te.is_typeddict(cls) else cls

        def validate_named(value: Any, validate: Callable[[Any], Any]) -> Any:
            if built_class is not None and isinstance(value, built_class):
                return value
            if not isinstance(value, Mapping | list):
                return validate(value)
            if hidden and isinstance(value, Mapping):
                return _validate_once(
                    reference, value, lambda: validate(self._without_hidden(hidden, value))
                )
            return _validate_once(reference, value, lambda: validate(value))

        return core_schema.no_info_wrap_validator_function(validate_named, schema, ref=reference)

    def _without_hidden(self, hidden: set[str], given: Mapping[Any, Any]) -> dict[Any, Any]:
        """Refuse or drop hidden keys, before the class's own validators get to set them."""
        sent = [key for key in given if spelling(str(key)) in hidden]
        if sent and not self._drops_unknown:
            raise error_carrying(
                [Fault("invalid", (sent[0],), detail="Extra inputs are not permitted")]
            )
        return {key: item for key, item in given.items() if key not in sent}

    def _read(self, node: Node, repair: bool, value: object) -> Any:
        if node is DECIMAL and (validation := _current.get(None)) is not None:
            value = validation.numbers.get(id(value), (value, value))[1]
        reading = Reading(repair=repair, drop_unknown=self._drops_unknown, round_trip=True)
        try:
            return node.read(value, reading)
        except Invalid as invalid:
            raise error_carrying(invalid.faults) from None


def _validate_once(reference: str, value: object, validate: Callable[[], object]) -> object:
    """Validate a value as a named type only once, however many members of a union hold it."""
    from pydantic_core import ValidationError

    validation = _current.get(None)
    if validation is None:  # a lazy iterable, which the tool is reading
        return validate()
    key = reference, id(value)
    if key not in validation.outcomes:
        try:
            validation.outcomes[key] = value, validate()
        except ValidationError as error:
            # As one error, or their number would double with each level.
            validation.outcomes[key] = value, Invalid(faults_from_pydantic(error, value))
    outcome = validation.outcomes[key][1]
    if isinstance(outcome, Invalid):
        raise error_carrying(outcome.faults)
    return outcome


def _model_from_blank(cls: Any, post_init: str | None, blank: _Blank) -> object:
    model = cls.__new__(cls)
    for name in _MODEL_STATE:
        if hasattr(blank, name):  # a root model has no extras
            object.__setattr__(model, name, getattr(blank, name))
    if not cls.__pydantic_root_model__:
        object.__setattr__(model, "__pydantic_private__", None)
    if post_init is not None:
        getattr(model, post_init)(None)
    return model


def _hidden_spellings(cls: type | None) -> set[str]:
    if cls is None:
        return set()
    if is_pydantic_class(cls):
        return set(map(spelling, hidden_keys(cls)))
    try:
        annotations = get_type_hints(cls, include_extras=True)
    except NameError:  # it names a local class
        annotations = cls.__annotations__
    return {spelling(name) for name, item in annotations.items() if _is_marked_hidden(item)}


def _is_marked_hidden(annotation: Any) -> bool:
    while te.get_origin(annotation) in (te.Required, te.NotRequired, te.ReadOnly):
        annotation = te.get_args(annotation)[0]
    return is_hidden(peel(annotation)[1])


def _is_for_a_path(schema: CoreSchema) -> bool:
    parts = list(schemas_in(schema["strict_schema"]))
    classes = [part["cls"] for part in parts if part["type"] == "is-instance"]
    return any(isinstance(cls, type) and issubclass(cls, os.PathLike) for cls in classes)


def _refuse_empty_path(value: object) -> object:
    if type(value) is str and not value:
        raise ValueError('expected a path, got ""')
    return value


def _refuse_boolean(value: object) -> object:
    if type(value) is bool:
        raise ValueError("expected one of the allowed values, got a boolean")
    return value
