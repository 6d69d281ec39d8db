"""Reading untrusted JSON: the limits, and a parser that keeps every digit."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from gc import get_referents
from itertools import accumulate
from math import isfinite
from typing import Any, Self

import msgspec

from .almost_json import as_json_text
from .errors import ArgumentError
from .faults import Fault, explain, found

MAX_DEPTH = 100
SCALARS: frozenset[type] = frozenset({str, int, float, bool, type(None)})
TEXT = (str, bytes, bytearray, memoryview, msgspec.Raw)

_PLAIN = SCALARS | {dict, list}
_ALWAYS_VALID = SCALARS - {float}
_NESTED = (dict, list, tuple, set, frozenset)
_FENCE = re.compile(r"```[A-Za-z0-9]*\s")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")


class Number(float):
    """A JSON number with a fraction or an exponent, which remembers how it was written."""

    __slots__ = ("text",)
    text: str

    def __new__(cls, text: str) -> Self:
        number = float.__new__(cls, text)
        number.text = text
        return number


# The standard parser, because msgspec's refuses a raw newline inside a string.
_PARSERS = {
    lenient: json.JSONDecoder(parse_float=Number, parse_constant=Number, strict=not lenient)
    for lenient in (False, True)
}
_decode_object = msgspec.json.Decoder(dict).decode


def refusal(expected: str, detail: str) -> ArgumentError:
    """The error for a fault in the arguments as a whole."""
    faults = [Fault("invalid", (), expected, detail)]
    return ArgumentError(explain(faults), faults)


def too_deep() -> ArgumentError:
    return refusal(f"at most {MAX_DEPTH} levels of nesting", "that is the limit")


def too_large(limit: int) -> ArgumentError:
    return refusal(f"at most {limit} bytes of arguments", "that is the size limit")


def is_shallow(text: Any) -> bool:
    """Whether JSON text nests within the limit, found without recursion."""
    if len(text) <= MAX_DEPTH:
        return True
    if type(text) is str and text.count("[") + text.count("{") <= MAX_DEPTH:
        return True
    data = text.encode(errors="surrogatepass") if isinstance(text, str) else bytes(text)
    # Keep only quotes and brackets, with each bracket as a step of +1 or -1.
    if b"\\" in data:
        data = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = data.translate(_STEPS, _NOT_STRUCTURE).replace(b'""', b"")
    if len(marks) <= MAX_DEPTH:
        return True
    outside_strings = b"".join(marks.split(b'"')[::2])
    return max(accumulate(memoryview(outside_strings).cast("b")), default=0) <= MAX_DEPTH


def levels(value: object) -> Iterator[list[Any]]:
    """The items of a container, then the items of all those, and so on. It never recurses."""
    items = [value]
    while containers := [item for item in items if isinstance(item, _NESTED)]:
        items = get_referents(*containers)  # one C call lists them all
        yield items


def check_nesting(value: object, limit: int) -> None:
    """Raise if a value nests too deeply, or has more items than `limit` bytes could hold."""
    room = limit
    for depth, items in enumerate(levels(value), 1):
        room -= len(items)
        if room < 0:
            raise too_large(limit)
        if depth > MAX_DEPTH:
            raise too_deep()


def holds_only_json(value: Any, limit: int) -> bool:
    """Whether a value is only JSON, and shallow enough to be one argument among others."""
    pending: list[Iterable[Any]] = [value.values() if type(value) is dict else (value,)]
    for items in pending:
        for item in items:
            cls = type(item)
            if cls in _ALWAYS_VALID:
                continue
            if cls is dict:
                pending.append(item.values())
            elif cls is list:
                pending.append(item)
            elif cls is float and isfinite(item):
                continue
            else:
                return False
            if len(pending) == MAX_DEPTH:  # fewer containers cannot be too deep, or form a cycle
                return _holds_only_json_by_levels(value, limit)
    return True


def _holds_only_json_by_levels(value: object, limit: int) -> bool:
    """`holds_only_json` for a large value, in a few C calls for each level of nesting."""
    items: list[Any] = [value]
    room = limit
    for _ in range(MAX_DEPTH - 1):
        items = get_referents(*items)
        room -= len(items)
        classes = set(map(type, items))
        if room < 0 or not classes <= _PLAIN:
            return False
        if float in classes and not all(map(isfinite, filter(float.__instancecheck__, items))):
            return False
        if dict not in classes and list not in classes:
            return True
    return False


def parse(text: Any, lenient: bool) -> Any:
    """Parse one JSON value. Raises `ValueError` if the text is anything else.

    `lenient` also takes a raw newline in a string, a trailing comma and a Python literal.
    """
    text = _as_str(text).strip()
    try:
        return _parse_json(text, lenient)
    except json.JSONDecodeError as error:
        if not lenient or not text.startswith(("{", "[")):
            raise
        try:
            return _parse_json(as_json_text(text), lenient)
        except ValueError:
            raise error from None  # whose position is in the text that was sent


def _as_str(text: Any) -> str:
    return text if isinstance(text, str) else str(text, "utf-8")


def _parse_json(text: str, lenient: bool) -> Any:
    if not is_shallow(text):
        raise too_deep()
    value, end = _PARSERS[lenient].raw_decode(text)
    if end < len(text):
        raise json.JSONDecodeError("Extra data", text, end)
    return value


def parse_object(arguments: Any, lenient: bool) -> Mapping[Any, Any]:
    """The mapping that a call's arguments stand for, in whichever form they came."""
    if isinstance(arguments, TEXT):
        arguments = _parse_document(arguments, lenient)
        if lenient and isinstance(arguments, str):
            arguments = _parse_document(arguments, lenient)
    if type(arguments) is dict or isinstance(arguments, Mapping):
        return arguments
    if arguments is None:
        return {}
    raise refusal("one JSON object", found(arguments))


def plain_object(arguments: Any) -> Mapping[Any, Any]:
    """What a lenient `parse_object` gives, but with floats for the numbers of text."""
    if not isinstance(arguments, TEXT):
        return parse_object(arguments, lenient=True)
    if is_shallow(arguments):
        try:
            return _decode_object(arguments)  # several times as fast, for well-formed text
        except (ValueError, BufferError):
            pass
    parsed: Mapping[Any, Any] = plain_copy(parse_object(arguments, lenient=True))
    return parsed


def _parse_document(source: Any, lenient: bool) -> Any:
    try:
        text = _as_str(source).strip()
        if lenient and text.startswith("`") and (fenced := _FENCE.match(text)):
            text = text[fenced.end() :].removesuffix("```").strip() or text
        return parse(text, lenient) if text else None
    except json.JSONDecodeError as error:
        raise refusal("one JSON object", _diagnose(error)) from None
    except UnicodeError:
        raise refusal("one JSON object", "but the text is not valid UTF-8") from None
    except ValueError:
        raise refusal("one JSON object", "but a number has too many digits") from None


def _diagnose(error: json.JSONDecodeError) -> str:
    if error.msg == "Extra data":
        return f"but more text follows the first value, at character {error.pos}"
    ran_out = error.pos >= len(error.doc) or error.msg.startswith("Unterminated")
    if error.doc[0] == "{" and (ran_out or "}" not in error.doc[error.pos :]):
        return "but the JSON was cut off; send the whole call again"
    return f"but this is not valid JSON ({error.msg.removesuffix(' at')} at character {error.pos})"


def plain_copy(value: Any, number: Callable[[Number], object] = float) -> Any:
    """Parsed JSON with each `Number` replaced by what `number` makes of it."""
    cls = type(value)
    if cls is Number:
        return number(value)
    if cls is dict:
        return {key: plain_copy(item, number) for key, item in value.items()}
    if cls is list or cls is tuple:
        return cls([plain_copy(item, number) for item in value])
    return value


def key_of_step(step: str) -> str:
    """The key that one step of a JSON Pointer names."""
    return step.replace("~1", "/").replace("~0", "~")
