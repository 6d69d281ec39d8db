"""From an exception to a result, telling the model only what was meant for it."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from types import FrameType

from .._core.calls import ApprovalDenied, ApprovalRequired, ToolCall
from .._core.content import well_formed
from .._core.errors import (
    AIToolsError,
    ArgumentError,
    OutcomeUnknown,
    ResultError,
    ToolCancelled,
    ToolError,
    ToolTimeout,
)
from .._core.faults import clip
from .._core.logs import log_error, log_info
from .._core.results import Status, ToolResult, with_attachments
from .._signature.callables import layers
from .signals import is_signal

PARTLY_RUN = "The call was cancelled; it may have partly run."
_INTERNAL_ERROR = "The tool failed with an internal error."

# These errors say how far a call got, such as "it did not run". An error from a nested call would
# be untrue of the outer call, so they count only while `error.tool` is None.
_ABOUT_THIS_CALL: tuple[tuple[type[AIToolsError], Status], ...] = (
    (ArgumentError, "invalid_arguments"),
    (ApprovalDenied, "denied"),
    (ApprovalRequired, "needs_approval"),
    (ToolTimeout, "timed_out"),
    (OutcomeUnknown, "outcome_unknown"),
    (ResultError, "failed"),
)


class Failures:
    """Turns the exceptions of one tool's calls into results.

    Args:
        exposed: The tool's `expose_errors`.
        in_task: Whether the caller is a task, whose own cancellation must propagate.
    """

    def __init__(self, exposed: tuple[type[BaseException], ...], *, in_task: bool) -> None:
        self._exposed = exposed
        self._in_task = in_task

    def as_result(self, error: BaseException, call: ToolCall) -> ToolResult:
        """The result of a call that raised. An exception meant for the caller is raised again."""
        if self._in_task:
            _raise_if_task_is_cancelled(error, call)
        if not (isinstance(error, Exception) or _is_cancellation(error) or _is_own_exit(error)):
            raise error
        if all(map(is_signal, _leaves(error))):
            raise next(_leaves(error))  # unwrapped, since a framework does not look in groups
        status, text = self._describe(error)
        if isinstance(error, AIToolsError) and error.tool is None:
            error = _with_tool_name(error, call.name)
        result = ToolResult(call.id, call.name, status, text, error, call.provider_data)
        if status == "needs_approval" and isinstance(error, ApprovalRequired):
            return with_attachments(result, held_call=error.call)
        return result

    def _describe(self, error: BaseException) -> tuple[Status, str]:
        if isinstance(error, AIToolsError) and error.tool is None:
            for cls, status in _ABOUT_THIS_CALL:
                if isinstance(error, cls):
                    return status, _message(error)
        if isinstance(error, ToolCancelled):
            return "cancelled", _message(error)
        if _is_cancellation(error):  # the tool awaited a cancelled future of its own
            return "cancelled", PARTLY_RUN
        # A task group reports its tasks' exceptions together. The tool was running by then.
        texts = [self._text_for(leaf) for leaf in _leaves(error)]
        return "failed", "\n".join(dict.fromkeys(texts))

    def _text_for(self, error: BaseException) -> str:
        if isinstance(error, ToolError):
            return _message(error)
        if isinstance(error, ArgumentError) and error.tool is None:
            return _message(error)
        if isinstance(error, self._exposed):
            return well_formed(f"{type(error).__name__}: {error}").removesuffix(": ")
        return _INTERNAL_ERROR


def _message(error: BaseException) -> str:
    # A `ResultError`'s own `str` includes its detail, which is only for the developer.
    text = BaseException.__str__(error) if isinstance(error, ResultError) else str(error)
    return well_formed(text) or "The tool failed."


def _leaves(error: BaseException) -> Iterator[BaseException]:
    if isinstance(error, BaseExceptionGroup):
        for inner in error.exceptions:
            yield from _leaves(inner)
    else:
        yield error


def _with_tool_name(error: AIToolsError, tool: str) -> AIToolsError:
    """The error with its `tool` set, so that an outer call knows it came from a nested call."""
    if isinstance(
        error, ArgumentError | ApprovalRequired | ToolTimeout | OutcomeUnknown | ResultError
    ):
        # A copy, since the user's code may raise the same object in a later call.
        copy = type(error).__new__(type(error))
        vars(copy).update(vars(error))
        copy.args, copy.__context__, copy.__cause__ = error.args, error.__context__, error.__cause__
        copy.__suppress_context__ = error.__suppress_context__
        error = copy.with_traceback(error.__traceback__)
    error.tool = tool
    return error


def _is_cancellation(error: BaseException) -> bool:
    return isinstance(error, getattr(sys.modules.get("asyncio"), "CancelledError", ()))


def _raise_if_task_is_cancelled(error: BaseException, call: ToolCall) -> None:
    """Let the caller's cancellation through, even if the tool's clean-up has replaced it."""
    cancellation = _cancellation_behind(error)
    if cancellation is not None and sys.modules["asyncio"].current_task().cancelling():
        if error is not cancellation:
            log_error(f"The tool {call.name!r} failed while it was being cancelled", error)
        raise cancellation


def _cancellation_behind(error: BaseException | None) -> BaseException | None:
    """The `CancelledError` behind an error: itself, or one that the tool was handling then."""
    frames: set[FrameType] = set()
    # These three classes mean that whoever cancelled has already dealt with the cancellation.
    while error is not None and not isinstance(
        error, TimeoutError | ToolCancelled | BaseExceptionGroup
    ):
        own_frames = _frames(error)
        if frames and frames.isdisjoint(own_frames):
            break  # the caller was handling this error before the call began
        if _is_cancellation(error):
            return error
        frames.update(own_frames)
        error = error.__context__
    return None


def _frames(error: BaseException) -> list[FrameType]:
    frames, traceback = [], error.__traceback__
    while traceback is not None:
        frames.append(traceback.tb_frame)
        traceback = traceback.tb_next
    return frames


def _is_own_exit(error: BaseException) -> bool:
    """Whether the tool itself called `sys.exit`, as argparse does, rather than a signal handler."""
    if not isinstance(error, SystemExit):
        return False
    import signal

    handlers = [signal.getsignal(number) for number in signal.valid_signals()]
    codes = {getattr(layer, "__code__", None) for handler in handlers for layer in layers(handler)}
    return not any(frame.f_code in codes for frame in _frames(error))


def _is_expected(error: BaseException, exposed: tuple[type[BaseException], ...]) -> bool:
    """Whether the developer has left this failure for the model to deal with."""
    if isinstance(error, AIToolsError):
        return isinstance(error, ToolError)
    return isinstance(error, exposed)


def log_result(result: ToolResult, exposed: tuple[type[BaseException], ...] = ()) -> None:
    """Log a call that did not succeed. Its arguments are left out: they may be personal data."""
    error = result.exception
    is_for_developer = (
        result.status == "failed"
        and error is not None
        and not all(_is_expected(leaf, exposed) for leaf in _leaves(error))
    )
    # The name of an unknown tool and the id are the model's text, so they are cut and quoted.
    name, call_id = clip(result.name, 200), clip(str(result.call_id), 200)
    if is_for_developer:
        log_error(f"The tool {name!r} failed in the call {call_id!r}", error)
    else:
        log_info("The call %r to the tool %r ended as %s", call_id, name, result.status)
