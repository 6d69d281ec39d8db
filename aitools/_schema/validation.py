"""jsonschema-rs, which decides what fits a schema from elsewhere.

Only its yes or no is used. Listing its errors takes exponential time under a recursive `anyOf`.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache
from itertools import accumulate
from typing import Any, TypeAlias

from .._core.conversion_options import Schema
from .._core.errors import DefinitionError
from .._core.faults import clip
from .._core.lazy import requires
from .limits import too_large
from .walk import nodes

with requires("jsonschema-rs"):
    import jsonschema_rs

Validator: TypeAlias = Callable[[Any], bool]

CHECKED_FORMATS = ("date", "date-time", "time", "duration", "uuid", "email", "uri", "ipv4", "ipv6")
"""Authors use the other formats too loosely to refuse a call over."""

_MAX_PATTERNS = 2000
_MAX_LARGE_PATTERNS = 20
_SMALL_PATTERN = jsonschema_rs.FancyRegexOptions(size_limit=50_000)


def check_schema(schema: Schema) -> None:
    """Raise `DefinitionError` if a normalised schema is malformed, or slow to compile."""
    uses = Counter(pattern for node in nodes(schema) for pattern in _patterns_of(node))
    if uses.total() > _MAX_PATTERNS:
        raise too_large(_MAX_PATTERNS, "patterns")
    if uses.total() > _MAX_LARGE_PATTERNS:
        # A few characters, as in `(a{300}){300}`, can take megabytes and many milliseconds.
        large = accumulate(count for pattern, count in uses.items() if _is_large(pattern))
        if any(count > _MAX_LARGE_PATTERNS for count in large):
            raise too_large(_MAX_LARGE_PATTERNS, "patterns that are slow to compile")
    validator_for(schema)


def _patterns_of(node: Schema) -> Iterator[str]:
    if isinstance(node.get("pattern"), str):
        yield node["pattern"]
    if isinstance(node.get("patternProperties"), dict):
        yield from node["patternProperties"]


def _is_large(pattern: str) -> bool:
    try:
        jsonschema_rs.Draft202012Validator({"pattern": pattern}, pattern_options=_SMALL_PATTERN)
    except ValueError:
        validator_for({"pattern": pattern})  # raises if the pattern is malformed
        return True
    return False


def validator_for(schema: Schema) -> Validator:
    """A function that tells whether a JSON value fits a normalised schema."""
    return _compile(schema, _formats())


def _compile(schema: Schema, formats: dict[str, Validator]) -> Validator:
    try:
        validator = jsonschema_rs.Draft202012Validator(
            schema, formats=formats, validate_formats=True, offline=True
        )
    except jsonschema_rs.ValidationError as error:
        place = clip("/".join(["#", *map(str, error.instance_path)]), 200)
        raise DefinitionError(f"it is not valid at {place}: {clip(error.message, 200)}") from None
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        raise DefinitionError(f"it is not valid: {clip(str(error), 200)}") from None
    return validator.is_valid


@cache
def _formats() -> dict[str, Validator]:
    known = jsonschema_rs.known_formats(jsonschema_rs.Draft202012)
    unchecked: dict[str, Validator] = {
        name: lambda text: True for name in known if name not in CHECKED_FORMATS
    }
    return unchecked | {name: _with_optional_offset(name) for name in ("date-time", "time")}


def _with_optional_offset(format: str) -> Validator:
    """A check that also takes a local time, for which Python's libraries use these formats too."""
    fits = _compile({"format": format}, {})
    return lambda text: fits(text) or fits(text + "Z")
