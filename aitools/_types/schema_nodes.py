"""Extra nodes for tools that are defined by a JSON Schema. They have only the careful path."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from decimal import Decimal
from itertools import chain, count, repeat
from typing import Any

import msgspec

from .._core.faults import Fault, clip
from .._core.json import Number
from .._core.lazy import cached_property
from .._signature.docstrings import Docstring
from .anything import Anything
from .containers import read_all
from .fields import Field
from .node import PARSED_CLASSES, Node, Tier
from .reading import NO_MATCH, Invalid, Reading
from .records import Record
from .scalars import Float, String, too_many_digits
from .unions import Union
from .wrappers import Reference, Wrapper

_MAX_FORMS_SHOWN = 4


class AnyJson(Anything):
    """Any JSON value. A live object becomes JSON, since only that can be validated."""

    def plain_value(self, value: Any, reading: Reading) -> Any:
        if type(value) not in PARSED_CLASSES:
            simple = reading.as_json(value)
            if simple is NO_MATCH:
                raise Invalid([self.mismatch(value)])
            return self.plain_value(list(simple) if type(simple) is tuple else simple, reading)
        if type(value) is dict and not all(isinstance(key, str) for key in value):
            raise Invalid([Fault("invalid", (), "an object whose keys are strings")])
        return super().plain_value(value, reading)


class NoValue(Node):
    """Takes no value, and says what was expected."""

    def __init__(self, expected: str) -> None:
        self.expected = expected

    def read(self, value: object, reading: Reading) -> Any:
        raise Invalid([self.mismatch(value)])


class JsonNumber(Float):
    """A number, which stays an integer if it was sent as one."""

    def accept(self, value: Any, reading: Reading) -> Any:
        return value if type(value) is int else super().accept(value, reading)


class FormattedString(String):
    """A string in a format. Any spelling that `typed` reads is rewritten as the standard one."""

    def __init__(self, typed: Node, fits: Callable[[str], bool], expected: str) -> None:
        super().__init__(str, Tier.FORMATTED, expected)
        self._typed = typed
        self._fits = fits

    def accept(self, value: object, reading: Reading) -> Any:
        text = super().accept(value, reading)
        if text is NO_MATCH or not reading.repair or self._fits(text):
            return text
        try:
            return msgspec.to_builtins(self._typed.read(text, reading))
        except Invalid:  # its fault would describe the Python type, and not the format
            return NO_MATCH


def was_rounded(value: object) -> bool:
    """Whether a number lost digits when it was parsed as a float."""
    try:
        return type(value) is Number and Decimal(value.text) != Decimal(float.__repr__(value))
    except ArithmeticError:  # an exponent past what a Decimal holds
        return True


ANY_JSON = AnyJson()
NOTHING = NoValue("no value here")
JSON_NUMBER = JsonNumber()


class Lazy(Reference):
    """A property or an item that is compiled when a call first reaches it.

    This is also why compiling a recursive schema ends.
    """

    def __init__(self, compile: Callable[[], Node]) -> None:
        self._compile = compile

    @cached_property
    def target(self) -> Node:  # type: ignore[override]
        return self._compile()

    children = property(lambda self: [self.target])
    accepts = property(lambda self: self.target.accepts)
    expected = property(lambda self: self.target.expected)
    nullable = property(lambda self: self.target.nullable)
    tier = property(lambda self: self.target.tier)


class JsonArray(Node):
    """An array whose first items may each have a type of their own."""

    tier = Tier.COLLECTION
    accepts = frozenset([list])
    expected = "an array"

    def __init__(self, first: Sequence[Node], rest: Node) -> None:
        self.children = [*first, rest]

    def accept(self, value: object, reading: Reading) -> Any:
        if not isinstance(value, list | tuple):
            return NO_MATCH
        *first, rest = [item.read for item in self.children]
        return read_all(zip(count(), chain(first, repeat(rest)), value), reading)


class JsonObject(Record):
    """An object, read into a dict.

    Args:
        node_for_other_key: A function that gives the node for a key that is not a field's, or None
            to refuse the key. A closed object has no such function.
        expects_other_keys: Whether the schema explicitly allows other keys. If it is merely silent
            about them, a key that is another spelling of a field's is taken for that field.
    """

    def __init__(
        self,
        fields: Sequence[Field],
        node_for_other_key: Callable[[str], Node | None] | None,
        expects_other_keys: bool,
    ) -> None:
        super().__init__([], Docstring, make=dict, extra=ANY_JSON if node_for_other_key else None)
        # Set afterwards, to skip the check on keys. Only a mirror needs it, and none is made.
        self._set_fields(fields)
        self._node_for_other_key = node_for_other_key
        self._expects_other_keys = expects_other_keys

    @property
    def expects_other_keys(self) -> bool:
        return self._expects_other_keys

    def node_for_other_key(self, key: str) -> Node | None:
        return self._node_for_other_key(key) if self._node_for_other_key else None


class Alternatives(Union):
    """An `anyOf`. Its members often differ only in what they require."""

    has_fast_view = False

    def read(self, value: Any, reading: Reading) -> Any:
        # "A number or a string" is how a schema asks for a decimal, such as an amount of money.
        if was_rounded(value) and self._takes(value.text, reading.exact):
            raise too_many_digits()
        return super().read(value, reading)

    def _takes(self, value: object, reading: Reading) -> bool:
        try:
            self.read(value, reading)
        except Invalid:
            return False
        return True

    def _choose_among(
        self, members: list[Node], value: object, decoded: object, reading: Reading
    ) -> Any:
        # An integer that is out of range must not get through by being repaired to a string.
        if type(value) is int:
            members = [member for member in members if int in member.accepts] or members
        return super()._choose_among(members, value, decoded, reading)

    def no_member_fits(self, value: object, misses: list[list[Fault]]) -> list[Fault]:
        inside = [faults for faults in misses if faults[0].path]
        if not inside:
            return super().no_member_fits(value, misses)
        places = [{(fault.path, fault.expected) for fault in faults} for faults in inside]
        everywhere = set.intersection(*places)
        if common := [fault for fault in inside[0] if (fault.path, fault.expected) in everywhere]:
            return common
        closest = sorted(inside, key=len)[:_MAX_FORMS_SHOWN]
        reasons = "; or ".join(dict.fromkeys(clip(str(faults[0]), 200) for faults in closest))
        return [Fault("invalid", detail=f"this fits none of its forms ({reasons})")]


class Untyped(Node):
    """A schema without `type`. A value must meet the rules for whichever type it has.

    Args:
        members: A node for each of JSON's types.
        expected: In words, the types that have rules.
    """

    nullable = True

    def __init__(self, members: Sequence[Node], expected: str) -> None:
        self._by_class = {cls: member for member in members for cls in member.accepts}
        self._by_class[Number] = self._by_class[float]
        self.expected = expected

    def read(self, value: Any, reading: Reading) -> Any:
        if type(value) not in PARSED_CLASSES:
            value = ANY_JSON.read(value, reading)
        return self._by_class[type(value)].read(value, reading)


class Conditional(Wrapper):
    """Reads a value, and then may read the result again with a second node, as for `if`/`then`.

    Args:
        second_node: Given the first result, returns the second node, or None if it is not needed.
    """

    def __init__(self, inner: Node, second_node: Callable[[Any], Node | None]) -> None:
        super().__init__(inner)
        self._second_node = second_node

    def read(self, value: Any, reading: Reading) -> Any:
        result = self.inner.read(value, reading)
        node = self._second_node(result)
        return result if node is None else node.read(result, reading)
