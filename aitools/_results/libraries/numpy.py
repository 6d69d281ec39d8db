"""NumPy's arrays and scalars."""

from __future__ import annotations

import sys
from typing import Any

from ..converters import register


def _as_python(value: Any) -> Any:
    # Left alone, times in nanoseconds would become bare integers.
    if value.dtype.kind == "M":
        numpy = sys.modules["numpy"]
        value = numpy.where(
            numpy.isnat(value), None, numpy.asarray(value).astype("str").astype(object)
        )
    elif value.dtype.kind == "m":
        value = value.astype("timedelta64[us]")
    return value.tolist()


register("numpy", "ndarray", "generic", convert=_as_python)
register("numpy", "floating", convert=float)  # a long double has no Python form of its own
