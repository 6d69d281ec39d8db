"""Define two tools, print their schemas, and answer calls as a model would send them."""

import json
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal

from aitools import ToolRegistry, ai_function

tools = ToolRegistry()


@dataclass
class Line:
    price: Decimal
    count: int = 1


@ai_function(registry=tools)
def due_date(issued: date, days: int = 30) -> date:
    """Work out when an invoice is due.

    Args:
        issued: The date on the invoice.
        days: The payment term.
    """
    return issued + timedelta(days)


@ai_function(registry=tools)
def total(lines: list[Line]) -> Decimal:
    """Add up an invoice.

    Args:
        lines: What was bought.
    """
    return sum((line.price * line.count for line in lines), Decimal())


if __name__ == "__main__":
    for tool in tools:
        print(f"{tool.name}: {tool.description}\n{json.dumps(tool.json_schema)}\n")
    for name, arguments in [
        ("due_date", '{"issued": "2025-01-31"}'),
        ("due_date", '{"issued": "2025-01-31", "days": "14"}'),
        ("total", '{"lines": [{"price": 19.90, "count": 3}, {"price": 0.10}]}'),
        ("total", '{"lines": [{"price": 19.90, "cuont": 3}]}'),
    ]:
        print(f"> {name} {arguments}\n{tools.call(name, arguments).text}")
