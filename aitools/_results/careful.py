"""The careful encoder: it takes any result, and names the path of whatever cannot be sent.

It converts each value one step at a time, by its shape, its fields or its converter, until only
plain data is left. It always ends, even for a cyclic value or an endless iterator, and the quick
encoder must give the same text for whatever it accepts.
"""

from __future__ import annotations

import io
from collections.abc import Generator, Iterable, Iterator, Sized
from typing import Any

import msgspec

from .._core.content import AIContent, DataContent, well_formed
from .._core.conversion_options import SerializerOptions
from .._core.json import MAX_DEPTH, SCALARS, is_shallow
from .._core.results import WithArtifact
from .annotations import ShapeReader
from .converters import convert, converter_for
from .refusals import Refusal, no_json_form, repeated_key, too_deep, too_long
from .shapes import ANYTHING, Declared, EachDeclared, Shape

_MEDIA_BYTES_PER_CHAR = 32
_MAX_CHARS = 100_000_000
_USUAL_LIMIT = SerializerOptions.max_result_chars
_MIN_CHARS_TO_CACHE = 200

encode = msgspec.json.Encoder().encode


class _Seen(msgspec.Struct):
    value: Any  # kept alive, so that no other object gets its id
    plain: Any
    characters: int


class CarefulEncoder:
    """Turns one result into dicts, lists, scalars and content.

    It keeps a lower bound of the text's length, so that it stops even if the result is endless: at
    `max_result_chars` for what iterators yield, and at `_MAX_CHARS` for the whole result. Its
    methods raise `Refusal`; an iterator's own exception passes through.

    Args:
        in_iterator: Whether the values that it is given come from an iterator.
    """

    def __init__(
        self, options: SerializerOptions, shapes: ShapeReader, *, in_iterator: bool = False
    ) -> None:
        self._options = options
        self._shapes = shapes
        self._longest = max(options.max_result_chars, _MAX_CHARS)
        self._spent = 0
        self._room_for_iterators = options.max_result_chars + 1
        self._room_for_media = _MEDIA_BYTES_PER_CHAR * max(options.max_result_chars, _USUAL_LIMIT)
        self._in_iterator = in_iterator
        # An iterator may yield the same object again with other contents, so do not cache it.
        self._items_may_be_reused = in_iterator
        self._seen: dict[tuple[int, Shape, int], _Seen] = {}

    def plain(self, value: Any, shape: Shape, depth: int, may_be_content: bool = False) -> Any:
        """The plain form of a value that lies inside `depth` containers."""
        if type(value) in SCALARS:
            return self._scalar(value)
        if self._spent < _USUAL_LIMIT or self._items_may_be_reused:
            return self._plain(value, shape, depth, may_be_content)
        # Shared references can multiply into a vast text. Caching each large value reaches the
        # length limit in a few steps, without building that text.
        if type(value) is Declared and not shape.narrows:
            value, shape = value.value, value.shape
        key, before = (id(value), shape, depth), self._spent
        if key in self._seen:
            self._spend(self._seen[key].characters - 1)
            return self._seen[key].plain
        plain = self._plain(value, shape, depth, may_be_content)
        if self._spent - before > _MIN_CHARS_TO_CACHE and not isinstance(value, Iterator):
            self._seen[key] = _Seen(value, plain, self._spent - before)
        return plain

    def _plain(self, value: Any, shape: Shape, depth: int, may_be_content: bool) -> Any:
        is_finite = False  # true for an iterator over a sized collection, such as a data frame
        # Bounded, since an `enc_hook` may convert for ever without reaching plain data.
        for _ in range(MAX_DEPTH):
            cls = type(value)
            if cls in SCALARS:
                return self._scalar(value)
            if cls is Declared:
                # The tool's annotation takes precedence over a pydantic RootModel's own type.
                value, shape = value.value, shape if shape.narrows else value.shape
            elif cls is EachDeclared:
                return self._array(value.items, value.shape, depth + 1, may_be_content, is_finite)
            elif cls is msgspec.Raw and not shape.narrows:
                return self._raw(value)
            elif isinstance(value, AIContent):
                return self._content(value, may_be_content)
            elif shape.narrows and (narrowed := self._narrowed(value, shape)) is not value:
                value, shape = narrowed, ANYTHING
            elif cls is dict:
                return self._object(_with_shape_inside(value, shape), depth + 1)
            elif cls is list or cls is tuple or _is_stream(value):
                # A shape that did not fit the list may still fit its items.
                return self._array(value, shape, depth + 1, may_be_content, is_finite)
            else:
                is_finite = converter_for(cls) is not None and isinstance(value, Sized)
                value = self._simpler(value, may_be_content)
        raise no_json_form(value, "converting it never ends")

    def _spend(self, characters: int) -> None:
        characters += 1  # for a comma, a colon or a bracket
        self._spent += characters
        if self._in_iterator:
            self._room_for_iterators -= characters
            if self._room_for_iterators < 0:
                raise too_long(self._options.max_result_chars)
        if self._spent - 1 > self._longest:
            raise too_long(self._longest)

    def _scalar(self, value: Any) -> Any:
        if type(value) is str:
            self._spend(len(value))
            return well_formed(value)
        try:
            self._spend(len(encode(value)))
        except ValueError as error:  # an integer of thousands of digits
            raise no_json_form(value, str(error)) from error
        return value

    def _raw(self, value: msgspec.Raw) -> msgspec.Raw:
        """Check JSON that is already written. Its numbers keep their spelling."""
        self._simpler(value)  # raises if it is invalid or too deep
        compact = msgspec.json.format(value, indent=-1)
        self._spend(len(compact.decode()))
        return msgspec.Raw(compact)

    def _content(self, value: AIContent, is_allowed: bool) -> AIContent:
        if not is_allowed:
            raise no_json_form(value, "content must be the whole result, or an item of it")
        self._room_for_media -= len(value.data) if isinstance(value, DataContent) else 0
        if self._room_for_media < 0:
            raise too_long(max(self._options.max_result_chars, _USUAL_LIMIT))
        self._spend(len(value.describe()))
        return value

    def _narrowed(self, value: Any, shape: Shape) -> Any:
        """The value narrowed by the shape; the value itself if it does not fit."""
        try:
            return value if shape.fit(value) is None else shape.narrow(value, self._options)
        except Refusal:
            raise
        except Exception as error:
            raise no_json_form(value, f"reading its fields raised {error!r}") from error

    def _simpler(self, value: Any, may_be_content: bool = False) -> Any:
        """One step towards plain data, for anything but an exact dict, list or scalar."""
        try:
            if type(value) is msgspec.Raw:
                if not is_shallow(value):
                    raise too_deep()
                return msgspec.json.decode(value)
            if isinstance(value, WithArtifact):
                return value.value
            if _is_binary_file(value) and converter_for(type(value)) is None:
                return _read_to_end(value, self._options.max_result_chars)
            if isinstance(value, range) and value[self._longest // 2 :]:
                raise too_long(self._longest)
            fields = self._shapes.undeclared(type(value))
            if fields is not None:
                return fields.narrow(value, self._options)
            converter = converter_for(type(value))
            if not may_be_content and converter is not None and converter.as_json is not None:
                return converter.as_json(value)
            return convert(value, self._options.enc_hook)
        except Refusal:
            raise
        except Exception as error:
            raise no_json_form(value, str(error)) from error

    def _array(
        self, items: Iterable[Any], shape: Shape, depth: int, may_be_content: bool, is_finite: bool
    ) -> list[Any]:
        if depth > MAX_DEPTH:
            raise too_deep()
        self._spend(0)
        may_hold_content = may_be_content and depth == 1
        plain: list[Any] = []
        outside = self._in_iterator, self._items_may_be_reused
        if not isinstance(items, list | tuple):
            self._in_iterator |= not is_finite
            self._items_may_be_reused = True
        try:
            for item in items:
                plain.append(self.plain(item, shape, depth, may_hold_content))
        except Refusal as refusal:
            refusal.path.insert(0, len(plain))
            raise
        finally:
            self._in_iterator, self._items_may_be_reused = outside
            if isinstance(items, Generator):
                items.close()
        return plain

    def _object(self, entries: dict[Any, Any], depth: int) -> dict[str, Any]:
        if depth > MAX_DEPTH:
            raise too_deep()
        self._spend(0)
        plain: dict[str, Any] = {}
        # A copy, since reading a value may run code that changes the dict.
        for key, item in list(entries.items()):
            text = self.plain(key, ANYTHING, depth)
            if type(text) is not str:
                text = encode(text).decode()
            if text in plain:
                raise repeated_key(text)
            try:
                plain[text] = self.plain(item, ANYTHING, depth)
            except Refusal as refusal:
                refusal.path.insert(0, text)
                raise
        return plain


def _with_shape_inside(entries: dict[Any, Any], shape: Shape) -> dict[Any, Any]:
    """A dict that did not fit the shape, with its values marked so that hidden fields stay so."""
    if not shape.narrows:
        return entries
    # A row with one object in it, as from `select(User)`, stands for that object.
    is_one_object = len(entries) == 1 and not isinstance(next(iter(entries.values())), dict | list)
    inside = shape if is_one_object else shape.anywhere_inside
    return {key: Declared(item, inside) for key, item in entries.items()}


def _is_binary_file(value: Any) -> bool:
    return isinstance(value, io.BufferedIOBase | io.RawIOBase)


def _read_to_end(file: Any, limit: int) -> Any:
    """A file may be endless, so it is stopped as an iterator is."""
    data = file.read(limit + 1)
    if len(data) > limit:
        raise too_long(limit)
    return data


def _is_stream(value: Any) -> bool:
    """Whether a value is written item by item. A buffer or a binary file is one value."""
    if not isinstance(value, Iterator):
        return False
    return converter_for(type(value)) is None and not _is_binary_file(value)
