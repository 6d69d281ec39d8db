"""A call's arguments, with the services and context that the caller supplies."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, Protocol, TypeAlias

import msgspec

from .json import plain_object

Arguments: TypeAlias = str | bytes | msgspec.Raw | Mapping[str, Any] | None
"""The arguments of a call: JSON text, a mapping, or None for no arguments."""


class ServiceProvider(Protocol):
    """Anything that looks a service up by type: a dict, or an svcs or dishka container.

    A parameter of this type gets the call's `services`.
    """

    def get(self, service_type: Any, /) -> Any:
        """The service of this type, or None."""


class AIFunctionArguments(Mapping[str, Any]):
    """The model's arguments as a mapping, untrusted and unconverted, plus what the caller supplied.

    Binding hooks, factories and middleware get one, and so does a tool's parameter of this type.
    You can also pass one as a call's arguments.

    Attributes:
        source: The arguments as they came: JSON text, a mapping or None.
        services: The call's `services`, or None.
        context: The call's `context`; empty if it has none.
    """

    __slots__ = ("_parsed", "context", "services", "source")

    def __init__(
        self,
        arguments: Arguments = None,
        *,
        services: ServiceProvider | None = None,
        context: Mapping[Any, Any] | None = None,
    ) -> None:
        if type(arguments) is AIFunctionArguments:
            arguments = arguments.source
        self.source: Arguments = arguments
        self.services = services
        self.context: Mapping[Any, Any] = {} if context is None else context
        self._parsed: Mapping[str, Any] | None = None

    def _mapping(self) -> Mapping[str, Any]:
        # Parsed on demand: most bindings read only the services or the context.
        if self._parsed is None:
            self._parsed = plain_object(self.source)
        return self._parsed

    def __getitem__(self, key: str) -> Any:
        return self._mapping()[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._mapping())

    def __len__(self) -> int:
        return len(self._mapping())

    def __repr__(self) -> str:
        return f"AIFunctionArguments({self.source!r})"


def with_call_options(arguments: Any, options: Mapping[str, Any]) -> AIFunctionArguments:
    """The arguments together with the call's services and context.

    The arguments may be an `AIFunctionArguments` already. A keyword of the call wins over what
    that carries.
    """
    services, context = options.get("services"), options.get("context")
    if type(arguments) not in (str, dict) and isinstance(arguments, AIFunctionArguments):
        if services is None:
            services = arguments.services
        if context is None:
            context = arguments.context
        if services is arguments.services and context is arguments.context:
            return arguments
        arguments = arguments.source
    return AIFunctionArguments(arguments, services=services, context=context)
