"""What the `search_tools` of `searchable` and of `scripted` have in common."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from aitools import AIFunctionDeclaration, Embed, ToolRegistry
from aitools._tools.toolsets import is_visible, log_error

ANSWER_CHARS = 20_000  # the default budget of a page
NO_MATCH = "No tool matches. Try other words for what it should do."
# A search is an ordinary call that runs no inner tool, and its `embed` may be slow.
SEARCH_INHERITS = ("middleware", "timeout")
_MATCHES = 5


def visible_tools(
    registry: ToolRegistry, names: list[str], context: Mapping[Any, Any] | None
) -> list[AIFunctionDeclaration]:
    """The tools of these names that a call with this context could reach, listed or not."""
    named = [registry[name] for name in names if name in registry]
    return [tool for tool in named if is_visible(tool, context or registry.viewer)]


def best_matches(
    registry: ToolRegistry, query: str, embed: Embed | None, context: Mapping[Any, Any] | None
) -> list[AIFunctionDeclaration]:
    """The best tools for a query. If the query is a tool's name, that tool comes first."""
    name = query.strip()
    try:
        found = registry.search(query, _MATCHES, embed=embed, context=context)
    except Exception as error:
        if embed is None:
            raise
        # Without a search, the model could reach no tool at all.
        log_error("embed failed, so the search went by words alone", error)
        found = registry.search(query, _MATCHES, context=context)
    if name not in registry:
        return found
    named = visible_tools(registry, [name], context)
    is_listed = any(tool.name == name for tool in registry)
    if not (named and is_listed):
        return found
    return [*named, *(tool for tool in found if tool.name != name)][:_MATCHES]
