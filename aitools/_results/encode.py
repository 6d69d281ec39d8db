"""Encoding a result within its limits: by msgspec alone where it can be, else step by step."""

from __future__ import annotations

import enum
from collections.abc import AsyncIterable, Iterator
from typing import Any

import msgspec

from .._core.content import AIContent, DataContent, TextContent, well_formed
from .._core.conversion_options import SerializerOptions
from .._core.errors import ResultError
from .._core.json import MAX_DEPTH, SCALARS
from .direct import SEALED, is_direct
from .simplify import is_pydantic, pydantic_json, simplify

_MEDIA_BYTES_PER_CHAR = 32
_encode_plain = msgspec.json.Encoder().encode


class Derived(enum.Enum):
    """How a result's value follows from its text."""

    TEXT = "the text itself"
    JSON = "the text, decoded"


def unsendable(reason: str) -> ResultError:
    return ResultError(
        f"The tool did run, but its result cannot be sent: {reason}. "
        "Do not repeat the call if it has side effects."
    )


class ResultEncoder:
    """Encodes results under one `SerializerOptions`."""

    def __init__(self, options: SerializerOptions) -> None:
        self.limit = options.max_result_chars
        self.enc_hook = options.enc_hook
        self.encode = msgspec.json.Encoder(enc_hook=self._hook).encode

    def _hook(self, value: Any) -> Any:
        if is_pydantic(type(value)):
            return msgspec.Raw(pydantic_json(value, self.enc_hook))
        # An iterator is left whole for the careful way, which can stop at the limit.
        simple = None if isinstance(value, Iterator) else simplify(value, self.enc_hook)
        if simple is None or not (type(simple) in SEALED or is_direct(simple, self.limit)):
            raise TypeError("not direct")
        return simple

    def quick(self, value: object) -> str | None:
        """The text, if it takes no more than one msgspec pass."""
        try:
            if isinstance(value, str):
                text = well_formed(str.__str__(value))
            elif not (type(value) in SEALED or is_direct(value, self.limit)):
                return None
            elif _is_model_list(value):
                text = pydantic_json(value, self.enc_hook).decode()
            else:
                text = self.encode(value).decode()
        except Exception:
            return None
        return text if len(text) <= self.limit else None

    def marshal(self, value: Any) -> tuple[str, Any]:
        """The text and the value of a `ToolResult`. An iterator's own exception passes through."""
        if (text := self.quick(value)) is not None:
            return text, Derived.TEXT if isinstance(value, str) else Derived.JSON
        walk = _Walk(self)
        plain = walk.plain(value, 0)
        items = plain if isinstance(plain, list) else [plain]
        if any(isinstance(item, AIContent) for item in items):
            content = [self._as_content(item) for item in items]
            text = well_formed("\n".join(item.describe() for item in content))
            is_all_content = all(isinstance(item, AIContent) for item in items)
            is_as_given = is_all_content and isinstance(value, AIContent | list | tuple)
            return text, value if is_as_given else content
        if isinstance(value, str):
            return plain, Derived.TEXT
        text = _encode_plain(plain).decode()
        if len(text) > self.limit:
            raise walk.too_long()
        return text, Derived.JSON

    def to_json(self, value: Any) -> Any:
        """A value as the dicts, lists and scalars that a model would read."""
        if type(value) in SCALARS and type(value) is not float:
            return value
        text, derived = self.marshal(value)
        return msgspec.json.decode(text) if derived is Derived.JSON else text

    def collect(self, items: Iterator[Any]) -> list[Any]:
        """Read an iterator, stopping at the limit."""
        return _Walk(self).plain(items, 0)  # type: ignore[no-any-return]

    async def acollect(self, items: AsyncIterable[Any]) -> list[Any]:
        """Read an async iterator, stopping at the limit."""
        walk = _Walk(self)
        try:
            return [walk.plain(item, 1) async for item in items]
        finally:
            if hasattr(items, "aclose"):
                await items.aclose()

    def _as_content(self, item: Any) -> AIContent:
        return item if isinstance(item, AIContent) else TextContent(self.marshal(item)[0])


def _is_model_list(value: Any) -> bool:
    if not (type(value) is list and value and is_pydantic(type(value[0]))):
        return False
    return all(map(is_pydantic, set(map(type, value))))


_DEFAULT_OPTIONS = SerializerOptions()
_DEFAULT_ENCODER = ResultEncoder(_DEFAULT_OPTIONS)


def encoder_for(options: SerializerOptions) -> ResultEncoder:
    return _DEFAULT_ENCODER if options == _DEFAULT_OPTIONS else ResultEncoder(options)


class _Walk:
    """Turns one result into plain data, counting a lower bound of its length on the way."""

    def __init__(self, encoder: ResultEncoder) -> None:
        self.encoder = encoder
        self.room = encoder.limit + 1

    def too_long(self) -> ResultError:
        return unsendable(f"it is longer than the limit of {self.encoder.limit} characters")

    def spend(self, characters: int) -> None:
        self.room -= characters + 1
        if self.room < 0:
            raise self.too_long()

    def plain(self, value: Any, depth: int) -> Any:
        if type(value) is str:
            self.spend(len(value))
            return well_formed(value)
        if depth > MAX_DEPTH:
            raise unsendable(f"it is cyclic, or nested deeper than the limit of {MAX_DEPTH} levels")
        if isinstance(value, AIContent) and depth <= 1:
            media = len(value.data) if isinstance(value, DataContent) else 0
            self.spend(len(value.describe()) + media // _MEDIA_BYTES_PER_CHAR)
            return value
        if isinstance(value, dict):
            return self._object(value, depth + 1)
        if isinstance(value, list | tuple | Iterator):
            return self._array(value, depth + 1)
        try:
            if type(value) in SCALARS or type(value) is msgspec.Raw:
                self.spend(len(_encode_plain(value)))
                return value
            simple = simplify(value, self.encoder.enc_hook)
        except ResultError:
            raise
        except Exception as error:
            error.add_note("To send this type, give SerializerOptions an enc_hook.")
            raise unsendable("part of it has no JSON form") from error
        # A step that gets nowhere counts as a level, so that it cannot go on for ever.
        return self.plain(simple, depth + (not isinstance(simple, dict | list | Iterator)))

    def _array(self, items: Any, depth: int) -> list[Any]:
        self.spend(0)
        try:
            return [self.plain(item, depth) for item in items]
        finally:
            if isinstance(items, Iterator) and hasattr(items, "throw"):
                items.close()  # type: ignore[attr-defined]

    def _object(self, items: dict[Any, Any], depth: int) -> dict[str, Any]:
        self.spend(0)
        plain = {self._key(key, depth): self._member(item, depth) for key, item in items.items()}
        if len(plain) < len(items):
            raise unsendable("two keys of one object are the same as text")
        return plain

    def _member(self, value: Any, depth: int) -> Any:
        # Content stands alone or in a list, never under a key.
        return self.plain(value, max(depth, 2) if isinstance(value, AIContent) else depth)

    def _key(self, key: Any, depth: int) -> str:
        plain = self._member(key, depth)
        return plain if type(plain) is str else _encode_plain(plain).decode()
