"""A call that waits for approval, and the values that it runs with afterwards.

The rule: `arguments` shows every value that the tool will get, and `original` is what those values
were made from. To resume, they are made again from `original` and shown again. The tool runs only
if the same is shown both times.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import msgspec

from .._core.arguments import AIFunctionArguments
from .._core.calls import ToolCall
from .._core.content import well_formed
from .._core.errors import ArgumentError
from .._core.json import refusal
from .._types.fields import spelling
from .plan import Plan
from .reader import Values
from .snapshot import ShownObject, ShownSet, Snapshots, as_structure, output_form, sort_key


class HeldCalls:
    """Makes and resumes the held calls of one tool.

    Args:
        has_middleware: Middleware must be able to tell a resumed call, by its `original`.
    """

    def __init__(self, plan: Plan, has_middleware: bool) -> None:
        self._plan = plan
        parameters = plan.parameters
        self._snapshots = Snapshots(parameters.record)
        self._always_keeps_original = (
            has_middleware
            or parameters.sees_raw_arguments
            or any(node.runs_user_code for node in parameters.record.descendants())
        )

    def hold(self, call: ToolCall, values: Values) -> ToolCall:
        """The call to show to a person. It holds only JSON, so it can always be stored."""
        if call.original is not None:  # it was held before, and `resume` has checked it
            return call
        sent = self._plan.reader.parse(call.arguments)
        shown = msgspec.to_builtins(self._snapshots.of_values(values, sent))
        original = None
        if self._always_keeps_original or not self._reads_as(shown, values):
            original = self._original_text(call.arguments, sent)
        return ToolCall(call.id, call.name, shown, call.provider_data, original)

    def _reads_as(self, shown: dict[str, Any], values: Values) -> bool:
        # No class of the user's takes part in this reading, so `==` is Python's own.
        try:
            return bool(self._plan.read(shown) == values)
        except Exception:
            return False

    def _original_text(self, arguments: Any, sent: Mapping[Any, Any]) -> str:
        if isinstance(arguments, AIFunctionArguments):
            arguments = arguments.source
        if isinstance(arguments, str):
            return well_formed(arguments)
        return msgspec.json.encode(self._snapshots.as_sent(sent, for_resuming=True)).decode()

    def resume(self, call: ToolCall) -> Values:
        """The values of a call that has `original`. Raises unless they are those it shows."""
        approved = as_structure(call.arguments)
        sent = self._plan.reader.parse(call.original)
        values = self._plan.read(call.original)
        shown = self._snapshots.of_values(values, sent)
        if _is_same(shown, approved):
            return values
        # A default may have moved, as today's date does. Send the value that was shown for it.
        sent = _with_approved_defaults(sent, shown, approved)
        try:
            values = self._plan.read(sent)
        except ArgumentError:
            pass
        else:
            if _is_same(self._snapshots.of_values(values, sent), approved):
                return values
        raise refusal("the arguments that were shown for approval", "but they have changed")


def _is_same(shown: Any, approved: Any) -> bool:
    """Whether two JSON values are the same. Only the items of a set have no order."""
    if isinstance(shown, dict):
        if not isinstance(approved, Mapping):
            return False
        if shown.keys() != approved.keys() and not _is_earlier_form(shown, approved):
            return False
        return all(_is_same(shown[key], approved[key]) for key in shown if key in approved)
    if isinstance(shown, list):
        if not isinstance(approved, list) or len(shown) != len(approved):
            return False
        if isinstance(shown, ShownSet):
            approved = sorted(msgspec.to_builtins(approved, enc_hook=float), key=sort_key)
        return all(map(_is_same, shown, approved))
    return isinstance(shown, bool) == isinstance(approved, bool) and bool(shown == approved)


def _is_earlier_form(shown: dict[str, Any], approved: Mapping[str, Any]) -> bool:
    """Whether the keys differ only as they do in calls that version 0.1.0 stored.

    That version showed an object as it would be written in a result, and showed every default.
    """
    if not isinstance(shown, ShownObject):
        return False
    written = output_form(shown.instance)
    if not isinstance(written, dict):
        written = dict(shown)
    written |= shown.withheld
    return all(
        key in written and _is_same(written[key], approved[key])
        for key in approved.keys() - shown.keys()
    ) and all(
        key in shown.defaults and key not in written for key in shown.keys() - approved.keys()
    )


def _with_approved_defaults(sent: Any, shown: Any, approved: Any) -> Any:
    """What was sent, plus the approved value for each default that now comes out differently."""
    structure = as_structure(sent)
    if isinstance(shown, list) and isinstance(structure, list) and isinstance(approved, list):
        if len(shown) == len(structure) == len(approved) and not isinstance(shown, ShownSet):
            return list(map(_with_approved_defaults, structure, shown, approved))
        return sent
    if not all(isinstance(item, Mapping) for item in (structure, shown, approved)):
        return sent
    filled = dict(structure)
    sent_keys = {spelling(str(key)): key for key in filled}
    for key, item in shown.items():
        if key not in approved or _is_same(item, approved[key]):
            continue
        sent_key = key if key in filled else sent_keys.get(spelling(key), key)
        if isinstance(shown, ShownObject) and key in shown.defaults:
            filled[sent_key] = approved[key]
        elif sent_key in filled:
            filled[sent_key] = _with_approved_defaults(filled[sent_key], item, approved[key])
    return filled
