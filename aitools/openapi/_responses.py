"""From a response to what the model reads."""

from __future__ import annotations

import zlib
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import msgspec

from aitools import DataContent, Schema, ToolError

from .._core.media_types import plain_type
from ._bodies import is_json
from ._credentials import Credentials

if TYPE_CHECKING:
    import httpx

_ERROR_CHARS = 2000
_ERROR_BYTES = 16_384  # enough that a credential is hidden whole before the text is cut
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32
_MEDIA = ("image/", "audio/", "video/", "application/pdf")
_check_json = msgspec.json.Decoder(msgspec.Raw).decode
_parse_keeping_digits = msgspec.json.Decoder(float_hook=msgspec.Raw).decode


class ResponseReader:
    """Gathers one response's body, up to a limit.

    It decompresses the body itself, since httpx puts no limit on how far a chunk may expand.
    """

    def __init__(self, response: httpx.Response, limit: int, credentials: Credentials) -> None:
        self._response = response
        self._credentials = credentials
        self._limit = limit if response.is_success else _ERROR_BYTES
        self._chunks: list[bytes] = []
        self._size = self._received = 0
        self._is_compressed = False
        self._inflater: zlib._Decompress | None = None
        self._problem = ""
        if response.is_stream_consumed:  # by a hook, an auth flow or a mock transport
            self._keep(response.content)
        elif encoding := response.headers.get("content-encoding", "").lower():
            self._is_compressed = encoding in ("gzip", "x-gzip", "deflate")
            if encoding in ("br", "zstd", "compress") or "," in encoding:
                self._problem = "it is compressed in a way that was not asked for"

    def feed(self, chunk: bytes) -> bool:
        """Take the next bytes as they were sent. False if no more are wanted."""
        self._received += len(chunk)
        if not self._is_compressed:
            self._keep(chunk)
        while self._is_compressed and chunk and not self._problem:
            inflater = self._inflater or zlib.decompressobj(_GZIP_OR_ZLIB)
            try:
                self._keep(inflater.decompress(chunk, self._limit - self._size + 1))
            except zlib.error:
                self._problem = "its compression is broken"
            self._inflater = None if inflater.eof else inflater
            chunk = inflater.unused_data  # another gzip member may follow
        return not self._problem

    def _keep(self, data: bytes) -> None:
        self._chunks.append(data)
        self._size += len(data)
        if max(self._size, self._received) > self._limit:
            self._problem = f"it is larger than {self._limit:,} bytes. Ask for less"

    def broke_off(self) -> None:
        self._problem = "it broke off"

    def result(self, shown_headers: Collection[str]) -> Any:
        """The tool's result. Raises `ToolError` for a failure."""
        body = self._outcome()
        if not shown_headers or isinstance(body, DataContent):
            return body
        sent = self._response.headers
        headers = {name: self._redacted(sent[name]) for name in shown_headers if name in sent}
        return {"headers": headers, "body": body}

    def _outcome(self) -> Any:
        response = self._response
        if response.is_error:
            raise ToolError(self._error_message())
        if not response.is_success:
            return self._redirect()
        if self._inflater is not None and not self._problem:
            self.broke_off()
        if self._problem:
            raise ToolError(
                f"The request succeeded ({self._status}), but its response cannot be read: "
                f"{self._problem}."
            )
        body = b"".join(self._chunks)
        return self._value(body) if body else self._summary()

    @property
    def _status(self) -> str:
        return f"HTTP {self._response.status_code} {self._response.reason_phrase[:60]}".rstrip()

    def _redacted(self, text: str) -> str:
        return self._credentials.redact_message(text, self._response.request)

    def _summary(self) -> dict[str, Any]:
        summary: dict[str, Any] = {"status": self._response.status_code}
        if location := self._response.headers.get("location"):
            summary["location"] = self._redacted(location)
        return summary

    def _redirect(self) -> dict[str, Any]:
        """The result of a redirect that was not followed.

        For a read, such as a download, the address is often the answer. A write is an error, since
        it may not have happened.
        """
        summary = self._summary()
        if self._response.request.method in ("GET", "HEAD") or summary["status"] == 303:
            return summary
        raise ToolError(
            f"{self._status}: the redirect to {summary.get('location', 'nowhere')} was not "
            "followed, so the request may not have been carried out."
        )

    def _error_message(self) -> str:
        message = self._status
        if wait := self._response.headers.get("retry-after"):
            message += f" (Retry-After: {wait[:60]})"
        text = self._redacted(self._text(b"".join(self._chunks)[:_ERROR_BYTES])).strip()
        if len(text) > _ERROR_CHARS:
            text = text[:_ERROR_CHARS] + "…"
        return f"{message}: {text}" if text else message

    def _value(self, body: bytes) -> Any:
        media_type = plain_type(self._response.headers.get("content-type", ""))
        if media_type.startswith(_MEDIA) and not media_type.endswith("+xml"):
            return DataContent(body, media_type)
        shown = self._credentials.redact_links(body, self._response.request)
        if is_json(media_type):
            try:
                return _as_json(shown)
            except (ValueError, RecursionError):  # not UTF-8, or not JSON after all
                return self._text(shown)
        if media_type.startswith("text/") or self._response.charset_encoding or _is_text(body):
            return self._text(shown)
        return DataContent(body, media_type if "/" in media_type else "application/octet-stream")

    def _text(self, body: bytes) -> str:
        try:
            text = body.decode(self._response.charset_encoding or "utf-8", "replace")
        except (LookupError, ValueError):  # no such charset
            text = body.decode("utf-8", "replace")
        return text.removeprefix("\ufeff")


def with_headers(body: Schema | None) -> Schema:
    """The schema of a result that shows headers, given that of its body."""
    inner = dict(body or {})
    definitions = {"$defs": inner.pop("$defs")} if "$defs" in inner else {}
    headers = {"type": "object", "additionalProperties": {"type": "string"}}
    properties = {"headers": headers, "body": inner}
    return {"type": "object", "properties": properties, "required": [*properties], **definitions}


def _as_json(body: bytes) -> msgspec.Raw:
    """JSON as it came, so that it is not taken apart and no number loses a digit."""
    body = body.removeprefix(b"\xef\xbb\xbf")
    if b"\\u" in body:  # an escaped character costs a model several tokens
        return msgspec.Raw(msgspec.json.encode(_parse_keeping_digits(body)))
    if not body.isascii():
        body.decode()  # raises unless it is UTF-8
    return _check_json(body)


def _is_text(body: bytes) -> bool:
    try:
        return "\0" not in body.decode()
    except UnicodeDecodeError:
        return False
