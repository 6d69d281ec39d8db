"""Defaults that look like credentials, which are shown to neither the model nor an approver."""

from __future__ import annotations

import re
from collections.abc import Mapping

from .._core.conversion_options import Schema

_WORDS = r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])"
_ADDRESS_WITH_PASSWORD = r"(?i)[a-z][a-z0-9+.-]*://[^/@:\s]*:[^/@\s]+@"
# How the keys of some well-known services begin.
_KNOWN_KEY = r"sk-|[sr]k_(live|test)_|gh[pousr]_|github_pat_|xox[abp]-|AKIA|AIza"
_SECRET_WORDS = {
    *("token", "secret", "secrets", "password", "passwords", "passwd", "passphrase", "pwd", "pass"),
    *("credential", "credentials", "apikey", "apitoken", "accesstoken", "secretkey", "accesskey"),
    *("auth", "authorization", "bearer", "cookie", "cookies", "jwt", "dsn"),
}
# A bare `key` is as often a sort key or a cache key, so it counts only beside one of these.
_KINDS_OF_KEY = {
    *("api", "access", "private", "signing", "encryption", "licence", "license", "app", "client"),
    *("master", "service", "account", "subscription", "session", "ssh"),
}
# A name that ends in one of these, such as `token_type`, describes a credential but is not one.
_ABOUT_A_SECRET = {
    *("type", "kind", "method", "mode", "scheme", "format", "algorithm", "name", "field", "env"),
    *("path", "file", "url", "endpoint", "scope", "provider", "prefix", "policy", "encoding"),
}


def looks_like_credential(name: str, value: object) -> bool:
    """Whether a value is of a secret type, or is a string under a name such as `api_key`."""
    if hasattr(value, "get_secret_value"):
        return True
    if not isinstance(value, str | bytes) or not value:
        return False
    if isinstance(value, str) and "@" in value and re.match(_ADDRESS_WITH_PASSWORD, value):
        return True
    words = [word.lower() for word in re.findall(_WORDS, name)]
    if not words or words[-1] in _ABOUT_A_SECRET:
        return False
    if "key" in words or "keys" in words:
        is_known_key = isinstance(value, str) and re.match(_KNOWN_KEY, value)
        if is_known_key or not _KINDS_OF_KEY.isdisjoint(words):
            return True
    return not _SECRET_WORDS.isdisjoint(words)


def is_secret_default(name: str, schema: Schema) -> bool:
    """Whether the default in a property's schema is a credential, or holds one at any depth."""
    default = schema["default"]
    if default is None or isinstance(default, int | float):
        return False
    forms = [form for form in (schema, *schema.get("anyOf", ())) if isinstance(form, dict)]
    if any(default in form.get("enum", ()) for form in forms):
        return False  # the schema lists it anyway
    if any(form.get("format") == "password" for form in forms):
        return True
    return _holds_credential(name, default)


def _holds_credential(name: str, value: object) -> bool:
    if isinstance(value, Mapping):
        return any(
            _holds_credential(str(key), item) or looks_like_credential(name, item)
            for key, item in value.items()
        )
    if isinstance(value, list | tuple):
        return any(_holds_credential(name, item) for item in value)
    return looks_like_credential(name, value)


def without_secret_defaults(node: Schema) -> Schema:
    """A schema transform that removes credentials from the defaults of an object's properties."""
    for name, schema in node.get("properties", {}).items():
        if isinstance(schema, dict) and "default" in schema and is_secret_default(name, schema):
            del schema["default"]
    return node
