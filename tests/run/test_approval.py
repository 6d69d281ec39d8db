import asyncio
import functools
import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated

import msgspec
import pydantic
import pytest

from aitools import (
    AIFunction,
    AIFunctionArguments,
    ApprovalDenied,
    ApprovalRequired,
    CancellationToken,
    FromFactory,
    ToolCall,
    ToolRegistry,
    ai_function,
)
from tests.support import ROOT, output_of

tools = ToolRegistry(requires_approval=True)


@dataclass
class Cents:
    amount: int

    def __post_init__(self):
        self.amount *= 100


@ai_function(registry=tools)
def refund(amount: Decimal, currency: str = "EUR") -> str:
    return f"{amount} {currency}"


@ai_function(registry=tools)
def charge(price: Cents, pin: pydantic.SecretStr | None = None) -> list:
    return [price.amount, pin and pin.get_secret_value()]


def yes(call):
    return True


def test_no_entry_point_skips_approval():
    call = ToolCall("1", "refund", {"amount": 1})
    derived = [
        tools.filter(bool),
        tools | ToolRegistry(),
        ToolRegistry([AIFunction(refund, timeout=9)]),
    ]
    derived.append(ToolRegistry([functools.partial(refund, currency="NOK")]))
    results = [registry.call("refund", call.arguments) for registry in (tools, *derived)]
    results += [*tools.dispatch([call]), *asyncio.run(tools.adispatch([call]))]
    results += [asyncio.run(tools.prefixed("x").acall("xrefund", call.arguments))]
    assert {result.status for result in results} == {"needs_approval"}
    for invoke in (refund.invoke, lambda arguments: asyncio.run(refund.ainvoke(arguments))):
        with pytest.raises(ApprovalRequired):
            invoke(call.arguments)
    assert refund(5) == "5 EUR"


@pytest.mark.parametrize("answer", [False, None, 1, "no"])
def test_only_true_approves_and_nothing_is_opened_otherwise(answer):
    def function(db: Annotated[None, FromFactory(pytest.fail)]): ...

    async def approve(call):
        return answer

    tool = AIFunction(function, requires_approval=True)
    assert ToolRegistry([tool]).call("function", approve=approve).status == "denied"
    with pytest.raises(ApprovalDenied):
        tool.invoke(approve=lambda call: answer)


def test_the_approver_sees_valid_repaired_arguments_with_their_defaults():
    seen = []
    batch = [ToolCall("1", "refund", '{"Amount": 1.10}'), ToolCall("2", "refund", {"amount": "x"})]
    results = tools.dispatch(batch, approve=lambda call: seen.append(call) or True)
    assert seen == [ToolCall("1", "refund", {"amount": "1.10", "currency": "EUR"})]
    assert [result.value for result in results] == ["1.10 EUR", None]


def test_a_predicate_gets_the_converted_arguments():
    tool = AIFunction(refund, requires_approval=lambda arguments: arguments["amount"] > Decimal(50))
    registry = ToolRegistry([tool])
    assert [registry.call("refund", {"amount": n}).status for n in ("50", "51")] == [
        "ok",
        "needs_approval",
    ]


class Labels(pydantic.BaseModel):
    names: set[str]


@ai_function(registry=tools)
def label(labels: Labels) -> int:
    return len(labels.names)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("refund", '{"amount": 12345678901234567.89}', "12345678901234567.89 EUR"),
        ("label", '{"labels": {"names": ["a", "b", "c", "d", "e", "f", "g", "h"]}}', "8"),
    ],
)
def test_a_held_call_resumes_in_another_process(name, text, expected):
    stored = tools.call(name, text).held_call.to_json()
    printed = output_of(f"""
        from aitools import ToolCall
        from tests.run.test_approval import tools, yes
        print(tools.dispatch([ToolCall.from_json({stored!r})], approve=yes)[0].text)
    """)
    assert printed == expected


def test_a_conversion_that_changes_the_value_is_shown_and_not_applied_twice():
    held = tools.call("charge", {"price": {"amount": 5}, "pin": "1234"}).exception.call
    assert held.arguments == {"price": {"amount": 500}, "pin": "**********"}
    assert tools.dispatch([ToolCall.from_json(held.to_json())], approve=yes)[0].value == [
        500,
        "1234",
    ]
    edited = msgspec.structs.replace(held, arguments={"price": {"amount": 1}})
    assert tools.dispatch([edited], approve=yes)[0].status == "invalid_arguments"


def test_stored_calls_open_whole():
    def charge(price: Cents) -> int:
        return price.amount

    lines = (ROOT / "tests/fixtures/tool_calls.jsonl").read_text().splitlines()
    calls = [ToolCall.from_json(line) for line in lines]
    assert [call.to_json() for call in calls] == lines
    results = ToolRegistry([refund, charge]).dispatch(calls, approve=yes)
    assert [result.value for result in results] == ["12345678901234567.89 EUR", "1.10 EUR", 500]
    assert results[1].provider_data == {"caller": {"type": "direct"}}


def test_the_stored_form_has_text_for_bytes_and_nothing_of_the_hosts():
    for arguments in (b"{}", msgspec.Raw(b"{}"), AIFunctionArguments("{}", context={"k": "v"})):
        assert ToolCall("1", "f", arguments).to_json() == '{"id":"1","name":"f","arguments":"{}"}'


async def test_waiting_for_a_person_can_be_cancelled():
    token = CancellationToken()

    async def approve(call):
        token.cancel()
        await asyncio.Event().wait()

    result = await tools.acall("refund", {"amount": 1}, approve=approve, cancellation=token)
    assert result.status == "cancelled" and "did not run" in result.text


def test_a_predicate_sees_the_context_and_none_does_not_mean_no():
    tool = AIFunction(refund, requires_approval=lambda given: given.context.get("guest"))
    registry = ToolRegistry([tool])
    results = [
        registry.call("refund", {"amount": 1}, context=c)
        for c in ({"guest": False}, {"guest": True}, {})
    ]
    assert [result.held_call is None for result in results] == [True, False, False]


def test_what_a_class_hides_is_shown_and_a_fresh_default_is_pinned():
    class Transfer(pydantic.BaseModel):
        amount: int = pydantic.Field(exclude=True)
        pin: pydantic.SecretStr
        key: uuid.UUID = pydantic.Field(default_factory=uuid.uuid4)

    def send(transfer: Transfer):
        return [transfer.amount, transfer.pin.get_secret_value(), transfer.key]

    registry = ToolRegistry([send], requires_approval=True)
    held = registry.call("send", '{"Transfer": {"amount": 999, "pin": "1"}}').held_call
    shown = held.arguments["transfer"]
    assert (list(held.arguments), shown["amount"], shown["pin"]) == (
        ["transfer"],
        999,
        "**********",
    )
    assert registry.dispatch([ToolCall.from_json(held.to_json())], approve=yes)[0].value == [
        999,
        "1",
        shown["key"],
    ]


def test_a_resumed_model_is_what_the_first_call_would_have_got():
    class Patch(pydantic.BaseModel):
        name: str | None = None
        email: str | None = None
        rows: Iterable[int] = ()

    class Stamped(pydantic.BaseModel):
        key: uuid.UUID = pydantic.Field(default_factory=uuid.uuid4)
        share: float = pydantic.Field(serialization_alias="part")

    def update(patch: Patch, stamped: list[Stamped]):
        return [sorted(patch.model_fields_set), list(patch.rows), stamped[0].key]

    registry = ToolRegistry([update], requires_approval=True)
    held = registry.call(
        "update", '{"patch": {"name": "a", "rows": [1]}, "stamped": [{"share": 0.50}]}'
    ).held_call
    [result] = registry.dispatch([ToolCall.from_json(held.to_json())], approve=yes)
    assert result.value == [["name", "rows"], [1], held.arguments["stamped"][0]["key"]]


@pytest.mark.parametrize(
    ("approve", "status"),
    [(lambda call: "No.", "denied"), (None, "needs_approval"), (lambda call: True, "ok")],
)
def test_a_held_call_is_judged_by_its_answer_though_the_predicate_has_changed(approve, status):
    allowance, paid = [50], []

    def pay(amount: int) -> None:
        paid.append(amount)

    registry = ToolRegistry([pay], requires_approval=lambda given: given["amount"] > allowance[0])
    stored = registry.call("pay", {"amount": 80}).held_call.to_json()
    allowance[0] = 100
    [result] = registry.dispatch([ToolCall.from_json(stored)], approve=approve)
    assert (result.status, paid) == (status, [80] if status == "ok" else [])


def test_an_approver_without_an_answer_can_leave_the_call_held():
    def approve(call):
        if call.id != "a":
            raise ApprovalRequired("Not decided.", call)
        return True

    tools = ToolRegistry([AIFunction(lambda n=0: n, name="pay")], requires_approval=True)
    calls = [ToolCall(id, "pay", '{"n": 7}') for id in "ab"]
    done, held = tools.dispatch(calls, approve=approve)
    assert (done.value, held.status, held.held_call.arguments) == (7, "needs_approval", {"n": 7})
    assert tools.dispatch([held.held_call], approve=lambda call: True)[0].value == 7


def test_a_mistake_in_resuming_raises_and_names_the_remedy():
    tools = ToolRegistry([AIFunction(lambda: 1, name="pay")], requires_approval=True)
    held = tools.call("pay").held_call
    with pytest.raises(TypeError, match="approve must be a function"):
        tools.dispatch([held], approve=True)
    with pytest.raises(TypeError, match="approve must be a function"):
        tools.call("pay", approve=True)
    with pytest.raises(TypeError, match=r"got a str.*ToolCall\.from_json"):
        tools.dispatch([held.to_json()])
