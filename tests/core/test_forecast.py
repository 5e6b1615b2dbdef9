"""Lag features never look past their origin, and any series give a sound forecaster."""

import json

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import core
from core.features.dates import DAY
from core.features.lags import Panel, Timeline, Windows, lag_features, seasonal_naive
from core.features.steps import HOUR, WEEK, YEAR, Step

STEPS = st.sampled_from(
    [
        Step(HOUR),
        Step(DAY),
        Step(DAY, weekmask="1111100"),
        Step(WEEK),
        Step(YEAR / 12, months=1),
        Step(1.0, is_date=False),
    ]
)


@settings(max_examples=30)
@given(STEPS, st.integers(0, 1100), st.integers(0, 99))
def test_a_value_after_the_origin_never_changes_a_forecast(step, origin, seed):
    rng = np.random.default_rng(seed)
    values = rng.gamma(5, size=(3, 1500)) * (1 + 5 * (np.arange(1500) % 365 == 9))
    values[rng.random(values.shape) < 0.1] = np.nan
    changed = values.copy()
    changed[:, origin + 1 :] = rng.normal(size=changed[:, origin + 1 :].shape) * 1e6
    windows = Windows(np.arange(399) % 3, np.full(399, origin), origin + np.arange(1, 400))

    def inputs(table):
        panel, first = Panel(table), step.index_of(np.array([1e9]))[0]
        lagged = lag_features(panel, Timeline.of(panel, step, first), windows)
        return *lagged, seasonal_naive(panel, step.season, windows)

    for own, other in zip(inputs(values), inputs(changed), strict=True):
        assert_array_equal(own, other)


@given(STEPS, st.floats(-2e9, 4e9))
def test_a_steps_label_lies_in_that_step(step, time):
    index = step.index_of(np.array([time]))
    assert step.index_of(step.time_of(index)) == index
    assert step.time_of(index) <= time < step.time_of(index + 1)


@settings(max_examples=30)
@given(
    step=STEPS,
    seed=st.integers(0, 99),
    steps=st.sampled_from([7, 30, 120]),
    series=st.sampled_from([1, 4]),
    unit=st.sampled_from([0, -1, 1e-20, 1, 1e25]),
    absent=st.sampled_from([0, 0.5]),
    absent_is_zero=st.booleans(),
)
def test_any_series_give_finite_forecasts(step, seed, steps, series, unit, absent, absent_is_zero):
    rng = np.random.default_rng(seed)
    key, at = (each.ravel() for each in np.indices((series, steps)))
    present = (rng.random(len(at)) >= absent) | (at == 0) | (at >= steps - 2)
    known = np.where(rng.random(len(at)) < 0.3, np.nan, rng.normal(size=len(at)))
    cells = np.column_stack([key, step.time_of(at + 500), known])[present]
    columns = core.Column("id", "category", series), core.Column("t", "date"), core.Column("price")
    target = core.Target(unit * rng.poisson(2, len(cells)).astype(float))
    spec = core.SeriesSpec(5, step, 1, (0,), absent_is_zero=absent_is_zero)
    config = core.config_for("fast", epochs=1)
    model, report = core.fit_forecaster(core.Table(columns, cells), target, spec, config)
    json.dumps([report.metrics, report.baseline, report.importance], allow_nan=False)
    model = core.from_arrays(core.to_arrays(model))
    rows = model.history.rows(columns, np.arange(series))
    quantiles = core.quantiles(
        model, rows, core.predict(model, rows).scores, [0.001, 0.4, 0.5, 0.9]
    )
    assert np.isfinite(quantiles).all()
    assert (np.diff(quantiles) >= 0).all()
