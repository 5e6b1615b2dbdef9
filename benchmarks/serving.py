"""How fast moonfit answers, beside other Python model servers.

Needs Linux, two cores and wrk. Each server in turn has one core, and wrk has another. All return
probabilities, and moonfit runs on its default settings. On the made-up tables the peers serve one
network, which moonfit serves too, beside its default ensemble. On the real table, CatBoost and
moonfit each serve their default model.
"""

import argparse
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np

from benchmarks import wrk
from benchmarks.peers import mlserver, workload
from benchmarks.peers.workload import (
    Call,
    Table,
    binary_tensor,
    json_rows,
    json_tensor,
    logged_records,
)
from benchmarks.service import megabytes, print_table
from tests.server import MOONFIT, Server

MOST_ERROR = 0.6  # of that of always guessing the commoner class
SETTLING_SECONDS = 2
TEXTBOOK = {"preset": "textbook", "network": {"hidden": workload.HIDDEN, "epochs": 50}}
SPEED_HEADER = ["load", "server", "rows/s", "p50 ms", "p99 ms", "CPU µs a request", "to best peer"]
FOOTPRINT_HEADER = [
    "server",
    "accuracy",
    "start to first answer, s",
    "idle PSS, MB",
    "idle RSS, MB",
]


class Load(NamedTuple):
    title: str
    rows: int
    connections: int


ONE_ROW = Load("One row, 32 connections", 1, 32)
LONE_CLIENT = Load("One row, a lone client", 1, 1)
MANY_ROWS = Load("1,000 rows, 4 connections", 1000, 4)
ONE_RECORD = Load("One record with text and gaps, 32 connections", 1, 32)
NUMBER_LOADS = [ONE_ROW, LONE_CLIENT, MANY_ROWS]
REAL_LOADS = [load._replace(title=f"Real table: {load.title.lower()}") for load in NUMBER_LOADS]


class Contender(NamedTuple):
    name: str
    start: Callable[[], Server]
    table: Table
    call: Callable[[list], Call]
    loads: list[Load]

    @property
    def is_peer(self):
        return not self.name.startswith("moonfit")


class Result(NamedTuple):
    contender: Contender
    speeds: dict[Load, tuple[wrk.Speed, float]]  # with the server's CPU seconds
    accuracy: float
    start_seconds: float
    pss: float
    rss: float


def moonfits(launch, numbers, records, customers):
    start = partial(launch, MOONFIT, "serve")
    models = {
        "network": (numbers, TEXTBOOK),
        "ensemble": (numbers, {}),
        "records": (records, TEXTBOOK),
        "customers": (customers, {}),
    }
    with start() as server:
        for name, (table, options) in models.items():
            body = {"name": name, "X": table.X_train, "y": table.y_train} | options
            server.client.post("/train", json=body).raise_for_status()

    def contender(name, model, form, loads):
        return Contender(name, start, models[model][0], partial(form, model), loads)

    return [
        contender("moonfit, one network", "network", json_rows, NUMBER_LOADS),
        contender("moonfit, one network, binary tensor", "network", binary_tensor, [MANY_ROWS]),
        contender("moonfit, default preset", "ensemble", json_rows, NUMBER_LOADS),
        contender("moonfit, one network, records", "records", json_rows, [ONE_RECORD]),
        contender("moonfit, default preset, real table", "customers", json_rows, REAL_LOADS),
        contender("moonfit, real table, with `id`", "customers", logged_records, REAL_LOADS),
    ]


def peers(launch, numbers, records, customers, folder):
    from benchmarks.peers import models

    models.save(folder, numbers, records, customers)

    def fastapi(name, factory, table, loads):
        command = [sys.executable, "-m", "uvicorn", f"fastapi_apps:{factory}", "--factory"]
        command += ["--app-dir", Path(models.__file__).parent, "--port=0", "--no-access-log"]
        call = partial(json_rows, "network")
        return Contender(f"FastAPI + {name}", partial(launch, *command), table, call, loads)

    return [
        fastapi("ONNX Runtime", "onnx_runtime", numbers, NUMBER_LOADS),
        fastapi("scikit-learn", "scikit_learn", numbers, NUMBER_LOADS),
        fastapi("scikit-learn pipeline", "scikit_learn_pipeline", records, [ONE_RECORD]),
        fastapi("CatBoost", "catboost", customers, REAL_LOADS),
    ]


def mlserver_peer(launch, numbers):
    mlserver.install()
    start = partial(launch, *mlserver.COMMAND, kind=mlserver.MLServer)
    return Contender("MLServer", start, numbers, partial(json_tensor, "network"), NUMBER_LOADS)


def measure(contender, seconds, starts):
    print(f"Measuring {contender.name}", file=sys.stderr)
    one_row = contender.call(contender.table.X_test[:1])
    start_seconds = []
    for remaining in reversed(range(starts)):
        began = time.perf_counter()
        with contender.start() as server:
            one_row.probabilities(server.client)
            start_seconds.append(time.perf_counter() - began)
            if not remaining:
                time.sleep(SETTLING_SECONDS)
                memory = megabytes(server, "pss"), megabytes(server, "rss")
                accuracy, speeds = under_load(contender, server, seconds)
    return Result(contender, speeds, accuracy, median(start_seconds), *memory)


def under_load(contender, server, seconds):
    """A server must have learnt the table, and give the same answers in every case."""
    table, speeds = contender.table, {}
    expected = contender.call(table.X_test).probabilities(server.client)
    accuracy = np.mean(expected.argmax(axis=1) == table.y_test)
    if 1 - accuracy > MOST_ERROR * np.bincount(table.y_test).min() / len(table.y_test):
        raise RuntimeError(f"{contender.name} is right on only {accuracy:.0%} of the test rows")
    for load in contender.loads:
        call = contender.call(table.X_test[: load.rows])
        url = server.url + call.path
        send = partial(wrk.post, url, call.body, call.headers, connections=load.connections)
        send(seconds=1)  # to warm up; the check also waits out the requests that this left behind
        answer = call.probabilities(server.client)
        np.testing.assert_allclose(answer, expected[: load.rows], atol=1e-4, strict=True)
        before = cpu_seconds(server)
        speeds[load] = send(seconds=seconds), cpu_seconds(server) - before
    return accuracy, speeds


def cpu_seconds(server):
    return sum(sum(process.cpu_times()[:4]) for process in server.family())


def speed_rows(results):
    for load in (*NUMBER_LOADS, ONE_RECORD, *REAL_LOADS):
        entries = [(r.contender, *r.speeds[load]) for r in results if load in r.speeds]
        best = max((s.requests_per_second for c, s, _ in entries if c.is_peer), default=None)
        for place, (contender, (requests, rate, p50, p99), cpu) in enumerate(entries):
            yield (
                "" if place else load.title,
                contender.name,
                f"{rate * load.rows:,.0f}",
                f"{p50:.2f}",
                f"{p99:.2f}",
                f"{cpu / requests * 1e6:,.0f}",
                f"{rate / best:.2f}x" if best else "",
            )


def footprint_rows(results):
    for contender, _, accuracy, seconds, pss, rss in results:
        yield contender.name, f"{accuracy:.3f}", f"{seconds:.2f}", f"{pss:.0f}", f"{rss:.0f}"


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seconds", type=int, default=5, help="of load for each case")
    parser.add_argument("--starts", type=int, default=3, help="to take the median of")
    parser.add_argument("--moonfit-only", action="store_true", help="leave out the peers")
    parser.add_argument("--short", action="store_true", help="3 s a case, one start, no MLServer")
    options = parser.parse_args()
    if options.short:
        options.seconds, options.starts = 3, 1
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2 or not shutil.which("wrk"):
        sys.exit("This benchmark needs two cores, and wrk on the PATH.")
    os.sched_setaffinity(0, {cores[0]})  # wrk inherits it
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"

    tables = workload.numbers(), workload.records(), workload.customers()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def launch(*command, kind=Server):
            pinned = ("taskset", "--cpu-list", str(cores[-1]), *command)
            return kind(folder / "store", command=pinned, cwd=folder)

        contenders = moonfits(launch, *tables)
        if not options.moonfit_only:
            contenders += peers(launch, *tables, folder)
        if not (options.moonfit_only or options.short):
            contenders.append(mlserver_peer(launch, tables[0]))
        results = [measure(each, options.seconds, options.starts) for each in contenders]
    print_table(SPEED_HEADER, speed_rows(results))
    print_table(FOOTPRINT_HEADER, footprint_rows(results))


if __name__ == "__main__":
    main()
