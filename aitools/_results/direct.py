"""Whether msgspec can be left to encode a result by itself.

It cannot when the result holds content, something that msgspec would write wrongly, or nesting
deep enough to exhaust the C stack.
"""

from __future__ import annotations

import datetime
import decimal
import enum
import typing
import uuid
from collections import OrderedDict
from gc import get_referents, is_tracked
from itertools import repeat
from operator import contains
from typing import Any, get_args, get_origin

from .._core.content import AIContent
from .._core.json import MAX_DEPTH, SCALARS
from .._signature.annotations import UNIONS
from .simplify import field_names, has_iterator_fields, is_pydantic

_LEAVES = SCALARS | {
    *(bytes, decimal.Decimal, uuid.UUID),
    *(datetime.date, datetime.time, datetime.datetime, datetime.timedelta),
}
_CONTAINERS = (dict, list, tuple, set, frozenset)
_MAX_REMEMBERED = 4096

SEALED: set[type] = set(_LEAVES)
"""Classes that need no look inside: by their annotations they hold only scalars."""
_opened: set[type] = set(_CONTAINERS)


def is_direct(value: object, room: int) -> bool:
    """Look through a result a level at a time, in C. `room` bounds the number of items."""
    # The usual result, a flat dict or list, first.
    is_simple = type(value) is list or (type(value) is dict and 0 not in value and 1 not in value)
    if is_simple and SEALED.issuperset(map(type, get_referents(value))):
        return True
    level = [value]
    for _ in range(MAX_DEPTH):
        present = set(map(type, level))
        kinds = present - SEALED
        if not kinds <= _opened:
            if not all(map(_classify, kinds - _opened)):
                return False
            kinds &= _opened
        if not kinds:
            return True
        if kinds != present:
            level = [item for item in level if type(item) in kinds]
        if _may_have_bool_keys(level, kinds):
            return False
        # What the collector does not track holds only scalars.
        level = get_referents(*filter(is_tracked, level))
        room -= len(level)
        if room < 0:
            return False
    return False


def _may_have_bool_keys(level: list[Any], kinds: set[type]) -> bool:
    """msgspec would write those as "1" and "0"."""
    maps = level if kinds == {dict} else [item for item in level if isinstance(item, dict)]
    if not (any(map(contains, maps, repeat(0))) or any(map(contains, maps, repeat(1)))):
        return False
    return any(set(map(type, item)) - {int} for item in maps if 0 in item or 1 in item)


def _classify(cls: Any) -> bool:
    """File a class as sealed or opened. False if msgspec must not meet it."""
    names = getattr(cls, "__struct_fields__", None) or field_names(cls)
    if (
        # msgspec does not see `move_to_end`, nor pydantic's excluded fields.
        issubclass(cls, AIContent | OrderedDict)
        or (is_pydantic(cls) and (names is not None or has_iterator_fields(cls)))
        # msgspec skips a field that is only a class attribute.
        or any(not field.init for field in getattr(cls, "__dataclass_fields__", {}).values())
    ):
        return False
    if len(SEALED) > _MAX_REMEMBERED:
        SEALED.intersection_update(_LEAVES)
    holds_more = issubclass(cls, _CONTAINERS) or (names and not _holds_scalars(cls, names))
    # Any other class reaches the encoder's hook, which asks again about what it turns into.
    if not issubclass(cls, str):  # which as a whole result is not encoded at all
        (_opened if holds_more else SEALED).add(cls)
    return True


def _holds_scalars(cls: type, names: list[str]) -> bool:
    try:
        hints = typing.get_type_hints(cls)
    except Exception:
        return False
    return all(_is_scalars(hints.get(name)) for name in names)


def _is_scalars(hint: Any) -> bool:
    origin = get_origin(hint)
    if origin in (list, tuple, set, frozenset, *UNIONS):
        arguments = [item for item in get_args(hint) if item is not ...]
        return bool(arguments) and all(map(_is_scalars, arguments))
    if not isinstance(hint, type):
        return origin is typing.Literal
    return hint in _LEAVES or issubclass(hint, enum.Enum)
