"""How often `drift` flags fresh rows, a halved unit and a new mix of categories, and its CPU time.

`--evidently` adds Evidently's drift report, which has the whole training table as its reference:

    uv run --group benchmarks --with evidently --with 'pandas<3' \\
        python -m benchmarks.drift --evidently

A fresh sample counts as flagged if anything in it is, and a changed one if the changed column is.
"""

import argparse
import os
import time
import warnings
from collections import defaultdict
from statistics import fmean, median

import numpy as np
from threadpoolctl import threadpool_limits

import core
from benchmarks import learners, public_tables
from benchmarks.service import print_table
from core.drift import drift
from core.profile import prediction_table

# Each has numbers and categories, and no column so sparse that Evidently refuses a sample of it.
TABLES = "credit_data", "Computers", "diamonds", "hpc_data"
SIZES = 50, 500
TRIALS = 6


def moonfit(split):
    dataset = learners.as_dataset(split)
    model, _ = core.fit(dataset.table, dataset.target, core.config_for("balanced"))

    def flagged(frame):
        table = learners.as_table(dataset.schema, frame)
        answers = prediction_table(core.predict(model, table).scores, model.profile.positive)
        of_columns, of_answers = drift(model.profile, table, answers)
        names = [*dataset.schema.names, "answers"]
        flags = [*of_columns.drifted, *of_answers.drifted]
        return {name for name, flag in zip(names, flags, strict=True) if flag}

    return flagged


def evidently(split):
    os.environ["DO_NOT_TRACK"] = "1"
    from evidently import DataDefinition, Dataset, Report
    from evidently.presets import DataDriftPreset

    kinds = DataDefinition(
        numerical_columns=list(split.X.select_dtypes("number")),
        categorical_columns=list(split.X.select_dtypes("category")),
    )
    reference = Dataset.from_pandas(split.X, kinds)

    def flagged(frame):
        report = Report([DataDriftPreset()], include_tests=True)
        tests = report.run(Dataset.from_pandas(frame, kinds), reference).dict()["tests"]
        failed = (test["metric_config"]["params"] for test in tests if test["status"] == "FAIL")
        return {params["column"] for params in failed if "column" in params}

    return flagged


def fresh(frame, rng):
    return frame, None


def halved_unit(frame, rng):
    column = rng.choice(frame.select_dtypes("number").columns)
    return frame.assign(**{column: frame[column] / 2}), column


def new_mix(frame, rng):
    """In a column with several categories, the commonest loses half its rows to the next."""
    varied = [name for name in frame.select_dtypes("category") if frame[name].nunique() > 1]
    column = rng.choice(varied)
    first, second = frame[column].value_counts().index[:2]
    moved = (frame[column] == first) & (rng.random(len(frame)) < 0.5)
    return frame.assign(**{column: frame[column].mask(moved, second)}), column


CASES = {"fresh rows": fresh, "a halved unit": halved_unit, "a new mix": new_mix}


def measure(detector):
    """For each size: the share of samples flagged in each case, and the median time."""
    hits, seconds, rng = defaultdict(list), defaultdict(list), np.random.default_rng(0)
    for split in map(public_tables.load, TABLES):
        flagged = detector(split)
        for size in SIZES:
            for case in [*CASES.values()] * TRIALS:
                frame, column = case(split.X_test.sample(size, random_state=rng), rng)
                started = time.process_time()
                names = flagged(frame)
                seconds[size].append(time.process_time() - started)
                hits[size, case].append(column in names if column else bool(names))
    for size in SIZES:
        shares = (f"{fmean(hits[size, case]):.0%}" for case in CASES.values())
        yield detector.__name__, size, *shares, f"{1000 * median(seconds[size]):.1f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--evidently", action="store_true", help="add Evidently; needs evidently")
    detectors = [moonfit, evidently] if parser.parse_args().evidently else [moonfit]
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        rows = (row for detector in detectors for row in measure(detector))
        print_table(["", "rows", *CASES, "CPU ms"], rows)


if __name__ == "__main__":
    main()
