"""Holding a call until a person has seen the values that the tool will get."""

from __future__ import annotations

import inspect
import sys
from contextlib import suppress
from typing import Any

import msgspec

from .._arguments import AIFunctionArguments, with_host
from .._calls import ToolCall
from .._errors import ApprovalDenied, ApprovalRequired, ResultError
from .._json import parse, parse_object, plain_copy, refusal
from .._plan import Plan
from .._results.encode import ResultEncoder
from .._types.records import OMITTED, Field, spelling
from .invocation import Invocation
from .reader import Reader


class Approval:
    """The approval step of one tool."""

    def __init__(self, plan: Plan, reader: Reader) -> None:
        self._rule = plan.options.get("requires_approval")
        self._reader = reader
        self._fields = reader.record.fields
        unlimited = msgspec.structs.replace(plan.serializer, max_result_chars=sys.maxsize)
        self._to_json = ResultEncoder(unlimited).to_json

    def _present(self, values: list[Any]) -> list[tuple[Field, Any]]:
        return [pair for pair in zip(self._fields, values, strict=False) if pair[1] is not OMITTED]

    async def is_needed(self, sent: Any, values: list[Any], invocation: Invocation) -> bool:
        needed = self._rule
        if callable(needed):
            host = with_host(sent, invocation.host)
            named = {field.name: value for field, value in self._present(values)} | values[-1]
            needed = needed(
                AIFunctionArguments(named, services=host.services, context=host.context)
            )
        needed = await invocation.wait(needed) if inspect.isawaitable(needed) else needed
        return needed is None or bool(needed)  # None is a forgotten `return`

    async def obtain(self, call: ToolCall, values: list[Any], invocation: Invocation) -> None:
        """Return only if the tool may run."""
        if not await self.is_needed(call.arguments, values, invocation):
            return
        shown = self._shown(call, values)
        if (approve := invocation.host.get("approve")) is None:
            raise ApprovalRequired("This call needs a person's approval. It has not run.", shown)
        answer = approve(shown)
        if inspect.isawaitable(asking := answer):
            from .stopping import NOT_RUN, watch_task

            answer = await invocation.wait(watch_task(lambda: asking, invocation, None, NOT_RUN))
        if answer is not True:
            raise ApprovalDenied("This call was denied, and did not run.", shown)

    def check_unedited(self, call: ToolCall, values: list[Any]) -> None:
        """A call that resumes from `original` must still be the one that was shown."""
        if self._shown(call, values).arguments != call.arguments:
            raise refusal("the arguments that were shown for approval", "but they have changed")

    def _shown(self, call: ToolCall, values: list[Any]) -> ToolCall:
        sent = AIFunctionArguments(call.arguments if call.original is None else call.original)
        arguments, original = self._as_json(values), None
        # Not so if a constructor turns dollars into cents, or a class hides a field.
        if not self._converts_to(arguments, values):
            exact = plain_copy(dict(parse_object(sent.source, True)), lambda number: number.text)
            # With its defaults pinned, since one may be new each time, like a UUID.
            pinned = _filled_in(exact, arguments)
            original = pinned if self._converts_to(pinned, values) else sent.source or {}
            arguments = _filled_in(arguments, dict(sent))
        return ToolCall(call.id, call.name, arguments, call.provider_data, original)

    def _converts_to(self, arguments: Any, values: list[Any]) -> bool:
        try:
            return bool(self._reader.carefully(arguments) == values)
        except Exception:
            return False

    def _as_json(self, values: list[Any]) -> dict[str, Any]:
        named = [(field.key, value) for field, value in self._present(values)]
        shown = {}
        for key, value in [*named, *values[-1].items()]:
            with suppress(ResultError):  # a sentinel default, or a class that only a dec_hook knows
                shown[key] = self._to_json(value)
        return shown


def _filled_in(value: Any, more: Any) -> Any:
    """JSON with, at every depth, the keys that only `more` has."""
    if type(more) is str and type(value) in (dict, list):
        with suppress(ValueError):
            more = plain_copy(parse(more, True))
    if type(value) is type(more) is list and len(value) == len(more):
        return list(map(_filled_in, value, more))
    if not (type(value) is type(more) is dict):
        return value
    others = {spelling(str(key)): key for key in more}
    filled = {
        key: _filled_in(item, more.get(others.pop(spelling(str(key)), None)))
        for key, item in value.items()
    }
    return filled | {key: more[key] for key in others.values()}
