"""The extra steps of a call that has a ledger, so that it runs at most once.

    recorded              replays a recorded result; else records what the middleware returns
      middleware
        unless_forbidden  ends a call that must not run; inside middleware, so tracing sees it
          approval
            claiming      claims the call, once its arguments are valid, approved and injected
              resources
                starting  notes that the function is being called

The steps share one `_Attempt` through a context variable. If the function never started, the claim
is released and the call can be dispatched again. If it is unclear whether the function finished,
the claim stays, and later dispatches give `"outcome_unknown"`.
"""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from msgspec.structs import replace

from .._core.call_options import CallOptions
from .._core.calls import ToolCall, outermost
from .._core.errors import AIToolsError, OutcomeUnknown, ToolError
from .._core.faults import clip
from .._core.fingerprints import fingerprint_of
from .._core.json import plain_copy
from .._core.ledger import Ledger
from .._core.logs import log_error
from .._core.results import Status, ToolResult
from .._core.tool_options import ToolOptions
from .call_records import CallRecords
from .failures import Failures
from .signals import is_run_again_after
from .steps import Pending, Step, cancelled_before_start, check_not_cancelled
from .waiting import Wait, directly

_UNFINISHED: frozenset[Status] = frozenset({"timed_out", "cancelled", "outcome_unknown"})
_UNKNOWN = (
    "This call was started before, and its outcome is unknown: it may still be running, or may "
    "have partly run. It was not run again. Find out what it did before you repeat it."
)
_NOT_CHECKED = "The call did not run now, since it could not be checked whether it had run before."


class _Attempt:
    """One dispatch of a call. Middleware may start the tool several times within it.

    Args:
        may_repeat: Whether the tool is safe to run again, so that it needs no claim.
        outer: The attempt whose tool has made this call, if any.

    Attributes:
        reason_not_to_run: Why the tool must not run, once that is known.
    """

    reason_not_to_run: AIToolsError | None = None
    _has_forbidden_inner_call = False

    def __init__(
        self, call: ToolCall, ledger: Ledger, may_repeat: bool, outer: _Attempt | None
    ) -> None:
        self.call = call
        self._ledger = ledger
        self._key = self._records_key = ledger.key(call)
        if outer is not None and outer._key == self._key:  # a tool has handed on its own call
            self._records_key = f"{outer._records_key}:inner"
        self._records = CallRecords(ledger, self._records_key, call)
        self._may_repeat = may_repeat
        self._outer = outer
        # A worker thread may reach `start` just as its caller times out and reaches `end`.
        # `setdefault` is atomic, so both agree on which came first.
        self._first_event: dict[str, str] = {}

    async def look_up(self, wait: Wait) -> ToolResult | None:
        """The recorded result. If there is none, note any reason not to run."""
        try:
            result = await self._records.read_result(wait)
            if result is None and not self._may_repeat and await self._records.owner(wait):
                self._forbid(OutcomeUnknown(_UNKNOWN))
            return result
        except Exception as error:
            self._forbid(self._store_failure(error))
            return None

    async def claim(self, wait: Wait) -> None:
        """Claim the call, and raise if the tool may not run."""
        try:
            is_won = self._may_repeat or await self._records.claim(wait)
        except Exception as error:
            raise self._forbid(self._store_failure(error)) from error
        if not is_won:
            raise self._forbid(OutcomeUnknown(_UNKNOWN))
        if self._first_event.get("event") == "end":  # the caller gave up meanwhile
            await self.release(wait)

    def start(self) -> None:
        """Note that the tool starts now. Raises if the call has already ended."""
        if self._first_event.setdefault("event", "start") != "start":
            raise cancelled_before_start()

    def end(self) -> bool:
        """Note that the call has ended. Gives whether the tool has started."""
        return self._first_event.setdefault("event", "end") == "start"

    async def settle(self, result: ToolResult, wait: Wait) -> ToolResult:
        """Record the result, release the claim or leave it. Gives the result for the caller."""
        try:
            if not self.end():
                await self.release(wait)
                # The dispatch that has the claim may have finished by now.
                if isinstance(self.reason_not_to_run, OutcomeUnknown):
                    return await self._records.read_result(wait) or result
            elif self._will_be_resumed(result):
                await self.release(wait)
            elif self._is_final(result):
                await self._records.write_result(result, wait)
        except Exception as error:
            self._log("record", error)
        return result

    async def release(self, wait: Wait) -> None:
        """Let a later dispatch run the call."""
        try:
            await self._records.release(wait)
        except Exception as error:
            self._log("release", error)

    def _will_be_resumed(self, result: ToolResult) -> bool:
        """Whether the result has a held call that will enter this tool again once approved."""
        held = result.held_call
        if held is None:
            return False
        if held.parent is not None:
            return outermost(held).name == self.call.name
        return self._ledger.key(held) == self._key

    def _is_final(self, result: ToolResult) -> bool:
        """Whether to record the result of a tool that started, for every later dispatch."""
        if not self._may_repeat:
            return result.status not in _UNFINISHED
        # This tool may run again, so do not record a result that only says that an inner call has
        # yet to run, or is running elsewhere.
        if result.status == "failed":
            return not self._has_forbidden_inner_call
        return result.status == "ok"

    def _forbid(self, reason: AIToolsError) -> AIToolsError:
        self.reason_not_to_run = reason
        outer = self._outer
        while outer is not None:
            outer._has_forbidden_inner_call = True
            outer = outer._outer
        return reason

    def _store_failure(self, error: Exception) -> ToolError:
        self._log("check", error)
        failure = ToolError(_NOT_CHECKED)
        failure.__cause__ = error
        return failure

    def _log(self, verb: str, error: Exception) -> None:
        call_id = clip(str(self.call.id), 200)
        log_error(f"The ledger could not {verb} the call {call_id!r} of {self.call.name!r}", error)


# Each call has its own copy of the context variables, which its inner calls inherit.
_current: ContextVar[_Attempt] = ContextVar("aitools_ledger_attempt")


def recorded(inner: Step, tool_options: ToolOptions, failures: Failures, wait: Wait) -> Step:
    """Replay the call's recorded result, or else run `inner` and record its result."""
    may_repeat = _may_repeat(tool_options)

    async def step(arguments: Any, call: ToolCall, options: CallOptions) -> ToolResult:
        ledger, outer = options["ledger"], _current.get(None)
        assert ledger is not None
        call = replace(call, arguments=_copy_of(arguments), fingerprint=fingerprint_of(call))
        attempt = _Attempt(call, ledger, may_repeat, outer)
        if (replayed := await attempt.look_up(wait)) is not None:
            return replayed
        _current.set(attempt)
        try:
            try:
                outcome = inner(call.arguments, call, options)
                result = outcome if type(outcome) is ToolResult else await outcome
            except BaseException as error:
                result = failures.as_result(error, call)
        except Exception as signal:
            if not attempt.end() or is_run_again_after(signal):
                await attempt.release(wait)
            raise
        return await attempt.settle(result, wait)

    return step


async def is_known(ledger: Ledger, call: ToolCall, tool_options: ToolOptions) -> bool:
    """Whether a dispatch would now give a recorded result or `"outcome_unknown"`."""
    attempt = _Attempt(call, ledger, _may_repeat(tool_options), None)
    result = await attempt.look_up(directly)
    return result is not None or isinstance(attempt.reason_not_to_run, OutcomeUnknown)


def _may_repeat(tool_options: ToolOptions) -> bool:
    return bool(tool_options.idempotent or tool_options.read_only or tool_options.forwards)


def _copy_of(arguments: Any) -> Any:
    """Copy the arguments: if a tool changed the caller's dict, a retry would get another key."""
    try:
        return plain_copy(arguments)
    except RecursionError:  # reading the arguments will refuse them
        return arguments


def unless_forbidden(inner: Step) -> Step:
    """Raise, before approval is asked for, if the look-up found that the call must not run."""

    def step(arguments: Any, call: ToolCall, options: CallOptions) -> ToolResult | Pending:
        reason_not_to_run = _current.get().reason_not_to_run
        if reason_not_to_run is not None:
            raise reason_not_to_run
        return inner(arguments, call, options)

    return step


def claiming(inner: Callable[..., Any], wait: Wait) -> Callable[..., Any]:
    """Claim the call before any resource opens, since a resource might lock the store's file."""

    async def execute(*given: Any) -> ToolResult:
        await _current.get().claim(wait)
        result = inner(*given)
        return result if type(result) is ToolResult else await result

    return execute


def starting(inner: Callable[..., Any]) -> Callable[..., Any]:
    """Note that the tool's function is called."""

    def execute(*given: Any) -> Any:
        *_, options = given
        check_not_cancelled(options)
        _current.get().start()
        return inner(*given)

    return execute
