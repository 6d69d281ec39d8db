"""Mirrors: the Structs that msgspec decodes objects to, in place of the user's own classes.

A mirror refuses unknown keys, and runs no user code.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec


class Slot(NamedTuple):
    """One key of a mirror: its wire type and, if it is optional, the value for its absence."""

    wire: Any
    absent: object = msgspec.NODEFAULT


class Mirror:
    """A Struct class with attributes `f0`, `f1` and so on, so that no key enters generated code."""

    def __init__(self, slots: Mapping[str, Slot], array_like: bool = False) -> None:
        self.slots = slots
        self._names = {key: f"f{at}" for at, key in enumerate(slots)}
        self.cls = msgspec.defstruct(
            "Mirror",
            [(self._names[key], slot.wire, slot.absent) for key, slot in slots.items()],
            rename={name: key for key, name in self._names.items()},
            forbid_unknown_fields=True,
            array_like=array_like,
            kw_only=True,
            gc=False,
        )

    def access(self, value: str, key: str) -> str:
        """An expression for what a decoded mirror holds under a key."""
        return f"{value}.{self._names[key]}"
