"""A `partial` of a tool that was made from a schema."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import partial, update_wrapper
from typing import Any

from .._core.declaration import copy_json
from .._core.errors import DefinitionError


def keywords_of_partial(function: object, tool: object, name: str) -> dict[str, Any]:
    """The arguments that `function`, a `partial` of `tool` at any depth, has fixed."""
    keywords: dict[str, Any] = {}
    while function is not tool:
        if not isinstance(function, partial) or function.args:
            raise DefinitionError(
                f"{name} has no Python signature to wrap. Fix its arguments by keyword with "
                "partial, or give it middleware."
            )
        keywords = function.keywords | keywords
        function = function.func
    return keywords


class WithFixedArguments:
    """A handler that adds fixed arguments to the model's. Unlike a closure, it pickles."""

    def __init__(self, handler: Callable[..., Any], fixed: dict[str, Any]) -> None:
        if isinstance(handler, WithFixedArguments):  # `fixed` already includes that one's arguments
            handler = handler._handler
        update_wrapper(self, handler, updated=())
        self._handler: Callable[..., Any] = handler
        self._fixed = fixed
        self._first_parameter = next(iter(inspect.signature(handler).parameters))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        fixed = copy_json(self._fixed)
        if args:
            return self._handler({**args[0], **fixed}, *args[1:], **kwargs)
        kwargs[self._first_parameter] = {**kwargs[self._first_parameter], **fixed}
        return self._handler(**kwargs)

    def __reduce__(self) -> tuple[Any, ...]:
        return WithFixedArguments, (self._handler, self._fixed)
