"""`explain` beside SHAP's model-agnostic explainer: how well they agree, and their CPU time.

SHAP has its default settings, and 100 random training rows as its background. With those it is
exact up to ten columns, and samples permutations past that. Both ask the same `balanced` model.
Arguments choose tables by name.
"""

import sys
import time
from statistics import geometric_mean

import numpy as np
import shap
from threadpoolctl import threadpool_limits

import core
from benchmarks import learners, public_tables
from benchmarks.service import print_table
from core.explain import explain

ROWS, BACKGROUND_ROWS = 40, 100


def timed(function, *arguments):
    started = time.process_time()
    result = function(*arguments)
    return result, time.process_time() - started


def by_moonfit(model, table):
    return explain(model, table, core.predict(model, table)).contributions


def compare(name):
    """The correlation of all contributions, and each explainer's seconds for a row."""
    split = public_tables.load(name)
    dataset = learners.as_dataset(split)
    model, _ = core.fit(dataset.table, dataset.target, core.config_for("balanced"))
    asked = learners.as_table(dataset.schema, split.X_test[:ROWS])

    def answer(cells):
        return core.predict(model, core.Table(asked.columns, cells)).scores

    background = shap.sample(dataset.table.values, BACKGROUND_ROWS, random_state=0)
    explainer = shap.Explainer(answer, background, seed=0)
    explainer(asked.values[:1], silent=True)  # compiles it
    theirs, their_seconds = timed(lambda: explainer(asked.values, silent=True).values)
    ours, our_seconds = timed(by_moonfit, model, asked)
    if classes := dataset.target.classes:
        watched = dataset.target.positive if classes == 2 else answer(asked.values).argmax(axis=1)
        theirs = theirs[np.arange(len(ours)), :, watched]
    correlation = np.corrcoef(ours.ravel(), theirs.ravel())[0, 1]
    return len(asked.columns), correlation, our_seconds / len(ours), their_seconds / len(ours)


def main():
    correlations, speeds = [], []

    def row(name):
        columns, correlation, ours, theirs = compare(name)
        correlations.append(correlation)
        speeds.append(theirs / ours)
        times = f"{1000 * ours:.2f}", f"{1000 * theirs:.0f}"
        return name, columns, f"{correlation:.3f}", *times, f"{theirs / ours:.0f}x"

    header = ["table", "columns", "correlation", "moonfit, ms a row", "SHAP, ms a row", "speed"]
    with threadpool_limits(1):
        print_table(header, map(row, sys.argv[1:] or public_tables.TUNING))
    print(f"\nCorrelation: mean {np.mean(correlations):.3f}, least {min(correlations):.3f}")
    print(f"Speed over SHAP's: geometric mean {geometric_mean(speeds):.0f}x")


if __name__ == "__main__":
    main()
