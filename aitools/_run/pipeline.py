"""A whole call, written once as a coroutine for the sync and the async entry points."""

from __future__ import annotations

import inspect
from collections.abc import AsyncIterable, Callable, Mapping
from functools import partial
from types import AsyncGeneratorType, CoroutineType, GeneratorType, MethodType
from typing import Any

from .._core.arguments import with_host
from .._core.calls import Derived, ToolCall, ToolResult
from .._core.cancellation import CancellationToken
from .._core.errors import BindingError, ResultError
from .._core.json import SCALARS
from .._core.lazy import cached_property
from .._core.progress import Progress
from .._plan.codegen import Generator
from .._plan.plan import Plan
from .approval import Approval
from .driving import Request, Wait, directly
from .invocation import Invocation, Reporter
from .outcomes import failure, running_loop
from .resources import Resources

_NEVER_AWAITED = SCALARS | {dict, list}


class Pipeline:
    """The steps of a call to any function that shares one plan."""

    def __init__(self, plan: Plan) -> None:
        options = plan.options
        self.generator = Generator(plan)
        self.plan = plan
        self._supplied = [slot for slot in plan.binding.slots if slot.field is None]
        self._create_instance = options.get("create_instance")
        self._marshal_result = options.get("marshal_result")
        self._timeout = options.get("timeout")
        self._executor: Any = options.get("executor")
        self._needs_approval = bool(options.get("requires_approval"))
        self._reports = any(slot.injects is Progress for slot in self._supplied)
        self._has_resources = bool(self._create_instance) or any(
            s.is_resource for s in self._supplied
        )
        # A pool of threads takes the whole call, so that a factory stays on the tool's thread.
        self._is_remote = self._executor is not None and (
            plan.target.is_async or not _is_thread_pool(self._executor)
        )
        self.is_async = plan.target.is_async and not self._is_remote
        is_pinned = options.get("inline") and self._timeout is None and self._executor is None
        self.stays_on_loop = bool(self.is_async or is_pinned)
        self.needs_every_step = bool(
            self._has_resources
            or self._timeout
            or self._executor
            or self._needs_approval
            or self._reports
        )
        self.takes_token = bool(self._marshal_result) or any(s.injects for s in self._supplied)
        self._needs_token = self.takes_token or self._is_remote
        self._wants_mapping = plan.binding.wants_mapping or bool(self._create_instance)
        self._read: Callable[[Any], list[Any]] | None = None
        self._apply: Any = None

    async def run(
        self, tool: Any, call: ToolCall, host: Mapping[str, Any], wait: Wait, needs_text: bool
    ) -> ToolResult:
        """Run `tool`. `wait` is `directly` for an async entry point, else `Request`."""
        if self._read is None:
            self._apply, self._read = self.generator.apply(), self.generator.read()
        invocation = Invocation(host, wait, self._timeout is not None, self._needs_token)
        try:
            invocation.check()
            arguments = call.arguments if call.original is None else call.original
            values = self._read(arguments)
            if call.original is not None:
                self._approval.check_unedited(call, values)
            if self._needs_approval:
                await self._approval.obtain(call, values, invocation)
            if self._reports and (on_progress := host.get("on_progress")):
                invocation.reporter = Reporter(
                    on_progress, running_loop() if wait is directly else None
                )
            execute = partial(self._execute, tool, arguments, values, invocation, needs_text)
            text, value = await self._place(execute, invocation)
            result = ToolResult(
                call.id, call.name, "ok", text, None, call.provider_data, value, text
            )
        except BaseException as error:
            if invocation.reporter is not None and invocation.is_stopped:
                invocation.reporter.abandon()
            result = failure(error, call, call.name)
        if invocation.reporter is not None:
            await invocation.reporter.finish(invocation, self._timeout)
        return result

    async def would_ask(self, arguments: Any, host: Mapping[str, Any]) -> bool:
        try:
            values = self.generator.reader.carefully(arguments)
            return await self._approval.is_needed(
                arguments, values, Invocation(host, directly, False, False)
            )
        except Exception:  # the call itself will fail the same way, without running
            return False

    def _place(self, execute: Callable[[Wait], Any], invocation: Invocation) -> Any:
        """An awaitable that executes the call on the right thread, under its timeout."""
        has_loop = invocation.wait is directly or self.is_async
        if not has_loop and self._timeout is None and self._executor is None:
            return execute(Request)
        return self._watch(execute, invocation, has_loop)

    @cached_property
    def _approval(self) -> Approval:
        return Approval(self.plan, self.generator.reader)

    @cached_property
    def _watch(self) -> Callable[..., Any]:
        from .stopping import Watcher  # which imports asyncio

        pool = None if self._is_remote else self._executor
        return Watcher(self._timeout, pool, self.stays_on_loop).watch

    async def _execute(
        self,
        tool: Any,
        arguments: Any,
        values: list[Any],
        invocation: Invocation,
        needs_text: bool,
        wait: Wait,
    ) -> tuple[str, Any]:
        resources = Resources(wait) if self._has_resources else None
        function = tool._function
        try:
            supplied = []
            if self._supplied or self._create_instance:
                invocation.check()
                given = with_host(arguments, invocation.host) if self._wants_mapping else arguments
                if self._create_instance and resources:
                    function = MethodType(function, await self._instance(given, resources, wait))
                for slot in self._supplied:
                    if slot.supplier is None:
                        is_token = slot.injects is CancellationToken
                        value = invocation.token if is_token else Progress(invocation.reporter)
                    elif type(value := slot.supplier(given, invocation.host)) is CoroutineType:
                        value = await wait(value)
                    if slot.is_resource and resources:
                        value = await resources.enter(value, slot.parameter.name)
                    supplied.append(value)
            if self._is_remote:
                from .remote import on_executor

                portable = tool._portable() if function is tool._function else function
                function = on_executor(
                    self._executor, portable, self.plan.encoder.limit, invocation.token
                )
            invocation.check()
            value = self._apply(function, values, supplied)
            # Inside the resources, since a generator may still be reading from one.
            token = invocation.token if self._marshal_result else None
            marshaled = await self.finish(value, wait, token, needs_text)
        except BaseException as error:
            if resources:
                # The model is told that the tool did run, so its work is kept.
                did_run = isinstance(error, ResultError) and not (error.tool or error.stopped_tool)
                invocation.is_releasing = True
                await resources.release(None if did_run else error)
            raise
        if resources:
            invocation.is_releasing = True
            await resources.release(None)
        return marshaled

    async def _instance(self, given: Any, resources: Resources, wait: Wait) -> Any:
        instance = self._create_instance(given)  # type: ignore[misc]
        if type(instance) is CoroutineType:
            instance = await wait(instance)
        await resources.own(instance)
        if not self.plan.target.is_receiver(instance):
            raise BindingError(
                f"create_instance gave {type(instance).__name__}, "
                f"not an instance of {self.plan.target.owner_name}."
            )
        return instance

    async def finish(
        self, value: Any, wait: Wait, token: CancellationToken | None, needs_text: bool
    ) -> tuple[str, Any]:
        """Await and marshal what the function returned: a result's text, and its value."""
        encoder = self.plan.encoder
        while type(value) not in _NEVER_AWAITED and inspect.isawaitable(value):
            value = await wait(value)
        if self._marshal_result is not None:
            value = self._marshal_result(
                value, self.plan.declared_type, token or CancellationToken()
            )
            if type(value) not in _NEVER_AWAITED and inspect.isawaitable(value):
                value = await wait(value)
            if not needs_text:
                return "", value
        plain = value
        try:
            if type(value) not in _NEVER_AWAITED and isinstance(value, AsyncIterable):
                plain = await wait(encoder.acollect(value))
            text, derived = encoder.marshal(plain)
        except ResultError as error:
            if isinstance(value, GeneratorType | AsyncGeneratorType) and error.tool is None:
                error.stopped_tool = True
                error.args = (
                    f"{error} It was stopped there, so its work may be partial or undone.",
                )
            raise
        return text, value if self._marshal_result and type(derived) is Derived else derived


def _is_thread_pool(executor: object) -> bool:
    names = [cls.__name__ for cls in type(executor).__mro__]
    return "ThreadPoolExecutor" in names and "InterpreterPoolExecutor" not in names
