"""A callable as a tool."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Mapping
from functools import partial, reduce
from types import MethodType
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar, Unpack, overload

from .._core.arguments import Arguments
from .._core.declaration import AIFunctionDeclaration, copy_json
from .._core.errors import DefinitionError
from .._core.lazy import cached_property
from .._core.options import CallOptions, Schema, ToolOptions, check_options
from .._plan.plan import Plan
from .._run.entries import LONE, Entries, Entry
from .._signature.callables import Target, inherited_options

P = ParamSpec("P")
Q = ParamSpec("Q")
R = TypeVar("R", covariant=True)
S = TypeVar("S")

# What makes a tool look like its function to inspect, doctest and frameworks.
_COPIED = (
    *("__module__", "__name__", "__qualname__", "__doc__"),
    *("__code__", "__defaults__", "__kwdefaults__"),
    "__annotate__" if sys.version_info >= (3, 14) else "__annotations__",
)
INVOKE, AINVOKE, CALL, ACALL = range(4)


class _Shared:
    """What a method's bound copies have in common."""

    def __init__(self, plan: Plan, is_static: bool) -> None:
        self.plan = plan
        self.is_method = plan.target.takes_self or (plan.is_in_class_body and not is_static)

    @cached_property
    def entries(self) -> Entries:
        return Entries(self.plan)


class AIFunction(AIFunctionDeclaration, Generic[P, R]):
    """A callable that a model can call. It registers nowhere, and is still callable as before.

    Options:
        name, description: Instead of the function's name and docstring.
        additional_properties: Your own data about the tool.
        serializer_options, schema_options: See `SerializerOptions` and `SchemaOptions`.
        configure_parameter_binding: Asked once for each parameter; see `ParameterBinding`.
        marshal_result: `marshal_result(value, declared_type, cancellation)` makes the result.
        exclude_result_schema: Have no `return_json_schema`.
        create_instance: For an unbound method: builds `self` from each call's arguments.
        requires_approval: True, or a predicate of the converted `AIFunctionArguments`.
        timeout: In seconds.
        sequential: In a batch, run alone, after the calls before it.
        inline: On the async path, run this sync function on the loop, not in a thread.
        executor: Run the function on this `concurrent.futures.Executor`.
        middleware: Generator functions round each call.
        read_only, destructive, idempotent: Hints for clients.
    """

    __name__: str
    __qualname__: str
    _is_unbound: bool

    def __init__(self, function: Callable[P, R], /, **options: Unpack[ToolOptions]) -> None:
        check_options(options, ToolOptions)
        given: Any = function.__func__ if isinstance(function, staticmethod) else function
        target = Target(given)
        merged: dict[str, Any] = {**inherited_options(given), **options}
        was_unbound = False
        if isinstance(given, AIFunction):
            was_unbound, given = given._is_unbound, given._function
            target = Target(given)
        if merged.get("additional_properties"):
            merged["additional_properties"] = dict(merged["additional_properties"])
        if merged.get("create_instance") and not target.takes_self:
            raise DefinitionError(
                f"Cannot make a tool of {target.name}: create_instance needs an unbound method "
                "that takes self, such as MyClass.method."
            )
        self._shared = _Shared(Plan(target, merged), isinstance(function, staticmethod))
        self._is_unbound = target.takes_self and not merged.get("create_instance")
        self._become(given, target.name if merged.get("name") is None else merged["name"], merged)
        if self._is_unbound and not (was_unbound or self._shared.plan.is_in_class_body):
            raise self._needs_instance()

    def _become(self, function: Any, name: str, options: Mapping[str, Any]) -> None:
        self._declare(name, options)
        self._function = self.__wrapped__ = function
        self._entries: dict[int, Entry] = {}
        for attribute in _COPIED:
            if (value := getattr(function, attribute, self)) is not self:
                setattr(self, attribute, value)

    def _copy(self, function: Any, name: str, options: Mapping[str, Any]) -> Self:
        copy = object.__new__(type(self))
        copy._shared = self._shared
        copy._is_unbound = self._is_unbound and function is self._function
        copy._become(function, name, options)
        return copy

    def _with(self, **options: Any) -> Self:
        return self._copy(
            self._function, options.get("name", self._name), {**self._options, **options}
        )

    def _needs_instance(self) -> DefinitionError:
        return DefinitionError(
            f"{self.__qualname__} is an unbound method: its parameter 'self' has no value. "
            "Take it from an instance, use registry.add_object(instance), or give create_instance."
        )

    @property
    def description(self) -> str:
        """What the model is told that the tool does; may be empty."""
        given: str | None = self._options.get("description")
        return self._shared.plan.description if given is None else given

    @property
    def json_schema(self) -> Schema:
        """The JSON Schema of the arguments. Each read gives a fresh copy."""
        schema: Schema = json.loads(self._shared.plan.schema_text)
        return schema

    @property
    def return_json_schema(self) -> Schema | None:
        """The JSON Schema of the result, if one is declared. Each read gives a fresh copy."""
        return copy_json(self._shared.plan.return_json_schema)

    @property
    def underlying_function(self) -> Callable[P, R]:
        """The callable that this tool runs."""
        return self._function  # type: ignore[no-any-return]

    def _null_means_default(self) -> bool:
        return self._shared.plan.null_means_default

    def _surely_returns(self, value: Any) -> bool:
        return self._shared.plan.surely_returns(value)

    async def _would_ask(self, arguments: Arguments, host: Mapping[str, Any]) -> bool:
        """Whether these arguments are valid and need approval. Runs nothing."""
        return await self._shared.entries.pipeline.would_ask(arguments, host)

    @property
    def _needs_every_step(self) -> bool:
        return self._shared.entries.pipeline.needs_every_step

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        """Call the function as plain Python: no conversion, injection or approval."""
        return self._function(*args, **kwargs)  # type: ignore[no-any-return]

    def invoke(self, arguments: Arguments = None, **host: Unpack[CallOptions]) -> Any:
        """Run the tool on a model's arguments, and give its marshaled result. Raises on failure.

        The keywords are `services`, `context`, `cancellation`, `approve` and `on_progress`.
        """
        return (self._entries.get(INVOKE) or self._entry(INVOKE))(arguments, LONE, host)

    async def ainvoke(self, arguments: Arguments = None, **host: Unpack[CallOptions]) -> Any:
        """The async form of `invoke`."""
        return await (self._entries.get(AINVOKE) or self._entry(AINVOKE))(arguments, LONE, host)

    @property
    def _needs_loop(self) -> bool:
        return self._shared.plan.target.is_async and self._options.get("executor") is None

    def _entry(self, form: int) -> Entry:
        if form not in self._entries:
            if self._is_unbound:
                raise self._needs_instance()
            is_async, raises = form in (AINVOKE, ACALL), form in (INVOKE, AINVOKE)
            self._entries[form] = self._shared.entries.build(self, is_async, raises)
        return self._entries[form]

    def __set_name__(self, owner: type, name: str) -> None:
        if owner.__qualname__ == self._shared.plan.target.owner_name:
            self._shared.plan.target.owner = owner

    @overload
    def __get__(self, instance: None, owner: type | None = None, /) -> Self: ...
    @overload
    def __get__(
        self: AIFunction[Concatenate[S, Q], R], instance: S, owner: type | None = None, /
    ) -> AIFunction[Q, R]: ...
    @overload
    def __get__(self, instance: object, owner: type | None = None, /) -> Self: ...
    def __get__(self, instance: object, owner: type | None = None, /) -> Any:
        target = self._shared.plan.target
        is_method = self._shared.is_method and target.layers[0] is self._function
        if instance is None or not is_method:
            return self
        bound, options = MethodType(self._function, instance), self._options
        # The plan cannot be shared if it makes its own instance, or has `self` by another name.
        if options.get("create_instance") or not target.takes_self:
            return AIFunction(bound, **{**options, "create_instance": None})  # type: ignore[arg-type]
        return self._copy(bound, self._name, options)

    def _portable(self) -> Callable[..., Any]:
        """What to pickle for the function. Its name may lead to a tool, not to the function."""
        function = self._function
        path = getattr(function, "__qualname__", "").split(".")
        module = sys.modules.get(getattr(function, "__module__", ""))
        named: Any = reduce(lambda at, name: getattr(at, name, None), path, module)
        if isinstance(named, AIFunction) and named._function is function:
            return named
        return function  # type: ignore[no-any-return]

    def __reduce__(self) -> str | tuple[Any, ...]:
        if self._portable() is self:
            return self.__qualname__
        return partial(AIFunction, **self._options), (self._portable(),)
