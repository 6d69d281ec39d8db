"""Keywords that the validator checks for a node, each with the wording of its fault."""

from __future__ import annotations

import uuid
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from typing import TypeAlias

import msgspec

from .._core.conversion_options import Schema
from .._core.faults import clip
from .._schema.validation import CHECKED_FORMATS, validator_for
from .constraints import in_words
from .formatted import SCALAR_NODES
from .node import Node, Tier
from .scalars import STRING, String
from .schema_nodes import FormattedString

WordedRule: TypeAlias = tuple[str, Schema]
"""What a rule asks for in words, and a schema that checks it."""

_BOUNDS = {
    "exclusiveMinimum": "gt",
    "minimum": "ge",
    "exclusiveMaximum": "lt",
    "maximum": "le",
    "multipleOf": "multiple_of",
}
# For each type, the keywords that Python's constraints have too, with their names there.
_CONSTRAINTS = {
    "integer": _BOUNDS,
    "number": _BOUNDS,
    "string": {"minLength": "min_length", "maxLength": "max_length", "pattern": "pattern"},
    "array": {"minItems": "min_length", "maxItems": "max_length"},
    "object": {"minProperties": "min_length", "maxProperties": "max_length"},
}
KEYWORDS_BY_TYPE = {
    "number": {*_BOUNDS},
    "string": {*_CONSTRAINTS["string"], "format"},
    "array": {*_CONSTRAINTS["array"], "items", "prefixItems", "uniqueItems", "contains"},
    "object": {
        *_CONSTRAINTS["object"],
        *("properties", "required", "additionalProperties", "patternProperties", "propertyNames"),
    },
}
_FORMATS_WITH_A_TYPE = {
    "date": SCALAR_NODES[date],
    "date-time": SCALAR_NODES[datetime],
    "time": SCALAR_NODES[time],
    "duration": SCALAR_NODES[timedelta],
    "uuid": SCALAR_NODES[uuid.UUID],
}
# A format that is not here is described as its type is.
_FORMATS_IN_WORDS = {
    # Unlike a `timedelta`, this has years and months, and no fractions or sign.
    "duration": 'an RFC 3339 duration in whole numbers with no sign, like "PT90S" or "P1Y0M2DT3H"',
    "email": "an email address",
    "uri": 'an absolute URI, like "https://example.com/a%20b"',
    "ipv4": "an IPv4 address",
    "ipv6": "an IPv6 address",
}


def string_node(parts: list[Schema]) -> Node:
    """The node for a string, which names its format in faults if it has one."""
    for part in parts:
        name = part.get("format")
        if name in _FORMATS_WITH_A_TYPE:
            typed = _FORMATS_WITH_A_TYPE[name]
            expected = _FORMATS_IN_WORDS.get(name, typed.expected)
            return FormattedString(typed, validator_for({"format": name}), expected)
        if name in _FORMATS_IN_WORDS:
            return String(str, Tier.FORMATTED, _FORMATS_IN_WORDS[name])
    return STRING


def rules_for_type(name: str, part: Schema) -> Iterator[WordedRule]:
    """The rules that a schema has for a value of one type."""
    for keyword, constraint in _CONSTRAINTS.get(name, {}).items():
        if keyword in part:
            yield in_words((constraint, part[keyword])), {keyword: part[keyword]}
    if name == "string" and part.get("format") in CHECKED_FORMATS:
        yield "", {"format": part["format"]}
    if name == "object" and "propertyNames" in part:
        names = part["propertyNames"]
        yield f"with keys that fit {_as_text(names)}", {"propertyNames": names}
    if name == "array" and part.get("uniqueItems"):
        yield "with no item twice", {"uniqueItems": True}
    if name == "array" and "contains" in part:
        rule = {k: v for k, v in part.items() if k in ("contains", "minContains", "maxContains")}
        yield f"that fits {_as_text(rule)}", rule


def rules_for_any_type(part: Schema) -> Iterator[WordedRule]:
    """The rules that apply whatever a value's type. A fault names one only if it is broken."""
    if "not" in part:
        yield f"a value that does not fit {_as_text(part['not'])}", {"not": part["not"]}
    if "oneOf" in part:
        members = part["oneOf"]
        yield f"a value that fits only one of {_as_text(members)}", {"oneOf": members}
    for keyword, what in (("unevaluatedProperties", "keys"), ("unevaluatedItems", "items")):
        if part.get(keyword) is False:
            yield f"only the {what} that the schema describes", part
        elif keyword in part:
            yield f"any further {what} to fit {_as_text(part[keyword])}", part


def fits_any_of(members: list[Schema]) -> WordedRule:
    return f"a value that fits one of {_as_text(members)}", {"anyOf": members}


def _as_text(schema: object) -> str:
    return clip(msgspec.json.encode(schema).decode(), 300)
