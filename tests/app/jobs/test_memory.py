"""A request that needs too much memory fails, and nothing else does."""

import asyncio
import itertools
import os
import signal
import time

import pytest

from app.errors import Problem
from app.handlers.payload import Payload
from app.jobs import memory, pool
from app.limits import MIB
from tests.samples import predict, problem, quick, train


def hold(_, megabytes, seconds=0.2):
    held = b"x" * (megabytes * MIB)
    time.sleep(seconds)
    return len(held) // MIB


def ask_for_everything(_):
    return bytes(2**60)


def die(_, signal_number):
    os.kill(os.getpid(), signal_number)


def outcomes(*calls, cap=None, room=2000 * MIB):
    """The result, or the problem's code, of each call, when all run at once."""

    async def run_all():
        workers = pool.Pool(len(calls), memory.MemoryWatch(cap, room))
        runs = [workers.run(task, Payload(b""), *arguments) for task, *arguments in calls]
        results = await asyncio.gather(*runs, return_exceptions=True)
        await workers.close()
        return [result.code if isinstance(result, Problem) else result for result in results]

    return asyncio.run(run_all())


@pytest.mark.slow
def test_a_breach_names_the_limit_and_harms_no_other_request(start):
    client = start(max_worker_bytes=300 * MIB).client
    large = quick("m", network={"hidden": [6000, 6000], "epochs": 5})
    refusal = problem(client.post("/train", json=large), 413)
    assert "300 MiB (max_worker_bytes)" in refusal["detail"]
    assert train(client, quick("m"))["version"] == predict(client, "m")["version"]


@pytest.mark.slow
def test_each_way_to_run_out_is_the_same_refusal():
    calls = (hold, 400), (ask_for_everything,), (die, signal.SIGABRT), (hold, 20)
    assert outcomes(*calls, cap=300 * MIB) == ["out_of_memory"] * 3 + [20]


@pytest.mark.slow
def test_a_kill_is_put_down_to_memory_only_if_the_kernel_counted_one(monkeypatch):
    monkeypatch.setattr(pool, "kernel_kills", lambda: 0)
    assert outcomes((die, signal.SIGKILL)) == ["worker_died"]
    monkeypatch.setattr(pool, "kernel_kills", itertools.count().__next__)
    assert outcomes((die, signal.SIGKILL)) == ["out_of_memory"]


@pytest.mark.slow
def test_of_workers_that_fit_only_apart_the_largest_gives_way():
    assert outcomes((hold, 400, 20), (hold, 170, 3), room=600 * MIB) == ["memory_busy", 170]
