"""Encoding values under one `SerializerOptions`, by the careful encoder."""

from __future__ import annotations

from collections.abc import AsyncIterable, Callable, Generator, Iterator
from typing import Any

import msgspec
from msgspec import UNSET

from .._core.content import AIContent, TextContent, well_formed
from .._core.conversion_options import SerializerOptions
from .._core.json import SCALARS
from .annotations import ShapeReader
from .careful import CarefulEncoder, encode
from .refusals import Refusal
from .shapes import ANYTHING, Shape


class Written(msgspec.Struct):
    """A result as the model reads it.

    Attributes:
        content: For text and media blocks, the result's value; else `UNSET`.
    """

    text: str
    is_json: bool = False
    content: Any = UNSET


def from_json(text: str) -> Written:
    """JSON text as a result. A lone string, such as a date, is sent without quotes like a `str`."""
    if text.startswith('"'):
        return Written(msgspec.json.decode(text))
    return Written(text, is_json=True)


class ResultEncoder:
    """Encodes values under one `SerializerOptions`. Its methods raise `ResultError`.

    An exception from a value's own iterator passes through.
    """

    def __init__(self, options: SerializerOptions) -> None:
        self.options = options
        self.limit = options.max_result_chars

    def write(self, value: Any, shape: Shape, shapes: ShapeReader) -> Written:
        try:
            plain = CarefulEncoder(self.options, shapes).plain(value, shape, 0, may_be_content=True)
            items = plain if type(plain) is list else [plain]
            if any(isinstance(item, AIContent) for item in items):
                return _from_content(value, items)
            return _from_plain(plain)
        except Refusal as refusal:
            raise refusal.as_error() from refusal.__cause__

    def to_json(self, value: Any) -> Any:
        """A value as the dicts, lists and scalars that a model would read."""
        if type(value) in SCALARS and type(value) is not float:
            return value
        written = self.write(value, ANYTHING, ShapeReader())
        return msgspec.json.decode(written.text) if written.is_json else written.text

    def collect(self, items: Iterator[Any]) -> list[Any]:
        """Read an iterator, stopping at the limit, into a list that another process can write."""
        copy_item = self._item_copier()
        try:
            return [copy_item(item) for item in items]
        finally:
            if isinstance(items, Generator):
                items.close()

    async def acollect(self, items: AsyncIterable[Any]) -> list[Any]:
        """`collect` for an async iterable."""
        return await read_async(items, self._item_copier())

    def item_reader(self, shape: Shape, shapes: ShapeReader) -> Callable[[Any], Any]:
        """A function that gives the plain form of each item of one result, in turn."""
        encoder = CarefulEncoder(self.options, shapes, in_iterator=True)
        count = 0

        def read(item: Any) -> Any:
            nonlocal count
            try:
                plain = encoder.plain(item, shape, 1, may_be_content=True)
            except Refusal as refusal:
                refusal.path.insert(0, count)
                raise refusal.as_error() from refusal.__cause__
            count += 1
            return plain

        return read

    def _item_copier(self) -> Callable[[Any], Any]:
        """A function that counts each item against the limit, and returns a copy of it.

        The copy keeps the item's class if it can be pickled, since the declared type may need that.
        """
        import pickle

        read = self.item_reader(ANYTHING, ShapeReader())

        def copy_item(item: Any) -> Any:
            try:
                copy = pickle.loads(pickle.dumps(item))
            except Exception:  # it cannot be pickled, so send its plain form
                return read(item)
            read(item)
            return copy

        return copy_item


async def read_async(items: AsyncIterable[Any], read: Callable[[Any], Any]) -> list[Any]:
    """What `read` makes of each item. A generator is closed even if that fails."""
    try:
        return [read(item) async for item in items]
    finally:
        if hasattr(items, "aclose"):
            await items.aclose()


def _from_plain(plain: Any) -> Written:
    return Written(plain) if type(plain) is str else from_json(encode(plain).decode())


def _from_content(value: Any, items: list[Any]) -> Written:
    blocks = [
        item if isinstance(item, AIContent) else TextContent(_from_plain(item).text)
        for item in items
    ]
    text = well_formed("\n".join(block.describe() for block in blocks))
    given = value if isinstance(value, list | tuple) else [value]
    is_as_given = all(isinstance(item, AIContent) for item in given)
    return Written(text, content=value if is_as_given else blocks)


_DEFAULT_OPTIONS = SerializerOptions()
_DEFAULT_ENCODER = ResultEncoder(_DEFAULT_OPTIONS)


def encoder_for(options: SerializerOptions) -> ResultEncoder:
    return _DEFAULT_ENCODER if options == _DEFAULT_OPTIONS else ResultEncoder(options)
