"""Questions to the client's user about inner calls, and answers that come late."""

import pytest
from mcp import Client, types

from aitools.mcp import create_server
from tests.integrations.desk import Bank

both_modes = pytest.mark.parametrize("mode", ["auto", "legacy"])


async def call_and_answer(bank, name, amount, mode, action="accept"):
    """Gives the tools that the user was asked about, and the result's text."""
    asked = []

    async def elicit(context, params):
        asked.append(params.message.split()[3])
        bank.balance = 9000
        return types.ElicitResult(action=action, content={} if action == "accept" else None)

    async with Client(
        create_server(bank.registry), mode=mode, elicitation_callback=elicit
    ) as client:
        result = await client.call_tool(name, {"amount": amount})
    return asked, result.content[0].text


@both_modes
@pytest.mark.parametrize(
    ("name", "questions"), [("close", ["close", "wire"]), ("unguarded_close", ["wire"])]
)
async def test_an_inner_call_is_asked_about_and_each_tool_runs_once(name, questions, mode):
    bank = Bank()
    assert await call_and_answer(bank, name, 1, mode) == (questions, "wired")
    assert bank.ran == ["close 1", 9999]


async def test_the_arguments_of_an_inner_call_do_not_reach_an_outer_tool_of_its_name(caplog):
    bank = Bank()
    asked, text = await call_and_answer(bank, "proxy", 1, "auto")
    assert (asked, bank.ran) == ([], ["proxy 1"])
    assert "from inside proxy" in text and "same registry" in caplog.text


@both_modes
async def test_a_no_counts_though_the_predicate_has_changed(mode):
    bank = Bank()
    _, text = await call_and_answer(bank, "large", 500, mode, "decline")
    assert not bank.ran and "denied" in text
