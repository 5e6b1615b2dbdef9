"""Monotone constraints and intervals beside LightGBM's, and few-shot text beside a linear SVM.

The tables are those outside the tuning. For text, give the `train.csv` and `test.csv` of Banking77
(Casanueva and others, 2020), or any two files with the columns `text` and `category`.
"""

import argparse
import warnings
from dataclasses import replace

import lightgbm
import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

import core
from benchmarks import public_tables
from benchmarks.accuracy import error
from benchmarks.learners import as_dataset, as_table
from benchmarks.public_tables import Split
from benchmarks.service import print_table

LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
LARGE_SEGMENT = 300  # test rows
CONFIG = core.config_for("balanced")


def trained(split, config=CONFIG):
    """The model, its report, the test rows as it takes them, and its classes."""
    read = as_dataset(split)
    model, report = core.fit(read.table, replace(read.target, positive=1), config)
    return model, report, as_table(read.schema, split.X_test), read.schema.classes


def light_gbm(split, **options):
    kind = lightgbm.LGBMClassifier if split.classes else lightgbm.LGBMRegressor
    model = kind(n_jobs=1, verbose=-1, **options).fit(split.X, split.y)
    return (model.predict_proba if split.classes else model.predict)(split.X_test)


def monotone(name, split):
    """Constrain the two numbers that follow the target most, in the direction that they do."""
    follows = split.X.select_dtypes("number").corrwith(pd.Series(split.y), method="spearman")
    signs = {column: int(np.sign(follows[column])) for column in follows.abs().nlargest(2).index}
    free, bound = (
        error(core.predict(model, rows).scores, split)
        for each in ({}, signs)
        for model, _, rows, _ in [trained(split, replace(CONFIG, monotone=tuple(each.items())))]
    )
    theirs = light_gbm(split, monotone_constraints=[signs.get(column, 0) for column in split.X])
    return name, f"{bound / free:.3f}", f"{bound / error(theirs, split):.3f}"


def intervals(name, split):
    def pinball(quantiles):
        excess = split.y_test[:, None] - quantiles
        return np.maximum(LEVELS * excess, (LEVELS - 1) * excess).mean()

    model, _, rows, _ = trained(split)
    ours = core.quantiles(model, rows, core.predict(model, rows).scores, LEVELS)
    theirs = np.transpose([light_gbm(split, objective="quantile", alpha=a) for a in LEVELS])
    covered = pd.Series((ours[:, 0] <= split.y_test) & (split.y_test <= ours[:, -1]))
    shares = [covered.mean()]
    for _, cells in split.X_test.items():
        is_few = cells.dtype == "category" or cells.nunique() < 8
        segments = covered.groupby(
            (cells if is_few else pd.qcut(cells, 5, duplicates="drop")).astype(str).to_numpy()
        )
        shares += segments.mean()[segments.size() >= LARGE_SEGMENT].tolist()
    spread = f"{min(shares):.0%} to {max(shares):.0%}"
    return name, f"{pinball(ours) / pinball(theirs):.3f}", f"{shares[0]:.0%}", spread


def few_shot(train, test, examples):
    some, labels = train.groupby("category").head(examples), sorted(set(train.category))
    y, y_test = (each.category.map(labels.index).to_numpy() for each in (some, test))
    split = Split(some[["text"]], y, test[["text"]], y_test, len(labels))
    model, report, rows, classes = trained(split)
    real = np.mean(np.array(classes)[core.predict(model, rows).values] == y_test)
    tf_idf = make_union(
        TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True),
    )
    svm = make_pipeline(tf_idf, LinearSVC()).fit(some.text, y).score(test.text, y_test)
    return examples, *(f"{each:.3f}" for each in (real, report.metrics["accuracy"], svm))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--text", nargs=2, metavar=("TRAIN", "TEST"))
    files = parser.parse_args().text
    splits = {name: public_tables.load(name) for name in public_tables.OTHERS}
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        print_table(
            ["monotone", "error / unconstrained", "error / LightGBM's"],
            (monotone(name, split) for name, split in splits.items() if split.classes <= 2),
        )
        print_table(
            ["intervals", "pinball loss / LightGBM's", "90% cover", "in large segments"],
            (intervals(name, split) for name, split in splits.items() if not split.classes),
        )
        if files:
            train, test = map(pd.read_csv, files)
            header = ["examples a class", "accuracy", "reported", "linear SVM"]
            print_table(header, (few_shot(train, test, count) for count in (2, 5, 20)))


if __name__ == "__main__":
    main()
