"""Nodes for classes that are built from a simpler value: enums, paths, addresses and NumPy's."""

from __future__ import annotations

import enum
import re
import sys
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeVar, get_args, get_origin

import msgspec

from .anything import RAW
from .choices import Choice
from .constraints import constrain
from .containers import Array
from .node import Node
from .scalars import BOOLEAN, FLOAT, INTEGER, STRING
from .unions import Union
from .wrappers import Converted, Described, Reference

# Each class's module and name, its format in words, and its `format` in a schema. They are looked
# up in `sys.modules`, so that no module is imported for a type that nobody uses.
_FROM_TEXT = [
    ("ipaddress", "IPv4Address", 'an IPv4 address, like "192.0.2.1"', "ipv4"),
    ("ipaddress", "IPv6Address", 'an IPv6 address, like "2001:db8::1"', "ipv6"),
    ("ipaddress", "IPv4Network", 'an IPv4 network, like "192.0.2.0/24"', "ipv4network"),
    ("ipaddress", "IPv6Network", 'an IPv6 network, like "2001:db8::/32"', "ipv6network"),
    ("ipaddress", "IPv4Interface", 'an IPv4 interface, like "192.0.2.1/24"', "ipv4interface"),
    ("ipaddress", "IPv6Interface", 'an IPv6 interface, like "2001:db8::1/32"', "ipv6interface"),
    ("zoneinfo", "ZoneInfo", 'a time zone, like "Europe/Oslo"', "time-zone"),
    ("re", "Pattern", "a regular expression", "regex"),
]


def library_node(annotation: Any) -> Node | None:
    """The node of a class that aitools knows how to build, else None."""
    cls = get_origin(annotation) or annotation
    if cls is msgspec.Raw:
        return RAW
    if issubclass(cls, enum.Flag):
        return _flag_node(cls)
    if issubclass(cls, enum.Enum):
        return Choice(list(cls), cls)
    for module, name, expected, format in _FROM_TEXT:
        if cls is getattr(sys.modules.get(module), name, None):
            make = partial(_parse, re.compile if cls is re.Pattern else cls)
            return Described(Converted(STRING, make, cls, expected), {"format": format})
    pathlib, numpy = sys.modules.get("pathlib"), sys.modules.get("numpy")
    if pathlib is not None and issubclass(cls, pathlib.PurePath):
        return Converted(STRING, partial(_path, cls), cls)
    if numpy is not None and cls is numpy.ndarray:
        return _numpy_array(annotation)
    if numpy is not None and issubclass(cls, numpy.generic):
        element = _numpy_element(cls)
        return element and Converted(element, cls, cls)
    for base in (STRING, INTEGER, FLOAT):
        if issubclass(cls, base.cls):
            return Converted(base, cls, cls)
    return None


def _parse(make: Any, text: str) -> object:
    try:
        return make(text)
    except (re.error, LookupError, OSError, OverflowError) as error:
        raise ValueError from error


def _path(cls: Callable[[str], object], text: str) -> object:
    if not text:  # pathlib would read "" as the current directory
        raise ValueError('expected a path, got ""')
    return cls(text)


def _flag_node(cls: type[enum.Flag]) -> Node:
    # Iterating gives only the members of one bit. Another member is needed if it has further bits.
    members = list(cls)
    single_bits = _combined(members)
    for member in cls.__members__.values():
        if member.value > 0 and member.value & ~single_bits and member not in members:
            members.append(member)

    def make(number: int) -> enum.Flag:
        # The class may not refuse unknown bits: an `IntFlag` keeps them, and `CONFORM` drops them.
        present = [member for member in members if member.value & number == member.value]
        if _combined(present) != number:
            raise ValueError("it is not a sum of the members")
        return cls(number)

    words = ", ".join(f"{member.value} ({member.name})" for member in members)
    in_range = constrain(INTEGER, [("ge", 0), ("le", _combined(members))])
    # With members for 1, 2, 4 and so on, every number in range is a sum of them.
    has_no_gaps = _combined(members) == single_bits == 2 ** len(cls) - 1
    node = Converted(in_range, cls if has_no_gaps else make, cls, f"a sum of {words}")
    return Described(node, {"description": f"A sum of {words}."})


def _combined(flags: Iterable[enum.Flag]) -> int:
    bits = 0
    for flag in flags:
        bits |= flag.value
    return bits


def _numpy_element(cls: Any) -> Node | None:
    """The JSON value for a concrete NumPy scalar class; None if there is none."""
    numpy = sys.modules["numpy"]
    if cls not in numpy.sctypeDict.values() or cls is numpy.timedelta64:
        return None
    if issubclass(cls, numpy.integer):
        limits = numpy.iinfo(cls)
        return constrain(INTEGER, [("ge", int(limits.min)), ("le", int(limits.max))])
    if issubclass(cls, numpy.float16 | numpy.float32):
        largest = float(numpy.finfo(cls).max)
        return constrain(FLOAT, [("ge", -largest), ("le", largest)])
    return {numpy.float64: FLOAT, numpy.bool_: BOOLEAN, numpy.str_: STRING}.get(cls)


def _numpy_array(annotation: Any) -> Node | None:
    numpy = sys.modules["numpy"]
    dtype = _element_class(annotation)
    element: Node | None
    if dtype in (Any, numpy.generic, numpy.number) or isinstance(dtype, TypeVar):
        dtype, element = None, Union([INTEGER, FLOAT])
    else:
        widest = {
            numpy.integer: numpy.int64,
            numpy.signedinteger: numpy.int64,
            numpy.unsignedinteger: numpy.uint64,
            numpy.floating: numpy.float64,
            numpy.inexact: numpy.float64,
            int: numpy.int64,
            float: numpy.float64,
            bool: numpy.bool_,
        }
        dtype = widest.get(dtype, dtype)
        element = _numpy_element(dtype)
    if element is None:
        return None
    nested = Reference()
    rows = Array(Union([element, nested]))
    nested.resolve(rows, "array")
    return Converted(rows, partial(numpy.array, dtype=dtype), numpy.ndarray)


def _element_class(annotation: Any) -> Any:
    """The `X` of `ndarray[shape, dtype[X]]`; `Any` if it is not given."""
    arguments = get_args(annotation)
    if len(arguments) < 2 or not get_args(arguments[1]):
        return Any
    element = get_args(arguments[1])[0]
    return get_origin(element) or element
