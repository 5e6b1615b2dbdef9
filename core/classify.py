"""The shortest way in: arrays of numbers in, labels out."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from core.config import Config
from core.fit import fit
from core.model import predict
from core.notices import FitError
from core.table import Column, Table, Target

# One small network that learns from every row, since nobody reads its report.
QUICK = Config(
    hidden=(32, 32),
    optimizer="adam",
    learning_rate=0.05,
    batch_size=256,
    epochs=20,
    anneal=True,
    checkpoints=1,
    min_steps=100,
)


def train(X_train: ArrayLike, y_train: ArrayLike, X_test: ArrayLike) -> NDArray[Any]:
    """Train on the first two, and return one of `y_train`'s labels for each test row."""
    known, asked = np.asarray(X_train, dtype=float), np.asarray(X_test, dtype=float)
    labels, indices = np.unique(np.asarray(y_train), return_inverse=True)
    if known.ndim != 2 or known.shape[1:] != asked.shape[1:] or indices.shape != known.shape[:1]:
        raise FitError(
            "shape", "Give two matrices of one width, and a label for each row to learn."
        )
    if len(labels) < 2:
        return labels.repeat(len(asked))
    columns = tuple(Column(f"x{j}") for j in range(known.shape[1]))
    model, _ = fit(Table(columns, known), Target(indices, len(labels)), QUICK)
    return np.asarray(labels[predict(model, Table(columns, asked)).values.astype(int)])
