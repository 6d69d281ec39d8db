"""Parsing an unfinished JSON object for display, in time linear in its length.

jiter parses unfinished JSON, but only from its start. Doing that for every piece would take
quadratic time, which two things prevent:

- The text is parsed again only once it has grown by a few percent.
- The text before the last comma cannot change, so it is parsed once and kept as the "settled"
  value. The rest is parsed behind a short "stand-in" prefix, which opens the same objects and
  arrays, and is then merged into the settled value. So `{"a":[1,2,3` is read as the settled
  `{"a":[1,2]}`, the stand-in `{"\\u0000":[` and the rest `3`.
"""

import re
from typing import Any

from .._core.lazy import lazy_import

_GROWTH = 1.04
_MAX_UNSETTLED_BYTES = 256
# In the stand-in, the key under which an open object or array goes on.
_OPEN_KEY, _OPEN_KEY_JSON = "\0", b'"\\u0000":'

_jiter = lazy_import("jiter")


class Preview:
    """Follows a growing list of pieces of text."""

    def __init__(self, pieces: list[str]) -> None:
        self._pieces = pieces
        self._pieces_taken = 0
        self._size = 0
        self._read_again_at = 0.0
        self._value: dict[str, Any] = {}
        # The value up to some comma, how many containers are open there, and the text after it.
        self._settled: dict[str, Any] = {}
        self._depth = 0
        self._stand_in = b""
        self._unsettled = bytearray()
        self._settle_at = _MAX_UNSETTLED_BYTES

    def value(self, *, may_lag: bool = True) -> dict[str, Any]:
        """The object so far. Once the text stops being JSON, it stays as it last was."""
        new = "".join(self._pieces[self._pieces_taken :]).encode(errors="replace")
        self._pieces_taken = len(self._pieces)
        if self._size == 2 and self._unsettled == b"{}" and new:  # the `{}` was a placeholder
            self._unsettled.clear()
        self._unsettled += new
        self._size += len(new)
        if self._size >= self._read_again_at or not may_lag:
            self._read_again_at = self._size * _GROWTH
            try:
                if len(self._unsettled) > self._settle_at:
                    self._settle()
                    # Inside a long string there is nothing to settle, so look less often.
                    self._settle_at = max(_MAX_UNSETTLED_BYTES, len(self._unsettled) * 5 // 4)
                self._value = self._read(_without_dangling_sign(self._unsettled))
            except ValueError:
                pass
        return self._value

    def finish(self, text: str) -> dict[str, Any] | None:
        """The object for the call's final text; None if nothing was settled or the text differs."""
        if not self._depth or text != "".join(self._pieces):
            return None
        before = self._value
        value = self.value(may_lag=False)
        return None if value is before else value

    def _read(self, text: bytearray) -> dict[str, Any]:
        """The settled value, continued by this text. Raises `ValueError` if it does not fit."""
        try:
            from_json = _jiter().from_json
        except ImportError as error:
            raise ImportError(
                "PartialCall.arguments needs the package jiter. Install it with: pip install jiter"
            ) from error
        # A repeated key would hide which member is the open one.
        value = from_json(
            self._stand_in + text, partial_mode="trailing-strings", catch_duplicate_keys=True
        )
        if type(value) is not dict:
            raise ValueError("not an object")
        if self._depth:
            value = _merge(self._settled, value, self._depth)
        result: dict[str, Any] = value
        return result

    def _settle(self) -> None:
        end, change_in_depth = _up_to_last_comma(self._unsettled)
        if not end:
            return
        depth = self._depth + change_in_depth
        settled = self._read(self._unsettled[:end])
        self._stand_in = _stand_in(settled, depth)
        self._settled, self._depth = settled, depth
        del self._unsettled[:end]


def _without_escapes(text: bytearray) -> bytearray:
    """Text of the same length, in which every quote starts or ends a string."""
    if b"\\" not in text:
        return text
    return text.replace(b"\\\\", b"__").replace(b'\\"', b"__")


def _without_dangling_sign(text: bytearray) -> bytearray:
    """Trim the end of a number such as `59.` or `1e-`, or jiter would drop the whole number."""
    if text[-1:] not in b".eE+-" or not (found := re.search(rb"(?<=[0-9])[.eE][+-]?$", text[-3:])):
        return text
    is_in_string = _without_escapes(text).count(b'"') % 2 == 1
    return text if is_in_string else text[: -len(found[0])]


def _up_to_last_comma(text: bytearray) -> tuple[int, int]:
    """Where the last comma outside a string ends, and how many more containers are open there."""
    parts = bytes(_without_escapes(text)).split(b'"')  # those at even indexes are outside strings
    start = len(text) + 1
    for index in reversed(range(len(parts))):
        start -= len(parts[index]) + 1
        if index % 2 == 0 and (comma := parts[index].rfind(b",")) >= 0:
            outside = b"".join(parts[:index:2]) + parts[index][:comma]
            opened = outside.count(b"{") + outside.count(b"[")
            return start + comma + 1, opened - outside.count(b"}") - outside.count(b"]")
    return 0, 0


def _stand_in(value: Any, depth: int) -> bytes:
    """Text that opens the same kinds of container as are open at the end of `value`."""
    text = b""
    for _ in range(depth):
        if type(value) is dict and value:
            text += b"{" + _OPEN_KEY_JSON
            value = next(reversed(value.values()))
        elif type(value) is list and value:
            text += b"["
            value = value[-1]
        else:
            raise ValueError("the brackets do not match")
    if not text:
        raise ValueError("text follows the object")
    return text.removesuffix(_OPEN_KEY_JSON)


def _merge(settled: Any, more: Any, depth: int) -> Any:
    """Append `more` to a copy of the open container `settled`. Earlier previews never change."""
    if type(settled) is list:
        if depth == 1:
            return settled + more
        merged = settled + more[1:]
        merged[len(settled) - 1] = _merge(settled[-1], more[0], depth - 1)
        return merged
    if depth == 1:
        continued = {}
    else:
        key = next(reversed(settled))
        continued = {key: _merge(settled[key], more.pop(_OPEN_KEY), depth - 1)}
    if not settled.keys().isdisjoint(more):
        raise ValueError("a key is repeated")
    return settled | continued | more
