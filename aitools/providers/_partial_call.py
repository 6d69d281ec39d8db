"""A streamed call, as an application can show it."""

from typing import Any

import msgspec

from .._core.errors import ArgumentError
from .._core.json import plain_object
from ._draft import Draft
from ._joining import as_text
from ._preview import Preview


class PartialCall(msgspec.Struct, eq=False, gc=False):
    """A tool call as it stands after one event of a stream. `Stream.feed` returns these.

    Use it for display only, and run the calls that `Stream.calls` returns at the end. Even a
    complete call is refused if the response then fails.

    Attributes:
        id: The id that the call's `ToolCall` will have.
        name: The tool's name.
        is_complete: Whether this event ended the call.
    """

    id: str
    name: str
    is_complete: bool
    _new: Any
    _draft: Draft
    _arguments: dict[str, Any] | None = None

    @property
    def delta(self) -> str:
        """The JSON text that this event added to the arguments. It may be empty."""
        return as_text(self._new)

    @property
    def arguments(self) -> dict[str, Any]:
        """The arguments that have arrived by the time this property is first read, unchecked.

        The last string may be unfinished, and a long text may lag by a few percent until the call
        is complete. Do not change the dict: the dicts of later events share its contents.

        Raises:
            ImportError: If the package jiter, which reads unfinished JSON, is not installed.
        """
        if self._arguments is None:
            self._arguments = self._read()
        return self._arguments

    def _read(self) -> dict[str, Any]:
        draft = self._draft
        if self.is_complete:
            text = as_text(draft.arguments()[0])
            if draft.preview is not None and (value := draft.preview.finish(text)):
                return value
            try:
                return dict(plain_object(text))
            except ArgumentError:  # it was cut off, or is not JSON
                pass
        if draft.preview is None:
            draft.preview = Preview(draft.pieces)
        return draft.preview.value(may_lag=not self.is_complete)

    def __repr__(self) -> str:
        return (
            f"PartialCall(id={self.id!r}, name={self.name!r}, delta={self.delta!r}, "
            f"is_complete={self.is_complete})"
        )
