"""The resources that a call opens. Each is released once, in reverse order, however it ends."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Awaitable, Callable
from types import CoroutineType
from typing import TYPE_CHECKING, Any

from .._core.errors import BindingError, ToolCancelled
from .._core.lazy import lazy_import
from .._core.logs import log_error
from .waiting import Wait

if TYPE_CHECKING:
    from . import shielding

_shielding = lazy_import("aitools._run.shielding")


class Resources:
    """The open context managers of one call.

    Unlike `AsyncExitStack`, it lets no manager hide a failure, since the model must hear of it, and
    lets no cancellation cut a release short.
    """

    was_only_cancelled = False
    """Whether the call succeeded, apart from a cancellation that came during the release."""
    _shield: shielding.Shield | None = None

    def __init__(self, wait: Wait) -> None:
        self._wait = wait
        self._open: list[Any] = []

    def enter(self, manager: Any, parameter_name: str) -> Any:
        """Enter a sync context manager, and give its value."""
        if not hasattr(manager, "__enter__"):
            raise BindingError(
                f"The factory of {parameter_name!r} gave a {type(manager).__name__}, not a context "
                "manager. Wrap it in contextlib.closing or contextlib.nullcontext."
            )
        value = manager.__enter__()
        self._open.append(manager)
        return value

    def enter_async(self, manager: Any) -> Awaitable[Any]:
        """Enter an async context manager."""
        self._shield = self._shield or _shielding().Shield()
        return self._shield.enter(manager, self._open)

    async def create_instance(self, create: Callable[[], Any]) -> Any:
        """Make an instance for this call. If it has a context manager or a `close`, release it."""
        instance = create()
        if type(instance) is CoroutineType:
            instance = await self._wait(self._adopt_when_made(instance))
        else:
            self._adopt(instance)
        if hasattr(instance, "__aenter__"):
            await self._wait(self.enter_async(instance))
        elif hasattr(instance, "__enter__"):
            self.enter(instance, "self")
        return instance

    async def _adopt_when_made(self, making: Awaitable[Any]) -> Any:
        instance = await making
        self._adopt(instance)
        return instance

    def _adopt(self, instance: Any) -> None:
        """Arrange to close an instance that has `close` or `aclose` and is no context manager."""
        if hasattr(instance, "__aenter__") or hasattr(instance, "__enter__"):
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

    async def release(self, error: BaseException | None) -> BaseException | None:
        """Exit every manager, passing each the failure so far.

        Returns:
            What to raise, if anything: `error`, a manager's own failure, or a cancellation that was
            postponed.
        """
        while self._open:
            manager = self._open.pop()
            details: tuple[Any, Any, Any] = (None, None, None)
            if error is not None:
                details = (type(error), error, error.__traceback__)
            try:
                if hasattr(manager, "__aenter__"):
                    self._shield = self._shield or _shielding().Shield()
                    await self._wait(self._shield.finish(manager.__aexit__(*details)))
                else:
                    manager.__exit__(*details)
            except BaseException as new:
                # A failed rollback must not take the place of a cancellation or of Ctrl-C.
                if error is None or isinstance(error, Exception):
                    error = new
        if self._shield is None or self._shield.postponed is None:
            return error
        if error is not None and not isinstance(error, Exception):
            return error
        if error is not None and not isinstance(error, ToolCancelled):
            log_error("A tool failed, and its call was then cancelled", error)
        self.was_only_cancelled = error is None
        return self._shield.postponed
