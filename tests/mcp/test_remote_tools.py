import asyncio
import sys

from mcp import Client, StdioServerParameters, types
from mcp.server import Server

from aitools import AIFunction, ToolRegistry
from aitools.mcp import create_server, remote_tools
from aitools.providers import anthropic_messages, bedrock_converse, gemini, openai_chat
from tests.mcp.sample import tools

FASTMCP = """
from fastmcp import Context, FastMCP
from fastmcp.exceptions import ToolError
server = FastMCP(list_page_size=2)

@server.tool(name="math.add", annotations={"readOnlyHint": True})
def add(a: int, b: int = 1) -> int:
    "Add."
    return a + b

@server.tool
def math_add() -> dict: return {"other": True}

@server.tool
async def slow(progress: str, ctx: Context) -> list[str]:
    await ctx.report_progress(1, 2)
    return [progress]

@server.tool
def refuse() -> str: raise ToolError("Not today.")

server.run(show_banner=False)
"""


async def test_a_fastmcp_servers_tools_merge_and_go_to_any_provider():
    child = StdioServerParameters(
        command=sys.executable, args=["-c", FASTMCP], env={"FASTMCP_CHECK_FOR_UPDATES": "off"}
    )
    async with Client(child) as client:
        merged = ToolRegistry([lambda: 1]) | await remote_tools(client)
        names = {tool.additional_properties.get("mcp_name"): tool.name for tool in merged}
        assert len(names) == 5 and names["math_add"] == "math_add"
        add = merged[names["math.add"]]
        assert (add.description, add.read_only, add.return_json_schema["type"]) == (
            "Add.",
            True,
            "integer",
        )
        assert await add.ainvoke('{"a": 2}') == await asyncio.to_thread(add.invoke, {"a": 2}) == 3
        assert (await merged.acall("math_add")).value == {"other": True}
        reports = []
        result = await merged.acall(
            "slow", {"progress": "p"}, on_progress=lambda *report: reports.append(report)
        )
        assert (result.value, reports) == (["p"], [(1, 2, None)])
        assert (await merged.acall("refuse")).text == "Not today."
        assert (await merged.acall(add.name, {"a": "x"})).is_error
        assert "cut off" in (await merged.acall(add.name, '{"a": 2')).text
        for module in (anthropic_messages, bedrock_converse, gemini, openai_chat):
            assert add.name in str(module.tools(merged, strict=True))


async def test_odd_names_are_mapped_and_mapped_back():
    names = ["a.b", "a b", "a_b", "1st", "港", "x" * 100, "x" * 101]
    schema = {"type": "object", "properties": {"$top": {}, "_top": {}}, "required": ["$top"]}

    async def list_tools(ctx, params):
        return types.ListToolsResult(
            tools=[types.Tool(name=name, input_schema=schema) for name in names]
        )

    async def call_tool(ctx, params):
        said = [types.TextContent(text="In words.")]
        return types.CallToolResult(
            content=said, structured_content={params.name: params.arguments}
        )

    async with Client(Server("odd", on_list_tools=list_tools, on_call_tool=call_tool)) as client:
        registry = await remote_tools(client)
        assert (
            len(anthropic_messages.tools(registry))
            == len(gemini.tools(registry)[0]["function_declarations"])
            == 7
        )
        for tool, name in zip(registry, names, strict=True):
            result = await registry.acall(tool.name, {tool.json_schema["required"][0]: 1})
            assert result.text == f'In words.\n{{"{name}":{{"$top":1}}}}'


async def test_content_and_options_carry_over():
    async with Client(create_server(tools)) as client:
        registry = await remote_tools(client)
        assert (await registry.acall("media")).content == tools["media"]()
        assert (await registry.acall("liar")).text == '["not","a","forecast"]'
        guarded = AIFunction(registry["forecast"], requires_approval=True)
        assert guarded.json_schema == tools["forecast"].json_schema
        held = await (await remote_tools(client, requires_approval=True)).acall("count", {"to": 1})
        assert held.exception.call.arguments == {"to": 1}
