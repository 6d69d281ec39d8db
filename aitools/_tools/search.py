"""Finding tools by words, with BM25 from SQLite's FTS5, and by meaning."""

from __future__ import annotations

import re
import sys
import threading
import weakref
from collections.abc import Callable, Sequence
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from .._core.declaration import AIFunctionDeclaration, cached_for_schema
from .._schema.walk import nodes
from .vectors import Embed, Vectors

if TYPE_CHECKING:
    import sqlite3

_MAX_QUERY_CHARS = 10_000
_MAX_QUERY_WORDS = 64
_WEIGHT_OF_WORDS = 0.15  # what the best match of words adds to a cosine
# Patterns, not compiled ones, so that importing aitools does not pay for them.
_CAMEL_CASE_BREAK = r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})"
_CHINESE_OR_JAPANESE = "([\u3040-\u30ff\u3400-\u9fff])"
_SPACE_OR_PUNCTUATION = r"[\x00-/:-@\[-`{-\x7f\s\ud800-\udfff]+"

# BM25 favours short texts, so a tool with a long manual would lose to its terse neighbours. Its
# name and first sentence are therefore also ranked by themselves, and the two scores added.
_TABLES = """
CREATE VIRTUAL TABLE tools USING fts5
    (name, description, parameters, content='', tokenize='porter unicode61');
CREATE VIRTUAL TABLE headlines USING fts5(words, content='', tokenize='porter unicode61');
"""
_RANK = """
SELECT at, sum(score) AS total FROM (
    SELECT rowid AS at, -bm25(tools, 3, 2, 1) AS score FROM tools WHERE tools MATCH ?1
    UNION ALL
    SELECT rowid, -bm25(headlines) FROM headlines WHERE headlines MATCH ?1
) GROUP BY at ORDER BY total DESC, at LIMIT ?2
"""


class Catalogue(NamedTuple):
    """A searchable snapshot of a registry's tools. Derived registries share its index.

    Attributes:
        prefix: What `prefixed` has put before the names that the index has.
    """

    shared_index: _Index
    prefix: str = ""

    @staticmethod
    def of(tools: Sequence[AIFunctionDeclaration]) -> Catalogue:
        return Catalogue(_Index(tools))

    def prefixed(self, prefix: str) -> Catalogue:
        return Catalogue(self.shared_index, prefix + self.prefix)

    def search(
        self,
        query: str,
        limit: int,
        find: Callable[[str], AIFunctionDeclaration | None],
        embed: Embed | None,
    ) -> list[AIFunctionDeclaration]:
        """The best matches. `find(name)` gives a tool, or None if the tool is to be left out."""
        query = query[:_MAX_QUERY_CHARS]
        words = list(dict.fromkeys(word.lower() for word in _words(query)))
        del words[_MAX_QUERY_WORDS:]
        if not words or limit < 1:
            return []
        if embed is not None:
            names = self.shared_index.ranked_with_meaning(words, query, embed)
            tools = (find(self.prefix + name) for name in names)
            return list(islice(filter(None, tools), limit))
        matches_prefix = any(word.lower() in words for word in _words(self.prefix))
        # Ranking all the matches is slow, and is needed only if most of the best are filtered out.
        for count in (limit * 4, sys.maxsize):
            names = self.shared_index.ranked_names(words, count)
            is_complete = len(names) < count
            if is_complete and matches_prefix:  # every tool has the prefix, so they all match
                names = list(dict.fromkeys(names + self.shared_index.names))
            found = [tool for name in names if (tool := find(self.prefix + name)) is not None]
            if is_complete or len(found) >= limit:
                break
        return found[:limit]


class _Index:
    """The index of a fixed list of tools, built at the first search."""

    def __init__(self, tools: Sequence[AIFunctionDeclaration]) -> None:
        self._tools = tools
        self._lock = threading.Lock()
        self._database: sqlite3.Connection | None = None
        self._vectors = Vectors(tools)
        self.names: list[str] = []

    def ranked_names(self, words: list[str], count: int) -> list[str]:
        """The names of the tools that have any of the words, best first."""
        return [self.names[at] for at, _ in self._matches(words, count)]

    def ranked_with_meaning(self, words: list[str], query: str, embed: Embed) -> list[str]:
        """The names of all the tools, best first, by meaning and by words together."""
        scores = self._vectors.similarities(query, embed)
        matches = self._matches(words, sys.maxsize)
        for at, score in matches:
            scores[at] += _WEIGHT_OF_WORDS * score / matches[0][1]
        best_first = sorted(range(len(scores)), key=scores.__getitem__, reverse=True)
        return [self.names[at] for at in best_first]

    def _matches(self, words: list[str], count: int) -> list[tuple[int, float]]:
        """The position and the score of each tool that has any of the words, best first."""
        # Quoted, a word is never query syntax; no word can hold a quote.
        match = " OR ".join(f'"{word}"' for word in words)
        with self._lock:
            if self._database is None:
                self._database = self._build()
            return self._database.execute(_RANK, (match, min(count, len(self.names)))).fetchall()

    def _build(self) -> sqlite3.Connection:
        import sqlite3

        self.names = [tool.name for tool in self._tools]
        rows = [
            (
                at,
                _spaced(tool.name),
                _spaced(tool.description),
                cached_for_schema(tool, _parameter_words, _parameter_words),
            )
            for at, tool in enumerate(self._tools)
        ]
        database = sqlite3.connect(":memory:", check_same_thread=False)
        weakref.finalize(self, database.close)
        database.executescript(_TABLES)
        database.executemany(
            "INSERT INTO tools(rowid, name, description, parameters) VALUES (?, ?, ?, ?)", rows
        )
        database.executemany(
            "INSERT INTO headlines(rowid, words) VALUES (?, ?)",
            enumerate(map(_headline, self._tools)),
        )
        database.commit()
        return database


def _headline(tool: AIFunctionDeclaration) -> str:
    first_sentence = tool.description.lstrip().partition("\n")[0].partition(". ")[0]
    return _spaced(f"{tool.name} {first_sentence}")


def _parameter_words(tool: AIFunctionDeclaration) -> str:
    texts: list[object] = []
    for node in nodes(tool.json_schema):
        texts += [*node.get("properties", ()), node.get("description", ""), *node.get("enum", ())]
    return _spaced(" ".join(map(str, texts)))


def _spaced(text: str) -> str:
    return " ".join(_words(text))


def _words(text: str) -> list[str]:
    """The words of a text. `GitHub` gives itself, `Git` and `Hub`."""
    if not text.isascii():  # these languages have no spaces, so each character stands as a word
        text = re.sub(_CHINESE_OR_JAPANESE, r" \1 ", text)
    words = []
    for word in filter(None, re.split(_SPACE_OR_PUNCTUATION, text)):
        words.append(word)
        if not word[1:].islower():
            parts = re.split(_CAMEL_CASE_BREAK, word)
            if len(parts) > 1:
                words += parts
    return words
