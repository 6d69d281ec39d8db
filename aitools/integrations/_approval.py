"""Running a call that a person approved in a framework which kept only the model's arguments.

Without the held call there is no record of the converted values. So the tool may run only if
what it would get follows from those arguments. It does not when middleware rewrites them, or when
a default is made anew for each call, as a UUID or today's date is.
"""

from __future__ import annotations

import json
import logging
from collections.abc import Iterator
from datetime import datetime
from decimal import Decimal
from typing import Any

from aitools import AIFunctionArguments, AIFunctionDeclaration, Approve, ToolCall

_MAY_MEAN_DEFAULT = (None, "", "None", "null")
# A schema does not state the default that `default_factory=list` makes, but it is always the same.
_EMPTY: tuple[Any, ...] = (None, [], {})


def approve_as_sent(
    tool: AIFunctionDeclaration, arguments: Any, *, saw_converted_values: bool, remedy: str
) -> Approve:
    """The `approve` for such a call.

    Args:
        arguments: What the person approved.
        saw_converted_values: Whether they may also have been shown the converted values. Then
            the user's own validators must not have changed any, since they might now give others.
        remedy: What the developer can do about a refusal, for the log.
    """

    def approve(held: ToolCall) -> bool | str:
        sent = dict(AIFunctionArguments(arguments))
        changed = _rewritten_keys(sent, held)
        # A held call has no `original` if no code of the user's took part in converting it.
        compares_values = saw_converted_values and held.original is not None
        comparison = _Comparison(tool, compares_values)
        unseen = changed or list(comparison.unseen_keys(sent, held.arguments))
        if not unseen:
            return True
        keys = ", ".join(unseen)
        logging.getLogger("aitools").error(
            "The approved call %r of %r did not run, because its approver may have seen other "
            "values for: %s. %s",
            held.id,
            held.name,
            keys,
            remedy,
        )
        return (
            f"The tool would have got values that were not approved, for: {keys}. "
            "You can send the call again with these written out in full."
        )

    return approve


def _rewritten_keys(sent: dict[str, Any], held: ToolCall) -> list[str]:
    """The parameters that middleware changed before the call was held."""
    if held.original is None:
        return []
    original = dict(AIFunctionArguments(held.original))
    return [key for key in sent | original if _member(sent, key) != _member(original, key)]


def _member(arguments: dict[str, Any], key: str) -> str | None:
    """As text, so that true is not the same as 1."""
    if key not in arguments:
        return None
    return json.dumps(arguments[key], sort_keys=True, default=str)


class _Comparison:
    """Compares what was sent with the values that the tool would get."""

    def __init__(self, tool: AIFunctionDeclaration, compares_values: bool) -> None:
        self._fixed_defaults = list(_defaults_in(tool.json_schema))
        self._compares_values = compares_values

    def unseen_keys(self, sent: Any, values: dict[str, Any]) -> Iterator[str]:
        """The keys of an object whose values do not follow from what was sent."""
        if not isinstance(sent, dict):
            sent = {}
        for key, value in values.items():
            sent_value = sent.get(key)
            if sent_value in _MAY_MEAN_DEFAULT and sent_value != value:
                follows = value in _EMPTY or (key, value) in self._fixed_defaults
            else:
                follows = self._follows(sent_value, value)
            if not follows:
                yield key

    def _follows(self, sent: Any, value: Any) -> bool:
        if isinstance(value, dict):
            return not list(self.unseen_keys(sent, value))
        if isinstance(value, list):
            return self._items_follow(sent if isinstance(sent, list) else [sent], value)
        return not self._compares_values or _is_same_scalar(sent, value)

    def _items_follow(self, sent: list[Any], values: list[Any]) -> bool:
        if len(sent) == len(values) and all(map(self._follows, sent, values)):
            return True
        if any(isinstance(value, dict | list) for value in values):
            return False
        # A set is shown in another order, and without repeats.
        return not self._compares_values or set(map(str, sent)) == set(map(str, values))


def _defaults_in(schema: Any) -> Iterator[tuple[str, Any]]:
    """Each key, at any depth, with the default that the schema states for it."""
    if isinstance(schema, list):
        for item in schema:
            yield from _defaults_in(item)
    elif isinstance(schema, dict):
        for key, item in schema.items():
            if isinstance(item, dict) and "default" in item:
                yield key, item["default"]
            yield from _defaults_in(item)


def _is_same_scalar(sent: Any, value: Any) -> bool:
    """Whether two scalars are the same, or spell the same number or time."""
    for parse in (str, Decimal, datetime.fromisoformat):
        try:
            if parse(str(sent)) == parse(str(value)):
                return True
        except (ValueError, ArithmeticError):
            continue
    return False
