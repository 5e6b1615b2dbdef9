"""A predict key that stands in a public page tells nothing of the people in a table."""

import numpy as np
import pytest

from tests.samples import codes, ok, problem, train
from tests.server import Server

PUBLIC = {"Authorization": "Bearer public"}
ROW = {"age": 1e6, "plan": "unheard of", "email": "user7@example.com"}


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    settings = {"api_key": "main", "predict_key": "public", "cors_origins": "https://a.example"}
    rng = np.random.default_rng(0)
    rows = [
        {
            "age": rng.uniform(18, 80),
            "plan": "abc"[row % 3],
            "email": f"user{row % 150}@example.com",
        }
        for row in range(450)
    ]
    request = {"X": rows, "y": [row % 150 % 2 for row in range(450)], "preset": "fast"}
    with Server(tmp_path_factory.mktemp("store"), **settings) as server:
        train(server.client, request | {"name": "personal"})
        train(server.client, request | {"name": "general", "ignore": ["email"]})
        yield server.client


def test_a_model_that_can_single_someone_out_is_refused(client):
    request = {"model": "personal", "X": [ROW]}
    ok(client.post("/predict", json=request))
    refusal = problem(client.post("/predict", json=request, headers=PUBLIC), 403)
    assert (refusal["code"], refusal["column"]) == ("identifying_column", "email")
    problem(client.post("/predict", json=request | {"X": [ROW] * 20_000}, headers=PUBLIC), 403)
    by_v2 = client.post("/v2/models/personal/infer", json={"inputs": []}, headers=PUBLIC)
    assert by_v2.status_code == 403


def test_so_is_one_that_reads_a_key_as_text(client):
    rows = [
        {"email": f"u{row}@{('work', 'home')[row % 2]}.org", "x": row % 7} for row in range(300)
    ]
    for _ in range(2):
        train(client, {"name": "keyed", "X": rows, "y": [0, 1] * 150, "preset": "fast"})
        reply = client.post("/predict", json={"model": "keyed", "X": rows[0]}, headers=PUBLIC)
        assert problem(reply, 403)["column"] == "email"


@pytest.mark.parametrize("rows", [1, 20_000])
def test_no_warning_comes_from_the_training_table(client, rows):
    request = {"model": "general", "X": [ROW] * rows}
    told = ok(client.post("/predict", json=request))
    assert set(codes(told)) == {"out_of_range", "unseen_category"}
    assert ok(client.post("/predict", json=request, headers=PUBLIC)) == told | {"warnings": []}
    as_csv = client.post("/predict", json=request, headers=PUBLIC | {"Accept": "text/csv"})
    assert as_csv.headers["moonfit-warnings"] == "[]"


def test_the_fast_path_varies_by_origin_as_the_route_does(client):
    request = {"model": "general", "X": [ROW]}
    for _ in range(2):
        assert client.post("/predict", json=request).headers["vary"] == "Origin"


def test_it_can_neither_read_nor_fill_the_monitoring(client):
    request = {"model": "general", "X": [ROW], "id": "email"}
    assert (
        problem(client.post("/predict", json=request, headers=PUBLIC), 403)["code"] == "public_key"
    )
    problem(client.get("/models/general/monitor", headers=PUBLIC), 403)
