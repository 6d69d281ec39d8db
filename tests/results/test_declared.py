"""A result shows what its annotation declares."""

from __future__ import annotations

import collections
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace
from typing import (
    Annotated,
    Any,
    Generic,
    NamedTuple,
    NewType,
    NotRequired,
    Protocol,
    Self,
    TypeVar,
    Union,
)

import attrs
import msgspec
import pydantic
import pytest
from typing_extensions import TypeAliasType, TypedDict

from aitools import AIFunction, WithArtifact
from tests.results.helpers import result_of, shown

T = TypeVar("T")
ANN = {"id": 1, "name": "ann"}
FULL = ANN | {"password": "hunter2"}


@dataclass
class User:
    id: int
    name: str


@dataclass
class StoredUser(User):
    password: str


@attrs.define
class AttrsUser:
    id: int
    name: str


class StructUser(msgspec.Struct):
    id: int
    name: str


class ModelUser(pydantic.BaseModel):
    id: int
    name: str


class StoredModelUser(ModelUser):
    password: str


@pydantic.dataclasses.dataclass
class CheckedUser:
    id: int
    name: str


class Row:
    def __init__(self):
        vars(self).update(FULL)


STORED = StoredUser(**FULL)
SOURCES = [
    STORED,
    StoredModelUser(**FULL),
    Row(),
    FULL,
    collections.OrderedDict(FULL),
    SimpleNamespace(**FULL),
    collections.namedtuple("Record", FULL)(**FULL),
    msgspec.Raw(msgspec.json.encode(FULL)),
]


@pytest.mark.parametrize("source", SOURCES, ids=lambda source: type(source).__name__)
@pytest.mark.parametrize("cls", [User, AttrsUser, StructUser, ModelUser, CheckedUser])
def test_only_the_declared_fields_are_written(cls, source):
    assert shown(source, cls) == ANN
    assert shown([source, None, source], list[cls | None]) == [ANN, None, ANN]


@dataclass
class Page(Generic[T]):
    items: list[T]


@dataclass
class UserPage(Page[User]):
    pass


class ModelPage(pydantic.BaseModel, Generic[T]):
    items: list[T]


class Reply(TypedDict, Generic[T]):
    user: T
    note: NotRequired[str]


class UserReply(Reply[User]):
    pass


class Pair(NamedTuple):
    count: int
    user: User


class Users(list[User]):
    pass


@dataclass
class Tree:
    owner: User
    children: list[Tree] = field(default_factory=list)


@dataclass
class Link:
    next: Self | None


Many = TypeAliasType("Many", list[T], type_params=(T,))
Nested = TypeAliasType("Nested", Union[User, list["Nested"]])


@pytest.mark.parametrize(
    ("declared", "value", "expected"),
    [
        (Annotated[User, "about"], STORED, ANN),
        (NewType("Owner", User), STORED, ANN),
        (Sequence[User], collections.deque([STORED]), [ANN]),
        (Iterable[User], {1: STORED}.values(), [ANN]),
        (tuple[User, ...], (STORED,), [ANN]),
        (tuple[int, User, Any], (1, STORED, STORED), [1, ANN, FULL]),
        (Mapping[int, list[User]], {1: [STORED]}, {"1": [ANN]}),
        (Page[User], Page([STORED]), {"items": [ANN]}),
        (Page, Page([STORED]), {"items": [FULL]}),
        (UserPage, UserPage([STORED]), {"items": [ANN]}),
        (Page[Page[User]], {"items": [Page([FULL])]}, {"items": [{"items": [ANN]}]}),
        (ModelPage[User], ModelPage(items=[STORED]), {"items": [ANN]}),
        (Reply[User], {"user": STORED, "other": STORED}, {"user": ANN, "other": FULL}),
        (UserReply, {"user": STORED}, {"user": ANN}),
        (Pair, Pair(1, STORED), [1, ANN]),
        (Pair, (1, STORED), [1, ANN]),
        (Link, Link({"next": None, "password": "x"}), {"next": {"next": None}}),
        (Users, Users([STORED]), [ANN]),
        (Many[User], [STORED], [ANN]),
        (Nested, [[[[STORED]]], STORED], [[[[ANN]]], ANN]),
        (
            Tree,
            Tree(STORED, [Tree(STORED)]),
            {"owner": ANN, "children": [{"owner": ANN, "children": []}]},
        ),
        (WithArtifact[User], STORED, ANN),
    ],
)
def test_at_any_depth(declared, value, expected):
    assert result_of(value, declared).value == expected


@pytest.mark.parametrize("declared", [Any, object, dict, dict[str, Any], Reply, int, list[str]])
def test_an_annotation_without_the_fields_sends_everything(declared):
    assert shown(STORED, declared) == shown(FULL, declared) == FULL


@pytest.mark.parametrize("value", [{"error": "no such user"}, "ann", None, 5, [1], Path("ann")])
def test_a_value_of_another_shape_is_still_sent(value):
    assert shown(value, User) == shown(value)


def test_a_value_with_some_of_the_fields_shows_no_others():
    assert shown({"id": 1, "password": "hunter2"}, User) == {"id": 1}
    assert shown({"owner": FULL}, Tree) == {"owner": ANN, "children": []}


@dataclass
class Admin(User):
    level: int


@dataclass
class StoredAdmin(Admin):
    password: str


@dataclass
class Failure:
    error: str


def test_a_union_takes_the_most_specific_member_that_fits():
    admin = ANN | {"level": 9}
    for declared in (User | Admin | Failure, Failure | Admin | User):
        assert shown(StoredAdmin(**admin, password="x"), declared) == admin
        assert shown(admin | FULL, declared) == admin
        assert shown(STORED, declared) == shown(Row(), declared) == ANN
        assert shown({"error": "no", "trace": "..."}, declared) == {"error": "no"}
    assert shown(FULL, dict | User) == ANN
    assert shown({"id": 1, "error": "no"}, User | dict) == {"id": 1, "error": "no"}
    assert shown([STORED], list[str] | list[Failure] | list[User]) == [ANN]
    assert shown({"a": STORED}, dict[str, int] | dict | dict[str, User]) == {"a": ANN}


async def test_iterators_and_postponed_local_names():
    @dataclass
    class Brief:
        name: str

    @dataclass
    class Wrapped:
        user: Brief

    def rows() -> Iterator[Wrapped]:
        yield Wrapped(STORED)

    async def stream() -> AsyncIterator[Brief]:
        yield STORED

    async def later() -> list[Brief]:
        return [STORED]

    assert AIFunction(rows).invoke() == [{"user": {"name": "ann"}}]
    assert await AIFunction(stream).ainvoke() == [{"name": "ann"}]
    assert await AIFunction(later).ainvoke() == [{"name": "ann"}]


def test_a_generator_in_another_process():
    from tests.results.remote import prices

    with ProcessPoolExecutor(1) as pool:
        assert AIFunction(prices, executor=pool).invoke() == [{"cents": 2.5}]


@dataclass
class Session:
    user: str
    _token: str = "secret"


class StructSession(msgspec.Struct):
    user: str
    _token: str = "secret"


@attrs.define
class AttrsSession:
    user: str
    _token: str = "secret"


@pytest.mark.parametrize("cls", [Session, StructSession, AttrsSession])
def test_underscore_fields_are_left_out(cls):
    assert shown(cls("ann"), cls) == shown(cls("ann")) == {"user": "ann"}
    assert shown({"_id": [cls("ann")]}) == {"_id": [{"user": "ann"}]}


@pytest.mark.parametrize("cls", [Session, StructSession, AttrsSession])
def test_an_argument_keeps_its_underscore_fields(cls):
    def echo(session):
        return list(session.values())

    echo.__annotations__["session"] = dict[str, str]
    assert AIFunction(echo).invoke({"session": cls("ann")}) == ["ann", "secret"]


class HasName(Protocol):
    name: str


class Profile(HasName, Protocol):
    @property
    def friends(self) -> list[HasName]: ...

    def greet(self) -> str: ...


def test_a_protocol_declares_its_attributes_and_properties():
    class Greets(Protocol):
        def greet(self) -> str: ...

    @dataclass
    class Member:
        name: str
        password: str
        friends: list

        def greet(self):
            return "Hello."

    bob = Member("bob", "hunter2", [])
    assert shown(Member("ann", "hunter2", [bob]), Profile) == {
        "name": "ann",
        "friends": [{"name": "bob"}],
    }
    assert shown(bob, Greets) == shown(bob)  # methods alone declare no fields
