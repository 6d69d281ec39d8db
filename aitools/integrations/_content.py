"""A result's content in a framework's own form."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from aitools import DataContent, ToolResult, UriContent
from aitools._results import media
from aitools._tools.foreign import with_originals


def blocks_or_text(
    result: ToolResult,
    framework: str,
    text: Callable[[str], Any],
    data: Callable[[DataContent, str], Any],
    link: Callable[[UriContent, str], Any],
) -> list[Any] | str:
    """The framework's blocks for a result that has content, and otherwise the result's text.

    `text`, `data` and `link` make the blocks, as for `media.blocks`. A block that a tool of this
    framework returned is passed on as it was.
    """
    blocks = with_originals(media.blocks(result, text, data, link), result, framework)
    return blocks or media.visible(result.text)
