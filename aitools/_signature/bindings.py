"""Where a parameter's value comes from, when not from the model's arguments."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Hashable, Mapping
from types import CoroutineType
from typing import Any, TypeAlias

from .._core.arguments import AIFunctionArguments, with_host
from .._core.errors import BindingError, DefinitionError
from .annotations import Unresolved, peel

Supplier: TypeAlias = Callable[[Any, Mapping[str, Any]], Any]
"""`supplier(arguments, host)`. One marked `wants_mapping` gets `AIFunctionArguments`."""

# What svcs and dishka raise for a type they do not know; by name, as neither is imported.
_NO_SUCH_SERVICE = {"ServiceNotFoundError", "NoFactoryError", "KeyError", "LookupError"}


class ParameterBinding:
    """Overrides how one parameter gets its value.

    Return it from `configure_parameter_binding`, or put it in `Annotated[...]`.

    Args:
        bind: `bind(parameter, arguments)`, sync or async, gives the value. Nothing is converted
            for it, and it decides for itself whether a missing argument is an error.
        exclude_from_schema: Hide the parameter from the model.
    """

    def __init__(
        self,
        bind: Callable[[inspect.Parameter, AIFunctionArguments], Any] | None = None,
        exclude_from_schema: bool = False,
    ) -> None:
        self.bind = bind
        self.exclude_from_schema = exclude_from_schema

    def _supplier(self, parameter: inspect.Parameter, is_async: bool) -> Supplier | None:
        """What to call for the value, worked out once; None leaves the parameter to the model."""
        if self.bind is not None:
            bind = self.bind
            return wants_mapping(lambda given, host: bind(parameter, given))
        if not self.exclude_from_schema:
            return None
        reason = "it is left out of the schema; give it a default or a bind function"
        return lambda arguments, host: fall_back(parameter, reason)


class FromServices(ParameterBinding):
    """`Annotated[Db, FromServices()]` gets `services.get(Db)`, or the service under `key`."""

    def __init__(self, key: Hashable = None) -> None:
        super().__init__(exclude_from_schema=True)
        self.key = key

    def _supplier(self, parameter: inspect.Parameter, is_async: bool) -> Supplier:
        key = peel(parameter.annotation)[0] if self.key is None else self.key
        label = getattr(key, "__name__", key)
        reason = f"there is no service {label}; pass services= that has one"
        by_name = isinstance(key, Unresolved)
        if by_name:
            reason += ", or import that name outside TYPE_CHECKING"

        def found(service: Any, error: Exception | None = None) -> Any:
            if error is not None and type(error).__name__ not in _NO_SUCH_SERVICE:
                raise error
            return fall_back(parameter, reason) if service is None else service

        async def awaited(pending: Any) -> Any:
            try:
                return found(await pending)
            except Exception as error:
                return found(None, error)

        def supply(arguments: Any, host: Mapping[str, Any]) -> Any:
            if (services := host.get("services")) is None:
                services = with_host(arguments, host).services
            if services is None:
                return found(None)
            if by_name:
                return found(_by_name(services, str(label)))
            try:
                # svcs resolves its async factories only through aget.
                get = services.aget if is_async and hasattr(services, "aget") else services.get
                service = get(key)
            except Exception as error:
                return found(None, error)
            if type(service) is CoroutineType:
                return awaited(service)
            return found(None) if service is None else service

        return supply


def _by_name(services: object, name: str) -> Any:
    if not isinstance(services, Mapping):
        return None
    keys = [key for key in services if getattr(key, "__name__", None) == name.rpartition(".")[2]]
    return services[keys[0]] if len(keys) == 1 else None


class FromContext(ParameterBinding):
    """`Annotated[str, FromContext("user")]` gets `context["user"]`.

    The key defaults to the parameter's name.
    """

    def __init__(self, key: Hashable = None) -> None:
        super().__init__(exclude_from_schema=True)
        self.key = key

    def _supplier(self, parameter: inspect.Parameter, is_async: bool) -> Supplier:
        key = parameter.name if self.key is None else self.key

        def supply(arguments: Any, host: Mapping[str, Any]) -> Any:
            try:
                return (host.get("context") or with_host(arguments, host).context)[key]
            except KeyError:
                return fall_back(parameter, f"pass context= with the key {key!r}")

        return supply


class FromFactory(ParameterBinding):
    """`Annotated[Connection, FromFactory(open_db)]` enters `open_db()` for each call.

    The factory gives a sync or async context manager, which is left on every path and sees the
    tool's exception. A factory that needs one argument gets the call's `AIFunctionArguments`.
    """

    def __init__(self, factory: Callable[..., Any]) -> None:
        super().__init__(exclude_from_schema=True)
        self.factory = factory

    def _supplier(self, parameter: inspect.Parameter, is_async: bool) -> Supplier:
        factory = self.factory
        if inspect.isgeneratorfunction(factory) or inspect.isasyncgenfunction(factory):
            raise DefinitionError(
                "its factory is a bare generator; decorate that with "
                "contextlib.contextmanager or asynccontextmanager"
            )
        try:
            inspect.signature(factory).bind()
        except TypeError:
            return wants_mapping(lambda given, host: factory(given))
        except ValueError:  # a builtin that has no signature
            pass
        return lambda arguments, host: factory()


class Alias(ParameterBinding):
    """`Annotated[str, Alias("from")]` is the key `from` to the model."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name


def misplaced(binding: ParameterBinding) -> DefinitionError:
    name = type(binding).__name__
    return DefinitionError(f"{name} binds a whole parameter; it cannot sit inside a type")


def wants_mapping(supplier: Supplier) -> Supplier:
    """Mark a supplier for which the call's `AIFunctionArguments` must be made."""
    vars(supplier)["wants_mapping"] = True
    return supplier


def fall_back(parameter: inspect.Parameter, reason: str) -> Any:
    """The default of a parameter that the host did not supply. Raises if it has none."""
    if parameter.default is parameter.empty:
        raise BindingError(f"Cannot bind the parameter {parameter.name!r}: {reason}.")
    return parameter.default
