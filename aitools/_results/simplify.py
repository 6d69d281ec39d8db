"""One step towards JSON for a live object that is not a result, such as an argument."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .._core.content import AIContent
from .._core.json import SCALARS
from .annotations import resolve_in_module
from .converters import Convert, convert, converter_for
from .records import record_of


def simplify(value: Any, enc_hook: Convert | None) -> Any:
    """One step towards JSON: a scalar, or a dict or an iterable whose items may need more steps.

    Unlike a result, it keeps the fields whose names start with `_`, which a constructor may need.
    Raises `TypeError` for an object that has no JSON form.
    """
    cls = type(value)
    if cls in SCALARS:
        return value
    record = record_of(cls, resolve_in_module)
    if record is not None:
        return record.as_argument(value, enc_hook)
    converter = converter_for(cls)
    if isinstance(value, AIContent | type) or (converter is not None and converter.gives_media):
        raise TypeError(f"a {cls.__name__} cannot be part of a JSON value")
    if converter is None and isinstance(value, Iterator):
        return value
    return convert(value, enc_hook)
