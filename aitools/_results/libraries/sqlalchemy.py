"""SQLAlchemy's rows and mapped objects."""

from __future__ import annotations

import dataclasses
import sys
from typing import Any

from ..._signature.annotations import own_annotations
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
        return _read_mixin(cls)
    columns = [column for column in mapper.column_attrs if not column.deferred]
    return MappedRecord(cls, [Field(column.key, column.key) for column in columns])


def _read_mixin(cls: type) -> Record | None:
    """The columns of a mixin or an abstract base, which has no mapper to ask."""
    if dataclasses.is_dataclass(cls):
        return None
    is_column: dict[str, bool] = {}
    for owner in reversed(cls.__mro__):
        for name, annotation in own_annotations(owner).items():
            # As text, since any class comes here, and its annotations may not evaluate.
            outer = str(annotation).partition("[")[0]
            is_column[name] = outer.rpartition(".")[2] == "Mapped"
        for name, value in vars(owner).items():
            is_column[name] = _is_loaded_column(value)
    fields = [Field(name, name) for name in is_column if is_column[name]]
    return MappedRecord(cls, fields) if fields else None


def _is_loaded_column(value: Any) -> bool:
    mapped_column = getattr(sys.modules["sqlalchemy.orm"], "MappedColumn", ())  # new in 2.0
    if issubclass(type(value), mapped_column):
        return value.deferred is not True and not value.deferred_group
    return issubclass(type(value), sys.modules["sqlalchemy"].Column)


# `_fields` is public: as in a named tuple, the underscore keeps it apart from the columns.
register("sqlalchemy.engine", "Row", convert=lambda row: named_columns(row._fields, row))
register("sqlalchemy.orm", "Query", convert=iter)
register_reader(_read_mapped_class)
