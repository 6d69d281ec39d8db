"""Keeping long results in a store, and giving them to a model a page at a time."""

from __future__ import annotations

import copy
import os
import re
from collections.abc import Generator
from functools import cache, partial
from typing import Any, NamedTuple, TypeAlias

from .._core.calls import ToolCall
from .._core.content import well_formed
from .._core.conversion_options import SerializerOptions
from .._core.errors import ArgumentError, ToolError
from .._core.logs import log_error
from .._core.results import ToolResult, with_attachments, with_page
from .._core.store import Store
from .._results.outline import Outline
from .._results.pages import first_page, later_page
from .._results.parts import FetchedParts, PartsNeeded, cut_into_parts
from .._results.pointers import describe, find
from .._results.shortening import divided, is_too_long, shortened
from .._run.blocking import StoreCall
from ._memory import MemoryStore

_SMALLEST_BUDGET = 500
_SMALLEST_PART = 16_384
_HANDLE = re.compile(r"[0-9a-f]{32}")
_HINT = "To read more, call {} with this handle, and a path and offset from omitted."
_EXPIRED = (
    "This result has expired, or the handle is not exactly the one on its page. "
    "To get it anew, call the tool again, but only if that is safe to repeat."
)

_Reading: TypeAlias = Generator[StoreCall[Any], Any, ToolResult]

# One for the process, so that handles still work if a registry is made for each request.
_default_store = cache(MemoryStore)


class _Page(NamedTuple):
    """The artifact by which a page is known again, whatever other middleware does to its text."""

    text: str


class Pager:
    """Middleware that keeps a long result in a store, and gives the model its first page.

    `aitools.toolsets.paged` puts one round a registry, and adds a tool that calls `read`. Wherever
    it is put, it runs outside all other middleware, so it keeps only what that lets out.

    Args:
        budget: The most characters in a text. At least 500; more than a million counts as that.
        store: Where results are kept. The default is one `MemoryStore` for the whole process.
        ttl: How many seconds a result is kept.
        reader: The name of the tool that calls `read`, for the hint on a first page.
    """

    sees_unknown_tools = True
    keeps_arguments = True
    _stays_outermost = True

    def __init__(
        self,
        budget: int = 20_000,
        store: Store | None = None,
        *,
        ttl: float = 24 * 3600,
        reader: str = "read_result",
    ) -> None:
        if not isinstance(budget, int) or budget < _SMALLEST_BUDGET:
            raise ValueError(f"budget must be a whole number, and at least {_SMALLEST_BUDGET}.")
        if not 0 < ttl < 1e9:
            raise ValueError("ttl must be a positive number of seconds.")
        if store is not None and not (hasattr(store, "get") and hasattr(store, "put")):
            raise TypeError(
                "store must be a Store, such as SQLiteStore(path) or RedisStore(client)."
            )
        self._budget = min(budget, SerializerOptions.max_result_chars)
        self._store = _default_store() if store is None else store
        self._ttl = ttl
        self._reader = reader

    def _prefixed(self, prefix: str) -> Pager:
        """The pager for a registry whose tools have got this prefix, the reading one too."""
        pager = copy.copy(self)
        pager._reader = prefix + self._reader
        return pager

    def __eq__(self, other: object) -> bool:
        """Equal middleware runs once, and each tool gets its own copy from `_prefixed`."""
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash((self._budget, self._reader))

    def __call__(self, call: ToolCall) -> Generator[Any, Any, ToolResult | None]:
        """Run a call, and page its result if that is too long."""
        result: ToolResult = yield None
        if type(result.artifact) is _Page and not result.is_error:
            # Other middleware has already edited the whole text, and would only break the page.
            return ToolResult(call.id, call.name, "ok", result.artifact.text, is_json=True)
        # The tool's own `max_result_chars` comes later, and would cut a longer page.
        budget = min(self._budget, result._attachments.limit or self._budget)
        if budget < _SMALLEST_BUDGET or not is_too_long(result, budget):
            return None
        try:
            return (yield from self._keep(result, budget))
        except Exception as error:  # the tool has run, so the model gets what it can
            log_error(f"The long result of {call.name!r} could not be stored", error)
            return (yield partial(shortened, result, budget))  # type: ignore[no-any-return]

    def _keep(self, result: ToolResult, budget: int) -> Generator[Any, Any, ToolResult]:
        """Store a result, and give its first page."""
        handle = os.urandom(16).hex()

        def take_apart() -> tuple[ToolResult, dict[str, bytes]]:
            outline, media, room = divided(result, budget)
            page = first_page(outline, room, handle=handle, hint=_HINT.format(self._reader))
            root, parts = cut_into_parts(outline, max(self._budget, _SMALLEST_PART))
            records = {_key(handle, number): part for number, part in enumerate(parts)}
            return with_page(result, page, media), records | {_key(handle): root}

        made: tuple[ToolResult, dict[str, bytes]] = yield take_apart
        first, records = made
        if isinstance(self._store, MemoryStore):  # or it would drop other results for nothing
            self._store._check_room(records)
        for key, record in records.items():
            yield StoreCall(self._store.put, key, record, self._ttl)
        if len(records) > 1 and (yield StoreCall(self._store.get, _key(handle, 0))) is None:
            raise MemoryError("The store dropped the start of the result to make room for its end.")
        return first

    def read(self, handle: str, path: str = "", offset: int = 0) -> ToolResult:
        """The page of a kept result that starts at `offset` in the value at `path`.

        Raises:
            ArgumentError: If the result has no such path or offset.
            ToolError: If the result has expired.
        """
        reading, data = self._reading(handle, path, offset), None
        while True:
            try:
                fetch = reading.send(data)
            except StopIteration as done:
                return done.value  # type: ignore[no-any-return]
            data = fetch.result()

    async def aread(self, handle: str, path: str = "", offset: int = 0) -> ToolResult:
        """The async form of `read`."""
        reading, data = self._reading(handle, path, offset), None
        while True:
            try:
                fetch = reading.send(data)
            except StopIteration as done:
                return done.value  # type: ignore[no-any-return]
            data = await fetch

    def _reading(self, handle: str, path: str, offset: int) -> _Reading:
        if not _HANDLE.fullmatch(handle):
            raise ArgumentError("This is not a handle. Copy it exactly from a page of the result.")
        parts = FetchedParts((yield from self._fetch(_key(handle))))
        while True:
            try:
                page = self._page(parts.outline(), handle, well_formed(path), offset)
            except PartsNeeded as needed:
                for number in needed.numbers:
                    parts.add(number, (yield from self._fetch(_key(handle, number))))
            else:
                result = ToolResult("", "read_result", "ok", page, is_json=True)
                return with_attachments(result, artifact=_Page(page))

    def _fetch(self, key: str) -> Generator[StoreCall[Any], Any, bytes]:
        data: bytes | None = yield StoreCall(self._store.get, key)
        if data is None:
            raise ToolError(_EXPIRED)
        return data

    def _page(self, root: Outline, handle: str, path: str, offset: int) -> str:
        value, path = find(root, path)
        if value.kind != "scalar" and offset > value.total:
            raise ArgumentError(f"{describe(value, path)} The offset is past its end.")
        page = later_page(value, path, offset, self._budget, handle)
        if page is None:
            raise ArgumentError("This does not fit on a page. Read the value that holds it.")
        return page


def _key(handle: str, part: int | None = None) -> str:
    return f"result:{handle}" if part is None else f"result:{handle}:{part}"
