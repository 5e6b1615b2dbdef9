"""What the network can learn, and how each option changes that."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import core
from tests.core.tables import codes, fit, mixed, numbers
from tests.samples import moons, xor


def accuracy(shape, preset="textbook", seed=0, **network):
    (X, y), (X_test, y_test) = shape(300, seed), shape(200, seed + 100)
    model, _ = fit(numbers(X), core.Target(y, 2), preset, network, seed=seed)
    return (core.predict(model, numbers(X_test)).values == y_test).mean()


@pytest.mark.parametrize("shape", [moons, xor])
def test_train_separates_what_no_line_can(shape):
    for seed in range(25):
        (X, y), (X_test, y_test) = shape(300, seed), shape(200, seed + 100)
        assert (core.train(X, y, X_test) == y_test).mean() >= 0.95


def test_train_answers_in_the_labels_given_and_leaves_its_arguments_alone():
    X, y = moons(100, 0)
    y = np.where(y, 7, -3)
    X.flags.writeable = y.flags.writeable = False
    labels = core.train(X, y, X[:40])
    assert labels.shape == (40,)
    assert labels.dtype == y.dtype
    assert set(labels) == {7, -3}
    assert core.train(X, np.full(100, 5), X[:2]).tolist() == [5, 5]
    with pytest.raises(core.FitError):
        core.train(X, y[:-1], X)


@pytest.mark.parametrize("preset", ["textbook", "fast"])
def test_without_a_hidden_layer_it_cannot(preset):
    assert 0.82 < np.mean([accuracy(moons, preset, seed, hidden=[]) for seed in range(3)]) < 0.91
    assert accuracy(xor, preset, hidden=[]) <= 0.75


@pytest.mark.parametrize("preset", core.PRESETS)
def test_every_preset_learns_two_moons(preset):
    assert accuracy(moons, preset) >= 0.95


@pytest.mark.parametrize(
    "network",
    [
        {"activation": "tanh", "init": "xavier"},
        {"activation": "sigmoid"},
        {"loss": "squared_error"},
        {"batch_size": 1, "epochs": 10},
        {"batch_size": 32, "epochs": 50, "momentum": 0.9},
        {"optimizer": "adam", "epochs": 100},
        {"optimizer": "muon", "epochs": 100},
        {"optimizer": "sgd", "dropout": 0.2, "weight_decay": 0.001, "members": 3},
    ],
    ids=str,
)
@pytest.mark.parametrize("preset", ["textbook", "fast"])
def test_every_option_learns_xor(preset, network):
    assert accuracy(xor, preset, **network) >= 0.95


def test_textbook_is_plain_backpropagation_on_every_row():
    _, report = fit(*mixed(50, classes=2), "textbook")
    assert report.metrics["measured_on"] == "training"
    assert report.curve[-1]["epoch"] == 1000
    assert report.network == {
        "hidden": [16],
        "activation": "relu",
        "loss": "cross_entropy",
        "optimizer": "sgd",
        "learning_rate": 0.5,
        "momentum": 0,
        "batch_size": "full",
        "epochs": 1000,
        "init": "he",
        "dropout": 0,
        "weight_decay": 0,
        "restarts": 1,
        "members": 1,
    }


@pytest.mark.parametrize("rows", [10, 300_000])  # so many are passed in pieces
def test_a_step_moves_by_the_rate_times_the_mean_gradient(rows):
    x = np.random.default_rng(0).normal(size=(rows, 8))
    y = x[:, 0] - x[:, 1] ** 3
    table, standard = numbers(x), (y - y.mean()) / y.std()

    def after(epochs):
        network = {"hidden": [], "learning_rate": 0.1, "epochs": epochs}
        return fit(table, core.Target(y), "textbook", network)[0]

    first, second = after(1), after(2)
    error = (core.predict(first, table).values - y.mean()) / y.std() - standard
    inputs = (x - x.mean(axis=0)) / x.std(axis=0)
    moved = second.network.weights[0] - first.network.weights[0]
    assert_allclose(moved.ravel(), -0.1 * error @ inputs / rows, rtol=0.03, atol=1e-3)


def test_restarts_escape_a_local_minimum():
    def over_seeds(restarts):
        return [accuracy(xor, seed=s, hidden=[3], epochs=300, restarts=restarts) for s in range(4)]

    assert min(over_seeds(1)) < 0.9
    assert min(over_seeds(8)) >= 0.95


@pytest.mark.parametrize("preset", ["textbook", "fast"])
@pytest.mark.parametrize("classes", [0, 2, 3])
def test_a_bad_learning_rate_is_named_with_the_way_to_move_it(preset, classes):
    data = mixed(200, classes)
    assert not fit(*data, preset)[1].warnings
    slow = fit(*data, preset, {"learning_rate": 1e-6})[1].warnings[0]
    assert slow.code == "learning_rate_too_low"
    assert "Raise" in slow.message
    with pytest.raises(core.FitError, match=r"learning_rate .* too high\. Lower"):
        fit(*data, preset, {"learning_rate": 1e9})


def test_a_loss_that_swings_still_gives_a_model_with_a_warning():
    X, y = xor(300, 0)
    network = {"hidden": [], "learning_rate": 30}
    assert "learning_rate_too_high" in codes(
        fit(numbers(X), core.Target(y, 2), "textbook", network)[1]
    )


def test_options_that_cannot_work_are_named():
    with pytest.raises(core.FitError, match="cross_entropy"):
        fit(*mixed(30), network={"loss": "cross_entropy"})
    with pytest.raises(core.FitError, match="bins"):
        core.config_for("fast", bins=3)


@settings(max_examples=40)
@given(
    st.sampled_from(list(core.PRESETS)),
    st.sampled_from([0, 2, 4]),
    st.fixed_dictionaries(
        {"epochs": st.integers(1, 3)},
        optional={
            "hidden": st.lists(st.integers(1, 9), max_size=3),
            "activation": st.sampled_from(["relu", "sigmoid", "tanh"]),
            "loss": st.just("squared_error"),
            "optimizer": st.sampled_from(["sgd", "adam", "muon"]),
            "learning_rate": st.floats(1e-12, 1e12),
            "momentum": st.floats(0, 0.999),
            "batch_size": st.integers(1, 99) | st.just("full"),
            "dropout": st.floats(0, 1, exclude_max=True),
            "weight_decay": st.floats(0, 100),
            "restarts": st.integers(1, 2),
            "members": st.integers(1, 12),
        },
    ),
)
def test_any_network_gives_a_finite_model_or_blames_the_rate(preset, classes, network):
    table, target = mixed(40, classes)
    try:
        model, report = fit(table, target, preset, network)
    except core.FitError as error:
        assert "learning_rate" in error.message  # noqa: PT017
    else:
        assert report.network == report.network | network
        restored = core.from_arrays(core.to_arrays(model))  # refuses what is not finite
        assert_array_equal(core.predict(restored, table).values, core.predict(model, table).values)


def test_ramps_that_are_hardly_used_are_folded_away():
    X = np.random.default_rng(0).normal(size=(4000, 12))
    y = np.sin(2 * X[:, 0]) + np.random.default_rng(1).normal(0, 0.3, 4000)
    model, report = fit(numbers(X[:3000]), core.Target(y[:3000]))
    assert len(model.encoding.bin_number) <= 12 * 16 / 2
    errors = core.predict(model, numbers(X[3000:])).values - y[3000:]
    assert errors.std() < 1.05 * report.metrics["rmse"] < 0.36
