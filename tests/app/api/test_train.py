import json

import pytest

from tests.samples import codes, moons, ok, predict, problem, quick, train, train_penguins
from tests.server import CSV, PENGUINS


def test_the_reply_describes_the_model_and_is_kept(client, name):
    reply = train_penguins(client, name)
    assert (reply["model"], reply["version"], reply["live"]) == (name, 1, True)
    assert (reply["rows"], reply["classes"]) == (344, ["Adelie", "Chinstrap", "Gentoo"])
    assert reply["metrics"]["accuracy"] > 0.95 > 0.5 > reply["baseline"]["accuracy"]
    assert sum(feature["importance"] for feature in reply["features"]) == pytest.approx(1)
    assert reply["curve"][-1]["loss"] < reply["curve"][0]["loss"]
    assert ok(client.get(f"/models/{name}")) == reply


def test_test_rows_are_predicted_at_once_under_the_classic_field_names(client):
    X, y = moons(500, 3)
    request = {"X_train": X[:300].tolist(), "y_train": y[:300].tolist(), "X_test": X[300:].tolist()}
    reply = train(client, request)
    assert (reply["predictions"] == y[300:]).mean() >= 0.95
    assert reply["predictions"] == predict(client, reply["model"], request["X_test"])["predictions"]


def test_textbook_is_plain_backpropagation(client, name):
    reply = train(client, quick(name, network=None))
    plain = {"hidden": [16], "activation": "relu", "init": "he", "optimizer": "sgd", "epochs": 1000}
    assert (
        reply["network"].items() >= (plain | {"learning_rate": 0.5, "batch_size": "full"}).items()
    )
    assert reply["metrics"]["measured_on"] == "training"


@pytest.mark.parametrize(
    "network",
    [
        {"activation": "sigmoid", "init": "xavier", "loss": "squared_error", "learning_rate": 3},
        {"activation": "tanh", "hidden": [8, 8, 8], "momentum": 0.9, "learning_rate": 0.1},
        {"batch_size": 1, "learning_rate": 0.05, "epochs": 30},
        {"optimizer": "adam", "batch_size": 16, "dropout": 0.1, "weight_decay": 0.01},
        {"restarts": 2, "members": 2},
    ],
)
def test_every_part_of_the_network_can_be_set(client, name, network):
    network = {"epochs": 300} | network
    reply = train(client, quick(name, network=network))
    assert reply["network"].items() >= network.items()
    assert reply["metrics"]["accuracy"] >= 0.8


@pytest.mark.parametrize(("rate", "advice"), [(1e9, "lower"), (30, "lower"), (1e-7, "raise")])
def test_a_bad_learning_rate_is_named_with_the_way_to_move_it(client, name, rate, advice):
    response = client.post("/train", json=quick(name, network={"learning_rate": rate}))
    said = json.dumps(response.json().get("detail") or response.json()["warnings"]).lower()
    assert "learning_rate" in said
    assert advice in said
    assert client.get(f"/models/{name}").is_success == response.is_success


def test_the_same_seed_gives_the_same_model_and_another_does_not(client, name):
    for seed in (5, 5, 6):
        train(client, quick(name, preset="balanced", network=None) | {"seed": seed})
    first, again, other = (predict(client, name, version=n)["probabilities"] for n in (1, 2, 3))
    assert first == again != other


def test_class_weights_move_the_boundary(client, name):
    request = {"X": [[0], [1]] * 40, "y": ["a", "a", "b", "b"] * 20, "X_test": [[0]]}
    assert train(client, request | {"class_weight": {"b": 9}})["probabilities"][0][1] > 0.75


def test_a_time_limit_still_gives_a_model(client, name):
    reply = train(client, quick(name, network={"epochs": 1_000_000}, time_limit=0.3))
    assert "time_limit" in codes(reply)
    assert reply["metrics"]["accuracy"] > 0.8


def test_a_file_takes_its_options_in_the_query_or_the_form(client, name):
    query = {"name": name, "ignore": ["sex", "year"], "network": '{"epochs": 3}'}
    form = {"target": "species", "types": '{"body_mass_g": "category"}'}
    reply = ok(
        client.post("/train", params=query, data=form, files={"file": PENGUINS.read_bytes()})
    )
    types = {feature["name"]: feature["type"] for feature in reply["features"]}
    assert (types["sex"], types["year"], types["body_mass_g"]) == ("ignored", "ignored", "category")
    assert reply["network"]["epochs"] == 3


@pytest.mark.parametrize(
    ("encoding", "media_type"),
    [
        ("utf-8-sig", "application/vnd.api+json"),
        ("utf-16", "application/json"),
        ("cp1252", "application/json; charset=Windows-1252"),
        ("utf-8", "text/plain;charset=UTF-8"),
    ],
)
def test_json_is_read_as_windows_and_browsers_send_it(client, name, encoding, media_type):
    body = json.dumps(quick(name, y=["é", "z"] * 30), ensure_ascii=False).encode(encoding)
    reply = ok(client.post("/train", content=body, headers={"Content-Type": media_type}))
    assert reply["classes"] == ["z", "é"]


def test_columns_are_listed_without_training(client):
    reply = ok(client.post("/columns", content=PENGUINS.read_bytes(), headers=CSV))
    assert (reply["columns"][:2], reply["rows"]) == (["species", "island"], 344)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"epochs": 5}, "`epochs` is not a known option"),
        ({"network": {"layers": [4]}}, "`network.layers`"),
        ({"network": {"learning_rate": -1}}, "`network.learning_rate`"),
        ({"network": {"hidden": [60_000, 60_000]}}, "max_parameters"),
        ({"network": {"hidden": [4000, 4000], "epochs": 1_000_000}}, "max_work"),
        ({"preset": "magic"}, "`preset`"),
        ({"name": "../up"}, "lower-case"),
        ({"y": [0, 1]}, "60"),
        ({"y": "label"}, "`y` must be a list"),
        ({"X_train": [[1]]}, "twice"),
        ({"X_test": [[1, 2, 3]]}, "X_test"),
    ],
)
def test_a_wrong_request_is_refused_by_its_cause(client, name, change, named):
    assert named in problem(client.post("/train", json=quick(name) | change), 422)["detail"]
    problem(client.get(f"/models/{name}"), 404)


@pytest.mark.parametrize(
    ("body", "named"),
    [
        (b'{"X": [[1, 2]', "not valid JSON"),
        (b'{"X": [[NaN]], "y": [1]}', "null"),
        (b"", "no rows"),
        (b"7", "JSON object"),
        (b"{}", '"X"'),
        (b"a,b1,23,4", "--data-binary"),
        (b"[" * 100_000, "not valid JSON"),
        (b'{"X": "\xff"}', "not valid JSON"),
    ],
    ids=range(8),
)
def test_a_body_that_is_not_a_request_is_refused(client, body, named):
    assert named in problem(client.post("/train", content=body), 422)["detail"]


def test_a_training_that_is_not_stored_answers_and_leaves_nothing(client, name):
    X, y = (each.tolist() for each in moons(200, 3))
    body = {"name": name, "X": X, "y": y, "X_test": X[:3], "preset": "textbook"}
    tried = client.post("/train", json=body | {"store": False})
    assert tried.status_code == 200
    assert name not in client.get("/jobs").text
    assert client.get(f"/models/{name}").status_code == 404
    assert client.post("/train", json=body | {"store": False, "wait": False}).status_code == 422

    stored = client.post("/train", json=body).json()
    assert stored["version"] == 1
    assert all(tried.json()[key] == stored[key] for key in ("metrics", "probabilities"))
