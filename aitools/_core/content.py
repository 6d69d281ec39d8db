"""Results that reach the model as text or media blocks, not as JSON."""

from __future__ import annotations

from .media_types import actual_type, is_text, plain_type


class AIContent:
    """The base of the text and media blocks that a tool can return in place of JSON.

    Return a block alone, or in a list, a tuple or an iterator. A subclass of your own reaches the
    model as the text that its `describe` returns.
    """

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def describe(self) -> str:
        """The text that stands for this content where only text can go."""
        return "[content that has no text form]"


class TextContent(AIContent):
    """A block of text, to return in a list beside images or documents."""

    def __init__(self, text: str) -> None:
        self.text = text

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.text!r})"

    def describe(self) -> str:
        return self.text


class DataContent(AIContent):
    """An image, a document or a sound, as in `DataContent(png_bytes, "image/png")`.

    Where a provider cannot take that media type, the model is told so in words. If the bytes are
    plainly of another common type, such as a JPEG called a PNG, `media_type` is that one.
    """

    def __init__(self, data: bytes, media_type: str) -> None:
        if not isinstance(data, bytes | bytearray | memoryview):
            raise TypeError("DataContent takes raw bytes; decode base64 text first.")
        self.data = bytes(data)
        self.media_type = actual_type(self.data, _checked(media_type))

    def __repr__(self) -> str:
        return f"{type(self).__name__}(<{len(self.data)} bytes>, {self.media_type!r})"

    @property
    def text(self) -> str | None:
        """What a model reads of a text file; None for other media."""
        return self.data.decode(errors="replace") if is_text(plain_type(self.media_type)) else None

    def describe(self) -> str:
        return f"[{self.media_type}, {len(self.data)} bytes]"


class UriContent(AIContent):
    """An image, a document or a sound, by its address. aitools never fetches it."""

    def __init__(self, uri: str, media_type: str) -> None:
        self.uri = uri
        self.media_type = _checked(media_type)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.uri!r}, {self.media_type!r})"

    def describe(self) -> str:
        return f"[{self.media_type} at {self.uri}]"


def text_of(item: AIContent) -> str | None:
    """What a model reads of a text block or a text file; None for other media."""
    if isinstance(item, DataContent):
        return item.text
    return None if isinstance(item, UriContent) else item.describe()


def well_formed(text: str) -> str:
    """Replace lone surrogates, which cannot be sent as UTF-8."""
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text


def _checked(media_type: str) -> str:
    if "/" not in media_type:
        raise ValueError(f'{media_type!r} is not a media type, such as "image/png".')
    return media_type
