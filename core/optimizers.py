"""Optimizers: SGD, Adam and Muon. Parameters move by -rate * direction.

An optimizer's fields are its state, and `step` overwrites the gradient g with the direction.
"""

from dataclasses import dataclass
from math import sqrt

import numpy as np

from core.config import Config
from core.network import Layout
from core.table import Array

NEWTON_SCHULZ_STEPS = 3


@dataclass(slots=True)
class Sgd:
    """v = momentum * v + g."""

    velocity: Array
    momentum: float

    def step(self, g: Array) -> None:
        if self.momentum:
            g += self.momentum * self.velocity
            self.velocity[...] = g


@dataclass(slots=True)
class Adam:
    """The running mean of g over the root of the running mean of g², both unbiased."""

    m: Array  # both are kept without their factors 1 - beta, which join the corrections
    v: Array
    beta1: float
    beta2: float = 0.95
    t: int = 0

    def step(self, g: Array) -> None:
        g += 1e-15  # or the sums of a dead unit decay into subnormal numbers, which are slow
        self.t += 1
        self.m *= self.beta1
        self.m += g
        self.v *= self.beta2
        self.v += np.square(g, out=g)
        m_correction = (1 - self.beta1) / (1 - self.beta1**self.t)
        v_correction = sqrt((1 - self.beta2) / (1 - self.beta2**self.t))
        np.sqrt(self.v, out=g)
        g += 1e-8 / v_correction
        np.divide(self.m, g, out=g)
        g *= m_correction / v_correction


@dataclass(slots=True)
class Muon:
    """Nesterov momentum on a stack of wide matrices, orthogonalised, sized like an Adam step."""

    velocity: Array
    momentum: float

    def step(self, g: Array) -> None:
        self.velocity += g
        self.velocity *= self.momentum
        X = g + self.velocity
        np.matmul(0.2 * sqrt(g.shape[2]) * inverse_root(X @ X.mT), X, out=g)


def inverse_root(A: Array) -> Array:
    """Return Q near (X Xᵀ)^(-1/2), given A = X Xᵀ, so that Q X has its singular values near 1.

    This is the Newton-Schulz iteration X = (a + bA + cA²) X, followed on the small matrix A alone.
    """
    a, b, c = 3.4445, -4.7750, 2.0315
    identity = a * np.eye(A.shape[1], dtype=A.dtype)
    norm = np.sqrt(np.einsum("mij,mij->m", A, A))[:, None, None] + 1e-18
    A = A / norm
    Q = B = identity + b * A + c * A @ A
    for _ in range(NEWTON_SCHULZ_STEPS - 1):
        A = B @ A @ B
        B = identity + b * A + c * A @ A
        Q = B @ Q
    return np.asarray(Q / np.sqrt(norm))


def rules(config: Config, layout: Layout, gradient: Array) -> list[tuple[Sgd | Adam | Muon, Array]]:
    """Divide a flat gradient into parts, and return each with the rule that steps it."""
    if config.optimizer == "sgd":
        return [(Sgd(np.zeros_like(gradient), config.momentum), gradient)]
    # Muon suits the hidden matrices, which come first in the layout. Adam takes the rest.
    hidden = layout.view(gradient).weights[:-1] if config.optimizer == "muon" else ()
    wide = [g.mT if g.shape[1] > g.shape[2] else g for g in hidden]
    rest = gradient[:, sum(g[0].size for g in hidden) :]
    adam = Adam(np.zeros_like(rest), np.zeros_like(rest), config.momentum)
    return [*((Muon(np.zeros_like(g), config.momentum), g) for g in wide), (adam, rest)]
