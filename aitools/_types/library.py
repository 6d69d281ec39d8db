"""Classes that are built from a simpler value: paths, addresses, subclasses, NumPy."""

from __future__ import annotations

import enum
import re
import sys
from collections.abc import Callable
from typing import Any, get_args, get_origin

from .choices import Choice
from .constraints import constrain
from .containers import Array
from .node import Node
from .scalars import BOOLEAN, FLOAT, INTEGER, STRING
from .unions import Union
from .wrappers import Converted, Described, Reference

# By name, so that no module is imported for a type that nobody uses: the wording, and the format.
_FROM_TEXT = {
    "ipaddress.IPv4Address": ('an IPv4 address, like "192.0.2.1"', "ipv4"),
    "ipaddress.IPv6Address": ('an IPv6 address, like "2001:db8::1"', "ipv6"),
    "ipaddress.IPv4Network": ('an IPv4 network, like "192.0.2.0/24"', "ipv4network"),
    "ipaddress.IPv6Network": ('an IPv6 network, like "2001:db8::/32"', "ipv6network"),
    "ipaddress.IPv4Interface": ('an IPv4 interface, like "192.0.2.1/24"', "ipv4interface"),
    "ipaddress.IPv6Interface": ('an IPv6 interface, like "2001:db8::1/32"', "ipv6interface"),
    "zoneinfo.ZoneInfo": ('a time zone, like "Europe/Oslo"', "time-zone"),
    "re.Pattern": ("a regular expression", "regex"),
}


def library_node(annotation: Any) -> Node | None:
    """The node of a class that aitools knows how to build, else None."""
    cls = get_origin(annotation) or annotation
    package = cls.__module__.partition(".")[0]
    if known := _FROM_TEXT.get(f"{package}.{cls.__name__}"):
        make = _refusing(re.compile if cls is re.Pattern else cls)
        return Described(Converted(STRING, make, cls, known[0]), {"format": known[1]})
    if "pathlib" in sys.modules and issubclass(cls, sys.modules["pathlib"].PurePath):
        return Converted(STRING, cls, cls)
    if issubclass(cls, enum.Flag):
        every = sum({member.value for member in cls})
        bits = ", ".join(f"{member.value} ({member.name})" for member in cls)
        node = Converted(
            constrain(INTEGER, [("ge", 0), ("le", every)]), cls, cls, f"a sum of {bits}"
        )
        return Described(node, {"description": f"A sum of {bits}."})
    if issubclass(cls, enum.Enum):
        return Choice(list(cls), cls)
    if package == "numpy":
        return _numpy_node(annotation)
    for base, inner in ((str, STRING), (int, INTEGER), (float, FLOAT)):
        if issubclass(cls, base):
            return Converted(inner, cls, cls)
    return None


def _refusing(make: Callable[[str], Any]) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        try:
            return make(text)
        except (re.error, LookupError, OSError, OverflowError) as error:
            raise ValueError from error

    return parse


def _numpy_element(cls: Any) -> Node | None:
    numpy = sys.modules["numpy"]
    if not isinstance(cls, type) or cls in (numpy.integer, numpy.floating):
        return None
    if issubclass(cls, numpy.integer):
        limits = numpy.iinfo(cls)
        return constrain(INTEGER, [("ge", int(limits.min)), ("le", int(limits.max))])
    if issubclass(cls, numpy.float16 | numpy.float32):
        largest = float(numpy.finfo(cls).max)
        return constrain(FLOAT, [("ge", -largest), ("le", largest)])
    return {numpy.float64: FLOAT, numpy.bool_: BOOLEAN, numpy.str_: STRING}.get(cls)


def _numpy_node(annotation: Any) -> Node | None:
    numpy = sys.modules["numpy"]
    cls = get_origin(annotation) or annotation
    if cls is not numpy.ndarray:
        element = _numpy_element(cls)
        return element and Converted(element, cls, cls)
    dtype = next(iter(get_args((get_args(annotation) or [None])[-1])), None)
    element = _numpy_element(dtype)
    nested = Reference()
    rows = Array(Union([element or Union([INTEGER, FLOAT]), nested]))
    nested.resolve(rows, "array")
    return Converted(rows, lambda items: numpy.array(items, dtype if element else None), cls)
