"""The three things that a sync and an async httpx client do differently: send, read and close.

Both get the same async interface, so that `Sender` handles redirects and failures in one coroutine.
"""

from __future__ import annotations

from collections.abc import Coroutine
from typing import TYPE_CHECKING, Any

from aitools import CancellationToken

from ._responses import ResponseReader

if TYPE_CHECKING:
    import httpx


class AsyncIO:
    """For an `AsyncClient`."""

    def __init__(self, client: httpx.AsyncClient) -> None:
        self._client = client

    async def send(self, request: httpx.Request) -> httpx.Response:
        return await self._client.send(request, stream=True, follow_redirects=False)

    async def read(self, response: httpx.Response, reader: ResponseReader) -> None:
        async for chunk in response.aiter_raw():
            if not reader.feed(chunk):
                break

    async def close(self, response: httpx.Response) -> None:
        await response.aclose()


class BlockingIO:
    """For a sync `Client`. Its methods block and never suspend, so they need no event loop."""

    def __init__(self, client: httpx.Client, token: CancellationToken) -> None:
        self._client = client
        self._token = token

    async def send(self, request: httpx.Request) -> httpx.Response:
        return self._client.send(request, stream=True, follow_redirects=False)

    async def read(self, response: httpx.Response, reader: ResponseReader) -> None:
        for chunk in response.iter_raw():
            self._token.raise_if_cancelled()  # or an endless response would keep this thread
            if not reader.feed(chunk):
                break

    async def close(self, response: httpx.Response) -> None:
        response.close()


def run_blocking(coroutine: Coroutine[Any, Any, Any]) -> Any:
    """Run a coroutine that awaits only `BlockingIO`, and so ends in its first step."""
    try:
        coroutine.send(None)
    except StopIteration as done:
        return done.value
    raise AssertionError("BlockingIO never suspends")
