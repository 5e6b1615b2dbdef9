"""Explanations and partial dependence, on tables whose true parts are known."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest

import core
from core.explain import explain, individual_expectations
from tests.core.tables import fit, mixed, numbers


def explained(model, table):
    return explain(model, table, core.predict(model, table))


@pytest.fixture(scope="module")
def known():
    """y = 3 x0 + x1² + 2 x2 x3, and x4 is noise."""
    X = np.random.default_rng(0).uniform(-2, 2, (2200, 5))
    y = 3 * X[:, 0] + X[:, 1] ** 2 + 2 * X[:, 2] * X[:, 3]
    model, _ = fit(numbers(X[200:]), core.Target(y[200:]))
    return model, numbers(X[:200])


def test_contributions_are_the_true_parts_and_an_interaction_is_split_evenly(known):
    model, table = known
    x = table.values.T
    parts = np.column_stack([3 * x[0], x[1] ** 2 - 4 / 3, x[2] * x[3], x[2] * x[3], 0 * x[4]])
    base, contributions, _ = explained(model, table)
    assert np.abs(contributions - parts).mean(axis=0).max() < 0.15
    assert base == pytest.approx(4 / 3, abs=0.2)


def test_contributions_are_near_the_exact_shapley_values():
    table, target = mixed(600, classes=2)
    model, _ = fit(table, target)
    rows, background = table.values[:12], table.values[-100:]
    masks = (np.arange(32)[:, None] >> np.arange(5) & 1).astype(bool)
    trials = np.where(masks[:, None, None], rows[:, None], background).reshape(-1, 5)
    answers = core.predict(model, core.Table(table.columns, trials)).probabilities[:, 1]
    worth, exact = answers.reshape(32, 12, 100).mean(axis=2), np.zeros((12, 5))
    for order in permutations(range(5)):
        exact[:, order] += np.diff(worth[np.cumsum([0, *(1 << j for j in order)])].T) / 120
    contributions = explained(model, table.take(slice(12))).contributions
    assert np.corrcoef(contributions.ravel(), exact.ravel())[0, 1] > 0.97


@pytest.mark.parametrize(("classes", "positive"), [(0, 1), (2, 0), (2, 1), (4, 1)])
def test_they_add_up_and_are_the_same_alone_and_in_a_batch(classes, positive):
    table, target = mixed(300, classes)
    model, _ = fit(table, replace(target, positive=positive), network={"epochs": 5})
    table.values[:3] = [[np.nan] * 5, [1e9, -1, 0, 0, 1], model.profile.background[0]]
    answers = core.predict(model, table).scores
    if classes:
        answers = answers[:, positive] if classes == 2 else answers.max(axis=1)
    base, contributions, _ = explained(model, table)
    assert base + contributions.sum(axis=1) == pytest.approx(answers, abs=1e-6)
    for row in 0, 1, 2, 299:
        alone = explained(model, table.take([row]))
        assert alone.base == base[row]
        assert alone.contributions[0] == pytest.approx(contributions[row], abs=1e-5)


def test_a_row_too_wide_to_walk_at_once_adds_up():
    X = np.random.default_rng(0).normal(size=(200, 300))
    model, _ = fit(numbers(X), core.Target(X[:, 7]), network={"epochs": 3, "hidden": [4]})
    base, contributions, _ = explained(model, numbers(X[:2]))
    assert base + contributions.sum(axis=1) == pytest.approx(core.predict(model, numbers(X[:2]))[0])


def test_partial_dependence_follows_the_true_curve(known):
    model, table = known
    before, values = table.values.copy(), np.linspace(-1.8, 1.8, 7)
    curve = individual_expectations(model, table, 1, values).mean(axis=0)[:, 0]
    assert curve == pytest.approx(values**2 + curve[3], abs=0.4)
    assert (table.values == before).all()


@pytest.mark.parametrize(
    ("part", "spoil"),
    [
        ("stand_in_cells", lambda cells: cells + 10),
        ("columns.typical", lambda cells: cells - 10),
        ("columns.counts", lambda counts: counts * 0),
        ("accounts.0.typical", lambda label: label + 3),
        ("positive", lambda positive: positive + 2),
    ],
)
def test_a_stored_profile_that_does_not_suit_its_model_is_refused(part, spoil):
    model, _ = fit(*mixed(60, classes=3), network={"epochs": 1})
    arrays, name = core.to_arrays(model), f"model.profile.{part}"
    assert core.from_arrays(arrays).profile.trials == model.profile.trials
    with pytest.raises(ValueError, match="profile"):
        core.from_arrays(arrays | {name: np.asarray(spoil(arrays[name]))})
