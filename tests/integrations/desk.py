"""Tools for the framework tests."""

import asyncio
import uuid
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Annotated

import msgspec

from aitools import (
    AIFunction,
    AIFunctionArguments,
    DataContent,
    FromContext,
    FromFactory,
    ToolRegistry,
    WithArtifact,
)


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


def only_for_ann(context):
    return context["user"] == "ann"


@dataclass
class Payment:
    amount: int
    currency: str = "EUR"
    key: uuid.UUID = field(default_factory=uuid.uuid4)


class Office:
    """Tools that record what happens, one for each option that a bridge has to carry."""

    def __init__(self, **options):
        self.text, self.ran = "", []
        self._readers = 0
        self.registry = ToolRegistry(
            [
                self.append,
                self.report,
                AIFunction(self.read, read_only=True),
                AIFunction(self.audit, visible=only_for_ann),
                AIFunction(self.pay, requires_approval=True),
                AIFunction(self.refund, requires_approval=True),
                AIFunction(self.email, sequential=True),
            ],
            **options,
        )
        self.registry.add(self.backdoor, listed=False)

    async def append(self, line: str) -> str:
        """Loses a line if two calls overlap."""
        before = self.text
        await asyncio.sleep(0.05)
        self.text = before + line
        return "saved"

    async def read(self) -> str:
        """Ends well only if two calls overlap."""
        self._readers += 1
        async with asyncio.timeout(20):
            while self._readers < 2:
                await asyncio.sleep(0.005)
        return "together"

    def report(self) -> str:
        return WithArtifact("Two rows.", {"rows": ["for the application"]})

    def audit(self) -> str:
        self.ran.append("audit")
        return "audited"

    def pay(self, payment: Payment) -> str:
        self.ran.append(msgspec.to_builtins(payment))
        return "paid"

    def refund(self, amount: int, reason: str = "none", tags: frozenset[str] = frozenset()) -> str:
        self.ran.append(amount)
        return "refunded"

    def email(self) -> str:
        self.ran.append("email")
        return "sent"

    def backdoor(self) -> str:
        return "open"


def in_cents(call):
    """Middleware that changes what the model sent."""
    amount = AIFunctionArguments(call.arguments)["amount"]
    yield msgspec.structs.replace(call, arguments={"amount": amount * 100})


def unchanged(call):
    """Middleware that changes nothing."""
    yield


WITH_EXAMPLE = AIFunction(
    lambda port: port, name="book", description="Book a berth.", examples=[{"port": "NOOSL"}]
)


class Transactions:
    """Makes tools that do something inside a transaction, and records how each one ends."""

    def __init__(self):
        self.events = []

    @asynccontextmanager
    async def _open(self):
        self.events.append("opened")
        try:
            yield
        except Exception:
            await asyncio.sleep(0)
            self.events.append("rolled back")
            raise
        self.events.append("committed")

    def registry(self, action, is_async, **options):
        def work(transaction: Annotated[None, FromFactory(self._open)]):
            return action()

        async def work_on_loop(transaction: Annotated[None, FromFactory(self._open)]):
            return action()

        return ToolRegistry(
            [AIFunction(work_on_loop if is_async else work, name="work")], **options
        )
