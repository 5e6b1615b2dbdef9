"""Folding away the ramps that a model hardly uses, as most of its work is in its first layer."""

from dataclasses import replace

import numpy as np

from core.inputs.encoding import encode
from core.model import Model
from core.network import outputs
from core.table import Array, Indices, Table

TOLERANCE = 0.002  # how much of the held-out error the change in the answers may add
KEPT_SHARES = (1 / 8, 1 / 4, 1 / 2, 3 / 4)
FEWEST_ROWS = 2500  # of fewer, a model knows each by heart, so they do not show what is lost
FEWEST_RAMPS = 64  # fewer cost less than the other layers


def prune(model: Model, sample: Table, held_out_error: float) -> Model:
    """Return the model with the fewest ramps that answers a sample of rows nearly alike."""
    e, objective = model.encoding, model.objective
    if len(e.ramp_number) < FEWEST_RAMPS:
        return model
    x = encode(e, sample.values, sample.texts)
    sizes = np.linalg.norm(model.network.weights[0], axis=(0, 1))[e.ramps] * x[e.ramps].std(axis=1)
    y = objective.output(outputs(model.network, model.activation, x).sum(axis=0))
    for share in KEPT_SHARES:
        kept = np.sort(np.argsort(-sizes)[: round(share * len(sizes))])
        lighter, inputs = _with_ramps(model, kept, x)
        z = outputs(lighter.network, model.activation, x[inputs]).sum(axis=0)
        if objective.errors(z, y).mean() <= TOLERANCE * held_out_error:
            return lighter
    return model


def _with_ramps(model: Model, kept: Indices, x: Array) -> tuple[Model, Indices]:
    """Replace each other ramp by the best sum of its number's remaining inputs, and a constant."""
    e, (weights, biases, *_) = model.encoding, model.network
    numbers, first = len(e.centre), weights[0].copy()
    stays = np.isin(range(len(e.ramp_number)), kept)
    mean = x.mean(axis=1, keepdims=True)
    for number in np.unique(e.ramp_number[~stays]):
        own = e.ramp_number == number
        left = np.append(number, numbers + np.flatnonzero(own & stays))
        gone = numbers + np.flatnonzero(own & ~stays)
        basis = x[left] - mean[left]
        sums = np.linalg.solve(basis @ basis.T + 1e-2 * np.eye(len(left)), basis @ x[gone].T)
        first[:, :, left] += first[:, :, gone] @ sums.T.astype(np.float32)
    inputs = np.delete(np.arange(len(x)), numbers + np.flatnonzero(~stays))
    first = np.ascontiguousarray(first[:, :, inputs])
    bias = biases[0] + weights[0] @ mean - first @ mean[inputs]
    ramps = {name: getattr(e, name)[kept] for name in ("ramp_number", "ramp_start", "ramp_slope")}
    network = model.network._replace(weights=(first, *weights[1:]), biases=(bias, *biases[1:]))
    return replace(model, encoding=replace(e, **ramps), network=network), inputs
