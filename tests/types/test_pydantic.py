from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Annotated, Generic, Literal, TypeVar

import pydantic
import pytest
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field
from pydantic.alias_generators import to_camel
from pydantic.json_schema import SkipJsonSchema
from typing_extensions import TypedDict

from aitools import SerializerOptions
from tests.support import received, received_from, refused, schema_of

T = TypeVar("T")


@dataclass
class Hull:
    length: Annotated[int, AfterValidator(lambda n: n + 1)]


class Ship(BaseModel):
    """A ship.

    Attributes:
        ship_name: On the bow.
    """

    ship_name: str = Field(alias="name", min_length=1)
    hull: Hull | None = None
    crew: Annotated[int, AfterValidator(lambda n: n * 2)] = 1
    tender: "Ship | None" = None

    @pydantic.field_validator("ship_name")
    @classmethod
    def capital(cls, name):
        if name == "x":
            raise ValueError("that is no name")
        return name.title()


class Page(BaseModel, Generic[T]):
    items: list[T]


class Plain(BaseModel):
    a: int
    b: list[int] = []
    c: str = "c"


class Tags(BaseModel):
    tags: Annotated[list[str], BeforeValidator(lambda v: v.split(",") if isinstance(v, str) else v)]
    home: pydantic.HttpUrl | None = None
    wave: complex = 0j


class Legacy(BaseModel):
    new: int = 0
    inner: Plain | None = None

    @pydantic.model_validator(mode="before")
    @classmethod
    def rename(cls, data):
        return {"new": data["old"]} if "old" in data else data


class Open(BaseModel):
    model_config = ConfigDict(extra="allow", strict=True, str_to_upper=True)
    at: datetime
    code: str = ""


@pydantic.dataclasses.dataclass
class Berth:
    number: int = Field(gt=0)
    label: Annotated[str, AfterValidator(str.upper)] = "a"


def test_validators_run_exactly_once_and_unset_fields_stay_unset():
    ship = received(
        Ship, {"name": "tern", "hull": {"length": 1}, "tender": {"name": "a", "crew": "2"}}
    )
    assert (ship.ship_name, ship.hull.length, ship.tender.crew) == ("Tern", 2, 4)
    assert ship.model_fields_set == {"ship_name", "hull", "tender"}
    assert "x.name: that is no name" in str(refused(Ship, {"name": "x"}))


@pytest.mark.parametrize("sent", [{"a": 1}, {"a": 1, "c": "d"}, {"c": "c", "b": [1], "a": 1}])
def test_a_plain_model_is_just_what_pydantic_would_make(sent):
    made, expected = received(Plain, sent), Plain(**sent)
    assert made.__getstate__() == expected.__getstate__()
    assert list(vars(made)) == list(vars(expected))
    made.b.append(9)
    made.c = "changed"
    assert received(Plain, sent).__getstate__() == expected.__getstate__()


def test_a_model_is_as_strict_as_any_other_class():
    for sent in ({"a": True}, {"a": 1, "d": 1}):
        assert refused(Page[Plain], {"items": [sent]}).faults[0].path[:3] == ("x", "items", 0)
    assert received(Plain, {"a": 1, "c": None}).c == "c"


def test_its_schema_is_like_any_other():
    schema = schema_of(Page[Plain])
    assert schema["properties"]["items"]["items"]["properties"]["c"] == {
        "type": "string",
        "default": "c",
    }
    assert "title" not in str(schema_of(Tags)) + str(schema_of(Legacy))
    assert "$ref" not in str(schema_of(Legacy))


def test_before_validators_see_the_input_as_it_was_sent():
    tags = received(Tags, {"tags": "a,b", "home": "https://example.com"})
    assert (tags.tags, tags.home.host) == (["a", "b"], "example.com")
    assert refused(Tags, {"tags": [], "wave": "?"}).faults[0].path == ("x", "wave")
    assert received(Legacy, {"old": 3}).new == 3
    assert refused(Legacy, {"inner": {"a": 1, "z": 1}}).faults[0].path == ("x", "inner", "z")


def test_configuration_holds():
    made = received(Open, {"at": "2025-01-02T00:00:00", "code": "a", "more": 1})
    assert (made.code, made.model_extra) == ("A", {"more": 1})
    assert schema_of(Open)["additionalProperties"] is True


def test_strict_models_nest():
    class Inner(BaseModel, strict=True):
        n: int

    class Outer(BaseModel, strict=True):
        inner: list[Inner]

    assert received(list[Outer], [{"inner": [{"n": 1}]}]) == [Outer(inner=[Inner(n=1)])]


def test_other_pydantic_types():
    assert received(Berth, {"number": "1", "label": "b"}) == Berth(1, "B")
    assert received(pydantic.RootModel[list[int]], ["1"]).root == [1]
    assert received(pydantic.SecretStr, "s").get_secret_value() == "s"
    assert received(Annotated[str, pydantic.StringConstraints(to_lower=True)], "A") == "a"
    assert received(Annotated[Literal["a"], AfterValidator(str.upper)], "a") == "A"
    assert "URL" in str(refused(pydantic.HttpUrl, "nowhere"))


def test_a_live_model_passes_as_it_is():
    ship = Ship(name="a")
    assert received_from(list[Ship], {"x": [ship]})[0] is ship


class Doctor(BaseModel):
    name: str

    @pydantic.model_validator(mode="after")
    def title(self):
        self.name = "Dr. " + self.name
        return self


class Visit(BaseModel):
    who: Doctor | Plain
    others: pydantic.RootModel[list[Doctor]] | None = None
    at: datetime | None = None
    internal: SkipJsonSchema[bool] = False


@pytest.mark.parametrize("at", [None, "2025-01-02T00:00:00", "2025-01-02"])
def test_a_nested_model_is_validated_once_on_either_path(at):
    visit = received(Visit, {"who": {"name": "No"}, "others": [{"name": "Who"}], "at": at})
    assert (visit.who.name, visit.others.root[0].name) == ("Dr. No", "Dr. Who")
    assert "internal" not in schema_of(Visit)["properties"]


class Raw(BaseModel):
    n: int = 0
    at: datetime | None = None
    ratio: float = 0
    ids: dict[int, int | str] = {}
    free: Open | None = None

    @pydantic.model_validator(mode="before")
    @classmethod
    def nothing(cls, data):
        return data


@pytest.mark.parametrize(
    "sent", [{"n": True}, {"n": 2.0**60}, {"at": 1700000000}, {"ratio": "nan"}, {"nn": 1}]
)
def test_what_pydantic_reads_itself_is_not_coerced_either(sent):
    assert refused(Raw, sent).faults[0].path == ("x", *sent)


def test_what_pydantic_reads_itself_follows_the_options():
    made = received(Raw, {"n": "1", "at": "20270102", "ids": {"1": "2", "3": 4}})
    assert (made.n, made.at, made.ids) == (1, datetime(2027, 1, 2), {1: "2", 3: 4})
    assert refused(Raw, {"n": "1"}, serializer_options=SerializerOptions(strict=True))
    assert (
        received(Raw, {"nn": 1}, serializer_options=SerializerOptions(unknown_keys="ignore"))
        == Raw()
    )
    assert refused(pydantic.AwareDatetime, 1700000000)


def test_constraints_and_transforms_apply_in_pydantics_order():
    class Stripped(BaseModel, str_strip_whitespace=True):
        code: str = Field(max_length=1)

    word = Annotated[
        str, pydantic.StringConstraints(strip_whitespace=True, min_length=1, max_length=1)
    ]
    assert received(word, " a ") == received(Stripped, {"code": " a "}).code == "a"
    assert refused(word, " ")
    assert refused(Annotated[int, AfterValidator(lambda n: n * 100), Field(le=100)], 5)
    assert received(Annotated[Decimal | None, Field(decimal_places=2)], None, Decimal(5)) is None


def test_a_pydantic_pattern_keeps_pydantics_engine():
    assert refused(Annotated[str, Field(pattern=r"^(\w+\s?)+$")], "a" * 200 + "!")
    assert refused(Annotated[str, Field(pattern="^[a-z]+$")], "abc\n")
    assert received(Annotated[str, Field(pattern="^(?!b)")], "a") == "a"


def test_an_alias_is_also_reached_by_another_spelling():
    class Camel(BaseModel):
        ship_name: str = Field(alias="shipName")

    assert received(Camel, {"ship_name": "a"}).ship_name == "a"


def test_inside_a_model_the_chosen_member_stays_chosen():
    class Empty(BaseModel, frozen=True):
        a: int = 0

    class Positive(BaseModel):
        b: Annotated[
            int, AfterValidator(pydantic.TypeAdapter(pydantic.PositiveInt).validate_python)
        ]

    class Outer(BaseModel):
        one: Empty | Positive | None = None
        other: Empty | dict[str, int] | None = None
        many: set[Empty] = set()

    assert refused(Outer, {"one": {"b": -1}})
    made = received(Outer, {"other": {"a": 1}, "many": [{}]})
    assert (made.other, made.many) == (Empty(a=1), {Empty()})


def test_a_typed_dict_in_a_model_keeps_its_keys():
    class Name(TypedDict, total=False):
        first_name: str
        last: Annotated[str, Field(alias="surname")]

    class Person(BaseModel, alias_generator=to_camel):
        full_name: Name

    sent = {"fullName": {"first_name": "a", "surname": "b"}}
    assert received(Person, sent).full_name == {"first_name": "a", "last": "b"}
    assert received(list[Person], [sent])[0].full_name == {"first_name": "a", "last": "b"}


def test_a_callable_discriminator_decides():
    class Twin(Plain): ...

    union = Annotated[Plain, pydantic.Tag("plain")] | Annotated[Twin, pydantic.Tag("twin")]
    assert (
        type(received(Annotated[union, pydantic.Discriminator(lambda value: "twin")], {"a": 1}))
        is Twin
    )
