"""What can be wrong with an argument, and how that is put to a model."""

import json
from bisect import bisect
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Literal

import msgspec

MAX_FAULTS = 50
_MAX_MESSAGE_CHARS = 3500
_MAX_LIST_CHARS = 800
_MAX_QUOTE_CHARS = 60
_MAX_COMPARED = 200
_NEIGHBOURS = 20
_PREFIXES = {"invalid": "", "missing": "missing", "unknown": "unknown key"}


class Fault(msgspec.Struct, frozen=True):
    """One thing that is wrong with a call's arguments. `str(fault)` is what the model reads.

    Attributes:
        kind: A value that is `"invalid"` or `"missing"`, or a key that is `"unknown"`.
        path: The keys and indexes that lead to it; empty for the arguments as a whole.
        expected: What would fit, in words.
        detail: What was found, or what a validator said.
        allowed: The allowed values, or for an unknown key the valid keys.
        sent: The word that is not among them.
        nearest: The allowed value or valid key that is most like it.
    """

    kind: Literal["invalid", "missing", "unknown"]
    path: tuple[str | int, ...] = ()
    expected: str = ""
    detail: str = ""
    allowed: tuple[Any, ...] = ()
    sent: str | None = None
    nearest: str | None = None

    def under(self, step: str | int) -> "Fault":
        """The same fault, seen from the container that holds it at `step`."""
        path = (step, *self.path)
        return Fault(self.kind, path, self.expected, self.detail, self.allowed, self.sent)

    def __str__(self) -> str:
        parts = [_PREFIXES[self.kind]]
        if self.expected:
            parts.append(f"expected {self.expected}")
        if self.detail:
            parts.append(self.detail)
        if self.nearest is not None:
            parts.append(f"did you mean {quote(self.nearest)}?")
        text = ", ".join(filter(None, parts))
        return f"{_spell_path(self.path)}: {text}" if self.path else text


def with_hints(faults: Sequence[Fault]) -> list[Fault]:
    """Fill in `nearest`, which is too slow to do for each fault that a union throws away."""

    def hinted(fault: Fault) -> Fault:
        if fault.sent is None:
            return fault
        close = nearest(fault.sent, [item for item in fault.allowed if isinstance(item, str)])
        if not close and fault.kind == "unknown":
            # Perhaps another word for a key that is missing beside it.
            beside = [f for f in faults if f.kind == "missing" and f.path[:-1] == fault.path[:-1]]
            if not any(quote(fault.sent) in f.expected for f in beside):  # it belongs inside
                close = nearest(fault.sent, [str(f.path[-1]) for f in beside], cutoff=0)
        return msgspec.structs.replace(fault, nearest=close[0]) if close else fault

    return [hinted(fault) for fault in faults]


def explain(faults: Sequence[Fault]) -> str:
    """One message for all the faults, of bounded length."""
    lines = ["Invalid arguments; the tool did not run."]
    room = _MAX_MESSAGE_CHARS
    listed: set[tuple[Any, ...]] = set()
    for count, fault in enumerate(faults):
        line = f"- {fault}"
        if fault.kind == "unknown" and fault.allowed not in listed:
            listed.add(fault.allowed)
            line += f" (valid keys: {listing(fault.allowed) or 'none'})"
        room -= len(line)
        if room < 0 and count:
            lines.append(f"- and {len(faults) - count} more")
            break
        lines.append(line)
    return "\n".join(lines)


def found(value: object) -> str:
    """Say what was sent, without echoing much of it and without a Python class name."""
    if isinstance(value, str | int | float | None):
        return f"got {quote(value)}"
    if isinstance(value, list | tuple):
        return f"got an array of {len(value)}"
    return "got an object" if isinstance(value, Mapping) else "got something else"


def quote(value: Any) -> str:
    """A JSON value as short JSON text."""
    if isinstance(value, int) and value.bit_length() > 200:
        return "a very large number"
    if isinstance(value, str):
        value = value[:99]
    return clip(_dump(value))


def clip(text: str, limit: int = _MAX_QUOTE_CHARS) -> str:
    """Shorten text, and escape the lone surrogates that no provider would accept."""
    if len(text) > limit:
        text = text[:limit] + "..."
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def listing(values: Collection[Any]) -> str:
    """As many of the values as fit in a line."""
    shown: list[str] = []
    room = _MAX_LIST_CHARS
    for value in values:
        if room < 0:
            return f"{', '.join(shown)} and {len(values) - len(shown)} more"
        shown.append(quote(value))
        room -= len(shown[-1]) + 2
    return ", ".join(shown)


def spelling(key: str) -> str:
    """What is left of a key without its case and its separators."""
    return key.replace("_", "").replace("-", "").replace(" ", "").casefold()


def nearest(word: str, options: Iterable[str], count: int = 1, cutoff: float = 0.6) -> list[str]:
    """The options that are spelt most like `word`."""
    from difflib import get_close_matches

    folded = {option.casefold(): option for option in options}
    word = word[:99].casefold()
    candidates = _neighbours(word, folded) if len(folded) > _MAX_COMPARED else folded
    return [folded[match] for match in get_close_matches(word, candidates, count, cutoff)]


def _neighbours(word: str, options: Collection[str]) -> list[str]:
    """The options that start or end most like a word. difflib is too slow for thousands."""
    by_start = sorted(options)
    by_end = sorted(option[::-1] for option in options)
    near = _around(word, by_start) + [option[::-1] for option in _around(word[::-1], by_end)]
    return list(dict.fromkeys(near))


def _around(word: str, ordered: list[str]) -> list[str]:
    at = bisect(ordered, word)
    return ordered[max(at - _NEIGHBOURS, 0) : at + _NEIGHBOURS]


_dump = json.JSONEncoder(ensure_ascii=False).encode


def _spell_path(path: tuple[str | int, ...]) -> str:
    steps = [
        f".{clip(step)}" if isinstance(step, str) and step.isidentifier() else f"[{quote(step)}]"
        for step in path
    ]
    if len(steps) > 12:
        steps[4:-8] = [".."]
    return "".join(steps).removeprefix(".")
