import asyncio
import multiprocessing
import os
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

import pytest

from aitools import AIFunction, SerializerOptions, ToolCall, ToolRegistry
from tests import remote_tools as remote


def process_pool():
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


@pytest.fixture(scope="module", params=["processes", "dask"])
def executor(request):
    if request.param == "processes":
        with process_pool() as pool:
            yield pool
        return
    from distributed import Client, LocalCluster

    cluster = LocalCluster(
        n_workers=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    )
    with cluster, Client(cluster) as client:
        yield client.get_executor()


def test_equal_calls_each_run_in_another_process(executor):
    registry = ToolRegistry([AIFunction(remote.where, executor=executor)])
    batch = [ToolCall(str(n), "where", {"n": "1"}) for n in range(3)]
    values = [r.value for r in registry.dispatch(batch) + asyncio.run(registry.adispatch(batch))]
    assert all(pid != os.getpid() and n == 1 for pid, n, _ in values)
    assert len({run for _, _, run in values}) == 6


def test_coroutines_generators_methods_and_errors_come_back(executor):
    options = SerializerOptions(max_result_chars=100)
    registry = ToolRegistry(
        [remote.waited, remote.endless, remote.refuse],
        executor=executor,
        serializer_options=options,
    )
    registry.add_object(remote.Heavy())
    assert [registry.call(name, {"n": 1}).value for name in ("waited", "method")] == [1, 2]
    assert "100 characters" in registry.call("endless").text
    assert registry.call("refuse").text == "Not today."


def test_a_timeout_says_that_the_outcome_is_unknown(executor):
    result = ToolRegistry([remote.nap], executor=executor, timeout=0.1).call("nap")
    assert result.status == "timed_out" and "unknown" in result.text


async def test_a_worker_that_dies_fails_its_call_and_loses_no_other():
    with process_pool() as pool:
        registry = ToolRegistry([AIFunction(remote.die, executor=pool), remote.waited])
        batch = [ToolCall("1", "die", None), ToolCall("2", "waited", {"n": 1})]
        for _ in range(2):
            died, other = await registry.adispatch(batch)
            assert isinstance(died.exception, BrokenExecutor) and other.value == 1
