"""Which defaults a schema shows, and when null can stand for one."""

import json
from dataclasses import dataclass, field
from typing import Annotated, Literal, NotRequired

import msgspec
import pydantic
import pytest
from typing_extensions import TypedDict

from aitools import AIFunction, Alias, SerializerOptions
from tests.support import NO_DEFAULT, schema_of, tool_of

SECRET = "hunter2"


@pytest.mark.parametrize(
    ("name", "annotation", "default"),
    [
        ("api_key", str, SECRET),
        ("db_pass", str, SECRET),
        ("stripe_key", str, "sk_live_" + SECRET),
        ("accessToken", str | None, SECRET),
        ("DB_PASSWORD", str, SECRET),
        ("password", Annotated[str, Alias("word")], SECRET),
        ("api_keys", list[str], [SECRET]),
        ("headers", dict[str, str], {"Authorization": SECRET}),
        ("url", str, f"postgres://ann:{SECRET}@localhost/shop"),
        ("word", pydantic.SecretStr, pydantic.SecretStr(SECRET)),
        ("secret", str, pydantic.Field(SECRET)),
    ],
)
def test_a_credential_is_not_shown_and_stays_the_default(name, annotation, default):
    tool, runs = tool_of({name: (annotation, default)})
    assert "default" not in json.dumps(tool.json_schema)
    tool.invoke({})
    assert runs == [{name: getattr(default, "default", default)}]


@dataclass(frozen=True)
class Login:
    user: str = "ann"
    password: str = SECRET


class LoginModel(pydantic.BaseModel):
    user: str = "ann"
    password: str = SECRET
    word: pydantic.SecretStr = SECRET


class RawLogin(LoginModel):
    fallback: Login = Login()

    @pydantic.model_validator(mode="before")
    @classmethod
    def tidy(cls, data):
        return data


@pytest.mark.parametrize("annotation", [Login, LoginModel, RawLogin])
def test_nor_at_any_depth_nor_in_a_result(annotation):
    def function(logins: list[annotation], first: annotation = annotation()) -> annotation: ...

    tool = AIFunction(function)
    assert '"default": "ann"' in json.dumps(tool.json_schema)
    assert SECRET not in json.dumps([tool.json_schema, tool.return_json_schema])


@pytest.mark.parametrize(
    ("name", "annotation", "default"),
    [
        ("max_tokens", int, 256),
        ("page_token", str, ""),
        ("token_type", str, "bearer"),
        ("sort_key", str, "name"),
        ("author", str, "ann"),
        ("api_key", str | None, None),
        ("auth", Literal["none", "basic"], "none"),
    ],
)
def test_what_only_sounds_like_one_is_shown(name, annotation, default):
    tool, _ = tool_of({name: (annotation, default)})
    assert tool.json_schema["properties"][name]["default"] == default


class Patch(pydantic.BaseModel):
    name: str | None = None


class Counted(pydantic.BaseModel):
    name: str | None
    count: int = 1


class PatchDict(TypedDict):
    name: NotRequired[str | None]


class PatchStruct(msgspec.Struct):
    name: str | msgspec.UnsetType | None = msgspec.UNSET


@dataclass
class Plain:
    name: str | None = None
    tags: list[str] = field(default_factory=list)


@pytest.mark.parametrize(
    ("annotation", "default", "is_same"),
    [
        (int, 3, True),
        (int | None, None, True),
        (int | None, pydantic.Field(None), True),
        (Plain, NO_DEFAULT, True),
        (Counted, NO_DEFAULT, True),
        (pydantic.HttpUrl | None, None, True),
        (str | None, "dry", False),
        (list[Patch], NO_DEFAULT, False),
        (PatchDict, NO_DEFAULT, False),
        (PatchStruct, NO_DEFAULT, False),
        (RawLogin, NO_DEFAULT, False),
    ],
)
def test_null_stands_for_absence_only_where_the_tool_cannot_tell(annotation, default, is_same):
    assert tool_of({"x": (annotation, default)})[0].null_means_default is is_same


def test_without_repair_null_must_fit_as_it_is():
    strict = SerializerOptions(strict=True)
    assert tool_of({"x": (int | None, None)}, serializer_options=strict)[0].null_means_default
    assert not tool_of({"x": (int, 3)}, serializer_options=strict)[0].null_means_default


@dataclass
class Private:
    name: str
    _token: str = ""


class PrivateStruct(msgspec.Struct):
    name: str
    _token: str = ""


@pytest.mark.parametrize("annotation", [Private, PrivateStruct])
def test_a_result_schema_lacks_the_fields_that_are_not_written(annotation):
    def function() -> annotation:
        return annotation("ann", SECRET)

    tool = AIFunction(function)
    assert list(tool.return_json_schema["properties"]) == list(tool.invoke({})) == ["name"]
    assert "_token" in schema_of(annotation)["properties"]
