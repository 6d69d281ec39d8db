"""From what one tool returned to its `ToolResult`."""

from __future__ import annotations

from collections.abc import AsyncIterable, Callable
from typing import Any, TypeAlias

from .._core.call_options import CallOptions
from .._core.calls import ToolCall
from .._core.json import SCALARS
from .._core.results import ToolResult, with_attachments
from .encode import Derived, ResultEncoder

Finish: TypeAlias = Callable[[Any, ToolCall, CallOptions], Any]
"""`finish(value, call, options)` gives a `ToolResult`, or a coroutine for one."""


class ResultWriter:
    """Writes the results of one tool.

    Args:
        declared: The tool's result type: None for `-> None`, and `Any` if it has none.
        resolve: `resolve(annotation, owner)` evaluates an annotation of a class in that type.
    """

    def __init__(
        self, declared: Any, encoder: ResultEncoder, resolve: Callable[[Any, object], Any]
    ) -> None:
        self._encoder = encoder

    def quickly(self, otherwise: Finish) -> Finish:
        """A function that writes the usual results, and hands any other, unread, to `otherwise`.

        An awaitable, an async iterable, a `WithArtifact` and a `ToolResult` are always handed on.
        """
        encode, limit = self._encoder.encode, self._encoder.limit

        def finish(value: Any, call: ToolCall, options: CallOptions) -> Any:
            if type(value) is dict:
                for key in value:
                    if type(key) is not str or type(value[key]) not in SCALARS:
                        break
                else:
                    try:
                        text = encode(value).decode()
                    except Exception:
                        return otherwise(value, call, options)
                    if len(text) <= limit:
                        return ToolResult(
                            call.id, call.name, "ok", text, None, call.provider_data, True
                        )
            return otherwise(value, call, options)

        return finish

    def write(self, value: Any, call: ToolCall) -> ToolResult:
        """The result for any value that needs no awaiting. Raises `ResultError`.

        An exception from the value's own iterator passes through.
        """
        text, derived = self._encoder.marshal(value)
        is_json = derived is Derived.JSON
        result = ToolResult(call.id, call.name, "ok", text, None, call.provider_data, is_json)
        return result if type(derived) is Derived else with_attachments(result, value=derived)

    async def collect(self, items: AsyncIterable[Any]) -> Any:
        """Read an async iterable, stopping at the limit. Gives a value for `write`."""
        return await self._encoder.acollect(items)
