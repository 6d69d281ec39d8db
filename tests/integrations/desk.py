"""Tools for the framework tests."""

from decimal import Decimal
from typing import Annotated

from aitools import AIFunction, DataContent, FromContext, ToolRegistry


def quote(
    amount: Decimal,
    user: Annotated[str, FromContext()],
    config: int = 1,
    ctx: int = 2,
    self: int = 3,
) -> dict:
    """Quote a price."""
    return {"amount": amount, "user": user, "sum": config + ctx + self}


def broken():
    raise KeyError("s3cret")


def chart():
    return ["A chart.", DataContent(b"png", "image/png")]


def make_tools():
    refunds = []

    def refund(amount: int) -> str:
        refunds.append(amount)
        return "refunded"

    guarded = AIFunction(refund, requires_approval=lambda arguments: arguments["amount"] > 10)
    return ToolRegistry([quote, broken, chart, guarded]), refunds
