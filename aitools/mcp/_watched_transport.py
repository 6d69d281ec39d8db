"""The SDK's client transports, wrapped to report what its session hides.

A `Watcher` sees each message before the session does, each HTTP status, and the end of the stream.
"""

from __future__ import annotations

import inspect
import json
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, Protocol, Self

import anyio
import httpx2
from mcp import StdioServerParameters, stdio_client, types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage
from pydantic import ValidationError

from aitools._tools.hosting import well_formed

from ._config import Settings

UNREACHABLE = 0
"""The status that a `Watcher` gets for a request that was never sent."""

# The SDK's 1 MiB would lose a screenshot, after the tool has run.
_MAX_EVENT_BYTES = 64 * 1024 * 1024


class Watcher(Protocol):
    def on_message(self, message: types.JSONRPCMessage) -> None:
        """A message has come. The watcher may change it before the session reads it."""

    def on_post(self, status: int) -> None:
        """An HTTP request was answered. Called with the context variables of its sender."""

    def on_end(self) -> None:
        """No more messages will come."""


@asynccontextmanager
async def transport(settings: Settings, watcher: Watcher) -> AsyncIterator[Any]:
    """The streams to read and write, as the SDK's `Client` takes them."""
    async with AsyncExitStack() as stack:
        opening: Any
        if settings.transport == "stdio":
            child = StdioServerParameters(
                command=settings.command, args=settings.args, env=settings.env, cwd=settings.cwd
            )
            # A notebook's `sys.stderr` is not a file that a child could write to.
            opening = stdio_client(child, errlog=sys.__stderr__ or sys.stderr)
        elif settings.transport == "sse":
            limit: dict[str, Any] = {}
            if "max_sse_event_size" in inspect.signature(sse_client).parameters:  # from mcp 2.4
                limit["max_sse_event_size"] = _MAX_EVENT_BYTES
            opening = sse_client(
                settings.url,
                httpx_client_factory=lambda *_, **__: _HttpClient(settings, watcher.on_post),
                **limit,
            )
        else:
            http = await stack.enter_async_context(_HttpClient(settings, watcher.on_post))
            opening = streamable_http_client(
                settings.url, http_client=http, max_sse_event_size=_MAX_EVENT_BYTES
            )
        reading, writing = await stack.enter_async_context(opening)
        yield _WatchedStream(reading, watcher), writing


class _HttpClient(httpx2.AsyncClient):
    def __init__(self, settings: Settings, on_post: Callable[[int], None]) -> None:
        # No read timeout: the tool's own `timeout` limits how long an answer may take.
        super().__init__(headers=settings.headers, timeout=httpx2.Timeout(30, read=None))
        self._on_post = on_post

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        if request.method != "POST":
            return await super().send(request, **options)
        try:
            response = await super().send(request, **options)
        except (httpx2.ConnectError, httpx2.ConnectTimeout):
            self._on_post(UNREACHABLE)
            raise
        if not response.is_redirect:
            self._on_post(response.status_code)
        return response


class _WatchedStream:
    def __init__(self, stream: Any, watcher: Watcher) -> None:
        self._stream = stream
        self._watcher = watcher

    async def receive(self) -> SessionMessage | Exception:
        item: SessionMessage | Exception = await self._stream.receive()
        if isinstance(item, ValidationError):
            item = _with_surrogates_replaced(item)
        if isinstance(item, SessionMessage):
            self._watcher.on_message(item.message)
        return item

    async def aclose(self) -> None:
        self._watcher.on_end()
        await self._stream.aclose()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> SessionMessage | Exception:
        try:
            return await self.receive()
        except anyio.EndOfStream:
            raise StopAsyncIteration from None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()


def _with_surrogates_replaced(error: ValidationError) -> SessionMessage | Exception:
    """Recover a message that the SDK refused for half a surrogate pair, or else give the error.

    Without its answer, the call would wait for ever.
    """
    try:
        text = json.dumps(json.loads(error.errors()[0]["input"]), ensure_ascii=False)
        return SessionMessage(types.jsonrpc_message_adapter.validate_json(well_formed(text)))
    except (ValueError, TypeError, RecursionError):
        return error
