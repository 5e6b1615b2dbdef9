"""Monotone constraints, kept by projecting the weights onto bounds after every step.

Each input and hidden unit has a sign: 1 if it may only rise as the constrained columns push the
output up, -1 if it may only fall, and 0 if they do not reach it. A weight out of a signed unit has
the product of the signs at its ends, and so is 0 into an unsigned one. With both signs in a layer,
rectified units can bend a curve both ways.
"""

from typing import NamedTuple

import numpy as np

from core.features.pipeline import Features
from core.network import Layout
from core.table import Array

HIDDEN_SIGNS = (1, -1, 0)  # repeated along a layer


class Bounds(NamedTuple):
    """Of each parameter, as flat as `Layout` has them."""

    low: Array
    high: Array

    def project(self, parameters: Array) -> None:
        parameters.clip(self.low, self.high, out=parameters)

    def reflect(self, parameters: Array) -> None:
        """Flip what has the wrong sign, so that a random start keeps its size."""
        np.negative(parameters, out=parameters, where=parameters.clip(*self) != parameters)
        self.project(parameters)


def monotone_bounds(features: Features, layout: Layout) -> Bounds | None:
    if not features.signs.any():
        return None
    inputs, *hidden, _ = layout.widths
    signs = [np.zeros(inputs), *(np.resize(HIDDEN_SIGNS, width) for width in hidden), np.ones(1)]
    rising = features.encoding.piecewise.stop  # the numbers and their bins; no missing indicator
    signs[0][:rising] = features.signs[features.sources[:rising]]

    bounds = np.repeat(np.array([[-np.inf], [np.inf]], np.float32), layout.size, axis=1)
    network = layout.view(bounds)
    for (low, high), before, after in zip(network.weights, signs, signs[1:], strict=False):
        products = np.outer(after, before)
        low[(before != 0) & (products >= 0)] = 0
        high[(before != 0) & (products <= 0)] = 0
    if network.scales is not None:
        network.scales[0, 0, signs[0] != 0] = 0
    return Bounds(*bounds)
