"""What turns trained members into a model that serves."""

from dataclasses import replace

import numpy as np

from core.inputs.encoding import standardise, within_range
from core.inputs.lookups import Lookup
from core.learning.examples import Examples, Setup, Study
from core.model import Model
from core.network import Network, fold_scales
from core.table import LARGEST, Array, Column, Indices

MAX_TREND_NUMBERS = 128


def finish(setup: Setup, columns: tuple[Column, ...], parameters: Array, factor: float) -> Model:
    """`factor` multiplies the outputs."""
    examples, layout, recipe = setup
    study, network = examples.study, fold_scales(layout.view(parameters))
    lookups = (*study.stage.lookups, *_vector_lookups(study, network))
    return Model(
        columns,
        replace(study.encoding, lookups=lookups),
        _serving_form(network, examples.input_means, factor),
        recipe.activation,
        study.objective,
        *_far_bounds(study),
        trend=None if study.objective.classes else _trend(examples),
    )


def sharpness(examples: Examples, rows: Indices, z: Array) -> float:
    """Return the factor on held-out z (one over the temperature) with the least loss."""
    objective, weights = examples.study.objective, examples.study.weights[rows]
    targets = examples.targets(rows)
    low, high = -1.0, 1.0  # its logarithm, found by bisection
    for _ in range(8):
        middle = (low + high) / 2
        slope = (objective.delta(z * float(np.exp(middle)), targets) * z).sum(axis=0) @ weights
        # A prior at a factor of 1 keeps a few rows, all of them right, from claiming certainty.
        low, high = (low, middle) if slope + 10 * middle > 0 else (middle, high)
    return float(np.exp((low + high) / 2))


def _vector_lookups(study: Study, network: Network) -> list[Lookup]:
    """Look up the vectors of all members at once."""
    if network.vectors is None:
        return []
    ends = np.cumsum([len(keys) + 1 for _, keys in study.stage.vectors])
    entries = np.hsplit(np.vstack(list(network.vectors.mT)), ends[:-1])
    return [
        Lookup(*own, each.copy()) for own, each in zip(study.stage.vectors, entries, strict=True)
    ]


def _serving_form(network: Network, input_means: Array, factor: float) -> Network:
    """Fold in all that is constant: the inputs' means, the temperature, the members' mean."""
    weights, biases = ([part.copy() for part in parts] for parts in network[:2])
    dense, learnt = np.split(weights[0], [len(input_means)], axis=2)
    members, units, _ = dense.shape
    biases[0] -= dense @ input_means
    if network.vectors is not None:  # a member reads its own vectors alone
        own = np.eye(members, dtype=np.float32)[:, None, None, :, None]
        spread = learnt.reshape(members, units, -1, 1, network.vectors.shape[-1]) * own
        weights[0] = np.concatenate([dense, spread.reshape(members, units, -1)], axis=2)
    weights[-1] *= factor / members
    biases[-1] *= factor / members
    return Network(tuple(weights), tuple(biases))


def _trend(examples: Examples) -> Array:
    """Return the slopes of a ridge regression on the numbers that best follow the target."""
    study, rows = examples.study, examples.sample(2048)
    encoding = study.encoding
    z = within_range(encoding, standardise(encoding, study.cells[rows]))
    z[len(encoding.numbers) :] = 0  # a calendar goes round, and has no trend
    shares = study.weights[rows] / study.weights[rows].sum(dtype=np.float64)
    (values,) = study.objective.levels(study.values[rows])
    x = (z - (z @ shares)[:, None]) * np.sqrt(shares)
    y = (values - values @ shares) * np.sqrt(shares)
    norms = np.linalg.norm(x, axis=1) + 1e-6
    x /= norms[:, None]
    best = np.argsort(-np.abs(x @ y))[:MAX_TREND_NUMBERS]
    ridge = (0.01 + (len(best) - 1) / len(y)) * np.eye(len(best))
    slopes = np.zeros(len(z), np.float32)
    slopes[best] = np.linalg.solve(x[best] @ x[best].T + ridge, x[best] @ y) / norms[best]
    return slopes


def _far_bounds(study: Study) -> tuple[Array, Array]:
    """A cell is far outside when it lies past the training range by half of that range."""
    low, high = study.ends.astype(np.float64)
    e = study.encoding
    is_read = (e.low < e.high)[: len(e.numbers), 0] | ~np.isin(e.numbers, e.dates)
    free = np.isnan(low) | np.isin(range(len(low)), e.numbers[is_read], invert=True)
    margin = high / 2 - low / 2
    with np.errstate(over="ignore"):
        bounds = np.where(free, [[-np.inf], [np.inf]], [low - margin, high + margin])
    low, high = bounds.clip(-LARGEST, LARGEST)
    return low, high
