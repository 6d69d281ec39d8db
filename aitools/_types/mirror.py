"""The Struct that msgspec decodes an object to: it refuses unknown keys, and runs no user code."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec


class Slot(NamedTuple):
    """The wire type of one key and, unless the key must be there, what stands for its absence."""

    wire: Any
    absent: object = msgspec.NODEFAULT


class Mirror:
    """A Struct class whose attributes have synthetic names, so that no key is ever compiled."""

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
