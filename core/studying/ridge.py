"""One ridge regression on many sparse columns, and a few dense ones, by conjugate gradients."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from core.inputs.lookups import Bags
from core.table import Array, Indices, Mask

STEPS = 12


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


class Ids(NamedTuple):
    """A column for each slot, which is 1 in the rows that have it."""

    slots: Indices
    penalties: Array

    def times(self, coefficients: Array) -> Array:
        return coefficients.take(self.slots, axis=1)

    def back(self, values: Array | Mask) -> Array:
        return totals(self.slots, values, len(self.penalties))

    def diagonal(self, weights: Array) -> Array:
        return self.back(weights)


class Words(NamedTuple):
    """A column for each token."""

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


def solve(blocks: Sequence[Block], t: Array, weights: Array) -> list[Array]:
    """Return each block's coefficients, a row for each row of t, which has weights of its own."""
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
    for _ in range(STEPS):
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
