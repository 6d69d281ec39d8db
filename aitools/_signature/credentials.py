"""Defaults that look like credentials, which are shown to neither the model nor an approver."""

from __future__ import annotations

import re

_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_SECRET_WORD = re.compile(
    "token|secret|password|passwd|passphrase|pwd|credentials?|apikey|auth|authorization|bearer"
    "|cookie|jwt|dsn"
)
# A bare `key` is as often a sort key or a cache key, so it counts only beside one of these.
_KIND_OF_KEY = re.compile(
    "api|access|private|signing|encryption|licen[sc]e|app|client|master|service|account"
    "|subscription|session|ssh"
)
_ADDRESS_WITH_PASSWORD = re.compile(r"[a-z][a-z0-9+.-]*://[^/@:\s]*:[^/@\s]+@", re.IGNORECASE)


def looks_like_credential(name: str, value: object) -> bool:
    """Whether a value is of a secret type, or is a string under a name such as `api_key`."""
    if hasattr(value, "get_secret_value"):
        return True
    if not isinstance(value, str | bytes) or not value:
        return False
    if isinstance(value, str) and _ADDRESS_WITH_PASSWORD.match(value):
        return True
    words = [word.lower() for word in _WORDS.findall(name)]
    if "key" in words and any(map(_KIND_OF_KEY.fullmatch, words)):
        return True
    return any(map(_SECRET_WORD.fullmatch, words))
