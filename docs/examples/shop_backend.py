"""A shop's assistant on FastAPI and SQLAlchemy. It streams each turn, and a large refund waits in
the database until the customer approves it. The tools are in shop_tools.py.

    python docs/examples/shop_backend.py                # plays a short session against itself
    uvicorn shop_backend:app --app-dir docs/examples    # keeps its data in SHOP_FOLDER, or here
    curl -N localhost:8000/chat -H 'Authorization: Bearer ann-token' --json '{"text": "Hello"}'

It needs fastapi, uvicorn, sqlalchemy[asyncio], aiosqlite and openai, but no API key.
To use a real model, see stand_in_model.py.
"""

import asyncio
import itertools
import os
import tempfile
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, closing
from pathlib import Path
from typing import Annotated, Any

from fastapi import Body, Depends, FastAPI, HTTPException
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from fastapi.sse import EventSourceResponse, ServerSentEvent
from openai import AsyncOpenAI
from shop_tools import Call, Message, find_calls, open_database, sessions, tools
from sqlalchemy import select
from stand_in_model import MODEL, History, Reply, connect

from aitools import Ledger, ToolCall, ToolProgress, ToolResult
from aitools.providers import openai_chat
from aitools.stores import SQLiteStore

PROMPT = "You help a shop's customer. Look things up with the tools, and be brief."
MAX_REPLIES = 10
TOKENS = {"ann-token": "ann", "bob-token": "bob"}  # put your own sign-in in place of this

Events = AsyncIterator[ServerSentEvent]


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    folder = Path(os.environ.get("SHOP_FOLDER", "."))
    async with open_database(folder / "shop.db"), connect(stand_in) as client:
        with closing(SQLiteStore(folder / "ledger.db")) as store:
            app.state.client, app.state.store = client, store
            app.state.locks = defaultdict(asyncio.Lock)
            yield


app = FastAPI(lifespan=lifespan)


# The loop. It keeps nothing in memory, so any process can go on from where another stopped.


async def converse(user: str) -> Events:
    """Run calls and ask the model in turn, until it has answered or a call waits for approval."""
    for replies in itertools.count():
        async for item in run_calls(user, await find_calls(user, "new")):
            yield item
        if waiting := await find_calls(user, "needs_approval"):
            yield event("waiting", approvals=[row.id for row in waiting])
            return
        history = await load_history(user)
        if history[-1]["role"] == "assistant":
            yield event("done", text=history[-1].get("content"))
            return
        if replies == MAX_REPLIES:
            yield event("stopped", text="The assistant needed too many steps.")
            return
        async for item in ask_model(user, history):
            yield item


async def ask_model(user: str, history: list[Any]) -> Events:
    """Stream one reply, then store it with its calls."""
    client: AsyncOpenAI = app.state.client
    stream = openai_chat.Stream()
    async with client.chat.completions.stream(
        model=MODEL, messages=history, tools=openai_chat.tools(tools)
    ) as reply:
        async for part in reply:
            if part.type == "content.delta":
                yield event("text", delta=part.delta)
            for partial in stream.feed(part):
                yield event("call", id=partial.id, name=partial.name, arguments=partial.arguments)
        body = reply.current_completion_snapshot.choices[0].message.model_dump(exclude_none=True)
    calls = [Call(call=call.to_json()) for call in stream.calls()]
    async with sessions.begin() as db:
        db.add(Message(user=user, body=body, calls=calls))


async def run_calls(user: str, rows: list[Call], answer: bool | str | None = None) -> Events:
    """Run calls of one reply, and store each result. True approves them; a reason denies them."""
    if not rows:
        return
    batch = tools.astream(
        [ToolCall.from_json(row.call) for row in rows],
        context={"user": user},
        approve=None if answer is None else lambda call: answer,
        # If the process dies after a refund but before its result is stored below, the call is
        # dispatched again. The ledger then answers for it, and nothing is paid twice.
        ledger=Ledger(app.state.store, scope=f"{user}:{rows[0].message_id}"),
    )
    async with aclosing(batch):
        async for item in batch:
            if isinstance(item, ToolProgress):
                yield event("progress", id=item.call_id, done=item.done, total=item.total)
                continue
            assert item.call_index is not None
            row = rows[item.call_index]
            row.status, row.result = item.status, item.to_json()
            if item.held_call:
                row.call = item.held_call.to_json()  # the checked values, to show and to run
            async with sessions.begin() as db:
                db.add(row)
            yield event("result", id=item.call_id, status=item.status, text=item.text)


async def load_history(user: str) -> History:
    history = [{"role": "system", "content": PROMPT}]
    async with sessions() as db:
        query = select(Message).where(Message.user == user).order_by(Message.id)
        for message in await db.scalars(query):
            results = [ToolResult.from_json(row.result) for row in message.calls]
            history += [message.body, *openai_chat.messages(results)]
    return history


def event(kind: str, /, **data: object) -> ServerSentEvent:
    return ServerSentEvent(event=kind, data=data)


# The endpoints. Each user has one conversation.


def signed_in(bearer: Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())]) -> str:
    if bearer.credentials not in TOKENS:
        raise HTTPException(401, "Unknown token.")
    return TOKENS[bearer.credentials]


async def in_turn(user: Annotated[str, Depends(signed_in)]) -> AsyncIterator[str]:
    """The user, once their earlier streams have ended. Several workers need a shared lock."""
    async with app.state.locks[user]:
        yield user


async def own_approval(approval_id: int, user: Annotated[str, Depends(in_turn)]) -> Call:
    """This is a dependency so that it can refuse before the stream starts."""
    for row in await find_calls(user, "needs_approval"):
        if row.id == approval_id:
            return row
    raise HTTPException(404, "No such call is waiting for you.")


@app.post("/chat", response_class=EventSourceResponse)
async def chat(
    text: Annotated[str, Body(embed=True)], user: Annotated[str, Depends(in_turn)]
) -> Events:
    """Say something. While a call waits for approval, the reply to this waits too."""
    async with sessions.begin() as db:
        db.add(Message(user=user, body={"role": "user", "content": text}))
    async for item in converse(user):
        yield item


@app.get("/approvals")
async def approvals(user: Annotated[str, Depends(signed_in)]) -> list[dict[str, Any]]:
    rows = await find_calls(user, "needs_approval")
    held = {row.id: ToolCall.from_json(row.call) for row in rows}
    return [{"id": id, "name": call.name, "arguments": call.arguments} for id, call in held.items()]


@app.post("/approvals/{approval_id}", response_class=EventSourceResponse)
async def decide(
    row: Annotated[Call, Depends(own_approval)],
    user: Annotated[str, Depends(in_turn)],
    approve: Annotated[bool, Body()],
    reason: Annotated[str, Body()] = "",
) -> Events:
    """Approve or deny a call, and go on with the conversation."""
    async for item in run_calls(user, [row], answer=approve or reason):
        yield item
    async for item in converse(user):
        yield item


# The demonstration. With a real model you need none of this.


def stand_in(history: History) -> Reply:
    """What a model might say."""
    last = history[-1]["content"]
    if history[-1]["role"] == "user":
        return [("my_orders", {}), ("track", {"order_id": 1})]
    if last == "No carrier has the parcel.":
        return [("refund", {"order_id": 1, "cents": 90000})]
    return "I have refunded your sofa." if '"refunded":90000' in last else f"No refund. {last}"


def play() -> None:
    from fastapi.testclient import TestClient

    def send(user: str, method: str, path: str, **body: object) -> None:
        print(f"\n{user}: {method} {path} {body or ''}".rstrip())
        headers = {"Authorization": f"Bearer {user}-token"}
        with TestClient(app, headers=headers) as client:  # the app starts afresh for each request
            response = client.request(method, path, json=body or None)
        print(response.status_code)
        print(response.text.replace("\ndata:", "").replace("\n\n", "\n").strip())

    send("ann", "POST", "/chat", text="My sofa never came. Please refund it.")
    send("ann", "GET", "/approvals")
    send("bob", "POST", "/approvals/3", approve=True)  # it is not his
    send("ann", "POST", "/approvals/3", approve=True)
    send("ann", "POST", "/approvals/3", approve=True)  # a second click


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["SHOP_FOLDER"] = scratch
        play()
