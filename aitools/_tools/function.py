"""A tool that can run: a declaration, and the function that runs it."""

from __future__ import annotations

import inspect
import json
import sys
from collections.abc import Callable, Mapping
from types import MethodType
from typing import (
    TYPE_CHECKING,
    Any,
    Concatenate,
    Generic,
    ParamSpec,
    Self,
    TypeVar,
    Unpack,
    overload,
)

from .._core.arguments import Arguments
from .._core.call_options import CallOptions, check_call_options
from .._core.calls import ToolCall
from .._core.conversion_options import Schema
from .._core.declaration import AIFunctionDeclaration, copy_json, descriptive_options, null_keys
from .._core.errors import DefinitionError
from .._core.lazy import lazy_import
from .._core.results import ToolResult
from .._core.tool_options import HandlerKeywords, OptionSources, ToolKeywords, checked_keywords
from .._plan.closures import shared_plan
from .._plan.plan import Declared, Plan
from .._signature.callables import Target, layers, picklable
from .examples import check_examples, without_hidden_keys
from .unbridged import SignatureGuard
from .visibility import only_where_visible

if TYPE_CHECKING:
    from .._run.entries import Entry

P = ParamSpec("P")
Q = ParamSpec("Q")
R = TypeVar("R", covariant=True)
S = TypeVar("S")

_invoking = lazy_import("aitools._tools.invoking")

# What makes a tool look like its function to inspect, doctest and type checkers.
_COPIED_ATTRIBUTES = (
    "__module__",
    "__name__",
    "__qualname__",
    "__doc__",
    "__code__",
    "__defaults__",
    "__kwdefaults__",
    "__annotate__" if sys.version_info >= (3, 14) else "__annotations__",
)


class AIFunction(AIFunctionDeclaration, Generic[P, R]):
    """A tool made from a callable. Unlike `@ai_function`, this does not register the tool.

    The name, the description and the schemas come from the callable's signature and docstring. You
    can still call the tool as you called the function. `AIFunction(tool, timeout=5)` copies a tool
    and changes an option. A `partial` or a `functools.wraps` wrapper of a tool keeps its options.

    Args:
        function: Any callable, sync or async.
        **options: See `ToolOptions`.

    Raises:
        DefinitionError: If the signature or an option cannot work.
    """

    __name__: str
    __qualname__: str
    __signature__ = SignatureGuard()

    def __init__(self, function: Callable[P, R], /, **options: Unpack[ToolKeywords]) -> None:
        self._define(function, checked_keywords(options, ToolKeywords))

    @staticmethod
    def from_declaration(
        declaration: AIFunctionDeclaration,
        runner: Callable[..., Any],
        *,
        convert: Callable[[dict[str, Any]], dict[str, Any]] | None = None,
        **options: Unpack[ToolKeywords],
    ) -> AIFunction[..., Any]:
        """Make a tool that is described by a declaration instead of a Python signature.

        It has approval, timeouts, middleware and all other options, like any tool.

        Args:
            declaration: The name, the description, the schemas and any hints.
            runner: Runs a call, sync or async. Its first parameter gets the arguments as a dict,
                and any others are injected as usual. If it returns the `ToolResult` of another
                call, that becomes the result of this call.
            convert: Checks the arguments before approval is asked. It returns the dict for the
                runner, or raises `ArgumentError`. By default, any JSON object is accepted.
            **options: See `ToolOptions`.

        Returns:
            The tool, which is not registered anywhere.
        """
        _check_is_not_a_tool(runner, "runner")
        sources = descriptive_options(declaration).with_own({"name": declaration.name})
        sources = sources.with_own(checked_keywords(options, ToolKeywords))
        return _new_tool(runner, sources, Declared(declaration.as_declaration(), convert))

    @staticmethod
    def from_schema(
        name: str,
        description: str | None,
        json_schema: Mapping[str, Any] | Callable[[], Mapping[str, Any]],
        handler: Callable[..., Any],
        *,
        return_json_schema: Mapping[str, Any]
        | Callable[[], Mapping[str, Any] | None]
        | None = None,
        **options: Unpack[HandlerKeywords],
    ) -> AIFunction[..., Any]:
        """Make a tool whose arguments are described by a JSON Schema. It needs jsonschema-rs.

        Arguments are checked and repaired as for a typed function. Defaults are not filled in.
        `partial(tool, repo="ours")` fixes an argument and hides it.

        - A fixed argument reaches the handler and a `requires_approval` function, but a held call
          does not show it.
        - The handler gets plain JSON values, in a dict of its own. `3.0` for an integer becomes
          `3`.
        - If the root lists `properties` and says nothing of other keys, other keys are refused.
          Below the root they pass, unless they are another spelling of a listed key.
        - Null for an optional key means "left out", so that strict mode works. If the key allows
          null, the handler gets it, and a provider that requires every key gets the tool
          non-strict.
        - The formats `date`, `date-time`, `time`, `duration`, `uuid`, `email`, `uri`, `ipv4` and
          `ipv6` are checked, and other spellings are rewritten: `2025-01-31 10:00` arrives as
          `2025-01-31T10:00:00`. A time may lack its UTC offset.
        - A number with a fraction is a float. If it has more digits than a float keeps, it is
          refused where the schema wants an integer or also allows a string.
        - The tool's `json_schema` has every reference under `$defs`. It lists the properties of a
          root `$ref`, `allOf`, `anyOf` or `oneOf` at the root.

        Args:
            name: The name that the model calls.
            description: What the model is told that the tool does.
            json_schema: The schema, or a function that returns it when it is first needed. A
                function suits a large catalogue, but a bad schema then fails the whole listing.
            handler: Runs a call, sync or async. Its first parameter gets a dict of the valid
                arguments, and any others are injected as usual.
            return_json_schema: The schema of the result, or a function that returns it or None.
                A schema that cannot be used is logged and left out.
            **options: See `ToolOptions`.

        Returns:
            The tool, which is not registered anywhere.

        Raises:
            DefinitionError: If the schema is malformed, refers to another document or is past a
                limit. If a function returns the schema, this is raised when it is first needed.
        """
        from .._plan.from_schema import SchemaDeclaration  # which imports jsonschema-rs

        _check_is_not_a_tool(handler, "handler")
        declaration = SchemaDeclaration(name, description, json_schema, return_json_schema)
        sources = OptionSources({"name": name, **checked_keywords(options, HandlerKeywords)})
        return _new_tool(handler, sources, Declared(declaration, None, declaration))

    def _define(
        self,
        function: Any,
        keywords: dict[str, Any],
        registry_keywords: dict[str, Any] | None = None,
    ) -> None:
        """Initialise as a copy of `function` if that is a tool, and otherwise as a new tool."""
        is_static = isinstance(function, staticmethod)
        if is_static:
            function = function.__func__
        wrapped = next((item for item in layers(function) if isinstance(item, AIFunction)), None)
        sources = (OptionSources() if wrapped is None else wrapped._sources).with_own(keywords)
        if registry_keywords:
            sources = sources.in_registry(registry_keywords)
        if wrapped is not None and wrapped is function:
            vars(self).update(vars(wrapped._with_options(sources)))
            self._is_method &= not is_static
            return
        if wrapped is not None and wrapped._plan.declared is not None:
            self._fix_arguments(wrapped, function, sources)
            return
        if wrapped is not None and "async_variant" not in keywords:
            sources = sources.with_own({"async_variant": None})  # it would bypass the wrapper
        self._set_up(function, sources, None, is_static=is_static, wrapped=wrapped)
        if self._is_unbound and not self._plan.is_in_class_body:
            raise self._needs_instance()

    def _fix_arguments(
        self, tool: AIFunction[..., Any], function: Any, sources: OptionSources
    ) -> None:
        """Initialise from `function`, which is a `partial` of a tool made from a schema."""
        from .fixed_arguments import WithFixedArguments, keywords_of_partial

        if tool._plan.enforced is None:
            raise DefinitionError(
                f"{tool.name} has no Python signature to wrap; give it middleware instead."
            )
        keywords = keywords_of_partial(function, tool, tool.name)
        declaration = tool._plan.enforced.fixing(keywords, tool._plan.serializer)
        if (variant := sources.resolve().async_variant) is not None:
            variant = WithFixedArguments(variant, declaration.fixed)
            sources = sources.with_own({"async_variant": variant})
        handler = WithFixedArguments(tool._function, declaration.fixed)
        self._set_up(handler, sources, Declared(declaration, None, declaration), wrapped=tool)

    def _set_up(
        self,
        function: Any,
        sources: OptionSources,
        declared: Declared | None,
        *,
        is_static: bool = False,
        wrapped: AIFunction[..., Any] | None = None,
    ) -> None:
        """Initialise as a new tool: resolve the options, and make the plan."""
        options = sources.resolve()
        plan = shared_plan(function, options, declared)
        self._plan = plan or Plan(Target(function), options, declared)
        self._schema_cache = self._plan.schema_cache
        if wrapped is not None:
            sources = without_hidden_keys(sources, wrapped._plan, self._plan)
        target = self._plan.target
        AIFunctionDeclaration._set_options(self, sources, target.name)
        self._is_method = target.takes_self or (self._plan.is_in_class_body and not is_static)
        self._set_function(function)
        self._check_options()

    def _set_function(self, function: Any) -> None:
        self._function: Callable[..., Any] = function
        self.__wrapped__ = function
        for attribute in _COPIED_ATTRIBUTES:
            if hasattr(function, attribute):
                setattr(self, attribute, getattr(function, attribute))
        if sys.version_info >= (3, 14):
            # `get_type_hints` reads this, and would otherwise find the annotations of this class.
            try:
                self.__annotations__ = function.__annotations__
            except Exception:  # it has none, or they name something that is not defined yet
                pass

    def _set_options(self, sources: OptionSources, default_name: str) -> None:
        """Change the options of a copy, and its plan if the plan depends on them."""
        super()._set_options(sources, default_name)
        earlier, self._plan = self._plan, self._plan.for_options(self._options)
        if self._options.examples:
            super()._set_options(without_hidden_keys(sources, earlier, self._plan), default_name)
        self._schema_cache = self._plan.schema_cache
        self._check_options()

    def _check_options(self) -> None:
        self._runs_on_loop = self._plan.runs_on_loop(self._options)
        if self._options.create_instance and not self._lacks_self:
            raise DefinitionError(
                f"Cannot make a tool of {self._plan.target.name}: create_instance needs an "
                "unbound method that takes self, such as MyClass.method."
            )
        if self._options.async_variant is not None and self._plan.declared is None:
            _check_variant(self._name, self._function, self._options.async_variant)
        if self._options.examples and self._knows_its_parameters:
            check_examples(self._name, self._options.examples, self._plan)

    @property
    def _knows_its_parameters(self) -> bool:
        # If a method's first parameter is not named `self`, it looks like a field until bound.
        may_take_self_for_field = self._is_method and not self._plan.target.takes_self
        return self._plan.is_resolved and not may_take_self_for_field

    @property
    def _lacks_self(self) -> bool:
        target = self._plan.target
        return target.takes_self and self._function is target.layers[0]

    @property
    def _is_unbound(self) -> bool:
        return self._lacks_self and not self._options.create_instance

    def _needs_instance(self) -> DefinitionError:
        return DefinitionError(
            f"{self.__qualname__} is an unbound method: its parameter 'self' has no value. "
            "Take it from an instance, use registry.add_object(instance), or give create_instance."
        )

    @property
    def description(self) -> str:
        """What the model is told that the tool does; may be empty."""
        given = self._options.description
        return self._plan.description if given is None else given

    @property
    def examples(self) -> list[dict[str, Any]]:
        """The arguments of some good calls, as JSON values. Each read gives a fresh copy."""
        if (
            self._options.examples
        ):  # the check is delayed if an annotation named something undefined
            check_examples(self._name, self._options.examples, self._plan)
        return super().examples

    @property
    def json_schema(self) -> Schema:
        """The JSON Schema of the arguments. Each read gives a fresh copy."""
        schema: Schema = json.loads(self._plan.schema_text)
        return schema

    @property
    def lean_json_schema(self) -> Schema:
        """`json_schema` in fewer tokens, as models get it. Each read gives a fresh copy.

        `x: T | None = None` is an optional `T` wherever null and absence mean the same, and
        keywords that say nothing are left out.
        """
        from .._plan.lean import lean_schema_text

        schema: Schema = json.loads(lean_schema_text(self._plan, null_keys(self)))
        return schema

    @property
    def return_json_schema(self) -> Schema | None:
        """The JSON Schema of the result, if one is declared. Each read gives a fresh copy."""
        if self._options.exclude_result_schema:
            return None
        return copy_json(self._plan.return_json_schema)

    @property
    def underlying_function(self) -> Callable[P, R]:
        """The callable that this tool runs."""
        return self._function

    @property
    def null_means_default(self) -> bool:
        """Whether sending null for any optional key is the same as leaving the key out."""
        return self._plan.null_means_default

    def surely_fits_return_schema(self, value: Any) -> bool:
        """A quick test of a JSON value against `return_json_schema`.

        Args:
            value: A result's value, as JSON values.

        Returns:
            True if the value certainly fits. False means only that a JSON Schema validator has to
            decide.
        """
        return self._plan.surely_fits_return_schema(value)

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        """Call the function as plain Python: no conversion, injection or approval."""
        if not args and self._plan.declared is not None:
            raise TypeError(
                f"The tool {self._name} has a JSON Schema in place of Python parameters. "
                "Pass its arguments in a dict to invoke() or ainvoke()."
            )
        return self._function(*args, **kwargs)  # type: ignore[no-any-return]

    def invoke(self, arguments: Arguments = None, **options: Unpack[CallOptions]) -> Any:
        """Run the tool on a model's arguments, and raise if the call fails.

        Args:
            arguments: JSON text or a mapping. They are checked, repaired and converted.
            **options: See `CallOptions`.

        Returns:
            The tool's result, as JSON values.

        Raises:
            ArgumentError: If the arguments are refused.
            ApprovalRequired: If the tool needs an approval that it did not get.
            Exception: Whatever else ended the call. `ToolRegistry.call` gives a result instead.
        """
        entry = self._cache.get("invoke") or self._raising_entry(is_async=False)
        return entry(arguments, options).value

    async def ainvoke(self, arguments: Arguments = None, **options: Unpack[CallOptions]) -> Any:
        """Run the tool from async code. A sync function runs on a worker thread.

        Args:
            arguments: JSON text or a mapping. They are checked, repaired and converted.
            **options: See `CallOptions`.

        Returns:
            The tool's result, as JSON values.

        Raises:
            Exception: The same exceptions as `invoke`.
        """
        entry = self._cache.get("ainvoke") or self._raising_entry(is_async=True)
        result = entry(arguments, options)
        return (result if type(result) is ToolResult else await result).value

    async def needs_approval(
        self, arguments: Arguments = None, **options: Unpack[CallOptions]
    ) -> bool:
        """Check whether a call would be held for approval, without running the tool.

        This is for frameworks that ask for approval before they call a tool.

        Args:
            arguments: JSON text or a mapping.
            **options: See `CallOptions`.

        Returns:
            True if the call would be held. False if it needs no approval, or would fail earlier,
            for example because its arguments are invalid.
        """
        from .._run.approval import would_be_held

        check_call_options(options)
        call = ToolCall("", self._name, arguments)
        return await would_be_held(call, self._plan, self._options, options)

    def _raising_entry(self, *, is_async: bool) -> Entry:
        """Build the entry for `invoke` or `ainvoke`, and cache it for the next call."""
        entry = self._entry(is_async=is_async, raises=True)
        if self._options.visible is not None:
            entry = only_where_visible(entry, self, _invoking().raising_as_unknown(self._name))
        self._cache["ainvoke" if is_async else "invoke"] = entry
        return entry

    def _entry(self, *, is_async: bool, raises: bool = False) -> Entry:
        """Build the function that runs a call. A failure is raised if `raises`, else logged."""
        if self._is_unbound:
            raise self._needs_instance()
        entry: Entry = _invoking().tool_entry(
            self._name, self._function, self._plan, self._options, is_async=is_async, raises=raises
        )
        return entry

    def __set_name__(self, owner: type, name: str) -> None:
        if owner.__qualname__ == self._plan.target.owner_name:
            self._plan = self._plan.for_owner(owner, self._options)
            self._schema_cache = self._plan.schema_cache

    @overload
    def __get__(self, instance: None, owner: type | None = None, /) -> Self: ...
    @overload
    def __get__(
        self: AIFunction[Concatenate[S, Q], R], instance: S, owner: type | None = None, /
    ) -> AIFunction[Q, R]: ...
    @overload
    def __get__(self, instance: object, owner: type | None = None, /) -> Self: ...
    def __get__(self, instance: object, owner: type | None = None, /) -> Any:
        target = self._plan.target
        is_bound_already = self._function is not target.layers[0]
        if instance is None or not self._is_method or is_bound_already:
            return self
        if target.owner is None and isinstance(instance, type):
            for cls in instance.__mro__:  # `classmethod` does not pass this call on
                self.__set_name__(cls, self._name)
        method = MethodType(self._function, instance)
        sources = self._sources.with_own({"create_instance": None})
        if self._options.async_variant is not None:
            variant = MethodType(self._options.async_variant, instance)
            sources = sources.with_own({"async_variant": variant})
        if not target.takes_self:  # `self` has another name, so the plan mistook it for a field
            return _new_tool(method, sources, None)
        bound = self._copy()
        bound._set_function(method)
        bound._set_options(sources, self._name)
        return bound

    def __reduce__(self) -> str | tuple[Any, ...]:
        function: object = picklable(self._function)
        if function is self:
            return self.__qualname__
        is_decorated = function is not self._function
        return _unpickle, (function, is_decorated, self._sources, self._plan.declared)


def _check_is_not_a_tool(function: Callable[..., Any], role: str) -> None:
    if any(isinstance(layer, AIFunction) for layer in layers(function)):
        raise DefinitionError(f"A {role} cannot be a tool; write a function that invokes it.")


def _check_variant(name: str, function: Callable[..., Any], variant: Callable[..., Any]) -> None:
    """A function and its async variant share one plan, so they need the same parameters."""

    def parameters(of: Callable[..., Any]) -> list[object]:
        return [(item.name, item.kind) for item in inspect.signature(of).parameters.values()]

    if not inspect.iscoroutinefunction(variant) or parameters(variant) != parameters(function):
        raise DefinitionError(
            f"Cannot make a tool of {name}: async_variant must be an async function with the "
            "same parameters."
        )


def _new_tool(
    function: Callable[..., Any], sources: OptionSources, declared: Declared | None
) -> AIFunction[..., Any]:
    tool: AIFunction[..., Any] = object.__new__(AIFunction)
    tool._set_up(function, sources, declared)
    return tool


def _unpickle(
    function: Any, is_decorated: bool, sources: OptionSources, declared: Declared | None
) -> AIFunction[..., Any]:
    return _new_tool(function.underlying_function if is_decorated else function, sources, declared)
