"""What the two kinds of `search_tools` share."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from typing import Any

from aitools import AIFunctionDeclaration, Embed, ToolRegistry

ANSWER_CHARS = 20_000  # the default budget of a page
NO_MATCH = "No tool matches. Try other words for what it should do."
_MATCHES = 5


def visible_tools(
    registry: ToolRegistry, names: list[str], context: Mapping[Any, Any] | None
) -> list[AIFunctionDeclaration]:
    """The tools of these names that a call with this context could reach, listed or not."""
    named = ToolRegistry(registry[name] for name in names if name in registry)
    return list(named.visible_to(context or registry.viewer))


def best_matches(
    registry: ToolRegistry, query: str, embed: Embed | None, context: Mapping[Any, Any] | None
) -> list[AIFunctionDeclaration]:
    """The tools for a query. One that has the query for its name comes first."""
    name = query.strip()
    try:
        found = registry.search(query, _MATCHES, embed=embed, context=context)
    except Exception:
        if embed is None:
            raise
        # Without a search, the model could reach no tool at all.
        logging.getLogger("aitools").exception("embed failed, so the search went by words alone")
        found = registry.search(query, _MATCHES, context=context)
    if name not in registry:
        return found
    named = visible_tools(registry, [name], context)
    if not named or not any(tool.name == name for tool in registry):  # which leaves out unlisted
        return found
    return [*named, *(tool for tool in found if tool.name != name)][:_MATCHES]


def clipped(text: str, length: int) -> str:
    """The text, or its start if it is longer than `length`."""
    return text if len(text) <= length else text[: length - 1] + "…"
