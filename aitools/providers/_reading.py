"""Reading calls from responses and streams, as SDK objects or as dicts."""

from __future__ import annotations

import uuid
from collections.abc import Mapping
from typing import Any

import msgspec

from .._core.calls import ToolCall

MADE_UP_ID_PREFIX = "aitools_"
"""How an id begins that stands in for one the provider left out."""


def fields(item: Any) -> Mapping[str, Any]:
    """The fields of a dict or an SDK object, without the cost of serialising it. None has none."""
    if type(item) is dict:
        return item
    return getattr(item, "__dict__", None) or item or {}


def expect(response: Any, key: str, what: str) -> Mapping[str, Any]:
    """The fields of a response. Raises `TypeError` for the wrong kind of object.

    It would otherwise look like a turn without calls.
    """
    found = fields(response)
    if not (type(found) is dict or isinstance(found, Mapping)) or key not in found:
        raise TypeError(f"calls() takes a whole {what}, which has {key!r}; for events use Stream.")
    return found


def new_id() -> str:
    """An id for a call that came without one."""
    return MADE_UP_ID_PREFIX + uuid.uuid4().hex[:24]


def cut_off(call: ToolCall) -> ToolCall:
    """The call, marked as unfinished. No entry point runs it, stored or not."""
    return msgspec.structs.replace(call, is_cut_off=True)


class Draft(msgspec.Struct):
    """A call that is still arriving.

    Attributes:
        fragments: The pieces of its arguments' text so far.
        whole_arguments: Its arguments, if they came in one piece.
    """

    id: str
    name: str
    fragments: list[str] = []
    whole_arguments: Any = None
    provider_data: dict[str, Any] | None = None

    def finish(self, *, is_cut_off: bool, may_be_cut_off: bool) -> ToolCall:
        """The call as it stands.

        Args:
            is_cut_off: The provider said that the response stopped in this call.
            may_be_cut_off: The stream never said that the call had ended. Unfinished JSON is
                refused anyway, but no text at all would pass for a call without arguments.
        """
        self.id = self.id or new_id()
        arguments = "".join(self.fragments) or self.whole_arguments
        if may_be_cut_off and not arguments:
            is_cut_off = True
        return ToolCall(self.id, self.name, arguments or {}, self.provider_data, None, is_cut_off)


class Blocks:
    """The calls in a stream of numbered content blocks, of which only the last can be cut off.

    Args:
        cut_off_reasons: The stop reasons that mean that the last block is unfinished.
    """

    def __init__(self, cut_off_reasons: frozenset[str]) -> None:
        self.stop_reason: str | None = None
        self._cut_off_reasons = cut_off_reasons
        self._drafts: dict[int, Draft] = {}
        self._closed: set[int] = set()
        self._last_index = -1

    def open(self, index: int, draft: Draft | None) -> None:
        """A block starts. `draft` is None unless it is a call."""
        self._last_index = max(self._last_index, index)
        if draft is not None:
            self._drafts[index] = draft

    def extend(self, index: int, fragment: str | None) -> None:
        """A block goes on, with a piece of its arguments if it is a call."""
        self._last_index = max(self._last_index, index)
        if fragment and index in self._drafts:
            self._drafts[index].fragments.append(fragment)

    def close(self, index: int) -> None:
        """A block ends."""
        self._closed.add(index)

    def calls(self) -> list[ToolCall]:
        """The calls so far, in order."""
        was_cut_off = self.stop_reason in self._cut_off_reasons
        broke_off = self.stop_reason is None
        found = []
        for index, draft in sorted(self._drafts.items()):
            is_last = index == self._last_index
            call = draft.finish(
                is_cut_off=was_cut_off and is_last,
                may_be_cut_off=broke_off and (is_last or index not in self._closed),
            )
            found.append(call)
        return found
