"""pydantic's classes in a result."""

import itertools
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated, Any

import msgspec
import pydantic
import pytest
from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, RootModel
from pydantic.alias_generators import to_camel

from aitools import SerializerOptions
from tests.results.helpers import result_of, shown


class Aliased(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True)
    first_name: str = "ann"
    kind: str = Field("user", serialization_alias="type")
    password: str = Field("hunter2", exclude=True)
    _cache: int = 0

    @pydantic.computed_field
    def password_length(self) -> int:
        return len(self.password)


class Serialized(BaseModel):
    card: str = "4242424242424242"
    on: Annotated[date, PlainSerializer(lambda day: day.year, when_used="json")] = date(2025, 1, 2)
    token: pydantic.SecretStr = pydantic.SecretStr("secret")
    note: str = "plain"

    @pydantic.field_serializer("card")
    def last_digits(self, card):
        return card[-4:]


class Whole(BaseModel):
    data: Any = None

    @pydantic.model_serializer(mode="wrap")
    def with_version(self, write):
        return write(self) | {"version": 2}


class Special(BaseModel):
    raw: bytes = b"text"
    span: timedelta = timedelta(days=400)
    path: Path = Path("a")
    url: pydantic.HttpUrl = pydantic.HttpUrl("https://example.com")
    users: Sequence[Aliased] = (Aliased(),)


class Open(BaseModel, extra="allow"):
    id: int


class Configured(BaseModel, ser_json_bytes="hex"):
    data: Any = b"a"


@dataclass
class WithField:
    name: Annotated[str, Field(serialization_alias="Name")]
    password: Annotated[str, Field(exclude=True)]


class Outer(BaseModel):
    aliased: Aliased = Aliased()
    inner: Serialized | Whole = Serialized()
    plain: WithField = WithField("ann", "hunter2")
    again: "Outer | None" = None


@pydantic.dataclasses.dataclass
class Account:
    name: str = Field(serialization_alias="Name")
    password: str = Field(exclude=True)


@pytest.mark.parametrize(
    "value",
    [
        Aliased(),
        Serialized(),
        Whole(data=[1]),
        Special(),
        Open(id=1, more=2),
        Configured(),
        Outer(again=Outer(inner=Whole())),
        Account("ann", "hunter2"),
        RootModel[list[Aliased]]([Aliased()]),
        RootModel[bytes](b"text"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_model_is_written_as_pydantic_writes_it(value):
    expected = json.loads(pydantic.TypeAdapter(type(value)).dump_json(value, by_alias=True))
    assert shown(value) == shown(value, type(value)) == expected
    assert shown([value, value], list[type(value)]) == shown([value] * 2) == [expected] * 2


def test_a_urls_own_serializer_is_used():
    class Links(BaseModel):
        plain: pydantic.HttpUrl | None = pydantic.HttpUrl("https://example.com/a")
        marked: Annotated[Path, PlainSerializer(lambda path: path.name)] | None = Path("a/b")
        decorated: Path = Path("a/b")

        @pydantic.field_serializer("decorated")
        def only_the_name(self, path):
            return path.name

    assert shown(Links()) == {"plain": "https://example.com/a", "marked": "b", "decorated": "b"}


@pytest.mark.parametrize("kind", [dict, SimpleNamespace])
def test_the_declared_models_rules_apply_to_a_stand_in(kind):
    source = kind(card="1111222233334444", on="2024-05-06", token="secret", other=1)
    expected = {"card": "4444", "on": 2024, "token": "**********", "note": "plain"}
    assert shown(source, Serialized) == expected
    expected = {"firstName": "bo", "type": "user", "passwordLength": 3}
    assert shown(kind(first_name="bo", password="abc"), Aliased) == expected
    assert shown(kind(data=1, other=2), Whole) == {"data": 1, "version": 2}


@pytest.mark.parametrize("base", [Aliased, Serialized, Whole, Special])
def test_a_subclass_shows_the_declared_fields(base):
    stored = pydantic.create_model("Stored", __base__=base, salt=(str, "x"))
    assert shown(stored(), base) == shown(base())


def test_the_values_own_exclusions_hold_whatever_is_declared():
    class Contact(BaseModel):
        name: str
        email: str

    class Private(Contact):
        email: str = Field(exclude=True)

    @dataclass
    class Card:
        name: str
        email: str

    for declared in (Contact, Card):
        assert shown(Private(name="ann", email="a@example.com"), declared) == {"name": "ann"}


def test_an_excluded_field_is_not_sent_from_any_hiding_place():
    class Untracked(msgspec.Struct, gc=False):
        user: Any

    @dataclass
    class Mislabelled:
        user: str

    for cls in (Untracked, Mislabelled):
        value = cls(Account("ann", "hunter2"))
        assert shown(value) == shown(value, cls) == {"user": {"Name": "ann"}}


class Loose(BaseModel):
    data: Any


class Lazy(BaseModel):
    data: Iterable[int]


class Passed(BaseModel):
    data: Annotated[Any, pydantic.WrapSerializer(lambda value, write: write(value))]


@dataclass
class Session:
    user: str
    _token: str = "secret"


@pytest.mark.parametrize("cls", [Loose, Whole, Passed])
def test_the_rules_for_results_hold_inside_a_model(cls):
    assert shown(cls(data=[Session("ann")]))["data"] == [{"user": "ann"}]
    assert "same as text" in result_of(cls(data={2: "a", "2": "b"})).text
    cycle = []
    cycle.append(cycle)
    assert "cyclic" in result_of(cls(data=cycle)).text


@pytest.mark.parametrize("outer", [lambda data: data, Loose, Whole])
@pytest.mark.parametrize("cls", [Loose, Lazy, Whole, Passed])
def test_an_iterator_in_a_model_is_read_up_to_the_limit(cls, outer):
    assert '"data":[1,2]' in result_of(outer(data=cls(data=iter([1, 2])))).text
    options = SerializerOptions(max_result_chars=500)
    endless = outer(data=cls(data=itertools.count()))
    assert "limit of 500 characters" in result_of(endless, serializer_options=options).text


def test_a_mistyped_field_is_narrowed_or_refused():
    stored = {"first_name": "ann", "salt": "x"}
    assert "salt" not in shown(Outer.model_construct(aliased=stored))["aliased"]
    assert result_of(Special.model_construct(users=[stored])).status == "failed"
