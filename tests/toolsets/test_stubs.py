"""What the model is told of the tools that a script can call."""

import ast
from dataclasses import dataclass
from datetime import date
from typing import Annotated, Literal, NotRequired, TypedDict

import msgspec
import pydantic
from hypothesis import given
from hypothesis import strategies as st
from msgspec import Meta

from aitools import AIFunction, AIFunctionDeclaration, ToolRegistry
from aitools.toolsets import scripted


def stubs_of(*tools):
    description = scripted(ToolRegistry(tools))["run_script"].description
    return description.partition("```python\n")[2].removesuffix("\n```")


def declared(name, description, schema, returns=None):
    declaration = AIFunctionDeclaration(name, description, schema, returns)
    return AIFunction.from_declaration(declaration, lambda arguments: arguments)


@dataclass
class Day:
    day: date
    high: Annotated[float, Meta(description="In degrees.")]


@dataclass
class Folder:
    folders: "list[Folder]"


Mail = TypedDict("Mail", {"from": str, "cc": NotRequired[list[str]]})


def test_stubs_have_types_defaults_limits_and_descriptions():
    def forecast(
        days: Annotated[int, Meta(le=7)] = 3, unit: Literal["c", "f"] | None = None, *, city: str
    ) -> list[Day]:
        """Get the forecast.

        Args:
            city: Its English name.
        """

    def history(mail: Mail, **labels: int) -> dict[str, Day]: ...

    assert stubs_of(forecast, history).splitlines() == [
        "class Day(TypedDict):",
        "    day: str  # (format date)",
        "    high: float  # In degrees.",
        "Mail = TypedDict('Mail', {",
        "    'from': str,",
        "    'cc': NotRequired[list[str]],",
        "})",
        "async def forecast(city: str, days: int = 3, unit: Literal['c', 'f'] = ...) -> list[Day]: ...",
        "    # Get the forecast.",
        "    # city: Its English name.",
        "    # days: (maximum 7)",
        "async def history(mail: Mail, **others: Any) -> dict[str, Day]: ...",
    ]


def test_a_type_that_holds_itself():
    def tree() -> Folder:
        return Folder([Folder([])])

    code = "(await tree())['folders'][0]['folders']"
    assert scripted(ToolRegistry([tree])).call("run_script", {"code": code}).value["result"] == []


@given(st.lists(st.text(min_size=1, max_size=12) | st.sampled_from(["class", "Any", "a\nb", '"""', "\\"]), min_size=3, max_size=3))  # fmt: skip
def test_any_text_stays_text(texts):
    name, key, other = texts
    member = {"enum": [other], "description": other, "default": other, "pattern": other}
    record = {"properties": {key: member, other: member}, "title": other}
    schema = {"type": "object", "properties": {key: record, other: member}}
    body = ast.parse(stubs_of(declared(name, other, schema, record))).body
    assert [type(node) for node in body][-1] is ast.AsyncFunctionDef and len(body) == 2
    compile(ast.Module(body, []), "stubs", "exec")


def test_too_many_stubs_are_found_by_search():
    schema = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
    tools = [declared(f"tool-{n}", f"Does job number{n}.", schema) for n in range(1000)]
    scripts = scripted(ToolRegistry(tools))
    assert [tool.name for tool in scripts] == ["run_script", "search_tools"]
    assert len(scripts["run_script"].description) < 800
    for query in ("number777", "tool_777", "tool-777"):
        assert scripts.call("search_tools", {"query": query}).text.startswith("async def tool_777(")
    result = scripts.call("run_script", {"code": "await tool_777('hi')"})
    assert result.value["result"] == {"text": "hi"}


def test_a_search_answers_within_a_page():
    wide = {"properties": {f"k{n}": {"description": "word " * 40} for n in range(200)}}
    schema = {"type": "object", "properties": {"body": wide}}
    scripts = scripted(ToolRegistry(declared(f"t{n}", "Big.", schema, wide) for n in range(9)))
    text = scripts.call("search_tools", {"query": "big"}).text
    assert len(text) <= 20_000 and "async def t0(body: " in text


def test_result_classes_have_the_users_names():
    class Line(msgspec.Struct):
        item: str

    class Buyer(pydantic.BaseModel):
        name: str

    @dataclass
    class Invoice:
        lines: list[Line]
        to: Buyer | None

    def latest() -> Invoice | None: ...

    stubs = stubs_of(latest)
    assert all(f"class {name}(TypedDict)" in stubs for name in ("Line", "Buyer", "Invoice"))
