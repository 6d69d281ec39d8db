"""A support desk over SQLite.

Each call gets its own transaction, the signed-in user is hidden from the model, a large refund
waits for a person, and a slow report can be stopped.
"""

import asyncio
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from aitools import (
    AIFunctionArguments,
    CancellationToken,
    FromContext,
    FromFactory,
    ToolCall,
    ToolError,
    ToolRegistry,
    ToolResult,
    ai_function,
)

TABLES = """
CREATE TABLE orders(id INTEGER PRIMARY KEY, user TEXT, item TEXT, cents INTEGER, refunded INTEGER);
CREATE TABLE held(id TEXT PRIMARY KEY, user TEXT, call TEXT);
INSERT INTO orders VALUES
    (1, 'ann', 'Kettle', 4500, 0), (2, 'ann', 'Sofa', 90000, 0), (3, 'bob', 'Lamp', 3000, 0);
"""


@contextmanager
def transaction(path: Path) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(path)) as db, db:  # commits, or rolls back on an exception
        db.row_factory = sqlite3.Row
        yield db


def open_db(arguments: AIFunctionArguments) -> Any:
    return transaction(arguments.context["database"])


Db = Annotated[sqlite3.Connection, FromFactory(open_db)]
User = Annotated[str, FromContext("user")]
tools = ToolRegistry()


@ai_function(registry=tools, read_only=True)
def my_orders(db: Db, user: User) -> list[sqlite3.Row]:
    """List the customer's orders."""
    return db.execute(
        "SELECT id, item, cents, refunded FROM orders WHERE user = ?", [user]
    ).fetchall()


@ai_function(registry=tools, requires_approval=lambda args: args["cents"] > 5000, sequential=True)
def refund(order: int, cents: Annotated[int, Meta(gt=0)], db: Db, user: User) -> str:
    """Refund part or all of an order.

    Args:
        order: The order's id.
        cents: How much.
    """
    left = db.execute(
        "UPDATE orders SET refunded = refunded + ? WHERE id = ? AND user = ? "
        "RETURNING cents - refunded",
        [cents, order, user],
    ).fetchall()
    if not left:
        raise ToolError(f"The customer has no order {order}.")
    if left[0][0] < 0:
        raise ToolError("That is more than is left to refund.")  # which undoes the update
    return f"Refunded {cents} cents."


@ai_function(registry=tools, read_only=True, timeout=0.2)
def yearly_report(db: Db, token: CancellationToken) -> int:
    """Compile a report, which is slow."""
    db.set_progress_handler(lambda: token.cancelled, 1000)
    slow = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n"
    try:
        return db.execute(slow).fetchone()[0]
    finally:
        token.raise_if_cancelled()


async def run_turn(database: Path, user: str, calls: list[ToolCall]) -> list[ToolResult]:
    """Answer a model's calls, and put those that need a person in the database."""
    results = await tools.adispatch(calls, context={"database": database, "user": user})
    with transaction(database) as db:
        for result in results:
            if call := result.held_call:
                db.execute("INSERT INTO held VALUES (?, ?, ?)", [call.id, user, call.to_json()])
    return results


def approve(database: Path, call_id: str) -> ToolResult:
    """Run a held call: later, and in any process. Taking it out first makes that happen once."""
    with transaction(database) as db:
        [(user, stored)] = db.execute(
            "DELETE FROM held WHERE id = ? RETURNING user, call", [call_id]
        )
    context = {"database": database, "user": user}
    return tools.dispatch([ToolCall.from_json(stored)], context=context, approve=lambda _: True)[0]


def main(database: Path) -> None:
    with transaction(database) as db:
        db.executescript(TABLES)
    turn = [
        ToolCall("a", "refund", '{"order": 1, "cents": "500"}'),
        ToolCall("b", "refund", '{"order": 1, "cents": 4500}'),
        ToolCall("c", "refund", '{"order": 3, "cents": 100, "user": "bob"}'),
        ToolCall("d", "refund", '{"order": 2, "cents": 90000}'),
        ToolCall("e", "yearly_report", "{}"),
    ]
    for result in [*asyncio.run(run_turn(database, "ann", turn)), approve(database, "d")]:
        print(f"{result.call_id} {result.status}: {result.text}")
    print(tools.call("my_orders", context={"database": database, "user": "ann"}).text)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        main(Path(folder, "desk.db"))
