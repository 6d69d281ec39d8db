"""Wire types for the unions that msgspec can decode in one pass, tagged or not."""

from __future__ import annotations

import typing
from collections.abc import Sequence
from typing import Annotated, Any, Literal, get_args, get_origin

from msgspec import UNSET, StructMeta

from .._core.source import Source
from .mirror import Mirror
from .node import Node, decline
from .records import Record
from .wrappers import Described


class MergedRecords(Node):
    """Records that agree on the types of their shared keys, as one mirror with every key."""

    accepts = frozenset([dict])
    is_plain = False

    def __init__(self, records: Sequence[Record], wires: dict[str, Any]) -> None:
        self._mirror = Mirror({key: (wire, UNSET) for key, wire in wires.items()})
        self._records = [record.reading(self._mirror) for record in records]
        self._wires = wires
        self.wire = self._mirror.cls

    def build(self, value: str, source: Source) -> str:
        branches = [
            f"{record.build(value, source)} if {self._fits(record, value, source)} else "
            for record in self._records
        ]
        return f"({''.join(branches)}{source.constant(decline)}({value}))"

    def _fits(self, record: Record, value: str, source: Source) -> str:
        unset, tests = source.constant(UNSET), []
        for key, wire in self._wires.items():
            item, field = self._mirror.access(value, key), record.by_key.get(key)
            if field is None:
                tests.append(f"{item} is {unset}")
            elif field.node.wire != wire:
                allowed = {*get_args(field.node.wire), *[UNSET] * (not field.required)}
                tests.insert(0, f"{item} in {source.constant(allowed)}")
            elif field.required:
                tests.append(f"{item} is not {unset}")
        return " and ".join(tests) or "True"


def _merged(members: Sequence[Node]) -> MergedRecords | None:
    records: list[Record] = []
    wires: dict[str, Any] = {}
    for member in members:
        while isinstance(member, Described):
            member = member.inner
        if not isinstance(member, Record) or member.extra is not None:
            return None
        records.append(member)
        for field in member.fields:
            wire, known = field.node.wire, wires.get(field.key, field.node.wire)
            if get_origin(wire) is get_origin(known) is Literal:
                wire = Literal[known, wire]
            elif wire != known or (wire is Any and field.key in wires):
                return None
            wires[field.key] = wire
    return MergedRecords(records, wires)


class KindsApart(Node):
    """Members of different kinds of JSON, which msgspec tells apart by itself."""

    def __init__(self, members: Sequence[Node]) -> None:
        self._members = members
        self.wire = typing.Union[tuple(member.wire for member in members)]  # noqa: UP007

    def build(self, value: str, source: Source) -> str:
        branches = [
            f"{member.build(value, source)} "
            f"if isinstance({value}, {source.constant(_decoded_class(member))}) else "
            for member in self._members
            if not member.is_plain
        ]
        return f"({''.join(branches)}{value})" if branches else value


def _decoded_class(member: Node) -> Any:
    wire = get_args(member.wire)[0] if get_origin(member.wire) is Annotated else member.wire
    return type(get_args(wire)[0]) if get_origin(wire) is Literal else get_origin(wire) or wire


def one_pass(members: Sequence[Node]) -> Node | None:
    """What decodes these members, given in order of preference; None if msgspec cannot."""
    objects = [member for member in members if member.accepts == {dict}]
    if len(objects) > 1 and (merged := _merged(objects)):
        members = [merged, *(member for member in members if member not in objects)]
    if len(members) == 1:
        return members[0]
    # msgspec crashes the process when it collects a union of a constrained type and a fixed tuple.
    if {Annotated, tuple} <= {get_origin(member.wire) for member in members}:
        return None
    # A float takes integers too, but msgspec gives those to an int if there is one.
    kinds = [{float} if member.accepts == {int, float} else member.accepts for member in members]
    are_apart = sum(map(len, kinds)) == len(set().union(*kinds))
    are_simple = all(
        len(kind) == 1
        # `build` picks by isinstance, to which True is an int.
        and (member.is_plain or kind != {int} or {bool} not in kinds)
        and member.wire is not Any
        and get_origin(member.wire) is not typing.Union
        for kind, member in zip(kinds, members, strict=True)
    )
    # An array-like Struct beside another Struct is refused too, unless both are tagged.
    mirrors = sum(isinstance(member.wire, StructMeta) for member in members)
    return KindsApart(members) if are_apart and are_simple and mirrors < 2 else None
