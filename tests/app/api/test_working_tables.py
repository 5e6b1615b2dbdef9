"""Ids, text and amounts, from a request to its reply."""

import numpy as np
import pytest

from tests.core.tables import reviews, sentences, shops
from tests.samples import ok, predict, problem, train

COLUMNS = ["shop", "postcode", "price", "hours"]


def visits(name, **options):
    table, target = shops(1000)
    X = [[f"shop {shop:.0f}", *rest] for shop, *rest in table.values.tolist()]
    body = {"name": name, "columns": COLUMNS, "X": X, "y": target.values.tolist()}
    return body | {"task": "regression", "preset": "fast", "exposure": "hours"} | options


def test_the_reply_names_link_floor_and_codes_and_answers_follow_the_exposure(client, name):
    reply = train(client, visits(name))
    assert (reply["network"]["loss"], reply["link"], reply["floor"]) == ("poisson", "log", 0)
    assert reply["codes"] == ["postcode"]
    assert [f["name"] for f in reply["features"] if f.get("exposure")] == ["hours"]

    answers = predict(client, name, [["shop 1", 10**9, 0, h] for h in (2, 6, 0)], coverage=0.9)
    short, long, closed = answers["predictions"]
    assert (long, closed) == (pytest.approx(3 * short), 0)
    assert np.min(answers["intervals"]) >= 0
    for hours in None, -1:
        for rows in 1, 20:
            body = {"model": name, "X": [["shop 1", 10**9, 0, hours]] * rows}
            refusal = problem(client.post("/predict", json=body), 422)
            assert (refusal["code"], refusal["column"]) == ("invalid_exposure", "hours")
    assert client.get(f"/models/{name}/export?format=onnx").is_success


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"exposure": "price"}, "invalid_exposure"),
        ({"exposure": "shop"}, "not_a_number"),
        ({"y": [0, 1] * 500, "task": "classification"}, "conflicting_options"),
        ({"y": [-1, 1] * 500}, "loss"),
    ],
)
def test_an_exposure_that_cannot_work_is_refused(client, name, options, code):
    assert problem(client.post("/train", json=visits(name, **options)), 422)["code"] == code


@pytest.mark.parametrize("options", [{}, {"exposure": None, "network": {"loss": "poisson"}}])
def test_a_few_counts_are_amounts_where_the_options_say_so(client, name, options):
    body = visits(name, y=[0, 0, 1, 2] * 250, task=None, preset="textbook", **options)
    body["network"] = body.get("network", {}) | {"epochs": 1}
    assert train(client, body)["task"] == "regression"


def test_text_is_needed_only_where_it_helps_and_is_not_stored(client, name):
    table, target = reviews(200)
    notes = sentences(np.random.default_rng(1), 200, [a + b for a in "abcdefg" for b in "xyz"])
    X = [{"review": review, "note": note} for review, note in zip(table.texts, notes, strict=True)]
    reply = train(client, {"name": name, "X": X, "y": target.values.tolist(), "preset": "fast"})
    assert [f["type"] for f in reply["features"]] == ["text", "ignored"]
    asked = [{"review": "a great one"}, {"review": "an awful one"}]
    assert predict(client, name, asked)["predictions"] == [1, 0]
    assert b"great" not in client.get(f"/models/{name}/export").content
    assert problem(client.get(f"/models/{name}/export?format=onnx"), 422)["column"] == "review"


def test_v2_serves_text_ids_and_exposure(client, name):
    body = visits(name)
    body["X"] = [
        [*row, review] for row, review in zip(body["X"], reviews(1000)[0].texts, strict=True)
    ]
    body |= {"columns": [*COLUMNS, "review"], "types": {"review": "text"}}
    train(client, body)
    row, types = body["X"][0], ["BYTES", "INT64", "FP64", "FP64", "BYTES"]
    cells = zip(body["columns"], types, [row[0], int(row[1]), *row[2:]], strict=True)
    inputs = [{"name": n, "datatype": t, "shape": [1, 1], "data": [cell]} for n, t, cell in cells]
    (output,) = ok(client.post(f"/v2/models/{name}/infer", json={"inputs": inputs}))["outputs"]
    assert output["data"] == pytest.approx(predict(client, name, [row])["predictions"])
