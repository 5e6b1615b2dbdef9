"""The examples of docs/python.md, in a project that has an `app` and a `core` of its own."""

import json
import os
import re
import shutil
import subprocess
import sys

import httpx
import pytest

import moonfit.testing
from tests.server import MOONFIT, PENGUINS, environment
from tests.test_packaging import CHECKOUT, repository, run, wheel
from tests.test_readme import blocks

FIVE_LINES, FIXTURE, OWN_FIXTURE, IN_PROCESS = blocks("docs/python.md", "python")
PYTEST = ("-m", "pytest", "-q", "-p", "no:cacheprovider")


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "project"
    for package in ("app", "core"):
        (folder / package).mkdir(parents=True)
        (folder / package / "__init__.py").write_text("raise ImportError('not the service')")
    shutil.copy(PENGUINS, folder)
    (folder / "test_fixture.py").write_text(FIXTURE)
    (folder / "test_own_fixture.py").write_text(OWN_FIXTURE)
    return folder


def succeeds(*command, cwd, **variables):
    env = environment() | variables
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def assert_the_five_lines_work(python, project, server, name):
    script = FIVE_LINES.replace("http://localhost:8000", server.url)
    out = succeeds(python, "-c", script.replace('"penguins"', repr(name)), cwd=project)
    assert out.startswith(f"Trained {name}, version 1 (live)\n")
    assert re.search(r"\n343 +Chinstrap ", out)


def environment_with(folder, *packages):
    run("uv", "venv", "--python", sys.executable, folder, cwd=CHECKOUT)
    run("uv", "pip", "install", "--python", folder, *packages, cwd=folder)
    return folder / "bin" / "python"


def test_the_five_lines(project, server, name):
    assert_the_five_lines_work(sys.executable, project, server, name)


def test_the_fixture_is_unharmed_by_the_developers_settings(project, monkeypatch, request):
    monkeypatch.chdir(project)
    monkeypatch.setenv("PYTHONPATH", str(project))
    for setting, value in {"STORE": project / "mine", "API_KEY": "mine", "MAX_CELLS": 1}.items():
        monkeypatch.setenv(f"MOONFIT_{setting}", str(value))
    client = request.getfixturevalue("moonfit_client")
    assert client.models() == []
    assert client.columns(PENGUINS).rows == 344
    assert not (project / "mine").exists()


def test_a_service_that_cannot_start_says_why(tmp_path):
    with pytest.raises(moonfit.Error, match="MOONFIT_COMMAND"), moonfit.testing.serve(tmp_path):
        pass
    with pytest.raises(moonfit.Error, match="MOONFIT_CORES"), moonfit.testing.serve(cores=0):
        pass


@pytest.mark.slow
@pytest.mark.parametrize("source", ["folder", "git"])
def test_the_client_alone_is_enough(project, server, name, tmp_path, source):
    package = CHECKOUT / "client"
    if source == "git":
        package = f"{repository(tmp_path / 'repository')}#subdirectory=client"
    python = environment_with(tmp_path / "environment", package, "pandas", "pytest")
    listed = json.loads(run("uv", "pip", "list", "--format=json", "--python", python, cwd=project))
    assert not {"moonfit", "fastapi", "pyarrow"} & {each["name"] for each in listed}

    assert_the_five_lines_work(python, project, server, name)
    assert "2 passed" in succeeds(python, *PYTEST, cwd=project, MOONFIT_COMMAND=MOONFIT)


@pytest.mark.slow
def test_the_service_carries_the_client_and_bears_a_second_copy(project, tmp_path):
    python = environment_with(
        tmp_path / "environment", wheel(tmp_path / "dist"), "pandas", "pytest"
    )
    for package in ("app", "core"):
        shutil.rmtree(project / package)
    (project / "test_in_process.py").write_text(IN_PROCESS)
    assert list(python.parents[1].glob("lib/*/site-packages/moonfit/py.typed"))
    assert "3 passed" in succeeds(python, *PYTEST, cwd=project, PATH=os.defpath)

    run("uv", "pip", "install", "--python", python, CHECKOUT / "client", cwd=project)
    assert "1 passed" in succeeds(python, *PYTEST, "test_own_fixture.py", cwd=project)


def test_a_list_setting_reaches_the_service():
    origins = ["https://a.example", "https://b.example"]
    with moonfit.testing.serve(cors_origins=origins) as client:
        reply = httpx.get(f"{client.url}/health", headers={"Origin": origins[1]}, trust_env=False)
    assert reply.headers["access-control-allow-origin"] == origins[1]
