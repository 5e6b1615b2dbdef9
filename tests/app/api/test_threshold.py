"""A model's own threshold, kept columns in JSON, and what `evaluate` adds to its metrics."""

import numpy as np
import onnxruntime
import pytest

from tests.samples import ok, predict, problem, quick, train


def patients(count, seed, rate=-3.0):
    rng = np.random.default_rng(seed)
    age, dose = rng.uniform(18, 90, count).round(), rng.normal(size=count)
    ill = rng.random(count) < 1 / (1 + np.exp(-rate - (age - 50) / 15 - dose))
    return {"X": np.column_stack([age, dose]).tolist(), "y": ill.tolist()}


def fit(client, name, seed=0, rate=-3.0, **options):
    return train(client, patients(3000, seed, rate) | {"name": name, "preset": "fast"} | options)


def flags(client, name, **options):
    return predict(client, name, [[62, 0]], **options)["predictions"][0]


def test_the_threshold_governs_every_way_to_predict_until_a_request_overrules_it(client, name):
    report = fit(client, name, threshold=0.05, X_test=[[62, 0]])
    assert (report["threshold"], report["predictions"]) == (0.05, [True])
    assert report["metrics"]["recall"] > 0.8
    assert (flags(client, name), flags(client, name, threshold=0.5)) == (True, False)
    tensor = {"name": "X", "datatype": "FP32", "shape": [1, 2], "data": [62, 0]}
    assert ok(client.post(f"/v2/models/{name}/infer", json={"inputs": [tensor]}))["outputs"][0][
        "data"
    ] == [True]
    graph = onnxruntime.InferenceSession(client.get(f"/models/{name}/export?format=onnx").content)
    assert graph.run(None, {"X": np.array([[62, 0], [20, 0]], "f")})[0].tolist() == [True, False]
    scored = ok(client.post(f"/models/{name}/evaluate", json=patients(500, 9)))["metrics"]
    assert (scored["threshold"], scored["recall"] > 0.7) == (0.05, True)

    for threshold, flagged in (None, False), (0.02, True):
        assert (
            ok(client.put(f"/models/{name}/threshold", json={"threshold": threshold}))["threshold"]
            == threshold
        )
        assert flags(client, name) is flagged
    assert (fit(client, name, seed=1)["threshold"], flags(client, name, version=2)) == (0.02, True)


def test_a_version_that_is_not_live_leaves_the_threshold_alone_until_it_is(client, name):
    fit(client, name, threshold=0.05)
    fit(client, name, threshold=0.9, promote=False)
    assert flags(client, name) is True
    assert ok(client.put(f"/models/{name}/live", json={"version": 2}))["threshold"] == 0.9
    assert flags(client, name) is False


def test_a_retraining_that_flags_far_more_rows_is_held_back(client, name):
    def table(seed, rate):
        rng = np.random.default_rng(seed)
        x = rng.random(20_000)
        y = rng.random(20_000) < np.where(x > 0.97, 0.9, np.where(x > 0.6, rate, 0.005))
        return {"name": name, "X": x[:, None].tolist(), "y": y.tolist(), "preset": "fast"}

    train(client, table(0, 0.035) | {"threshold": 0.05})
    assert "At the threshold 0.05 it flags" in train(client, table(1, 0.062))["held_back"]


def test_a_threshold_needs_two_classes(client, name):
    amounts = quick(name, y=[row / 7 for row in range(60)])
    problem(client.post("/train", json=amounts | {"threshold": 0.1}), 422)
    train(client, amounts)
    problem(client.put(f"/models/{name}/threshold", json={"threshold": 0.1}), 422)
    problem(client.put(f"/models/{name}/threshold", json={}), 422)


def test_json_gives_back_the_kept_columns(client, name):
    train(client, quick(name))
    rows = [{"row": "A7", "n": 3, "x0": 0, "x1": 1}, {"row": None, "n": 4.5, "x0": 1, "x1": 0}]
    assert predict(client, name, rows, keep=["row", "n"])["kept"] == {
        "row": ["A7", None],
        "n": [3, 4.5],
    }


def test_an_evaluation_has_a_baseline_intervals_calibration_and_segments(client, name):
    fit(client, name, threshold=0.1)
    rows = patients(4000, 5)
    reply = ok(client.post(f"/models/{name}/evaluate?by=x0", json=rows))
    assert (
        reply["baseline"]["log_loss"]
        > reply["intervals"]["log_loss"][1]
        > reply["metrics"]["log_loss"]
    )
    assert all(abs(band["predicted"] - band["actual"]) < 0.06 for band in reply["calibration"])
    young, *_, old = segments = reply["segments"]
    assert (young["value"][:6], sum(each["rows"] for each in segments)) == ("18 to ", 4000)
    said = np.array(predict(client, name, rows["X"])["predictions"])
    is_well_and_old = ~np.array(rows["y"]) & (np.array(rows["X"])[:, 0] >= int(old["value"][:2]))
    assert old["metrics"]["false_positive_rate"] == pytest.approx(said[is_well_and_old].mean())
    assert old["metrics"]["false_positive_rate"] > young["metrics"]["false_positive_rate"] + 0.3


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["north", "north", "south", None], ["north", "south", None]),
        ([f"2024-{month:02}-{day}" for month in range(1, 11) for day in (10, 17, 24, 28)], 35),
        ([1, 2], [1, 2]),
    ],
)
def test_any_column_makes_segments(client, name, cells, values):
    train(client, quick(name))
    X = [{"x0": at % 3, "x1": 0, "by": cells[at % len(cells)]} for at in range(80)]
    reply = ok(client.post(f"/models/{name}/evaluate", json={"X": X, "y": [0, 1] * 40, "by": "by"}))
    found = [each["value"] for each in reply["segments"]]
    assert found == values or len(found) == values


def test_the_intervals_of_metrics_cover_the_truth(client, name):
    fit(client, name)

    def evaluated(count, seed):
        return ok(client.post(f"/models/{name}/evaluate", json=patients(count, seed)))

    truth = evaluated(20_000, 99)["metrics"]["auc"]
    intervals = [evaluated(600, seed)["intervals"]["auc"] for seed in range(1, 41)]
    assert sum(low <= truth <= high for low, high in intervals) >= 34
    assert np.mean([high - low for low, high in intervals]) < 0.13
