"""Two classes, one of them rare: what the metrics speak of, and thresholds."""

from pathlib import Path

import numpy as np
import pytest

from tests.samples import codes, ok, predict, problem, quick, train, train_penguins

FORMAT_1 = Path(__file__).parents[1] / "store" / "formats" / "1-two-classes.moonfit"


def loans(count, seed):
    """About one in twelve is bad, and `bad` sorts before `good`."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(count, 2))
    return {
        "X": X.tolist(),
        "y": np.where(X[:, 0] + rng.logistic(size=count) > 2.8, "bad", "good").tolist(),
    }


@pytest.fixture(scope="module")
def model(client):
    return train(client, loans(2000, 0) | {"preset": "fast"})


def test_metrics_speak_of_the_rarer_class_and_name_it(client, model):
    metrics = model["metrics"]
    (caught, missed), (false, _) = metrics["confusion_matrix"]
    assert model["positive"] == metrics["positive"] == metrics["per_class"][0]["class"] == "bad"
    assert metrics["recall"] == pytest.approx(caught / (caught + missed))
    assert metrics["f1"] == pytest.approx(2 * caught / (2 * caught + missed + false))
    assert metrics["f1"] < 0.5 < metrics["per_class"][1]["f1"]
    assert metrics["average_precision"] > 1.5 * model["baseline"]["average_precision"]

    listed = ok(client.get("/models", params={"after": model["model"][:-1]}))["models"]
    brief = next(each["metrics"] for each in listed if each["model"] == model["model"])
    assert brief == {key: value for key, value in metrics.items() if not isinstance(value, list)}


@pytest.mark.parametrize(
    ("labels", "text"), [(["a", "b"], "B"), ([0, 1], "1"), ([False, True], "true")]
)
def test_positive_names_a_class_of_any_type_in_json_or_in_a_query(client, name, labels, text):
    request = quick(name) | {"y": [labels[at % 5 > 0] for at in range(60)]}
    for reply in (
        train(client, request | {"positive": labels[1]}),
        ok(client.post("/train", json=request, params={"positive": text})),
    ):
        assert repr(reply["metrics"]["positive"]) == repr(labels[1])


def test_class_weights_shift_the_answers_and_enter_no_metric(client, model):
    reply = train(client, loans(2000, 0) | {"preset": "fast", "class_weight": "balanced"})
    metrics = reply["metrics"]
    (caught, missed), (false, cleared) = metrics["confusion_matrix"]
    assert metrics["recall"] > model["metrics"]["recall"] + 0.3
    assert metrics["precision"] == pytest.approx(caught / (caught + false))
    assert metrics["accuracy"] == pytest.approx(
        (caught + cleared) / (caught + missed + false + cleared)
    )
    assert reply["baseline"] == pytest.approx(model["baseline"])
    assert (reply["beats_baseline"], codes(reply)) == (True, [])


def test_each_listed_threshold_does_in_prediction_what_evaluation_says(client, model):
    rows, path = loans(400, 1), f"/models/{model['model']}/evaluate"
    bad = np.array(rows["y"]) == "bad"
    for cut in ok(client.post(path, json=rows))["metrics"]["thresholds"][::4]:
        reply = predict(client, model["model"], rows["X"], threshold=cut["threshold"])
        flagged = np.array(reply["predictions"]) == reply["positive"]
        assert (flagged == (np.array(reply["probabilities"])[:, 0] >= cut["threshold"])).all()
        assert (flagged.mean(), flagged[bad].mean()) == pytest.approx(
            (cut["flagged"], cut["recall"])
        )
        at_cut = ok(client.post(path, json=rows, params={"threshold": cut["threshold"]}))["metrics"]
        assert (at_cut["precision"], at_cut["recall"]) == pytest.approx(
            (cut["precision"], cut["recall"])
        )


def test_a_model_of_format_1_takes_its_rarer_class_for_positive(client, name):
    about = ok(client.post(f"/models/{name}/import", content=FORMAT_1.read_bytes()))
    assert (about["classes"], about["positive"]) == (["bad", "good"], "bad")
    assert predict(client, name, [[0, 0]], threshold=0.05)["predictions"] == ["bad"]
    assert (
        ok(client.post(f"/models/{name}/evaluate", json=loans(99, 1)))["metrics"]["positive"]
        == "bad"
    )


def test_many_classes_each_have_a_precision_and_a_recall_and_none_is_positive(client, name):
    reply = train_penguins(client, name, preset="fast")
    counts = np.array(reply["metrics"]["confusion_matrix"])
    per_class = reply["metrics"]["per_class"]
    assert [each["class"] for each in per_class] == reply["classes"]
    assert [each["recall"] for each in per_class] == pytest.approx(
        counts.diagonal() / counts.sum(1)
    )
    assert reply["positive"] is None
    refusal = problem(
        client.post("/predict", json={"model": name, "X": [[0]], "threshold": 0.2}), 422
    )
    assert "two classes" in refusal["detail"]


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"positive": 7}, "unknown_class"),
        ({"positive": 1, "task": "regression"}, "conflicting_options"),
        ({"positive": 1, "y": [0, 1, 2] * 20}, "conflicting_options"),
    ],
)
def test_a_positive_that_cannot_be_is_refused(client, name, options, code):
    assert problem(client.post("/train", json=quick(name, **options)), 422)["code"] == code
