"""Checking that a value is plain data, which msgspec can safely be left to write by itself.

Given anything else, msgspec may write fields that must not be shown, repeat a key, copy invalid
JSON, or recurse until the stack overflows. Annotations prove nothing, so the exact class of every
value is checked.

A Python loop over every value would take longer than the encoding. So the check goes one level of
nesting at a time: `gc.get_referents(*containers)` lists all that a level's containers hold in one C
call. It lists a dict's keys only if one of them is not a `str`, so a count that differs from the
containers' lengths reveals such a key.

The check may say no for plain data, which only costs time. It never says yes for anything else.
"""

from __future__ import annotations

import datetime
import decimal
import uuid
from gc import get_referents
from typing import Any

import msgspec

from .._core.json import SCALARS

LEAVES = SCALARS | {
    bytes,
    datetime.date,
    datetime.datetime,
    datetime.time,
    datetime.timedelta,
    decimal.Decimal,
    uuid.UUID,
}
"""The classes that hold nothing else, and that msgspec writes as the careful encoder does."""

CONTAINERS = frozenset({dict, list, tuple, set, frozenset})

MAX_LEVELS = 40
"""Less than half of the limit on nesting, since the value may itself lie as deep as this."""

FEW_VALUES = 16
"""Up to this many values, a loop in Python is quicker than starting one in C."""

_MANY_ROWS, _MANY_CELLS = 24, 160  # a smaller table is not worth checking by columns
_MAX_REPEATS = 4
_NOT_PLAIN = -1


class _Scalars(msgspec.Struct, array_like=True, gc=False):
    """Holds the type for `convert`, which would otherwise work it out anew for each call."""

    values: list[str | int | float | bool | None]


class _WithAttribute:
    def __init__(self) -> None:
        self.name = "value"


def _dicts_can_hide_values() -> bool:
    """On Python 3.13, `get_referents` lists nothing for the `vars` of a living object.

    Those missing values could make up for the listed keys of another dict, and the count would
    wrongly match.
    """
    owner = _WithAttribute()
    return not get_referents(vars(owner))


_DICTS_CAN_HIDE_VALUES = _dicts_can_hide_values()


def _are_mostly_repeats(containers: list[Any], size: int) -> bool:
    """Whether most containers are the same few, which can multiply until memory runs out."""
    distinct = dict(zip(map(id, containers), containers, strict=True))
    return size > _MAX_REPEATS * sum(map(len, distinct.values()))


class PlainDataCheck:
    """Checks the results of one tool.

    Args:
        limit: How many values a check may visit before it starts to test for shared containers.
            What is left of it is called `room`.

    Attributes:
        leaves: `LEAVES`, and any other classes that have turned out to be as safe.
    """

    def __init__(self, limit: int) -> None:
        self.leaves = set(LEAVES)
        self._limit = limit
        self._depths_not_all_scalars: set[int] = set()

    def is_plain(self, container: Any) -> bool:
        """Whether a container holds only `CONTAINERS` and `leaves`, with only `str` keys."""
        values = container if type(container) is list else get_referents(container)
        if len(values) != len(container):  # a dict with a key that is not a `str`
            return False
        if len(values) <= FEW_VALUES:
            leaves = self.leaves
            for value in values:
                if type(value) not in leaves:
                    break
            else:
                return True  # the commonest case: a few leaves
        return self._check_levels(values, self._limit, 1) != _NOT_PLAIN

    def _check_levels(self, values: list[Any], room: int, depth: int) -> int:
        """Check these values and all that they hold. Returns the room left, or `_NOT_PLAIN`."""
        leaves, size = self.leaves, len(values)
        while True:
            if size > 2 * FEW_VALUES and self._are_scalars(values, depth):
                return room
            if (
                size > FEW_VALUES
                and type(values[-1]) in leaves
                and leaves.issuperset(map(type, values))
            ):
                return room
            if size > FEW_VALUES and CONTAINERS.issuperset(map(type, values)):
                containers, size = values, sum(map(len, values))
            else:
                containers, size = [], 0
                for value in values:
                    # Testing for the commonest classes one by one is quicker than asking a set.
                    cls = type(value)
                    if cls is not str and cls is not int:
                        if cls is not dict and cls is not list:
                            if cls in leaves:
                                continue
                            if cls not in CONTAINERS:
                                return _NOT_PLAIN
                        containers.append(value)
                        size += len(value)
            if size == 0:
                return room
            depth += 1
            if depth > MAX_LEVELS or (size > room and _are_mostly_repeats(containers, size)):
                return _NOT_PLAIN
            room = room - size if size < room else 0
            if _DICTS_CAN_HIDE_VALUES and not all(map(get_referents, filter(None, containers))):
                return _NOT_PLAIN
            values = get_referents(*containers)
            if len(values) != size:
                return _NOT_PLAIN
            if size > _MANY_CELLS and len(containers) > _MANY_ROWS and size % len(containers) == 0:
                room = self._check_nested_columns(values, len(containers), room, depth)
                if room == _NOT_PLAIN:
                    return _NOT_PLAIN

    def _check_nested_columns(self, cells: list[Any], rows: int, room: int, depth: int) -> int:
        """Check each column that starts with a container, and replace its cells with None.

        The rest of a table is then all leaves, which are quick to check together. If the cells are
        not a table after all, each is still checked once. Returns as `_check_levels` does.
        """
        width = len(cells) // rows
        for column in range(width):
            if width > 1 and type(cells[column]) in CONTAINERS:
                room = self._check_levels(cells[column::width], room, depth)
                if room == _NOT_PLAIN:
                    break
                cells[column::width] = [None] * rows
        return room

    def _are_scalars(self, values: list[Any], depth: int) -> bool:
        """A test for JSON's scalars that takes about half the time of the test for leaves.

        It is slow to fail, so it is not tried again at a depth where it has failed.
        """
        if depth in self._depths_not_all_scalars or type(values[0]) not in SCALARS:
            return False
        try:
            msgspec.convert((values,), _Scalars)
            # `convert` accepts subclasses too, but an instance of one refers to its class.
            if not get_referents(*values):
                return True
        except (ValueError, ArithmeticError):
            pass
        self._depths_not_all_scalars.add(depth)
        return False
