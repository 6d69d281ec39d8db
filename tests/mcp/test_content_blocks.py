"""What a tool that was written for an MCP server returns."""

import pytest
from fastmcp.tools.base import InputRequiredToolResult, ToolResult
from fastmcp.utilities import types as fastmcp_types
from mcp import types
from mcp.server import mcpserver

from aitools import DataContent, TextContent, ToolRegistry, UriContent

PNG = DataContent(b"abc", "image/png")
WAV = DataContent(b"abc", "audio/wav")
PDF = DataContent(b"abc", "application/pdf")


def embedded(**resource):
    return types.EmbeddedResource.model_validate({"resource": {"uri": "test://a", **resource}})


def tools_returning(value, annotation):
    def get():
        return value

    if annotation is not None:
        get.__annotations__["return"] = annotation
    return ToolRegistry([get])


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (fastmcp_types.Image(data=b"abc", format="png"), PNG),
        (fastmcp_types.Audio(data=b"abc", format="wav"), WAV),
        (fastmcp_types.File(data=b"abc", format="pdf"), PDF),
        (mcpserver.Image(data=b"abc", format="png"), PNG),
        (mcpserver.Audio(data=b"abc", format="wav"), WAV),
        (types.TextContent(text="hi"), TextContent("hi")),
        (types.ImageContent(data="YWJj", mime_type="image/png"), PNG),
        (types.AudioContent(data="YWJj", mime_type="audio/wav"), WAV),
        (embedded(blob="YWJj", mimeType="application/pdf"), PDF),
        (embedded(text="hi"), TextContent("hi")),
        (
            types.ResourceLink(name="a", uri="test://a", mime_type="image/png"),
            UriContent("test://a", "image/png"),
        ),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_block_or_a_helper_is_content(value, expected):
    for returned, annotation, content in [
        (value, None, [expected]),
        (value, type(value), [expected]),
        ([value], list[type(value)], [expected]),
        (["Here.", value], None, [TextContent("Here."), expected]),
    ]:
        tools = tools_returning(returned, annotation)
        assert tools.call("get").content == content
        assert tools["get"].return_json_schema is None


@pytest.mark.parametrize("annotation", [None, types.CallToolResult])
def test_a_whole_protocol_result_is_an_ordinary_model(annotation):
    whole = types.CallToolResult(content=[types.TextContent(text="hi")])
    result = tools_returning(whole, annotation).call("get")
    assert result.value["content"][0]["text"] == "hi"


def test_a_block_deep_inside_a_result_is_json():
    result = tools_returning({"said": [types.TextContent(text="hi")]}, None).call("get")
    assert result.value["said"][0]["text"] == "hi"


@pytest.mark.parametrize("annotation", [None, ToolResult])
@pytest.mark.parametrize(
    ("given", "text"),
    [
        ({"content": "hi", "meta": {"private": 1}}, "hi"),
        ({"content": []}, ""),
        ({"structured_content": {"a": 1}}, '{"a":1}'),
        ({"content": "hi", "structured_content": {"a": 1}}, 'hi\n{"a":1}'),
    ],
)
def test_a_fastmcp_result_is_what_it_holds(given, text, annotation):
    tools = tools_returning(ToolResult(**given), annotation)
    assert tools.call("get").text == text
    assert tools["get"].return_json_schema is None


def test_a_fastmcp_result_keeps_its_media():
    value = ToolResult(["Here.", fastmcp_types.Image(data=b"abc", format="png")])
    assert tools_returning(value, None).call("get").content == [TextContent("Here."), PNG]


def test_a_fastmcp_question_fails_and_its_state_is_not_sent():
    value = InputRequiredToolResult(types.InputRequiredResult(request_state="private"))
    result = tools_returning(value, None).call("get")
    assert result.is_error and "private" not in result.text


FOR_USER = types.TextContent(text='{"pin":7}', annotations=types.Annotations(audience=["user"]))


@pytest.mark.parametrize("annotation", [None, ToolResult])
@pytest.mark.parametrize(
    ("given", "text"),
    [
        ({"content": "No."}, "No."),
        ({"content": "No.", "structured_content": {"code": 4}}, 'No.\n{"code": 4}'),
        ({"content": [FOR_USER]}, "The tool reported an error."),
    ],
)
def test_a_fastmcp_error_result_is_a_failure(given, text, annotation):
    result = tools_returning(ToolResult(**given, is_error=True), annotation).call("get")
    assert (result.status, result.text) == ("failed", text)


@pytest.mark.parametrize(
    ("value", "annotation", "text"),
    [
        (FOR_USER, None, "is not shown to you"),
        (FOR_USER, types.TextContent, "is not shown to you"),
        ([types.TextContent(text="Sent."), FOR_USER], list[types.ContentBlock], "Sent."),
        (ToolResult([types.TextContent(text="Sent."), FOR_USER]), ToolResult, "Sent."),
        (ToolResult([FOR_USER], {"pin": 7}), None, "is not shown to you"),
    ],
)
def test_a_block_for_the_user_is_the_artifact(value, annotation, text):
    result = tools_returning(value, annotation).call("get")
    assert result.status == "ok" and text in result.text and "pin" not in result.to_json()
    assert result.artifact == [TextContent('{"pin":7}')]


def test_a_generators_block_for_the_user_is_withheld():
    result = tools_returning(iter(["Sent.", FOR_USER]), None).call("get")
    assert result.text.startswith("Sent.") and "pin" not in result.to_json()
