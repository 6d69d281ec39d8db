"""The entries in a docstring's section on parameters, in Google's and NumPy's styles."""

from __future__ import annotations

import re
from collections.abc import Collection

import msgspec

from .doc_text import fenced_lines, indent_of, margin_of

_NAME = r"[`*\\]*\w+[`*]*"
_NAMES = rf"{_NAME}(?:, *{_NAME})*"
_GOOGLE = rf"(?:[-*] +)?({_NAMES})\s*(?:\((.*?)\)\s*)?(?::(?!//)|--? )(.*)"
# `start Optional[str]: When.` Only a real parameter's name makes this an entry.
_BARE_TYPE = r"[\w.]+(?:(?:\[| *\|)[^:]*)?"
_GOOGLE_WITHOUT_PARENTHESES = rf"({_NAME}) +({_BARE_TYPE}) *:(?!//)(.*)"
_NUMPY = rf"({_NAMES})\s*(?::(.*))?"
_MAX_TYPE_LINES = 6


class Entry(msgspec.Struct):
    """What a section says of some parameters. With no `names`, it is other text in the section.

    Attributes:
        lines: The whole entry as it was written.
        first: The text that follows the names on their line.
        more: The lines below the first.
    """

    names: list[str]
    lines: list[str]
    type: str = ""
    first: str = ""
    more: list[str] = []

    def add(self, line: str) -> None:
        self.lines.append(line)
        self.more.append(line)


def google_entries(first: str, body: list[str], names: Collection[str]) -> list[Entry]:
    """The entries below a header such as `Args:`. `first` is the rest of the header's line."""
    entries = [Entry([], [])]
    if first.strip():
        entries.append(_google_entry([first], names) or Entry([], [first.strip()]))
    fenced = fenced_lines(body)
    margin = None
    at = 0
    while at < len(body):
        line = body[at]
        is_text = bool(line.strip()) and at not in fenced
        at_margin = is_text and (margin is None or indent_of(line) <= margin)
        entry = _google_entry(body[at : at + _MAX_TYPE_LINES], names) if at_margin else None
        if entry is not None:
            margin = indent_of(line)
            entries.append(entry)
            at += len(entry.lines)
            continue
        # A new paragraph at the margin is about the whole function.
        if at_margin and margin is not None and not body[at - 1].strip():
            entries.append(Entry([], []))
        entries[-1].add(line)
        at += 1
    return entries


def starts_google_entry(line: str, names: Collection[str]) -> bool:
    """Whether a line starts the entry of a real parameter."""
    entry = _google_entry([line], names)
    return entry is not None and any(name in names for name in entry.names[:1])


def _google_entry(lines: list[str], names: Collection[str]) -> Entry | None:
    """The entry that the first of these lines starts. A type in parentheses may take several."""
    text, count = lines[0].strip(), 1
    name, colon, rest = text.partition(": ")
    if colon and name in names:  # the usual form needs no regular expression
        return Entry([name], lines[:1], "", rest)
    if re.match(rf"(?:[-*] +)?{_NAME} ?\(", text):
        while count < len(lines) and not re.search(r"\)\s*(:|--? )", text):
            if text.count("(") <= text.count(")"):
                break
            text, count = f"{text} {lines[count].strip()}", count + 1
    match = re.fullmatch(_GOOGLE, text)
    is_standard_form = match is not None
    match = match or re.fullmatch(_GOOGLE_WITHOUT_PARENTHESES, text)
    if match is None and (alone := re.fullmatch(rf"({_NAME}) ?\((.*)\)()", text)):
        match = alone  # `limit (int)`, with its text below
    if match is None:
        return None
    found = re.findall(r"\w+", match[1])
    if found[0] in names or (is_standard_form and found[0].islower()):
        return Entry(found, lines[:count], match[2] or "", match[3])
    # Such as "Note: ...", which is about neither the entry above it nor a parameter.
    return Entry([], lines[:count]) if is_standard_form else None


def numpy_entries(body: list[str], names: Collection[str]) -> list[Entry]:
    """The entries below an underlined header."""
    margin = margin_of(body)
    entries = [Entry([], [])]
    for line in body:
        is_at_margin = bool(line.strip()) and indent_of(line) == margin
        if is_at_margin and (match := re.fullmatch(_NUMPY, line.strip())):
            found = re.findall(r"\w+", match[1])
            if found[0] not in names and not found[0].islower():
                found = []
            entries.append(Entry(found, [line], (match[2] or "").strip()))
            continue
        # Unindented text straight below the names is the entry's own. Later, it starts a paragraph.
        if is_at_margin and entries[-1].more:
            entries.append(Entry([], []))
        entries[-1].add(line)
    for entry in entries:
        # A sentence in the type's place, with nothing below it, is Google's `name: text`.
        if entry.type.endswith(".") and not any(map(str.strip, entry.more)):
            entry.first, entry.type = entry.type, ""
    return entries
