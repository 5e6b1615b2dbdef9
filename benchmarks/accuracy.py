"""Test error and fitting time of the presets, beside the usual learners for tables."""

import argparse
import time
import warnings
from functools import partial
from statistics import fmean, geometric_mean

import matplotlib.pyplot as plt
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import learners, public_tables, working_tables
from benchmarks.service import print_table

PRESETS = {name: partial(learners.moonfit, name) for name in ("fast", "balanced", "best")}
PEERS = {
    "scikit-learn MLP": learners.sklearn_mlp,
    "LightGBM": learners.light_gbm,
    "CatBoost": learners.cat_boost,
}
WORKING_PEERS = {
    "LightGBM": learners.light_gbm,
    "CatBoost": learners.cat_boost,
    "TF-IDF": learners.tf_idf,
}
LOWEST_RATIO = 0.5  # no single table may carry the mean
SEEDS = 3  # of a preset; a peer is fitted once


def error(answers, split):
    """The RMSE, or for classes the root of the Brier score."""
    truth = np.eye(split.classes)[split.y_test] if split.classes else split.y_test
    return np.sqrt(np.square(answers - truth).sum() / len(truth))


def measure(learner, split, seeds):
    """The mean test error, and the mean CPU seconds of a fit; None if the table does not suit."""
    errors, seconds = [], []
    for seed in range(seeds):
        if (fit := learner(split, seed)) is None:
            return None
        started = time.process_time()
        answer = fit()
        seconds.append(time.process_time() - started)
        errors.append(error(answer(), split))
    return fmean(errors), fmean(seconds)


def compare(results, name, other):
    """For each table: the error over the other's, and how many times faster the fit is."""
    pairs = [(table[name], table[other]) for table in results.values()]
    return [max(a[0] / b[0], LOWEST_RATIO) for a, b in pairs], [b[1] / a[1] for a, b in pairs]


def summary(results, preset, peer):
    errors, speeds = compare(results, preset, peer)
    worst, table = max(zip(errors, results, strict=True))
    means = f"{geometric_mean(errors):.3f}", f"{geometric_mean(speeds):.3g}x"
    return preset, peer, *means, f"{worst:.2f} ({table})"


def plot(results, names, path):
    figure, axes = plt.subplots(figsize=(7, 4), layout="constrained")
    for name in names:
        seconds = geometric_mean(table[name][1] for table in results.values())
        point = seconds, geometric_mean(compare(results, name, "CatBoost")[0])
        colour, label = ("#4f46e5", f"moonfit {name}") if name in PRESETS else ("#64748b", name)
        axes.scatter(*point, color=colour, s=60, zorder=2)
        axes.annotate(label, point, (0, 8), textcoords="offset points", ha="center", color=colour)
    axes.set(xscale="log", xlabel="CPU seconds to fit", ylabel="test error / CatBoost's")
    axes.set_title(f"Geometric means over {len(results)} tables; lower left is better")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.margins(0.12)
    axes.grid(alpha=0.3)
    figure.savefig(path, dpi=130)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--realmlp", action="store_true", help="add RealMLP; needs pytabkit")
    parser.add_argument("--skrub", action="store_true", help="add its pipeline; needs skrub")
    parser.add_argument("--autogluon", action="store_true", help="add it; needs autogluon.tabular")
    parser.add_argument("--others", action="store_true", help="use tables outside the tuning")
    parser.add_argument("--working", action="store_true", help="use ids, text, dates and amounts")
    parser.add_argument("--only", nargs="+", choices=PRESETS, help="run these presets, and no peer")
    parser.add_argument("--tables", nargs="+", metavar="NAME", help="run only these tables")
    parser.add_argument("--plot", metavar="FILE", help="draw error against time")
    options = parser.parse_args()
    source, tables = public_tables, public_tables.OTHERS if options.others else public_tables.TUNING
    peers = PEERS | ({"RealMLP": learners.real_mlp} if options.realmlp else {})
    if options.working:
        source, tables, peers = working_tables, working_tables.TABLES, dict(WORKING_PEERS)
    peers |= {"skrub": learners.skrub_pipeline} if options.skrub else {}
    peers |= {"AutoGluon": learners.auto_gluon} if options.autogluon else {}
    everyone = {name: PRESETS[name] for name in options.only} if options.only else PRESETS | peers
    results = {}

    def row(table):
        split = source.load(table)
        own = results[table] = {
            name: measure(learner, split, SEEDS if name in PRESETS else 1)
            for name, learner in everyone.items()
        }
        cells = ["{:.5g} in {:.2f} s".format(*each) if each else "" for each in own.values()]
        own["the best peer"] = min(filter(None, map(own.get, peers)), default=None)
        return table, "{:,} x {}".format(*split.X.shape), *cells

    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        print_table(["table", "shape", *everyone], map(row, options.tables or tables))
    if options.only:
        return
    rivals = [
        peer for peer in [*peers, "the best peer"] if all(own[peer] for own in results.values())
    ]
    print_table(
        ["preset", "peer", "error / peer's", "speed / peer's", "worst error ratio"],
        (summary(results, preset, peer) for preset in PRESETS for peer in rivals),
    )
    if options.plot:
        plot(results, everyone, options.plot)


if __name__ == "__main__":
    main()
