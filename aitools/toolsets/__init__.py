"""Functions that wrap a registry so that its tools use less of the model's context."""

from ._paged import paged
from ._scripted import scripted
from ._searchable import searchable

__all__ = ["paged", "scripted", "searchable"]

for _export in (paged, scripted, searchable):
    _export.__module__ = __name__
