"""Why a result cannot be sent: in a few words for the model, and in full for the developer."""

from __future__ import annotations

from .._core.errors import ResultError
from .._core.faults import clip
from .._core.json import MAX_DEPTH

_MAX_STEPS_SHOWN = 12


class Refusal(Exception):
    """Raised at the part of a result that cannot be sent. Each container adds to its `path`.

    Attributes:
        reason: For the model. It reveals nothing about the program or the data.
        detail: For the developer.
    """

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason
        self.detail = detail
        self.path: list[str | int] = []

    def as_error(self) -> ResultError:
        """The error to raise. The model reads its message, but never its `detail`."""
        error = ResultError(
            f"The tool did run, but its result cannot be sent: {self.reason}. "
            "Do not repeat the call if it has side effects."
        )
        steps = [f"[{clip(repr(step), 80)}]" for step in self.path[:_MAX_STEPS_SHOWN]]
        if len(self.path) > _MAX_STEPS_SHOWN:
            steps.append("...")
        error.detail = f"At result{''.join(steps)}: {self.detail}."
        return error


def name_of(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}".removeprefix("builtins.")


def no_json_form(value: object, why: str) -> Refusal:
    detail = f"cannot write this {name_of(type(value))}: {why.removesuffix('.')}"
    return Refusal("part of it has no JSON form", detail)


def repeated_key(key: str) -> Refusal:
    detail = f"two keys of this dict are both written as {clip(repr(key), 80)}"
    return Refusal("two keys of one object are the same as text", detail)


def too_deep() -> Refusal:
    reason = f"it is cyclic, or nested deeper than the limit of {MAX_DEPTH} levels"
    return Refusal(reason, "the nesting passes the limit here")


def too_long(limit: int) -> Refusal:
    reason = f"it is longer than the limit of {limit} characters"
    return Refusal(reason, "to allow more, raise SerializerOptions.max_result_chars above that")
