"""Making a page: as much of a JSON value as fits in a budget, and a list of what was left out.

A string is cut where the room ends. An array or an object is cut in one of two ways:

- If it has few members, all of them appear, and the largest are themselves cut to share the room.
  So small members survive beside a large one.
- Otherwise it is taken for a list of rows, which appear in order until the room ends.

The guarantees: a page is valid JSON, is never longer than its budget, and says what it left out.
Reading on from an entry of `omitted` always gets further. A member that can fit on no page, such
as one with a huge key, is skipped and offered as text.
"""

from __future__ import annotations

from typing import NamedTuple

import msgspec

from .._core.json import MAX_DEPTH
from .outline import BRACKETS, Member, MemberText, Outline, quoted

SMALLEST_PAGE = 100
"""The fewest characters in which a first page without a handle is sure to fit."""

MEMBER_AS_TEXT = "~#"
"""The path step `~#3` gives the JSON text of member 3. It is not valid in a JSON Pointer."""

_MAX_MEMBERS_TO_SHARE = 64  # a larger array or object is a list of rows, and is read in order
_MIN_CHARS_PER_MEMBER = 20
_MAX_ITEMS_CUT = 10
_MAX_SMALL_MEMBERS_CUT = 3


class _Piece(NamedTuple):
    """The JSON of a value that may stop early, and the JSON of its entries in `omitted`."""

    text: str
    omitted: tuple[str, ...] = ()

    @property
    def size(self) -> int:
        return len(self.text) + sum(len(entry) + 1 for entry in self.omitted)


def first_page(value: Outline, budget: int, *, handle: str | None, hint: str) -> str:
    """The first page of an array, an object or a string. It has the hint if there is room."""
    head = "" if handle is None else _key("handle", handle)
    if 4 * len(hint) <= budget:
        head += _key("hint", hint)
    piece = _PageMaker(budget, handle).cut(value, "", 0, _room_after(head, budget))
    assert piece is not None
    return _page(head, piece)


def later_page(value: Outline, path: str, offset: int, budget: int, handle: str) -> str | None:
    """The page of the value at `path` that starts at `offset`; None if the path leaves no room."""
    maker, head = _PageMaker(budget, handle), _key("handle", handle)
    if value.kind == "scalar":
        page = _page(head, _Piece(value.as_json()))
        return page if len(page) <= budget else None
    if not maker.can_be_read(value, path, is_last_step=True):
        return None
    start = offset if offset >= 0 else max(value.total + offset, 0)
    head += _key("starts_at", start)
    piece = maker.cut(value, path, start, _room_after(head, budget))
    if piece is None or (piece.omitted and piece.text in ("[]", "{}")):
        head += _key("skipped", start)
        piece = _skipping(value, path, start, _room_after(head, budget))
    return _page(head, piece)


def _key(name: str, value: str | int) -> str:
    return f'"{name}":{msgspec.json.encode(value).decode()},'


def _room_after(head: str, budget: int) -> int:
    return budget - len(_page(head, _Piece("")))


def _page(head: str, piece: _Piece) -> str:
    return f'{{{head}"value":{piece.text},"omitted":[{",".join(piece.omitted)}]}}'


def _entry(path: str, offset: int, total: int) -> str:
    return f'{{"path":{quoted(path)},"offset":{offset},"total":{total}}}'


def _room_for_entry(value: Outline, path: str) -> int:
    return len(_entry(path, value.total, value.total)) + 1


def _path_of(member: Member, position: int, parent: str) -> str:
    if member.key is None:
        return f"{parent}/{position}"
    return path_of_key(member.key, parent)


def path_of_key(key: str, parent: str) -> str:
    return f"{parent}/{key.replace('~', '~0').replace('/', '~1')}"


class _PageMaker:
    """Cuts values to size. Each member is counted with the comma or the bracket after it.

    Args:
        handle: The handle of the stored result; None if no later page can be read.
    """

    def __init__(self, budget: int, handle: str | None) -> None:
        self._handle = handle
        self._most_room = _room_after(_key("handle", handle or ""), budget)

    def can_be_read(self, value: Outline, path: str, *, is_last_step: bool = False) -> bool:
        """Whether a later page at this path is sure to have room for some of the value."""
        if value.kind == "scalar" or (path.count("/") > MAX_DEPTH and not is_last_step):
            return False
        if self._handle is None:
            return True
        if is_last_step and value.kind == "string":
            most, keys = value.total, _key("starts_at", value.total) + quoted("\0")
        else:
            most = 10 * value.size  # no count has more digits, even in a member's JSON text
            keys = _key("starts_at", most) + _key("skipped", most)
        return len(keys) + len('"\\u0000"') + len(_entry(path, most, most)) <= self._most_room

    def cut(self, value: Outline, path: str, start: int, room: int) -> _Piece | None:
        """What fits of a value from `start` on; None if not even its `omitted` entry fits."""
        if value.kind == "string":
            return _cut_string(value, path, start, room)
        uncut = _uncut_members(value, start, room - 1)
        if start + len(uncut) == value.total:
            return _joined(value, path, value.total, [_Piece(",".join(uncut))])
        # This is the only place that gives up. It comes before any recursion, so no work is wasted.
        if room < len("[]") + _room_for_entry(value, path):
            return None
        if start == 0 and (shared := self._share_room(value, path, room - 1)):
            return _joined(value, path, value.total, shared)
        return self._cut_in_order(value, path, start, room - 1, uncut)

    def _cut_member(self, member: Member, path: str, room: int) -> _Piece | None:
        if member.size <= room:
            return _Piece(member.as_json())
        if not self.can_be_read(member.value, path) or room < len(member.label) + len("[]"):
            return None
        piece = self.cut(member.value, path, 0, room - len(member.label))
        return piece and _Piece(member.label + piece.text, piece.omitted)

    def _cut_in_order(
        self, value: Outline, path: str, start: int, room: int, uncut: list[str]
    ) -> _Piece:
        """Members in order. The next is cut only if over half of the room would be left empty."""
        entry_room = _room_for_entry(value, path)
        used = sum(map(len, uncut)) + len(uncut)
        while uncut and used > room - entry_room:
            used -= len(uncut.pop()) + 1
        pieces, stop = [_Piece(",".join(uncut))], start + len(uncut)
        left = room - used - 1
        if left - entry_room > used or not uncut:
            member = value.member(stop)
            # Small members survive beside the large one, if that leaves room for it.
            for after in (_uncut_members(value, stop + 1, left // 2), []):
                later = _Piece(",".join(after))
                end = stop + 1 + len(after)
                share = left - (later.size + 1 if after else 0)
                if end < value.total:
                    share -= entry_room
                if piece := self._cut_member(member, _path_of(member, stop, path), share):
                    return _joined(value, path, end, [*pieces, piece, later])
        return _joined(value, path, stop, pieces)

    def _share_room(self, value: Outline, path: str, room: int) -> list[_Piece] | None:
        """Every member of a small array or object, with the largest cut to share the room.

        Returns None if that is impossible, or would cut too many.
        """
        if value.total > min(_MAX_MEMBERS_TO_SHARE, room // _MIN_CHARS_PER_MEMBER):
            return None
        members = [value.member(position) for position in range(value.total)]
        paths = [_path_of(member, at, path) for at, member in enumerate(members)]
        sizes = [member.size for member in members]
        spare = room - sum(sizes) - len(members)
        # An array's item that would fit on a later page is never cut to make room for others. A few
        # such members of an object may be.
        small_cuts_left = _MAX_SMALL_MEMBERS_CUT if value.kind == "object" else 0
        cut: list[int] = []
        for at in sorted(range(len(members)), key=sizes.__getitem__, reverse=True):
            if sizes[at] <= self._most_room:
                if spare >= 0 or small_cuts_left == 0:
                    break
                small_cuts_left -= 1
            if self.can_be_read(members[at].value, paths[at]):
                entry_room = _room_for_entry(members[at].value, paths[at])
                empty = len(members[at].label + "[]") + entry_room
                spare += sizes[at] - empty
                sizes[at] = empty
                cut.append(at)
        if spare < 0 or (value.kind == "array" and len(cut) > _MAX_ITEMS_CUT):
            return None
        pieces: dict[int, _Piece] = {}
        while cut:  # the smallest first, so that the others get what it does not need
            at = cut.pop()
            piece = self._cut_member(members[at], paths[at], sizes[at] + spare // (len(cut) + 1))
            assert piece is not None
            spare -= piece.size - sizes[at]
            pieces[at] = piece
        return [pieces.get(at) or _Piece(member.as_json()) for at, member in enumerate(members)]


def _uncut_members(value: Outline, start: int, room: int) -> list[str]:
    texts = []
    for text in value.members_as_json(start, room):
        room -= len(text) + 1
        if room < 0:
            break
        texts.append(text)
    return texts


def _joined(value: Outline, path: str, stop: int, pieces: list[_Piece]) -> _Piece:
    """An array or an object of these pieces, which end just before the member `stop`."""
    opening, closing = BRACKETS[value.kind]
    omitted = [entry for piece in pieces for entry in piece.omitted]
    if stop < value.total:
        omitted.append(_entry(path, stop, value.total))
    text = ",".join(piece.text for piece in pieces if piece.text)
    return _Piece(opening + text + closing, tuple(omitted))


def _skipping(value: Outline, path: str, start: int, room: int) -> _Piece:
    """Skip a member whose key, number or path fits on no page, and point to its JSON text."""
    room -= len("[]") + _room_for_entry(value, path)
    length = MemberText(value.member(start)).total
    pointer = _Piece("", (_entry(f"{path}/{MEMBER_AS_TEXT}{start}", 0, length),))
    if pointer.size > room:
        pointer = _Piece("")
    after = _uncut_members(value, start + 1, room - pointer.size)
    return _joined(value, path, start + 1 + len(after), [pointer, _Piece(",".join(after))])


def _cut_string(value: Outline, path: str, start: int, room: int) -> _Piece | None:
    text = value.characters(start, start + room)
    if start + len(text) == value.total and len(uncut := quoted(text)) <= room:
        return _Piece(uncut)
    room -= _room_for_entry(value, path)
    if room < len('""'):
        return None
    text = _start_that_fits(text, room)
    if line_end := text.rfind("\n", len(text) * 9 // 10) + 1:
        text = text[:line_end]
    return _Piece(quoted(text), (_entry(path, start + len(text), value.total),))


def _start_that_fits(text: str, room: int) -> str:
    """The longest start of a text whose JSON has no more than `room` characters."""
    written = quoted(text)[:-1][: max(room - 1, 1)]
    while True:
        try:
            return msgspec.json.decode(written + '"', type=str)
        except msgspec.DecodeError:  # it ends in part of an escape
            written = written[:-1]
