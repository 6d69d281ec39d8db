"""Descriptions from Google, NumPy and Sphinx docstrings."""

from __future__ import annotations

import inspect
import re
from collections.abc import Collection

import msgspec

_PARAMETERS = {
    *("args", "arguments", "params", "parameters", "other parameters"),
    *("keyword args", "keyword arguments", "kwargs", "attributes", "fields"),
}
_RETURNS = {"return", "returns", "yield", "yields"}
_REMOVED = _PARAMETERS | _RETURNS | {"raises"}
_KEPT = {"example", "examples", "note", "notes", "warning", "warnings", "see also", "todo"}

_NAME = r"[`*\\]*(\w+)[`*]*"
_GOOGLE_ENTRY = rf"(?:[-*] +)?{_NAME}((?:, *\w+)*)\s*(?:\(.*?\)\s*)?(?::(?!//)|--? )(.*)"
_NUMPY_ENTRY = r"([\w*`\\]+(?:, *[\w*`\\]+)*)\s*(?::(.*))?"
_TYPE_OVER_LINES = r"(?m)^\s*\w+ ?\([^()]*\n[^()]*\)(?=:)"
_SPHINX_FIELD = (
    r":(param|parameter|arg|argument|key|keyword|ivar|var|type|vartype|returns?|yields?|rtype"
    r"|raises?)\b((?:`[^`]*`|:\w+:(?=`)|[^:])*):(.*)"
)


class Docstring(msgspec.Struct):
    """A docstring, taken apart."""

    description: str = ""
    parameters: dict[str, str] = {}
    returns: str = ""


def parse_docstring(text: object, names: Collection[str]) -> Docstring:
    """Split off the sections on parameters, results and exceptions. Never raises.

    `names` are the real parameters; knowing them tells an entry from a line that holds a colon.
    """
    doc = Docstring()
    if not isinstance(text, str):
        return doc
    if ":" not in text and text.isprintable():  # one plain line, as most are
        return Docstring(text.strip())
    lines = inspect.cleandoc(text).splitlines()
    kept: list[str] = []
    at = 0
    while at < len(lines):
        title, colon, rest = lines[at].strip().partition(":")
        title = title.lower()
        if colon and not title and (field := re.fullmatch(_SPHINX_FIELD, lines[at].strip())):
            end = _end_of_field(lines, at)
            _read_field(doc, field, lines[at + 1 : end])
        elif title in _REMOVED and _is_underlined(lines, at):
            ends = (i for i in range(at + 2, len(lines)) if _ends_numpy_section(lines, at, i))
            end = next(ends, len(lines))
            _read_numpy(doc, title, lines[at + 2 : end])
        elif title in _REMOVED and colon and lines[at].lstrip()[0].isupper():
            end = _end_of_section(lines, at, names)
            _read_google(doc, title, rest, lines[at + 1 : end], names)
        else:
            kept.append(lines[at].rstrip())
            end = at + 1
        at = end
    # "Returns: the weather" may be all that there is.
    doc.description = "\n".join(kept).strip()
    if doc.returns and not doc.description:
        doc.description = f"Returns {doc.returns}"
    return doc


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _join(lines: list[str]) -> str:
    return " ".join(" ".join(lines).split())


def _is_underlined(lines: list[str], at: int) -> bool:
    return at + 1 < len(lines) and lines[at + 1].strip().startswith("---") and lines[at] != ""


def _ends_numpy_section(lines: list[str], start: int, at: int) -> bool:
    line = lines[at].strip()
    is_paragraph = (
        line and not lines[at - 1].strip() and _indent(lines[at]) <= _indent(lines[start])
    )
    return _is_underlined(lines, at) or bool(
        is_paragraph and " " in line and ":" not in line and line[0].isupper() and "[" not in line
    )


def _end_of_field(lines: list[str], start: int) -> int:
    for at in range(start + 1, len(lines)):
        line = lines[at].strip()
        outdented = line and _indent(lines[at]) <= _indent(lines[start])
        if outdented and (line.startswith(":") or not lines[at - 1].strip()):
            return at
    return len(lines)


def _read_field(doc: Docstring, field: re.Match[str], more: list[str]) -> None:
    kind, subject, text = field[1], field[2].split(), _join([field[3], *more])
    if kind in _RETURNS:
        doc.returns = text
    elif subject and not kind.endswith("type") and not kind.startswith("raise"):
        doc.parameters[subject[-1].lstrip("*\\")] = text


def _read_numpy(doc: Docstring, title: str, body: list[str]) -> None:
    margin = min((_indent(line) for line in body if line.strip()), default=0)
    if title in _RETURNS:
        doc.returns = _join([line for line in body if _indent(line) > margin] or body)
    if title not in _PARAMETERS:
        return
    entries: dict[str, list[str]] = {}
    inline: dict[str, str] = {}
    current: list[str] = []
    for line in body:
        if _indent(line) == margin and (entry := re.fullmatch(_NUMPY_ENTRY, line.strip())):
            current = []
            entries.update(dict.fromkeys(re.findall(r"\w+", entry[1]), current))
            # Google's `name: text`, unless text follows below.
            if f"{entry[1]}:" in line and line.rstrip().endswith("."):
                inline[entry[1]] = _join([entry[2]])
        else:
            current.append(line)
    doc.parameters.update(
        {name: _join(text) or inline.get(name, "") for name, text in entries.items()}
    )


def _end_of_section(lines: list[str], start: int, names: Collection[str]) -> int:
    # Entries can sit flush with their header: they do when it is the docstring's first line.
    margin, flush = _indent(lines[start]), None
    title, _, rest = lines[start].strip().partition(":")
    if rest and title.lower() not in _PARAMETERS:
        flush = False
    for at in range(start + 1, len(lines)):
        line = lines[at].strip()
        if line and flush is None:
            flush = _indent(lines[at]) <= margin
        if not line or _indent(lines[at]) > margin:
            continue
        entry = re.fullmatch(_GOOGLE_ENTRY, line)
        if flush and entry and entry[1] in names:
            continue
        is_header = line.partition(":")[0].lower() in _REMOVED | _KEPT
        # A sentence that began on the header's line runs on.
        runs_on = rest and line[0].islower() and lines[at - 1].strip()[-1:] not in ("", ".")
        if not (flush or runs_on) or is_header or not lines[at - 1].strip():
            return at
    return len(lines)


def _read_google(
    doc: Docstring, title: str, first: str, body: list[str], names: Collection[str]
) -> None:
    if title in _RETURNS:
        doc.returns = _join([first, *body])
    if title not in _PARAMETERS:
        return
    entries: dict[str, list[str]] = {}
    current: list[str] = []
    margin = None
    # A type in parentheses may run over several lines.
    text = re.sub(_TYPE_OVER_LINES, lambda match: match[0].replace("\n", " "), "\n".join(body))
    # An entry on the header's own line must not set the margin for those below it.
    far_indented = " " * 99 + first
    for line in filter(str.strip, [far_indented, *text.splitlines()]):
        entry = re.fullmatch(_GOOGLE_ENTRY, line.strip())
        at_margin = margin is None or _indent(line) <= margin
        # An unknown lower-case name is a former parameter; "Note: ..." continues an entry.
        if entry and at_margin and (entry[1] in names or entry[1].islower()):
            margin = _indent(line)
            current = [entry[3]]
            entries.update(dict.fromkeys(re.findall(r"\w+", entry[1] + entry[2]), current))
        else:
            current.append(line)
    doc.parameters.update({name: _join(text) for name, text in entries.items()})
