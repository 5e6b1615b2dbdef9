"""The commands reach all that the API does. These run in the test's process, which is quicker."""

import json
import re

import pandas as pd
import pytest
from typer import TyperException
from typer.testing import CliRunner

from app.cli.commands import cli
from tests.samples import ok, train_penguins
from tests.server import PENGUINS

QUICK = ("--preset", "textbook", "--network", '{"epochs": 60}')
ROUTES = {
    "train": "/train",
    "predict": "/predict",
    "columns": "/columns",
    "evaluate": "/models/{name}/evaluate",
    "drift": "/models/{name}/drift",
    "effects": "/models/{name}/effects",
    "import": "/models/{name}/import",
}


@pytest.fixture
def moonfit(server):
    def run(*arguments, status=0):
        env = {"MOONFIT_URL": server.url, "MOONFIT_API_KEY": None}
        done = CliRunner().invoke(cli, list(map(str, arguments)), env=env)
        assert isinstance(done.exception, SystemExit | TyperException | None), done.exc_info
        assert done.exit_code == status, done.output
        return done.stdout

    return run


@pytest.fixture
def model(client, name):
    return train_penguins(client, name, preset="textbook", network='{"epochs": 60}')["model"]


@pytest.mark.parametrize("command", ROUTES)
def test_every_option_of_a_route_is_a_flag(moonfit, client, command):
    route = ok(client.get("/openapi.json"))["paths"][ROUTES[command]]["post"]
    options = {each["name"] for each in route["parameters"] if each["in"] == "query"}
    flags = re.findall(r"(?m)^  --([\w-]+)", moonfit(command, "--help"))
    assert options
    assert options - {flag.replace("-", "_") for flag in flags} <= {"model"}


def test_flags_of_each_form_arrive(moonfit):
    flags = ("--types", '{"year": "category"}', "--class-weight", "balanced", "--seed", 3)
    ignored = ("--ignore", "sex", "--ignore", "island")
    out = moonfit("train", PENGUINS, "--target", "species", *QUICK, *flags, *ignored, "--json")
    types = {each["name"]: each["type"] for each in json.loads(out)["features"]}
    assert (types["year"], types["sex"], types["island"]) == ("category", "ignored", "ignored")
    moonfit("train", PENGUINS, "--target", "species", "--seed", "three", status=2)


def test_a_training_need_not_be_stored(moonfit, client, name):
    out = moonfit("train", PENGUINS, "--target", "species", "--name", name, *QUICK, "--no-store")
    assert out.startswith("Predicts species")
    assert client.get(f"/models/{name}").status_code == 404


def test_the_status_tells_a_version_that_was_held_back(moonfit, model, tmp_path):
    other = ("train", PENGUINS, "--name", model, "--target", "body_mass_g", *QUICK)
    assert "\nHeld back: " in moonfit(*other, status=3)
    assert "\nHeld back: " in moonfit(*other, "--no-promote")
    moonfit("jobs", "wait", moonfit(*other, "--no-wait").strip(), status=3)

    moonfit("export", model, "--version", 2, "-o", tmp_path / "saved")
    assert not json.loads(moonfit("import", model, tmp_path / "saved", "--json", status=3))["live"]
    assert "version 6 (live)" in moonfit("import", model, tmp_path / "saved", "--promote")


def test_promote_describe_and_delete(moonfit, client, model):
    train_penguins(client, model, preset="textbook", promote=False)
    assert moonfit("promote", model, 2) == f"Version 2 of {model} is live.\n"
    assert re.search(r"\+00:00 +2 +It was promoted on request.\n$", moonfit("describe", model))
    moonfit("delete", model, "--version", 2, status=1)
    moonfit("delete", model, "--version", 0, status=1)
    moonfit("delete", model, "--version", 1)
    moonfit("delete", model, "--version", 2, "--keep-model", status=1)
    assert [line.split()[0] for line in moonfit("versions", model).splitlines()] == ["version", "2"]
    assert "version 2 (live)" in moonfit("describe", model)
    moonfit("delete", model)
    assert client.get(f"/models/{model}").status_code == 404


def test_evaluate_and_columns(moonfit, model):
    accuracy = json.loads(moonfit("evaluate", model, PENGUINS, "--json"))["metrics"]["accuracy"]
    assert re.search(rf"\naccuracy +{accuracy:.3f} ", moonfit("evaluate", model, PENGUINS))
    assert re.search(r"(?s)^344 rows.*\nisland +category +3 +0 ", moonfit("columns", PENGUINS))
    assert "\nTraining would be refused: " in moonfit("columns", PENGUINS, "--target", "absent")


def test_a_workbook_goes_from_a_chosen_sheet_to_a_scored_workbook(moonfit, name, tmp_path):
    claims = pd.DataFrame({"age": [20, 30, 40, 7] * 10, "years": [1, 2, 3, 4, 5] * 8})
    with pd.ExcelWriter(book := tmp_path / "book.xlsx") as writer:
        claims[:3].to_excel(writer, sheet_name="old", index=False)
        claims.eval("claims = years * age").to_excel(writer, index=False, header=False)
    layout = ("--sheet", 2, "--no-header")
    assert "From the sheet Sheet1, among old, Sheet1" in moonfit("columns", book, *layout)
    roles = ("--target", "x2", "--task", "regression", "--exposure", "x1", "--time", "false")
    more = ("--gaps", '{"x0": [7]}', "--name", name, "--json")
    report = json.loads(moonfit("train", book, *layout, *roles, *QUICK, *more))
    assert (report["rows"], report["link"], report["features"][0]["gap_values"]) == (40, "log", [7])

    (new := tmp_path / "new.csv").write_text("x0,x1\nunknown age,1\n7,3\n")
    moonfit("predict", name, new, status=1)
    asked = ("--bad-cells", "gap", "--quantiles", 0.1, "--quantiles", 0.9, "--keep", "x1")
    moonfit("predict", name, new, *asked, "-o", tmp_path / "scored.xlsx")
    scored = pd.read_excel(tmp_path / "scored.xlsx", engine="openpyxl")
    assert list(scored) == ["row", "x1", "prediction", "quantile_0.1", "quantile_0.9"]
    assert scored["prediction"][1] == pytest.approx(3 * scored["prediction"][0])


def test_effects_are_listed_and_the_status_tells_of_drift(moonfit, model, tmp_path):
    assert "\nBiscoe " in moonfit("effects", model, PENGUINS, "--column", "island")
    assert moonfit("drift", model, PENGUINS).startswith("The rows have not drifted.")
    (moved := tmp_path / "moved.csv").write_text(PENGUINS.read_text().replace("Biscoe", "Dream"))
    assert re.search(r"\nisland .* yes .* Biscoe +Dream", moonfit("drift", model, moved, status=4))


def test_predictions_go_to_a_file_but_never_over_the_table(moonfit, model, tmp_path):
    file = tmp_path / "answers.csv"
    moonfit("predict", model, PENGUINS, "-o", file)
    moonfit("predict", model, file, "-o", file, status=2)
    moonfit("predict", model, PENGUINS, "-o", tmp_path / "answers.parquet", status=2)
    moonfit("predict", "absent", PENGUINS, "-o", file, status=1)
    assert file.read_text() == moonfit("predict", model, PENGUINS)


def test_jobs_are_listed_shown_and_cancelled(moonfit, server, name):
    endless = ("--preset", "textbook", "--network", '{"epochs": 1000000}', "--no-wait")
    id = moonfit("train", PENGUINS, "--target", "species", "--name", name, *endless).strip()
    assert [id, name] in [line.split()[:2] for line in moonfit("jobs").splitlines()]
    assert "cancelled" in moonfit("jobs", "cancel", id)
    assert json.loads(moonfit("jobs", "--json", "show", id))["status"] == "cancelled"
    moonfit("jobs", "--url", f"{server.url}/elsewhere", "show", id, status=1)
