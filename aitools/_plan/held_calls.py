"""A call that waits for approval, and the values that it runs with afterwards.

The guarantee is that a tool runs only with the values that were approved. A held call's `arguments`
shows every value that the tool will get, and its `original` is the input that they were made from.
To resume, the values are made again from `original`, and the tool runs only if they show the same.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._core.arguments import AIFunctionArguments
from .._core.calls import ToolCall
from .._core.content import well_formed
from .._core.errors import ArgumentError
from .._core.faults import spelling
from .._core.json import TEXT, refusal
from .plan import Plan
from .reader import Values
from .snapshot import (
    FirstReleaseSnapshots,
    MaskedSecret,
    SerializedSnapshots,
    ShownObject,
    ShownSet,
    ShownWithSource,
    Snapshots,
    as_structure,
    plain_json,
    sort_key,
    to_text,
)


class HeldCalls:
    """Makes and resumes the held calls of one tool.

    Args:
        marks_resumed_calls: Whether a step must be able to tell a resumed call, by its `original`.
    """

    def __init__(self, plan: Plan, marks_resumed_calls: bool) -> None:
        self._plan = plan
        parameters, serializer = plan.parameters, plan.serializer
        drops_keys = self._drops_keys = serializer.unknown_keys == "ignore"
        # A schema's reader drops a null that stands for "left out", and gives every other key.
        values_are_complete = plan.enforced is not None and not drops_keys
        self._snapshots = Snapshots(parameters, drops_keys, values_are_complete=values_are_complete)
        # A stored call may have been shown by version 0.1.0, so resuming tries that form too.
        self._ways_to_show = [self._snapshots]
        has_bind_hooks = any(field.has_bind_hook for field in parameters.record.fields)
        if serializer.enc_hook is not None or has_bind_hooks:
            self._ways_to_show.append(
                FirstReleaseSnapshots(parameters, drops_keys, serializer.enc_hook)
            )
        self._always_keeps_original = (
            marks_resumed_calls
            or parameters.sees_raw_arguments
            or any(node.runs_user_code for node in parameters.record.descendants())
        )

    def read(self, arguments: Any) -> Values:
        """Read the values from a copy of the arguments, which no validator or caller can change."""
        if isinstance(arguments, AIFunctionArguments):
            arguments = arguments.source
        if not isinstance(arguments, TEXT):
            arguments = _copy(dict(self._plan.reader.parse(arguments)))
        return self._plan.read(arguments)

    def hold(self, call: ToolCall, values: Values) -> ToolCall:
        """The call to show to a person. It holds only JSON, so it can always be stored."""
        if call.original is not None:  # it was held before, and `resume` has checked it
            return call
        sent = self._plan.reader.parse(call.arguments)
        shown = self._snapshots.of_values(values, sent)
        arguments, original = plain_json(shown), None
        if (
            self._always_keeps_original
            or shown.left_out
            or not self._reads_back_as(arguments, values)
        ):
            original = self._original_text(call.arguments, sent)
        return ToolCall(
            call.id,
            call.name,
            arguments,
            call.provider_data,
            original,
            fingerprint=call.fingerprint,
        )

    def _reads_back_as(self, arguments: dict[str, Any], values: Values) -> bool:
        """Whether the shown arguments give these values again, so that no `original` is needed."""
        # This is reached only if no user code builds the values, so `==` can be trusted.
        try:
            return bool(self._plan.read(arguments) == values)
        except Exception:
            return False

    def _original_text(self, arguments: Any, sent: Mapping[Any, Any]) -> str:
        if isinstance(arguments, AIFunctionArguments):
            arguments = arguments.source
        if isinstance(arguments, str):
            return well_formed(arguments)
        return to_text(self._snapshots.as_sent(sent, for_resuming=True))

    def resume(self, call: ToolCall, values: Values) -> Values:
        """The values to run a held call with, given the values that its `original` reads as now.

        Raises `ArgumentError` unless they are the values that were approved.
        """
        approved = as_structure(call.arguments)
        sent = self._plan.reader.parse(call.original)
        for snapshots in self._ways_to_show:
            comparison = _Comparison(snapshots)
            shown = snapshots.of_values(values, sent)
            if comparison.is_same(shown, approved):
                return values
            # A default such as today's date may have changed. Read again with the approved value.
            filled = comparison.with_approved_defaults(sent, shown, approved)
            try:
                filled_values = self.read(filled)
            except ArgumentError:
                continue
            for at, field in enumerate(self._plan.parameters.record.fields):
                if field.has_bind_hook:
                    filled_values[at] = values[at]
            if comparison.is_same(snapshots.of_values(filled_values, filled), approved):
                return filled_values
        if self._was_shown_serialized(values, sent, approved):
            return values
        raise refusal("the arguments that were shown for approval", "but they have changed")

    def _was_shown_serialized(self, values: Values, sent: Mapping[Any, Any], approved: Any) -> bool:
        """Whether version 0.1.0 showed these values, through their pydantic serializers.

        No default is filled in from that form, since it does not tell a mask from a value.
        """
        plan = self._plan
        snapshots = SerializedSnapshots(plan.parameters, self._drops_keys, plan.serializer.enc_hook)
        return _Comparison(snapshots).is_same(snapshots.of_values(values, sent), approved)


class _Comparison:
    """Compares what is shown now with what was approved."""

    def __init__(self, snapshots: Snapshots) -> None:
        self._snapshots = snapshots

    def is_same(self, shown: Any, approved: Any) -> bool:
        """Whether two JSON values are the same. Only the items of a set have no order."""
        if isinstance(shown, ShownWithSource) and isinstance(approved, list):
            shown = shown["items"]  # version 0.1.0 showed only the items
        if isinstance(shown, dict):
            if not isinstance(approved, Mapping):
                return False
            if shown.keys() != approved.keys() and not self._has_keys_of_first_release(
                shown, approved
            ):
                return False
            return all(self.is_same(shown[key], approved[key]) for key in shown if key in approved)
        if isinstance(shown, list):
            if not isinstance(approved, list) or len(shown) != len(approved):
                return False
            if isinstance(shown, ShownSet):
                approved = sorted(approved, key=sort_key)
            return all(map(self.is_same, shown, approved))
        return isinstance(shown, bool) == isinstance(approved, bool) and bool(shown == approved)

    def _has_keys_of_first_release(
        self, shown: dict[str, Any], approved: Mapping[str, Any]
    ) -> bool:
        """Whether the keys differ only as they do in calls that version 0.1.0 stored.

        That version showed an object in the form of a result, with the fields now in `left_out`.
        """
        if not isinstance(shown, ShownObject):
            return False
        old_form = self._snapshots.as_result(shown.instance, otherwise=None)
        if not isinstance(old_form, dict):
            old_form = dict(shown)
        old_form |= shown.left_out
        for key in approved.keys() - shown.keys():  # such as a computed field
            if key not in old_form or not self.is_same(old_form[key], approved[key]):
                return False
        # Such as the default of an excluded field.
        return shown.keys() - approved.keys() <= shown.defaults - old_form.keys()

    def with_approved_defaults(self, sent: Any, shown: Any, approved: Any) -> Any:
        """What was sent, with the approved value filled in for each default that has changed."""
        structure = as_structure(sent)
        if isinstance(shown, list) and isinstance(structure, list) and isinstance(approved, list):
            if len(shown) == len(structure) == len(approved) and not isinstance(shown, ShownSet):
                return list(map(self.with_approved_defaults, structure, shown, approved))
            # There is no telling which item had which default, so all are sent as they were shown.
            return sent if self.is_same(shown, approved) or _has_mask(shown) else approved
        if not all(isinstance(item, Mapping) for item in (structure, shown, approved)):
            return sent
        filled = dict(structure)
        sent_keys = {spelling(str(key)): key for key in filled}
        for key, item in shown.items():
            if key not in approved or self.is_same(item, approved[key]):
                continue
            sent_key = key if key in filled else sent_keys.get(spelling(key), key)
            if isinstance(shown, ShownObject) and key in shown.defaults and not _has_mask(item):
                filled[sent_key] = approved[key]
            elif sent_key in filled:
                filled[sent_key] = self.with_approved_defaults(
                    filled[sent_key], item, approved[key]
                )
        return filled


def _has_mask(shown: Any) -> bool:
    """Whether sending what is shown would put a mask in a secret's place, or lose a credential."""
    if isinstance(shown, ShownObject) and any(shown.left_out.values()):
        return True
    if isinstance(shown, dict):
        return any(map(_has_mask, shown.values()))
    if isinstance(shown, list):
        return any(map(_has_mask, shown))
    return isinstance(shown, MaskedSecret)


def _copy(value: Any) -> Any:
    if type(value) is dict:
        return {key: _copy(item) for key, item in value.items()}
    return [_copy(item) for item in value] if type(value) is list else value
