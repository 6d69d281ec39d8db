"""The state of one careful reading of a call's arguments, and the exceptions of both paths."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from typing import Any, NoReturn

import msgspec

from .._core.errors import ArgumentError
from .._core.faults import Fault, clip
from .._core.json import MAX_DEPTH, levels, parse, too_deep
from .._core.lazy import lazy_import
from .pydantic.errors import faults_from_pydantic

_objects = lazy_import("aitools._types.objects")

NO_MATCH: Any = object()
"""What `accept` and `repair` return for a value of the wrong kind, such as a list for an `int`."""


class Invalid(Exception):
    """A value's faults, with paths relative to it."""

    def __init__(self, faults: list[Fault]) -> None:
        self.faults = faults

    def under(self, step: str | int) -> list[Fault]:
        """The faults, seen from the container that holds the value at `step`."""
        return [fault.under(step) for fault in self.faults]


class NeedsCare(Exception):
    """Raised on the fast path to hand the arguments to the careful path."""


REJECTIONS = (ValueError, TypeError, AssertionError)
"""What a constructor or validator raises to refuse a value. Anything else is its own bug."""

FAST_PATH_EXITS = (
    *REJECTIONS,
    NeedsCare,
    Invalid,
    ArgumentError,
    ArithmeticError,
    RecursionError,
    msgspec.MsgspecError,
)
"""What bad input can raise on the fast path. Anything else is a bug, and is not hidden."""


def leave_fast_path() -> NoReturn:
    """Raise `NeedsCare` from inside a generated expression."""
    raise NeedsCare


class Reading:
    """The settings and the caches of one careful reading.

    Args:
        repair: Whether a value that has only one possible meaning is repaired.
        drop_unknown: Whether unknown keys are dropped, and not refused.
        round_trip: Whether a live object of another class is written as JSON and read back.
        root: All of the arguments. Nesting is counted from here.
        is_json: Whether `root` is known to hold only JSON, so that parts may take the fast path.
    """

    def __init__(
        self,
        *,
        repair: bool = False,
        drop_unknown: bool = False,
        round_trip: bool = False,
        enc_hook: Callable[[Any], Any] | None = None,
        root: object = None,
        is_json: bool = False,
    ) -> None:
        self.repair = repair
        self.drop_unknown = drop_unknown
        self.round_trip = round_trip
        self.enc_hook = enc_hook
        self.is_json = is_json
        self._root = root
        # Both are keyed by a value's id, and keep the value so that its id is not used again.
        # Without them, nested unions take exponential time.
        self.union_outcomes: dict[Hashable, tuple[object, object]] = {}
        self._decoded: dict[int, tuple[object, Any]] = {}
        self._depths: dict[int, int] | None = None
        self._exact: Reading | None = None

    @property
    def exact(self) -> Reading:
        """A reading that accepts only what already fits."""
        if not (self.repair or self.drop_unknown or self.round_trip):
            return self
        if self._exact is None:
            self._exact = Reading(root=self._root, is_json=self.is_json)
        return self._exact

    def decoded(self, text: str | msgspec.Raw) -> Any:
        """The JSON value that a string or a `Raw` holds, else `NO_MATCH`."""
        if id(text) not in self._decoded:
            try:
                value = parse(text, self.repair)
            except ValueError:
                value = NO_MATCH
            if isinstance(value, dict | list):
                self._count_nesting(text, value)
            self._decoded[id(text)] = text, value
        return self._decoded[id(text)][1]

    def holds_json(self, text: str) -> bool:
        """Whether a string holds a JSON value other than another string."""
        decoded = self.decoded(text)
        return decoded is not NO_MATCH and type(decoded) is not str

    def _count_nesting(self, text: object, value: object) -> None:
        """Enforce the limit on nesting for JSON in a string, counting from the string's depth."""
        if self._depths is None:
            self._depths = {}
            _note_depths(self._root, 0, self._depths)
        _note_depths(value, self._depths.get(id(text), 0), self._depths)

    def as_json(self, value: object) -> Any:
        """A live object as JSON, or `NO_MATCH`.

        Only the top level is converted, so that NaN and live objects further in are not lost.
        """
        if type(value) is msgspec.Raw:
            return self.decoded(value)
        # Bytes would turn into base64, which nobody meant, and an iterator would be used up.
        if not self.round_trip or isinstance(value, bytes | bytearray | memoryview | Iterator):
            return NO_MATCH
        try:
            simple = _objects().simplify(value, self.enc_hook)
        except (TypeError, ValueError):
            return NO_MATCH
        return list(simple) if isinstance(simple, Iterator) else simple


def _note_depths(value: object, start: int, depths: dict[int, int]) -> None:
    """Record the depth of each string and `Raw` inside a value. Raises past the limit."""
    for depth, items in enumerate(levels(value), start + 1):
        if depth > MAX_DEPTH:
            raise too_deep()
        depths.update((id(item), depth) for item in items if isinstance(item, str | msgspec.Raw))


def require_no_floats(parsed: object) -> object:
    """Give parsed JSON back, or leave the fast path if a number in it may have lost digits."""
    if any(float in map(type, items) for items in levels([parsed])):
        raise NeedsCare
    return parsed


def construct(make: Callable[[Any], Any], value: object) -> Any:
    """Run the user's constructor or validator, turning its refusal into faults."""
    try:
        return make(value)
    except ArgumentError as error:
        raise Invalid([*error.faults] or [Fault("invalid", detail=str(error))]) from error
    except REJECTIONS as error:
        faults = faults_from_pydantic(error, value)
        raise Invalid(faults or [Fault("invalid", detail=_message_of(error))]) from error


def _message_of(error: Exception) -> str:
    # Not str(error): attrs passes the attribute and the value after the message.
    if error.args and isinstance(error.args[0], str):
        return clip(error.args[0], 300)
    return "not accepted"


def check_text(text: str) -> str:
    """Refuse half a surrogate pair, which could be neither stored nor sent on."""
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            detail = "but it holds half a surrogate pair"
            raise Invalid([Fault("invalid", (), "whole Unicode characters", detail)]) from None
    return text
