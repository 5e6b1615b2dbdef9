import asyncio
import csv
import json

import httpx
import numpy as np
import pytest

from tests.samples import PENGUIN, codes, moons, ok, predict, problem, quick, train, train_penguins
from tests.server import CSV, PENGUINS


@pytest.fixture(scope="module")
def species(client):
    return train_penguins(client, "predict-species")["model"]


@pytest.fixture(scope="module")
def mass(client):
    return train_penguins(client, "predict-mass", "body_mass_g")["model"]


def test_one_object_is_one_row(client, species):
    reply = predict(client, species, PENGUIN)
    assert (reply["model"], reply["version"], reply["warnings"]) == (species, 1, [])
    assert reply["predictions"] == ["Gentoo"]
    assert reply["probabilities"][0][reply["classes"].index("Gentoo")] > 0.9


def test_a_model_must_be_named_and_known(client, species):
    assert "`model`" in problem(client.post("/predict", json={"X": PENGUIN}), 422)["detail"]
    for address, code in [
        ({"model": "nope"}, "model"),
        ({"model": species, "version": 9}, "version"),
    ]:
        refusal = problem(client.post("/predict", json=address | {"X": PENGUIN}), 404)
        assert refusal["code"] == f"unknown_{code}"


def test_csv_comes_back_with_kept_columns_and_the_rest_in_headers(client, mass):
    text = PENGUINS.read_text().replace("Torgersen", "Ísland\x7f", 1)
    query = {"model": mass, "keep": "species", "coverage": 0.8}
    response = client.post(
        "/predict", params=query, content=text, headers=CSV | {"Accept": "text/csv"}
    )
    rows = list(csv.DictReader(response.text.splitlines()))
    assert list(rows[0]) == ["row", "species", "prediction", "low", "high"]
    assert len(rows) == 344
    assert all(float(row["low"]) < float(row["prediction"]) < float(row["high"]) for row in rows)
    assert response.headers["moonfit-version"] == "1"
    assert json.loads(response.headers["moonfit-warnings"])[0]["column"] == "island"


@pytest.mark.parametrize("option", [{"coverage": 0.9}, {"spreadsheet": True}])
def test_an_option_that_would_do_nothing_is_refused(client, species, option):
    response = client.post("/predict", json={"model": species, "X": PENGUIN} | option)
    assert next(iter(option)) in problem(response, 422)["detail"]


@pytest.mark.parametrize("count", [100, 10_000, 60_000])
def test_the_answer_does_not_depend_on_where_a_batch_of_that_size_runs(client, name, count):
    train(client, quick(name))
    X = moons(count, 1)[0].round(3 if count < 60_000 else 12).tolist()
    together = predict(client, name, X)["probabilities"]
    assert len(together) == count
    for row in (0, count - 1):
        assert predict(client, name, [X[row]])["probabilities"][0] == pytest.approx(
            together[row], abs=1e-5
        )


def test_a_small_body_of_many_cells_is_answered_whole(client, name):
    train(client, quick(name))
    assert len(predict(client, name, [[0, 1]] * 40_000)["predictions"]) == 40_000


def test_requests_in_one_batch_keep_their_own_answers_warnings_and_errors(server, client, name):
    train(client, quick(name))
    points = moons(120, 2)[0].tolist()
    kinds = (
        [[point] for point in points],
        [[[1e6, 0], point] for point in points],
        [[["x", 0]]] * 120,
    )
    requests = [X for group in zip(*kinds, strict=True) for X in group]

    async def all_at_once():
        async with httpx.AsyncClient(base_url=server.url, trust_env=False, timeout=60) as many:
            return await asyncio.gather(
                *(many.post("/predict", json={"model": name, "X": X}) for X in requests)
            )

    responses = asyncio.run(all_at_once())
    expected = predict(client, name, points)["probabilities"]
    for plain, far, bad, alone in zip(*(responses[i::3] for i in range(3)), expected, strict=True):
        assert (codes(ok(plain)), codes(ok(far))) == ([], ["out_of_range"])
        assert np.allclose(
            [ok(plain)["probabilities"][0], ok(far)["probabilities"][1]], alone, atol=1e-5
        )
        assert problem(bad, 422)["column"] == "x0"


def test_evaluation_scores_what_predict_answers(client, name):
    train(client, quick(name))
    X, y = moons(200, 9)
    reply = ok(client.post(f"/models/{name}/evaluate", json={"X": X.tolist(), "y": y.tolist()}))
    right = np.mean(predict(client, name, X.tolist())["predictions"] == y)
    assert (reply["rows"], reply["metrics"]["accuracy"]) == (200, pytest.approx(right))


def test_evaluation_finds_the_target_of_training_in_a_file(client, mass):
    reply = ok(client.post(f"/models/{mass}/evaluate", files={"file": PENGUINS.read_bytes()}))
    assert reply["rows"] == 342
    assert reply["metrics"]["r2"] > 0.8
