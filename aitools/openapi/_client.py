"""Sending a request through the caller's client, and only to addresses below its `base_url`.

Redirects are followed here and not by httpx, which would follow one to any address.
"""

# Annotations are not postponed here: each tool would have to evaluate those of its handler.
import asyncio
import sys
from collections.abc import Callable, Collection, Iterable
from typing import TYPE_CHECKING, Any, Protocol, cast
from urllib.parse import unquote_plus

from aitools import ArgumentError, CancellationToken, DefinitionError, OutcomeUnknown, ToolError

from ._credentials import Credentials
from ._io import AsyncIO, BlockingIO, run_blocking
from ._operation import Operation
from ._requests import Outgoing, RequestWriter
from ._responses import ResponseReader
from ._styles import segments

if TYPE_CHECKING:
    import httpx

_TOO_MANY_REDIRECTS = "The server redirected too many times. The request may have been carried out."
_MAY_GO_ON = "The server may still carry out the request, so its outcome is unknown."


class HTTPClient(Protocol):
    """A `Client` or an `AsyncClient` of httpx or httpx2, or a subclass such as `TestClient`.

    This protocol exists for type checkers, so that aitools need not import either package. `tools`
    accepts no other class, even one that has these methods.
    """

    def build_request(self, *args: Any, **kwargs: Any) -> Any:
        """Build a request with the client's own headers and cookies, as httpx does."""

    def send(self, *args: Any, **kwargs: Any) -> Any:
        """Send a request and return its response, as httpx does."""


class Sender:
    """Runs the operations of one document on one client.

    Args:
        api_keys: See `Credentials`.
        limit: The most bytes that a response's body may have.
        shown_headers: The response headers that go with a result.
    """

    def __init__(
        self,
        client: HTTPClient,
        api_keys: Iterable[tuple[str, str]],
        limit: int,
        shown_headers: Collection[str],
    ) -> None:
        packages = [base.__module__.partition(".")[0] for base in type(client).__mro__]
        package = next((name for name in packages if name in ("httpx", "httpx2")), None)
        if package is None:
            raise DefinitionError(
                f"client must be httpx's Client or AsyncClient, not a {type(client).__name__}."
            )
        self._httpx = sys.modules[package]
        self._client = cast("httpx.Client", client)
        self._limit = limit
        self._shown_headers = shown_headers
        self.credentials = Credentials(self._client, api_keys)
        if not self._client.base_url.host or self._client.base_url.query:
            raise DefinitionError(
                "Give the client a base_url without a query, such as https://example.com/api/v1. "
                "The document's servers are not used, since they would decide who gets the "
                "credentials."
            )

    def handlers(
        self, operation: Operation, writer: RequestWriter
    ) -> tuple[Callable[..., Any], Callable[..., Any] | None]:
        """The function that runs a tool, and its `async_variant` if the client is async."""

        def call(arguments: dict[str, Any], token: CancellationToken) -> Any:
            io = BlockingIO(self._client, token)
            return run_blocking(self._exchange(io, writer.write(arguments), operation.accept))

        async def acall(arguments: dict[str, Any]) -> Any:
            return await self._send_async(writer.write(arguments), operation.accept)

        async def acall_for_sync_caller(arguments: dict[str, Any]) -> Any:
            # Each sync call has a loop of its own, and a kept connection would fail on the next.
            outgoing = writer.write(arguments)
            outgoing.headers["Connection"] = "close"
            return await self._send_async(outgoing, operation.accept)

        if isinstance(self._client, self._httpx.AsyncClient):
            return acall_for_sync_caller, acall
        return call, None

    async def _send_async(self, outgoing: Outgoing, accept: str | None) -> Any:
        io = AsyncIO(cast("httpx.AsyncClient", self._client))
        try:
            return await self._exchange(io, outgoing, accept)
        except asyncio.CancelledError as cancellation:
            raise cancellation from OutcomeUnknown(_MAY_GO_ON)

    async def _exchange(
        self, io: BlockingIO | AsyncIO, outgoing: Outgoing, accept: str | None
    ) -> Any:
        """Send a request, follow any safe redirects, and return the tool's result."""
        for hop in range(self._client.max_redirects + 1):
            request = self._build(outgoing, accept)
            try:
                response = await io.send(request)
            except self._httpx.HTTPError as error:
                raise self._failure(error, is_first=hop == 0) from error
            reader = ResponseReader(response, self._limit, self.credentials)
            try:
                if not response.is_stream_consumed:
                    await io.read(response, reader)
            except self._httpx.HTTPError:
                reader.broke_off()
            finally:
                await io.close(response)
            if (redirected := self._redirected(outgoing, response)) is None:
                return reader.result(self._shown_headers)
            outgoing = redirected
        raise ToolError(_TOO_MANY_REDIRECTS)

    def _build(self, outgoing: Outgoing, accept: str | None) -> "httpx.Request":
        client = self._client
        if client.is_closed:
            raise ToolError("The client is closed. The request was not sent.")
        url = str(client.base_url).removesuffix("/") + outgoing.target
        try:
            request = client.build_request(
                outgoing.method, url, headers=outgoing.headers, content=outgoing.content
            )
            if client.params:  # httpx has put these in place of the URL's own query
                request.url = self._httpx.URL(
                    url + ("&" if "?" in url else "?") + str(client.params)
                )
        except self._httpx.InvalidURL:
            raise ArgumentError("The request was not sent: its URL would be too long.") from None
        headers = request.headers
        if "gzip" in headers.get("accept-encoding", ""):
            headers["Accept-Encoding"] = "gzip"
        if accept and headers.get("accept") == "*/*":
            headers["Accept"] = accept
        if outgoing.cookies:
            headers["Cookie"] = "; ".join([*headers.get_list("cookie"), *outgoing.cookies])
        return request

    def _redirected(self, outgoing: Outgoing, response: "httpx.Response") -> Outgoing | None:
        """The request that follows a redirect, if the client follows them and it is safe to."""
        if response.next_request is None or not self._client.follow_redirects:
            return None
        base, url = self._client.base_url, response.next_request.url
        is_same_origin = (url.scheme, url.host, url.port) == (base.scheme, base.host, base.port)
        prefix = base.raw_path.removesuffix(b"/")
        is_below = url.raw_path.startswith(prefix + b"/") and ".." not in segments(url.path)
        if not (is_same_origin and is_below):
            return None
        if response.next_request.method != outgoing.method:
            # After a 301 or a 302, httpx turns a write into a GET. If that succeeded, the model
            # would believe that the write had happened.
            if response.status_code != 303:
                return None
            headers = {key: item for key, item in outgoing.headers.items() if key != "Content-Type"}
            outgoing = outgoing._replace(method="GET", headers=headers, content=None)
        path, _, query = url.raw_path.removeprefix(prefix).decode().partition("?")
        # Drop the client's own query keys, since `_build` adds them again.
        params = self._client.params
        pairs = [
            pair for pair in query.split("&") if unquote_plus(pair.split("=")[0]) not in params
        ]
        return outgoing._replace(target=f"{path}?{'&'.join(pairs)}".removesuffix("?"))

    def _failure(self, error: "httpx.HTTPError", *, is_first: bool) -> ToolError | OutcomeUnknown:
        """The error for the model. httpx's message is left out: its URL may hold an API key."""
        library = self._httpx
        if isinstance(error, library.HTTPStatusError):  # raised by one of the client's event hooks
            return ToolError(f"HTTP {error.response.status_code} {error.response.reason_phrase}")
        unsent = (library.ConnectError, library.ConnectTimeout, library.PoolTimeout)
        if is_first and isinstance(error, unsent):
            return ToolError(
                f"The server could not be reached ({type(error).__name__}). "
                "The request was not sent."
            )
        # Not a `ToolError`, which a ledger would record as final and middleware might retry.
        return OutcomeUnknown(
            f"No response came ({type(error).__name__}). The request may have been carried out."
        )
