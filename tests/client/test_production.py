"""Forecasts and monitoring, from the client and from the commands."""

import subprocess

import numpy as np
import pandas as pd
import pytest

import moonfit
from tests.server import MOONFIT, environment


def command(server, *arguments, status=0):
    done = subprocess.run(
        [MOONFIT, *arguments], env=environment(url=server.url), capture_output=True, text=True
    )
    assert done.returncode == status, done.stderr
    return done.stdout


def test_a_forecast_needs_no_rows_and_is_a_frame(service, server, name):
    days = pd.date_range("2025-01-06", periods=140)
    sales = pd.DataFrame({"day": days.repeat(2), "shop": ["north", "south"] * 140})
    sales["sold"] = (10 + sales.day.dt.day_of_week) * np.tile([1, 30], 140)
    service.train(sales, target="sold", name=name, horizon=7, preset="fast")
    forecast = service.predict(name, coverage=0.8)
    assert list(forecast) == ["shop", "day", "prediction", "low", "high"]
    expected = np.outer([1, 30], np.arange(10, 17)).ravel()
    assert forecast.prediction.to_numpy() == pytest.approx(expected, rel=0.1)
    assert service.series(name, index=1).forecast[-1] == pytest.approx(480, rel=0.1)
    assert command(server, "predict", name).count("south,2025-") == 7
    assert "mase" in command(server, "versions", name)


def test_outcomes_that_contradict_the_model_end_in_a_status_of_its_own(service, server, name):
    rng = np.random.default_rng(0)
    past, today = (pd.DataFrame({"x": rng.normal(size=600)}) for _ in range(2))
    service.train(past, past.x + rng.normal(0, 0.3, 600) > 0.5, name=name, preset="fast")
    assert service.set_threshold(name, 0.2).threshold == 0.2
    today["order"] = range(7000, 7600)
    with pytest.warns(moonfit.ServiceWarning, match="Predict with `id` first"):
        assert service.outcomes(name, today[["order"]], today.x > 0.5, id="order").matched == 0
    service.predict(name, today, id="order")
    assert service.outcomes(name, today[["order"]], today.x > 0.5, id="order").matched == 600
    assert "healthy" in command(server, "monitor", name)
    service.outcomes(name, today[["order"]], today.x < 0, id="order")
    assert service.monitor(name, by="week").verdict == "decayed"
    assert "decayed" in command(server, "monitor", name, status=5)


def test_days_as_ids_match_in_any_spelling_and_one_class_gives_no_verdict(service, name):
    x = np.random.default_rng(0).normal(size=300)
    rows = pd.DataFrame({"x": x, "day": pd.date_range("2025-01-01", periods=300)})
    service.train(rows[["x"]], x > 1, name=name, preset="fast")
    service.predict(name, rows.astype({"day": str}), id="day")
    assert service.outcomes(name, rows[["day"]], [True] * 300, id="day").matched == 300
    assert service.monitor(name).verdict == "healthy"
    with pytest.warns(moonfit.ServiceWarning, match="2 rows repeat"):
        service.outcomes(name, rows[["day"]].iloc[[0, 0, 0]], [True] * 3, id="day")


def test_a_frame_with_text_is_explained_by_column(service, name):
    texts = pd.DataFrame(
        {"note": [f"the box {k} came in a {w} state" for k in range(50) for w in ("good", "bad")]}
    )
    service.train(texts, [True, False] * 50, name=name, preset="fast")
    assert list(service.predict(name, texts[:2], explain=True))[-2:] == [
        "base",
        "contribution_note",
    ]
