"""Convert a result's content to the blocks that each provider supports."""

from __future__ import annotations

import base64
from collections.abc import Callable
from typing import Any

from .._core.content import AIContent, DataContent, UriContent, text_of, well_formed
from .._core.media_types import is_text as is_text
from .._core.media_types import plain_type
from .._core.results import ToolResult

IMAGES = frozenset(["image/jpeg", "image/png", "image/gif", "image/webp"])
PDF = "application/pdf"


def visible(text: str) -> str:
    """Providers refuse blank text, so write it as a JSON string. Other text is unchanged."""
    if text and not text.isspace():
        return text
    return '"' + text.encode("unicode_escape").decode() + '"'


def blocks(
    result: ToolResult,
    text: Callable[[str], Any],
    data: Callable[[DataContent, str], Any],
    link: Callable[[UriContent, str], Any] = lambda item, media_type: None,
) -> list[Any]:
    """Make one provider block for each piece of a result's content.

    Args:
        text: Makes a block of text.
        data: Makes a block from bytes and their media type. If it returns None, the provider cannot
            take that type, and the model is told so in text.
        link: The same for a link.
    """
    made = []
    for item in result.content:
        block = None
        if isinstance(item, DataContent) and item.data:
            block = data(item, plain_type(item.media_type))
        elif isinstance(item, UriContent):
            block = link(item, plain_type(item.media_type))
        made.append(text(visible(well_formed(_in_words(item)))) if block is None else block)
    return made


def _in_words(item: AIContent) -> str:
    text = text_of(item)
    if text is None:
        return f"The tool returned {item.describe()}, which cannot be shown to you here."
    return text


def is_web(item: UriContent) -> bool:
    return item.uri.lower().startswith(("https://", "http://"))


def base64_of(item: DataContent) -> str:
    return base64.b64encode(item.data).decode()


def data_url(item: DataContent, media_type: str) -> str:
    return f"data:{media_type};base64,{base64_of(item)}"
