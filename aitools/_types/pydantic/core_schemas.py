"""Getting pydantic's core schemas, and looking through them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, TypeAlias

from ..._core.errors import DefinitionError
from ..._signature.annotations import CannotSend

CoreSchema: TypeAlias = Any

HOLDS_DATA = ("metadata", "default", "serialization", "expected", "members", "config")
"""The keys of a core schema that hold data or settings, and no schemas that validate."""


def adapter_for(annotation: Any) -> Any:
    """pydantic's `TypeAdapter`. Raises `DefinitionError` if it has none for the type."""
    from pydantic import PydanticUserError, TypeAdapter
    from pydantic_core import SchemaError

    try:
        return TypeAdapter(annotation)
    except (PydanticUserError, SchemaError, TypeError) as error:
        raise refusal_for(error, "pydantic cannot use its type") from None


def refusal_for(error: Exception, reason: str) -> DefinitionError:
    """Our error for one of pydantic's: `CannotSend` if pydantic merely does not know the type."""
    is_unknown = getattr(error, "code", None) in (
        "schema-for-unknown-type",
        "invalid-for-json-schema",
    )
    kind = CannotSend if is_unknown else DefinitionError
    return kind(f"{reason}: {error}")


def kind_of(part: dict[str, Any]) -> str | None:
    """A schema's type; None for a dict that maps names, such as those of fields, to schemas."""
    kind = part.get("type")
    return kind if isinstance(kind, str) else None


def schemas_in(part: object) -> Iterator[CoreSchema]:
    """A core schema and every schema inside it."""
    if isinstance(part, list | tuple):
        for item in part:
            yield from schemas_in(item)
    elif isinstance(part, dict):
        is_schema = kind_of(part) is not None
        if is_schema:
            yield part
        for key, item in part.items():
            if not (is_schema and key in HOLDS_DATA):
                yield from schemas_in(item)


def class_built_by(schema: CoreSchema) -> type | None:
    """The model, dataclass or TypedDict that a core schema builds, under its validators."""
    while schema["type"].startswith("function-") and "schema" in schema:
        schema = schema["schema"]
    if schema["type"] in ("model", "dataclass", "typed-dict"):
        cls: type | None = schema.get("cls")
        return cls
    return None
