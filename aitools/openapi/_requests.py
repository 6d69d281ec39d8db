"""From a tool's arguments to the request for its operation.

A value stays a value: it cannot add a path segment, a query key or a header, or replace one of
the client's credentials. A value that cannot be sent as itself is refused.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, NamedTuple

from ._bodies import as_query
from ._credentials import Credentials, is_among, normalized
from ._names import BODY
from ._operation import PLACEHOLDER, TOKEN, Operation, Parameter
from ._schemas import Schemas
from ._styles import EMPTY_MEANS_DEFAULT, Unsendable, as_json


class Outgoing(NamedTuple):
    """A request, before the client adds its address and its credentials."""

    method: str
    target: str
    """The path and the query, escaped. It starts with a slash."""
    headers: dict[str, str]
    cookies: list[str]
    content: bytes | None


class RequestWriter:
    """Writes the requests of one operation."""

    def __init__(self, operation: Operation, schemas: Schemas, credentials: Credentials) -> None:
        self._operation = operation
        self._schemas = schemas
        self._credentials = credentials

    def write(self, arguments: dict[str, Any]) -> Outgoing:
        """The request for valid arguments. Raises `ArgumentError` if a value cannot be sent."""
        in_path: dict[str, str] = {}
        headers: dict[str, str] = {}
        pairs: dict[str, list[tuple[str, str]]] = {"query": [], "cookie": []}
        content, operation = None, self._operation
        try:
            for name, parameter in operation.parameters.items():
                value = arguments.get(name)
                if value is None and parameter.location != "path":
                    continue
                if parameter.is_json:
                    value = as_json(value)
                if parameter.location == "path":
                    in_path[parameter.name] = self._in_path(parameter, value)
                elif parameter.location == "header":
                    self._check_keys([parameter.name], "header")
                    headers[parameter.name] = parameter.style.for_header(value)
                else:
                    pairs[parameter.location] += self._pairs(parameter, value)
            name, body = BODY, operation.body
            if body and (body.is_required or arguments.get(BODY) is not None):
                headers["Content-Type"], content = body.write(arguments[BODY])
        except Unsendable as error:
            error.refuse(name)  # the argument that was being written
        target = PLACEHOLDER.sub(lambda found: in_path[found[1]], operation.path)
        if query := "&".join(filter(None, [operation.fixed_query, as_query(pairs["query"])])):
            target += "?" + query
        cookies = [f"{key}={value}" for key, value in pairs["cookie"]]
        return Outgoing(operation.endpoint.method, target, headers, cookies, content)

    def _in_path(self, parameter: Parameter, value: Any) -> str:
        # A file path at the end of the URL is empty for the root folder. That is allowed only for
        # reads: a write to that URL might change the whole collection.
        may_be_empty = (
            parameter.may_hold_slashes
            and self._operation.endpoint.method in ("GET", "HEAD")
            and self._operation.path.endswith(f"/{{{parameter.name}}}")
        )
        if may_be_empty and value == "":
            return ""
        if may_be_empty and value in ("/", ".", "./"):
            raise Unsendable('for the root, send ""')
        return parameter.style.for_path(value, may_hold_slashes=parameter.may_hold_slashes)

    def _pairs(self, parameter: Parameter, value: Any) -> list[tuple[str, str]]:
        pairs = list(parameter.style.pairs(value))
        if not pairs and parameter.is_required:
            raise Unsendable("it is required, and an empty one would not be sent")
        if not pairs and self._schemas.has_default_items(parameter.schema):
            raise Unsendable(EMPTY_MEANS_DEFAULT)
        if isinstance(value, dict) and parameter.style.spreads_objects:
            self._check_spread_keys(parameter, value)
        self._check_keys([key for key, _ in pairs], parameter.location)
        return pairs

    def _check_keys(self, keys: list[str], location: str) -> None:
        reserved = self._credentials.reserved(location)
        for key in keys:
            if is_among(key, reserved):
                raise Unsendable(f"the {location} key {as_json(key)} cannot be set")

    def _check_spread_keys(self, parameter: Parameter, keys: Collection[str]) -> None:
        """An object's keys become query keys or cookies, so allow only what its schema offers."""
        listed = self._schemas.properties(parameter.schema)
        variants = self._schemas.variants(parameter.schema)
        is_open = not listed or any(
            variant.get("additionalProperties", False) is not False
            or "patternProperties" in variant
            for variant in variants
        )
        others = self._operation.query_keys - {normalized(parameter.name)}
        for key in keys:
            is_offered = key in listed or (is_open and not is_among(key, others))
            if not is_offered or (parameter.location == "cookie" and not TOKEN.fullmatch(key)):
                raise Unsendable(f"the {parameter.location} key {as_json(key)} cannot be set")
