"""How close a query is in meaning to each tool, by the user's embedding model."""

from __future__ import annotations

import inspect
import math
import re
import threading
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Any, TypeAlias

from .._core.declaration import AIFunctionDeclaration, cached_for_schema

Embed: TypeAlias = Callable[[list[str]], Iterable[Any] | Awaitable[Iterable[Any]]]
"""A sync or async function that returns an embedding vector for each of some texts."""
_Vector: TypeAlias = tuple[float, ...]

# Both keep a request within what hosted embedding APIs accept.
_MAX_TEXT_CHARS = 2000
_BATCH = 96
_MAX_CACHED = 4096  # vectors for each schema; closures and renamed copies share a schema


class Vectors:
    """The vectors of a fixed list of tools. Copies of a tool share its cached vector."""

    def __init__(self, tools: Sequence[AIFunctionDeclaration]) -> None:
        self._tools = tools
        self._lock = threading.Lock()
        self._embed: Embed | None = None
        self._vectors: list[_Vector] = []

    def similarities(self, query: str, embed: Embed) -> list[float]:
        """The cosine of the query and each tool."""
        with self._lock:
            if self._embed != embed:
                self._vectors, self._embed = self._of_tools(embed), embed
            vectors = self._vectors
        [asked] = _embedded([query[:_MAX_TEXT_CHARS]], embed)
        # Between unit vectors the distance gives the cosine, and `dist` runs in C.
        return [1 - math.dist(asked, vector) ** 2 / 2 for vector in vectors]

    def _of_tools(self, embed: Embed) -> list[_Vector]:
        texts = [_text_of(tool) for tool in self._tools]
        caches = [cached_for_schema(tool, Vectors, _new_cache) for tool in self._tools]
        found = [by_text.get(text, (None, ())) for by_text, text in zip(caches, texts, strict=True)]
        missing = [at for at, (made_by, _) in enumerate(found) if made_by != embed]
        for start in range(0, len(missing), _BATCH):
            batch = missing[start : start + _BATCH]
            vectors = _embedded([texts[at] for at in batch], embed)
            for at, vector in zip(batch, vectors, strict=True):
                if len(caches[at]) >= _MAX_CACHED:
                    caches[at].clear()
                found[at] = caches[at][texts[at]] = embed, vector
        return [vector for _, vector in found]


def _new_cache(tool: AIFunctionDeclaration) -> dict[str, tuple[Embed | None, _Vector]]:
    """Maps a tool's text to the function that embedded it, and the vector."""
    return {}


def _text_of(tool: AIFunctionDeclaration) -> str:
    name = re.sub(r"[_-]+|(?<=[a-z])(?=[A-Z])", " ", tool.name)
    return f"{name}: {tool.description}"[:_MAX_TEXT_CHARS]


def _embedded(texts: list[str], embed: Embed) -> list[_Vector]:
    """A unit vector for each text."""
    from .._run.driving import block_on

    answer = embed(texts)
    rows = block_on(answer) if inspect.isawaitable(answer) else answer
    vectors = []
    for row in rows:
        numbers = [float(number) for number in row]
        length = math.hypot(*numbers) or 1.0
        vectors.append(tuple(number / length for number in numbers))
    if len(vectors) != len(texts):
        raise ValueError(f"embed gave {len(vectors)} vectors for {len(texts)} texts.")
    return vectors
