"""The page under a key, a page of another origin, and the API reference."""

import json
import os
import pty
import re
import subprocess
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest
from playwright.sync_api import Error, expect

from tests.app.web.steps import copy_curl, press, run_in_shell, train_penguins
from tests.server import MOONFIT, PENGUINS, Server, environment

MANUAL = Path(__file__).parents[3] / "docs" / "access.md"
MAIN_KEY, PREDICT_KEY = "the-main-key", "the-predict-key"


@pytest.fixture(scope="module")
def origins(tmp_path_factory):
    """Two other sites: the service allows the first."""
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path_factory.mktemp("site"))
    sites = [ThreadingHTTPServer(("127.0.0.1", 0), handler) for _ in range(2)]
    for site in sites:
        Thread(target=site.serve_forever, args=[0.01]).start()
    yield [f"http://127.0.0.1:{site.server_port}" for site in sites]
    for site in sites:
        site.shutdown()
        site.server_close()


@pytest.fixture(scope="module")
def guarded(tmp_path_factory, origins):
    keys = {"api_key": MAIN_KEY, "predict_key": PREDICT_KEY}
    with Server(tmp_path_factory.mktemp("store"), cors_origins=origins[0], **keys) as server:
        train_penguins(server.client, "penguins")
        yield server


@pytest.mark.slow
def test_the_page_asks_for_the_key_and_keeps_it_out_of_the_curl_line(page, guarded, tmp_path):
    page.goto(f"{guarded.url}/#models/penguins")
    dialog = page.get_by_role("dialog")
    press(dialog, "Not now")
    expect(page.get_by_role("alert")).to_contain_text("needs its key")

    press(page, "Enter the key")
    for key, objection in [("a-guess", "not the service's key"), (PREDICT_KEY, "only predict")]:
        dialog.get_by_label("Key").fill(key)
        page.keyboard.press("Enter")
        expect(dialog.get_by_role("alert")).to_contain_text(objection)
    dialog.get_by_label("Key").fill(MAIN_KEY)
    page.keyboard.press("Enter")
    expect(page.locator(".odds")).to_be_visible()

    page.reload()
    line = copy_curl(page)
    assert MAIN_KEY not in line + page.content()
    assert json.loads(run_in_shell(line, tmp_path, api_key=MAIN_KEY))["model"] == "penguins"


@pytest.mark.slow
def test_the_manuals_script_runs_from_an_allowed_origin_and_no_other(page, guarded, origins):
    (script,) = re.findall(r"```js\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    script = script.replace("http://localhost:8000", guarded.url)
    function = "async () => {" + script.replace("PREDICT_KEY", PREDICT_KEY) + "}"

    page.goto(origins[0])
    with page.expect_console_message(lambda line: line.type == "log") as logged:
        page.evaluate(function)
    assert logged.value.text == "Gentoo"

    page.goto(origins[1])
    with pytest.raises(Error, match="Failed to fetch"):
        page.evaluate(function)


@pytest.mark.slow
def test_the_reference_renders_offline_and_uploads_a_file(page, client, name):
    page.goto("/docs")
    route = page.locator(".opblock", has=page.locator('[data-path="/train"]'))
    route.locator(".opblock-summary-control").click()
    route.get_by_label("Request content type").select_option("multipart/form-data")
    route.locator("input[type=file]").set_input_files(PENGUINS)
    for option, value in {"name": name, "target": "species"}.items():
        route.locator(f'tr[data-param-name="{option}"] input').fill(value)
    with page.expect_response("**/train?*") as training:
        press(route, "Execute")
    assert training.value.status == 201, training.value.text()
    assert client.get(f"/models/{name}").json()["rows"] == 344


@pytest.mark.parametrize("path", ["/", "/static/index.html"])
def test_the_page_allows_only_its_own_scripts(client, path):
    policy = client.get(path).headers["Content-Security-Policy"].split("; ")
    assert {"default-src 'none'", "script-src 'self'", "frame-ancestors 'none'"} <= set(policy)


@pytest.mark.slow
def test_the_address_that_a_terminal_shows_lets_the_page_in(page, tmp_path):
    terminal, its_end = pty.openpty()
    env = environment(store=tmp_path, port=0)
    with subprocess.Popen([MOONFIT, "serve"], env=env, stderr=its_end) as process:
        try:
            with os.fdopen(terminal) as lines:
                address = next(line.split()[1] for line in lines if line.startswith("Open "))
                page.set_extra_http_headers({"Via": "1.1 relay"})  # so that it needs the key
                page.goto(address)
                assert "key" not in page.url
                with page.expect_response("**/models?*") as listed:
                    page.get_by_role("link", name="Models").click()
                assert listed.value.ok
        finally:
            process.terminate()
            os.close(its_end)
