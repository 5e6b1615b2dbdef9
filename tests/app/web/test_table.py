"""From a file to a training: the preview, the form, and the job."""

import json
import random

import pytest
from playwright.sync_api import expect

from tests.app.web.steps import (
    card,
    choose_table,
    copy_curl,
    customers,
    drop,
    press,
    run_in_shell,
    train,
    train_penguins,
    write_table,
    write_workbook,
)
from tests.samples import endless
from tests.server import PENGUINS, eventually


def test_the_sample_becomes_a_model_by_keyboard_alone(page, client, name):
    page.goto("/")
    for _ in range(7):  # past five links and the drop zone
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Column to predict")).to_be_focused()
    page.keyboard.press("Tab")
    page.keyboard.type(name)
    page.keyboard.press("Enter")
    expect(page.locator("#outcome")).to_be_focused()

    model = client.get(f"/models/{name}").json()
    expect(card(page, "How good it is")).to_contain_text("A strong model")
    accuracy = page.locator(".tiles > div").first
    expect(accuracy).to_contain_text(f"{model['metrics']['accuracy']:.1%}")
    expect(accuracy).to_contain_text(f"Guessing{model['baseline']['accuracy']:.1%}")
    counts = [str(count) for row in model["metrics"]["confusion_matrix"] for count in row]
    expect(card(page, "Confusion matrix").locator("td")).to_have_text(counts)
    ranked = sorted(model["features"], key=lambda feature: -feature["importance"])
    names = card(page, "Columns").locator("td:first-child")
    expect(names).to_have_text([feature["name"] for feature in ranked])
    expect(card(page, "Loss curve").locator("polyline")).to_have_count(2)
    expect(page.get_by_text(f"{name} exists already")).to_be_visible()


def test_a_workbooks_sheet_and_types_are_chosen_in_the_preview(page, client, tmp_path):
    stock = [["shelf", "items"], *([at % 7, at * at] for at in range(30))]
    clients = [["Clients, 2026"], [], *customers()]
    book = write_workbook(tmp_path / "book.xlsx", Stock=stock, Clients=clients)
    page.goto("/")
    drop(page, page.locator("#source label"), "ventes_été (2).xlsx", book.read_bytes())
    expect(page.get_by_label("Model name")).to_have_value("ventes_ete-2")
    page.get_by_label("Sheet").select_option("Clients")
    expect(page.locator("#plan")).to_contain_text("one of 2 classes for “left”")
    expect(card(page, "Preview")).to_contain_text("The header is row 3")
    *inputs, left = map(str, customers()[1])
    expect(page.locator("#grid tbody tr").first.locator("td")).to_have_text([left, *inputs])

    page.get_by_label("Type of age").select_option("Leave out")
    expect(card(page, "Preview")).to_contain_text("You chose “Leave out” for it.")
    page.get_by_label("Type of fee").select_option("Category")
    page.get_by_label("Column to predict").select_option("plan")
    page.get_by_label("Preset").select_option("fast")
    press(page, "Train")
    expect(page.locator(".report")).to_contain_text("Predicts plan, from 240 rows")
    types = {f["name"]: f["type"] for f in client.get("/models/ventes_ete-2").json()["features"]}
    assert (types["age"], types["fee"]) == ("ignored", "category")

    page.locator("#source input").set_input_files(write_workbook(book, Other=customers(50)))
    expect(page.get_by_label("Type of fee")).to_have_value("number")
    expect(page.locator("#source")).to_contain_text("50 rows, 5 columns")


def test_a_wrong_file_or_target_is_explained_in_the_pages_words(page, tmp_path):
    page.goto("/")
    drop(page, page.locator("#source label"), "photo.png", b"\x89PNG" + bytes(99))
    expect(page.get_by_role("alert")).to_contain_text("is an image. Choose a table")
    expect(page.get_by_role("button", name="Try a sample")).to_be_visible()

    page.locator("#source input").set_input_files(write_table(tmp_path / "a.csv", customers()))
    expect(page.locator("#plan")).to_contain_text("“left”")
    page.get_by_label("Column to predict").select_option("customer")
    expect(page.get_by_role("alert")).to_contain_text("“Column to predict”")
    assert "`" not in page.locator("main").inner_text()
    page.get_by_label("Column to predict").select_option("fee")
    expect(page.locator("#plan")).to_contain_text("a number for “fee”")
    expect(page.get_by_role("alert")).to_have_count(0)


@pytest.mark.slow
def test_a_training_outlasts_a_reload_and_a_lost_connection(page, client, name):
    def prolong(route):
        route.continue_(url=route.request.url + '&network={"epochs":1000000}')

    page.route("**/train?*", prolong)
    choose_table(page, PENGUINS)
    train(page, name, "species")
    expect(page.locator("#stage")).to_have_text(f"Training {name}")
    page.reload()
    expect(page.locator("#live polyline")).to_be_attached()
    eventually(lambda: 0 < page.locator("progress").evaluate("bar => bar.position") < 1)

    page.context.set_offline(True)
    expect(page.locator("#stage")).to_contain_text("does not answer")
    press(page, "Cancel")
    page.context.set_offline(False)
    expect(page.get_by_role("alert")).to_have_text("The training was cancelled.")
    jobs = client.get("/jobs").json()["jobs"]
    assert [job["status"] for job in jobs if job["model"] == name] == ["cancelled"]


@pytest.mark.slow
def test_a_failure_shows_in_every_view_until_it_is_closed(page, name, tmp_path):
    choose_table(page, write_table(tmp_path / "a.csv", customers()))
    train(page, name, "customer")
    page.get_by_role("link", name="Models").click()
    failure = page.locator("#job").get_by_role("alert")
    expect(failure).to_contain_text("customer")
    page.reload()
    page.get_by_role("link", name="Your table").click()
    expect(failure).to_contain_text("customer")
    press(page, "Close")
    expect(failure).to_be_hidden()


@pytest.mark.slow
def test_the_report_tells_what_has_become_of_its_version(page, client, name, tmp_path):
    def return_to_the_report():
        page.goto("/#models")
        page.goto("/#table")

    choose_table(page, PENGUINS)
    train(page, name, "species")
    expect(page.locator("#outcome .badge").last).to_have_text("live")
    train_penguins(client, name, promote=True)
    return_to_the_report()
    expect(page.locator("#outcome .badge").last).to_have_text("not live")
    assert json.loads(run_in_shell(copy_curl(page), tmp_path))["version"] == 1

    client.delete(f"/models/{name}?version=1").raise_for_status()
    return_to_the_report()
    expect(page.locator("#outcome")).to_have_text(f"Version 1 of {name} has been deleted.")


@pytest.mark.slow
def test_among_74_columns_any_is_found_and_those_that_matter_lead(page, client, name, tmp_path):
    chance = random.Random(0)
    header = [*(f"Part_{at}" for at in range(71)), "Sale_Price", "Longitude", "Latitude"]
    rows = [[round(chance.random(), 4) for _ in header] for _ in range(600)]
    rows = [[*row[:71], 1000 * row[41], *row[72:]] for row in rows]
    choose_table(page, write_table(tmp_path / "houses.csv", [header, *rows]))
    target = page.get_by_label("Column to predict")
    expect(target).to_have_value("Sale_Price")
    assert target.locator("option").all_text_contents()[1:] == header
    page.get_by_label("Find a column").fill("part 37")
    expect(page.locator("#grid th strong")).to_have_text(["Part_37"])

    train(page, name, "Sale_Price", "fast")
    form = card(page, "Try a prediction")
    expect(form.locator("label").first).to_have_text("Part_41")
    form.get_by_text("64 more columns").click()
    last = form.locator("label").last.inner_text()
    form.get_by_label("Find a column").fill(last)
    expect(form.get_by_label(last, exact=True)).to_be_visible()
    assert form.locator("details label:visible").count() < 12
    sample = client.get(f"/models/{name}").json()["sample"]
    expect(card(page, "Predicted against actual").locator("circle")).to_have_count(len(sample))


@pytest.mark.slow
def test_more_options_reach_the_service(page, client, name, tmp_path):
    choose_table(page, write_table(tmp_path / "a.csv", customers()))
    page.get_by_text("More options").click()
    page.get_by_label("Class to look for").select_option("no")
    page.get_by_label("Order in time").select_option("age")
    page.get_by_label("Column with stand-in values").select_option("fee")
    page.get_by_label("Values that mean missing").fill("10; 11")
    page.get_by_label("Go live").select_option("Not yet")
    page.get_by_label("Note").fill("First try")
    page.get_by_label("Model name").fill(name)
    press(page, "Train")
    expect(card(page, "Going live")).to_contain_text("not live")
    model = client.get(f"/models/{name}").json()
    assert (model["positive"], model["note"]) == ("no", "First try")
    (fee,) = (each for each in model["features"] if each["name"] == "fee")
    assert fee["gap_values"] == ["10", "11"]

    verdict = card(page, "How good it is")
    expect(verdict).to_contain_text("Measured on rows that are later, by “age”")
    expect(verdict).to_contain_text(f"On random rows{model['other_metrics'][0]['auc']:.3f}")


def test_a_tables_text_is_neither_markup_nor_shell(page, name, tmp_path):
    column, target = "<img src=x>'$(touch made)`touch made`", "<i>kind</i>"
    labels, values = ["<b>yes</b>", "<b>no</b>"], ["it's; touch made", '"\\!']
    noise = random.Random(0)
    rows = [[values[at % 2], noise.random(), labels[at % 2]] for at in range(40)]
    choose_table(page, write_table(tmp_path / "<u>.csv", [[column, "__proto__", target], *rows]))
    train(page, name, target)
    form = card(page, "Try a prediction")
    form.get_by_label(column).select_option(values[0])
    expect(form.locator(".figure")).to_have_text(labels[0])
    expect(card(page, "Reasons")).to_contain_text(column)
    expect(page.locator("main").locator("img, b, i, u")).to_have_count(0)
    assert json.loads(run_in_shell(copy_curl(page), tmp_path))["predictions"] == labels[:1]
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("button", "rows"), [("It means missing: leave those rows out", 30), ("It is real", 40)]
)
def test_a_target_that_can_be_read_in_two_ways_offers_both(page, name, tmp_path, button, rows):
    table = [["x", "level"], *([at % 7, at / 4 if at % 4 else -200] for at in range(40))]
    page.goto("/")
    page.locator("#source input").set_input_files(write_table(tmp_path / "air.csv", table))
    expect(page.locator("#setup-problem")).to_contain_text("“level” is often -200")
    press(page, button)
    expect(page.locator("#plan")).to_contain_text("will answer with a number")
    train(page, name, "level")
    expect(page.locator(".report")).to_contain_text(f"from {rows} rows")


@pytest.mark.slow
def test_a_cancel_during_the_upload_leaves_no_model(page, client, name, tmp_path):
    choose_table(page, write_table(tmp_path / "many.csv", customers()))
    held = []
    page.route("**/train?*", lambda route: held.append(route))
    train(page, name, "left", "best")
    expect(page.locator("#stage")).to_have_text("Uploading")
    page.wait_for_timeout(50)
    job = client.post("/train", json=endless(name)).json()  # it has started, unknown to the page
    press(page, "Cancel")
    held[0].fulfill(status=202, json=job)
    expect(page.get_by_role("alert")).to_have_text("The training was cancelled.")
    jobs = client.get("/jobs").json()["jobs"]
    assert [job["status"] for job in jobs if job["model"] == name] == ["cancelled"]
    assert client.get(f"/models/{name}").status_code == 404


def test_a_numeric_id_as_the_target_is_called_one(page, name, tmp_path):
    header, *rows = customers(60)
    rows = [[4000 + 7 * at % 61, *row[1:]] for at, row in enumerate(rows)]
    choose_table(page, write_table(tmp_path / "ids.csv", [header, *rows]))
    page.get_by_label("Column to predict").select_option("customer")
    expect(page.locator("#setup-warnings")).to_contain_text("'customer' looks like an id")
    train(page, name, "customer", "fast")
    expect(card(page, "How good it is")).to_contain_text("is an id")
    expect(page.locator(".report")).not_to_contain_text("too few rows")
