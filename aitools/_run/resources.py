"""What a call opens, released once, in reverse order, on every path."""

from __future__ import annotations

import contextlib
import inspect
from typing import Any

from .._core.errors import BindingError
from .driving import Leaving, Wait


class Resources:
    """Unlike `AsyncExitStack`, it lets no manager hide a failure: the model must hear of it."""

    __slots__ = ("_open", "_wait")

    def __init__(self, wait: Wait) -> None:
        self._wait = wait
        self._open: list[Any] = []

    async def enter(self, manager: Any, label: str) -> Any:
        """Enter a sync or an async context manager."""
        if hasattr(manager, "__aenter__"):
            value = await self._wait(manager.__aenter__())
        elif hasattr(manager, "__enter__"):
            value = manager.__enter__()
        else:
            raise BindingError(
                f"The factory of {label!r} gave a {type(manager).__name__}, not a context manager. "
                "Wrap it in contextlib.closing or contextlib.nullcontext."
            )
        self._open.append(manager)
        return value

    async def own(self, instance: Any) -> None:
        """Take charge of a per-call instance, however it wants to be released."""
        if hasattr(instance, "__aenter__") or hasattr(instance, "__enter__"):
            await self.enter(instance, "self")
        elif hasattr(instance, "aclose"):
            await self.enter(contextlib.aclosing(instance), "self")
        elif _is_async(close := getattr(instance, "close", None)):
            closer = contextlib.AsyncExitStack()
            closer.push_async_callback(instance.close)
            await self.enter(closer, "self")
        elif callable(close):
            self._open.append(contextlib.closing(instance))

    async def release(self, error: BaseException | None) -> None:
        """Leave every manager, each seeing the failure so far. Raises if leaving one fails."""
        original = error
        while self._open:
            manager = self._open.pop()
            details = (
                (type(error), error, error.__traceback__)
                if error is not None
                else (None, None, None)
            )
            try:
                if hasattr(manager, "__aenter__"):
                    await self._wait(Leaving(manager.__aexit__(*details)))
                else:
                    manager.__exit__(*details)
            except BaseException as new:
                # A failed rollback must not swallow the caller's own cancellation.
                error = new if error is None or isinstance(error, Exception) else error
        if error is not None and error is not original:
            raise error


def _is_async(method: Any) -> bool:
    code = getattr(getattr(method, "__func__", method), "__code__", None)
    return code is not None and bool(code.co_flags & inspect.CO_COROUTINE)
