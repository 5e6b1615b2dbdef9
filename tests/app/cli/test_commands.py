import csv
import json
import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import suppress

import pytest

from app import __version__
from tests.server import CSV, MOONFIT, PENGUINS, environment, eventually

QUICK = ("--target", "species", "--preset", "textbook")
ENDLESS = (*QUICK, "--network", '{"epochs": 1000000}')
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


@pytest.fixture
def launch(server, tmp_path):
    """Starts a command that calls the shared server, unless given another `url`."""
    processes = []

    def start(*arguments, url=server.url, env=None, **streams):
        command = [MOONFIT, *arguments, "--url", url]
        settings = {"env": environment() | (env or {}), "cwd": tmp_path, "text": True}
        # A shell's background job, as the tests may be, inherits an ignored Ctrl-C.
        settings["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
        processes.append(subprocess.Popen(command, **settings, **PIPES | streams))
        return processes[-1]

    yield start
    for process in processes:
        with process:
            process.kill()


@pytest.fixture
def moonfit(launch):
    """Runs a command to its end, checks its status, and returns its two outputs."""

    def run(*arguments, status=0, input=None, **options):
        process = launch(*arguments, stdin=subprocess.PIPE, **options)
        out, err = process.communicate(input, timeout=60)
        assert process.returncode == status, err
        return out, err

    return run


@pytest.fixture(scope="module")
def model(client):
    query = {"target": "species", "preset": "textbook"}
    trained = client.post("/train", params=query, content=PENGUINS.read_bytes(), headers=CSV)
    return trained.json()["model"]


@pytest.fixture
def closed_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


@pytest.fixture
def on_terminal(launch):
    """Runs a command on a terminal, and returns all that it wrote there."""

    def run(*arguments):
        ours, theirs = os.openpty()
        process = launch(*arguments, stdout=theirs, stderr=theirs, env={"TERM": "xterm"})
        os.close(theirs)
        written = b""
        with os.fdopen(ours, "rb", 0) as screen, suppress(OSError):  # Linux ends with EIO
            while piece := screen.read(4096):
                written += piece
        assert process.wait() == 0, written
        return written.decode()

    return run


def test_train_reports_metrics_features_and_warnings(moonfit, client, name):
    options = ("--name", name, "--preset", "fast", "--ignore", "year", "--ignore", "sex")
    out, err = moonfit("train", PENGUINS, "--target", "body_mass_g", *options)
    trained = client.get(f"/models/{name}").json()
    lines = [line.split() for line in out.splitlines()]
    assert out.startswith(f"Trained {name}, version 1 (live)\n")
    assert ["rmse", *(f"{trained[key]['rmse']:,.3f}" for key in ("metrics", "baseline"))] in lines
    top = max(trained["features"], key=lambda feature: feature.get("importance") or 0)
    assert lines[lines.index(["feature", "type", "importance"]) + 1][0] == top["name"]
    assert "Left out: sex, year" in out
    assert err == "".join(f"warning: {each['message']}\n" for each in trained["warnings"]) != ""


def test_train_reads_a_pipe_and_writes_json(moonfit, client):
    out, _ = moonfit("train", "-", *QUICK, "--no-promote", "--json", input=PENGUINS.read_text())
    trained = json.loads(out)
    assert (trained["rows"], trained["live"]) == (344, False)
    assert trained == client.get(f"/models/{trained['model']}").json()


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_cancels_the_job(launch, client, name, interruption):
    def job():
        return next((job for job in client.get("/jobs").json()["jobs"] if job["model"] == name), {})

    process = launch("train", PENGUINS, *ENDLESS, "--name", name)
    eventually(lambda: job().get("progress"))
    process.send_signal(interruption)
    assert process.communicate(timeout=30) == ("", "Cancelled.\n")
    assert (process.returncode, job()["status"]) == (130, "cancelled")


def test_a_terminal_gets_a_progress_bar_and_only_harmless_text(on_terminal, tmp_path, name):
    column, label = "[/bold]\x1b]0;title\x07", "[red]\x1b[2J\x9b"
    rows = "".join(f"{at},{label if at < 20 else 'plain'}\n" for at in range(40))
    (tmp_path / "odd.csv").write_text(f"{column},kind\n{rows}", encoding="utf-8")
    trained = on_terminal("train", "odd.csv", "--target", "kind", "--name", name)
    predicted = on_terminal("predict", name, "odd.csv")
    assert re.search(r"\r\w+ [━─]{24} +\d+%", trained)
    assert r"[/bold]\x1b]0;title\x07" in trained
    assert r"[red]\x1b[2J\x9b" in predicted
    assert not any(active in trained + predicted for active in ("\x1b]0", "\x1b[2J", "\x9b"))


def test_deleting_asks_first_on_a_terminal(launch, client, model):
    ours, theirs = os.openpty()
    with os.fdopen(ours, "wb", 0) as keyboard, os.fdopen(theirs, "rb") as terminal:
        keyboard.write(b"\n")
        process = launch("delete", model, stdin=terminal)
        assert f"Delete every version of {model}?" in process.communicate(timeout=60)[1]
    assert (process.returncode, client.get(f"/models/{model}").status_code) == (1, 200)


def test_predict_writes_csv_and_keeps_warnings_apart(moonfit, model):
    strange = PENGUINS.read_text().replace("Torgersen", "Atlantis")
    out, err = moonfit("predict", model, "-", "--keep", "species", input=strange)
    rows = list(csv.DictReader(out.splitlines()))
    assert len(rows) == 344
    assert sum(row["prediction"] == row["species"] for row in rows) > 330
    assert err.startswith("warning: ")
    assert "island" in err


def test_predict_writes_json(moonfit, model):
    out, _ = moonfit("predict", model, PENGUINS, "--json")
    assert json.loads(out)["predictions"][0] == "Adelie"


def test_a_reader_that_leaves_causes_no_noise(launch, model):
    process = launch("predict", model, PENGUINS)
    process.stdout.close()
    assert process.stderr.read() == ""


def test_models_are_listed_whatever_proxy_is_set(moonfit, model, closed_port):
    proxies = {"http_proxy": closed_port, "ALL_PROXY": closed_port, "no_proxy": "", "NO_PROXY": ""}
    out, _ = moonfit("models", env=proxies)
    assert [model, "1", "species", "344"] in [line.split()[:4] for line in out.splitlines()]


def test_export_saves_a_file_and_replaces_one_only_when_told(moonfit, client, model, tmp_path):
    exported, file = client.get(f"/models/{model}/export").content, tmp_path / f"{model}-1.moonfit"
    assert moonfit("export", model) == (f"{file.name}\n", "")
    assert file.read_bytes() == exported

    file.write_text("mine")
    assert "exists" in moonfit("export", model, status=1)[1]
    assert file.read_text() == "mine"
    assert json.loads(moonfit("export", model, "-o", file, "--json")[0])["version"] == 1
    assert file.read_bytes() == exported

    with (tmp_path / "piped").open("wb") as piped:
        moonfit("export", model, "-o", "-", stdout=piped)
    assert (tmp_path / "piped").read_bytes() == exported


def test_the_key_comes_from_the_environment(moonfit, start):
    guarded = start(api_key="the-key")
    assert "Set MOONFIT_API_KEY" in moonfit("models", url=guarded.url, status=1)[1]
    out, _ = moonfit("models", "--json", url=guarded.url, env={"MOONFIT_API_KEY": "the-key"})
    assert json.loads(out) == {"models": []}


@pytest.mark.parametrize(
    ("arguments", "status", "reason"),
    [
        (("train", "absent.csv", *QUICK), 1, "absent.csv: No such file"),
        (("train", PENGUINS), 2, "--target"),
        (("train", PENGUINS, "--target", "two\nlines"), 1, "lines"),
        (("predict", "absent", PENGUINS), 1, "There is no model 'absent'"),
    ],
)
def test_a_failure_is_one_line(moonfit, arguments, status, reason):
    out, err = moonfit(*arguments, status=status)
    (line,) = err.splitlines()
    assert (out, line[:9]) == ("", "moonfit: ")
    assert reason in line


def test_a_wrong_address_says_what_to_do(moonfit, server, closed_port):
    assert "Start one with `moonfit serve`" in moonfit("models", url=closed_port, status=1)[1]
    assert "Check the URL" in moonfit("models", url=f"{server.url}/elsewhere", status=1)[1]


def test_version():
    assert subprocess.check_output([MOONFIT, "--version"], text=True) == f"moonfit {__version__}\n"


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "app", "--help"]
    done = subprocess.run(command, check=True, text=True, **PIPES)
    imported = {line.split()[-1] for line in done.stderr.splitlines()}
    assert "predict" in done.stdout
    assert imported & {"typer", "fastapi", "httpx", "numpy", "pydantic", "rich"} == {"typer"}
