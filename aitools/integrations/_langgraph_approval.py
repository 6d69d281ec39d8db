"""Running a call in a LangGraph node, where `approve` may pause the graph with `interrupt()`.

LangGraph resumes by running the paused task again from its start. It gives the answers to that
task's `interrupt()` calls by position, without knowing which tool call each was for.

How a call pauses and resumes:

1. `_start` runs the call. If `approve` interrupts, the call ends as a held call.
2. `_pause` saves the held call in a `_History`, through `Notes`, and raises the interrupt again.
3. When the task runs again, `_resume` finds the history, gets the answer from `approve`, and runs
   the saved held call. If that holds an inner call, steps 2 and 3 repeat.
4. The result is saved too, in case the task starts over once more.

Guarantees:

- An answer counts only for the held call that was shown, which runs with the values shown.
- Once an approved call's result is saved, a task that starts over gets it and runs nothing.
- A call pauses only a task that it has to itself. Another call in that task would run again, or
  could be given the answer. A call that cannot pause safely is refused.

The private parts of LangGraph that this needs are listed in `_langgraph.py`.
"""

from __future__ import annotations

import inspect
import json
import threading
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
from langchain_core.runnables import RunnableConfig
from langgraph.errors import GraphInterrupt
from langgraph.runtime import get_runtime

from aitools import CallOptions, ToolCall, ToolResult
from aitools._tools.hosting import Bridge, block_on
from aitools._tools.resuming import may_be_held, not_run, refusal_to_pause

from ._langgraph import has_had_an_answer
from ._langgraph_notes import Notes
from ._pauses import holding, pause_behind

_NOT_ALONE = "It needs approval, which cannot be asked for here. Send it again as the only call."
_REMEDY = (
    "LangGraph runs a paused task again, so only a call that has its task to itself can pause it. "
    "Use create_agent, or give the ToolNode one call at a time: Send(node, [call])."
)
_MAX_ATTEMPTS_KEPT = 10_000


class _Attempt:
    """One run of a task, as far as this process has seen it.

    Attributes:
        calls: How many of our calls have started in it.
        is_paused: Whether one of those calls has paused the graph.
        has_run_out_of_answers: Whether an `interrupt()` has raised, so no answer is left waiting.
    """

    calls = 0
    is_paused = False
    has_run_out_of_answers = False


_lock = threading.Lock()
_attempts: dict[Hashable, _Attempt] = {}  # the oldest comes first


def _join_attempt() -> _Attempt:
    """Count one more call in the current run of the current task."""
    with _lock:
        attempt = _attempts.setdefault(get_runtime().execution_info, _Attempt())
        attempt.calls += 1
        if len(_attempts) > _MAX_ATTEMPTS_KEPT:
            del _attempts[next(iter(_attempts))]
        return attempt


class _History(msgspec.Struct):
    """What has happened to one call. It is saved as JSON, so its field names must not change.

    Attributes:
        task: The task in which it happened.
        held: The held calls that were asked about, as JSON: the call itself, then any inner ones.
        tool_has_paused: Whether the tool has called `interrupt()` itself.
        was_approved: Whether the last held call was approved.
        result: The stored result, once there is one.
    """

    task: str
    held: list[str] = []
    tool_has_paused: bool = False
    was_approved: bool = False
    result: str | None = None


class GraphCall:
    """One call in a node, whose bridge has an `approve`.

    Args:
        has_other_calls: Whether the task is known to have further calls.
        is_async: If False, `run` blocks, and its coroutine never suspends.
    """

    def __init__(
        self, bridge: Bridge, config: RunnableConfig, *, has_other_calls: bool, is_async: bool
    ) -> None:
        self._bridge = bridge
        self._config = config
        self._notes = Notes(config, is_async)
        self._task: str = config["configurable"]["checkpoint_ns"]
        self._has_other_calls = has_other_calls
        self._is_async = is_async

    async def run(self, call: ToolCall, options: CallOptions) -> ToolResult:
        """Run the call, or resume it after a pause."""
        self._attempt = _join_attempt()
        if self._attempt.is_paused:  # LangGraph drops this result, and makes the call again
            return ToolResult(call.id, call.name, "cancelled", "Another call has paused the graph.")
        registry = self._bridge.registry
        # The tool may be gone, as when an MCP server has changed its list.
        if call.name not in registry or not may_be_held(registry[call.name]):
            return await self._dispatch(call, options)
        self._key = json.dumps([call.id, call.name, call.arguments], sort_keys=True, default=str)
        self._history = await self._read_history()
        try:
            return await self._run_until_answered(call, options)
        except GraphInterrupt:
            if not self._attempt.is_paused:  # so the tool interrupted, and not `approve`
                self._history.tool_has_paused = True
                await self._write_history()
            raise

    async def _run_until_answered(self, call: ToolCall, options: CallOptions) -> ToolResult:
        history = self._history
        if history.held:
            result = await self._resume(history.held, options)
        else:
            result = await self._start(call, options)
        while (held := result.held_call) is not None:
            refusal = refusal_to_pause(self._bridge.registry, call.name, result)
            if refusal is not None or not self._may_pause():
                result = refusal or not_run(held, _NOT_ALONE, _REMEDY)
                await self._note_question()
                break
            history.held.append(held.to_json())
            pause = pause_behind(result)
            if isinstance(pause, GraphInterrupt):
                await self._pause(pause)
            # This is an inner call that `approve` has not seen yet.
            result = await self._resume(history.held[-1:], options)
        if history.held:
            history.result = result.to_json()
            await self._write_history()
        return result

    async def _start(self, call: ToolCall, options: CallOptions) -> ToolResult:
        """Run a call for the first time. If `approve` interrupts, the result is a held call."""
        users_approve: Any = options["approve"]
        attempt = self._attempt
        was_asked_before = await self._notes.read(self._task) is not None

        def approve(held: ToolCall) -> Any:
            # An answer for another call may be waiting, which `interrupt()` would give to this one.
            if was_asked_before and not attempt.has_run_out_of_answers:
                return refused(held)
            with holding_if_paused(held):
                answer = users_approve(held)
            if inspect.isawaitable(answer):
                return awaited(answer, held)
            return checked(answer, held)

        async def awaited(answer: Any, held: ToolCall) -> Any:
            with holding_if_paused(held):
                return checked(await answer, held)

        def checked(answer: Any, held: ToolCall) -> Any:
            # The answer may be for a tool outside the bridge, whose pause leaves no note.
            if self._has_other_calls and has_had_an_answer(self._config):
                return refused(held)
            return answer

        def refused(held: ToolCall) -> str:
            not_run(held, _NOT_ALONE, _REMEDY)  # only to log the remedy
            return _NOT_ALONE

        @contextmanager
        def holding_if_paused(held: ToolCall) -> Iterator[None]:
            try:
                yield
            except GraphInterrupt as pause:
                attempt.has_run_out_of_answers = True
                raise holding(held) from pause

        return await self._dispatch(call, {**options, "approve": approve})

    async def _resume(self, stored_calls: list[str], options: CallOptions) -> ToolResult:
        """Get the answer for the last of these held calls, and run that call with it.

        `approve` is asked about the earlier calls too, since answers are given by position.
        """
        users_approve: Any = options["approve"]
        try:
            for stored in stored_calls:
                answer = users_approve(ToolCall.from_json(stored))
                if inspect.isawaitable(answer):
                    answer = await answer if self._is_async else block_on(answer)
        except GraphInterrupt as pause:
            if self._attempt.calls > 1:
                return not_run(ToolCall.from_json(stored), _NOT_ALONE, _REMEDY)
            await self._pause(pause)
        history = self._history
        if history.was_approved and history.result is not None:
            return ToolResult.from_json(history.result)
        history.was_approved = answer is True
        history.result = None
        held = ToolCall.from_json(stored_calls[-1])
        return await self._dispatch(held, {**options, "approve": lambda shown: answer})

    async def _dispatch(self, call: ToolCall, options: CallOptions) -> ToolResult:
        if self._is_async:
            return await self._bridge.arun(call, options)
        return self._bridge.run(call, options)

    def _may_pause(self) -> bool:
        # `_resume` skips the tool's own `interrupt()`, so `approve` would get the tool's answer.
        if self._history.tool_has_paused:
            return False
        return not self._has_other_calls and self._attempt.calls == 1

    async def _pause(self, pause: GraphInterrupt) -> None:
        self._attempt.is_paused = True
        await self._write_history()
        await self._note_question()
        raise pause

    async def _note_question(self) -> None:
        """Record that an answer may be waiting in this task, so that no new call takes it."""
        await self._notes.write(self._task, "asked")

    async def _read_history(self) -> _History:
        text = await self._notes.read(self._key)
        if text is None:
            return _History(self._task)
        history = msgspec.json.decode(text, type=_History)
        if history.task == self._task:
            return history
        if history.result is not None:  # an earlier call, whose id the model has used again
            return _History(self._task)
        # `update_state` during a pause makes a new task, which gets only the next answer.
        return _History(self._task, history.held[-1:])

    async def _write_history(self) -> None:
        await self._notes.write(self._key, msgspec.json.encode(self._history).decode())
