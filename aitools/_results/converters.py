"""The table of converters. Each takes an object without fields one step closer to JSON."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

import msgspec

from .._core.content import AIContent

Convert: TypeAlias = Callable[[Any], Any]


class Converter(msgspec.Struct, frozen=True):
    """How to write the instances of some classes, and of their subclasses.

    The classes are given by name, so that their library is never imported: if the program has
    not imported it, no result can hold one of its objects.

    Attributes:
        module: The module that exports the classes.
        class_names: Their names in that module.
        convert: Gives a simpler value, whose parts may need more steps. It must not consume or
            change its argument, since a value may be converted twice.
        gives_media: Whether that value is content, such as an image.
        as_json: Takes the place of `convert` deep inside a result, where content cannot be.
    """

    module: str
    class_names: tuple[str, ...]
    convert: Convert
    gives_media: bool = False
    as_json: Convert | None = None

    def takes(self, cls: type) -> bool:
        module = sys.modules.get(self.module)
        if module is None:
            return False
        return any(issubclass(cls, getattr(module, name, ())) for name in self.class_names)


_converters: list[Converter] = []
_by_class: WeakKeyDictionary[type, Converter | None] = WeakKeyDictionary()


def register(
    module: str,
    *class_names: str,
    convert: Convert,
    gives_media: bool = False,
    as_json: Convert | None = None,
) -> None:
    """Add a `Converter` to the table. If two match a class, the later one wins."""
    _converters.insert(0, Converter(module, class_names, convert, gives_media, as_json))
    _by_class.clear()


def converter_for(cls: type) -> Converter | None:
    try:
        return _by_class[cls]
    except KeyError:
        converter = next((each for each in _converters if each.takes(cls)), None)
        _by_class[cls] = converter
        return converter


def is_sent_as_content(cls: type) -> bool:
    """Whether an instance reaches the model as a text or media block, and not as JSON."""
    converter = converter_for(cls)
    return issubclass(cls, AIContent) or (converter is not None and converter.gives_media)


def convert(value: Any, enc_hook: Convert | None) -> Any:
    """Convert by the table, or else by the user's hook. Raises `TypeError` if neither can."""
    converter = converter_for(type(value))
    if converter is not None:
        return converter.convert(value)
    if enc_hook is not None:
        try:
            return enc_hook(value)
        except NotImplementedError:
            pass
    raise TypeError("it has no JSON form; to send it, give SerializerOptions an enc_hook")


def named_columns(names: Iterable[Any], values: Iterable[Any]) -> dict[Any, Any]:
    """One row of a table. A join can repeat a name, which then gets its position, as in `id:1`."""
    row: dict[Any, Any] = {}
    for position, (name, value) in enumerate(zip(names, values, strict=True)):
        row[f"{name}:{position}" if name in row else name] = value
    return row
