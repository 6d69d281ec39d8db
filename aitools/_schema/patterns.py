"""Rewriting patterns that JavaScript or Python allows in JSON Schema's stricter syntax."""

from __future__ import annotations

import re

_TOKEN = r"""(?sx)
      \\[pPux]\{[^{}]*+\}
    | \\.
    | \[(?:[^\]\\]|\\.)*+\]?     # a class
    | \{[0-9]*+,?[0-9]*+\}       # a count
    | [{}]
"""
_IN_CLASS = r"(?s)^\[\^?-|(?P<before>-(?=\\[wdsWDS]))|(?P<after>\\[wdsWDS]-(?!\]))|\\."


def strictly_spelt(pattern: str) -> str:
    r"""The same pattern without `[\w-.]`, a bare `{` or Python's `\Z`. Nothing else changes."""
    return re.sub(_TOKEN, _respell, pattern)


def _respell(match: re.Match[str]) -> str:
    token = match[0]
    if token == r"\Z":
        return "$"
    if token in ("{", "}", "{}"):
        return "".join("\\" + brace for brace in token)
    if token.startswith("["):
        return re.sub(_IN_CLASS, _escape_hyphen, token)
    return token


def _escape_hyphen(match: re.Match[str]) -> str:
    """A hyphen beside a class such as `\\w` cannot make a range."""
    return match[0].replace("-", r"\-") if match["before"] or match["after"] else match[0]
