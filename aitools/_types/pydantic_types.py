"""Types that pydantic reads itself. It is imported only once an annotation has brought it in."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import Annotated, Any

from .._errors import DefinitionError
from .._json import Number
from .._lazy import cached_property
from .._options import Schema
from .._schema.transforms import close_object, drop_title, typed_enum
from .._schema.walk import nodes, transform
from .._source import Source
from .node import Renderer, Walk, construct, decline
from .wrappers import Anything


def adapter_for(annotation: Any) -> Any:
    from pydantic import PydanticUserError, TypeAdapter

    try:
        return TypeAdapter(annotation)
    except (PydanticUserError, TypeError) as error:
        raise DefinitionError(f"pydantic cannot use its type: {error}") from None


def after_validator(base: Any, markers: list[Any]) -> Callable[[Any], Any]:
    """Runs pydantic markers on a value that already has its type."""
    subject = base if base in (str, float, Decimal) else Any
    return adapter_for(Annotated[subject, *markers]).validator.validate_python  # type: ignore[no-any-return]


def validator_of(adapter: Any, schema: Schema) -> Callable[[Any], Any]:
    """pydantic's validation of parsed JSON, refusing unknown keys if the schema has none."""
    options: dict[str, Any] = {"strict": False}
    is_open = any("properties" in n and n.get("additionalProperties") for n in nodes(schema))
    if not is_open and "extra" in inspect.signature(adapter.validate_python).parameters:
        options["extra"] = "forbid"
    return partial(adapter.validator.validate_python, **options)


class Delegated(Anything):
    """A value that pydantic reads from parsed JSON.

    Args:
        mode: pydantic's name for the direction.
        validate: False inside a model, which will validate this field itself.
    """

    def __init__(self, annotation: Any, mode: str, validate: bool) -> None:
        self._adapter = adapter_for(annotation)
        try:
            self.schema: Schema = self._adapter.json_schema(mode=mode)
        except Exception as error:
            raise DefinitionError(f"pydantic has no JSON Schema for its type: {error}") from None
        self._validates = validate
        self.has_foreign_objects = any("properties" in node for node in nodes(self.schema))
        self.nullable = {"type": "null"} in self.schema.get("anyOf", ())
        self.needs_text = "'type': 'decimal'" in repr(self._adapter.core_schema)
        self.expected = " ".join(["a valid", self.schema.get("format", "value")])

    @cached_property
    def _validate(self) -> Callable[[Any], Any]:
        return validator_of(self._adapter, self.schema) if self._validates else lambda value: value

    def build(self, value: str, source: Source) -> str:
        if self.needs_text:
            return f"{source.constant(decline)}({value})"
        return f"{source.constant(self._validate)}({value})" if self._validates else value

    def number(self, value: Number) -> Any:
        # Only a Decimal can carry digits that a float would change.
        if self.needs_text and math.isfinite(value) and repr(float(value)) != value.text:
            return construct(Decimal, value.text) if len(value.text) < 999 else float(value)
        return super().number(value)

    def take(self, value: Any, walk: Walk) -> Any:
        return construct(self._validate, self.settle(value, walk))

    def read(self, value: Any, walk: Walk) -> Any:
        kind = self.schema.get("type")
        if walk.repair and type(value) is str and kind in ("object", "array"):
            decoded = walk.decoded(value)
            # A validator may have its own use for the string, unless it plainly holds JSON.
            value = decoded if type(decoded) is (dict if kind == "object" else list) else value
        return self.take(value, walk)

    def refine(self, schema: Schema, render: Renderer) -> Schema:
        return render.adopt(transform(self.schema, drop_title, close_object, typed_enum))
