"""Whether harmful retrainings are held back, and ordinary ones go live, on real tables.

Harm is the share of the live version's gain over the baseline, in log loss or squared error, that
the new version loses on rows that neither had.
"""

import argparse
from collections import Counter

import numpy as np
import pandas as pd

from benchmarks import public_tables, working_tables
from benchmarks.accidents import ACCIDENTS
from benchmarks.service import print_table, running

# The gate's limits were chosen on the first, with other accidents. The second are a check.
TUNING = "segment phoneme credit_data mlc_churn concrete ames Computers tweets chicago flights"
OTHERS = "spambase wa_churn hpc_data deliveries diamonds Wage tate lecturers births txhousing stops"
MOST_ROWS = 12_000
MONTH = 0.04  # as a share of the rows
HARMFUL = 0.15


class Case:
    """A table in the order in which its rows came: those of the live version, then two months."""

    def __init__(self, name):
        split = (working_tables if name in working_tables.TABLES else public_tables).load(name)
        table = pd.concat([split.X.assign(y=split.y), split.X_test.assign(y=split.y_test)])
        self.time = next(iter(table.select_dtypes("datetime")), None)
        self.classes, self.rng = bool(split.classes), np.random.default_rng(0)
        table = table[:MOST_ROWS].sort_values(self.time) if self.time else table[:MOST_ROWS]
        table = table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "str"))
        table["y"] = "class " + table.y.astype(str) if self.classes else table.y.astype(float)
        self.month = round(MONTH * len(table))
        # Without a time, many more rows can test, as none is any later than the others.
        end = len(table) - self.month * (1 if self.time else 6)
        self.longer, self.test = table[:end].reset_index(drop=True), table[end:]
        self.first = self.longer[: -self.month].copy()
        # A third of its last month's outcomes are not in yet: the usual class, or no number.
        pending = self.first.index[-self.month :: 3]
        self.first.loc[pending, "y"] = self.first.y.mode()[0] if self.classes else np.nan

    def rank(self, features):
        ranked = sorted(features, key=lambda feature: -feature.get("importance", 0))
        self.numbers, self.categories = (
            [each["name"] for each in ranked if each["type"] == kind]
            for kind in ("number", "category")
        )


ORDINARY = {
    "another seed": lambda case: case.first,
    "a month more": lambda case: case.longer,
    "a sliding window": lambda case: case.longer[case.month :],
    "labels that have matured": lambda case: case.longer[: -case.month],
}


def send(client, path, table, **query):
    content, headers = table.to_csv(index=False), {"Content-Type": "text/csv"}
    return client.post(path, params=query, content=content, headers=headers)


def loss(client, case, version):
    """On the test rows. A version that cannot answer them, or all of their classes, loses all."""
    reply = send(
        client, f"/models/{version['model']}/evaluate", case.test, version=version["version"]
    )
    if reply.is_error or reply.json()["rows"] < 0.99 * len(case.test):
        return np.inf
    metrics = reply.json()["metrics"]
    return metrics["log_loss"] if case.classes else metrics["rmse"] ** 2


def baseline_loss(case):
    if case.classes:
        return -np.log(case.test.y.map(case.first.y.value_counts(normalize=True))).mean()
    return np.square(case.test.y - case.first.y.mean()).mean()


def retrainings(client, name, preset, seeds, accidents):
    """Yield what happened to the table, the harm, and whether the version would go live."""
    case = Case(name)
    options = {"name": name.lower(), "target": "y", "preset": preset}
    options["task"] = "classification" if case.classes else "regression"
    live = send(client, "/train", case.first, **options).raise_for_status().json()
    case.rank(live["features"])
    before = loss(client, case, live)
    tables = [(what, make(case), seed) for what, make in ORDINARY.items() for seed in range(seeds)]
    tables += [(what, spoil(case.longer, case), 0) for what, spoil in accidents.items()]
    for what, table, seed in (each for each in tables if each[1] is not None):
        reply = send(client, "/train", table, **options, seed=seed + 1, promote=False)
        if reply.status_code != 422:
            new = reply.raise_for_status().json()
            harm = (loss(client, case, new) - before) / (baseline_loss(case) - before)
            yield what, harm, new["held_back"] is None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=f"{TUNING} {OTHERS}".split())
    parser.add_argument("--preset", default="balanced")
    parser.add_argument("--seeds", type=int, default=2, help="for each ordinary retraining")
    options = parser.parse_args()
    cases, right, mistakes = Counter(), Counter(), []
    with running() as server:
        for name in options.tables:
            done = retrainings(server.client, name, options.preset, options.seeds, ACCIDENTS)
            for what, harm, goes_live in done:
                if what in ORDINARY or harm > HARMFUL:
                    kind = "ordinary: went live" if what in ORDINARY else "harmful: held back"
                    cases[kind] += 1
                    right[kind] += goes_live == (what in ORDINARY)
                    mistakes += [(name, what, f"{harm:.2f}")] * (goes_live != (what in ORDINARY))
    print_table(["judged wrongly", "retraining", "harm"], mistakes)
    rows = [
        (kind, right[kind], count, f"{right[kind] / count:.0%}") for kind, count in cases.items()
    ]
    print_table(["retrainings", "right", "of", "share"], rows)


if __name__ == "__main__":
    main()
