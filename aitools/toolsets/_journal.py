"""A held script's history in a ledger's store, so that every resumption continues the same run.

The ledger lets one dispatch run a script at a time, and allows the next only after a hold. The next
dispatch may be stale: the original call again, or a held call that was answered long ago. So each
hold stores an entry with what has happened since the previous hold, and each run first reads the
entries that it lacks.
"""

from __future__ import annotations

import msgspec

from aitools import Ledger, ToolCall
from aitools.stores import StoreCall

from ._history import History
from ._steps import Steps


class Journal:
    """Keeps one `History` and the store in step. Its methods raise whatever the store does."""

    def __init__(self, ledger: Ledger, call: ToolCall, history: History) -> None:
        self._ledger = ledger
        self._prefix = f"{ledger.key(call)}:own:script:"
        self._history = history

    def _next_key(self) -> str:
        calls = self._history.calls
        answered = sum(call.status is not None for call in calls)
        return f"{self._prefix}{answered if calls else 'start'}"

    def catch_up(self) -> Steps[None]:
        """Bring the history up to the script's latest hold."""
        history = self._history
        while (data := (yield StoreCall(self._ledger.store.get, self._next_key()))) is not None:
            entry = msgspec.json.decode(data, type=History)
            history.now, history.seed = entry.now, entry.seed
            history.calls[history.held_at :] = entry.calls
        self._key, self._start = self._next_key(), history.held_at

    def add_entry(self) -> Steps[None]:
        """Store what has happened since `catch_up`, if anything has."""
        if self._next_key() != self._key:
            entry = msgspec.structs.replace(self._history, calls=self._history.calls[self._start :])
            store, data = self._ledger.store, msgspec.json.encode(entry)
            # Not `put`, whose keys a full store may drop.
            yield StoreCall(store.put_if_absent, self._key, data, self._ledger.ttl)
