"""Deciding from a tool's definition whether the same arguments give it the same values."""

import enum
import ipaddress
import uuid
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Annotated, NamedTuple

import attrs
import msgspec
import pydantic
import pytest
from typing_extensions import NotRequired, TypedDict

from aitools import AIFunction, ParameterBinding, SerializerOptions
from aitools._tools.resuming import why_rerun_may_differ


def doubt(annotation, sent, **options):
    def tool(value: annotation): ...

    return why_rerun_may_differ(AIFunction(tool, **options), {"value": sent}, showed_values=True)


@dataclass
class Plain:
    n: int
    tags: list[str] = field(default_factory=list)


@attrs.define
class PlainAttrs:
    n: int


class PlainStruct(msgspec.Struct):
    n: int
    tags: list[str] = []


class PlainTuple(NamedTuple):
    n: int


class PlainModel(pydantic.BaseModel):
    n: int = pydantic.Field(gt=0)
    path: Path = Path("a")
    inner: Plain | None = None


@pydantic.dataclasses.dataclass
class PlainChecked:
    n: int


class Mode(enum.Flag):
    READ = 1


@pytest.mark.parametrize(
    ("annotation", "sent"),
    [
        *((cls, {"n": 1}) for cls in (Plain, PlainAttrs, PlainStruct, PlainModel, PlainChecked)),
        (PlainTuple, [1]),
        (Mode, 1),
        (ipaddress.IPv4Address, "192.0.2.1"),
        (pydantic.HttpUrl, "https://example.com"),
        (pydantic.SecretStr, "a"),
    ],
)
def test_a_type_without_code_of_the_users_gives_the_same_value(annotation, sent):
    assert doubt(annotation, sent) is None


@dataclass
class PostInit:
    n: int

    def __post_init__(self): ...


@dataclass
class OwnInit:
    n: int

    def __init__(self, n: int):
        self.n = n


@attrs.define
class Converts:
    n: int = attrs.field(converter=abs)


class Before(pydantic.BaseModel):
    n: int

    @pydantic.model_validator(mode="before")
    @classmethod
    def look(cls, given):
        return given


class ModelPostInit(pydantic.BaseModel):
    n: int

    def model_post_init(self, context): ...


class Code(str):
    def __new__(cls, text):
        return super().__new__(cls, text.upper())


@pytest.mark.parametrize(
    ("annotation", "sent"),
    [
        *((cls, {"n": 1}) for cls in (PostInit, OwnInit, Converts, Before, ModelPostInit)),
        (list[PostInit], []),
        (Code, "a"),
        (Annotated[int, pydantic.BeforeValidator(abs)], 1),
        (Annotated[int, ParameterBinding(bind=lambda parameter, arguments: 1)], 1),
    ],
)
def test_any_code_of_the_users_may_give_another(annotation, sent):
    assert "validators" in doubt(annotation, sent)


def test_so_may_a_dec_hook():
    class Money: ...

    options = SerializerOptions(dec_hook=lambda cls, value: Money())
    assert "validators" in doubt(Money, 1, serializer_options=options)


@dataclass
class Keyed:
    key: uuid.UUID = field(default_factory=uuid.uuid4)


@attrs.define
class KeyedAttrs:
    key: uuid.UUID = attrs.field(factory=uuid.uuid4)


class KeyedStruct(msgspec.Struct):
    key: uuid.UUID = msgspec.field(default_factory=uuid.uuid4)


class KeyedModel(pydantic.BaseModel):
    key: uuid.UUID = pydantic.Field(default_factory=uuid.uuid4)


class KeyedDict(TypedDict):
    key: Annotated[uuid.UUID, pydantic.Field(default_factory=uuid.uuid4)]
    note: NotRequired[str]


@pytest.mark.parametrize("cls", [Keyed, KeyedAttrs, KeyedStruct, KeyedModel])
def test_a_factory_counts_only_where_its_field_was_not_sent(cls):
    for sent in ({}, {"key": None}):
        assert "for: value" in doubt(dict[str, list[cls]], {"a": [sent]})
    assert doubt(dict[str, list[cls]], {"a": [{"Key": str(uuid.uuid4())}]}) is None


def test_a_factory_in_a_typed_dict_counts():
    assert "for: value" in doubt(KeyedDict, {})


def watches(call):
    result = yield
    if result.is_error:
        yield


def sometimes_rewrites(call):
    yield call if call.id else None


def delegates(call):
    yield from sometimes_rewrites(call)


def returns_a_generator(call):
    return sometimes_rewrites(call)


def test_only_middleware_with_bare_yields_is_known_to_change_nothing():
    assert doubt(int, 1, middleware=[watches]) is None
    for middleware in (sometimes_rewrites, delegates, returns_a_generator, partial(watches)):
        assert "middleware" in doubt(int, 1, middleware=[middleware])
