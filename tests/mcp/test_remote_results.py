import base64

import pytest
from mcp import Client, MCPError, types
from mcp.server import Server

from aitools import DataContent, TextContent
from aitools.mcp import create_server, remote_tools

BYTES = bytes(range(248, 256)) * 2
ENCODED = base64.b64encode(BYTES).decode()
FOR_USER = {"annotations": {"audience": ["user"]}}


def text(text, **more):
    return {"type": "text", "text": text, **more}


def image(data=ENCODED, **more):
    return {"type": "image", "data": data, "mimeType": "image/x-test", **more}


def wrapping(key):
    return {"type": "object", "properties": {key: {"type": "string"}}, "required": [key]}


def server_of(*blocks, structured=None, schema=None, is_error=False, raises=None):
    async def list_tools(ctx, params):
        tool = types.Tool(
            name="get",
            input_schema={"type": "object"},
            output_schema=schema,
            annotations=types.ToolAnnotations(open_world_hint=False),
        )
        return types.ListToolsResult(tools=[tool])

    async def call_tool(ctx, params):
        if raises:
            raise raises
        return types.CallToolResult.model_validate(
            {"content": blocks, "structuredContent": structured, "isError": is_error}
        )

    return Server("test", on_list_tools=list_tools, on_call_tool=call_tool)


async def result_of(*blocks, **answer):
    async with Client(server_of(*blocks, **answer), mode="legacy") as client:
        return await (await remote_tools(client)).acall("get")


@pytest.mark.parametrize(
    ("blocks", "structured", "schema", "expected"),
    [
        ([text("a\nb")], {"content": "a\nb"}, wrapping("content"), "a\nb"),
        ([text("a")], {"result": "a"}, wrapping("result"), "a"),
        ([text("a"), text("b")], {"result": ["a", "b"]}, wrapping("result"), '["a","b"]'),
        ([], {"result": None}, wrapping("result"), "null"),
        ([text('{"result": "a"}')], {"result": "a"}, wrapping("result"), '{"result":"a"}'),
        ([text('{\n  "a": 1\n}')], {"a": 1}, None, '{"a":1}'),
        ([text("[1, 2]")], {"rows": [1, 2]}, None, '{"rows":[1,2]}'),
        ([text("Done")], {"ok": True, "message": "Done"}, None, '{"ok":true,"message":"Done"}'),
        ([text("One row.")], {"rows": [1]}, None, 'One row.\n{"rows":[1]}'),
        ([text("Saved.")], None, wrapping("id"), "Saved."),
        ([], {"id": 7}, wrapping("id"), '{"id":7}'),
    ],
)
async def test_all_that_the_server_said_arrives_once(blocks, structured, schema, expected):
    result = await result_of(*blocks, structured=structured, schema=schema)
    assert (result.status, result.text) == ("ok", expected)


async def test_media_is_not_repeated_as_text():
    result = await result_of(image(), structured={"content": [image()]})
    assert result.content == [DataContent(BYTES, "image/x-test")]
    for copy in (ENCODED, f"data:image/x-test;base64,{ENCODED}"):
        result = await result_of(image(), structured={"width": 4, "pages": [{"data": copy}]})
        assert '"width":4' in result.text and ENCODED not in result.text


@pytest.mark.parametrize(
    "data",
    [
        base64.urlsafe_b64encode(BYTES).decode(),
        ENCODED.rstrip("="),
        f"data:image/png;base64,{ENCODED}",
        f"{ENCODED[:8]}\r\n{ENCODED[8:]}\n",
    ],
)
async def test_each_spelling_of_base64_gives_the_bytes(data):
    blob = {"type": "resource", "resource": {"uri": "file:///a", "blob": data}}
    assert [item.data for item in (await result_of(image(data), blob)).content] == [BYTES] * 2


@pytest.mark.parametrize("data", ["not base64!", "é", "AAAAA", "AA==AA=="])
async def test_data_that_is_not_base64_is_named_and_the_rest_arrives(data):
    result = await result_of(text("Drawn."), image(data))
    assert result.text == "Drawn.\n[image/x-test that the server did not send as valid base64]"


async def test_content_for_the_user_is_the_artifact():
    both = {"annotations": {"audience": ["user", "assistant"]}}
    result = await result_of(text("pin 1234", **FOR_USER), text("Sent.", **both))
    assert (result.text, result.artifact) == ("Sent.", [TextContent("pin 1234")])
    block = text("pin 1234", **FOR_USER)
    for structured in (None, {"content": "pin 1234"}, {"content": [block]}):
        result = await result_of(block, structured=structured)
        assert result.status == "ok" and "for the user" in result.text
    result = await result_of(block, text("Failed."), is_error=True)
    assert result.text == "Failed."


async def test_an_error_keeps_what_the_server_said():
    result = await result_of(structured={"code": "quota"}, is_error=True)
    assert (result.status, result.text) == ("failed", '{"code":"quota"}')
    result = await result_of(text("No."), structured={"retry_in": 5}, is_error=True)
    assert result.text == 'No.\n{"retry_in":5}'
    result = await result_of(text("x" * 50_000), is_error=True)
    assert result.text == "x" * 10_000 + "... (40000 more characters)"


@pytest.mark.parametrize(
    ("code", "status", "fate"),
    [
        (types.INVALID_PARAMS, "failed", "did not run"),
        (types.INTERNAL_ERROR, "outcome_unknown", "may have run"),
    ],
)
async def test_a_protocol_error_says_whether_the_tool_ran(code, status, fate):
    result = await result_of(raises=MCPError(code, "Disk full", {"free": 0}))
    assert result.status == status and 'Disk full {"free":0}' in result.text
    assert fate in result.text


@pytest.mark.parametrize(
    ("blocks", "schema"),
    [
        ([text('{"id": "7"}')], None),
        ([text('{"id": "7"}')], wrapping("id")),
        ([text("Saved.")], wrapping("id")),
        ([text("Saved."), image()], wrapping("id")),
    ],
)
async def test_a_tool_that_is_served_again_keeps_its_structured_content(blocks, schema, caplog):
    async with (
        Client(server_of(*blocks, structured={"id": "7"}, schema=schema)) as inner,
        Client(create_server(await remote_tools(inner))) as client,
    ):
        [tool] = (await client.list_tools()).tools
        result = await client.call_tool("get")
    assert tool.annotations.open_world_hint is False
    assert result.structured_content == {"id": "7"}
    assert not caplog.records
