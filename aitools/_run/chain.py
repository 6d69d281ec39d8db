"""Putting the steps of a tool together, once, when it is first called.

Each feature wraps the step inside it, and a tool gets only those that it uses. From the outside:

    middleware          any number
    checks              refuses a call that is cut off or already cancelled
    approval            also resumes a held call
    progress
    stopping            on the loop or on a thread, under the timeout and the token
    calling             read, inject, open resources, call the function
    marshaling          inside `calling`, so that the resources are still open

A call that has a ledger takes a chain of its own, with the further steps of `at_most_once`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._core.call_options import CallOptions
from .._core.calls import ToolCall
from .._core.cancellation import CancellationToken
from .._core.conversion_options import SerializerOptions
from .._core.lazy import cached_property, lazy_import
from .._core.progress import Progress
from .._core.results import ToolResult
from .._core.tool_options import ToolOptions
from .._plan.plan import Plan
from .calling import calling
from .failures import Failures
from .marshaling import marshaling
from .steps import Pending, Step, check_not_cancelled, cut_off_error
from .text_limit import NO_LIMIT, TextLimit, noting_limit
from .waiting import Request, Wait, directly

_at_most_once = lazy_import("aitools._run.at_most_once")
_middleware = lazy_import("aitools._run.middleware")
_progress = lazy_import("aitools._run.progress")


class Chain:
    """The steps of one tool, for one kind of caller.

    Args:
        is_async: Whether the caller awaits the call.
        needs_text: False for `invoke`, which gives only the value.
        has_ledger: Whether to add the steps of `at_most_once`. Only `steps_with_ledger` sets it.

    Attributes:
        needed_steps: A shorter `all_steps` for the usual call, which has no token and was neither
            cut off nor held. It leaves out the steps that such a call does not need.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        plan: Plan,
        options: ToolOptions,
        *,
        is_async: bool,
        needs_text: bool,
        has_ledger: bool = False,
    ) -> None:
        self._function = function
        self._plan = plan
        self._options = options
        self._is_async = is_async
        self._needs_text = needs_text
        self._has_ledger = has_ledger
        self._variant = options.async_variant if is_async and options.executor is None else None
        self._wait: Wait = directly if is_async else Request
        self._injected = {item.injected_type for item in plan.parameters.supplied}
        self.failures = Failures(options.expose_errors, in_task=is_async)
        self.text_limit = NO_LIMIT
        if needs_text:
            limit = options.serializer_options.max_result_chars
            self.text_limit = TextLimit(limit, has_inner_calls=CallOptions in self._injected)

        if options.middleware or options.requires_approval or has_ledger:
            self.needed_steps = self.all_steps
        else:
            self.needed_steps = self._from_progress(is_read=False, may_have_token=False)

    @cached_property
    def all_steps(self) -> Step:
        """The outermost step."""
        options = self._options
        if options.requires_approval:
            step = self._from_approval
        else:
            step = self._from_progress(is_read=False)
        step = self._with_checks(step)
        if self._has_ledger:
            step = _at_most_once().unless_forbidden(step)
        limit = options.serializer_options.max_result_chars
        if options.middleware and limit < SerializerOptions.max_result_chars:
            step = noting_limit(step, limit)
        for middleware in reversed(options.middleware):
            step = _middleware().with_middleware(step, middleware, self.failures, self._wait)
        if self._has_ledger:
            step = _at_most_once().recorded(step, options, self.failures, self._wait)
        return step

    @cached_property
    def steps_with_ledger(self) -> Step:
        """The outermost step for a call that has an id and a ledger."""
        return Chain(
            self._function,
            self._plan,
            self._options,
            is_async=self._is_async,
            needs_text=self._needs_text,
            has_ledger=True,
        ).all_steps

    def _with_checks(self, inner: Step) -> Step:
        def step(arguments: Any, call: ToolCall, options: CallOptions) -> ToolResult | Pending:
            if "cancellation" in options:
                check_not_cancelled(options)
            if call.is_cut_off:
                raise cut_off_error()
            # A held call resumes through approval even if the tool no longer requires it.
            if call.original is not None:
                return self._from_approval(arguments, call, options)
            return inner(arguments, call, options)

        return step

    @cached_property
    def _from_approval(self) -> Step:
        """The approval step, and everything inside it."""
        from .approval import with_approval  # late, since most programs never need it

        inner = self._from_progress(is_read=True)
        return with_approval(inner, self._function, self._plan, self._options, self._wait)

    def _from_progress(self, *, is_read: bool, may_have_token: bool = True) -> Step:
        """The progress step, if the tool needs it, and everything inside it."""
        step = self._from_stopping(is_read, may_have_token)
        if not self._injected.isdisjoint([Progress, CallOptions]):
            step = _progress().with_progress(step, self._options.timeout, self._wait)
        return step

    def _calling(self, is_read: bool, wait: Wait) -> Step:
        finish = marshaling(self._plan, self._options, wait, self._needs_text)
        function = self._variant or self._function
        return calling(
            function,
            self._plan,
            self._options,
            finish,
            wait,
            is_read=is_read,
            has_ledger=self._has_ledger,
        )

    def _from_stopping(self, is_read: bool, may_have_token: bool) -> Step:
        """`calling`, on the right thread and under the timeout and the token."""
        options = self._options
        is_async_tool = self._variant is not None or self._plan.runs_on_loop(options)
        is_unlimited = options.timeout is None and options.executor is None
        if not self._is_async and not is_async_tool and is_unlimited:
            return self._calling(is_read, Request)

        from . import stopping  # late, since it imports asyncio

        takes_token = options.marshal_result is not None or not self._injected.isdisjoint(
            [CancellationToken, CallOptions]
        )
        if is_async_tool or (options.inline and is_unlimited):
            step = self._calling(is_read, directly)
            if may_have_token or takes_token or options.timeout is not None:
                limits = stopping.Limits(options.timeout, needs_token=takes_token)
                step = stopping.on_loop(step, limits)
            return step if self._is_async else _on_own_loop(step)

        # A thread cannot be cancelled, so it checks a token between the stages of a call.
        has_several_stages = bool(self._injected or options.create_instance or options.executor)
        limits = stopping.Limits(options.timeout, needs_token=takes_token or has_several_stages)
        step = self._calling(is_read, Request)
        if self._is_async:
            return stopping.on_thread_for_async_caller(step, limits, self._submit())
        return stopping.on_thread_for_sync_caller(step, limits, self._submit())

    def _submit(self) -> Callable[..., Any]:
        """The function that hands the call to a worker thread."""
        from . import pool
        from .executors import sends_only_the_function

        executor = self._options.executor
        if executor is None or sends_only_the_function(executor, self._plan.target.is_async):
            return pool.submit
        return executor.submit


def _on_own_loop(inner: Step) -> Step:
    """For a sync caller of an async tool: run all of `inner` on an event loop, as one request."""

    async def on_loop(arguments: Any, call: ToolCall, options: CallOptions) -> ToolResult:
        result = inner(arguments, call, options)
        return result if type(result) is ToolResult else await result

    async def step(arguments: Any, call: ToolCall, options: CallOptions) -> ToolResult:
        result: ToolResult = await Request(on_loop(arguments, call, options))
        return result

    return step
