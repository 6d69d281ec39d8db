"""pandas' frames, series and scalars."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import Any

from ..converters import named_columns, register


def _holds_data(index: Any) -> bool:
    """False for an index that only numbers the rows."""
    if any(name is not None for name in index.names):
        return True
    return not index.equals(sys.modules["pandas"].RangeIndex(len(index)))


def _rows(frame: Any) -> Iterator[dict[Any, Any]]:
    if _holds_data(frame.index):
        frame = frame.reset_index(allow_duplicates=True)
    names = list(frame.columns)
    return (named_columns(names, row) for row in frame.itertuples(index=False, name=None))


def _series(series: Any) -> Any:
    if _holds_data(series.index):
        return named_columns(series.index, series)
    return iter(series)


register("pandas", "DataFrame", convert=_rows)
register("pandas", "Series", convert=_series)
register("pandas", "Index", convert=iter)
register("pandas.api.extensions", "ExtensionArray", convert=iter)
register("pandas", "Period", "Interval", convert=str)
register("pandas.api.typing", "NAType", "NaTType", convert=lambda missing: None)
