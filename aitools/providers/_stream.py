"""The base class of every provider's `Stream`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._core.calls import ToolCall
from ._assembly import Assembly


class BaseStream:
    """Holds the `Assembly` of one response. Each provider's subclass adds `feed`."""

    def __init__(self) -> None:
        self._response_id: object = None
        self._reset()

    def calls(self) -> list[ToolCall]:
        """Get the calls, once the stream has ended.

        Returns:
            The calls in order, to pass to `ToolRegistry.dispatch`. A call that is unfinished, or
            that is part of a failed response, has `is_cut_off` set and will not run.

        Raises:
            MalformedCall: If the response reports a malformed call, and holds no call.
        """
        return self._assembly.calls()

    def _begin(self, response: Mapping[str, Any]) -> None:
        """Note the start of a response. A gateway may repeat it, or restart after a failure."""
        response_id = response.get("id")
        if self._response_id and response_id and response_id != self._response_id:
            if self._assembly.ending in ("success", "limit"):
                raise ValueError("A Stream serves one response. Make a new one for the next.")
            self._reset()
        self._response_id = response_id or self._response_id

    def _reset(self) -> None:
        """Forget every event so far. A subclass resets its own state of the response here too."""
        self._assembly = Assembly()
