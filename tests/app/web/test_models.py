import json

import pytest
from playwright.sync_api import expect

from tests.app.web.steps import (
    PHONE,
    card,
    customers,
    download,
    drop,
    press,
    train_penguins,
    train_rows,
)

ROWS = customers(60)


def version(page, number):
    link = page.get_by_role("link", name=f"Version {number}", exact=True)
    return card(page, "Versions").get_by_role("row").filter(has=link)


def live_version(client, name):
    return client.get(f"/models/{name}").json()["version"]


def test_a_version_that_was_held_back_says_why_and_can_be_promoted(page, client, name):
    train_rows(client, name, customers())
    held = train_rows(
        client, name, customers(600, seed=1), network={"learning_rate": 1e-6}, note="A trial"
    )
    train_rows(client, name, customers(), target="fee")
    page.goto("/#models")
    page.get_by_role("link", name=name).click()
    expect(version(page, 2)).to_contain_text("A trial")
    expect(version(page, 2).get_by_role("cell").nth(1)).to_contain_text("left")
    expect(version(page, 3).get_by_role("cell").nth(1)).to_contain_text("fee")

    version(page, 2).get_by_role("link").click()
    standing = card(page, "Going live")
    expect(standing).to_contain_text("This version was held back")
    expect(standing).to_contain_text("It is worse than the live version")
    rival = standing.get_by_role("row", name="The one then live")
    expect(rival).to_contain_text(f"{held['comparison']['live']['auc']:.3f}")
    expect(standing).to_contain_text("Version 1 answers now")
    press(standing, "Promote")
    expect(standing).to_contain_text("This version is live")
    expect(version(page, 2)).not_to_contain_text("Held back")
    assert live_version(client, name) == 2

    version(page, 3).get_by_role("link").click()
    expect(standing).to_contain_text("Version 2 answers now")
    press(standing, "Discard")
    press(page.get_by_role("dialog"), "Delete")
    expect(standing).to_contain_text("This version is live")
    assert client.get(f"/models/{name}").json()["versions"] == [1, 2]


@pytest.mark.slow
def test_the_list_is_fresh_and_shows_damage_that_an_import_mends(page, start):
    server = start()
    page.set_viewport_size(PHONE)
    page.goto(f"{server.url}/#models")
    expect(page.get_by_text("No models yet")).to_be_visible()
    train_rows(server.client, "credit", ROWS)
    models = page.get_by_role("navigation").get_by_role("link", name="Models")
    models.click()
    expect(page.locator(".listing .badge:visible")).to_have_text(["live", "unused"])

    backup = server.client.get("/models/credit/export").content
    (server.store / "versions" / "credit" / "1.moonfit").write_bytes(b"damaged")
    models.click()
    expect(page.locator(".listing .badge").first).to_have_text("damaged")
    drop(page, page.locator("body"), "credit-2026.moonfit", backup)
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("take over from the damaged version 1")
    dialog.get_by_label("Import as").fill("credit-2026")
    expect(dialog).to_contain_text("It will be a new model")
    dialog.get_by_label("Import as").fill("credit")
    press(dialog, "Import")
    expect(page.locator("#models-news")).to_contain_text("version 2 of credit, and is live")
    assert live_version(server.client, "credit") == 2


def test_a_mistyped_address_says_what_is_not_there(page):
    for address, told in ("Big Model", "There is no model"), ("churn/first", "no version 'first'"):
        page.goto(f"/#models/{address}")
        expect(page.get_by_role("alert")).to_contain_text(told)


@pytest.mark.slow
def test_a_model_that_is_exported_and_deleted_comes_back_when_dropped(page, client, name):
    train_rows(client, name, ROWS)
    page.goto(f"/#models/{name}")
    saved = download(page, "Export")
    assert saved.suggested_filename == f"{name}-1.moonfit"
    press(page, "Delete model")
    press(page.get_by_role("dialog"), "Keep")
    assert live_version(client, name) == 1
    press(page, "Delete model")
    press(page.get_by_role("dialog"), "Delete")
    expect(page.get_by_role("heading", name="Models", exact=True)).to_be_visible()

    page.goto(f"/#models/{name}")
    expect(page.get_by_role("alert")).to_have_text(f"There is no model '{name}'.See all models")
    page.goto("/#table")
    drop(page, page.locator("#source label"), saved.suggested_filename, saved.path().read_bytes())
    press(page.get_by_role("dialog"), "Import")
    expect(version(page, 2)).to_contain_text("Live")
    drop(page, page.locator("body"), f"{name}-1 (1).moonfit", saved.path().read_bytes())
    expect(page.get_by_role("dialog")).to_contain_text("Version 2 stays live")
    press(page.get_by_role("dialog"), "Import")
    expect(version(page, 3)).to_contain_text("Promote")
    assert live_version(client, name) == 2


def test_a_second_tap_on_promote_meets_nothing_else(page, client, name):
    for _ in range(4):
        train_rows(client, name, ROWS, promote=True)
    page.set_viewport_size(PHONE)
    page.goto(f"/#models/{name}")
    button = version(page, 1).locator(".promote")
    button.scroll_into_view_if_needed()
    box = button.bounding_box()
    for _ in range(2):
        page.mouse.click(box["x"] + 20, box["y"] + 10)
        expect(button).to_have_text("Live")
        assert button.bounding_box() == box
    assert live_version(client, name) == 1


def test_a_stale_tab_cannot_delete_the_last_version(page, client, name):
    for promote in (True, False):
        train_rows(client, name, ROWS, promote=promote)
    page.goto(f"/#models/{name}")
    press(version(page, 2), "Delete")
    client.put(f"/models/{name}/live", json={"version": 2}).raise_for_status()
    client.delete(f"/models/{name}?version=1").raise_for_status()
    press(page.get_by_role("dialog"), "Delete")
    expect(page.get_by_role("alert")).to_contain_text("is live")
    expect(version(page, 1)).to_have_count(0)
    assert live_version(client, name) == 2


@pytest.mark.slow
def test_a_damaged_version_is_flagged_among_many_and_can_be_deleted(page, server, name):
    for _ in range(12):
        train_rows(server.client, name, ROWS, promote=True)
    (server.store / "versions" / name / "2.moonfit").write_bytes(b"damaged")
    page.goto(f"/#models/{name}")
    expect(version(page, 2).locator(".badge")).to_have_text("damaged")
    expect(page.locator(".odds")).to_be_visible()
    press(page, "Show older versions")
    expect(page.locator(".versions tbody tr")).to_have_count(12)
    press(version(page, 2), "Delete")
    press(page.get_by_role("dialog"), "Delete")
    expect(page.locator(".versions tbody tr")).to_have_count(11)


@pytest.mark.slow
def test_the_list_goes_on_past_its_first_page(page, client, name):
    for suffix in "ab":
        train_penguins(client, f"0-{name}-{suffix}", network=json.dumps({"epochs": 1}))

    def one_at_a_time(route):
        route.continue_(
            url=route.request.url + ("&" if "?" in route.request.url else "?") + "limit=1"
        )

    page.route(lambda url: url.partition("?")[0].endswith("/models"), one_at_a_time)
    page.goto("/#models")
    press(page, "Show more")
    expect(page.locator(".listing a")).to_have_text([f"0-{name}-a", f"0-{name}-b"])


@pytest.mark.slow
def test_every_view_fits_a_phone(page, client, name):
    long_name = name + "_long" * 10
    train_penguins(client, long_name)
    page.set_viewport_size(PHONE)
    landmarks = {
        "table": "#sample",
        "models": ".listing",
        f"models/{long_name}": ".odds",
        "playground": ".run[aria-busy=false]",
    }
    for view, landmark in landmarks.items():
        page.goto(f"/#{view}")
        expect(page.locator(landmark)).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], view
        for figure in page.locator(".odds .figure:visible").all():
            assert figure.bounding_box()["height"] < 40  # one line
