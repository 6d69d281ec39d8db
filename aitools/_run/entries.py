"""The four ways in: sync or async, raising or giving a result. Each is built on first use."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from .._core.calls import Status, ToolCall, ToolResult
from .._core.errors import ArgumentError, EventLoopError
from .._core.faults import listing, nearest, quote
from .._core.options import CallOptions, check_keywords
from .._core.source import specialise
from .._plan.codegen import is_watched
from .._plan.plan import Plan
from .driving import Request, block_on, directly, drive, loop_is_running
from .middleware import as_layer, through
from .outcomes import failure, reported, running_loop, unwrapped
from .pipeline import Pipeline

Entry: TypeAlias = Callable[[Any, ToolCall, Mapping[str, Any]], Any]
"""`entry(arguments, call, host)`."""

LONE = ToolCall("", "", None)
"""Stands for the call where the caller gave only arguments, so that none has to be made."""


class Entries:
    """Builds the entries of the tools that share one plan."""

    def __init__(self, plan: Plan) -> None:
        self.pipeline = Pipeline(plan)
        self._lanes: dict[tuple[bool, bool], Entry] = {}

    def build(self, tool: Any, is_async: bool, raises: bool) -> Entry:
        pipeline, name = self.pipeline, tool.name
        layers = [as_layer(middleware) for middleware in tool._options.get("middleware", ())]

        def deliver(result: ToolResult, call: ToolCall) -> Any:
            # The caller's mistake, found too late to be raised before the call. A batch must go on.
            is_wrong_form = (
                type(result.exception) is EventLoopError and call is LONE and not is_async
            )
            return unwrapped(result) if raises or is_wrong_form else reported(result)

        def start(arguments: Any, call: ToolCall, host: Mapping[str, Any], wait: Any) -> Any:
            if host:
                check_keywords(host, CallOptions)
            call = ToolCall("", name, arguments) if call is LONE else call
            if not layers:
                return pipeline.run(tool, call, host, wait, not raises)

            def attempt(call: ToolCall) -> Any:
                return pipeline.run(tool, call, host, wait, not raises)

            return through(layers, call, host, attempt, wait)

        def whole(arguments: Any, call: ToolCall, host: Mapping[str, Any]) -> Any:
            if pipeline.is_async and running_loop():
                raise loop_is_running()
            return deliver(drive(start(arguments, call, host, Request)), call)

        async def whole_async(arguments: Any, call: ToolCall, host: Mapping[str, Any]) -> Any:
            return deliver(await start(arguments, call, host, directly), call)

        # On the async path only the pipeline can fire a token when the caller's task is cancelled.
        has_no_lane = pipeline.takes_token if is_async else pipeline.is_async
        if pipeline.needs_every_step or layers or has_no_lane:
            return whole_async if is_async else whole

        wait = directly if is_async and pipeline.stays_on_loop else Request

        async def finish(value: Any, call: ToolCall, host: Mapping[str, Any]) -> Any:
            text, value = await pipeline.finish(value, wait, host.get("cancellation"), not raises)
            result = ToolResult(call.id, name, "ok", text, None, call.provider_data, value, text)
            return result.value if raises else result

        def finish_here(value: Any, call: ToolCall, host: Mapping[str, Any]) -> Any:
            return drive(finish(value, call, host))

        if (is_async, raises) not in self._lanes:
            self._lanes[is_async, raises] = pipeline.generator.lane(is_async, raises)
        lane: Entry = specialise(
            self._lanes[is_async, raises],
            function=tool._function,
            name=name,
            pipeline=whole_async if is_async else whole,
            finish=finish if is_async else finish_here,
            fail=lambda error, call: deliver(failure(error, call, name), call),
            wait=wait if is_async else block_on,
        )
        return _threaded(lane, whole_async) if is_async and not pipeline.stays_on_loop else lane


def _threaded(lane: Entry, whole: Entry) -> Entry:
    from .threads import in_thread  # which imports asyncio

    def entry(arguments: Any, call: ToolCall, host: Mapping[str, Any]) -> Any:
        if call.original is not None or (host and is_watched(host)):
            return whole(arguments, call, host)
        return in_thread(lane(arguments, call, host))

    return entry


def stand_in(name: object, names: list[str], is_declared: bool, is_async: bool) -> Entry:
    """The entry for a name that is only declared, or that no tool has."""
    status: Status = "deferred" if is_declared else "unknown_tool"
    text, error = "This tool runs elsewhere, and has not run yet.", None
    if not is_declared:
        if isinstance(name, ToolCall):
            raise TypeError("call() takes a name and arguments; give a ToolCall to dispatch().")
        close = nearest(str(name), names, 3)
        hint = (
            f"Did you mean {listing(close)}?"
            if close
            else f"The tools are: {listing(names) or 'none'}."
        )
        text = f"There is no tool named {quote(str(name))}. {hint}"
        error = ArgumentError(text)

    def entry(arguments: Any, call: ToolCall, host: Mapping[str, Any]) -> ToolResult:
        check_keywords(host, CallOptions)
        return ToolResult(call.id, str(name), status, text, error, call.provider_data)

    async def async_entry(*given: Any) -> ToolResult:
        return entry(*given)

    return async_entry if is_async else entry
