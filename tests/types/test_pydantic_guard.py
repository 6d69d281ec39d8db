"""What pydantic reads itself follows the same rules as the rest, on every supported version."""

import json
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal, Union

import pydantic
import pytest
from pydantic import BaseModel, BeforeValidator, Field, model_validator
from pydantic.json_schema import SkipJsonSchema
from typing_extensions import TypedDict

from aitools import DefinitionError, SerializerOptions
from tests.support import NO_DEFAULT, received, received_from, refused, tool_of


class SeesRawInput(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def tidy(cls, data):
        return data


class Query(BaseModel):
    text: str = ""
    admin: SkipJsonSchema[bool] = Field(False, alias="isAdmin")


class RawQuery(Query, SeesRawInput): ...


class OpenQuery(Query, extra="allow"): ...


class OpenRawQuery(RawQuery, extra="allow"): ...


@dataclass
class PlainQuery:
    text: str = ""
    admin: SkipJsonSchema[bool] = False


def unchanged(annotation):
    """The same type, read by pydantic because a validator sees it first."""
    return Annotated[annotation, BeforeValidator(lambda value: value)]


@pytest.mark.parametrize("key", ["admin", "isAdmin"])
@pytest.mark.parametrize(
    "annotation",
    [Query, RawQuery, OpenQuery, OpenRawQuery, unchanged(Query), unchanged(PlainQuery)],
)
def test_a_hidden_field_cannot_be_set(annotation, key):
    assert refused(annotation, {key: True}).faults[0].path == ("x", key)
    ignore = SerializerOptions(unknown_keys="ignore")
    assert received(annotation, {"text": "a", key: True}, serializer_options=ignore).admin is False


def test_an_extra_key_cannot_reach_a_field_by_its_second_alias():
    class Open(BaseModel, extra="allow"):
        count: int = Field(0, validation_alias=pydantic.AliasChoices("count", "n"))

    assert refused(Open, {"n": True}).faults[0].path == ("x", "n")


class WithInit(SeesRawInput):
    n: int = 0
    on: date | None = None

    def __init__(self, **data):
        super().__init__(**data)


@pydantic.dataclasses.dataclass
class Berth:
    n: int = 0
    on: date | None = None


class Harbour(SeesRawInput):
    inner: WithInit


@pytest.mark.parametrize("sent", [{"n": True}, {"on": 86400}, {"typo": 1}])
def test_no_kind_of_class_is_coerced(sent):
    for annotation in (WithInit, unchanged(WithInit), unchanged(Berth)):
        assert refused(annotation, sent).faults[0].path == ("x", *sent)
    assert refused(Harbour, {"inner": sent}).faults[0].path == ("x", "inner", *sent)
    assert received(Harbour, {"inner": {"n": "1"}}).inner == WithInit(n=1)


def test_an_own_init_does_not_make_nested_validators_run_twice():
    class Doctor(BaseModel):
        name: str

        @model_validator(mode="after")
        def add_title(self):
            self.name = "Dr. " + self.name
            return self

    class Ward(WithInit):
        head: Doctor | None = Field(None, description="Who leads it.")
        shifts: dict[str, list[Doctor]] = Field({}, max_length=3)

    sent = {"head": {"name": "No"}, "shifts": {"day": [{"name": "Who"}]}}
    for spelling in ("n", "N"):  # on the fast path, and on the careful one
        assert received(Ward, sent | {spelling: 1}) == Ward(n=1, **sent)
    assert refused(Ward, {"head": {"name": True}}).faults[0].path == ("x", "head", "name")


def test_a_guarded_model_is_just_what_pydantic_would_make():
    class Ship(SeesRawInput, extra="allow", frozen=True):
        name: str
        crew: list[int] = []
        _log: list[str] = pydantic.PrivateAttr(default_factory=list)

        def model_post_init(self, context):
            self._log.append(self.name)

    sent = {"name": "Tern", "other": 1}
    assert received(Ship, sent).__getstate__() == Ship(**sent).__getstate__()
    numbers = pydantic.RootModel[list[int]]
    assert received(unchanged(numbers), [1]).__getstate__() == numbers([1]).__getstate__()


def test_a_validator_that_changes_its_input_leaves_the_arguments_alone():
    class Legacy(BaseModel):
        new: int

        @model_validator(mode="before")
        @classmethod
        def rename(cls, data):
            data["new"] = data.pop("old")
            return data

    arguments = {"x": {"old": 1}}
    assert received_from(Legacy, arguments).new == 1
    assert arguments == {"x": {"old": 1}}


def test_an_empty_path_is_not_the_current_directory():
    assert "a path" in str(refused(unchanged(Path), ""))
    assert "a path" in str(refused(pydantic.DirectoryPath, ""))
    assert received(unchanged(Path), "logs") == Path("logs")


def test_a_strict_dataclass_is_built():
    @pydantic.dataclasses.dataclass(config={"strict": True})
    class Slip:
        on: date

    for annotation in (Slip, unchanged(Slip)):
        assert received(annotation, {"on": "2027-01-02"}) == Slip(date(2027, 1, 2))


def test_floats_are_plain_beside_a_decimal_that_keeps_its_digits():
    seen = []

    class Item(SeesRawInput):
        price: Decimal
        other: Any
        weight: Annotated[float, BeforeValidator(lambda value: seen.append(value) or value)]

    item = received_from(Item, '{"x": {"price": 1.10, "other": [2.5], "weight": 0.5}}')
    assert str(item.price) == "1.10"
    assert {type(item.other[0]), type(item.weight), *map(type, seen)} == {float}


class And(SeesRawInput):
    op: Literal["and"]
    args: list[Union["And", "Or", int]]


class Or(BaseModel):
    op: Literal["or"]
    args: list[Union["And", "Or", int]]


class AndDict(TypedDict):
    op: Literal["and"]
    args: list[Union["AndDict", "OrDict", int]]


class OrDict(TypedDict):
    op: Literal["or"]
    args: list[Union["AndDict", "OrDict", int]]


class Filter(BaseModel):
    where: AndDict


def tree(leaf):
    return json.loads('{"op": "and", "args": [' * 40 + json.dumps(leaf) + "]}" * 40)


def test_nested_unions_do_not_take_exponential_time():
    assert received(And, tree(1)).model_dump() == tree(1)
    assert received(Filter, {"where": tree(1)}).where == tree(1)
    assert refused(And, tree("x")).faults[0].path == ("x", *["args", 0] * 40)


def test_an_own_init_that_would_repeat_a_validator_is_refused():
    class Price(pydantic.BaseModel):
        cents: int

        @pydantic.model_validator(mode="after")
        def in_cents(self):
            self.cents *= 100
            return self

    class Order(pydantic.BaseModel):
        price: Price | str

        def __init__(self, **fields):
            super().__init__(**fields)

    with pytest.raises(DefinitionError, match="Price twice; use model_post_init"):
        received(Order, {"price": {"cents": 5}})


@pytest.mark.parametrize("decorate", [dataclass, pydantic.dataclasses.dataclass])
@pytest.mark.parametrize("name", ["model_config", "model_extra", "model_fields_set"])
def test_a_dataclass_field_may_be_named_like_an_attribute_of_a_model(decorate, name):
    job = decorate(type("Job", (), {"__annotations__": {name: int}, name: 1}))
    run = pydantic.create_model("Run", job=(job, ...))
    sent, shown = {"job": {name: 2}}, []
    assert received(run, sent) == run(job=job(2))
    tool, _ = tool_of({"x": (run, NO_DEFAULT)}, requires_approval=True)
    tool.invoke({"x": sent}, approve=lambda call: shown.append(call.arguments) or True)
    assert shown == [{"x": sent}]
