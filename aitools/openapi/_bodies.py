"""A request's body: which media type is used, and how the model's value is written in it."""

from __future__ import annotations

import re
import secrets
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

import msgspec

from .._core.media_types import plain_type
from ._credentials import Credentials, is_among
from ._document import Node, Unsupported
from ._schemas import Schemas
from ._styles import EMPTY_MEANS_DEFAULT, Style, Unsendable, as_json, as_text, items_of

_JSON = "application/json"
_FORM = "application/x-www-form-urlencoded"
_MULTIPART = "multipart/form-data"


def is_json(media_type: str) -> bool:
    media_type = plain_type(media_type)
    return media_type in (_JSON, "text/json") or media_type.endswith("+json")


def is_header_value(text: str) -> bool:
    return text.isascii() and text.isprintable()


class Body:
    """A JSON body. The other kinds of body are its subclasses.

    Attributes:
        files: The optional fields that hold files, which a model cannot send.
    """

    files: frozenset[str] = frozenset()

    def __init__(self, declared: Node, media_type: str) -> None:
        self.description = declared.get("description")
        self.is_required = bool(declared.get("required"))
        self.media: Node = declared["content"][media_type] or {}
        self.schema = self.media.get("schema", {})
        self.media_type = _JSON if "*" in media_type else media_type.strip()

    def write(self, value: Any) -> tuple[str, bytes]:
        """The content type and the content. Raises `Unsendable`."""
        return self.media_type, msgspec.json.encode(value)


class TextBody(Body):
    def __init__(self, declared: Node, media_type: str) -> None:
        super().__init__(declared, media_type)
        self.schema = {"type": "string"}
        self.media_type = plain_type(media_type).replace("*", "plain")
        self.description = f"{self.description or ''} Sent as {self.media_type}.".lstrip()

    def write(self, value: Any) -> tuple[str, bytes]:
        return f"{self.media_type}; charset=utf-8", as_text(value).encode()


class FormBody(Body):
    def __init__(
        self, declared: Node, media_type: str, schemas: Schemas, credentials: Credentials
    ) -> None:
        super().__init__(declared, media_type)
        self._credentials = credentials
        self._schemas = schemas
        self._fields = schemas.properties(self.schema)
        self._encodings: dict[str, Node] = self.media.get("encoding") or {}
        self._styles = {
            name: Style(name, "query", encoding)
            for name, encoding in self._encodings.items()
            if encoding.keys() & {"style", "explode", "allowReserved"}
        }
        if plain_type(media_type) == _MULTIPART:
            self.files = frozenset(
                name for name, schema in self._fields.items() if schemas.is_file(schema)
            )
            parts = schemas.parts(self.schema)
            required = {name for part in parts for name in part.get("required", ())}
            if self.files & required or (self.files and self.files == self._fields.keys()):
                raise Unsupported("it uploads a file")

    def write(self, value: Any) -> tuple[str, bytes]:
        pairs: list[tuple[str, str]] = []
        for name, member in self._members(value):
            if name in self._styles:
                written = list(self._styles[name].pairs(member))
            else:
                written = [(name, quote(text, safe="")) for _, text in self._texts(name, member)]
            if not written:
                self._check_may_be_left_out(name)
            pairs += written
        self._check_keys([key for key, _ in pairs])
        return _FORM, as_query(pairs).encode()

    def _members(self, value: Any) -> list[tuple[str, Any]]:
        if not isinstance(value, dict):
            raise Unsendable("a form takes an object")
        return [(name, member) for name, member in value.items() if member is not None]

    def _texts(self, name: str, member: Any) -> Iterator[tuple[bool, str]]:
        """For each value of a field that has no style: whether it is JSON, and its text."""
        if is_json(self._encodings.get(name, {}).get("contentType", "")):
            yield True, as_json(member)
        else:
            yield from ((isinstance(item, dict | list), as_text(item)) for item in items_of(member))

    def _check_may_be_left_out(self, name: str) -> None:
        if self._schemas.has_default_items(self._fields.get(name)):
            raise Unsendable(f"for {as_json(name)}, {EMPTY_MEANS_DEFAULT}")

    def _check_keys(self, keys: list[str]) -> None:
        # Many servers merge a form's fields with the query, so a field could override an API key.
        if unlisted := [key for key in keys if key not in self._fields]:
            reserved = self._credentials.reserved("query")
            for key in unlisted:
                if is_among(key, reserved):
                    raise Unsendable(f"the key {as_json(key)} cannot be set")


class MultipartBody(FormBody):
    def write(self, value: Any) -> tuple[str, bytes]:
        boundary = secrets.token_hex(16)
        members = self._members(value)
        self._check_keys([name for name, _ in members])
        lines = []
        for name, member in members:
            if name in self.files:
                raise Unsendable(f"{as_json(name)} is a file, which this tool cannot send")
            escaped = re.sub(r'["\\\x00-\x1f]', lambda found: quote(found[0]), name)
            texts = list(self._texts(name, member))
            if not texts:
                self._check_may_be_left_out(name)
            for holds_json, text in texts:
                lines += [f"--{boundary}", f'Content-Disposition: form-data; name="{escaped}"']
                if holds_json:
                    lines.append(f"Content-Type: {_JSON}")
                lines += ["", text]
        lines += [f"--{boundary}--", ""]
        return f"{_MULTIPART}; boundary={boundary}", "\r\n".join(lines).encode()


def as_query(pairs: list[tuple[str, str]]) -> str:
    """Join what `Style.pairs` gives."""
    return "&".join([f"{quote(key, safe='$')}={value}" for key, value in pairs])


def choose_body(declared: Node, schemas: Schemas, credentials: Credentials) -> Body | None:
    """The body in the media type that suits a model best. None if the document lists no type."""
    content = declared.get("content")
    if not content:
        return None
    offered = {plain_type(name): name for name in content if is_header_value(name)}
    if _JSON in offered:
        return Body(declared, offered[_JSON])
    for plain in offered:
        if is_json(plain):
            return Body(declared, offered[plain])
    if _FORM in offered:
        return FormBody(declared, offered[_FORM], schemas, credentials)
    if _MULTIPART in offered:
        return MultipartBody(declared, offered[_MULTIPART], schemas, credentials)
    for plain, name in offered.items():
        schema = (content[name] or {}).get("schema")
        if plain in ("*/*", "application/*") and not schemas.is_file(schema):
            return Body(declared, name)
        if plain.startswith("text/") and not schemas.properties(schema):
            return TextBody(declared, name)
    raise Unsupported(f"its body is {' or '.join(content)}")
