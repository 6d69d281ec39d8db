"""Markers that say where a parameter's value comes from."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Hashable
from typing import Any

from .arguments import AIFunctionArguments
from .errors import DefinitionError


class ParameterBinding:
    """Overrides how one parameter gets its value.

    Return it from `configure_parameter_binding`, or put it in `Annotated[...]`.

    Args:
        bind: `bind(parameter, arguments)`, sync or async, gives the value. Nothing is converted
            for it, and it decides for itself whether a missing argument is an error.
        exclude_from_schema: Hide the parameter from the model. Without `bind`, it then gets its
            default.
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

    Args:
        factory: Gives a sync or async context manager, which is left on every path and sees the
            tool's exception. If it needs one argument, it gets the call's `AIFunctionArguments`.
    """

    def __init__(self, factory: Callable[..., Any]) -> None:
        super().__init__(exclude_from_schema=True)
        self.factory = factory


class Alias(ParameterBinding):
    """`sender: Annotated[str, Alias("from")]` is the key `from` to the model.

    It also works on the fields of a class that a parameter holds.
    """

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name


def misplaced(binding: ParameterBinding) -> DefinitionError:
    """The error for a binding on a part of a type, where it could not keep the model out."""
    name = type(binding).__name__
    return DefinitionError(f"{name} binds a whole parameter; it cannot sit inside a type")
