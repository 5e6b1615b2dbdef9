"""The main path in the system's Firefox, which Playwright cannot drive."""

import shutil

import openpyxl
import pytest
from selenium.common import StaleElementReferenceException
from selenium.webdriver import Firefox, FirefoxOptions, FirefoxService, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from tests.app.web.steps import customers, write_workbook
from tests.server import eventually

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
DRIVER = shutil.which("geckodriver")
QUIET = {
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "datareporting.policy.dataSubmissionEnabled": False,
    "extensions.update.enabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.proxy.type": 0,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "toolkit.telemetry.enabled": False,
}

pytestmark = pytest.mark.slow


@pytest.fixture
def firefox(tmp_path, monkeypatch):
    if not (FIREFOX and DRIVER):
        pytest.skip("This test needs `firefox-esr` and `geckodriver` on PATH.")
    monkeypatch.setenv("no_proxy", "localhost,127.0.0.1")
    monkeypatch.setenv("SE_OFFLINE", "true")
    monkeypatch.setenv("SE_AVOID_STATS", "true")
    options = FirefoxOptions()
    options.binary_location = FIREFOX
    options.add_argument("-headless")
    downloads = {"browser.download.folderList": 2, "browser.download.dir": str(tmp_path)}
    for preference, value in (QUIET | downloads).items():
        options.set_preference(preference, value)
    with Firefox(options, FirefoxService(DRIVER)) as driver:
        yield driver


def test_a_workbook_becomes_a_model_and_comes_back_scored(firefox, server, name, tmp_path):
    wait = WebDriverWait(firefox, 30, 0.05, [StaleElementReferenceException])

    def find(selector, text=""):
        def shown(_):
            element = firefox.find_element(By.CSS_SELECTOR, selector)
            return text in element.text and element

        return wait.until(shown, f"No {selector} with {text!r}")

    header, *rows = customers()
    book = str(write_workbook(tmp_path / f"{name}.xlsx", Clients=[header, *rows]))
    firefox.get(server.url)
    find("#source input").send_keys(book)
    find("#plan", "“left”")
    find("#grid", rows[0][0])
    find("#setup .primary").click()
    find(".verdict", "A strong model")

    (fee := find(".inputs input")).clear()
    fee.send_keys("90")
    find(".odds .figure", "yes")
    find(".reasons", "fee")
    find(".effect polyline")
    find("[type=range]").send_keys(Keys.ARROW_LEFT)
    assert "at least 50%" not in find(".cutoff").text

    find(".report [type=file]").send_keys(book)
    find(".checks", "No drift")
    find(".report .primary", "as Excel").click()
    pattern = f"{name}-predictions-cut-off-*.xlsx"
    (saved,) = eventually(lambda: [f for f in tmp_path.glob(pattern) if f.stat().st_size])
    names, *lines = openpyxl.load_workbook(saved).active.values
    assert [line[names.index("customer")] for line in lines] == [row[0] for row in rows]

    find("nav [href='#models']").click()
    find(".listing", name)
    find("nav [href='#playground']").click()
    find(".run header", "% right")
