"""The look before encoding: whether msgspec can be left to write a value by itself.

Given anything but plain data, msgspec may write fields that must not be shown, repeat a key, copy
invalid JSON, or recurse until the stack ends. Annotations prove nothing, so the look checks the
exact class of every value.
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

LONG = 16
"""For more values than this, a loop in C repays the cost of starting it."""

_MANY_ROWS, _MANY_CELLS = 24, 160  # a smaller table is not worth taking apart
_MAX_REPEATS = 4
_UNUSUAL = -1


class _Scalars(msgspec.Struct, array_like=True, gc=False):
    """Holds the type for `convert`, which would otherwise work it out anew for each call."""

    values: list[str | int | float | bool | None]


class _WithAttribute:
    def __init__(self) -> None:
        self.name = "value"


def _dicts_can_hide_values() -> bool:
    """On Python 3.13, `get_referents` lists nothing for the `vars` of a living object.

    That shortfall could cancel out the keys of another dict, and so escape the count.
    """
    owner = _WithAttribute()
    return not get_referents(vars(owner))


_DICTS_CAN_HIDE_VALUES = _dicts_can_hide_values()


def _are_mostly_repeats(containers: list[Any], size: int) -> bool:
    """Shared references can multiply at each level, until no memory is left."""
    distinct = dict(zip(map(id, containers), containers, strict=True))
    return size > _MAX_REPEATS * sum(map(len, distinct.values()))


class Look:
    """Looks at the results of one tool.

    Args:
        limit: How many values a look may see before it checks that they are not the same few.

    Attributes:
        leaves: `LEAVES`, and any other classes that have been found to be such.
    """

    def __init__(self, limit: int) -> None:
        self.leaves = set(LEAVES)
        self._limit = limit
        self._depths_not_all_scalars: set[int] = set()

    def is_plain(self, container: Any) -> bool:
        """Whether one of `CONTAINERS` holds only others and `leaves`, with only `str` for keys."""
        # `get_referents` lists what containers hold. It lists the keys of a dict only if one of
        # them is not a `str`, and then the count differs from the length.
        values = container if type(container) is list else get_referents(container)
        if len(values) != len(container):
            return False
        if len(values) <= LONG:
            leaves = self.leaves
            for value in values:
                if type(value) not in leaves:
                    break
            else:
                return True  # the commonest case: a few leaves
        return self._by_levels(values, self._limit, 1) != _UNUSUAL

    def _by_levels(self, values: list[Any], room: int, depth: int) -> int:
        """Check these values, then all that they hold, and so on. Gives the room that is left."""
        leaves, size = self.leaves, len(values)
        while True:
            if size > 2 * LONG and self._are_scalars(values, depth):
                return room
            if size > LONG and type(values[-1]) in leaves and leaves.issuperset(map(type, values)):
                return room
            if size > LONG and CONTAINERS.issuperset(map(type, values)):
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
                                return _UNUSUAL
                        containers.append(value)
                        size += len(value)
            if size == 0:
                return room
            depth += 1
            if depth > MAX_LEVELS or (size > room and _are_mostly_repeats(containers, size)):
                return _UNUSUAL
            room = room - size if size < room else 0
            if _DICTS_CAN_HIDE_VALUES and not all(map(get_referents, filter(None, containers))):
                return _UNUSUAL
            values = get_referents(*containers)
            if len(values) != size:
                return _UNUSUAL
            if size > _MANY_CELLS and len(containers) > _MANY_ROWS and size % len(containers) == 0:
                room = self._take_nested_columns(values, len(containers), room, depth)
                if room == _UNUSUAL:
                    return _UNUSUAL

    def _take_nested_columns(self, cells: list[Any], rows: int, room: int, depth: int) -> int:
        """Check each column that starts with a container, and blank it. Gives the room left.

        What remains of a table is all leaves, which are quick to check together. If the cells are
        no table after all, each is still checked once.
        """
        width = len(cells) // rows
        for column in range(width):
            if width > 1 and type(cells[column]) in CONTAINERS:
                room = self._by_levels(cells[column::width], room, depth)
                if room == _UNUSUAL:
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
            # That lets subclasses through too. An instance of one refers to its class.
            if not get_referents(*values):
                return True
        except (ValueError, ArithmeticError):
            pass
        self._depths_not_all_scalars.add(depth)
        return False
