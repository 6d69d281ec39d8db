"""Bounds, lengths, patterns and predicates: shown in the schema, and enforced.

On the fast path msgspec enforces a node's rules if it can do so for all of them, and exactly.
Otherwise, and always on the careful path, they are tested in Python on the converted value.
"""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Annotated, Any, NamedTuple, TypeAlias

import msgspec

from .._core.conversion_options import Schema
from .._core.errors import DefinitionError
from .._core.faults import quote
from .._core.source import Source
from .._schema.transforms import add_note
from .containers import Array, Map, Tuple
from .node import Node, Renderer
from .reading import REJECTIONS, Invalid, Reading
from .scalars import FINITE, FLOAT, INTEGER, STRING, Scalar
from .unions import Union
from .wrappers import Converted, Described, Nullable, Wrapper, unwrapped

Rule: TypeAlias = tuple[str, Any]
"""A rule's name and its limit, such as `("ge", 0)`."""


class _Kind(NamedTuple):
    """One kind of rule: `holds(value, limit)`, its wording, and any schema keyword."""

    holds: Callable[[Any, Any], object]
    wording: str
    keyword: str = ""


def _is_multiple(value: Any, step: Any) -> bool:
    # By the written digits, since 19.99 is no multiple of 0.01 in binary.
    exact = Decimal(str(value))
    # No multiple but zero is accepted at a size for which the exact arithmetic would be slow.
    if not -400 < exact.adjusted() < 400 or len(exact.as_tuple().digits) > 800:
        return not exact
    numerator, denominator = exact.as_integer_ratio()
    step_numerator, step_denominator = Decimal(str(step)).as_integer_ratio()
    return numerator * step_denominator % (denominator * step_numerator) == 0


def _has_offset_as_asked(value: datetime | time, is_wanted: bool) -> bool:
    return (value.tzinfo is not None) == is_wanted


_KINDS = {
    "gt": _Kind(operator.gt, "greater than {}", "exclusiveMinimum"),
    "ge": _Kind(operator.ge, "at least {}", "minimum"),
    "lt": _Kind(operator.lt, "less than {}", "exclusiveMaximum"),
    "le": _Kind(operator.le, "at most {}", "maximum"),
    "multiple_of": _Kind(_is_multiple, "a multiple of {}", "multipleOf"),
    "min_length": _Kind(lambda value, n: len(value) >= n, "of length at least {}", "min"),
    "max_length": _Kind(lambda value, n: len(value) <= n, "of length at most {}", "max"),
    "pattern": _Kind(lambda value, regex: regex.search(value), "matching {}", "pattern"),
    "tz": _Kind(_has_offset_as_asked, "{} a UTC offset"),
    "predicate": _Kind(lambda value, test: test(value), "passing the check {}"),
    "strict": _Kind(lambda value, on: True, ""),
}
RULE_NAMES = tuple(name for name in _KINDS if name not in ("predicate", "strict"))
_SAME_IN_EVERY_LIBRARY = {"gt", "ge", "lt", "le", "min_length", "max_length", "pattern", "strict"}
_LENGTH_UNITS = {"string": "Length", "array": "Items", "object": "Properties"}
_NUMBERS = (int, float, Decimal)


def constrain(node: Node, rules: Sequence[Rule], pydantic_checks_too: bool = False) -> Node:
    """Put rules on a type, or on each member of a union that they can apply to.

    `pydantic_checks_too` says that an enclosing pydantic model enforces the same rules.
    """
    if not rules:
        return node
    if isinstance(node, Nullable):
        return Nullable(constrain(node.inner, rules, pydantic_checks_too))
    if isinstance(node, Described):
        return Described(constrain(node.inner, rules, pydantic_checks_too), node.keywords)
    members = node.children if isinstance(node, Union) else [node]
    for name, limit in rules:
        if not any(_applies((name, limit), member) for member in members):
            raise DefinitionError(
                f"the constraint {name}={limit!r} cannot be enforced on {node.expected}; "
                "remove it or change the type"
            )
    if isinstance(node, Union):
        return Union([constrain(m, [r for r in rules if _applies(r, m)]) for m in members])
    if isinstance(node, Constrained):
        return Constrained(node.inner, [*node.rules, *rules])
    is_ordinary = all(name in _SAME_IN_EVERY_LIBRARY for name, _ in rules)
    return Constrained(node, rules, pydantic_checks_too and is_ordinary)


def _applies(rule: Rule, node: Node) -> bool:
    name, limit = rule
    inner = unwrapped(node)
    cls = inner.cls if isinstance(inner, Scalar) else None
    if cls and isinstance(node, Converted) and node.cls and not issubclass(node.cls, cls):
        cls = None  # such as a Path, which is made from a string but has no length
    if name in ("min_length", "max_length"):
        return isinstance(inner, Array | Tuple | Map) or cls in (str, bytes, bytearray)
    if name == "pattern":
        return cls is str
    if name == "tz":
        return cls in (datetime, time)
    if name in ("predicate", "strict"):
        return True
    if cls in _NUMBERS:
        return isinstance(limit, _NUMBERS) and (name != "multiple_of" or limit > 0)
    return name != "multiple_of" and cls in (date, datetime, time, timedelta) and type(limit) is cls


class Checked(Wrapper):
    """A type whose values must pass some tests.

    Args:
        words: What the tests ask for, for the model.
        tests: Pairs of `holds(value, limit)` and the limit.
    """

    is_strict = False

    def __init__(
        self, inner: Node, words: str, tests: Sequence[tuple[Callable[[Any, Any], object], Any]]
    ) -> None:
        super().__init__(inner)
        self._tests = tests
        if words:
            self.expected = f"{inner.expected} ({words})"

    def _checked(self, value: object) -> object:
        """The value, if every rule holds. A test may also raise, as on a naive time."""
        for holds, limit in self._tests:
            if not holds(value, limit):
                raise ValueError("a constraint does not hold")
        return value

    def read(self, value: Any, reading: Reading) -> Any:
        try:
            result = self.inner.read(value, reading.exact if self.is_strict else reading)
        except Invalid as invalid:
            first = invalid.faults[0]
            if first.path or first.expected != self.inner.expected:
                raise
            raise Invalid([self.mismatch(value)]) from None  # this fault also names the rules
        try:
            return self._checked(result)
        except REJECTIONS:
            raise Invalid([self.mismatch(value)]) from None


class Constrained(Checked):
    """A type with rules such as `("ge", 0)`, from its annotation."""

    def __init__(
        self, inner: Node, rules: Sequence[Rule], pydantic_checks_too: bool = False
    ) -> None:
        cls = getattr(unwrapped(inner), "cls", None)
        self.rules = [(name, _as_limit(name, limit, cls)) for name, limit in rules]
        self.pydantic_checks_too = pydantic_checks_too
        self.is_strict = any(name == "strict" for name, _ in rules)
        words = ", ".join(filter(None, map(in_words, self.rules)))
        super().__init__(inner, words, [(_KINDS[name].holds, limit) for name, limit in self.rules])
        self._meta = _as_meta(inner, self.rules)
        if self._meta is not None:
            self.wire = Annotated[float if inner is FLOAT else inner.wire, self._meta]

    @property
    def wire_is_exact(self) -> bool:
        return self._meta is not None

    def builds_as_builtins(self) -> bool:
        return self._meta is not None and self.inner.builds_as_builtins()

    def build(self, value: str, source: Source) -> str:
        built = self.inner.build(value, source)
        if self._meta is not None:
            return built
        return f"{source.constant(self._checked)}({built})"

    def schema(self, render: Renderer) -> Schema:
        schema, notes = render(self.inner), []
        for name, limit in self.rules:
            keyword = _keyword(name, schema)
            if name == "tz" and not limit:
                schema.pop("format", None)  # the format requires an offset
            if keyword in schema:
                schema["allOf"] = [*schema.get("allOf", ()), {keyword: _as_json(limit)}]
            elif keyword:
                schema[keyword] = _as_json(limit)
            elif words := in_words((name, limit)):
                notes.append(words)
        self.note = ", ".join(notes)
        return add_note(schema, self.note) if notes else schema


def _keyword(name: str, schema: Schema) -> str:
    """The keyword for a rule in this schema; empty if it can be said only in words."""
    keyword, kind = _KINDS[name].keyword, str(schema.get("type"))
    if name in ("min_length", "max_length"):
        has_length = kind in _LENGTH_UNITS and "contentEncoding" not in schema
        return keyword + _LENGTH_UNITS[kind] if has_length else ""
    return keyword if name == "pattern" or kind in ("integer", "number") else ""


def _as_meta(inner: Node, rules: Sequence[Rule]) -> msgspec.Meta | None:
    """The rules for msgspec; None unless it would enforce them all, and exactly."""
    limits = dict(rules)
    if len(limits) < len(rules):
        return None
    if inner is INTEGER:
        if not all(type(limit) is int and abs(limit) < 2**63 - 1 for limit in limits.values()):
            return None
    elif inner is FLOAT:
        if "multiple_of" in limits:
            return None
        if "gt" not in limits:
            limits.setdefault("ge", FINITE["ge"])
        if "lt" not in limits:
            limits.setdefault("le", FINITE["le"])
    elif inner is STRING:
        if regex := limits.get("pattern"):
            if not isinstance(regex, re.Pattern) or regex.flags != re.UNICODE:
                return None
            limits["pattern"] = regex.pattern
    elif not (isinstance(inner, Array | Map) and inner.make in (list, tuple, dict)):
        return None  # a set may be shorter than the array that it was made from
    try:
        return msgspec.Meta(**limits)
    except (TypeError, ValueError):
        return None


def _as_limit(name: str, limit: Any, cls: object) -> Any:
    if name == "pattern" and isinstance(limit, str):
        try:
            return re.compile(limit)
        except re.error as error:
            raise DefinitionError(
                f"its pattern is not a Python regular expression: {error}"
            ) from None
    elif cls is Decimal and isinstance(limit, float):
        return Decimal(repr(limit))
    elif cls is not Decimal and isinstance(limit, Decimal):
        return float(limit)
    return limit


def _as_json(limit: Any) -> Any:
    return limit.pattern if hasattr(limit, "pattern") else msgspec.to_builtins(limit)


def in_words(rule: Rule) -> str:
    """What a rule asks for, such as "at least 1"."""
    name, limit = rule
    if name == "tz":
        limit = "with" if limit else "without"
    elif name == "predicate":
        limit = getattr(limit, "__name__", "").replace("<lambda>", "")
    elif name == "pattern":
        limit = _as_json(limit)
    elif not isinstance(limit, _NUMBERS):
        limit = quote(_as_json(limit))
    return _KINDS[name].wording.format(limit).strip()
