"""Finding the value at a path that a model gave."""

from __future__ import annotations

import re
from typing import NamedTuple

from .._core.errors import ArgumentError
from .._core.faults import listing, nearest, quote
from .._core.json import key_of_step
from .outline import MemberText, Outline
from .pages import MEMBER_AS_TEXT, path_of_key

_POSITION = re.compile(r"0|-?[1-9][0-9]{0,17}")
_IN_BRACKETS = re.compile(r"\[(-?[0-9]+)\]")
_UNITS = {"array": "items", "object": "keys", "string": "characters"}
_MAX_STEPS_IN_A_KEY = 12
_MAX_KEYS_NAMED = 5


class Place(NamedTuple):
    """A value, and its path as a page gives it."""

    value: Outline
    path: str


def find(root: Outline, path: str) -> Place:
    """Find the value at a JSON Pointer, or at a path in another style that has only one meaning.

    Raises:
        ArgumentError: If the path leads nowhere, or could mean several values.
    """
    start = Place(root, "")
    if not path or path.startswith("/"):
        place, rest = _follow_steps(start, path.split("/")[1:], joins_steps=False)
        if not rest:
            return place
    attempts = [_follow_steps(start, steps, joins_steps=True) for steps in _readings(root, path)]
    found = {place.path: place for place, rest in attempts if not rest}
    if len(found) == 1:
        return found.popitem()[1]
    if found:
        raise ArgumentError(f"This path could mean any of {listing(found)}. Give one of those.")
    raise _no_member(*max(attempts, key=lambda attempt: attempt[0].path.count("/")))


def describe(value: Outline, path: str) -> str:
    if value.kind == "scalar":
        return f"The value at the path {quote(path)} is not an array, an object or a string."
    return f"The {value.kind} at the path {quote(path)} has {value.total} {_UNITS[value.kind]}."


def _readings(root: Outline, path: str) -> list[list[str]]:
    """Each list of steps that a path such as "rows/0", "#/rows/0" or "$.rows[0]" may mean."""
    plain = path.removeprefix("/")
    spellings = [plain, plain.removesuffix("/")]
    if path == "#" or path.startswith("#/"):
        spellings.append(path[2:])
    elif "/" not in plain:
        dotted = _IN_BRACKETS.sub(r".\1", re.sub(r"^\$(?=[.[]|$)", "", plain))
        spellings.append(dotted.removeprefix(".").replace(".", "/"))
    readings = [text.split("/") if text else [] for text in dict.fromkeys(spellings)]
    # A page shows the result under "value", so a model may start a path with that. It is not
    # dropped before an index, which the model may have counted from the start of a later page.
    return readings + [
        steps[1:]
        for steps in readings
        if steps[:1] == ["value"] and (len(steps) == 1 or root.kind == "object")
    ]


def _follow_steps(place: Place, steps: list[str], *, joins_steps: bool) -> tuple[Place, list[str]]:
    """Follow steps as far as they lead. Gives the place reached, and the steps that are left.

    Args:
        joins_steps: Whether several steps may be one key, whose slashes were not escaped.
    """
    at = 0
    while at < len(steps):
        most = _MAX_STEPS_IN_A_KEY if joins_steps and place.value.kind == "object" else 1
        ways = [
            (member, stop)
            for stop in range(at + 1, min(at + most, len(steps)) + 1)
            if (member := _follow(place, "/".join(steps[at:stop]))) is not None
        ]
        if len(ways) != 1:
            break
        [(place, at)] = ways
    return place, steps[at:]


def _follow(place: Place, step: str) -> Place | None:
    value, path = place
    if value.kind not in ("array", "object"):
        return None
    if step.startswith(MEMBER_AS_TEXT):
        position = _position(value, step.removeprefix(MEMBER_AS_TEXT))
        if position is None:
            return None
        return Place(MemberText(value.member(position)), f"{path}/{MEMBER_AS_TEXT}{position}")
    if value.kind == "array":
        position = _position(value, step)
        path = f"{path}/{position}"
    else:
        position = value.position_of(key_of_step(step))
        path = path_of_key(key_of_step(step), path)
    return None if position is None else Place(value.member(position).value, path)


def _position(value: Outline, digits: str) -> int | None:
    if _POSITION.fullmatch(digits) and -value.total <= int(digits) < value.total:
        return int(digits) % value.total
    return None


def _no_member(place: Place, steps: list[str]) -> ArgumentError:
    value, path = place
    said = f"{describe(value, path)} It has no member {quote(steps[0])}."
    if value.kind == "object" and (keys := value.some_keys()):
        close = nearest(key_of_step(steps[0]), keys, _MAX_KEYS_NAMED)
        paths = listing([path_of_key(key, path) for key in close or keys[:_MAX_KEYS_NAMED]])
        said += f" The nearest paths: {paths}." if close else f" Its paths include {paths}."
    elif not path and steps[0] == "value":
        said += ' A path starts at the root of the whole result, without "value".'
    return ArgumentError(said)
