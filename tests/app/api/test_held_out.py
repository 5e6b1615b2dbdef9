"""What the reply says must hold on the rows that come next: later ones, and new people's."""

import csv
import io

import numpy as np
import pytest

from tests.samples import codes, ok, predict, problem, train

DAY_ONE = np.datetime64("2022-01-01")


def records(**columns):
    rows = zip(*(np.asarray(column).tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]


def dates(days):
    return (DAY_ONE + np.asarray(days, "m8[D]")).astype(str)


def sales(days, seed):
    """Each week has a level of its own, which rows of that week give away and later ones cannot."""
    rng, weekly = np.random.default_rng(seed), np.random.default_rng(0).choice([-1, 1], 99)
    x = rng.normal(size=len(days))
    y = 3 * x + weekly[days // 7] + rng.normal(0, 0.3, len(days))
    return records(day=dates(days), week=[f"w{day // 7}" for day in days], x=x, y=y)


def visits(people, seed):
    """Six rows for each person, whose level their height and weight give away."""
    rng = np.random.default_rng(seed)
    level, height, weight = np.random.default_rng(0).normal(size=(3, 999))[
        :, who := np.repeat(people, 6)
    ]
    x = rng.normal(size=len(who))
    y = 2 * x + level + rng.normal(0, 0.3, len(who))
    return records(who=[f"p{each}" for each in who], height=height, weight=weight, x=x, y=y)


def fit(client, rows, **options):
    return train(client, {"X": rows, "target": "y", "preset": "fast"} | options)


def by_split(reply):
    return {each["split"]: each for each in [reply["metrics"], *reply["other_metrics"]]}


def outcome(client, model, rows):
    """The RMSE, the share of rows that 90% intervals cover, and the intervals' mean width."""
    reply = predict(client, model["model"], rows, coverage=0.9)
    y, (low, high) = np.array([row["y"] for row in rows]), np.transpose(reply["intervals"])
    rmse = np.sqrt(np.mean((y - reply["predictions"]) ** 2))
    return rmse, np.mean((low <= y) & (y <= high)), np.mean(high - low)


def test_metrics_and_intervals_hold_on_later_rows(client):
    rows = sales(np.random.default_rng(0).integers(0, 200, 3000), 1)
    model, blind = fit(client, rows), fit(client, rows, time="false")
    metrics, [random] = model["metrics"], model["other_metrics"]
    assert (metrics["split"], metrics["split_column"], random["split"]) == ("time", "day", "random")
    assert (blind["metrics"]["split"], blind["other_metrics"]) == ("random", [])

    later = sales(np.arange(203 * 3, 300 * 3) // 3, 2)
    rmse, covered, _ = outcome(client, model, later)
    assert random["rmse"] < 0.7 * rmse < metrics["rmse"] < 1.4 * rmse
    assert covered > 0.8 > outcome(client, blind, later)[1]
    assert outcome(client, model, rows[:200]) == pytest.approx(
        outcome(client, blind, rows[:200]), rel=0.2
    )
    actual, predicted = np.transpose(model["sample"])
    assert np.sqrt(np.mean((actual - predicted) ** 2)) == pytest.approx(metrics["rmse"], rel=0.2)
    assert min(row["day"] for row in rows if row["y"] in actual) > "2022-05"


@pytest.mark.parametrize("growth", [0, 0.1], ids=["weather", "trend"])
def test_a_short_table_keeps_a_trend_only_if_it_holds_on_later_rows(client, growth):
    rng, days = np.random.default_rng(0), np.arange(3600) // 30
    weather = np.append(rng.normal(size=117), [3, 3, 3])
    y = growth * days + weather[days] + 2 * (days % 7 == 0) + rng.normal(0, 0.5, 3600)
    model = fit(client, records(day=dates(days), y=y))
    reply = predict(client, model["model"], [[day] for day in dates(np.arange(120, 134))])
    assert np.mean(reply["predictions"]) == pytest.approx(127 * growth + 0.3, abs=0.4 + 25 * growth)


def test_a_payday_is_learnt_from_a_year(client):
    days = np.arange(1500) // 4
    is_payday = np.char.endswith(dates(days), "-25")
    y = 5 * is_payday + np.random.default_rng(0).normal(0, 0.5, 1500)
    model = fit(client, records(day=dates(days), y=y))
    before, payday = predict(client, model["model"], [["2023-02-24"], ["2023-02-25"]])[
        "predictions"
    ]
    assert payday - before > 3.5


def test_the_final_model_has_learnt_the_newest_rows(client):
    days = np.arange(1200)
    model = fit(client, records(day=dates(days), y=10.5 * (days >= 1050) + np.sin(days * days)))
    assert predict(client, model["model"], {"day": "2025-05-01"})["predictions"][0] > 8


def test_a_model_that_knows_only_the_past_is_no_better_than_the_baseline(client):
    rows = [row | {"y": row["y"] - 3 * row["x"]} for row in sales(np.arange(3000) // 15, 1)]
    model = fit(client, rows)
    assert by_split(model)["random"]["r2"] > 0.5
    assert (model["beats_baseline"], "no_better_than_baseline" in codes(model)) == (False, True)


RNG = np.random.default_rng(0)
RECENT, LIFETIMES = RNG.integers(0, 700, 300), RNG.integers(-25_000, -7000, 300)


@pytest.mark.parametrize(
    ("columns", "chosen"),
    [
        ({"d": LIFETIMES}, None),
        ({"dateOfBirth": RECENT}, None),
        ({"d": LIFETIMES, "joined": RECENT - 900, "ordered": RECENT[::-1]}, "ordered"),
        ({"due": RECENT + 900, "seen": np.sort(RECENT)}, "seen"),
        ({"quarter": RNG.permutation(300) // 2 * 91 - 15_000}, "quarter"),
    ],
)
def test_the_time_is_not_a_date_that_only_describes_the_row(client, columns, chosen):
    rows = records(**{name: dates(days) for name, days in columns.items()}, y=np.sin(RECENT))
    assert fit(client, rows)["metrics"]["split_column"] == chosen


def test_a_number_may_be_the_time_even_if_it_is_ignored(client):
    rows = records(
        year=2010 + np.arange(200) // 40,
        x=RECENT[:200] / 7,
        c=["a", "b"] * 100,
        y=np.sin(RECENT[:200]),
    )
    assert fit(client, rows)["metrics"]["split"] == "random"
    for ignore in [], ["year"]:
        assert fit(client, rows, time="year", ignore=ignore)["metrics"]["split_column"] == "year"
    assert "time_not_measured" in codes(fit(client, rows[30:45], time="year"))
    for time, code in ("c", "invalid_time"), ("y", "conflicting_options"), ("z", "unknown_column"):
        refusal = problem(client.post("/train", json={"X": rows, "target": "y", "time": time}), 422)
        assert refusal["code"] == code


@pytest.fixture(scope="module")
def people():
    return visits(range(250), 1), visits(range(250), 2), visits(range(250, 600), 3)


@pytest.mark.parametrize("spell", [str, lambda who: 7 * int(who[1:])], ids=["text", "number"])
def test_known_and_new_ids_each_get_their_own_metrics_and_intervals(client, people, spell):
    rows, known, new = ([row | {"who": spell(row["who"])} for row in part] for part in people)
    model = fit(client, rows, preset="balanced")
    metrics = by_split(model)
    assert (model["metrics"]["split"], metrics["group"]["split_column"]) == ("random", "who")
    for split, others in ("random", known), ("group", new):
        rmse, covered, _ = outcome(client, model, others)
        assert metrics[split]["rmse"] == pytest.approx(rmse, rel=0.25)
        assert 0.85 < covered < 0.97
    assert rmse < 1.05 * outcome(client, fit(client, rows, group="who"), new)[0]

    mixed = [new[0], known[0], known[9] | {"who": None}, known[50], new[50]]
    together = predict(client, model["model"], mixed, coverage=0.9)
    alone = [predict(client, model["model"], row, coverage=0.9)["intervals"][0] for row in mixed]
    assert np.allclose(together["intervals"], alone, atol=1e-4)
    assert np.diff(alone)[[0, 2, 4]].min() > np.diff(alone)[[1, 3]].max()
    strangers = [known[0] | {"who": who} for who in (None, spell("p300"), spell("p260"))]
    reply = predict(client, model["model"], strangers)
    assert np.ptp(reply["predictions"]) < 0.5  # a number's size is all that tells them apart
    assert codes(reply) == ["unseen_category"]


@pytest.mark.parametrize("options", [{"ignore": ["who"]}, {"group": "who"}], ids=str)
def test_a_model_that_is_not_told_the_id_takes_everyone_for_new(client, people, options):
    rows, _, new = people
    model = fit(client, rows, **options)
    assert [(split, each["split_column"]) for split, each in by_split(model).items()] == [
        ("group", "who"),
        ("random", None),
    ]
    nameless = [{key: row[key] for key in row if key != "who"} for row in new]
    assert outcome(client, model, nameless) == outcome(client, model, new)
    assert 0.85 < outcome(client, model, new)[1] < 0.97


def test_with_a_time_and_ids_all_three_splits_are_told_and_a_group_stays_whole(client, people):
    rows, known, new = people
    rows = [row | {"day": str(dates(at % 6 * 30))} for at, row in enumerate(rows)]
    model = fit(client, rows, preset="balanced")
    assert list(by_split(model)) == ["time", "random", "group"]
    widths = []
    for others in known, new:
        _, covered, width = outcome(client, model, [row | {"day": "2022-07-01"} for row in others])
        assert covered > 0.85
        widths.append(width)
    assert widths[0] < widths[1]
    assert fit(client, rows, group="who")["metrics"]["rmse"] > 0.95  # as people's levels vary


def test_an_amount_or_a_small_category_is_no_id(client):
    rng = np.random.default_rng(0)
    age = rng.integers(18, 80, 1500)
    price = 50 * rng.integers(1, 99, 1500)
    state = rng.integers(0, 12, 1500)
    y = (age - 40) ** 2 / 200 + np.sin(price / 900) + state % 3 + rng.normal(0, 0.1, 1500)
    model = fit(client, records(age=age, price=price, state=[f"s{k}" for k in state], y=y))
    assert list(by_split(model)) == ["random"]


def test_quantiles_and_intervals_lean_as_the_errors_do(client):
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 5, 8000)
    rows = records(x=x, y=x * rng.exponential(size=8000))
    name, asked = fit(client, rows[:6000])["model"], rows[6000:]
    reply = predict(client, name, asked, coverage=0.9, quantiles=[0.5, 0.05, 0.95])
    quantiles, y = np.array(reply["quantiles"]), np.array([[row["y"]] for row in asked])
    assert (y <= quantiles).mean(axis=0) == pytest.approx([0.5, 0.05, 0.95], abs=0.035)
    assert np.allclose(quantiles[:, 1:], reply["intervals"])

    query = {"model": name, "quantiles": [0.5, 0.95]}
    text = client.post(
        "/predict", params=query, json={"X": asked[0]}, headers={"Accept": "text/csv"}
    ).text
    [row] = csv.DictReader(io.StringIO(text))
    assert [float(row[f"quantile_{share}"]) for share in (0.5, 0.95)] == pytest.approx(
        quantiles[0, ::2]
    )
    one = ok(client.post("/predict", params=query | {"quantiles": 0.5}, json={"X": asked[0]}))
    assert one["quantiles"] == [[pytest.approx(quantiles[0, 0])]]
    for listed in ("0.5,0.95", "[0.5, 0.95]"):
        two = client.post("/predict", params=query | {"quantiles": listed}, json={"X": asked[0]})
        assert ok(two)["quantiles"] == [pytest.approx(quantiles[0, ::2])]
    problem(client.post("/predict", json={"model": name, "X": asked[0], "quantiles": [1]}), 422)


def test_intervals_hold_for_a_table_too_small_to_hold_rows_out(client):
    X = np.random.default_rng(0).normal(size=(300, 3))
    rows = records(a=X[:, 0], b=X[:, 1], y=X.sum(axis=1))
    assert outcome(client, fit(client, rows[:15]), rows[15:])[1] > 0.75


def test_without_exposure_there_is_no_amount_to_bound(client):
    years = RECENT / 100 + 0.5
    rows = records(x=np.sin(RECENT), years=years, y=np.random.default_rng(0).poisson(2 * years))
    name = fit(client, rows, exposure="years", task="regression")["model"]
    none, some = predict(client, name, [{"x": 0, "years": k} for k in (0, 1)], coverage=0.9)[
        "intervals"
    ]
    assert (none, some[0] >= 0, some[1] > 3) == ([0, 0], True, True)


def test_copies_of_rows_do_not_make_noise_look_learnt(client, name):
    noise = np.tile(np.random.default_rng(0).normal(size=(80, 9)), (4, 1))
    request = {"name": name, "X": noise[:, 1:].tolist(), "y": noise[:, 0].tolist()}
    reply = train(client, request | {"preset": "fast"})
    assert (reply["metrics"]["split"], reply["beats_baseline"]) == ("random", False)
    assert reply["metrics"]["r2"] < 0.1


@pytest.mark.parametrize("kind", ["text", "whole numbers"])
def test_a_table_that_was_loaded_twice_reports_what_it_did_once(client, kind):
    rng = np.random.default_rng(0)
    words = [a + b for a in "bcdfghjklm" for b in "aeiou"]
    if kind == "text":
        X = [[" ".join(rng.choice(words, 8))] for _ in range(400)]
    else:
        X = rng.integers(0, 9, (400, 6)).tolist()
    y = rng.integers(2, size=400).tolist()
    twice = train(client, {"X": X * 2, "y": y * 2})
    assert twice["metrics"]["accuracy"] < 0.6


def test_rows_that_are_alike_by_nature_are_no_copies(client):
    rng = np.random.default_rng(0)
    shop = rng.integers(0, 150, 1500)
    rows = records(shop=[f"s{k}" for k in shop], town=[f"t{k // 3}" for k in shop])
    kinds = rng.integers(2, size=150)[shop]
    for y in kinds, kinds ^ (rng.random(1500) < 0.1):
        assert train(client, {"X": rows, "y": y.tolist()})["metrics"]["accuracy"] > 0.85


def test_intervals_on_few_rows_cover_what_they_promise(client):
    covered = []
    for seed in range(8):
        x, noise = np.random.default_rng(seed).standard_t(5, (2, 530))
        rows = records(x=x, y=x + noise)
        reply = predict(client, fit(client, rows[:30])["model"], rows[30:], coverage=0.99)
        low, high = np.transpose(reply["intervals"])
        covered.append((low <= (x + noise)[30:]) & ((x + noise)[30:] <= high))
    assert np.mean(covered) > 0.98
