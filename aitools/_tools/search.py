"""Finding tools by words: BM25, from SQLite's FTS5."""

from __future__ import annotations

import re
import sqlite3
import threading
import weakref
from collections.abc import Sequence

from .._core.declaration import AIFunctionDeclaration
from .._schema.walk import nodes

_MAX_QUERY_WORDS = 64
_CAMEL = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
# Chinese and Japanese have no spaces, so each character stands as a word.
_UNSPACED = re.compile("([\u3040-\u30ff\u3400-\u9fff])")
_BREAKS = re.compile(r"[\x00-/:-@\[-`{-\x7f\s\ud800-\udfff]+")


def _words(text: str) -> list[str]:
    """The words of a text. `GitHub` gives itself, `Git` and `Hub`."""
    words = []
    for word in _BREAKS.split(text if text.isascii() else _UNSPACED.sub(r" \1 ", text)):
        parts = [] if word[1:].islower() else _CAMEL.split(word)
        words += [word, *parts] if len(parts) > 1 else [word]
    return [word for word in words if word]


def _document(tool: AIFunctionDeclaration) -> list[str]:
    parameters: list[str] = []
    for node in nodes(tool.json_schema):
        parameters += [*node.get("properties", ()), node.get("description", "")]
        parameters += node.get("enum", ())
    texts = (tool.name, tool.description, " ".join(map(str, parameters)))
    return [" ".join(_words(text)) for text in texts]


class Index:
    """An index of a fixed list of tools."""

    def __init__(self, tools: Sequence[AIFunctionDeclaration]) -> None:
        self._tools = tools
        self._lock = threading.Lock()
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        weakref.finalize(self, self._db.close)
        self._db.execute(
            "CREATE VIRTUAL TABLE tools USING fts5"
            "(name, description, parameters, content='', tokenize='porter unicode61')"
        )
        self._db.executemany(
            "INSERT INTO tools(rowid, name, description, parameters) VALUES (?, ?, ?, ?)",
            ((at, *tool._derive(_document, _document)) for at, tool in enumerate(tools)),
        )
        self._db.commit()

    def search(self, query: str, limit: int) -> list[AIFunctionDeclaration]:
        words = list(dict.fromkeys(word.lower() for word in _words(query[:10_000])))
        if not words or limit < 1:
            return []
        # Quoted, a word is never query syntax; no word can hold a quote.
        match = " OR ".join(f'"{word}"' for word in words[:_MAX_QUERY_WORDS])
        with self._lock:
            rows = self._db.execute(
                "SELECT rowid FROM tools WHERE tools MATCH ? "
                "ORDER BY bm25(tools, 3, 2, 1), rowid LIMIT ?",
                (match, min(limit, len(self._tools))),
            )
            return [self._tools[at] for (at,) in rows]
