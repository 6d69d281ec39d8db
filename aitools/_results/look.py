"""The look before encoding: whether msgspec can be left to write a value by itself.

Given anything but plain data, msgspec may write fields that must not be shown, repeat a key, copy
invalid JSON, or recurse until the stack ends. Annotations prove nothing, so the look checks the
exact class of every value.
"""

from __future__ import annotations

import datetime
import decimal
import uuid
from collections.abc import Collection
from gc import get_referents
from itertools import islice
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

_LONG = 16  # from here on, a loop in C repays the cost of starting it
_VERY_LONG = 100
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


def is_plain(container: Collection[Any], leaves: set[type], room: int) -> bool:
    """Whether one of `CONTAINERS` holds only others and `leaves`, with a `str` for every key.

    It gives up after `MAX_LEVELS`, or after `room` values.
    """
    # `get_referents` lists what containers hold. It lists the keys of a dict only if one of them
    # is not a `str`, and then the count differs from the length.
    values = get_referents(container) if type(container) is dict else container
    if len(values) != len(container):
        return False
    if len(values) <= _LONG:
        for value in values:
            if type(value) not in leaves:
                break
        else:
            return True  # the commonest case: a few leaves
    return _look(values, leaves, room, MAX_LEVELS) != _UNUSUAL


def _look(values: Any, leaves: set[type], room: int, levels: int) -> int:
    """Check these values, then all that they hold, and so on. Gives the room that is left."""
    size = len(values)
    while True:
        containers: Any
        if size > _LONG and (
            (size > _VERY_LONG and _are_scalars(values)) or leaves.issuperset(map(type, values))
        ):
            return room
        if size > _LONG and CONTAINERS.issuperset(map(type, values)):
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
        room -= size
        levels -= 1
        if room < 0 or levels == 0:
            return _UNUSUAL
        if _DICTS_CAN_HIDE_VALUES and not all(map(get_referents, filter(None, containers))):
            return _UNUSUAL
        values = get_referents(*containers)
        if len(values) != size:
            return _UNUSUAL
        if size > _VERY_LONG and len(containers) > 24 and size % len(containers) == 0:
            room = _take_nested_columns(values, len(containers), leaves, room, levels)
            if room == _UNUSUAL:
                return _UNUSUAL


def _take_nested_columns(
    cells: list[Any], rows: int, leaves: set[type], room: int, levels: int
) -> int:
    """Check each column that starts with a container, and blank it. Gives the room that is left.

    What remains of a table is then all leaves, which are quick to check together. If the cells are
    no table after all, each is still checked once.
    """
    width = len(cells) // rows
    for column in range(width if width > 1 else 0):
        if type(cells[column]) in CONTAINERS:
            room = _look(cells[column::width], leaves, room, levels)
            if room == _UNUSUAL:
                break
            cells[column::width] = [None] * rows
    return room


def _are_scalars(values: Any) -> bool:
    """A test for many values that takes half the time of the usual one, but may say no wrongly."""
    if not SCALARS.issuperset(map(type, islice(values, 8))):  # since msgspec is slow to fail
        return False
    try:
        msgspec.convert((values,), _Scalars)
    except msgspec.ValidationError:
        return False
    # It lets subclasses through too. An instance of one refers to its class.
    return not get_referents(*values)
