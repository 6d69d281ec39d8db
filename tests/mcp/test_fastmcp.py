"""A registry inside a FastMCP server."""

import asyncio
import socket
from contextlib import asynccontextmanager
from functools import partial
from typing import Annotated

import fastmcp
import pytest
import uvicorn
from fastmcp.exceptions import ToolError
from fastmcp.server.auth import StaticTokenVerifier
from fastmcp.server.dependencies import get_access_token
from fastmcp.server.middleware import Middleware
from mcp import MCPError, types

from aitools import AIFunction, DefinitionError, FromContext, Progress, ToolCall, ToolRegistry
from aitools.mcp import create_server, http_app
from aitools.mcp.fastmcp import provider
from tests.integrations.desk import Bank

both_modes = pytest.mark.parametrize("mode", ["auto", "legacy"])


def double(number: int) -> int:
    """Double a number."""
    return 2 * number


def whoami(user: Annotated[str, FromContext()]) -> str:
    return user


def server_of(tools, **options):
    return fastmcp.FastMCP("shop", providers=[provider(tools, **options)])


def answering(asked, action="accept"):
    async def answer(message, response_type, params, context):
        asked.append(message)
        return fastmcp.client.elicitation.ElicitResult(action=action)

    return answer


@asynccontextmanager
async def over_http(app):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        web = uvicorn.Server(uvicorn.Config(app, log_level="critical"))
        serving = asyncio.create_task(web.serve([listener]))
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        finally:
            web.should_exit = True
            await serving


@both_modes
async def test_calls_are_repaired_or_refused_and_the_rest_of_the_server_stays(mode):
    seen = []

    class Audit(Middleware):
        async def on_call_tool(self, context, call_next):
            seen.append(context.message.name)
            return await call_next(context)

    registry = ToolRegistry([AIFunction(double, read_only=True)])
    server = server_of(registry)
    server.add_middleware(Audit())
    server.resource("shop://hours", name="hours")(lambda: "9 to 5")
    server.tool(lambda: "old", name="old")
    registry.add(AIFunction(double, name="unlisted"), listed=False)
    async with fastmcp.Client(server, mode=mode) as client:
        tools = {tool.name: tool for tool in await client.list_tools()}
        assert set(tools) == {"old", "double"}
        assert tools["double"].annotations.read_only_hint
        assert (await client.call_tool("double", {"Number": "2"})).data == 4
        assert (await client.call_tool("unlisted", {"number": 3})).content[0].text == "6"
        with pytest.raises(ToolError, match='number: expected an integer, got "two"'):
            await client.call_tool("double", {"number": "two"})
        assert (await client.read_resource("shop://hours"))[0].text == "9 to 5"
    assert seen == ["double", "unlisted", "double"]


async def test_a_tool_can_use_the_context_the_lifespan_and_progress():
    @asynccontextmanager
    async def lifespan(server):
        yield {"db": "open"}

    async def work(ctx: Annotated[fastmcp.Context, FromContext()], progress: Progress) -> str:
        await ctx.info("working")
        progress(1, 2)
        return ctx.lifespan_context["db"]

    events = []

    async def on_log(message):
        events.append(message.data["msg"])

    async def on_progress(done, total, message):
        events.append((done, total))

    server = fastmcp.FastMCP(lifespan=lifespan)
    server.add_provider(provider([work], context=lambda ctx: {"ctx": ctx}))
    async with fastmcp.Client(server, mode="legacy", log_handler=on_log) as client:
        assert (await client.call_tool("work", progress_handler=on_progress)).data == "open"
    assert events == ["working", (1, 2)]


async def test_only_the_message_of_a_tool_error_reaches_the_client():
    def fail(politely: bool) -> str:
        raise ToolError("No such order.") if politely else ValueError("password")

    async with fastmcp.Client(server_of([fail])) as client:
        with pytest.raises(ToolError, match=r"^No such order\.$"):
            await client.call_tool("fail", {"politely": True})
        with pytest.raises(ToolError, match=r"^The tool failed with an internal error\.$"):
            await client.call_tool("fail", {"politely": False})


@pytest.mark.parametrize("option", ["context", "services", "ledger"])
async def test_an_error_in_an_options_function_is_logged_and_not_sent(option, caplog):
    errors = [ValueError("password"), ToolError("Sign in first.")]

    def fail(ctx):
        raise errors.pop(0)

    async with fastmcp.Client(server_of([double], **{option: fail})) as client:
        with pytest.raises(ToolError, match=r"^The tool failed with an internal error\.$"):
            await client.call_tool("double", {"number": 2})
        with pytest.raises(ToolError, match=r"^Sign in first\.$"):
            await client.call_tool("double", {"number": 2})
    assert "password" in caplog.text


@both_modes
async def test_the_token_decides_what_is_injected_and_what_is_visible(mode):
    secret = AIFunction(
        double, visible=lambda given: given["user"] == "ann", requires_approval=True
    )
    server = fastmcp.FastMCP(
        auth=StaticTokenVerifier({name: {"client_id": name} for name in ("ann", "bob")})
    )
    server.add_provider(
        provider([whoami, secret], context=lambda ctx: {"user": get_access_token().client_id})
    )
    async with over_http(server.http_app()) as url:
        asked = []
        ann = fastmcp.Client(url, auth="ann", mode=mode, elicitation_handler=answering(asked))
        async with ann:
            assert (await ann.call_tool("double", {"number": 2})).data == 4
            assert len(asked) == 1
        async with fastmcp.Client(url, auth="bob", mode=mode) as bob:
            assert [tool.name for tool in await bob.list_tools()] == ["whoami"]
            assert (await bob.call_tool("whoami")).data == "bob"
            with pytest.raises(ToolError, match="Unknown tool"):
                await bob.call_tool("double", {"number": 2})
            with pytest.raises(ToolError, match="user: unknown key"):
                await bob.call_tool("whoami", {"user": "ann"})


@both_modes
@pytest.mark.parametrize(("action", "ran"), [("accept", ["close 1", 9999]), ("decline", [])])
async def test_the_user_approves_each_call_also_in_a_mounted_server(mode, action, ran):
    bank, asked = Bank(), []
    parent = fastmcp.FastMCP()
    parent.mount(server_of(bank.registry), namespace="bank")
    async with fastmcp.Client(
        parent, mode=mode, elicitation_handler=answering(asked, action)
    ) as client:
        await client.call_tool("bank_close", {"amount": 1}, raise_on_error=False)
    assert bank.ran == ran
    assert len(asked) == (2 if ran else 1)


async def test_an_answer_counts_only_for_the_call_that_was_asked_about():
    paid = []

    def pay(cents: int) -> None:
        paid.append(cents)

    server = server_of([AIFunction(pay, requires_approval=True)])

    @server.tool
    async def pay_twice():
        await server.call_tool("pay", {"cents": 1})
        return await server.call_tool("pay", {"cents": 2})

    async with fastmcp.Client(server, elicitation_handler=answering([])) as client:
        await client.call_tool("pay_twice")
    assert paid == [2]


@pytest.mark.parametrize("first", ["shop_pay", "bank_pay"])
async def test_one_answer_does_not_run_two_equal_calls(first):
    paid, asked = [], []

    def server_for(place):
        def pay(cents: int) -> None:
            paid.append(place)

        return server_of([AIFunction(pay, requires_approval=True)])

    server = fastmcp.FastMCP()
    for place in ("shop", "bank"):
        server.mount(server_for(place), namespace=place)

    @server.tool
    async def pay_twice():
        await server.call_tool(first, {"cents": 1})
        return await server.call_tool("bank_pay", {"cents": 1})

    async with fastmcp.Client(server, elicitation_handler=answering(asked)) as client:
        await client.call_tool("pay_twice")
    assert (paid, len(asked)) == (["bank"], 1)


async def test_the_request_state_cannot_be_made_up_or_moved_to_another_call():
    paid = []

    def pay(cents: int) -> None:
        paid.append(cents)

    server = server_of(
        [AIFunction(pay, name=name, requires_approval=True) for name in ("pay", "tip")]
    )
    async with fastmcp.Client(server, elicitation_handler=answering([])) as client:
        call = partial(client.session.call_tool, allow_input_required=True)
        state = (await call("pay", {"cents": 1})).request_state
        agree = partial(call, input_responses={"approve": types.ElicitResult(action="accept")})
        made_up = ToolCall("1", "pay", {"cents": 1}).to_json()
        for name, cents, sent in [("pay", 2, state), ("tip", 1, state), ("pay", 1, made_up)]:
            with pytest.raises(MCPError, match="Invalid or expired requestState"):
                await agree(name, {"cents": cents}, request_state=sent)
        await agree("pay", {"cents": 1})
        assert not paid
        await agree("pay", {"cents": 1}, request_state=state)
    assert paid == [1]


async def test_the_servers_own_code_can_call_a_tool_but_not_skip_its_guards():
    held = AIFunction(double, name="held", requires_approval=True)
    hidden = AIFunction(double, name="hidden", visible=lambda given: given.get("admin"))
    server = fastmcp.FastMCP()
    server.add_provider(provider([double, held, hidden]), namespace="math")
    assert (await server.call_tool("math_double", {"number": 2})).content[0].text == "4"
    assert (await server.call_tool("math_held", {"number": 2})).is_error
    assert (await server.get_tool("math_double")).description == "Double a number."
    assert await server.get_tool("math_hidden") is None


async def test_the_servers_rules_about_tags_apply():
    tagged = {"mcp": {"_meta": {"fastmcp": {"tags": ["internal"]}}}}
    server = server_of([AIFunction(double, provider_options=tagged), whoami])
    server.disable(tags={"internal"})
    async with fastmcp.Client(server) as client:
        assert [tool.name for tool in await client.list_tools()] == ["whoami"]
        with pytest.raises(ToolError, match="Unknown tool"):
            await client.call_tool("double", {"number": 2})


def test_a_context_parameter_that_fastmcp_has_seen_is_named_as_fastmcps():
    @fastmcp.FastMCP().tool
    def old(ctx: fastmcp.Context) -> None: ...

    with pytest.raises(DefinitionError, match=r"fastmcp \(Context\)"):
        AIFunction(old)


async def test_create_server_has_a_lifespan_too():
    events = []

    @asynccontextmanager
    async def lifespan(server):
        yield {"user": "ann"}
        events.append("closed")

    server = create_server([whoami], lifespan=lifespan, context=lambda r: r.lifespan_context)
    async with over_http(http_app(server)) as url, fastmcp.Client(url) as client:
        assert (await client.call_tool("whoami")).data == "ann"
    assert events == ["closed"]
