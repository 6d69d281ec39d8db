"""Warnings about a return annotation, for `aitools check`."""

from __future__ import annotations

import inspect
import io
from collections.abc import AsyncIterable, Iterator
from typing import Any

import msgspec
from typing_extensions import is_protocol

from .._core.content import AIContent
from .._core.json import SCALARS
from .._core.results import ToolResult, WithArtifact
from .._signature.annotations import Unresolved
from .converters import converter_for
from .fields import Fields
from .refusals import name_of
from .shapes import Leaf, Shape

_WRITTEN_WITHOUT_CONVERTER = (
    AIContent,
    AsyncIterable,
    Iterator,
    ToolResult,
    WithArtifact,
    io.IOBase,
    msgspec.Raw,
)


def warnings_about(shape: Shape, *, has_enc_hook: bool) -> list[str]:
    """One sentence for each class in a result's shape that cannot be sent or cannot be found."""
    warnings: list[str] = []
    seen: set[Shape] = set()
    waiting = [(shape, "the return annotation")]
    while waiting:
        shape, place = waiting.pop()
        if shape in seen:
            continue
        seen.add(shape)
        if isinstance(shape, Fields):
            waiting += _fields_of(shape)
        elif not isinstance(shape, Leaf):
            waiting += [(child, place) for child in shape.children()]
        elif isinstance(shape.cls, Unresolved):
            warnings.append(
                f"{place} names {shape.cls.__name__}, which is not defined at run time, so every "
                "field of the value is sent; import it outside TYPE_CHECKING"
            )
        elif not has_enc_hook and not _may_be_sendable(shape.cls):
            warnings.append(
                f"{place} names {name_of(shape.cls)}, which cannot be sent; return something "
                "else, or give SerializerOptions an enc_hook"
            )
    return warnings


def _fields_of(shape: Fields) -> list[tuple[Shape, str]]:
    record = shape.record
    return [
        (shape.shapes[field.name], f"the result's field {record.cls.__name__}.{field.name}")
        for field in record.fields
        if field.name in shape.shapes and field.name not in record.serialized
    ]


def _may_be_sendable(cls: Any) -> bool:
    if cls in SCALARS or issubclass(cls, _WRITTEN_WITHOUT_CONVERTER):
        return True
    # An interface says nothing of the class that the value will have.
    is_interface = inspect.isabstract(cls) or is_protocol(cls)
    return is_interface or converter_for(cls) is not None
