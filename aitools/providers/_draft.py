"""A call that is still arriving."""

from typing import Any

import msgspec

from ._joining import is_empty, join
from ._preview import Preview


class Draft(msgspec.Struct, eq=False):
    """Everything that a stream has said about one call.

    Attributes:
        position: The call's index among the response's blocks.
        number: How many calls were started before this one.
        id: The provider's id. If there is none, an id is made up when one is first needed.
        has_own_id: Whether `id` is the provider's.
        name: Empty while only arguments have arrived.
        pieces: The text of the arguments so far.
        final: The complete arguments, as text or as an object, if the provider has sent them.
        is_closed: The provider has said that the call ended.
        is_refused: The call must not run, whatever its arguments are.
        was_displaced: Another call with the same name started before this one had any arguments, so
            the other may have received them.
        may_get_arguments: The call came without arguments, which may yet follow in a later part.
        repeats_name: The name came again with more text and no id, so the text may hold several
            calls to the same tool.
        preview: Parses the unfinished arguments, once `PartialCall.arguments` has been read.
    """

    position: int
    number: int
    id: str = ""
    has_own_id: bool = False
    name: str = ""
    pieces: list[str] = []
    final: Any = None
    provider_data: dict[str, Any] | None = None
    is_closed: bool = False
    is_refused: bool = False
    was_displaced: bool = False
    may_get_arguments: bool = False
    repeats_name: bool = False
    preview: Preview | None = None

    def arguments(self) -> list[Any]:
        """The call's arguments, as a list of one. It is longer if different objects arrived."""
        final = self.final
        if final is None or (self.pieces and is_empty(final)):
            return join(self.pieces, is_complete=self.is_closed)
        if isinstance(final, str):
            return join([final], is_complete=True)
        return [final]
