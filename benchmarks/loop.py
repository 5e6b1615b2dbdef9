"""The training loop on equal work beside scikit-learn and PyTorch, alone, and on two cores."""

import argparse
import time
import warnings
from functools import partial
from itertools import pairwise
from statistics import fmean
from timeit import repeat
from typing import NamedTuple

import numpy as np
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

import core
from benchmarks.service import print_table
from tests.core.tables import numbers
from tests.samples import moons

FEATURES, CLASSES, RATE = 20, 3, 0.001


class Work(NamedTuple):
    hidden: tuple[int, ...]
    batch: int
    rows: int
    epochs: int

    @property
    def layers(self):
        return list(pairwise((FEATURES, *self.hidden, CLASSES)))

    @property
    def flops(self):
        """Three products a layer: forward, the weights' gradient, and, but for the first, back."""
        sizes = [before * after for before, after in self.layers]
        return 2 * (3 * sum(sizes) - sizes[0]) * self.rows * self.epochs


WORK = [
    Work((16,), 32, 2_048, 100),
    Work((64, 64), 128, 8_192, 50),
    Work((128, 128), 256, 8_192, 50),
    Work((512, 512), 512, 16_384, 10),
    Work((1024, 1024), 1024, 16_384, 5),
]


def table(rows):
    X = np.random.default_rng(0).standard_normal((rows, FEATURES), np.float32)
    return X, np.digitize(X[:, 0] + X[:, 1] * X[:, 2], [-0.5, 0.5])


def by_moonfit(work, X, y):
    config = core.Config(
        work.hidden,
        optimizer="adam",
        learning_rate=RATE,
        batch_size=work.batch,
        epochs=work.epochs,
        checkpoints=1,
        pinned=frozenset({"learning_rate"}),
    )
    core.fit(numbers(X), core.Target(y, CLASSES), config)


def by_scikit_learn(work, X, y):
    steps = {"batch_size": work.batch, "max_iter": work.epochs, "n_iter_no_change": work.epochs}
    MLPClassifier(work.hidden, alpha=0, learning_rate_init=RATE, **steps).fit(X, y)


def by_pytorch(work, X, y):
    import torch
    from torch import nn

    torch.set_num_threads(1)
    X, y = torch.from_numpy(X), torch.from_numpy(y)
    network = nn.Sequential(*(m for size in work.layers for m in (nn.Linear(*size), nn.ReLU())))
    network = network[:-1]
    adam = torch.optim.Adam(network.parameters(), RATE, fused=True)
    for _ in range(work.epochs):
        for rows in torch.randperm(len(X)).split(work.batch):
            adam.zero_grad()
            nn.functional.cross_entropy(network(X[rows]), y[rows]).backward()
            adam.step()


def seconds(action, timer=time.process_time, runs=3):
    return min(repeat(action, timer=timer, number=1, repeat=runs))


def equal_work(peers):
    A = np.ones((2048, 2048), np.float32)
    peak = 2 * len(A) ** 3 / seconds(lambda: A @ A)
    for work in WORK:
        ours, *theirs = (
            seconds(partial(by, work, *table(work.rows))) for by in (by_moonfit, *peers.values())
        )
        share = f"{work.flops / ours / peak:.0%} of {peak / 1e9:.0f} GFLOP/s"
        times = (f"{each:.2f}" for each in (ours, *theirs))
        yield work.hidden, work.batch, *times, f"{min(theirs) / ours:.2f}x", share


def plain(X, y, X_test):
    """What one would write in bare NumPy: 16 units and 1,000 full-batch steps."""
    rng = np.random.default_rng(0)
    mean, spread = X.mean(axis=0), X.std(axis=0)
    X, X_test = (X - mean) / spread, (X_test - mean) / spread
    W, b, V, c = rng.normal(size=(2, 16)), np.zeros(16), rng.normal(size=16) * 0.35, 0.0
    for _ in range(1000):
        hidden = np.maximum(X @ W + b, 0)
        error = (1 / (1 + np.exp(-(hidden @ V + c))) - y) / len(X)
        back = np.outer(error, V) * (hidden > 0)
        V, c = V - 0.5 * hidden.T @ error, c - 0.5 * error.sum()
        W, b = W - 0.5 * X.T @ back, b - 0.5 * back.sum(axis=0)
    return (np.maximum(X_test @ W + b, 0) @ V + c > 0).astype(int)


def two_moons():
    trials = [(*moons(300, seed), *moons(200, seed + 100)) for seed in range(30)]
    for name, train in {"plain NumPy": plain, "`core.train`": core.train}.items():
        right = [np.mean(train(X, y, X_test) == y_test) for X, y, X_test, y_test in trials]
        spent = fmean(seconds(partial(train, *trial[:3])) for trial in trials)
        yield name, f"{1e3 * spent:.1f}", f"{fmean(right):.2%}", f"{min(right):.1%}"


def two_cores():
    for rows in (100_000, 500_000):
        X, y = table(rows)
        fit = partial(core.fit, numbers(X), core.Target(y, CLASSES), core.config_for("balanced"))
        one, two = (
            seconds(partial(fit, budget=core.Budget(threads=n)), time.perf_counter, runs=2)
            for n in (1, 2)
        )
        yield f"{rows:,}", f"{one:.1f}", f"{two:.1f}", f"{one / two:.2f}x"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pytorch", action="store_true", help="add PyTorch; needs torch")
    peers = {"scikit-learn, s": by_scikit_learn}
    if parser.parse_args().pytorch:
        peers["PyTorch, s"] = by_pytorch
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        header = ["hidden", "batch", "moonfit, s", *peers, "to the faster", "share of the peak"]
        print_table(header, equal_work(peers))
        print_table(["two moons", "ms", "mean accuracy", "worst of 30"], two_moons())
        print_table(["`balanced`, rows", "one core, s", "two cores, s", "speed-up"], two_cores())


if __name__ == "__main__":
    main()
