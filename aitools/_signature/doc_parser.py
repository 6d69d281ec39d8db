"""Taking apart a docstring in Google's, NumPy's or Sphinx's style.

Text about a parameter or the result moves there, and the rest stays in the description. Only what
a model has no use for is dropped: exceptions, and parameters that the function does not have.
"""

from __future__ import annotations

import inspect
import re
from collections.abc import Collection

from .doc_entries import Entry, google_entries, numpy_entries, starts_google_entry
from .doc_text import fenced_lines, indent_of, join_lines, margin_of

# In a function's docstring, these two may as well describe its result.
_FIELDS = {"attributes", "fields"}
_PARAMETERS = _FIELDS | {
    *("args", "arguments", "params", "parameters", "other parameters"),
    *("keyword args", "keyword arguments", "kwargs"),
}
_RETURNS = {"return", "returns", "yield", "yields"}
_PARSED_SECTIONS = _PARAMETERS | _RETURNS | {"raises"}
_PROSE_SECTIONS = {
    "example",
    "examples",
    "note",
    "notes",
    "warning",
    "warnings",
    "see also",
    "todo",
}

_SPHINX_FIELD = (
    r":(param|parameter|arg|argument|key|keyword|ivar|var|type|vartype|returns?|yields?|rtype"
    r"|raises?)\b((?:[^:]+|:\w+:(?=`))*+):(.*)"
)
_STARTS_AN_EXAMPLE = r"(?i)(examples?|usage):|.*::|\.\. code(-block)?::.*"


class Parser:
    """Each `_read` method takes the index of a line, and gives that of the next one to read."""

    def __init__(
        self, text: str, names: Collection[str], takes_other_keys: bool, keep_returns: bool
    ) -> None:
        self._lines = inspect.cleandoc(text).splitlines()
        self._fenced = fenced_lines(self._lines)
        self._names = set(names)
        self._takes_other_keys = takes_other_keys
        self._keep_returns = keep_returns
        self._parameters: dict[str, str] = {}
        self._types: dict[str, str] = {}
        self._returns = ""
        self._description_lines: list[str] = []

    def parse(self) -> tuple[str, dict[str, str], str, dict[str, str]]:
        """The description, parameters, result and types, in the order of `Docstring`'s fields."""
        at = 0
        while at < len(self._lines):
            at = self._read(at)
        description = "\n".join(map(str.rstrip, self._description_lines)).strip()
        if "\n\n\n" in description:  # where a section was
            description = re.sub(r"\n{3,}", "\n\n", description)
        if self._returns and not description:  # "Returns: the weather" may be all that there is
            description = f"Returns {self._returns}"
        return description, self._parameters, self._returns, self._types

    def _read(self, at: int) -> int:
        line = self._lines[at].strip()
        title, colon, _ = line.partition(":")
        title = title.lower()
        end = at + 1
        if at not in self._fenced:
            if colon and not title and (field := re.fullmatch(_SPHINX_FIELD, line)):
                return self._read_sphinx_field(at, field)
            if title in _PARSED_SECTIONS and self._is_underlined(at):
                return self._read_numpy_section(at, title)
            if title in _PARSED_SECTIONS and colon and line[0].isupper():
                return self._read_google_section(at, title)
            if colon and re.fullmatch(_STARTS_AN_EXAMPLE, line):
                end = self._end_of_block(at)
        self._description_lines += self._lines[at:end]
        return end

    def _read_sphinx_field(self, at: int, field: re.Match[str]) -> int:
        end = self._end_of_field(at)
        kind, subject, more = field[1], field[2].split(), self._lines[at + 1 : end]
        if kind in _RETURNS:
            text = join_lines(" ".join([*subject, field[3].strip()]), more)
            self._add_returns(text, [f"Returns: {text}", ""] if text else [])
        elif kind == "rtype" or kind.startswith("raise"):
            pass
        elif not subject:  # `:param: name text`, which Sphinx does not read either
            self._description_lines += self._lines[at:end]
        else:
            entry = Entry([subject[-1].lstrip("*\\")], self._lines[at:end])
            if kind in ("type", "vartype"):
                entry.type = join_lines(field[3], more)
            else:
                entry.type, entry.first, entry.more = " ".join(subject[:-1]), field[3], more
            self._add_entries([], [entry], keeps_others=self._takes_other_keys)
        return end

    def _read_numpy_section(self, at: int, title: str) -> int:
        end = self._end_of_numpy_section(at)
        body = self._lines[at + 2 : end]
        if title in _PARAMETERS:
            entries = numpy_entries(body, self._names)
            self._add_section(title, self._lines[at : at + 2], entries, self._lines[at:end])
        elif title in _RETURNS:
            self._add_returns(_numpy_returns(body), self._lines[at:end])
        return end

    def _read_google_section(self, at: int, title: str) -> int:
        end = self._end_of_google_section(at)
        header, _, first = self._lines[at].partition(":")
        body = self._lines[at + 1 : end]
        if title in _PARAMETERS:
            entries = google_entries(first, body, self._names)
            self._add_section(title, [f"{header}:"], entries, self._lines[at:end])
        elif title in _RETURNS:
            self._add_returns(join_lines(first, body), self._lines[at:end])
        return end

    def _add_returns(self, text: str, lines: list[str]) -> None:
        self._returns = f"{self._returns}\n{text}".strip()
        if self._keep_returns:
            self._description_lines += lines

    def _add_section(
        self, title: str, header: list[str], entries: list[Entry], lines: list[str]
    ) -> None:
        named = [name for entry in entries for name in entry.names]
        if title in _FIELDS:
            named = [name for name in named if name in self._names]
        if named:
            self._add_entries(header, entries, self._takes_other_keys or title in _FIELDS)
        elif not re.fullmatch(r"(?is)[\w ]+\W+(none\W*)?", "\n".join(lines)):
            self._description_lines += lines  # a paragraph that merely starts like a section

    def _add_entries(self, header: list[str], entries: list[Entry], keeps_others: bool) -> None:
        """Record each entry for its parameters. Text about anything else stays in the description.

        `keeps_others` says whether that includes entries for names that are not parameters.
        """
        kept: list[str] = []
        for entry in entries:
            text = join_lines(entry.first, entry.more)
            for name in entry.names:  # an unknown name may be a parameter's alias
                earlier = self._parameters.get(name)
                if text and text != earlier:
                    self._parameters[name] = f"{earlier}\n{text}" if earlier else text
                if entry.type:
                    self._types[name] = entry.type
            if not entry.names:
                kept += entry.lines
            elif not self._names.issuperset(entry.names):
                is_about_kwargs = re.search(rf"\*\\?\*{entry.names[-1]}\b(?!\*)", entry.lines[0])
                if keeps_others or is_about_kwargs:
                    kept += entry.lines
        if "".join(kept).strip():
            self._description_lines += [*header, *kept]

    def _is_underlined(self, at: int) -> bool:
        below = self._lines[at + 1 : at + 2]
        return bool(below and below[0].strip().startswith("---") and self._lines[at])

    def _is_outside(self, at: int, start: int) -> bool:
        """Whether a line has text, and is indented no further than the one at `start`."""
        line = self._lines[at]
        if not line.strip() or at in self._fenced:
            return False
        return indent_of(line) <= indent_of(self._lines[start])

    def _starts_paragraph(self, at: int) -> bool:
        return not self._lines[at - 1].strip()

    def _end_of_block(self, start: int) -> int:
        below = range(start + 1, len(self._lines))
        return next((at for at in below if self._is_outside(at, start)), len(self._lines))

    def _end_of_field(self, start: int) -> int:
        for at in range(start + 1, len(self._lines)):
            line = self._lines[at].strip()
            if (
                line.startswith(":")
                and at not in self._fenced
                and re.fullmatch(_SPHINX_FIELD, line)
            ):
                return at
            if not self._is_outside(at, start):
                continue
            is_new = re.match(r":\w[^:`]*:(?!`)|```", line) or _is_header(line)
            if is_new or self._starts_paragraph(at):
                return at
        return len(self._lines)

    def _end_of_numpy_section(self, start: int) -> int:
        for at in range(start + 2, len(self._lines)):
            line = self._lines[at].strip()
            if not self._is_outside(at, start):
                continue
            is_prose = " " in line and ":" not in line and "[" not in line and line[0].isupper()
            below = "".join(self._lines[at + 1 : at + 2])
            has_text_below = bool(below.strip()) and not self._is_outside(at + 1, start)
            is_paragraph = self._starts_paragraph(at) and is_prose and not has_text_below
            if self._is_underlined(at) or is_paragraph or line.startswith((".. ", ">>>", "```")):
                return at
        return len(self._lines)

    def _end_of_google_section(self, start: int) -> int:
        lines = self._lines
        title, _, rest = lines[start].strip().partition(":")
        # Entries may be level with their header, as they are when it is the docstring's first line.
        # None means that no line has shown yet whether they are.
        is_unindented = False if rest and title.lower() not in _PARAMETERS else None
        for at in range(start + 1, len(lines)):
            line, is_outside = lines[at].strip(), self._is_outside(at, start)
            if line and is_unindented is None:
                is_unindented = is_outside
            if not is_outside or (is_unindented and starts_google_entry(line, self._names)):
                continue
            # A sentence that began on the header's line runs on.
            runs_on = rest and line[0].islower() and lines[at - 1].strip()[-1:] not in ("", ".")
            if not (is_unindented or runs_on) or _is_header(line) or self._starts_paragraph(at):
                return at
        return len(lines)


def _is_header(line: str) -> bool:
    title, colon, _ = line.partition(":")
    return bool(colon) and title.lower() in _PARSED_SECTIONS | _PROSE_SECTIONS


def _numpy_returns(body: list[str]) -> str:
    """The text of a section on results. One result's type is left to the schema."""
    results = _by_margin(body)
    if len(results) == 1 and any(map(str.strip, results[0][1:])):
        return join_lines("", results[0][1:])
    texts = [filter(None, (lines[0].strip(), join_lines("", lines[1:]))) for lines in results]
    return "\n".join(": ".join(parts) for parts in texts)


def _by_margin(body: list[str]) -> list[list[str]]:
    """Split lines into groups, starting a new group at each of the least indented lines."""
    margin = margin_of(body)
    groups: list[list[str]] = []
    for line in body:
        if line.strip() and (not groups or indent_of(line) == margin):
            groups.append([])
        if groups:
            groups[-1].append(line)
    return groups
