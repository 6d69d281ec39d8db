"""Every option, declared once."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable, Generator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict

import msgspec

from .arguments import AIFunctionArguments, ServiceProvider
from .calls import ToolCall, ToolResult
from .cancellation import CancellationToken
from .errors import DefinitionError
from .progress import OnProgress

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from .._signature.bindings import ParameterBinding

Schema: TypeAlias = dict[str, Any]
Approve: TypeAlias = Callable[[ToolCall], bool | Awaitable[bool]]
_Layer: TypeAlias = Generator[Any, Any, ToolResult | None]
Middleware: TypeAlias = (
    Callable[[ToolCall], _Layer] | Callable[[ToolCall, AIFunctionArguments], _Layer]
)


class SerializerOptions(msgspec.Struct, frozen=True):
    """How arguments and results are converted.

    Attributes:
        enc_hook: `enc_hook(value)` gives something encodable for a result of your own class.
        dec_hook: `dec_hook(cls, json_value)` builds an argument of your own class.
        schema_hook: `schema_hook(cls)` gives that class's JSON Schema.
        strict: Turn repair off.
        unknown_keys: `"ignore"` drops keys that the schema does not have.
        max_argument_bytes: The largest arguments accepted, as UTF-8 JSON.
        max_result_chars: The longest result text.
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


class SchemaOptions(msgspec.Struct, frozen=True, kw_only=True):
    """How the parameter and return schemas are written.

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


class SharedOptions(TypedDict, total=False):
    """The options that a `ToolRegistry` can give its tools as defaults."""

    additional_properties: Mapping[str, Any] | None
    serializer_options: SerializerOptions | None
    schema_options: SchemaOptions | None
    configure_parameter_binding: Callable[[inspect.Parameter], ParameterBinding | None] | None
    marshal_result: Callable[[Any, Any, CancellationToken], Any] | None
    exclude_result_schema: bool
    requires_approval: bool | Callable[[AIFunctionArguments], bool | Awaitable[bool]]
    timeout: float | None
    sequential: bool
    inline: bool
    executor: Executor | None
    middleware: Sequence[Middleware]
    read_only: bool | None
    destructive: bool | None
    idempotent: bool | None


class ToolOptions(SharedOptions, total=False):
    """The options of `AIFunction` and `@ai_function`."""

    name: str | None
    description: str | None
    create_instance: Callable[[AIFunctionArguments], Any] | None


class CallOptions(TypedDict, total=False):
    """What the host passes with a call. None of it can be set by the model."""

    services: ServiceProvider | None
    context: Mapping[Any, Any] | None
    cancellation: CancellationToken | None
    approve: Approve | None
    on_progress: OnProgress | None


def check_keywords(given: Mapping[str, Any], declared: Any) -> None:
    """Refuse a misspelt keyword, which `**options` would otherwise swallow."""
    for key in given:
        if key not in declared.__optional_keys__:
            valid = ", ".join(sorted(declared.__optional_keys__))
            hint = " A tool's own arguments go in one dict." * (declared is CallOptions)
            raise TypeError(f"Unexpected keyword argument {key!r}. The options are: {valid}.{hint}")


def check_options(options: Mapping[str, Any], declared: Any) -> None:
    """Refuse options that could only fail, or be ignored, at call time."""
    check_keywords(options, declared)
    timeout, middleware = options.get("timeout"), options.get("middleware", ())
    if timeout is not None and not (isinstance(timeout, int | float) and 0 < timeout < 1e9):
        raise DefinitionError("timeout must be a positive number of seconds, or None.")
    if not isinstance(middleware, list | tuple) or any(
        not callable(layer)
        or inspect.iscoroutinefunction(layer)
        or inspect.isasyncgenfunction(layer)
        for layer in middleware
    ):
        raise DefinitionError(
            "middleware must be a list of generator functions: "
            "`def layer(call): result = yield` serves sync and async calls alike."
        )
