"""Ordering the calls of one turn when a framework starts them all at once.

`adispatch` sees a whole batch. A framework hands over its calls one by one, each in a task or a
thread of its own, so they line up here and keep to the same rules:

- A call waits for the calls of its turn that arrived before it, unless both may overlap.
- Other turns are never held up, nor is a call that a running tool makes itself.
- A turn is remembered after its calls have ended only if one of them is held for approval.
"""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Hashable
from concurrent.futures import Future
from contextvars import ContextVar
from typing import Self

from .._core.calls import ToolCall
from .._core.results import ToolResult

_MAX_TURNS_WITH_HELD_CALLS = 1024

_lock = threading.Lock()
_lines: dict[Hashable, list[Place]] = {}
# For each turn, the id and the name of each held call. The oldest turn comes first.
_held: dict[Hashable, dict[str, str]] = {}
_enclosing_call: ContextVar[Place | None] = ContextVar("enclosing_call", default=None)


class Place:
    """One call's place in the line of its turn, for as long as a `with` block lasts.

    Args:
        turn: Equal for the calls of one turn. With None, the call is alone in its turn.
        may_overlap: Whether the call may run at the same time as other such calls.
    """

    def __init__(self, turn: Hashable | None, may_overlap: bool) -> None:
        self._is_alone = turn is None
        self._turn: Hashable = self if turn is None else (turn, _enclosing_call.get())
        self._may_overlap = may_overlap
        self._ended: Future[None] | None = None  # made when another call has to wait for this one
        self._waits_for: list[Future[None]] = []

    def __enter__(self) -> Self:
        with _lock:
            line = _lines.setdefault(self._turn, [])
            for earlier in line:
                if not (self._may_overlap and earlier._may_overlap):
                    self._waits_for.append(earlier._when_ended())
            line.append(self)
        self._token = _enclosing_call.set(self)
        return self

    def __exit__(self, *exception: object) -> None:
        with _lock:
            line = _lines[self._turn]
            line.remove(self)
            if not line:
                del _lines[self._turn]
        if self._ended is not None:
            self._ended.set_result(None)
        _enclosing_call.reset(self._token)

    def _when_ended(self) -> Future[None]:
        if self._ended is None:
            self._ended = Future()
            self._ended.set_running_or_notify_cancel()  # so that no waiter can cancel it
        return self._ended

    def wait(self) -> None:
        """Block until the call may run."""
        while self._waits_for:
            self._waits_for.pop().result()

    async def await_turn(self) -> None:
        """The async form of `wait`."""
        while self._waits_for:
            ended = self._waits_for.pop()
            if not ended.done():
                await asyncio.wrap_future(ended)

    def note(self, call: ToolCall, *, is_held: bool) -> None:
        """Remember whether this call is held for approval, for the later calls of its turn."""
        if self._is_alone:
            return
        with _lock:
            if is_held:
                _held.setdefault(self._turn, {})[call.id] = call.name
                if len(_held) > _MAX_TURNS_WITH_HELD_CALLS:
                    del _held[next(iter(_held))]
            elif self._turn in _held:
                _held[self._turn].pop(call.id, None)

    def earlier_held_call(self, own_id: str) -> ToolResult | None:
        """The result of another call of this turn that is held for approval, if there is one."""
        with _lock:
            for call_id, name in _held.get(self._turn, {}).items():
                if call_id != own_id:
                    return ToolResult(call_id, name, "needs_approval", "")
        return None
