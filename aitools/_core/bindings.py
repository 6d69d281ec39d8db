"""Markers that say where a parameter's value comes from."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Hashable
from typing import Any

from .arguments import AIFunctionArguments
from .errors import DefinitionError


class ParameterBinding:
    """Overrides how one parameter gets its value.

    Put it in `Annotated[...]`, or return it from the `configure_parameter_binding` option.

    Args:
        bind: `bind(parameter, arguments)`, sync or async, returns the value. It receives the
            `AIFunctionArguments` unconverted and unrepaired, and decides what a missing argument
            means. Raise `ArgumentError` to tell the model what to change. Keys that the schema
            lacks are still refused, unless the tool has `unknown_keys="ignore"`. If the model sends
            this parameter, `bind` runs before approval, so that the value can be shown.
        exclude_from_schema: Hide the parameter from the model. Without `bind`, the parameter then
            gets its default.
    """

    def __init__(
        self,
        bind: Callable[[inspect.Parameter, AIFunctionArguments], Any] | None = None,
        exclude_from_schema: bool = False,
    ) -> None:
        self.bind = bind
        self.exclude_from_schema = exclude_from_schema


class FromServices(ParameterBinding):
    """`db: Annotated[Db, FromServices()]` gets `services.get(Db)`, and is hidden from the model.

    If there is no such service, the parameter gets its default, or the call fails with a
    `BindingError`.

    Args:
        key: What to look up, in place of the parameter's type.
    """

    def __init__(self, key: Hashable = None) -> None:
        super().__init__(exclude_from_schema=True)
        self.key = key


class FromContext(ParameterBinding):
    """`user: Annotated[str, FromContext()]` gets `context["user"]`, and is hidden from the model.

    If there is no such key, the parameter gets its default, or the call fails with a
    `BindingError`.

    Args:
        key: What to look up, in place of the parameter's name.
    """

    def __init__(self, key: Hashable = None) -> None:
        super().__init__(exclude_from_schema=True)
        self.key = key


class FromFactory(ParameterBinding):
    """`db: Annotated[Connection, FromFactory(open_db)]` enters `open_db()` for each call.

    The parameter is hidden from the model. The context manager is exited however the call ends, and
    it sees the tool's exception.

    Args:
        factory: Returns a sync or async context manager. If the factory needs one argument, it
            receives the call's `AIFunctionArguments`.
    """

    def __init__(self, factory: Callable[..., Any]) -> None:
        super().__init__(exclude_from_schema=True)
        self.factory = factory


class Alias(ParameterBinding):
    """`sender: Annotated[str, Alias("from")]` makes the model use the key `from` for `sender`.

    It also works on the fields of a class. Two parameters with the same name for the model raise
    `DefinitionError`.

    A method inherits the aliases of the method that it overrides, unless it gives its own. An
    override that has `examples` must repeat the aliases, because examples are checked before the
    class exists.
    """

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name


def misplaced(binding: ParameterBinding) -> DefinitionError:
    """The error for a binding on a part of a type, where it could not keep the model out."""
    name = type(binding).__name__
    return DefinitionError(f"{name} binds a whole parameter; it cannot sit inside a type")
