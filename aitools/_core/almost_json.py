"""Rewriting text that is nearly JSON: a Python literal, or JSON with a trailing comma.

Only spelling changes. Nothing is evaluated, numbers keep their digits, and no missing bracket or
quote is added, so text that was cut off stays invalid.
"""

from __future__ import annotations

import json
import re

# A string's closing quote is optional here, so that an open one is scanned only once.
_TOKEN = r"""(?sx)
      "(?:[^"\\]|\\.)*+"?                           # a JSON string, which is kept
    | '(?P<quoted>(?:[^'\\]|\\.)*+)(?P<closed>')?
    | \b(?P<word>True|False|None)\b
    | [\[{]\s*+,                                    # a comma after nothing, which is kept
    | (?P<trailing>,)(?=\s*+[\]}])
"""
_ESCAPE = r"(?s)\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U00[01][0-9a-fA-F]{5}|.)"
_WORDS = {"True": "true", "False": "false", "None": "null"}
_ESCAPED = {"\\": "\\", "'": "'", '"': '"', "n": "\n", "r": "\r", "t": "\t"}


def as_json_text(text: str) -> str:
    """The text in JSON's spelling. Raises `ValueError` for a string that could be misread."""
    return re.sub(_TOKEN, _respell, text)


def _respell(token: re.Match[str]) -> str:
    if token["word"]:
        return _WORDS[token["word"]]
    if token["trailing"]:
        return ""
    if token["quoted"] is None:
        return token[0]
    if not token["closed"]:
        raise ValueError("a string is not closed")
    return json.dumps(re.sub(_ESCAPE, _unescape, token["quoted"]))


def _unescape(escape: re.Match[str]) -> str:
    code = escape[1]
    if len(code) > 1:
        return chr(int(code[1:], 16))
    if code not in _ESCAPED:
        raise ValueError("an escape has more than one possible meaning")
    return _ESCAPED[code]
