"""A tool's values are its own: changing them changes nothing of the caller's."""

import copy
from dataclasses import dataclass
from datetime import date
from typing import Any

import pydantic
import pytest

from aitools import AIFunction, AIFunctionDeclaration
from tests.support import received_from


@dataclass
class Holder:
    to: Any


class Model(pydantic.BaseModel):
    to: Any


class Open(pydantic.BaseModel, extra="allow"):
    pass


def change(value):
    if isinstance(value, Holder | pydantic.BaseModel):
        change(value.to)
    elif isinstance(value, dict):
        for item in value.values():
            change(item)
        value["token"] = "secret"
    elif isinstance(value, list):
        for item in value:
            change(item)
        value.append("secret")


@pytest.mark.parametrize("annotation", [Any, dict, dict[str, list], Holder, Model, Open])
@pytest.mark.parametrize("items", [1, 200])
@pytest.mark.parametrize("count", [1, 1.0], ids=["well-formed", "repaired"])
def test_changing_a_free_form_value_leaves_the_arguments_alone(annotation, items, count):
    def send(message: annotation, count: int) -> None:
        change(message)

    arguments = {"message": {"to": [{"names": ["ann"]} for _ in range(items)]}, "count": count}
    before = copy.deepcopy(arguments)
    AIFunction(send).invoke(arguments)
    assert arguments == before


def test_so_does_changing_extra_keywords_or_a_runners_dict():
    def send(**others: Any) -> None:
        change(others)

    def run(arguments: dict) -> None:
        change(arguments)

    declaration = AIFunctionDeclaration("send", "", {"type": "object"})
    for tool in (AIFunction(send), AIFunction.from_declaration(declaration, run)):
        arguments = {"to": [{"names": ["ann"]}]}
        tool.invoke(arguments)
        assert arguments == {"to": [{"names": ["ann"]}]}


def test_a_copy_keeps_keys_that_are_no_json():
    value = {"days": {date(2025, 1, 2): 1, 3: 4}}
    assert received_from(Any, {"x": value}) == value
