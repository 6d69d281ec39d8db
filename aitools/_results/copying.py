"""Generated code that copies the declared fields of an object into a Struct.

The copy holds nothing that must not be shown, and msgspec writes a Struct so much faster than any
other class that this pays for the copying. For a dataclass with a `str` and an `Any`:

    def prepare(source, depth, budget):
        if type(source) is not cls:
            return for_others(source, depth, budget)
        x1 = source.name
        if type(x1) is not str and type(x1) not in leaves:
            x1 = anything(x1, depth + 1, budget)
        x2 = source.details
        if type(x2) not in leaves:
            x2 = anything(x2, depth + 1, budget)
        return Copy(x1, x2)
"""

from __future__ import annotations

import keyword
from collections.abc import Callable, Iterator
from functools import lru_cache
from textwrap import indent
from typing import Any, TypeAlias

import msgspec

from .._core.conversion_options import SerializerOptions
from .._core.source import Source
from .fields import Fields
from .plain_data import FEW_VALUES, LEAVES
from .records import Field
from .shapes import ANYTHING, Entries, Items, Leaf, Shape

Budget: TypeAlias = Iterator[int] | None
"""The steps that one result may still take, as an iterator; None until the first step.

It stops a cyclic value. See `QuickEncoder._step`.
"""

Prepare: TypeAlias = Callable[[Any, int, Budget], Any]
"""`prepare(value, depth, budget)` gives what msgspec may write for the value, or raises."""

_ONE = """\
def prepare(source, depth, budget):
    if type(source) is not cls:
        return for_others(source, depth, budget)
{fields}
    return {copy}
"""

_LIST = """\
def prepare(sources, depth, budget):
    if type(sources) is not list and type(sources) is not tuple:
        return otherwise(sources, depth, budget)
    depth += 1
    copies = []
    for source in sources:
        if type(source) is not cls:
            copies.append(for_others(source, depth, budget))
            continue
{fields}
        copies.append({copy})
    return copies
"""

_ANY_FIELD = """\
if {needs_preparing}:
    {prepare}"""

_LIST_FIELD = """\
if type({value}) is list:
    for item in {value}:
        if {item_needs_preparing}:
            {prepare}
            break
elif {value} is not None:
    {prepare}"""

_DICT_FIELD = """\
if type({value}) is dict and len({value}) <= {few}:
    for key in {value}:
        if type(key) is not str or type({value}[key]) not in leaves:
            {prepare}
            break
elif {value} is not None:
    {prepare}"""


class CopyWriter:
    """Writes one function that copies the fields of `shape` from instances of exactly `cls`.

    Args:
        for_shape: Gives the function that prepares a field's value.
        for_others: Prepares an object of another class.
    """

    def __init__(
        self,
        shape: Fields,
        cls: type,
        leaves: set[type],
        options: SerializerOptions,
        for_shape: Callable[[Shape], Prepare],
        for_others: Prepare,
    ) -> None:
        self._shape = shape
        self._cls = cls
        self._for_shape = for_shape
        self._source = Source(cls=cls, leaves=leaves, options=options, for_others=for_others)
        self._uses_dict = shape.record.holds_fields_in_dict and shape.record.cls in cls.__mro__

    def for_one(self) -> Prepare:
        fields, copy = self._body()
        return self._define(_ONE.format(fields=indent(fields, " " * 4), copy=copy))

    def for_list(self, otherwise: Prepare) -> Prepare:
        """The function for a list of such objects. It hands anything else to `otherwise`."""
        fields, copy = self._body()
        text = _LIST.replace("otherwise", self._source.constant(otherwise))
        return self._define(text.format(fields=indent(fields, " " * 8), copy=copy))

    def _define(self, text: str) -> Prepare:
        prepare: Prepare = self._source.define(text, "prepare")
        return prepare

    def _body(self) -> tuple[str, str]:
        """The statements that read and prepare each field, and the expression for the copy."""
        record = self._shape.record
        lines = ["held = source.__dict__"] if self._uses_dict else []
        if record.serialized:
            serialize, shapes = map(self._source.constant, (record.serialize, self._shape.shapes))
            lines.append(f"serialized = {serialize}(source, {shapes}, options)")
        values = [self._source.constant(value) for value in record.tag.values()]
        for field in record.fields:
            value = self._source.variable()
            shape = self._shape.shapes.get(field.name, ANYTHING)
            lines.append(f"{value} = {self._reading(field)}")
            lines.append(
                self._preparing(value, ANYTHING if field.name in record.serialized else shape)
            )
            values.append(value)
        if record.is_array:
            return "\n".join(lines), f"[{', '.join(values)}]"
        struct = _struct_with((*record.tag, *(field.key for field in record.fields)))
        return "\n".join(lines), f"{self._source.constant(struct)}({', '.join(values)})"

    def _reading(self, field: Field) -> str:
        name = field.name
        if name in self._shape.record.serialized:
            return f"serialized[{self._source.constant(field.key)}]"
        if self._cls is dict:
            return f"source[{self._source.constant(name)}]"
        if self._uses_dict and not field.is_computed:
            return f"held[{self._source.constant(name)}]"
        if name.isascii() and name.isidentifier() and not keyword.iskeyword(name):
            return f"source.{name}"
        return f"getattr(source, {self._source.constant(name)})"

    def _preparing(self, value: str, shape: Shape) -> str:
        function = self._source.constant(self._for_shape(shape))
        prepare = f"{value} = {function}({value}, depth + 1, budget)"
        if isinstance(shape, Items) and isinstance(shape.item, Leaf):
            test = self._needs_preparing("item", shape.item)
            return _LIST_FIELD.format(value=value, item_needs_preparing=test, prepare=prepare)
        if _is_for_a_dict(shape) and not shape.narrows:
            return _DICT_FIELD.format(value=value, few=FEW_VALUES, prepare=prepare)
        test = self._needs_preparing(value, shape)
        return _ANY_FIELD.format(needs_preparing=test, prepare=prepare)

    def _needs_preparing(self, value: str, shape: Shape) -> str:
        """The source of a test that is false only for a leaf. It tries the declared class first."""
        if shape.narrows:
            return f"{value} is not None"
        is_no_leaf = f"type({value}) not in leaves"
        if isinstance(shape, Leaf) and shape.cls in LEAVES:
            return f"type({value}) is not {self._source.constant(shape.cls)} and {is_no_leaf}"
        return is_no_leaf


def _is_for_a_dict(shape: Shape) -> bool:
    return isinstance(shape, Entries) or (isinstance(shape, Leaf) and shape.cls is dict)


@lru_cache(maxsize=256)
def _struct_with(keys: tuple[str, ...]) -> type:
    """A Struct that is written with these keys. Its instances are short-lived, hence `gc=False`."""
    names = {f"f{position}": key for position, key in enumerate(keys)}
    return msgspec.defstruct("Copy", list(names), rename=names, gc=False)
