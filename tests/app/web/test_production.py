"""Forecasts, monitoring and the stored cut-off, on the page."""

import csv
from datetime import date, timedelta

from playwright.sync_api import expect

from tests.app.web.steps import (
    card,
    choose_table,
    customers,
    download,
    press,
    train,
    train_rows,
    write_table,
)


def test_a_table_of_series_is_offered_a_forecast_which_is_drawn(page, name, tmp_path):
    days = [date(2025, 1, 1) + timedelta(at) for at in range(120)]
    rows = [
        [day, shop, size * (10 + day.weekday()) + day.day % 3]
        for day in days
        for shop, size in (("north", 1), ("south", 30))
    ]
    choose_table(page, write_table(tmp_path / "sales.csv", [["date", "shop", "sales"], *rows]))
    page.get_by_label("Steps ahead").fill("7")
    page.keyboard.press("Tab")
    expect(page.locator("#plan")).to_contain_text("forecast “sales” for 2 series by “shop”")
    train(page, name, "sales", "fast")
    expect(card(page, "How good it is")).to_contain_text("Repeating the last season")
    forecast = card(page, "Forecast")
    expect(forecast.locator("polyline")).to_have_count(3)
    assert len(forecast.locator("polygon").get_attribute("points").split()) == 2 * 7
    forecast.get_by_label("Series").select_option(label="south")
    expect(forecast.locator("svg").first).to_contain_text("400")
    lines = download(page, "Download all as CSV").path().read_text().splitlines()
    assert [row["shop"] for row in csv.DictReader(lines)] == ["north"] * 7 + ["south"] * 7


def test_use_and_outcomes_show_and_the_slider_stores_its_cut_off(page, client, name, tmp_path):
    model = train_rows(client, name, customers(600))
    header, *rows = customers(300, seed=1)
    body = {"model": name, "columns": header, "X": rows, "id": "customer"}
    client.post("/predict", json=body).raise_for_status()
    page.goto(f"/#models/{name}")
    production = card(page, "In production")
    expect(production.locator(".badge")).to_have_text("healthy")
    production.get_by_text("Add outcomes").click()
    outcomes = [["customer", "left"], ["nobody", "no"], *([row[0], row[-1]] for row in rows)]
    production.locator("input").set_input_files(write_table(tmp_path / "truth.csv", outcomes))
    press(production, "Add truth.csv")
    expect(production).to_contain_text("300 matched a logged prediction, and 1 did not")
    expect(production).to_contain_text("100.0% of rows have an outcome")  # the form's do not count

    cuts = [cut["threshold"] for cut in model["metrics"]["thresholds"]]
    page.get_by_role("slider").fill(str(cuts.index(0.1)))
    press(page, "Use it for all programs")
    expect(card(page, "Choose a cut-off")).to_contain_text("no cut-off get 10%")
    assert client.get(f"/models/{name}").json()["threshold"] == 0.1
    page.reload()
    expect(page.locator(".odds")).to_contain_text("from a chance of 10%")
