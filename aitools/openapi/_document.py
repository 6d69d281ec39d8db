"""An OpenAPI document: its version, its references and its list of operations."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias
from urllib.parse import unquote

from aitools import DefinitionError

from .._core.json import key_of_step

Node: TypeAlias = dict[str, Any]
"""An object in the document. The document belongs to the caller, so it is never changed."""

# TRACE is left out: its response repeats the request, credentials included.
_METHODS = ("get", "head", "options", "post", "put", "patch", "delete")
_MAX_REFERENCES_IN_A_ROW = 50


class Unsupported(Exception):
    """A part of the document cannot be expressed as a tool. The message says why."""


UNREADABLE = (Unsupported, AttributeError, LookupError, TypeError, ValueError, RecursionError)
"""What reading a document can raise. It is not validated, so any value may be of any type."""


def log_skipped(what: str, error: Exception) -> None:
    reason = str(error).removesuffix(".")
    if not isinstance(error, Unsupported | DefinitionError):
        reason = f"it is not valid OpenAPI ({error!r})"
    logging.getLogger("aitools").warning("Skipped %s: %s.", what, reason)


class Endpoint(NamedTuple):
    """An operation as the document has it, with the path item that holds it."""

    method: str
    path: str
    operation: Node
    path_item: Node


class Document:
    """A parsed document of version 3.0 or 3.1. Nothing outside it is ever fetched."""

    def __init__(self, root: Mapping[str, Any]) -> None:
        if not isinstance(root, Mapping):
            raise DefinitionError(
                f"The OpenAPI document must be a mapping, not a {type(root).__name__}. "
                "Parse it first, with json.load or yaml.safe_load."
            )
        if "swagger" in root:
            raise DefinitionError("This is a Swagger 2 document. Convert it to OpenAPI 3.0 or 3.1.")
        version = str(root.get("openapi")).split(".")[:2]
        if version not in (["3", "0"], ["3", "1"]):
            raise DefinitionError(
                f'The document\'s "openapi" must be 3.0 or 3.1, not {root.get("openapi")!r}.'
            )
        self.is_3_0 = version == ["3", "0"]
        self._root = root
        self._targets: dict[str, Any] = {}

    def target(self, reference: str) -> Any:
        """What one `$ref` points to."""
        if reference not in self._targets:
            if not reference.startswith("#/"):
                raise Unsupported(f"{reference!r} is not a pointer into this document")
            node: Any = self._root
            for step in unquote(reference).split("/")[1:]:
                key = key_of_step(step)
                try:
                    # A list's index, or a key such as 200 that a YAML parser made a number.
                    is_number = key.isdecimal() and key not in node
                    node = node[int(key) if is_number else key]
                except (LookupError, TypeError, ValueError):
                    raise Unsupported(f"the document has no {reference!r}") from None
            self._targets[reference] = node
        return self._targets[reference]

    def resolved(self, node: Node) -> Node:
        """Follow the `$ref`s of a path item, parameter, body or response."""
        for _ in range(_MAX_REFERENCES_IN_A_ROW):
            if "$ref" not in node:
                return node
            own = {key: value for key, value in node.items() if key != "$ref"}
            node = {**self.target(node["$ref"]), **own}
        raise Unsupported("its references go round in a circle")

    def endpoints(self) -> Iterator[Endpoint]:
        for path, item in (self._root.get("paths") or {}).items():
            if str(path).startswith("x-"):
                continue
            try:
                item = self.resolved(item)
                if "trace" in item:
                    log_skipped(f"TRACE {path}", Unsupported("it would echo the credentials"))
                for method, operation in item.items():
                    if method in _METHODS:
                        yield Endpoint(method.upper(), path, dict(operation), item)
            except UNREADABLE as error:
                log_skipped(path, error)

    def api_keys(self) -> Iterator[tuple[str, str]]:
        """The location and the name of each key that a security scheme names."""
        schemes = (self._root.get("components") or {}).get("securitySchemes") or {}
        for name, scheme in schemes.items():
            try:
                scheme = self.resolved(scheme)
                if "in" in scheme and "name" in scheme:
                    yield scheme["in"].lower(), str(scheme["name"])
            except UNREADABLE as error:
                # Going on could offer the model that key as a parameter.
                raise DefinitionError(
                    f"Cannot read the security scheme {name!r}: {error}."
                ) from None
