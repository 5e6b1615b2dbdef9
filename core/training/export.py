"""From trained members to the served model: temperature scaling, constant folding and pruning."""

from dataclasses import replace

import numpy as np

from core.features.encoding import encode, standardise, within_range
from core.features.lookups import Lookup
from core.features.pipeline import Features
from core.losses import Poisson, SquaredError
from core.model import Model
from core.network import Network, fold_scales, outputs
from core.table import LARGEST, Array, Column, Indices, Table
from core.training.batches import Setup, TrainingData

MAX_TREND_NUMBERS = 128

FAR_EXPOSURE = 10  # times the greatest in training; the mean scales with it, but intervals do not
PRUNING_TOLERANCE = 0.002  # the share of the validation error that pruning may add
KEPT_SHARES = (1 / 8, 1 / 4, 1 / 2, 3 / 4)
MIN_ROWS_TO_PRUNE = 2500  # fewer are memorised, and so do not show what pruning loses
MIN_BINS_TO_PRUNE = 64  # fewer cost less than the other layers


def export_model(
    setup: Setup, columns: tuple[Column, ...], parameters: Array, factor: float
) -> Model:
    """Build the served model. `factor` is the inverse temperature."""
    data, layout, config = setup
    features, network = data.features, fold_scales(layout.view(parameters))
    lookups = (*features.target_encoding.lookups, *_embedding_lookups(features, network))
    return Model(
        columns,
        replace(features.encoding, lookups=lookups),
        _serving_form(network, data.input_means, factor),
        config.activation,
        features.objective,
        *_far_bounds(features, columns),
        trend=_trend(data) if isinstance(features.objective, SquaredError | Poisson) else None,
    )


def inverse_temperature(data: TrainingData, rows: Indices, z: Array) -> float:
    """Temperature scaling. A prior at 1 keeps a few rows, all right, from claiming certainty."""
    return data.best_factor(rows, z, reach=1, prior=10)


def _embedding_lookups(features: Features, network: Network) -> list[Lookup]:
    """Turn the embeddings of all members into one lookup for each column."""
    if network.embeddings is None:
        return []
    ends = np.cumsum([len(keys) + 1 for _, keys in features.target_encoding.embeddings])
    entries = np.hsplit(np.vstack(list(network.embeddings.mT)), ends[:-1])
    return [
        Lookup(*own, each.copy())
        for own, each in zip(features.target_encoding.embeddings, entries, strict=True)
    ]


def _serving_form(network: Network, input_means: Array, factor: float) -> Network:
    """Fold in all that is constant: the inputs' means, the temperature, the members' mean."""
    weights, biases = ([part.copy() for part in parts] for parts in network[:2])
    dense, embedded = np.split(weights[0], [len(input_means)], axis=2)
    members, units, _ = dense.shape
    biases[0] -= dense @ input_means
    if network.embeddings is not None:  # a member reads only its own embeddings
        own = np.eye(members, dtype=np.float32)[:, None, None, :, None]
        spread = embedded.reshape(members, units, -1, 1, network.embeddings.shape[-1]) * own
        weights[0] = np.concatenate([dense, spread.reshape(members, units, -1)], axis=2)
    if (shortcut := network.shortcut) is not None:
        biases[-1] -= shortcut @ input_means
        shortcut = shortcut * np.float32(factor / members)
    weights[-1] *= factor / members
    biases[-1] *= factor / members
    return Network(tuple(weights), tuple(biases), shortcut=shortcut)


def _trend(data: TrainingData) -> Array:
    """Return the slopes for linear extrapolation, by a ridge regression on the numbers."""
    features, rows = data.features, data.sample(2048)
    encoding = features.encoding
    z = within_range(encoding, standardise(encoding, features.cells[rows]))
    z[len(encoding.numbers) :] = 0  # a calendar goes round, and has no trend
    shares = features.weights[rows] / features.weights[rows].sum(dtype=np.float64)
    (values,) = features.objective.levels(features.values[rows])
    x = (z - (z @ shares)[:, None]) * np.sqrt(shares)
    y = (values - values @ shares) * np.sqrt(shares)
    norms = np.linalg.norm(x, axis=1) + 1e-6
    x /= norms[:, None]
    best = np.argsort(-np.abs(x @ y))[:MAX_TREND_NUMBERS]
    ridge = (0.01 + (len(best) - 1) / len(y)) * np.eye(len(best))
    slopes = np.zeros(len(z), np.float32)
    slopes[best] = np.linalg.solve(x[best] @ x[best].T + ridge, x[best] @ y) / norms[best]
    signs = features.signs[encoding.sources[: len(slopes)]]
    slopes[slopes * signs < 0] = 0
    return slopes


def _far_bounds(features: Features, columns: tuple[Column, ...]) -> tuple[Array, Array]:
    """A cell is far outside when it lies past the training range by half of that range."""
    low, high = features.ends.astype(np.float64)
    e = features.encoding
    is_read = (e.low < e.high)[: len(e.numbers), 0] | ~np.isin(e.numbers, e.dates)
    free = np.isnan(low) | np.isin(range(len(low)), e.numbers[is_read], invert=True)
    margin = high / 2 - low / 2
    with np.errstate(over="ignore"):
        bounds = np.where(free, [[-np.inf], [np.inf]], [low - margin, high + margin])
        for j in (j for j, column in enumerate(columns) if column.exposure):
            bounds[1, j] = FAR_EXPOSURE * high[j]
    low, high = bounds.clip(-LARGEST, LARGEST)
    return low, high


def prune(model: Model, sample: Table, held_out_error: float) -> Model:
    """Drop the bins that the first layer hardly uses, as most of a prediction's work is there."""
    e, objective = model.encoding, model.objective
    if len(e.bin_number) < MIN_BINS_TO_PRUNE:
        return model
    x = encode(e, sample.values, sample.texts)
    sizes = np.linalg.norm(model.network.weights[0], axis=(0, 1))[e.piecewise] * x[e.piecewise].std(
        axis=1
    )
    y = objective.output(outputs(model.network, model.activation, x).sum(axis=0))
    for share in KEPT_SHARES:
        kept = np.sort(np.argsort(-sizes)[: round(share * len(sizes))])
        lighter, inputs = _with_bins(model, kept, x)
        z = outputs(lighter.network, model.activation, x[inputs]).sum(axis=0)
        if objective.errors(z, y).mean() <= PRUNING_TOLERANCE * held_out_error:
            return lighter
    return model


def _with_bins(model: Model, kept: Indices, x: Array) -> tuple[Model, Indices]:
    """Replace each dropped bin by its regression on the remaining inputs of its number."""
    e, (weights, biases, *_) = model.encoding, model.network
    numbers, first = len(e.centre), weights[0].copy()
    stays = np.isin(range(len(e.bin_number)), kept)
    mean = x.mean(axis=1, keepdims=True)
    for number in np.unique(e.bin_number[~stays]):
        own = e.bin_number == number
        left = np.append(number, numbers + np.flatnonzero(own & stays))
        gone = numbers + np.flatnonzero(own & ~stays)
        basis = x[left] - mean[left]
        coefficients = np.linalg.solve(
            basis @ basis.T + 1e-2 * np.eye(len(left)), basis @ x[gone].T
        )
        first[:, :, left] += first[:, :, gone] @ coefficients.T.astype(np.float32)
    inputs = np.delete(np.arange(len(x)), numbers + np.flatnonzero(~stays))
    first = np.ascontiguousarray(first[:, :, inputs])
    bias = biases[0] + weights[0] @ mean - first @ mean[inputs]
    piecewise = {name: getattr(e, name)[kept] for name in ("bin_number", "bin_start", "bin_slope")}
    network = Network((first, *weights[1:]), (bias, *biases[1:]))
    if (shortcut := model.network.shortcut) is not None:  # it reads no bin
        network = network._replace(shortcut=shortcut[:, inputs[inputs < shortcut.shape[1]]])
    return replace(model, encoding=replace(e, **piecewise), network=network), inputs
