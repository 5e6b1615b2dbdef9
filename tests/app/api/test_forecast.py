"""`horizon`: the shape that is found, the forecast, its report, and its retraining."""

import io

import numpy as np
import pandas as pd
import pytest

from tests.samples import codes, ok, problem
from tests.server import CSV

WEEK = np.array([0.8, 0.9, 1, 1, 1.2, 1.6, 0.5])


def sales(days=200, seed=0, stores=3, start="2024-01-01"):
    """Two items in each store, with a weekly season, a trend, and a promotion that adds half."""
    frames = []
    for store in range(stores):
        for item, size in ("tea", 40), ("rice", 200):
            rng = np.random.default_rng([seed, store, size])
            promoted, noise = rng.random(1000)[:days] < 0.15, rng.normal(1, 0.05, 1000)[:days]
            level = size * (store + 1) * (1 + np.arange(days) / 400) * WEEK[np.arange(days) % 7]
            sold = (level * (1 + promoted / 2) * noise).round(1)
            frame = {"date": pd.date_range(start, periods=days), "store": store + 1, "item": item}
            frame |= {"region": "ns"[store % 2], "promo": promoted * 1, "visits": sold // 3}
            frames.append(pd.DataFrame(frame | {"sales": sold}))
    return pd.concat(frames, ignore_index=True)


def send(client, path, frame, **options):
    return client.post(path, params=options, content=frame.to_csv(index=False), headers=CSV)


def fit(client, name, frame, **options):
    usual = {"name": name, "target": frame.columns[-1], "preset": "fast"}
    return send(client, "/train", frame, **usual | options)


def forecast(client, name, **options):
    response = client.post(
        "/predict", params={"model": name} | options, headers={"Accept": "text/csv"}
    )
    assert response.is_success, response.text
    return pd.read_csv(io.StringIO(response.text))


@pytest.fixture(scope="module")
def demand(client):
    table = sales(214)
    past, future = table[table.date < "2024-07-19"], table[table.date >= "2024-07-19"]
    return ok(fit(client, "demand", past, horizon=14, known="promo", preset="balanced")), future


def test_the_shape_is_found_and_only_what_will_be_known_is_used(demand):
    report, _ = demand
    assert report["forecast"] == {
        "horizon": 14,
        "step": "day",
        "time": "date",
        "series": ["store", "item"],
        "known": ["promo"],
        "static": ["region"],
        "absent": "missing",
        "summed": False,
        "last": "2024-07-18",
        "count": 6,
    }
    visits = next(each for each in report["features"] if each["name"] == "visits")
    assert (visits["type"], "not known in advance" in visits["reason"]) == ("ignored", True)


def test_the_backtest_holds_on_the_days_that_come(client, demand):
    report, future = demand
    reply = ok(send(client, "/predict", future, model="demand", coverage=0.8))
    errors = np.abs(reply["predictions"] - future.sales)
    (low, high) = np.transpose(reply["intervals"])
    assert errors.mean() < 0.08 * future.sales.mean() < report["baseline"]["mae"]
    assert 0.6 < report["metrics"]["mae"] / errors.mean() < 1.5
    assert 0.65 < np.mean((low <= future.sales) & (future.sales <= high)) < 0.95
    assert report["metrics"]["mase"] < 0.6 * report["baseline"]["mase"]
    assert [each["step"] for each in report["metrics"]["by_step"]] == list(range(1, 15))
    scored = ok(send(client, "/models/demand/evaluate", future))
    assert scored["metrics"]["mae"] == pytest.approx(errors.mean())
    assert scored["metrics"]["mase"] < scored["baseline"]["mase"]


def test_a_row_gets_the_same_forecast_alone_and_its_reasons_add_up(client, demand):
    _, future = demand
    together = ok(send(client, "/predict", future, model="demand"))["predictions"]
    alone = ok(send(client, "/predict", future.iloc[[20]], model="demand", explain=True))
    assert alone["predictions"][0] == pytest.approx(together[20], rel=1e-5)
    reasons = alone["explanations"]
    assert reasons["base"][0] + sum(reasons["contributions"][0]) == pytest.approx(
        together[20], rel=1e-4
    )
    promo = ok(send(client, "/models/demand/effects", future, column="promo"))
    assert promo["mean"][-1] / promo["mean"][0] == pytest.approx(1.5, abs=0.15)
    assert not ok(send(client, "/models/demand/drift", future))["drifted"]


def test_with_no_rows_every_series_is_forecast_over_the_horizon(client, demand):
    reply = ok(client.post("/predict?model=demand&quantiles=0.05,0.3,0.5,0.7,0.999"))
    assert [values[0] for values in reply["kept"].values()] == [1, "rice", "2024-07-19"]
    assert (len(reply["predictions"]), codes(reply)) == (6 * 14, ["known_missing"])
    assert (np.diff(reply["quantiles"]) >= 0).all()
    assert list(forecast(client, "demand")) == ["row", "store", "item", "date", "prediction"]
    drawn = ok(client.get("/models/demand/series?index=0"))
    assert drawn["forecast"][-14:] == pytest.approx(reply["predictions"][:14], rel=1e-5)
    assert drawn["times"][-15] == "2024-07-18"
    assert drawn["backtest"][-15] == pytest.approx(drawn["actual"][-15], rel=0.3)


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"date": "2024-08-02"}, "outside_horizon"),
        ({"date": "2024-07-18"}, "outside_horizon"),
        ({"date": None}, "outside_horizon"),
        ({"store": 9}, "unknown_series"),
    ],
)
def test_a_row_that_cannot_be_forecast_is_refused(client, demand, change, code):
    row = {"date": "2024-08-01", "store": 1, "item": "tea", "promo": 0}
    response = client.post("/predict", json={"model": "demand", "X": [row, row | change]})
    assert (problem(response, 422)["code"], response.json()["row"]) == (code, 2)


def one_series(times):
    return pd.DataFrame({"when": times, "y": 50.5 + np.arange(len(times)) % 5})


BERLIN = pd.date_range("2024-10-20", periods=300, freq="h", tz="Europe/Berlin")


@pytest.mark.parametrize(
    ("times", "step", "following"),
    [
        (pd.date_range("2024-01-01", periods=200, freq="15min"), "15min", "2024-01-03T02:00:00"),
        (pd.date_range("2020-01-31", periods=49, freq="ME"), "month", "2024-02-29"),
        (
            pd.date_range("2020-01-15", periods=48, freq=pd.DateOffset(months=1)),
            "month",
            "2024-01-15",
        ),
        (pd.date_range("2010-02-01", periods=40, freq="3MS"), "quarter", "2020-02-01"),
        (pd.date_range("2000-12-31", periods=20, freq="YE"), "year", "2020-12-31"),
        (np.arange(1990, 2020), "year", 2020),
        (pd.date_range("2024-01-03", periods=60, freq="W-WED"), "week", "2025-02-26"),
        (pd.bdate_range("2024-01-01", periods=60), "business day", "2024-03-25"),
        (BERLIN, "hour", "2024-11-01T10:00:00"),
        (BERLIN.tz_localize(None), "hour", "2024-11-01T11:00:00"),
        (pd.date_range("2024-03-01", periods=60, tz="Europe/Berlin"), "day", "2024-04-29T22:00:00"),
    ],
)
def test_the_step_is_found(client, name, times, step, following):
    assert ok(fit(client, name, one_series(times), horizon=3))["forecast"]["step"] == step
    assert forecast(client, name).when[0] == following


@pytest.fixture(scope="module")
def orders():
    """A log from a Wednesday to a Tuesday, in which tea sells 3 a day and saffron 0.3."""
    rng, start = np.random.default_rng(0), pd.Timestamp("2024-01-03")
    when = start + pd.to_timedelta(rng.integers(0, 210 * 86400, 693), unit="s")
    return pd.DataFrame({"when": when, "item": ["tea"] * 630 + ["saffron"] * 63, "paid": 2.5})


def test_a_log_of_orders_needs_a_step_and_is_then_summed(client, name, orders):
    assert problem(fit(client, name, orders, horizon=4), 422)["code"] == "irregular_times"
    by_day = orders.assign(when=orders.when.dt.floor("D"))
    refusal = problem(fit(client, name, by_day, horizon=4), 422)
    assert refusal["code"] == "repeated_times"
    assert all(option in refusal["detail"] for option in ("`series`", "`step`"))
    report = ok(fit(client, name, orders, horizon=4, step="week", series="item"))
    assert (codes(report).count("partial_step"), report["forecast"]["last"]) == (2, "2024-07-22")
    weekly = forecast(client, name).groupby("item").prediction.mean()
    assert weekly.tea == pytest.approx(21 * 2.5, rel=0.2)


def test_days_without_a_sale_are_zeros_unless_told_otherwise(client, name):
    rng = np.random.default_rng(0)
    table = sales(stores=10)[["date", "store", "item"]].assign(sold=rng.poisson(0.7, 4000))
    for absent, mean in (None, 0.7), ("missing", 1.39):
        given = {"absent": absent} if absent else {}
        report = ok(fit(client, name, table[table.sold > 0], horizon=7, promote=True, **given))
        assert report["forecast"]["absent"] == (absent or "zero")
        assert forecast(client, name).prediction.mean() == pytest.approx(mean, rel=0.1)


def test_odd_series_get_sensible_forecasts(client, name):
    days, rng = pd.date_range("2024-01-01", periods=150), np.random.default_rng(0)
    odd = {
        "constant": (days, 7.0),
        "new": (days[-2:], 900.0),
        "ended": (days[:40], rng.normal(300, 10, 40)),
        "rare": (days, 4.0 * (rng.random(150) < 0.05)),
        **{f"walk {k}": (days, 500 + rng.normal(0, 5, 150).cumsum()) for k in range(20)},
    }
    frames = (pd.DataFrame({"id": id, "day": when, "y": y}) for id, (when, y) in odd.items())
    ok(fit(client, name, pd.concat(frames), horizon=14))
    rows = forecast(client, name, coverage=0.8)
    means = rows.groupby("id").prediction.mean()
    assert list(means[["constant", "new", "ended"]]) == pytest.approx([7, 900, 300], rel=0.1)
    assert 0 <= means["rare"] < 0.6
    widths = (rows.high - rows.low)[rows.id.str.startswith("walk")].groupby(rows.day).mean()
    assert widths.iloc[-1] > 2 * widths.iloc[0]


def test_a_forecast_that_moves_with_its_data_goes_live_and_a_changed_past_does_not(client, name):
    ok(fit(client, name, sales(180), horizon=14, known="promo"))
    grown = sales(190)
    grown.loc[grown.date > "2024-06-28", "sales"] *= 1.5
    second = ok(fit(client, name, grown))
    assert (second["live"], second["comparison"]["rows"]) == (True, 60)
    assert (second["forecast"]["horizon"], second["forecast"]["known"]) == (14, ["promo"])
    for table, reason in [
        (grown.assign(sales=grown.sales * 100), "Its past has changed"),
        (sales(197).assign(sales=lambda t: t.sales * 100), "Its past has changed"),
        (sales(197, stores=2), "lacks 33%"),
        (sales(170), "ends earlier"),
    ]:
        assert reason in ok(fit(client, name, table))["held_back"]


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"horizon": 500}, "short_history"),
        ({"series": "store"}, "conflicting_options"),
        ({"horizon": 7, "series": "store"}, "repeated_times"),
        ({"horizon": 7, "known": "sales"}, "conflicting_options"),
        ({"horizon": 7, "step": "hour"}, "invalid_option"),
        ({"horizon": 7, "step": "fortnight"}, "invalid_option"),
        ({"horizon": 7, "ignore": "date"}, "invalid_time"),
        ({"horizon": 7, "weight": "visits"}, "conflicting_options"),
    ],
)
def test_options_that_make_no_forecast_are_refused(client, name, options, code):
    assert problem(fit(client, name, sales(60), **options), 422)["code"] == code


@pytest.mark.parametrize(("factor", "goes_live"), [(2, True), (100, False), (0, False)])
def test_new_steps_in_another_unit_wait_for_a_person(client, name, factor, goes_live):
    table = sales(207, stores=1)
    is_new = table.date >= "2024-07-19"
    ok(fit(client, name, table[~is_new], horizon=7))
    table.loc[is_new, "sales"] *= factor
    assert ok(fit(client, name, table))["live"] is goes_live


def test_the_whole_horizon_is_no_drift_and_single_orders_are_not_scored(client, name):
    table = sales(210, stores=2)
    past, future = table[table.date < "2024-07-15"], table[table.date >= "2024-07-15"]
    ok(fit(client, name, past, horizon=2, step="week", series=["store", "item"], known="promo"))
    for _ in range(20):
        forecast(client, name)
    assert ok(client.get(f"/models/{name}/monitor"))["verdict"] == "healthy"
    refusal = problem(send(client, f"/models/{name}/evaluate", future), 422)
    assert (refusal["code"], refusal["row"]) == ("repeated_times", 3)


def test_a_forecaster_moves_to_another_name_whole(client, demand, name):
    ok(client.post(f"/models/{name}/import", content=client.get("/models/demand/export").content))
    assert forecast(client, name, coverage=0.9).equals(forecast(client, "demand", coverage=0.9))
    problem(client.get("/models/demand/export?format=onnx"), 422)
