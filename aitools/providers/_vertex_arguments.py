"""Vertex AI streams arguments as values at JSON paths. This writes them as JSON text."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any

from .._core.almost_json import as_json_text

_STEP = re.compile(
    r"""\.(?P<name>[^.\[]+)
      | \[(?P<index>[0-9]{1,9})\]
      | \[(?P<quoted>'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")\]""",
    re.VERBOSE,
)
_encode = json.JSONEncoder(ensure_ascii=False).encode


class ArgumentWriter:
    """Writes one call's arguments. Vertex sends the values in the order of the JSON text.

    Each method raises `ValueError` if a value is repeated, missing or out of order.
    """

    def __init__(self) -> None:
        self._path: list[str | int] = []
        # For each step of the path, the keys or indexes that its container has had.
        self._seen: list[set[str | int]] = []
        self._path_text: object = None
        self._is_in_string = False

    def write(self, piece: Mapping[str, Any]) -> str:
        """The text for one `PartialArg`."""
        path = _field(piece, "json_path", "jsonPath")
        string = _field(piece, "string_value", "stringValue")
        if self._is_in_string:
            if path != self._path_text:
                raise ValueError("a string was left unfinished")
            text = _encode(string or "")[1:-1]
        elif string == "" and path == self._path_text:
            return ""
        elif string is None:
            return self._move_to(path) + _encode(_other_value(piece))
        else:
            text = self._move_to(path) + _encode(string)[:-1]
        self._is_in_string = bool(_field(piece, "will_continue", "willContinue"))
        return text if self._is_in_string else text + '"'

    def close(self) -> str:
        """The text that ends the arguments."""
        if self._is_in_string:
            raise ValueError("a string was left unfinished")
        return _closers(self._path)

    def _move_to(self, path_text: object) -> str:
        """The text between the last value and the one at this path."""
        path, old = _parse_path(path_text), self._path
        shared = 0
        while shared < min(len(path), len(old)) and path[shared] == old[shared]:
            shared += 1
        text = ""
        if old:
            if shared in (len(path), len(old)) or type(path[shared]) is not type(old[shared]):
                raise ValueError("a path has two values")
            text = _closers(old[shared + 1 :]) + ","
            del self._seen[shared + 1 :]
        for level in range(shared, len(path)):
            step = path[level]
            if level == len(self._seen):
                self._seen.append(set())
                text += "[" if isinstance(step, int) else "{"
            seen = self._seen[level]
            if step in seen or (isinstance(step, int) and step != len(seen)):
                raise ValueError("a value is out of order")
            seen.add(step)
            if isinstance(step, str):
                text += _encode(step) + ":"
        self._path, self._path_text = path, path_text
        return text


def _field(piece: Mapping[str, Any], sdk_name: str, rest_name: str) -> Any:
    return piece.get(sdk_name, piece.get(rest_name))


def _other_value(piece: Mapping[str, Any]) -> object:
    number = _field(piece, "number_value", "numberValue")
    if number is None:
        return _field(piece, "bool_value", "boolValue")  # None stands for null
    # The SDK makes every number a float.
    if isinstance(number, float) and number.is_integer() and abs(number) <= 2**53:
        return int(number)
    return number


def _closers(path: list[str | int]) -> str:
    return "".join(["]" if isinstance(step, int) else "}" for step in reversed(path)])


def _parse_path(text: object) -> list[str | int]:
    if not isinstance(text, str) or not text.startswith("$") or text == "$":
        raise ValueError("a value has no path")
    path: list[str | int] = []
    start = 1
    while start < len(text):
        step = _STEP.match(text, start)
        if step is None:
            raise ValueError("a path cannot be read")
        if step["index"]:
            path.append(int(step["index"]))
        else:
            path.append(step["name"] or json.loads(as_json_text(step["quoted"])))
        start = step.end()
    return path
