"""A tool's options: the keywords that set them, and the record that holds them."""

import inspect
from collections.abc import Awaitable, Callable, Generator, Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict

import msgspec

from .arguments import AIFunctionArguments
from .bindings import ParameterBinding
from .call_options import check_keywords
from .calls import ToolCall
from .cancellation import CancellationToken
from .conversion_options import MergeableOptions, SchemaOptions, SerializerOptions
from .errors import ArgumentError, DefinitionError
from .guards import GUARD_OPTIONS, combined
from .listing_options import checked_examples, checked_provider_options, merge_json
from .results import ToolResult

if TYPE_CHECKING:
    from concurrent.futures import Executor
else:
    Executor = Any  # importing it would import logging, which is slow

_Layer: TypeAlias = Generator[Any, Any, ToolResult | None]
Middleware: TypeAlias = (
    Callable[[ToolCall], _Layer] | Callable[[ToolCall, AIFunctionArguments], _Layer]
)
"""A generator function that wraps each call: `def log(call): result = yield`.

`yield` runs the rest of the call, which includes conversion, approval and the timeout, and returns
the `ToolResult`. An optional second parameter receives the call's `AIFunctionArguments`. In the
simple case, annotate the function `-> Generator[None, ToolResult, None]`.

Middleware does not see calls to declarations. A registry's middleware sees calls to unknown or
invisible tools only if you set the attribute `sees_unknown_tools = True` on the function.
"""
_BindingHook: TypeAlias = Callable[[inspect.Parameter], ParameterBinding | None]
_MarshalHook: TypeAlias = Callable[[Any, Any, CancellationToken], Any]
_ApprovalRule: TypeAlias = Callable[[AIFunctionArguments], bool | Awaitable[bool]]
_OrderRule: TypeAlias = Callable[[ToolCall], bool | None]
_ProviderOptions: TypeAlias = Mapping[str, Mapping[str, Any]]
_VisibilityRule: TypeAlias = Callable[[Mapping[Any, Any]], object]


class ToolOptions(msgspec.Struct, frozen=True, kw_only=True):
    """The options of a tool. Set them as keywords of `ai_function`, `AIFunction` or `ToolRegistry`.

    `tool.options` is this record. It holds the tool's own options, and its registry's for the rest.

    Attributes:
        name: The name that the model calls. The default is the function's name.
        description: What the model is told about the tool. The default is the docstring.
        examples: The arguments of some good calls. Write them as a model would: with aliases, and
            without injected parameters. They are checked when the tool is defined, with repair off.
            Your validators run then, but the function does not. A `partial` of the tool drops the
            keys that it binds.
        provider_options: Keys to merge into the tool's definition, at any depth, under the name of
            a provider module or `"mcp"`. They cannot replace the name, the schema or `strict`. A
            tool's keys merge with its registry's, and None removes a key. Bedrock's `cachePoint`
            becomes a separate entry after the tool. A deferred tool cannot have a cache mark, so
            its mark moves to the last loaded tool before it.
        defer_loading: Keep the definition out of the model's context until the model searches for
            it, where the provider supports this.
        additional_properties: Your own data about the tool. It is never sent to a model.
        serializer_options: How arguments and results are converted; see `SerializerOptions`.
        schema_options: How the schemas are written; see `SchemaOptions`.
        configure_parameter_binding: A function that receives an `inspect.Parameter`, with its
            annotation resolved, and returns a `ParameterBinding`, or None for no change. It is
            asked once about each named parameter except a `CancellationToken`. Its answer wins
            over a marker in `Annotated`.
        marshal_result: `marshal_result(value, declared_type, cancellation)`, sync or async,
            replaces the conversion to JSON. `invoke` and `ToolResult.value` give exactly what it
            returns, and the text is made from that. `declared_type` is the return annotation with
            `Awaitable[T]` unwrapped: None for `-> None`, and `Any` for no annotation.
        exclude_result_schema: Make `return_json_schema` None. It is None anyway for a tool that has
            no return annotation, or that returns None or content.
        create_instance: For an unbound method: a sync or async function that builds `self` from
            each call's `AIFunctionArguments`. However the call ends, the instance is released: as
            a context manager if it is one, or else by its `aclose` or `close`.
        requires_approval: True, or a sync or async function that decides for each call. The
            function receives the converted arguments by parameter name, as `AIFunctionArguments`
            with the call's `context`. If it returns None, approval is required.
        visible: A sync function of the call's context. If it returns a false value or raises, the
            tool is treated as unknown.
        expose_errors: Exception classes whose names and messages the model may read.
        timeout: The seconds allowed for opening resources, running the tool and converting its
            result. Waiting for approval and closing an async tool's resources do not count.
        sequential: How calls are ordered in a batch. False lets them overlap. True makes a call
            wait for the earlier calls, and cancels it if one of them is held for approval (but not
            if it is denied). A function of the `ToolCall` decides for each call.
        inline: For async callers, run this quick sync function on the event loop instead of a
            worker thread. A tool with a timeout still runs on a thread.
        async_variant: For a sync function: an async function with the same parameters, which runs
            instead when the caller is async.
        executor: A `concurrent.futures.Executor` to run the function on; for Dask, pass
            `client.get_executor()`. A token, a `Progress` or a connection cannot be pickled for
            another process. A `ThreadPoolExecutor` pickles nothing, and opens and closes a sync
            tool's resources on its own thread. If a worker dies, its call fails. A
            `ProcessPoolExecutor` then stays broken, so make the tool again with a new pool.
        middleware: Generator functions that wrap each call, outermost first; see `Middleware`.
        read_only: The tool changes nothing, so its calls may overlap. MCP clients get it as a hint.
        destructive: A hint for MCP clients that the tool may destroy something.
        idempotent: A hint for MCP clients that repeating a call changes nothing more.
        forwards: The tool's only effects are inner calls that have ids. A `Ledger` guards the inner
            calls, and lets the tool itself run again.
    """

    name: str | None = None
    description: str | None = None
    examples: tuple[Mapping[str, Any], ...] = ()
    provider_options: _ProviderOptions = MappingProxyType({})
    defer_loading: bool = False
    additional_properties: Mapping[str, Any] = MappingProxyType({})
    serializer_options: SerializerOptions = SerializerOptions()
    schema_options: SchemaOptions = SchemaOptions()
    configure_parameter_binding: _BindingHook | None = None
    marshal_result: _MarshalHook | None = None
    exclude_result_schema: bool = False
    create_instance: Callable[[AIFunctionArguments], Any] | None = None
    requires_approval: bool | _ApprovalRule = False
    visible: _VisibilityRule | None = None
    expose_errors: tuple[type[BaseException], ...] = ()
    timeout: float | None = None
    sequential: bool | _OrderRule | None = None
    inline: bool = False
    async_variant: Callable[..., Awaitable[Any]] | None = None
    executor: Executor | None = None
    middleware: tuple[Middleware, ...] = ()
    read_only: bool | None = None
    destructive: bool | None = None
    idempotent: bool | None = None
    forwards: bool = False

    @property
    def may_overlap(self) -> bool:
        """Whether the tool's calls may run at the same time as others in their batch."""
        if self.sequential is None:
            return bool(self.read_only)
        return not self.sequential

    def for_call(self, call: ToolCall) -> "ToolOptions":
        """The options for one call: a `sequential` function is replaced by its answer."""
        if not callable(self.sequential):
            return self
        try:
            sequential = self.sequential(call)
        except ArgumentError:  # running the call will report it
            sequential = None
        return msgspec.structs.replace(self, sequential=sequential)


class RegistryKeywords(TypedDict, total=False):
    """The keywords of `ToolRegistry`, for typing `**options`. `ToolOptions` explains each."""

    provider_options: _ProviderOptions | None
    defer_loading: bool
    additional_properties: Mapping[str, Any] | None
    serializer_options: SerializerOptions | None
    schema_options: SchemaOptions | None
    configure_parameter_binding: _BindingHook | None
    marshal_result: _MarshalHook | None
    exclude_result_schema: bool
    requires_approval: bool | _ApprovalRule
    visible: _VisibilityRule | None
    expose_errors: Sequence[type[BaseException]]
    timeout: float | None
    sequential: bool | _OrderRule | None
    inline: bool
    executor: Executor | None
    middleware: Sequence[Middleware]
    read_only: bool | None
    destructive: bool | None
    idempotent: bool | None


class HandlerKeywords(RegistryKeywords, total=False):
    """The keywords of `AIFunction.from_schema`, which takes the name and description apart."""

    examples: Sequence[Mapping[str, Any]] | None
    create_instance: Callable[[AIFunctionArguments], Any] | None
    async_variant: Callable[..., Awaitable[Any]] | None
    forwards: bool


class ToolKeywords(HandlerKeywords, total=False):
    """The keywords of `@ai_function`, for typing `**options`. `ToolOptions` explains each."""

    name: str | None
    description: str | None


class OptionSources(msgspec.Struct, frozen=True):
    """The keywords behind a `ToolOptions`: the tool's own, and those of registries that held it.

    They are kept apart because a tool's own option wins in every registry that it joins.
    """

    own: dict[str, Any] = {}
    inherited: dict[str, Any] = {}

    def with_own(self, keywords: Mapping[str, Any]) -> "OptionSources":
        """The sources of a copy of the tool that has these options changed."""
        return OptionSources({**self.own, **keywords}, self.inherited)

    def in_registry(
        self, keywords: Mapping[str, Any], *, replaces_earlier: bool = True
    ) -> "OptionSources":
        """The sources once a registry with these keywords holds the tool.

        Args:
            replaces_earlier: Whether its options take the place of those from earlier registries.
        """
        if replaces_earlier:
            inherited = _merge(keywords, self.inherited)
        else:
            inherited = _merge(self.inherited, keywords)
        for name in GUARD_OPTIONS:
            if name in keywords and name in self.inherited:
                inherited[name] = combined(name, self.inherited[name], keywords[name])
        if "middleware" in inherited:
            inherited["middleware"] = _nest(keywords, self.inherited)
        return OptionSources(self.own, inherited)

    def resolve(self) -> ToolOptions:
        """The options that are in force."""
        keywords = _merge(self.own, self.inherited)
        if "middleware" in keywords:
            keywords["middleware"] = _nest(self.inherited, self.own)
        for name in ("additional_properties", "provider_options"):
            if name in keywords:
                keywords[name] = MappingProxyType(keywords[name])
        return ToolOptions(**keywords)


def _merge(keywords: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    merged = {**defaults, **keywords}
    for name, default in defaults.items():
        if isinstance(default, MergeableOptions) and name in keywords:
            merged[name] = keywords[name]._over(default)
        elif name == "provider_options" and name in keywords:
            merged[name] = merge_json(default, keywords[name])
    return merged


def _nest(outer: Mapping[str, Any], inner: Mapping[str, Any]) -> tuple[Middleware, ...]:
    """The middleware of both, outermost first. Middleware that both have runs once."""
    outside: tuple[Middleware, ...] = outer.get("middleware", ())
    inside = [layer for layer in inner.get("middleware", ()) if layer not in outside]
    return in_running_order([*outside, *inside])


def stays_outermost(layer: Middleware) -> bool:
    """Whether it is a pager, which must store only what all other middleware lets out."""
    return getattr(layer, "_stays_outermost", False)


def in_running_order(layers: Iterable[Middleware]) -> tuple[Middleware, ...]:
    return tuple(sorted(layers, key=lambda layer: not stays_outermost(layer)))


def checked_keywords(given: Mapping[str, Any], declared: Any) -> dict[str, Any]:
    """A copy of the keywords that later changes by the caller cannot reach.

    Refuses those that could only fail, or be ignored, at call time. `declared` is the TypedDict
    of the valid ones.
    """
    check_keywords(given, declared.__optional_keys__)
    keywords = dict(given)
    for name, value in given.items():
        if name in ("additional_properties", "serializer_options", "schema_options"):
            if value is None:
                del keywords[name]
            elif name == "additional_properties":
                keywords[name] = dict(value)
        elif name in _CHECKS:
            keywords[name] = _CHECKS[name](value)
    return keywords


def _checked_timeout(timeout: object) -> object:
    if timeout is None or (isinstance(timeout, int | float) and 0 < timeout < 1e9):
        return timeout
    raise DefinitionError("timeout must be a positive number of seconds, or None.")


def _checked_middleware(layers: object) -> object:
    if isinstance(layers, list | tuple) and all(map(_is_sync_callable, layers)):
        return tuple(layers)
    raise DefinitionError(
        "middleware must be a list of generator functions: "
        "`def layer(call): result = yield` serves sync and async calls alike."
    )


def _checked_errors(classes: object) -> object:
    if isinstance(classes, type):
        classes = (classes,)
    if isinstance(classes, list | tuple) and all(
        isinstance(cls, type) and issubclass(cls, BaseException) for cls in classes
    ):
        return tuple(classes)
    raise DefinitionError("expose_errors must be a tuple of exception classes.")


def _checked_visibility(rule: object) -> object:
    if rule is None or _is_sync_callable(rule):
        return rule
    raise DefinitionError("visible must be a sync function of the call's context, or None.")


def _is_sync_callable(function: object) -> bool:
    is_async = inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)
    return callable(function) and not is_async


_CHECKS: dict[str, Callable[[object], object]] = {
    "examples": checked_examples,
    "provider_options": checked_provider_options,
    "timeout": _checked_timeout,
    "middleware": _checked_middleware,
    "expose_errors": _checked_errors,
    "visible": _checked_visibility,
}
