"""What a ledger stores about one call. docs/at-most-once.md gives the stored form.

The right to run a call is a claim, won with `put_if_absent`. Claims are numbered. A released claim
is marked and never deleted, because a delete that a client sent twice could remove the next owner's
claim. The result has its own key, so a full store can drop the result and still keep the claim.
"""

from __future__ import annotations

import os
from typing import Any, Literal

import msgspec

from .._core.calls import ToolCall
from .._core.json import holds_only_json
from .._core.ledger import Ledger
from .._core.results import ToolResult, as_answer_to, with_attachments
from .blocking import StoreCall, perform
from .waiting import Wait


class _Claim(msgspec.Struct):
    version: Literal[1]
    state: Literal["claimed", "released"]
    owner: str


class _Finished(msgspec.Struct):
    version: Literal[1]
    result: msgspec.Raw
    value: Any = msgspec.UNSET
    whole: _Finished | msgspec.UnsetType = msgspec.UNSET


_encode = msgspec.json.encode
_decode_claim = msgspec.json.Decoder(_Claim).decode
_decode_finished = msgspec.json.Decoder(_Finished).decode


def _record_of(result: ToolResult) -> _Finished:
    text = msgspec.structs.replace(result, provider_data=None).to_json()
    finished = _Finished(1, msgspec.Raw(text))
    value = result._attachments.value  # from `marshal_result`, if it is not content
    if value is not msgspec.UNSET and holds_only_json(value, limit=len(text)):
        finished.value = value
    if result._attachments.whole is not None:  # a script needs the whole value, not the page
        finished.whole = _record_of(result._attachments.whole)
    return finished


def _restored(finished: _Finished) -> ToolResult:
    result = ToolResult.from_json(bytes(finished.result))
    if finished.value is not msgspec.UNSET:
        result = with_attachments(result, value=finished.value)
    if finished.whole is not msgspec.UNSET:
        result = with_attachments(result, whole=_restored(finished.whole))
    return result


class CallRecords:
    """One dispatch's view of a call's records. Its methods raise whatever the store does."""

    def __init__(self, ledger: Ledger, key: str, call: ToolCall) -> None:
        self._call = call
        self._key = key
        self._has_claim = False
        self._store = ledger.store
        self._ttl = ledger.ttl
        self._owner = os.urandom(12).hex()
        self._claim_number = 0  # the first claim that is not known to be released

    @property
    def _claim_key(self) -> str:
        return f"{self._key}:{self._claim_number}"

    @property
    def _result_key(self) -> str:
        return f"{self._key}:result"

    async def owner(self, wait: Wait) -> str | None:
        """Who has claimed the call and not released it, if anyone."""
        while (data := await self._get(self._claim_key, wait)) is not None:
            claim = _decode_claim(data)
            if claim.state == "claimed":
                return claim.owner
            self._claim_number += 1
        return None

    async def claim(self, wait: Wait) -> bool:
        """Try to win the right to run the call."""
        data = _encode(_Claim(1, "claimed", self._owner))
        while not self._has_claim:
            number = self._claim_number
            put = StoreCall(self._store.put_if_absent, self._claim_key, data, self._ttl)
            # A store's client may lose the reply and retry, and then be refused by its own write.
            if await perform(put, wait) or (owner := await self.owner(wait)) == self._owner:
                self._has_claim = True
            elif owner is not None or number == self._claim_number:
                break
        return self._has_claim

    async def release(self, wait: Wait) -> None:
        """Give up the claim, if this dispatch has it."""
        if self._has_claim:
            await self._put(self._claim_key, _Claim(1, "released", self._owner), wait)

    async def read_result(self, wait: Wait) -> ToolResult | None:
        """The recorded result, if there is one."""
        data = await self._get(self._result_key, wait)
        if data is None:
            return None
        return as_answer_to(self._call, _restored(_decode_finished(data)))

    async def write_result(self, result: ToolResult, wait: Wait) -> None:
        """Record that the call has finished."""
        await self._put(self._result_key, _record_of(result), wait)

    async def _get(self, key: str, wait: Wait) -> bytes | None:
        data: bytes | None = await perform(StoreCall(self._store.get, key), wait)
        return data

    async def _put(self, key: str, record: _Claim | _Finished, wait: Wait) -> None:
        await perform(StoreCall(self._store.put, key, _encode(record), self._ttl), wait)
