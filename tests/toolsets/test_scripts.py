"""A script calls tools through the ordinary pipeline, and the model reads only what it gives."""

import asyncio
import contextvars
import json
import threading
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from typing import Annotated

import pytest

from aitools import (
    AIFunction,
    Alias,
    DataContent,
    FromContext,
    FromServices,
    Progress,
    SerializerOptions,
    ToolCall,
    ToolRegistry,
)
from aitools.stores import Ledger, MemoryStore
from aitools.toolsets import scripted
from tests.toolsets.shop import Order, Shop, script


@dataclass
class Missing:
    reason: str


def result_of(code, *tools, **options):
    result = Shop(*tools).run(code, **options)
    assert result.status == "ok", result.text
    return result.value["result"]


def test_the_model_reads_the_last_value_and_what_was_printed():
    result = Shop().run("order = await get_order(order=3)\nprint('seen')\norder['cents']")
    assert (result.call_id, result.name, result.provider_data) == ("s", "run_script", {"kept": 1})
    assert result.text == '{"result":300,"printed":"seen\\n"}'


@pytest.mark.parametrize(
    "code",
    [
        "(await get_order(2))['cents']",
        "```python\n(await get_order(2))['cents']\n```",
        "\n    order = await get_order(2)\n    order['cents']\n",
        "return (await get_order(2))['cents']",
        "(await get_order(**{'order': str(2)}))['cents']",
        "import asyncio\nasync def main():\n    return (await get_order(2))['cents']\nasyncio.run(main())",
        "rows = [{'name': 'a', 'n': 150}, {'name': 'b', 'n': 50}]\nsum(row['n'] for row in rows)",
        "rows = [{'name': 'a', 'id': 2}]\n(await get_order(rows[0]['id']))['cents']",
        "order = await get_order(1)\norder['twice'] = order['cents'] * 2\norder['twice']",
        "best = None\nfor n in (1, 2):\n    best = await get_order(n)\nbest['cents']",
        "order = await get_order(2)\n[order[key] for key in 'cents id'.split()][0]",
        "totals = {'name': 'x'}\ntotals['sum'] = 200\ntotals['sum']",
        "for channel in ['sms', 'mail']:\n    await notify('hi', channel)\n200",
        "(await get_order('2'))['cents']",
        "await notify('hi', 'SMS')\n200",
        "sum(map(lambda o: o['cents'], await asyncio.gather(get_order(1), get_order(1))))",
        "order = await get_order(2)\ntry:\n    x = order['tax']\nexcept KeyError:\n    x = 200\nx",
        "order = await get_order(2)\norder['state'] = 100\norder['state'] + 100",
        "sizes = (n for n in (1, 200) if n)\nnext(sizes)\nnext(sizes) + next(sizes, 0)",
        "len, zip, json, asyncio = 1, 2, 3, 4\n(await get_order(2))['cents']",
        "order: Order = Order(id=1, cents=200, state='sent', note=None)\norder['cents']",
    ],
)
def test_scripts_as_models_write_them_run(code):
    assert result_of(code) == 200


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("await get_ordr(1)", "get_ordr"),
        ("await get_order()", "`order`"),
        ("await get_order(1, verbose=True)", "`verbose`"),
        ("await get_order(1, 2)", "Too many"),
        ("await get_order('first')", "Expected `int`"),
        ("await notify('hi', 'fax')", '"fax"'),
        ("(await get_order(1))['cent']", 'did you mean "cents"'),
        ("(await get_order(1)).cents", "no attribute `cents`"),
        ("get_order(1)['cents']", "Coroutine"),
        ("notify('again')", "not awaited"),
        ("import numpy", "cannot import numpy"),
        ("x = (1", "EOF"),
        ("d = {'a': 1}\nmax(d, key=d.get)", "use a lambda"),
    ],
)
def test_a_sure_fault_is_found_before_anything_runs(line, said):
    shop = Shop()
    result = shop.run(f"await notify('first')\n{line}")
    assert result.status == "invalid_arguments" and said in result.text
    assert not shop.effects


def test_values_cross_as_json():
    def book(day: date, price: Decimal, seats: set[int], big: int, stay: timedelta) -> str:
        return repr((day, price, seats, big, stay))

    code = (
        "import datetime, decimal\n"
        "await book(datetime.date(2027, 1, 2), decimal.Decimal('0.10'), {4}, 10**30, datetime.timedelta(2))"
    )
    assert result_of(code, book) == repr(
        (date(2027, 1, 2), Decimal("0.10"), {4}, 10**30, timedelta(2))
    )


@pytest.mark.parametrize(
    ("code", "value"),
    [
        ("x = 1", None),
        ("(1, {2}, float('nan'))", [1, [2], "NaN"]),
        ("{(1, 2): 3, 4: 5}", {"(1, 2)": 3, "4": 5}),
        ("from dataclasses import dataclass\n@dataclass\nclass P:\n    x: int\n[P(1)]", [{"x": 1}]),
    ],
)
def test_any_last_value_reaches_the_model(code, value):
    assert result_of(code) == value


def test_a_failed_call_raises_with_what_a_model_may_read():
    def leak():
        raise OSError("password=hunter2")

    code = """
texts = []
for call in [get_order(-1), leak(), refund(**{'order': 1, 'cents': 0})]:
    try:
        await call
    except RuntimeError as error:
        texts.append(str(error))
texts
"""
    missing, failed, refused = result_of(code, leak)
    assert missing == "There is no order -1."
    assert failed == "The tool failed with an internal error."
    assert "cents" in refused


def test_a_failed_script_names_its_line_and_the_calls_that_ran():
    result = Shop().run("await get_order(1)\nawait notify('hi')\nprint('so far')\n1 / 0")
    assert result.status == "failed"
    assert result.text.splitlines() == [
        "The script did not finish. ZeroDivisionError: division by zero",
        "line 4: 1 / 0",
        "It made these calls, which are not undone:",
        "get_order: 1 read-only",
        'notify {"text": "hi"}: ok',
        "It printed:",
        "so far",
    ]


def test_a_call_runs_only_if_it_is_awaited():
    shop = Shop()
    result = shop.run("later = [notify('no')]\nawait notify('yes')")
    assert shop.effects == [("mail", "yes")]
    assert (
        result.value["note"] == "Some calls to notify did not run, since nothing waited for them."
    )


CHAINS = """
async def tell(order):
    await notify(str((await get_order(order))['id']))
"""


def test_gathered_tasks_go_on_in_their_order():
    shop = Shop()
    shop.run(f"{CHAINS}await asyncio.gather(*[tell(n) for n in range(5)])")
    assert [text for _, text in shop.effects] == list("01234")


def test_the_model_is_told_of_calls_that_a_failed_gather_left_behind():
    shop = Shop()
    gather = "await asyncio.gather(tell(1), tell(-1), tell(2))"
    result = shop.run(f"{CHAINS}try:\n    {gather}\nexcept RuntimeError:\n    pass")
    assert not shop.effects and "notify did not run" in result.value["note"]


def test_a_script_that_ends_in_a_statement_is_told_why_it_has_no_result():
    assert (
        "does not end in an expression" in Shop().run("result = await get_order(1)").value["note"]
    )
    assert "note" not in Shop().run("await notify('hi')").value


def test_a_key_of_one_member_of_a_union():
    def find() -> Order | Missing:
        return Missing("gone")

    assert result_of("(await find())['reason']", find) == "gone"


def test_a_call_has_the_arguments_of_the_moment_it_was_written():
    def echo(items: list[int]) -> list[int]:
        return items

    code = "items = [1]\ncall = echo(items)\nitems.append(2)\nawait call"
    assert result_of(code, echo) == [1]


def test_names_that_python_cannot_have():
    def send(sender: Annotated[str, Alias("from")], key: Annotated[int, Alias("X-Key")]) -> str:
        return f"{sender} {key}"

    tools = [
        AIFunction(send, name=name) for name in ("mail.send", "mail-send", "mail_send", "list")
    ]
    calls = ["mail_send", "mail_send_", "mail_send__", "list_"]
    code = f"[await f(from_='a', X_Key=1) for f in list(({', '.join(calls)}))]"
    assert result_of(code, *tools) == ["a 1"] * 4


@pytest.mark.parametrize("is_async", [False, True])
def test_inner_calls_get_the_options_of_the_outer_call(is_async):
    variable, reports, seen = contextvars.ContextVar("variable"), [], []

    def layer(call):
        seen.append((call.id, call.name))
        yield

    async def who(
        user: Annotated[str, FromContext()],
        base: Annotated[int, FromServices()],
        progress: Progress,
    ) -> list:
        progress(1, 2)
        return [user, base, variable.get()]

    scripts = scripted(ToolRegistry([who], middleware=[layer]))
    options = {"context": {"user": "ann"}, "services": {int: 7}}
    options["on_progress"] = lambda *report: reports.append(report)
    calls = [script("await who()\nawait who()")]
    variable.set("set")
    if is_async:
        [result] = asyncio.run(scripts.adispatch(calls, **options))
    else:
        [result] = scripts.dispatch(calls, **options)
    assert result.value["result"] == ["ann", 7, "set"]
    assert seen == [("s.1", "who"), ("s.2", "who")]
    assert reports and set(reports) == {(1, 2, None)}


def test_a_script_cannot_set_an_injected_value_or_read_what_is_redacted():
    def redact(call):
        result = yield
        result.text = result.text.replace("4242", "****")

    def card(user: Annotated[str, FromContext()]) -> dict:
        return {"card": "4242"}

    shop, context = Shop(AIFunction(card, middleware=[redact])), {"user": "ann"}
    assert "4242" not in shop.run("await card()", context=context).text
    assert shop.run("await card(**{'user': 'bob'})", context=context).is_error


def test_media_is_described_to_a_script():
    def photo() -> DataContent:
        return DataContent(b"\x89PNG", "image/png")

    def table() -> DataContent:
        return DataContent(b"a,b", "text/csv")

    assert result_of("[await photo(), await table()]", photo, table) == [
        "[image/png, 4 bytes]",
        "a,b",
    ]


def test_a_script_gets_all_of_a_long_result():
    limit = SerializerOptions(max_result_chars=1000)
    rows = AIFunction(lambda: list(range(5000)), name="rows", serializer_options=limit)
    shop, ledger = Shop(rows), Ledger(MemoryStore(), "turn")
    code = "count = len(await rows())\nawait refund(1)\ncount"
    for _ in range(2):
        assert shop.resume(shop.run(code, ledger=ledger)).value["result"] == 5000


def test_what_marshal_result_gives_arrives_as_json():
    hook = AIFunction(lambda: 1, name="one", marshal_result=lambda *_: {"day": date(2027, 1, 2)})
    assert result_of("await one()", hook) == {"day": "2027-01-02"}


def test_a_hidden_tool_is_not_shown_found_or_run():
    runs = []
    wipe = AIFunction(lambda: runs.append(1), name="wipe", visible=lambda context: context["admin"])
    shop, admin = Shop(wipe), {"admin": True}
    assert "wipe" not in shop.scripts["run_script"].description
    assert "wipe" not in shop.scripts.call("search_tools", {"query": "wipe"}).text
    assert shop.run("await wipe()").text == shop.run("await wope()").text.replace("wope", "wipe")
    # The function behind every call is within a script's reach, and gives it nothing more.
    assert "no tool named" in shop.run("_run_calls([['wipe', '{}']])  # type: ignore").text
    assert not runs

    assert "def wipe" in shop.scripts.call("search_tools", {"query": "wipe"}, context=admin).text
    assert shop.run("await wipe()", context=admin).status == "ok"
    for_admin = scripted(shop.tools.visible_to(admin))
    assert "def wipe" in for_admin["run_script"].description and len(for_admin) == 1
    for scripts in (for_admin, shop.scripts.visible_to(admin)):
        assert scripts.dispatch([script("await wipe()")])[0].status == "ok"
    assert len(runs) == 3


async def test_gathered_calls_overlap_by_the_rule_of_a_batch():
    barrier, running, most = threading.Barrier(3, timeout=30), [], []

    def read() -> None:
        barrier.wait()

    async def write() -> None:
        running.append(1)
        await asyncio.sleep(0.01)
        most.append(len(running))
        running.pop()

    scripts = scripted(ToolRegistry([AIFunction(read, read_only=True), write]))
    code = """
import asyncio
async def both():
    await read()
    await write()
await asyncio.gather(both(), both(), both())
"""
    [result] = await scripts.adispatch([script(code)])
    assert result.status == "ok" and most == [1, 1, 1]


def test_a_sync_callers_tools_run_on_its_thread():
    assert result_of(
        "await thread()", AIFunction(lambda: threading.get_ident(), name="thread")
    ) == (threading.get_ident())


def test_scripts_and_direct_calls_can_be_offered_together():
    shop = Shop()
    both = shop.scripts | shop.tools
    assert [tool.name for tool in both] == ["run_script", "get_order", "refund", "notify"]
    calls = [ToolCall("a", "get_order", '{"order": 1}'), script("await get_order(1)")]
    direct, from_script = both.dispatch(calls)
    assert json.loads(from_script.text)["result"] == direct.value
