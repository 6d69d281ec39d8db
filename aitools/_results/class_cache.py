"""Remembering what was worked out for the classes that turn up in results."""

from __future__ import annotations

import sys
import weakref
from typing import Any, Generic, TypeVar

T = TypeVar("T")

_MAX_ENTRIES = 512


def lives_in_its_module(cls: type) -> bool:
    """Whether a class is permanent. One made in a function may refer to a whole request's data."""
    found: Any = sys.modules.get(cls.__module__)
    for name in cls.__qualname__.split("."):
        found = getattr(found, "__dict__", {}).get(name)
    return found is cls


class _UntilCollected(dict[Any, Any]):
    """A dict that is kept alive only by a cycle, and so lasts until the next garbage collection."""

    def __init__(self) -> None:
        self._itself = self


class ClassCache(Generic[T]):
    """A cache that never keeps a short-lived class alive.

    Weak keys would not do, since each value refers to its class. So the entries for such classes
    are left to the garbage collector, and are worked out again if they are needed after it has run.
    """

    def __init__(self) -> None:
        self._permanent: dict[Any, T] = {}
        self._temporary: weakref.ref[_UntilCollected] | None = None

    def __getitem__(self, key: Any) -> T:
        try:
            return self._permanent[key]
        except KeyError:
            return self._temporary_entries()[key]

    def put(self, key: Any, value: T, *classes: type) -> None:
        """Remember a value that refers to these classes."""
        is_permanent = all(map(lives_in_its_module, classes))
        entries = self._permanent if is_permanent else self._temporary_entries()
        if len(entries) >= _MAX_ENTRIES:
            entries.clear()
        entries[key] = value

    def _temporary_entries(self) -> dict[Any, T]:
        entries = None if self._temporary is None else self._temporary()
        if entries is None:
            entries = _UntilCollected()
            self._temporary = weakref.ref(entries)
        return entries
