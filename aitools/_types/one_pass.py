"""Wire types for the unions that msgspec can decode in one pass, tagged or not.

msgspec allows only one member of each kind of JSON in a union. So several records are merged into
one mirror, and generated code tells from the keys that were set which record was sent.
"""

from __future__ import annotations

import typing
from collections.abc import Sequence
from typing import Annotated, Any, Literal, get_args, get_origin

from msgspec import UNSET, StructMeta

from .._core.source import Source
from .mirror import Mirror, Slot
from .node import Node
from .reading import leave_fast_path
from .records import Record
from .wrappers import Described


def one_pass(members: Sequence[Node]) -> Node | None:
    """A node that decodes these members, given in order of preference; None if msgspec cannot."""
    objects = [member for member in members if member.accepts == {dict}]
    if len(objects) > 1 and (merged := _merge(objects)):
        members = [merged, *(member for member in members if member not in objects)]
    if len(members) == 1:
        return members[0]
    return DistinctKinds(members) if _msgspec_tells_apart(members) else None


class MergedRecords(Node):
    """Records that agree on the types of their shared keys, as one mirror with every key."""

    accepts = frozenset([dict])
    is_plain = False

    def __init__(self, records: Sequence[Record], wires: dict[str, Any]) -> None:
        self._mirror = Mirror({key: Slot(wire, UNSET) for key, wire in wires.items()})
        self._records = [record.with_mirror(self._mirror) for record in records]
        self.wire = self._mirror.cls

    def build(self, value: str, source: Source) -> str:
        branches = [
            f"{record.build(value, source)} if {self._fits(record, value, source)} else "
            for record in self._records
        ]
        return f"({''.join(branches)}{source.constant(leave_fast_path)}())"

    def _fits(self, record: Record, value: str, source: Source) -> str:
        """An expression for whether the decoded mirror holds this record."""
        unset = source.constant(UNSET)
        tests: list[str] = []
        for key, slot in self._mirror.slots.items():
            item, field = self._mirror.access(value, key), record.by_key.get(key)
            if field is None:
                tests.append(f"{item} is {unset}")
            elif field.node.wire != slot.wire:  # a tag: test it first, as it fails soonest
                allowed = set(get_args(field.node.wire))
                if not field.required:
                    allowed.add(UNSET)
                tests.insert(0, f"{item} in {source.constant(allowed)}")
            elif field.required:
                tests.append(f"{item} is not {unset}")
        return " and ".join(tests) or "True"


def _merge(members: Sequence[Node]) -> MergedRecords | None:
    records: list[Record] = []
    wires: dict[str, Any] = {}
    for member in members:
        while isinstance(member, Described):
            member = member.inner
        if not isinstance(member, Record) or member.extra is not None:
            return None
        records.append(member)
        for field in member.fields:
            wire = field.node.wire
            if field.key in wires:
                known = wires[field.key]
                if get_origin(wire) is Literal and get_origin(known) is Literal:
                    wire = Literal[known, wire]
                elif wire != known or wire is Any:
                    return None
            wires[field.key] = wire
    return MergedRecords(records, wires)


class DistinctKinds(Node):
    """Members of different kinds of JSON, which msgspec tells apart by itself."""

    def __init__(self, members: Sequence[Node]) -> None:
        self._members = members
        self.wire = typing.Union[tuple(member.wire for member in members)]  # noqa: UP007

    def build(self, value: str, source: Source) -> str:
        branches = [
            f"{member.build(value, source)} if {_is_of(member.wire, value, source)} else "
            for member in self._members
            if not member.is_plain
        ]
        return f"({''.join(branches)}{value})" if branches else value


def _is_of(wire: Any, value: str, source: Source) -> str:
    """An expression for whether a decoded value is of one member's wire type."""
    cls = _decoded_class(wire)
    if cls is int:  # to `isinstance`, True is an int
        return f"type({value}) is int"
    return f"isinstance({value}, {source.constant(cls)})"


def _decoded_class(wire: Any) -> Any:
    if get_origin(wire) is Annotated:
        wire = get_args(wire)[0]
    if get_origin(wire) is Literal:
        return type(get_args(wire)[0])
    return get_origin(wire) or wire


def _msgspec_tells_apart(members: Sequence[Node]) -> bool:
    wires = [member.wire for member in members]
    origins = {get_origin(wire) for wire in wires}
    # msgspec crashes the process when it collects a union of a constrained type and a fixed tuple.
    if Annotated in origins and tuple in origins:
        return False
    if Any in wires or typing.Union in origins:
        return False
    # An array-like Struct beside another Struct is refused, unless both are tagged.
    if sum(isinstance(wire, StructMeta) for wire in wires) > 1:
        return False
    kinds: list[type] = []
    for member in members:
        if member.accepts == {int, float}:
            kinds.append(float)  # msgspec gives integers to an int member if there is one
        elif len(member.accepts) == 1:
            kinds += member.accepts
        else:
            return False
    return len(set(kinds)) == len(kinds)
