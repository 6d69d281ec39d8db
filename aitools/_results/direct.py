"""Whether msgspec can be left to encode a result by itself.

It cannot when the result holds a pydantic dataclass, whose excluded fields it would write out, or
content, or nesting deep enough to exhaust the C stack.
"""

from __future__ import annotations

import datetime
import decimal
import enum
import typing
import uuid
from gc import get_referents, is_tracked
from typing import Any, get_args, get_origin

import msgspec

from .._content import AIContent
from .._hints import UNIONS
from .._json import MAX_DEPTH, SCALARS
from .simplify import field_names, is_pydantic

_LEAVES = SCALARS | {
    *(bytes, decimal.Decimal, uuid.UUID),
    *(datetime.date, datetime.time, datetime.datetime, datetime.timedelta),
}
_CONTAINERS = (dict, list, tuple, set, frozenset)
_MAX_REMEMBERED = 4096

SEALED: set[type] = set(_LEAVES)
"""Classes that need no look inside: by their annotations they hold only what is safe."""
_opened: set[type] = set(_CONTAINERS)


def is_direct(value: object, room: int) -> bool:
    """Look through a result a level at a time, in C. `room` bounds the number of items."""
    if type(value) in _opened and SEALED.issuperset(map(type, get_referents(value))):
        return True
    level = [value]
    for _ in range(MAX_DEPTH):
        kinds = set(map(type, level)) - SEALED
        if not kinds <= _opened:
            if not all(map(_classify, kinds - _opened)):
                return False
            kinds &= _opened
        if not kinds:
            return True
        inside = get_referents(*[item for item in level if type(item) in kinds])
        room -= len(inside)
        if room < 0:
            return False
        # What the collector does not track holds no instance of a Python class.
        level = list(filter(is_tracked, inside))
    return False


def _classify(cls: type) -> bool:
    """File a class as sealed or opened. False if msgspec must not meet it."""
    is_record = issubclass(cls, msgspec.Struct) or field_names(cls) is not None
    if issubclass(cls, AIContent) or (is_record and is_pydantic(cls)):
        return False
    if len(SEALED) > _MAX_REMEMBERED:
        SEALED.intersection_update(_LEAVES)
    holds_more = issubclass(cls, _CONTAINERS) or (is_record and not _is_sealed(cls, ()))
    # Any other class reaches the encoder's hook, which asks again about what it turns into.
    if not issubclass(cls, str):  # which as a whole result is not encoded at all
        (_opened if holds_more else SEALED).add(cls)
    return True


def _is_sealed(hint: Any, within: tuple[type, ...]) -> bool:
    origin = get_origin(hint)
    if origin in _CONTAINERS or origin in UNIONS:
        arguments = [item for item in get_args(hint) if item is not ...]
        return bool(arguments) and all(_is_sealed(item, within) for item in arguments)
    if not isinstance(hint, type):
        return origin is typing.Literal
    if hint in _LEAVES or issubclass(hint, enum.Enum):
        return True
    names = getattr(hint, "__struct_fields__", None) or field_names(hint)
    if names is None or hint in within or is_pydantic(hint):
        return False
    try:
        hints = typing.get_type_hints(hint)
    except Exception:
        return False
    return all(_is_sealed(hints.get(name), (*within, hint)) for name in names)
