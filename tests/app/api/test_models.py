from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import pytest

from tests.samples import (
    PENGUIN,
    codes,
    endless,
    job_when,
    ok,
    predict,
    problem,
    quick,
    train,
    train_penguins,
)


def test_retraining_adds_a_version_and_leaves_the_old_one_as_it_was(client, name):
    train(client, quick(name))
    before = predict(client, name)
    assert train(client, quick(name, seed=1))["versions"] == [1, 2]
    assert predict(client, name)["version"] == 2
    assert predict(client, name, version=1) == before
    assert ok(client.get(f"/models/{name}?version=1"))["live"] is False


def test_no_prediction_fails_while_versions_switch(client, name):
    train(client, quick(name))
    with ThreadPoolExecutor() as pool:
        retraining = pool.submit(lambda: [train(client, quick(name, seed)) for seed in range(6)])
        seen = []
        while not retraining.done():
            seen.append(predict(client, name)["version"])
    assert retraining.result()[-1]["version"] == predict(client, name)["version"] == 7
    assert seen == sorted(seen)


def test_promote_and_roll_back(client, name):
    train(client, quick(name))
    assert train(client, quick(name, promote=False))["live"] is False
    assert predict(client, name)["version"] == 1
    for version in (2, 1):
        assert ok(client.put(f"/models/{name}/live", json={"version": version}))["live"] is True
        assert predict(client, name)["version"] == version
    problem(client.put(f"/models/{name}/live", json={"version": 3}), 404)


def test_a_first_version_can_be_held_back(client, name):
    train(client, quick(name, promote=False))
    refusal = problem(client.post("/predict", json={"model": name, "X": [[0, 0]]}), 404)
    assert refusal["code"] == "no_live_version"
    assert ok(client.get(f"/models/{name}"))["live"] is False


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"task": "regression", "network": {"learning_rate": 0.05}}, "regression"),
        ({"columns": ["x0", "other"]}, "other"),
        ({"X": [[0], [1]] * 30, "y": [0, 0, 1, 1] * 15}, "unnamed columns"),
    ],
)
def test_a_version_that_would_break_callers_goes_live_only_when_told(client, name, change, reason):
    train(client, quick(name))
    held = train(client, quick(name) | change)
    assert (held["live"], codes(held)[-1]) == (False, "not_promoted")
    assert reason in held["warnings"][-1]["message"]
    assert predict(client, name)["version"] == 1
    assert train(client, quick(name, promote=True) | change)["live"] is True


def test_the_live_version_can_be_deleted_only_last_and_on_purpose(client, name):
    for _ in range(2):
        train(client, quick(name))
    problem(client.delete(f"/models/{name}?version=2"), 409)
    ok(client.delete(f"/models/{name}?version=1"))
    assert ok(client.get(f"/models/{name}"))["versions"] == [2]
    problem(client.delete(f"/models/{name}?version=2"), 409)
    ok(client.delete(f"/models/{name}?version=2&keep_model=false"))
    problem(client.get(f"/models/{name}"), 404)


def test_a_deleted_model_is_gone_and_its_numbers_are_never_reused(server, client, name):
    train(client, quick(name))
    predict(client, name)
    ok(client.delete(f"/models/{name}"))
    problem(client.post("/predict", json={"model": name, "X": [[0, 0]]}), 404)
    problem(client.delete(f"/models/{name}"), 404)
    assert not list((server.store / "versions" / name).iterdir())
    assert train(client, quick(name))["version"] == 2


def test_deleting_a_model_while_it_trains_does_not_bring_it_back(client, name):
    job = job_when(client, train(client, endless(name, time_limit=3)), "running")
    ok(client.delete(f"/models/{name}"))
    job_when(client, job, "cancelled")
    problem(client.get(f"/models/{name}"), 404)


def test_the_list_is_paged(start):
    client = start().client
    for name in ("a", "a-b", "b", "c"):
        train(client, quick(name))
    ok(client.delete("/models/b"))
    first = ok(client.get("/models?limit=2"))
    second = ok(client.get("/models", params={"limit": 2, "after": first["next"]}))
    assert [model["model"] for model in first["models"] + second["models"]] == ["a", "a-b", "c"]
    assert second["next"] is None


def test_an_export_predicts_the_same_on_another_server(client, start, name):
    train_penguins(client, name)
    file, other = client.get(f"/models/{name}/export").content, start().client
    assert ok(other.post(f"/models/{name}/import", content=file))["version"] == 1
    assert predict(other, name, PENGUIN) == predict(client, name, PENGUIN)
    upload = other.post(f"/models/{name}/import?promote=false", files={"file": file})
    assert (ok(upload)["version"], ok(upload)["live"]) == (2, False)


@pytest.mark.parametrize("target", ["species", "body_mass_g"])
def test_onnx_runtime_matches_predict_on_text_and_gaps(client, name, target):
    train_penguins(client, name, target)
    rows = [
        PENGUIN | {"species": "Gentoo"} | change
        for change in ({}, {"sex": None}, {"bill_depth_mm": None, "island": "Elba"})
    ]
    session = onnxruntime.InferenceSession(client.get(f"/models/{name}/export?format=onnx").content)
    dtypes = {"tensor(string)": object, "tensor(float)": np.float32, "tensor(double)": np.float64}
    feed = {}
    for column in session.get_inputs():
        gap = "" if column.type == "tensor(string)" else np.nan
        cells = np.array([row[column.name] or gap for row in rows], dtypes[column.type])
        feed[column.name] = cells.reshape(-1, *column.shape[1:])
    output = "probabilities" if target == "species" else "predictions"
    assert np.allclose(
        session.run([output], feed)[0], predict(client, name, rows)[output], 1e-4, 1e-4
    )
