"""Where training starts: random weights, and what a glance at the data can add to them."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.random import Generator

from core.learning.examples import Setup
from core.learning.folds import Fold
from core.network import initialise
from core.table import Array

SMOOTH_START = 0.15  # what ramps count at first in every other member, so that members differ
FIRST_GAIN = 0.2  # small first weights leave room for what is learnt


def starter(setup: Setup) -> Callable[[Sequence[Fold], Generator], Array]:
    """Return a function that draws the parameters of one member for each fold."""
    examples, layout, recipe = setup
    if not recipe.learn_scales:
        return lambda folds, rng: initialise(layout, recipe.init, len(folds), rng)
    sample = examples.sample(2048)
    (inputs,) = examples.inputs(sample[None]).dense
    targets = examples.targets(sample)
    directions = _unit_rows(inputs)
    mean = np.average(targets, 1, examples.study.weights[sample], keepdims=True)

    def scales(fold: Fold) -> Array:
        """Heed the inputs that follow the target. Held-out rows would make noise look learnt."""
        seen = (targets - mean) * np.isin(sample, fold.held_out, invert=True)
        correlation = np.abs(directions @ _unit_rows(seen).T).max(axis=1)
        sizes = np.sqrt(correlation / (correlation.mean() + 1e-12) + 0.2)
        sizes /= sizes.mean()
        if examples.study.part[fold.held_out[:1]].sum() % 2:
            sizes[examples.study.encoding.ramps] *= SMOOTH_START
        return np.asarray(sizes)

    def start(folds: Sequence[Fold], rng: Generator) -> Array:
        """Start small, and at the baseline's answer."""
        flat = initialise(layout, recipe.init, len(folds), rng)
        weights, biases, input_scales, _ = layout.view(flat)
        assert input_scales is not None
        input_scales[:] = 1
        input_scales[:, 0, : len(inputs)] = [scales(fold) for fold in folds]
        weights[0][...] *= FIRST_GAIN
        weights[-1][...] = 0
        biases[-1][...] = examples.study.objective.link(mean)
        return flat

    return start


def _unit_rows(matrix: Array) -> Array:
    return np.asarray(matrix / (np.sqrt(np.einsum("ij,ij->i", matrix, matrix))[:, None] + 1e-12))
