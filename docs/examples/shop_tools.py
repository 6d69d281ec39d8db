"""The tables and the tools of the shop. shop_backend.py serves them."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta
from sqlalchemy import JSON, ForeignKey, select
from sqlalchemy.ext.asyncio import AsyncSession, async_sessionmaker, create_async_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

from aitools import FromContext, FromFactory, Progress, ToolError, ToolRegistry, ai_function

sessions = async_sessionmaker(expire_on_commit=False)  # open_database gives it an engine


class Base(DeclarativeBase):
    pass


class PublicOrder:
    """A tool that declares this as its result shows the model only these columns."""

    id: Mapped[int] = mapped_column(primary_key=True)
    item: Mapped[str]
    cents: Mapped[int]
    refunded: Mapped[int] = mapped_column(default=0)


class Order(PublicOrder, Base):
    __tablename__ = "orders"
    user: Mapped[str] = mapped_column(index=True)
    fraud_score: Mapped[float] = mapped_column(default=0.1)


class Message(Base):
    """What the user or the model said, as the API takes it."""

    __tablename__ = "messages"
    id: Mapped[int] = mapped_column(primary_key=True)
    user: Mapped[str] = mapped_column(index=True)
    body: Mapped[dict[str, Any]] = mapped_column(JSON)
    calls: Mapped[list["Call"]] = relationship(lazy="selectin", order_by="Call.id")


class Call(Base):
    """A call in one of the model's messages, and what has become of it."""

    __tablename__ = "calls"
    id: Mapped[int] = mapped_column(primary_key=True)
    message_id: Mapped[int] = mapped_column(ForeignKey("messages.id"), index=True)
    call: Mapped[str]  # ToolCall.to_json()
    result: Mapped[str] = mapped_column(default="")  # ToolResult.to_json()
    status: Mapped[str] = mapped_column(default="new")  # then the result's status


@asynccontextmanager
async def open_database(path: Path) -> AsyncIterator[None]:
    engine = create_async_engine(f"sqlite+aiosqlite:///{path}")
    sessions.configure(bind=engine)
    async with engine.begin() as connection:
        await connection.run_sync(Base.metadata.create_all)
    async with sessions.begin() as db:
        if await db.get(Order, 1) is None:
            db.add(Order(id=1, user="ann", item="Sofa", cents=90000))
            db.add(Order(id=2, user="bob", item="Lamp", cents=3000))
    yield
    await engine.dispose()


async def find_calls(user: str, status: str) -> list[Call]:
    query = select(Call).join(Message).where(Message.user == user, Call.status == status)
    async with sessions() as db:
        return list(await db.scalars(query.order_by(Call.id)))


# The model neither sees nor sets a parameter of these types. Each call has a session of its own,
# which commits if the tool returns and rolls back if it raises.
User = Annotated[str, FromContext("user")]
Db = Annotated[AsyncSession, FromFactory(sessions.begin)]

Cents = Annotated[int, Meta(gt=0)]

tools = ToolRegistry(timeout=30)


@ai_function(registry=tools, read_only=True)
async def my_orders(user: User, db: Db) -> Sequence[PublicOrder]:
    """List the customer's orders."""
    return (await db.scalars(select(Order).where(Order.user == user))).all()


@ai_function(registry=tools, read_only=True)
async def track(order_id: int, user: User, db: Db, progress: Progress) -> str:
    """Ask the carriers where an order's parcel is."""
    await find_order(db, user, order_id)
    carriers = ["post", "courier"]
    for done, carrier in enumerate(carriers, 1):
        await asyncio.sleep(0.05)  # a real shop would call the carrier here
        progress(done, len(carriers), f"Asked the {carrier}.")
    return "No carrier has the parcel."


@ai_function(registry=tools, requires_approval=lambda arguments: arguments["cents"] > 5000)
async def refund(order_id: int, cents: Cents, user: User, db: Db) -> PublicOrder:
    """Refund part or all of an order.

    Args:
        order_id: From my_orders.
        cents: How much to pay back.
    """
    order = await find_order(db, user, order_id)
    if cents > (left := order.cents - order.refunded):
        raise ToolError(f"Only {left} cents are left to refund.")
    order.refunded += cents
    return order


async def find_order(db: AsyncSession, user: str, order_id: int) -> Order:
    order = await db.get(Order, order_id)
    if order is None or order.user != user:
        raise ToolError(f"The customer has no order {order_id}.")  # the model reads this
    return order
