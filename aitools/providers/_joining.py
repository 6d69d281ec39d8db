"""Joining the streamed pieces of a call's arguments.

Pieces are joined as they came. If the result is not JSON, three known habits of servers are undone:
a `{}` placeholder, the whole text sent again, and pieces that each repeat all the text before them.
An overlap is never trimmed, since the model may have written the same characters twice.
"""

import json
import re
from itertools import pairwise
from typing import Any

import msgspec

_check_syntax = msgspec.json.Decoder(msgspec.Raw).decode
_decoder = json.JSONDecoder(strict=False)
_SPACE = r"\s*+"
_EMPTY = r"\s*+(\{\s*+\}|null)?\s*+"


def as_text(arguments: Any) -> str:
    """Arguments as JSON text, whether they came as text or as an object."""
    if isinstance(arguments, str):
        return arguments
    return "" if arguments is None else json.dumps(arguments, ensure_ascii=False)


def canonical_json(arguments: Any) -> str:
    """Text that is the same for the same arguments, whatever their spacing and order of keys."""
    text = as_text(arguments)
    try:
        return json.dumps(_decoder.decode(text), sort_keys=True)
    except (ValueError, RecursionError):
        return text


def is_empty(arguments: Any) -> bool:
    """Whether these arguments would leave every parameter at its default."""
    if isinstance(arguments, str):
        return '"' not in arguments and re.fullmatch(_EMPTY, arguments) is not None
    return not arguments


def is_json(text: str) -> bool:
    """Whether the text is one whole JSON value."""
    try:
        _check_syntax(text)
    except (ValueError, RecursionError):
        return False
    return True


def join(pieces: list[str], *, is_complete: bool) -> list[str]:
    """The text of each different object that the pieces hold. Nearly always there is one.

    Text that is not a series of objects is returned as it is, for the tool to repair or refuse.

    Args:
        is_complete: Whether the provider has said that no more pieces will come.
    """
    text = "".join(pieces)
    if not text or is_json(text):
        return [text]
    # A server that slices UTF-16 may end a piece in the middle of a character.
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
    # If more were to come, `{"a":` and `{"a":1}` could be the start of a nested object.
    if is_complete and _are_cumulative(pieces) and is_json(pieces[-1]):
        return [pieces[-1]]
    return _different_objects(text) or [text]


def _are_cumulative(pieces: list[str]) -> bool:
    if pieces[0] == "{}":
        pieces = pieces[1:]
    return all(later.startswith(earlier) for earlier, later in pairwise(pieces))


def _different_objects(text: str) -> list[str]:
    """Split a series of JSON objects, without repeats and placeholders. Other text gives `[]`."""
    found: dict[str, str] = {}
    text = text.strip()
    skip_space, start = re.compile(_SPACE).match, 0
    while start < len(text):
        try:
            value, end = _decoder.raw_decode(text, start)
        except (ValueError, RecursionError):
            return []
        if not isinstance(value, dict):
            return []
        found.setdefault(canonical_json(value), text[start:end])
        space = skip_space(text, end)
        start = space.end() if space else end
    if len(found) > 1:
        found.pop("{}", None)
    return list(found.values())
