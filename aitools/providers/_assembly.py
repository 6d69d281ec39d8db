"""Putting together the tool calls of one response, and deciding which of them may run.

Each provider's module translates its events to calls of `Assembly`'s methods. The assembly keeps a
`Draft` for each tool call, and `calls` judges the drafts by how the response ended.

The guarantee: a tool runs once, with the arguments that the model wrote, or not at all. Unfinished
JSON needs no special care, since the tool refuses it. The danger is a call whose arguments were
lost altogether, which looks like a valid call without arguments. So an empty call runs only if
nothing suggests that its arguments went missing.
"""

from __future__ import annotations

from math import inf
from typing import Any, Literal, TypeAlias

import msgspec

from .._core.call_ids import new_id
from .._core.calls import ToolCall
from .._core.errors import MalformedCall
from ._draft import Draft
from ._joining import as_text, canonical_json, is_empty, is_json
from ._partial_call import PartialCall

Ending: TypeAlias = Literal["unstated", "success", "limit", "failure", "malformed"]
"""How a response ended.

    unstated    It ended without giving a reason.
    success     It is complete.
    limit       It ran out of tokens, so only its last block is unfinished.
    failure     It failed or was refused, so none of its calls runs.
    malformed   A failure that the provider blames on a malformed call.
"""

_SEVERITY = {None: 0, "unstated": 1, "success": 2, "limit": 3, "failure": 4, "malformed": 5}


class Assembly:
    """The calls of one response. A method that changes calls returns their `PartialCall`s.

    A position is a block's index in the response. The position None stands for the latest call.

    Attributes:
        ending: None until the response has ended.
        last_other_block: The position of the last block that is not a call to one of our tools.
    """

    def __init__(self) -> None:
        self.drafts: list[Draft] = []
        self.ending: Ending | None = None
        self.last_other_block = -1
        self._explanation = ""
        self._open: list[Draft] = []
        self._by_position: dict[int | None, Draft] = {}
        self._by_id: dict[tuple[int | None, str], Draft] = {}
        self._other_blocks: set[int | None] = set()
        self._withdrawn: set[Draft] = set()
        self._refused_up_to: float = -inf
        self._withdrawn_up_to: float = -inf

    # Finding the call that an event is about

    def new_draft(self, position: int | None) -> Draft:
        """Start a call, which has no name yet."""
        if position is None:
            position = self.drafts[-1].position if self.drafts else 0
        draft = Draft(position, len(self.drafts))
        self._by_position[position] = self._by_position[None] = draft
        self.drafts.append(draft)
        self._open.append(draft)
        if self.ending in ("success", "unstated"):  # some servers give a reason after every call
            self.ending = None
        return draft

    def draft_at(self, position: int | None) -> Draft | None:
        """The call at this position, if there is one."""
        return self._by_position.get(position)

    def locate(self, position: int | None, call_id: Any, name: Any, text: Any = "") -> Draft:
        """Find the call that a piece of a stream belongs to, or start a new call for it.

        No one field can be trusted: servers leave out or reuse the position, and leave out, repeat
        or reuse the id and the name.

        Args:
            text: The piece's arguments; None if the piece has no field for arguments.
        """
        draft = None
        if call_id:
            draft = self._by_id.get((position, call_id))
            if draft is None and text and not name:
                draft = self._by_id.get((None, call_id))
        if draft is None:
            draft = self._by_position.get(position)
        # A piece without text may be a repeated start, which must not take the position from the
        # call that is now streaming there.
        elif text:
            self._by_position[position] = draft
        if draft is None:
            before = self._by_position.get(None)
            if before is not None and before.has_own_id and not call_id and name == before.name:
                before.was_displaced = not (before.pieces or before.is_closed)
            draft = self.new_draft(position)
        elif _starts_another_call(draft, call_id, name, text):
            has_placeholder = draft.pieces == ["{}"] and not is_empty(text)
            is_waiting = not draft.is_closed and (has_placeholder or not draft.pieces)
            draft.was_displaced = name == draft.name and is_waiting
            draft = self.new_draft(position)
        if call_id and not draft.has_own_id:
            draft.id, draft.has_own_id = call_id, True
            self._by_id[position, call_id] = self._by_id[None, call_id] = draft
        return draft

    # What an event can say

    def add(self, position: int | None, call_id: Any, name: Any, text: Any) -> list[PartialCall]:
        """Add a piece of a call, which may have any of an id, a name and arguments."""
        return self.extend(self.locate(position, call_id, name, text), as_text(text), name)

    def add_text(self, position: int | None, text: str) -> list[PartialCall]:
        """Add to the arguments at a position. The text is kept even if no call has started."""
        draft = self._by_position.get(position)
        if draft is None:
            if not text or position in self._other_blocks:
                return []
            draft = self.new_draft(position)
        self._by_position[None] = draft
        return self.extend(draft, text)

    def extend(self, draft: Draft, text: str, name: Any = None) -> list[PartialCall]:
        """Add to this call's arguments, or to its name."""
        if text:
            draft.pieces.append(text)
        if name and name != draft.name:
            if not draft.name:  # no `PartialCall` has shown its earlier pieces yet
                text = "".join(draft.pieces)
            draft.name = name if name.startswith(draft.name) else draft.name + name
            draft.id = draft.id or new_id(draft.number)
        elif not text or not draft.name or draft.final is not None:
            return []
        elif name and not draft.has_own_id:
            draft.repeats_name = True
        return [PartialCall(draft.id, draft.name, False, text, draft)]

    def finish(self, draft: Draft, name: Any, arguments: Any) -> list[PartialCall]:
        """Set a call's final arguments. If they are empty, the streamed pieces still count."""
        has_changed = draft.final is None or (arguments != draft.final and not is_empty(arguments))
        if not has_changed and (draft.name or not name):
            return []
        shown = ""
        if draft.name:
            shown = "".join(draft.pieces) if is_empty(draft.final) else as_text(draft.final)
        if has_changed:
            draft.final = arguments or {}
        draft.name, draft.is_closed = name or draft.name, True
        draft.id = draft.id or new_id(draft.number)
        if not draft.name:
            return []
        new = draft.final
        if shown:
            text = as_text(new)
            new = text[len(shown) :] if text.startswith(shown) else ""
        return [PartialCall(draft.id, draft.name, True, new, draft)]

    def close(self, draft: Draft | None) -> list[PartialCall]:
        """Note that the provider has ended a call."""
        if draft is None or draft.is_closed:
            return []
        draft.is_closed = True
        return [PartialCall(draft.id, draft.name, True, "", draft)] if draft.name else []

    def skip_text(self, position: int) -> None:
        """Note a block of text. Arguments that arrive at its position count as misplaced."""
        if position > self.last_other_block:
            self.last_other_block = position

    def skip(self, position: int) -> None:
        """Note a block such as a server tool's call. Arguments at its position are ignored."""
        self.skip_text(position)
        self._other_blocks.add(position)
        draft = self._by_position.get(position)
        if draft is not None and not draft.name:
            self.withdraw(draft)

    def withdraw(self, draft: Draft) -> None:
        """Drop a call that will not be in the history, so it must neither run nor be answered."""
        self._withdrawn.add(draft)
        draft.is_refused = True
        if self._by_position.get(draft.position) is draft:
            del self._by_position[draft.position]

    def refuse_up_to(self, position: int, *, withdraw: bool) -> None:
        """Refuse every call at this position or before it, even one that arrives later."""
        self._refused_up_to = max(self._refused_up_to, position)
        if withdraw:
            self._withdrawn_up_to = self._refused_up_to

    def end(self, ending: Ending, explanation: str = "") -> list[PartialCall]:
        """Note that the response has ended. If it ends more than once, the worst ending counts."""
        if _SEVERITY[ending] <= _SEVERITY[self.ending]:
            return []
        self.ending, self._explanation = ending, explanation
        changed = []
        for draft in self._open:
            if draft.is_closed or draft.is_refused:
                continue
            is_last = draft is self.drafts[-1]
            if ending == "success" or self._may_run(draft, draft.arguments()[0], is_last):
                changed += self.close(draft)
        self._open = [draft for draft in self._open if not (draft.is_closed or draft.is_refused)]
        return changed

    # The outcome

    def calls(self) -> list[ToolCall]:
        """The calls in order, with `is_cut_off` on those that must not run."""
        drafts = [
            draft
            for draft in self.drafts
            if draft not in self._withdrawn and draft.position > self._withdrawn_up_to
        ]
        if self.ending == "malformed" and not any(draft.name for draft in drafts):
            raise MalformedCall(self._explanation)
        drafts.sort(key=_position)
        found = []
        has_stray_arguments = False
        for draft in drafts:
            readings = draft.arguments()
            if not draft.name and is_empty(readings[0]) and not draft.has_own_id:
                continue
            if not draft.name or (len(readings) > 1 and not draft.repeats_name):
                has_stray_arguments = True
                readings = [draft.final or "".join(draft.pieces)]
            call_id = draft.id = draft.id or new_id(draft.number)
            for count, arguments in enumerate(readings, 1):
                is_cut_off = not self._may_run(draft, arguments, draft is drafts[-1])
                # Positional, since keywords are slower. The None is `original`.
                found.append(
                    ToolCall(
                        call_id, draft.name, arguments or {}, draft.provider_data, None, is_cut_off
                    )
                )
                if count < len(readings):
                    call_id = f"{draft.id}_{count}"
        if has_stray_arguments:  # they may belong to any call that has no arguments
            found = [_cut_off(call) if is_empty(call.arguments) else call for call in found]
        return _without_repeats(found)

    def _may_run(self, draft: Draft, arguments: Any, is_last: bool) -> bool:
        if draft.is_refused or draft.position <= self._refused_up_to:
            return False
        if not draft.name or (draft.was_displaced and is_empty(arguments)):
            return False
        if self.ending == "success":
            return True
        if self.ending == "limit":
            if is_last and draft.position >= self.last_other_block:
                return False
            if draft.is_closed:
                return True
        elif self.ending in ("failure", "malformed"):
            return False
        # The provider has not confirmed that the call is complete, so its arguments must prove it.
        # In a stream that broke off, `{}` may be only a placeholder.
        if self.ending is None and is_empty(arguments):
            return draft.final is not None and not draft.may_get_arguments
        return draft.final is not None or is_json(arguments)


def _position(draft: Draft) -> int:
    return draft.position


def _starts_another_call(draft: Draft, call_id: Any, name: Any, text: Any) -> bool:
    """Whether a piece begins a new call, although it has the position of `draft`."""
    if call_id and draft.has_own_id and call_id != draft.id:
        # Some servers give every piece an id of its own.
        return bool(name) or text is None
    if not name or not draft.name or name == draft.name:
        return False
    is_rest_of_name = draft.has_own_id and not draft.pieces and not draft.is_closed
    return not is_rest_of_name


def _cut_off(call: ToolCall) -> ToolCall:
    return msgspec.structs.replace(call, is_cut_off=True)


def _without_repeats(calls: list[ToolCall]) -> list[ToolCall]:
    """Keep only one of the calls that have the same id, name and arguments.

    The same id alone does not make a repeat, since some servers give every call the same id. But a
    call without arguments is dropped if another has the same id and name and does have arguments:
    it was only the start of that other call.
    """
    if len({call.id for call in calls}) == len(calls):
        return calls
    with_arguments = {(call.id, call.name) for call in calls if not is_empty(call.arguments)}
    kept: dict[tuple[str, str, str], ToolCall] = {}
    for call in calls:
        text = "" if is_empty(call.arguments) else canonical_json(call.arguments)
        if text or (call.id, call.name) not in with_arguments:
            first = kept.setdefault((call.id, call.name, text), call)
            if call.is_cut_off:
                kept[call.id, call.name, text] = _cut_off(first)
    return list(kept.values())
