"""The lines of a docstring: their indentation, their code blocks, and joining them up."""

from __future__ import annotations

import re

_STARTS_A_LINE = r"([-*+•]|\d+[.)]|>>>|\.\.\.?)\s|[|+=-]{3}|\|"  # a list, a doctest or a table


def indent_of(line: str) -> int:
    return len(line) - len(line.lstrip())


def margin_of(lines: list[str]) -> int:
    """The least indentation of any line that has text."""
    return min([indent_of(line) for line in lines if line.strip()], default=0)


def fenced_lines(lines: list[str]) -> set[int]:
    """The indexes of the lines in Markdown code blocks, from below the opening fence."""
    fenced: set[int] = set()
    all_text = "\n".join(lines)
    if "```" not in all_text and "~~~" not in all_text:
        return fenced
    start, fence = None, ""
    for at, line in enumerate(lines):
        text = line.strip()
        if start is not None and text.startswith(fence) and not text.strip(fence[0]):
            fenced.update(range(start + 1, at + 1))
            start = None
        # A row of tildes under a title is reST's underline.
        elif start is None and (opening := re.fullmatch(r"(`{3,}|~{3}(?!~))[^`]*", text)):
            start, fence = at, opening[1]
    return fenced


def join_lines(first: str, more: list[str]) -> str:
    """An entry's text. Wrapped lines are joined; paragraphs, lists and code keep their lines."""
    if not "".join(more).strip():
        return first.strip()
    margin = margin_of(more)
    lines = [line[margin:] for line in more]
    fenced = fenced_lines(lines)
    parts = [first.strip()]
    in_doctest = False
    for at, line in enumerate(lines):
        text = line.strip()
        in_doctest = text.startswith(">>>") or (in_doctest and bool(text))
        follows_a_break = at > 0 and (at - 1 in fenced or not lines[at - 1].strip())
        is_code = at in fenced or at + 1 in fenced or in_doctest
        if is_code or follows_a_break or not text or re.match(_STARTS_A_LINE, text):
            parts.append("\n" + line.rstrip())
        else:
            parts.append(" " + text)
    return "".join(parts).strip()
