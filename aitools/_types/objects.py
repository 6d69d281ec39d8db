"""The parts of `_results` that read Python objects, with every library's objects registered.

Higher layers import these names from here, so that no object is read before its converter is
known. Defining a tool does not need them, so `import aitools` does not load this module.
"""

# The standard library comes first, so that the others can override it for their subclasses.
from .._results.libraries import standard  # noqa: F401

# isort: split
from .._results.annotation_warnings import warnings_about
from .._results.converters import is_sent_as_content
from .._results.encode import ResultEncoder, encoder_for
from .._results.libraries import (  # noqa: F401
    langgraph,
    matplotlib,
    mcp,
    numpy,
    pandas,
    pillow,
    polars,
    sqlalchemy,
)
from .._results.records import record_of
from .._results.simplify import simplify
from .._results.writer import ResultWriter
from .pydantic import results  # noqa: F401

__all__ = [
    "ResultEncoder",
    "ResultWriter",
    "encoder_for",
    "is_sent_as_content",
    "record_of",
    "simplify",
    "warnings_about",
]
