"""Remembering what was worked out for the classes that turn up in results."""

from __future__ import annotations

import sys
import weakref
from typing import Any, Generic, TypeVar

T = TypeVar("T")

_MAX_ENTRIES = 512


def lives_in_its_module(cls: type) -> bool:
    """False for a class that was made in a function, and so may hold on to a whole request."""
    found: Any = sys.modules.get(cls.__module__)
    for name in cls.__qualname__.split("."):
        found = getattr(found, "__dict__", {}).get(name)
    return found is cls


class _UntilCollected(dict[Any, Any]):
    """A dict that only its reference to itself keeps alive, until the collector next runs."""

    def __init__(self) -> None:
        self._itself = self


class ClassCache(Generic[T]):
    """A cache that never keeps a short-lived class alive.

    Weak keys would not do, since each value refers to its class. So the entries for such classes
    are left to the garbage collector, and are worked out again if they are needed after it has run.
    """

    def __init__(self) -> None:
        self._lasting: dict[Any, T] = {}
        self._passing: weakref.ref[_UntilCollected] | None = None

    def __getitem__(self, key: Any) -> T:
        try:
            return self._lasting[key]
        except KeyError:
            return self._passing_entries()[key]

    def put(self, key: Any, value: T, *classes: type) -> None:
        """Remember a value that refers to these classes."""
        is_lasting = all(map(lives_in_its_module, classes))
        entries = self._lasting if is_lasting else self._passing_entries()
        if len(entries) >= _MAX_ENTRIES:
            entries.clear()
        entries[key] = value

    def _passing_entries(self) -> dict[Any, T]:
        entries = None if self._passing is None else self._passing()
        if entries is None:
            entries = _UntilCollected()
            self._passing = weakref.ref(entries)
        return entries
