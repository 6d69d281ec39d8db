"""Types whose reading is left to pydantic, which is imported only when an annotation uses it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Annotated, Any, get_args

from ..._core.bindings import Alias, ParameterBinding, misplaced
from ..._core.conversion_options import Schema
from ..._core.lazy import cached_property
from ..._core.source import Source
from ..._schema.transforms import close_object, drop_title, has_optional_keys, typed_enum
from ..._schema.walk import transform
from ..._signature.foreign import refuse_foreign_marker
from ..anything import Anything
from ..classes import CompilerProtocol
from ..node import Renderer
from ..reading import Reading, construct, require_no_floats
from .core_schemas import adapter_for, refusal_for, schemas_in
from .guard import guarded_validator


def after_validator(markers: list[object]) -> Callable[[Any], Any]:
    """Runs `AfterValidator`s on a value that already has its type."""
    adapter = adapter_for(Annotated[Any, *markers])
    validate: Callable[[Any], Any] = adapter.validator.validate_python
    return validate


class Delegated(Anything):
    """A value that pydantic reads from parsed JSON.

    Args:
        in_pydantic: Whether this is a field of a pydantic model, which then validates it.
    """

    runs_user_code = True

    def __init__(self, annotation: object, compiler: CompilerProtocol, in_pydantic: bool) -> None:
        _refuse_bindings(annotation, set())
        adapter = adapter_for(annotation)
        mode = "serialization" if compiler.for_result else "validation"
        try:
            self._schema: Schema = adapter.json_schema(mode=mode)
        except Exception as error:  # the user's own schema hooks may raise anything
            raise refusal_for(error, "pydantic has no JSON Schema for its type") from None
        self._core_schema = adapter.core_schema
        self._options = compiler.options
        self.is_checked_by_parent = in_pydantic
        self.nullable = {"type": "null"} in self._schema.get("anyOf", ())
        self.expected = f"a valid {self._schema.get('format', self._schema.get('type', 'value'))}"
        parts = [] if compiler.for_result else list(schemas_in(self._core_schema))
        self.needs_digits = any(part["type"] == "decimal" for part in parts)
        self.own_inits = {
            part["cls"]: compiler.compile(part["cls"]) for part in parts if part.get("custom_init")
        }

    @property
    def null_means_default(self) -> bool:
        return not has_optional_keys(self._schema)

    @cached_property
    def _validate(self) -> Callable[[Any], Any]:
        return guarded_validator(self._core_schema, self._options, self.own_inits)

    def build(self, value: str, source: Source) -> str:
        if self.needs_digits:
            value = f"{source.constant(require_no_floats)}({value})"
        if self.is_checked_by_parent:
            return value
        return f"{source.constant(self._validate)}({value})"

    def accept(self, value: Any, reading: Reading) -> Any:
        container = {"object": dict, "array": list}.get(str(self._schema.get("type")))
        # A string is left for the validators, unless it holds JSON of the expected kind.
        may_hold_json = container is not None and reading.repair and type(value) is str
        if may_hold_json and type(reading.decoded(value)) is container:
            value = reading.decoded(value)
        value = self.plain_value(value, reading)
        return value if self.is_checked_by_parent else construct(self._validate, value)

    def schema(self, render: Renderer) -> Schema:
        return render.adopt(transform(self._schema, drop_title, close_object, typed_enum))


def _refuse_bindings(part: Any, seen: set[type]) -> None:
    """Raise for a binding inside a type. pydantic would ignore it, and let the model set it."""
    if isinstance(part, ParameterBinding) and not isinstance(part, Alias):
        raise misplaced(part)
    refuse_foreign_marker(part)
    inside = list(get_args(part))
    if isinstance(part, type) and part not in seen:
        seen.add(part)
        for info in getattr(part, "__pydantic_fields__", {}).values():
            inside += [info.annotation, info.default, *info.metadata]
    elif isinstance(metadata := getattr(part, "metadata", None), list):
        inside += metadata
    for item in inside:
        _refuse_bindings(item, seen)
