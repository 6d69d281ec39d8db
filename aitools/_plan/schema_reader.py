"""Reading a call's arguments against a JSON Schema.

Valid arguments go only through the validator. Others are repaired by nodes, as a typed function's
are, and are then validated again. So a handler only ever gets what the validator has passed.

Valid arguments still go through the nodes in two cases: a number may have lost digits, or be 3.0
where 3 is wanted; or an *open* object, whose schema is silent on other keys, has a key that looks
like a misspelling of a listed one.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from .._core.arguments import AIFunctionArguments
from .._core.conversion_options import Schema, SerializerOptions
from .._core.declaration import copy_json
from .._core.faults import Fault, spelling
from .._core.json import MAX_DEPTH, TEXT, Number, holds_only_json, is_shallow, levels
from .._core.lazy import cached_property
from .._schema.root import without_keys
from .._schema.validation import validator_for
from .._schema.walk import nodes
from .._types.node import Node
from .._types.reading import FAST_PATH_EXITS, Invalid, NeedsCare, Reading
from .._types.records import Record
from .._types.schema_compiler import SchemaCompiler
from .._types.schema_nodes import ANY_JSON, Alternatives, was_rounded
from .._types.wrappers import unwrapped
from .reader import ArgumentReader, Values

_DIGITS_OF_A_FLOAT = 15


def _parse_exact_float(text: str) -> float:
    """Parse a float, or leave the fast path if it loses digits. The nodes know if that matters."""
    if len(text) > _DIGITS_OF_A_FLOAT and was_rounded(Number(text)):
        raise NeedsCare
    return float(text)


def _parse_exact_fraction(text: str) -> float:
    """Also leave the fast path for 3.0: it is a valid integer, but a handler must get 3."""
    number = float(text) if len(text) <= _DIGITS_OF_A_FLOAT else _parse_exact_float(text)
    if not number % 1 > 0:  # a whole number, or infinity, for which this gives NaN
        raise NeedsCare
    return number


_decode_exact_fractions = msgspec.json.Decoder(
    dict[str, Any], float_hook=_parse_exact_fraction
).decode
_decode_exact_floats = msgspec.json.Decoder(dict[str, Any], float_hook=_parse_exact_float).decode
_are_simple_classes = frozenset([str, int, bool, type(None)]).issuperset
_decode = msgspec.json.Decoder(dict[str, Any]).decode
_encode = msgspec.json.Encoder().encode
KEYWORDS_FOR_KEYS = ("properties", "patternProperties", "additionalProperties")
_DOES_NOT_FIT = Fault("invalid", (), "arguments that fit the tool's schema")


class SchemaReader:
    """Reads the arguments of one schema.

    Args:
        full_schema: The schema of all the arguments, as `as_parameters` gives it.
        fixed: The arguments that the model cannot send.
    """

    def __init__(
        self, full_schema: Schema, fixed: dict[str, Any], options: SerializerOptions
    ) -> None:
        self._full_schema = full_schema
        self._schema = schema = without_keys(full_schema, fixed)
        self._compiler = SchemaCompiler(full_schema)
        self._options = options
        self._limit = options.max_argument_bytes
        self._fixed = fixed
        self._fits_full_schema = validator_for(full_schema)
        self._fits = self._fits_with_fixed if fixed else self._fits_full_schema
        inner = list(nodes(schema))[1:]
        self._open_keys = _keys_by_spelling(node for node in inner if _is_open(node))
        self._repairs_open_objects = bool(self._open_keys) and not options.strict
        self._decode = _decode
        if any(map(_may_want_an_integer, inner)):
            self._decode = _decode_exact_floats if options.strict else _decode_exact_fractions
        elif any(map(_has_alternatives, inner)):
            self._decode = _decode_exact_floats
        self._has_only_listed_keys = frozenset(schema.get("properties", ())).issuperset

    @cached_property
    def arguments(self) -> ArgumentReader:
        """Parses the arguments, enforces the limits, and unwraps an envelope such as `input`."""
        keys = {key: self._schema[key] for key in KEYWORDS_FOR_KEYS if key in self._schema}
        record = self._compiler.node([{"type": "object", **keys}])
        assert isinstance(record, Record)
        return ArgumentReader(record, self._options)

    @cached_property
    def _node(self) -> Node:
        return self._compiler.node([self._schema])

    def read(self, arguments: Any) -> Values:
        """A handler's only value, which is a new dict. Raises `ArgumentError`."""
        try:
            if type(arguments) is str and len(arguments) * 4 <= self._limit:
                if len(arguments) > MAX_DEPTH and not is_shallow(arguments):
                    raise NeedsCare
                given = self._decode(arguments)
            else:
                given = self._load(arguments)
            if self._fits(given) and not (self._repairs_open_objects and self._is_misspelt(given)):
                return [given]
        except FAST_PATH_EXITS:
            pass
        return [self.arguments.read_with(self._read_carefully, arguments)]

    def _load(self, arguments: Any) -> dict[str, Any]:
        """The arguments in any other form, as plain JSON that the handler may change."""
        if type(arguments) is not dict:
            return self._load_other(arguments)
        is_flat = _are_simple_classes(map(type, arguments.values()))
        if not (is_flat or holds_only_json(arguments, self._limit)):
            raise NeedsCare
        text = _encode(arguments)  # raises for half a surrogate pair
        if len(text) > self._limit:
            raise NeedsCare
        if is_flat and self._has_only_listed_keys(arguments):
            return arguments.copy()
        given = self._decode(text)
        if given != arguments:  # a key that was not a string has become one
            raise NeedsCare
        return given

    def _load_other(self, arguments: object) -> dict[str, Any]:
        if type(arguments) is AIFunctionArguments:
            return self._load(arguments.source)
        if not isinstance(arguments, TEXT):
            raise NeedsCare
        self.arguments.check_text_size(arguments)
        if not is_shallow(arguments):
            raise NeedsCare
        return self._decode(arguments)

    def _is_misspelt(self, given: dict[str, Any]) -> bool:
        """Whether any key below the root is another spelling of one that an open object lists."""
        others: set[str] = set()
        correct = self._correct_keys
        pending: list[Iterable[Any]] = [given.values()]
        for items in pending:
            for item in items:
                if type(item) is dict:
                    if not correct.issuperset(item):
                        others.update(item)
                    pending.append(item.values())
                elif type(item) is list:
                    pending.append(item)
        return bool(others) and any(spelling(key) in self._open_keys for key in others - correct)

    @cached_property
    def _correct_keys(self) -> frozenset[str]:
        """The keys that no open object would take for a misspelling."""
        return frozenset(key for keys in self._open_keys.values() if len(keys) == 1 for key in keys)

    def _read_carefully(self, given: Mapping[Any, Any], reading: Reading) -> dict[str, Any]:
        if self._fixed:
            given = self._without_fixed_keys(given, reading)
        try:
            repaired = self._node.read(given, reading)
            if self._fixed and not self._fits(repaired):
                repaired = self._read_beside_fixed(repaired, reading)
            if self._fits(repaired):
                return dict(copy_json(repaired))  # copied, since a constant belongs to the schema
            refusal = Invalid([_DOES_NOT_FIT])
        except Invalid as invalid:
            refusal = invalid
        # Repair failed, but the arguments may be valid as they were sent. Then they run, unless
        # a number has lost digits or a misspelt key would be ignored.
        if any(_is_inexact(value) for values in levels(given) for value in values):
            raise refusal
        try:
            plain: dict[str, Any] = ANY_JSON.read(given, reading)
        except Invalid:
            raise refusal from None
        if self._fits(plain) and not (reading.repair and self._is_misspelt(plain)):
            return plain
        raise refusal

    def _read_beside_fixed(self, given: dict[str, Any], reading: Reading) -> dict[str, Any]:
        """Read again with the fixed arguments added, for the rules that depend on them.

        No fault may reveal a fixed argument, so only faults under the model's own keys are kept.
        """
        try:
            values = self._compiler.node([self._full_schema]).read(given | self._fixed, reading)
        except Invalid as invalid:
            own = [f for f in invalid.faults if f.path and f.path[0] not in self._fixed]
            # The fault for an unknown key would list the fixed keys among those allowed.
            faults = [fault for fault in own if fault.kind != "unknown"]
            raise Invalid(faults or [_DOES_NOT_FIT]) from None
        return {key: value for key, value in values.items() if key not in self._fixed}

    def _fits_with_fixed(self, given: dict[str, Any]) -> bool:
        return not self._fixed_keys_in(given) and self._fits_full_schema(given | self._fixed)

    def _fixed_keys_in(self, given: Mapping[Any, Any]) -> list[str]:
        """The fixed keys that were sent, in any spelling: a handler may ignore a key's case."""
        others = given.keys() - self._schema.get("properties", {}).keys()
        if not others:
            return []
        fixed = set(map(spelling, self._fixed))
        return [key for key in given if key in others and spelling(str(key)) in fixed]

    def _without_fixed_keys(self, given: Mapping[Any, Any], reading: Reading) -> dict[Any, Any]:
        sent = self._fixed_keys_in(given)
        if sent and not reading.drop_unknown:
            allowed = tuple(self.arguments.record.by_key)
            raise Invalid([Fault("unknown", (key,), allowed=allowed) for key in sent[:10]])
        return {key: value for key, value in given.items() if key not in sent}

    @cached_property
    def null_means_default(self) -> bool:
        """Whether null for any optional key gives the handler what leaving the key out does."""
        for schema in nodes(self._schema):
            required = set(schema.get("required", ()))
            optional = [
                item for k, item in schema.get("properties", {}).items() if k not in required
            ]
            if optional and self._options.strict:
                return False
            if any(self._compiler.node([item]).nullable for item in optional):
                return False
            if self._open_keys and ("anyOf" in schema or "oneOf" in schema):
                # A null sent for one member's key could be taken by another as an extra key.
                union = unwrapped(self._compiler.node([schema]))
                if isinstance(union, Alternatives) and union.may_choose_by_keys:
                    return False
        return True


def _may_want_an_integer(node: Schema) -> bool:
    constants = node.get("enum", [node.get("const")])
    return "integer" in node.get("type", ()) or int in map(type, constants)


def _has_alternatives(node: Schema) -> bool:
    return "anyOf" in node or "oneOf" in node or isinstance(node.get("type"), list)


def _is_inexact(value: object) -> bool:
    return isinstance(value, float) and (abs(value) >= 2**53 or was_rounded(value))


def _is_open(node: Schema) -> bool:
    return "properties" in node and "additionalProperties" not in node


def _keys_by_spelling(objects: Iterable[Schema]) -> dict[str, set[str]]:
    keys: dict[str, set[str]] = {}
    for node in objects:
        for key in node["properties"]:
            keys.setdefault(spelling(key), set()).add(key)
    return keys
