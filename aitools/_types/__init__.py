"""The type model: an annotation becomes nodes, which schema, converter and repair all read."""

from .pydantic import results as results  # which registers pydantic's objects with `_results`
