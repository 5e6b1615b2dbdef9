"""What turns trained members into a model that serves."""

from collections.abc import Sequence

import numpy as np

from core.encoding import standardise, within_range
from core.examples import Examples
from core.network import Network, fold_scales
from core.table import LARGEST, Array, Column, Indices

MAX_TREND_NUMBERS = 128


def serving_form(network: Network, input_means: Array, factor: float) -> Network:
    """Fold in all that is constant: input scales and means, the temperature, the members' mean."""
    weights, biases = ([part.copy() for part in parts] for parts in fold_scales(network)[:2])
    biases[0] -= weights[0] @ input_means
    share = factor / len(weights[-1])
    weights[-1] *= share
    biases[-1] *= share
    return Network(tuple(weights), tuple(biases))


def sharpness(examples: Examples, rows: Indices, z: Array) -> float:
    """Return the factor on held-out z (one over the temperature) with the least loss."""
    objective, weights = examples.objective, examples.weights[rows]
    targets = objective.targets(examples.values[rows])
    low, high = -1.0, 1.0  # its logarithm, found by bisection
    for _ in range(8):
        middle = (low + high) / 2
        slope = (objective.delta(z * float(np.exp(middle)), targets) * z).sum(axis=0) @ weights
        # A prior at a factor of 1 keeps a few rows, all of them right, from claiming certainty.
        low, high = (low, middle) if slope + 10 * middle > 0 else (middle, high)
    return float(np.exp((low + high) / 2))


def trend(examples: Examples) -> Array:
    """Return the slopes of a ridge regression on the numbers that best follow the target."""
    encoding, rows = examples.encoding, examples.sample(2048)
    z = within_range(encoding, standardise(encoding, examples.cells[rows]))
    z[len(encoding.numbers) :] = 0  # a calendar goes round, and has no trend
    shares = examples.weights[rows] / examples.weights[rows].sum(dtype=np.float64)
    (values,) = examples.objective.targets(examples.values[rows])
    x = (z - (z @ shares)[:, None]) * np.sqrt(shares)
    y = (values - values @ shares) * np.sqrt(shares)
    norms = np.linalg.norm(x, axis=1) + 1e-6
    x /= norms[:, None]
    best = np.argsort(-np.abs(x @ y))[:MAX_TREND_NUMBERS]
    ridge = (0.01 + (len(best) - 1) / len(y)) * np.eye(len(best))
    slopes = np.zeros(len(z), np.float32)
    slopes[best] = np.linalg.solve(x[best] @ x[best].T + ridge, x[best] @ y) / norms[best]
    return slopes


def far_bounds(columns: Sequence[Column], ends: Array) -> tuple[Array, Array]:
    """A cell is far outside when it lies past the training range by half of that range."""
    low, high = ends.astype(np.float64)
    free = np.isnan(low) | [column.kind == "category" for column in columns]
    margin = high / 2 - low / 2
    with np.errstate(over="ignore"):
        bounds = np.where(free, [[-np.inf], [np.inf]], [low - margin, high + margin])
    low, high = bounds.clip(-LARGEST, LARGEST)
    return low, high
