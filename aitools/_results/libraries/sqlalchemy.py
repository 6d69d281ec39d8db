"""SQLAlchemy's rows and mapped objects."""

from __future__ import annotations

import sys
from typing import Any

from ..converters import named_columns, register
from ..records import Field, Record, Resolve, register_reader


class MappedRecord(Record):
    """A mapped class. Its fields are the columns that loading an object brings with it."""

    def annotations(self, annotation: Any, resolve: Resolve) -> dict[str, Any]:
        return {}  # they are `Mapped[...]`, and often name what only a type checker imports


def _read_mapped_class(cls: type, resolve: Resolve) -> Record | None:
    if "sqlalchemy.orm" not in sys.modules:
        return None
    mapper = sys.modules["sqlalchemy"].inspect(cls, raiseerr=False)
    if mapper is None:
        return None
    columns = [column for column in mapper.column_attrs if not column.deferred]
    return MappedRecord(cls, [Field(column.key, column.key) for column in columns])


# `_fields` is public: as in a named tuple, the underscore keeps it apart from the columns.
register("sqlalchemy.engine", "Row", convert=lambda row: named_columns(row._fields, row))
register("sqlalchemy.orm", "Query", convert=iter)
register_reader(_read_mapped_class)
