"""Polars' frames and series."""

from ..converters import register

register("polars", "DataFrame", convert=lambda frame: frame.iter_rows(named=True))
register("polars", "Series", convert=lambda series: series.to_list())
