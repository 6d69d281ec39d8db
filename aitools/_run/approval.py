"""Holding a call until a person has seen the values that the tool will get."""

from __future__ import annotations

import inspect
import sys
from contextlib import suppress
from typing import Any

import msgspec

from .._core.arguments import AIFunctionArguments, with_host
from .._core.calls import ToolCall
from .._core.errors import ApprovalDenied, ApprovalRequired, ResultError
from .._core.json import Number, parse, parse_object, plain_copy, refusal
from .._plan.plan import Plan
from .._plan.reader import Reader
from .._results.encode import ResultEncoder
from .._results.simplify import has_iterator_fields, is_pydantic
from .._types.records import OMITTED, Field, spelling
from .invocation import Invocation


class Approval:
    """The approval step of one tool."""

    def __init__(self, plan: Plan, reader: Reader) -> None:
        self._rule = plan.options.get("requires_approval")
        self._reader = reader
        self._fields = reader.record.fields
        models = {f.key: _models_in(f) for f in self._fields}
        self._has_models = any(models.values())
        # Writing these as JSON would use them up, so they are shown as they were sent.
        self._lazy = {key for key, found in models.items() if any(map(has_iterator_fields, found))}
        unlimited = msgspec.structs.replace(plan.serializer, max_result_chars=sys.maxsize)
        self._encoder = ResultEncoder(unlimited)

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
        if _unordered(self._shown(call, values).arguments) != _unordered(call.arguments):
            raise refusal("the arguments that were shown for approval", "but they have changed")

    def _shown(self, call: ToolCall, values: list[Any]) -> ToolCall:
        sent = AIFunctionArguments(call.arguments if call.original is None else call.original)
        arguments, original = self._as_json(values), None
        # Not enough if a constructor turns dollars into cents, or a model knows what was left out.
        if self._has_models or not self._converts_to(arguments, values):
            exact = plain_copy(dict(parse_object(sent.source, True)), _exactly)
            # A default that is new each time, like a UUID, is pinned.
            fresh = _differences(arguments, self._as_json(self._reader.carefully(sent)))
            original = (
                self._encoder.marshal(_filled_in(exact, fresh))[0] if fresh else sent.source or {}
            )
            arguments = _filled_in(arguments, dict(sent))  # with the fields that a class hides
        return ToolCall(call.id, call.name, arguments, call.provider_data, original)

    def _converts_to(self, arguments: Any, values: list[Any]) -> bool:
        try:
            return bool(self._reader.carefully(arguments) == values)
        except Exception:
            return False

    def _as_json(self, values: list[Any]) -> dict[str, Any]:
        named = [
            (field.key, value)
            for field, value in self._present(values)
            if field.key not in self._lazy
        ]
        shown = {}
        for key, value in [*named, *values[-1].items()]:
            with suppress(ResultError):  # a sentinel default, or a class that only a dec_hook knows
                shown[key] = self._encoder.to_json(value)
        return shown


def _models_in(field: Field) -> list[Any]:
    nodes = field.node.descendants()
    classes = [getattr(node, "cls", None) or getattr(node, "annotation", object) for node in nodes]
    return [cls for cls in classes if is_pydantic(cls)]


def _exactly(number: Number) -> msgspec.Raw:
    return msgspec.Raw(number.text)


def _unordered(value: Any) -> Any:
    """JSON with its arrays sorted, since another process writes a set in another order."""
    if type(value) is dict:
        return sorted((key, _unordered(item)) for key, item in value.items())
    return sorted(map(_unordered, value), key=repr) if type(value) is list else value


def _differences(value: Any, other: Any) -> Any:
    """The parts of some JSON that another of the same shape does not share."""
    if type(value) is type(other) is dict:
        changed = [key for key in value if value[key] != other.get(key)]
        return {key: _differences(value[key], other.get(key)) for key in changed}
    if type(value) is type(other) is list and len(value) == len(other):
        return list(map(_differences, value, other))
    return value


def _filled_in(value: Any, more: Any) -> Any:
    """JSON with, at every depth, the keys that only `more` has."""
    with suppress(ValueError):  # either may have been sent inside a string
        if type(more) is str and type(value) in (dict, list):
            more = plain_copy(parse(more, True))
        elif type(value) is str and type(more) in (dict, list):
            value = plain_copy(parse(value, True), _exactly)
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
