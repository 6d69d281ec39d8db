"""pydantic's validation errors, as faults."""

from __future__ import annotations

import sys
from collections.abc import Sequence

import msgspec

from ..._core.faults import Fault, clip

_MAX_FAULTS = 20
_CARRIES_FAULTS = "aitools_faults"


def faults_from_pydantic(error: Exception, given: object) -> list[Fault]:
    """The faults that pydantic found in `given`; none if the error is not pydantic's."""
    core = sys.modules.get("pydantic_core")
    if core is None:
        return []
    if isinstance(error, core.PydanticCustomError | core.PydanticKnownError):
        return [Fault("invalid", detail=clip(str(error), 300))]
    if not isinstance(error, core.ValidationError):
        return []
    faults: list[Fault] = []
    for item in error.errors(include_url=False, include_input=False)[:_MAX_FAULTS]:
        path = _steps_sent(item["loc"], given)
        if item["type"] == _CARRIES_FAULTS:
            for fault in item["ctx"]["faults"]:
                faults.append(msgspec.structs.replace(fault, path=path + fault.path))
            continue
        if item["type"] == "missing":
            path += item["loc"][-1:]
        message = item["msg"].removeprefix("Value error, ").partition(" or instance of ")[0]
        faults.append(Fault("invalid", path, detail=clip(message, 300)))
    # The members of a union often find the same fault.
    distinct = {str(fault): fault for fault in faults}
    return list(distinct.values())[:_MAX_FAULTS]


def error_carrying(faults: list[Fault]) -> Exception:
    """What a validator raises to get these faults through pydantic, as one error."""
    from pydantic_core import PydanticCustomError

    return PydanticCustomError(_CARRIES_FAULTS, "Input is not valid", {"faults": faults})


def _steps_sent(location: Sequence[str | int], given: object) -> tuple[str | int, ...]:
    """pydantic's path also names the members of unions. Keep the steps that the model sent."""
    path: list[str | int] = []
    for step in location:
        is_key = isinstance(given, dict) and step in given
        is_index = isinstance(given, list) and step in range(len(given))
        if is_key or is_index:
            path.append(step)
            given = given[step]  # type: ignore[index]
    return tuple(path)
