"""A quick additive model of the encoded inputs, against which ids and links are judged."""

import numpy as np

from core.inputs.encoding import Encoding, encode
from core.studying.ridge import Dense
from core.table import Array

MOST_INPUTS = 192


def smooth_basis(encoding: Encoding, cells: Array, t: Array) -> Dense:
    """Span a constant, and the inputs that best follow t, which is (outputs, rows)."""
    rows, width = len(cells), len(encoding.sources)
    sample = slice(None, None, max(1, rows // 4096, rows * width >> 22))
    x = encode(encoding, cells[sample])
    mean = x.mean(axis=1, keepdims=True)
    x -= mean
    follows = np.linalg.norm(x @ t[:, sample].T, axis=1) / (np.linalg.norm(x, axis=1) + 1e-6)
    best = np.argsort(-follows)[: min(MOST_INPUTS, rows // 10, 2**25 // rows)]
    x, chunk = np.ones((len(best) + 1, rows), np.float32), 2**18 // (width + 1) + 64
    for at in range(0, rows, chunk):
        x[:-1, at : at + chunk] = encode(encoding, cells[at : at + chunk])[best] - mean[best]
    variances, axes = np.linalg.eigh(x @ x.T / rows)
    solid = variances > 1e-5 * variances[-1]
    return Dense((axes[:, solid] / np.sqrt(variances[solid])).T @ x, 1 / variances[solid])


def residuals(smooth: Dense, t: Array) -> Array:
    return t - smooth.times(smooth.back(t) / t.shape[1])
