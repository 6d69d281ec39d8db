"""Keeping the application's credentials from the model, which may neither set nor read them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING
from urllib.parse import quote, quote_plus, unquote_plus

from .._signature.credentials import looks_like_credential

if TYPE_CHECKING:
    import httpx

# Headers that carry credentials, frame the message, or make a server use another address or method.
_HEADERS = (
    *("authorization", "proxy-authorization", "cookie", "host", "forwarded", "x-real-ip"),
    *("content-length", "content-type", "content-encoding", "transfer-encoding", "trailer", "te"),
    *("accept", "accept-encoding", "connection", "proxy-connection", "keep-alive", "upgrade"),
    *("expect", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-forwarded-prefix"),
    *("x-original-url", "x-rewrite-url", "x-http-method", "x-http-method-override"),
    "x-method-override",
)
_MIN_SECRET_CHARS = 6  # a shorter value would be found in ordinary text
_HIDDEN = "[hidden]"


def normalized(name: str) -> str:
    """A name in one spelling, since some servers treat `Api-Key` and `api_key` as the same."""
    return name.strip().lower().replace("-", "_").replace(".", "_").replace(" ", "_")


def is_among(name: str, normalized_names: set[str]) -> bool:
    """Whether a name matches one of these once normalized. `key[0]` matches `key`."""
    name = normalized(name)
    return name in normalized_names or name.partition("[")[0] in normalized_names


class Credentials:
    """The parts of a request that belong to the application.

    Args:
        api_keys: The location and the name of each key in the document's security schemes.
    """

    def __init__(self, client: httpx.Client, api_keys: Iterable[tuple[str, str]]) -> None:
        self._client = client
        self._api_keys: dict[str, set[str]] = {"header": set(), "query": set(), "cookie": set()}
        for location, name in api_keys:
            self._api_keys.setdefault(location, set()).add(normalized(name))
        self._always = {
            "header": self._api_keys["header"] | set(map(normalized, _HEADERS)),
            "query": self._api_keys["query"] | {"_method"},
            "cookie": self._api_keys["cookie"],
        }

    def reserved(self, location: str) -> set[str]:
        """The normalized names that the model cannot set. Not cached, since a client can change."""
        names: Iterable[str]
        if location == "header":
            names = self._client.headers
        elif location == "query":
            names = self._client.params
        else:
            names = self._client.cookies
        return self._always[location].union(map(normalized, names))

    def redact_message(self, text: str, request: httpx.Request) -> str:
        """Hide the request's credentials in the text of an error or of a response header."""
        for secret in sorted(set(self._secrets(request)), key=len, reverse=True):
            if len(secret) >= _MIN_SECRET_CHARS:
                in_json = secret.replace("/", "\\/")
                for form in (secret, in_json, quote(secret, safe=""), quote_plus(secret)):
                    text = text.replace(form, _HIDDEN)
        return text

    def redact_links(self, body: bytes, request: httpx.Request) -> bytes:
        """Hide an API key that a body repeats from the query, as a link to the next page does."""
        for pair in request.url.query.decode().split("&"):
            name, _, value = pair.partition("=")
            if len(value) >= _MIN_SECRET_CHARS and self._is_query_key(name, value):
                body = body.replace(pair.encode(), f"{name}={_HIDDEN}".encode())
        return body

    def _is_query_key(self, name: str, value: str) -> bool:
        name = unquote_plus(name)
        if is_among(name, self._api_keys["query"]):
            return True
        return name in self._client.params and _is_credential(name, value)

    def _secrets(self, request: httpx.Request) -> Iterator[str]:
        reserved = self.reserved("query")
        for name, value in request.url.params.multi_items():
            if is_among(name, reserved):
                yield value
        for name, value in request.headers.multi_items():
            if name == "cookie":
                yield from re.findall(r"=([^;]+)", value)
            elif is_among(name, self._api_keys["header"]) or _is_credential(name, value):
                yield value.rpartition(" ")[2]  # without a scheme such as Bearer
        yield request.url.password


def _is_credential(name: str, value: str) -> bool:
    return name.lower().endswith("key") or looks_like_credential(name, value)
