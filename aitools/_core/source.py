"""The one place where code is generated."""

from __future__ import annotations

import keyword
import linecache
import threading
from collections.abc import Callable, Iterable
from types import CodeType
from typing import Any

_MAX_COMPILED_TEXTS = 512

# Compiling is most of the cost of defining a tool, and tools of one shape have the same text.
_compiled: dict[str, CodeType] = {}
_lock = threading.RLock()


class Source:
    """The names that a generated function can use.

    Values enter the code only as synthetic names, so no user's text is ever compiled. The one
    exception is a parameter's name in a call, and only if it is a plain ASCII identifier.
    """

    def __init__(self, **names: object) -> None:
        self._names: dict[str, Any] = names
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

    def define(self, text: str, name: str) -> Callable[..., Any]:
        """Run `text` and return the function `name` that it defines."""
        code = _compiled.get(text)
        exec(_compile(text) if code is None else _copy(code), self._names)
        function: Callable[..., Any] = self._names.pop(name)
        return function


def _compile(text: str) -> CodeType:
    """Compile a text and remember it, for tracebacks too. The oldest text makes room."""
    filename = f"<aitools generated {hash(text) & 0xFFFFFFFFFFFF:x}>"
    code = compile(text, filename, "exec")
    with _lock:
        if len(_compiled) >= _MAX_COMPILED_TEXTS:
            oldest = _compiled.pop(next(iter(_compiled)))
            linecache.cache.pop(oldest.co_filename, None)
        _compiled[text] = code
        linecache.cache[filename] = (len(text), None, text.splitlines(keepends=True), filename)
    return code


def _copy(code: CodeType) -> CodeType:
    """The interpreter tunes a code object to its globals, so two tools must not share one."""
    constants = [_copy(item) if type(item) is CodeType else item for item in code.co_consts]
    return code.replace(co_consts=tuple(constants))
