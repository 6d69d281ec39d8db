"""The one place where code is generated."""

from __future__ import annotations

import keyword
import linecache
from collections.abc import Iterable
from types import FunctionType
from typing import Any


class Source:
    """The names that a generated function can use.

    Values enter the code only as synthetic names, so no user's text is ever compiled. The one
    exception is a parameter's name in a call, and only if it is a plain ASCII identifier.
    """

    def __init__(self, **names: Any) -> None:
        self._names = names
        self._variables = 0

    def constant(self, value: object) -> str:
        """A name for `value`."""
        if value is None:
            return "None"
        name = f"c{len(self._names)}"
        self._names[name] = value
        return name

    def variable(self) -> str:
        """A fresh local name."""
        self._variables += 1
        return f"x{self._variables}"

    def call(self, function: str, arguments: Iterable[tuple[str | None, str]]) -> str:
        """A call, from pairs of a keyword (None for a positional argument) and an expression."""
        return f"{function}({', '.join(self._argument(*pair) for pair in arguments)})"

    def _argument(self, name: str | None, value: str) -> str:
        if name is None:
            return value
        if name.isascii() and name.isidentifier() and not keyword.iskeyword(name):
            return f"{name}={value}"
        return f"**{{{self.constant(name)}: {value}}}"

    def define(self, text: str, name: str) -> Any:
        """Compile `text` and return the function `name` that it defines."""
        # Named by content: tracebacks show the source, and tools of one shape share one entry.
        filename = f"<aitools generated {hash(text) & 0xFFFFFFFFFFFF:x}>"
        linecache.cache[filename] = (len(text), None, text.splitlines(keepends=True), filename)
        exec(compile(text, filename, "exec"), self._names)
        return self._names.pop(name)


def specialise(function: Any, /, **names: Any) -> Any:
    """A copy of a generated function, with more names and with inline caches of its own."""
    return FunctionType(function.__code__.replace(), function.__globals__ | names)
