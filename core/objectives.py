"""What the last layer's sums z mean, how wrong they are, and the error that goes back.

Outputs lie on the second axis from the end, rows on the last. The target of y is t.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from core.encoding import unit_of
from core.network import sigmoid
from core.recipe import Loss
from core.table import LARGEST, Array, Indices, Target


class BaseObjective(ABC):
    classes = 0
    outputs = 1

    def targets(self, values: Array | Indices) -> Array:
        """Return t for labels or numbers."""
        return values[..., None, :].astype(np.float32)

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
        """Return each row's squared error, which decides when to stop.

        Cross-entropy would stop at the first overconfidence, which calibration mends later.
        """
        return np.asarray(np.square(self.output(z) - t).sum(axis=-2))

    def delta(self, z: Array, t: Array) -> Array:
        """Return the derivative of each row's loss with respect to z."""
        return self.output(z) - t

    @abstractmethod
    def answers(self, z: Array) -> Array:
        """Map (outputs, rows) to (rows, classes) probabilities, or to a number for each row."""


@dataclass(frozen=True)
class SquaredError(BaseObjective):
    """A number is centre + spread * z."""

    centre: float
    spread: float  # 0 for a constant

    def targets(self, values: Array | Indices) -> Array:
        unit = unit_of(self.spread)
        return super().targets((values / unit - self.centre / unit) / (self.spread / unit or 1))

    def output(self, z: Array) -> Array:
        return z

    def link(self, y: Array) -> Array:
        return y

    @np.errstate(over="ignore")
    def answers(self, z: Array) -> Array:
        numbers = self.centre + self.spread * z[0].astype(np.float64)
        return np.asarray(np.minimum(np.maximum(numbers, -LARGEST), LARGEST))


@dataclass(frozen=True)
class Logistic(BaseObjective):
    """Cross-entropy of two classes: y is the probability of the second."""

    classes = 2

    def output(self, z: Array) -> Array:
        return sigmoid(z)

    def link(self, y: Array) -> Array:
        return np.asarray(np.log((y + 1e-4) / (1 - y + 1e-4)))

    def losses(self, z: Array, t: Array) -> Array:
        return (softplus(z) - t * z)[..., 0, :]

    def answers(self, z: Array) -> Array:
        y = sigmoid(z.T)
        return np.concatenate([1 - y, y], axis=1)


@dataclass(frozen=True)
class Softmax(BaseObjective):
    """Cross-entropy of many classes, with an output for each."""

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

    def answers(self, z: Array) -> Array:
        return softmax(z).T


class SquaredSigmoid(BaseObjective):
    """The squared error of sigmoid outputs, as in the first papers."""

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

    def answers(self, z: Array) -> Array:
        """Divide the sigmoids by their sum, by way of their logarithms: all may be tiny."""
        return softmax(-softplus(-z)).T


Objective = SquaredError | Logistic | Softmax | OneSigmoid | Sigmoids


def for_classes(loss: Loss, classes: int) -> Objective:
    if loss == "squared_error":
        return OneSigmoid() if classes == 2 else Sigmoids(classes)
    return Logistic() if classes == 2 else Softmax(classes)


def fit_objective(loss: Loss, target: Target) -> Objective:
    if target.classes:
        return for_classes(loss, target.classes)
    if target.values.min() == target.values.max():
        return SquaredError(float(target.values[0]), 0.0)
    unit = unit_of(float(np.abs(target.values).max()))
    y = target.values / unit
    centre = np.average(y, weights=target.weights)
    spread = np.sqrt(np.average((y - centre) ** 2, weights=target.weights))
    return SquaredError(float(centre * unit), float(spread * unit))


def softmax(z: Array) -> Array:
    y: Array = z - z.max(axis=-2, keepdims=True)
    np.exp(y.clip(-30, 0, out=y), out=y)  # the floor keeps out subnormal numbers, which are slow
    y /= y.sum(axis=-2, keepdims=True)
    return y


def softplus(z: Array) -> Array:
    """Return log(1 + exp(z)), without overflow."""
    return np.maximum(z, 0) + np.log1p(np.exp(-np.abs(z)))
