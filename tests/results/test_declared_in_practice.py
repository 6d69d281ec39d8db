"""Declared results whose values are near what the annotation says, as real code returns them."""

from types import SimpleNamespace
from typing import Generic, Literal, TypeVar

import msgspec
import pydantic
import pytest
from pydantic import BaseModel, Field, RootModel

from tests.results.helpers import result_of, shown

T = TypeVar("T")


class UserOut(BaseModel):
    id: int


class UserIn(UserOut):
    password_hash: str


class Page(BaseModel, Generic[T]):
    items: list[T]


class Sorted(BaseModel):
    users: list[UserOut]

    @pydantic.field_serializer("users")
    def in_order(self, users) -> list[UserOut]:
        return sorted(users, key=lambda user: user.id)


class Card(BaseModel):
    number: str


class MaskedCard(Card):
    @pydantic.field_serializer("number")
    def masked(self, number):
        return "****" + number[-2:]


class Job(BaseModel):
    status: str = "ok"
    rows: list[int] = []


class Public(BaseModel):
    view: Literal["public"]
    name: str


class Admin(BaseModel):
    view: Literal["admin"]
    name: str
    salary: int


class ByPublicId(BaseModel):
    id: str = Field(validation_alias="public_id")


USER = UserIn(id=1, password_hash="9f86d0")
ERROR = {"status": "error", "message": "quota"}


@pytest.mark.parametrize(
    ("declared", "value", "expected"),
    [
        (list[Card], [MaskedCard(number="411111")], [{"number": "****11"}]),
        (Page, Page[UserOut](items=[USER]), {"items": [{"id": 1}]}),
        (Sorted, Sorted(users=[USER]), {"users": [{"id": 1}]}),
        (RootModel[list[UserOut]], [USER], [{"id": 1}]),
        (TypeVar("Bound", bound=UserOut), USER, {"id": 1}),
        (UserOut, [USER], [{"id": 1}]),
        (UserOut | Card, [USER], [{"id": 1}]),
        (list[UserOut], USER, {"id": 1}),
        (list[UserOut], [{"User": USER}], [{"User": {"id": 1}}]),
        (list[UserOut], {"error": "gone", "id": 1}, {"error": "gone", "id": 1}),
        (Job | dict, ERROR, ERROR),
        (Job | dict, {"status": "ok", "rows": [], "secret": 1}, {"status": "ok", "rows": []}),
        (
            Public | Admin,
            {"view": "public", "name": "A", "salary": 9},
            {"view": "public", "name": "A"},
        ),
        (Public, {"view": "admin", "name": "A", "salary": 9}, {"view": "admin", "name": "A"}),
        (msgspec.Struct, msgspec.defstruct("Row", ["n"])(1), {"n": 1}),
        (ByPublicId, SimpleNamespace(id=17, public_id="u_1"), {"id": "u_1"}),
    ],
    ids=range(16),
)
def test_nothing_undeclared_is_sent_and_nothing_declared_is_lost(declared, value, expected):
    assert result_of(value, declared).value == expected


class Receipt(BaseModel):
    id: int
    status: str = "paid"


@pytest.mark.parametrize(
    ("annotation", "value", "expected"),
    [
        (Receipt | dict, {"id": 3, "error": "declined"}, {"id": 3, "error": "declined"}),
        (Receipt | dict, {"id": 3}, {"id": 3, "status": "paid"}),
        (Receipt | dict, {"id": 3, "status": "due", "pin": 1}, {"id": 3, "status": "due"}),
        (Receipt | None, {"id": 3, "pin": 1}, {"id": 3, "status": "paid"}),
    ],
)
def test_a_dict_that_may_be_an_error_gets_no_default_where_the_union_has_dict(
    annotation, value, expected
):
    assert result_of(value, annotation).value == expected


ANN = UserIn(id=1, password_hash="secret")


@pytest.mark.parametrize("annotation", [UserOut, list[UserOut], list[UserOut] | None])
@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ({"items": [ANN], "total": 1}, {"items": [{"id": 1}], "total": 1}),
        ({"data": {"users": (ANN,)}}, {"data": {"users": [{"id": 1}]}}),
        ([{"User": ANN, "count": 2}], [{"User": {"id": 1}, "count": 2}]),
        (
            {"user": SimpleNamespace(id=1, password_hash="secret"), "card": Card(number="4")},
            {"user": {"id": 1}, "card": {"number": "4"}},
        ),
        (Page[UserIn](items=[ANN]), {"items": [{"id": 1}]}),
        ({"rows": [ANN.model_dump()], "n": 1}, {"rows": [{"id": 1}], "n": 1}),
        ({"error": {"why": "gone"}, "n": 0}, {"error": {"why": "gone"}, "n": 0}),
    ],
)
def test_fields_stay_hidden_inside_a_value_of_another_shape(annotation, value, expected):
    assert shown(value, annotation) == expected


def test_a_dict_inside_a_value_of_another_shape_gains_no_default():
    value = {"error": {"id": 3}, "retry": False}
    assert shown(value, list[Receipt]) == value
