"""Tools for the framework tests."""

import asyncio
import uuid
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Annotated

import msgspec
import pydantic

from aitools import (
    AIFunction,
    AIFunctionArguments,
    CallOptions,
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


class Order(pydantic.BaseModel):
    count: int
    notes: list[str] = pydantic.Field(default_factory=list)


ORDINARY_CALLS = [
    ("wire", {"Amount": 5}, 5),
    ("remove", {"path": "./build/"}, Path("build")),
    ("order", {"order": '{"count": 1}'}, Order(count=1)),
    ("switch", {"on": "true"}, True),
]


class Bank:
    """Tools that need approval, and whose values depend on what may change during a pause."""

    def __init__(self, **options):
        self.balance, self.selected, self.ran = 100, ["tmp.txt"], []
        ran = self.ran

        class Capped(pydantic.BaseModel):
            amount: Annotated[int, pydantic.AfterValidator(lambda n: min(n, self.balance))]

        class Purge(pydantic.BaseModel):
            only: list[str] = pydantic.Field(default_factory=lambda: list(self.selected))

        def cap(call):
            amount = min(AIFunctionArguments(call.arguments)["amount"], self.balance)
            yield msgspec.structs.replace(call, arguments={"amount": amount})

        def wire(amount: int) -> str:
            ran.append(amount)
            return "wired"

        def validated(payment: Capped):
            ran.append(payment.amount)

        def purge(request: Purge):
            ran.append(request.only)

        def remove(path: Path):
            ran.append(path)

        def order(order: Order):
            ran.append(order)

        def switch(on: bool):
            ran.append(on)

        def close(amount: int, options: CallOptions):
            ran.append(f"close {amount}")
            return self.registry.call("wire", {"amount": 9999}, **options)

        def proxy(amount: int, options: CallOptions):
            """Its inner call is to another registry's tool of the same name."""
            ran.append(f"proxy {amount}")
            other = ToolRegistry([AIFunction(wire, name="proxy")], requires_approval=True)
            return other.call("proxy", {"amount": 9999}, **options)

        def is_over_balance(arguments):
            return arguments["amount"] > self.balance

        self.registry = ToolRegistry(
            [
                *(wire, validated, purge, remove, order, switch, close),
                AIFunction(wire, name="capped", middleware=[cap]),
                AIFunction(wire, name="large", requires_approval=is_over_balance),
                AIFunction(close, name="unguarded_close", requires_approval=False),
                AIFunction(proxy, requires_approval=False),
            ],
            **{"requires_approval": True, **options},
        )
