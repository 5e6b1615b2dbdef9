"""What a user does on the page, for the tests that share it."""

import csv
import random
import shutil
import subprocess

import openpyxl
from playwright.sync_api import expect

from tests.server import CSV, PENGUINS, environment

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
CHROMIUM = next(filter(None, map(shutil.which, BROWSERS)), None)
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--no-proxy-server",
]
PHONE = {"width": 340, "height": 640}


def launch(playwright):
    return playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


def train_penguins(client, name, **options):
    query = {"name": name, "target": "species", "preset": "textbook"} | options
    response = client.post("/train", params=query, content=PENGUINS.read_bytes(), headers=CSV)
    return response.raise_for_status().json()


def customers(count=240, seed=0):
    """A header and rows. A quarter or so leave: those who pay much, above all on the basic plan."""
    chance = random.Random(seed)
    rows = [["customer", "plan", "fee", "age", "left"]]
    for at in range(count):
        plan, fee = chance.choice(["basic", "gold"]), chance.randint(10, 90)
        left = fee + 15 * (plan == "basic") + chance.gauss(0, 8) > 78
        rows.append(
            [f"C{seed}-{at:04}", plan, fee, chance.randint(18, 80), "yes" if left else "no"]
        )
    return rows


def write_table(path, rows, delimiter=","):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows(rows)
    return path


def write_workbook(path, **sheets):
    book = openpyxl.Workbook(write_only=True)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def train_rows(client, name, rows, **options):
    header, *cells = rows
    body = {"name": name, "columns": header, "X": cells, "target": header[-1], "preset": "fast"}
    return client.post("/train", json=body | options).raise_for_status().json()


def press(within, label):
    within.get_by_role("button", name=label, exact=True).click()


def card(page, title):
    return page.get_by_role("region", name=title, exact=True)


def download(page, label, within=None):
    with page.expect_download() as saving:
        press(within or page, label)
    return saving.value


def drop(page, target, name, data):
    dragged = page.evaluate_handle(
        """([bytes, name]) => {
            const data = new DataTransfer();
            data.items.add(new File([new Uint8Array(bytes)], name));
            return data;
        }""",
        [list(data), name],
    )
    target.dispatch_event("drop", {"dataTransfer": dragged})


def choose_table(page, file):
    page.goto("/")
    page.locator("#source input").set_input_files(file)
    expect(page.locator("#plan")).to_contain_text("will answer")


def train(page, name, target, preset="textbook"):
    page.get_by_label("Column to predict").select_option(target)
    page.get_by_label("Model name").fill(name)
    page.get_by_label("Preset").select_option(preset)
    press(page, "Train")


def copy_curl(page):
    page.get_by_text("Ask the same from a program").locator("visible=true").click()
    press(page, "Copy")
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    return page.evaluate("navigator.clipboard.readText()")


def run_in_shell(line, folder, **settings):
    env = environment(**settings) | {"no_proxy": "*"}
    return subprocess.run(line, shell=True, cwd=folder, env=env, capture_output=True).stdout
