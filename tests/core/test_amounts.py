"""Targets that are never negative: the floor, the link, and exposure."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import core
from tests.core.tables import fit, mixed, numbers, shops


def counts(rows):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, 3))
    return numbers(x), core.Target(rng.poisson(np.exp(x[:, 0] + x[:, 1] - 1)).astype(float))


@pytest.mark.parametrize("loss", [None, "squared_error", "poisson", "tweedie"])
def test_a_count_gets_no_negative_answer_or_bound(loss):
    table, target = counts(2000)
    model, report = fit(table, target, network=loss and {"loss": loss})
    assert report.network["loss"] == (loss or "poisson")
    assert report.metrics["r2"] > 0.4
    asked = numbers(3 * table.values)
    assert core.intervals(model, asked, core.predict(model, asked).values, 0.99).min() == 0


def test_effects_that_add_up_keep_the_plain_link_above_a_floor():
    x = np.random.default_rng(0).exponential(size=(1000, 3))
    model, report = fit(numbers(x), core.Target(x @ [3, 2, 1]))
    assert report.network["loss"] == "squared_error"
    assert core.predict(model, numbers([[-5, -5, -5]])).values.tolist() == [0]


def test_a_growing_count_goes_on_rising_but_not_exponentially():
    x = np.linspace(0, 5, 500)
    model, _ = fit(numbers(x), core.Target(np.exp(x)), network={"loss": "poisson"})
    edge, near, far = core.predict(model, numbers([5, 5.2, 10])).values
    assert 1.1 * edge < near < far < 10 * edge


def test_textbook_chooses_neither_link_nor_floor():
    table, target = counts(200)
    model, report = fit(table, target, "textbook", {"epochs": 100})
    assert report.network["loss"] == "squared_error"
    assert core.predict(model, numbers(3 * table.values)).values.min() < 0


@pytest.mark.parametrize("preset", ["fast", "textbook"])
def test_a_log_link_follows_small_changes_in_a_large_count(preset):
    x = np.linspace(0, 1, 200)
    model, _ = fit(numbers(x), core.Target(10_000 + 100 * x), preset, {"loss": "poisson"})
    assert_allclose(core.predict(model, numbers(x)).values, 10_000 + 100 * x, atol=5)


def test_an_answer_is_in_proportion_to_its_exposure():
    table, target = shops(1500)
    table.values[:10, 3] = target.values[:10] = 0
    model, report = fit(table, target)
    assert report.network["loss"] == "poisson"
    assert report.importance[3] > 0.1
    answers = core.predict(model, table).values
    assert answers.sum() == pytest.approx(target.values.sum(), rel=0.05)
    table.values[:, 3] *= 100
    assert_allclose(core.predict(model, table).values, 100 * answers)


@pytest.mark.parametrize("classes", [0, 2])
def test_a_log_link_refuses_negative_numbers_and_classes(classes):
    with pytest.raises(core.FitError, match="tweedie"):
        fit(*mixed(30, classes), network={"loss": "tweedie"})
