"""The Struct that msgspec decodes an object to: it refuses unknown keys, and runs no user code."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import msgspec


class Mirror:
    """Made from each key's wire type and, unless the key must be there, the value for its absence.

    Its attributes have synthetic names, so that no key appears in generated code.
    """

    def __init__(self, slots: Mapping[str, tuple[Any, ...]], array_like: bool = False) -> None:
        self._slots = slots
        self._names = {key: f"f{at}" for at, key in enumerate(slots)}
        fields: list[Any] = [(self._names[key], *slot) for key, slot in slots.items()]
        self.cls = msgspec.defstruct(
            "Mirror",
            fields,
            rename={name: key for key, name in self._names.items()},
            forbid_unknown_fields=True,
            array_like=array_like,
            kw_only=True,
            gc=False,
        )

    def access(self, value: str, key: str) -> str:
        """An expression for what a decoded mirror holds under a key."""
        return f"{value}.{self._names[key]}"

    def absent(self, key: str) -> Any:
        return self._slots[key][-1]
