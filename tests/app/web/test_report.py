"""From a report to a decision: the cut-off, the reasons, and a file's predictions."""

import csv
import json
import random

import openpyxl
import pytest
from playwright.sync_api import expect

from tests.app.web.steps import (
    PHONE,
    card,
    copy_curl,
    customers,
    download,
    run_in_shell,
    train_rows,
    write_table,
    write_workbook,
)


@pytest.fixture(scope="module")
def churn(client):
    return train_rows(client, "churn", customers())


@pytest.fixture
def report(page, churn):
    page.goto("/#models/churn")
    expect(page.locator(".odds")).to_be_visible()
    return page


def choose_cut_off(page, model, threshold):
    cuts = model["metrics"]["thresholds"]
    at = [cut["threshold"] for cut in cuts].index(threshold)
    page.get_by_role("slider").fill(str(at))
    return cuts[at]


def give_file(page, file):
    card(page, "Score a file").locator("input[type=file]").set_input_files(file)


def test_a_cut_off_counts_the_cases_and_governs_the_answer(report, churn, tmp_path):
    (_, wrongly), (missed, caught) = churn["metrics"]["confusion_matrix"]
    tally = report.locator(".tally .figure")
    expect(tally).to_have_text([str(caught), str(missed), str(wrongly)])
    form = card(report, "Try a prediction")
    form.get_by_label("plan").select_option("gold")
    form.get_by_label("fee").fill("66")
    expect(form.locator(".figure")).to_have_text("no")

    cut = choose_cut_off(report, churn, 0.01)
    caught, missed, wrongly = map(int, tally.all_inner_texts())
    assert caught / (caught + missed) == pytest.approx(cut["recall"])
    assert caught / (caught + wrongly) == pytest.approx(cut["precision"])
    expect(form.locator(".figure")).to_have_text("yes")
    expect(form.locator(".odds")).to_contain_text("from a chance of 1%, the cut-off")
    assert json.loads(run_in_shell(copy_curl(report), tmp_path))["predictions"] == ["yes"]


def test_the_guess_to_beat_is_named_at_any_cut_off(report, client, name):
    expect(report.get_by_text("Always guessing “no”")).to_be_visible()
    train_rows(client, name, customers(), threshold=0.01)
    report.goto(f"/#models/{name}")
    expect(report.get_by_text("Always guessing “yes”")).to_be_visible()


def test_an_answer_has_its_reasons_and_a_column_its_effect(report):
    report.set_viewport_size(PHONE)
    form = card(report, "Try a prediction")
    form.get_by_label("fee").fill("90")
    expect(form.locator(".figure")).to_have_text("yes")
    expect(form.locator(".figure")).to_be_in_viewport()
    reasons = card(report, "Reasons")
    assert reasons.locator("dt").nth(1).inner_text() == "fee 90"
    shown = reasons.locator("dd").all_inner_texts()
    *steps, end = (
        float(text.removesuffix(" points").rstrip("%").replace("\N{MINUS SIGN}", "-"))
        for text in shown
    )
    assert sum(steps) == pytest.approx(end, abs=0.3)
    assert f"{end}%" == form.locator(".odds dd").first.inner_text()

    effect = card(report, "A column's effect")
    points = effect.locator("polyline").get_attribute("points").split()
    depths = [float(point.split(",")[1]) for point in points]
    assert depths[0] > 90 > 10 > depths[-1]  # the chance of leaving rises with the fee
    form.get_by_label("fee").fill("72")
    effect.get_by_label("Column").select_option("plan")
    expect(effect.locator("dt")).to_have_text(["basic", "gold"])
    form.get_by_label("fee").fill("7o")
    expect(form.get_by_role("alert")).to_have_text("“fee” needs a number, and “7o” is not one.")
    form.get_by_label("fee").fill("70")
    expect(form.get_by_role("alert")).to_have_count(0)


def test_a_workbook_comes_back_with_its_own_columns_and_is_checked(report, client, churn, tmp_path):
    header, *rows = customers(100, seed=1)
    choose_cut_off(report, churn, 0.1)
    give_file(report, write_workbook(tmp_path / "März.xlsx", Clients=[header, *rows]))
    expect(card(report, "Drift")).to_contain_text("No drift")
    body = {"columns": header, "X": rows, "threshold": 0.1}
    metrics = client.post("/models/churn/evaluate", json=body).json()["metrics"]
    scores = card(report, "Evaluation").get_by_role("row", name="This file").get_by_role("cell")
    expect(scores.last).to_have_text(f"{metrics['precision']:.1%}")

    saved = download(report, "Download predictions as Excel")
    assert saved.suggested_filename == "März-predictions-cut-off-10.xlsx"
    with saved.path().open("rb") as file:
        names, *lines = openpyxl.load_workbook(file).active.values
    back = [dict(zip(names, line, strict=True)) for line in lines]
    assert [[row[name] for name in header] for row in back] == rows
    assert all((row["prediction"] == "yes") == (row["probability_yes"] >= 0.1) for row in back)
    flagged = sum(row["prediction"] == "yes" for row in back)
    expect(report.locator(".flagged")).to_contain_text(f"{flagged} of 100 rows are flagged")
    effect = card(report, "A column's effect")
    expect(effect).to_contain_text("For the row above")
    effect.get_by_label("For").select_option("file")
    expect(effect).to_contain_text("The average over 100 rows of März.xlsx")


def test_a_semicolon_file_that_has_drifted_comes_back_as_one(report, tmp_path):
    header, *rows = (row[:-1] for row in customers(100, seed=2))
    rows = [
        [customer, plan, f"{fee / 10}".replace(".", ","), age] for customer, plan, fee, age in rows
    ]
    rows[5][2] = "ask Zoë"
    give_file(report, write_table(tmp_path / "new.csv", [header, *rows], delimiter=";"))
    expect(report.get_by_role("alert")).to_contain_text("let it count as empty")
    report.get_by_label("Let unreadable cells count as empty").check()
    expect(card(report, "Drift").locator("td:first-child")).to_have_text(["fee"])
    expect(card(report, "Evaluation")).to_contain_text("true answers in a column “left”")

    report.get_by_label("Add each column's part").check()
    text = download(report, "Download predictions as CSV").path().read_text(encoding="utf-8")
    assert text.startswith("\N{BYTE ORDER MARK}")
    back = list(csv.DictReader(text[1:].splitlines(), delimiter=";"))
    assert [[row["customer"], row["fee"]] for row in back] == [[row[0], row[2]] for row in rows]
    assert "," in back[0]["probability_yes"]
    assert "contribution_fee" in back[0]


def test_a_typed_number_is_read_as_the_training_file_wrote_them(page, client, name):
    areas = range(1001, 3000, 20)
    lines = ["area;price", *(f"{area // 1000}.{area % 1000:03};{100 * area},50" for area in areas)]
    query = {"name": name, "target": "price", "preset": "fast"}
    client.post(
        "/train", params=query, files={"file": "\n".join(lines).encode()}
    ).raise_for_status()
    meant = client.post("/predict", json={"model": name, "X": {"area": 1500}}).json()["predictions"]
    assert meant == pytest.approx([150_000], rel=0.05)

    page.goto(f"/#models/{name}")
    form = card(page, "Try a prediction")
    form.get_by_label("area").fill("1.500")
    expect(form.locator(".figure")).to_have_text(f"{meant[0]:,.0f}".replace(",", "."))


@pytest.mark.slow
def test_free_text_gets_a_box_of_its_own(page, client, name):
    chance = random.Random(0)
    filler = "the parcel came on monday and we opened it at home with some friends"
    moods = {"happy": "wonderful", "angry": "broken"}
    rows = [
        [" ".join(chance.sample([*chance.sample(filler.split(), 7), word], 8)), mood]
        for mood, word in [*moods.items()] * 200
    ]
    train_rows(client, name, [["review", "mood"], *rows])
    page.goto(f"/#models/{name}")
    form = card(page, "Try a prediction")
    for mood, word in moods.items():
        form.locator("textarea").fill(f"It came\n{word}")
        expect(form.locator(".figure")).to_have_text(mood)
        expect(form.locator("mark").last).to_have_text(word)


@pytest.mark.slow
def test_among_many_classes_the_commonest_mistakes_are_listed(page, client, name):
    train_rows(
        client, name, [["size", "kind"], *([at % 150, f"k{at % 150 // 10}"] for at in range(300))]
    )
    page.goto(f"/#models/{name}")
    expect(card(page, "Commonest mistakes")).to_contain_text("Among 15 classes")
    effect = card(page, "A column's effect")
    form = card(page, "Try a prediction")
    form.get_by_label("size", exact=True).fill("145")
    expect(effect.locator("figcaption")).to_have_text("Chance of “k14”")
    effect.get_by_role("combobox", name="Chance of").select_option("k7")
    expect(effect.locator("figcaption")).to_have_text("Chance of “k7”")
