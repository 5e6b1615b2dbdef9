"""`explain`, `effects`, `drift` and the warning of gaps, on a table with every kind of column."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pytest

from tests.samples import codes, metric, ok, predict, problem, quick, train
from tests.server import CSV

AS_CSV = {"Accept": "text/csv"}
FORMAT_1 = Path(__file__).parents[1] / "store" / "formats" / "1-regression.moonfit"
PLANS = {"basic": 0, "=gold": 30, "trial": -20}
USED = ["weight", "plan", "day", "clock", "note", "noise"]


def orders(count, seed):
    """Rows, and the parts that make each one's price."""
    rng = np.random.default_rng(seed)
    weight, noise = rng.normal(70, 15, count).round(1), rng.normal(size=count).round(3)
    plan = rng.choice(list(PLANS), count, p=[0.6, 0.3, 0.1])
    day = np.datetime64("2024-01-01") + rng.integers(0, 365, count).astype("m8[D]")
    minute = rng.integers(0, 1440, count)
    urgent = rng.random(count) < 0.5
    fillers = rng.choice(
        ["please", "send", "the", "parcel", "to", "our", "back", "door", "near", "gate"], (count, 6)
    )
    rows = [
        {
            "weight": weight[k] if k % 20 != 19 else None,
            "plan": plan[k],
            "day": str(day[k]),
            "clock": f"{minute[k] // 60:02}:{minute[k] % 60:02}",
            "note": " ".join([*fillers[k], "urgently" if urgent[k] else "whenever"]),
            "noise": noise[k],
        }
        for k in range(count)
    ]
    weight[19::20] = 70
    return rows, {"weight": 2 * weight, "plan": np.vectorize(PLANS.get)(plan), "note": 25 * urgent}


def trained(client, name, label):
    rows, parts = orders(1200, 0)
    y = label(sum(parts.values())).tolist()
    options = {"preset": "fast", "types": {"note": "text"}}
    return train(client, {"name": name, "X": rows, "y": y} | options)["model"]


@pytest.fixture(scope="module")
def price(client):
    return trained(client, "reasons-price", lambda y: y)


@pytest.fixture(scope="module")
def dear(client):
    return trained(client, "reasons-dear", lambda y: np.where(y > 180, "dear", "fair"))


@pytest.fixture(scope="module")
def band(client):
    return trained(client, "reasons-band", lambda y: np.array([*"abc"])[np.digitize(y, [140, 175])])


def ask(client, model, route, rows, **options):
    return client.post(f"/models/{model}/{route}", params=options, json={"X": rows})


def totals(reply):
    reasons = reply["explanations"]
    return np.add(reasons["base"], np.sum(reasons["contributions"], axis=1))


def test_explanations_find_each_columns_part_and_add_up(client, price):
    rows, parts = orders(100, 1)
    reply = predict(client, price, rows, explain=True)
    assert reply["explanations"]["columns"] == USED
    assert totals(reply) == pytest.approx(reply["predictions"], abs=1e-9)
    found = dict(zip(USED, np.transpose(reply["explanations"]["contributions"]), strict=True))
    for column in USED:
        assert np.std(found[column] - parts.get(column, 0)) < 4, column
    alone = predict(client, price, rows[7], explain=True)["explanations"]["contributions"]
    assert alone[0] == pytest.approx(reply["explanations"]["contributions"][7], abs=1e-3)


def test_they_speak_of_the_positive_class_or_among_many_of_the_predicted(client, dear, band):
    rows, _ = orders(20, 1)
    two, many = (predict(client, model, rows, explain=True) for model in (dear, band))
    assert two["positive"] == "dear"
    of_dear = np.array(two["probabilities"])[:, two["classes"].index("dear")]
    assert totals(two) == pytest.approx(of_dear, abs=1e-6)
    assert totals(many) == pytest.approx(np.max(many["probabilities"], axis=1), abs=1e-6)


def test_a_csv_reply_has_a_column_for_each_contribution(client, price):
    request = {"model": price, "X": orders(3, 1)[0]}
    reply = client.post("/predict?explain=true", json=request, headers=AS_CSV)
    header, *lines = csv.reader(io.StringIO(reply.text))
    assert header == ["row", "prediction", "base", *(f"contribution_{name}" for name in USED)]
    numbers = np.array(lines, float)
    assert numbers[:, 2:].sum(axis=1) == pytest.approx(numbers[:, 1])


def test_too_many_rows_to_explain_are_refused_with_the_most_that_may_be_sent(client, name):
    train(client, quick(name))
    query = {"model": name, "explain": True}
    reply = client.post("/predict", params=query, content="a,b\n" + "0,1\n" * 310_000, headers=CSV)
    refusal = problem(reply, 422)
    assert refusal["code"] == "too_much_to_explain"
    assert "300,480 rows" in refusal["detail"]


def test_an_effect_is_the_mean_prediction_with_each_value_swapped_in(client, price):
    rows, _ = orders(30, 1)
    for column in "Weight", "plan", "day", "clock":
        effect = ok(ask(client, price, "effects", rows, column=column))
        assert (effect["column"], effect["rows"]) == (column.lower(), 30)
        for at in 0, -1:
            swapped = [row | {effect["column"]: effect["values"][at]} for row in rows]
            mean = np.mean(predict(client, price, swapped)["predictions"])
            assert effect["mean"][at] == pytest.approx(mean, rel=1e-5)


def test_effects_of_classes_come_as_json_and_as_csv(client, dear):
    rows, _ = orders(30, 1)
    effect = ok(ask(client, dear, "effects", rows, column="plan"))
    assert (effect["values"], effect["positive"]) == (list(PLANS), "dear")
    assert effect["mean"][1] > effect["mean"][0] > effect["mean"][2]
    reply = client.post(f"/models/{dear}/effects?column=plan", json=rows, headers=AS_CSV)
    header, *lines = csv.reader(io.StringIO(reply.text))
    assert header == ["value", *(f"probability_{label}" for label in effect["classes"])]
    assert [line[0] for line in lines] == ["basic", "'=gold", "trial"]
    assert np.array(lines)[:, 1:].astype(float).tolist() == effect["probabilities"]


def test_effects_of_many_rows_are_those_of_a_sample(client, name):
    train(client, quick(name))
    path = f"/models/{name}/effects?column=x1"
    many = ok(client.post(path, content="a,b\n" + "0,1\n" * 30_000, headers=CSV))
    assert many["rows"] == 10_000
    assert many["mean"] == pytest.approx(ok(client.post(path, json=[[0, 1]]))["mean"], abs=1e-5)


@pytest.mark.parametrize(("column", "code"), [("note", "invalid_option"), ("y", "unknown_column")])
def test_effects_need_a_column_with_values(client, price, column, code):
    refusal = problem(ask(client, price, "effects", orders(1, 1)[0], column=column), 422)
    assert refusal["code"] == code
    assert repr(column) in refusal["detail"].replace('"', "'")


def test_fresh_rows_have_not_drifted_and_count_as_no_predictions(client, price, dear, band):
    for model in price, dear, band:
        before = metric(client, "moonfit_model_rows_total", model=model)
        report = ok(ask(client, model, "drift", orders(400, 2)[0]))
        assert (report["drifted"], report["rows"]) == (False, 400)
        assert [column["name"] for column in report["columns"]] == USED
        assert metric(client, "moonfit_model_rows_total", model=model) == before


def test_drift_names_a_halved_unit_a_new_mix_and_what_they_do_to_the_answers(client, band):
    rows = [
        row | {"weight": row["weight"] and row["weight"] / 2, "plan": "trial", "noise": None}
        for row in orders(50, 2)[0]
    ]
    report = ok(ask(client, band, "drift", rows))
    weight, plan, noise = (column for column in report["columns"] if column["drifted"])
    assert report["drifted"]
    assert weight["now"]["typical"] == pytest.approx(weight["training"]["typical"] / 2, rel=0.1)
    assert weight["importance"] > 0.3
    assert (plan["training"]["typical"], plan["now"]["typical"]) == ("basic", "trial")
    assert noise["now"] == {"typical": None, "gaps": 1}
    assert (report["predictions"]["drifted"], report["predictions"]["now"]) == (
        True,
        {"typical": "a"},
    )


def test_a_column_that_the_model_leans_on_going_empty_is_warned_of_and_counted(client, dear):
    def counts():
        names = "rows", "warnings", "warned_rows"
        return np.array([metric(client, f"moonfit_model_{n}_total", model=dear) for n in names])

    rows, before = orders(40, 1)[0], counts()
    reply = predict(client, dear, [row | {"weight": None, "noise": None} for row in rows])
    [warning] = reply["warnings"]
    assert (warning["code"], warning["column"], warning["count"]) == ("many_gaps", "weight", 40)
    assert (counts() - before).tolist() == [40, 1, 40]
    request = {"model": dear, "X": [row | {"weight": None} for row in rows]}
    headers = client.post("/predict", json=request, headers=AS_CSV).headers
    assert json.loads(headers["Moonfit-Warnings"]) == [warning]


def test_ordinary_gaps_are_not_warned_of(client, dear):
    rows, _ = orders(200, 1)
    assert codes(predict(client, dear, rows)) == []
    assert codes(predict(client, dear, rows[0] | {"weight": None})) == []


def test_a_model_of_format_1_asks_to_be_trained_again(client, name):
    ok(client.post(f"/models/{name}/import", content=FORMAT_1.read_bytes()))
    request = json.loads(FORMAT_1.with_suffix(".json").read_text())["request"]
    column = ok(client.get(f"/models/{name}"))["features"][0]["name"]
    for reply in (
        client.post("/predict", json=request | {"model": name, "explain": True}),
        ask(client, name, "effects", request["X"], column=column),
        ask(client, name, "drift", request["X"]),
    ):
        refusal = problem(reply, 422)
        assert refusal["code"] == "no_profile"
        assert "Train it again" in refusal["detail"]


def test_the_model_file_holds_no_sentence_of_the_table(client, price):
    file = client.get(f"/models/{price}/export").content
    notes = [row["note"] for row in orders(1200, 0)[0]]
    assert not any(note.encode(code) in file for note in notes for code in ("utf-8", "utf-32-le"))


@pytest.mark.slow
def test_past_a_hundred_models_the_meters_share_one_name(start):
    client = start().client
    train(client, quick("model-0"))
    file = client.get("/models/model-0/export").content
    for number in range(105):
        ok(client.post(f"/models/model-{number}/import", content=file))
        predict(client, f"model-{number}")
    assert client.get("/metrics").text.count("\nmoonfit_model_rows_total{") == 101
    assert metric(client, "moonfit_model_rows_total", model="(other)") == 10
    assert metric(client, "moonfit_predicted_rows_total") == 210


def test_a_later_time_is_no_drift_even_as_a_number(client, name):
    X = [{"week": at // 10, "size": at % 10} for at in range(300)]
    y = [row["size"] + 0.5 for row in X[:200]]
    train(client, {"name": name, "X": X[:200], "y": y, "time": "week", "preset": "fast"})
    report = ok(client.post(f"/models/{name}/drift", json={"X": X[200:]}))
    assert [column["drifted"] for column in report["columns"]] == [False, False]


def drift_of(client, trained_on, rows):
    model = train(client, {"X": trained_on, "target": "y", "preset": "fast"})["model"]
    return ok(client.post(f"/models/{model}/drift", json={"X": rows}))


def test_the_loss_of_half_of_the_shops_is_a_large_drift(client):
    rows = [{"shop": f"s{at % 40:02}", "y": at % 40 + at % 3 / 2} for at in range(2000)]
    (shop,) = drift_of(client, rows, [row for row in rows if row["shop"] < "s20"])["columns"]
    assert (shop["drifted"], round(shop["distance"], 1)) == (True, 0.5)


@pytest.mark.parametrize("order", [sorted, np.random.default_rng(0).permutation])
def test_a_running_number_goes_on_and_is_no_drift(client, order):
    x = np.random.default_rng(1).normal(size=600)
    rows = [{"invoice": 10_000 + int(at), "x": x[at], "y": 3 * x[at]} for at in order(range(400))]
    later = [{"invoice": 10_000 + at, "x": x[at]} for at in range(400, 600)]
    assert not drift_of(client, rows, later)["drifted"]


def test_the_training_table_is_no_drift_with_or_without_its_unlabelled_rows(client):
    reviews = np.random.default_rng(0).uniform(0, 100, 600).tolist()
    rows = [{"reviews": each, "y": each / 20 if each > 30 else None} for each in reviews]
    for asked in rows, [row for row in rows if row["y"]]:
        assert not drift_of(client, rows, asked)["drifted"]
