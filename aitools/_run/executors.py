"""Running only the function on an executor, which may be another process or machine."""

from __future__ import annotations

import concurrent.futures
import inspect
import uuid
from collections.abc import AsyncIterable, Callable, Iterator
from concurrent.futures import CancelledError, Executor, ThreadPoolExecutor
from functools import partial
from typing import Any

from .._core.cancellation import CancellationToken
from .._core.conversion_options import SerializerOptions
from .._core.errors import ToolCancelled
from .._signature.callables import picklable
from .._types.objects import ResultEncoder
from .driving import block_on


def sends_only_the_function(executor: Executor, is_async: bool) -> bool:
    """Whether the executor gets only the function. A thread pool runs all of a sync tool's call."""
    interpreters: Any = getattr(concurrent.futures, "InterpreterPoolExecutor", ())
    is_threads = isinstance(executor, ThreadPoolExecutor) and not isinstance(executor, interpreters)
    return is_async or not is_threads


def on_executor(inner: Callable[..., Any], executor: Executor, limit: int) -> Callable[..., Any]:
    """Replace the function with a proxy that submits it to the executor and waits."""

    def execute(function: Callable[..., Any], *rest: Any) -> Any:
        *_, options = rest
        token = options.get("cancellation") or CancellationToken()
        return inner(partial(_submit, executor, picklable(function), limit, token), *rest)

    return execute


def _submit(
    executor: Executor,
    function: Callable[..., Any],
    limit: int,
    token: CancellationToken,
    /,
    *args: Any,
    **kwargs: Any,
) -> Any:
    # The nonce keeps Dask from answering two equal calls with one run.
    future = executor.submit(_run, function, args, kwargs, limit, uuid.uuid4().hex)
    stop_watching = token.on_cancel(future.cancel)
    try:
        return future.result()
    except CancelledError:
        raise ToolCancelled("The call was cancelled, and its outcome is unknown.") from None
    finally:
        stop_watching()


def _run(
    function: Callable[..., Any], args: Any, kwargs: dict[str, Any], limit: int, nonce: str
) -> Any:
    """Runs on the executor. A coroutine or a generator cannot be sent back, so it is run here."""
    value = function(*args, **kwargs)
    if inspect.isawaitable(value):
        value = block_on(value)
    encoder = ResultEncoder(SerializerOptions(max_result_chars=limit))
    if isinstance(value, AsyncIterable):
        return block_on(encoder.acollect(value))
    return encoder.collect(value) if isinstance(value, Iterator) else value
