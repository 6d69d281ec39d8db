"""One run of a script: its calls, its limits, and stopping for approval.

A held script is resumed by running it again from the start. The calls that it had made get their
stored answers, so it arrives at the held call with nothing repeated.
"""

from __future__ import annotations

import json
import re
from contextlib import ExitStack
from typing import Any

import msgspec

from aitools import (
    ApprovalRequired,
    ArgumentError,
    CallOptions,
    CancellationToken,
    Ledger,
    ToolCall,
    ToolCancelled,
    ToolError,
    ToolResult,
    ToolTimeout,
)
from aitools._tools.toolsets import log_error

from ._deadline import Deadline, StillWaiting, ending_soon_after
from ._history import History, ScriptCall, is_only_a_page
from ._journal import Journal
from ._sandbox import Answers, Calls, Finished, Limits, Sandbox, ScriptFailed, ScriptRefused
from ._script_tools import ScriptTools
from ._steps import Batch, Steps, arun_steps, run_steps

_MAX_CODE_CHARS = 100_000
_PRINTED_CHARS_IN_ERROR = 2000
_STATEMENT = re.compile(r"\s|\w+ *=[^=]")  # the end of a block, or an assignment
_DIVERGED = "After the approval it took another course than before, so the held call did not run."


class Script:
    """A script that runs for one call of `run_script`."""

    def __init__(
        self, tools: ScriptTools, code: str, limits: Limits, call: ToolCall, options: CallOptions
    ) -> None:
        if len(code) > _MAX_CODE_CHARS:
            raise ArgumentError(f"A script may have at most {_MAX_CODE_CHARS:,} characters.")
        self._script_tools = tools
        self._registry = tools.registry
        self._code = code
        self._limits = limits
        self._call = call
        is_resumed = call.resumes is not None
        self._history = msgspec.convert(call.state, History) if is_resumed else History.new()
        self._resumes_at = self._history.held_at if is_resumed else None
        self._call_count = 0  # how many calls this run has asked for
        self._callers_token = options.get("cancellation")
        self._token = CancellationToken()
        self._deadline = Deadline(limits.timeout, self._token.cancel)
        self._options: CallOptions = {**options, "cancellation": self._token}
        if (approve := options.get("approve")) is not None:
            self._options["approve"] = self._deadline.paused_during(approve)
        self._journal = None
        if call.id and (ledger := options.get("ledger")) is not None:
            self._journal = Journal(ledger, call, self._history)
            # Two scripts of one turn may have the same id, and so would their calls.
            self._options["ledger"] = Ledger(ledger.store, ledger.key(call), ledger.ttl)

    def run(self) -> dict[str, Any]:
        """Run the script for a sync caller, and return what the model reads."""
        return run_steps(self._steps())

    async def arun(self) -> dict[str, Any]:
        """The async form of `run`."""
        try:
            async with ending_soon_after(self._token):
                return await arun_steps(self._steps(), interrupt=self._token.cancel)
        except StillWaiting:
            log_error(
                "A script's calls did not end when it was stopped. If middleware holds a lock or "
                "a semaphore during a call, make it skip run_script, whose calls it also wraps."
            )
            error = self._error("", printed="")
            raise type(error)(
                f"{error}\nIts last calls were abandoned, and may have run."
            ) from None

    def _steps(self) -> Steps[dict[str, Any]]:
        program = self._script_tools.program(self._code, self._options.get("context"))
        sandbox = None
        try:
            if self._journal is not None:
                yield from _using_store(self._journal.catch_up())
            sandbox = Sandbox(program, self._limits, self._history.now, self._history.seed)
            with sandbox, self._deadline, ExitStack() as exits:
                exits.callback(self._token.on_cancel(sandbox.kill))
                if self._callers_token is not None:
                    exits.callback(self._callers_token.on_cancel(self._token.cancel))
                return (yield from self._run(sandbox))
        except ScriptRefused as refusal:
            raise ArgumentError(f"The script did not run.\n{refusal}") from None
        except ScriptFailed as failure:
            raise self._error(str(failure), sandbox.printed if sandbox else "") from None

    @property
    def _is_replaying(self) -> bool:
        """Whether a resumed script has not yet reached the point where it was held."""
        return self._call_count < len(self._history.calls)

    def _run(self, sandbox: Sandbox) -> Steps[dict[str, Any]]:
        run = sandbox.run(checks_types=not self._is_replaying)
        answers = None
        while True:
            try:
                request = run.send(answers)
            except StopIteration as end:
                finished: Finished = end.value
                break
            except ScriptFailed as failure:
                if self._is_replaying:
                    raise ScriptFailed(f"{_DIVERGED}\n{failure}") from None
                raise
            if isinstance(request, list):
                answers = yield from self._answer(request)
            elif not self._is_replaying:
                self._token.wait(min(request, self._limits.timeout + 1))
            if self._token.cancelled:
                raise ScriptFailed
        if self._is_replaying:
            raise ScriptFailed(_DIVERGED)
        return _for_the_model(finished, sandbox.printed, self._code)

    def _answer(self, calls: Calls) -> Steps[Answers]:
        """Answer a batch of the script's calls: from the history if possible, else by running."""
        known = self._history.calls
        positions = range(self._call_count, self._call_count + len(calls))
        self._call_count += len(calls)
        if self._call_count > self._limits.max_calls:
            raise ScriptFailed(f"A script may make at most {self._limits.max_calls} calls.")
        for at, (name, arguments) in zip(positions, calls, strict=True):
            if at == len(known):
                known.append(ScriptCall(name, arguments))
            elif (known[at].name, known[at].arguments) != (name, arguments):
                raise ScriptFailed(_DIVERGED)

        unanswered = [at for at in positions if known[at].status is None]
        if (held := self._call.resumes) is not None and unanswered:
            if unanswered[0] == self._resumes_at:  # otherwise the ledger already had its answer
                at = unanswered.pop(0)
                yield from self._dispatch([at], [held])
                known[at].approved = _arguments_text(held)
            self._options = {**self._options, "approve": None}  # it was for the held call only
        if unanswered:
            yield from self._dispatch(unanswered, [self._inner_call(at) for at in unanswered])
        return [known[at].for_script() for at in positions]

    def _inner_call(self, at: int) -> ToolCall:
        asked = self._history.calls[at]
        return ToolCall(self._call.id and f"{self._call.id}.{at + 1}", asked.name, asked.arguments)

    def _dispatch(self, positions: list[int], calls: list[ToolCall]) -> Steps[None]:
        """Run calls and record their results. Raises `ApprovalRequired` if one is held."""
        try:
            results: list[ToolResult] = yield Batch(self._registry, calls, self._options)
        except Exception:  # a framework's signal to pause, after which it runs the script again
            yield from self._note_hold()
            raise
        held = None
        for at, call, result in zip(positions, calls, results, strict=True):
            if result.held_call is not None:
                held = held or result.held_call
            elif held is None or not self._is_sequential(call):
                self._history.calls[at].record(result)
        if any(map(is_only_a_page, results)):
            raise ScriptFailed("One of its calls ran earlier, and gave too much to keep.")
        if held is not None and not self._token.cancelled:
            yield from self._note_hold()
            text = (
                f"The script is waiting for a person's approval of its call to {held.name}. "
                f"{self._history.what_ran(self._registry)}"
            )
            raise ApprovalRequired(
                text, held.within(self._call, msgspec.to_builtins(self._history))
            )

    def _note_hold(self) -> Steps[None]:
        if self._journal is not None:
            yield from _using_store(self._journal.add_entry())

    def _is_sequential(self, call: ToolCall) -> bool:
        if call.name not in self._registry:
            return False
        return bool(self._registry[call.name].options.for_call(call).sequential)

    def _error(self, reason: str, printed: str) -> Exception:
        error: type[Exception] = ToolError
        if self._deadline.has_expired:
            error = ToolTimeout
            reason = f"It was stopped after {self._limits.timeout:g} seconds."
        elif self._token.cancelled:
            error, reason = ToolCancelled, "It was cancelled."
        lines = [f"The script did not finish. {reason}", self._history.what_ran(self._registry)]
        if len(printed) > _PRINTED_CHARS_IN_ERROR:
            lines += ["The last that it printed:", printed[-_PRINTED_CHARS_IN_ERROR:]]
        elif printed:
            lines += ["It printed:", printed]
        return error("\n".join(lines))


def _using_store(steps: Steps[None]) -> Steps[None]:
    try:
        yield from steps
    except Exception as error:
        log_error("The store of a script's ledger failed", error)
        raise ScriptFailed("The record of its calls could not be kept.") from None


def _arguments_text(held: ToolCall) -> str | None:
    """A held call's arguments as JSON, or None if it was held inside one of the script's calls."""
    if held.parent is not None:
        return None
    arguments = json.loads(held.to_json())["arguments"]
    return arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)


def _for_the_model(finished: Finished, printed: str, code: str) -> dict[str, Any]:
    try:
        answer = {"result": json.loads(finished.text, parse_constant=str), "printed": printed}
    except (ValueError, RecursionError):
        raise ScriptFailed("Its last value is nested too deeply, or has a huge number.") from None
    last_line = code.rstrip().rpartition("\n")[2]
    if finished.not_run:
        names = ", ".join(finished.not_run)
        answer["note"] = f"Some calls to {names} did not run, since nothing waited for them."
    elif answer["result"] is None and not printed and _STATEMENT.match(last_line):
        answer["note"] = "The result is null, since the script does not end in an expression."
    return answer
