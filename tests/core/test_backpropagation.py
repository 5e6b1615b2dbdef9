"""The mathematics: every gradient against finite differences, every update against its formula."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

from core.losses import Logistic, OneSigmoid, Poisson, Sigmoids, Softmax, SquaredError, Tweedie
from core.network import EMBEDDING_WIDTH, Inputs, Layout, dropout_mask, forward, initialise, outputs
from core.optimizers import Adam, Muon, Sgd

OBJECTIVES = [Logistic(), Softmax(3), SquaredError(1, 2), OneSigmoid(), Sigmoids(3)]
OBJECTIVES += [Poisson(2, 0.1), Tweedie(2, 0.1)]


@pytest.mark.parametrize("objective", OBJECTIVES, ids=str)
@pytest.mark.parametrize("activation", ["relu", "sigmoid", "tanh"])
@pytest.mark.parametrize(
    ("hidden", "scaled", "dropout"), [((), False, 0), ((4,), False, 0), ((4, 1, 3), True, 0.3)]
)
def test_gradients_match_finite_differences(objective, activation, hidden, scaled, dropout):
    rng = np.random.default_rng(0)
    ids = 2 * scaled  # columns with vectors, which share four slots
    layout = Layout((3 + ids * EMBEDDING_WIDTH, *hidden, objective.outputs), scaled, 2 * ids)
    flat = rng.normal(size=(2, layout.size))
    inputs = Inputs(rng.normal(size=(2, 3, 7)), rng.integers(0, 4, (2, 7, ids)))
    values = rng.integers(0, objective.classes or 5, (2, 7))
    targets, weights = objective.targets(values).astype(float), rng.random((2, 7))

    def run(flat):
        mask = partial(dropout_mask, dropout, np.random.default_rng(1)) if dropout else None
        return forward(layout.view(flat), activation, inputs, mask)

    def loss(flat):
        return (objective.losses(run(flat)[0], targets) * weights).sum(axis=1)

    z, backward = run(flat)
    gradient = np.full_like(flat, np.nan)
    backward(objective.delta(z, targets) * weights[:, None], layout.view(gradient))
    slopes = [(loss(flat + h) - loss(flat - h)) / 2e-6 for h in 1e-6 * np.eye(layout.size)]
    assert_allclose(gradient, np.transpose(slopes), rtol=1e-5, atol=1e-6)


def test_serving_computes_what_training_computes():
    rng = np.random.default_rng(0)
    layout = Layout((3, 5, 4, 2), scaled=True)
    network, inputs = layout.view(rng.normal(size=(3, layout.size))), rng.normal(size=(3, 9))
    assert_allclose(
        outputs(network, "tanh", inputs), forward(network, "tanh", Inputs(inputs, None))[0]
    )


@pytest.mark.parametrize(("init", "variance"), [("he", 2 / 300), ("xavier", 2 / 400)])
def test_weights_start_random_and_biases_at_zero(init, variance):
    layout = Layout((300, 100, 1), scaled=False)
    network = layout.view(initialise(layout, init, 1, np.random.default_rng(0)))
    assert network.weights[0].var() == pytest.approx(variance, rel=0.03)
    assert not any(b.any() for b in network.biases)


def test_dropout_drops_its_share_and_keeps_the_mean():
    mask = dropout_mask(0.2, np.random.default_rng(0), (100, 1001))
    assert (mask == 0).mean() == pytest.approx(0.2, abs=0.01)
    assert mask.mean() == pytest.approx(1, abs=0.01)


def directions(rule, gradients):
    for gradient in gradients.copy():
        rule.step(gradient)
        yield gradient


def test_momentum_sums_past_gradients():
    assert_allclose(list(directions(Sgd(np.zeros(1), 0.5), np.ones((3, 1)))), [[1], [1.5], [1.75]])


def test_adam_follows_its_paper():
    gradients, m, v = np.random.default_rng(0).normal(size=(5, 4)), 0, 0
    steps = zip(gradients, directions(Adam(*np.zeros((2, 4)), 0.9, 0.99), gradients), strict=True)
    for t, (g, direction) in enumerate(steps, start=1):
        m, v = 0.9 * m + 0.1 * g, 0.99 * v + 0.01 * g**2
        assert_allclose(direction, m / (1 - 0.9**t) / (np.sqrt(v / (1 - 0.99**t)) + 1e-8))


def test_muon_keeps_singular_vectors_and_levels_singular_values():
    U, _, V = np.linalg.svd(np.random.default_rng(0).normal(size=(4, 25)), full_matrices=False)
    (direction,) = directions(Muon(np.zeros((1, 4, 25)), 0.9), (U * [30, 10, 3, 1] @ V)[None, None])
    levelled = U.T @ direction[0] @ V.T
    assert_allclose(levelled, np.diag(np.diag(levelled)), atol=1e-9)
    assert_allclose(np.diag(levelled), 1, atol=0.35)
