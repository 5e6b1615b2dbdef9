"""Monitoring: false alarms in healthy quarters, and the speed of a large join and its report."""

import argparse
import io
import time
from datetime import date, timedelta

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import core
from app import tables
from app.handlers.options import TrainOptions
from app.handlers.payload import Payload
from app.handlers.train import train
from app.limits import Limits
from app.monitoring.log import Logged
from app.monitoring.records import Counts, Traffic
from app.monitoring.report import Judge, Reference, periods, status
from app.store.modelfile import decode
from benchmarks import public_tables
from benchmarks.service import print_table, running

PARQUET = {"Content-Type": "application/vnd.apache.parquet"}


def as_parquet(frame):
    frame.to_parquet(file := io.BytesIO())
    return file.getvalue()


def false_alarms(name, seed):
    """Whether a quarter of a table's test rows raises an alarm, in a period or a verdict."""
    split, rng = public_tables.load(name), np.random.default_rng(seed)
    frame = pd.concat([split.X.assign(label=split.y), split.X_test.assign(label=split.y_test)])
    frame = frame.iloc[rng.permutation(len(frame))]
    learnt, live = frame[: len(frame) // 2], frame[len(frame) // 2 :]
    task = "classification" if split.classes else "regression"
    options = TrainOptions(target="label", task=task, seed=seed, preset="fast", time=False)
    result = train(Payload(as_parquet(learnt)), options, None, Limits(), 1, lambda *_: None)
    trained = decode(result.file, name)
    sheet = tables.read_file(as_parquet(live), "", None, None, [], Limits())
    sheet, target, _ = tables.read_known_labels(trained.schema, sheet)
    table, _ = tables.read_for_prediction(trained.schema, sheet)
    prediction, traffic, outcomes = core.predict(trained.model, table), {}, {}
    for day, rows in enumerate(np.array_split(np.arange(sheet.height), 91)):
        when, scores = date(2027, 1, 4) + timedelta(day), prediction.scores[rows]
        counts = Counts.of(trained.model.profile, table.take(rows), scores)
        traffic[when] = Traffic(rows=len(rows), last=1, histograms={1: counts})
        outcomes[when] = Logged(
            rows, rows, 0 * rows + 1, scores, prediction.values[rows], 0 * rows, target.values[rows]
        )
    judge, days = Judge(trained.description, lambda _: Reference.of(trained)), list(traffic)
    verdicts = [
        each.verdict for by in ("day", "week") for each in periods(judge, traffic, outcomes, by)
    ]
    for end in range(7, 92, 7):
        so_far = {day: traffic[day] for day in days[:end]}
        verdicts.append(status(judge, 1, so_far, map(outcomes.get, days[end - 1 :: -1]))[0].verdict)
    return set(verdicts) - {"healthy", "unused"}


def speed(millions):
    rng = np.random.default_rng(0)

    def rows(first, count):
        x = rng.normal(size=count)
        ids = "order-" + pd.Series(np.arange(first, first + count)).astype(str)
        return pd.DataFrame({"order": ids, "x": x, "y": x + rng.normal(size=count) > 1})

    def timed(what, method, path, **request):
        started = time.perf_counter()
        reply = server.client.request(method, path, **request).raise_for_status()
        return what, f"{time.perf_counter() - started:.2f}", reply

    with running() as server:
        server.client.post(
            "/train?name=m&target=y", content=as_parquet(rows(0, 5000)), headers=PARQUET
        )
        frames = [rows(k * 10**6, 10**6) for k in range(millions)]
        for frame in frames:
            body = {"content": as_parquet(frame), "headers": PARQUET}
            logged = timed("predict and log a million", "POST", "/predict?model=m&id=order", **body)
        yield logged[:2]
        everything = pd.concat(frames)[["order", "y"]].sample(frac=1, random_state=0)
        for what, frame in (
            ("a thousand", everything[:1000]),
            ("a third", everything[::3]),
            ("all", everything),
        ):
            body = {"content": as_parquet(frame), "headers": PARQUET}
            *row, reply = timed(
                f"join outcomes for {what}", "POST", "/models/m/outcomes?id=order", **body
            )
            assert reply.json()["matched"] == len(frame)
            yield row
            yield timed("report on them", "GET", "/models/m/monitor?by=month")[:2]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5, help="quarters for each table")
    parser.add_argument("--millions", type=int, default=10, help="of logged predictions")
    chosen = parser.parse_args()
    if chosen.seeds:
        with threadpool_limits(1):
            found = {
                (n, s): false_alarms(n, s)
                for n in public_tables.TUNING
                for s in range(chosen.seeds)
            }
        print_table(["table", "seed", "false alarm"], [(*k, *v) for k, v in found.items() if v])
        print(f"\n{sum(map(bool, found.values()))} of {len(found)} healthy quarters raised one.")
    if chosen.millions:
        print_table(["", "seconds"], speed(chosen.millions))


if __name__ == "__main__":
    main()
