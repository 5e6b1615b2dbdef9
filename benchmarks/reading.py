"""What it costs to read a table.

A large CSV is read, typed and encoded beside the reader library alone; the whole service trains
on it while its memory is watched; and a small CSV prediction is timed beside its JSON form.
"""

import argparse
import io
import multiprocessing
import os
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute  # so that no import is timed
import pyarrow.csv

import core
from app import tables
from app.handlers.options import TrainOptions
from app.limits import Limits
from benchmarks.service import print_table, running, watched
from core.features.encoding import encode, fit_encoding
from core.table import extremes
from tests.samples import ok

CSV = {"Content-Type": "text/csv"}
REPEATS = 3


def numbers(rows, width=20, decimals=6):
    cells = np.random.default_rng(0).normal(size=(width - 1, rows)).round(decimals)
    columns = {f"n{index}": column for index, column in enumerate(cells)}
    return pa.table(columns | {"y": (cells[0] + cells[1] * cells[2] > 0).astype(int)})


def mixed(rows):
    """Numbers with gaps, counts, categories small and large, dates, times and a key."""
    rng = np.random.default_rng(1)
    base = numbers(rows, width=10, decimals=4)
    columns = {
        name: pa.array(base[name].to_numpy(), mask=rng.random(rows) < 0.05)
        for name in base.column_names[:-1]
    }
    columns |= {f"count{top}": rng.integers(0, top, rows) for top in (10, 1_000)}
    for size in (3, 10, 50, 1_000, 50_000):
        names = pa.array([f"kind {index}" for index in range(size)])
        columns[f"of{size}"] = names.take(rng.integers(0, size, rows))
    columns["day"] = rng.integers(18_000, 20_000, rows).astype("datetime64[D]")
    columns["time"] = rng.integers(16 * 10**8, 17 * 10**8, rows).astype("datetime64[s]")
    columns["key"] = [f"k{index}" for index in range(rows)]
    return pa.table(columns | {"y": base["y"]})


def as_csv(table):
    file = io.BytesIO()
    pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(quoting_style="none"))
    return file.getvalue()


def split_only(data):
    pyarrow.csv.read_csv(pa.BufferReader(data))


def read_and_type(data):
    sheet = tables.read_file(data, "text/csv", None, None, ["y"], Limits())
    return tables.read_for_training(sheet, TrainOptions(target="y"), Limits()).table


def read_type_and_encode(data):
    table = read_and_type(data)
    cells, bins = table.values, core.config_for("fast").bins
    encoding = fit_encoding(table.columns, cells[:20_000], extremes(cells), bins)
    for start in range(0, len(cells), 2_048):  # as training does, a batch at a time
        encode(encoding, cells[start : start + 2_048])


def timed(step, path):
    data = path.read_bytes()
    cpu, wall = time.process_time(), time.perf_counter()
    step(data)
    return time.process_time() - cpu, time.perf_counter() - wall


def best_times(step, path):
    """CPU and wall seconds. Each run has a new process, as each training does."""
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool:
        return np.min([pool.submit(timed, step, path).result() for _ in range(REPEATS)], axis=0)


def reading(files):
    steps = {
        "pyarrow.csv.read_csv": split_only,
        "read and type": read_and_type,
        "read, type and encode": read_type_and_encode,
    }
    for name, path in files.items():
        times = {label: best_times(step, path) for label, step in steps.items()}
        for label, seconds in times.items():
            figures = [*seconds, *(seconds / times["pyarrow.csv.read_csv"])]
            yield name, label, *(f"{each:.2f}" for each in figures)


def training(files):
    for name, path in files.items():
        with running() as server, path.open("rb") as file:
            url = "/train?target=y&preset=fast"
            post = partial(server.client.post, url, content=file, headers=CSV, timeout=None)
            seconds, peak = watched(server, lambda post=post: ok(post()), "pss")
        yield name, f"{path.stat().st_size / 1e6:.0f}", f"{seconds:.1f}", f"{peak:.0f}"


def median_milliseconds(client, body, headers):
    seconds = []
    for _ in range(200):
        started = time.perf_counter()
        client.post("/predict?model=small", content=body, headers=headers).raise_for_status()
        seconds.append(time.perf_counter() - started)
    return 1e3 * statistics.median(seconds)


def small_predictions():
    with running() as server:
        for name, table in {"20 mixed": mixed(2_000), "70 numbers": numbers(2_000, 70)}.items():
            url = "/train?name=small&target=y&preset=fast&promote=true"
            server.client.post(url, content=as_csv(table), headers=CSV).raise_for_status()
            for rows in (1, 10, 100):
                records = orjson.dumps({"X": table[:rows].to_pylist()})
                json = median_milliseconds(server.client, records, {})
                csv = median_milliseconds(server.client, as_csv(table[:rows]), CSV)
                yield name, rows, f"{json:.2f}", f"{csv:.2f}", f"{csv - json:+.2f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    print(f"{rows:,} rows by 20 columns, on {os.cpu_count()} cores")
    with tempfile.TemporaryDirectory() as folder:
        files = {make.__name__: Path(folder, make.__name__) for make in (numbers, mixed)}
        for make in (numbers, mixed):
            files[make.__name__].write_bytes(as_csv(make(rows)))
        print_table(["file", "step", "CPU s", "wall s", "CPU ratio", "wall ratio"], reading(files))
        print_table(["file", "MB", "`fast` training, s", "peak PSS, MB"], training(files))
    print_table(["columns", "rows", "JSON ms", "CSV ms", "difference"], small_predictions())


if __name__ == "__main__":
    main()
