"""Bounds, lengths, patterns and predicates: shown in the schema, and enforced."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from typing import Annotated, Any, TypeAlias

import msgspec

from .._core.conversion_options import Schema
from .._core.errors import DefinitionError
from .._core.faults import Fault, found, quote
from .._core.source import Source
from .._schema.transforms import add_note
from .containers import Array, Map, Tuple
from .node import REJECTIONS, Invalid, Node, Renderer, Walk, decline
from .scalars import FINITE, FLOAT, INTEGER, STRING, Scalar
from .unions import Union
from .wrappers import Converted, Described, Nullable, Wrapper, core

Rule: TypeAlias = tuple[str, Any]


def _is_multiple(value: Any, step: Any) -> bool:
    # By the written digits, since 19.99 is no multiple of 0.01 in binary.
    exact = Decimal(str(value))
    if not -400 < exact.adjusted() < 400 or len(exact.as_tuple().digits) > 800:
        return not exact
    return Fraction(exact) % Fraction(str(step)) == 0


# For each rule: its test, its wording and its keyword.
_RULES: dict[str, tuple[Callable[[Any, Any], object], str, str]] = {
    "gt": (operator.gt, "greater than {}", "exclusiveMinimum"),
    "ge": (operator.ge, "at least {}", "minimum"),
    "lt": (operator.lt, "less than {}", "exclusiveMaximum"),
    "le": (operator.le, "at most {}", "maximum"),
    "multiple_of": (_is_multiple, "a multiple of {}", "multipleOf"),
    "min_length": (lambda value, n: len(value) >= n, "of length at least {}", "min"),
    "max_length": (lambda value, n: len(value) <= n, "of length at most {}", "max"),
    "pattern": (lambda value, regex: regex.search(value), "matching {}", "pattern"),
    "tz": (lambda value, aware: (value.tzinfo is not None) == aware, "{} a UTC offset", ""),
    "predicate": (lambda value, test: test(value), "passing the check {}", ""),
    "strict": (lambda value, on: True, "", ""),
}
RULE_NAMES = tuple(name for name in _RULES if name not in ("predicate", "strict"))
_LENGTH_UNITS = {"string": "Length", "array": "Items", "object": "Properties"}
_NUMBERS = (int, float, Decimal)


def constrain(node: Node, rules: Sequence[Rule]) -> Node:
    """Put rules on a type, or on each member of a union that they can apply to."""
    if not rules:
        return node
    if isinstance(node, Nullable):
        return Nullable(constrain(node.inner, rules))
    if isinstance(node, Described):
        return Described(constrain(node.inner, rules), node.keywords)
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
    return Constrained(node, rules)


def _applies(rule: Rule, node: Node) -> bool:
    name, limit = rule
    shape = core(node)
    cls: Any = shape.cls if isinstance(shape, Scalar) else None
    if isinstance(node, Converted) and node.cls is not None and cls is not None:
        cls = cls if issubclass(node.cls, cls) else None
    if name in ("min_length", "max_length"):
        return isinstance(shape, Array | Tuple | Map) or cls in (str, bytes, bytearray)
    if name == "pattern":
        return cls is str
    if name == "tz":
        return cls in (datetime, time)
    if name in ("predicate", "strict"):
        return True
    if cls in _NUMBERS:
        return isinstance(limit, _NUMBERS) and (name != "multiple_of" or limit > 0)
    return name != "multiple_of" and cls in (date, datetime, time, timedelta) and type(limit) is cls


class Constrained(Wrapper):
    """A type with rules. msgspec enforces them where it can."""

    def __init__(self, inner: Node, rules: Sequence[Rule]) -> None:
        super().__init__(inner)
        cls = getattr(core(inner), "cls", None)
        self.rules = [(name, _as_limit(name, limit, cls)) for name, limit in rules]
        self._is_strict = any(name == "strict" for name, _ in rules)
        words = ", ".join(filter(None, map(_word, self.rules)))
        self.expected = f"{inner.expected} ({words})" if words else inner.expected
        self._meta = self._as_meta()
        if self._meta is not None:
            self.wire = Annotated[float if inner is FLOAT else inner.wire, self._meta]

    def _as_meta(self) -> msgspec.Meta | None:
        inner, rules = self.inner, dict(self.rules)
        keeps_length = isinstance(inner, Array | Map) and inner.make in (list, tuple, dict)
        if not (keeps_length or inner in (STRING, INTEGER, FLOAT)) or len(rules) < len(self.rules):
            return None
        if regex := rules.get("pattern"):
            if regex != re.compile(regex.pattern if isinstance(regex, re.Pattern) else ""):
                return None  # it has flags, or another engine
            rules["pattern"] = regex.pattern
        if inner is FLOAT:
            if "multiple_of" in rules:
                return None
            rules = {key: FINITE[key] for key in FINITE if key[0] + "t" not in rules} | rules
        try:
            meta = msgspec.Meta(**rules)
            if inner is INTEGER:  # which takes only bounds that are 64-bit integers
                msgspec.json.Decoder(Annotated[int, meta])
        except (TypeError, ValueError):
            return None
        return meta if inner is not INTEGER or set(map(type, rules.values())) == {int} else None

    @property
    def wire_is_exact(self) -> bool:
        return self._meta is not None

    def is_json(self) -> bool:
        return self._meta is not None and self.inner.is_json()

    def _holds(self, value: Any) -> bool:
        try:
            return all(_RULES[name][0](value, limit) for name, limit in self.rules)
        except REJECTIONS:  # such as a naive time against an aware bound
            return False

    def _checked(self, value: Any) -> Any:
        return value if self._holds(value) else decline(value)

    def build(self, value: str, source: Source) -> str:
        built = self.inner.build(value, source)
        return built if self._meta is not None else f"{source.constant(self._checked)}({built})"

    def read(self, value: Any, walk: Walk) -> Any:
        try:
            result = self.inner.read(value, walk.exact if self._is_strict else walk)
        except Invalid as invalid:
            if invalid.faults[0].path or invalid.faults[0].expected != self.inner.expected:
                raise
        else:
            if self._holds(result):
                return result
        raise Invalid([Fault("invalid", (), self.expected, found(value))])

    def refine(self, schema: Schema, render: Renderer) -> Schema:
        schema, notes = dict(render(self.inner)), []
        for name, limit in self.rules:
            keyword, kind = _RULES[name][2], schema.get("type", "")
            if name.endswith("length"):
                unit = None if "contentEncoding" in schema else _LENGTH_UNITS.get(kind)
                keyword = keyword + unit if unit else ""
            elif name != "pattern" and kind not in ("integer", "number"):
                keyword = ""
            if name == "tz" and not limit:
                schema.pop("format", None)  # which would call for an offset
            if keyword and keyword in schema:
                schema["allOf"] = [*schema.get("allOf", ()), {keyword: _as_json(limit)}]
            elif keyword:
                schema[keyword] = _as_json(limit)
            elif word := _word((name, limit)):
                notes.append(word)
        self.note = ", ".join(notes)
        return add_note(schema, self.note) if notes else schema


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


def _word(rule: Rule) -> str:
    name, limit = rule
    if name == "tz":
        limit = "with" if limit else "without"
    elif name == "predicate":
        limit = getattr(limit, "__name__", "").replace("<lambda>", "")
    elif name == "pattern":
        limit = _as_json(limit)
    elif not isinstance(limit, _NUMBERS):
        limit = quote(_as_json(limit))
    return _RULES[name][1].format(limit).strip()
