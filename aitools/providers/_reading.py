"""Reading responses and events, as SDK objects or as dicts."""

from __future__ import annotations

import re
from collections.abc import Mapping
from itertools import islice
from typing import Any

from .._core.call_ids import MADE_UP_PREFIX
from .._core.calls import ToolCall
from .._core.faults import listing, quote

KEEP_ALIVE = ("ping", "keepalive")
"""The types of event that servers and gateways send to hold a connection open."""

_GLUED_OBJECTS = r"\}\s*+\{"
_NOT_PYDANTIC = object()


def fields(item: Any) -> Mapping[str, Any]:
    """The fields of a dict or an SDK object, without serialising it. None gives `{}`."""
    if type(item) is dict:
        return item
    if item is None:
        return {}
    declared: dict[str, Any] | None = getattr(item, "__dict__", None)
    # pydantic keeps undeclared fields in a separate dict, and LiteLLM's classes declare few.
    extra: Any = getattr(item, "__pydantic_extra__", _NOT_PYDANTIC)
    if declared is not None and extra is not _NOT_PYDANTIC:
        return {**declared, **extra} if extra else declared
    if isinstance(item, Mapping):
        return item
    if declared is None:
        raise TypeError(f"Expected a dict or an SDK object, not {type(item).__name__}.")
    return declared


def not_a_response(expected: str, found: Mapping[str, Any]) -> TypeError:
    """The error for the wrong object, which would otherwise look like a turn without calls."""
    return TypeError(
        f"calls() takes a whole {expected}, not {_kind(found)}. For events use Stream."
    )


def unknown_event(api: str, found: Mapping[str, Any]) -> TypeError:
    """The error for an unknown event. Ignoring it could silently lose part of a call."""
    return TypeError(f"This Stream takes the events of {api}, and does not know {_kind(found)}.")


def _kind(found: Mapping[str, Any]) -> str:
    if error := found.get("error"):
        return f"the error {quote(str(error))}"
    if kind := found.get("type"):
        return f"one of type {quote(str(kind))}"
    keys = [str(key) for key in islice(found, 10)]
    return f"one with the keys {listing(keys)}" if keys else "an empty one"


def are_ordinary(calls: list[ToolCall]) -> bool:
    """Whether the calls of a successful response can be used as they are.

    This is a short cut for the usual turn. Any other response goes through `Assembly`, as a stream
    does.
    """
    ids = set()
    for call in calls:
        if not (call.id and call.name):
            return False
        text = call.arguments
        if type(text) is str and text.count("{") > 1 and re.search(_GLUED_OBJECTS, text):
            return False
        ids.add(call.id)
    return len(ids) == len(calls)


def provider_id(call_id: str) -> str:
    """The id that a call has in the history: empty if aitools made the id up."""
    # `in` is the quicker test, and rules out nearly every id.
    if MADE_UP_PREFIX in call_id and call_id.startswith(MADE_UP_PREFIX):
        return ""
    return call_id
