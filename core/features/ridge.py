"""Ridge regression on sparse and dense blocks of columns, cross-validated in one solve."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from core.features.encoding import Encoding, encode
from core.features.text import Bags
from core.table import Array, Indices, Mask

CONJUGATE_GRADIENT_STEPS = 12

MAX_INPUTS = 192
MAX_DUAL_ROWS = 3000


class Block(Protocol):
    """Some columns X of the regression. Coefficients and rows lie on the last axis."""

    @property
    def penalties(self) -> Array: ...

    def times(self, coefficients: Array) -> Array:
        """Return X b."""

    def back(self, values: Array) -> Array:
        """Return Xᵀ v."""

    def diagonal(self, weights: Array) -> Array:
        """Return that of Xᵀ W X, or near enough."""

    def kernel(self) -> Array:
        """Return X Xᵀ, with each column over its penalty."""


class Dense(NamedTuple):
    """Orthogonal columns, each with a mean square of 1."""

    basis: Array  # (columns, rows)
    penalties: Array

    def times(self, coefficients: Array) -> Array:
        return np.asarray(coefficients @ self.basis)

    def back(self, values: Array) -> Array:
        return np.asarray(values @ self.basis.T)

    def diagonal(self, weights: Array) -> Array:
        return np.asarray(weights.sum(axis=1, keepdims=True))

    def kernel(self) -> Array:
        return np.asarray(self.basis.T / self.penalties @ self.basis)


class Ids(NamedTuple):
    """A one-hot column for each value of an id."""

    slots: Indices
    penalties: Array

    def times(self, coefficients: Array) -> Array:
        return coefficients.take(self.slots, axis=1)

    def back(self, values: Array | Mask) -> Array:
        return totals(self.slots, values, len(self.penalties))

    def diagonal(self, weights: Array) -> Array:
        return self.back(weights)

    def kernel(self) -> Array:
        return np.asarray((self.slots[:, None] == self.slots) / self.penalties[self.slots])


class Words(NamedTuple):
    """A bag-of-words column for each token."""

    which: Indices  # each row's bag
    bags: Bags
    penalties: Array

    def times(self, coefficients: Array) -> Array:
        return self.bags.sums(coefficients).take(self.which, axis=1)

    def back(self, values: Array) -> Array:
        per_bag = totals(self.which, values, len(self.bags.sizes))
        return self.bags.totals(per_bag, len(self.penalties))

    def diagonal(self, weights: Array) -> Array:
        return self.back(weights * self.bags.scales[self.which])

    def kernel(self) -> Array:
        slots, sizes, scales = self.bags
        X = np.zeros((len(sizes), len(self.penalties)), np.float32)
        X[np.arange(len(sizes)).repeat(sizes), slots] = scales.repeat(sizes)
        X /= np.sqrt(self.penalties)
        return np.asarray((X @ X.T)[self.which][:, self.which])


def solve(blocks: Sequence[Block], t: Array, fold_weights: Array) -> list[Array]:
    """Fit t once for each row of weights. Return each block's (folds * outputs, columns)."""
    outputs, rows = t.shape
    columns = sum(len(block.penalties) for block in blocks)
    if rows <= min(MAX_DUAL_ROWS, 200 * outputs) and rows * columns <= 2**26:
        return _solve_dual(blocks, t, fold_weights)
    tiled = np.tile(t, (len(fold_weights), 1))
    return _conjugate_gradients(blocks, tiled, fold_weights.repeat(outputs, axis=0))


def _solve_dual(blocks: Sequence[Block], t: Array, fold_weights: Array) -> list[Array]:
    """The kernel form, whose cost grows with the rows and hardly with the outputs."""
    kernel = np.sum([block.kernel() for block in blocks], axis=0, dtype=float)
    duals = np.zeros((len(fold_weights), *t.shape))
    for dual, weights in zip(duals, fold_weights, strict=True):
        rows = np.flatnonzero(weights)
        system = kernel[rows][:, rows] + np.diag(1 / weights[rows].astype(float))
        dual[:, rows] = np.linalg.solve(system, t[:, rows].T).T
    stacked = duals.reshape(-1, t.shape[1])
    return [(block.back(stacked) / block.penalties).astype(np.float32) for block in blocks]


def _conjugate_gradients(blocks: Sequence[Block], t: Array, weights: Array) -> list[Array]:
    cuts = np.cumsum([len(block.penalties) for block in blocks])[:-1]
    penalties = np.concatenate([block.penalties for block in blocks], dtype=np.float32)

    def back(values: Array) -> Array:
        return np.hstack([block.back(values) for block in blocks])

    def normal(b: Array) -> Array:
        """Return (Xᵀ W X + penalties) b."""
        parts = zip(blocks, np.hsplit(b, cuts), strict=True)
        fitted = sum(block.times(part) for block, part in parts)
        return np.asarray(back(weights * fitted) + penalties * b)

    sizes = [block.diagonal(weights) + block.penalties for block in blocks]
    diagonal = np.hstack(sizes, dtype=np.float32)
    r = back(weights * t)
    b, p, before = np.zeros_like(r), np.zeros_like(r), np.ones((len(r), 1), np.float32)
    for _ in range(CONJUGATE_GRADIENT_STEPS):
        z = r / diagonal
        size = np.vecdot(r, z)[:, None] + 1e-20
        p = z + size / before * p
        q = normal(p)
        step = size / (np.vecdot(p, q)[:, None] + 1e-12)
        b += step * p
        r -= step * q
        before = size
    return np.hsplit(b, cuts)


def totals(slots: Indices, values: Array | Mask, count: int) -> Array:
    """Sum (any, rows) values by their rows' slots."""
    return np.array([np.bincount(slots, each, count) for each in values], np.float32)


def additive_basis(encoding: Encoding, cells: Array, t: Array) -> Dense:
    """Return the basis of a quick additive model: a constant, and the inputs nearest to t."""
    rows, width = len(cells), len(encoding.sources)
    sample = slice(None, None, max(1, rows // 4096, rows * width >> 22))
    x = encode(encoding, cells[sample])
    mean = x.mean(axis=1, keepdims=True)
    x -= mean
    follows = np.linalg.norm(x @ t[:, sample].T, axis=1) / (np.linalg.norm(x, axis=1) + 1e-6)
    best = np.argsort(-follows)[: min(MAX_INPUTS, rows // 10, 2**25 // rows)]
    x, chunk = np.ones((len(best) + 1, rows), np.float32), 2**18 // (width + 1) + 64
    for at in range(0, rows, chunk):
        x[:-1, at : at + chunk] = encode(encoding, cells[at : at + chunk])[best] - mean[best]
    variances, axes = np.linalg.eigh(x @ x.T / rows)
    solid = variances > 1e-5 * variances[-1]
    return Dense((axes[:, solid] / np.sqrt(variances[solid])).T @ x, 1 / variances[solid])


def additive_residuals(additive: Dense, t: Array) -> Array:
    return t - additive.times(additive.back(t) / t.shape[1])
