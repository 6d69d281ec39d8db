"""Shortening a result whose text is too long for the model."""

from __future__ import annotations

from typing import NamedTuple

from .._core.content import AIContent, UriContent, text_of
from .._core.results import ToolResult, with_attachments, with_page
from .outline import JsonOutline, outline_of_json, outline_of_text
from .pages import SMALLEST_PAGE, first_page
from .refusals import too_long

# A page as long as the default limit would overflow most models' context, and end the conversation.
_LONGEST_PAGE = 100_000
_ROOM_FOR_AN_ERROR = 500  # whatever the limit, so that a model can read what went wrong
_HINT = "This result was too long, and what is omitted cannot be read. Ask for less if you need it."


class Divided(NamedTuple):
    """A long result, divided into the text to be paged and the media to go with the first page."""

    outline: JsonOutline
    media: list[AIContent]
    room: int
    """The characters left for the first page, after any links among the media."""


def is_too_long(result: ToolResult, limit: int) -> bool:
    """Whether a result is over the limit. Text files and links count, as a model may read them."""
    if blocks := result.content:
        return len(_joined(blocks)) > limit
    return len(result.text) > limit


def divided(result: ToolResult, budget: int) -> Divided:
    blocks = result.content
    if not blocks:
        # The text of a value from `marshal_result` is JSON too, unless the value was a string.
        is_json = result.is_json or not isinstance(result.value, str | None)
        return Divided((outline_of_json if is_json else outline_of_text)(result.text), [], budget)
    for_links = sum(len(item.describe()) + 1 for item in blocks if isinstance(item, UriContent))
    keeps_links = for_links <= min(budget // 4, budget - SMALLEST_PAGE)
    media: list[AIContent] = []
    texts: list[AIContent] = []
    for block in blocks:
        is_media = keeps_links if isinstance(block, UriContent) else text_of(block) is None
        (media if is_media else texts).append(block)
    room = budget - for_links if keeps_links else budget
    return Divided(outline_of_text(_joined(texts)), media, room)


def _joined(blocks: list[AIContent]) -> str:
    texts = (item.describe() if isinstance(item, UriContent) else text_of(item) for item in blocks)
    return "\n".join(text for text in texts if text is not None)


def shortened(result: ToolResult, limit: int) -> ToolResult:
    """The result, with its text replaced by a first page if it is over the limit."""
    if result.is_error:
        limit = max(limit, _ROOM_FOR_AN_ERROR)
    if not is_too_long(result, limit):
        return result
    if limit < SMALLEST_PAGE:
        raise too_long(limit).as_error()
    outline, media, room = divided(result, min(limit, _LONGEST_PAGE))
    page = first_page(outline, room, handle=None, hint=_HINT)
    return with_attachments(with_page(result, page, media), limit=limit)
