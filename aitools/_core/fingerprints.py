"""Short digests by which a ledger recognises a call.

Stored records are found by them, so no release may compute them in another way.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import msgspec

from .arguments import AIFunctionArguments
from .call_ids import without_random_part
from .calls import ToolCall
from .json import TEXT, is_shallow


def call_digest(scope: str, call: ToolCall) -> str:
    """A text that is equal for the same call in the same scope.

    The id alone would not do, since some servers give every call of a turn the same one.
    """
    parts = [scope, without_random_part(str(call.id)), fingerprint_of(call)]
    return _hashed(json.dumps(parts).encode())


def fingerprint_of(call: ToolCall) -> str:
    """A call's name and a digest of its original arguments, whatever their spacing and order."""
    # Compare the name, since `replace(call, name=...)` copies the fingerprint of another call.
    if call.fingerprint is not None and call.fingerprint.rpartition(":")[0] == call.name:
        return call.fingerprint
    arguments = call.arguments if call.original is None else call.original
    if isinstance(arguments, AIFunctionArguments):
        arguments = arguments.source
    return f"{call.name}:{_hashed(_in_one_spelling(_as_text(arguments)))}"


def _hashed(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _as_text(arguments: Any) -> bytes:
    if isinstance(arguments, TEXT):
        if isinstance(arguments, str):
            return arguments.encode(errors="surrogatepass")
        return bytes(arguments)
    try:
        return _encode(arguments)
    except (TypeError, ValueError, RecursionError):
        return b"?"  # the id and the name must tell this call from others


def _in_one_spelling(text: bytes) -> bytes:
    if not is_shallow(text):
        return text
    try:
        value = _decode(text or b"null")
        return _encode({} if value is None else value)
    except (ValueError, ArithmeticError):  # the tool will repair or refuse it
        return text


def _number(text: str) -> int | msgspec.Raw:
    """One value for 1, 1.0 and 1.00, which loses no digit."""
    number = float(text)
    shortest = repr(number)  # Python's spelling, since msgspec may change its own
    if shortest != text and Decimal(shortest) != Decimal(text):
        return msgspec.Raw(text)
    if number.is_integer() and abs(number) < 1e15:
        return int(number)
    return msgspec.Raw(shortest)


def _other_object(value: Any) -> Any:
    """A live object counts only as its class, since its `repr` may differ in another process."""
    return dict(value) if isinstance(value, Mapping) else type(value).__name__


_decode = msgspec.json.Decoder(float_hook=_number).decode
_encode = msgspec.json.Encoder(enc_hook=_other_object, order="deterministic").encode
