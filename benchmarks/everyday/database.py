"""Tools over a database."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID

from benchmarks.contest import Case


class InvoiceStatus(Enum):
    OPEN = "open"
    PAID = "paid"
    VOID = "void"


@dataclass
class Invoice:
    id: UUID
    customer: str
    status: InvoiceStatus
    total: Decimal
    due: date
    paid_on: date | None


@dataclass
class Column:
    name: str
    type: str
    nullable: bool
    default: str | None


@dataclass
class Reading:
    sensor: str
    sequence: int
    value: float
    valid: bool = True


_DAY = date(2025, 1, 6)
ORDERS = [
    {
        "id": 1000 + n,
        "customer": f"Customer {n}",
        "placed": _DAY + timedelta(days=n),
        "updated": datetime(2025, 3, 1, 12, n),
        "total": Decimal(1999 + 250 * n) / 100,
        "note": None if n % 4 else "Leave at the door",
    }
    for n in range(50)
]
TABLE = {
    "columns": ["id", "country", "orders", "revenue"],
    "rows": [(n, ["NO", "DE", "JP"][n % 3], 3 * n, 41.5 * n) for n in range(100)],
    "truncated": False,
}
INVOICES = [
    Invoice(
        id=UUID(int=(n + 1) * 0x1F2E3D4C5B6A79880123456789AB),
        customer=f"Customer {n}",
        status=InvoiceStatus.PAID if n % 2 else InvoiceStatus.OPEN,
        total=Decimal(12050 + 99 * n) / 100,
        due=_DAY + timedelta(days=30 + n),
        paid_on=_DAY + timedelta(days=n) if n % 2 else None,
    )
    for n in range(20)
]
COLUMNS = [Column(f"column_{n}", "text" if n % 2 else "integer", n > 2, None) for n in range(12)]
UPDATED = {"updated": 1}


async def run_query(sql: str, parameters: list[str | int] | None = None) -> list[dict[str, Any]]:
    """Run a query that only reads."""
    return ORDERS


def export_table(table: str, columns: list[str], limit: int = 100) -> dict:
    """Read the first rows of a table."""
    return TABLE


def list_invoices(
    status: InvoiceStatus | None = None, since: date | None = None, at_least: Decimal | None = None
) -> list[Invoice]:
    """List invoices, the oldest first."""
    return INVOICES


def describe_table(table: str) -> list[Column]:
    """List the columns of a table."""
    return COLUMNS


def get_order(order_id: int) -> dict[str, Any] | None:
    """Get one order."""
    return ORDERS[0]


def count_rows(table: str, where: dict[str, Any] | None = None) -> int:
    """Count the rows that have these values."""
    return 1287


def update_row(table: str, row_id: int, **values: Any) -> dict:
    """Set some columns of one row."""
    return UPDATED


def insert_readings(table: str, readings: list[Reading]) -> int:
    """Store sensor readings."""
    return len(readings)


def _readings(count: int) -> list[dict[str, Any]]:
    return [{"sensor": f"pump-{n % 9}", "sequence": n, "value": n / 8} for n in range(count)]


_ONE_QUOTED = _readings(1000)
_ONE_QUOTED[617]["sequence"] = "617"
_SQL = "SELECT * FROM orders WHERE country = ? AND total > ? ORDER BY placed LIMIT 50"
_FILTER = {"country": "NO", "paid": True, "tier": ["gold", "silver"]}
_CHANGES = {"table": "orders", "row_id": 1007, "note": "Ring twice", "boxes": 2, "gift": True}

CASES = [
    Case(run_query, {"sql": _SQL, "parameters": ["NO", 10]}, "50 rows with dates and Decimals"),
    Case(export_table, {"table": "sales", "columns": TABLE["columns"]}, "100 tuples in a dict"),
    Case(
        list_invoices,
        {"status": "open", "since": "2025-01-01", "at_least": "100.00"},
        "Enum and date in, 20 dataclasses out",
    ),
    Case(describe_table, {"table": "orders"}, "12 flat dataclasses out"),
    Case(get_order, {"order_id": "1000"}, "a quoted id, one row out"),
    Case(count_rows, {"table": "orders", "where": _FILTER}, "a free-form dict in"),
    Case(update_row, _CHANGES, "**kwargs of any type"),
    Case(insert_readings, {"table": "pumps", "readings": _readings(20)}, "20 dataclasses in"),
    Case(insert_readings, {"table": "pumps", "readings": _ONE_QUOTED}, "one quoted among 1,000"),
]
