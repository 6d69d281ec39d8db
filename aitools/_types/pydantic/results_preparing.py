"""Making a value safe to hand to pydantic's serializer.

Left alone, pydantic would read an endless iterator for ever, merge the keys `2` and `"2"`, and
write the fields of a dataclass whose names start with `_`.
"""

from __future__ import annotations

import copy
import dataclasses
import io
import sys
from collections import deque
from collections.abc import Collection, Generator, Iterator
from typing import Any, TypeAlias

from ..._core.json import MAX_DEPTH
from ..._results.plain_data import LEAVES
from ..._results.refusals import repeated_key, too_deep, too_long

Exclusions: TypeAlias = dict[Any, Any]
"""pydantic's `exclude`: for each key or position, True or the exclusions further in."""


class Preparer:
    """Prepares the values of one object, reading at most `limit` characters from iterators."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._room = limit
        self._open_iterators = 0

    def prepare(self, value: Any, depth: int = 0) -> tuple[Any, Exclusions]:
        """The value, copied if an iterator in it had to be read, and what to exclude from it."""
        if self._open_iterators:
            self._room -= 2 + (len(value) if isinstance(value, str | bytes) else 0)
            if self._room < 0:
                raise too_long(self._limit)
        if type(value) in LEAVES:
            return value, {}
        if depth > MAX_DEPTH:
            raise too_deep()
        if isinstance(value, Iterator) and not isinstance(value, io.IOBase):
            return self._iterator(value, depth)
        if isinstance(value, dict):
            _check_keys(value)
            changed, exclusions = self._parts(value.items(), depth)
            return (value | changed if changed else value), exclusions
        if isinstance(value, list | tuple | deque):
            changed, exclusions = self._parts(enumerate(value), depth)
            if changed:
                items = [changed.get(at, item) for at, item in enumerate(value)]
                value = tuple(items) if isinstance(value, tuple) else items
            return value, exclusions
        return self._object(value, depth)

    def _parts(self, parts: Any, depth: int) -> tuple[dict[Any, Any], Exclusions]:
        changed, exclusions = {}, {}
        for key, part in parts:
            prepared, inner = self.prepare(part, depth + 1)
            if prepared is not part:
                changed[key] = prepared
            if inner:
                exclusions[key] = inner
        return changed, exclusions

    def _iterator(self, iterator: Iterator[Any], depth: int) -> tuple[Any, Exclusions]:
        if self._room <= 0:
            raise too_long(self._limit)
        self._open_iterators += 1
        try:
            prepared = [self.prepare(item, depth + 1) for item in iterator]
        finally:
            self._open_iterators -= 1
            if isinstance(iterator, Generator):
                iterator.close()
        exclusions = {at: inner for at, (_, inner) in enumerate(prepared) if inner}
        return iter([item for item, _ in prepared]), exclusions

    def _object(self, value: Any, depth: int) -> tuple[Any, Exclusions]:
        pydantic = sys.modules["pydantic"]
        if isinstance(value, pydantic.BaseModel):
            names = [*type(value).model_fields, *(value.model_extra or ())]
        elif dataclasses.is_dataclass(type(value)):
            names = [field.name for field in dataclasses.fields(value)]
        else:
            return value, {}
        infos = getattr(type(value), "__pydantic_fields__", {})
        # An excluded field is not written, so it may well hold the object's parent.
        names = [name for name in names if not (name in infos and infos[name].exclude)]
        value, exclusions = self.prepare_fields(value, names, depth)
        if isinstance(value, pydantic.RootModel):
            exclusions = exclusions.get("root", {})
        return value, exclusions

    def prepare_fields(
        self, value: Any, names: Collection[str], depth: int = 0
    ) -> tuple[Any, Exclusions]:
        """`prepare` for some of the fields of a model or a dataclass."""
        is_model = isinstance(value, sys.modules["pydantic"].BaseModel)
        stored = vars(value) if is_model else {}
        parts, hidden = [], {}
        for name in names:
            if name.startswith("_") and not is_model:
                hidden[name] = True
            elif name in stored:
                parts.append((name, stored[name]))
            elif is_model:
                parts.append((name, (value.model_extra or {}).get(name)))
            else:
                parts.append((name, getattr(value, name, None)))
        changed, exclusions = self._parts(parts, depth)
        if changed and is_model:
            value = value.model_copy(update=changed)
        elif changed:
            value = copy.copy(value)
            for name, part in changed.items():
                object.__setattr__(value, name, part)  # it may be frozen
        return value, exclusions | hidden


def _check_keys(entries: dict[Any, Any]) -> None:
    for key in entries:
        if not isinstance(key, str) and str(key) in entries:
            raise repeated_key(str(key))
