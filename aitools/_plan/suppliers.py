"""The functions that give a parameter its value when the model does not."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from inspect import Parameter
from types import CoroutineType
from typing import Any, TypeAlias

from .._core.arguments import AIFunctionArguments, ServiceProvider, with_call_options
from .._core.bindings import FromContext, FromFactory, FromServices, ParameterBinding
from .._core.call_options import CallOptions
from .._core.calls import ToolCall, with_arguments
from .._core.cancellation import CancellationToken
from .._core.errors import BindingError, DefinitionError
from .._core.progress import Progress
from .._signature.annotations import Unresolved, peel
from .._signature.foreign import is_foreign_marker

Supplier: TypeAlias = Callable[[Any, ToolCall, CallOptions], Any]
"""`supplier(arguments, call, options)` gives the value, or a coroutine for it."""


def supplier_for_type(cls: type, parameter: Parameter) -> Supplier:
    """The supplier of a parameter whose type is one of `INJECTED_TYPES`."""

    def services(arguments: Any, call: ToolCall, options: CallOptions) -> Any:
        found = _services(arguments, options)
        return _default(parameter, "pass services= with the call") if found is None else found

    suppliers: dict[type, Supplier] = {
        AIFunctionArguments: lambda arguments, call, options: with_call_options(arguments, options),
        CallOptions: _options_for_inner_calls,
        CancellationToken: _token,
        Progress: lambda arguments, call, options: Progress(options.get("on_progress")),
        ServiceProvider: services,
        ToolCall: _current_call,
    }
    return suppliers[cls]


def _token(arguments: Any, call: ToolCall, options: CallOptions) -> CancellationToken:
    return options.get("cancellation") or CancellationToken()


def _current_call(arguments: Any, call: ToolCall, options: CallOptions) -> ToolCall:
    if isinstance(arguments, AIFunctionArguments):
        arguments = arguments.source
    return with_arguments(call, arguments)


def _options_for_inner_calls(arguments: Any, call: ToolCall, options: CallOptions) -> CallOptions:
    given = with_call_options(arguments, options)
    inner: CallOptions = {**options, "services": given.services, "context": given.context}
    if call.original is not None and call.resumes is None:
        # A resumed call's `approve` approves only that call, so inner calls must not inherit it.
        inner["approve"] = None
    return inner


def supplier_for_binding(
    binding: ParameterBinding, parameter: Parameter, is_async: bool
) -> Supplier | None:
    """The supplier that a binding asks for. None leaves the parameter to the model."""
    if isinstance(binding, FromServices):
        return _from_services(binding, parameter, is_async)
    if isinstance(binding, FromContext):
        return _from_context(binding, parameter)
    if isinstance(binding, FromFactory):
        return _from_factory(binding.factory)
    if binding.bind is not None:
        bind = binding.bind
        return lambda arguments, call, options: bind(
            parameter, with_call_options(arguments, options)
        )
    if binding.exclude_from_schema:
        reason = "it is left out of the schema; give it a default or a bind function"
        return lambda arguments, call, options: _default(parameter, reason)
    return None


def _default(parameter: Parameter, reason: str) -> Any:
    """The default of a parameter that the caller did not supply. Raises if it has none."""
    if parameter.default is parameter.empty or is_foreign_marker(parameter.default):
        raise BindingError(f"Cannot bind the parameter {parameter.name!r}: {reason}.")
    return parameter.default


def _from_context(binding: FromContext, parameter: Parameter) -> Supplier:
    key = parameter.name if binding.key is None else binding.key

    def supply(arguments: Any, call: ToolCall, options: CallOptions) -> Any:
        context = options.get("context")
        if context is None:
            context = with_call_options(arguments, options).context
        try:
            return context[key]
        except KeyError:
            return _default(parameter, f"pass context= with the key {key!r}")

    return supply


def _from_factory(factory: Callable[..., Any]) -> Supplier:
    """Supplies a function of no arguments, so that nothing is opened before it can be closed."""
    if inspect.isgeneratorfunction(factory) or inspect.isasyncgenfunction(factory):
        raise DefinitionError(
            "its factory is a bare generator; decorate that with "
            "contextlib.contextmanager or asynccontextmanager"
        )
    try:
        inspect.signature(factory).bind()
    except TypeError:  # it needs an argument
        return lambda arguments, call, options: partial(
            factory, with_call_options(arguments, options)
        )
    except ValueError:  # a builtin that has no signature
        pass
    return lambda arguments, call, options: factory


def _services(arguments: Any, options: CallOptions) -> Any:
    services = options.get("services")
    return with_call_options(arguments, options).services if services is None else services


def _from_services(binding: FromServices, parameter: Parameter, is_async: bool) -> Supplier:
    key = peel(parameter.annotation)[0] if binding.key is None else binding.key
    reason = f"there is no service {getattr(key, '__name__', key)}; pass services= that has one"
    if isinstance(key, Unresolved):
        reason += ", or import that name outside TYPE_CHECKING"

    def look_up(services: Any) -> Any:
        if isinstance(key, Unresolved):
            return _service_named(services, key.__name__)
        try:
            # svcs resolves its async factories only through aget.
            if is_async and hasattr(services, "aget"):
                return services.aget(key)
            return services.get(key)
        except Exception as error:
            return _none_if_missing(error, key)

    async def finish_look_up(pending: Awaitable[Any]) -> Any:
        try:
            service = await pending
        except Exception as error:
            service = _none_if_missing(error, key)
        return _default(parameter, reason) if service is None else service

    def supply(arguments: Any, call: ToolCall, options: CallOptions) -> Any:
        services = _services(arguments, options)
        service = None if services is None else look_up(services)
        if type(service) is CoroutineType:
            return finish_look_up(service)
        return _default(parameter, reason) if service is None else service

    return supply


def _service_named(services: object, name: str) -> Any:
    """The service of a type that the tool's module imports only for type checkers."""
    if not isinstance(services, Mapping):
        return None
    keys = [key for key in services if getattr(key, "__name__", None) == name.rpartition(".")[2]]
    return services[keys[0]] if len(keys) == 1 else None


def _none_if_missing(error: Exception, key: object) -> Any:
    """None if the error says that the container lacks this key. Any other error is raised again."""
    svcs, dishka = sys.modules.get("svcs.exceptions"), sys.modules.get("dishka.exceptions")
    if dishka is not None and isinstance(error, dishka.NoFactoryError):
        is_missing = not error.path and error.requested.type_hint == key
    elif svcs is not None and isinstance(error, svcs.ServiceNotFoundError):
        is_missing = error.args == (key,)
    else:
        is_missing = isinstance(error, LookupError) and error.args == (key,)
    if not is_missing:
        raise error
