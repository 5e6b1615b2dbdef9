"""Monotone constraints hold for every row, whatever the table says."""

from dataclasses import replace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import core

DAY = 86_400


@settings(max_examples=40)
@given(
    seed=st.integers(0, 1000),
    sign=st.sampled_from([-1, 1]),
    task=st.sampled_from(["number", "amount", "first class", "second class"]),
    kind=st.sampled_from(["number", "date"]),
    preset=st.sampled_from(["fast", "balanced", "textbook"]),
    network=st.sampled_from([{}, {"activation": "tanh"}, {"hidden": ()}, {"optimizer": "adam"}]),
)
def test_no_row_moves_the_wrong_way(seed, sign, task, kind, preset, network):
    rng = np.random.default_rng(seed)
    x, other, shop = rng.integers(40, size=600), rng.normal(size=600), rng.integers(90, size=600)
    y = rng.normal(size=40)[x] + other * x / 20 + rng.normal(size=90)[shop] + rng.normal() * x / 9
    columns = core.Column("x", kind), core.Column("other"), core.Column("shop", "category", 90)
    cells = np.column_stack([np.where(rng.random(600) < 0.05, np.nan, x * 25.0 * DAY), other, shop])
    target = {
        "number": core.Target(y),
        "amount": core.Target(np.exp(y / 3)),
        "first class": core.Target((y > np.median(y)) * 1, 2, positive=0),
        "second class": core.Target((y > np.median(y)) * 1, 2),
    }[task]
    config = replace(core.config_for(preset, epochs=20, **network), monotone=(("x", sign),))
    model, _ = core.fit(core.Table(columns, cells), target, config, seed=seed)

    grid = np.r_[-1e300, -1e12, np.linspace(-2000, 3000, 400) * DAY, 1e12, 1e300]
    others = np.column_stack([[np.nan, 50, *rng.normal(size=18)], rng.integers(-1, 90, size=20)])
    others[::4, 1] = -1  # an unseen id
    rows = np.column_stack([np.tile(grid, len(others)), others.repeat(len(grid), axis=0)])
    scores = core.predict(model, core.Table(columns, rows)).scores
    curves = (scores[:, target.positive] if target.classes else scores).reshape(len(others), -1)
    assert (sign * np.diff(curves)).min() >= -1e-6 * np.abs(curves).max()  # single precision


def test_a_constraint_that_agrees_with_the_data_lets_the_curve_bend_both_ways():
    rng = np.random.default_rng(0)
    cells = rng.uniform(-3, 3, (3000, 2))
    truth = np.tanh(2 * cells[:, 0]) * (2 + np.cos(cells[:, 1]))
    table = core.Table((core.Column("x"), core.Column("other")), cells)
    config = replace(core.config_for("balanced"), monotone=(("x", 1),))
    model, _ = core.fit(table, core.Target(truth + rng.normal(0, 0.1, 3000)), config)
    assert np.std(core.predict(model, table).scores - truth) < 0.05
