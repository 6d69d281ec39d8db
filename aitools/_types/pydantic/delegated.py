"""Types that pydantic reads itself. It is imported only once an annotation has brought it in."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, get_args

from ..._core.bindings import Alias, ParameterBinding, misplaced
from ..._core.conversion_options import Schema, SerializerOptions
from ..._core.errors import DefinitionError
from ..._core.json import Number
from ..._core.lazy import cached_property
from ..._core.source import Source
from ..._schema.transforms import close_object, drop_title, typed_enum
from ..._schema.walk import nodes, transform
from ..node import Invalid, Node, Renderer, Walk, construct, decline
from ..scalars import SCALAR_NODES
from ..wrappers import Anything

# By the name that pydantic's core schemas have for them.
_SCALARS = {
    cls.__name__.lower(): node
    for cls, node in SCALAR_NODES.items()
    if cls.__name__ not in ("NoneType", "bytes", "bytearray")
}
_HOLDS_FIELDS = ("model-fields", "typed-dict", "dataclass-args")
_NOT_SCHEMAS = ("metadata", "default", "serialization", "expected", "members", "config")


def adapter_for(annotation: Any) -> Any:
    from pydantic import PydanticUserError, TypeAdapter
    from pydantic_core import SchemaError

    try:
        return TypeAdapter(annotation)
    except (PydanticUserError, SchemaError, TypeError) as error:
        raise DefinitionError(f"pydantic cannot use its type: {error}") from None


def own_validator(annotation: Any) -> Callable[[Any], Any]:
    """pydantic's validation, by its own rules."""
    return adapter_for(annotation).validator.validate_python  # type: ignore[no-any-return]


def after_validator(markers: list[Any]) -> Callable[[Any], Any]:
    """Runs `AfterValidator`s on a value that already has its type."""
    return own_validator(Annotated[Any, *markers])


class _LinearPattern:
    """A pattern run by pydantic's engine, which its author counted on: that never backtracks."""

    def __init__(self, pattern: str) -> None:
        from pydantic_core import SchemaValidator, core_schema

        self.pattern = pattern
        self.search = SchemaValidator(core_schema.str_schema(pattern=pattern)).isinstance_python


def pydantic_pattern(pattern: Any) -> Any:
    from pydantic_core import SchemaError

    try:
        return _LinearPattern(pattern) if isinstance(pattern, str) else pattern
    except SchemaError:  # it needs Python's engine
        return pattern


def guarded_validator(annotation: Any, options: SerializerOptions) -> Callable[[Any], Any]:
    """pydantic's validation, where scalars and keys follow aitools' rules and instances pass."""
    from pydantic_core import SchemaValidator, core_schema

    extra = "ignore" if options.unknown_keys == "ignore" else "forbid"

    def guard(schema: Any, is_open: bool, repair: bool) -> Any:
        if isinstance(schema, list | tuple):
            return type(schema)(guard(item, is_open, repair) for item in schema)
        if not isinstance(schema, dict):
            return schema
        # Anything without a type here maps names, such as those of fields, to schemas.
        kind = schema["type"] if isinstance(schema.get("type"), str) else None
        if kind and "config" in schema:
            is_open = schema["config"].get("extra_fields_behavior") == "allow"
        # A key is always spelt as a string; a union's members must not be made to fit.
        rules = {"keys_schema": True, "choices": repair and kind != "union"}
        copy = {
            key: item
            if kind and key in _NOT_SCHEMAS
            else guard(item, is_open, rules.get(key, repair))
            for key, item in schema.items()
        }
        if kind in _HOLDS_FIELDS and not is_open and copy.get("extra_behavior") != "allow":
            copy["extra_behavior"] = extra
        if kind in _SCALARS:
            read = partial(_read_scalar, _SCALARS[kind], repair and not schema.get("strict"))
            ref = copy.pop("ref", None)
            return core_schema.no_info_before_validator_function(read, copy, ref=ref)
        if kind in ("literal", "enum") and bool not in map(type, schema.get("expected", ())):
            return core_schema.no_info_before_validator_function(
                _no_bool, copy, ref=copy.pop("ref", None)
            )
        if kind and "ref" in copy and (cls := _class_of(schema)):
            unless_built = partial(_unless_built, cls)
            return core_schema.no_info_wrap_validator_function(
                unless_built, copy, ref=copy.pop("ref")
            )
        return copy

    schema = guard(adapter_for(annotation).core_schema, False, not options.strict)
    # Left to itself, pydantic would use each model's own validator in place of the guarded one.
    can_choose = "_use_prebuilt" in inspect.signature(SchemaValidator).parameters
    choice: dict[str, Any] = {"_use_prebuilt": False} if can_choose else {}
    return partial(SchemaValidator(schema, **choice).validate_python, strict=False, by_name=True)


def _class_of(schema: Any) -> type | None:
    """The model or dataclass that a core schema builds, under its validators."""
    while schema["type"].startswith("function-") and "schema" in schema:
        schema = schema["schema"]
    return schema["cls"] if schema["type"] in ("model", "dataclass") else None


def _unless_built(cls: type, value: Any, validate: Callable[[Any], Any]) -> Any:
    return value if isinstance(value, cls) else validate(value)


def _no_bool(value: Any) -> Any:
    if type(value) is bool:
        raise ValueError("expected one of the allowed values, got a boolean")
    return value


def _read_scalar(node: Node, repair: bool, value: Any) -> Any:
    try:
        return node.read(value, Walk(repair, round_trip=True))
    except Invalid as invalid:
        raise ValueError(str(invalid.faults[0])) from None


def _refuse_bindings(part: Any, seen: set[type]) -> None:
    """pydantic would ignore one, and so let the model set the field."""
    if isinstance(part, ParameterBinding) and not isinstance(part, Alias):
        raise misplaced(part)
    inside = list(get_args(part))
    if isinstance(part, type) and part not in seen:
        seen.add(part)
        for info in getattr(part, "__pydantic_fields__", {}).values():
            inside += [info.annotation, *info.metadata]
    elif isinstance(metadata := getattr(part, "metadata", None), list):
        inside += metadata
    for item in inside:
        _refuse_bindings(item, seen)


class Delegated(Anything):
    """A value that pydantic reads from parsed JSON.

    Args:
        mode: pydantic's name for the direction.
        options: None inside a model, which will validate this field itself.
    """

    runs_user_code = True

    def __init__(self, annotation: Any, mode: str, options: SerializerOptions | None) -> None:
        _refuse_bindings(annotation, set())
        adapter = adapter_for(annotation)
        try:
            self._schema: Schema = adapter.json_schema(mode=mode)
        except Exception as error:
            raise DefinitionError(f"pydantic has no JSON Schema for its type: {error}") from None
        self.annotation = annotation
        self._options = options
        self.has_foreign_objects = any("properties" in node for node in nodes(self._schema))
        self.nullable = {"type": "null"} in self._schema.get("anyOf", ())
        self.needs_text = "'type': 'decimal'" in repr(adapter.core_schema)
        self.expected = f"a valid {self._schema.get('format', self._schema.get('type', 'value'))}"

    @cached_property
    def _validate(self) -> Callable[[Any], Any]:
        if self._options is None:
            return lambda value: value
        return guarded_validator(self.annotation, self._options)

    def build(self, value: str, source: Source) -> str:
        if self.needs_text:
            return f"{source.constant(decline)}({value})"
        return value if self._options is None else f"{source.constant(self._validate)}({value})"

    def number(self, value: Number) -> Any:
        # Still a float to whoever meets it, but a Decimal further in gets its digits.
        return value if self.needs_text else float(value)

    def take(self, value: Any, walk: Walk) -> Any:
        kind = {"object": dict, "array": list}.get(self._schema.get("type", ""))
        # A validator may have its own use for a string, unless it plainly holds the JSON.
        if walk.repair and type(value) is str and type(walk.decoded(value)) is kind:
            value = walk.decoded(value)
        return construct(self._validate, self.settle(value, walk))

    def refine(self, schema: Schema, render: Renderer) -> Schema:
        return render.adopt(transform(self._schema, drop_title, close_object, typed_enum))
