"""An outline: JSON text that is split into its members only as deep as somebody reads.

Numbers are never parsed, so no digit can change.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple, Protocol, TypeAlias

import msgspec

from .._core.content import well_formed
from .._core.lazy import cached_property

Kind: TypeAlias = Literal["array", "object", "string", "scalar"]

BRACKETS = {"array": ("[", "]"), "object": ("{", "}")}

_KINDS: dict[int, Kind] = {ord("["): "array", ord("{"): "object", ord('"'): "string"}
_MAX_BYTES_PER_CHAR = 4

_encode = msgspec.json.Encoder().encode
_decode_array = msgspec.json.Decoder(list[msgspec.Raw]).decode
_decode_object = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def quoted(text: str) -> str:
    return _encode(text).decode()


def member_text(key: str | None, value: msgspec.Raw) -> str:
    text = str(value, "utf-8")
    return text if key is None else f"{quoted(key)}:{text}"


class Member(NamedTuple):
    """An item of an array, whose key is None, or a key of an object with its value."""

    key: str | None
    value: Outline

    @property
    def label(self) -> str:
        """What is written before the value."""
        return "" if self.key is None else quoted(self.key) + ":"

    @property
    def size(self) -> int:
        return len(self.label) + self.value.size

    def as_json(self) -> str:
        return self.label + self.value.as_json()


class Outline(Protocol):
    """One JSON value, in memory or in a store."""

    @property
    def kind(self) -> Kind: ...

    @property
    def size(self) -> int:
        """The characters of its JSON."""

    @property
    def total(self) -> int:
        """How many items, keys or characters it has."""

    def as_json(self) -> str: ...

    @property
    def json_length(self) -> int:
        """The length of `as_json()`. It is less than `size` if storing dropped white space."""

    def json_slice(self, start: int, stop: int) -> str:
        """A slice of `as_json()`."""

    def characters(self, start: int, stop: int) -> str:
        """A slice of a string."""

    def member(self, position: int) -> Member: ...

    def position_of(self, key: str) -> int | None: ...

    def some_keys(self) -> list[str]:
        """An object's keys in order: all of them, unless that would be too much to fetch."""

    def members_as_json(self, start: int, longest: int) -> Iterator[str]:
        """The members from `start` on. It may stop at a member longer than `longest`."""


class JsonOutline:
    """The `Outline` of valid JSON in memory, without white space round it."""

    def __init__(self, raw: msgspec.Raw) -> None:
        self.raw = raw
        self.kind = _KINDS.get(memoryview(raw)[0], "scalar")

    @cached_property
    def size(self) -> int:
        return len(self.as_json())

    @property
    def total(self) -> int:
        return len(self._string if self.kind == "string" else self.members[1])

    @cached_property
    def _string(self) -> str:
        return msgspec.json.decode(self.raw, type=str)

    @cached_property
    def members(self) -> tuple[list[str], list[msgspec.Raw]]:
        """The keys, if there are any, and the values, which share this value's bytes."""
        if self.kind == "array":
            return [], _decode_array(self.raw)
        entries = _decode_object(self.raw)
        return list(entries), list(entries.values())

    def as_json(self) -> str:
        return str(self.raw, "utf-8")

    @property
    def json_length(self) -> int:
        return self.size

    def json_slice(self, start: int, stop: int) -> str:
        return self.as_json()[start:stop]

    def characters(self, start: int, stop: int) -> str:
        return self._string[start:stop]

    def member(self, position: int) -> Member:
        keys, values = self.members
        return Member(keys[position] if keys else None, JsonOutline(values[position]))

    def position_of(self, key: str) -> int | None:
        keys = self.members[0]
        return keys.index(key) if key in keys else None

    def some_keys(self) -> list[str]:
        return self.members[0]

    def members_as_json(self, start: int, longest: int) -> Iterator[str]:
        keys, values = self.members
        most_bytes = longest * _MAX_BYTES_PER_CHAR
        for position in range(start, len(values)):
            if len(values[position]) > most_bytes:
                return
            yield member_text(keys[position] if keys else None, values[position])


class MemberText(JsonOutline):
    """A member's JSON text, seen as a string. It lets a page show a member that fits on none."""

    def __init__(self, member: Member) -> None:
        self.kind = "string"
        self._member = member

    @cached_property
    def raw(self) -> msgspec.Raw:  # type: ignore[override]
        return msgspec.Raw(_encode(self._member.as_json()))

    @cached_property
    def total(self) -> int:
        return len(self._member.label) + self._member.value.json_length

    def characters(self, start: int, stop: int) -> str:
        return slice_of([self._member.label, self._member.value], start, stop)


def slice_of(pieces: Iterable[str | Outline], start: int, stop: int) -> str:
    """A slice of the joined pieces, where an outline stands for its JSON."""
    texts = []
    for piece in pieces:
        if stop <= 0:
            break
        length = len(piece) if isinstance(piece, str) else piece.json_length
        if start < length:
            at = max(start, 0)
            texts.append(piece[at:stop] if isinstance(piece, str) else piece.json_slice(at, stop))
        start, stop = start - length, stop - length
    return "".join(texts)


def outline_of_text(text: str) -> JsonOutline:
    """Any text, as one string."""
    return JsonOutline(msgspec.Raw(_encode(well_formed(text))))


def outline_of_json(text: str) -> JsonOutline:
    """The outline of JSON text. Invalid JSON, or a number, boolean or null, is taken as text."""
    try:
        outline = JsonOutline(msgspec.json.decode(well_formed(text).encode(), type=msgspec.Raw))
    except (ValueError, RecursionError):  # middleware may have written it
        return outline_of_text(text)
    return outline_of_text(text) if outline.kind == "scalar" else outline
