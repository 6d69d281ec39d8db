"""A call's arguments, with what the host supplies beside them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, Protocol, TypeAlias

import msgspec

from .json import TEXT, parse_object, plain_copy

Arguments: TypeAlias = str | bytes | msgspec.Raw | Mapping[str, Any] | None


class ServiceProvider(Protocol):
    """Anything that looks a service up by type: a dict, or an svcs or dishka container.

    A parameter of this type gets the call's `services`.
    """

    def get(self, service_type: Any, /) -> Any:
        """The service of this type, or None."""


class AIFunctionArguments(Mapping[str, Any]):
    """The model's arguments, untrusted and unconverted, plus the host's services and context.

    A parameter of this type gets the call's own instance. `source` is the arguments as they came.
    """

    __slots__ = ("_parsed", "context", "services", "source")

    def __init__(
        self,
        arguments: Arguments = None,
        *,
        services: ServiceProvider | None = None,
        context: Mapping[Any, Any] | None = None,
    ) -> None:
        self.source: Arguments = (
            arguments.source if type(arguments) is AIFunctionArguments else arguments
        )
        self.services = services
        self.context: Mapping[Any, Any] = {} if context is None else context
        self._parsed: Mapping[str, Any] | None = None

    def _mapping(self) -> Mapping[str, Any]:
        # Parsed on demand: most bindings read only the services or the context.
        if self._parsed is None:
            parsed = parse_object(self.source, lenient=True)
            self._parsed = plain_copy(parsed) if isinstance(self.source, TEXT) else parsed
        return self._parsed

    def __getitem__(self, key: str) -> Any:
        return self._mapping()[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._mapping())

    def __len__(self) -> int:
        return len(self._mapping())

    def __repr__(self) -> str:
        return f"AIFunctionArguments({self.source!r})"


def with_host(arguments: Any, host: Mapping[str, Any]) -> AIFunctionArguments:
    """The call's own `AIFunctionArguments`. A keyword wins over what a given one carries."""
    services, context = host.get("services"), host.get("context")
    # Not isinstance, which is slow for an abstract base class.
    if type(arguments) is not str and AIFunctionArguments in type(arguments).__mro__:
        if services is None and context is None:
            return arguments  # type: ignore[no-any-return]
        services = arguments.services if services is None else services
        context = arguments.context if context is None else context
        arguments = arguments.source
    given = object.__new__(AIFunctionArguments)  # a third of the cost of a call with keywords
    given.source, given.services, given._parsed = arguments, services, None
    given.context = {} if context is None else context
    return given
