"""`monotone` over the wire, and intervals that depend on the row."""

import numpy as np
import onnxruntime
import pytest

from tests.samples import predict, problem, train


def loans(seed=0):
    rng = np.random.default_rng(seed)
    income, debt = rng.uniform(0, 10, (2, 2000))
    bad = rng.random(2000) < 1 / (1 + np.exp(income / 3 + 2 * np.sin(2 * income) - debt / 5))
    rows = np.column_stack([income, debt]).tolist()
    return {"X": rows, "y": np.where(bad, "bad", "good").tolist(), "columns": ["Income", "debt"]}


def test_a_constraint_holds_in_predictions_in_onnx_and_after_a_retraining(client, name):
    options = {"name": name, "preset": "fast"}
    train(client, loans() | options | {"monotone": {"income": -1}, "positive": "bad"})
    report = train(client, loans(1) | options)
    assert (report["monotone"], report["live"]) == ({"Income": -1}, True)
    rows = np.column_stack([np.linspace(-20, 30, 500), np.full(500, 5)])
    served = np.array(predict(client, name, rows.tolist())["probabilities"])
    graph = onnxruntime.InferenceSession(client.get(f"/models/{name}/export?format=onnx").content)
    for risk in served[:, 0], graph.run(None, {"X": rows.astype("f")})[1][:, 0]:
        assert np.diff(risk).max() <= 1e-6
        assert risk[0] > risk[-1] + 0.3
    assert train(client, loans() | options | {"positive": "good"})["monotone"] == {"Income": 1}
    assert train(client, loans() | options | {"monotone": {}})["monotone"] == {}


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"monotone": {"wealth": 1}}, "unknown_column"),
        ({"monotone": {"debt": 1}, "types": {"debt": "category"}}, "invalid_monotone"),
        ({"monotone": {"debt": 1}, "y": ["a", "b", "c", "d"] * 500}, "invalid_monotone"),
    ],
)
def test_a_constraint_that_cannot_hold_is_refused(client, options, code):
    assert problem(client.post("/train", json=loans() | options), 422)["code"] == code


@pytest.mark.parametrize("preset", ["fast", "balanced"])
@pytest.mark.parametrize("groups", [2, 60])
def test_a_steady_group_and_a_wild_one_are_each_covered(client, name, preset, groups):
    rng = np.random.default_rng(0)
    group, x = rng.integers(groups, size=12_000), rng.normal(size=12_000)
    y = 50 + 3 * x + rng.normal(size=12_000) * np.where(group % 2, 8, 1)
    rows = [[f"g{k}", value] for k, value in zip(group.tolist(), x.tolist(), strict=True)]
    train(client, {"X": rows[:8000], "y": y[:8000].tolist(), "name": name, "preset": preset})
    low, high = np.transpose(predict(client, name, rows[8000:], coverage=0.9)["intervals"])
    covered = (low <= y[8000:]) & (y[8000:] <= high)
    for wild in 0, 1:
        assert covered[group[8000:] % 2 == wild].mean() == pytest.approx(0.9, abs=0.05)


@pytest.mark.parametrize("preset", ["fast", "balanced"])
def test_the_median_of_an_amount_that_is_mostly_zero_is_zero(client, name, preset):
    rng = np.random.default_rng(0)
    x = rng.normal(size=3000)
    y = (rng.random(3000) < 0.25 / (1 + np.exp(-x))) * rng.gamma(2, 300, 3000)
    train(client, {"X": x[:, None].tolist(), "y": y.tolist(), "name": name, "preset": preset})
    quantiles = predict(client, name, [[-1], [0], [1], [2]], quantiles=[0.5, 0.98])["quantiles"]
    assert [median for median, _ in quantiles] == [0, 0, 0, 0]
    assert quantiles[-1][1] > 500


@pytest.mark.parametrize("kind", ["datetime64[D]", "int64"])
def test_a_calm_end_of_the_table_does_not_narrow_later_intervals(client, name, kind):
    rng = np.random.default_rng(0)
    day, x = np.arange(6000) // 20, rng.normal(size=6000)
    y = 3 * x + rng.normal(size=6000) * np.where((day >= 200) & (day < 250), 0.2, 2)
    days = np.arange(19_000, 19_300).astype(kind)
    rows = [{"day": str(days[at]), "x": value} for at, value in zip(day, x.tolist(), strict=True)]
    options = {"name": name, "preset": "fast", "time": "day"}
    train(client, {"X": rows[:5000], "y": y[:5000].tolist()} | options)
    low, high = np.transpose(predict(client, name, rows[5000:], coverage=0.9)["intervals"])
    assert np.mean((low <= y[5000:]) & (y[5000:] <= high)) > 0.8
