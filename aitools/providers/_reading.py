"""Reading calls from responses and streams, as SDK objects or as dicts."""

from __future__ import annotations

import uuid
from collections.abc import Mapping
from typing import Any

import msgspec

from .._core.calls import ToolCall

MADE_UP = "aitools_"
"""How an id begins that stands in for one the provider left out."""


def fields(item: Any) -> Mapping[str, Any]:
    """The fields of a dict or an SDK object, without the cost of serialising it."""
    return item if type(item) is dict else getattr(item, "__dict__", None) or item or {}


def expect(response: Any, key: str, what: str) -> Mapping[str, Any]:
    """The fields of a response. The wrong thing must not pass for a turn without calls."""
    found = fields(response)
    if not (type(found) is dict or isinstance(found, Mapping)) or key not in found:
        raise TypeError(f"calls() takes a whole {what}, which has {key!r}; for events use Stream.")
    return found


def new_id() -> str:
    return MADE_UP + uuid.uuid4().hex[:24]


def cut_off(call: ToolCall) -> ToolCall:
    """The call, marked as unfinished. No entry point runs it, stored or not."""
    return msgspec.structs.replace(call, is_cut_off=True)


class Draft(msgspec.Struct):
    """A call that is still arriving."""

    id: str
    name: str
    fragments: list[str] = []
    whole: Any = None
    """The arguments, if they came in one piece."""
    provider_data: dict[str, Any] | None = None

    def finish(self, is_cut: bool, may_be_cut: bool) -> ToolCall:
        """Unfinished JSON gives itself away, but no text at all looks like no arguments."""
        self.id = self.id or new_id()
        arguments = "".join(self.fragments) or self.whole
        call = ToolCall(self.id, self.name, arguments or {}, self.provider_data)
        return cut_off(call) if is_cut or (may_be_cut and not arguments) else call


class BlockStream:
    """A stream of numbered content blocks, of which only the last can be cut off."""

    def __init__(self, cutting_reasons: frozenset[str]) -> None:
        self._cutting_reasons = cutting_reasons
        self._drafts: dict[int, Draft] = {}
        self._closed: set[int] = set()
        self._last = -1
        self._stop_reason: str | None = None

    def _saw(self, index: int, fragment: str | None = None) -> None:
        self._last = max(self._last, index)
        if fragment and index in self._drafts:
            self._drafts[index].fragments.append(fragment)

    def calls(self) -> list[ToolCall]:
        """The calls, once the stream has ended."""
        was_cut = self._stop_reason in self._cutting_reasons
        return [
            draft.finish(
                was_cut and index == self._last,
                self._stop_reason is None and (index == self._last or index not in self._closed),
            )
            for index, draft in sorted(self._drafts.items())
        ]
