"""A JSON value cut into parts for a store, so that reading a page fetches only what it shows.

A value that is too large for one part is a `_Large`, which says where its parts are. The parts of a
string hold characters. The parts of an array or an object hold members, which may be large in turn.
A large object also has a hash index, so that a key is found with one fetch.

docs/toolsets.md gives this format. Later releases must be able to read it.
"""

from __future__ import annotations

import zlib
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import Literal

import msgspec

from .._core.json import MAX_DEPTH
from .outline import BRACKETS, JsonOutline, Kind, Member, Outline, member_text, quoted, slice_of

_BYTES_PER_LARGE = 100  # about what a `_Large` takes, without its `starts` and `text_ends`
_BYTES_PER_START = 16
_MAX_INDEXES_LISTED = 32
_NULL = msgspec.Raw(b"null")


class _Large(msgspec.Struct, omit_defaults=True):
    kind: Kind
    size: int
    total: int
    first_part: int
    starts: list[int]
    """For each of its parts, the position of the first character or member."""
    first_index: int = 0
    """For an object, the number of its first index part. It has one index part for each part."""
    text_ends: list[int] = []
    """For each of its parts, the offset in the value's JSON just past the part and its comma."""


class _Part(msgspec.Struct, omit_defaults=True):
    text: str = ""
    keys: list[str] = []
    values: list[msgspec.Raw] = []
    large: dict[int, _Large] = {}
    """The large members, by their index in `values`, which holds null for them."""
    positions: dict[str, int] = {}
    """In an index part, the position of each key in its object."""


class _Root(msgspec.Struct):
    version: Literal[1]
    value: msgspec.Raw = _NULL
    large: _Large | None = None


_encode = msgspec.json.Encoder().encode
_decode_part = msgspec.json.Decoder(_Part).decode
_decode_root = msgspec.json.Decoder(_Root).decode


def _index_of(key: str, count: int) -> int:
    return zlib.crc32(key.encode(errors="replace")) % count


def cut_into_parts(value: JsonOutline, part_size: int) -> tuple[bytes, list[bytes]]:
    """The root record, and the parts in the order of their numbers."""
    if len(value.raw) <= part_size:
        return _encode(_Root(1, value.raw)), []
    cutter = _Cutter(part_size)
    return _encode(_Root(1, large=cutter.cut(value, depth=0))), cutter.parts


class _Cutter:
    def __init__(self, part_size: int) -> None:
        self._part_size = part_size
        self.parts: list[bytes] = []

    def cut(self, value: JsonOutline, depth: int) -> _Large:
        if value.kind == "string":
            size = self._part_size
            starts = list(range(0, value.total, size))
            parts = [_Part(value.characters(at, at + size)) for at in starts]
        else:
            starts, parts = self._cut_members(value, depth)
        large = _Large(value.kind, value.size, value.total, len(self.parts), starts)
        large.text_ends = _text_ends(value.kind, parts)
        self.parts += map(_encode, parts)
        if value.kind == "object":
            large.first_index = len(self.parts)
            self.parts += _indexes(value.members[0], len(parts))
        return large

    def _cut_members(self, value: JsonOutline, depth: int) -> tuple[list[int], list[_Part]]:
        keys, values = value.members
        starts, parts = [], []
        start, used = 0, 0
        large: dict[int, _Large] = {}
        for stop, raw in enumerate(values, 1):
            size = len(raw)
            if size > self._part_size and depth < MAX_DEPTH:
                member = JsonOutline(raw)
                if member.kind != "scalar":
                    cut = large[stop - 1 - start] = self.cut(member, depth + 1)
                    size = _BYTES_PER_LARGE + _BYTES_PER_START * len(cut.starts)
            used += size + 1 + (len(keys[stop - 1]) if keys else 0)
            if used >= self._part_size or stop == len(values):
                part = _Part(keys=keys[start:stop], values=values[start:stop], large=large)
                for at in large:
                    part.values[at] = _NULL
                starts.append(start)
                parts.append(part)
                start, used, large = stop, 0, {}
        return starts, parts


def _text_ends(kind: Kind, parts: list[_Part]) -> list[int]:
    if kind == "string":
        lengths = [len(quoted(part.text)) - len('""') for part in parts]
        lengths[-1] += len('"')
    else:
        lengths = [_length_of_members(part) for part in parts]
    return list(accumulate(lengths, initial=len("[")))[1:]


def _length_of_members(part: _Part) -> int:
    """The length of the JSON of a part's members, with a comma after each."""
    # Without its "[", an encoded list has one character after each item, as a comma or a colon is.
    length = sum(len(_encode(items).decode()) - 1 for items in (part.keys, part.values) if items)
    # Count each large member in place of its null. One without parts is `[]` or `{}`.
    return length + sum((item.text_ends or [2])[-1] - len(_NULL) for item in part.large.values())


def _indexes(keys: list[str], count: int) -> list[bytes]:
    indexes: list[dict[str, int]] = [{} for _ in range(count)]
    for position, key in enumerate(keys):
        indexes[_index_of(key, count)][key] = position
    return [_encode(_Part(positions=positions)) for positions in indexes]


class PartsNeeded(Exception):
    """Tells the caller to fetch these parts, `add` them, and try again.

    This keeps the code that cuts pages the same for sync and async stores.
    """

    def __init__(self, numbers: list[int]) -> None:
        self.numbers = numbers


class FetchedParts:
    """The parts of one value that have been fetched so far."""

    def __init__(self, root: bytes) -> None:
        self._root = _decode_root(root)
        self._parts: dict[int, _Part] = {}

    def outline(self) -> Outline:
        """The value. Its methods, and those of its members, may raise `PartsNeeded`."""
        if self._root.large is None:
            return JsonOutline(self._root.value)
        return _LargeOutline(self._root.large, self)

    def add(self, number: int, data: bytes) -> None:
        self._parts[number] = _decode_part(data)

    def get(self, first: int, count: int = 1) -> list[_Part]:
        numbers = range(first, first + count)
        if missing := [number for number in numbers if number not in self._parts]:
            raise PartsNeeded(missing)
        return [self._parts[number] for number in numbers]


class _LargeOutline:
    """The `Outline` of a value that is in parts."""

    def __init__(self, large: _Large, parts: FetchedParts) -> None:
        self.kind, self.size, self.total = large.kind, large.size, large.total
        self._large = large
        self._parts = parts

    def as_json(self) -> str:
        if self.kind == "string":
            return quoted(self.characters(0, self.total))
        self._parts_between(0, self.total)  # ask for all the missing parts at once
        opening, closing = BRACKETS[self.kind]
        return opening + ",".join(self.members_as_json(0, self.size)) + closing

    @property
    def json_length(self) -> int:
        ends = self._large.text_ends
        return ends[-1] if ends else len(self.as_json())

    def json_slice(self, start: int, stop: int) -> str:
        ends = self._large.text_ends
        if not ends:
            return self.as_json()[start:stop]
        first, last = (bisect_right(ends, min(at, ends[-1] - 1)) for at in (start, stop - 1))
        parts = self._parts.get(self._large.first_part + first, last - first + 1)
        pieces = [piece for part in parts for piece in self._pieces_of(part)]
        opening, closing = BRACKETS.get(self.kind, ('"', '"'))
        if first == 0:
            pieces.insert(0, opening)
        if last == len(ends) - 1:
            if self.kind != "string":
                pieces.pop()  # the last comma
            pieces.append(closing)
        begins_at = ends[first - 1] if first else 0
        return slice_of(pieces, start - begins_at, stop - begins_at)

    def _pieces_of(self, part: _Part) -> Iterator[str | Outline]:
        if self.kind == "string":
            yield quoted(part.text)[1:-1]
        for at in range(len(part.values)):
            member = self._member_of(part, at)
            yield from (member.label, member.value, ",")

    def characters(self, start: int, stop: int) -> str:
        if start >= self.total:
            return ""
        begins_at, parts = self._parts_between(start, stop)
        return "".join(part.text for part in parts)[start - begins_at : stop - begins_at]

    def member(self, position: int) -> Member:
        begins_at, [part] = self._parts_between(position, position + 1)
        return self._member_of(part, position - begins_at)

    def position_of(self, key: str) -> int | None:
        if self.total == 0:
            return None
        [index] = self._parts.get(self._large.first_index + _index_of(key, len(self._large.starts)))
        return index.positions.get(key)

    def some_keys(self) -> list[str]:
        count = min(len(self._large.starts), _MAX_INDEXES_LISTED)
        indexes = self._parts.get(self._large.first_index, count)
        found = sorted((at, key) for index in indexes for key, at in index.positions.items())
        return [key for _, key in found]

    def members_as_json(self, start: int, longest: int) -> Iterator[str]:
        while start < self.total:
            begins_at, [part] = self._parts_between(start, start + 1)
            for at in range(start - begins_at, len(part.values)):
                if at not in part.large:
                    yield member_text(part.keys[at] if part.keys else None, part.values[at])
                elif part.large[at].size <= longest:
                    yield self._member_of(part, at).as_json()
                else:
                    return
            start = begins_at + len(part.values)

    def _member_of(self, part: _Part, at: int) -> Member:
        key = part.keys[at] if part.keys else None
        if at in part.large:
            return Member(key, _LargeOutline(part.large[at], self._parts))
        return Member(key, JsonOutline(part.values[at]))

    def _parts_between(self, start: int, stop: int) -> tuple[int, list[_Part]]:
        """The parts that hold these positions, and the position at which the first begins."""
        starts = self._large.starts
        if not starts:
            return 0, []
        first, last = (bisect_right(starts, at) - 1 for at in (start, max(start, stop - 1)))
        return starts[first], self._parts.get(self._large.first_part + first, last - first + 1)
