"""OpenAPI's styles: how a value is written in a path, a query, a header, a cookie or a form."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NoReturn
from urllib.parse import quote, unquote

import msgspec

from aitools import ArgumentError, Fault

from ._document import Node, Unsupported

# The first of each is the default.
_STYLES = {
    "path": ("simple", "label", "matrix"),
    "query": ("form", "spaceDelimited", "pipeDelimited", "deepObject"),
    "header": ("simple",),
    "cookie": ("form",),
}
_DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|"}
# The reserved characters that can neither end a value nor start another key.
_HARMLESS_IN_QUERY = ":/?@!$'()*"
_HARMLESS_IN_COOKIE = "!#$&'()*+/:<=>?@[]^`{|}"


class Unsendable(Exception):
    """A valid value that cannot be sent as itself. The message is for the model."""

    def refuse(self, *path: str) -> NoReturn:
        fault = Fault("invalid", path, detail=str(self))
        raise ArgumentError(f"The request was not sent. {fault}", [fault]) from None


EMPTY_MEANS_DEFAULT = "an empty one cannot be sent, and the server would use its default instead"


def as_json(value: Any) -> str:
    return msgspec.json.encode(value).decode()


def as_text(value: Any) -> str:
    """A string as it is, and any other value as JSON."""
    if isinstance(value, str):
        return value
    if value is None:
        raise Unsendable("null cannot be sent here")
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        value = int(value)  # 1.0 is an integer to JSON Schema, but not to most servers
    return as_json(value)


class Style:
    """How one parameter or form field is written.

    Args:
        declared: Its parameter object, or its encoding object.
    """

    def __init__(self, name: str, location: str, declared: Node) -> None:
        self.name = name
        self._style = declared.get("style") or _STYLES[location][0]
        if self._style not in _STYLES[location]:
            raise Unsupported(f"a {location} parameter cannot have the style {self._style!r}")
        self._explode = declared.get("explode", self._style == "form")
        self._safe = ""
        if location == "cookie":
            self._safe = _HARMLESS_IN_COOKIE
        elif location == "query" and declared.get("allowReserved"):
            self._safe = _HARMLESS_IN_QUERY

    @property
    def spreads_objects(self) -> bool:
        """Whether an object's keys become keys of the query, or cookies."""
        return bool(self._explode) and self._style in ("form", *_DELIMITERS)

    def for_path(self, value: Any, *, may_hold_slashes: bool) -> str:
        texts = self._texts(value)
        for text in texts or [""]:
            _check_for_path(text, may_hold_slashes)
        texts = [quote(text, safe="") for text in texts]
        if self._style == "simple":
            return self._joined(value, texts, ",")
        if self._style == "label":
            return "." + self._joined(value, texts, ".")
        start = f";{quote(self.name, safe='')}="
        if isinstance(value, dict) and self._explode:
            return ";" + self._joined(value, texts, ";")
        return start + self._joined(value, texts, start)

    def for_header(self, value: Any) -> str:
        texts = self._texts(value)
        if isinstance(value, list | dict):
            _check_lacks(texts, ",")
        if isinstance(value, dict) and self._explode:
            _check_lacks(texts[::2], "=")
        text = self._joined(value, texts, ",")
        if not (text.isascii() and text.isprintable()) or text != text.strip():
            raise Unsendable("a header takes only printable ASCII, with no space at either end")
        return text

    def pairs(self, value: Any) -> Iterator[tuple[str, str]]:
        """For a query, a cookie or a form: each key as it is, with its value escaped."""
        if self._style == "deepObject":
            for key, item in _nested_members(self.name, value):
                yield key, self._escaped(item)
        elif not isinstance(value, list | dict):
            yield self.name, self._escaped(value)
        elif self._explode:
            members = value if isinstance(value, dict) else {self.name: value}
            for key, member in members.items():
                if member is not None:
                    yield from ((key, self._escaped(item)) for item in items_of(member))
        elif texts := self._texts(value):
            delimiter = ","
            # An item's own space or pipe is escaped just as the delimiter is, so the server could
            # not tell them apart.
            if self._style in _DELIMITERS:
                _check_lacks(texts, _DELIMITERS[self._style])
                delimiter = quote(_DELIMITERS[self._style])
            yield self.name, delimiter.join(map(self._escaped, texts))

    def _escaped(self, value: Any) -> str:
        return quote(as_text(value), safe=self._safe)

    def _texts(self, value: Any) -> list[str]:
        """An array's items, an object's keys and values in turn, or a lone value."""
        if isinstance(value, dict):
            members = [member for member in value.items() if member[1] is not None]
            return [as_text(item) for member in members for item in member]
        return [as_text(item) for item in items_of(value)]

    def _joined(self, value: Any, texts: list[str], exploded_by: str) -> str:
        if not self._explode:
            return ",".join(texts)
        if isinstance(value, dict):
            texts = [f"{key}={item}" for key, item in zip(texts[::2], texts[1::2], strict=True)]
        return exploded_by.join(texts)


def items_of(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _nested_members(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    """`deepObject`, and below its first level the brackets that Rails, PHP and qs read."""
    if isinstance(value, dict):
        for name, item in value.items():
            if not name or "[" in name or "]" in name:
                raise Unsendable("a key cannot be empty or hold a square bracket")
            if item is not None:
                yield from _nested_members(f"{key}[{name}]", item)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _nested_members(f"{key}[{index}]", item)
    else:
        yield key, value


def _check_lacks(texts: list[str], delimiter: str) -> None:
    if any(delimiter in text for text in texts):
        raise Unsendable(f'an item cannot hold "{delimiter}", which separates the items')


def segments(path: str) -> list[str]:
    """Split a path as the most lenient server would: after decoding, and at backslashes too."""
    return unquote(path).replace("\\", "/").split("/")


def _check_for_path(text: str, may_hold_slashes: bool) -> None:
    # Escaping is not enough: many servers decode a path before they route it, and behind a proxy
    # that can happen twice.
    found = segments(text)
    if len(found) > 1 and not may_hold_slashes:
        raise Unsendable("it is one segment of a URL's path, so it cannot hold a slash")
    if any(segment in ("", ".", "..") for segment in found):
        raise Unsendable('a segment of a URL\'s path cannot be empty, "." or ".."')
