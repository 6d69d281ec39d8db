"""One step from any object towards JSON. Results and the argument round trip both take it."""

from __future__ import annotations

import datetime
import enum
import json
import os
import sys
from collections import UserString
from collections.abc import Callable, Iterator, Mapping, MappingView, Sequence, Set
from functools import lru_cache
from itertools import islice
from types import SimpleNamespace
from typing import Any

import msgspec

from .._core.content import AIContent

# Standard classes whose str() is their value. By module, so that none has to be imported.
_TEXT_MODULES = {"ipaddress", "fractions", "zoneinfo"}


_MAX_ITEMS_IN_A_MODEL = 1_000_000


def is_pydantic(cls: type) -> bool:
    """Whether pydantic serialises this class itself: a model or a pydantic dataclass."""
    return hasattr(cls, "__pydantic_serializer__")


@lru_cache(maxsize=1024)
def has_iterator_fields(cls: Any) -> bool:
    """Whether writing a pydantic class uses something up, so that it can be done only once."""
    return "'type': 'generator'" in repr(getattr(cls, "__pydantic_core_schema__", None))


def pydantic_json(value: Any, enc_hook: Callable[[Any], Any] | None) -> bytes:
    """What pydantic writes for a model or a list of models."""
    text: bytes = sys.modules["pydantic_core"].to_json(
        value, by_alias=True, inf_nan_mode="null", fallback=lambda item: simplify(item, enc_hook)
    )
    # A model's own configuration can ask for these, which are not JSON.
    if b"NaN" in text or b"Infinity" in text:
        return msgspec.json.encode(json.loads(text))
    return text


def simplify(value: Any, enc_hook: Callable[[Any], Any] | None) -> Any:
    """A scalar, `Raw`, or a dict or iterable whose items may need more steps.

    Raises `TypeError` for an object that has no JSON form.
    """
    cls = type(value)
    if isinstance(value, AIContent | type):
        raise TypeError(f"a {cls.__name__} cannot be part of a JSON value")
    if is_pydantic(cls):
        return _from_pydantic(value, enc_hook)
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, msgspec.Struct):
        return _from_struct(value)
    if (names := field_names(cls)) is not None:
        fields = ((name, getattr(value, name, msgspec.UNSET)) for name in names)
        return {name: item for name, item in fields if item is not msgspec.UNSET}
    if isinstance(value, dict):
        return dict(value.items())
    if isinstance(value, list | tuple | set | frozenset):
        return list(value)
    if enc_hook is not None and cls.__module__ not in ("datetime", "decimal", "uuid"):
        try:
            return enc_hook(value)
        except (NotImplementedError, TypeError):
            pass
    return _from_other(value)


def field_names(cls: type) -> list[str] | None:
    """The fields that msgspec writes for a dataclass or an attrs class."""
    if hasattr(cls, "__dataclass_fields__"):
        return [field.name for field in sys.modules["dataclasses"].fields(cls)]
    if hasattr(cls, "__attrs_attrs__"):
        return [field.name for field in cls.__attrs_attrs__ if not field.name.startswith("_")]
    return None


def _from_pydantic(value: Any, enc_hook: Callable[[Any], Any] | None) -> Any:
    if has_iterator_fields(value.__class__) and hasattr(value, "model_copy"):
        lazy = {name: _bounded(item) for name, item in value if isinstance(item, Iterator)}
        value = value.model_copy(update=lazy)
    return value.__pydantic_serializer__.to_python(
        value, mode="json", by_alias=True, fallback=lambda item: simplify(item, enc_hook)
    )


def _bounded(items: Iterator[Any]) -> Iterator[Any]:
    """pydantic would read an endless iterator for ever."""
    yield from islice(items, _MAX_ITEMS_IN_A_MODEL)
    for _ in items:
        raise ValueError(f"an iterator in a model has over {_MAX_ITEMS_IN_A_MODEL} items")


def _from_struct(value: msgspec.Struct) -> Any:
    config, items = value.__struct_config__, msgspec.structs.astuple(value)
    tag = {} if config.tag_field is None else {config.tag_field: config.tag}
    if config.array_like:
        return [*tag.values(), *items]
    fields = zip(value.__struct_encode_fields__, items, strict=True)
    return tag | {key: item for key, item in fields if item is not msgspec.UNSET}


def _from_other(value: Any) -> Any:
    modules = {base.__module__.partition(".")[0] for base in type(value).__mro__}
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if "numpy" in modules and hasattr(value, "tolist"):
        # Left alone, nanosecond times would become bare integers.
        unit = {"M": "str", "m": "timedelta64[us]"}.get(value.dtype.kind)
        return (value.astype(unit) if unit else value).tolist()
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int | float):
        return int.__int__(value) if isinstance(value, int) else float.__float__(value)
    if isinstance(value, datetime.date | datetime.time) and type(value).__module__ != "datetime":
        return value.isoformat()
    if modules & _TEXT_MODULES or isinstance(value, UserString):
        return str(value)
    if "sqlite3" in modules and hasattr(value, "keys"):
        return _from_row(value)
    if isinstance(value, Mapping | SimpleNamespace):
        return dict(value if isinstance(value, Mapping) else vars(value))
    if isinstance(value, bytes | bytearray | memoryview):
        return msgspec.to_builtins(bytes(value))
    if isinstance(value, Sequence | Set | MappingView | Iterator):
        return iter(value)  # type: ignore[arg-type]
    if modules & {"pydantic", "pydantic_core"}:
        return sys.modules["pydantic_core"].to_jsonable_python(value)
    return msgspec.to_builtins(value)


def _from_row(row: Any) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    for index, (name, item) in enumerate(zip(row.keys(), row, strict=True)):
        # A join can give two columns one name.
        columns[f"{name}:{index}" if name in columns else name] = item
    return columns
