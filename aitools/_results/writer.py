"""From what one tool returned to its `ToolResult`."""

from __future__ import annotations

from collections.abc import AsyncIterable, Callable
from typing import Any, TypeAlias

from msgspec import UNSET

from .._core.call_options import CallOptions
from .._core.calls import ToolCall
from .._core.lazy import cached_property
from .._core.results import ToolResult, with_attachments
from .annotations import ShapeReader
from .careful import encode
from .copying import Prepare
from .encode import ResultEncoder, from_json, read_async
from .plain_data import CONTAINERS, FEW_VALUES
from .quick import QuickEncoder
from .records import Resolve
from .shapes import ANYTHING, Items, Leaf, OneOf, Shape

Finish: TypeAlias = Callable[[Any, ToolCall, CallOptions], Any]
"""`finish(value, call, options)` gives a `ToolResult`, or a coroutine for one."""

_SMALL_DICT = 24  # a larger dict is quicker to check with `is_plain`


class Collected(list[Any]):
    """The items of an async iterable, to which the declared type has already been applied."""


class ResultWriter:
    """Writes the results of one tool.

    Args:
        declared: The tool's result type: None for `-> None`, and `Any` if it has none.
        resolve: `resolve(annotation, owner)` evaluates an annotation of a class in that type.
    """

    def __init__(self, declared: Any, encoder: ResultEncoder, resolve: Resolve) -> None:
        self._encoder = encoder
        self._shapes = ShapeReader(resolve)
        self.shape = self._shapes.read(declared)

    def write(self, value: Any, call: ToolCall) -> ToolResult:
        """The result for any value that needs no awaiting. Raises `ResultError`.

        An exception from the value's own iterator passes through.
        """
        shape = ANYTHING if type(value) is Collected else self.shape
        written = self._encoder.write(value, shape, self._shapes)
        result = ToolResult(
            call.id, call.name, "ok", written.text, None, call.provider_data, written.is_json
        )
        if written.content is UNSET:
            return result
        return with_attachments(result, value=written.content)

    async def collect(self, items: AsyncIterable[Any]) -> Any:
        """Read an async iterable, stopping at the limit. Gives a value for `write`."""
        read = self._encoder.item_reader(_item_shape(self.shape), self._shapes)
        return Collected(await read_async(items, read))

    def quick_finish(self, otherwise: Finish) -> Finish:
        """A function that writes the usual results, and passes any other value to `otherwise`.

        It always passes on an awaitable, an async iterable, a `WithArtifact` and a `ToolResult`.
        The shape decides which kind of value is tried first: text, plain data or anything.
        """
        finish = self._finish_any(otherwise)
        if self.shape.narrows:
            return finish
        if isinstance(self.shape, Leaf) and self.shape.cls is str:
            return self._finish_text(finish, otherwise)
        if self.shape is ANYTHING:
            return self._finish_plain(self._finish_text(finish, otherwise), otherwise)
        if isinstance(self.shape, Leaf) and self.shape.cls is not list:
            return finish
        return self._finish_plain(finish, otherwise)

    @cached_property
    def _quick(self) -> QuickEncoder:
        return QuickEncoder(self._encoder.options, self._shapes)

    def _finish_text(self, for_others: Finish, otherwise: Finish) -> Finish:
        def finish(value: Any, call: ToolCall, options: CallOptions) -> Any:
            if type(value) is not str:
                return for_others(value, call, options)
            if not value.isascii():
                try:
                    value.encode("utf-32")  # the quickest way to find a lone surrogate
                except UnicodeEncodeError:
                    return otherwise(value, call, options)
            return ToolResult(call.id, call.name, "ok", value, None, call.provider_data)

        return finish

    def _finish_plain(self, for_others: Finish, otherwise: Finish) -> Finish:
        leaves, is_plain = self._quick.leaves, self._quick.is_plain

        def finish(value: Any, call: ToolCall, options: CallOptions) -> Any:
            if type(value) is dict and len(value) <= _SMALL_DICT:
                # The commonest result is a small dict, so `is_plain` is inlined for it.
                for key in value:
                    if type(key) is not str:
                        return for_others(value, call, options)
                    if type(value[key]) in leaves:
                        continue
                    member = value[key]
                    if type(member) is list and len(member) <= FEW_VALUES:
                        for item in member:
                            if type(item) not in leaves:
                                break
                        else:
                            continue
                    elif type(member) is dict and len(member) <= FEW_VALUES:
                        for inner in member:
                            if type(inner) is not str or type(member[inner]) not in leaves:
                                break
                        else:
                            continue
                    if type(member) not in CONTAINERS or not is_plain(member):
                        return for_others(value, call, options)
            elif type(value) is not list or not is_plain(value):
                return for_others(value, call, options)
            try:
                text = encode(value).decode()
                return ToolResult(call.id, call.name, "ok", text, None, call.provider_data, True)
            except Exception:  # such as for a lone surrogate
                pass
            return otherwise(value, call, options)

        return finish

    def _finish_any(self, otherwise: Finish) -> Finish:
        leaves = self._quick.leaves

        prepare: Prepare

        # The first call generates the code, and replaces this function with it.

        def make_and_prepare(value: Any, depth: int, budget: Any) -> Any:
            nonlocal prepare
            prepare = self._quick.for_shape(self.shape)
            return prepare(value, depth, budget)

        prepare = make_and_prepare

        def finish(value: Any, call: ToolCall, options: CallOptions) -> Any:
            try:
                text = encode(value if type(value) in leaves else prepare(value, 0, None)).decode()
            except Exception:
                text = None
            if text is None:
                return otherwise(value, call, options)
            if text[0] == '"':
                unquoted = from_json(text).text
                return ToolResult(call.id, call.name, "ok", unquoted, None, call.provider_data)
            return ToolResult(call.id, call.name, "ok", text, None, call.provider_data, True)

        return finish


def _item_shape(shape: Shape) -> Shape:
    if isinstance(shape, OneOf):
        return OneOf([_item_shape(member) for member in shape.members])
    # An async generator is sometimes annotated with the type that it yields.
    return shape.item if isinstance(shape, Items) else shape
