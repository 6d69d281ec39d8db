"""Running only the function on an executor, which may be another process or machine."""

from __future__ import annotations

import inspect
import uuid
from collections.abc import AsyncIterable, Callable, Iterator
from concurrent.futures import CancelledError, Executor
from typing import Any

from .._core.cancellation import CancellationToken
from .._core.errors import ToolCancelled
from .._core.options import SerializerOptions
from .._results.encode import ResultEncoder
from .driving import block_on


def on_executor(
    executor: Executor, function: Callable[..., Any], limit: int, token: CancellationToken
) -> Callable[..., Any]:
    """A function that blocks while the executor runs `function`."""

    def submit(*args: Any, **kwargs: Any) -> Any:
        # The nonce keeps Dask from answering two equal calls with one run.
        future = executor.submit(_run, function, args, kwargs, limit, uuid.uuid4().hex)
        withdraw = token.on_cancel(future.cancel)
        try:
            return future.result()
        except CancelledError:
            raise ToolCancelled("The call was cancelled, and its outcome is unknown.") from None
        finally:
            withdraw()

    return submit


def _run(
    function: Callable[..., Any], args: Any, kwargs: dict[str, Any], limit: int, nonce: str
) -> Any:
    """On the executor. A coroutine or a generator cannot travel back, so it is finished here."""
    value = function(*args, **kwargs)
    if inspect.isawaitable(value):
        value = block_on(value)
    encoder = ResultEncoder(SerializerOptions(max_result_chars=limit))
    if isinstance(value, AsyncIterable):
        return block_on(encoder.acollect(value))
    return encoder.collect(value) if isinstance(value, Iterator) else value
