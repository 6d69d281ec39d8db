"""One media type, pattern or format must not get a whole request refused."""

import re
from decimal import Decimal
from ipaddress import IPv4Address, IPv4Network

import pytest

from aitools import AIFunctionDeclaration, DataContent, ToolRegistry
from aitools.providers import anthropic_messages, openai_chat, openai_responses
from tests.support import NO_DEFAULT, tool_of

JPEG = b"\xff\xd8\xff\xe0 and so on"


@pytest.mark.parametrize(
    ("data", "declared", "actual"),
    [
        (JPEG, "image/png", "image/jpeg"),
        (JPEG, "application/pdf", "image/jpeg"),
        (b"RIFF\n\0\0\0WEBP", "Image/JPG; q=1", "image/webp"),
        (b"ID3\4", "audio/wav", "audio/mpeg"),
        (b"II*\0", "image/png", "image/tiff"),
        (b"\n<!DOCTYPE html>", "image/png", "text/html"),
        (JPEG, "image/jpg", "image/jpg"),
        (JPEG, "application/octet-stream", "application/octet-stream"),
        (b"GIF89a is a format", "text/plain", "text/plain"),
        (b"unknown", "image/png", "image/png"),
    ],
)
def test_content_has_the_type_of_its_bytes(data, declared, actual):
    assert DataContent(data, declared).media_type == actual


def test_a_provider_gets_the_type_of_the_bytes():
    result = ToolRegistry([lambda: DataContent(JPEG, "image/png")]).call("lambda")
    [image] = anthropic_messages.messages([result])[0]["content"][0]["content"]
    assert image["source"]["media_type"] == "image/jpeg"


def sent(node, strict):
    schema = {"type": "object", "properties": {"x": node}, "required": ["x"]}
    [definition] = openai_responses.tools([AIFunctionDeclaration("f", "", schema)], strict)
    return definition["parameters"]["properties"]["x"], definition["strict"]


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("pattern", [r"^\p{L}+$", r"[\P{Lu}]", r"(?<year>\d+)", r"\u{1F600}"])
def test_a_pattern_that_openai_cannot_compile_is_described(pattern, strict):
    node, is_strict = sent({"type": "string", "pattern": pattern}, strict)
    assert node.keys() == {"type", "description"} and is_strict is strict
    assert node["description"].startswith("pattern: ")


@pytest.mark.parametrize("pattern", [r"^C:\\path$", r"\(?<a", r"(?<=a)b"])
def test_other_patterns_stay(pattern):
    assert sent({"type": "string", "pattern": pattern}, False)[0]["pattern"] == pattern


@pytest.mark.parametrize("strict", [False, True])
def test_keys_of_such_a_pattern_are_still_allowed(strict):
    keys = {"patternProperties": {r"\p{L}": {"type": "integer"}}, "additionalProperties": False}
    node, is_strict = sent(
        {"type": "object", "properties": {"a": {"type": "null"}}, **keys}, strict
    )
    assert node.keys() == {"type", "properties", "description"} and not is_strict


def test_only_common_formats_are_sent():
    kinds = {"a": Decimal, "b": re.Pattern, "c": IPv4Network, "format": IPv4Address}
    tool, _ = tool_of({name: (kind, NO_DEFAULT) for name, kind in kinds.items()})
    properties = openai_chat.tools([tool])[0]["function"]["parameters"]["properties"]
    assert [node.get("format") for node in properties.values()] == [None, None, None, "ipv4"]
    assert properties["b"]["description"] == 'format: "regex"'
    assert tool.json_schema["properties"]["b"]["format"] == "regex"
