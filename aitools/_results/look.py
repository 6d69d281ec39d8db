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
from typing import Any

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

    It goes a level at a time, and gives up after `MAX_LEVELS`, or after `room` values.
    """
    # One call lists all that the containers on a level hold. It lists the keys of a dict only if
    # one of them is not a `str`, and then the count differs from the sum of the lengths.
    level = get_referents(container) if type(container) is dict else container
    size = len(container)
    if len(level) == size <= _LONG:
        for value in level:
            if type(value) not in leaves:
                break
        else:
            return True  # the commonest case: a few leaves
    levels_left = MAX_LEVELS
    while len(level) == size:
        containers: Any
        if size > _LONG and leaves.issuperset(map(type, level)):
            return True
        if size > _LONG and CONTAINERS.issuperset(map(type, level)):
            containers, size = level, sum(map(len, level))
        else:
            containers, size = [], 0
            for value in level:
                # Testing for the commonest classes one by one is quicker than asking a set.
                cls = type(value)
                if cls is str or cls is int:
                    continue
                if cls is not dict and cls is not list and cls is not tuple:
                    if cls in leaves:
                        continue
                    if cls not in CONTAINERS:
                        return False
                containers.append(value)
                size += len(value)
        if size == 0:
            return True
        room -= size
        levels_left -= 1
        if room < 0 or levels_left == 0:
            return False
        if _DICTS_CAN_HIDE_VALUES and not all(map(get_referents, filter(None, containers))):
            return False
        level = get_referents(*containers)
    return False
