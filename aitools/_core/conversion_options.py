"""Options for converting values and for writing schemas."""

import dataclasses
from collections.abc import Callable
from typing import Any, Literal, Self, TypeAlias

from .errors import DefinitionError

Schema: TypeAlias = dict[str, Any]
"""A JSON Schema, as a dict."""


class MergeableOptions:
    """Remembers which fields were given, so that a tool's options can merge with a registry's."""

    _given: dict[str, Any]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        options = super().__new__(cls)
        positional: tuple[str, ...] = getattr(cls, "__match_args__", ())
        vars(options)["_given"] = dict(zip(positional, args, strict=False)) | kwargs
        return options

    def _over(self, defaults: Self) -> Self:
        """These options, with each field that was not given taken from `defaults`."""
        return type(self)(**(defaults._given | self._given))


@dataclasses.dataclass(frozen=True)
class SerializerOptions(MergeableOptions):
    """How arguments and results are converted. Pass it as `serializer_options=`.

    A tool takes from its registry's options any field that its own do not set.

    Attributes:
        enc_hook: `enc_hook(value)` converts a result of your own class to something that has a JSON
            form. It receives only what aitools cannot convert. Raise `NotImplementedError` for a
            value that the hook does not handle.
        dec_hook: `dec_hook(cls, json_value)` builds an argument of your own class.
        schema_hook: `schema_hook(cls)` returns the JSON Schema for that class.
        strict: Turn repair off, so that `"3"` is refused for an `int`.
        unknown_keys: `"ignore"` drops keys that the schema does not have, instead of refusing them.
        max_argument_bytes: The largest arguments accepted, as UTF-8 JSON.
        max_result_chars: The longest text for the model. A longer result is shortened to a first
            page, and an iterator that passes the limit is stopped with a `ResultError`.
    """

    enc_hook: Callable[[Any], Any] | None = None
    dec_hook: Callable[[Any, Any], Any] | None = None
    schema_hook: Callable[[Any], Schema] | None = None
    strict: bool = False
    unknown_keys: Literal["reject", "ignore"] = "reject"
    max_argument_bytes: int = 8 * 1024 * 1024
    max_result_chars: int = 1_000_000

    def __post_init__(self) -> None:
        if self.unknown_keys not in ("reject", "ignore"):
            raise DefinitionError('unknown_keys must be "reject" or "ignore".')
        if min(self.max_argument_bytes, self.max_result_chars) < 1:
            raise DefinitionError("max_argument_bytes and max_result_chars must be positive.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class SchemaOptions(MergeableOptions):
    """How the parameter and return schemas are written. Pass it as `schema_options=`.

    A field that a tool's options do not give comes from its registry's.

    Attributes:
        include_schema_keyword: Put `$schema` at the root.
        closed_objects: Say `additionalProperties: false`. When off, unknown keys are dropped.
        require_all_properties: List every property as required.
        use_nullable_keyword: Write OpenAPI's `nullable: true` in place of a null type.
        move_defaults_to_description: Write each default into the description.
        transform: Called with each schema node, innermost first; returns the node to use.
    """

    include_schema_keyword: bool = False
    closed_objects: bool = True
    require_all_properties: bool = False
    use_nullable_keyword: bool = False
    move_defaults_to_description: bool = False
    transform: Callable[[Schema], Schema] | None = None
