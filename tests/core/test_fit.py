"""What a fit promises beside accuracy."""

import json
from dataclasses import asdict, replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

import core
from tests.core.tables import codes, fit, mixed, numbers

DAY = 86_400


def test_metrics_come_from_every_row_held_out_once_and_hold_on_new_rows():
    model, report = fit(*mixed(1500, classes=3), "balanced")
    table, target = mixed(3000, classes=3, seed=1)
    fresh = core.measure(core.predict(model, table).probabilities, target)
    assert report.metrics["measured_on"] == "validation"
    assert np.sum(report.metrics["confusion_matrix"]) == 1500
    assert report.metrics["accuracy"] == pytest.approx(fresh["accuracy"], abs=0.03)
    assert fresh["accuracy"] > 0.85 > 0.5 > report.baseline["accuracy"]
    assert report.beats_baseline
    assert report.curve[-1]["validation_loss"] < report.curve[0]["validation_loss"]


@pytest.mark.parametrize("shape", [(400, 20), (100, 200)])
def test_noise_is_not_reported_as_skill(shape):
    rng, scores = np.random.default_rng(0), []
    for _ in range(4):
        table, target = numbers(rng.random(shape)), core.Target(rng.integers(0, 2, shape[0]), 2)
        _, report = fit(table, target, "balanced")
        assert not report.beats_baseline
        assert codes(report) == {"no_better_than_baseline"}
        scores.append(report.metrics["auc"])
    assert np.mean(scores) < 0.57


@pytest.mark.parametrize("members", [4, pytest.param(7, marks=pytest.mark.slow)])
def test_members_that_train_in_several_stacks_answer_only_for_rows_they_held_out(members):
    rng = np.random.default_rng(0)
    table, target = numbers(rng.random((800, 30))), core.Target(rng.integers(0, 2, 800), 2)
    _, report = fit(table, target, "balanced", {"members": members, "batch_size": 400})
    assert report.metrics["auc"] < 0.57


def test_probabilities_are_calibrated():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(23_000, 6))
    y = (rng.random(len(X)) < 1 / (1 + np.exp(-2 * X[:, 0] * X[:, 1] - X[:, 2]))).astype(int)
    model, _ = fit(numbers(X[:3000]), core.Target(y[:3000], 2), "balanced")
    p = core.predict(model, numbers(X[3000:])).probabilities[:, 1]
    for band in np.array_split(np.argsort(p), 8):
        assert p[band].mean() == pytest.approx(y[3000:][band].mean(), abs=0.05)


def test_intervals_cover_their_share_and_widen_with_the_noise():
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 10, 6000)
    y = x * rng.normal(1, 0.1, 6000)
    model, report = fit(numbers(x[:2000]), core.Target(y[:2000]), "balanced")
    values = core.predict(model, numbers(x[2000:])).values
    for coverage in 0.5, 0.9:
        low, high = core.intervals(model, numbers(x[2000:]), values, coverage).T
        assert np.mean((low <= y[2000:]) & (y[2000:] <= high)) == pytest.approx(coverage, abs=0.03)
    assert (high - low)[values.argmax()] > 3 * (high - low)[values.argmin()]
    assert np.corrcoef(np.transpose(report.sample))[0, 1] > 0.95


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_importance_ranks_the_columns(classes):
    size, colour, age, noise, member = shares = fit(*mixed(2000, classes))[1].importance
    assert sum(shares) == pytest.approx(1)
    assert min(size, colour) > age > max(noise, member)


def test_weights_decide_between_rows_that_disagree():
    table, y = numbers(np.arange(400) // 2 % 4), np.arange(400) % 2
    for weights, share in ([1, 3], 0.75), ([9e300, 1e300], 0.1), ([0, 1], 1):
        model, _ = fit(table, core.Target(y, 2, np.array(weights, float)[y]))
        assert_allclose(core.predict(model, table).probabilities[:, 1], share, atol=0.07)
    with pytest.raises(core.FitError, match="weight"):
        fit(table, core.Target(y, 2, np.zeros(400)))


def test_groups_keep_repeated_rows_from_flattering_the_metrics():
    rng = np.random.default_rng(0)
    groups = np.arange(600) % 60
    cells = rng.normal(size=(60, 8))[groups] + rng.normal(0, 0.01, (600, 8))
    table, y = numbers(cells), rng.normal(size=60)[groups]
    assert fit(table, core.Target(y), "balanced")[1].metrics["r2"] > 0.8
    assert fit(table, core.Target(y, groups=groups), "balanced")[1].metrics["r2"] < 0.2
    assert fit(table, core.Target(y, groups=0 * groups))[1].metrics["measured_on"] == "training"


def test_the_seed_alone_decides_the_model():
    table, target = mixed(3000)
    table.values.flags.writeable = target.values.flags.writeable = False
    network = {"hidden": [128], "batch_size": 1024, "epochs": 3, "members": 3, "dropout": 0.1}

    def answers(**options):
        return core.predict(fit(table, target, network=network, **options)[0], table).values

    assert_array_equal(answers(), answers(threads=2, time_limit=3600))
    assert (answers() != answers(seed=1)).any()


def test_a_time_limit_shortens_the_schedule():
    _, report = fit(*mixed(200), network={"epochs": 10**6, "restarts": 2}, time_limit=0.3)
    assert "time_limit" in codes(report)
    assert report.curve[-1]["epoch"] < 10**6
    assert "time_limit" in codes(fit(*mixed(200), time_limit=1e-9)[1])


def test_progress_rises_to_one_and_can_stop_the_fit():
    seen = []
    _, report = fit(*mixed(100), on_progress=lambda *state: seen.append(state))
    assert seen[-1] == (1, report.curve)

    def stop(progress, curve):
        raise InterruptedError

    with pytest.raises(InterruptedError):
        fit(*mixed(100), "textbook", {"epochs": 10**6, "batch_size": 1}, on_progress=stop)


@pytest.mark.parametrize(
    ("network", "limit"),
    [
        ({"hidden": [60_000, 60_000]}, "max_parameters"),
        ({"hidden": [2000, 2000], "epochs": 10**6}, "max_work"),
        ({"hidden": [1], "batch_size": 1, "epochs": 10**6}, "max_work"),
    ],
)
def test_too_large_a_training_is_refused_by_name(network, limit):
    with pytest.raises(core.FitError, match=limit):
        fit(*mixed(100), network=network, max_parameters=5e7, max_work=1e14)


def test_a_preset_shortens_itself_to_the_work_allowed():
    assert 1 < fit(*mixed(100), "textbook", max_work=1e9)[1].network["epochs"] < 1000


@pytest.mark.parametrize("preset", ["fast", "balanced", "textbook"])
def test_a_plain_trend_goes_on_past_the_training_range(preset):
    x = np.linspace(0, 10, 200)
    model, _ = fit(numbers(x), core.Target(2 * x), preset)
    prediction = core.predict(model, numbers([12, -2, 1e6]))
    assert_allclose(prediction.values[:2], [24, -4], atol=0.6)
    assert prediction.outside.ravel().tolist() == [False, False, True]


@pytest.mark.parametrize(("unit", "offset"), [(2.0**-900, 0), (2.0**1000, 0), (1, 2.0**40)])
def test_units_change_nothing(unit, offset):
    x = np.random.default_rng(0).integers(0, 1000, (200, 2)).astype(float)
    y = x[:, 0] + np.abs(x[:, 1] - 500)

    def answers(unit, offset):
        table = numbers(x * unit + offset)
        model, _ = fit(table, core.Target(y * unit + offset))
        return (core.predict(model, table).values - offset) / unit

    assert_allclose(answers(unit, offset), answers(1, 0), atol=5)


def test_a_date_gives_a_trend_and_a_weekly_pattern():
    days = np.arange(19_000, 19_840)
    y = (days - days[0]) / 100 + 3 * np.isin(days % 7, (2, 3))
    columns, cells = (core.Column("when", "date"),), DAY * days[:, None].astype(float)
    model, _ = fit(core.Table(columns, cells[:-60]), core.Target(y[:-60]), "balanced")
    assert_allclose(core.predict(model, core.Table(columns, cells[-60:])).values, y[-60:], atol=0.6)


def test_a_constant_target_is_answered_exactly():
    table, _ = mixed(50)
    model, report = fit(table, core.Target(np.full(50, 0.1)))
    assert set(core.predict(model, table).values) == {0.1}
    assert codes(report) == {"constant_target"}
    assert report.metrics["r2"] is None


def test_a_handful_of_rows_and_the_only_row_of_a_class_are_learnt():
    for x, y in ([0, 1], [0, 1]), ([0] * 20 + [1] * 20 + [9], [0] * 20 + [1] * 20 + [2]):
        model, _ = fit(numbers(x), core.Target(np.array(y), max(y) + 1), "balanced")
        assert core.predict(model, numbers(x)).values.tolist() == y


FINITE = st.floats(allow_nan=False, allow_infinity=False)
CELLS = FINITE | st.just(np.nan)


@settings(max_examples=80)
@given(st.data(), st.integers(2, 30), st.sampled_from(["fast", "textbook"]), st.booleans())
def test_any_table_gives_finite_answers_and_a_json_report(data, rows, preset, classify):
    columns = core.Column("a"), core.Column("b"), core.Column("when", "date")
    known, asked = (
        core.Table(columns, data.draw(arrays(float, (rows, 3), elements=CELLS))) for _ in "ab"
    )
    target = core.Target(data.draw(arrays(float, rows, elements=FINITE)))
    if classify:
        target = core.Target(np.arange(rows) % 2, 2)
    weights = data.draw(arrays(float, rows, elements=st.floats(1e-300, 1e300)))
    model, report = fit(known, replace(target, weights=weights), preset, {"epochs": 3})
    json.dumps(asdict(report) | {"evidence": None}, allow_nan=False)
    prediction = core.predict(core.from_arrays(core.to_arrays(model)), asked)
    answers = prediction.probabilities if classify else prediction.values
    json.dumps(core.measure(answers, target), allow_nan=False)
    if not classify:
        answers = core.intervals(model, asked, answers, 0.9)
    assert np.isfinite(answers).all()
