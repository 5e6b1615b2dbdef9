"""Losses, each with its link function and its gradient.

z is the last layer's sum, y the output and t its target. Outputs lie on the second axis from the
end, and rows on the last.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from statistics import NormalDist
from typing import ClassVar

import numpy as np

from core.config import Loss
from core.network import ONE, sigmoid
from core.notices import FitError
from core.table import LARGEST, Array, Indices, unit_of

QUANTILE_LEVELS = np.array(
    [0.01, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95, 0.99], np.float32
)
NORMAL_SCORES = np.array([NormalDist().inv_cdf(level) for level in QUANTILE_LEVELS.tolist()])


class BaseObjective(ABC):
    loss: ClassVar[Loss] = "squared_error"
    link_name = "identity"
    classes = 0
    outputs = 1
    floor = -LARGEST  # no prediction is lower

    def targets(self, values: Array | Indices) -> Array:
        """Return t for labels or numbers."""
        return values[..., None, :].astype(np.float32)

    def levels(self, values: Array | Indices) -> Array:
        """Return what a linear model should fit in place of z, with a mean of 0."""
        t = self.targets(values).clip(-1e3, 1e3)  # a row of little weight may lie far out
        return np.asarray(t - t.mean(axis=1, keepdims=True))

    @abstractmethod
    def output(self, z: Array) -> Array:
        """Return y."""

    @abstractmethod
    def link(self, y: Array) -> Array:
        """Return the z that gives about this y."""

    def losses(self, z: Array, t: Array) -> Array:
        """Return the loss of each row."""
        return 0.5 * self.errors(z, t)

    def errors(self, z: Array, t: Array) -> Array:
        """Return each row's squared error, which is the criterion for early stopping.

        Cross-entropy would stop at the first overconfidence, which temperature scaling mends later.
        """
        return np.asarray(np.square(self.output(z) - t).sum(axis=-2))

    def delta(self, z: Array, t: Array) -> Array:
        """Return the derivative of each row's loss with respect to z."""
        return self.output(z) - t

    def extrapolate(self, rise: Array) -> Array:
        """Return what to add to z for a trend's rise past the training range."""
        return rise

    @abstractmethod
    def predict(self, z: Array) -> Array:
        """Map (outputs, rows) to (rows, classes) probabilities, or to a number for each row."""


@dataclass(frozen=True)
class SquaredError(BaseObjective):
    """Regression with an identity link: a number is centre + spread * z."""

    centre: float
    spread: float  # 0 for a constant
    floor: float = -LARGEST

    def targets(self, values: Array | Indices) -> Array:
        unit = unit_of(self.spread)
        return super().targets((values / unit - self.centre / unit) / (self.spread / unit or 1))

    def output(self, z: Array) -> Array:
        return z

    def link(self, y: Array) -> Array:
        return y

    def predict(self, z: Array) -> Array:
        numbers = self.centre + np.float64(self.spread) * z[0]
        return np.asarray(np.minimum(np.maximum(numbers, self.floor), LARGEST))


@dataclass(frozen=True)
class Poisson(BaseObjective):
    """Poisson regression with a log link: an amount is mean * exp(spread * z)."""

    loss: ClassVar[Loss] = "poisson"
    link_name = "log"
    floor = 0.0
    REACH = (-30.0, 20.0)  # of the exponent

    mean: float
    spread: float

    def targets(self, values: Array | Indices) -> Array:
        return super().targets(values / self.mean)

    def levels(self, values: Array | Indices) -> Array:
        t = self.link(self.targets(values) + np.float32(np.mean(values == 0) + 1e-3))
        return np.asarray(t - t.mean())

    def output(self, z: Array) -> Array:
        return np.asarray(np.exp((self.spread * z).clip(*self.REACH)))

    def link(self, y: Array) -> Array:
        return np.asarray(np.log(y + 1e-30) / self.spread)

    def losses(self, z: Array, t: Array) -> Array:
        """Return half the deviance."""
        terms = (self.output(z) - t) / self.spread - t * (z - self.link(t))
        return np.asarray(terms / self.spread)[..., 0, :]

    def errors(self, z: Array, t: Array) -> Array:
        """The squared error would heed only the few largest amounts."""
        return self.losses(z, t)

    def extrapolate(self, rise: Array) -> Array:
        """An amount goes on rising in a straight line, not exponentially."""
        return np.minimum(rise, np.log1p(self.spread * np.maximum(rise, 0)) / self.spread)

    def delta(self, z: Array, t: Array) -> Array:
        return super().delta(z, t) / self.spread

    def predict(self, z: Array) -> Array:
        return np.asarray(np.minimum(self.output(z[0]) * np.float64(self.mean), LARGEST))


class Tweedie(Poisson):
    """Tweedie regression with the power 1.5, which suits a sum of claims."""

    loss: ClassVar[Loss] = "tweedie"

    def losses(self, z: Array, t: Array) -> Array:
        root = np.sqrt(self.output(z))
        return np.asarray(2 * ((root - np.sqrt(t)) / self.spread) ** 2 / root)[..., 0, :]

    def delta(self, z: Array, t: Array) -> Array:
        return np.asarray(super().delta(z, t) / np.sqrt(self.output(z)))


@dataclass(frozen=True)
class Logistic(BaseObjective):
    """Cross-entropy of two classes: y is the probability of the second."""

    loss: ClassVar[Loss] = "cross_entropy"
    classes = 2

    def output(self, z: Array) -> Array:
        return sigmoid(z)

    def link(self, y: Array) -> Array:
        return np.asarray(np.log((y + 1e-4) / (1 - y + 1e-4)))

    def losses(self, z: Array, t: Array) -> Array:
        return (softplus(z) - t * z)[..., 0, :]

    def predict(self, z: Array) -> Array:
        y = sigmoid(z.T)
        return np.concatenate([ONE - y, y], axis=1)


@dataclass(frozen=True)
class Softmax(BaseObjective):
    """Cross-entropy of many classes, with an output for each."""

    loss: ClassVar[Loss] = "cross_entropy"
    classes: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "outputs", self.classes)

    def targets(self, values: Array | Indices) -> Array:
        return np.asarray(values[..., None, :] == np.arange(self.classes)[:, None], np.float32)

    def output(self, z: Array) -> Array:
        return softmax(z)

    def link(self, y: Array) -> Array:
        return np.asarray(np.log(y + 1e-4))

    def losses(self, z: Array, t: Array) -> Array:
        z = z - z.max(axis=-2, keepdims=True)
        return np.asarray((t * (np.log(np.exp(z).sum(axis=-2, keepdims=True)) - z)).sum(axis=-2))

    def predict(self, z: Array) -> Array:
        return softmax(z).T


class SquaredSigmoid(BaseObjective):
    """The squared error of sigmoid outputs, as in the first papers."""

    loss: ClassVar[Loss] = "squared_error"
    losses = BaseObjective.losses

    def output(self, z: Array) -> Array:
        return sigmoid(z)

    def delta(self, z: Array, t: Array) -> Array:
        y = sigmoid(z)
        return (y - t) * y * (1 - y)


class OneSigmoid(SquaredSigmoid, Logistic):
    """For two classes."""


class Sigmoids(SquaredSigmoid, Softmax):
    """For many classes."""

    def predict(self, z: Array) -> Array:
        """Divide the sigmoids by their sum, by way of their logarithms: all may be tiny."""
        return softmax(-softplus(-z)).T


def pinball(quantiles: Array, t: Array) -> Array:
    """Return each row's mean pinball loss, of quantiles as (QUANTILE_LEVELS, rows)."""
    excess = quantiles - t
    return np.asarray((excess * ((excess > 0) - QUANTILE_LEVELS[:, None])).mean(axis=-2))


@dataclass(frozen=True)
class Pinball(BaseObjective):
    """Quantile regression: one output for the mean, then one for each of `QUANTILE_LEVELS`.

    The target comes already centred and scaled.
    """

    loss: ClassVar[Loss] = "quantile"
    outputs = 1 + len(QUANTILE_LEVELS)
    MEAN_WEIGHT = 0.3  # of the squared error, whose outliers would drown the quantiles' gradient

    def levels(self, values: Array | Indices) -> Array:
        """The size of the target tells of its spread."""
        clipped = values.clip(-5, 5)
        return np.vstack([super().levels(clipped), super().levels(np.abs(clipped))])

    def output(self, z: Array) -> Array:
        return z

    def link(self, y: Array) -> Array:
        return np.asarray(y + np.r_[0, NORMAL_SCORES][:, None] * 0.7)

    def losses(self, z: Array, t: Array) -> Array:
        squared = self.MEAN_WEIGHT * np.square(z[..., 0, :] - t[..., 0, :]) / 2
        return np.asarray(self.errors(z, t) * len(QUANTILE_LEVELS) + squared)

    def errors(self, z: Array, t: Array) -> Array:
        return pinball(z[..., 1:, :], t)

    def delta(self, z: Array, t: Array) -> Array:
        delta = z - t
        delta[..., 0, :] *= self.MEAN_WEIGHT
        delta[..., 1:, :] = (delta[..., 1:, :] > 0) - QUANTILE_LEVELS[:, None]
        return delta

    def predict(self, z: Array) -> Array:
        """Return (rows, outputs), with quantiles sorted so that they never cross."""
        return np.vstack([z[:1], np.sort(z[1:], axis=0)]).T


Objective = SquaredError | Poisson | Tweedie | Logistic | Softmax | OneSigmoid | Sigmoids | Pinball


def for_classes(loss: Loss, classes: int) -> Objective:
    if loss not in ("cross_entropy", "squared_error"):
        raise FitError("loss", f"The loss {loss} is for amounts: set `task` to regression.")
    if loss == "squared_error":
        return OneSigmoid() if classes == 2 else Sigmoids(classes)
    return Logistic() if classes == 2 else Softmax(classes)


def softmax(z: Array) -> Array:
    y: Array = z - z.max(axis=-2, keepdims=True)
    np.exp(y.clip(-30, 0, out=y), out=y)  # the floor keeps out subnormal numbers, which are slow
    y /= y.sum(axis=-2, keepdims=True)
    return y


def softplus(z: Array) -> Array:
    """Return log(1 + exp(z)), without overflow."""
    return np.maximum(z, 0) + np.log1p(np.exp(-np.abs(z)))
