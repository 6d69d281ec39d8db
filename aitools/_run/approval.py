"""Holding a call until a person has seen the values that the tool will get."""

from __future__ import annotations

import inspect
import sys
from typing import Any

import msgspec

from .._arguments import AIFunctionArguments
from .._calls import ToolCall
from .._errors import ApprovalDenied, ApprovalRequired, ResultError
from .._json import refusal
from .._plan import Plan
from .._results.encode import ResultEncoder
from .._types.records import OMITTED, Field
from .driving import Wait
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

    async def is_needed(self, values: list[Any], wait: Wait) -> bool:
        needed = self._rule
        if callable(needed):
            needed = needed({field.name: v for field, v in self._present(values)} | values[-1])
        return bool(await wait(needed) if inspect.isawaitable(needed) else needed)

    async def obtain(self, call: ToolCall, values: list[Any], invocation: Invocation) -> None:
        """Return only if the tool may run."""
        if not await self.is_needed(values, invocation.wait):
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
        if self._as_json(call.original, values) != call.arguments:
            raise refusal("the arguments that were shown for approval", "but they have changed")

    def _shown(self, call: ToolCall, values: list[Any]) -> ToolCall:
        sent = call.arguments if call.original is None else call.original
        sent = sent.source if isinstance(sent, AIFunctionArguments) else sent
        arguments = self._as_json(sent, values)
        try:
            # Not so if, say, a constructor turns dollars into cents.
            converts_back = bool(self._reader.carefully(arguments) == values)
        except Exception:
            converts_back = False
        original = None if converts_back else sent or {}
        return ToolCall(call.id, call.name, arguments, call.provider_data, original)

    def _as_json(self, sent: Any, values: list[Any]) -> dict[str, Any]:
        named = [(field.key, value) for field, value in self._present(values)]
        shown = {}
        for key, value in [*named, *values[-1].items()]:
            try:
                shown[key] = self._to_json(value)
            except ResultError:  # a sentinel default, or a class that only a dec_hook knows
                if key in (given := AIFunctionArguments(sent)):
                    shown[key] = given[key]
        return shown
