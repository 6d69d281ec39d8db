"""What a call opens, released once, in reverse order, on every path."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Awaitable, Callable
from types import CoroutineType
from typing import TYPE_CHECKING, Any

from .._core.errors import BindingError
from .._core.lazy import lazy_import
from .._core.logs import log_error
from .driving import Wait

if TYPE_CHECKING:
    from . import shielding

_shielding = lazy_import("aitools._run.shielding")


class Resources:
    """The open context managers of one call.

    Unlike `AsyncExitStack`, it lets no manager hide a failure, since the model must hear of it, and
    lets no cancellation cut a release short.
    """

    __slots__ = ("_open", "_shield", "_wait")

    def __init__(self, wait: Wait) -> None:
        self._wait = wait
        self._open: list[Any] = []
        self._shield: shielding.Shield | None = None

    async def enter(self, manager: Any, parameter_name: str) -> Any:
        """Enter a sync or an async context manager, and give its value."""
        if hasattr(manager, "__aenter__"):
            return await self._wait(self._enter_async(manager))
        if not hasattr(manager, "__enter__"):
            raise BindingError(
                f"The factory of {parameter_name!r} gave a {type(manager).__name__}, not a context "
                "manager. Wrap it in contextlib.closing or contextlib.nullcontext."
            )
        value = manager.__enter__()
        self._open.append(manager)
        return value

    async def _enter_async(self, manager: Any) -> Any:
        # Recorded within the same wait, so that no interruption can come between the two.
        value = await manager.__aenter__()
        self._open.append(manager)
        return value

    async def create_instance(self, create: Callable[[], Any]) -> Any:
        """Make an instance for this call, and take charge of it however it wants releasing."""
        instance = create()
        if type(instance) is CoroutineType:
            instance = await self._wait(self._adopt_when_made(instance))
        else:
            self._adopt(instance)
        if _is_context_manager(instance):
            await self.enter(instance, "self")
        return instance

    async def _adopt_when_made(self, making: Awaitable[Any]) -> Any:
        instance = await making
        self._adopt(instance)
        return instance

    def _adopt(self, instance: Any) -> None:
        """Record an instance that is open as soon as it exists."""
        if _is_context_manager(instance):
            return
        close = getattr(instance, "close", None)
        if hasattr(instance, "aclose"):
            self._open.append(contextlib.aclosing(instance))
        elif inspect.iscoroutinefunction(close):
            closer = contextlib.AsyncExitStack()
            closer.push_async_callback(close)
            self._open.append(closer)
        elif callable(close):
            self._open.append(contextlib.closing(instance))

    async def release(self, error: BaseException | None) -> None:
        """Leave every manager, each seeing the failure so far. Raises if leaving one fails."""
        original = error
        while self._open:
            manager = self._open.pop()
            details = (None, None, None)
            if error is not None:
                details = (type(error), error, error.__traceback__)  # type: ignore[assignment]
            try:
                if hasattr(manager, "__aenter__"):
                    self._shield = self._shield or _shielding().Shield()
                    await self._wait(self._shield.exit(manager, details))
                else:
                    manager.__exit__(*details)
            except BaseException as new:
                # A failed rollback must not take the place of a cancellation or of Ctrl-C.
                if error is None or isinstance(error, Exception):
                    error = new
        cancellation = None if self._shield is None else self._shield.postponed
        if cancellation is not None and (error is None or isinstance(error, Exception)):
            if error is not original:
                log_error("A resource could not be released after a cancellation", error)
            raise cancellation
        if error is not None and error is not original:
            raise error


def _is_context_manager(value: object) -> bool:
    return hasattr(value, "__aenter__") or hasattr(value, "__enter__")
