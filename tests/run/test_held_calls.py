"""What runs is what was shown: at once, and after the call has been stored."""

import itertools
import json
import uuid
from dataclasses import InitVar, dataclass, field
from datetime import date, timedelta
from pathlib import Path
from typing import Annotated, Any

import attrs
import msgspec
import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic.json_schema import SkipJsonSchema

from aitools import (
    AIFunction,
    AIFunctionArguments,
    ParameterBinding,
    SerializerOptions,
    ToolCall,
    ToolRegistry,
)
from tests.support import NO_DEFAULT, ROOT, tool_of

DAYS = (date(2030, 1, 1) + timedelta(days) for days in itertools.count())


def yes(call):
    return True


def stored(call):
    return ToolCall.from_json(call.to_json())


@dataclass
class Converting:
    amount: int = field(compare=False)

    def __post_init__(self):
        self.amount *= 100


@attrs.define(eq=False)
class NeverEqual:
    amount: int = attrs.field(converter=lambda amount: amount + 1)


@dataclass
class Scaled:
    amount: int
    factor: InitVar[int] = 1

    def __post_init__(self, factor):
        self.amount *= factor
        self.factor = factor


class Serialized(pydantic.BaseModel):
    amount: int
    on: date = pydantic.Field(default_factory=DAYS.__next__)

    @pydantic.field_serializer("amount")
    def in_thousands(self, amount):
        return amount // 1000

    @pydantic.field_validator("amount")
    @classmethod
    def doubled(cls, amount):
        return amount * 2


class Dated(msgspec.Struct, omit_defaults=True):
    amount: int
    on: date = msgspec.field(default_factory=DAYS.__next__)

    def __eq__(self, other):
        return True


@dataclass
class Private:
    _amount: int
    on: date = field(default_factory=DAYS.__next__)


AMOUNTS = st.integers(0, 5000)
KINDS = st.recursive(
    st.sampled_from(
        [
            (int, AMOUNTS | AMOUNTS.map(str)),
            (Converting, st.fixed_dictionaries({"amount": AMOUNTS})),
            (NeverEqual, st.fixed_dictionaries({"Amount": AMOUNTS})),
            (Scaled, st.fixed_dictionaries({"amount": AMOUNTS, "factor": st.integers(2, 9)})),
            (Serialized, st.fixed_dictionaries({"amount": AMOUNTS})),
            (Dated, st.fixed_dictionaries({"amount": AMOUNTS}).map(json.dumps)),
            (Private, st.fixed_dictionaries({"_amount": AMOUNTS})),
        ]
    ),
    lambda inner: (
        inner.map(lambda k: (list[k[0]], st.lists(k[1], max_size=3)))
        | inner.map(lambda k: (dict[str, k[0]], st.dictionaries(st.sampled_from("ab"), k[1])))
        | inner.map(lambda k: (k[0] | None, st.none() | k[1]))
    ),
    max_leaves=4,
)


def attributes(value):
    """What a tool really got, read without the help of aitools or of the classes."""
    if isinstance(value, list):
        return [attributes(item) for item in value]
    if isinstance(value, dict):
        return {key: attributes(item) for key, item in value.items()}
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, date):
        return value.isoformat()
    names = [name for name in ("amount", "_amount", "factor", "on") if hasattr(value, name)]
    return {name: attributes(getattr(value, name)) for name in names}


def in_sandbox(call):
    arguments = dict(AIFunctionArguments(call.arguments))
    yield ToolCall(call.id, call.name, arguments | {"path": "/srv/" + arguments["path"]})


@given(KINDS, st.data(), st.booleans(), st.booleans())
def test_what_runs_is_what_was_shown(kind, data, as_text, has_middleware):
    annotation, values = kind
    tool, runs = tool_of({"x": (annotation, NO_DEFAULT), "path": (str, NO_DEFAULT)})
    middleware = [in_sandbox] if has_middleware else []
    registry = ToolRegistry([tool], requires_approval=True, middleware=middleware)
    arguments = {"x": data.draw(values), "path": "a"}
    call = ToolCall("1", "function", json.dumps(arguments) if as_text else arguments)
    shown = []

    def approve(call):
        shown.append(call.arguments)
        return True

    [at_once] = registry.dispatch([call], approve=approve)
    [held] = registry.dispatch([call])
    [resumed] = registry.dispatch([stored(held.held_call)], approve=approve)
    assert (at_once.status, resumed.status) == ("ok", "ok"), resumed.text
    assert [attributes(run) for run in runs] == shown
    assert shown[1] == held.held_call.arguments
    assert shown[1]["path"] == ("/srv/a" if has_middleware else "a")


def hold(annotation, value, default=NO_DEFAULT, **options):
    tool, runs = tool_of({"x": (annotation, default)}, requires_approval=True, **options)
    registry = ToolRegistry([tool])
    held = registry.call("function", {} if value is ... else {"x": value}).held_call
    return stored(held), lambda call: registry.dispatch([call], approve=yes)[0].status, runs


@pytest.mark.parametrize(
    "edit",
    [
        [{"amount": 200}, {"amount": 100}],
        [{"amount": 100}],
        [{"amount": 100}, {"amount": 200, "more": 1}],
        [{"amount": 100}, {}],
        [{"amount": 100}, {"amount": "200"}],
    ],
)
def test_an_edited_call_does_not_run(edit):
    held, resume, runs = hold(list[Converting], [{"amount": 1}, {"amount": 2}])
    assert resume(msgspec.structs.replace(held, arguments={"x": edit})) == "invalid_arguments"
    assert not runs


def test_true_is_not_one_and_only_sets_have_no_order():
    @dataclass
    class Job:
        force: bool
        tags: set[str]

    held, resume, _ = hold(Job, {"force": True, "tags": ["b", "a"]})
    assert held.arguments == {"x": {"force": True, "tags": ["a", "b"]}}
    edits = [{"force": True, "tags": ["b", "a"]}, {"force": 1, "tags": ["a", "b"]}]
    statuses = [resume(msgspec.structs.replace(held, arguments={"x": x})) for x in edits]
    assert statuses == ["ok", "invalid_arguments"]


def test_a_conversion_that_has_changed_since_does_not_run():
    rate = [2]

    def converted(amount):
        return amount * rate[0]

    held, resume, runs = hold(Annotated[int, pydantic.AfterValidator(converted)], 5)
    rate[0] = 3
    assert (held.arguments, resume(held), runs) == ({"x": 10}, "invalid_arguments", [])


def test_a_parameters_own_moving_default_is_kept():
    held, resume, runs = hold(uuid.UUID, ..., pydantic.Field(default_factory=uuid.uuid4))
    assert (resume(held), str(runs[0]["x"])) == ("ok", held.arguments["x"])


def test_an_input_is_shown_though_its_set_cannot_be_paired_with_it():
    @dataclass(frozen=True)
    class Grant:
        user: str
        as_admin: InitVar[bool]

        def __post_init__(self, as_admin): ...

    sent = [{"user": "ann", "as_admin": True}]
    held, resume, _ = hold(frozenset[Grant], sent)
    assert held.arguments == {"x": {"items": [{"user": "ann"}], "made_from": sent}}
    assert resume(held) == "ok"


def test_a_class_that_only_hooks_know_is_shown_as_it_was_sent():
    class Money:
        def __init__(self, cents):
            self.cents = cents

    hooks = SerializerOptions(dec_hook=lambda cls, cents: cls(cents), enc_hook=lambda money: 0)
    held, resume, runs = hold(Money, 999, serializer_options=hooks)
    assert (held.arguments, resume(held), runs[0]["x"].cents) == ({"x": 999}, "ok", 999)


def test_what_a_bind_hook_makes_is_shown_judged_and_made_once():
    made = []

    async def in_cents(parameter, given):
        made.append(given["x"] * 100)
        return made[-1]

    tool, runs = tool_of(
        {"x": (Annotated[int, ParameterBinding(in_cents)], NO_DEFAULT)},
        requires_approval=lambda given: given["x"] > 400,
    )
    registry = ToolRegistry([tool])
    held = stored(registry.call("function", {"x": 5}).held_call)
    assert held.arguments == {"x": 500}
    registry.dispatch([held], approve=yes)
    assert (made, runs) == ([500, 500], [{"x": 500}])


def test_items_that_cannot_be_paired_with_what_was_sent_are_still_shown_converted():
    in_cents = Annotated[int, pydantic.AfterValidator(lambda dollars: dollars * 100)]
    held, resume, _ = hold(set[in_cents | pydantic.SecretStr | None], [5, None, "pin"])
    assert (held.arguments, resume(held)) == ({"x": ["**********", 500, None]}, "ok")


def test_a_key_that_is_ignored_is_not_shown():
    options = SerializerOptions(unknown_keys="ignore")
    sent = {"amount": 5, "factor": 2, "dry_run": True}
    held, resume, _ = hold(Scaled, sent, serializer_options=options)
    assert (held.arguments, resume(held)) == ({"x": {"amount": 10, "factor": 2}}, "ok")


def test_a_validator_that_changes_its_input_in_place_does_not_spoil_the_resume():
    def doubled(data):
        data["n"] *= 2
        return data

    held, resume, runs = hold(Annotated[Any, pydantic.AfterValidator(doubled)], {"n": 1})
    assert (resume(held), runs) == ("ok", [{"x": {"n": 2}}])


def test_moving_defaults_resume_inside_a_set_and_outside_the_constructor():
    @dataclass(frozen=True)
    class Ticket:
        key: uuid.UUID = field(default_factory=uuid.uuid4)
        made: date = field(init=False, default_factory=DAYS.__next__)

    held, resume, runs = hold(frozenset[Ticket], [{}])
    assert resume(held) == "ok"
    assert held.arguments == {"x": [{"key": str(ticket.key)} for ticket in runs[0]["x"]]}


def test_a_mask_is_never_sent_in_a_secrets_place():
    class Key(pydantic.BaseModel, frozen=True):
        secret: pydantic.SecretStr
        id: uuid.UUID = pydantic.Field(default_factory=uuid.uuid4)

    held, resume, runs = hold(frozenset[Key], [{"secret": "1234"}])
    assert (resume(held), runs) == ("invalid_arguments", [])


def test_a_default_credential_is_not_shown_and_still_arrives():
    def send(text: str, api_key: str = "sk-123"):
        return api_key

    registry = ToolRegistry([send], requires_approval=True)
    held = registry.call("send", {"text": "hi"}).held_call
    assert "sk-123" not in held.to_json()
    assert registry.dispatch([stored(held)], approve=yes)[0].value == "sk-123"


class Login(pydantic.BaseModel):
    password: pydantic.SecretStr
    note: str | None = None


def test_a_live_object_is_stored_and_resumes_whole():
    held, resume, runs = hold(Login, Login(password="1234"))
    assert held.arguments == {"x": {"password": "**********"}}
    assert resume(held) == "ok"
    login = runs[0]["x"]
    assert (login.password.get_secret_value(), login.model_fields_set) == ("1234", {"password"})


@pytest.mark.parametrize(("annotation", "value"), [(Any, object()), (Converting, Converting(5))])
def test_a_live_object_that_cannot_be_made_again_is_stored_but_does_not_run(annotation, value):
    held, resume, runs = hold(annotation, value)
    assert (resume(held), runs) == ("invalid_arguments", [])


class Invoice(pydantic.BaseModel):
    net: int = pydantic.Field(serialization_alias="netAmount")
    tags: set[str]
    internal: bool = pydantic.Field(False, exclude=True)

    @pydantic.computed_field
    def gross(self) -> int:
        return self.net * 2


def bill(invoice: Invoice, copy_to: Path, api_key: str = "sk-123", limit: float = float("inf")):
    return [invoice.gross, sorted(invoice.tags), copy_to.name]


def stamp(dated: Serialized, login: Login):
    return [dated.on, login.password.get_secret_value()]


def test_calls_that_the_first_release_held_still_resume():
    lines = (ROOT / "tests/fixtures/held_calls.jsonl").read_text().splitlines()
    calls = [ToolCall.from_json(line) for line in lines]
    assert [call.to_json() for call in calls] == lines
    results = ToolRegistry([bill, stamp], requires_approval=True).dispatch(calls, approve=yes)
    assert [result.value for result in results] == [
        [10, ["a", "b", "c"], "out"],
        [calls[1].arguments["dated"]["on"], "1234"],
    ]


def test_calls_that_the_first_release_showed_through_hooks_still_resume():
    class Cents:
        def __init__(self, count):
            self.count = count

    def pay(amount: Cents):
        return amount.count

    titled = ParameterBinding(bind=lambda parameter, arguments: arguments["name"].title())

    def tip(name: Annotated[str, titled], amount: Cents):
        return [name, amount.count]

    def resume(rate):
        hooks = SerializerOptions(
            enc_hook=lambda cents: f"{cents.count} cents",
            dec_hook=lambda cls, euros: cls(euros * rate),
        )
        registry = ToolRegistry([pay, tip], requires_approval=True, serializer_options=hooks)
        lines = (ROOT / "tests/fixtures/held_calls_with_hooks.jsonl").read_text().splitlines()
        return registry.dispatch([ToolCall.from_json(line) for line in lines], approve=yes)

    assert [result.value for result in resume(100)] == [500, ["Ann", 500]]
    assert [result.status for result in resume(200)] == ["invalid_arguments"] * 2


def test_a_call_that_the_first_release_showed_through_a_serializer_still_resumes():
    def resume(days_later):
        class Slot(pydantic.BaseModel):
            when: Annotated[date, pydantic.AfterValidator(lambda day: day + timedelta(days_later))]

            @pydantic.field_serializer("when")
            def day_first(self, day):
                return day.strftime("%d/%m/%Y")

        def book(slot: Slot):
            return slot.when

        stored = (ROOT / "tests/fixtures/held_call_with_serializer.jsonl").read_text()
        registry = ToolRegistry([book], requires_approval=True)
        return registry.dispatch([ToolCall.from_json(stored)], approve=yes)[0]

    assert resume(days_later=0).value == "2026-01-02"
    assert resume(days_later=1).status == "invalid_arguments"


def test_a_denial_can_give_its_reason():
    registry = ToolRegistry([AIFunction(lambda: 1, name="f", requires_approval=True)])
    result = registry.call("f", approve=lambda call: "Refunds over 50 need a manager.")
    assert result.status == "denied" and "need a manager" in result.text


def test_leaving_a_field_out_is_not_shown_as_erasing_it():
    sent = [{"password": "1"}, {"password": "1", "note": None}]
    assert ["note" in hold(Login, each)[0].arguments["x"] for each in sent] == [False, True]


def test_a_hidden_field_with_a_moving_default_resumes():
    class Order(pydantic.BaseModel):
        key: SkipJsonSchema[uuid.UUID] = pydantic.Field(default_factory=uuid.uuid4)

    held, resume, _ = hold(Order, {})
    assert (held.arguments, resume(held)) == ({"x": {}}, "ok")
