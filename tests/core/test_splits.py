"""Fits that are told of times and ids, and so train more than once."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import core
from core.folds import groups_of
from core.table import Key
from tests.core.tables import fit, mixed, numbers


@settings(max_examples=25)
@given(
    seed=st.integers(0, 999),
    rows=st.sampled_from([3, 25, 90]),
    classes=st.sampled_from([0, 0, 2, 3]),
    unit=st.sampled_from([0, 1e-300, 1, 1e307]),
    moments=st.sampled_from([2, 5, 50]),
    people=st.sampled_from([2, 9, 60]),
    grouped=st.booleans(),
)
def test_any_times_and_ids_give_a_sound_model_and_report(
    seed, rows, classes, unit, moments, people, grouped
):
    rng = np.random.default_rng(seed)
    cells = rng.integers([moments, people, 9], size=(rows, 3)).astype(float)
    cells[1:][rng.random((rows - 1, 3)) < 0.1] = np.nan
    late = cells[:, 0] > moments / 2  # so that the earlier rows may all be alike
    y = late * rng.integers(classes, size=rows) if classes else late * rng.random(rows) * unit
    times, ids = Key("x0", cells[:, 0]), Key("x1", cells[:, 1])
    target = core.Target(
        y, classes, groups=groups_of(ids) if grouped else None, times=times, ids=ids
    )
    model, report = fit(numbers(cells), target, network={"epochs": 2})
    json.dumps([report.metrics, report.other_metrics, report.baseline], allow_nan=False)

    model, asked = core.from_arrays(core.to_arrays(model)), numbers(np.vstack([cells, cells + 60]))
    answers = core.predict(model, asked).scores
    assert np.isfinite(answers).all()
    if not classes:
        quantiles = core.quantiles(model, asked, answers, [0.001, 0.3, 0.5, 0.6, 0.999])
        assert np.isfinite(quantiles).all()
        assert (quantiles[:, :-1] <= quantiles[:, 1:]).all()


def test_trials_leave_the_model_as_it_is_and_count_in_its_progress():
    table, target = mixed(600)
    table.values[:, 3] = np.arange(600) % 100
    keyed = replace(
        target, times=Key("size", table.values[:, 0]), ids=Key("noise", table.values[:, 3])
    )
    seen = []
    model, report = fit(table, keyed, on_progress=lambda *news: seen.append(news))
    plain, _ = fit(table, target)
    assert_array_equal(core.predict(model, table).values, core.predict(plain, table).values)
    shares = [share for share, _ in seen]
    assert shares == sorted(shares)
    assert (round(shares[-1], 9), seen[-1][1]) == (1, report.curve)


def test_a_few_later_rows_do_not_overrule_a_gain_that_many_show():
    """A weak signal: over 40 later rows, its gain is less than luck's."""
    verdicts = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=1500)
        times = Key("t", (np.arange(1500) >= 1460).astype(float))
        _, report = fit(numbers(x), core.Target(0.5 * x + rng.normal(size=1500), times=times))
        assert report.metrics["rmse"] > 0.8 * report.baseline["rmse"]
        verdicts.append(report.beats_baseline)
    assert sum(verdicts) >= 4


@pytest.mark.parametrize(("upset_from", "useful"), [(1750, True), (1500, False)])
def test_one_odd_season_does_not_make_a_model_useless_but_a_lasting_change_does(upset_from, useful):
    x, times = np.random.default_rng(0).normal(size=2000), np.arange(2000.0)
    y = np.where(times < upset_from, x, -x)
    _, report = fit(numbers(x), core.Target(y, times=Key("t", times)))
    assert report.metrics["rmse"] > report.baseline["rmse"] > report.other_metrics[0]["rmse"]
    assert report.beats_baseline is useful
